//! Which task a key belongs to. Checkpoints are stored by key group, so this can never change.

use crate::value::{Value, stable_hash};

pub const KEY_GROUPS: usize = 256;
const _: () = assert!(crate::settings::MAX_TASKS <= KEY_GROUPS);

/// Hashes the values of a key, one after another.
#[derive(Clone, Copy, Default)]
pub struct KeyHash(u64);

impl KeyHash {
    #[inline(always)]
    pub fn of(key: &[Value]) -> KeyHash {
        match *key {
            // The usual key, for which the compiler then leaves all other types out.
            [Value::Long(number)] => KeyHash::default().add(&Value::Long(number)),
            _ => key.iter().fold(KeyHash::default(), KeyHash::add),
        }
    }

    /// Values that are equal as keys hash alike.
    #[inline(always)]
    fn add(self, value: &Value) -> KeyHash {
        KeyHash(stable_hash(self.0, value, |bytes| crc32fast::hash(bytes).into()))
    }

    #[inline]
    pub fn group(self) -> usize {
        (self.0 >> 40) as usize % KEY_GROUPS
    }
}

/// Each task owns a run of key groups.
#[inline]
pub fn owner(group: usize, tasks: usize) -> usize {
    group * tasks / KEY_GROUPS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(value: Value) -> usize {
        KeyHash::of(&[value]).group()
    }

    #[test]
    fn equal_keys_share_a_group() {
        let decimal = |text: &str| Value::Decimal(text.parse().unwrap());
        assert_eq!(group(decimal("1.50")), group(decimal("1.5")));
        assert_eq!(group(decimal("0.00")), group(decimal("0E+3")));
        assert_eq!(group(Value::Double(0.0)), group(Value::Double(-0.0)));
        assert_eq!(group(Value::Double(f64::NAN)), group(Value::Double(-f64::NAN)));
    }

    #[test]
    fn regular_keys_spread_evenly() {
        for step in [1, 256, 1000] {
            let mut counts = [0; 3];
            (0..3000).for_each(|n| counts[owner(group(Value::Long(n * step)), 3)] += 1);
            assert!(counts.iter().all(|count| (850..1150).contains(count)), "{counts:?}");
        }
    }
}
