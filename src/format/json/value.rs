//! Reading one JSON value into a column.

use crate::format::field::{Fields, Shortcut};
use crate::value::json::Scalars;
use crate::value::json::scanner::{Span, unquote};
use crate::value::{Type, Value};

#[inline]
pub fn read(fields: &mut Fields, index: usize, record: &str, span: Span) -> Result<(), String> {
    read_strictly(fields, index, record, span).or_else(|why| fields.forgive(index, why))
}

#[inline]
pub fn read_strictly(
    fields: &mut Fields,
    index: usize,
    record: &str,
    span: Span,
) -> Result<(), String> {
    let Fields { dialect, columns, shortcuts, row, .. } = fields;
    let json = &record[span.clone()];
    match json.as_bytes().first() {
        None | Some(b'n') => row[index] = Value::Null,
        Some(b'"') if shortcuts[index] == Shortcut::AnyText => {}
        Some(b'"') => match unquote(json) {
            text if columns[index].ty == Type::String && !dialect.is_null(text.as_bytes()) => {
                row[index] = Value::from(&*text)
            }
            text if text.is_empty() && columns[index].ty == Type::Bytes => {
                row[index] = Value::Bytes([].into())
            }
            text => fields.read(index, text.as_bytes())?,
        },
        Some(b'{' | b'[') if shortcuts[index] == Shortcut::String && dialect.style.is_flink() => {
            row[index] = super::style::compact(json)
        }
        _ if shortcuts[index].read(dialect, record, span.start, span.end, &mut row[index]) => {}
        _ if columns[index].ty == Type::Bytes => {
            let read = Scalars::read(dialect, json, false, &columns[index]);
            row[index] = read.map_err(|why| format!("column `{}`: {why}", columns[index].name))?;
        }
        _ => {
            if let Err(why) = fields.read(index, json.as_bytes()) {
                let number = fields.dialect.read_json_number(json, &fields.columns[index]);
                fields.row[index] = number.ok_or(why)?;
                fields.watch(index, json.as_bytes());
            }
        }
    }
    Ok(())
}
