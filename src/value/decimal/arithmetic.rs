//! Arithmetic and rounding with Java's scales. The library's own operators drop trailing zeros.
//!
//! A result may pass `MAX_DIGITS`, so it goes through `Decimal::bounded` to become a value.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed};

use super::{Decimal, Decimal128};

impl Decimal {
    #[inline]
    pub fn plus(&self, other: &Decimal) -> Decimal {
        self.in_128(other, Decimal128::plus).unwrap_or_else(|| self.aligned(other, |a, b| a + b))
    }

    #[inline]
    pub fn minus(&self, other: &Decimal) -> Decimal {
        self.in_128(other, Decimal128::minus).unwrap_or_else(|| self.aligned(other, |a, b| a - b))
    }

    #[inline]
    pub fn times(&self, other: &Decimal) -> Decimal {
        self.in_128(other, Decimal128::times).unwrap_or_else(|| {
            let product = self.shifted(0) * other.shifted(0);
            BigDecimal::new(product, self.scale() + other.scale()).into()
        })
    }

    /// Rounded half up to `scale` places. None for a divisor of zero.
    pub fn divided_by(&self, other: &Decimal, scale: i64) -> Option<Decimal> {
        self.in_128(other, |a, b| a.divided_by(b, scale)).or_else(|| {
            let shift = scale + other.scale() - self.scale();
            let (a, b) = (self.shifted(shift.max(0)), other.shifted((-shift).max(0)));
            let size = (a.abs() * 2u8 + b.abs()).checked_div(&(b.abs() * 2u8))?;
            let unscaled = if a.is_negative() == b.is_negative() { size } else { -size };
            Some(BigDecimal::new(unscaled, scale).into())
        })
    }

    /// It has the sign of the dividend. None for a divisor of zero.
    pub fn remainder(&self, other: &Decimal) -> Option<Decimal> {
        self.in_128(other, Decimal128::remainder)
            .or_else(|| (!other.is_zero()).then(|| self.aligned(other, |a, b| a % b)))
    }

    pub fn negated(&self) -> Decimal {
        self.times(&Decimal::from(-1))
    }

    pub fn abs(&self) -> Decimal {
        if self.signum() < 0 { self.negated() } else { self.clone() }
    }

    /// With `scale` places, or as near as `MAX_DIGITS` allows.
    pub fn rescaled(&self, scale: i64, mode: RoundingMode) -> Decimal {
        let scale = scale.clamp(-Decimal::MAX_DIGITS, Decimal::MAX_DIGITS);
        match self.to_128().and_then(|number| number.rescaled(scale, mode)) {
            Some(number) => number.into(),
            None => self.to_big().with_scale_round(scale, mode).into(),
        }
    }

    /// Rounded half up to `scale` places.
    #[inline]
    pub fn rounded(&self, scale: i64) -> Decimal {
        if self.scale() == scale {
            return self.clone();
        }
        self.rescaled(scale, RoundingMode::HalfUp)
    }

    /// As a `DECIMAL(precision, scale)`, unless it has too many digits for one.
    #[inline]
    pub fn fitted(&self, precision: u32, scale: u32) -> Option<Decimal> {
        let rounded = self.rounded(scale.into());
        rounded.to_128()?.fits(precision).then_some(rounded)
    }

    /// The whole part, which wraps as Java's `longValue` does.
    pub fn whole_part(&self) -> i64 {
        let whole = self.rescaled(0, RoundingMode::Down);
        whole.with_unscaled_bytes(|bytes| {
            let sign = whole.signum().min(0);
            bytes.iter().fold(sign, |low, byte| low << 8 | i64::from(*byte))
        })
    }

    #[inline(always)]
    fn in_128(
        &self,
        other: &Decimal,
        f: impl FnOnce(Decimal128, Decimal128) -> Option<Decimal128>,
    ) -> Option<Decimal> {
        f(self.to_128()?, other.to_128()?).map(Decimal::from)
    }

    /// Applies `f` to both unscaled values at the larger of the scales.
    #[inline(never)]
    fn aligned(&self, other: &Decimal, f: fn(BigInt, BigInt) -> BigInt) -> Decimal {
        let scale = self.scale().max(other.scale());
        let at_scale = |number: &Decimal| number.shifted(scale - number.scale());
        BigDecimal::new(f(at_scale(self), at_scale(other)), scale).into()
    }

    /// The unscaled value, with so many zeros after it.
    fn shifted(&self, zeros: i64) -> BigInt {
        self.to_big().with_scale(self.scale() + zeros).into_bigint_and_scale().0
    }
}
