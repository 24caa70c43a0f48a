//! Opens the home for a command.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use buildmend_model::{Event, Reporter, Result};
use buildmend_provision::{Home, Provisioner};
use buildmend_store::Store;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

pub(crate) fn store() -> Result<Store> {
    Store::open(&Home::from_environment()?.folder("store")?)
}

pub(crate) fn provisioner(
    observer: impl Fn(Event<'_>) + Send + Sync + 'static,
) -> Result<Provisioner> {
    Provisioner::new(
        Home::from_environment()?,
        Reporter::new(observer, interrupt()?),
    )
}

/// From here on, a signal asks the work to stop and clean up; a second one ends the program at once.
pub(crate) fn interrupt() -> Result<Arc<AtomicBool>> {
    let interrupt = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register_conditional_shutdown(signal, 130, Arc::clone(&interrupt))?;
        flag::register(signal, Arc::clone(&interrupt))?;
    }
    Ok(interrupt)
}

/// The same for a command of the user's own, which decides for itself what a second signal means.
pub(crate) fn any_number_of_interrupts() -> Result<Arc<AtomicBool>> {
    let interrupt = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register(signal, Arc::clone(&interrupt))?;
    }
    Ok(interrupt)
}
