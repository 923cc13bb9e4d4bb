//! At most one row for each key.

use anyhow::{Result, ensure};

use super::{Dirty, Entry, Expiry, KeyTable, OwnedEntry, Slot, SlotTable, Visit, misfit, put};
use crate::expr::EvalContext;
use crate::expr::list::ExprList;
use crate::value::{Value, heap_bytes};

pub struct RowPerKey {
    key: ExprList,
    keys: KeyTable,
    width: usize,
    values: Vec<Value>,
    has_row: Vec<bool>,
    heap_bytes: usize,
    expiry: Expiry,
    dirty: Dirty,
}

impl RowPerKey {
    pub fn new(key: ExprList, width: usize, expiry: Expiry) -> RowPerKey {
        let (keys, values, has_row) = (KeyTable::new(key.width()), Vec::new(), Vec::new());
        RowPerKey {
            key,
            keys,
            width,
            values,
            has_row,
            heap_bytes: 0,
            expiry,
            dirty: Dirty::default(),
        }
    }

    pub fn key_of_row<'a>(&'a mut self, row: &'a [Value]) -> &'a [Value] {
        self.key.eval(row, &EvalContext::default())
    }

    /// When the row of an entry expires.
    pub fn expires(&self, entry: Entry) -> Result<Option<i64>> {
        let [changed] = entry.numbers()?;
        Ok(self.expiry.due(changed))
    }

    /// The slot of a row's key, and whether it is new. A new one has no row.
    #[inline]
    pub fn intern(&mut self, row: &[Value]) -> (Slot, bool) {
        let (slot, new) = self.keys.intern(self.key.eval(row, &EvalContext::default()));
        if new {
            put(&mut self.has_row, slot, false);
            self.values.resize_with(self.has_row.len() * self.width, Value::default);
        }
        (slot, new)
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<&[Value]> {
        let row = &self.values[slot as usize * self.width..][..self.width];
        self.has_row[slot as usize].then_some(row)
    }

    /// Replaces a key's row at this processing time, or leaves it without one.
    #[inline]
    pub fn set(&mut self, slot: Slot, row: Option<&[Value]>, time: i64) {
        self.replace(slot, row);
        self.expiry.touch(slot, time);
    }

    #[inline]
    fn replace(&mut self, slot: Slot, row: Option<&[Value]>) {
        self.dirty.touch(slot);
        let place = &mut self.values[slot as usize * self.width..][..self.width];
        self.heap_bytes -= heap_bytes(place);
        match row {
            Some(row) => place.clone_from_slice(row),
            None => place.fill(Value::Null),
        }
        self.heap_bytes += heap_bytes(place);
        self.has_row[slot as usize] = row.is_some();
    }

    pub fn remove(&mut self, slot: Slot) {
        self.replace(slot, None);
        self.keys.remove(slot);
        self.expiry.forget(slot);
    }

    /// Drops the keys that are past their TTL.
    pub fn expire(&mut self, now: i64) {
        while let Some(slot) = self.expiry.pop(now, &mut self.dirty) {
            self.remove(slot);
        }
    }

    pub fn bytes(&self) -> usize {
        let rows = self.keys.len() * self.width * size_of::<Value>() + self.heap_bytes;
        rows + self.keys.bytes() + self.expiry.bytes() + self.dirty.bytes(self.keys.len())
    }
}

/// The header is when the row last changed.
impl SlotTable for RowPerKey {
    fn slot_count(&self) -> usize {
        self.has_row.len()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, _: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        let header = [Value::Long(self.expiry.changed(slot))];
        self.get(slot).map_or(Ok(()), |row| visit(Entry::new(&header, row)))
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [changed] = entry.numbers()?;
        ensure!(entry.columns.len() == self.width, misfit());
        let (slot, _) = self.intern(entry.columns);
        self.set(slot, Some(entry.columns), changed);
        Ok(())
    }
}
