//! What a worker reports of its task. The shim passes it on whole, and `status` adds it up.

use std::borrow::Cow;
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::Totals;
use crate::descriptor::{Component, OperatorSpec};
use crate::operator::{Operator, Waiting};
use crate::outage::Absence;

const REJECTS_KEPT: usize = 3;

/// One task's figures, or a component's. What is not known is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    /// Counts are since the task's process started.
    pub rows_in: Option<i64>,
    pub rows_out: Option<i64>,
    pub rejected: Option<i64>,
    /// The shim counts these.
    pub restarts: Option<i64>,
    pub state_bytes: Option<i64>,
    /// Of the state that is past its budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_disk_bytes: Option<i64>,
    pub source_lag: Option<i64>,
    pub watermark: Option<i64>,
    pub watermark_lag_ms: Option<i64>,
    /// The input that holds the watermark back.
    pub held_by: Option<String>,
    pub checkpoint_age_ms: Option<i64>,
    /// Of the whole checkpoint, which each source task reports.
    pub checkpoint_bytes: Option<i64>,
    pub checkpoint_duration_ms: Option<i64>,
    /// Why checkpoints do not complete.
    pub checkpoint_timeout: Option<String>,
    /// How long ago a source last heard that its rows had passed the sinks.
    pub acked_age_ms: Option<i64>,
    pub outages: Vec<Absence>,
    pub last_rejects: Vec<String>,
    pub operators: Vec<OperatorFigures>,
}

/// One operator's figures, in one task or in all of its component's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OperatorFigures {
    pub name: String,
    /// The start of what `explain` says of it.
    pub summary: String,
    /// The operator that it stands under in its component's tree, by its place in this list.
    pub parent: Option<usize>,
    /// For each of its inputs.
    pub rows_in: Vec<u64>,
    pub rows_out: u64,
    pub state_bytes: u64,
    pub peak_state_bytes: u64,
    pub disk_bytes: u64,
    pub peak_disk_bytes: u64,
    pub watermark: Option<i64>,
    /// It has results that only a later watermark lets out.
    pub awaits_watermark: bool,
    /// The clause that has seen rows, and let none pass.
    pub dropped_all: Option<Cow<'static, str>>,
}

impl OperatorFigures {
    /// For each of a component's operators, before any row.
    pub(super) fn blank(component: &Component) -> Vec<OperatorFigures> {
        let blank = |operator: &OperatorSpec| OperatorFigures {
            summary: component.summary_of(operator),
            name: operator.kind.name().into(),
            parent: operator.parent(),
            rows_in: vec![0; operator.inputs.len()],
            ..OperatorFigures::default()
        };
        component.operators.iter().map(blank).collect()
    }

    /// Takes in what the operator knows of itself.
    pub(super) fn observe(&mut self, operator: &dyn Operator, watermark: i64) {
        self.state_bytes = operator.state_bytes() as u64;
        self.peak_state_bytes = self.peak_state_bytes.max(self.state_bytes);
        self.disk_bytes = operator.disk_bytes();
        self.peak_disk_bytes = self.peak_disk_bytes.max(self.disk_bytes);
        self.watermark = Some(watermark).filter(|time| *time != i64::MIN);
        self.awaits_watermark = operator.waiting() == Waiting::ToEmit;
        self.dropped_all = operator.dropped_all().map(Cow::Borrowed);
    }

    /// Becomes a copy of a later state of itself, without allocating.
    pub(super) fn update(&mut self, later: &OperatorFigures) {
        let (name, summary, mut rows_in) =
            (take(&mut self.name), take(&mut self.summary), take(&mut self.rows_in));
        rows_in.clone_from(&later.rows_in);
        *self = OperatorFigures {
            name,
            summary,
            rows_in,
            dropped_all: later.dropped_all.clone(),
            ..*later
        };
    }

    /// Takes in the same operator of another task.
    fn add(&mut self, other: &OperatorFigures) {
        // A task that has had no rows has no say in whether a clause lets any pass.
        if self.rows_in.iter().all(|rows| *rows == 0)
            || other.rows_in.iter().any(|rows| *rows > 0) && other.dropped_all.is_none()
        {
            self.dropped_all.clone_from(&other.dropped_all);
        }
        self.rows_in.iter_mut().zip(&other.rows_in).for_each(|(sum, part)| *sum += part);
        self.rows_out += other.rows_out;
        self.state_bytes += other.state_bytes;
        self.peak_state_bytes += other.peak_state_bytes;
        self.disk_bytes += other.disk_bytes;
        self.peak_disk_bytes += other.peak_disk_bytes;
        self.watermark = self.watermark.min(other.watermark);
        self.awaits_watermark |= other.awaits_watermark;
    }
}

impl Figures {
    pub fn of(totals: Totals, now: i64) -> Figures {
        let age = |time: Option<i64>| time.map(|time| now.saturating_sub(time));
        let signed = |count: u64| i64::try_from(count).ok();
        let spilled = totals.operators.iter().filter(|it| it.peak_disk_bytes > 0);
        Figures {
            rows_in: signed(totals.rows_in),
            rows_out: signed(totals.rows_out),
            rejected: signed(totals.rejected),
            state_bytes: signed(totals.state_bytes),
            state_disk_bytes: spilled.map(|it| it.disk_bytes).reduce(|a, b| a + b).and_then(signed),
            source_lag: totals.source_lag.and_then(signed),
            watermark: totals.watermark,
            watermark_lag_ms: age(totals.watermark),
            held_by: totals.held_by,
            checkpoint_age_ms: age(totals.checkpoint_at),
            checkpoint_bytes: totals.checkpoint_bytes.and_then(signed),
            checkpoint_duration_ms: totals.checkpoint_duration_ms,
            checkpoint_timeout: totals.checkpoint_timeout,
            last_rejects: totals.last_rejects,
            operators: totals.operators,
            ..Figures::default()
        }
    }

    /// Moves the ages on by the time that has passed since the report was made.
    pub fn age_by(&mut self, millis: i64) {
        let ages =
            [&mut self.watermark_lag_ms, &mut self.checkpoint_age_ms, &mut self.acked_age_ms];
        ages.into_iter().flatten().for_each(|age| *age = age.saturating_add(millis));
    }

    /// Takes in another task of the component. Counts add up; lags and ages are the worst task's.
    pub fn add(&mut self, other: &Figures) {
        // A task that has no watermark yet is the furthest behind.
        let behind =
            |it: &Figures| it.held_by.as_ref().map(|_| it.watermark_lag_ms.unwrap_or(i64::MAX));
        if behind(other) > behind(self) {
            self.held_by = other.held_by.clone();
        }
        self.watermark = self.watermark.into_iter().chain(other.watermark).min();
        for (sum, part) in [
            (&mut self.rows_in, other.rows_in),
            (&mut self.rows_out, other.rows_out),
            (&mut self.rejected, other.rejected),
            (&mut self.restarts, other.restarts),
            (&mut self.state_bytes, other.state_bytes),
            (&mut self.state_disk_bytes, other.state_disk_bytes),
            (&mut self.source_lag, other.source_lag),
        ] {
            *sum = sum.iter().copied().chain(part).reduce(i64::saturating_add);
        }
        for (peak, part) in [
            (&mut self.watermark_lag_ms, other.watermark_lag_ms),
            (&mut self.checkpoint_age_ms, other.checkpoint_age_ms),
            (&mut self.checkpoint_bytes, other.checkpoint_bytes),
            (&mut self.checkpoint_duration_ms, other.checkpoint_duration_ms),
            (&mut self.acked_age_ms, other.acked_age_ms),
        ] {
            *peak = part.max(*peak);
        }
        if self.checkpoint_timeout.is_none() {
            self.checkpoint_timeout = other.checkpoint_timeout.clone();
        }
        for outage in &other.outages {
            if self.outages.iter().all(|known| known.server != outage.server) {
                self.outages.push(outage.clone());
            }
        }
        self.operators.iter_mut().zip(&other.operators).for_each(|(sum, part)| sum.add(part));
        self.operators.extend(other.operators.iter().skip(self.operators.len()).cloned());
        self.last_rejects.extend_from_slice(&other.last_rejects);
        self.last_rejects.drain(..self.last_rejects.len().saturating_sub(REJECTS_KEPT));
    }
}
