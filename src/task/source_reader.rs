//! The reading half of a source task: from a source's rows to batches that are ready to send.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::computed::ComputedColumns;
use super::event_time::{Times, Watermarks};
use super::loading::CatchingUp;
use super::message::{Activity, EventTime};
use super::read_at::ReadAt;
use super::{Chain, Exits, Metrics, Outputs, Peer, metrics};
use crate::connector::{
    PartitionState, Position, Progress, Reject, Source, SourceOptions, SourceOutput,
};
use crate::descriptor::{Component, ComponentKind};
use crate::value::Block;

/// All that a source task goes back to in a rewind. Checkpoints store this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub position: Position,
    pub times: Times,
    /// It was restored, and nothing has been read since. So it also has the other tasks'
    /// partitions, which they may have gone further in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

/// Everything that was read up to one position. A spout sends it whole, with one processing time.
pub struct Chunk {
    pub(super) batches: Vec<(Peer, Vec<u8>)>,
    pub(super) rows: u64,
    pub(super) state: Arc<SourceState>,
    pub(super) event_time: EventTime,
    pub(super) activity: Activity,
    pub(super) caught_up: bool,
    /// In a test: the step that this is, and the clock from then on.
    pub step: Option<(u64, i64)>,
}

pub struct SourceReader {
    source: Box<dyn Source>,
    rows: Rows<Outputs>,
    metrics: Metrics,
    ended: bool,
    stopped: bool,
    /// What the last chunk said, if there was one since the last seek.
    told: Option<(EventTime, Activity, bool)>,
}

/// Takes what the source gives.
pub(super) struct Rows<E> {
    computed: Option<Box<ComputedColumns>>,
    pub read_at: Option<ReadAt>,
    pub chain: Chain,
    pub outputs: E,
    pub watermarks: Option<Watermarks>,
    catching_up: CatchingUp,
    metrics: Metrics,
    fail_on_reject: bool,
    pub clock: i64,
    /// Counted since the last chunk.
    admitted: u64,
    rejected: u64,
    pub failure: Option<anyhow::Error>,
}

impl SourceReader {
    pub fn new(
        source: Box<dyn Source>,
        options: &SourceOptions,
        component: &Component,
        (chain, outputs): (Chain, Outputs),
        metrics: Metrics,
    ) -> Result<SourceReader> {
        let rows = Rows::new(options, component, (chain, outputs), metrics.clone())?;
        Ok(SourceReader { source, rows, metrics, ended: false, stopped: false, told: None })
    }

    /// Reads once, waiting at most `wait`.
    pub fn read(&mut self, wait: Duration, clock: i64) -> Result<Progress> {
        self.rows.clock = clock;
        let progress = self.source.read(wait, &mut self.rows)?;
        self.ended = progress == Progress::Ended;
        self.rows.catching_up.after_read();
        self.rows.failure.take().map_or(Ok(progress), Err)
    }

    /// The bytes of the batches that are already full.
    pub fn ready_bytes(&self) -> usize {
        self.rows.outputs.full.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// Whether anything was read since the last chunk.
    fn holds_rows(&self) -> bool {
        self.rows.admitted + self.rows.rejected > 0
    }

    /// Whether a chunk would tell the spout anything new.
    pub fn has_news(&self) -> bool {
        self.holds_rows()
            || self.told != Some((self.event_time().0, self.activity(), self.has_caught_up()))
    }

    fn has_caught_up(&self) -> bool {
        self.ended || self.rows.catching_up.is_done()
    }

    fn event_time(&self) -> (EventTime, Option<&str>) {
        let watermarks = self.rows.watermarks.as_ref();
        watermarks.map_or((EventTime::UNKNOWN, None), |time| time.status(self.rows.clock))
    }

    /// Takes all that was read since the last chunk.
    pub fn chunk(&mut self) -> Result<Chunk> {
        self.rows.chain.flush(&mut self.rows.outputs)?;
        // A rewind may go back no further than its position, so chained sinks must have its rows.
        match self.is_reading() {
            true => self.rows.outputs.sinks(|sink| sink.hand_over())?,
            false => self.rows.outputs.sinks(|sink| super::stage::flush(sink, true))?,
        }
        self.rows.outputs.drain();
        let rows = std::mem::take(&mut self.rows.admitted);
        let rejected = std::mem::take(&mut self.rows.rejected);
        self.metrics.update(|totals| _ = self.rows.chain.measure(&mut totals.operators));
        let (event_time, held_by) = self.event_time();
        self.metrics.update(|totals| {
            totals.rows_in += rows + rejected;
            totals.rows_out += rows;
            totals.watermark = Some(event_time.watermark).filter(|time| *time != i64::MIN);
            totals.held_by = held_by.map(str::to_owned);
        });
        self.measure_lag();
        self.told = Some((event_time, self.activity(), self.has_caught_up()));
        let times = self.rows.watermarks.as_mut().map(|time| time.save(self.rows.clock));
        let state = SourceState {
            position: self.source.position(),
            times: times.unwrap_or_default(),
            inherited: false,
        };
        Ok(Chunk {
            batches: std::mem::take(&mut self.rows.outputs.full),
            rows,
            state: Arc::new(state),
            event_time,
            activity: self.activity(),
            caught_up: self.has_caught_up(),
            step: None,
        })
    }

    pub fn measure_lag(&self) {
        let lag = self.source.lag();
        self.metrics.update(|totals| totals.source_lag = lag);
    }

    /// Before a commit: chained sinks make their rows durable, and do what is due by the clock.
    pub fn tend_sinks(&mut self) -> Result<()> {
        self.rows.outputs.sinks(|sink| sink.flush())
    }

    /// Reads no more, for good.
    pub fn stop(&mut self) {
        self.stopped = true;
    }

    pub fn is_reading(&self) -> bool {
        self.activity() == Activity::Running
    }

    fn activity(&self) -> Activity {
        match (self.ended, self.stopped) {
            (true, _) => Activity::Ended,
            (_, true) => Activity::Stopped,
            _ => Activity::Running,
        }
    }

    /// The spout has forgotten what the last chunk said.
    pub fn tell_again(&mut self) {
        self.told = None;
    }

    /// Nothing could be read for so long, because the rows before were not taken.
    pub fn was_blocked(&mut self, millis: i64) {
        if let Some(watermarks) = &mut self.rows.watermarks {
            watermarks.was_blocked(millis);
        }
    }

    pub fn seek(&mut self, state: &SourceState) -> Result<()> {
        self.rows.chain.flush(&mut self.rows.outputs)?;
        self.rows.outputs.clear();
        (self.rows.admitted, self.rows.rejected, self.ended, self.told) = (0, 0, false, None);
        if let Some(watermarks) = &mut self.rows.watermarks {
            watermarks.restore(&state.times);
        }
        self.rows.catching_up = CatchingUp::default();
        self.source.seek(&state.position)
    }

    pub fn source(&mut self) -> &mut dyn Source {
        self.source.as_mut()
    }
}

impl<E: Exits> Rows<E> {
    pub(super) fn new(
        options: &SourceOptions,
        component: &Component,
        (chain, outputs): (Chain, E),
        metrics: Metrics,
    ) -> Result<Rows<E>> {
        let watermark = match component.kind {
            ComponentKind::Source { watermark, .. } => watermark,
            _ => None,
        };
        let zone = &component.zone;
        Ok(Rows {
            computed: ComputedColumns::of(component)?,
            read_at: ReadAt::of(component),
            chain,
            outputs,
            watermarks: watermark.map(|spec| Watermarks::new(spec, options, zone.clone())),
            catching_up: CatchingUp::default(),
            metrics,
            fail_on_reject: options.fail_on_reject,
            clock: i64::MIN,
            admitted: 0,
            rejected: 0,
            failure: None,
        })
    }

    /// Passes on the rows whose event time is good, and rejects the others.
    fn admit(&mut self, partition: usize, rows: Block, origin: &dyn Fn(usize, String) -> Reject) {
        let mut rest = rows;
        while !rest.is_empty() && self.failure.is_none() {
            let before = self.watermark(partition).unwrap_or(i64::MIN);
            let watermarks = self.watermarks.as_mut();
            let refusal = watermarks.and_then(|it| it.admit(partition, rest, self.clock).err());
            let count = refusal.as_ref().map_or(rest.len(), |(index, _)| *index);
            let (admitted, after) = rest.split_at(count);
            let admitted = self.read_at.as_mut().map_or(admitted, |it| it.add_to(admitted, before));
            self.admitted += count as u64;
            // The spout gives the rows their processing time, so no operator here reads it.
            if let Err(error) = self.chain.process(0, admitted, i64::MIN, &mut self.outputs) {
                self.failure = Some(error);
            }
            let Some((_, reason)) = refusal else { break };
            self.reject(origin(rows.len() - after.len(), reason));
            rest = after.split_at(1).1;
        }
    }
}

impl<E: Exits> SourceOutput for Rows<E> {
    fn partition(&mut self, name: &str, state: PartitionState) -> usize {
        self.catching_up.announce(name, state);
        self.watermarks.as_mut().map_or(0, |time| time.announce(name, state, self.clock))
    }

    fn rows(&mut self, partition: usize, rows: Block, origin: &dyn Fn(usize, String) -> Reject) {
        let Some(mut computed) = self.computed.take() else {
            return self.admit(partition, rows, origin);
        };
        let mut done = 0;
        while done < rows.len() {
            let (good, failure) = computed.add_to(rows.split_at(done).1, self.clock);
            self.admit(partition, good, &|index, reason| origin(done + index, reason));
            done += good.len() + 1;
            if let Some(reason) = failure {
                self.reject(origin(done - 1, reason));
            }
        }
        self.computed = Some(computed);
    }

    fn reject(&mut self, reject: Reject) {
        self.rejected += 1;
        if self.failure.is_some() {
            return;
        }
        self.failure = if self.fail_on_reject {
            Some(anyhow!("onError is \"fail\", and it rejected {}", metrics::describe(&reject)))
        } else {
            self.chain.reject(&reject, &mut self.outputs).err()
        };
    }

    fn unreadable(&mut self, why: &str) {
        self.metrics.unreadable(why);
    }

    fn watermark(&self, partition: usize) -> Option<i64> {
        self.watermarks.as_ref()?.of(partition)
    }
}
