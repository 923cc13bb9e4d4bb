//! The properties of AvroSerDe.

use std::io::Read;

use anyhow::{Result, anyhow};

use super::container::CODECS;
use super::derive::derive;
use super::encode::filled_shape;
use super::schema::Layout;
use crate::code;
use crate::format::registry::{self, Registry};
use crate::format::{COMMON, Direction, SerDe, scales};
use crate::properties::{Configured, Definition, Kind, Property, Review, Values};
use crate::value::Column;

const MAX_SCHEMA_BYTES: u64 = 4 << 20;

pub const PROPERTIES: &[Property] = &[
    Property::new("schemaFile", Kind::Text),
    Property::new("schema", Kind::Text),
    Property::new("codec", Kind::Choice(CODECS)),
    Property::new("schemaStyle", Kind::Choice(&["flink", "flink-local"])),
    Property::new("notNull", Kind::Text),
];

pub static AVRO: SerDe = SerDe {
    definition: Definition {
        name: "AvroSerDe",
        class: Some("serde.AvroSerDe"),
        prefix: "serde.avroserde.",
        properties: &[PROPERTIES, registry::PROPERTIES, COMMON],
    },
    check,
};

fn check(review: &mut Review, direction: Direction, columns: &[Column]) {
    let file = review.values().is_set("schemaFile");
    let given = file || review.values().is_set("schema");
    match review.values().text("schemaFile").map(read_schema) {
        // The descriptor carries the schema, so that no worker needs the file.
        Some(Ok(text)) => review.set("schema", text),
        Some(Err(error)) => _ = review.error(code::FILE_NOT_FOUND, "schemaFile", error.to_string()),
        None => {}
    }
    let text = match review.values().text("schema") {
        Some(text) => Ok(text.to_string()),
        None if !given && direction == Direction::Output => {
            for (name, _) in scales::of(columns).iter().filter(|(_, scale)| scale.is_none()) {
                scales::warn_of_none(review, name, "an Avro string");
            }
            derive(&review.values(), columns)
        }
        // As in Flink, a bare record has the schema that its reader's columns make.
        None if !given
            && review.values().is_set("schemaStyle")
            && !review.values().is_set("registry.url") =>
        {
            derive(&review.values(), columns).inspect(|text| review.set("schema", text.clone()))
        }
        None => return,
    };
    let key = if file { "schemaFile" } else { "schema" };
    let checked = text.and_then(|text| Layout::parse(&text, &[])).and_then(|layout| {
        if direction == Direction::Output {
            return match layout.unmatched_fields(columns).first() {
                Some(name) => Err(format!("it has no field for column `{name}`")),
                None if columns.is_empty() => Ok(()),
                None => filled_shape(&layout, columns).map(drop),
            };
        }
        for name in layout.unmatched(columns) {
            review.warn(key, format!("the Avro schema has no field for column `{name}`"));
        }
        Ok(())
    });
    if let Err(why) = checked {
        review.error(code::PROPERTY_TYPE, key, format!("the Avro schema cannot be used: {why}"));
    }
}

fn read_schema(path: &str) -> Result<String> {
    let read = || {
        let file = std::fs::File::open(path)?.take(MAX_SCHEMA_BYTES + 1);
        let mut text = String::new();
        encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text)?;
        anyhow::ensure!(text.len() as u64 <= MAX_SCHEMA_BYTES, "it is over 4 MiB");
        Ok(text.trim_start_matches('\u{feff}').to_string())
    };
    read().map_err(|error: anyhow::Error| anyhow!("cannot read the Avro schema {path}: {error}"))
}

pub fn is_avro(serde: &Configured) -> bool {
    serde.name == AVRO.definition.name
}

/// Whether it could only do for a container file, which has its schema in it.
pub fn lacks_schema(serde: &Configured) -> bool {
    is_avro(serde)
        && ["schema", "schemaFile", "registry.url", "schemaStyle"]
            .iter()
            .all(|key| serde.get(key).is_none())
}

pub(super) struct Settings {
    /// The user's schema, as text and parsed.
    pub schema: Option<(String, Layout)>,
    pub registry: Option<Registry>,
    pub subject: Option<String>,
}

impl Settings {
    pub fn of(values: &Values) -> Result<Settings> {
        let text = match values.text("schema") {
            Some(text) => Some(text.to_string()),
            None => values.text("schemaFile").map(read_schema).transpose()?,
        };
        let layout = text.as_ref().map(|text| Layout::parse(text, &[])).transpose();
        let layout = layout.map_err(|why| anyhow!("the Avro schema cannot be used: {why}"))?;
        Ok(Settings {
            schema: text.zip(layout),
            registry: Registry::of(values)?,
            subject: values.text("registry.subject").map(String::from),
        })
    }
}
