//! Finds the cause of failure in a build or CI log.
//!
//! ```
//! use buildmend_explain::{Category, Explainer};
//!
//! let log = "main.c:1:10: fatal error: zlib.h: No such file or directory\nmake: *** [main.o] Error 1\n";
//! let explanation = Explainer::new().explain(log.as_bytes())?;
//! assert_eq!(explanation.causes[0].category, Category::MissingHeader);
//! assert_eq!(explanation.causes[0].headline(), "missing header zlib.h");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A log of any size is read once, in bounded memory; a long one takes a second thread.
//! Nothing here starts a process or touches the network.

#![warn(missing_docs)]

mod advice;
mod attribution;
mod baseline;
mod category;
mod cause;
#[doc(hidden)]
pub mod components;
mod describe;
mod dismiss;
mod explainer;
mod explanation;
mod halves;
mod judge;
mod line;
mod log;
mod outcome;
mod owners;
mod passage;
#[doc(hidden)]
pub mod prose;
mod quotations;
mod rank;
mod read;
mod regexes;
mod rules;
mod secrets;
mod signature;
mod steps;
#[doc(hidden)]
pub mod training;
mod wording;

#[doc(hidden)]
pub use advice::DIALECTS;
pub use advice::{FileIndex, Fix, PackageManager, Provided};
pub use attribution::{Attribution, Whose};
pub use category::Category;
pub use cause::{Cause, Confidence, ContextLine, Ecosystem, Novelty, Origin};
pub use explainer::Explainer;
pub use explanation::{Dismissed, Explanation, Outcome};
pub use rules::RulesError;
pub use secrets::mask_secrets;
