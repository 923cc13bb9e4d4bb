//! The versions of each key of a table, in order of time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::state::{KeyTable, Origin, RowTable, SHORT_LIST_BYTES, Slot};
use crate::value::{Append, RowKind, Value};

/// Each entry is a row, whose event time says from when it holds and whose tag is its kind. One
/// that does not add ends the version before it.
pub struct Versions {
    pub rows: RowTable,
    key_columns: Vec<usize>,
    keys: KeyTable,
    /// By key: its entries' times and rows. Those of one time are in order of arrival.
    histories: Vec<VecDeque<(i64, Slot)>>,
    /// When a key's entry makes those before it obsolete. None if nothing is ever forgotten.
    successions: Option<BinaryHeap<Reverse<(i64, Slot)>>>,
    key: Vec<Value>,
}

/// The values of a row's key, unless one is NULL and so equals nothing.
pub fn key_of<'a>(
    row: &[Value],
    columns: &[usize],
    key: &'a mut Vec<Value>,
) -> Option<&'a [Value]> {
    key.clear();
    columns.iter().for_each(|column| key.append_all(std::slice::from_ref(&row[*column])));
    (!key.iter().any(Value::is_null)).then_some(key)
}

impl Versions {
    pub fn new(width: usize, key_columns: &[usize], forgets: bool) -> Versions {
        Versions {
            rows: RowTable::new(width),
            key_columns: key_columns.into(),
            keys: KeyTable::new(key_columns.len()),
            histories: Vec::new(),
            successions: forgets.then(BinaryHeap::new),
            key: Vec::new(),
        }
    }

    fn kind(&self, entry: Slot) -> RowKind {
        RowKind::of(&Value::Int(self.rows.tag(entry) as i32))
    }

    /// The time of the latest entry of this row's key.
    pub fn latest_time(&mut self, row: &[Value]) -> Option<i64> {
        let key = self.keys.find(key_of(row, &self.key_columns, &mut self.key)?)?;
        self.histories[key as usize].back().map(|(time, _)| *time)
    }

    /// Takes a change that holds from its origin's event time on.
    pub fn add(&mut self, kind: RowKind, row: &[Value], origin: Origin) {
        let Some(key) = key_of(row, &self.key_columns, &mut self.key) else { return };
        let (key, _) = self.keys.intern_in(key, &mut self.histories);
        if kind == RowKind::UpdateAfter {
            self.complete_update(key, origin.event_time);
        }
        let entry = self.rows.insert(row, origin);
        self.rows.set_tag(entry, kind as i64);
        self.index(key, entry);
    }

    /// A row of this time follows its key's last deletes. Drops those that were given a later time
    /// for want of their own in `column`, or they would hide it for ever.
    pub fn reopen(&mut self, row: &[Value], column: usize, time: i64) {
        let Some(key) = key_of(row, &self.key_columns, &mut self.key) else { return };
        let Some(key) = self.keys.find(key) else { return };
        let history = &self.histories[key as usize];
        let later = history.partition_point(|(other, _)| *other <= time);
        let is_guess = |&(end, entry): &(i64, Slot)| {
            self.kind(entry) == RowKind::Delete
                && self.rows.get(entry)[column].millis() != Some(end)
        };
        if history.range(later..).all(is_guess) {
            for (_, entry) in self.histories[key as usize].drain(later..) {
                self.rows.remove(entry);
            }
        }
    }

    /// An update's first half ends a version only if the key changes, and so no second half comes.
    fn complete_update(&mut self, key: Slot, time: i64) {
        let history = &self.histories[key as usize];
        // It has either the time of the second half, or that of the version which it ends.
        let same_time = history.partition_point(|(other, _)| *other <= time);
        let is_half = |at: &usize| self.kind(history[*at].1) == RowKind::UpdateBefore;
        let places = [history.len(), same_time].into_iter().filter_map(|end| end.checked_sub(1));
        if let Some(at) = { places }.find(is_half)
            && let Some((_, entry)) = self.histories[key as usize].remove(at)
        {
            self.rows.remove(entry);
        }
    }

    fn index(&mut self, key: Slot, entry: Slot) {
        let (time, ends) = (self.rows.origin(entry).event_time, !self.kind(entry).adds());
        let history = &mut self.histories[key as usize];
        let at = history.partition_point(|(other, _)| *other <= time);
        if history.capacity() == 0 {
            // Most keys have one version.
            history.reserve_exact(1);
        }
        history.insert(at, (time, entry));
        let successor = if ends { Some(time) } else { history.get(at.max(1)).map(|it| it.0) };
        if let (Some(successions), Some(time)) = (&mut self.successions, successor) {
            successions.push(Reverse((time, key)));
        }
    }

    /// The key's last entry up to a time, if it has one: its version, unless that has ended.
    #[inline]
    pub fn at(&self, key: &[Value], time: i64) -> Option<Option<&[Value]>> {
        let history = &self.histories[self.keys.find(key)? as usize];
        let count = history.partition_point(|(other, _)| *other <= time);
        let (_, entry) = history[count.checked_sub(1)?];
        Some(self.kind(entry).adds().then(|| self.rows.get(entry)))
    }

    /// Drops what no row from this time on can need.
    pub fn forget_before(&mut self, time: i64) {
        while let Some(successions) = &mut self.successions
            && let Some(&Reverse((due, key))) = successions.peek()
            && due < time
        {
            successions.pop();
            // The slot may be free, or another key's, by now.
            while let Some(&(first, entry)) = self.histories[key as usize].front() {
                let is_ended = first < time && !self.kind(entry).adds();
                let history = &mut self.histories[key as usize];
                if !is_ended && history.get(1).is_none_or(|(next, _)| *next >= time) {
                    break;
                }
                history.pop_front();
                self.rows.remove(entry);
                if history.is_empty() {
                    *history = VecDeque::new();
                    self.keys.remove(key);
                } else if history.capacity() > 4 * history.len().max(4) {
                    history.shrink_to_fit();
                }
            }
        }
    }

    pub fn forgets(&self) -> bool {
        self.successions.is_some()
    }

    pub fn has_obsolete(&self) -> bool {
        self.successions.as_ref().is_some_and(|it| !it.is_empty())
    }

    pub fn restored(&mut self) {
        for entry in self.rows.take_restored() {
            if let Some(key) = key_of(self.rows.get(entry), &self.key_columns, &mut self.key) {
                let (key, _) = self.keys.intern_in(key, &mut self.histories);
                self.index(key, entry);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let per_key = size_of::<VecDeque<(i64, Slot)>>() + SHORT_LIST_BYTES;
        self.rows.bytes() + self.keys.bytes() + self.keys.len() * per_key
    }
}
