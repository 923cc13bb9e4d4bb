//! Holds both forms to `BigDecimal`, around the edges of 64 and 128 bits and of the scales.

use std::hash::BuildHasher;

use bigdecimal::{RoundingMode, Signed, Zero};
use fastrand::Rng;

use super::*;
use crate::value::{Value, sort_key, stable_hash};

fn any_unscaled(random: &mut Rng) -> BigInt {
    let power = |base: i32, exponent| BigInt::from(base).pow(exponent);
    let size = match random.u8(..6) {
        0 => BigInt::from(random.u8(..3)),
        1 => power(2, [7, 15, 63, 63, 64, 127, 128][random.usize(..7)]) + random.i8(-1..=1),
        2 => power(10, random.u32(..41)) * random.u8(1..=5) + random.i8(-1..=1),
        3 => power(10, random.u32(..22)) * random.u16(..),
        4 => BigInt::from(random.u64(..) >> random.u32(..64)),
        _ => BigInt::from(random.u128(..) >> random.u32(..128)),
    };
    if random.bool() { size } else { -size }
}

fn any_scale(random: &mut Rng) -> i64 {
    if random.bool() { random.i64(0..4) } else { random.i64(-42..=42) }
}

/// Pairs, of which some are one number at two scales.
fn pairs() -> impl Iterator<Item = (BigDecimal, BigDecimal)> {
    let mut random = Rng::with_seed(7);
    (0..5000).map(move |_| {
        let [a, b] =
            [(); 2].map(|()| BigDecimal::new(any_unscaled(&mut random), any_scale(&mut random)));
        let longer = a.with_scale(a.fractional_digit_count() + random.i64(0..25));
        (a, if random.u8(..5) == 0 { longer } else { b })
    })
}

/// Each number in both types, with those whose scales are at the limit.
fn numbers() -> impl Iterator<Item = (Decimal, BigDecimal)> {
    let far = [Decimal::MAX_DIGITS, 19 - Decimal::MAX_DIGITS].into_iter();
    let far = far.flat_map(|scale| [0, 1, i64::MIN].map(|it| BigDecimal::new(it.into(), scale)));
    pairs().map(|(_, it)| it).chain(far).map(|it| (it.clone().into(), it))
}

/// The same digits and scale, and in place if they fit.
#[track_caller]
fn assert_same(number: &Decimal, expected: &BigDecimal) {
    let (unscaled, scale) = expected.as_bigint_and_exponent();
    assert_eq!(number.is_heap_allocated(), unscaled.to_i64().is_none(), "{expected}");
    assert_eq!(number.to_big().as_bigint_and_exponent(), (unscaled, scale));
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = b"0.E".to_vec();
    write(&mut out);
    String::from_utf8(out).unwrap().strip_prefix("0.E").unwrap().into()
}

#[test]
fn arithmetic_is_exact_and_has_javas_scales() {
    for (a, b) in pairs() {
        let (x, y) = (Decimal::from(a.clone()), Decimal::from(b.clone()));
        let larger = x.scale().max(y.scale());
        assert_same(&x.plus(&y), &(&a + &b).with_scale(larger));
        assert_same(&x.minus(&y), &(&a - &b).with_scale(larger));
        assert_same(&x.times(&y), &(&a * &b).with_scale(x.scale() + y.scale()));
        assert_same(&x.negated(), &-&a);
        assert_same(&x.abs(), &a.abs());
        if b.is_zero() {
            assert!(x.remainder(&y).is_none() && x.divided_by(&y, larger).is_none());
            continue;
        }
        assert_same(&x.remainder(&y).unwrap(), &(&a % &b).with_scale(larger));
        // The library's division stops at 100 digits, so this one goes by integers.
        let unscaled = |it: &BigDecimal, at| it.with_scale(at).into_bigint_and_scale().0;
        let cut = BigDecimal::new(unscaled(&a, larger + 70) / unscaled(&b, larger), 70);
        for scale in [0, 6, larger] {
            let expected = cut.with_scale_round(scale, RoundingMode::HalfUp);
            assert_same(&x.divided_by(&y, scale).unwrap(), &expected);
        }
    }
}

#[test]
fn order_and_hash_go_by_the_number() {
    let hasher = std::hash::RandomState::new();
    for (a, b) in pairs() {
        let (x, y) = (Decimal::from(a.clone()), Decimal::from(b.clone()));
        assert_eq!((x.cmp(&y), y.cmp(&x), x == y), (a.cmp(&b), b.cmp(&a), a == b), "{a}, {b}");
        assert_eq!(hasher.hash_one(&x) == hasher.hash_one(&y), a == b, "{a}, {b}");
    }
}

#[test]
fn rounding_is_the_librarys() {
    use RoundingMode::*;
    let mut random = Rng::with_seed(8);
    for (number, big) in numbers() {
        let near = (number.scale() + random.i64(-3..=1)).min(Decimal::MAX_DIGITS);
        for scale in [near, any_scale(&mut random)] {
            for mode in [HalfUp, Down, Floor, Ceiling, HalfEven] {
                assert_same(&number.rescaled(scale, mode), &big.with_scale_round(scale, mode));
            }
        }
        let scale = random.u32(..=38) >> random.u32(..4);
        let rounded = big.with_scale_round(scale.into(), HalfUp);
        let digits = rounded.digits();
        for precision in [digits - 1, digits].map(|it| it.clamp(1, 38)) {
            match number.fitted(precision as u32, scale) {
                Some(fitted) if digits <= precision => assert_same(&fitted, &rounded),
                fitted => assert!(fitted.is_none() && digits > precision, "{big}"),
            }
        }
        let low = big.with_scale(0).into_bigint_and_scale().0 & BigInt::from(u64::MAX);
        assert_eq!(number.whole_part(), low.to_u64().unwrap() as i64, "{big}");
        assert_same(&number.normalized(), &big.normalized());
        assert_eq!((number.digits(), number.is_integer()), (big.digits(), big.is_integer()));
    }
}

#[test]
fn text_is_javas_and_reads_back() {
    for (number, big) in numbers() {
        let exponent = big.digits() as i64 - 1 - number.scale();
        let expected = if number.scale() >= 0 && exponent >= -6 {
            big.to_plain_string()
        } else {
            let mantissa = BigDecimal::new(big.as_bigint_and_exponent().0, big.digits() as i64 - 1);
            format!("{}E{exponent:+}", mantissa.to_plain_string())
        };
        assert_eq!(written(|out| number.write(out)), expected);
        assert_eq!(written(|out| number.write_plain(out)), big.to_plain_string());
        assert_same(&number.to_string().parse().unwrap(), &big);
    }
}

#[test]
fn short_text_is_read_as_any_other() {
    let mut random = Rng::with_seed(9);
    for _ in 0..20_000 {
        let length = random.usize(..22) >> random.u32(..3);
        let any = |_| char::from(random.choice(*b"00123456789999.-+").unwrap());
        let text: String = (0..length).map(any).collect();
        // An exponent takes it off the short way.
        match (text.parse::<Decimal>(), format!("{text}E0").parse::<Decimal>()) {
            (Ok(short), Ok(long)) => assert_same(&short, &long.to_big()),
            (short, long) => assert!(short.is_err() && long.is_err(), "{text}"),
        }
    }
}

#[test]
fn the_limit_counts_digits_on_each_side() {
    let is_bounded = |unscaled, scale| Decimal::bounded(Decimal::new(unscaled, scale)).is_some();
    let most = Decimal::MAX_DIGITS;
    for (unscaled, digits) in [(0, 0), (9, 1), (i64::MIN.into(), 19), (i128::MAX, 39)] {
        assert!(is_bounded(unscaled, most) && is_bounded(unscaled, digits - most));
        for scale in [most + 1, digits - most - 1, 1 << 32, i64::MIN] {
            assert!(!is_bounded(unscaled, scale), "{unscaled}, {scale}");
        }
    }
}

/// Checkpoints hold both, so this spells their formats out.
#[test]
fn the_stable_hash_and_the_sort_key_keep_their_formats() {
    let of_bytes: fn(&[u8]) -> u64 =
        |bytes| bytes.iter().fold(1, |hash, byte| hash.wrapping_mul(257) ^ u64::from(*byte));
    for (number, big) in numbers() {
        let number = Value::Decimal(number);
        let (unscaled, scale) = big.normalized().into_bigint_and_scale();
        let bits = of_bytes(&unscaled.to_signed_bytes_be()) ^ ((scale as u64) << 32);
        let expected = stable_hash(3, &Value::Long(bits as i64), of_bytes);
        assert_eq!(stable_hash(3, &number, of_bytes), expected, "{big}");

        let (sign, digits) = unscaled.to_radix_be(10);
        let (mut key, mut expected) = (Vec::new(), vec![2 + sign as u8]);
        if !big.is_zero() {
            sort_key::write(&Value::Long(digits.len() as i64 - scale), &mut expected);
            expected.extend(digits.iter().map(|digit| digit + 1).chain([0]));
        }
        if big.is_negative() {
            expected[1..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        sort_key::write(&number, &mut key);
        assert_eq!(key, expected, "{big}");
    }
}
