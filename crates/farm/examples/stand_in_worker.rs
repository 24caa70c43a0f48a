//! A real worker whose trials are stand-ins, for `benches/farm.sh`. Nothing is built: each trial stores two copies of
//! a real build's record, each with a log of its own, and passes.
//!
//! usage: stand_in_worker FARM STORE NAME RECORD.json LOG

use std::time::Duration;

use buildmend_farm::{Farm, Settings, Signals, Worker, WorkerHost};
use buildmend_model::{BuildRecord, BuildStore, Machine, Reporter, Result, Task, Trial, Verdict};
use buildmend_provision::Home;
use buildmend_store::Store;

struct StandIn<'s> {
    store: &'s Store,
    record: BuildRecord,
    log: String,
}

impl StandIn<'_> {
    fn build(&self, task: &Task) -> Result<String> {
        let mut record = BuildRecord {
            id: buildmend_build::new_id(),
            source: task.source.clone(),
            ..self.record.clone()
        };
        record.lockfiles.clear();
        for round in &mut record.rounds {
            round.log = self
                .store
                .keep_text(format!("stand-in {}\n{}", record.id, self.log).as_bytes())?;
        }
        self.store.keep_record(&record).map(|()| record.id)
    }
}

impl WorkerHost for StandIn<'_> {
    fn run(&self, task: &Task, _: &Reporter) -> Result<Trial> {
        let (from, to) = (self.build(task)?, self.build(task)?);
        let trial = Trial::unbuilt(&task.source, Verdict::SamePass, "a stand-in");
        Ok(Trial {
            attempts: vec![from.clone(), to.clone()],
            from: Some(from),
            to: Some(to),
            ..trial
        })
    }

    fn check(&self) -> Result<()> {
        Ok(())
    }

    fn describe(&self) -> Machine {
        Machine {
            version: env!("CARGO_PKG_VERSION").into(),
            arch: std::env::consts::ARCH.into(),
            ..Machine::default()
        }
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [farm, bucket, name, record, log] = arguments.as_slice() else {
        return Err("usage: stand_in_worker FARM STORE NAME RECORD.json LOG".into());
    };
    let (farm, home) = (Farm::connect(farm, bucket)?, Home::from_environment()?);
    let store = Store::open(&home.path().join("store"))?;
    let (record, log) = (
        serde_json::from_slice(&fs_err::read(record)?)?,
        fs_err::read_to_string(log)?,
    );
    let host = StandIn {
        store: &store,
        record,
        log,
    };
    let settings = Settings {
        name: name.clone(),
        slots: 1,
        grace: Duration::ZERO,
        metrics: None,
    };
    Worker::new(
        &farm,
        &home,
        &store,
        &host,
        settings,
        Signals::default(),
        |_| {},
    )
    .run()?;
    Ok(())
}
