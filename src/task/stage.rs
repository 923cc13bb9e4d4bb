//! What a bolt runs, a chain of operators or a sink, and how that is saved and restored.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Chain, Snapshots, StagedSink};
use crate::checkpoint::{CheckpointId, Head, Part};
use crate::connector::{Reject, Sink};
use crate::operator::{Time, Waiting};
use crate::value::Value;

pub enum Stage {
    Query(Box<Chain>),
    Sink(Box<dyn Sink>),
    Staged(Box<StagedSink>),
}

/// What a bolt stores beside its operators' entries. Checkpoints store this.
#[derive(Serialize, Deserialize)]
struct BoltState {
    #[serde(rename = "clock")]
    processing_time: i64,
    watermark: i64,
    ended: bool,
    /// What a sink has to publish once the checkpoint is complete.
    prepared: Vec<String>,
}

/// Makes a sink's rows safe, and gives those that were refused.
pub(super) fn flush(sink: &mut dyn Sink, finish: bool) -> Result<Vec<Reject>> {
    let refused = sink.flush()?;
    if finish {
        sink.finish()?;
    }
    Ok(refused)
}

impl Stage {
    pub(super) fn waiting(&self) -> Waiting {
        match self {
            Stage::Query(chain) => chain.waiting(),
            Stage::Sink(_) | Stage::Staged(_) => Waiting::No,
        }
    }

    /// Gives a sink a row, and its event time if it goes by that. The inner error rejects the row.
    pub(super) fn write(
        &mut self,
        row: &[Value],
        time: Option<i64>,
        to: Option<&Snapshots>,
    ) -> Result<Result<(), String>> {
        match (self, time, to) {
            (Stage::Sink(sink), None, _) => sink.write(row),
            (Stage::Sink(sink), Some(time), _) => sink.write_timed(row, time),
            (Stage::Staged(sink), _, Some(to)) => sink.write(row, to),
            _ => anyhow::bail!("it has nowhere to write a row"),
        }
    }

    /// Whether some join still waits for its table.
    pub(super) fn is_loading(&self) -> bool {
        matches!(self, Stage::Query(chain) if chain.is_loading())
    }

    /// Stores this task's part of a checkpoint, and gives what a sink has prepared for it,
    /// after what it had `prepared` for those that were declined.
    pub(super) fn save(
        &mut self,
        to: &mut Snapshots,
        id: CheckpointId,
        Time { processing_time, watermark }: Time,
        ended: bool,
        mut prepared: Vec<String>,
    ) -> Result<Vec<String>> {
        let (head, more) = match self {
            Stage::Query(chain) => (to.save(chain)?, Vec::new()),
            Stage::Sink(sink) => (Head::default(), sink.prepare()?),
            Stage::Staged(sink) => (sink.save(to)?, Vec::new()),
        };
        prepared.extend(more);
        let state = BoltState { processing_time, watermark, ended, prepared };
        to.finish(id, Head { about: serde_json::to_value(&state)?, ..head })?;
        Ok(state.prepared)
    }

    /// Goes back to a checkpoint, which any number of tasks may have taken. Gives their time, and
    /// whether they had ended, unless the checkpoint has nothing for this component.
    pub(super) fn restore(
        &mut self,
        from: &mut Snapshots,
        id: CheckpointId,
        generation: u64,
    ) -> Result<Option<(Time, bool)>> {
        from.begin(CheckpointId { generation, number: id.number + 1 })?;
        let heads = match self {
            Stage::Query(chain) => from
                .restore(chain, id)
                .with_context(|| format!("cannot restore checkpoint {id}"))?,
            Stage::Sink(_) | Stage::Staged(_) => {
                from.store.heads(id, &from.part.component, &from.plan)?
            }
        };
        let read = |(_, head): &(Part, Head)| BoltState::deserialize(&head.about);
        let states = heads.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        if let Stage::Sink(sink) = self {
            states.iter().try_for_each(|state| sink.recover(&state.prepared))?;
            sink.discard(generation)?;
        } else if let Stage::Staged(sink) = self {
            sink.restore(from, (id, generation), &heads)?;
        }
        let Some(processing_time) = states.iter().map(|it| it.processing_time).min() else {
            return Ok(None);
        };
        // The greatest watermark, so that no window that one of them closed is opened again.
        let watermark = states.iter().map(|it| it.watermark).fold(i64::MIN, i64::max);
        Ok(Some((Time { processing_time, watermark }, states.iter().all(|it| it.ended))))
    }
}
