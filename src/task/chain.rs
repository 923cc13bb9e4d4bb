//! The operators of one task, each of which hands its rows straight to the next.

use anyhow::Result;

use super::figures::OperatorFigures;
use super::loading::feeding_edges;
use super::outputs::exits;
use super::{Metrics, Task};
use crate::checkpoint::Counters;
use crate::connector::Reject;
use crate::descriptor::Tap;
use crate::operator::{Context, Operator, Output, Scratch, Time, Waiting};
use crate::value::{Block, Value, Zone};

/// Makes a component's operators, empty: to start with, and to restore into.
pub type Build = Box<dyn Fn() -> Result<Vec<Box<dyn Operator>>>>;

/// Takes the rows that leave a chain. Exits are numbered as `outputs::exits` gives them.
pub trait Exits {
    fn rows(&mut self, exit: usize, rows: Block, processing_time: i64) -> Result<()>;
}

pub struct Chain {
    nodes: Vec<Node>,
    build: Build,
    /// Where the source's rows go, or those of each incoming edge.
    entrances: Vec<Vec<Target>>,
    of_rejects: Vec<Target>,
    rejects: Rejects,
}

#[derive(Clone, Copy)]
enum Target {
    Operator { index: usize, input: usize },
    Exit(usize),
}

struct Node {
    /// The id of its component, or of its own part of the query if that shares the tasks.
    owner: String,
    operator: Box<dyn Operator>,
    scratch: Scratch,
    /// It lags behind the task's while the operators before this one emit what has become due.
    now: Time,
    /// The latest processing time that its rows have had.
    latest: i64,
    watermark_lag: i64,
    /// If it loads a table: the incoming edges that bring it, and whether they have caught up.
    table: Option<(Vec<usize>, bool)>,
    targets: Vec<Target>,
    figures: OperatorFigures,
}

struct Rejects {
    zone: Zone,
    metrics: Metrics,
    /// Those that have yet to be passed on, with their processing times, if anything reads them.
    waiting: Option<Vec<([Value; 3], i64)>>,
}

impl Rejects {
    fn add(&mut self, reject: &Reject, processing_time: i64) {
        self.metrics.reject(reject);
        if let Some(waiting) = &mut self.waiting {
            let row =
                [&reject.reason, &reject.origin, &reject.record].map(|text| text.as_str().into());
            waiting.push((row, processing_time));
        }
    }
}

/// The part of a chain that lies past some point, for the length of one call.
struct Rest<'a> {
    nodes: &'a mut [Node],
    /// The number of the first of those.
    first: usize,
    rejects: &'a mut Rejects,
    exits: &'a mut dyn Exits,
}

impl Rest<'_> {
    #[inline]
    fn deliver(&mut self, targets: &[Target], rows: Block, processing_time: i64) -> Result<()> {
        targets.iter().try_for_each(|target| match *target {
            Target::Exit(exit) => self.exits.rows(exit, rows, processing_time),
            Target::Operator { index, input } => {
                let node = &mut self.nodes[index - self.first];
                let processing_time = processing_time.max(node.now.processing_time);
                node.latest = node.latest.max(processing_time);
                node.figures.rows_in[input] += rows.len() as u64;
                self.call(index, processing_time, |operator, cx| operator.process(input, rows, cx))
            }
        })
    }

    #[inline]
    fn call(
        &mut self,
        index: usize,
        processing_time: i64,
        call: impl FnOnce(&mut dyn Operator, &mut Context) -> Result<()>,
    ) -> Result<()> {
        let (nodes, later) = self.nodes.split_at_mut(index - self.first + 1);
        let Node { owner, operator, scratch, now, targets, figures, .. } =
            &mut nodes[index - self.first];
        let rest =
            Rest { nodes: later, first: index + 1, rejects: self.rejects, exits: self.exits };
        let mut out =
            Onward { owner, targets, count: &mut figures.rows_out, processing_time, rest };
        Context::lend(scratch, (*now, processing_time), &mut out, |cx| call(operator.as_mut(), cx))
    }
}

/// Where one operator's rows go.
struct Onward<'a> {
    owner: &'a str,
    targets: &'a [Target],
    count: &'a mut u64,
    processing_time: i64,
    rest: Rest<'a>,
}

impl Output for Onward<'_> {
    fn rows(&mut self, rows: Block, processing_time: i64) -> Result<()> {
        *self.count += rows.len() as u64;
        self.rest.deliver(self.targets, rows, processing_time)
    }

    fn reject(&mut self, reason: &str, row: &[Value]) -> Result<()> {
        let rejects = &mut *self.rest.rejects;
        let reject = Reject::of_row(self.owner, reason, row, &rejects.zone);
        rejects.add(&reject, self.processing_time);
        Ok(())
    }
}

impl Chain {
    pub fn new(task: Task, build: Build, metrics: Metrics) -> Result<Chain> {
        let component = task.component;
        let mut targets = std::collections::HashMap::<Tap, Vec<Target>>::new();
        for (index, operator) in component.operators.iter().enumerate() {
            for (input, taps) in operator.inputs.iter().enumerate() {
                taps.iter().for_each(|tap| {
                    targets.entry(*tap).or_default().push(Target::Operator { index, input })
                });
            }
        }
        for (exit, (edge, _)) in exits(task).enumerate() {
            targets.entry(edge.tap).or_default().push(Target::Exit(exit));
        }
        let mut from = |tap| targets.remove(&tap).unwrap_or_default();

        let figures = OperatorFigures::blank(component);
        metrics.update(|totals| totals.operators.clone_from(&figures));
        let feeding = feeding_edges(component);
        let node = |(index, (operator, figures)): (usize, _)| {
            let spec = &component.operators[index];
            let (scratch, watermark_lag) =
                (Scratch::new(spec.columns.len()), spec.kind.watermark_lag());
            let targets = from(Tap::Operator(index));
            let table = spec.kind.loads().and_then(|input| feeding[index].get(input).cloned());
            Node {
                owner: component.owner_of(spec).into(),
                operator,
                scratch,
                now: Time::DAWN,
                latest: i64::MIN,
                watermark_lag,
                table: table.map(|edges| (edges, false)),
                targets,
                figures,
            }
        };
        let nodes = build()?.into_iter().zip(figures).enumerate().map(node).collect();
        let edges = (0..component.inputs.len()).map(Tap::Input);
        let entrances = component
            .is_source()
            .then_some(Tap::Source)
            .into_iter()
            .chain(edges)
            .map(&mut from)
            .collect();
        let of_rejects = from(Tap::Rejects);
        let zone = component.zone_of_rejects();
        let waiting = (!of_rejects.is_empty()).then(Vec::new);
        Ok(Chain {
            nodes,
            build,
            entrances,
            of_rejects,
            rejects: Rejects { zone, metrics, waiting },
        })
    }

    /// Empties every operator.
    pub(super) fn start_afresh(&mut self) -> Result<()> {
        for (node, operator) in self.nodes.iter_mut().zip((self.build)()?) {
            (node.operator, node.scratch.number) = (operator, 0);
            (node.now, node.latest) = (Time::DAWN, i64::MIN);
            node.table.iter_mut().for_each(|(_, is_loaded)| *is_loaded = false);
        }
        self.rejects.waiting.iter_mut().for_each(Vec::clear);
        Ok(())
    }

    /// Takes a source's rows, or those of the incoming edge of this number. A `flush` must follow
    /// before all that they cause has left.
    #[inline]
    pub fn process(
        &mut self,
        entrance: usize,
        rows: Block,
        processing_time: i64,
        exits: &mut dyn Exits,
    ) -> Result<()> {
        let mut all = Rest { nodes: &mut self.nodes, first: 0, rejects: &mut self.rejects, exits };
        all.deliver(&self.entrances[entrance], rows, processing_time)
    }

    /// Takes a record that the source could not use.
    pub(super) fn reject(&mut self, reject: &Reject, exits: &mut dyn Exits) -> Result<()> {
        self.rejects.add(reject, i64::MIN);
        self.pass_rejects_on(exits).map(drop)
    }

    pub fn flush(&mut self, exits: &mut dyn Exits) -> Result<()> {
        (0..self.nodes.len())
            .try_for_each(|index| self.call(index, exits, |it, cx| it.flush(cx)))?;
        self.settle_rejects(exits)
    }

    pub fn advance(&mut self, mut now: Time, exits: &mut dyn Exits) -> Result<()> {
        for index in 0..self.nodes.len() {
            self.nodes[index].now = now;
            self.call(index, exits, |it, cx| it.advance(cx).and_then(|()| it.flush(cx)))?;
            now.watermark = now.watermark.saturating_sub(self.nodes[index].watermark_lag);
        }
        self.settle_rejects(exits)
    }

    /// Tells each operator that loads a table when all the edges that bring it have caught up.
    pub(super) fn load(
        &mut self,
        has_caught_up: impl Fn(usize) -> bool,
        exits: &mut dyn Exits,
    ) -> Result<()> {
        for index in 0..self.nodes.len() {
            if let Some((edges, is_loaded @ false)) = &mut self.nodes[index].table
                && edges.iter().all(|edge| has_caught_up(*edge))
            {
                *is_loaded = true;
                self.call(index, exits, |it, cx| it.loaded(cx))?;
                self.flush(exits)?;
            }
        }
        Ok(())
    }

    pub(super) fn is_loading(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.table, Some((_, false))))
    }

    pub fn finish(&mut self, exits: &mut dyn Exits) -> Result<()> {
        for index in 0..self.nodes.len() {
            // No input lags any more, so only one RANGE BATCH stays open.
            let Node { now, latest, .. } = &mut self.nodes[index];
            now.processing_time = now.processing_time.max(*latest);
            self.call(index, exits, |it, cx| {
                it.advance(cx)?;
                it.finish(cx)?;
                it.flush(cx)
            })?;
        }
        self.settle_rejects(exits)
    }

    fn call(
        &mut self,
        index: usize,
        exits: &mut dyn Exits,
        call: impl FnOnce(&mut dyn Operator, &mut Context) -> Result<()>,
    ) -> Result<()> {
        let processing_time = self.nodes[index].now.processing_time;
        Rest { nodes: &mut self.nodes, first: 0, rejects: &mut self.rejects, exits }.call(
            index,
            processing_time,
            call,
        )
    }

    /// Rejects wait until no operator is running, since any may reject and any may read them.
    fn pass_rejects_on(&mut self, exits: &mut dyn Exits) -> Result<bool> {
        let waiting = self.rejects.waiting.as_mut().map(std::mem::take).unwrap_or_default();
        let mut all = Rest { nodes: &mut self.nodes, first: 0, rejects: &mut self.rejects, exits };
        waiting
            .iter()
            .try_for_each(|(row, time)| all.deliver(&self.of_rejects, Block::of_row(row), *time))?;
        Ok(!waiting.is_empty())
    }

    fn settle_rejects(&mut self, exits: &mut dyn Exits) -> Result<()> {
        let count = if self.pass_rejects_on(exits)? { self.nodes.len() } else { 0 };
        (0..count).try_for_each(|index| self.call(index, exits, |it, cx| it.flush(cx)))
    }

    pub(super) fn waiting(&self) -> Waiting {
        self.nodes.iter().map(|node| node.operator.waiting()).max().unwrap_or(Waiting::No)
    }

    /// Brings its operators' figures up to date, and gives the size of all their state.
    pub(super) fn measure(&mut self, all: &mut [OperatorFigures]) -> u64 {
        for (Node { operator, now, figures, .. }, reported) in self.nodes.iter_mut().zip(all) {
            figures.observe(operator.as_ref(), now.watermark);
            reported.update(figures);
        }
        self.nodes.iter().map(|node| node.figures.state_bytes).sum()
    }

    pub fn operator(&mut self, index: usize) -> &mut dyn Operator {
        self.nodes[index].operator.as_mut()
    }

    pub fn counters(&self, index: usize) -> Counters {
        let Node { scratch, latest, .. } = &self.nodes[index];
        Counters { number: scratch.number, processing_time: *latest }
    }

    /// Has an operator count on from no less than these.
    pub fn raise_counters(&mut self, index: usize, counters: Counters) {
        let Node { scratch, latest, .. } = &mut self.nodes[index];
        scratch.number = scratch.number.max(counters.number);
        *latest = counters.processing_time.max(*latest);
    }
}
