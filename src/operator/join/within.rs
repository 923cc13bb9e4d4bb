//! The operator that passes on the pairs of an interval join.

use anyhow::Result;

use super::{IntervalJoiner, Pairs, inputs_by_port};
use crate::descriptor;
use crate::operator::task_key::TaskKey;
use crate::operator::{Context, Due, Ending, Operator, Time, Unit, Units, Waiting};
use crate::state::{Entry, Origin, StateSchema, Tables};
use crate::value::{Block, Type, Value, Zone};

pub struct IntervalJoin {
    joiner: IntervalJoiner,
    inputs_by_port: Vec<Vec<usize>>,
    key: Option<TaskKey>,
}

/// Emits each joined row, followed by its event time.
struct Emit;

impl Pairs for Emit {
    fn add(&mut self, row: &[Value], origin: &Origin, cx: &mut Context) -> Result<()> {
        cx.emit(origin.processing_time, |place| {
            place[..row.len()].clone_from_slice(row);
            place[row.len()].set_long(origin.event_time);
        })
    }
}

impl IntervalJoin {
    pub fn new(
        spec: &descriptor::IntervalJoin,
        state: Option<&StateSchema>,
        ports: &[Vec<Type>],
        zone: &Zone,
    ) -> Result<IntervalJoin> {
        let inputs_by_port = inputs_by_port(&spec.inputs, ports)?;
        let mut joiner = IntervalJoiner::new(&spec.inputs, &spec.steps, zone)?;
        let key = TaskKey::new(state, (&spec.inputs, &[]), joiner.tables(), zone)?;
        Ok(IntervalJoin { joiner, inputs_by_port, key })
    }
}

impl Operator for IntervalJoin {
    fn process(&mut self, port: usize, rows: Block, cx: &mut Context) -> Result<()> {
        let inputs = &self.inputs_by_port[port];
        rows.rows().try_for_each(|row| self.joiner.add(inputs, row, &mut Emit, cx))
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.joiner.expire_due(&mut Emit, cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.joiner.expire(i64::MAX, &mut Emit, cx)
    }

    fn waiting(&self) -> Waiting {
        self.joiner.waiting()
    }

    fn state_bytes(&self) -> usize {
        self.joiner.bytes()
    }

    fn tables(&mut self) -> Tables<'_> {
        self.joiner.tables()
    }

    fn restored(&mut self) -> Result<()> {
        self.joiner.restored();
        Ok(())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        if self.key.is_some() { Some(self) } else { None }
    }
}

impl Units for IntervalJoin {
    fn unit_of_row(&mut self, port: usize, row: &[Value], _: i64, unit: &mut Unit) {
        self.key.iter_mut().for_each(|key| key.name_row(port, row, unit));
    }

    fn place(&mut self, table: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        self.key.iter_mut().try_for_each(|key| key.name_entry(table, entry, unit))?;
        self.joiner.due(table, entry)
    }

    fn horizon(&self, now: Time) -> i64 {
        self.joiner.horizon(now)
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.joiner.expire(time, &mut Emit, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
