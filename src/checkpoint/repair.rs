//! Going on from a store whose records are damaged or gone.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

use super::store::{CHECKPOINTS, Damaged, RECORDS};
use super::{CheckpointId, Plan, Record, Store};

impl Store {
    /// The checkpoints that have a manifest, oldest first.
    pub(super) fn sealed(&self) -> Result<Vec<CheckpointId>> {
        let mut ids = self.numbered::<CheckpointId>(CHECKPOINTS)?;
        ids.retain(|id| self.manifest(*id).is_ok());
        ids.sort();
        Ok(ids)
    }

    /// Only the lost record said which checkpoint's results were published, so the user chooses.
    pub(super) fn records_lost(&self, error: anyhow::Error) -> anyhow::Error {
        if !error.is::<Damaged>() {
            return error;
        }
        let advice = match self.sealed().unwrap_or_default().as_slice() {
            [] => "--from none starts afresh".into(),
            ids => {
                let ids: Vec<String> = ids.iter().map(CheckpointId::to_string).collect();
                format!("--from chooses one of {}, or none to start afresh", ids.join(", "))
            }
        };
        error.context(Damaged(format!("it is not known which checkpoint counts ({advice})")))
    }

    /// If the newest record is lost and the plan says where to start, writes one that starts there.
    pub fn repair(&self, plan: &Plan) -> Result<()> {
        let is_lost = || self.newest().is_err_and(|error| error.is::<Damaged>());
        let Some(complete) = plan.from.filter(|_| is_lost()) else { return Ok(()) };
        let mut numbers = self.numbered::<u64>(RECORDS)?;
        numbers.sort();
        let newest = numbers.last().copied().unwrap_or(0);
        let read = |number: &u64| Some((*number, self.record(*number).ok()??));
        let (number, sound) = numbers.iter().rev().find_map(read).unwrap_or_default();
        let kept = self.sealed()?;
        // Sinks drop what earlier generations left, and each lost record may have begun one.
        let begun = self.numbered::<CheckpointId>(CHECKPOINTS)?.into_iter().map(|id| id.generation);
        let generation = begun.fold(sound.generation, u64::max) + (newest - number);
        // A run that is still alive must not take this record for its own.
        let runs = kept.iter().filter_map(|id| Some(self.manifest(*id).ok()?.run));
        let runs: BTreeSet<String> = runs.chain(sound.retired).chain([sound.run]).collect();
        let retired = runs.into_iter().collect();
        let record = Record { retired, generation, complete, kept, ..Record::default() };
        if record.start_of(plan).is_err() {
            let unknown = anyhow!(Damaged(format!("there is no checkpoint {complete}")));
            return Err(self.records_lost(unknown));
        }
        self.append(newest + 1, &record).map(drop)
    }
}
