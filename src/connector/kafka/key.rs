//! A message's key that has a SerDe of its own.

use std::collections::BTreeMap;

use crate::code;
use crate::format::fit::find_column;
use crate::format::{self, Direction};
use crate::properties::{Configured, Review, Written, holds_secret};
use crate::value::Column;

pub const SERDE: &str = "key.serde";

/// What goes before each property of that SerDe.
pub const PREFIX: &str = "key.";

pub fn serde(connector: &Configured) -> Option<Configured> {
    let all = connector.properties.iter().filter(|(key, _)| *key != SERDE);
    let own =
        all.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.into(), value.clone())));
    Some(Configured { name: connector.get(SERDE)?.into(), properties: own.collect() })
}

/// The columns that the property `key` lists.
pub fn columns(list: &str, all: &[Column]) -> Result<Vec<usize>, String> {
    // A column's own name may have a comma in it.
    let one = find_column(all, list).map(|place| vec![place]);
    one.or_else(|_| list.split(',').map(|name| find_column(all, name)).collect())
}

/// Checks the SerDe as a SERDE clause is, and keeps what that works out, such as a schema.
pub fn check(review: &mut Review, direction: Direction, columns: &[Column]) {
    let Some(given) = serde(review.configured()) else {
        let mut keys = review.configured().properties.keys();
        if let Some(key) = keys.find(|key| key.starts_with(PREFIX)).cloned() {
            review.error(code::PROPERTY_MISSING, &key, format!("`{key}` needs `{SERDE}`"));
        } else if direction == Direction::Output && columns.len() > 1 {
            review
                .error(
                    code::PROPERTY_MISSING,
                    "key",
                    format!("a key of several columns needs `{SERDE}`"),
                )
                .help = Some(format!("add {SERDE} = \"JsonSerDe\""));
        }
        return;
    };
    if columns.is_empty() {
        review
            .error(code::PROPERTY_MISSING, SERDE, format!("`{SERDE}` needs columns for the key"))
            .help = Some("declare them with METADATA 'key'".into());
        return;
    }
    let properties = Vec::from_iter(given.properties);
    let written =
        Written { name: &given.name, properties: &properties, settings: &BTreeMap::new() };
    let (serde, problems) = format::configure(&written, direction, columns);
    for problem in problems {
        let property = problem.property.map(|index| &properties[index]);
        // The connector's own review has warned of a password.
        if problem.code.is_some() || !property.is_some_and(|(key, value)| holds_secret(key, value))
        {
            let key = property.map_or(SERDE.into(), |(key, _)| format!("{PREFIX}{key}"));
            let added = review.warn(&key, format!("for the key, {}", problem.message));
            (added.code, added.help) = (problem.code, problem.help);
        }
    }
    if format::avro::lacks_schema(&serde) {
        review.error(
            code::PROPERTY_MISSING,
            SERDE,
            format!("for the key, {}", format::avro::NO_SCHEMA),
        );
    } else if format::parquet::is_parquet(&serde) {
        review.error(code::UNSUPPORTED, SERDE, format::parquet::ONLY_FILES);
    }
    review.set(SERDE, serde.name);
    for (key, value) in serde.properties {
        review.set(&format!("{PREFIX}{key}"), value);
    }
}
