//! `debezium-json`, `debezium-avro-confluent`, `canal-json` and `maxwell-json`.

use super::{Format, avro, json};
use crate::connector::Use;
use crate::format::changes::{METADATA, PRIMARY_KEY, has_metadata};
use crate::plan::bind::table::spelling::{Draft, Spelling};
use crate::plan::bind::table::translation::Translation;
use crate::plan::bind::table::{Origin, Table};
use crate::properties::strip_prefix;
use crate::syntax::ast::Name;
use crate::syntax::{Diagnostic, Result, unsupported};

const SCHEMA_INCLUDE: &str = "schema-include";

pub static DEBEZIUM_JSON: Format = Format {
    options: &[
        json::OPTIONS,
        &[
            // Each event shows whether it has a schema.
            Spelling::read(SCHEMA_INCLUDE),
            Spelling::same("decimal-handling-mode", "decimalHandlingMode").in_reading(),
        ],
    ],
    ..in_json("debezium-json", "DebeziumJsonSerDe")
};

pub static CANAL_JSON: Format = in_json("canal-json", "CanalJsonSerDe");
pub static MAXWELL_JSON: Format = in_json("maxwell-json", "MaxwellJsonSerDe");

pub static DEBEZIUM_AVRO: Format = Format {
    options: &[avro::REGISTRY],
    finish: |translation, draft| {
        avro::registry(translation, draft)?;
        finish(translation, draft)
    },
    changes: true,
    ..Format::new("debezium-avro-confluent", "DebeziumAvroSerDe")
};

const fn in_json(name: &'static str, serde: &'static str) -> Format {
    Format {
        options: &[json::OPTIONS],
        finish: |translation, draft| {
            json::finish(translation, draft)?;
            finish(translation, draft)
        },
        changes: true,
        ..Format::new(name, serde)
    }
}

/// The key of the envelope that a METADATA column reads, if it is not one of the connector's.
pub fn envelope_key<'a>(table: &Table, key: &'a Name) -> Option<&'a str> {
    let format = super::named(table.option("format").or(table.option("value.format"))?).ok()?;
    let own = strip_prefix(&key.text, "value.").filter(|_| format.changes);
    own.or(Some(&*key.text).filter(|key| has_metadata(format.serde, key)))
}

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    let (table, writes) = (translation.table, translation.used_as == Use::Sink);
    if !writes && !table.key.is_empty() {
        let key = table.key.iter().map(|place| table.fields[*place].column.name.as_str());
        draft.set(PRIMARY_KEY, Vec::from_iter(key).join(","));
    }
    if writes && draft.flag(SCHEMA_INCLUDE)? == Some(true) {
        let message = "'debezium-json' cannot be written with a schema";
        return Err(unsupported(draft.chosen_by.span, message)
            .help("leave out `schema-include`: events are read with or without one"));
    }
    for field in &table.fields {
        let Origin::Metadata { key, is_virtual } = &field.origin else { continue };
        match envelope_key(table, key) {
            Some(_) if writes && !is_virtual => {
                let message = format!("METADATA '{key}' cannot be written");
                return Err(unsupported(key.span, message)
                    .help("add VIRTUAL, which leaves the column out of an INSERT"));
            }
            _ if writes => continue,
            Some(item) => draft.set_from(key, &format!("{METADATA}{}", field.column.name), item),
            None => {}
        }
        if table.key.is_empty() {
            let message = format!(
                "a change may not have the `{}` of the row that it replaces, which would then stay",
                field.name
            );
            let help = format!("give `{}` a PRIMARY KEY", table.name);
            translation.remarks.push(Diagnostic::warning(field.name.span, message).help(help));
        }
    }
    Ok(())
}
