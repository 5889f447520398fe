//! Builds the subtree of a small node from row masks. Most nodes of a full tree are built here.

use super::bitset_subsets::{MaskedColumn, has_few_categories};
use super::open_node::{NodeSummary, OpenNode};
use super::subtree_buffer::SubtreeBuffer;
use super::{TreeBuilder, Workspace};
use crate::criterion::{
    BitsetLabels, Criterion, MAX_BITSET_ROWS, MaskedNode, NodeStats, search_weighted_masks,
    with_criterion,
};
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::index::{BinType, PackedRow, with_bin_type};
use crate::kernel::Kernel;
use crate::options::SplitterKind;
use crate::partition::PartitionSlice;
use crate::split::bitset::{MAX_BITSET_FEATURES, SplitMasks};
use crate::split::bitset_search::{MaskSplit, SearchBuffers, SplitList, SubtreeSearch};
use crate::split::{SplitterWorkspace, compute_threshold, find_default_branch, iter_child_seeds};
use crate::tree::{Split, SplitKind, Thresholds};
use crate::util::bits::make_low_mask;
use crate::util::memory::Buffer;

/// A node with more thresholds in its presorted columns must have few rows.
const MAX_THRESHOLD_COUNT: usize = 400;

#[derive(Default)]
pub struct BitsetBuffers {
    masks: SplitMasks,
    search: SearchBuffers,
    class_masks: Buffer,
    thresholds: Vec<PendingThreshold>,
}

/// A threshold between the values of two rows.
struct PendingThreshold {
    node_id: usize,
    feature: u32,
    missing_branch: u32,
    bit_indices: [u32; 2],
    values: [f64; 2],
}

/// Masks represent binary splits, of which the highest gain wins.
pub fn is_applicable(builder: &TreeBuilder, node: &OpenNode, partition: &PartitionSlice) -> bool {
    let (options, features) = (builder.options, &node.active_features);
    // A presorted column has a threshold for nearly every row, and each descendant scores them all.
    let has_many_thresholds = || {
        let presorted_count = features.count_intersection(&builder.splitter.presorted_features);
        presorted_count * node.range.len() > MAX_THRESHOLD_COUNT
            && 2 * presorted_count > features.count_features()
    };
    node.range.len() <= MAX_BITSET_ROWS
        && (node.range.len() <= MAX_BITSET_ROWS / 4 || !has_many_thresholds())
        && node.depth + 1 < options.max_depth
        && builder.needs_search(node)
        && !features.has_intersection(&builder.monotonic_features)
        && builder.splitter.has_exact_columns()
        && options.splitter == SplitterKind::Best
        && options.kernel.use_bitsets
        && features.count_features() <= MAX_BITSET_FEATURES
        && builder.constraints.is_binary()
        && builder.constraints.min_leaf_weight == 0.0
        && !builder.scoring.needs_all_features()
        && with_criterion!(builder.scoring.criterion, C => match &builder.data.weights {
            None => C::BITSET_SEARCH.is_some(),
            Some(weights) => {
                C::IS_QUADRATIC && has_similar_weights(weights, &partition.rows[node.range.clone()])
            }
        })
        && has_few_categories(builder, node, partition)
}

/// Masks tie within the rounding error of the node's cost, which could hide a much lighter row.
fn has_similar_weights(weights: &[f64], rows: &[PackedRow]) -> bool {
    const MAX_WEIGHT_RATIO: f64 = 1e4;
    let weights = rows.iter().map(|&row| weights[get_row_index(row)]);
    let (min, max) =
        weights.fold((f64::INFINITY, 0.0), |(min, max), weight| (weight.min(min), weight.max(max)));
    max <= MAX_WEIGHT_RATIO * min
}

pub fn build_subtree(
    builder: &TreeBuilder,
    root: &OpenNode,
    partition: &PartitionSlice,
    workspace: &mut Workspace,
) -> Result<()> {
    let (config, start) = (&builder.options.kernel, root.range.start);
    config.record_kernel(Kernel::Bitset);
    root.active_features.list_features(&mut workspace.features)?;
    let features = (builder.features, &workspace.features[..]);
    workspace.bitset.masks.list_splits(features, partition, root.get_extent(), config.simd)?;
    with_criterion!(builder.scoring.criterion, C => build_nodes::<C>(builder, root, partition, workspace))?;
    // The values are read in a loop of their own, so that their cache misses overlap.
    let thresholds = &mut workspace.bitset.thresholds;
    for PendingThreshold { feature, bit_indices: [low, high], values, .. } in &mut *thresholds {
        let read_value =
            |bit: u32| read_value(builder, partition, *feature as usize, start + bit as usize);
        *values = [read_value(*low), read_value(*high)];
    }
    for &PendingThreshold { node_id, feature, missing_branch, values, .. } in &*thresholds {
        let threshold = compute_threshold(values[0], values[1]);
        let kind = SplitKind::Ranges(Thresholds::inline([threshold]));
        workspace.subtree.get_split_mut(node_id).get_or_insert(Split {
            feature,
            missing_branch,
            kind,
        });
    }
    thresholds.clear();
    Ok(())
}

fn build_nodes<C: Criterion>(
    builder: &TreeBuilder,
    root: &OpenNode,
    partition: &PartitionSlice,
    Workspace { bitset, stats, subtree, splitter, .. }: &mut Workspace,
) -> Result<()> {
    let BitsetBuffers { masks, search: buffers, class_masks, thresholds } = bitset;
    let (data, range, simd) = (builder.data, root.range.clone(), builder.options.kernel.simd);
    let labels =
        &BitsetLabels::new(data, &partition.rows[range.clone()], &root.stats, class_masks)?;
    let search_masks = match data.weights {
        None => C::BITSET_SEARCH.expect("`is_applicable` requires a search"),
        Some(_) => search_weighted_masks,
    };
    let mut search = SubtreeSearch { masks, labels, search_masks, buffers, simd };
    let (splits, start) = (search.create_root_list()?, range.start);
    if builder.options.max_features.is_some() {
        search.index_features(builder.features.len())?;
    }
    let mut subtree_builder =
        MaskedBuilder { builder, partition, start, search, stats, subtree, splitter, thresholds };
    subtree_builder.build_node::<C>(root.get_summary(), make_low_mask(range.len()), splits)
}

struct MaskedBuilder<'a> {
    builder: &'a TreeBuilder<'a>,
    partition: &'a PartitionSlice<'a>,
    /// The position in `partition` of the row with bit index 0.
    start: usize,
    search: SubtreeSearch<'a>,
    stats: &'a mut Buffer,
    subtree: &'a mut SubtreeBuffer,
    splitter: &'a mut SplitterWorkspace,
    thresholds: &'a mut Vec<PendingThreshold>,
}

impl MaskedBuilder<'_> {
    /// The recursion is less than `MAX_BITSET_ROWS` deep.
    #[inline(always)]
    fn build_node<C: Criterion>(
        &mut self,
        node: NodeSummary,
        row_mask: u64,
        mut splits: SplitList,
    ) -> Result<()> {
        let builder = self.builder;
        let split = builder.decide_split(
            node.get_state(),
            #[inline(always)]
            || self.find_split::<C>(node, row_mask, &mut splits),
            |split| split.gain,
        )?;
        match split {
            Some(split) => self.build_children::<C>(node, row_mask, split, splits),
            None => self.subtree.write_leaf(node, builder.data),
        }
    }

    #[inline(always)]
    fn make_masked_node<C: Criterion>(&self, stats: &NodeStats, row_mask: u64) -> MaskedNode {
        let row_count = row_mask.count_ones() as usize;
        let tolerance = C::compute_tolerance(self.builder.data, stats, row_count).absolute;
        MaskedNode { row_mask, min_leaf_rows: self.builder.constraints.min_leaf_rows, tolerance }
    }

    #[inline(always)]
    fn find_split<C: Criterion>(
        &mut self,
        NodeSummary { stats, seed, .. }: NodeSummary,
        row_mask: u64,
        splits: &mut SplitList,
    ) -> Result<Option<MaskSplit>> {
        if stats.positive_count < 2 * self.builder.constraints.min_positive_count {
            return Ok(None);
        }
        let node = (self.make_masked_node::<C>(stats, row_mask), stats);
        match self.builder.options.max_features {
            None => self.search.find_best_split(node, splits),
            Some(max_features) => self.search.find_best_drawn_split(node, max_features, seed),
        }
    }

    #[inline(never)]
    fn build_children<C: Criterion>(
        &mut self,
        node: NodeSummary,
        row_mask: u64,
        mut split: MaskSplit,
        splits: SplitList,
    ) -> Result<()> {
        let (builder, masks, labels) = (self.builder, self.search.masks, self.search.labels);
        let is_missing_indicator = masks.is_missing_indicator(split.index);
        let mut subset = None;
        if builder.nominal_features.contains_feature(split.feature) && !is_missing_indicator {
            let Self { partition, start, .. } = *self;
            let column = MaskedColumn { builder, partition, start, feature: split.feature };
            let masked = self.make_masked_node::<C>(node.stats, row_mask);
            if self.search.has_tied_subset((masked, node.stats), split) {
                let left_mask = column.resolve_tie(node.stats, row_mask, self.splitter)?;
                split.left_mask = left_mask.unwrap_or(split.left_mask);
            }
            subset = Some(column.describe_subset(row_mask, &mut split.left_mask));
        }
        let (left_mask, right_mask) = (split.left_mask, row_mask & !split.left_mask);
        let totals = self.stats.get_slice(labels.class_masks.len())?;
        let left = C::compute_masked_stats(labels, left_mask, node.stats, totals);
        let right = C::compute_masked_stats(labels, right_mask, node.stats, totals);
        let (weights, feature) = ([left.weight, right.weight], split.feature as u32);
        let first_child = self.subtree.reserve_nodes(2)?;
        let slot = self.subtree.write_parent(node, first_child, builder.data);
        if let Some(subset) = &subset {
            let info = &builder.features[split.feature];
            *slot = Some(subset.to_split(Thresholds::new(), info, weights.into_iter()));
        } else if is_missing_indicator {
            *slot = Some(Split { feature, missing_branch: 1, kind: SplitKind::IsMissing });
        } else {
            let (bit_indices, missing_branch) = masks.describe_threshold(split.index, row_mask);
            self.thresholds.push(PendingThreshold {
                node_id: node.id,
                feature,
                missing_branch: missing_branch.unwrap_or(find_default_branch(weights.into_iter())),
                bit_indices,
                values: [0.0; 2],
            });
        }
        let mut seeds = iter_child_seeds(node.seed);
        let mut make_child = |id, stats, mask: u64| NodeSummary {
            seed: seeds.next().unwrap_or_default(),
            id,
            depth: node.depth + 1,
            row_count: mask.count_ones() as usize,
            stats,
        };
        self.build_node::<C>(make_child(first_child, &left, left_mask), left_mask, splits.clone())?;
        self.build_node::<C>(make_child(first_child + 1, &right, right_mask), right_mask, splits)
    }
}

/// The value of `feature` for the row at `position` in `partition.rows`.
fn read_value(
    builder: &TreeBuilder,
    partition: &PartitionSlice,
    feature: usize,
    position: usize,
) -> f64 {
    let info = &builder.features[feature];
    match info.get_bin_values() {
        Some(values) => {
            with_bin_type!(partition.get_column(feature), bins => values[bins[position].to_index()])
        }
        None => info.column.values.get_value(get_row_index(partition.rows[position])),
    }
}
