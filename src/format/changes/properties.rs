//! The properties of the SerDes of changes.

use super::rows::Layout;
use super::{Envelope, avro};
use crate::code;
use crate::format::avro::properties as plain_avro;
use crate::format::catalog::{self, COMMON, SerDe, WORDS};
use crate::format::{Direction, registry};
use crate::properties::{Configured, Definition, Kind, Property, Review, whole_match};
use crate::value::{Column, RowKind};

/// Before a column's name, it makes the property that says what of the envelope the column reads.
pub const METADATA: &str = "metadata.";

/// The key's columns, with commas. With one, an update need not say what it replaces.
pub const PRIMARY_KEY: &str = "primaryKey";

const CHANGES: &[Property] =
    &[Property::new(METADATA, Kind::Family), Property::new(PRIMARY_KEY, Kind::Text)];

const PATTERN: Kind = Kind::Checked(|pattern| whole_match(pattern).map(drop));
const FILTERS: &[Property] =
    &[Property::new("database.include", PATTERN), Property::new("table.include", PATTERN)];

pub static DEBEZIUM_JSON: SerDe = SerDe {
    definition: Definition {
        name: "DebeziumJsonSerDe",
        class: None,
        prefix: "serde.debeziumjsonserde.",
        properties: &[
            &[Property::new("decimalHandlingMode", Kind::Choice(&["precise", "string"]))],
            CHANGES,
            catalog::JSON_PROPERTIES,
            WORDS,
            COMMON,
        ],
    },
    check: |review, direction, columns| check_json(review, Envelope::Debezium, direction, columns),
};

pub static CANAL_JSON: SerDe = SerDe {
    definition: Definition {
        name: "CanalJsonSerDe",
        class: None,
        prefix: "serde.canaljsonserde.",
        properties: &[FILTERS, CHANGES, catalog::JSON_PROPERTIES, WORDS, COMMON],
    },
    check: |review, direction, columns| check_json(review, Envelope::Canal, direction, columns),
};

pub static MAXWELL_JSON: SerDe = SerDe {
    definition: Definition {
        name: "MaxwellJsonSerDe",
        class: None,
        prefix: "serde.maxwelljsonserde.",
        properties: &[FILTERS, CHANGES, catalog::JSON_PROPERTIES, WORDS, COMMON],
    },
    check: |review, direction, columns| check_json(review, Envelope::Maxwell, direction, columns),
};

pub static DEBEZIUM_AVRO: SerDe = SerDe {
    definition: Definition {
        name: "DebeziumAvroSerDe",
        class: None,
        prefix: "serde.debeziumavroserde.",
        properties: &[CHANGES, plain_avro::PROPERTIES, registry::PROPERTIES, COMMON],
    },
    check: |review, direction, columns| {
        if !review.values().is_set("registry.url") {
            review.error(
                code::PROPERTY_MISSING,
                "",
                "Debezium's Avro needs a schema registry's URL",
            );
        } else if let Some(rows) = row_columns(review, Envelope::Debezium, direction, columns) {
            (plain_avro::AVRO.check)(review, direction, &avro::envelope_columns(&rows));
        }
    },
};

/// Whether rows of these columns update, though the SerDe has no envelope to say how. A record then
/// replaces the row of its key, and one that has no value deletes it.
pub fn are_upserts(serde: &Configured, columns: &[Column]) -> bool {
    RowKind::ends(columns) && Envelope::of(&serde.name).is_none()
}

fn check_json(review: &mut Review, envelope: Envelope, direction: Direction, columns: &[Column]) {
    let spread = review.values().family("path.").find(|(_, path)| path.contains("[*]"));
    if let Some(key) = spread.map(|(name, _)| format!("path.{name}")) {
        review.error(code::UNSUPPORTED, &key, "a change is of one row, so no path can have [*]");
    } else if let Some(rows) = row_columns(review, envelope, direction, columns) {
        (catalog::JSON.check)(review, direction, &rows);
    }
}

/// The columns that are in the envelope's rows, unless there is an error.
fn row_columns(
    review: &mut Review,
    envelope: Envelope,
    direction: Direction,
    columns: &[Column],
) -> Option<Vec<Column>> {
    if direction == Direction::Input && !RowKind::ends(columns) {
        review.error(code::WRONG_ROLE, "", "its rows update, and a stream's only grow").help =
            Some("declare a table with CREATE TABLE, and name its 'format'".into());
        return None;
    }
    match Layout::new(envelope, &review.values(), columns) {
        Ok(layout) => Some(layout.pick(columns)),
        Err((key, why)) => {
            review.error(code::UNSUPPORTED, &key, why);
            None
        }
    }
}
