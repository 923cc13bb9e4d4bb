//! A GroupAggregate's state.

use anyhow::Result;
use foldhash::HashMap;

use super::group_table;
use crate::descriptor::GroupAggregate;
use crate::state::{Dirty, Entry, Expiry, GroupTable, OwnedEntry, Slot, SlotTable, Visit};
use crate::value::Value;

pub struct Groups {
    pub table: GroupTable,
    pub expiry: Expiry,
    /// For each group, the aggregates that an edit has added since its row was last sent. Whatever
    /// holds that row has NULL for them, and so its retraction must.
    unsent: HashMap<Slot, Vec<usize>>,
    updates: bool,
}

impl Groups {
    pub fn new(spec: &GroupAggregate) -> Result<Groups> {
        // The one row of an aggregate with no keys would be sent a second time.
        let expiry = Expiry::new(spec.ttl.filter(|_| !spec.group_by.is_empty()))?;
        let (table, unsent) = (group_table(spec)?, HashMap::default());
        Ok(Groups { table, expiry, unsent, updates: spec.updates })
    }

    /// Writes the results that were last sent for a group, which is about to be sent again.
    pub fn take_sent(&mut self, slot: Slot, results: &mut [Value]) {
        self.table.accumulators.results(slot as usize, results);
        if self.unsent.is_empty() {
            return;
        }
        for aggregate in self.unsent.remove(&slot).unwrap_or_default() {
            results[aggregate] = Value::Null;
        }
    }

    pub fn remove(&mut self, slot: Slot) {
        self.table.remove(slot);
        self.expiry.forget(slot);
        self.unsent.remove(&slot);
    }

    pub fn bytes(&self) -> usize {
        self.table.saved_bytes() + self.expiry.bytes()
    }
}

/// The header is the number of rows, and when the group last changed.
impl SlotTable for Groups {
    fn slot_count(&self) -> usize {
        self.table.slot_count()
    }

    fn dirty(&self) -> &Dirty {
        &self.table.dirty
    }

    fn entries(&self, slot: Slot, room: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        let Some(unsent) = self.unsent.get(&slot) else {
            return self.table.visit(slot, &[self.expiry.changed(slot)], room, visit);
        };
        self.table.visit(slot, &[self.expiry.changed(slot)], room, &mut |entry| {
            let mut accumulators = entry.accumulators.to_vec();
            unsent.iter().for_each(|aggregate| accumulators[*aggregate].clear());
            visit(Entry { accumulators: &accumulators, ..entry })
        })
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [_, changed] = entry.numbers()?;
        let (slot, _) = self.table.restore(entry)?;
        self.expiry.touch(slot, changed);
        let added = (0..entry.accumulators.len()).filter(|it| entry.accumulators[*it].is_empty());
        let added = Vec::from_iter(added);
        self.unsent.extend((!added.is_empty()).then_some((slot, added)));
        if self.updates {
            // The earlier rows may yet leave, so a `count(*)` that is added has to count them.
            let all = &mut self.table.accumulators;
            all.leave_uncounted(slot as usize, all.uncounted(slot as usize).wrapping_neg());
        }
        Ok(())
    }
}
