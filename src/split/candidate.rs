//! A split in the coordinates of a node's columns: bin indices, or positions in a presorted column.

use smallvec::SmallVec;

use super::threshold::compute_threshold;
use crate::criterion::Score;
use crate::index::FeatureInfo;
use crate::tree::{Codes, Split, SplitKind, Thresholds};
use crate::util::float::find_max_weight_index;

#[derive(Clone)]
pub struct SplitCandidate {
    pub feature: u32,
    pub kind: CandidateKind,
    /// The branch of the node's missing values, if it has any.
    pub missing_branch: Option<u32>,
    pub score: Score,
    pub gain: f64,
    /// Zero unless `NodeSearch::needs_all_features`.
    pub split_info: f64,
    /// log2 of the number of splits of this kind on the same feature. Zero as `split_info` is.
    pub description_bits: f64,
    /// If not empty, the thresholds, which then aren't computed from the coordinates.
    pub explicit_thresholds: Thresholds,
}

#[derive(Clone, PartialEq)]
pub enum CandidateKind {
    /// For each threshold, the bin or position below it and the one above it.
    Ranges(SmallVec<[u32; 2], 1>),
    /// The bins of each branch. The left branch has the lowest bin.
    Subset([Codes; 2]),
    /// One branch for each bin.
    Values(Codes),
    IsMissing,
}

impl SplitCandidate {
    #[inline(always)]
    pub fn new(kind: CandidateKind, missing_branch: Option<u32>, score: Score) -> Self {
        let (feature, gain, split_info, description_bits, explicit_thresholds) =
            (0, 0.0, 0.0, 0.0, Thresholds::new());
        Self {
            feature,
            kind,
            missing_branch,
            score,
            gain,
            split_info,
            description_bits,
            explicit_thresholds,
        }
    }

    /// The number of non-empty branches.
    pub fn get_branch_count(&self) -> usize {
        match &self.kind {
            CandidateKind::Ranges(thresholds) => thresholds.len() + 1,
            CandidateKind::Values(bins) => bins.len(),
            CandidateKind::Subset(_) | CandidateKind::IsMissing => 2,
        }
    }

    /// The thresholds in feature values. `get_value` returns the value at a coordinate.
    #[inline(always)]
    pub fn compute_thresholds(&self, get_value: impl Fn(u32) -> f64) -> Thresholds {
        let to_threshold =
            |&[low, high]: &[u32; 2]| compute_threshold(get_value(low), get_value(high));
        match &self.kind {
            _ if !self.explicit_thresholds.is_empty() => self.explicit_thresholds.clone(),
            CandidateKind::Ranges(all) if all.len() == 1 => {
                SmallVec::inline([to_threshold(&all[0])])
            }
            CandidateKind::Ranges(all) => all.iter().map(to_threshold).collect(),
            _ => SmallVec::new(),
        }
    }

    /// For a feature without coordinates: replaces the bins of a temporary histogram by values.
    pub fn resolve_bins(&mut self, bin_values: &[f64]) {
        self.explicit_thresholds = self.compute_thresholds(|bin| bin_values[bin as usize]);
        let subsets = match &mut self.kind {
            CandidateKind::Subset(subsets) => &mut subsets[..],
            CandidateKind::Values(bins) => std::slice::from_mut(bins),
            CandidateKind::Ranges(_) | CandidateKind::IsMissing => &mut [],
        };
        subsets.iter_mut().flatten().for_each(|bin| *bin = bin_values[*bin as usize] as u32);
    }

    /// The split that the tree stores. Categories and missing values that the node didn't have take the
    /// heaviest branch: of several, the first for categories, and the last for missing values.
    #[inline(always)]
    pub fn to_split(
        &self,
        thresholds: Thresholds,
        feature: &FeatureInfo,
        branch_weights: impl DoubleEndedIterator<Item = f64> + ExactSizeIterator + Clone,
    ) -> Split {
        // Bins number only the categories that occur, so they can differ from the caller's codes.
        let to_codes = |bins: &Codes| {
            let Some(values) = feature.get_bin_values() else { return bins.clone() };
            bins.iter().map(|&bin| values[bin as usize] as u32).collect()
        };
        let kind = match &self.kind {
            CandidateKind::Ranges(_) => SplitKind::Ranges(thresholds),
            CandidateKind::Subset(subsets) => {
                let branch = 1 - find_max_weight_index(branch_weights.clone());
                SplitKind::Subset { members: to_codes(&subsets[branch]), branch: branch as u32 }
            }
            CandidateKind::Values(bins) => SplitKind::Values(to_codes(bins)),
            CandidateKind::IsMissing => SplitKind::IsMissing,
        };
        let missing_branch =
            self.missing_branch.unwrap_or_else(|| find_default_branch(branch_weights));
        Split { feature: self.feature, missing_branch, kind }
    }

    pub fn compute_gain_ratio(&self) -> f64 {
        self.gain / self.split_info.max(f64::MIN_POSITIVE)
    }
}

/// The branch for missing values at a node that has none: the last of the heaviest.
#[inline(always)]
pub fn find_default_branch(
    weights: impl DoubleEndedIterator<Item = f64> + ExactSizeIterator,
) -> u32 {
    (weights.len() - 1 - find_max_weight_index(weights.rev())) as u32
}
