//! BinarySerDe: records of a fixed length, with so many big-endian bytes for each column.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use encoding_rs::Encoding;

use super::{Decoder, Dialect, Encoder, charset};
use crate::properties::Values;
use crate::value::calendar::WallTime;
use crate::value::{Column, Decimal, Type, Value, excerpt};

const SCALE_BYTES: usize = 4;
/// The length of `2024-02-09 07:05:03.000`, and of ` +0800` after it.
const TIMESTAMP_BYTES: usize = 23;
const OFFSET_BYTES: usize = 6;

/// One column's place in a record.
pub struct Slot {
    column: Column,
    width: usize,
    /// It holds the value's text, padded with NULs.
    is_text: bool,
}

/// Reads `attributesLength`, and checks that each width suits its column.
pub fn slots(values: &Values, columns: &[Column]) -> Result<Vec<Slot>, String> {
    let widths = values.text("attributesLength").unwrap_or_default().split(',');
    let widths: Result<Vec<u32>, _> = widths.map(|width| width.trim().parse()).collect();
    let widths =
        widths.map_err(|_| "`attributesLength` must be numbers of bytes, such as \"4,8,20\"")?;
    if widths.len() != columns.len() {
        return Err(format!(
            "`attributesLength` has {} lengths for {} columns",
            widths.len(),
            columns.len()
        ));
    }
    if widths.iter().map(|width| u64::from(*width)).sum::<u64>()
        > values.size("maxRecordSize").unwrap_or(0)
    {
        return Err("`attributesLength` adds up to more than `maxRecordSize`".into());
    }
    let as_text = |key| values.is_deferred(key) || values.choice(key) == Some("string");
    let slot = |(column, width): (&Column, u32)| {
        let (is_text, least, most, takes) = match column.ty {
            Type::Int | Type::Long | Type::Boolean => (false, 1, 8, "1 to 8 bytes"),
            Type::Float => (false, 4, 4, "4 bytes"),
            Type::Double => (false, 8, 8, "8 bytes"),
            Type::Decimal if !as_text("decimalType") => {
                (false, 5, 4096, "5 to 4096 bytes, unless decimalType = \"string\"")
            }
            Type::Date | Type::Time | Type::Timestamp if !as_text("timeType") => {
                (false, 8, 8, "8 bytes, unless timeType = \"string\"")
            }
            Type::Bytes => (false, 1, u32::MAX, "at least 1 byte"),
            ty if ty.is_nested() => {
                return Err(format!(
                    "BinarySerDe has no form for `{}`, which is {ty}",
                    column.name
                ));
            }
            _ => (true, 1, u32::MAX, "at least 1 byte"),
        };
        if !(least..=most).contains(&width) {
            return Err(format!(
                "`attributesLength` gives `{}` {width}, but {} takes {takes}",
                column.name, column.ty
            ));
        }
        Ok(Slot { column: column.clone(), width: width as usize, is_text })
    };
    columns.iter().zip(widths).map(slot).collect()
}

pub struct Binary {
    slots: Vec<Slot>,
    dialect: Dialect,
    encoding: &'static Encoding,
    row: Vec<Value>,
}

impl Binary {
    pub fn new(values: &Values, dialect: Dialect, columns: &[Column]) -> Result<Binary, String> {
        Ok(Binary {
            slots: slots(values, columns)?,
            dialect,
            encoding: charset::of(values),
            row: Vec::new(),
        })
    }

    pub fn record_length(&self) -> usize {
        self.slots.iter().map(|slot| slot.width).sum()
    }

    fn read_text(&self, bytes: &[u8], column: &Column) -> Result<Value, String> {
        let unit = if charset::is_utf16(self.encoding) { 2 } else { 1 };
        let length = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let bytes = &bytes[..length.next_multiple_of(unit).min(bytes.len())];
        let text = charset::decode(bytes, self.encoding);
        self.dialect.read(&text.map_err(|why| format!("column `{}`: {why}", column.name))?, column)
    }

    /// Gives none if the number is out of the type's range.
    fn read_number(&self, bytes: &[u8], column: &Column) -> Option<Value> {
        let number = signed(&bytes[..bytes.len().min(8)]);
        let wall = || self.dialect.zone.wall_time(number);
        Some(match column.ty {
            Type::Int => Value::Int(number.try_into().ok()?),
            Type::Float => Value::Float(f32::from_bits(number as u32)),
            Type::Double => Value::Double(f64::from_bits(number as u64)),
            Type::Boolean => Value::Boolean(number != 0),
            Type::Date => Value::Date(wall().days.try_into().ok()?),
            Type::Time => Value::Time((wall().millis / 1000 * 1000) as i32),
            Type::Timestamp => Value::Timestamp(number),
            Type::Bytes => Value::Bytes(bytes.into()),
            Type::Decimal => {
                let (scale, unscaled) = bytes.split_at(SCALE_BYTES);
                let number = BigDecimal::new(BigInt::from_signed_bytes_be(unscaled), signed(scale));
                Value::Decimal(Decimal::bounded(number)?).scaled(column.scale)
            }
            _ => Value::Long(number),
        })
    }

    fn write_text(&self, value: &Value, width: usize, out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        self.dialect.write(value, &value.ty().into(), out);
        // StreamCQL's 23 bytes have no room for the offset, which the stream's zone implies.
        let is_standard =
            value.ty() == Type::Timestamp && self.dialect.pattern(Type::Timestamp).is_none();
        if is_standard && width < TIMESTAMP_BYTES + OFFSET_BYTES {
            out.truncate(start + TIMESTAMP_BYTES);
            let back = Value::try_parse(&out[start..], Type::Timestamp, &self.dialect.zone);
            back.filter(|back| back == value)?;
        }
        // A NUL at the end would be taken for padding.
        (out[start..].last() != Some(&0)).then_some(())?;
        charset::encode(out, start, self.encoding).ok()?;
        (out.len() <= start + width).then(|| out.resize(start + width, 0))
    }

    fn write_number(&self, value: &Value, width: usize, out: &mut Vec<u8>) -> Option<()> {
        let instant = |days, millis| self.dialect.zone.instant(WallTime { days, millis });
        let number = match *value {
            Value::Int(number) => number.into(),
            Value::Long(number) | Value::Timestamp(number) => number,
            Value::Float(float) => (float.to_bits() as i32).into(),
            Value::Double(float) => float.to_bits() as i64,
            Value::Boolean(truth) => -i64::from(truth),
            Value::Date(days) => self.dialect.zone.start_of_day(days.into()),
            Value::Time(millis) => instant(0, millis.into())?,
            Value::Decimal(ref decimal) => {
                write_signed(&decimal.scale().to_be_bytes(), SCALE_BYTES, out)?;
                let width = width.checked_sub(SCALE_BYTES)?;
                return decimal.with_unscaled_bytes(|bytes| write_signed(bytes, width, out));
            }
            Value::Null => 0,
            Value::Bytes(ref bytes) => return (bytes.len() == width).then(|| out.extend(&**bytes)),
            Value::String(_) | Value::Array(_) | Value::Map(_) | Value::Row(_) => return None,
        };
        write_signed(&number.to_be_bytes(), width, out)
    }
}

/// Up to eight bytes of two's complement.
fn signed(bytes: &[u8]) -> i64 {
    let sign = -i64::from(bytes.first().is_some_and(|byte| *byte >= 0x80));
    bytes.iter().fold(sign, |number, byte| number << 8 | i64::from(*byte))
}

/// Widens or narrows a two's-complement number, or gives none if it does not fit.
fn write_signed(bytes: &[u8], width: usize, out: &mut Vec<u8>) -> Option<()> {
    let sign = if *bytes.first()? >= 0x80 { 0xFF } else { 0 };
    let (dropped, kept) = bytes.split_at(bytes.len().saturating_sub(width));
    let fits = dropped.iter().all(|byte| *byte == sign) && (kept.first()? ^ sign) < 0x80;
    fits.then(|| {
        out.extend(std::iter::repeat_n(sign, width - kept.len()).chain(kept.iter().copied()))
    })
}

impl Decoder for Binary {
    fn decode(&mut self, record: &[u8], out: &mut dyn FnMut(&[Value])) -> Result<(), String> {
        if record.len() != self.record_length() {
            let (found, wanted) = (record.len(), self.record_length());
            return Err(format!(
                "the record has {found} bytes, but `attributesLength` adds up to {wanted}"
            ));
        }
        self.row.clear();
        let mut rest = record;
        for Slot { column, width, is_text } in &self.slots {
            let bytes;
            (bytes, rest) = rest.split_at(*width);
            let out_of_range = || {
                format!("column `{}`: the number is out of range for {}", column.name, column.ty)
            };
            self.row.push(match is_text {
                true => self.read_text(bytes, column)?,
                false => self.read_number(bytes, column).ok_or_else(out_of_range)?,
            });
        }
        out(&self.row);
        Ok(())
    }
}

impl Encoder for Binary {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        for (Slot { column, width, is_text }, value) in self.slots.iter().zip(row) {
            let write = if *is_text { Binary::write_text } else { Binary::write_number };
            write(self, value, *width, out).ok_or_else(|| {
                let shown = excerpt(value.to_text(&self.dialect.zone).as_bytes());
                format!(
                    "column `{}`: the {width} bytes of `attributesLength` cannot hold {shown}",
                    column.name
                )
            })?;
        }
        Ok(())
    }
}
