//! The entries of one operator that are on disk.
//!
//! Each is written to its table's journal as it leaves memory, and keeps that ticket until it comes
//! back. So a checkpoint has nothing to do for it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::store::{Agenda, Batch, Record, Store, read_number};
use crate::operator::{Operator, Time, Unit, Units, Waiting};
use crate::settings::{STATE_DIRECTORY, STATE_MEMORY};
use crate::state::{Journal, OwnedEntry, Ticket, Visit, misfit};
use crate::value::{Value, varint};

/// A unit with more values than this is costly to move.
const LARGE_UNIT: usize = 4096;

pub struct Cold {
    store: Store,
    folder: PathBuf,
    /// An empty operator, which says where entries belong while another lends its tables.
    guide: Box<dyn Operator>,
    /// How many entries each table has here.
    counts: Vec<usize>,
    /// The latest time that an entry waits for: to be forgotten, and to be emitted.
    waits: [i64; 2],
    /// The bodies of the units that are on their way back, and where each ends.
    taken: Vec<u8>,
    ends: Vec<usize>,
    unit: Unit,
    entry: OwnedEntry,
}

/// How far an operator has been run. What it still holds is not due by then, whatever it says.
#[derive(Clone, Copy)]
pub struct Reached {
    pub work: i64,
    pub expiry: i64,
}

impl Reached {
    pub const NOTHING: Reached = Reached { work: i64::MIN, expiry: i64::MIN };

    pub fn at(now: Time, units: &dyn Units) -> Reached {
        Reached { work: units.horizon(now), expiry: now.processing_time }
    }
}

pub fn units(operator: &mut dyn Operator) -> Result<&mut dyn Units> {
    operator.units().context("its state cannot be kept on disk")
}

#[cold]
fn fault(error: io::Error, folder: &Path) -> anyhow::Error {
    anyhow!(
        "its state is larger than {STATE_MEMORY}, and the rest cannot be kept in {}: {error}. \
         Make room there, or set {STATE_DIRECTORY} to another folder",
        folder.display()
    )
}

/// Once it has freed a large block, glibc keeps later ones in its heap. Tables that grow there again
/// and again, between the store's lasting indexes, leave holes of several times the budget.
fn keep_large_blocks_off_the_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt takes no pointers, and locks the heap.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// Reads the next of a body's entries over `entry`, and gives its table and its ticket.
#[inline]
fn decode(body: &mut &[u8], entry: &mut OwnedEntry) -> Result<(usize, Option<Ticket>)> {
    let read = |body: &mut &[u8], values: &mut Vec<Value>| {
        values.clear();
        for _ in 0..read_number(body)? {
            let (value, rest) = postcard::take_from_bytes(body)?;
            values.push(value);
            *body = rest;
        }
        anyhow::Ok(())
    };
    let (table, ticket) = (read_number(body)? as usize, Ticket::new(read_number(body)?));
    read(body, &mut entry.header)?;
    read(body, &mut entry.columns)?;
    entry.accumulators.resize_with(read_number(body)? as usize, Vec::new);
    entry.accumulators.iter_mut().try_for_each(|values| read(body, values))?;
    Ok((table, ticket))
}

impl Cold {
    pub fn new(mut guide: Box<dyn Operator>, folder: &Path) -> Result<Cold> {
        keep_large_blocks_off_the_heap();
        let store = Store::create(folder).map_err(|error| fault(error, folder))?;
        let (counts, waits) = (vec![0; guide.tables().len()], [i64::MIN; 2]);
        let (folder, (taken, ends, unit, entry)) = (folder.into(), Default::default());
        Ok(Cold { store, folder, guide, counts, waits, taken, ends, unit, entry })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn is_empty(&self) -> bool {
        self.counts.iter().all(|count| *count == 0)
    }

    /// Takes all of an operator's entries. `is_split` if it may have only a part of some key's.
    pub fn add(
        &mut self,
        mut hot: Box<dyn Operator>,
        journals: &[Option<Journal>],
        reached: Reached,
        is_split: bool,
    ) -> Result<()> {
        let (guide, mut batch, mut body) = (units(&mut *self.guide)?, Batch::default(), Vec::new());
        for (number, ((_, table), journal)) in hot.tables().into_iter().zip(journals).enumerate() {
            table.scan(&mut |entry| {
                self.unit.clear();
                let due = guide.place(number, entry, &mut self.unit)?;
                let after = |time: Option<i64>, reached: i64| {
                    time.map(|time| time.max(i64::MIN + 1)).filter(|time| *time > reached)
                };
                let dues = [after(due.at, reached.work), after(due.expires, reached.expiry)];
                if let Some(time) = dues[0].filter(|_| due.waiting != Waiting::No) {
                    let latest = &mut self.waits[usize::from(due.waiting == Waiting::ToEmit)];
                    *latest = time.max(*latest);
                }
                let save = |journal: &Journal| journal.write(&mut |visit| visit(entry));
                let ticket = journal.as_ref().map(save).transpose()?.flatten();
                body.clear();
                varint::put(number as u64, &mut body);
                varint::put(ticket.map_or(0, Ticket::get), &mut body);
                entry.encode(&mut body)?;
                let name = self.unit.name().context("an entry belongs to no unit")?;
                batch.push(Record { name, dues, body: &body });
                self.counts[number] += 1;
                Ok(())
            })?;
        }
        drop(hot);
        self.store.add(batch, is_split).map_err(|error| fault(error, &self.folder))
    }

    /// Takes the unit that `name` names, if it is here, for `thaw`.
    #[inline]
    pub fn take(&mut self, name: impl FnOnce(&mut Unit)) -> Result<()> {
        self.unit.clear();
        name(&mut self.unit);
        let Some(name) = self.unit.name() else { return Ok(()) };
        let before = self.taken.len();
        self.store.take(name, &mut self.taken).map_err(|error| fault(error, &self.folder))?;
        self.ends.extend(Some(self.taken.len()).filter(|end| *end > before));
        Ok(())
    }

    pub fn next_due(&mut self, agenda: Agenda, limit: i64) -> Result<Option<i64>> {
        self.store.next_due(agenda, limit).map_err(|error| fault(error, &self.folder))
    }

    /// Takes the units that are due first, and by `limit`, until they come to about so many bytes.
    pub fn take_due(&mut self, agenda: Agenda, limit: i64, bytes: usize) -> Result<()> {
        while self.taken.len() <= bytes
            && (self.store.take_due(agenda, limit, &mut self.taken))
                .map_err(|error| fault(error, &self.folder))?
        {
            self.ends.push(self.taken.len());
        }
        Ok(())
    }

    /// Puts what has been taken into an operator. Gives how many values were in large units, or
    /// none if nothing had been taken.
    pub fn thaw(
        &mut self,
        hot: &mut dyn Operator,
        journals: &[Option<Journal>],
    ) -> Result<Option<usize>> {
        if self.ends.is_empty() {
            return Ok(None);
        }
        let (mut tables, mut large, mut companions) = (hot.tables(), 0, Vec::new());
        while !self.ends.is_empty() {
            let (guide, mut start) = (units(&mut *self.guide)?, 0);
            for end in self.ends.drain(..) {
                let (mut body, mut values) = (&self.taken[start..end], 0);
                while !body.is_empty() {
                    let (table, ticket) = decode(&mut body, &mut self.entry)?;
                    let entry = self.entry.borrow();
                    tables.get_mut(table).ok_or_else(misfit)?.1.put(entry)?;
                    self.counts[table] -= 1;
                    if let (Some(journal), Some(ticket)) = (&journals[table], ticket) {
                        journal.release(ticket);
                    }
                    values += entry.header.len() + entry.columns.len();
                    values += entry.accumulators.iter().map(Vec::len).sum::<usize>();
                    let mut companion = Unit::default();
                    guide.companion(table, entry, &mut companion);
                    companions.extend(companion.name().is_some().then_some(companion));
                }
                large += if values > LARGE_UNIT { values } else { 0 };
                start = end;
            }
            self.taken.clear();
            companions.drain(..).try_for_each(|it| self.take(|unit| *unit = it))?;
        }
        drop(tables);
        self.taken.shrink_to(1 << 20);
        self.store.tidy().map_err(|error| fault(error, &self.folder))?;
        hot.restored().map(|()| Some(large))
    }

    /// For an operator that has been run to this time.
    pub fn waiting(&self, reached: i64) -> Waiting {
        let [to_forget, to_emit] = self.waits.map(|latest| latest > reached);
        Waiting::of(to_emit, to_forget)
    }

    pub fn scan(&mut self, table: usize, visit: &mut Visit) -> Result<()> {
        if self.counts[table] == 0 {
            return Ok(());
        }
        self.store.scan(|mut body| {
            while !body.is_empty() {
                if decode(&mut body, &mut self.entry)?.0 == table {
                    visit(self.entry.borrow())?;
                }
            }
            Ok(())
        })
    }
}
