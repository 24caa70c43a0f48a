//! Builds many projects under two toolchains, and judges the differences. Internal to buildmend.
