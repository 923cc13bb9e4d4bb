//! The aggregates that pick one value: `min`, `max`, `first_value` and `last_value`.

use std::cmp::Ordering;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;

use super::Leaving;
use super::fold::{Column, Exported, Fold, Place, Rank, Sign, column};
use crate::value::{Append, Value};

/// Picks the greatest candidate, or else the least.
pub(super) fn extreme<C: Candidate>(greatest: bool, leaving: Leaving) -> Box<dyn Column> {
    let wins = if greatest { Ordering::Greater } else { Ordering::Less };
    match leaving {
        Leaving::Never => column(Extreme::<Best<C>> { wins, store: PhantomData }),
        Leaving::InOrder => column(Extreme::<Staircase<C>> { wins, store: PhantomData }),
        Leaving::AnyOrder => column(Extreme::<Sorted<C>> { wins, store: PhantomData }),
    }
}

/// A value, with what it is compared by. The default holds NULL, and stands for none.
pub(super) trait Candidate: Default + Send + 'static {
    fn new(value: &Value, rank: Rank) -> Self;
    /// As `*self = new(…)`, and quicker.
    fn replace(&mut self, value: &Value, rank: Rank);
    fn value(&self) -> &Value;
    fn rank(&self) -> Rank;
    fn export(&self, out: &mut Vec<Value>);
    fn read_rank(other: &mut Exported) -> Option<Rank>;

    #[inline]
    fn compare(&self, value: &Value, rank: Rank) -> Ordering {
        self.rank().cmp(&rank).then_with(|| strictly(self.value(), value))
    }
}

/// Tells apart even equal values that print differently, so that order of arrival never decides.
#[inline(always)]
fn strictly(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Long(a), Value::Long(b)) => a.cmp(b),
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        _ => by_value_and_text(a, b),
    }
}

fn by_value_and_text(a: &Value, b: &Value) -> Ordering {
    a.cmp(b).then_with(|| match (a, b) {
        (Value::Float(a), Value::Float(b)) if *a == 0.0 => a.total_cmp(b),
        (Value::Double(a), Value::Double(b)) if *a == 0.0 => a.total_cmp(b),
        (Value::Decimal(a), Value::Decimal(b)) => {
            a.fractional_digit_count().cmp(&b.fractional_digit_count())
        }
        _ => Ordering::Equal,
    })
}

#[derive(Default)]
pub(super) struct ByValue(Value);

impl Candidate for ByValue {
    #[inline]
    fn new(value: &Value, _: Rank) -> ByValue {
        ByValue(value.clone())
    }

    #[inline(always)]
    fn replace(&mut self, value: &Value, _: Rank) {
        self.0.clone_from(value);
    }

    #[inline]
    fn value(&self) -> &Value {
        &self.0
    }

    fn rank(&self) -> Rank {
        (0, 0)
    }

    fn export(&self, out: &mut Vec<Value>) {
        out.append_place().clone_from(&self.0);
    }

    fn read_rank(_: &mut Exported) -> Option<Rank> {
        Some((0, 0))
    }

    #[inline(always)]
    fn compare(&self, value: &Value, _: Rank) -> Ordering {
        strictly(&self.0, value)
    }
}

#[derive(Default)]
pub(super) struct ByArrival(Value, Rank);

impl Candidate for ByArrival {
    fn new(value: &Value, rank: Rank) -> ByArrival {
        ByArrival(value.clone(), rank)
    }

    #[inline]
    fn replace(&mut self, value: &Value, rank: Rank) {
        self.0.clone_from(value);
        self.1 = rank;
    }

    #[inline]
    fn value(&self) -> &Value {
        &self.0
    }

    fn rank(&self) -> Rank {
        self.1
    }

    fn export(&self, out: &mut Vec<Value>) {
        out.extend([self.0.clone(), Value::Long(self.1.0), Value::Long(self.1.1)]);
    }

    fn read_rank(other: &mut Exported) -> Option<Rank> {
        Some((other.long()?, other.long()?))
    }
}

/// Keeps the candidates that could still win. `wins` is how a winner compares with a loser.
trait Store: Default + Send + 'static {
    type Candidate: Candidate;
    fn insert(&mut self, value: &Value, place: &Place, wins: Ordering);
    fn remove(&mut self, value: &Value, place: &Place);
    fn winner(&self, wins: Ordering) -> Option<&Self::Candidate>;
    fn heap_bytes(&self) -> usize;
}

struct Extreme<S> {
    wins: Ordering,
    store: PhantomData<S>,
}

impl<S> Clone for Extreme<S> {
    fn clone(&self) -> Self {
        Extreme { wins: self.wins, store: PhantomData }
    }
}

impl<S: Store> Fold for Extreme<S> {
    type State = S;

    #[inline(always)]
    fn fold(&self, store: &mut S, args: &[Value], place: &Place, sign: Sign) {
        match sign {
            Sign::Enters => store.insert(&args[0], place, self.wins),
            Sign::Leaves => store.remove(&args[0], place),
        }
    }

    fn merge(&self, store: &mut S, other: &mut Exported, due: i64, sign: Sign) -> Option<()> {
        let (value, rank) = (other.values(1)?, S::Candidate::read_rank(other)?);
        if !value[0].is_null() {
            self.fold(store, value, &Place { rank, due }, sign);
        }
        Some(())
    }

    fn export(&self, store: &S, out: &mut Vec<Value>) {
        match store.winner(self.wins) {
            Some(winner) => winner.export(out),
            None => S::Candidate::default().export(out),
        }
    }

    fn result(&self, store: &mut S) -> Value {
        store.winner(self.wins).map_or(Value::Null, |winner| winner.value().clone())
    }

    #[inline]
    fn heap_bytes(store: &S) -> usize {
        store.heap_bytes()
    }
}

/// Where no row leaves, only the winner matters.
#[derive(Default)]
struct Best<C>(C);

impl<C: Candidate> Store for Best<C> {
    type Candidate = C;

    #[inline(always)]
    fn insert(&mut self, value: &Value, place: &Place, wins: Ordering) {
        if self.0.value().is_null() || self.0.compare(value, place.rank) == wins.reverse() {
            self.0.replace(value, place.rank);
        }
    }

    fn remove(&mut self, _: &Value, _: &Place) {}

    fn winner(&self, _: Ordering) -> Option<&C> {
        Some(&self.0)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.0.value().heap_bytes()
    }
}

/// Where rows leave in a known order, one matters only if it beats all that outlast it. Those lie
/// here in order of leaving, so each beats the next.
#[derive(Default)]
struct Staircase<C>(VecDeque<(i64, C)>);

impl<C: Candidate> Store for Staircase<C> {
    type Candidate = C;

    #[inline]
    fn insert(&mut self, value: &Value, place: &Place, wins: Ordering) {
        let steps = &mut self.0;
        let mut at = match steps.back() {
            Some((due, _)) if *due >= place.due => steps.partition_point(|step| step.0 < place.due),
            _ => steps.len(),
        };
        let holds_out = |step: &(i64, C)| step.1.compare(value, place.rank) != wins.reverse();
        match steps.get(at) {
            Some(later) if holds_out(later) => return,
            Some((due, _)) if *due == place.due => drop(steps.remove(at)),
            _ => {}
        }
        while at > 0 && steps[at - 1].1.compare(value, place.rank) != wins {
            at -= 1;
            steps.remove(at);
        }
        if steps.capacity() == 0 {
            steps.reserve_exact(1);
        }
        steps.insert(at, (place.due, C::new(value, place.rank)));
    }

    #[inline]
    fn remove(&mut self, _: &Value, place: &Place) {
        self.0.pop_front_if(|(due, _)| *due == place.due);
    }

    fn winner(&self, _: Ordering) -> Option<&C> {
        self.0.front().map(|(_, candidate)| candidate)
    }

    fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(i64, C)>()
    }
}

/// Where any row may leave next, all are kept, each with how often it occurs.
#[derive(Default)]
struct Sorted<C>(BTreeMap<InOrder<C>, u64>);

struct InOrder<C>(C);

impl<C: Candidate> Ord for InOrder<C> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(other.0.value(), other.0.rank())
    }
}

impl<C: Candidate> PartialOrd for InOrder<C> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<C: Candidate> PartialEq for InOrder<C> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<C: Candidate> Eq for InOrder<C> {}

impl<C: Candidate> Store for Sorted<C> {
    type Candidate = C;

    fn insert(&mut self, value: &Value, place: &Place, _: Ordering) {
        *self.0.entry(InOrder(C::new(value, place.rank))).or_default() += 1;
    }

    fn remove(&mut self, value: &Value, place: &Place) {
        if let Entry::Occupied(mut count) = self.0.entry(InOrder(C::new(value, place.rank))) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    fn winner(&self, wins: Ordering) -> Option<&C> {
        let entry = if wins.is_gt() { self.0.last_key_value() } else { self.0.first_key_value() };
        entry.map(|(candidate, _)| &candidate.0)
    }

    fn heap_bytes(&self) -> usize {
        self.0.len() * 2 * size_of::<(C, u64)>()
    }
}
