//! Which builds a worker made on which day, so that it can forget them again. Its home may hold a person's own too.

use std::io::Write;

use buildmend_host::files;
use buildmend_model::Result;
use buildmend_provision::Home;
use buildmend_store::Store;
use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// A file of ids for each day, named by its date.
const LEDGER: &str = "store/worked";
const OFFERED: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A trial that reuses a build has this long to deliver it.
const KEPT_AFTER: SignedDuration = SignedDuration::from_hours(2 * 24);

pub(super) fn note_build(home: &Home, id: &str) -> Result<()> {
    let page = home.folder(LEDGER)?.join(today().to_string());
    Ok(fs_err::File::options()
        .create(true)
        .append(true)
        .open(page)?
        .write_all(format!("{id}\n").as_bytes())?)
}

pub(super) fn forget_old_builds(home: &Home, store: &Store) -> Result<()> {
    let ledger = home.path().join(LEDGER);
    for name in files::names_in(&ledger) {
        let age = name
            .parse()
            .map(|day| today().duration_since(day))
            .unwrap_or_default();
        if age < OFFERED {
            continue;
        }
        let page = ledger.join(name);
        let ids = fs_err::read(&page)?;
        let ids = String::from_utf8_lossy(&ids);
        let ids: Vec<&str> = ids.lines().collect();
        store.withdraw_builds(&ids)?;
        if age >= OFFERED + KEPT_AFTER {
            store.forget_builds(&ids)?;
            store.sweep()?;
            fs_err::remove_file(page)?;
        }
    }
    Ok(())
}

fn today() -> Date {
    Offset::UTC.to_datetime(Timestamp::now()).date()
}
