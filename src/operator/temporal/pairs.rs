//! What each row of an input that updates was joined to, so that its retraction gives the same.

use std::collections::HashMap;

use super::versions::key_of;
use crate::state::{KeyTable, Origin, RowTable, SHORT_LIST_BYTES, Slot};
use crate::value::Value;

pub struct Pairs {
    /// The left rows, and the versions that they got. The two of a pair have the same rank.
    pub rows: [RowTable; 2],
    distinct: KeyTable,
    /// By distinct left row: the pairs of its copies, oldest first.
    copies: Vec<Vec<(Slot, Option<Slot>)>>,
}

impl Pairs {
    pub fn new(widths: [usize; 2]) -> Pairs {
        let distinct = KeyTable::new(widths[0]);
        Pairs { rows: widths.map(RowTable::new), distinct, copies: Vec::new() }
    }

    pub fn add(&mut self, left: &[Value], version: Option<&[Value]>, origin: Origin) {
        let version = version.map(|row| self.rows[1].insert(row, origin));
        let pair = (self.rows[0].insert(left, origin), version);
        self.distinct.intern_in(left, &mut self.copies).1.push(pair);
    }

    /// Forgets a left row, if it is held, and lends the version that it got.
    pub fn take<T>(
        &mut self,
        left: &[Value],
        retract: impl FnOnce(Option<&[Value]>) -> T,
    ) -> Option<T> {
        let row = self.distinct.find(left)?;
        let (held, version) = self.copies[row as usize].pop()?;
        if self.copies[row as usize].is_empty() {
            self.distinct.remove(row);
        }
        let result = retract(version.map(|it| self.rows[1].get(it)));
        self.rows[0].remove(held);
        version.into_iter().for_each(|it| self.rows[1].remove(it));
        Some(result)
    }

    /// A rank is unique only among the rows of one join key, whose columns these are.
    pub fn restored(&mut self, keys: &[Vec<usize>; 2]) {
        let [lefts, versions] = self.rows.each_mut().map(RowTable::take_restored);
        let name = |side: usize, slot: Slot| {
            let rows = &self.rows[side];
            let key = key_of(rows.get(slot), &keys[side], &mut Vec::new()).map(<[Value]>::to_vec);
            (key, rows.origin(slot).rank)
        };
        let versions: HashMap<_, _> = versions.into_iter().map(|it| (name(1, it), it)).collect();
        for held in lefts {
            let pair = (held, versions.get(&name(0, held)).copied());
            self.distinct.intern_in(self.rows[0].get(held), &mut self.copies).1.push(pair);
        }
    }

    pub fn bytes(&self) -> usize {
        let copies = self.distinct.len() * (size_of::<Vec<Slot>>() + 2 * SHORT_LIST_BYTES);
        self.rows[0].bytes() + self.rows[1].bytes() + self.distinct.bytes() + copies
    }
}
