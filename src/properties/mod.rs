//! The properties of connectors and SerDes: which exist, and reading their values.

mod conceal;
mod env;
mod review;
mod secrets;
mod table;
#[cfg(test)]
mod tests;
mod units;
mod values;

use std::collections::BTreeMap;

use anyhow::Context;
use serde::{Deserialize, Serialize};

pub use conceal::{conceal_env, concealed};
pub use env::{env_references, fill_env};
pub use review::{Review, nearest, unknown_name};
pub use secrets::{holds_secret, mask};
pub use table::{Definition, Kind, Property, strip_prefix, whole_match};
pub use units::{parse_duration, parse_size};
pub use values::Values;

/// A connector or SerDe with its properties, as a descriptor stores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Configured {
    /// As the manual spells it, such as `KafkaInput`.
    pub name: String,
    /// By short key, as the manual spells it. `${env:…}` is still a reference here.
    pub properties: BTreeMap<String, String>,
}

impl Configured {
    pub fn new(name: &str, properties: &[(&str, &str)]) -> Configured {
        let properties = properties.iter().map(|&(key, value)| (key.into(), value.into()));
        Configured { name: name.into(), properties: properties.collect() }
    }

    /// The value as it was written. `Values` knows the defaults and the types.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str)
    }

    /// A copy with each `${env:NAME}` and `${env:NAME:-default}` filled in.
    pub fn with_env(&self, env: &BTreeMap<String, String>) -> anyhow::Result<Configured> {
        let mut filled = self.clone();
        for (key, value) in &mut filled.properties {
            *value = fill_env(value, env).with_context(|| format!("`{key}` of {}", self.name))?;
        }
        Ok(filled)
    }

    /// A copy that is safe to show: literal passwords are masked.
    pub fn masked(&self) -> Configured {
        let properties = self.properties.iter().map(|(key, value)| (key.clone(), mask(key, value)));
        Configured { name: self.name.clone(), properties: properties.collect() }
    }
}

/// What a script wrote after SERDE, SOURCE or SINK, with `${conf:…}` and `${system:…}` filled in.
pub struct Written<'a> {
    /// A short name or a StreamCQL class name, in any letter case.
    pub name: &'a str,
    pub properties: &'a [(String, String)],
    /// The settings in force, by lower-case key. A long key among them is a default.
    pub settings: &'a BTreeMap<String, String>,
}

/// Something wrong with what was written.
#[derive(Debug, PartialEq)]
pub struct Problem {
    /// StreamCQL's error code, or none for a warning.
    pub code: Option<u16>,
    /// The index of the written property at fault, or none for the name.
    pub property: Option<usize>,
    pub message: String,
    pub help: Option<String>,
}
