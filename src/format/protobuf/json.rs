//! The well-known types `Struct`, `ListValue` and `Value`, which stand for JSON.

use serde_json::Value as Json;

use super::read::Reading;
use super::wire::{
    self, FIXED64, Fields, MAX_DEPTH, Stored, VARINT, put_bytes, put_message, put_tag,
};
use crate::format::misfit::shown;
use crate::format::overflow;
use crate::value::{Column, Needed, Type, Value, Zone, json};

/// Up to here, a double holds every whole number.
const EXACT: f64 = (1_u64 << 53) as f64;

/// The fields of `Value`.
const NULL: u32 = 1;
const NUMBER: u32 = 2;
const STRING: u32 = 3;
const BOOL: u32 = 4;
const STRUCT: u32 = 5;
const LIST: u32 = 6;

#[derive(Clone, Copy)]
pub enum JsonKind {
    Struct,
    List,
    Value,
}

impl JsonKind {
    /// A STRING gets the JSON itself, and any other type is read from that.
    pub fn read(
        self,
        message: &[u8],
        part: &Column,
        needed: &Needed,
        Reading { zone, allowance }: &Reading,
    ) -> Result<Value, String> {
        let text = self.parse(message, 0)?.to_string();
        match part.ty {
            Type::String => Ok(text.as_str().into()),
            _ => json::read_within(&text, part, needed, &overflow::Standard(zone), allowance),
        }
    }

    fn parse(self, message: &[u8], depth: usize) -> Result<Json, String> {
        if depth > MAX_DEPTH {
            return Err(wire::too_deep());
        }
        let mut fields = Fields(message);
        let mut json = match self {
            JsonKind::Struct => Json::Object(Default::default()),
            JsonKind::List => Json::Array(Vec::new()),
            JsonKind::Value => Json::Null,
        };
        let inner = |kind: JsonKind, stored: Stored| kind.parse(stored.message()?, depth + 1);
        while let Some((number, stored)) = fields.field()? {
            match (self, &mut json, number, stored) {
                (JsonKind::Struct, Json::Object(members), 1, _) => {
                    let pair = wire::pair(stored.message()?)?;
                    let [key, value] = pair.map(|it| it.unwrap_or(Stored::Bytes(&[])));
                    members.insert(key.text()?.into(), inner(JsonKind::Value, value)?);
                }
                (JsonKind::List, Json::Array(items), 1, _) => {
                    items.push(inner(JsonKind::Value, stored)?)
                }
                (JsonKind::Struct | JsonKind::List, ..) => {}
                (_, json, NULL, Stored::Varint(_)) => *json = Json::Null,
                (_, json, NUMBER, Stored::Fixed64(bits)) => {
                    *json = match f64::from_bits(bits) {
                        x if !x.is_finite() => return Err(format!("JSON has no number {x}")),
                        x if x.fract() == 0.0 && x.abs() <= EXACT => (x as i64).into(),
                        x => x.into(),
                    }
                }
                (_, json, STRING, _) => *json = stored.text()?.into(),
                (_, json, BOOL, Stored::Varint(n)) => *json = (n != 0).into(),
                (_, json, STRUCT, _) => *json = inner(JsonKind::Struct, stored)?,
                (_, json, LIST, _) => *json = inner(JsonKind::List, stored)?,
                (_, _, NULL | NUMBER | BOOL, _) => return Err(stored.mismatch("a JSON value")),
                _ => {}
            }
        }
        Ok(json)
    }

    pub fn write(
        self,
        value: &Value,
        ty: Type,
        zone: &Zone,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let mut text = Vec::new();
        match value {
            Value::String(given) => text.extend_from_slice(given.as_bytes()),
            _ => {
                json::check_keys(value)?;
                json::write(value, ty, &json::Standard(zone), &mut text);
            }
        }
        let refusal = |what: &str| format!("{} is not {what}", shown(value, zone));
        match (self, serde_json::from_slice(&text).map_err(|_| refusal("JSON"))?) {
            (JsonKind::Value, json) => put_value(&json, out),
            (JsonKind::Struct, json @ Json::Object(_))
            | (JsonKind::List, json @ Json::Array(_)) => put_parts(&json, out),
            (JsonKind::Struct, _) => Err(refusal("a JSON object")),
            (JsonKind::List, _) => Err(refusal("a JSON array")),
        }
    }
}

/// Appends a `Struct` or a `ListValue`.
fn put_parts(json: &Json, out: &mut Vec<u8>) -> Result<(), String> {
    for (key, value) in json.as_object().into_iter().flatten() {
        put_message(1, out, |out| {
            put_bytes(1, key.as_bytes(), out);
            put_message(2, out, |out| put_value(value, out))
        })?;
    }
    let mut items = json.as_array().into_iter().flatten();
    items.try_for_each(|item| put_message(1, out, |out| put_value(item, out)))
}

fn put_value(json: &Json, out: &mut Vec<u8>) -> Result<(), String> {
    match json {
        Json::Null | Json::Bool(_) => {
            put_tag(if json.is_null() { NULL } else { BOOL }, VARINT, out);
            out.push((json.as_bool() == Some(true)).into());
        }
        Json::Number(number) => {
            let exact =
                number.as_f64().filter(|&x| number.as_i128().is_none_or(|n| n == x as i128));
            let exact = exact.ok_or_else(|| format!("a double cannot hold {number}"))?;
            put_tag(NUMBER, FIXED64, out);
            out.extend(exact.to_le_bytes());
        }
        Json::String(text) => put_bytes(STRING, text.as_bytes(), out),
        Json::Object(_) => put_message(STRUCT, out, |out| put_parts(json, out))?,
        Json::Array(_) => put_message(LIST, out, |out| put_parts(json, out))?,
    }
    Ok(())
}
