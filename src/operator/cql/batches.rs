//! `ROWS n BATCH` and `BATCH TRIGGER BY` with a row for each group: accumulators, and no rows.

use anyhow::{Context as _, Result};

use super::Evaluator;
use super::select::Results;
use super::window::{BatchRule, Fill, Measure};
use crate::descriptor::CqlSelect;
use crate::expr::EvalContext;
use crate::expr::aggregate::Leaving;
use crate::expr::list::ExprList;
use crate::operator::Context;
use crate::operator::aggregate::Grouper;
use crate::operator::window::NO_TIME;
use crate::state::{
    Dirty, Entry, GroupTable, KeyTable, OwnedEntry, Slot, SlotTable, Tables, Visit, table_names,
};
use crate::value::{Value, Zone};

pub struct BatchAggregate {
    rule: BatchRule,
    measure: Measure,
    partition_by: ExprList,
    /// Where the partition's values lie in a group's key.
    places: Vec<usize>,
    batches: Batches,
    grouper: Grouper,
    /// Each lies in one partition, and holds the aggregates of its open batch.
    groups: GroupTable,
    results: Results,
}

/// Each partition's open batch.
struct Batches {
    partitions: KeyTable,
    panes: Vec<Pane>,
    dirty: Dirty,
}

impl Batches {
    fn pane(&mut self, partition: &[Value]) -> Result<&mut Pane> {
        self.partitions.check(partition)?;
        Ok(self.intern(partition).1)
    }

    /// A partition that is about to change.
    #[inline]
    fn intern(&mut self, partition: &[Value]) -> (Slot, &mut Pane) {
        let (slot, pane) = self.partitions.intern_in(partition, &mut self.panes);
        self.dirty.touch(slot);
        (slot, pane)
    }
}

/// The header is the batch's number of rows, and the time of the first.
impl SlotTable for Batches {
    fn slot_count(&self) -> usize {
        self.partitions.slot_count()
    }

    fn dirty(&self) -> &Dirty {
        &self.dirty
    }

    fn entries(&self, slot: Slot, _: &mut OwnedEntry, visit: &mut Visit) -> Result<()> {
        if !self.partitions.is_live(slot) {
            return Ok(());
        }
        let Fill { rows, opened_at } = self.panes[slot as usize].fill;
        visit(Entry::new(&[rows as i64, opened_at].map(Value::Long), self.partitions.key(slot)))
    }

    fn take_back(&mut self, entry: Entry) -> Result<()> {
        let [rows, opened_at] = entry.numbers()?;
        self.pane(entry.columns)?.fill = Fill { rows: rows.try_into()?, opened_at };
        Ok(())
    }
}

#[derive(Default)]
struct Pane {
    fill: Fill,
    /// The groups of the open batch, and of the batch that will leave as it enters.
    groups: Vec<Slot>,
}

impl BatchAggregate {
    pub fn new(query: &CqlSelect, zone: &Zone) -> Result<BatchAggregate> {
        let input = &query.inputs[0];
        let in_group = |key| query.group_by.iter().position(|group| group == key);
        Ok(BatchAggregate {
            rule: BatchRule::of(&input.window).context("the window has no batches")?,
            measure: Measure::new(input, zone)?,
            partition_by: ExprList::new(&input.partition_by, &input.types, zone)?,
            places: input.partition_by.iter().filter_map(in_group).collect(),
            batches: Batches {
                partitions: KeyTable::new(input.partition_by.len()),
                panes: Vec::new(),
                dirty: Dirty::default(),
            },
            grouper: super::grouper(query, zone)?,
            groups: GroupTable::new(query.group_by.len(), &query.aggregates, Leaving::Never)?,
            results: Results::new(query, zone)?,
        })
    }

    fn close(&mut self, partition: Slot, context: &EvalContext, cx: &mut Context) -> Result<()> {
        let pane = &mut self.batches.panes[partition as usize];
        self.groups.keys.sort(&mut pane.groups);
        self.results.update(context, &mut self.groups, &pane.groups, cx)?;
        pane.groups.retain(|group| self.groups.turn_over(*group));
        pane.fill = Fill::default();
        self.batches.dirty.touch(partition);
        Ok(())
    }
}

impl Evaluator for BatchAggregate {
    fn row(&mut self, _: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        let context = EvalContext::at(cx.processing_time);
        let Some(time) = self.measure.of(row, &context).and_then(|time| time.millis()) else {
            return cx.reject(NO_TIME, row);
        };
        let key = self.partition_by.eval(row, &context);
        let (partition, pane) = self.batches.intern(key);
        if self.rule.is_past(pane.fill, time) {
            self.close(partition, &context, cx)?;
        }
        let pane = &mut self.batches.panes[partition as usize];
        pane.fill.add(time);
        if self.grouper.filter.holds(row, &context) {
            let (group, new) = self.grouper.group(&mut self.groups, row, &context);
            self.grouper.add((&mut self.groups, group), (row, &context), cx.next_number());
            pane.groups.extend(new.then_some(group));
        }
        if self.rule.is_full(pane.fill) {
            self.close(partition, &context, cx)?;
            if self.batches.panes[partition as usize].groups.is_empty() {
                self.batches.partitions.remove(partition);
            }
        }
        Ok(())
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        let context = EvalContext::at(cx.now.processing_time);
        for partition in self.batches.partitions.sorted_slots() {
            if self.batches.panes[partition as usize].fill.rows > 0 {
                self.close(partition, &context, cx)?;
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let partitions = &self.batches.partitions;
        partitions.bytes() + partitions.len() * size_of::<Pane>() + self.groups.saved_bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        vec![
            (table_names::BATCHES.into(), &mut self.batches),
            (table_names::GROUPS.into(), &mut self.groups),
        ]
    }

    fn restored(&mut self) -> Result<()> {
        for group in self.groups.keys.slots() {
            let key = self.groups.keys.key(group);
            let partition: Vec<Value> = self.places.iter().map(|at| key[*at].clone()).collect();
            self.batches.pane(&partition)?.groups.push(group);
        }
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.grouper.filter.dropped_all().then_some("WHERE").or(self.results.dropped_all())
    }
}
