//! The aggregates that add: `count`, `sum`, `avg`, `variance` and `stddev`.

use bigdecimal::{BigDecimal, RoundingMode};

use super::exact::{ExactSum, Term, scaled};
use super::fold::{Accumulator, Exported, Place, Sign, export_wide};
use super::memory::allocated;
use super::typing::as_double;
use crate::value::{Append, Decimal, Type, Value};

/// The digits of scale that an `avg` of decimals gains if it does not terminate.
const ENDLESS_DIGITS: i64 = 16;

/// A total, and how many values are in it.
#[derive(Default)]
pub(super) struct Counted<T> {
    count: i64,
    total: T,
}

impl<T> Counted<T> {
    fn merge_count(&mut self, other: &mut Exported, sign: Sign) -> Option<&mut T> {
        self.count = self.count.wrapping_add(sign.of(other.long()?));
        Some(&mut self.total)
    }
}

#[inline]
fn integer(args: &[Value]) -> i64 {
    match args {
        [Value::Int(number)] => i64::from(*number),
        [Value::Long(number)] => *number,
        _ => 0,
    }
}

#[inline]
fn term(args: &[Value]) -> Term {
    match args {
        [Value::Int(_) | Value::Long(_)] => Term::Finite(integer(args).into(), 0),
        _ => Term::of(args.first().and_then(as_double).unwrap_or_default()),
    }
}

#[derive(Clone)]
pub(super) struct Count;

impl Count {
    pub const TYPES: [Type; 1] = [Type::Long];
}

impl Accumulator for Count {
    type State = Counted<()>;

    fn fold(&self, state: &mut Self::State, _: &[Value], _: &Place, sign: Sign) {
        state.count += sign.of(1);
    }

    fn merge(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        _: i64,
        sign: Sign,
    ) -> Option<()> {
        state.merge_count(other, sign).copied()
    }

    fn export(&self, state: &Self::State, out: &mut Vec<Value>) {
        out.append_long(state.count);
    }

    fn result(&self, state: &mut Self::State) -> Value {
        // An aggregate that an edit has added sees rows leave that it never saw enter.
        Value::Long(state.count.max(0))
    }
}

/// Wraps on overflow, as `+` does.
#[derive(Clone)]
pub(super) struct IntegerSum {
    /// The result is an INT.
    pub narrow: bool,
}

impl IntegerSum {
    pub const TYPES: [Type; 2] = [Type::Long; 2];
}

impl Accumulator for IntegerSum {
    type State = Counted<i64>;

    #[inline]
    fn fold(&self, state: &mut Self::State, args: &[Value], _: &Place, sign: Sign) {
        state.count += sign.of(1);
        state.total = state.total.wrapping_add(sign.of(integer(args)));
    }

    fn merge(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        _: i64,
        sign: Sign,
    ) -> Option<()> {
        let total = state.merge_count(other, sign)?;
        *total = total.wrapping_add(sign.of(other.long()?));
        Some(())
    }

    fn export(&self, state: &Self::State, out: &mut Vec<Value>) {
        out.append_long(state.count);
        out.append_long(state.total);
    }

    fn result(&self, state: &mut Self::State) -> Value {
        match state.count {
            0 => Value::Null,
            _ if self.narrow => Value::Int(state.total as i32),
            _ => Value::Long(state.total),
        }
    }
}

/// Keeps a total that is too wide to overflow.
#[derive(Clone)]
pub(super) struct IntegerMean;

impl IntegerMean {
    pub const TYPES: [Type; 3] = [Type::Long; 3];
}

impl Accumulator for IntegerMean {
    type State = Counted<i128>;

    #[inline]
    fn fold(&self, state: &mut Self::State, args: &[Value], _: &Place, sign: Sign) {
        state.count += sign.of(1);
        state.total = state.total.wrapping_add(i128::from(integer(args)) * sign as i128);
    }

    fn merge(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        _: i64,
        sign: Sign,
    ) -> Option<()> {
        let total = state.merge_count(other, sign)?;
        *total = total.wrapping_add(other.wide()?.wrapping_mul(sign as i128));
        Some(())
    }

    fn export(&self, state: &Self::State, out: &mut Vec<Value>) {
        out.append_long(state.count);
        out.extend(export_wide(state.total));
    }

    fn result(&self, state: &mut Self::State) -> Value {
        let mean = state.total.checked_div(state.count.into());
        mean.map_or(Value::Null, |mean| Value::Long(mean as i64))
    }
}

#[derive(Clone)]
pub(super) struct FloatSum {
    pub mean: bool,
    /// The result is a FLOAT.
    pub narrow: bool,
}

impl FloatSum {
    pub fn types() -> Vec<Type> {
        [&Count::TYPES[..], &ExactSum::TYPES].concat()
    }
}

impl Accumulator for FloatSum {
    type State = Counted<ExactSum>;

    fn fold(&self, state: &mut Self::State, args: &[Value], _: &Place, sign: Sign) {
        state.count += sign.of(1);
        state.total.add(term(args), sign);
    }

    fn merge(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        _: i64,
        sign: Sign,
    ) -> Option<()> {
        state.merge_count(other, sign)?.merge(other, sign)
    }

    fn export(&self, state: &Self::State, out: &mut Vec<Value>) {
        out.append_long(state.count);
        state.total.export(out);
    }

    fn result(&self, state: &mut Self::State) -> Value {
        if state.count == 0 {
            return Value::Null;
        }
        let float = state.total.divided_by(if self.mean { state.count as f64 } else { 1.0 });
        if self.narrow { Value::Float(float as f32) } else { Value::Double(float) }
    }

    fn heap_bytes(state: &Self::State) -> usize {
        state.total.heap_bytes()
    }
}

/// With exact sums, the textbook formula loses nothing to cancellation.
#[derive(Clone)]
pub(super) struct Variance {
    /// The result is the standard deviation.
    pub root: bool,
    /// Rather than of a whole population.
    pub of_sample: bool,
}

impl Variance {
    pub fn types() -> Vec<Type> {
        [&FloatSum::types()[..], &ExactSum::TYPES].concat()
    }
}

impl Accumulator for Variance {
    /// The sums of the values and of their squares.
    type State = Counted<[ExactSum; 2]>;

    fn fold(&self, state: &mut Self::State, args: &[Value], _: &Place, sign: Sign) {
        let term = term(args);
        state.count += sign.of(1);
        state.total[0].add(term, sign);
        state.total[1].add(term.squared(), sign);
    }

    fn merge(
        &self,
        state: &mut Self::State,
        other: &mut Exported,
        _: i64,
        sign: Sign,
    ) -> Option<()> {
        state.merge_count(other, sign)?.iter_mut().try_for_each(|sum| sum.merge(other, sign))
    }

    fn export(&self, state: &Self::State, out: &mut Vec<Value>) {
        out.append_long(state.count);
        state.total.iter().for_each(|sum| sum.export(out));
    }

    fn result(&self, Counted { count, total: [values, squares] }: &mut Self::State) -> Value {
        let freedom = *count - i64::from(self.of_sample);
        if freedom < 1 {
            return Value::Null;
        }
        if values.unbounded().is_some() {
            return Value::Double(f64::NAN);
        }
        let mut spread = squares.finite().times(*count);
        spread.add(values.finite().squared().times(-1));
        let (float, exponent) = spread.rounded();
        let float = float / (*count as f64 * freedom as f64);
        Value::Double(match self.root {
            true => scaled(scaled(float, exponent & 1).sqrt(), exponent >> 1),
            false => scaled(float, exponent),
        })
    }

    fn heap_bytes(state: &Self::State) -> usize {
        state.total.iter().map(ExactSum::heap_bytes).sum()
    }
}

#[derive(Clone)]
pub(super) struct DecimalSum {
    pub mean: bool,
}

impl DecimalSum {
    /// The count, then the total's digits as text and its scale: it may outgrow a DECIMAL.
    pub const TYPES: [Type; 3] = [Type::Long, Type::String, Type::Long];
}

/// A sum has the largest scale among its values, so it must know which scales are still there.
#[derive(Default)]
pub(super) struct Decimals {
    total: Decimal,
    /// A scale, and how many values have it. Mostly all do, and `others` is never allocated.
    usual: (i64, i64),
    others: Vec<(i64, i64)>,
}

impl Decimals {
    #[inline]
    fn add(&mut self, total: &Decimal, count: i64, sign: Sign) {
        self.total = match sign {
            Sign::Accumulate => self.total.plus(total),
            Sign::Retract => self.total.minus(total),
        };
        let (scale, more) = (total.scale(), sign.of(count));
        let mut scales = std::iter::once(&mut self.usual).chain(&mut self.others);
        if let Some((_, values)) = scales.find(|(known, _)| *known == scale) {
            *values = values.wrapping_add(more);
        } else if self.usual.1 == 0 {
            self.usual = (scale, more);
        } else {
            self.others.push((scale, more));
        }
        self.others.retain(|(_, values)| *values != 0);
    }

    /// Each scale that is there, and how many values have it.
    fn scales(&self) -> impl Iterator<Item = &(i64, i64)> {
        std::iter::once(&self.usual).filter(|(_, values)| *values != 0).chain(&self.others)
    }

    /// The count, and the total at the largest scale.
    fn parts(&self) -> (i64, Decimal) {
        let scale = self.scales().map(|(scale, _)| *scale).max().unwrap_or_default();
        let count = self.scales().map(|(_, values)| values).sum();
        (count, self.total.rescaled(scale, RoundingMode::Down))
    }
}

/// As `DecimalSum::TYPES` has them.
fn exported(count: i64, total: &Decimal) -> [Value; 3] {
    let digits = match total.to_128() {
        Some(total) => itoa::Buffer::new().format(total.unscaled).into(),
        None => total.to_big().as_bigint_and_scale().0.to_string().as_str().into(),
    };
    [Value::Long(count), digits, Value::Long(total.scale())]
}

impl Accumulator for DecimalSum {
    type State = Decimals;

    fn fold(&self, state: &mut Decimals, args: &[Value], _: &Place, sign: Sign) {
        if let [Value::Decimal(decimal)] = args {
            state.add(decimal, 1, sign);
        }
    }

    fn merge(&self, state: &mut Decimals, other: &mut Exported, _: i64, sign: Sign) -> Option<()> {
        let (count, Value::String(digits)) = (other.long()?, other.value()?) else { return None };
        let scale = other.long()?;
        Decimal::bounded(Decimal::new(1, scale))?;
        let total = match digits.parse() {
            Ok(unscaled) => Decimal::new(unscaled, scale),
            Err(_) => BigDecimal::new(digits.parse().ok()?, scale).into(),
        };
        state.add(&total, count, sign);
        Some(())
    }

    fn export(&self, state: &Decimals, out: &mut Vec<Value>) {
        let (count, total) = state.parts();
        out.extend(exported(count, &total));
    }

    /// It gives the total with no count, and then each scale's count with a total of 0.
    fn export_counts(&self, state: &Decimals, out: &mut Vec<Value>) {
        out.push(Value::Long(state.scales().count() as i64 + 1));
        out.extend(exported(0, &state.parts().1));
        for (scale, count) in state.scales() {
            out.extend(exported(*count, &Decimal::new(0, *scale)));
        }
    }

    fn merge_counts(&self, state: &mut Decimals, other: &mut Exported, sign: Sign) -> Option<()> {
        (0..other.long()?).try_for_each(|_| self.merge(state, other, 0, sign))
    }

    fn result(&self, state: &mut Decimals) -> Value {
        let (count, total) = state.parts();
        if count <= 0 {
            return Value::Null;
        }
        let result = if self.mean { mean(&total, count) } else { Some(total) };
        result.and_then(Decimal::bounded).map_or(Value::Null, Value::Decimal)
    }

    fn heap_bytes(state: &Decimals) -> usize {
        let Decimals { total, others, .. } = state;
        let digits = if total.is_heap_allocated() { 80 + total.bits() as usize / 8 } else { 0 };
        allocated(others.capacity() * size_of::<(i64, i64)>()) + digits
    }
}

/// It gains as few places as make it exact.
fn mean(total: &Decimal, count: i64) -> Option<Decimal> {
    let remainder = total.remainder(&Decimal::new(count.into(), total.scale()))?.to_128()?.unscaled;
    let remainders = std::iter::successors(Some(remainder), |r| Some(r * 10 % i128::from(count)));
    // A 64-bit count has fewer than 64 factors of two or five.
    let exact = remainders.take(64).position(|remainder| remainder == 0);
    let gained = exact.map_or(ENDLESS_DIGITS, |places| places as i64);
    total.divided_by(&count.into(), total.scale() + gained)
}
