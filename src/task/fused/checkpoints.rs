//! A fused application's store, which it shares with no other task.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::checkpoint::{
    CheckpointId, Completion, Head, Part, Plan, Record, Sealing, Store, Stored, Succession,
};
use crate::descriptor::Descriptor;
use crate::task::{Replaced, Snapshots, Task};

/// The part that holds the task's note. No component's id has two dots in a row.
const NOTE: &str = "task..note";
/// Checkpoints may follow each other quickly, and pruning lists the whole store.
const PRUNE_PERIOD_MS: i64 = 2000;

pub struct Ledger {
    store: Store,
    plan: Arc<Plan>,
    /// The newest record as this task wrote it, and its number.
    newest: (u64, Record),
    pruned_at: i64,
}

impl Ledger {
    /// Takes the store over, so that no earlier process can complete another checkpoint.
    pub fn open(store: Store, descriptor: &Descriptor, run: &str, now: i64) -> Result<Ledger> {
        let mut plan = Plan::new(descriptor, run)?;
        plan.components.retain(|id, _| descriptor.component(id).is_some_and(|it| it.is_query()));
        let note = Stored { tasks: 1, ..Stored::default() };
        plan.components.insert(NOTE.into(), note);
        loop {
            let (number, mut record) = store.newest()?;
            if record.retired.contains(&plan.run) {
                let why = format!("another run has taken over {}", store.location());
                return Err(anyhow::Error::new(Replaced).context(why));
            }
            let is_new_run = record.run != plan.run;
            record.register(&plan, NOTE, 0, now)?;
            if is_new_run && !record.complete.is_none() {
                warn_of_lost_state(&store, &plan, record.complete)?;
            }
            if store.append(number + 1, &record)? {
                let (plan, newest) = (Arc::new(plan), (number + 1, record));
                return Ok(Ledger { store, plan, newest, pruned_at: now });
            }
        }
    }

    /// The note in the last checkpoint of another task's store.
    pub fn peek<T: DeserializeOwned>(store: &Store) -> Result<Option<T>> {
        read_note(store, store.newest()?.1.complete)
    }

    /// The note in its last checkpoint.
    pub fn note<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        read_note(&self.store, self.last())
    }

    pub(super) fn last(&self) -> CheckpointId {
        self.newest.1.complete
    }

    pub(super) fn next(&self) -> CheckpointId {
        self.newest.1.next()
    }

    pub(super) fn snapshots(&self, task: Task) -> Snapshots {
        Snapshots::new(task, self.store.clone(), self.plan.clone())
    }

    /// Completes the next checkpoint, whose other parts are stored.
    pub(super) fn complete(&mut self, note: &impl Serialize, now: i64) -> Result<()> {
        let (id, part) = (self.next(), Part { component: NOTE.into(), index: 0 });
        let head = Head { about: serde_json::to_value(note)?, ..Head::default() };
        self.store.write_head(id, &part, &head)?;
        let sealing = self.store.seal(id, &self.plan, now, now)?;
        // An old record's number is free again once it is pruned, so losing a race is no sure sign.
        if self.store.newest_unless(Some(self.newest.0))?.is_some() {
            bail!(Replaced);
        }
        let Sealing::Sealed { bytes, .. } = sealing else {
            bail!("{} lacks a part of checkpoint {id}", self.store.location());
        };
        let (number, record) = &mut self.newest;
        let taken = Completion { bytes, any_moved: false, all_halted: false };
        record.record_complete(taken, now, &self.plan, now);
        *number += 1;
        if !self.store.append(*number, record)? {
            bail!(Replaced);
        }
        if now - self.pruned_at >= PRUNE_PERIOD_MS {
            self.pruned_at = now;
            self.store.prune()?;
        }
        Ok(())
    }
}

fn warn_of_lost_state(store: &Store, plan: &Plan, id: CheckpointId) -> Result<()> {
    for saved in Succession::of(plan, &store.manifest(id)?)?.left {
        log::warn!("no query takes over the state of {} in checkpoint {id}", saved.schema.uid);
    }
    Ok(())
}

fn read_note<T: DeserializeOwned>(store: &Store, id: CheckpointId) -> Result<Option<T>> {
    let head = store.stateless_heads(id, NOTE)?.pop();
    Ok(head.map(|(_, head)| serde_json::from_value(head.about)).transpose()?)
}
