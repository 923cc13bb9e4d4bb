//! Tells apart values that are equal as keys but are written differently, such as 1.0 and 1.00.
//! A row that changes from one to the other has changed, and is retracted as it was sent.

use super::Value;

impl Value {
    /// A decimal's scale, or the sign of a zero.
    pub fn spelling(&self) -> i64 {
        match self {
            Value::Decimal(decimal) => decimal.scale(),
            Value::Float(x) => -i64::from(*x == 0.0 && x.is_sign_negative()),
            Value::Double(x) => -i64::from(*x == 0.0 && x.is_sign_negative()),
            _ => 0,
        }
    }

    #[inline]
    pub fn is_identical(&self, other: &Value) -> bool {
        use Value::*;
        self == other
            && match self {
                Decimal(_) | Float(_) | Double(_) => self.spelling() == other.spelling(),
                Array(_) | Map(_) | Row(_) => self.has_identical_parts(other),
                _ => true,
            }
    }

    #[inline(never)]
    fn has_identical_parts(&self, other: &Value) -> bool {
        let mut parts = self.canonical_parts().into_iter().zip(other.canonical_parts());
        parts.all(|(a, b)| a.is_identical(b))
    }
}

#[inline]
pub fn identical_rows(a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_identical(b))
}
