//! Values as user code reads and writes them in JSON.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::expr::convert;
use crate::value::json::{self, Scalars, Standard};
use crate::value::{Column, Needed, Type, Value, Zone, json_rows};

/// Who reads a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// Our Java host, which knows the types and takes rows as batches carry them.
    Java,
    /// Any program: numbers with all their digits, and dates and times as their text, and nested
    /// values as plain arrays and objects.
    Program,
}

impl Reader {
    /// Refuses a row that it could not be given.
    pub fn check(self, row: &[Value]) -> Result<(), String> {
        match self {
            Reader::Java => Ok(()),
            Reader::Program => row.iter().try_for_each(json::check_keys),
        }
    }
}

pub fn write_row(row: &[Value], types: &[Type], reader: Reader, zone: &Zone, out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, (value, ty)) in row.iter().zip(types).enumerate() {
        if index > 0 {
            out.push(b',');
        }
        let quoted = match value {
            _ if reader == Reader::Java => None,
            _ if ty.is_nested() => {
                json::write(value, *ty, &Standard(zone), out);
                continue;
            }
            Value::Decimal(_) => Some(false),
            Value::Float(x) if !x.is_finite() => Some(true),
            Value::Double(x) if !x.is_finite() => Some(true),
            _ => value.ty().is_temporal().then_some(true),
        };
        match quoted {
            None => json_rows::write_value(value, out),
            Some(quoted) => {
                out.extend(quoted.then_some(b'"'));
                value.write_text(zone, out);
                out.extend(quoted.then_some(b'"'));
            }
        }
    }
    out.push(b']');
}

/// Quotes the bare `NaN` and `Infinity` that Python writes, which are not JSON.
pub fn quote_specials(json: &[u8]) -> Cow<'_, [u8]> {
    let has = |word: &[u8]| memchr::memmem::find(json, word).is_some();
    if !has(b"NaN") && !has(b"Infinity") {
        return Cow::Borrowed(json);
    }
    let (mut quoted, mut rest, mut in_string) = (Vec::new(), json, false);
    while let Some(&byte) = rest.first() {
        let words: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
        let word = words.into_iter().find(|word| !in_string && rest.starts_with(word));
        let length = word.map_or(1 + usize::from(byte == b'\\'), <[u8]>::len).min(rest.len());
        let quote = word.map(|_| b'"');
        quoted.extend(quote.iter().chain(&rest[..length]).chain(&quote));
        in_string ^= byte == b'"';
        rest = &rest[length..];
    }
    Cow::Owned(quoted)
}

/// Fits a tuple to its columns by position. The error says why it does not fit.
pub fn read_row(
    tuple: &[&RawValue],
    columns: &[Column],
    zone: &Zone,
    row: &mut Vec<Value>,
) -> Result<(), String> {
    if tuple.len() != columns.len() {
        return Err(format!("a tuple has {} values, for {} columns", tuple.len(), columns.len()));
    }
    row.clear();
    for (json, column) in tuple.iter().zip(columns) {
        row.push(read_value(json.get(), column, zone)?);
    }
    Ok(())
}

/// Fits one value to its column. The error names the column.
pub fn read_value(json: &str, column: &Column, zone: &Zone) -> Result<Value, String> {
    if column.ty.is_nested() {
        return json::read(json, column, &Needed::Yes, &Returned(zone));
    }
    let value = read(json, column, zone).and_then(|it| it.within(column));
    value.map_err(|why| format!("{}: {why}", column.name))
}

/// A function's result, or why its row is rejected.
pub fn read_result(json: &str, ty: Type, zone: &Zone) -> Result<Value, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Thrown {
        error: String,
    }
    match json.starts_with('{').then(|| serde_json::from_str(json)) {
        Some(Ok(Thrown { error })) => Err(error),
        _ if ty.is_nested() => {
            // An object may come in a list, so that `{"error": "why"}` can be a value too.
            let is_listed = !matches!(ty, Type::Array(_)) && json.starts_with('[');
            let listed = is_listed.then(|| serde_json::from_str::<[&RawValue; 1]>(json).ok());
            let json = listed.flatten().map_or(json, |[only]| only.get());
            json::read(json, &Column::new("result", ty), &Needed::Yes, &Returned(zone))
                .map_err(|why| format!("its {why}"))
        }
        _ => read(json, &ty.into(), zone).map_err(|why| format!("its result {why}")),
    }
}

fn read(json: &str, column: &Column, zone: &Zone) -> Result<Value, String> {
    if json == "null" {
        return Ok(Value::Null);
    }
    let unquoted = json.starts_with('"').then(|| serde_json::from_str::<SmolStr>(json));
    let unquoted = unquoted.transpose().map_err(|_| format!("{json} is not valid Unicode"))?;
    match (unquoted, column.ty) {
        (Some(text), Type::String) => Ok(Value::String(text)),
        (text, _) => Returned(zone).read(text.as_deref().unwrap_or(json), text.is_some(), column),
    }
}

/// A value converts to a type if its text reads as that type, or if nothing is lost on the way.
struct Returned<'a>(&'a Zone);

impl Scalars for Returned<'_> {
    fn read(&self, text: &str, is_quoted: bool, part: &Column) -> Result<Value, String> {
        let read = Standard(self.0).read(text, is_quoted, part);
        read.or_else(|why| in_another_form(text, part.ty, self.0).ok_or(why))
    }

    fn write(&self, value: &Value, part: &Column, out: &mut Vec<u8>) {
        Standard(self.0).write(value, part, out);
    }
}

/// Such as `2.0` for an INT, or a whole timestamp for a DATE.
fn in_another_form(text: &str, ty: Type, zone: &Zone) -> Option<Value> {
    match ty {
        Type::Int | Type::Long => {
            let number = Value::Decimal(text.parse().ok()?);
            let whole = convert(&number, ty, zone)?;
            (convert(&whole, Type::Decimal, zone)? == number).then_some(whole)
        }
        Type::Date | Type::Time => convert(&text.into(), ty, zone),
        _ => None,
    }
}
