//! COMBINE: queues each stream's rows by key, and emits the oldest of each once all have one.

use std::collections::VecDeque;

use anyhow::Result;

use super::Evaluator;
use super::select::Select;
use crate::descriptor::CqlSelect;
use crate::expr::Expr;
use crate::expr::list::ExprList;
use crate::operator::{Context, Lookup};
use crate::state::{KeyTable, Origin, RowTable, SHORT_LIST_BYTES, Slot, Tables, table_names};
use crate::value::{Append, Value, Zone};

pub struct Combine {
    inputs: Vec<Queued>,
    keys: KeyTable,
    select: Select,
    row: Vec<Value>,
}

/// The rows of one input.
struct Queued {
    key: ExprList,
    event_time: Option<usize>,
    rows: RowTable,
    /// For each key.
    queues: Vec<VecDeque<Slot>>,
}

impl Combine {
    pub fn new(
        query: &CqlSelect,
        keys: &[Expr],
        zone: &Zone,
        lookup: Option<Box<dyn Lookup>>,
    ) -> Result<Combine> {
        let inputs = query.inputs.iter().zip(keys).map(|(input, key)| {
            let (key, rows) =
                (ExprList::new([key], &input.types, zone)?, RowTable::new(input.types.len()));
            Ok(Queued { key, event_time: input.event_time, rows, queues: Vec::new() })
        });
        Ok(Combine {
            inputs: inputs.collect::<Result<_>>()?,
            keys: KeyTable::new(1),
            select: Select::new(query, zone, lookup)?,
            row: Vec::new(),
        })
    }

    /// Puts a held row at the back of its queue, and gives its key.
    fn enqueue(&mut self, input: usize, slot: Slot) -> usize {
        let Queued { key, rows, .. } = &mut self.inputs[input];
        let key =
            self.keys.intern(key.eval(rows.get(slot), &rows.origin(slot).context())).0 as usize;
        if key == self.inputs[0].queues.len() {
            self.inputs.iter_mut().for_each(|input| input.queues.push(VecDeque::new()));
        }
        self.inputs[input].queues[key].push_back(slot);
        key
    }

    /// Moves the oldest row of each of a key's queues into `self.row`.
    fn dequeue(&mut self, key: usize) -> Option<Origin> {
        self.row.clear();
        let origins = self.inputs.iter_mut().filter_map(|input| {
            let slot = input.queues[key].pop_front()?;
            self.row.append_all(input.rows.get(slot));
            let origin = *input.rows.origin(slot);
            input.rows.remove(slot);
            Some(origin)
        });
        let origin = origins.reduce(|a, b| a.joined(&b));
        if self.inputs.iter().all(|input| input.queues[key].is_empty()) {
            self.keys.remove(key as Slot);
        }
        origin
    }
}

impl Evaluator for Combine {
    const SPILLS: bool = true;

    fn row(&mut self, inputs: &[usize], row: &[Value], cx: &mut Context) -> Result<()> {
        let arrival = cx.origin(row, self.inputs[inputs[0]].event_time);
        self.select.begin(&arrival.context(), false);
        for &input in inputs {
            let Queued { rows, event_time, .. } = &mut self.inputs[input];
            let slot = rows.insert(row, cx.origin(row, *event_time));
            let key = self.enqueue(input, slot);
            if self.inputs.iter().all(|input| !input.queues[key].is_empty())
                && let Some(origin) = self.dequeue(key)
            {
                self.select.add(&self.row, &origin, cx)?;
            }
        }
        self.select.finish(cx)
    }

    fn bytes(&self) -> usize {
        let queues =
            self.keys.len() * self.inputs.len() * (size_of::<VecDeque<Slot>>() + SHORT_LIST_BYTES);
        let rows: usize = self.inputs.iter().map(|input| input.rows.bytes()).sum();
        self.keys.bytes() + queues + rows + self.select.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        let mut tables = self.select.tables();
        for (index, input) in self.inputs.iter_mut().enumerate() {
            tables.push((table_names::rows(index), &mut input.rows));
        }
        tables
    }

    fn restored(&mut self) -> Result<()> {
        for input in 0..self.inputs.len() {
            for slot in self.inputs[input].rows.take_restored() {
                self.enqueue(input, slot);
            }
        }
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str> {
        self.select.dropped_all()
    }
}
