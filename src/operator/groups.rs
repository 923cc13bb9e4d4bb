//! Groups with their accumulators, and the expressions that put a row into one.

use anyhow::Result;

use super::keys::{KeyTable, SLOTS_WORTH_FREEING, Slot};
use super::saved::{Entry, Saver, Scope};
use super::spec::Query;
use crate::expr::Context;
use crate::expr::aggregate::{Accumulators, Arguments, Leaving, Member, Place, Sign};
use crate::expr::list::{Condition, ExprList};
use crate::value::{Block, Value, Zone};

pub struct Groups {
    pub keys: KeyTable,
    pub totals: Accumulators,
}

impl Groups {
    /// A key holds the GROUP BY values, and then `extra` values of the caller's own.
    pub fn new(query: &Query, leaving: Leaving, extra: usize) -> Result<Groups> {
        let totals = Accumulators::new(&query.aggregates, leaving)?;
        Ok(Groups { keys: KeyTable::new(query.group_by.len() + extra), totals })
    }

    /// Another like this, with no groups.
    pub fn empty(&self) -> Groups {
        Groups { keys: KeyTable::new(self.keys.width()), totals: self.totals.empty() }
    }

    /// The key's group, and whether it is new.
    #[inline(always)]
    pub fn intern(&mut self, key: &[Value]) -> (Slot, bool) {
        let (slot, new) = self.keys.intern(key);
        if new {
            self.totals.reset(slot as usize);
        }
        (slot, new)
    }

    #[inline]
    pub fn is_emptied(&self, slot: Slot) -> bool {
        self.totals.rows(slot as usize) == 0
    }

    pub fn remove(&mut self, slot: Slot) {
        self.keys.remove(slot);
        self.totals.reset(slot as usize);
        if self.keys.len() == 0 && slot as usize > SLOTS_WORTH_FREEING {
            *self = self.empty();
        }
    }

    /// Starts a group's next batch. It stays, to emit once more, only if it had rows in this one.
    pub fn turn_over(&mut self, slot: Slot) -> bool {
        let stays = !self.is_emptied(slot);
        if stays {
            self.totals.reset(slot as usize)
        } else {
            self.remove(slot)
        }
        stays
    }

    /// Adds exported accumulators, which may come from outside, to a key's group.
    #[inline]
    pub fn merge(&mut self, key: &[Value], state: &[Value]) -> Result<(Slot, bool)> {
        self.keys.check(key)?;
        let (slot, new) = self.intern(key);
        self.totals.merge(slot as usize, state, 0, Sign::Enters)?;
        Ok((slot, new))
    }

    /// Takes in all of another's groups, whose rows are due together.
    pub fn absorb(&mut self, other: &Groups, due: i64) -> Result<()> {
        self.combine(other, due, Sign::Enters)
    }

    /// Takes out what `absorb` took in, and drops the groups that this empties.
    pub fn release(&mut self, other: &Groups, due: i64) -> Result<()> {
        self.combine(other, due, Sign::Leaves)
    }

    fn combine(&mut self, other: &Groups, due: i64, sign: Sign) -> Result<()> {
        let mut state = Vec::new();
        for theirs in other.keys.slots() {
            let (slot, _) = self.intern(other.keys.key(theirs));
            self.totals.merge(slot as usize, other.export(theirs, &mut state), due, sign)?;
            if sign == Sign::Leaves && self.is_emptied(slot) {
                self.remove(slot);
            }
        }
        Ok(())
    }

    /// A group's accumulators, written over `state`.
    pub fn export<'a>(&self, slot: Slot, state: &'a mut Vec<Value>) -> &'a [Value] {
        state.clear();
        self.totals.export(slot as usize, state);
        state
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.keys.bytes() + self.totals.bytes()
    }
}

/// Empty groups for each new slice of time. A few are used again, because growing a table costs
/// about as much as filling it.
pub struct Spares {
    blank: Groups,
    /// Each with the bytes that it took when it was full.
    kept: Vec<(Groups, usize)>,
}

impl Spares {
    const MAX_TABLES: usize = 16;
    const MAX_BYTES: usize = 4 << 20;

    pub fn new(query: &Query) -> Result<Spares> {
        Ok(Spares { blank: Groups::new(query, Leaving::Never, 0)?, kept: Vec::new() })
    }

    pub fn take(&mut self) -> Groups {
        self.kept.pop().map_or_else(|| self.blank.empty(), |(groups, _)| groups)
    }

    pub fn give_back(&mut self, mut groups: Groups) {
        let bytes = groups.bytes();
        let all_bytes = bytes + self.kept.iter().map(|(_, bytes)| bytes).sum::<usize>();
        if self.kept.len() < Spares::MAX_TABLES && all_bytes <= Spares::MAX_BYTES {
            groups.keys.clear();
            groups.totals.clear();
            self.kept.push((groups, bytes));
        }
    }
}

/// A query's WHERE, GROUP BY and aggregate arguments.
pub struct Grouper {
    pub filter: Condition,
    pub key: ExprList,
    arguments: Arguments,
    /// The places in a group's key of `Side::key`'s values.
    split: Vec<usize>,
}

impl Grouper {
    pub fn new(query: &Query, zone: &Zone) -> Result<Grouper> {
        let types = query.input_types();
        Ok(Grouper {
            filter: Condition::new(query.filter.as_ref(), &types, zone)?,
            key: ExprList::new(&query.group_by, &types, zone)?,
            arguments: Arguments::new(&query.aggregates, &types, zone)?,
            split: query.group_key.clone(),
        })
    }

    /// A from row's group, and whether it is new.
    #[inline(always)]
    pub fn group(&mut self, groups: &mut Groups, row: &[Value], context: &Context) -> (Slot, bool) {
        groups.intern(self.key.eval(row, context))
    }

    #[inline]
    pub fn fold(
        &mut self,
        (groups, slot): (&mut Groups, Slot),
        row: (&[Value], &Context),
        place: &Place,
        sign: Sign,
    ) {
        groups.totals.fold(slot as usize, &mut self.arguments, row, place, sign);
    }

    /// Folds in the row of this number, which will never leave.
    #[inline]
    pub fn add(&mut self, group: (&mut Groups, Slot), row: (&[Value], &Context), number: i64) {
        self.fold(group, row, &Place { rank: (number, 0), due: 0 }, Sign::Enters);
    }

    /// Finds each member's slot, and folds its row in as `Accumulators::add_all` does.
    #[inline(never)]
    pub fn add_all(&mut self, groups: &mut Groups, members: &mut [Member], rows: Block) {
        if let Some(column) = self.key.column() {
            for member in members.iter_mut() {
                let key = std::slice::from_ref(rows.value(member.row as usize, column));
                member.slot = groups.intern(key).0;
            }
        } else {
            for member in members.iter_mut() {
                let row = rows.row(member.row as usize);
                member.slot = self.group(groups, row, &Context::default()).0;
            }
        }
        groups.totals.add_all(members, &mut self.arguments, rows);
    }

    /// Saves groups that no row has left.
    pub fn save(
        &self,
        groups: &Groups,
        slots: impl Iterator<Item = Slot>,
        scope: &Scope,
        saver: &mut Saver,
    ) -> Result<()> {
        let mut state = Vec::new();
        for slot in slots {
            let key = groups.keys.key(slot);
            let state = groups.export(slot, &mut state).into();
            let entry = Entry::Group { scope: scope.clone(), key: key.into(), state };
            saver.by_places(key, &self.split, &entry)?;
        }
        Ok(())
    }
}
