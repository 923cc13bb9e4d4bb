//! Nested values, which a database holds as JSON text or, in PostgreSQL, as arrays of its own.

use std::borrow::Cow;

use super::database::{ColumnKind, Failure};
use super::postgres::array_literal;
use crate::format::fit::{fit, fit_column};
use crate::format::overflow;
use crate::value::{Column, Type, Value, Zone, json};

/// The values, with each nested one as the text that its column or parameter takes.
pub fn flatten<'a>(
    values: &'a [Value],
    types: &[Type],
    kind: impl Fn(usize) -> ColumnKind,
    zone: &Zone,
) -> Result<Cow<'a, [Value]>, Failure> {
    let mut flat = Cow::Borrowed(values);
    for (at, (value, &ty)) in values.iter().zip(types).enumerate() {
        let text = match (value, kind(at)) {
            (Value::Array(_), ColumnKind::Array(of)) => array_literal(value, ty, of, zone),
            _ if value.parts().is_some() => to_json(value, ty, zone),
            _ => continue,
        };
        flat.to_mut()[at] = text.map_err(Failure::Refused)?.as_str().into();
    }
    Ok(flat)
}

pub fn to_json(value: &Value, ty: Type, zone: &Zone) -> Result<String, String> {
    json::check_keys(value)?;
    let mut text = Vec::new();
    json::write(value, ty, &json::Standard(zone), &mut text);
    Ok(String::from_utf8(text).expect("values are written as UTF-8"))
}

/// What a lookup found, as a value of the column that SCHEMA declares.
pub fn fit_found(value: Value, column: &Column, zone: &Zone) -> Result<Value, Failure> {
    let name = &column.name;
    match (&value, column.ty) {
        (Value::Array(_), Type::Array(_)) | (Value::String(_), _) if column.ty.is_nested() => {
            overflow::in_column(column, || fit_part(value, column, zone))
                .map_err(|why| Failure::Refused(format!("column {why}")))
        }
        (Value::Array(_), ty) => Err(Failure::Fatal(format!(
            "column `{name}` is an array, and not a {ty}: declare an ARRAY, or select {name}::text"
        ))),
        _ => fit_column(value, column, zone).map_err(Failure::Refused),
    }
}

/// The error starts with the place, such as `` `items[2].price` ``.
fn fit_part(value: Value, part: &Column, zone: &Zone) -> Result<Value, String> {
    match (&value, part.ty) {
        (Value::Array(elements), Type::Array([element])) => {
            let fit_element = |(value, place): (&Value, usize)| {
                // A name costs an allocation, so only a value that failed is given one.
                fit_part(value.clone(), element, zone).or_else(|_| {
                    let name = format!("{}[{place}]", part.name);
                    fit_part(value.clone(), &Column { name, ..element.clone() }, zone)
                })
            };
            elements.iter().zip(1..).map(fit_element).collect::<Result<_, _>>().map(Value::Array)
        }
        (Value::String(text), ty) if ty.is_nested() => {
            json::read(text, part, &true.into(), &overflow::Standard(zone))
        }
        _ => fit(value, part.ty, zone)
            .and_then(|value| overflow::within(value, part))
            .map_err(|why| format!("`{}`: {why}", part.name)),
    }
}
