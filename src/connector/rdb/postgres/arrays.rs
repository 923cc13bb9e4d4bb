//! PostgreSQL's arrays, which go as text and come in binary.

use bytes::Buf;

use super::values::as_integer;
use crate::connector::rdb::database::{Elements, Failure};
use crate::connector::rdb::nested::to_json;
use crate::value::{Type, Value, Zone};

/// An array as `{"1",NULL}`. Arrays within it are further dimensions, unless its elements are JSON.
pub fn array_literal(array: &Value, ty: Type, of: Elements, zone: &Zone) -> Result<String, String> {
    let mut literal = String::new();
    write_array(array, ty, of, zone, &mut literal).map(|_| literal)
}

/// Gives the lengths of the dimensions, from the innermost.
fn write_array(
    array: &Value,
    ty: Type,
    of: Elements,
    zone: &Zone,
    out: &mut String,
) -> Result<Vec<usize>, String> {
    let (elements, ty) = (array.parts().unwrap_or_default(), ty.parts()[0].ty);
    let mut shape = None;
    out.push('{');
    for (index, element) in elements.iter().enumerate() {
        out.extend((index > 0).then_some(','));
        if matches!(ty, Type::Array(_)) && of != Elements::Json {
            // Some versions of the server would pad or drop such arrays, rather than refuse them.
            let own = write_array(element, ty, of, zone, out)?;
            if own.contains(&0) || *shape.get_or_insert_with(|| own.clone()) != own {
                return Err("PostgreSQL needs the arrays within an array to be of one length, \
                            and neither empty nor NULL"
                    .into());
            }
        } else if element.is_null() {
            out.push_str("NULL");
        } else {
            let text = element_text(element, ty, of, zone)?;
            out.extend(["\"", &text.replace('\\', r"\\").replace('"', "\\\""), "\""]);
        }
    }
    out.push('}');
    Ok(shape.into_iter().flatten().chain([elements.len()]).collect())
}

fn element_text(element: &Value, ty: Type, of: Elements, zone: &Zone) -> Result<String, String> {
    match (element, of) {
        _ if ty.is_nested() => to_json(element, ty, zone),
        (Value::Bytes(bytes), Elements::Text) => String::from_utf8(bytes.to_vec())
            .map_err(|_| "an array of text cannot hold bytes that are not UTF-8".into()),
        (Value::Bytes(bytes), _) => Ok(format!(r"\x{}", hex::encode(&bytes[..]))),
        (_, Elements::Integer) => Ok(as_integer(element, zone).to_text(zone)),
        _ => Ok(element.to_text(zone)),
    }
}

/// Reads the number of dimensions, a flag, the elements' type, each dimension's length and first
/// index, and then each element after its length.
pub fn read_array(
    mut raw: &[u8],
    read_element: &dyn Fn(&[u8]) -> Result<Value, Failure>,
) -> Result<Value, Failure> {
    let (dimensions, _flag, _type) = (word(&mut raw)?, word(&mut raw)?, word(&mut raw)?);
    let mut lengths = Vec::new();
    for _ in 0..dimensions {
        lengths.push(word(&mut raw)?);
        word(&mut raw)?;
    }
    match lengths.is_empty() {
        true => Ok(Value::array([])),
        false => read_part(&mut raw, &lengths, read_element),
    }
}

fn read_part(
    raw: &mut &[u8],
    lengths: &[i32],
    read_element: &dyn Fn(&[u8]) -> Result<Value, Failure>,
) -> Result<Value, Failure> {
    if let [length, inner @ ..] = lengths {
        let parts = (0..*length).map(|_| read_part(raw, inner, read_element));
        return parts.collect::<Result<_, _>>().map(Value::Array);
    }
    match usize::try_from(word(raw)?) {
        Ok(size) => read_element(raw.split_off(..size).ok_or_else(cut_short)?),
        Err(_) => Ok(Value::Null),
    }
}

fn word(raw: &mut &[u8]) -> Result<i32, Failure> {
    raw.try_get_i32().map_err(|_| cut_short())
}

fn cut_short() -> Failure {
    Failure::Refused("the server sent an array that is cut short".into())
}
