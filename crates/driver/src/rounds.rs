//! The one loop of a build: a round, and then what repair makes of it, until it passes or repair stops.

use buildmend_build::{LiveLog, Start};
use buildmend_handover::Delivery;
use buildmend_model::{Error, Event, Outcome, Result};

use crate::next_step::LeftToTheUser;
use crate::options::{Built, Keep, Options};
use crate::repairing::Repairing;
use crate::run::Run;
use crate::{next_step, notes, too_new};

impl Run<'_> {
    /// Runs its rounds, and repairs it if `options` say so.
    pub fn build(mut self, options: &Options) -> Result<Built> {
        let id = self.record.id.clone();
        let live_log = LiveLog::create(
            self.build_store.live_log(&id),
            self.record.request.limits.log_size,
        )?;
        self.builder.show_in(live_log);
        self.save()?;
        self.provisioner.reporter.send(Event::BuildStarted(&id));
        let mut repairing = match &options.repair {
            Some(repair) => Some(Repairing::begin(&mut self, repair)?),
            None => None,
        };
        let mut next = Some(Start::Afresh);
        while let Some(start) = next.take() {
            let attempt = match self.round(start) {
                Ok(attempt) => attempt,
                Err(error) => return Err(self.break_off(error)?),
            };
            if let Some(repairing) = &mut repairing
                && attempt.failure.is_some()
                && next_step::ignored_file(&self.record, &self.builder).is_none()
            {
                next = repairing.answer(&mut self, attempt)?;
                self.save()?;
            }
        }
        self.builder.save_cache()?;
        // The record is finished even where the products could not be delivered.
        let delivery = self.deliver(options);
        let left_to_the_user = match repairing {
            Some(repairing) => repairing.end(&mut self)?,
            None => LeftToTheUser::default(),
        };
        let mut for_pip = None;
        if !self.has_passed() {
            next_step::explain_the_stop(&mut self, options, &left_to_the_user);
            for_pip = too_new::for_pip(&left_to_the_user.ways_out, &self.builder);
        }
        self.finish(options)?;
        Ok(Built {
            record: self.record,
            delivery: delivery?,
            for_pip,
        })
    }

    /// Leaves the store in order after a round that ended in `error`, and gives that back.
    fn break_off(&mut self, error: Error) -> Result<Error> {
        // An experiment makes the build again when it resumes.
        if matches!(error, Error::Interrupted) && !self.record.request.is_of_an_experiment() {
            self.builder.keep_live_log();
            self.save()?;
        } else if self.record.rounds.is_empty() {
            self.build_store.forget_record(&self.record.id)?;
        }
        Ok(error)
    }

    fn deliver(&self, options: &Options) -> Result<Option<Delivery>> {
        let Some(out) = options.out.as_ref().filter(|_| self.has_passed()) else {
            return Ok(None);
        };
        buildmend_handover::deliver(&self.builder, out, &self.record).map(Some)
    }

    fn finish(&mut self, options: &Options) -> Result<()> {
        let passed = self.has_passed();
        let record = &mut self.record;
        record.outcome = if passed {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        let in_force = record.fixes.clone();
        let of_the_rounds = record.rounds.iter_mut().flat_map(|round| &mut round.fixes);
        for fix in of_the_rounds.chain(&mut record.fixes) {
            fix.verified = passed && in_force.contains(fix);
        }
        if passed {
            record.notes = notes::of_a_pass(record, &self.builder, options.out.is_some());
        }
        record.notes.extend(notes::of_refused_calls(record));
        record
            .notes
            .extend(self.builder.build_env.gap_in_contents());
        if options.keep_workspace == Keep::Always
            || (options.keep_workspace == Keep::IfFailed && !passed)
        {
            self.builder.keep_workspace();
        }
        self.save()
    }
}
