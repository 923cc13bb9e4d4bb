//! Runs a compiled query's operators as several tasks would, under a clock that the test moves,
//! and now and then saves them and restores them as another number of tasks.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use fastrand::Rng;
use stormcql::expr::list::{Condition, ExprList};
use stormcql::operator::spec::Query;
use stormcql::operator::{self, Lookup, Operator, Output, Partial, StateOutput, Time};
use stormcql::topology::{Component, Descriptor, Work};
use stormcql::value::{Block, Row, Type, Value};

use super::case::{Case, DELAY, Event, STREAMS, table};
use super::results::line;

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub max_tasks: usize,
    /// The watermark moves after about this many rows.
    pub batch: u32,
    pub restores: bool,
}

#[derive(Default)]
struct Lines(Vec<String>, usize);

impl Output for Lines {
    fn row(&mut self, row: &[Value], _: i64) -> Result<()> {
        self.0.push(line(&row[..self.1]));
        Ok(())
    }

    fn reject(&mut self, reason: &str, row: &[Value]) -> Result<()> {
        bail!("{row:?} was rejected: {reason}")
    }
}

/// Entries, each with its key's hash unless it is for all tasks.
#[derive(Default)]
struct Entries(Vec<(Option<usize>, Vec<u8>)>);

impl StateOutput for Entries {
    fn keyed(&mut self, key: &[Value], entry: &[u8]) -> Result<()> {
        self.0.push((Some(hash(key)), entry.to_vec()));
        Ok(())
    }

    fn shared(&mut self, entry: &[u8]) -> Result<()> {
        self.0.push((None, entry.to_vec()));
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
    component: &'a Component,
    query: &'a Query,
    operators: Vec<Box<dyn Operator>>,
    partial: Option<Partial>,
    table_time: Rc<Cell<i64>>,
    now: Time,
    out: Lines,
}

pub fn run(
    case: &Case,
    descriptor: &Descriptor,
    setup: Setup,
    rng: &mut Rng,
) -> Result<Vec<String>> {
    let [.., component, sink] = &descriptor.components[..] else { bail!("there is no query") };
    let Work::Query(query) = &component.operator else { bail!("there is no query") };
    let mut tasks = Tasks {
        component,
        query,
        operators: Vec::new(),
        partial: query.partial.then(|| Partial::new(query, &component.zone)).transpose()?,
        table_time: Rc::default(),
        now: Time { clock: 0, watermark: i64::MIN },
        out: Lines(Vec::new(), sink.inputs[0].values.len()),
    };
    let max_tasks = if component.single_task.is_some() { 1 } else { setup.max_tasks };
    tasks.restore(max_tasks)?;
    let mut watermarks = vec![i64::MIN; case.sides.iter().map(|it| it.stream + 1).max().unwrap()];
    for event in &case.events {
        match *event {
            Event::Row(stream, row) => {
                let values = [row.k, Some(row.g), row.v, Some(row.ts)];
                let values = values.map(|value| value.map_or(Value::Null, Value::Long));
                tasks.send(descriptor, STREAMS[stream], &values)?;
                watermarks[stream] = watermarks[stream].max(row.ts - DELAY);
                if rng.u32(..setup.batch) > 0 {
                    continue;
                }
                tasks.drain()?;
                tasks.now.watermark =
                    *watermarks.iter().min().filter(|_| case.watermarks).unwrap_or(&i64::MIN);
            }
            Event::Wait(millis) => {
                tasks.drain()?;
                tasks.now.clock += millis;
                tasks.table_time.set(if case.table_changes() { tasks.now.clock } else { 0 });
            }
        }
        tasks.advance()?;
        if setup.restores && rng.u32(..3) == 0 {
            tasks.restore(rng.usize(1..=max_tasks))?;
        }
    }
    tasks.drain()?;
    tasks.operators.iter_mut().try_for_each(|operator| operator.end(&mut tasks.out))?;
    Ok(tasks.out.0)
}

impl Tasks<'_> {
    fn send(&mut self, descriptor: &Descriptor, stream: &str, row: &[Value]) -> Result<()> {
        let (zone, context) = (&self.component.zone, &Default::default());
        let comes_from = |id| matches!(&descriptor.component(id).unwrap().operator, Work::Source { stream: name, .. } if name == stream);
        for edge in self.component.inputs.iter().filter(|edge| comes_from(&edge.from)) {
            if !Condition::new(edge.filter.as_ref(), &[Type::Long; 4], zone)?.holds(row, context) {
                continue;
            }
            let row =
                ExprList::new(&edge.values, &[Type::Long; 4], zone)?.eval(row, context).to_vec();
            if let Some(partial) = &mut self.partial {
                let mut passed = Vec::new();
                partial.add(Block::of_row(&row), &mut |row| passed.push(row.to_vec()));
                self.merge(passed)?;
            } else {
                let side = &self.query.sides[edge.sides[0]];
                let key = hash(ExprList::new(&side.key, &side.types, zone)?.eval(&row, context));
                self.give(key, &edge.sides, &row)?;
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        let mut passed = Vec::new();
        self.partial
            .iter_mut()
            .for_each(|partial| partial.drain(&mut |row| passed.push(row.to_vec())));
        self.merge(passed)
    }

    fn merge(&mut self, partial_rows: Vec<Vec<Value>>) -> Result<()> {
        for row in partial_rows {
            let (types, places) = Partial::layout(self.query);
            assert_eq!(row.len(), types.len());
            assert!(row.iter().zip(types).all(|(value, ty)| value.is_null() || value.ty() == ty));
            let key: Vec<Value> = places.iter().map(|place| row[*place].clone()).collect();
            self.give(hash(&key), &[0], &row)?;
        }
        Ok(())
    }

    fn give(&mut self, key: usize, sides: &[usize], row: &[Value]) -> Result<()> {
        let task = key % self.operators.len();
        self.operators[task].row(sides, row, self.now.clock, &mut self.out)
    }

    fn advance(&mut self) -> Result<()> {
        self.operators.iter_mut().try_for_each(|operator| operator.advance(self.now, &mut self.out))
    }

    fn restore(&mut self, count: usize) -> Result<()> {
        let mut entries = Entries::default();
        self.operators.iter().try_for_each(|operator| operator.save(&mut entries))?;
        // As in a checkpoint, only the entries of one key keep their order.
        entries.0.sort_by_key(|(key, _)| *key);
        self.operators.clear();
        for task in 0..count {
            let table = Box::new(Table(self.table_time.clone())) as Box<dyn Lookup>;
            let lookup = self.query.lookup.is_some().then_some(table);
            let mut operator = operator::build(self.query, &self.component.zone, lookup)?;
            let mut own =
                entries.0.iter().filter(|(key, _)| key.is_none_or(|key| key % count == task));
            own.try_for_each(|(_, entry)| operator.load(entry))?;
            operator.loaded()?;
            self.operators.push(operator);
        }
        self.advance()
    }
}
