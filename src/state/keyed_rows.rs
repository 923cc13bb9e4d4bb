//! Rows under keys, each with a count, so that adding or removing one takes constant time however
//! many share its key.

use std::hash::BuildHasher;
use std::iter::successors;

use anyhow::{Result, ensure};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::keys::widen;
use super::sampling::Sampling;
use super::{Dirty, Entry, Expiry, KeyTable, OwnedEntry, Slot, SlotTable, Visit, misfit, put};
use crate::expr::EvalContext;
use crate::expr::list::ExprList;
use crate::value::{Append, Value, heap_bytes, identical_rows};

const NONE: Slot = Slot::MAX;
const FREE: i64 = 0;

/// Keys and rows have slots of their own. A key's rows are listed in order of arrival.
pub struct KeyedRows {
    key: ExprList,
    keys: KeyTable,
    /// For each key, its first and its last row.
    ends: Vec<[Slot; 2]>,
    width: usize,
    values: Vec<Value>,
    headers: Vec<Header>,
    free: Vec<Slot>,
    /// Rows by all their values, with their hashes. Without it, equal rows are repeated. It lacks
    /// most of those that were added for good.
    index: Option<HashTable<(Slot, u32)>>,
    hasher: RandomState,
    sampling: Sampling,
    heap_bytes: usize,
    expiry: Expiry,
    /// For each row, a number that rises along its key's list; `FREE` if the slot holds none.
    orders: Vec<i64>,
    last_order: i64,
    dirty: Dirty,
    /// No row is taken out again, so each may as well be saved at once.
    pub only_grows: bool,
    /// Since the last `take_restored`: the rows that were put, and the keys that got them out of order.
    restored: Vec<Slot>,
    disordered: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub count: i64,
    /// Its meaning is up to the operator.
    pub tag: i64,
    key: Slot,
    /// The rows of its key before and after it.
    neighbours: [Slot; 2],
    hash: u32,
}

fn some(slot: Slot) -> Option<Slot> {
    (slot != NONE).then_some(slot)
}

impl KeyedRows {
    pub fn new(key: ExprList, width: usize, counts_equal_rows: bool, expiry: Expiry) -> KeyedRows {
        KeyedRows {
            keys: KeyTable::new(key.width()),
            key,
            ends: Vec::new(),
            width,
            values: Vec::new(),
            headers: Vec::new(),
            free: Vec::new(),
            index: counts_equal_rows.then(HashTable::new),
            hasher: RandomState::default(),
            sampling: Sampling::default(),
            heap_bytes: 0,
            expiry,
            orders: Vec::new(),
            last_order: FREE,
            dirty: Dirty::default(),
            only_grows: false,
            restored: Vec::new(),
            disordered: Vec::new(),
        }
    }

    pub fn key_of_row<'a>(&'a mut self, row: &'a [Value]) -> &'a [Value] {
        self.key.eval(row, &EvalContext::default())
    }

    /// When the row of an entry expires.
    pub fn expires(&self, entry: Entry) -> Result<Option<i64>> {
        let [_, _, changed] = entry.numbers()?;
        Ok(self.expiry.due(changed))
    }

    /// The slot of a row's key, which stays until `drop_if_empty`.
    #[inline]
    pub fn intern(&mut self, row: &[Value]) -> Slot {
        let (key, new) = self.keys.intern(self.key.eval(row, &EvalContext::default()));
        if new {
            put(&mut self.ends, key, [NONE; 2]);
        }
        key
    }

    #[inline]
    pub fn drop_if_empty(&mut self, key: Slot) {
        if self.first(key).is_none() {
            self.keys.remove(key);
        }
    }

    #[inline]
    pub fn keys(&self) -> &KeyTable {
        &self.keys
    }

    /// The row that is identical to this one, if equal rows are counted and it is in the index.
    #[inline]
    pub fn find(&self, row: &[Value]) -> Option<Slot> {
        self.find_by(row, self.hash(row))
    }

    #[inline]
    fn hash(&self, row: &[Value]) -> u32 {
        self.index.as_ref().map_or(0, |_| self.hasher.hash_one(row) as u32)
    }

    #[inline]
    fn find_by(&self, row: &[Value], hash: u32) -> Option<Slot> {
        let is_it = |it: &(Slot, u32)| it.1 == hash && identical_rows(self.row(it.0), row);
        self.index.as_ref()?.find(widen(hash), is_it).map(|it| it.0)
    }

    /// Finds a row, or else puts it last under its key, with a count and a tag of 0. Gives its
    /// slot, and whether it is new.
    #[inline]
    pub fn find_or_add(&mut self, key: Slot, row: &[Value]) -> (Slot, bool) {
        let hash = self.hash(row);
        if let Some(slot) = self.find_by(row, hash) {
            return (slot, false);
        }
        let slot = self.add(key, row, hash);
        if let Some(index) = &mut self.index {
            index.insert_unique(widen(hash), (slot, hash), |it| widen(it.1));
        }
        (slot, true)
    }

    /// As `find_or_add`, for a row that will never be asked for. Equal ones may be held apart.
    #[inline]
    pub fn add_for_good(&mut self, key: Slot, row: &[Value]) -> Slot {
        if self.sampling.skips() {
            return self.add(key, row, 0);
        }
        let (slot, is_new) = self.find_or_add(key, row);
        self.sampling.note(!is_new);
        slot
    }

    #[inline]
    fn add(&mut self, key: Slot, row: &[Value], hash: u32) -> Slot {
        let slot = match self.free.pop() {
            Some(slot) => {
                self.values[slot as usize * self.width..][..self.width].clone_from_slice(row);
                slot
            }
            None => {
                self.values.append_all(row);
                self.headers.len() as Slot
            }
        };
        put(&mut self.headers, slot, Header { count: 0, tag: 0, key, neighbours: [NONE; 2], hash });
        self.link_last(slot);
        self.number_last(slot);
        self.heap_bytes += heap_bytes(row);
        slot
    }

    /// Keeps a row from being found, so that its like will be added anew.
    pub fn hide(&mut self, slot: Slot) {
        let hash = widen(self.header(slot).hash);
        let found = self.index.as_mut().map(|index| index.find_entry(hash, |it| it.0 == slot));
        if let Some(Ok(entry)) = found {
            entry.remove();
        }
    }

    /// Removes a row, whatever its count.
    pub fn remove(&mut self, slot: Slot) {
        self.hide(slot);
        self.unlink(slot);
        for value in &mut self.values[slot as usize * self.width..][..self.width] {
            self.heap_bytes -= value.heap_bytes();
            value.set(Value::Null);
        }
        self.expiry.forget(slot);
        self.orders[slot as usize] = FREE;
        self.dirty.touch(slot);
        self.free.push(slot);
    }

    /// Takes 1 from a row's count, and removes it if that was all.
    pub fn remove_one(&mut self, slot: Slot) {
        self.header_mut(slot).count -= 1;
        if self.header(slot).count == 0 {
            self.remove(slot);
        }
    }

    pub fn move_last(&mut self, slot: Slot) {
        self.unlink(slot);
        self.link_last(slot);
        self.number_last(slot);
    }

    #[inline]
    fn number_last(&mut self, slot: Slot) {
        self.last_order += 1;
        put(&mut self.orders, slot, self.last_order);
        self.dirty.touch(slot);
    }

    #[inline]
    fn link_last(&mut self, slot: Slot) {
        let key = self.key_of(slot);
        let last = std::mem::replace(&mut self.ends[key as usize][1], slot);
        self.headers[slot as usize].neighbours = [last, NONE];
        match some(last) {
            Some(last) => self.headers[last as usize].neighbours[1] = slot,
            None => self.ends[key as usize][0] = slot,
        }
    }

    fn unlink(&mut self, slot: Slot) {
        let Header { key, neighbours, .. } = *self.header(slot);
        for (side, other) in [(0, 1), (1, 0)] {
            match some(neighbours[side]) {
                Some(it) => self.headers[it as usize].neighbours[other] = neighbours[other],
                None => self.ends[key as usize][side] = neighbours[other],
            }
        }
    }

    /// Starts a row's TTL again at this processing time.
    #[inline]
    pub fn renew(&mut self, slot: Slot, time: i64) {
        if self.expiry.has_ttl() {
            self.expiry.touch(slot, time);
            self.dirty.touch(slot);
        }
    }

    pub fn expiry(&self) -> &Expiry {
        &self.expiry
    }

    /// A row that is past its TTL, and must now be removed or renewed.
    pub fn next_expired(&mut self, now: i64) -> Option<Slot> {
        self.expiry.pop(now, &mut self.dirty)
    }

    /// Drops the rows that are past their TTL, and the keys that this empties.
    pub fn expire(&mut self, now: i64) {
        while let Some(slot) = self.next_expired(now) {
            let key = self.key_of(slot);
            self.remove(slot);
            self.drop_if_empty(key);
        }
    }

    #[inline]
    pub fn row(&self, slot: Slot) -> &[Value] {
        &self.values[slot as usize * self.width..][..self.width]
    }

    #[inline]
    pub fn header(&self, slot: Slot) -> &Header {
        &self.headers[slot as usize]
    }

    #[inline]
    pub fn header_mut(&mut self, slot: Slot) -> &mut Header {
        self.dirty.touch(slot);
        &mut self.headers[slot as usize]
    }

    #[inline]
    pub fn key_of(&self, slot: Slot) -> Slot {
        self.header(slot).key
    }

    #[inline]
    pub fn first(&self, key: Slot) -> Option<Slot> {
        some(self.ends[key as usize][0])
    }

    #[inline]
    pub fn last(&self, key: Slot) -> Option<Slot> {
        some(self.ends[key as usize][1])
    }

    #[inline]
    pub fn next(&self, slot: Slot) -> Option<Slot> {
        some(self.header(slot).neighbours[1])
    }

    /// Gives the rows that have been put since the last call, having listed each key's in order.
    pub fn take_restored(&mut self) -> Vec<Slot> {
        let mut keys = std::mem::take(&mut self.disordered);
        keys.sort_unstable();
        keys.dedup();
        for key in keys {
            let mut slots = Vec::from_iter(successors(self.first(key), |it| self.next(*it)));
            slots.sort_by_key(|slot| self.orders[*slot as usize]);
            self.ends[key as usize] = [NONE; 2];
            slots.into_iter().for_each(|slot| self.link_last(slot));
        }
        std::mem::take(&mut self.restored)
    }

    #[expect(clippy::len_without_is_empty, reason = "only its size is ever asked")]
    pub fn len(&self) -> usize {
        self.headers.len() - self.free.len()
    }

    pub fn bytes(&self) -> usize {
        let indexed = if self.index.is_some() { 12 } else { 0 };
        let each = self.width * size_of::<Value>() + size_of::<(Header, i64)>() + indexed;
        let rows = self.len() * each + self.heap_bytes + self.dirty.bytes(self.len());
        rows + self.keys.bytes() + self.keys.len() * size_of::<[Slot; 2]>() + self.expiry.bytes()
    }
}

/// The header is the count, the tag, when the row last changed, and its order under its key.
impl SlotTable for KeyedRows {
    fn slot_count(&self) -> usize {
        self.headers.len()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn lasts(&self) -> bool {
        self.only_grows
    }

    fn entries(&self, slot: Slot, _: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        let (Header { count, tag, .. }, order) = (*self.header(slot), self.orders[slot as usize]);
        let header = [count, tag, self.expiry.changed(slot), order].map(Value::Long);
        if order == FREE { Ok(()) } else { visit(Entry::new(&header, self.row(slot))) }
    }

    /// Rows become equal when an edit drops the column that they differed in, and some were held
    /// apart. The tag and the order of the earliest count.
    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [count, tag, changed, order] = entry.numbers()?;
        let fits = count > 0 && (FREE + 1..i64::MAX / 2).contains(&order);
        ensure!(entry.columns.len() == self.width && fits, misfit());
        let key = self.intern(entry.columns);
        if self.last(key).is_some_and(|last| self.orders[last as usize] > order) {
            self.disordered.push(key);
        }
        let (slot, new) = self.find_or_add(key, entry.columns);
        let is_earliest = new || order < self.orders[slot as usize];
        let header = self.header_mut(slot);
        header.count = header.count.saturating_add(count);
        if is_earliest {
            header.tag = tag;
            self.orders[slot as usize] = order;
        }
        self.last_order = self.last_order.max(order);
        self.restored.extend(new.then_some(slot));
        self.expiry.touch(slot, changed);
        Ok(())
    }
}
