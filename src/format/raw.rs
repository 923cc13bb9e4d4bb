//! RawSerDe: the whole record, untouched, as one column.

use super::{COMMON, Decoder, Encoder, SerDe};
use crate::code;
use crate::properties::{Definition, Kind, Property, Values};
use crate::value::{Column, Refinement, Type, Value};

const ONE_COLUMN: &str = "RawSerDe takes one column, a STRING or BYTES; or, given its `byteOrder`, \
                          a BOOLEAN or a binary number that is no DECIMAL";

pub static RAW: SerDe = SerDe {
    definition: Definition {
        name: "RawSerDe",
        class: None,
        prefix: "serde.rawserde.",
        properties: &[
            &[Property::new("byteOrder", Kind::Choice(&["big-endian", "little-endian"]))],
            COMMON,
        ],
    },
    check: |review, _, columns| {
        // A Kafka stream may have METADATA columns alone.
        if !columns.is_empty() && Raw::new(&review.values(), columns).is_err() {
            review.error(code::PROPERTY_TYPE, "", ONE_COLUMN).help = Some(
                "others can be METADATA, such as day DATE METADATA 'folder.day' for a file's folder"
                    .into(),
            );
        }
        if review.values().is_set("encoding") {
            review.error(code::UNSUPPORTED, "encoding", "RawSerDe changes no byte").help =
                Some("a STRING is UTF-8; for anything else, declare the column BYTES".into());
        }
    },
};

pub struct Raw {
    ty: Type,
    /// The bytes of a number or a BOOLEAN.
    width: usize,
    is_little_endian: bool,
}

impl Raw {
    pub const BYTES: Raw = Raw { ty: Type::Bytes, width: 0, is_little_endian: false };

    pub fn new(values: &Values, columns: &[Column]) -> anyhow::Result<Raw> {
        let [Column { ty, refinement, .. }] = *columns else { anyhow::bail!(ONE_COLUMN) };
        let width = match (ty, refinement) {
            (Type::String | Type::Bytes, _) => 0,
            // Otherwise a line of digits would pass for a binary number.
            _ if !values.is_set("byteOrder") => anyhow::bail!(ONE_COLUMN),
            (Type::Boolean, _) | (_, Some(Refinement::TinyInt)) => 1,
            (_, Some(Refinement::SmallInt)) => 2,
            (Type::Int | Type::Float, _) => 4,
            (Type::Long | Type::Double, _) => 8,
            _ => anyhow::bail!(ONE_COLUMN),
        };
        Ok(Raw { ty, width, is_little_endian: values.choice("byteOrder") == Some("little-endian") })
    }

    /// The length of every record, unless they are text or BYTES.
    pub fn width(&self) -> Option<usize> {
        Some(self.width).filter(|width| *width > 0)
    }

    fn number(&self, record: &[u8]) -> Result<Value, String> {
        if record.len() != self.width {
            let Raw { ty, width, .. } = self;
            return Err(format!(
                "the record has {} bytes, but this {ty} takes {width}",
                record.len()
            ));
        }
        let mut bytes = [0; 8];
        bytes[..self.width].copy_from_slice(record);
        if self.is_little_endian {
            bytes[..self.width].reverse();
        }
        let bits = i64::from_be_bytes(bytes) >> (64 - 8 * self.width);
        Ok(match self.ty {
            Type::Boolean => Value::Boolean(bits != 0),
            Type::Int => Value::Int(bits as i32),
            Type::Float => Value::Float(f32::from_bits(bits as u32)),
            Type::Double => Value::Double(f64::from_bits(bits as u64)),
            _ => Value::Long(bits),
        })
    }
}

impl Decoder for Raw {
    fn decode(&mut self, record: &[u8], out: &mut dyn FnMut(&[Value])) -> Result<(), String> {
        let value = match self.ty {
            Type::String => simdutf8::basic::from_utf8(record)
                .map_err(|_| "the record is not valid UTF-8; declare the column BYTES")?
                .into(),
            Type::Bytes => Value::Bytes(record.into()),
            _ => self.number(record)?,
        };
        out(&[value]);
        Ok(())
    }
}

impl Encoder for Raw {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        let mut put = |bits: u64| {
            out.extend_from_slice(&bits.to_be_bytes()[8 - self.width..]);
            if self.is_little_endian {
                out[start..].reverse();
            }
        };
        match row {
            [Value::Boolean(truth)] => put((*truth).into()),
            [Value::Int(number)] => put(*number as u64),
            [Value::Long(number)] => put(*number as u64),
            [Value::Float(number)] => put(number.to_bits().into()),
            [Value::Double(number)] => put(number.to_bits()),
            [Value::String(text)] => out.extend_from_slice(text.as_bytes()),
            [Value::Bytes(bytes)] => out.extend_from_slice(bytes),
            _ => return Err("RawSerDe has no way to write NULL".into()),
        }
        Ok(())
    }
}
