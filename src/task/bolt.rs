//! A query's or a sink's task: consumes batches, and answers marks once it has one from each input.

mod marks;

use anyhow::{Result, bail, ensure};

use super::barriers::Queued;
use super::checkpointer::Checkpointer;
use super::downstream::{Downstream, Sending};
use super::message::{Batch, Body, Message};
use super::upstream::Upstream;
use super::{BoltPort, Chain, Metrics, Outputs, Peer, Snapshots, Stage, Task, TupleId};
use crate::connector::Reject;
use crate::descriptor::{ComponentKind, types_of};
use crate::operator::Waiting;
use crate::value::{RowBuffer, Type, Zone, json_rows};

pub struct Bolt {
    component: String,
    zone: Zone,
    stage: Stage,
    /// It is a sink whose rows are followed by their event time.
    is_timed: bool,
    upstream: Upstream,
    downstream: Downstream,
    /// For each incoming edge, its rows' types, and room for some.
    inputs: Vec<(Vec<Type>, RowBuffer)>,
    metrics: Metrics,
    /// Counted since the metrics were last updated.
    rows_in: u64,
    written: u64,
    watermark_lag: i64,
    max_state_bytes: u64,
    /// Credit is given each time that so much of a link has been consumed.
    credit_bytes: usize,
    /// The marks that are held.
    anchors: Vec<TupleId>,
    end: End,
    checkpoints: Option<Checkpointer>,
    /// Every task of a component gets a question about checkpoints, so only the first passes it on.
    is_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    NotYet,
    /// The chain has been told, and can take no more.
    Told,
    /// It was told before the checkpoint that it was restored from. New rows may still come.
    Restored,
}

impl Bolt {
    pub fn new(
        task: Task,
        stage: Stage,
        outputs: Outputs,
        snapshots: Option<Snapshots>,
        max_state_bytes: u64,
        metrics: Metrics,
    ) -> Result<Bolt> {
        let component = task.component;
        let input = |columns: &[_]| (types_of(columns), RowBuffer::new(columns.len()));
        let upstream = Upstream::new(task)?;
        Ok(Bolt {
            component: component.id.clone(),
            zone: component.zone_of_rejects(),
            stage,
            is_timed: matches!(&component.kind, ComponentKind::Sink { spec, .. } if spec.timed),
            downstream: Downstream::new(task, outputs),
            inputs: component.inputs.iter().map(|edge| input(&edge.columns)).collect(),
            metrics,
            rows_in: 0,
            written: 0,
            watermark_lag: component.watermark_lag(),
            max_state_bytes,
            credit_bytes: task.link_bytes() / 4,
            anchors: Vec::new(),
            end: End::NotYet,
            checkpoints: snapshots.map(|it| Checkpointer::new(it, upstream.links.len())),
            is_first: task.index == 0,
            upstream,
        })
    }

    pub fn on_message(
        &mut self,
        from: Peer,
        id: TupleId,
        message: Message,
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        let (link, is_intact) = (self.upstream.index_of(from)?, self.is_intact());
        match self.checkpoints.as_mut().filter(|it| is_intact && it.barriers.holds(link)) {
            None => self.handle(link, (from, id, message), port)?,
            Some(checkpoints) => {
                if matches!(&message.body, Body::Mark(it) if it.generation > checkpoints.generation)
                {
                    self.upstream.lose_all();
                }
                let declined = checkpoints.barriers.queue(link, (from, id, message));
                declined.map_or(Ok(()), |number| checkpoints.decline(number))?;
            }
        }
        while let Some((link, queued)) = self.release() {
            self.handle(link, queued, port)?;
        }
        Ok(())
    }

    fn release(&mut self) -> Option<(usize, Queued)> {
        let is_lost = !self.is_intact();
        self.checkpoints.as_mut()?.barriers.release(is_lost)
    }

    fn handle(&mut self, link: usize, queued: Queued, port: &mut dyn BoltPort) -> Result<()> {
        let (from, id, message) = queued;
        self.upstream.links[link].count(&message);
        let cost = match message.body {
            Body::Mark(mark) => return self.on_mark(link, id, mark, port),
            Body::Probe(_) if self.upstream.links[link].is_timeless => {
                return port.answer(id, true);
            }
            Body::Probe(watermark) => {
                let is_behind = self.is_waiting() && self.upstream.time.watermark < watermark;
                return self.on_question(id, message.body, !is_behind, port);
            }
            Body::Loaded => {
                return self.on_question(id, message.body, !self.stage.is_loading(), port);
            }
            Body::Stored(_) | Body::Unchanged => {
                let agrees = self.checkpoints.as_ref().is_some_and(|it| match message.body {
                    Body::Stored(number) => it.has_stored(number),
                    _ => it.is_unchanged(&self.stage) && !self.downstream.outputs.has_written,
                });
                return match self.is_first {
                    true => self.on_question(id, message.body, agrees, port),
                    false => port.answer(id, agrees),
                };
            }
            Body::Credit => bail!("credit came on a stream of rows"),
            Body::Repeat => self.credit_bytes,
            Body::Batch(batch) => {
                if self.is_intact() {
                    self.on_batch(from.edge, link, &batch, port)?;
                } else {
                    // The process that this one replaces may have acked the sender's opening mark.
                    self.upstream.links[link].gap = true;
                }
                batch.cost()
            }
        };
        let link = &mut self.upstream.links[link];
        link.owed = link.owed.saturating_add(cost);
        if link.needs_credit && link.owed >= self.credit_bytes {
            link.owed = 0;
            port.give_credit(from, message.number)?;
        }
        port.answer(id, true)
    }

    /// There is no message to handle just now, so nothing should wait for a batch to fill. Gives
    /// whether it has more to do.
    pub fn on_idle(&mut self, port: &mut dyn BoltPort) -> Result<bool> {
        if let Stage::Sink(sink) = &mut self.stage {
            sink.idle()?;
        }
        self.downstream.outputs.sinks(|sink| sink.idle().map(|()| Vec::new()))?;
        self.flush_rows(port)?;
        self.save_ahead(0)
    }

    /// Saves a little of the state, so that little is left for the barrier.
    fn save_ahead(&mut self, rows: usize) -> Result<bool> {
        let (is_intact, now) = (self.is_intact(), self.upstream.time.processing_time);
        let checkpoints = self.checkpoints.as_mut().filter(|_| is_intact);
        checkpoints.map_or(Ok(false), |it| it.save_ahead(&mut self.stage, now, rows))
    }

    /// With checkpoints, state is only ever built from all that was sent since it was restored.
    fn is_intact(&self) -> bool {
        let is_whole = || self.upstream.links.iter().all(|link| !link.gap);
        self.checkpoints.as_ref().is_none_or(|checkpoints| checkpoints.restored && is_whole())
    }

    fn on_batch(
        &mut self,
        edge: usize,
        link: usize,
        batch: &Batch,
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        if std::mem::replace(&mut self.end, End::NotYet) == End::Told
            && let Stage::Query(chain) = &mut self.stage
        {
            // A source has rewound since the end.
            chain.start_afresh()?;
        }
        self.upstream.links[link].before_batch(batch);
        self.advance(port)?;
        self.consume(edge, batch, port)?;
        self.operate(port, |chain, exits| chain.flush(exits))?;
        self.upstream.links[link].after_batch(batch);
        self.advance(port)?;
        self.checkpoints.iter_mut().for_each(|it| it.has_new_rows = true);
        self.save_ahead(self.rows_in as usize)?;
        self.measure()
    }

    fn consume(&mut self, edge: usize, batch: &Batch, port: &mut dyn BoltPort) -> Result<()> {
        let ((types, buffer), now) = (&mut self.inputs[edge], self.upstream.time.processing_time);
        let mut exits = Sending { downstream: &mut self.downstream, port, now };
        let mut reader = json_rows::Reader::new(&batch.rows)?;
        while let Some(rows) = reader.block(types, buffer)? {
            self.rows_in += rows.len() as u64;
            match &mut self.stage {
                Stage::Query(chain) => {
                    chain.process(edge, rows, batch.processing_time.max(now), &mut exits)?
                }
                stage => {
                    let to = self.checkpoints.as_ref().map(|it| &it.snapshots);
                    for row in rows.rows() {
                        let (row, written) = match row.split_last().filter(|_| self.is_timed) {
                            Some((time, row)) => match time.millis() {
                                Some(time) => (row, stage.write(row, Some(time), to)?),
                                None => (row, Err("its event time is NULL".into())),
                            },
                            None => (row, stage.write(row, None, to)?),
                        };
                        match written {
                            Ok(()) => self.written += 1,
                            Err(why) => self.metrics.reject(&Reject::of_row(
                                &self.component,
                                &why,
                                row,
                                &self.zone,
                            )),
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn operate(
        &mut self,
        port: &mut dyn BoltPort,
        call: impl FnOnce(&mut Chain, &mut Sending) -> Result<()>,
    ) -> Result<()> {
        let Stage::Query(chain) = &mut self.stage else { return Ok(()) };
        let now = self.upstream.time.processing_time;
        call(chain, &mut Sending { downstream: &mut self.downstream, port, now })
    }

    /// Tells the chain how far time has come, or that the input has ended.
    fn advance(&mut self, port: &mut dyn BoltPort) -> Result<()> {
        let was_loading = self.stage.is_loading();
        self.upstream.settle(was_loading);
        let (time, is_open) = (self.upstream.time, self.end == End::NotYet);
        if is_open {
            self.operate(port, |chain, exits| chain.advance(time, exits))?;
        }
        if let Stage::Query(chain) = &mut self.stage {
            let (downstream, now) = (&mut self.downstream, time.processing_time);
            let has_caught_up = |edge| self.upstream.has_caught_up(edge);
            chain.load(has_caught_up, &mut Sending { downstream, port, now })?;
        }
        if was_loading && !self.stage.is_loading() {
            return self.advance(port);
        } else if is_open && self.upstream.has_ended() {
            self.end = End::Told;
            self.operate(port, |chain, exits| chain.finish(exits))?;
        }
        Ok(())
    }

    fn flush_rows(&mut self, port: &mut dyn BoltPort) -> Result<()> {
        let watermark = self.upstream.time.watermark.saturating_sub(self.watermark_lag);
        self.downstream.flush(watermark, port)
    }

    /// Whether it holds state that only a later watermark lets go.
    fn is_waiting(&self) -> bool {
        self.stage.waiting() != Waiting::No
    }

    fn measure(&mut self) -> Result<()> {
        let mut state_bytes = 0;
        let watermark = self.upstream.time.watermark;
        let slowest = self.upstream.slowest().filter(|_| self.is_waiting());
        self.metrics.update(|totals| {
            totals.rows_in += std::mem::take(&mut self.rows_in);
            totals.rows_out += std::mem::take(&mut self.written)
                + std::mem::take(&mut self.downstream.outputs.rows);
            if let Stage::Query(chain) = &mut self.stage {
                state_bytes = chain.measure(&mut totals.operators);
            }
            totals.state_bytes = state_bytes;
            totals.watermark = Some(watermark).filter(|time| *time != i64::MIN);
            totals.held_by = slowest.map(|link| link.name.clone());
        });
        ensure!(
            state_bytes <= self.max_state_bytes,
            "its state has grown to {state_bytes} bytes in memory, past stormcql.state.maxBytes ({}). \
             Give the query a window that lets rows go, or more tasks, or raise the setting. With a \
             lower stormcql.state.memory, most kinds of state go to disk instead",
            self.max_state_bytes
        );
        Ok(())
    }

    /// A yes counts only if all the tasks downstream agree.
    fn on_question(
        &mut self,
        id: TupleId,
        question: Body,
        agrees: bool,
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        if agrees {
            self.flush_rows(port)?;
            self.downstream.send_to_all(question, &[id], port)?;
        }
        port.answer(id, agrees)
    }
}
