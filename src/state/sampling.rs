//! Decides when a table looks for a row among those that it holds, to count it and not add it.
//!
//! That takes a hash of the whole row and a miss in the cache, and pays only where rows repeat.

/// Rows that are looked for, before it is decided whether to go on.
const TRIAL: u32 = 4096;
/// It goes on if one in so many was found, and else only with one trial in so many.
const SHARE: u32 = 16;

/// The rows of every trial can be found for good. So where they come from a limited set, trials
/// soon find enough, and the table stops growing.
#[derive(Default)]
pub(super) struct Sampling {
    to_skip: u32,
    tried: u32,
    found: u32,
}

impl Sampling {
    /// Whether the next row is just to be added.
    #[inline]
    pub fn skips(&mut self) -> bool {
        self.to_skip.checked_sub(1).inspect(|left| self.to_skip = *left).is_some()
    }

    #[inline]
    pub fn note(&mut self, was_found: bool) {
        (self.tried, self.found) = (self.tried + 1, self.found + u32::from(was_found));
        if self.tried == TRIAL {
            let to_skip = if self.found < TRIAL / SHARE { (SHARE - 1) * TRIAL } else { 0 };
            *self = Sampling { to_skip, ..Sampling::default() };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// How many rows a table holds, and how many it has looked for.
    fn held_and_sought(rows: impl Iterator<Item = u32>) -> (u32, u32) {
        let (mut sampling, mut index, mut skipped, mut sought) =
            (Sampling::default(), HashSet::new(), 0, 0);
        for row in rows {
            if sampling.skips() {
                skipped += 1;
            } else {
                sampling.note(!index.insert(row));
                sought += 1;
            }
        }
        (skipped + index.len() as u32, sought)
    }

    #[test]
    fn few_distinct_rows_are_sought_and_repeated_ones_stop_taking_room() {
        assert_eq!(held_and_sought(0..1 << 20), (1 << 20, 1 << 16));
        let mut rng = fastrand::Rng::with_seed(1);
        for distinct in [100, 20_000, 200_000] {
            let (held, _) = held_and_sought((0..1_500_000).map(|_| rng.u32(..distinct)));
            assert!(held <= 5 * distinct / 2, "{held} for {distinct}");
        }
    }
}
