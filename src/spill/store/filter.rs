//! A Bloom filter that looks at one cache line for each name.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// About 1 in 200 absent names then passes.
const BITS_PER_NAME: usize = 12;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([u64; 8]);

pub struct Filter(Box<[Line]>);

#[inline]
pub fn hash(name: &[u8]) -> u64 {
    FixedState::default().hash_one(name)
}

/// One bit of each of a line's words.
#[inline]
fn bits(hash: u64) -> [u64; 8] {
    let mixed = hash.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    std::array::from_fn(|word| 1 << (mixed >> (16 + 6 * word) & 63))
}

impl Filter {
    pub fn of(hashes: &[u64]) -> Filter {
        let lines = (hashes.len() * BITS_PER_NAME).div_ceil(512).max(1);
        let mut filter = Filter(vec![Line::default(); lines].into());
        for &hash in hashes {
            let Line(words) = &mut filter.0[filter.line(hash)];
            words.iter_mut().zip(bits(hash)).for_each(|(word, bit)| *word |= bit);
        }
        filter
    }

    #[inline]
    fn line(&self, hash: u64) -> usize {
        (((hash >> 32) * self.0.len() as u64) >> 32) as usize
    }

    #[inline]
    pub fn may_have(&self, hash: u64) -> bool {
        let Line(words) = &self.0[self.line(hash)];
        words.iter().zip(bits(hash)).fold(0, |lacks, (word, bit)| lacks | bit & !word) == 0
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
