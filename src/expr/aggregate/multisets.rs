//! The aggregates that must know every value: DISTINCT and the percentiles.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::{Equivalent, HashMap};

use super::fold::{Accumulator, Exported, Place, Sign};
use super::memory::{allocated, btree_bytes};
use super::typing::as_double;
use crate::value::{Append, Row, Value, canonical_float, heap_bytes};

/// Gives `inner` each distinct list of arguments once, for as long as any row has it.
#[derive(Clone)]
pub(super) struct Distinct<F> {
    pub inner: F,
    pub width: usize,
}

/// Arguments that are kept. There is nearly always just one, which needs no allocation.
enum Kept {
    One(Value),
    Many(Row),
}

impl Kept {
    fn values(&self) -> &[Value] {
        match self {
            Kept::One(value) => std::slice::from_ref(value),
            Kept::Many(values) => values,
        }
    }

    fn heap_bytes(&self) -> usize {
        let own = if let Kept::Many(values) = self { allocated(size_of_val(&**values)) } else { 0 };
        own + heap_bytes(self.values())
    }
}

/// Arguments that are looked for.
struct Sought<'a>(&'a [Value]);

impl Hash for Sought<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0 {
            [Value::Long(number)] => state.write_i64(*number),
            values => values.hash(state),
        }
    }
}

impl Equivalent<Kept> for Sought<'_> {
    #[inline(always)]
    fn equivalent(&self, kept: &Kept) -> bool {
        match (self.0, kept) {
            ([value], Kept::One(kept)) => value == kept,
            (values, _) => values == kept.values(),
        }
    }
}

impl Hash for Kept {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        Sought(self.values()).hash(state);
    }
}

impl PartialEq for Kept {
    fn eq(&self, other: &Kept) -> bool {
        self.values() == other.values()
    }
}

impl Eq for Kept {}

#[derive(Default)]
pub(super) struct Seen<S> {
    counts: HashMap<Kept, i64, RandomState>,
    kept_bytes: usize,
    inner: S,
}

impl<F: Accumulator> Distinct<F> {
    /// Takes arguments in so many times, or out if that is negative.
    #[inline]
    fn count(&self, seen: &mut Seen<F::State>, args: &[Value], place: &Place, times: i64) {
        match seen.counts.get_mut(&Sought(args)) {
            Some(count) if count.saturating_add(times) > 0 => *count = count.saturating_add(times),
            Some(_) => {
                if let Some((kept, _)) = seen.counts.remove_entry(&Sought(args)) {
                    seen.kept_bytes -= kept.heap_bytes();
                    self.inner.fold(&mut seen.inner, kept.values(), place, Sign::Retract);
                }
            }
            None if times > 0 => {
                let kept = match args {
                    [value] => Kept::One(value.clone()),
                    _ => Kept::Many(args.into()),
                };
                seen.kept_bytes += kept.heap_bytes();
                seen.counts.insert(kept, times);
                self.inner.fold(&mut seen.inner, args, place, Sign::Accumulate);
            }
            None => {}
        }
    }
}

impl<F: Accumulator> Accumulator for Distinct<F> {
    type State = Seen<F::State>;

    fn fold(&self, seen: &mut Self::State, args: &[Value], place: &Place, sign: Sign) {
        self.count(seen, args, place, sign.of(1));
    }

    fn export_counts(&self, seen: &Self::State, out: &mut Vec<Value>) {
        out.push(Value::Long(seen.counts.len() as i64));
        for (kept, count) in &seen.counts {
            out.extend_from_slice(kept.values());
            out.push(Value::Long(*count));
        }
    }

    fn merge_counts(&self, seen: &mut Self::State, other: &mut Exported, sign: Sign) -> Option<()> {
        for _ in 0..other.long()? {
            self.count(seen, other.values(self.width)?, &Place::default(), sign.of(other.long()?));
        }
        Some(())
    }

    /// The exported state counts as one row for each of its values.
    fn merge(
        &self,
        seen: &mut Self::State,
        other: &mut Exported,
        _: i64,
        sign: Sign,
    ) -> Option<()> {
        for _ in 0..other.long()? {
            self.fold(seen, other.values(self.width)?, &Place::default(), sign);
        }
        Some(())
    }

    fn export(&self, seen: &Self::State, out: &mut Vec<Value>) {
        out.append_long(seen.counts.len() as i64);
        seen.counts.keys().for_each(|kept| out.append_all(kept.values()));
    }

    fn result(&self, seen: &mut Self::State) -> Value {
        self.inner.result(&mut seen.inner)
    }

    fn heap_bytes(seen: &Self::State) -> usize {
        let table = allocated(seen.counts.allocation_size());
        table + seen.kept_bytes + F::heap_bytes(&seen.inner)
    }
}

#[derive(Clone)]
pub(super) struct Percentile {
    pub fraction: f64,
}

/// Sorted values, and a cursor that stays near the percentile: each change moves it at most a step.
#[derive(Default)]
pub(super) struct Ranked {
    /// How often each value occurs, by its `sortable` bits.
    counts: BTreeMap<i64, i64>,
    total: i64,
    cursor: i64,
    below_cursor: i64,
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

fn float(key: i64) -> f64 {
    f64::from_bits(sortable(key) as u64)
}

impl Ranked {
    fn add(&mut self, value: f64, count: i64) {
        let key = sortable(canonical_float(value).to_bits() as i64);
        let held = self.counts.entry(key).or_default();
        // What is not there cannot leave.
        let count = count.max(-*held);
        *held += count;
        if *held == 0 {
            self.counts.remove(&key);
        }
        self.total += count;
        if key < self.cursor {
            self.below_cursor += count;
        }
    }

    /// The value that has `place` others before it.
    fn at(&mut self, place: i64) -> Option<f64> {
        let mut lower = self.counts.range(..self.cursor);
        while self.below_cursor > place {
            let (key, count) = lower.next_back()?;
            (self.cursor, self.below_cursor) = (*key, self.below_cursor - count);
        }
        for (key, count) in self.counts.range(self.cursor..) {
            if self.below_cursor + count > place {
                self.cursor = *key;
                return Some(float(*key));
            }
            (self.cursor, self.below_cursor) = (key + 1, self.below_cursor + count);
        }
        None
    }
}

impl Accumulator for Percentile {
    type State = Ranked;

    fn fold(&self, ranked: &mut Ranked, args: &[Value], _: &Place, sign: Sign) {
        ranked.add(args.first().and_then(as_double).unwrap_or_default(), sign.of(1));
    }

    fn merge(&self, ranked: &mut Ranked, other: &mut Exported, _: i64, sign: Sign) -> Option<()> {
        for _ in 0..other.long()? {
            ranked.add(as_double(other.value()?)?, sign.of(other.long()?));
        }
        Some(())
    }

    fn export(&self, ranked: &Ranked, out: &mut Vec<Value>) {
        out.push(Value::Long(ranked.counts.len() as i64));
        for (key, count) in &ranked.counts {
            out.extend([Value::Double(float(*key)), Value::Long(*count)]);
        }
    }

    fn result(&self, ranked: &mut Ranked) -> Value {
        let place = self.fraction * (ranked.total - 1).max(0) as f64;
        match (ranked.at(place.floor() as i64), ranked.at(place.ceil() as i64)) {
            (Some(low), Some(high)) => Value::Double(between(low, high, place.fract())),
            _ => Value::Null,
        }
    }

    fn heap_bytes(ranked: &Ranked) -> usize {
        btree_bytes(&ranked.counts)
    }
}

/// The percentile of values that are rounded to eight bits, so that there are at most 128 for each
/// power of two. Those are counted exactly, and so the order of merging cannot matter.
#[derive(Clone)]
pub(super) struct ApproxPercentile(pub Percentile);

impl Accumulator for ApproxPercentile {
    type State = Ranked;

    fn fold(&self, ranked: &mut Ranked, args: &[Value], _: &Place, sign: Sign) {
        const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 8;
        let value = canonical_float(args.first().and_then(as_double).unwrap_or_default());
        let bits = (value.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS << DROPPED_BITS;
        ranked.add(
            Some(f64::from_bits(bits)).filter(|it| it.is_finite()).unwrap_or(value),
            sign.of(1),
        );
    }

    fn merge(&self, ranked: &mut Ranked, other: &mut Exported, _: i64, sign: Sign) -> Option<()> {
        for [value, count] in other.value()?.as_bytes()?.as_chunks::<8>().0.as_chunks().0 {
            ranked.add(f64::from_le_bytes(*value), sign.of(i64::from_le_bytes(*count)));
        }
        Some(())
    }

    fn export(&self, ranked: &Ranked, out: &mut Vec<Value>) {
        let bytes = |(key, count): (&i64, &i64)| [float(*key).to_le_bytes(), count.to_le_bytes()];
        out.push(Value::Bytes(ranked.counts.iter().flat_map(bytes).flatten().collect()));
    }

    fn result(&self, ranked: &mut Ranked) -> Value {
        self.0.result(ranked)
    }

    fn heap_bytes(ranked: &Ranked) -> usize {
        btree_bytes(&ranked.counts)
    }
}

fn between(low: f64, high: f64, share: f64) -> f64 {
    match high - low {
        _ if low == high => low,
        gap if gap.is_finite() => low + gap * share,
        _ => low * (1.0 - share) + high * share,
    }
}
