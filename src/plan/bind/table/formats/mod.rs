//! The values of `'format'`, and which of our SerDes each stands for.

mod avro;
pub mod changes;
mod csv;
mod json;
mod parquet;
mod protobuf;
mod raw;

use super::Takes;
use super::spelling::{Draft, Spelling};
use super::translation::Translation;
use crate::format;
use crate::syntax::ast::Name;
use crate::syntax::{Result, unsupported};

pub struct Format {
    name: &'static str,
    /// Empty where the table names one of ours itself.
    pub serde: &'static str,
    /// Their keys follow the format's name and a dot.
    pub options: &'static [&'static [Spelling]],
    /// Does what `options` cannot say.
    pub finish: fn(&mut Translation, &mut Draft) -> Result<()>,
    /// Its records are changes, rather than rows.
    pub changes: bool,
}

static ALL: &[&Format] = &[
    &avro::AVRO,
    &avro::CONFLUENT,
    &changes::CANAL_JSON,
    &changes::DEBEZIUM_AVRO,
    &changes::DEBEZIUM_JSON,
    &changes::MAXWELL_JSON,
    &csv::CSV,
    &json::JSON,
    &parquet::PARQUET,
    &protobuf::PROTOBUF,
    &raw::RAW,
];

static OURS: Format = Format::new("", "");

impl Format {
    const fn new(name: &'static str, serde: &'static str) -> Format {
        Format { name, serde, options: &[], finish: |_, _| Ok(()), changes: false }
    }
}

pub fn named(name: &Name) -> Result<&'static Format> {
    let is_ours = format::definitions().any(|it| it.is_named(name.text.trim()));
    let is_named = |it: &str| it.eq_ignore_ascii_case(name.text.trim());
    let found =
        ALL.iter().copied().find(|it| is_named(it.name) || it.changes && is_named(it.serde));
    found.or(is_ours.then_some(&OURS)).ok_or_else(|| {
        let names = Vec::from_iter(ALL.iter().map(|format| format.name));
        let help =
            format!("there are {}, and stormcql's own, such as RegexSerDe", names.join(", "));
        unsupported(name.span, format!("there is no format `{name}`"))
            .help(help)
            .suggest(&name.text, names.into_iter().chain(format::definitions().map(|it| it.name)))
    })
}

/// What a sink takes that writes each row as a record. With no format that we know, it takes
/// anything, so that the fault is found in its options and not in the query.
pub fn takes(format: Option<&Name>) -> Takes {
    match format.map(named) {
        Some(Ok(Format { changes: false, .. })) => Takes::Inserts,
        _ => Takes::Changes,
    }
}
