//! Turns a row into a Kafka message: its key, value, timestamp and headers.

use anyhow::{Error, Result};

use super::key;
use super::records::{Headers, Record};
use crate::connector::SinkSpec;
use crate::format::{self, Encoder, Side, registry};
use crate::properties::{Configured, Values};
use crate::value::{Column, RowKind, Type, Value, Zone, json};

/// Before a column's place, it makes the property that holds what its METADATA says.
pub const METADATA: &str = "metadata.";

/// Whether an output has columns that are not in its SerDe's records.
pub fn has_metadata(connector: &Configured) -> bool {
    connector.name == super::properties::OUTPUT.definition.name
        && connector.properties.keys().any(|key| key.starts_with(METADATA))
}

/// Whether more than the value's SerDe relies on the types that an output declares.
pub fn has_typed_parts(connector: &Configured) -> bool {
    has_metadata(connector) || connector.get(key::SERDE).is_some()
}

/// That of METADATA 'headers'.
pub fn headers_type() -> Type {
    Type::map(Type::String, Type::Bytes)
}

/// The columns that are in an output's keys.
pub fn key_columns(spec: &SinkSpec) -> Option<Vec<usize>> {
    let values = super::properties::OUTPUT.definition.known(&spec.connector);
    Parts::new(values, &spec.connector, &spec.columns).ok().map(|parts| parts.key)
}

/// Which columns go where in a message.
#[derive(Default)]
pub struct Parts {
    pub key: Vec<usize>,
    value: Vec<usize>,
    timestamp: Option<usize>,
    headers: Vec<(String, usize)>,
    /// The columns that are maps of headers.
    header_maps: Vec<usize>,
}

impl Parts {
    /// The error starts with the property at fault.
    pub fn new(
        values: Values,
        connector: &Configured,
        columns: &[Column],
    ) -> Result<Parts, (String, String)> {
        let mut parts = Parts::default();
        for (place, Column { name, ty, .. }) in columns.iter().enumerate() {
            let property = format!("{METADATA}{place}");
            let Some(item) = connector.get(&property) else {
                parts.value.push(place);
                continue;
            };
            let refuse = |why: String| Err((property, why));
            match item.to_ascii_lowercase().as_str() {
                "key" if values.is_set("key") => {
                    return refuse("give either the property `key` or METADATA 'key'".into());
                }
                "key" => parts.key.push(place),
                "timestamp" if !matches!(ty, Type::Timestamp | Type::Long) => {
                    return refuse(format!(
                        "METADATA '{item}' is a TIMESTAMP, but `{name}` is {ty}"
                    ));
                }
                "timestamp" if parts.timestamp.is_some() => {
                    return refuse("a message has only one timestamp".into());
                }
                "timestamp" => parts.timestamp = Some(place),
                "headers" if *ty == headers_type() => parts.header_maps.push(place),
                "headers" => {
                    return refuse(format!(
                        "METADATA '{item}' is a {}, but `{name}` is {ty}",
                        headers_type()
                    ));
                }
                lower if lower.strip_prefix("header.").is_some_and(|name| !name.is_empty()) => {
                    parts.headers.push((item["header.".len()..].into(), place));
                }
                _ => {
                    return refuse(format!(
                        "KafkaOutput has no METADATA '{item}'; it has key, timestamp, headers and header.NAME"
                    ));
                }
            }
        }
        if let Some(list) = values.text("key") {
            parts.key = key::columns(list, columns).map_err(|why| ("key".to_string(), why))?;
        }
        Ok(parts)
    }
}

pub fn pick<T: Clone>(all: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&place| all[place].clone()).collect()
}

pub struct Messages {
    parts: Parts,
    columns: Vec<Column>,
    /// Without one, the key is its column's text.
    key_encoder: Option<Box<dyn Encoder>>,
    /// None if every column is METADATA.
    encoder: Option<Box<dyn Encoder>>,
    tombstones: bool,
    /// The rows end in their kind, and a delete is a tombstone.
    are_upserts: bool,
    zone: Zone,
    key: Vec<u8>,
    value: Vec<u8>,
    headers: Vec<u8>,
}

impl Messages {
    pub fn new(spec: &SinkSpec, values: Values, topic: &str, zone: &Zone) -> Result<Messages> {
        let are_upserts = format::are_upserts(&spec.serde, &spec.columns);
        let parts = Parts::new(values, &spec.connector, RowKind::strip(&spec.columns, are_upserts))
            .map_err(|(_, why)| Error::msg(why))?;
        let encoder = |serde: &Configured, side, places: &[usize]| {
            format::encoder(
                &registry::for_topic(serde, topic, side),
                &pick(&spec.columns, places),
                zone,
            )
        };
        let key_encoder =
            key::serde(&spec.connector).map(|serde| encoder(&serde, Side::Key, &parts.key));
        anyhow::ensure!(
            key_encoder.is_some() || parts.key.len() < 2,
            "a key of several columns needs `{}`",
            key::SERDE
        );
        anyhow::ensure!(!are_upserts || !parts.key.is_empty(), "rows that update need a key");
        let encoder = (!parts.value.is_empty() || are_upserts)
            .then(|| encoder(&spec.serde, Side::Value, &parts.value));
        Ok(Messages {
            parts,
            columns: spec.columns.clone(),
            key_encoder: key_encoder.transpose()?,
            encoder: encoder.transpose()?,
            tombstones: values.flag("tombstones"),
            are_upserts,
            zone: zone.clone(),
            key: Vec::new(),
            value: Vec::new(),
            headers: Vec::new(),
        })
    }

    /// The error is the reason to reject the row.
    pub fn record(&mut self, row: &[Value]) -> Result<Record<'_>, String> {
        let Messages { parts, columns, key_encoder, encoder, zone, key, value, headers, .. } = self;
        let (kind, row) = RowKind::split(row, self.are_upserts);
        let bare =
            |place: usize, out: &mut Vec<u8>| put_bare(&row[place], &columns[place], zone, out);
        key.clear();
        let has_key = parts.key.iter().any(|&place| !row[place].is_null());
        match key_encoder {
            _ if !has_key => {}
            Some(encoder) => encoder
                .encode(&pick(row, &parts.key), key)
                .map_err(|why| format!("the key: {why}"))?,
            None => bare(parts.key[0], key)?,
        }
        let is_void = |place: &usize| row[*place].is_null() || parts.key.contains(place);
        let is_tombstone =
            !kind.adds() || self.tombstones && has_key && parts.value.iter().all(is_void);
        let encoder = encoder.as_mut().filter(|_| !is_tombstone);
        let has_value = encoder.is_some();
        value.clear();
        match encoder {
            Some(encoder) if parts.value.len() == row.len() => encoder.encode(row, value)?,
            Some(encoder) => encoder.encode(&pick(row, &parts.value), value)?,
            None => {}
        }
        let timestamp = parts.timestamp.and_then(|place| row[place].millis());
        // To librdkafka, 0 means now.
        if let Some(millis @ ..=0) = timestamp {
            let time = Value::Timestamp(millis).to_text(zone);
            return Err(format!(
                "a message's timestamp must be after the start of 1970, not {time}"
            ));
        }
        headers.clear();
        for (name, place) in parts.headers.iter().filter(|(_, place)| !row[*place].is_null()) {
            let mut bytes = Vec::new();
            bare(*place, &mut bytes)?;
            Headers::put(name, &bytes, headers);
        }
        for [name, value] in
            parts.header_maps.iter().filter_map(|place| row[*place].entries()).flatten()
        {
            if let Some((name, value)) = name.as_str().zip(value.as_bytes()) {
                Headers::put(name, value, headers);
            }
        }
        let (key, value) = (has_key.then_some(&key[..]), has_value.then_some(&value[..]));
        Ok(Record { key, value, timestamp, headers: Headers(headers), partition: None })
    }
}

/// A value without a SerDe, as a METADATA column reads it back.
fn put_bare(value: &Value, column: &Column, zone: &Zone, out: &mut Vec<u8>) -> Result<(), String> {
    match value {
        Value::Bytes(bytes) => out.extend_from_slice(bytes),
        _ if column.ty.is_nested() => {
            json::check_keys(value)?;
            json::write(value, column.ty, &json::Standard(zone), out);
        }
        _ => value.write_for(column, zone, out),
    }
    Ok(())
}
