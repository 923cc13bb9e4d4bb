//! Aggregates with no window. A group's old result is computed just before its first change after
//! a flush, so no result has to be kept.

mod groups;
mod local;

use anyhow::{Result, ensure};

use super::changes::Changed;
use super::row_types;
use crate::descriptor;
use crate::expr::EvalContext;
use crate::expr::aggregate::{Leaving, Place, Sign};
use crate::operator::aggregate::Grouper;
use crate::operator::{Context, Due, Operator, Unit, Units};
use crate::state::{Entry, GroupTable, Slot, Tables, table_names};
use crate::value::{Block, RowKind, Type, Value, Zone};
use groups::Groups;

pub use local::LocalGroupAggregate;

pub struct GroupAggregate {
    grouper: Grouper,
    groups: Groups,
    changed: Changed,
    updates: bool,
    merges: bool,
    /// Room for one group's results.
    results: Vec<Value>,
}

fn group_table(spec: &descriptor::GroupAggregate) -> Result<GroupTable> {
    let leaving = if spec.updates { Leaving::ByValue } else { Leaving::Never };
    GroupTable::new(spec.group_by.len(), &spec.aggregates, leaving)
}

impl GroupAggregate {
    pub fn new(
        spec: &descriptor::GroupAggregate,
        types: &[Type],
        zone: &Zone,
    ) -> Result<GroupAggregate> {
        let types = row_types(types, spec.updates)?;
        ensure!(
            !spec.merges || types.last() == Some(&Type::Bytes),
            "its rows are not the partial aggregates that it merges"
        );
        Ok(GroupAggregate {
            grouper: Grouper::new(&None, &spec.group_by, &spec.aggregates, types, zone)?,
            groups: Groups::new(spec)?,
            changed: Changed::new(),
            updates: spec.updates,
            merges: spec.merges,
            results: vec![Value::Null; spec.aggregates.len()],
        })
    }

    /// Notes what has been sent for a group that is about to change.
    fn note(&mut self, slot: Slot, is_new: bool) {
        if !is_new {
            self.groups.take_sent(slot, &mut self.results);
        }
        self.changed.note(slot, (!is_new).then_some(&self.results));
    }
}

impl Operator for GroupAggregate {
    fn process(&mut self, _: usize, rows: Block, cx: &mut Context) -> Result<()> {
        let context = EvalContext::at(cx.processing_time);
        self.changed.arrive(cx.processing_time);
        for row in rows.rows() {
            let (kind, row) = RowKind::split(row, self.updates);
            let (slot, is_new) = self.grouper.group(&mut self.groups.table, row, &context);
            if !self.changed.has(slot) {
                self.note(slot, is_new);
            }
            self.groups.expiry.touch(slot, cx.processing_time);
            let table = &mut self.groups.table;
            if let Some(partial) = row.last().filter(|_| self.merges).and_then(Value::as_bytes) {
                local::merge(partial, &mut table.accumulators, slot)?;
            } else {
                let sign = if kind.adds() { Sign::Accumulate } else { Sign::Retract };
                let place = Place { rank: (cx.next_number(), 0), due: 0 };
                self.grouper.fold((table, slot), (row, &context), &place, sign);
            }
            // This also undoes the retraction of a row from a group that has none.
            if table.accumulators.rows(slot as usize) <= 0 {
                table.accumulators.reset(slot as usize);
            }
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let GroupAggregate { groups, changed, results, .. } = self;
        changed.drain(cx, |slot, sent, out| {
            let table = &mut groups.table;
            let stays = !table.is_emptied(slot) || table.keys.width() == 0;
            table.accumulators.results(slot as usize, results);
            let key = table.keys.key(slot);
            out.change(sent.map(|it| [key, it]), stays.then_some([key, results]))?;
            if !stays {
                groups.remove(slot);
            }
            Ok(())
        })
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.flush(cx)?;
        let (groups, now) = (&mut self.groups, cx.now.processing_time);
        while let Some(slot) = groups.expiry.pop(now, &mut groups.table.dirty) {
            groups.remove(slot);
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Context) -> Result<()> {
        let table = &mut self.groups.table;
        if table.keys.width() == 0 && table.keys.is_empty() {
            self.changed.note(table.intern(&[]).0, None);
        }
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.groups.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![(table_names::GROUPS.into(), &mut self.groups)]
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        Some(self)
    }
}

impl Units for GroupAggregate {
    fn unit_of_row(&mut self, _: usize, row: &[Value], processing_time: i64, unit: &mut Unit) {
        unit.push(self.grouper.key.eval(row, &EvalContext::at(processing_time)));
    }

    fn place(&mut self, _: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        let [_, changed] = entry.numbers()?;
        unit.push(entry.columns);
        Ok(Due::NEVER.expiring(self.groups.expiry.due(changed)))
    }
}
