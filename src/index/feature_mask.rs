//! A set of features, as one bit for each.

use smallvec::SmallVec;

use crate::error::Result;
use crate::util::bits::iter_set_bits;

#[derive(Default)]
pub struct FeatureMask(SmallVec<u64, 2>);

impl Clone for FeatureMask {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0[..].into())
    }
}

impl FeatureMask {
    /// The set of the features below `feature_count` that satisfy `predicate`.
    pub fn from_predicate(feature_count: usize, predicate: impl Fn(usize) -> bool) -> Self {
        let pack_word = |start: usize| {
            let features = start..feature_count.min(start + 64);
            features.rev().fold(0, |word, feature| word << 1 | u64::from(predicate(feature)))
        };
        Self((0..feature_count).step_by(64).map(pack_word).collect())
    }

    #[inline]
    pub fn contains_feature(&self, feature: usize) -> bool {
        self.0[feature / 64] >> (feature % 64) & 1 == 1
    }

    #[inline]
    pub fn remove_feature(&mut self, feature: usize) {
        self.0[feature / 64] &= !(1 << (feature % 64));
    }

    /// Replaces the contents of `features` with the members of this set, ascending.
    pub fn list_features(&self, features: &mut Vec<u32>) -> Result<()> {
        features.clear();
        for (offset, &word) in (0..).step_by(64).zip(&self.0) {
            features.try_reserve(64)?;
            if word & word.wrapping_add(1) == 0 {
                features.extend(offset..offset + word.trailing_ones());
            } else {
                iter_set_bits(word).for_each(|bit_index| features.push(offset + bit_index as u32));
            }
        }
        Ok(())
    }

    pub fn iter_intersection(&self, other: &Self) -> impl Iterator<Item = usize> {
        let words = self.0.iter().zip(&other.0).map(|(a, b)| a & b);
        words
            .enumerate()
            .flat_map(|(index, word)| iter_set_bits(word).map(move |bit| 64 * index + bit))
    }

    pub fn count_features(&self) -> usize {
        self.count_intersection(self)
    }

    #[inline]
    pub fn has_intersection(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    #[inline]
    pub fn count_intersection(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones() as usize).sum()
    }
}
