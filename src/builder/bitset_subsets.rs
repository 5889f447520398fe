//! The parts of the bitset builder that concern nominal features.

use super::TreeBuilder;
use super::open_node::OpenNode;
use crate::criterion::{NodeStats, Score};
use crate::error::Result;
use crate::histogram::HistogramCache;
use crate::index::{BinType, ColumnData, FeatureMask, with_bin_type};
use crate::partition::{DataPartition, PartitionSlice};
use crate::split::bitset::MAX_MASKED_CATEGORIES;
use crate::split::{CandidateKind, SearchNode, SplitCandidate, Splitter, SplitterWorkspace};
use crate::tree::{Codes, ValueBounds};
use crate::util::bits::iter_set_bits;

/// With more rows, a feature must have fewer categories, since each descendant scores every subset.
const MAX_ROWS_FOR_MANY_CATEGORIES: usize = 16;
const FEW_CATEGORIES: usize = 4;

/// Whether each active nominal feature has few enough categories in `node` to list its subsets.
pub fn has_few_categories(
    builder: &TreeBuilder,
    node: &OpenNode,
    partition: &PartitionSlice,
) -> bool {
    node.active_features.iter_intersection(&builder.nominal_features).all(|feature| {
        let Some(bin_values) = builder.features[feature].get_bin_values() else { return false };
        let max_count = if node.range.len() <= MAX_ROWS_FOR_MANY_CATEGORIES { MAX_MASKED_CATEGORIES } else { FEW_CATEGORIES };
        let mut categories = Codes::new();
        bin_values.len().min(node.range.len()) <= max_count
            || with_bin_type!(partition.get_column(feature), bins => bins[node.range.clone()].iter().all(|bin| {
                let bin = bin.to_index() as u32;
                categories.extend((!categories.contains(&bin)).then_some(bin));
                categories.len() <= max_count
            }))
    })
}

/// The rows of a bitset subtree, for one nominal feature.
pub struct MaskedColumn<'a> {
    pub builder: &'a TreeBuilder<'a>,
    pub partition: &'a PartitionSlice<'a>,
    /// The position in `partition` of the row with bit index 0.
    pub start: usize,
    pub feature: usize,
}

impl MaskedColumn<'_> {
    fn get_bin(&self, bit_index: usize) -> u32 {
        with_bin_type!(self.partition.get_column(self.feature), bins => bins[self.start + bit_index].to_index() as u32)
    }

    fn get_missing_bin(&self) -> u32 {
        self.builder.features[self.feature].get_bin_values().map_or(0, <[f64]>::len) as u32
    }

    /// The split of `row_mask` into `left_mask` and the other rows. `left_mask` becomes the side
    /// with the lowest bin.
    pub fn describe_subset(&self, row_mask: u64, left_mask: &mut u64) -> SplitCandidate {
        let mut masks = [*left_mask, row_mask & !*left_mask];
        let mut subsets = masks.map(|mask| {
            let mut bins = Codes::new();
            for bin in iter_set_bits(mask).map(|bit_index| self.get_bin(bit_index)) {
                if let Err(index) = bins.binary_search(&bin) {
                    bins.insert(index, bin);
                }
            }
            bins
        });
        if subsets[1][0] < subsets[0][0] {
            masks.reverse();
            subsets.reverse();
        }
        let missing_bin = self.get_missing_bin();
        let missing_branch =
            subsets.iter_mut().position(|bins| bins.pop_if(|bin| *bin == missing_bin).is_some());
        *left_mask = masks[0];
        let missing_branch = missing_branch.map(|branch| branch as u32);
        let split =
            SplitCandidate::new(CandidateKind::Subset(subsets), missing_branch, Score::WORST);
        SplitCandidate { feature: self.feature as u32, ..split }
    }

    /// Of several tied subsets, the rows of the one that the general search selects.
    #[cold]
    pub fn resolve_tie(
        &self,
        stats: &NodeStats,
        row_mask: u64,
        workspace: &mut SplitterWorkspace,
    ) -> Result<Option<u64>> {
        let TreeBuilder { data, features, options, scoring, context, constraints, .. } =
            *self.builder;
        let mut partition = DataPartition {
            rows: iter_set_bits(row_mask)
                .map(|bit_index| self.partition.rows[self.start + bit_index])
                .collect(),
            columns: vec![ColumnData::U32(
                iter_set_bits(row_mask).map(|bit_index| self.get_bin(bit_index)).collect(),
            )],
            ..DataPartition::default()
        };
        let (partition, active_features) =
            (&partition.as_slice()?, &FeatureMask::from_predicate(1, |_| true));
        let node = SearchNode {
            partition,
            range: partition.get_full_range(),
            entry_range: 0..0,
            stats,
            active_features,
            histograms: &HistogramCache::default(),
            seed: 0,
            value_bounds: ValueBounds::default(),
        };
        let splitter =
            Splitter::new(data, &features[self.feature..=self.feature], options, scoring, context);
        let Some(SplitCandidate { kind: CandidateKind::Subset([left, _]), missing_branch, .. }) =
            splitter.find_best_split(&node, constraints, workspace)?
        else {
            return Ok(None);
        };
        let goes_left =
            |bin| left.contains(&bin) || bin == self.get_missing_bin() && missing_branch == Some(0);
        let left_bits =
            iter_set_bits(row_mask).filter(|&bit_index| goes_left(self.get_bin(bit_index)));
        Ok(Some(left_bits.fold(0, |mask, bit_index| mask | 1 << bit_index)))
    }
}
