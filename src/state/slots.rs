//! Tables that save their entries slot by slot.

use anyhow::Result;

use super::{Dirty, Entry, Journal, OwnedEntry, Slot, StateTable, Visit};

/// A table that touches a slot in its [`Dirty`] whenever that slot's entries change.
pub trait SlotTable {
    /// Free slots included.
    fn slot_count(&self) -> usize;

    fn dirty(&self) -> &Dirty;

    /// Visits a slot's entries, of which a free one has none. `room` is for putting one together.
    fn entries(&self, slot: Slot, room: &mut OwnedEntry, visit: &mut Visit) -> Result<()>;

    /// As [`StateTable::put`].
    fn take_back(&mut self, entry: Entry) -> Result<()>;

    /// Whether its entries are likely to stay as they were made.
    fn lasts(&self) -> bool {
        false
    }

    /// What to give to [`Log::raise`](super::Log::raise), if anything.
    fn floor(&self) -> Option<(usize, i64)> {
        None
    }
}

impl<T: SlotTable> StateTable for T {
    fn scan(&self, visit: &mut Visit) -> Result<()> {
        let mut room = OwnedEntry::default();
        (0..self.slot_count() as Slot).try_for_each(|slot| self.entries(slot, &mut room, visit))
    }

    fn save(&mut self, journal: &Journal) -> Result<()> {
        if let Some((place, least)) = self.floor() {
            journal.raise(place, least);
        }
        let mut room = OwnedEntry::default();
        self.dirty()
            .save(journal, self.slot_count(), |slot, visit| self.entries(slot, &mut room, visit))
    }

    fn save_lasting(&mut self, journal: &Journal) -> Result<()> {
        if !self.lasts() {
            return Ok(());
        }
        let mut room = OwnedEntry::default();
        let entries = |slot, visit: &mut Visit| self.entries(slot, &mut room, visit);
        self.dirty().save_new(journal, self.slot_count(), entries)
    }

    fn unsaved(&self) -> usize {
        self.dirty().unsaved(self.slot_count())
    }

    fn put(&mut self, entry: Entry) -> Result<()> {
        self.take_back(entry)
    }
}
