//! The queries of a fused application, each of which comes after those that it reads.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Ledger, Member, Results, targets};
use crate::checkpoint::{CheckpointId, Head};
use crate::operator::{Time, Waiting};
use crate::task::message::EventTime;
use crate::task::upstream::Upstream;
use crate::task::{Chain, Exits, Metrics, Snapshots, Task};
use crate::value::Block;

#[derive(Clone, Copy)]
pub enum Target {
    Query { index: usize, edge: usize },
    Output(usize),
}

pub struct Query {
    chain: Chain,
    /// It has one link for each edge, and only tells the time.
    upstream: Upstream,
    /// The sender of each edge, by its place among the inputs and then the queries.
    senders: Vec<usize>,
    targets: Vec<Target>,
    watermark_lag: i64,
    metrics: Metrics,
    snapshots: Option<Snapshots>,
}

/// What a query stores beside its operators' entries. Checkpoints store this.
#[derive(Serialize, Deserialize)]
struct SavedTime {
    clock: i64,
    watermark: i64,
}

/// Where one component's rows go.
struct Onward<'a> {
    targets: &'a [Target],
    later: &'a mut [Query],
    /// The number of the first of those.
    first: usize,
    results: &'a mut dyn Results,
}

impl Onward<'_> {
    fn call(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut Chain, &mut Onward) -> Result<()>,
    ) -> Result<()> {
        let (earlier, later) = self.later.split_at_mut(index - self.first + 1);
        let Query { chain, targets, .. } = &mut earlier[index - self.first];
        call(chain, &mut Onward { targets, later, first: index + 1, results: self.results })
    }
}

impl Exits for Onward<'_> {
    fn rows(&mut self, exit: usize, rows: Block, processing_time: i64) -> Result<()> {
        match self.targets[exit] {
            Target::Output(output) => self.results.rows(output, rows),
            Target::Query { index, edge } => {
                self.call(index, |chain, exits| chain.process(edge, rows, processing_time, exits))
            }
        }
    }
}

/// The exits of a component that comes before all of `queries`.
pub fn onward<'a>(
    targets: &'a [Target],
    queries: &'a mut [Query],
    results: &'a mut dyn Results,
) -> impl Exits + 'a {
    Onward { targets, later: queries, first: 0, results }
}

pub fn flush(queries: &mut [Query], index: usize, results: &mut dyn Results) -> Result<()> {
    Onward { targets: &[], later: queries, first: 0, results }
        .call(index, |it, exits| it.flush(exits))
}

/// Tells a query how far its senders have come, and gives how far it has.
pub fn advance(
    queries: &mut [Query],
    index: usize,
    clock: i64,
    senders: &[EventTime],
    results: &mut dyn Results,
) -> Result<EventTime> {
    let Query { upstream, senders: places, .. } = &mut queries[index];
    for (link, place) in upstream.links.iter_mut().zip(places) {
        link.on_time(clock, senders[*place]);
    }
    upstream.settle(false);
    let now = upstream.time;
    Onward { targets: &[], later: queries, first: 0, results }.call(index, |chain, exits| {
        // Nothing tells when a table that comes as tuples is whole, so no join waits for that.
        chain.load(|_| true, exits)?;
        chain.flush(exits)?;
        chain.advance(now, exits)
    })?;
    let Query { chain, upstream, watermark_lag, .. } = &queries[index];
    Ok(upstream.event_time(chain.waiting() == Waiting::ToEmit, *watermark_lag))
}

impl Query {
    /// `ids` are those of the inputs, and then of the queries.
    pub fn new(Member { task, chain, metrics, .. }: Member, ids: &[String]) -> Result<Query> {
        let component = task.component;
        let senders =
            component.inputs.iter().map(|edge| ids.iter().position(|id| *id == edge.from));
        Ok(Query {
            chain,
            upstream: Upstream::new(task)?,
            senders: senders.collect::<Option<_>>().context("an edge has no sender")?,
            targets: targets(task.descriptor, component),
            watermark_lag: component.watermark_lag(),
            metrics,
            snapshots: None,
        })
    }

    pub fn measure(&mut self) -> u64 {
        let mut bytes = 0;
        self.metrics.update(|totals| bytes = self.chain.measure(&mut totals.operators));
        bytes
    }

    pub fn watermark(&self) -> i64 {
        self.upstream.time.watermark
    }

    pub fn restore(&mut self, task: Task, ledger: &Ledger) -> Result<()> {
        let snapshots = self.snapshots.insert(ledger.snapshots(task));
        let id = ledger.last();
        snapshots.begin(ledger.next())?;
        let heads = snapshots.restore(&mut self.chain, id);
        for (_, head) in heads.with_context(|| format!("cannot restore checkpoint {id}"))? {
            let SavedTime { clock, watermark } = SavedTime::deserialize(&head.about)?;
            let watermark = watermark.max(self.watermark());
            self.upstream.time = Time { processing_time: clock, watermark };
        }
        Ok(())
    }

    pub fn save(&mut self, id: CheckpointId) -> Result<()> {
        let snapshots = self.snapshots.as_mut().context("the query has not restored yet")?;
        let Time { processing_time: clock, watermark } = self.upstream.time;
        let about = serde_json::to_value(SavedTime { clock, watermark })?;
        let head = snapshots.save(&mut self.chain)?;
        snapshots.finish(id, Head { about, ..head })
    }
}
