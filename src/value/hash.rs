//! A hash that is the same in every process and every version, since checkpoints depend on it.

use super::{Value, canonical_float};

/// Adds a value to a hash, with `of_bytes` for those that are no number. Values that are equal as
/// keys hash alike.
#[inline(always)]
pub fn stable_hash(hash: u64, value: &Value, of_bytes: fn(&[u8]) -> u64) -> u64 {
    let bits = match value {
        Value::Null => 0,
        Value::Int(n) | Value::Date(n) | Value::Time(n) => *n as u64,
        Value::Long(n) | Value::Timestamp(n) => *n as u64,
        Value::Float(x) => canonical_float((*x).into()).to_bits(),
        Value::Double(x) => canonical_float(*x).to_bits(),
        Value::Boolean(truth) => (*truth).into(),
        Value::String(text) => of_bytes(text.as_bytes()),
        Value::Bytes(bytes) => of_bytes(bytes),
        Value::Decimal(decimal) => {
            let shortest = decimal.normalized();
            shortest.with_unscaled_bytes(of_bytes) ^ ((shortest.scale() as u64) << 32)
        }
        Value::Array(_) | Value::Map(_) | Value::Row(_) => of_parts(value, of_bytes),
    };
    let mixed = (hash.rotate_left(23) ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

#[inline(never)]
fn of_parts(value: &Value, of_bytes: fn(&[u8]) -> u64) -> u64 {
    // NULL has the bits of 0, so it counts twice.
    let add =
        |hash, part: &Value| stable_hash(hash ^ u64::from(part.is_null()) << 7, part, of_bytes);
    value.canonical_parts().into_iter().fold(1, add)
}
