//! Shows the store as HTML, Markdown, JSON and JUnit, and serves it. Internal to buildmend.
//!
//! `pages` renders each page once for both media: `folder` writes them ahead, and `server` on request.

mod findings;
mod folder;
pub mod github;
mod html;
mod json;
mod junit;
mod log;
pub mod markdown;
mod pages;
mod server;
mod summary;

pub use folder::{Extent, Written, write_report};
pub use json::write_json;
pub use pages::FarmSource;
pub use server::{Server, Token};
