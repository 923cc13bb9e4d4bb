//! Groups, each with its key and its accumulators.

use anyhow::Result;

use super::keys::SLOTS_WORTH_FREEING;
use super::{Dirty, Entry, KeyTable, OwnedEntry, Slot, SlotTable, Visit};
use crate::expr::aggregate::{Accumulators, Aggregate, Leaving, Sign};
use crate::value::Value;

pub struct GroupTable {
    pub keys: KeyTable,
    pub accumulators: Accumulators,
    /// `intern` touches a group. Whoever changes one that it has not just interned must do so too.
    pub dirty: Dirty,
}

impl GroupTable {
    pub fn new(key_width: usize, aggregates: &[Aggregate], leaving: Leaving) -> Result<GroupTable> {
        let accumulators = Accumulators::new(aggregates, leaving)?;
        Ok(GroupTable { keys: KeyTable::new(key_width), accumulators, dirty: Dirty::default() })
    }

    /// Another like this, with no groups.
    pub fn empty(&self) -> GroupTable {
        let accumulators = self.accumulators.empty();
        GroupTable { keys: KeyTable::new(self.keys.width()), accumulators, dirty: Dirty::default() }
    }

    /// The key's group, and whether it is new.
    #[inline(always)]
    pub fn intern(&mut self, key: &[Value]) -> (Slot, bool) {
        let (slot, new) = self.keys.intern(key);
        if new {
            self.accumulators.reset(slot as usize);
        }
        self.dirty.touch(slot);
        (slot, new)
    }

    #[inline]
    pub fn is_emptied(&self, slot: Slot) -> bool {
        self.accumulators.rows(slot as usize) == 0
    }

    pub fn remove(&mut self, slot: Slot) {
        self.dirty.touch(slot);
        self.keys.remove(slot);
        self.accumulators.reset(slot as usize);
        if self.keys.is_empty() && slot as usize > SLOTS_WORTH_FREEING {
            *self = self.empty();
        }
    }

    /// Starts a group's next batch. It stays, to emit once more, only if it had rows in this one.
    pub fn turn_over(&mut self, slot: Slot) -> bool {
        let stays = !self.is_emptied(slot);
        if stays {
            self.dirty.touch(slot);
            self.accumulators.reset(slot as usize)
        } else {
            self.remove(slot)
        }
        stays
    }

    /// Adds exported accumulators, which may come from another task, to a key's group.
    #[inline]
    pub fn merge(&mut self, key: &[Value], exported: &[Value]) -> Result<()> {
        let (slot, _) = self.intern(key);
        self.accumulators.merge(slot as usize, exported, 0, Sign::Accumulate)
    }

    /// Moves a group into the one under another key. Gives that, and whether it is new.
    pub fn rekey(&mut self, slot: Slot, key: &[Value]) -> Result<(Slot, bool)> {
        let (mut exported, (group, new)) = (Vec::new(), self.intern(key));
        self.accumulators.export(slot as usize, &mut exported);
        self.accumulators.merge(group as usize, &exported, 0, Sign::Accumulate)?;
        self.accumulators
            .leave_uncounted(group as usize, self.accumulators.uncounted(slot as usize));
        self.remove(slot);
        Ok((group, new))
    }

    /// Accumulates or retracts all of another's groups, whose rows are due together. Drops the
    /// groups that a retraction empties.
    pub fn combine(&mut self, other: &GroupTable, due: i64, sign: Sign) -> Result<()> {
        let mut exported = Vec::new();
        for theirs in other.keys.slots() {
            let (slot, _) = self.intern(other.keys.key(theirs));
            exported.clear();
            other.accumulators.export(theirs as usize, &mut exported);
            self.accumulators.merge(slot as usize, &exported, due, sign)?;
            let uncounted = other.accumulators.uncounted(theirs as usize);
            self.accumulators.leave_uncounted(slot as usize, uncounted * sign as i64);
            if sign == Sign::Retract && self.is_emptied(slot) {
                self.remove(slot);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.accumulators.bytes()
    }

    /// As `bytes`, with its tickets, which grow as it is saved rather than as it changes.
    pub fn saved_bytes(&self) -> usize {
        self.bytes() + self.dirty.bytes(self.keys.len())
    }

    /// Visits a group that no row has left, unless its slot is free. The header is the group's
    /// number of rows, then `more`.
    pub fn visit(
        &self,
        slot: Slot,
        more: &[i64],
        OwnedEntry { header, accumulators, .. }: &mut OwnedEntry,
        visit: &mut Visit,
    ) -> Result<()> {
        if !self.keys.is_live(slot) {
            return Ok(());
        }
        header.clear();
        header.push(Value::Long(self.accumulators.rows(slot as usize)));
        header.extend(more.iter().copied().map(Value::Long));
        self.accumulators.export_each(slot as usize, accumulators);
        visit(Entry { header, columns: self.keys.key(slot), accumulators })
    }

    /// Takes back what `visit` gave. Gives the group, and whether it is new.
    pub fn restore(&mut self, entry: Entry) -> Result<(Slot, bool)> {
        let [rows] = entry.numbers()?;
        self.keys.check(entry.columns)?;
        let (slot, new) = self.intern(entry.columns);
        self.accumulators.merge_each(slot as usize, rows, entry.accumulators)?;
        Ok((slot, new))
    }
}

impl SlotTable for GroupTable {
    fn slot_count(&self) -> usize {
        self.keys.slot_count()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, room: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        self.visit(slot, &[], room, visit)
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        self.restore(entry).map(drop)
    }
}

/// Empty groups for each new slice of time. A few are used again, because growing a table costs
/// about as much as filling it.
pub struct Spares {
    blank: GroupTable,
    /// Each with the bytes that it took when it was full.
    kept: Vec<(GroupTable, usize)>,
}

impl Spares {
    const MAX_TABLES: usize = 16;
    const MAX_BYTES: usize = 4 << 20;

    pub fn new(blank: GroupTable) -> Spares {
        Spares { blank, kept: Vec::new() }
    }

    pub fn take(&mut self) -> GroupTable {
        self.kept.pop().map_or_else(|| self.blank.empty(), |(groups, _)| groups)
    }

    pub fn give_back(&mut self, mut groups: GroupTable) {
        let bytes = groups.bytes();
        let all_bytes = bytes + self.kept.iter().map(|(_, bytes)| bytes).sum::<usize>();
        if self.kept.len() < Spares::MAX_TABLES && all_bytes <= Spares::MAX_BYTES {
            groups.keys.clear();
            groups.accumulators.clear();
            groups.dirty = Dirty::default();
            self.kept.push((groups, bytes));
        }
    }
}
