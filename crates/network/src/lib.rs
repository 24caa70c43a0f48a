//! Registries as the user has configured them, and the HTTP client. Internal to buildmend.

mod http;
pub mod registries;

pub use http::{Http, LONGEST_WAIT, MOST_WAITS, Page, asked_pause, verbatim_client};
