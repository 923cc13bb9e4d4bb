//! Rows as the JSON that batches carry. Both ends know the types, so every value survives exactly.
//!
//! Dates and times are their numbers. Decimals, and floats that JSON has no number for, are
//! strings, and so are bytes, in Base64. A nested value is the array of its parts. Every row that
//! moves passes through here twice, which is why this is not `serde_json`.
//!
//! A number in the place of a STRING is the offset of an earlier string in the batch that equals it.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, anyhow};

use super::json::scanner::plain_length;
use super::{Block, RowBuffer, Type, UTC, Value, digits};

/// Appends a row to the rows in `out`.
pub fn write(row: &[Value], out: &mut Vec<u8>) {
    write_with(row, out, |_, value, out| match *value {
        Value::Long(n) | Value::Timestamp(n) => digits::write(n, out),
        Value::Int(n) => digits::write(n.into(), out),
        Value::String(ref text) => write_string(text, out),
        _ => write_value(value, out),
    });
}

/// Writes one batch's rows so that a long string which a column repeats is there only once.
#[derive(Clone, Default)]
pub struct Repeats {
    /// Each column's last long string, and where it was written.
    last: Vec<Option<(Value, Range<usize>)>>,
}

impl Repeats {
    const LONG: usize = 64;

    pub fn write(&mut self, row: &[Value], out: &mut Vec<u8>) {
        self.last.resize(row.len(), None);
        write_with(row, out, |column, value, out| match (value, &mut self.last[column]) {
            (_, Some((last, place))) if last == value => digits::write(place.start as i64, out),
            (Value::String(text), last) if text.len() >= Repeats::LONG => {
                let start = out.len();
                write_string(text, out);
                *last = Some((value.clone(), start..out.len()));
            }
            _ => write_value(value, out),
        });
    }

    /// The bytes that another batch might have to start with again.
    pub fn bytes(&self) -> usize {
        self.last.iter().flatten().map(|(_, place)| place.len()).sum()
    }
}

#[inline]
fn write_with(row: &[Value], out: &mut Vec<u8>, put: impl FnMut(usize, &Value, &mut Vec<u8>)) {
    if !out.is_empty() {
        out.push(b',');
    }
    write_list(row, out, put);
}

#[inline(always)]
fn write_list(row: &[Value], out: &mut Vec<u8>, mut put: impl FnMut(usize, &Value, &mut Vec<u8>)) {
    out.push(b'[');
    for (column, value) in row.iter().enumerate() {
        put(column, value, out);
        out.push(b',');
    }
    if !row.is_empty() {
        out.pop();
    }
    out.push(b']');
}

#[inline]
pub fn write_value(value: &Value, out: &mut Vec<u8>) {
    let mut put = |text: &str| out.extend_from_slice(text.as_bytes());
    match value {
        Value::Null => put("null"),
        Value::Int(n) | Value::Date(n) | Value::Time(n) => digits::write((*n).into(), out),
        Value::Long(n) | Value::Timestamp(n) => digits::write(*n, out),
        Value::Float(x) if x.is_finite() => put(ryu::Buffer::new().format_finite(*x)),
        Value::Double(x) if x.is_finite() => put(ryu::Buffer::new().format_finite(*x)),
        Value::Float(x) => put(&format!("\"{x}\"")),
        Value::Double(x) => put(&format!("\"{x}\"")),
        Value::Decimal(decimal) => {
            out.push(b'"');
            decimal.write(out);
            out.push(b'"');
        }
        Value::Boolean(truth) => put(if *truth { "true" } else { "false" }),
        Value::String(text) => write_string(text, out),
        _ => write_rare(value, out),
    }
}

#[inline(never)]
fn write_rare(value: &Value, out: &mut Vec<u8>) {
    match value.parts() {
        Some(parts) => write_list(parts, out, |_, part, out| write_value(part, out)),
        None => write_string(&value.to_text(&UTC), out),
    }
}

#[inline(always)]
fn write_string(text: &str, out: &mut Vec<u8>) {
    if plain_length(text.as_bytes()) < text.len() {
        serde_json::to_writer(out, text).expect("writing to memory cannot fail");
    } else {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
    }
}

/// Reads the rows of one batch in turn.
pub struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// The strings that have been referred to, by their offsets.
    repeated: HashMap<usize, Value>,
}

impl<'a> Reader<'a> {
    pub fn new(rows: &'a [u8]) -> Result<Reader<'a>> {
        let text = simdutf8::basic::from_utf8(rows).map_err(|_| anyhow!("a batch is not UTF-8"))?;
        Ok(Reader { text, at: 0, repeated: HashMap::new() })
    }

    /// As many of the next rows as fit the buffer, until there are no more.
    #[inline(never)]
    pub fn block<'b>(
        &mut self,
        types: &[Type],
        buffer: &'b mut RowBuffer,
    ) -> Result<Option<Block<'b>>> {
        while self.at < self.text.len() && !buffer.is_full() {
            self.row(types, buffer.next_row()).ok_or_else(|| {
                anyhow!("a batch does not fit the columns of its stream, at byte {}", self.at)
            })?;
        }
        Ok(Some(buffer.take()).filter(|rows| !rows.is_empty()))
    }

    #[inline]
    fn row(&mut self, types: &[Type], row: &mut [Value]) -> Option<()> {
        if self.at > 0 {
            self.skip(b',')?;
        }
        self.skip(b'[')?;
        for (index, (ty, value)) in types.iter().zip(row).enumerate() {
            if index > 0 {
                self.skip(b',')?;
            }
            match ty {
                Type::Long if let Some(n) = self.short_integer() => value.set(Value::Long(n)),
                Type::Timestamp if let Some(n) = self.short_integer() => {
                    value.set(Value::Timestamp(n))
                }
                Type::Int if let Some(n) = self.short_integer() => {
                    value.set(Value::Int(n.try_into().ok()?))
                }
                Type::String if let Some(text) = self.plain_string() => value.set_string(text),
                _ => *value = self.value(*ty)?,
            }
        }
        self.skip(b']')
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn skip(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    /// Reads the usual kind of integer, and leaves any other for `value`.
    #[inline(always)]
    fn short_integer(&mut self) -> Option<i64> {
        let (number, length) = digits::leading(self.text.as_bytes().get(self.at..)?)?;
        self.at += length;
        Some(number)
    }

    /// Reads a string that has no escapes, and leaves anything else for `value`.
    #[inline(always)]
    fn plain_string(&mut self) -> Option<&'a str> {
        let inside = self.text.get(self.at..)?.strip_prefix('"')?;
        let (text, after) = inside.split_at_checked(plain_length(inside.as_bytes()))?;
        after.starts_with('"').then(|| self.at += text.len() + 2).map(|()| text)
    }

    #[inline(never)]
    fn value(&mut self, ty: Type) -> Option<Value> {
        if self.peek()? == b'n' {
            return (self.word()? == "null").then_some(Value::Null);
        }
        Some(match ty {
            Type::Null => return None,
            Type::Int => Value::Int(self.integer()?.try_into().ok()?),
            Type::Date => Value::Date(self.integer()?.try_into().ok()?),
            Type::Time => Value::Time(self.integer()?.try_into().ok()?),
            Type::Long => Value::Long(self.integer()?),
            Type::Timestamp => Value::Timestamp(self.integer()?),
            Type::Float => Value::Float(self.word()?.trim_matches('"').parse().ok()?),
            Type::Double => Value::Double(self.word()?.trim_matches('"').parse().ok()?),
            Type::Decimal => Value::Decimal(self.word()?.trim_matches('"').parse().ok()?),
            Type::Boolean => Value::Boolean(self.word()?.parse().ok()?),
            Type::String if self.peek()? == b'"' => self.string()?,
            Type::String => self.repeat()?,
            Type::Bytes => match self.string()?.as_str()? {
                "" => Value::Bytes([].into()),
                text => Value::try_parse(text.as_bytes(), ty, &UTC)?,
            },
            Type::Array(_) => Value::Array(self.parts(ty)?.into()),
            Type::Map(_) => Value::Map(self.parts(ty).filter(|it| it.len() % 2 == 0)?.into()),
            Type::Row(all) => Value::Row(self.parts(ty).filter(|it| it.len() == all.len())?.into()),
        })
    }

    #[inline(never)]
    fn parts(&mut self, ty: Type) -> Option<Vec<Value>> {
        self.skip(b'[')?;
        let (mut values, mut parts) = (Vec::new(), ty.parts().iter().cycle());
        while self.skip(b']').is_none() {
            if !values.is_empty() {
                self.skip(b',')?;
            }
            values.push(self.value(parts.next()?.ty)?);
        }
        Some(values)
    }

    #[cold]
    fn repeat(&mut self) -> Option<Value> {
        let before = self.text.get(..self.at)?;
        let at = self.integer()?.try_into().ok()?;
        if let Some(string) = self.repeated.get(&at) {
            return Some(string.clone());
        }
        let string = Reader { text: before, at, repeated: HashMap::new() }.string()?;
        self.repeated.insert(at, string.clone());
        Some(string)
    }

    #[inline]
    fn integer(&mut self) -> Option<i64> {
        let negative = self.skip(b'-').is_some();
        let (start, mut size) = (self.at, 0u64);
        while let Some(digit @ 0..=9) = self.peek().map(|byte| byte.wrapping_sub(b'0')) {
            size = size.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        // Nineteen digits cannot have wrapped.
        if !(1..=19).contains(&(self.at - start)) {
            return None;
        }
        if negative { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() }
    }

    /// The text up to the next comma or bracket.
    fn word(&mut self) -> Option<&'a str> {
        let rest = self.text.get(self.at..)?;
        let length = rest.bytes().position(|byte| byte == b',' || byte == b']')?;
        self.at += length;
        rest.get(..length)
    }

    fn string(&mut self) -> Option<Value> {
        if let Some(text) = self.plain_string() {
            return Some(text.into());
        }
        let quoted = self.text.get(self.at..).filter(|rest| rest.starts_with('"'))?;
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        let text = strings.next()?.ok()?;
        self.at += strings.byte_offset();
        Some(Value::String(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Column;

    #[test]
    fn every_value_survives_exactly() {
        let row = [
            Value::Null,
            Value::Int(i32::MIN),
            Value::Long(i64::MIN),
            Value::Long(9007199254740993),
            Value::Float(0.1),
            Value::Float(f32::NEG_INFINITY),
            Value::Double(-0.0),
            Value::Double(f64::NAN),
            Value::Double(5e-324),
            Value::Decimal("10.0".parse().unwrap()),
            Value::Decimal("1E+3".parse().unwrap()),
            Value::Boolean(false),
            "".into(),
            "null".into(),
            "a,]\"\\\n\u{0}\u{7f}\u{2028}😀".into(),
            Value::Date(-1),
            Value::Time(86_399_000),
            Value::Timestamp(i64::MAX),
        ];
        let mut json = Vec::new();
        write(&row, &mut json);
        write(&row, &mut json);
        serde_json::from_slice::<serde_json::Value>(&[b"[", &json[..], b"]"].concat()).unwrap();

        let types: Vec<Type> = row.iter().map(Value::ty).collect();
        let (mut reader, mut buffer) = (Reader::new(&json).unwrap(), RowBuffer::new(row.len()));
        let read: Vec<_> = reader.block(&types, &mut buffer).unwrap().unwrap().rows().collect();
        // Debug shows what equality ignores: the sign of zero, and scale.
        assert_eq!(format!("{read:?}"), format!("{:?}", [&row, &row]));
        assert!(reader.block(&types, &mut buffer).unwrap().is_none());
    }

    #[test]
    fn nested_values_survive_exactly() {
        let entry = Type::row(vec![
            Column::new("a", Type::array(Type::Bytes)),
            Column::new("b", Type::Double),
        ]);
        let bytes = [Value::Bytes([].into()), Value::Null, Value::Bytes([0, 255].into())];
        let row = [Value::map([
            ("],".into(), Value::row([Value::array(bytes), Value::Double(f64::NAN)])),
            ("".into(), Value::row([Value::array([]), Value::Double(-0.0)])),
            (Value::Null, Value::Null),
        ])];
        let (mut json, mut buffer) = (Vec::new(), RowBuffer::new(1));
        write(&row, &mut json);
        let read =
            Reader::new(&json).unwrap().block(&[Type::map(Type::String, entry)], &mut buffer);
        assert_eq!(format!("{:?}", read.unwrap().unwrap().row(0)), format!("{row:?}"));
    }

    #[test]
    fn a_repeat_must_point_at_an_earlier_string() {
        for json in ["[0]", "[1]", "[-1]", r#"[5],["a"]"#, r#"["a"],[2]"#, r#"["a"],[3]"#] {
            let mut reader = Reader::new(json.as_bytes()).unwrap();
            assert!(reader.block(&[Type::String], &mut RowBuffer::new(1)).is_err(), "{json}");
        }
    }

    #[test]
    fn rows_of_other_types_are_refused() {
        for json in ["[2147483648]", "[1,2]", "[]", "[\"1\"]", "[1", "[99999999999999999999]"] {
            let mut reader = Reader::new(json.as_bytes()).unwrap();
            assert!(reader.block(&[Type::Int], &mut RowBuffer::new(1)).is_err(), "{json}");
        }
    }
}
