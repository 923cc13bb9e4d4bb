//! A bolt's part in checkpoints: it restores, stores its part or declines to, and publishes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use super::barriers::Barriers;
use super::{Snapshots, Stage};
use crate::checkpoint::CheckpointId;
use crate::operator::Time;

pub struct Checkpointer {
    pub snapshots: Snapshots,
    pub barriers: Barriers,
    pub generation: u64,
    pub restored: bool,
    /// When the spouts say that the next barrier is due.
    pub due: Option<i64>,
    /// It has consumed rows since it last stored its part.
    pub has_new_rows: bool,
    /// What a sink publishes when this checkpoint is complete.
    staged: Option<(CheckpointId, Vec<String>)>,
    /// The last checkpoint of this generation that the store has its part or its refusal of.
    stored: Arc<AtomicU64>,
}

impl Checkpointer {
    pub fn new(snapshots: Snapshots, links: usize) -> Checkpointer {
        Checkpointer {
            snapshots,
            barriers: Barriers::new(links),
            generation: 0,
            restored: false,
            due: None,
            has_new_rows: false,
            staged: None,
            stored: Arc::default(),
        }
    }

    /// Nothing that is still to be stored of an earlier generation will be needed.
    pub fn open(&mut self, generation: u64) {
        (self.generation, self.restored, self.due) = (generation, false, None);
        (self.has_new_rows, self.staged, self.stored) = (false, None, Arc::default());
        self.barriers.reset();
        self.snapshots.background.discard();
    }

    /// As `Stage::restore`.
    pub fn restore(&mut self, stage: &mut Stage, id: CheckpointId) -> Result<Option<(Time, bool)>> {
        self.restored = true;
        stage.restore(&mut self.snapshots, id, self.generation)
    }

    /// Fails if the store has.
    pub fn check(&self) -> Result<()> {
        self.snapshots.background.check().context("cannot store a checkpoint")
    }

    /// Gives whether there is more to save.
    pub fn save_ahead(&mut self, stage: &mut Stage, now: i64, rows: usize) -> Result<bool> {
        let (Stage::Query(chain), Some(due)) = (stage, self.due) else { return Ok(false) };
        let saved = self.snapshots.save_lasting(chain, rows);
        let more = saved.and_then(|()| self.snapshots.save_ahead(chain, (now, due), rows));
        more.context("cannot store a checkpoint")
    }

    pub fn publish(&mut self, stage: &mut Stage, complete: CheckpointId) -> Result<()> {
        match (self.staged.take_if(|(id, _)| *id == complete), stage) {
            (Some((_, prepared)), Stage::Sink(sink)) => sink.publish(&prepared),
            (Some(_), Stage::Staged(sink)) => sink.publish(complete, &self.snapshots),
            _ => Ok(()),
        }
    }

    /// Has its part stored. It follows `publish`.
    pub fn save(&mut self, stage: &mut Stage, number: u64, time: Time, ended: bool) -> Result<()> {
        let id = CheckpointId { generation: self.generation, number };
        // A barrier brings word of the last complete checkpoint, so this one was declined.
        let unpublished = self.staged.take().map(|(_, prepared)| prepared).unwrap_or_default();
        let prepared = stage.save(&mut self.snapshots, id, time, ended, unpublished);
        let prepared = prepared.with_context(|| format!("cannot store checkpoint {id}"))?;
        (self.staged, self.has_new_rows) = (Some((id, prepared)), false);
        self.note_stored(number)
    }

    /// Tells the spouts that it has no part for a checkpoint.
    pub fn decline(&mut self, number: u64) -> Result<()> {
        let id = CheckpointId { generation: self.generation, number };
        let store = self.snapshots.store.clone();
        self.snapshots.background.run(0, move || store.decline(id))?;
        self.note_stored(number)
    }

    fn note_stored(&self, number: u64) -> Result<()> {
        let stored = self.stored.clone();
        self.snapshots.background.run(0, move || {
            stored.store(number, Ordering::Relaxed);
            Ok(())
        })
    }

    pub fn has_stored(&self, number: u64) -> bool {
        self.stored.load(Ordering::Relaxed) >= number
    }

    /// Whether a checkpoint would have nothing to publish. What the clock alone has done to a
    /// query's state needs none, since it does that again after a restore.
    pub fn is_unchanged(&self, stage: &Stage) -> bool {
        match stage {
            Stage::Query(_) => true,
            Stage::Sink(sink) => !self.has_new_rows && !sink.awaits_checkpoint(),
            Stage::Staged(_) => !self.has_new_rows,
        }
    }
}
