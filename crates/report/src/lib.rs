//! Shows the store as HTML, Markdown, JSON and JUnit, and serves it. Internal to buildmend.
