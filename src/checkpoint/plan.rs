//! What an application's checkpoints hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::CheckpointId;
use crate::compat::v1;
use crate::descriptor::{Component, ComponentKind, Descriptor, Tap, hides_parts};
use crate::settings::{
    ALLOW_PARTIAL_STATE, CHECKPOINT_FROM, CHECKPOINT_INTERVAL, CHECKPOINT_RETAIN, DROP_STATE,
};
use crate::state::StateSchema;

/// How one run takes checkpoints.
#[derive(Debug)]
pub struct Plan {
    pub run: String,
    pub interval: i64,
    pub retain: usize,
    /// Where the run starts, if not at the last complete checkpoint.
    pub from: Option<CheckpointId>,
    /// The components and states that take nothing over from an earlier run.
    pub dropped: Vec<String>,
    pub allows_partial_state: bool,
    pub components: BTreeMap<String, Stored>,
    pub spout_tasks: usize,
    /// The ids of the queries and outputs that run in their neighbours' tasks.
    pub(super) chained: Vec<String>,
    /// The components that version 1 described only in part.
    pub(super) shaped_in_part: BTreeMap<String, Component>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub tasks: usize,
    #[serde(default)]
    pub states: Vec<StateSchema>,
    /// What a sink's rows are staged for, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staging_target: Option<String>,
    /// What version 1 had in the place of `states`.
    #[serde(default, skip_serializing)]
    pub shape: serde_json::Value,
}

impl Stored {
    /// Whether it is of an output whose parts hold nothing, as all but those of files do.
    /// Staged rows are looked for apart. Version 1 does not name an output's connector.
    pub(super) fn is_empty_sink(&self) -> bool {
        let holds_nothing = |place: &String| !place.split(' ').next().is_some_and(hides_parts);
        match &self.states[..] {
            [it] => it.is_of_sink() && it.place.iter().all(holds_nothing),
            _ => v1::is_sink(&self.shape),
        }
    }
}

/// Describes a checkpoint whose parts are all there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub run: String,
    pub started_at: i64,
    pub completed_at: i64,
    pub bytes: u64,
    /// Those of its bytes that were written for earlier checkpoints.
    #[serde(default)]
    pub shared_bytes: u64,
    pub components: BTreeMap<String, Stored>,
    /// The state files that its parts name.
    #[serde(default)]
    pub files: BTreeSet<String>,
}

impl Plan {
    pub fn new(descriptor: &Descriptor, run: &str) -> Result<Plan> {
        let components = &descriptor.components;
        let stored = |component: &Component| Stored {
            tasks: component.parallelism,
            states: states(component),
            staging_target: descriptor.staging_target(component),
            shape: serde_json::Value::Null,
        };
        let sources = components.iter().filter(|c| c.is_source());
        let shaped_in_part = components.iter().filter(|c| v1::is_shaped_in_part(c));
        let dropped = descriptor.setting(DROP_STATE).unwrap_or_default();
        Ok(Plan {
            run: run.into(),
            interval: descriptor.millis(CHECKPOINT_INTERVAL).unwrap_or(0),
            retain: descriptor.number(CHECKPOINT_RETAIN).unwrap_or(1).max(1) as usize,
            from: descriptor.setting(CHECKPOINT_FROM).map(str::parse).transpose()?,
            dropped: dropped
                .split(',')
                .map(str::trim)
                .filter(|id| !id.is_empty())
                .map(Into::into)
                .collect(),
            allows_partial_state: descriptor.flag(ALLOW_PARTIAL_STATE),
            chained: descriptor.chained_ids().cloned().collect(),
            shaped_in_part: shaped_in_part.map(|c| (c.id.clone(), c.clone())).collect(),
            components: components.iter().map(|c| (c.id.clone(), stored(c))).collect(),
            spout_tasks: sources.map(|source| source.parallelism).sum(),
        })
    }

    /// Whether an input, a query or an output has this id, with or without state.
    pub fn has(&self, id: &str) -> bool {
        self.components.contains_key(id) || self.chained.iter().any(|it| it == id)
    }

    /// Whether `--drop-state` names one of a component's states.
    pub(super) fn drops(&self, component: &str, state: &StateSchema) -> bool {
        let owner = state.part.as_deref().unwrap_or(component);
        self.dropped.iter().any(|id| *id == state.uid || id == owner)
    }
}

fn states(component: &Component) -> Vec<StateSchema> {
    match &component.kind {
        ComponentKind::Source { spec, watermark, .. } => {
            let columns = component.columns_at(Tap::Source).unwrap_or_default();
            let time =
                watermark.and_then(|it| columns.get(it.column)).map(|it| it.name.to_lowercase());
            vec![StateSchema::of_source(&component.id, &spec.connector.name, time.as_deref())]
        }
        ComponentKind::Query {} => component.states().cloned().collect(),
        ComponentKind::Sink { spec, .. } => {
            let place = format!(
                "{} {}",
                spec.connector.name,
                spec.connector.get("path").unwrap_or_default()
            );
            vec![StateSchema::of_sink(&component.id, Some(place))]
        }
    }
}
