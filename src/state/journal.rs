//! Saving only what has changed.
//!
//! A table writes a slot's entries to its journal, and gets a ticket for them. When the slot has
//! changed, it releases that ticket and writes them anew. A checkpoint is the entries whose tickets
//! have not been released, so no entry needs a name.

use std::cell::RefCell;
use std::num::NonZeroU64;
use std::rc::Rc;

use anyhow::Result;

use super::{Slot, Visit};

/// Stands for the entries of one [`Log::write`], until the task next restores.
pub type Ticket = NonZeroU64;

/// Visits some entries.
pub type Entries<'a> = dyn FnMut(&mut Visit) -> Result<()> + 'a;

/// Where one table's entries are saved. A table may keep it, and use it between checkpoints.
pub type Journal = Rc<dyn Log>;

pub trait Log {
    /// Saves entries, which come back together and in this order. None if there were none.
    fn write(&self, entries: &mut Entries) -> Result<Option<Ticket>>;

    /// Later checkpoints do without these entries.
    fn release(&self, ticket: Ticket);

    /// From now on, all the table's entries come back with no less than `least` at this place in
    /// their headers. So a number that rises in all of them at once is saved only once.
    fn raise(&self, place: usize, least: i64);

    /// Rows have waited long enough, and the rest can be saved later. Never so at a barrier.
    fn is_full(&self) -> bool;
}

/// Which of a table's slots have changed since they were saved. It holds nothing until the first
/// `save`, and releases its tickets when it is dropped or replaced.
#[derive(Default)]
pub struct Dirty(RefCell<Slots>);

#[derive(Default)]
struct Slots {
    /// A bit for each slot below `known`. The slots from there on have never been saved.
    changed: Vec<u64>,
    known: usize,
    /// The word at which the last `save` had to stop.
    next: usize,
    tickets: Vec<Option<Ticket>>,
    journal: Option<Journal>,
}

impl Dirty {
    pub const STRIDE: usize = u64::BITS as usize;

    /// The slot has changed, or has been freed.
    #[inline(always)]
    pub fn touch(&mut self, slot: Slot) {
        if let Some(word) = self.0.get_mut().changed.get_mut(slot as usize / 64) {
            *word |= 1 << (slot % 64);
        }
    }

    /// Every slot has changed, or has been freed.
    pub fn touch_all(&mut self) {
        self.0.get_mut().truncate(0);
    }

    /// The first slots are gone, and the others move down. Their count is a multiple of `STRIDE`.
    pub fn drop_first(&mut self, count: usize) {
        let all = self.0.get_mut();
        if let Some(journal) = &all.journal {
            let gone = all.tickets.drain(..count.min(all.tickets.len()));
            gone.flatten().for_each(|ticket| journal.release(ticket));
        }
        all.changed.drain(..(count / Dirty::STRIDE).min(all.changed.len()));
        (all.known, all.next) = (all.known.saturating_sub(count), 0);
    }

    /// How many of a table's slots, free ones included, are yet to be saved.
    pub fn unsaved(&self, slots: usize) -> usize {
        let Slots { changed, known, .. } = &*self.0.borrow();
        let changed: usize = changed.iter().map(|word| word.count_ones() as usize).sum();
        changed + slots.saturating_sub(*known)
    }

    /// Saves the slots below `slots` that have changed, until the journal is full. `entries` visits
    /// a slot's entries, of which a free one has none.
    pub fn save(
        &self,
        journal: &Journal,
        slots: usize,
        mut entries: impl FnMut(Slot, &mut Visit) -> Result<()>,
    ) -> Result<()> {
        let all = &mut *self.0.borrow_mut();
        all.journal.get_or_insert_with(|| journal.clone());
        all.truncate(slots);
        all.extend(slots);
        let (first, words) = (all.next.min(all.changed.len()), all.changed.len());
        for word in (first..words).chain(0..first) {
            while all.changed[word] != 0 {
                if journal.is_full() {
                    all.next = word;
                    return Ok(());
                }
                let slot = word * 64 + all.changed[word].trailing_zeros() as usize;
                all.changed[word] &= all.changed[word] - 1;
                if slot < slots {
                    all.write(journal, slot, &mut |visit| entries(slot as Slot, visit))?;
                }
            }
        }
        Ok(())
    }

    /// As `save`, but only for the slots that no earlier call has seen.
    pub fn save_new(
        &self,
        journal: &Journal,
        slots: usize,
        mut entries: impl FnMut(Slot, &mut Visit) -> Result<()>,
    ) -> Result<()> {
        let all = &mut *self.0.borrow_mut();
        all.journal.get_or_insert_with(|| journal.clone());
        let first = all.known;
        all.extend(slots);
        for slot in (first..slots).take_while(|_| !journal.is_full()) {
            all.changed[slot / 64] &= !(1 << (slot % 64));
            all.write(journal, slot, &mut |visit| entries(slot as Slot, visit))?;
        }
        Ok(())
    }

    /// What the tickets of so many slots take, which is nothing if the table is never saved.
    #[inline]
    pub fn bytes(&self, slots: usize) -> usize {
        self.0.borrow().tickets.len().min(slots) * size_of::<Ticket>()
    }
}

impl Slots {
    #[inline]
    fn write(&mut self, journal: &Journal, slot: usize, entries: &mut Entries) -> Result<()> {
        let ticket = journal.write(entries)?;
        self.tickets.resize(self.tickets.len().max(slot + 1), None);
        if let Some(old) = std::mem::replace(&mut self.tickets[slot], ticket) {
            journal.release(old);
        }
        Ok(())
    }

    fn truncate(&mut self, slots: usize) {
        if let Some(journal) = &self.journal {
            let gone = self.tickets.drain(slots.min(self.tickets.len())..);
            gone.flatten().for_each(|ticket| journal.release(ticket));
        }
        self.known = self.known.min(slots);
        self.changed.truncate(self.known.div_ceil(64));
    }

    fn extend(&mut self, slots: usize) {
        if slots > self.known {
            // Bits past the last slot do no harm.
            if let Some(word) = self.changed.get_mut(self.known / 64) {
                *word |= u64::MAX << (self.known % 64);
            }
            self.changed.resize(slots.div_ceil(64), u64::MAX);
            self.known = slots;
        }
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.truncate(0);
    }
}
