//! Takes an experiment off the farm.

use buildmend_bucket::runtime::wait;
use buildmend_model::{Experiment, Result};

use crate::result_archive::ResultArchive;
use crate::{Farm, Nats};

impl Nats {
    /// Takes an experiment's trials off the farm, those that are running too. Finished ones wait for its next run.
    pub fn withdraw(&self, experiment: &Experiment) -> Result<()> {
        wait(self.close_queues(&experiment.id))
    }

    pub(super) async fn close_queues(&self, experiment: &str) -> Result<()> {
        for queue in self.queues_of(experiment).await? {
            self.close_queue(&queue.info).await?;
        }
        Ok(())
    }
}

impl Farm {
    /// Removes all that the farm holds of an experiment, but for its input archives, which others may share.
    pub fn forget(&self, experiment: &Experiment) -> Result<()> {
        self.nats.withdraw(experiment)?;
        wait(self.nats.drop_receipts(&experiment.id))?;
        wait(
            self.bucket
                .remove_folder(&ResultArchive::folder(&experiment.id)),
        )
    }
}
