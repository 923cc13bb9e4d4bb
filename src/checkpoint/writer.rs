//! Gathers the entries that a task saves into files, and hands those to the background.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::file_set::{Delta, FileSet};
use super::runs::{self, Receipt};
use super::{Background, CheckpointId, FileNames, Head, Part, Store};
use crate::state::Ticket;

pub struct PartWriter {
    background: Background,
    /// Only the background's jobs lock it.
    files: Arc<Mutex<FileSet>>,
    names: FileNames,
    run: Vec<u8>,
    delta: Delta,
    /// The buffer of a file that has been written. Fresh memory costs more than filling it does.
    spare: Arc<Mutex<Vec<u8>>>,
    least_file_bytes: usize,
    live_weight: u64,
}

/// A file is held whole in memory to be written or read.
const MOST_FILE_BYTES: usize = 16 << 20;
/// Files grow with the state, so that there are about so many.
const FILES: u64 = 128;

impl PartWriter {
    pub fn new(
        store: Store,
        background: Background,
        names: FileNames,
        least_file_bytes: usize,
    ) -> PartWriter {
        PartWriter {
            background,
            files: Arc::new(Mutex::new(FileSet::new(store))),
            names,
            run: Vec::new(),
            delta: Delta::starting_at(1),
            spare: Arc::default(),
            least_file_bytes,
            live_weight: 0,
        }
    }

    pub fn name_file(&self) -> String {
        self.names.another()
    }

    /// Adds an entry to the run that `end_run` will end.
    pub fn add(&mut self, group: usize, entry: &[u8]) {
        runs::append(&mut self.run, group as u64, entry);
    }

    /// None if the run has no entry.
    pub fn end_run(&mut self) -> Result<Option<Ticket>> {
        let mut ticket = None;
        if !self.run.is_empty() {
            let receipt = Receipt::new(self.delta.numbers.end, self.run.len());
            runs::append(&mut self.delta.content, receipt.number, &self.run);
            self.run.clear();
            self.run.shrink_to(self.least_file_bytes);
            self.delta.numbers.end += 1;
            self.delta.weight += receipt.weight;
            self.live_weight += receipt.weight;
            ticket = receipt.ticket();
        }
        if self.delta.bytes() >= self.file_bytes() {
            self.hand_over()?;
        }
        Ok(ticket)
    }

    pub fn release(&mut self, ticket: Ticket) {
        self.live_weight -= Receipt::of(ticket).weight;
        self.delta.released.push(ticket);
    }

    /// Has the head stored after the files that it needs, and then some of those merged.
    pub fn finish(&mut self, id: CheckpointId, part: Part, head: Head) -> Result<()> {
        self.hand_over()?;
        // No buffer is kept until the next checkpoint.
        (self.delta.content, self.spare) = Default::default();
        self.in_background(0, move |files| files.write_head(id, &part, head))?;
        self.names.next = CheckpointId { number: id.number + 1, ..id };
        let (stem, file_bytes) = (self.names.another(), self.file_bytes());
        self.in_background(0, move |files| files.merge(&stem, file_bytes as u64))
    }

    fn file_bytes(&self) -> usize {
        ((self.live_weight / FILES) as usize).min(MOST_FILE_BYTES).max(self.least_file_bytes)
    }

    fn hand_over(&mut self) -> Result<()> {
        let content = std::mem::take(&mut *lock(&self.spare));
        let next = Delta { content, ..Delta::starting_at(self.delta.numbers.end) };
        let (mut delta, name) = (std::mem::replace(&mut self.delta, next), self.names.another());
        let spare = self.spare.clone();
        self.in_background(delta.bytes(), move |files| {
            files.apply(&delta, name)?;
            delta.content.clear();
            *lock(&spare) = delta.content;
            Ok(())
        })
    }

    fn in_background(
        &self,
        bytes: usize,
        job: impl FnOnce(&mut FileSet) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let files = self.files.clone();
        self.background.run(bytes, move || job(&mut lock(&files)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
