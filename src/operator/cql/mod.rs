//! CQL's SELECT, where its updates do not decompose into other operators: sliding windows,
//! EXCLUDE NOW, UNIDIRECTION, `previous`, COMBINE, and a LIMIT for each update.

mod batches;
mod combine;
mod contents;
mod interval;
mod plain;
mod replay;
mod select;
mod window;

use anyhow::{Result, ensure};

use super::aggregate::Grouper;
use super::calc::Filter;
use super::deduplicate::Deduplicate;
use super::join::inputs_by_port;
use super::task_key::TaskKey;
use super::window::{NO_TIME, SessionRule, Sessions};
use super::{Context, Due, Ending, Lookup, Operator, Time, Unit, Units, Waiting};
use crate::descriptor::{CqlSelect, Input, Joining, Window};
use crate::expr::EvalContext;
use crate::state::{Entry, StateSchema, Tables, table_names};
use crate::value::{Block, Type, Value, Zone};

/// One way to evaluate a SELECT, behind the gates of its inputs. See `Operator` for its methods.
trait Evaluator: 'static {
    /// Takes a row on each of `inputs` at once; there are several only in a self-join.
    fn row(&mut self, inputs: &[usize], row: &[Value], cx: &mut Context) -> Result<()>;

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        self.run_until(self.horizon(cx.now), cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.run_until(i64::MAX, cx)
    }

    fn waiting(&self) -> Waiting {
        Waiting::No
    }

    fn bytes(&self) -> usize;

    fn tables(&mut self) -> Tables<'_>;

    fn restored(&mut self) -> Result<()> {
        Ok(())
    }

    fn dropped_all(&self) -> Option<&'static str>;

    /// Whether its keys can be kept on disk, and so the methods below, which are those of `Units`,
    /// hold for it.
    const SPILLS: bool = false;

    /// Whether rows are only held until they are due, and so need nothing of their key's till then.
    const ONLY_HOLDS: bool = false;

    fn due(&self, _table: usize, _entry: Entry) -> Result<Due> {
        Ok(Due::NEVER)
    }

    fn horizon(&self, _now: Time) -> i64 {
        i64::MIN
    }

    fn run_until(&mut self, _time: i64, _cx: &mut Context) -> Result<()> {
        Ok(())
    }
}

pub fn build(
    query: &CqlSelect,
    state: Option<&StateSchema>,
    ports: &[Vec<Type>],
    zone: &Zone,
    lookup: Option<Box<dyn Lookup>>,
) -> Result<Box<dyn Operator>> {
    query.check(ports)?;
    let gates = Gates::new(query, ports, zone)?;
    ensure!(query.lookup.is_some() == lookup.is_some(), "its data source is missing");
    let first = &query.inputs[0];
    let parts = Parts { gates, query, state, zone };
    match (&query.from, &first.window) {
        (Joining::Combine { keys }, _) => {
            parts.with(combine::Combine::new(query, keys, zone, lookup)?)
        }
        _ if query.is_interval_join() => parts.with(interval::Interval::new(query, zone, lookup)?),
        (_, Window::Hop { .. }) => parts.with(replay::ReplayedHops::new(query, zone, lookup)?),
        (_, &Window::Session { gap, inclusive }) => {
            let (by, rows) = (&first.partition_by[..], replay::Replay::new(query, zone, lookup)?);
            let Input { event_time, read_at, .. } = *first;
            let rule = SessionRule { gap, inclusive, event_time, read_at };
            parts.with(Sessions::new(rule, by, &first.types, zone, rows)?)
        }
        (_, Window::RowsBatch { .. } | Window::TriggerBatch { .. })
            if query.needs_only_aggregates() =>
        {
            parts.with(batches::BatchAggregate::new(query, zone)?)
        }
        (Joining::Single, window) if window.is_endless() && query.previous.is_empty() => {
            parts.with(plain::Plain::new(query, zone, lookup)?)
        }
        _ => parts.with(window::Windowed::new(query, zone, lookup)?),
    }
}

/// What makes an operator of an evaluator.
struct Parts<'a> {
    gates: Gates,
    query: &'a CqlSelect,
    state: Option<&'a StateSchema>,
    zone: &'a Zone,
}

impl Parts<'_> {
    fn with<E: Evaluator>(self, mut evaluator: E) -> Result<Box<dyn Operator>> {
        let Parts { gates, query, state, zone } = self;
        // A FIRST has keys and times of its own, and a data source would be opened again and again.
        let spills = E::SPILLS && gates.firsts().next().is_none() && query.lookup.is_none();
        let keys = (&query.inputs[..], &query.group_by[..]);
        let key = TaskKey::new(state.filter(|_| spills), keys, evaluator.tables(), zone)?;
        Ok(Box::new(CqlOperator { gates, evaluator, key }))
    }
}

fn grouper(query: &CqlSelect, zone: &Zone) -> Result<Grouper> {
    Grouper::new(&query.filter, &query.group_by, &query.aggregates, &query.joined_types(), zone)
}

/// What a row must pass to reach an input's window.
struct Gate {
    filter: Filter,
    first: Option<Deduplicate>,
}

struct Gates {
    inputs_by_port: Vec<Vec<usize>>,
    /// One for each input; none at all if every row passes.
    gates: Vec<Gate>,
    passed: Vec<usize>,
}

impl Gates {
    fn new(query: &CqlSelect, ports: &[Vec<Type>], zone: &Zone) -> Result<Gates> {
        let gate = |input: &Input| {
            let first = input.deduplicate().map(|it| Deduplicate::new(&it, &input.types, zone));
            Ok(Gate {
                filter: Filter::new(&input.filter, &input.types, zone)?,
                first: first.transpose()?,
            })
        };
        let mut gates = query.inputs.iter().map(gate).collect::<Result<Vec<_>>>()?;
        if gates.iter().all(|gate| gate.filter.is_absent() && gate.first.is_none()) {
            gates.clear();
        }
        Ok(Gates {
            inputs_by_port: inputs_by_port(&query.inputs, ports)?,
            gates,
            passed: Vec::new(),
        })
    }

    /// The inputs that a row enters; none if it has no usable time.
    #[inline]
    fn pass(&mut self, port: usize, row: &[Value], processing_time: i64) -> Option<&[usize]> {
        if self.gates.is_empty() {
            return Some(&self.inputs_by_port[port]);
        }
        self.passed.clear();
        let context = EvalContext::at(processing_time);
        for &input in &self.inputs_by_port[port] {
            let Gate { filter, first } = &mut self.gates[input];
            if filter.holds(row, &context)
                && first.as_mut().map_or(Some(true), |it| it.admits(row, &context))?
            {
                self.passed.push(input);
            }
        }
        Some(&self.passed)
    }

    fn firsts(&self) -> impl Iterator<Item = &Deduplicate> {
        self.gates.iter().filter_map(|gate| gate.first.as_ref())
    }
}

struct CqlOperator<E> {
    gates: Gates,
    evaluator: E,
    /// None if it cannot spill.
    key: Option<TaskKey>,
}

impl<E: Evaluator> Operator for CqlOperator<E> {
    fn process(&mut self, port: usize, rows: Block, cx: &mut Context) -> Result<()> {
        rows.rows().try_for_each(|row| match self.gates.pass(port, row, cx.processing_time) {
            Some([]) => Ok(()),
            Some(inputs) => self.evaluator.row(inputs, row, cx),
            None => cx.reject(NO_TIME, row),
        })
    }

    fn advance(&mut self, cx: &mut Context) -> Result<()> {
        let mut firsts = self.gates.gates.iter_mut().filter_map(|gate| gate.first.as_mut());
        firsts.try_for_each(|first| first.advance(cx))?;
        self.evaluator.advance(cx)
    }

    fn finish(&mut self, cx: &mut Context) -> Result<()> {
        self.evaluator.finish(cx)
    }

    fn waiting(&self) -> Waiting {
        self.gates.firsts().map(Operator::waiting).fold(self.evaluator.waiting(), Waiting::max)
    }

    fn state_bytes(&self) -> usize {
        self.evaluator.bytes() + self.gates.firsts().map(Operator::state_bytes).sum::<usize>()
    }

    fn tables(&mut self) -> Tables<'_> {
        let mut tables = self.evaluator.tables();
        for (input, gate) in self.gates.gates.iter_mut().enumerate() {
            if let Some(first) = &mut gate.first {
                tables.push((table_names::first(input), &mut first.passed));
            }
        }
        tables
    }

    fn restored(&mut self) -> Result<()> {
        self.evaluator.restored()
    }

    fn dropped_all(&self) -> Option<&'static str> {
        let at_gate = self.gates.gates.iter().any(|gate| gate.filter.dropped_all());
        at_gate.then_some("FROM").or(self.evaluator.dropped_all())
    }

    fn units(&mut self) -> Option<&mut dyn Units> {
        if self.key.is_some() { Some(self) } else { None }
    }
}

impl<E: Evaluator> Units for CqlOperator<E> {
    fn unit_of_row(&mut self, port: usize, row: &[Value], _: i64, unit: &mut Unit) {
        if let Some(key) = self.key.as_mut().filter(|_| !E::ONLY_HOLDS) {
            key.name_row(port, row, unit);
        }
    }

    fn place(&mut self, table: usize, entry: Entry, unit: &mut Unit) -> Result<Due> {
        self.key.iter_mut().try_for_each(|key| key.name_entry(table, entry, unit))?;
        self.evaluator.due(table, entry)
    }

    fn horizon(&self, now: Time) -> i64 {
        self.evaluator.horizon(now)
    }

    fn run_until(&mut self, time: i64, cx: &mut Context) -> Result<()> {
        self.evaluator.run_until(time, cx)
    }

    fn ending(&self) -> Ending {
        Ending::All
    }
}
