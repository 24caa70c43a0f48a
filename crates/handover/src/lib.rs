//! Hands a build over: its products, or its fixes for a shell, as a script or as a lock. Internal to buildmend.

mod activation;
mod compiler_names;
mod delivery;
mod export;
mod lock;
mod portable;
mod supplied;

pub use activation::{Activation, Shell};
pub use delivery::{Delivery, deliver, deliver_files, deliver_in_place, search_path_of};
pub use export::{Format, export};
pub use lock::read_lock;
