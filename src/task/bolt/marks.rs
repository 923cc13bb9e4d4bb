//! What a bolt does with marks: holds them until it has a round, and then sends its own.

use anyhow::{Context, Result};

use super::{Bolt, End};
use crate::checkpoint::CheckpointId;
use crate::connector::Reject;
use crate::operator::Waiting;
use crate::task::message::{Activity, Barrier, Body, Mark};
use crate::task::{BoltPort, Stage, TupleId, stage};

impl Bolt {
    pub(super) fn on_mark(
        &mut self,
        link: usize,
        id: TupleId,
        mark: Mark,
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        if !self.admits(link, &mark, port)? {
            return port.answer(id, false);
        }
        self.upstream.links[link].on_mark(&mark);
        self.anchors.push(id);
        // A spout stops opening only once all downstream of it are ready for rows.
        if mark.activity != Activity::Opening && self.is_intact() {
            self.advance(port)?;
        }
        let mut aligned = None;
        if let Some(checkpoints) = &mut self.checkpoints {
            checkpoints.check()?;
            let declined = checkpoints.barriers.on_mark(link, &mark);
            declined.map_or(Ok(()), |number| checkpoints.decline(number))?;
            aligned = checkpoints.barriers.take_aligned();
        }
        // A link that is held sends no more marks for now, and the others' must not wait for it.
        let is_held = |link| self.checkpoints.as_ref().is_some_and(|it| it.barriers.holds(link));
        match self.upstream.take_round(is_held) {
            Some(round) => self.on_round(&round, aligned, port),
            None => Ok(()),
        }
    }

    /// Whether the mark's ack would be true: nothing before it was missed.
    fn admits(&mut self, link: usize, mark: &Mark, port: &mut dyn BoltPort) -> Result<bool> {
        let is_opening = mark.activity == Activity::Opening;
        let Some(checkpoints) = &mut self.checkpoints else {
            // Whatever was missed before an opening mark is going to be sent again.
            return Ok(!std::mem::take(&mut self.upstream.links[link].gap) || is_opening);
        };
        if mark.generation > checkpoints.generation {
            checkpoints.open(mark.generation);
            self.upstream.reset();
            self.downstream.reset();
            self.anchors.drain(..).try_for_each(|id| port.answer(id, false))?;
        }
        if mark.generation < checkpoints.generation {
            return Ok(false);
        }
        let links = &mut self.upstream.links;
        if is_opening && !links[link].opened {
            (links[link].opened, links[link].gap) = (true, false);
        }
        Ok(links[link].opened && !links.iter().any(|link| link.opened && link.gap))
    }

    /// Sends its own mark, which stands for one from every input. If those all have a barrier, it
    /// is `aligned`, and the bolt stores its part.
    fn on_round(
        &mut self,
        round: &[Mark],
        aligned: Option<u64>,
        port: &mut dyn BoltPort,
    ) -> Result<()> {
        let activities = round.iter().map(|mark| mark.activity);
        let activity = match (activities.clone().min(), activities.max()) {
            (Some(Activity::Opening), Some(Activity::Opening)) => Activity::Opening,
            (least, _) => least.context("a bolt has no input")?.max(Activity::Running),
        };
        let complete = round.iter().map(|mark| mark.complete).max().unwrap_or_default();
        self.restore(complete)?;

        self.flush_rows(port)?;
        let finish = activity > Activity::Running && self.checkpoints.is_none();
        self.downstream.outputs.sinks(|sink| stage::flush(sink, finish))?;
        let refused = match &mut self.stage {
            Stage::Sink(sink) => {
                let has_ended = activity == Activity::Ended;
                let watermark = if has_ended { i64::MAX } else { self.upstream.time.watermark };
                sink.advance(watermark, activity > Activity::Running);
                stage::flush(sink.as_mut(), finish)?
            }
            Stage::Query(_) | Stage::Staged(_) => Vec::new(),
        };
        self.measure()?;
        self.count_refused(&refused);

        if let Stage::Sink(sink) = &mut self.stage
            && sink.take_lost()
        {
            self.upstream.lose_all();
            return self.anchors.drain(..).try_for_each(|id| port.answer(id, false));
        }

        let own = Mark {
            clock: self.upstream.time.processing_time,
            event_time: self
                .upstream
                .event_time(self.stage.waiting() == Waiting::ToEmit, self.watermark_lag),
            activity,
            caught_up: round.iter().all(|mark| mark.caught_up),
            generation: self.checkpoints.as_ref().map_or(0, |checkpoints| checkpoints.generation),
            barrier: self.checkpoints.as_ref().map_or(Barrier::NONE, |it| it.barriers.passed()),
            instant: round.iter().map(|mark| mark.instant).min().unwrap_or_default(),
            due: round.iter().filter_map(|mark| mark.due).min(),
            complete,
        };
        // The mark goes first, so that the tasks downstream store their parts meanwhile.
        self.downstream.send_to_all(Body::Mark(own), &self.anchors, port)?;
        if let Some(checkpoints) = &mut self.checkpoints {
            checkpoints.due = own.due;
            checkpoints.publish(&mut self.stage, complete)?;
            if let Some(number) = aligned {
                let (time, ended) = (self.upstream.time, self.end != End::NotYet);
                checkpoints.save(&mut self.stage, number, time, ended)?;
                self.downstream.outputs.has_written = false;
            }
        }
        if let Stage::Staged(sink) = &mut self.stage {
            let refused = sink.take_refused();
            self.count_refused(&refused);
        }
        self.anchors.drain(..).try_for_each(|id| port.answer(id, true))
    }

    /// They had been counted as written.
    fn count_refused(&mut self, refused: &[Reject]) {
        for reject in refused {
            self.metrics.reject(reject);
            self.metrics.update(|totals| totals.rows_out = totals.rows_out.saturating_sub(1));
        }
    }

    fn restore(&mut self, complete: CheckpointId) -> Result<()> {
        let Some(checkpoints) = self.checkpoints.as_mut().filter(|c| !c.restored) else {
            return Ok(());
        };
        let saved = checkpoints.restore(&mut self.stage, complete)?;
        self.end = if saved.is_some_and(|(_, ended)| ended) { End::Restored } else { End::NotYet };
        if let Some((time, _)) = saved {
            self.upstream.time = time;
        }
        Ok(())
    }
}
