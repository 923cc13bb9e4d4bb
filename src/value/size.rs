//! Estimates of the memory that values point to.

use super::Value;

impl Value {
    /// About how many bytes the value holds outside itself.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Value::String(text) if text.is_heap_allocated() => 16 + text.len(),
            Value::Decimal(number) if number.is_heap_allocated() => 80,
            Value::Bytes(bytes) => 32 + bytes.len(),
            Value::Array(parts) | Value::Map(parts) | Value::Row(parts) => nested_bytes(parts),
            _ => 0,
        }
    }
}

#[inline]
pub fn heap_bytes(values: &[Value]) -> usize {
    values.iter().map(Value::heap_bytes).sum()
}

#[inline(never)]
fn nested_bytes(parts: &[Value]) -> usize {
    32 + size_of_val(parts) + heap_bytes(parts)
}
