//! A sink that stages its rows in the checkpoint store, and publishes them once their checkpoint is
//! complete. `docs/protocol.md` gives the rules.

mod publisher;

use std::mem::take;

use anyhow::{Context, Result};

use self::publisher::Publisher;
use super::{Snapshots, Task};
use crate::checkpoint::{CheckpointId, Head, Part, Staged, StateFile};
use crate::connector::{self, LastChanges, Reject, Transactional};
use crate::descriptor::ComponentKind;
use crate::value::{Value, Zone};

/// Changes are staged before their checkpoint if they take so many files' worth of memory.
const HELD_FILES: usize = 4;

pub struct StagedSink {
    publisher: Publisher,
    /// If the rows are those of a query that updates, and go by a key.
    changes: Option<LastChanges>,
    /// What its writers' names start with.
    stem: String,
    zone: Zone,
    tasks: usize,
    /// A file is held whole in memory, to be written or read.
    pub file_bytes: usize,
    /// The next file, and how many records it has.
    content: Vec<u8>,
    count: u64,
    /// All that is in files, and not yet published.
    staged: Staged,
    files: Vec<StateFile>,
    /// How many of those the last head listed.
    saved: usize,
    refused: Vec<Reject>,
}

impl StagedSink {
    pub fn new(task: Task, target: Box<dyn Transactional>) -> Result<StagedSink> {
        let Task { descriptor, component, index, attempt } = task;
        let ComponentKind::Sink { spec, .. } = &component.kind else {
            anyhow::bail!("it is no sink")
        };
        let key = connector::upsert_key(spec).filter(|_| descriptor.gets_updates(component));
        // Any target takes such a name.
        let plain = |name: &str| {
            let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            String::from_iter(name.chars().take(60).map(plain))
        };
        let (application, output) = (plain(&descriptor.name), plain(&component.id));
        Ok(StagedSink {
            publisher: Publisher::new(target),
            changes: key.map(LastChanges::new),
            stem: format!("{application}.{output}.{index}.{attempt:x}"),
            zone: component.zone_of_rejects(),
            tasks: component.parallelism,
            file_bytes: 4 << 20,
            content: Vec::new(),
            count: 0,
            staged: Staged {
                target: descriptor.staging_target(component).context("it stages no rows")?,
                ..Staged::default()
            },
            files: Vec::new(),
            saved: 0,
            refused: Vec::new(),
        })
    }

    /// The inner error rejects this row.
    pub(super) fn write(&mut self, row: &[Value], to: &Snapshots) -> Result<Result<(), String>> {
        let Some(changes) = &mut self.changes else { return self.stage(row, to) };
        changes.add(row);
        if changes.bytes() >= HELD_FILES * self.file_bytes {
            self.stage_changes(to)?;
        }
        Ok(Ok(()))
    }

    fn stage(&mut self, row: &[Value], to: &Snapshots) -> Result<Result<(), String>> {
        let target = &mut self.publisher.target;
        let outcome = publisher::append(&mut self.content, |out| target.encode(row, out))?;
        self.count += u64::from(outcome.is_ok());
        if self.content.len() >= self.file_bytes {
            self.end_file(to)?;
        }
        Ok(outcome)
    }

    fn stage_changes(&mut self, to: &Snapshots) -> Result<()> {
        for row in self.changes.as_mut().map(LastChanges::take).unwrap_or_default() {
            if let Err(why) = self.stage(&row, to)? {
                self.refused.push(Reject::of_row(&to.part.component, &why, &row, &self.zone));
            }
        }
        Ok(())
    }

    fn end_file(&mut self, to: &Snapshots) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let (content, store) = (take(&mut self.content), to.store.clone());
        let file = StateFile::of(to.name_file()?, &content);
        self.files.push(file.clone());
        self.staged.counts.push(take(&mut self.count));
        to.background.run(content.len(), move || store.write_state_file(&file, &content))
    }

    /// The head lists the rows of any earlier checkpoint that never became complete, too.
    pub(super) fn save(&mut self, to: &Snapshots) -> Result<Head> {
        self.stage_changes(to)?;
        self.end_file(to)?;
        self.saved = self.files.len();
        Ok(Head { staged: Some(self.staged.clone()), files: self.files.clone(), ..Head::default() })
    }

    /// `id` is the checkpoint that it saved last, and is complete.
    pub(super) fn publish(&mut self, id: CheckpointId, from: &Snapshots) -> Result<()> {
        let files = Vec::from_iter(self.files.drain(..take(&mut self.saved)));
        if files.is_empty() {
            return Ok(());
        }
        self.refused.extend(self.publisher.publish(&self.staged, &files, &from.store)?);
        self.staged.first += self.staged.counts.drain(..files.len()).sum::<u64>();
        from.store.write_receipt(id, &from.part)
    }

    /// Drops what it has staged since a checkpoint, and publishes its share of that one's parts. No
    /// later checkpoint can be complete before every task has done so.
    pub(super) fn restore(
        &mut self,
        from: &Snapshots,
        (id, generation): (CheckpointId, u64),
        heads: &[(Part, Head)],
    ) -> Result<()> {
        self.changes.as_mut().map(LastChanges::take);
        (self.content, self.count, self.files, self.saved) = Default::default();
        // A name that has never been used has no marker, which could be that of other rows: those of
        // a store that was wiped or copied, or of a checkpoint after the one that a run starts from.
        let (writer, target) =
            (format!("{}-{generation}", self.stem), take(&mut self.staged.target));
        self.staged = Staged { target, writer, run: from.plan.run.clone(), ..Staged::default() };
        for (part, head) in heads.iter().filter(|(it, _)| it.index % self.tasks == from.part.index)
        {
            let Some(staged) = &head.staged else { continue };
            if staged.run == self.staged.run && part.index == from.part.index {
                (self.staged.writer, self.staged.first) = (staged.writer.clone(), staged.end());
            }
            if from.store.unpublished(id, part, head)?.is_some() {
                if staged.target != self.staged.target {
                    // Unless they are to be dropped, the run has been refused.
                    continue;
                }
                if self.publisher.marker(&staged.writer)?.is_none() && staged.first > 0 {
                    log::warn!(
                        "the marker of {} has expired, so up to {} rows of checkpoint {id} may be \
                         written a second time",
                        staged.writer,
                        staged.count()
                    );
                }
                self.refused.extend(self.publisher.publish(staged, &head.files, &from.store)?);
                from.store.write_receipt(id, part)?;
            }
        }
        Ok(())
    }

    /// The rows that were refused for good after `write` had taken them.
    pub(super) fn take_refused(&mut self) -> Vec<Reject> {
        take(&mut self.refused)
    }
}
