//! A task's outgoing edges: each filters, trims and perhaps folds rows, then batches them by task.

use std::collections::HashMap;

use anyhow::{Context as _, Result};

use super::route::{KeyHash, owner};
use super::{Meters, Peer, Task, rows};
use crate::connector::{Reject, Sink};
use crate::expr::list::{Condition, ExprList};
use crate::expr::{Context, Expr, Program};
use crate::operator::Partial;
use crate::topology::{Component, Edge, Grouping, Work};
use crate::value::{Block, Column, Type, Value, Zone};

pub(super) fn types_of(columns: &[Column]) -> Vec<Type> {
    columns.iter().map(|column| column.ty).collect()
}

/// The types of the rows that an edge's filter and values read.
fn input_types(sender: &Component, edge: &Edge) -> Vec<Type> {
    if edge.rejects { vec![Type::String; 3] } else { types_of(&sender.columns) }
}

/// The types of the rows that travel along an edge.
pub(super) fn wire_types(edge: &Edge, receiver: &Component) -> Vec<Type> {
    match &receiver.operator {
        Work::Query(query) if query.partial => Partial::layout(query).0,
        _ => types_of(&edge.columns),
    }
}

/// A row that could not be used, as a record.
pub fn row_reject(component: &str, reason: &str, row: &[Value], zone: &Zone) -> Reject {
    let fields: Vec<String> = row.iter().map(|value| value.to_text(zone)).collect();
    Reject { reason: reason.into(), origin: component.into(), record: fields.join(",") }
}

/// A sink that runs in its sender's task, so that its rows need not travel.
pub struct ChainedSink<'a> {
    pub component: &'a Component,
    pub sink: Box<dyn Sink>,
    pub meters: Meters,
}

pub struct Outlets {
    outlets: Vec<Outlet>,
    meters: Meters,
    /// Rows for one task that are ready to be sent, oldest first.
    pub(super) full: Vec<(Peer, Vec<u8>)>,
}

struct Outlet {
    rejects: bool,
    filter: Condition,
    values: ExprList,
    /// The target's `Partial` reads the sender's own rows, and does the work of the two above.
    is_fused: bool,
    target: Target,
}

enum Target {
    Tasks { partial: Option<Box<Partial>>, batches: Batches },
    Sink(Box<LocalSink>),
}

struct LocalSink {
    id: String,
    zone: Zone,
    sink: Box<dyn Sink>,
    meters: Meters,
    written: u64,
}

/// The batch that is being filled for each receiving task of an edge.
struct Batches {
    edge: usize,
    open: Vec<Vec<u8>>,
    limit: usize,
    routing: Routing,
}

enum Routing {
    Fixed(usize),
    /// To this task until a batch has gone to it, and then to the next.
    InTurn(usize),
    Keyed(Vec<Program>),
}

impl Outlets {
    pub fn new(task: Task, chained: Vec<ChainedSink>, meters: Meters) -> Result<Outlets> {
        let mut outlets = Vec::new();
        for (index, (edge, receiver)) in task.descriptor.outputs(&task.component.id).enumerate() {
            let zone = &receiver.zone;
            let (partial, is_fused) = match &receiver.operator {
                Work::Query(query) if query.partial => {
                    let (input, filter) = (input_types(task.component, edge), edge.filter.as_ref());
                    match Partial::over_picked(query, zone, &input, filter, &edge.values)? {
                        Some(partial) => (Some(partial), true),
                        None => (Some(Partial::new(query, zone)?), false),
                    }
                }
                _ => (None, false),
            };
            let batches = Batches {
                edge: index,
                open: vec![Vec::new(); receiver.parallelism],
                limit: task.batch_bytes(),
                routing: Routing::new(edge, receiver, task.index)?,
            };
            let target = Target::Tasks { partial: partial.map(Box::new), batches };
            outlets.push(Outlet { is_fused, ..Outlet::new(task.component, edge, zone, target)? });
        }
        for ChainedSink { component, sink, meters } in chained {
            let (id, zone) = (component.id.clone(), component.zone.clone());
            let edge = component.inputs.first().context("a chained sink has no input")?;
            let target = Target::Sink(Box::new(LocalSink { id, zone, sink, meters, written: 0 }));
            outlets.push(Outlet::new(task.component, edge, &component.zone, target)?);
        }
        Ok(Outlets { outlets, meters, full: Vec::new() })
    }

    #[inline]
    pub(super) fn rows(&mut self, rows: Block) -> Result<()> {
        self.offer(rows, false)
    }

    pub(super) fn reject(&mut self, reject: &Reject) -> Result<()> {
        self.meters.reject(reject);
        let row = [&reject.reason, &reject.origin, &reject.record].map(|text| text.as_str().into());
        self.offer(Block::of_row(&row), true)
    }

    #[inline]
    fn offer(&mut self, rows: Block, rejects: bool) -> Result<()> {
        for outlet in self.outlets.iter_mut().filter(|outlet| outlet.rejects == rejects) {
            outlet.rows(rows, &mut self.full)?;
        }
        Ok(())
    }

    /// Moves every row that is held for another task into `full`.
    pub(super) fn drain(&mut self) {
        for outlet in &mut self.outlets {
            if let Target::Tasks { partial, batches } = &mut outlet.target {
                if let Some(partial) = partial {
                    partial.drain(&mut |row| batches.add(row, &mut self.full));
                }
                (0..batches.open.len()).for_each(|task| batches.close(task, &mut self.full));
            }
        }
    }

    /// Forgets every row that is held, before a rewind.
    pub(super) fn clear(&mut self) {
        self.drain();
        self.full.clear();
    }

    /// Does something with each chained sink, which gives the rows that it has refused.
    pub(super) fn sinks(
        &mut self,
        mut act: impl FnMut(&mut dyn Sink) -> Result<Vec<Reject>>,
    ) -> Result<()> {
        for outlet in &mut self.outlets {
            if let Target::Sink(local) = &mut outlet.target {
                let refused = act(local.sink.as_mut()).with_context(|| local.id.clone())?;
                refused.iter().for_each(|reject| local.meters.reject(reject));
                local.written = local.written.saturating_sub(refused.len() as u64);
                local.meters.update(|totals| {
                    totals.rows_out = local.written;
                    totals.rows_in = local.written + totals.rejected;
                });
            }
        }
        Ok(())
    }
}

impl Outlet {
    fn new(sender: &Component, edge: &Edge, zone: &Zone, target: Target) -> Result<Outlet> {
        let input = input_types(sender, edge);
        Ok(Outlet {
            rejects: edge.rejects,
            filter: Condition::new(edge.filter.as_ref(), &input, zone)?,
            values: ExprList::new(&edge.values, &input, zone)?,
            is_fused: false,
            target,
        })
    }

    #[inline]
    fn rows(&mut self, rows: Block, full: &mut Vec<(Peer, Vec<u8>)>) -> Result<()> {
        match &mut self.target {
            Target::Tasks { partial: Some(partial), batches } if self.is_fused => {
                partial.add(rows, &mut |row| batches.add(row, full));
                Ok(())
            }
            _ => rows.rows().try_for_each(|row| self.row(row, full)),
        }
    }

    #[inline]
    fn row(&mut self, row: &[Value], full: &mut Vec<(Peer, Vec<u8>)>) -> Result<()> {
        // Nothing that reads the context is left to a sender.
        let context = Context::default();
        if !self.filter.holds(row, &context) {
            return Ok(());
        }
        let trimmed = self.values.eval(row, &context);
        match &mut self.target {
            Target::Tasks { partial: None, batches } => batches.add(trimmed, full),
            Target::Tasks { partial: Some(partial), batches } => {
                partial.add(Block::of_row(trimmed), &mut |row| batches.add(row, full));
            }
            Target::Sink(local) => {
                match local.sink.write(trimmed).with_context(|| local.id.clone())? {
                    Ok(()) => local.written += 1,
                    Err(why) => {
                        local.meters.reject(&row_reject(&local.id, &why, trimmed, &local.zone))
                    }
                }
            }
        }
        Ok(())
    }
}

impl Batches {
    #[inline]
    fn add(&mut self, row: &[Value], full: &mut Vec<(Peer, Vec<u8>)>) {
        let task = match &self.routing {
            Routing::Fixed(task) | Routing::InTurn(task) => *task,
            Routing::Keyed(key) => {
                let add = |hash: KeyHash, part: &Program| {
                    part.with(row, &Context::default(), |value| hash.add(value))
                };
                owner(key.iter().fold(KeyHash::default(), add).group(), self.open.len())
            }
        };
        rows::write(row, &mut self.open[task]);
        if self.open[task].len() >= self.limit {
            self.close(task, full);
        }
    }

    fn close(&mut self, task: usize, full: &mut Vec<(Peer, Vec<u8>)>) {
        if self.open[task].is_empty() {
            return;
        }
        // The copy is of just the right size, and the buffer stays warm.
        full.push((Peer { edge: self.edge, task }, self.open[task].clone()));
        self.open[task].clear();
        self.open[task].shrink_to(2 * self.limit);
        if let Routing::InTurn(next) = &mut self.routing {
            *next = (task + 1) % self.open.len();
        }
    }
}

impl Routing {
    fn new(edge: &Edge, receiver: &Component, sender: usize) -> Result<Routing> {
        let tasks = receiver.parallelism;
        let query = match (&edge.grouping, &receiver.operator) {
            _ if tasks == 1 => return Ok(Routing::Fixed(0)),
            (Grouping::Fields { .. }, Work::Query(query)) => query,
            (Grouping::Shuffle, _) => return Ok(Routing::InTurn(sender % tasks)),
            (Grouping::Global, _) => return Ok(Routing::Fixed(0)),
            _ => return Ok(Routing::Fixed(sender % tasks)),
        };
        let types = wire_types(edge, receiver);
        let key = if query.partial {
            let places = Partial::layout(query).1;
            places.into_iter().map(|place| Expr::Column(place, types[place])).collect()
        } else {
            let side = edge.sides.first().and_then(|side| query.sides.get(*side));
            side.context("an edge enters no side of its query")?.key.clone()
        };
        let programs = key.iter().map(|part| Program::new(part, &types, &receiver.zone));
        Ok(Routing::Keyed(programs.collect::<Result<_>>()?))
    }
}

/// Says of each batch whether it is its task's last. Only that one may carry a new watermark.
pub(super) fn with_last(
    batches: Vec<(Peer, Vec<u8>)>,
) -> impl Iterator<Item = (Peer, Vec<u8>, bool)> {
    let last: HashMap<Peer, usize> =
        batches.iter().enumerate().map(|(at, (peer, _))| (*peer, at)).collect();
    batches.into_iter().enumerate().map(move |(at, (peer, rows))| (peer, rows, last[&peer] == at))
}
