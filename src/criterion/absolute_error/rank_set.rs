//! A set of integers with predecessor and successor queries: a tree of bitmaps with fan-out 64.

use crate::error::Result;
use crate::util::bits::make_low_mask;
use crate::util::memory::Buffer;

/// A subset of `0..len` that always contains both ends, so that every query has an answer.
pub struct RankSet<'a> {
    /// One bit for each integer, followed by the levels with one bit for each non-zero word.
    words: &'a mut [u64],
    len: usize,
}

impl<'a> RankSet<'a> {
    pub fn new(len: usize, buffer: &'a mut Buffer) -> Result<Self> {
        let word_count = iter_level_lengths(len).map(|len| len.div_ceil(64)).sum();
        let mut set = Self { words: buffer.get_slice(word_count)?, len };
        set.remove_all_ranks();
        Ok(set)
    }

    pub fn remove_all_ranks(&mut self) {
        self.words.fill(0);
        self.insert_rank(0);
        self.insert_rank(self.len - 1);
    }

    pub fn insert_all_ranks(&mut self) {
        let mut end = 0;
        self.words.fill(u64::MAX);
        for len in iter_level_lengths(self.len) {
            end += len.div_ceil(64);
            self.words[end - 1] = make_low_mask((len - 1) % 64 + 1);
        }
    }

    #[inline(always)]
    pub fn insert_rank(&mut self, rank: usize) {
        let word = &mut self.words[rank / 64];
        if std::mem::replace(word, *word | 1 << (rank % 64)) == 0 {
            self.toggle_word(rank / 64);
        }
    }

    #[inline(always)]
    pub fn remove_rank(&mut self, rank: usize) {
        self.words[rank / 64] &= !(1 << (rank % 64));
        if self.words[rank / 64] == 0 {
            self.toggle_word(rank / 64);
        }
    }

    /// Updates the upper levels after the word at `index` became zero or non-zero.
    #[cold]
    fn toggle_word(&mut self, mut index: usize) {
        let mut start = 0;
        for len in iter_level_lengths(self.len).skip(1) {
            start += len;
            let (word, bit) = (&mut self.words[start + index / 64], 1 << (index % 64));
            *word ^= bit;
            if *word & !bit != 0 {
                return;
            }
            index /= 64;
        }
    }

    /// The least member above `rank` if `IS_ABOVE`, and otherwise the greatest member below it.
    #[inline(always)]
    pub fn find_neighbor<const IS_ABOVE: bool>(&self, rank: usize) -> usize {
        find_set_bit::<IS_ABOVE>(self.words, self.len, rank)
    }
}

/// The number of bits in each level.
fn iter_level_lengths(len: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(len), |&len| (len > 64).then(|| len.div_ceil(64)))
}

/// `words` starts with a level of `len` bits.
#[inline(always)]
fn find_set_bit<const IS_ABOVE: bool>(words: &[u64], len: usize, index: usize) -> usize {
    let mask = if IS_ABOVE { !1 << (index % 64) } else { !(u64::MAX << (index % 64)) };
    let (mut word_index, mut word) = (index / 64, words[index / 64] & mask);
    if word == 0 {
        word_index = find_nonzero_word::<IS_ABOVE>(words, len.div_ceil(64), word_index);
        word = words[word_index];
    }
    64 * word_index
        + (if IS_ABOVE { word.trailing_zeros() } else { 63 ^ word.leading_zeros() }) as usize
}

#[cold]
#[inline(never)]
fn find_nonzero_word<const IS_ABOVE: bool>(
    words: &[u64],
    word_count: usize,
    index: usize,
) -> usize {
    find_set_bit::<IS_ABOVE>(&words[word_count..], word_count, index)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn neighbors_equal_those_of_a_search_tree() {
        let mut random = fastrand::Rng::with_seed(0);
        for len in [3, 64, 65, 4096, 4097, 300_000] {
            let mut buffer = Buffer::default();
            let mut set = RankSet::new(len, &mut buffer).unwrap();
            set.insert_all_ranks();
            (1..len - 1).for_each(|rank| set.remove_rank(rank));
            let mut expected = BTreeSet::from([0, len - 1]);
            for _ in 0..300 {
                let rank = random.usize(1..len - 1);
                let (below, above) =
                    (expected.range(..rank).last(), expected.range(rank + 1..).next());
                assert_eq!(Some(&set.find_neighbor::<false>(rank)), below);
                assert_eq!(Some(&set.find_neighbor::<true>(rank)), above);
                if expected.insert(rank) {
                    set.insert_rank(rank);
                } else {
                    expected.remove(&rank);
                    set.remove_rank(rank);
                }
            }
        }
    }
}
