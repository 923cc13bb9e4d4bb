//! Types, values, their text, and rows.

mod block;
pub mod calendar;
mod copy;
mod decimal;
pub mod digits;
mod hash;
mod identity;
pub mod json;
pub mod json_rows;
pub mod matcher;
mod names;
mod nested;
pub mod number;
mod pattern;
mod reading;
mod refined;
mod row_kind;
mod size;
pub mod sort_key;
mod sql_types;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod types;
pub mod varint;
mod zone;
mod zone_names;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use block::{Block, RowBuffer};
pub use copy::Append;
pub use decimal::{Decimal, Decimal128};
pub use hash::stable_hash;
pub use identity::identical_rows;
pub use names::{field_index, position_by_name};
pub use nested::Needed;
pub use number::parse_long;
pub use pattern::{Surroundings, TimePattern};
pub use reading::{Allowance, Entries};
pub use refined::Fraction;
pub use row_kind::{ROW_KIND, RowKind};
pub use size::heap_bytes;
pub use sql_types::MAX_PRECISION;
pub use text::{excerpt, printable, printable_lines};
pub use time::parse_instants;
pub use types::{Column, MAX_NESTING, MAX_PARTS, Refinement, Type};
pub use zone::{Instants, UTC, Zone};

/// A row that is kept. Rows that only pass through are borrowed as `&[Value]`.
pub type Row = Box<[Value]>;

/// One value. Cloning never allocates.
///
/// Equality, order and hash are those of keys: NULL equals NULL and is least, NaN equals NaN and
/// is greatest, and neither the sign of zero nor a decimal's scale counts. Values of different
/// types never meet, because the planner widens them first.
///
/// The order of the variants is part of the checkpoint format. Those that may own memory come
/// first, so that one comparison tells whether a value can simply be written over.
#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Value {
    Decimal(Decimal),
    Bytes(Arc<[u8]>),
    Array(Arc<[Value]>),
    /// Keys and values in turn. No key is repeated, and their order does not count for equality.
    Map(Arc<[Value]>),
    Row(Arc<[Value]>),
    String(SmolStr),
    #[default]
    Null,
    Int(i32),
    Long(i64),
    Float(#[serde(with = "number")] f32),
    Double(#[serde(with = "number")] f64),
    Boolean(bool),
    /// Days since 1970-01-01.
    Date(i32),
    /// Milliseconds since midnight.
    Time(i32),
    /// Milliseconds since the epoch.
    Timestamp(i64),
}

const _: () = assert!(size_of::<Value>() == 24);

const NO_PART: Column =
    Column { name: String::new(), ty: Type::Null, scale: None, refinement: None };
static UNKNOWN: ([Column; 1], [Column; 2], Vec<Column>) = ([NO_PART], [NO_PART; 2], Vec::new());

impl Value {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        matches!(self, Value::Boolean(true))
    }

    /// A nested value does not know the types of its parts, so they are given as NULL's.
    #[inline]
    pub fn ty(&self) -> Type {
        match self {
            Value::Null => Type::Null,
            Value::Int(_) => Type::Int,
            Value::Long(_) => Type::Long,
            Value::Float(_) => Type::Float,
            Value::Double(_) => Type::Double,
            Value::Decimal(_) => Type::Decimal,
            Value::Boolean(_) => Type::Boolean,
            Value::String(_) => Type::String,
            Value::Date(_) => Type::Date,
            Value::Time(_) => Type::Time,
            Value::Timestamp(_) => Type::Timestamp,
            Value::Bytes(_) => Type::Bytes,
            Value::Array(_) => Type::Array(&UNKNOWN.0),
            Value::Map(_) => Type::Map(&UNKNOWN.1),
            Value::Row(_) => Type::Row(&UNKNOWN.2),
        }
    }

    /// Rounds a decimal to the places that its column declares.
    #[inline]
    pub fn scaled(self, scale: Option<u32>) -> Value {
        match (&self, scale) {
            (Value::Decimal(decimal), Some(scale)) => Value::Decimal(decimal.rounded(scale.into())),
            _ => self,
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Value::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Value::String(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub fn as_long(&self) -> Option<i64> {
        if let Value::Long(n) = self { Some(*n) } else { None }
    }

    /// The number behind an integer, a date or a time.
    #[inline(always)]
    pub fn as_integer(&self) -> Option<i64> {
        match *self {
            Value::Long(n) | Value::Timestamp(n) => Some(n),
            Value::Int(n) | Value::Date(n) | Value::Time(n) => Some(n.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn as_double(&self) -> Option<f64> {
        if let Value::Double(x) = self { Some(*x) } else { None }
    }

    /// The milliseconds of an event time, which is a LONG or a TIMESTAMP.
    #[inline]
    pub fn millis(&self) -> Option<i64> {
        match self {
            Value::Long(millis) | Value::Timestamp(millis) => Some(*millis),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::String(text.into())
    }
}

/// A float with one zero and one NaN, so that its bits can stand for it in a key.
#[inline]
pub fn canonical_float(float: f64) -> f64 {
    if float.is_nan() { f64::NAN } else { float + 0.0 }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Value) -> Ordering {
        use Value::*;
        let floats = |a: f64, b: f64| canonical_float(a).total_cmp(&canonical_float(b));
        match (self, other) {
            (Int(a), Int(b)) | (Date(a), Date(b)) | (Time(a), Time(b)) => a.cmp(b),
            (Long(a), Long(b)) | (Timestamp(a), Timestamp(b)) => a.cmp(b),
            (Float(a), Float(b)) => floats((*a).into(), (*b).into()),
            (Double(a), Double(b)) => floats(*a, *b),
            (Decimal(a), Decimal(b)) => a.cmp(b),
            (Boolean(a), Boolean(b)) => a.cmp(b),
            (String(a), String(b)) => a.cmp(b),
            (Null, Null) => Ordering::Equal,
            _ => nested::compare(self, other),
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Long(a), Value::Long(b)) | (Value::Timestamp(a), Value::Timestamp(b)) => a == b,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::String(a), Value::String(b)) => a == b,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Null => state.write_u8(0),
            Value::Int(n) | Value::Date(n) | Value::Time(n) => state.write_i32(*n),
            Value::Long(n) | Value::Timestamp(n) => state.write_i64(*n),
            Value::Float(x) => state.write_u64(canonical_float((*x).into()).to_bits()),
            Value::Double(x) => state.write_u64(canonical_float(*x).to_bits()),
            Value::Decimal(decimal) => decimal.hash(state),
            Value::Boolean(truth) => truth.hash(state),
            Value::String(text) => text.hash(state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::Array(_) | Value::Map(_) | Value::Row(_) => {
                state.write_u64(stable_hash(0, self, |bytes| crc32fast::hash(bytes).into()))
            }
        }
    }
}
