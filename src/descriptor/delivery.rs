//! Which outputs stage their rows in the checkpoint store, and publish them once it is complete.

use super::{Component, ComponentKind, Descriptor, OperatorKind, SinkSpec};
use crate::settings::checkpoint_uri;

pub const DELIVERY: &str = "delivery";
pub const AT_LEAST_ONCE: &str = "at-least-once";
pub const EXACTLY_ONCE: &str = "exactly-once";
pub const PROGRESS_TABLE: &str = "progressTable";

/// Whether an output of this connector keeps rows hidden in parts of its own, which checkpoints name.
pub fn hides_parts(connector: &str) -> bool {
    connector == "FileOutput"
}

impl SinkSpec {
    /// A user's bolt may have any property, with a meaning of its own.
    fn can_stage(&self) -> bool {
        matches!(&*self.connector.name, "KafkaOutput" | "RDBOutput")
    }

    pub fn is_exactly_once(&self) -> bool {
        let delivery = self.connector.get(DELIVERY).unwrap_or_default();
        self.can_stage() && delivery.trim().eq_ignore_ascii_case(EXACTLY_ONCE)
    }
}

impl Descriptor {
    /// An output that is to write exactly once, if there are no checkpoints to do that with.
    pub fn output_that_lacks_checkpoints(&self) -> Option<&Component> {
        let is_once = |it: &&Component| matches!(&it.kind, ComponentKind::Sink { spec, .. } if spec.is_exactly_once());
        let has_none = checkpoint_uri(&self.settings).is_none();
        self.with_chained().find(is_once).filter(|_| has_none)
    }

    /// Whether a sink gets the upserts of a query that updates, rather than rows that only grow.
    pub fn gets_updates(&self, sink: &Component) -> bool {
        let senders = sink.inputs.iter().filter_map(|edge| self.component(&edge.from));
        senders.flat_map(|it| &it.operators).any(|it| matches!(it.kind, OperatorKind::Upsert(_)))
    }

    /// Whether a sink shows its rows only once a checkpoint is complete. It then stores a part, for
    /// which it needs a task of its own. Any other has written its rows before a barrier passes.
    pub fn waits_for_checkpoints(&self, sink: &Component) -> bool {
        let ComponentKind::Sink { spec, .. } = &sink.kind else { return false };
        hides_parts(&spec.connector.name) || self.staging_target(sink).is_some()
    }

    /// What a component's rows are staged for, if they are. Checkpoints store this, and only an
    /// output with the same can publish those rows. A server's address may change, so it is left out.
    pub fn staging_target(&self, component: &Component) -> Option<String> {
        let ComponentKind::Sink { spec, .. } = &component.kind else { return None };
        let property = |key| spec.connector.get(key).map(str::trim);
        let columns = spec.columns.iter().map(|it| format!("{} {}", it.name, it.ty));
        let columns = Vec::from_iter(columns).join(", ");
        let place = match property("topic") {
            Some(topic) => format!("topic {topic}"),
            None => format!("table {}", property("table")?),
        };
        match (spec.is_exactly_once(), property(PROGRESS_TABLE)) {
            (false, _) => (spec.can_stage() && self.gets_updates(component))
                .then(|| format!("{place} ({columns}), at least once")),
            // Its records are the messages themselves.
            (true, _) if property("topic").is_some() => Some(format!("{place}, exactly once")),
            (true, None) => Some(format!("{place} ({columns}), exactly once")),
            (true, Some(table)) => Some(format!("{place} ({columns}), exactly once by {table}")),
        }
    }
}
