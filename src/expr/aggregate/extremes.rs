//! The aggregates that pick one value: `min`, `min_by`, `first_value` and their opposites.

use std::cmp::Ordering;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;

use super::Leaving;
use super::candidates::Candidate;
use super::fold::{Accumulator, Column, Exported, Place, Sign, column};
use super::memory::{allocated, btree_bytes};
use crate::value::{Value, heap_bytes};

/// Picks the greatest candidate, or else the least.
pub(super) fn extreme<C: Candidate>(greatest: bool, leaving: Leaving) -> Box<dyn Column> {
    let wins = if greatest { Ordering::Greater } else { Ordering::Less };
    match leaving {
        Leaving::Never => column(Extreme::<Best<C>> { wins, store: PhantomData }),
        Leaving::InOrder => column(Extreme::<Staircase<C>> { wins, store: PhantomData }),
        Leaving::AnyOrder | Leaving::ByValue => {
            column(Extreme::<Sorted<C>> { wins, store: PhantomData })
        }
    }
}

/// Keeps the candidates that could still win. `wins` is how a winner compares with a loser.
trait Store: Default + Send + 'static {
    type Candidate: Candidate;
    fn insert(&mut self, args: &[Value], place: &Place, wins: Ordering);
    fn remove(&mut self, args: &[Value], place: &Place);
    fn winner(&self, wins: Ordering) -> Option<&Self::Candidate>;
    fn heap_bytes(&self) -> usize;

    /// Itself, if it has every candidate.
    fn sorted(&self) -> Option<&Sorted<Self::Candidate>> {
        None
    }

    fn sorted_mut(&mut self) -> Option<&mut Sorted<Self::Candidate>> {
        None
    }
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

impl<S: Store> Accumulator for Extreme<S> {
    type State = S;

    #[inline(always)]
    fn fold(&self, store: &mut S, args: &[Value], place: &Place, sign: Sign) {
        match sign {
            _ if args[S::Candidate::WIDTH - 1].is_null() => {}
            Sign::Accumulate => store.insert(args, place, self.wins),
            Sign::Retract => store.remove(args, place),
        }
    }

    fn merge(&self, store: &mut S, other: &mut Exported, due: i64, sign: Sign) -> Option<()> {
        let (args, rank) = (other.values(S::Candidate::WIDTH)?, S::Candidate::read_rank(other)?);
        self.fold(store, args, &Place { rank, due }, sign);
        Some(())
    }

    fn export(&self, store: &S, out: &mut Vec<Value>) {
        match store.winner(self.wins) {
            Some(winner) => winner.export(out),
            None => S::Candidate::default().export(out),
        }
    }

    fn export_counts(&self, store: &S, out: &mut Vec<Value>) {
        let Some(Sorted { counts, .. }) = store.sorted() else { return };
        out.push(Value::Long(counts.len() as i64));
        for (InOrder(candidate), count) in counts {
            out.extend_from_slice(candidate.args());
            out.push(Value::Long(*count));
        }
    }

    fn merge_counts(&self, store: &mut S, other: &mut Exported, sign: Sign) -> Option<()> {
        let sorted = store.sorted_mut()?;
        for _ in 0..other.long()? {
            let candidate = S::Candidate::new(other.values(S::Candidate::WIDTH)?, (0, 0));
            sorted.count(candidate, sign.of(other.long()?));
        }
        Some(())
    }

    fn result(&self, store: &mut S) -> Value {
        store.winner(self.wins).map_or(Value::Null, |winner| winner.args()[0].clone())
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
    fn insert(&mut self, args: &[Value], place: &Place, wins: Ordering) {
        if self.0.args()[C::WIDTH - 1].is_null()
            || self.0.compare(args, place.rank) == wins.reverse()
        {
            self.0.replace(args, place.rank);
        }
    }

    fn remove(&mut self, _: &[Value], _: &Place) {}

    fn winner(&self, _: Ordering) -> Option<&C> {
        Some(&self.0)
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        heap_bytes(self.0.args())
    }
}

/// Where rows leave in a known order, one matters only if it beats all that outlast it. Those lie
/// here in order of leaving, so each beats the next.
#[derive(Default)]
struct Staircase<C> {
    steps: VecDeque<(i64, C)>,
    value_bytes: usize,
}

/// What a candidate that is taken out no longer points to.
fn freed<C: Candidate>(step: Option<(i64, C)>) -> usize {
    step.map_or(0, |(_, candidate)| heap_bytes(candidate.args()))
}

impl<C: Candidate> Store for Staircase<C> {
    type Candidate = C;

    #[inline]
    fn insert(&mut self, args: &[Value], place: &Place, wins: Ordering) {
        let Staircase { steps, value_bytes } = self;
        let mut at = match steps.back() {
            Some((due, _)) if *due >= place.due => steps.partition_point(|step| step.0 < place.due),
            _ => steps.len(),
        };
        let holds_out = |step: &(i64, C)| step.1.compare(args, place.rank) != wins.reverse();
        match steps.get(at) {
            Some(later) if holds_out(later) => return,
            Some((due, _)) if *due == place.due => *value_bytes -= freed(steps.remove(at)),
            _ => {}
        }
        while at > 0 && steps[at - 1].1.compare(args, place.rank) != wins {
            at -= 1;
            let beaten = if at + 1 == steps.len() { steps.pop_back() } else { steps.remove(at) };
            *value_bytes -= freed(beaten);
        }
        if steps.capacity() == 0 {
            steps.reserve_exact(1);
        }
        *value_bytes += heap_bytes(args);
        // The end is the usual place, and has a quicker way.
        let step = (place.due, C::new(args, place.rank));
        if at == steps.len() { steps.push_back(step) } else { steps.insert(at, step) }
    }

    #[inline]
    fn remove(&mut self, _: &[Value], place: &Place) {
        self.value_bytes -= freed(self.steps.pop_front_if(|(due, _)| *due == place.due));
    }

    fn winner(&self, _: Ordering) -> Option<&C> {
        self.steps.front().map(|(_, candidate)| candidate)
    }

    fn heap_bytes(&self) -> usize {
        allocated(self.steps.capacity() * size_of::<(i64, C)>()) + self.value_bytes
    }
}

/// Where any row may leave next, all are kept, each with how often it occurs.
#[derive(Default)]
struct Sorted<C> {
    counts: BTreeMap<InOrder<C>, i64>,
    value_bytes: usize,
}

struct InOrder<C>(C);

impl<C: Candidate> Ord for InOrder<C> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.compare(other.0.args(), other.0.rank())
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

impl<C: Candidate> Sorted<C> {
    /// Takes a candidate in so many times, or out if that is negative.
    fn count(&mut self, candidate: C, times: i64) {
        match self.counts.entry(InOrder(candidate)) {
            Entry::Occupied(mut count) if count.get().saturating_add(times) > 0 => {
                *count.get_mut() = count.get().saturating_add(times);
            }
            Entry::Occupied(count) => {
                self.value_bytes -= heap_bytes(count.remove_entry().0.0.args());
            }
            Entry::Vacant(place) if times > 0 => {
                self.value_bytes += heap_bytes(place.key().0.args());
                place.insert(times);
            }
            Entry::Vacant(_) => {}
        }
    }
}

impl<C: Candidate> Store for Sorted<C> {
    type Candidate = C;

    fn insert(&mut self, args: &[Value], place: &Place, _: Ordering) {
        self.count(C::new(args, place.rank), 1);
    }

    fn remove(&mut self, args: &[Value], place: &Place) {
        self.count(C::new(args, place.rank), -1);
    }

    fn winner(&self, wins: Ordering) -> Option<&C> {
        let entry =
            if wins.is_gt() { self.counts.last_key_value() } else { self.counts.first_key_value() };
        entry.map(|(candidate, _)| &candidate.0)
    }

    fn heap_bytes(&self) -> usize {
        btree_bytes(&self.counts) + self.value_bytes
    }

    fn sorted(&self) -> Option<&Sorted<C>> {
        Some(self)
    }

    fn sorted_mut(&mut self) -> Option<&mut Sorted<C>> {
        Some(self)
    }
}
