//! `kafka`: KafkaInput and KafkaOutput.

use super::{Connector, GUARANTEE, Metadata, guarantee};
use crate::connector::Use;
use crate::plan::bind::table::spelling::{Draft, Spelling, must_be};
use crate::plan::bind::table::translation::Translation;
use crate::plan::bind::table::{Takes, formats};
use crate::syntax::ast::{Name, Property};
use crate::syntax::{Diagnostic, Result, unsupported};
use crate::value::{Column, Type};

const STARTUP: &str = "scan.startup.mode";
const BOUNDED: &str = "scan.bounded.mode";
const GUARANTEES: [&str; 2] = [GUARANTEE, "sink.semantic"];
const INCLUDE: &str = "value.fields-include";

/// Those that `upsert-kafka` has too.
pub const SHARED: &[Spelling] = &[
    Spelling::converted("topic", "topic", |topics| Ok(topics.replace(';', ","))),
    Spelling::same("topic-pattern", "topicPattern").in_scans(),
    Spelling::same("properties.bootstrap.servers", "brokers"),
    Spelling::same("properties.group.id", "groupId").in_scans(),
    Spelling::same("properties.", "kafka."),
    Spelling::read("key.format"),
    Spelling::read("key.fields-prefix"),
    Spelling::read("value.format"),
    Spelling::read(INCLUDE),
    Spelling::read(BOUNDED).in_scans(),
    Spelling::read("scan.bounded.timestamp-millis"),
    Spelling::read("scan.bounded.specific-offsets"),
    Spelling::tuning("scan.topic-partition-discovery.interval").in_scans(),
    Spelling::read(GUARANTEES[0]).in_writing(),
    Spelling::read(GUARANTEES[1]).in_writing(),
    Spelling::same("sink.transactional-id-prefix", "transactionalIdPrefix").in_writing(),
    Spelling::tuning("sink.transaction-naming-strategy").in_writing(),
];

const OPTIONS: &[Spelling] = &[
    Spelling::read("format"),
    Spelling::read("key.fields"),
    Spelling::read(STARTUP),
    Spelling::read("scan.startup.timestamp-millis"),
    Spelling::read("scan.startup.specific-offsets"),
    Spelling::read("sink.partitioner").in_writing(),
];

pub const METADATA: &[Metadata] = &[
    Metadata::new("topic", || Type::String.into()),
    Metadata::new("partition", || Type::Int.into()),
    Metadata::new("offset", || Type::Long.into()),
    Metadata::new("headers", || Type::map(Type::String, Type::Bytes).into()).writable(),
    Metadata::new("leader-epoch", || Type::Int.into()),
    Metadata::new("timestamp", || Column::instant(3)).writable(),
    Metadata::new("timestamp-type", || Type::String.into()),
];

pub static KAFKA: Connector = Connector {
    source: Some("KafkaInput"),
    sink: Some("KafkaOutput"),
    options: &[SHARED, OPTIONS],
    metadata: METADATA,
    finish,
    takes: |table| formats::takes(table.option("format").or(table.option("value.format"))),
    ..Connector::named("kafka")
};

fn refuse(at: &Name, message: impl Into<String>) -> Diagnostic {
    unsupported(at.span, message)
}

fn finish(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    let (format, prefix) = match (draft.option("format"), draft.option("value.format")) {
        (Some(_), Some(second)) => {
            return Err(refuse(&second.key, "give either `format` or `value.format`"));
        }
        (Some(format), None) => (format, ""),
        (None, Some(format)) => (format, "value."),
        (None, None) => return Err(translation.missing(draft, "format")),
    };
    translation.serde = Some(translation.format(&format.value, prefix)?);
    let table = translation.table;
    let fields = match (draft.option("key.format"), draft.option("key.fields")) {
        (Some(_), None) => return Err(translation.missing(draft, "key.fields")),
        (None, Some(_)) => return Err(translation.missing(draft, "key.format")),
        (_, fields) => fields.map(|it| it.value),
    };
    let names = fields.iter().flat_map(|list| {
        list.text.split(';').map(|name| Name { text: name.trim().into(), span: list.span })
    });
    let key_fields = names.map(|name| table.find(&name)).collect::<Result<Vec<_>>>()?;
    key(translation, draft, &key_fields)?;
    if !table.key.is_empty() && !translation.changes {
        let message =
            format!("`{}` only grows, so nothing keeps its PRIMARY KEY unique", table.name);
        let help = "use 'connector' = 'upsert-kafka' or a format of changes, or remove the key";
        return Err(refuse(&format.value, message).help(help));
    }
    connect(translation, draft)?;
    match translation.used_as {
        Use::Sink => partitioner(translation, draft, !key_fields.is_empty()),
        _ => {
            draft.set("skipTombstones", "true");
            start(translation, draft)
        }
    }
}

/// Does what the `SHARED` options ask, but for the formats.
pub fn connect(translation: &mut Translation, draft: &mut Draft) -> Result<()> {
    if draft.get("topicPattern").is_none() {
        translation.require(draft, "topic", "topic")?;
    }
    translation.require(draft, "properties.bootstrap.servers", "brokers")?;
    GUARANTEES.into_iter().rev().try_for_each(|key| guarantee(draft, key))?;
    let modes = ["unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets"];
    match (draft.choice(BOUNDED, &modes)?, draft.option(BOUNDED)) {
        (Some("unbounded"), _) | (_, None) => return Ok(()),
        (Some("timestamp"), _) => {
            copy(translation, draft, "scan.bounded.timestamp-millis", "endTime")?
        }
        (Some("specific-offsets"), _) => {
            copy(translation, draft, "scan.bounded.specific-offsets", "endOffsets")?
        }
        (Some("group-offsets"), Some(option)) => {
            let error =
                refuse(&option.value, format!("`{BOUNDED}` cannot be 'group-offsets' here"));
            return Err(error.help("give those offsets as 'specific-offsets'"));
        }
        _ => {}
    }
    draft.set("bounded", "true");
    Ok(())
}

/// Gives our property the value of an option that must be there.
fn copy(translation: &Translation, draft: &mut Draft, key: &str, ours: &str) -> Result<()> {
    let option = draft.option(key).ok_or_else(|| translation.missing(draft, key))?;
    draft.set_from(&option.key, ours, option.value.text);
    Ok(())
}

fn start(translation: &Translation, draft: &mut Draft) -> Result<()> {
    let modes =
        ["group-offsets", "earliest-offset", "latest-offset", "timestamp", "specific-offsets"];
    match draft.choice(STARTUP, &modes)? {
        Some("earliest-offset") => draft.set("startFrom", "earliest"),
        Some("latest-offset") => draft.set("startFrom", "latest"),
        Some("timestamp") => {
            copy(translation, draft, "scan.startup.timestamp-millis", "startFrom")?
        }
        Some("specific-offsets") => {
            copy(translation, draft, "scan.startup.specific-offsets", "startOffsets")?;
            draft.set("fromBeginning", "true");
        }
        // Where the group has no offset Flink fails, unless it is told where to start.
        _ if draft.get("kafka.auto.offset.reset").is_none() => draft.set("fromBeginning", "true"),
        _ => {}
    }
    Ok(())
}

/// Puts these of the table's columns into the message's key.
pub fn key(translation: &mut Translation, draft: &mut Draft, fields: &[usize]) -> Result<()> {
    let Some(format) = draft.option("key.format") else { return Ok(()) };
    let table = translation.table;
    if let Some(field) = fields.iter().map(|it| &table.fields[*it]).find(|it| !it.is_physical()) {
        return Err(refuse(
            &field.name,
            "a message's key cannot have a computed or METADATA column",
        ));
    } else if formats::named(&format.value)?.changes {
        return Err(must_be(&format, "a format of plain rows"));
    }
    let serde = translation.format(&format.value, "key.")?;
    let is_upserts = table.takes() == Takes::Upserts;
    let is_apart = draft.choice(INCLUDE, &["ALL", "EXCEPT_KEY"])? == Some("EXCEPT_KEY");
    let prefix = draft.option("key.fields-prefix").filter(|it| !it.value.text.is_empty());
    if let Some(Property { key, .. }) = prefix.as_ref().filter(|_| !is_apart) {
        return Err(refuse(key, format!("`{key}` needs '{INCLUDE}' = 'EXCEPT_KEY'")));
    } else if !is_apart && translation.used_as != Use::Sink && !is_upserts {
        // The value has every column, and as in Flink it is the value's that count. Only a tombstone
        // needs the key.
        return Ok(());
    }
    draft.set_from(&format.key, "key.serde", serde.name.clone());
    draft.embed("key.", serde);
    if !is_apart {
        draft.set("key", table.list(fields));
        return Ok(());
    }
    // The key's record has its columns in the order of `fields`.
    let is_key = |field: Option<usize>| field.is_some_and(|field| fields.contains(&field));
    let mut keys =
        Vec::from_iter(translation.carried.iter().filter(|it| is_key(it.field)).cloned());
    keys.sort_by_key(|it| fields.iter().position(|field| Some(*field) == it.field));
    for (carried, mut key) in translation.carried.iter_mut().filter(|it| is_key(it.field)).zip(keys)
    {
        if let Some(Property { value: prefix, .. }) = &prefix {
            let name = &key.column.name;
            let fault =
                || refuse(prefix, format!("the key's column `{name}` does not start with this"));
            key.column.name = name.strip_prefix(&prefix.text).ok_or_else(fault)?.into();
        }
        key.item = Some("key".into());
        *carried = key;
    }
    Ok(())
}

/// A keyed row goes where Java's producer would put it, and any other to any partition.
fn partitioner(translation: &mut Translation, draft: &Draft, has_key: bool) -> Result<()> {
    let Some(option) = draft.option("sink.partitioner") else { return Ok(()) };
    match draft.choice("sink.partitioner", &["default", "round-robin", "fixed"])? {
        Some("fixed") => {
            let help = if has_key {
                "rows go to their key's partition"
            } else {
                "rows go to any partition, so give them a key to keep their order"
            };
            let message = "`sink.partitioner` is ignored";
            translation.remarks.push(Diagnostic::warning(option.key.span, message).help(help));
            Ok(())
        }
        _ => Ok(()),
    }
}
