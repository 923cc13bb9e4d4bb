//! What a spout asks of the tasks downstream.

use anyhow::Result;

use super::{Spout, SpoutPort};
use crate::task::message::{Activity, Body};

impl Spout {
    pub(super) fn send_probe(&mut self, now: i64, port: &mut dyn SpoutPort) -> Result<()> {
        let (ids, ended) = (self.ids_for_all(), self.source != Activity::Running);
        let Some(alignment) = &mut self.alignment else { return Ok(()) };
        if ended {
            alignment.rewind();
        } else if alignment.due_at().is_some_and(|due| now >= due) {
            let watermark = alignment.probe(ids, now);
            self.send_to_all(Body::Probe(watermark), port)?;
        }
        Ok(())
    }

    pub(super) fn gate_due_at(&self) -> Option<i64> {
        self.gate
            .as_ref()?
            .due_at()
            .filter(|_| !self.failed && self.activity() == Activity::Running)
    }

    pub(super) fn ask_at_gate(&mut self, now: i64, port: &mut dyn SpoutPort) -> Result<()> {
        let (ids, is_due) = (self.ids_for_all(), self.gate_due_at().is_some_and(|due| now >= due));
        let Some(gate) = self.gate.as_mut().filter(|_| is_due) else { return Ok(()) };
        gate.0.ask(ids, now);
        self.send_to_all(Body::Loaded, port)
    }

    pub(super) fn ask_of_checkpoints(&mut self, now: i64, port: &mut dyn SpoutPort) -> Result<()> {
        let (ids, asked) =
            (self.ids_for_all(), self.coordinator.as_mut().and_then(|it| it.question()));
        let Some((body, question)) = asked.filter(|(_, it)| now >= it.due_at()) else {
            return Ok(());
        };
        question.ask(ids, now);
        let body = body.clone();
        self.send_to_all(body, port)
    }
}
