//! The descriptor: a compiled application, as the shim and the workers read it.
//!
//! Its JSON is a released format. Durations are in milliseconds.

mod component;
mod delivery;
mod describe;
mod explain;
mod json;
mod operators;
pub mod user;
mod validate;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::properties::{env_references, mask, parse_duration, parse_size};
use crate::settings;

pub use component::*;
pub use delivery::{AT_LEAST_ONCE, DELIVERY, EXACTLY_ONCE, PROGRESS_TABLE, hides_parts};
pub use describe::tree;
pub use explain::Picture;
pub use json::{read_json, version_of};
pub use operators::*;
pub use validate::{check_source, fills};

/// The version of the descriptor's format.
pub const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    pub version: u32,
    pub name: String,
    /// The settings in force, as text. Keys are in lower case, but for what follows `topology.`.
    pub settings: BTreeMap<String, String>,
    /// The variables that `${env:…}` names, and whether each must be set, having no default.
    pub env: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "user::Added::is_empty")]
    pub added: user::Added,
    /// The ids of the SELECTs that run in their neighbours' tasks, and so are no components.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chained_queries: Vec<String>,
    /// Of a script that reads StormTuples: its inputs, and the tables that could be, in lower case.
    /// One that no query reads has no component, and a bolt must not give its tuples to another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declared_inputs: Vec<String>,
    /// Each comes after those that it reads.
    pub components: Vec<Component>,
}

impl Descriptor {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a descriptor is plain data")
    }

    /// A copy that is safe to show: literal passwords are masked.
    pub fn masked(&self) -> Descriptor {
        let mut copy = self.clone();
        copy.settings.iter_mut().for_each(|(key, value)| *value = mask(key, value));
        for component in &mut copy.components {
            component.each_configured(&mut |it| *it = it.masked());
        }
        copy
    }

    /// Fills `env` from the settings and properties.
    pub fn list_env_references(&mut self) {
        let mut references: Vec<_> =
            self.settings.values().flat_map(|value| env_references(value)).collect();
        for component in &mut self.components {
            component.each_configured(&mut |it| {
                references.extend(it.properties.values().flat_map(|value| env_references(value)));
            });
        }
        self.env.clear();
        for (name, has_default) in references {
            *self.env.entry(name).or_default() |= !has_default;
        }
    }

    /// The value that a key, in any letter case, was given.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(&settings::normal_key(key)).map(String::as_str)
    }

    /// This and the next three read a key of `settings::KNOWN`, whose value has been checked, or
    /// else its default.
    pub fn flag(&self, key: &str) -> bool {
        self.or_default(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.or_default(key)?.parse().ok()
    }

    pub fn duration(&self, key: &str) -> Option<Duration> {
        parse_duration(self.or_default(key)?)
    }

    pub fn millis(&self, key: &str) -> Option<i64> {
        self.duration(key).map(|duration| duration.as_millis().try_into().unwrap_or(i64::MAX))
    }

    /// In bytes.
    pub fn size(&self, key: &str) -> Option<u64> {
        parse_size(self.or_default(key)?)
    }

    fn or_default(&self, key: &str) -> Option<&str> {
        self.setting(key).or_else(|| settings::default(key)).map(str::trim)
    }

    pub fn component(&self, id: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.id == id)
    }

    /// Every component, also those that run inside another.
    pub fn with_chained(&self) -> impl Iterator<Item = &Component> {
        self.components.iter().flat_map(|it| std::iter::once(it).chain(&it.chained))
    }

    /// The ids of the queries and sinks that have no tasks of their own.
    pub fn chained_ids(&self) -> impl Iterator<Item = &String> {
        let sinks = self.components.iter().flat_map(|it| &it.chained);
        self.chained_queries.iter().chain(sinks.map(|sink| &sink.id))
    }

    /// The output streams, by name.
    pub fn sinks(&self) -> impl Iterator<Item = (&str, &SinkSpec)> {
        self.with_chained().filter_map(|component| match &component.kind {
            ComponentKind::Sink { stream, spec } => Some((stream.as_str(), spec)),
            _ => None,
        })
    }

    /// The edges that leave a component, each with its receiver.
    pub fn outputs<'a>(&'a self, id: &'a str) -> impl Iterator<Item = (&'a Edge, &'a Component)> {
        self.components.iter().flat_map(move |receiver| {
            let edges = receiver.inputs.iter().filter(move |edge| edge.from == id);
            edges.map(move |edge| (edge, receiver))
        })
    }
}
