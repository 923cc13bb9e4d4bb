//! The files that hold one task's saved entries, and the merges that keep them few and mostly live.

use std::io::ErrorKind;
use std::ops::Range;

use anyhow::Result;

use super::runs::{self, Receipt};
use super::{CheckpointId, Head, Live, Part, StateFile, Store};
use crate::state::Ticket;

/// Files with little waste are merged only when there are so many small ones in a row.
const MERGED_AT_ONCE: usize = 8;

/// What a task has saved and released since it last handed one over.
pub(super) struct Delta {
    pub content: Vec<u8>,
    pub numbers: Range<u64>,
    pub weight: u64,
    pub released: Vec<Ticket>,
}

impl Delta {
    pub fn starting_at(number: u64) -> Delta {
        Delta { content: Vec::new(), numbers: number..number, weight: 0, released: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.content.len() + size_of_val(&self.released[..])
    }
}

pub(super) struct FileSet {
    store: Store,
    /// In the order of their runs' numbers.
    files: Vec<Held>,
    live: Live,
    /// The bytes that have been added since the last merge.
    added: u64,
}

struct Held {
    file: StateFile,
    first_number: u64,
    weight: u64,
    live_weight: u64,
}

impl Held {
    fn live_bytes(&self) -> u64 {
        (u128::from(self.file.bytes) * u128::from(self.live_weight) / u128::from(self.weight))
            as u64
    }
}

impl FileSet {
    pub fn new(store: Store) -> FileSet {
        FileSet { store, files: Vec::new(), live: Live::default(), added: 0 }
    }

    pub fn apply(&mut self, delta: &Delta, name: String) -> Result<()> {
        let Delta { ref content, ref numbers, weight, ref released } = *delta;
        if !content.is_empty() {
            let (file, first_number) = (StateFile::of(name, content), numbers.start);
            self.store.write_state_file(&file, content)?;
            self.added += file.bytes;
            self.live.0.insert_range(numbers.clone());
            self.files.push(Held { file, first_number, weight, live_weight: weight });
        }
        for Receipt { number, weight } in released.iter().copied().map(Receipt::of) {
            anyhow::ensure!(self.live.0.remove(number), "a table has released its entries twice");
            let place = self.files.partition_point(|held| held.first_number <= number) - 1;
            self.files[place].live_weight -= weight;
        }
        self.files.retain(|held| held.live_weight > 0);
        Ok(())
    }

    pub fn write_head(&mut self, id: CheckpointId, part: &Part, mut head: Head) -> Result<()> {
        head.files.extend(self.files.iter().map(|held| held.file.clone()));
        head.live = self.live.clone();
        head.live.0.optimize();
        self.store.write_head(id, part, &head)
    }

    /// Writes at most twice what has been added since the last time, and one file more. That is
    /// enough to keep up with the waste, and keeps a checkpoint in proportion to what changed.
    pub fn merge(&mut self, stem: &str, file_bytes: u64) -> Result<()> {
        let (mut allowance, mut count) = (2 * std::mem::take(&mut self.added) + 1, 0);
        while allowance > 0
            && let Some(chosen) = self.worth_merging(file_bytes)
        {
            count += 1;
            let merged = match self.merged(chosen.clone(), format!("{stem}-{count}")) {
                Ok(merged) => merged,
                // The generation has moved on. Otherwise the next checkpoint is refused for it.
                Err(error) if is_not_found(&error) => return Ok(()),
                Err(error) => return Err(error),
            };
            allowance = allowance.saturating_sub(merged.file.bytes);
            self.files.splice(chosen, [merged]);
        }
        Ok(())
    }

    /// Neighbours whose live runs fill one file: the most wasteful, if over half of them is waste,
    /// or else many small ones.
    fn worth_merging(&self, file_bytes: u64) -> Option<Range<usize>> {
        let sum = |range: &Range<usize>, of: fn(&Held) -> u64| -> u64 {
            self.files[range.clone()].iter().map(of).sum()
        };
        let fitting = |start: usize| {
            let mut bytes = 0;
            let more = self.files[start..].iter().take_while(|held| {
                bytes += held.live_bytes();
                bytes <= file_bytes
            });
            start..start + more.count().max(1)
        };
        let live_share = |range: &Range<usize>| {
            sum(range, |held| held.live_weight) as f64 / sum(range, |held| held.weight) as f64
        };
        let candidates = (0..self.files.len()).map(fitting);
        let wasteful = candidates.clone().map(|range| (live_share(&range), range));
        let wasteful = wasteful.filter(|it| it.0 < 0.5).min_by(|a, b| a.0.total_cmp(&b.0));
        // Each merge then doubles the file that a run is in, so it is not copied often.
        let is_many_small = |range: &Range<usize>| {
            let largest = self.files[range.clone()].iter().map(Held::live_bytes).max();
            range.len() >= MERGED_AT_ONCE && largest <= Some(sum(range, Held::live_bytes) / 2)
        };
        wasteful.map(|it| it.1).or_else(|| candidates.into_iter().find(is_many_small))
    }

    fn merged(&self, chosen: Range<usize>, name: String) -> Result<Held> {
        let (files, mut content) = (&self.files[chosen], Vec::new());
        for held in files {
            runs::split(&self.store.read_state_file(&held.file)?, |number, run| {
                if self.live.0.contains(number) {
                    runs::append(&mut content, number, run);
                }
                Ok(())
            })?;
        }
        let file = StateFile::of(name, &content);
        self.store.write_state_file(&file, &content)?;
        let weight = files.iter().map(|held| held.live_weight).sum();
        Ok(Held { file, first_number: files[0].first_number, weight, live_weight: weight })
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::NotFound)
}
