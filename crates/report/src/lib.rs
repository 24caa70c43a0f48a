//! Shows the store as HTML, Markdown, JSON and JUnit, and serves it. Internal to buildmend.
//!
//! `pages` renders each page once for both media: `folder` writes them ahead, and `server` on request.

mod data_script;
mod findings;
mod folder;
mod html;
mod junit;
mod log;
mod pages;
mod server;
mod summary;

pub use folder::{Extent, Written, write_report};
pub use pages::FarmSource;
pub use server::{Server, Token};
