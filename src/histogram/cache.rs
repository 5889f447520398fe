//! Class-count histograms that a large node retains, so that those of its larger child are obtained
//! by subtracting the smaller child's. Only unweighted counts subtract exactly.

use std::ops::Range;

use super::build::{LabelBuffers, NodeLabels};
use crate::criterion::{ClassAccumulator, subtract_stats};
use crate::data::Target;
use crate::error::Result;
use crate::index::{FeatureInfo, with_bin_type};
use crate::kernel::KernelConfig;
use crate::partition::PartitionSlice;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// In ascending order of feature: the row count of each bin and class, with the classes padded to a
/// multiple of the vector length.
#[derive(Default)]
pub struct HistogramCache(Vec<(u32, Vec<u32>)>);

impl HistogramCache {
    /// The size of a feature's cached histogram. Zero unless the feature is binned.
    pub fn count_slots(feature: &FeatureInfo, target: &Target) -> usize {
        let slots_per_bin = target.get_class_count().next_multiple_of(4);
        feature.get_bin_count().unwrap_or(0) * slots_per_bin
    }

    /// Builds a histogram of the rows in `range` for each of `selected_features`, which are binned.
    pub fn build_histograms(
        (features, selected_features): (&[FeatureInfo], &[u32]),
        (partition, range): (&PartitionSlice, Range<usize>),
        target: &Target,
        buffers: &mut LabelBuffers,
        config: &KernelConfig,
        context: &ExecutionContext,
    ) -> Result<Self> {
        if selected_features.is_empty() {
            return Ok(Self::default());
        }
        let class_count = target.get_class_count();
        let slots = memory::collect_vec((0..class_count).map(|class| class as u16))?;
        let classes = ClassAccumulator::<u32>::new(target.get_labels(), &[], &slots, class_count);
        let labels =
            NodeLabels::new(&classes, &partition.rows[range.clone()], buffers, config.simd)?;
        let build_histogram = |&feature: &u32| {
            let slot_count = Self::count_slots(&features[feature as usize], target);
            let mut counts = memory::allocate_zeroed(slot_count)?;
            with_bin_type!(partition.get_column(feature as usize), bins => {
                labels.accumulate_bins(&bins[range.clone()], &mut counts)
            });
            Ok((feature, counts))
        };
        let chunks = selected_features.chunks(config.compute_columns_per_task(range.len()));
        let chunks = context.map_items(chunks, |chunk| {
            chunk.iter().map(build_histogram).collect::<Result<Vec<_>>>()
        })?;
        Ok(Self(chunks.into_iter().flatten().collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter_features(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|histogram| histogram.0)
    }

    #[inline]
    pub fn get_counts(&self, feature: u32) -> Option<&[u32]> {
        let index = self.0.binary_search_by_key(&feature, |histogram| histogram.0).ok()?;
        Some(&self.0[index].1)
    }

    pub fn retain_features(&mut self, predicate: impl Fn(usize) -> bool) {
        self.0.retain(|histogram| predicate(histogram.0 as usize));
    }

    /// `other` has the same features, for a subset of the rows.
    pub fn subtract_histograms(&mut self, other: &Self) {
        self.0
            .iter_mut()
            .zip(&other.0)
            .for_each(|(own, other)| subtract_stats(&mut own.1, &other.1));
    }
}
