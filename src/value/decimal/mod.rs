//! Decimals of any precision, each with its own scale, as Java's `BigDecimal` has them.
//!
//! One whose unscaled value fits 64 bits is held in place. Operations try 128 bits first, which
//! takes no allocation, and turn to `BigDecimal` where those overflow.

mod arithmetic;
mod decimal128;
#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, ToPrimitive};

pub use decimal128::Decimal128;

/// Its unscaled value, divided by ten to the power of its scale. Equality, order and hash go by
/// that number, so 1.0 equals 1.00.
#[derive(Clone, Debug)]
pub struct Decimal(Form);

#[derive(Clone, Debug)]
enum Form {
    Small {
        unscaled: i64,
        scale: i32,
    },
    /// Only what `Small` cannot hold.
    Large(Arc<BigDecimal>),
}

use Form::{Large, Small};

impl Decimal {
    /// The most digits that a decimal has on either side of its point. Without a limit, adding 1
    /// to `1e999999999` would take all the memory there is.
    pub const MAX_DIGITS: i64 = 10_000;

    #[inline]
    pub fn new(unscaled: i128, scale: i64) -> Decimal {
        Decimal::small(unscaled, scale).unwrap_or_else(|| Decimal::large(unscaled, scale))
    }

    #[inline]
    fn small(unscaled: i128, scale: i64) -> Option<Decimal> {
        Some(Decimal(Small { unscaled: unscaled.try_into().ok()?, scale: scale.try_into().ok()? }))
    }

    #[inline(never)]
    fn large(unscaled: i128, scale: i64) -> Decimal {
        Decimal(Large(Arc::new(BigDecimal::new(unscaled.into(), scale))))
    }

    /// The decimal, unless it passes `MAX_DIGITS`.
    #[inline]
    pub fn bounded(number: impl Into<Decimal>) -> Option<Decimal> {
        let number = number.into();
        let scale = number.scale();
        // Counting digits is slow, and there are never more of them than bits.
        let fits = |count: u64| count as i64 - scale <= Decimal::MAX_DIGITS;
        let bounded = scale.unsigned_abs() <= Decimal::MAX_DIGITS as u64
            && (fits(number.bits()) || fits(number.digits()));
        bounded.then_some(number)
    }

    /// From an integer in two's complement, with its highest byte first.
    pub fn from_unscaled(bytes: &[u8], scale: i64) -> Result<Decimal, String> {
        // A byte holds over two digits, and counting the digits of a huge number is slow.
        let short = bytes.len() as i64 <= Decimal::MAX_DIGITS;
        let number = short.then(|| BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale));
        number.and_then(Decimal::bounded).ok_or_else(|| "a decimal is too long".into())
    }

    /// Lends the unscaled value as `from_unscaled` takes it, in as few bytes as hold it.
    pub fn with_unscaled_bytes<T>(&self, f: impl FnOnce(&[u8]) -> T) -> T {
        match &self.0 {
            Small { unscaled, .. } => {
                let sign_bits = (unscaled ^ (unscaled >> 63)).leading_zeros() as usize;
                f(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..])
            }
            Large(number) => f(&number.as_bigint_and_scale().0.to_signed_bytes_be()),
        }
    }

    /// None if the unscaled value needs more bits.
    #[inline]
    pub fn to_128(&self) -> Option<Decimal128> {
        let unscaled = match &self.0 {
            Small { unscaled, .. } => (*unscaled).into(),
            Large(number) => number.as_bigint_and_scale().0.to_i128()?,
        };
        Some(Decimal128 { unscaled, scale: self.scale() })
    }

    /// For what is rare, since it allocates for a small one.
    pub fn to_big(&self) -> Cow<'_, BigDecimal> {
        match self.0 {
            Small { unscaled, scale } => Cow::Owned(BigDecimal::new(unscaled.into(), scale.into())),
            Large(ref number) => Cow::Borrowed(number),
        }
    }

    /// How many of its digits lie past the point. That of `1E+3` is -3.
    #[inline]
    pub fn scale(&self) -> i64 {
        match &self.0 {
            Small { scale, .. } => (*scale).into(),
            Large(number) => number.fractional_digit_count(),
        }
    }

    /// How many digits the unscaled value has. Zero has one.
    pub fn digits(&self) -> u64 {
        match &self.0 {
            Small { unscaled, .. } => (unscaled.unsigned_abs().max(1).ilog10() + 1).into(),
            Large(number) => number.digits(),
        }
    }

    /// How many bits the unscaled value has, without its sign.
    #[inline]
    pub fn bits(&self) -> u64 {
        match &self.0 {
            Small { unscaled, .. } => (64 - unscaled.unsigned_abs().leading_zeros()).into(),
            Large(number) => number.as_bigint_and_scale().0.bits(),
        }
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn signum(&self) -> i64 {
        match &self.0 {
            Small { unscaled, .. } => unscaled.signum(),
            Large(number) => number.sign().cmp(&Sign::NoSign) as i64,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.signum() == 0
    }

    pub fn is_integer(&self) -> bool {
        self.normalized().scale() <= 0
    }

    #[inline]
    pub fn is_heap_allocated(&self) -> bool {
        matches!(self.0, Large(_))
    }

    /// Without the zeros at the end of its unscaled value, so that equal decimals become the same.
    pub fn normalized(&self) -> Decimal {
        match self.0 {
            Small { unscaled: 0, .. } => Decimal::default(),
            Small { mut unscaled, scale } => {
                let mut scale = i64::from(scale);
                while unscaled % 10 == 0 {
                    (unscaled, scale) = (unscaled / 10, scale - 1);
                }
                Decimal::new(unscaled.into(), scale)
            }
            Large(ref number) => number.normalized().into(),
        }
    }

    fn cmp_any(&self, other: &Decimal) -> Ordering {
        let aligned = || self.to_128()?.aligned(other.to_128()?);
        aligned().map_or_else(|| self.to_big().cmp(&other.to_big()), |(a, b, _)| a.cmp(&b))
    }
}

impl Default for Decimal {
    fn default() -> Decimal {
        Decimal::from(0)
    }
}

impl From<i64> for Decimal {
    #[inline]
    fn from(number: i64) -> Decimal {
        Decimal(Small { unscaled: number, scale: 0 })
    }
}

impl From<Decimal128> for Decimal {
    #[inline]
    fn from(number: Decimal128) -> Decimal {
        Decimal::new(number.unscaled, number.scale)
    }
}

impl From<BigDecimal> for Decimal {
    fn from(number: BigDecimal) -> Decimal {
        let (unscaled, scale) = number.as_bigint_and_scale();
        let small = unscaled.to_i128().and_then(|unscaled| Decimal::small(unscaled, scale));
        small.unwrap_or_else(|| Decimal(Large(Arc::new(number))))
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Decimal) -> Ordering {
        match (&self.0, &other.0) {
            (Small { unscaled: a, scale }, Small { unscaled: b, scale: same }) if scale == same => {
                a.cmp(b)
            }
            _ => self.cmp_any(other),
        }
    }
}

impl PartialOrd for Decimal {
    #[inline]
    fn partial_cmp(&self, other: &Decimal) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    #[inline]
    fn eq(&self, other: &Decimal) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Hash for Decimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.normalized().0 {
            Small { unscaled, scale } => (unscaled, scale).hash(state),
            Large(number) => number.as_bigint_and_scale().hash(state),
        }
    }
}
