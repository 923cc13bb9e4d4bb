//! Gives each key a small number, its slot, so that all else about it can lie in plain vectors.

use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::value::{Append, Value, canonical_float, heap_bytes};

pub type Slot = u32;

/// A store that empties with more slots than this gives its memory back.
pub const SLOTS_WORTH_FREEING: usize = 4096;

/// What the allocator takes for a list of a few slots.
pub const SHORT_LIST_BYTES: usize = 32;

/// Keys of one width. Slots are handed out in order from 0, and freed ones are used again.
///
/// Slot numbers depend on history, so no result may depend on them: see `sort`.
pub struct KeyTable {
    width: usize,
    /// Each slot with its key's hash, so that growing the table reads no key.
    index: HashTable<(Slot, u32)>,
    values: Vec<Value>,
    live: Vec<bool>,
    free: Vec<Slot>,
    heap_bytes: usize,
    hasher: RandomState,
}

/// The table looks at both ends of a 64-bit hash.
#[inline]
pub(super) fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl KeyTable {
    pub fn new(width: usize) -> KeyTable {
        KeyTable {
            width,
            index: HashTable::new(),
            values: Vec::new(),
            live: Vec::new(),
            free: Vec::new(),
            heap_bytes: 0,
            hasher: RandomState::default(),
        }
    }

    #[inline(always)]
    fn hash(&self, key: &[Value]) -> u32 {
        // A hasher for each value has a known size of input, so a number takes one multiplication.
        let hash = key.iter().fold(0u64, |hash, value| match value {
            Value::Long(number) => self.hasher.hash_one((hash, number)),
            Value::Int(number) => self.hasher.hash_one((hash, number)),
            _ => self.hasher.hash_one((hash, value)),
        });
        (hash ^ hash >> 32) as u32
    }

    /// The key's slot, and whether it is new.
    #[inline(always)]
    pub fn intern(&mut self, key: &[Value]) -> (Slot, bool) {
        // Most keys are one number, which takes no loop to hash or to compare.
        match *key {
            [Value::Long(number)] => self.intern_by(
                key,
                |values, slot| matches!(values[slot], Value::Long(known) if known == number),
            ),
            [Value::Int(number)] => self.intern_by(
                key,
                |values, slot| matches!(values[slot], Value::Int(known) if known == number),
            ),
            _ => self.intern_any(key),
        }
    }

    fn intern_any(&mut self, key: &[Value]) -> (Slot, bool) {
        self.intern_by(key, |values, slot| {
            values[slot * key.len()..][..key.len()].iter().zip(key).all(|(a, b)| a == b)
        })
    }

    #[inline(always)]
    fn intern_by(
        &mut self,
        key: &[Value],
        is_at: impl Fn(&[Value], usize) -> bool,
    ) -> (Slot, bool) {
        let hash = self.hash(key);
        match self.index.find(widen(hash), |it| it.1 == hash && is_at(&self.values, it.0 as usize))
        {
            Some((slot, _)) => (*slot, false),
            None => (self.insert(key, hash), true),
        }
    }

    #[inline]
    pub fn find(&self, key: &[Value]) -> Option<Slot> {
        let hash = self.hash(key);
        self.index.find(widen(hash), |it| it.1 == hash && self.key(it.0) == key).map(|it| it.0)
    }

    /// Interns a key, and gives a new one a default item at its place in `items`.
    #[inline]
    pub fn intern_in<'a, T: Default>(
        &mut self,
        key: &[Value],
        items: &'a mut Vec<T>,
    ) -> (Slot, &'a mut T) {
        let (slot, new) = self.intern(key);
        if new {
            put(items, slot, T::default());
        }
        (slot, &mut items[slot as usize])
    }

    #[inline(never)]
    fn insert(&mut self, key: &[Value], hash: u32) -> Slot {
        let slot = match self.free.pop() {
            Some(slot) => {
                self.values[slot as usize * self.width..][..self.width].clone_from_slice(key);
                slot
            }
            None => {
                self.values.append_all(key);
                self.live.len() as Slot
            }
        };
        put(&mut self.live, slot, true);
        self.heap_bytes += heap_bytes(key);
        self.index.insert_unique(widen(hash), (slot, hash), |it| widen(it.1));
        slot
    }

    pub fn remove(&mut self, slot: Slot) {
        let hash = widen(self.hash(self.key(slot)));
        if let Ok(entry) = self.index.find_entry(hash, |it| it.0 == slot) {
            entry.remove();
        }
        let key = &mut self.values[slot as usize * self.width..][..self.width];
        self.heap_bytes -= heap_bytes(key);
        key.fill(Value::Null);
        self.live[slot as usize] = false;
        self.free.push(slot);
    }

    /// Forgets all keys, at a cost that goes with their number rather than with an earlier peak.
    pub fn clear(&mut self) {
        if self.index.capacity() > 8 * self.live.len().max(8) {
            *self = KeyTable::new(self.width);
        }
        self.index.clear();
        self.values.clear();
        self.live.clear();
        self.free.clear();
        self.heap_bytes = 0;
    }

    /// Fails unless a saved key could be one of this table's.
    pub fn check(&self, key: &[Value]) -> Result<()> {
        ensure!(key.len() == self.width, "a saved key does not fit the query");
        Ok(())
    }

    #[inline]
    pub fn key(&self, slot: Slot) -> &[Value] {
        &self.values[slot as usize * self.width..][..self.width]
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// Free slots included.
    pub fn slot_count(&self) -> usize {
        self.live.len()
    }

    #[inline]
    pub fn is_live(&self, slot: Slot) -> bool {
        self.live[slot as usize]
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&self.live).filter_map(|(slot, live)| live.then_some(slot))
    }

    pub fn sorted_slots(&self) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(self.len());
        slots.extend(self.slots());
        self.sort(&mut slots);
        slots
    }

    /// Puts slots in order of their keys, which is the same on any task and after any restore.
    pub fn sort(&self, slots: &mut [Slot]) {
        let by_key = |a: Slot, b: Slot| self.key(a).cmp(self.key(b));
        if slots.len() <= 32 {
            return slots.sort_unstable_by(|a, b| by_key(*a, *b));
        }
        // Most comparisons then need no look at the keys, which lie all over memory.
        let with_prefix = |slot: &Slot| (sort_prefix(&self.key(*slot)[0]), *slot);
        let mut sorted: Vec<(i64, Slot)> = slots.iter().map(with_prefix).collect();
        sorted.sort_unstable_by_key(|(prefix, _)| *prefix);
        for tied in sorted.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by(|a, b| by_key(a.1, b.1));
        }
        slots.iter_mut().zip(sorted).for_each(|(slot, (_, next))| *slot = next);
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.len() * (self.width * size_of::<Value>() + 16) + self.heap_bytes
    }
}

/// A number that sorts as the value does among those of its type, but for more ties.
#[inline(always)]
fn sort_prefix(value: &Value) -> i64 {
    let of_float = |float: f64| {
        let bits = canonical_float(float).to_bits() as i64;
        bits ^ ((bits >> 63) & i64::MAX)
    };
    match value {
        Value::Null | Value::Decimal(_) | Value::Boolean(_) => i64::MIN,
        Value::Bytes(_) | Value::Array(_) | Value::Map(_) | Value::Row(_) => i64::MIN,
        Value::Int(n) | Value::Date(n) | Value::Time(n) => i64::from(*n),
        Value::Long(n) | Value::Timestamp(n) => *n,
        Value::Float(x) => of_float(f64::from(*x)),
        Value::Double(x) => of_float(*x),
        Value::String(text) => {
            let mut start = [0; 8];
            start.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
            i64::from_be_bytes(start) ^ i64::MIN
        }
    }
}

/// Sets the item at a slot, which may be the one just past the end.
#[inline]
pub fn put<T>(items: &mut Vec<T>, slot: Slot, item: T) {
    match items.get_mut(slot as usize) {
        Some(place) => *place = item,
        None => items.push(item),
    }
}
