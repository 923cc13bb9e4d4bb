//! Users' own code.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{ComponentKind, Descriptor, SinkSpec, SourceSpec, Spec, describe, types_of};
use crate::properties::{Configured, parse_duration};
use crate::value::{Column, Type};

/// How long user code may take to answer, unless its `timeout` property says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The connectors that run a user's own spout and bolt.
pub const STORM_SPOUT: &str = "StormSpout";
pub const STORM_BOLT: &str = "StormBolt";
/// The input and output of a query that runs as a bolt of the user's topology.
pub const STORM_TUPLES: &str = "StormTuples";

/// Fails if an application that is to run by itself has such an input or output.
pub fn refuse_tuples(descriptor: &Descriptor) -> Result<()> {
    for component in descriptor.with_chained() {
        if let ComponentKind::Source { stream, spec: SourceSpec { connector, .. }, .. }
        | ComponentKind::Sink { stream, spec: SinkSpec { connector, .. } } = &component.kind
        {
            ensure!(
                connector.name != STORM_TUPLES,
                "{stream} is {STORM_TUPLES}, which only a CqlQueryBolt in a Java topology has. \
                 `stormcql test` can run the script without one"
            );
        }
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// A class or a command.
    pub code: Configured,
    /// For a class: the parameters of the `evaluate` method to call, as Java names them.
    pub method: Option<Vec<String>>,
    pub parameters: Vec<Type>,
    pub result: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserOperator {
    pub name: String,
    pub interface: Interface,
    /// A class or a command.
    pub code: Configured,
    pub input: Vec<Column>,
    pub output: Vec<Column>,
    /// The names of the streams that it reads and writes.
    pub source: String,
    pub target: String,
}

impl Spec for UserOperator {
    fn name(&self) -> &'static str {
        "UserOperator"
    }

    fn describe(&self, _: &[Vec<String>]) -> Vec<String> {
        vec![format!("USING OPERATOR {}: {}", self.name, describe::configured(&self.code))]
    }

    fn output(&self, _: &[Vec<Type>]) -> Vec<Type> {
        types_of(&self.output)
    }

    fn can_reject(&self) -> bool {
        true
    }
}

/// What a user's operator is written as.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interface {
    Multilang,
    StormBolt,
    StreamCql,
}

/// The paths that ADD JAR and ADD FILE gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Added {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jars: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

impl Added {
    pub fn is_empty(&self) -> bool {
        self.jars.is_empty() && self.files.is_empty()
    }
}

/// One of our own properties. The user's code gets every key as it was written.
pub fn property<'a>(code: &'a Configured, key: &str) -> Option<&'a str> {
    let mut properties = code.properties.iter();
    properties.find(|(written, _)| written.eq_ignore_ascii_case(key)).map(|(_, value)| &**value)
}

pub fn timeout(code: &Configured) -> Result<Duration> {
    let Some(text) = property(code, "timeout") else { return Ok(DEFAULT_TIMEOUT) };
    let timeout = parse_duration(text).filter(|time| !time.is_zero() && *time <= MAX_TIMEOUT);
    timeout.context("`timeout` must be a duration from 1 ms to a day, such as \"30 s\"")
}
