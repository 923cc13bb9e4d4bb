//! Units on local disk, which can be taken out by name, or in the order in which they are due.
//!
//! It is a log-structured merge tree that need not outlive its process. So it has no log, no
//! tombstones and no threads: a bit in memory says that a unit is gone, and each addition does its
//! share of merging. It keeps two to three bytes in memory for each small unit.

mod cursor;
mod filter;
mod pages;
mod record;
mod run;
mod segment;
#[cfg(test)]
mod tests;

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashTable;

use cursor::Cursor;
use pages::Pages;
pub use record::{Agenda, Batch, Record, read_number};
use run::{Found, Merge, Run};
use segment::{Builder, Segment};

/// So many runs of about one size are merged.
const FAN_IN: usize = 4;
/// So many bytes are merged for each that is added, which keeps up with any likely number of sizes.
const MERGE_PACE: usize = 12;

pub struct Store {
    pages: Pages,
    /// Oldest first.
    runs: Vec<Run>,
    /// The last goes first, so that a long one lets no short runs pile up.
    merges: Vec<Merge>,
    agendas: [BinaryHeap<Cursor>; 2],
    absent: NameSet,
    index_bytes: usize,
    /// How many units have been taken out since the last sweep.
    taken: usize,
}

/// The names that have been looked for on disk since the last addition, and are not there now.
#[derive(Default)]
struct NameSet {
    /// The upper half of a name's hash, its length, and where it starts.
    table: HashTable<(u32, u32, usize)>,
    bytes: Vec<u8>,
}

impl NameSet {
    #[inline]
    fn place(hash: u32) -> u64 {
        u64::from(hash) * 0x1_0000_0001
    }

    #[inline]
    fn has(&self, name: &[u8], hash: u32) -> bool {
        let is_it = |&(other, length, start): &(u32, u32, usize)| {
            other == hash && self.bytes[start..][..length as usize] == *name
        };
        self.table.find(NameSet::place(hash), is_it).is_some()
    }

    #[inline]
    fn insert(&mut self, name: &[u8], hash: u32) {
        let item = (hash, name.len() as u32, self.bytes.len());
        self.table.insert_unique(NameSet::place(hash), item, |it| NameSet::place(it.0));
        self.bytes.extend_from_slice(name);
    }
}

fn all_runs<'a>(runs: &'a mut [Run], merges: &'a mut [Merge]) -> impl Iterator<Item = &'a mut Run> {
    let merging =
        merges.iter_mut().rev().flat_map(|it| it.sources.iter_mut().chain([&mut it.target]));
    runs.iter_mut().rev().chain(merging)
}

impl Store {
    pub fn create(folder: &Path) -> io::Result<Store> {
        let (runs, merges, agendas, absent) = Default::default();
        let pages = Pages::create(folder)?;
        Ok(Store { pages, runs, merges, agendas, absent, index_bytes: 0, taken: 0 })
    }

    /// `is_split` unless it has all of each unit that `take` may be asked for.
    pub fn add(&mut self, mut batch: Batch, is_split: bool) -> io::Result<()> {
        self.absent = NameSet::default();
        let pace = MERGE_PACE * batch.bytes();
        let mut records = batch.sorted();
        if let Some(first) = records.next().transpose()? {
            let mut run = self.runs.pop_if(|it| it.can_go_on_with(first.name)).unwrap_or_default();
            run.is_split |= is_split;
            let mut builder = Builder::default();
            for record in std::iter::once(Ok(first)).chain(records) {
                let record = record?;
                if builder.is_full_before(record.name) {
                    let segment = run.push(std::mem::take(&mut builder), &mut self.pages)?;
                    self.schedule(&segment)?;
                }
                builder.push(record);
            }
            let segment = run.push(builder, &mut self.pages)?;
            self.schedule(&segment)?;
            self.runs.push(run);
        }
        self.merge(pace)?;
        self.sweep()
    }

    fn schedule(&mut self, segment: &Rc<Segment>) -> io::Result<()> {
        for agenda in [Agenda::Work, Agenda::Expiry] {
            let mut cursor = Cursor::new(segment, Some(agenda));
            if cursor.step(&self.pages)? {
                self.agendas[agenda as usize].push(cursor);
            }
        }
        Ok(())
    }

    fn merge(&mut self, mut bytes: usize) -> io::Result<()> {
        self.start_merge();
        while let Some(merge) = self.merges.last_mut().filter(|_| bytes > 0) {
            if let Some(segment) = merge.step(&mut self.pages)? {
                bytes = bytes.saturating_sub(segment.live_bytes.get());
                self.schedule(&segment)?;
            } else {
                self.runs.extend(self.merges.pop().map(|it| it.target));
                self.start_merge();
            }
        }
        Ok(())
    }

    fn start_merge(&mut self) {
        let size = |run: &Run| run.live_bytes().max(1).ilog(FAN_IN);
        let mut sizes = Vec::from_iter(self.runs.iter().map(size));
        sizes.sort_unstable();
        let crowded = sizes.chunk_by(|a, b| a == b).find(|it| it.len() >= FAN_IN).map(|it| it[0]);
        let is_source = |run: &mut Run| crowded.map_or(run.is_sparse(), |it| size(run) <= it);
        let sources = Vec::from_iter(self.runs.extract_if(.., is_source));
        if !sources.is_empty() {
            self.merges.push(Merge::new(sources));
        }
    }

    /// Gives back the room of what has been taken out.
    pub fn sweep(&mut self) -> io::Result<()> {
        self.index_bytes = 0;
        for run in all_runs(&mut self.runs, &mut self.merges) {
            run.sweep(&mut self.pages)?;
            self.index_bytes += run.segments().map(|it| it.index_bytes()).sum::<usize>();
        }
        self.runs.retain(|run| !run.is_empty());
        self.agendas.iter_mut().for_each(|agenda| agenda.retain(|it| !it.is_spent()));
        self.taken = 0;
        Ok(())
    }

    /// Sweeps, if enough has been taken out to pay for that.
    pub fn tidy(&mut self) -> io::Result<()> {
        if self.taken * 4096 >= self.index_bytes.max(1) { self.sweep() } else { Ok(()) }
    }

    /// Takes a unit out, if it is there, and appends its body to `out`.
    #[inline]
    pub fn take(&mut self, name: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let hash = filter::hash(name);
        if !self.absent.has(name, (hash >> 32) as u32)
            && self.search((name, hash), false, out)? != Found::Nothing
        {
            self.absent.insert(name, (hash >> 32) as u32);
        }
        Ok(())
    }

    #[inline]
    fn search(
        &mut self,
        name: (&[u8], u64),
        is_split: bool,
        out: &mut Vec<u8>,
    ) -> io::Result<Found> {
        let mut best = Found::Nothing;
        for run in all_runs(&mut self.runs, &mut self.merges) {
            let found = run.take(name, &self.pages, out)?;
            best = best.max(found);
            if found == Found::Unit && !is_split && !run.is_split {
                break;
            }
        }
        self.taken += usize::from(best == Found::Unit);
        Ok(best)
    }

    /// The earliest time at which a unit is due, if that is no later than `limit`.
    #[inline]
    pub fn next_due(&mut self, agenda: Agenda, limit: i64) -> io::Result<Option<i64>> {
        let cursors = &mut self.agendas[agenda as usize];
        while let Some(mut cursor) = cursors.peek_mut().filter(|it| it.due() <= limit) {
            if cursor.is_live() {
                return Ok(Some(cursor.due()));
            } else if !cursor.step(&self.pages)? {
                PeekMut::pop(cursor);
            }
        }
        Ok(None)
    }

    /// Takes out the first unit by time and name, if it is due by `limit`, with all its pieces.
    pub fn take_due(&mut self, agenda: Agenda, limit: i64, out: &mut Vec<u8>) -> io::Result<bool> {
        if self.next_due(agenda, limit)?.is_none() {
            return Ok(false);
        }
        let cursors = std::mem::take(&mut self.agendas[agenda as usize]);
        let name = cursors.peek().map_or(&[][..], Cursor::name);
        let found = self.search((name, filter::hash(name)), true, out);
        self.agendas[agenda as usize] = cursors;
        if found? == Found::Unit { Ok(true) } else { Err(record::damaged()) }
    }

    /// Visits each body.
    pub fn scan(
        &mut self,
        mut visit: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        for run in all_runs(&mut self.runs, &mut self.merges) {
            for mut cursor in run.segments().map(|segment| Cursor::new(segment, None)) {
                while cursor.step(&self.pages)? {
                    visit(cursor.record()?.body)?;
                }
            }
        }
        Ok(())
    }

    /// The memory that it needs for as long as it holds its units.
    pub fn index_bytes(&self) -> usize {
        self.index_bytes
    }

    /// The memory that the next `add` frees.
    pub fn cache_bytes(&self) -> usize {
        self.absent.table.allocation_size() + self.absent.bytes.len()
    }

    pub fn disk_bytes(&self) -> u64 {
        self.pages.bytes()
    }
}
