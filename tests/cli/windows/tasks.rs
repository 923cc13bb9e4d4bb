//! Runs a compiled query's operators as several tasks would, under a clock that the test moves,
//! and now and then saves them and restores them as another number of tasks.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, ensure};
use fastrand::Rng;
use stormcql::descriptor::{ComponentKind, Descriptor, Grouping, OperatorSpec, types_of};
use stormcql::expr::list::ExprList;
use stormcql::operator::{self, Lookup, Resources, Time};
use stormcql::state::{OwnedEntry, Owners, table_names};
use stormcql::task::{Chain, Exits, Metrics, Task, Wire};
use stormcql::value::{Block, Row, Value};

use super::case::{Case, DELAY, Event, STREAMS, table};
use super::results::line;

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub max_tasks: usize,
    /// The watermark moves after about this many rows.
    pub batch: u32,
    pub restores: bool,
}

/// Rows, each with the exit that it left by.
#[derive(Default)]
struct Sent(Vec<(usize, Vec<Value>)>);

impl Exits for Sent {
    fn rows(&mut self, exit: usize, rows: Block, _: i64) -> Result<()> {
        self.0.extend(rows.rows().map(|row| (exit, row.to_vec())));
        Ok(())
    }
}

fn hash(key: &[Value]) -> usize {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(key) as usize
}

struct Table(Rc<Cell<i64>>);

impl Lookup for Table {
    fn find(&mut self, args: &[Value]) -> Result<Result<Arc<[Row]>, String>> {
        let found = table(args[0].millis(), self.0.get());
        Ok(Ok(found.into_iter().map(|x| Row::from([Value::Long(x)])).collect()))
    }
}

struct Tasks<'a> {
    descriptor: &'a Descriptor,
    /// For each component, one for each of its tasks.
    chains: Vec<Vec<Chain>>,
    metrics: Metrics,
    table_time: Rc<Cell<i64>>,
    now: Time,
    lines: Vec<String>,
}

pub fn run(
    case: &Case,
    descriptor: &Descriptor,
    setup: Setup,
    rng: &mut Rng,
) -> Result<Vec<String>> {
    let mut tasks = Tasks {
        descriptor,
        chains: Vec::new(),
        metrics: Metrics::default(),
        table_time: Rc::default(),
        now: Time { processing_time: 0, watermark: i64::MIN },
        lines: Vec::new(),
    };
    for component in 0..descriptor.components.len() {
        tasks.chains.push(tasks.start(component, setup.max_tasks)?);
    }
    tasks.advance()?;
    let mut watermarks = vec![i64::MIN; case.sides.iter().map(|it| it.stream + 1).max().unwrap()];
    for event in &case.events {
        match *event {
            Event::Row(stream, row) => {
                let values = [row.k, Some(row.g), row.v, Some(row.ts)];
                let values = values.map(|value| value.map_or(Value::Null, Value::Long));
                tasks.read(STREAMS[stream], &values)?;
                watermarks[stream] = watermarks[stream].max(row.ts - DELAY);
                if rng.u32(..setup.batch) > 0 {
                    continue;
                }
                tasks.each(|chain, sent| chain.flush(sent))?;
                tasks.now.watermark =
                    *watermarks.iter().min().filter(|_| case.watermarks).unwrap_or(&i64::MIN);
            }
            Event::Wait(millis) => {
                tasks.each(|chain, sent| chain.flush(sent))?;
                tasks.now.processing_time += millis;
                tasks.table_time.set(if case.table_changes() {
                    tasks.now.processing_time
                } else {
                    0
                });
            }
        }
        tasks.advance()?;
        if setup.restores && rng.u32(..3) == 0 {
            let count = rng.usize(1..=setup.max_tasks);
            (0..descriptor.components.len())
                .try_for_each(|component| tasks.restore(component, count))?;
            tasks.advance()?;
        }
    }
    tasks.each(|chain, sent| chain.finish(sent))?;
    let totals = tasks.metrics.totals();
    ensure!(totals.rejected == 0, "a row was rejected: {}", totals.last_reason);
    Ok(tasks.lines)
}

impl Tasks<'_> {
    /// Only state is spread over several tasks, and only if it can be.
    fn start(&self, component: usize, tasks: usize) -> Result<Vec<Chain>> {
        let (descriptor, component) = (self.descriptor, &self.descriptor.components[component]);
        let splits = component.states().next().is_some() && component.single_task.is_none();
        let start = |index| {
            let (own, table_time) = (component.clone(), self.table_time.clone());
            let build = move || {
                let build = |spec: &OperatorSpec| {
                    let table = |_| Box::new(Table(table_time.clone())) as Box<dyn Lookup>;
                    operator::build(
                        &own,
                        spec,
                        Resources { lookup: spec.kind.lookup().map(table), ..Default::default() },
                    )
                };
                own.operators.iter().map(build).collect()
            };
            Chain::new(
                Task { descriptor, component, index, attempt: 0 },
                Box::new(build),
                self.metrics.clone(),
            )
        };
        (0..if splits { tasks } else { 1 }).map(start).collect()
    }

    fn read(&mut self, stream: &str, row: &[Value]) -> Result<()> {
        let is_it =
            |kind: &_| matches!(kind, ComponentKind::Source { stream: name, .. } if name == stream);
        let source = self.descriptor.components.iter().position(|it| is_it(&it.kind));
        source.map_or(Ok(()), |source| self.give((source, 0), 0, row))
    }

    fn give(&mut self, task: (usize, usize), entrance: usize, row: &[Value]) -> Result<()> {
        let time = self.now.processing_time;
        self.call(task, |chain, sent| chain.process(entrance, Block::of_row(row), time, sent))
    }

    fn advance(&mut self) -> Result<()> {
        let now = self.now;
        self.each(|chain, sent| chain.advance(now, sent))
    }

    fn each(&mut self, call: impl Fn(&mut Chain, &mut Sent) -> Result<()>) -> Result<()> {
        for component in 0..self.chains.len() {
            (0..self.chains[component].len())
                .try_for_each(|task| self.call((component, task), &call))?;
        }
        Ok(())
    }

    /// Has one task do something, and passes what it sends to its receivers.
    fn call(
        &mut self,
        (component, task): (usize, usize),
        call: impl Fn(&mut Chain, &mut Sent) -> Result<()>,
    ) -> Result<()> {
        let (components, mut sent) = (&self.descriptor.components, Sent::default());
        call(&mut self.chains[component][task], &mut sent)?;
        let wires = Wire::outputs(self.descriptor, &components[component]);
        for (exit, row) in sent.0 {
            let Wire { edge, other, other_edge } = wires[exit];
            let types = types_of(&edge.columns);
            assert_eq!(row.len(), types.len());
            assert!(row.iter().zip(&types).all(|(value, ty)| value.is_null() || value.ty() == *ty));
            if !other.is_query() {
                self.lines.push(line(&row));
                continue;
            }
            let key = match &edge.grouping {
                Grouping::Fields { values, .. } => hash(
                    ExprList::new(values, &types, &other.zone)?.eval(&row, &Default::default()),
                ),
                _ => 0,
            };
            let receiver = components.iter().position(|it| it.id == other.id).unwrap();
            self.give((receiver, key % self.chains[receiver].len()), other_edge, &row)?;
        }
        Ok(())
    }

    fn restore(&mut self, place: usize, tasks: usize) -> Result<()> {
        let component = &self.descriptor.components[place];
        let Some(index) = component.operators.iter().position(|it| it.state.is_some()) else {
            return Ok(());
        };
        let schema = component.operators[index].state.as_ref().unwrap();
        let (mut entries, mut new) = (Vec::new(), self.start(place, tasks)?);
        for old in &mut self.chains[place] {
            new.iter_mut().for_each(|chain| chain.raise_counters(index, old.counters(index)));
            for (name, table) in old.operator(index).tables() {
                table.scan(&mut |entry| {
                    let (_, described) = schema
                        .table(&name)
                        .unwrap_or_else(|| panic!("{name} is not in {schema:?}"));
                    assert_eq!(entry.columns.len(), described.columns.len(), "in {name}");
                    let key =
                        hash(Owners::new(&described.owners, &component.zone)?.key(entry.columns)?);
                    entries.push((key, name.clone(), OwnedEntry::from(entry)));
                    Ok(())
                })?;
            }
        }
        // As in a checkpoint, only the entries that are saved together keep their order.
        entries.sort_by_key(|(_, name, entry)| {
            (name != table_names::MADE_ROWS).then(|| hash(&entry.header) ^ hash(&entry.columns))
        });
        let count = new.len();
        for (key, name, entry) in entries {
            let mut tables = new[key % count].operator(index).tables();
            tables.iter_mut().find(|(it, _)| *it == name).unwrap().1.put(entry.borrow())?;
        }
        new.iter_mut().try_for_each(|chain| chain.operator(index).restored())?;
        self.chains[place] = new;
        Ok(())
    }
}
