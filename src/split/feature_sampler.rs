//! The features that a node draws under `max_features`.
//!
//! The draws depend only on the node's seed. Constant features are drawn too, as in scikit-learn, so
//! a builder that knows them to be constant gets the same tree as one that searches them.

use fastrand::Rng;

use crate::error::Result;
use crate::util::bits::iter_set_bits;
use crate::util::memory::{self, grow_vec};

/// The seeds of a node's children, in order.
pub fn iter_child_seeds(seed: u64) -> impl Iterator<Item = u64> {
    let mut random = Rng::with_seed(!seed);
    std::iter::repeat_with(move || random.u64(..))
}

/// Scratch memory for `FeatureDraws`.
#[derive(Default)]
pub struct FeatureSampler {
    /// The identity, except for the swaps of the last node.
    permutation: Vec<u32>,
    drawn_count: usize,
    /// One bit for each feature. All zero between draws.
    words: Vec<u64>,
}

pub struct FeatureDraws<'a> {
    sampler: &'a mut FeatureSampler,
    random: Rng,
    next_count: usize,
}

impl FeatureSampler {
    /// Takes time proportional to the number of features that the last node drew.
    pub fn start_node(
        &mut self,
        feature_count: usize,
        max_features: usize,
        seed: u64,
    ) -> Result<FeatureDraws<'_>> {
        let drawn_count = std::mem::take(&mut self.drawn_count);
        for index in 0..drawn_count {
            let feature = std::mem::replace(&mut self.permutation[index], index as u32);
            if feature as usize >= drawn_count {
                self.permutation[feature as usize] = feature;
            }
        }
        if self.permutation.len() != feature_count {
            self.permutation = memory::collect_vec(0..feature_count as u32)?;
        }
        Ok(FeatureDraws { sampler: self, random: Rng::with_seed(seed), next_count: max_features })
    }
}

impl FeatureDraws<'_> {
    /// Draws `max_features` features at first, and then one at a time, until some satisfy
    /// `is_active`. Sets `features` to those, ascending. Returns false if there are no more.
    #[inline]
    pub fn draw_features(
        &mut self,
        is_active: impl Fn(usize) -> bool,
        features: &mut Vec<u32>,
    ) -> Result<bool> {
        let FeatureSampler { permutation, drawn_count, words } = &mut *self.sampler;
        features.clear();
        while features.is_empty() && *drawn_count < permutation.len() {
            let count = std::mem::replace(&mut self.next_count, 1).max(1);
            let range = *drawn_count..permutation.len().min(*drawn_count + count);
            let (slots, mut len) = (grow_vec(features, range.len())?, 0);
            *drawn_count = range.end;
            for index in range {
                let other = self.random.u32(index as u32..permutation.len() as u32);
                permutation.swap(index, other as usize);
                slots[len] = permutation[index];
                len += usize::from(is_active(slots[len] as usize));
            }
            features.truncate(len);
        }
        let word_count = permutation.len().div_ceil(64);
        if 4 * features.len() < word_count {
            features.sort_unstable();
        } else {
            let words = grow_vec(words, word_count)?;
            features
                .drain(..)
                .for_each(|feature| words[feature as usize / 64] |= 1 << (feature % 64));
            for (offset, word) in (0..).step_by(64).zip(words) {
                iter_set_bits(std::mem::take(word))
                    .for_each(|bit| features.push(offset + bit as u32));
            }
        }
        Ok(!features.is_empty())
    }
}
