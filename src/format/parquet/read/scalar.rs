//! What a leaf column's stored values mean, and fitting them to a declared type.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type as Element;

use crate::format::fit::fit_part;
use crate::format::infer::{FINE_TIMES, LOCAL_TIMES};
use crate::format::{Dialect, overflow};
use crate::value::calendar::{DAY_MILLIS, WallTime};
use crate::value::json::Scalars;
use crate::value::{Allowance, Column, Decimal, Type, Value, Zone, excerpt};

/// A value as it is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored<'a> {
    Boolean(bool),
    Int(i32),
    /// An INT96 comes as its milliseconds.
    Long(i64),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    /// It means what is stored.
    Plain(Type),
    /// It has no type, since all its values are NULL.
    Null,
    Unsigned32,
    Unsigned64,
    Half,
    Decimal(i32),
    Text,
    Uuid,
    Date,
    /// With its units in a millisecond.
    Time(i64),
    Timestamp(i64),
    /// What a clock shows, in no zone.
    LocalTimestamp(i64),
    Int96,
}

impl Scalar {
    pub fn of(leaf: &Element) -> Scalar {
        use ConvertedType as Old;
        let per_milli = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1_000_000,
        };
        let info = leaf.get_basic_info();
        // The crate fills in the older annotation wherever the newer has one that matches it.
        match (info.logical_type_ref(), info.converted_type()) {
            (Some(LogicalType::Timestamp(it)), _) if it.is_adjusted_to_u_t_c => {
                Scalar::Timestamp(per_milli(&it.unit))
            }
            (Some(LogicalType::Timestamp(it)), _) => Scalar::LocalTimestamp(per_milli(&it.unit)),
            (Some(LogicalType::Time(it)), _) => Scalar::Time(per_milli(&it.unit)),
            (Some(LogicalType::Uuid), _) => Scalar::Uuid,
            (Some(LogicalType::Float16), _) => Scalar::Half,
            (Some(LogicalType::Unknown), _) => Scalar::Null,
            (_, Old::UTF8 | Old::ENUM | Old::JSON) => Scalar::Text,
            (_, Old::DECIMAL) => Scalar::Decimal(leaf.get_scale().max(0)),
            (_, Old::DATE) => Scalar::Date,
            (_, Old::TIME_MILLIS) => Scalar::Time(1),
            (_, Old::TIME_MICROS) => Scalar::Time(1_000),
            (_, Old::TIMESTAMP_MILLIS) => Scalar::Timestamp(1),
            (_, Old::TIMESTAMP_MICROS) => Scalar::Timestamp(1_000),
            (_, Old::UINT_32) => Scalar::Unsigned32,
            (_, Old::UINT_64) => Scalar::Unsigned64,
            _ => Scalar::Plain(match leaf.get_physical_type() {
                Physical::BOOLEAN => Type::Boolean,
                Physical::INT32 => Type::Int,
                Physical::INT64 => Type::Long,
                Physical::INT96 => return Scalar::Int96,
                Physical::FLOAT => Type::Float,
                Physical::DOUBLE => Type::Double,
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Type::Bytes,
            }),
        }
    }

    /// The type that holds its values.
    pub fn column(self) -> Column {
        let decimal = |scale: i32| Column {
            scale: (scale <= 1000).then_some(scale as u32),
            ..Type::Decimal.into()
        };
        Column::from(match self {
            Scalar::Plain(ty) => ty,
            Scalar::Unsigned32 => Type::Long,
            Scalar::Unsigned64 => return decimal(0),
            Scalar::Decimal(scale) => return decimal(scale),
            Scalar::Half => Type::Float,
            Scalar::Null | Scalar::Text | Scalar::Uuid => Type::String,
            Scalar::Date => Type::Date,
            Scalar::Time(_) => Type::Time,
            Scalar::Timestamp(_) | Scalar::LocalTimestamp(_) | Scalar::Int96 => Type::Timestamp,
        })
    }

    /// What a user should know of that type.
    pub fn note(self) -> impl Iterator<Item = &'static str> {
        use Scalar::*;
        let notes = [
            (self == Null, "the file gives it no type"),
            (matches!(self, Time(2..) | Timestamp(2..) | LocalTimestamp(2..) | Int96), FINE_TIMES),
            (matches!(self, LocalTimestamp(_)), LOCAL_TIMES),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note))
    }

    /// Whether the type takes any value that the column may have.
    pub fn always_fits(self, ty: Type) -> bool {
        match (self.column().ty, ty) {
            (own, _) if own == ty || self == Scalar::Null => true,
            (Type::String, Type::Bytes) | (Type::Float, Type::Double) => true,
            (Type::Int, _) if ty.is_number() => true,
            (Type::Long | Type::Decimal, Type::Double | Type::Decimal) => true,
            (own, _) => ty == Type::String && own != Type::Bytes,
        }
    }

    #[inline]
    pub fn read(
        self,
        stored: Stored,
        part: &Column,
        dialect: &Dialect,
        allowance: &Allowance,
    ) -> Result<Value, String> {
        let value = self.value(stored, part.ty, part.zone(&dialect.zone))?;
        if value.ty() == part.ty {
            return overflow::within(value, part);
        }
        let is_spelled = matches!(value, Value::String(_) | Value::Int(_) | Value::Long(_));
        if is_spelled && dialect.pattern(part.ty).is_some() {
            return Scalars::read(dialect, &value.to_text(&dialect.zone), true, part);
        }
        match (fit_part(value.clone(), part, &dialect.zone, allowance)?, value.as_str()) {
            (Value::Null, Some(text)) if part.ty == Type::Boolean && !text.is_empty() => {
                Err(format!("{} is not a BOOLEAN", excerpt(text.as_bytes())))
            }
            (fitted, _) => Ok(fitted),
        }
    }

    #[inline]
    fn value(self, stored: Stored, wanted: Type, zone: &Zone) -> Result<Value, String> {
        Ok(match stored {
            Stored::Boolean(truth) => Value::Boolean(truth),
            Stored::Float(number) => Value::Float(number),
            Stored::Double(number) => Value::Double(number),
            Stored::Int(number) => match self {
                Scalar::Unsigned32 => Value::Long(number.cast_unsigned().into()),
                Scalar::Date => Value::Date(number),
                Scalar::Decimal(_) | Scalar::Time(_) => self.of_long(number.into(), zone)?,
                _ => Value::Int(number),
            },
            Stored::Long(number) => self.of_long(number, zone)?,
            Stored::Bytes(bytes) => self.of_bytes(bytes, wanted)?,
        })
    }

    #[inline]
    fn of_long(self, number: i64, zone: &Zone) -> Result<Value, String> {
        Ok(match self {
            Scalar::Unsigned64 if number < 0 => decimal(number.cast_unsigned().into(), 0)?,
            Scalar::Decimal(scale) => decimal(number.into(), scale)?,
            Scalar::Time(units) => match number.div_euclid(units) {
                millis @ 0..DAY_MILLIS => Value::Time(millis as i32),
                millis => return Err(format!("{millis} ms after midnight is no TIME")),
            },
            Scalar::Int96 => Value::Timestamp(number),
            Scalar::Timestamp(units) => Value::Timestamp(number.div_euclid(units)),
            Scalar::LocalTimestamp(units) => {
                let instant = zone.instant(WallTime::at(number.div_euclid(units), 0));
                Value::Timestamp(instant.ok_or("the time is out of range")?)
            }
            _ => Value::Long(number),
        })
    }

    #[inline]
    fn of_bytes(self, bytes: &[u8], wanted: Type) -> Result<Value, String> {
        Ok(match (self, bytes) {
            (Scalar::Decimal(scale), _) if bytes.len() as i64 <= Decimal::MAX_DIGITS => {
                decimal(BigInt::from_signed_bytes_be(bytes), scale)?
            }
            (Scalar::Decimal(_), _) => return Err(TOO_MANY_DIGITS.into()),
            (Scalar::Half, &[low, high]) => Value::Float(half(u16::from_le_bytes([low, high]))),
            _ if wanted == Type::Bytes => Value::Bytes(bytes.into()),
            (Scalar::Uuid, _) if bytes.len() == 16 => {
                let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|it| hex::encode(&bytes[it]));
                groups.join("-").as_str().into()
            }
            // Older writers do not mark their text.
            _ => match simdutf8::basic::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => return Err(format!("{} is not UTF-8: declare it BYTES", excerpt(bytes))),
            },
        })
    }
}

const TOO_MANY_DIGITS: &str = "it has more digits than a DECIMAL may have";

fn decimal(unscaled: BigInt, scale: i32) -> Result<Value, String> {
    let number = Decimal::bounded(BigDecimal::new(unscaled, scale.into()));
    number.map(Value::Decimal).ok_or_else(|| TOO_MANY_DIGITS.into())
}

/// IEEE 754's float of 16 bits.
fn half(bits: u16) -> f32 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023));
    let size = match exponent {
        0 => fraction * 2f32.powi(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}
