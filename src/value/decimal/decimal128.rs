//! Decimal arithmetic in 128 bits. Each operation gives None where it overflows.

use bigdecimal::RoundingMode;

/// What a `Decimal` is computed as, while its unscaled value fits.
#[derive(Clone, Copy)]
pub struct Decimal128 {
    pub unscaled: i128,
    pub scale: i64,
}

impl Decimal128 {
    #[inline]
    pub fn plus(self, other: Decimal128) -> Option<Decimal128> {
        let (a, b, scale) = self.aligned(other)?;
        Some(Decimal128 { unscaled: a.checked_add(b)?, scale })
    }

    #[inline]
    pub fn minus(self, other: Decimal128) -> Option<Decimal128> {
        let (a, b, scale) = self.aligned(other)?;
        Some(Decimal128 { unscaled: a.checked_sub(b)?, scale })
    }

    #[inline]
    pub fn times(self, other: Decimal128) -> Option<Decimal128> {
        let unscaled = self.unscaled.checked_mul(other.unscaled)?;
        Some(Decimal128 { unscaled, scale: self.scale + other.scale })
    }

    /// Rounded half up to `scale` places. None for a divisor of zero.
    pub fn divided_by(self, other: Decimal128, scale: i64) -> Option<Decimal128> {
        let shift = scale + other.scale - self.scale;
        let a = shifted(self.unscaled, shift.max(0))?;
        let b = shifted(other.unscaled, (-shift).max(0))?;
        Some(Decimal128 { unscaled: quotient(a, b, RoundingMode::HalfUp)?, scale })
    }

    /// None for a divisor of zero.
    pub fn remainder(self, other: Decimal128) -> Option<Decimal128> {
        let (a, b, scale) = self.aligned(other)?;
        Some(Decimal128 { unscaled: a.checked_rem(b)?, scale })
    }

    #[inline]
    pub fn rescaled(self, scale: i64, mode: RoundingMode) -> Option<Decimal128> {
        let unscaled = match scale - self.scale {
            more @ 0.. => shifted(self.unscaled, more)?,
            more => quotient(self.unscaled, power_of_ten(-more)?, mode)?,
        };
        Some(Decimal128 { unscaled, scale })
    }

    /// Whether the unscaled value has no more digits than that.
    #[inline]
    pub fn fits(self, precision: u32) -> bool {
        let limit = power_of_ten(precision.into());
        limit.is_none_or(|limit| self.unscaled.unsigned_abs() < limit.unsigned_abs())
    }

    /// Both unscaled values at the larger of the scales, and that scale.
    #[inline]
    pub(super) fn aligned(self, other: Decimal128) -> Option<(i128, i128, i64)> {
        let scale = self.scale.max(other.scale);
        let at_scale = |number: Decimal128| shifted(number.unscaled, scale - number.scale);
        Some((at_scale(self)?, at_scale(other)?, scale))
    }
}

#[inline]
fn power_of_ten(exponent: i64) -> Option<i128> {
    static POWERS: [i128; 39] = {
        let (mut powers, mut at) = ([1; 39], 1);
        while at < powers.len() {
            powers[at] = powers[at - 1] * 10;
            at += 1;
        }
        powers
    };
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// With so many zeros after it.
#[inline]
fn shifted(number: i128, zeros: i64) -> Option<i128> {
    if zeros == 0 { Some(number) } else { number.checked_mul(power_of_ten(zeros)?) }
}

/// None also for the modes that no function rounds by.
fn quotient(a: i128, b: i128, mode: RoundingMode) -> Option<i128> {
    let whole = a.checked_div(b)?;
    let (rest, sign) = ((a - whole * b).unsigned_abs(), a.signum() * b.signum());
    let rounds_away = match mode {
        RoundingMode::HalfUp => rest >= b.unsigned_abs() - rest,
        RoundingMode::Down => false,
        RoundingMode::Floor => rest != 0 && sign < 0,
        RoundingMode::Ceiling => rest != 0 && sign > 0,
        _ => return None,
    };
    Some(if rounds_away { whole + sign } else { whole })
}
