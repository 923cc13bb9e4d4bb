//! The tables in which operators keep their state, and the names that describe it.
//!
//! A table gives and takes [`Entry`]s, which is all that a checkpoint needs of it. Whatever follows
//! from the entries (indexes, timers, the aggregates of a sliding window) is rebuilt instead.

mod encoding;
mod expiry;
mod groups;
mod journal;
mod keyed_rows;
mod keys;
mod owner;
mod row_per_key;
mod rows;
mod sampling;
mod schema;
mod slots;
pub mod table_names;
mod time_queue;
mod timers;

use anyhow::{Error, Result, anyhow};
use serde::Deserialize;

use crate::value::Value;

pub use expiry::Expiry;
pub use groups::{GroupTable, Spares};
pub use journal::{Dirty, Entries, Journal, Log, Ticket};
pub use keyed_rows::KeyedRows;
pub use keys::{KeyTable, SHORT_LIST_BYTES, Slot, put};
pub use owner::{Owner, Owners};
pub use row_per_key::RowPerKey;
pub use rows::{Origin, RowTable};
pub use schema::{Field, Name, StateSchema, TableSchema};
pub use slots::SlotTable;
pub use time_queue::TimeQueue;
pub use timers::TimerTable;

pub trait StateTable {
    fn scan(&self, visit: &mut Visit) -> Result<()>;

    /// Writes what has changed since the last call, until the journal is full.
    fn save(&mut self, journal: &Journal) -> Result<()>;

    /// Writes the entries that are new since the last save, if they are likely to stay as they are.
    /// That costs least while they are in the processor's cache, and spreads the store's work.
    fn save_lasting(&mut self, _journal: &Journal) -> Result<()> {
        Ok(())
    }

    /// About how many entries `save` has to write. It may be asked after every batch.
    fn unsaved(&self) -> usize;

    /// Takes an entry back. Entries come from any number of tasks, and in any order but for those
    /// that were written together.
    fn put(&mut self, entry: Entry) -> Result<()>;
}

pub type Visit<'a> = dyn FnMut(Entry) -> Result<()> + 'a;

/// An operator's tables, by the names that its [`StateSchema`] has for them.
pub type Tables<'a> = Vec<(String, &'a mut dyn StateTable)>;

/// One item of a table. Checkpoints store this.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// The table's own bookkeeping, such as a row's time, which no edit of a query changes.
    pub header: &'a [Value],
    /// One for each of [`TableSchema::columns`].
    pub columns: &'a [Value],
    /// What each of [`TableSchema::aggregates`] has exported; nothing if it starts empty.
    pub accumulators: &'a [Vec<Value>],
}

impl<'a> Entry<'a> {
    pub fn new(header: &'a [Value], columns: &'a [Value]) -> Entry<'a> {
        Entry { header, columns, accumulators: &[] }
    }

    /// The numbers that the header starts with.
    pub fn numbers<const N: usize>(&self) -> Result<[i64; N]> {
        let mut numbers = [0; N];
        for (index, number) in numbers.iter_mut().enumerate() {
            let Some(Value::Long(saved)) = self.header.get(index) else { return Err(misfit()) };
            *number = *saved;
        }
        Ok(numbers)
    }
}

/// An [`Entry`] as it is read back.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct OwnedEntry {
    pub header: Vec<Value>,
    pub columns: Vec<Value>,
    pub accumulators: Vec<Vec<Value>>,
}

impl OwnedEntry {
    pub fn borrow(&self) -> Entry<'_> {
        Entry { header: &self.header, columns: &self.columns, accumulators: &self.accumulators }
    }
}

impl From<Entry<'_>> for OwnedEntry {
    fn from(Entry { header, columns, accumulators }: Entry) -> OwnedEntry {
        let (header, columns) = (header.into(), columns.into());
        OwnedEntry { header, columns, accumulators: accumulators.into() }
    }
}

pub fn misfit() -> Error {
    anyhow!("a saved entry does not fit its table")
}
