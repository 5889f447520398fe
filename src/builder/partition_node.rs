//! Moves the rows and columns of a node to the branches of its split.

use std::ops::Range;

use smallvec::SmallVec;

use super::TreeBuilder;
use super::open_node::OpenNode;
use super::value_mask::ValueRouter;
use crate::error::Result;
use crate::index::packed_row::split_off_missing;
use crate::index::{BinType, ColumnSlice, FeatureInfo, with_bin_type};
use crate::partition::{Extent, PartitionBuffer, PartitionMask, PartitionSlice};
use crate::split::{CandidateKind, SplitCandidate};
use crate::tree::Split;
use crate::util::memory::{self, Buffer};

#[derive(Default)]
pub struct PartitionBuffers {
    mask: PartitionMask,
    partition: PartitionBuffer,
    branches_by_bin: Buffer,
    values: Buffer,
}

pub struct NodePartitioner<'a> {
    builder: &'a TreeBuilder<'a>,
    node: &'a OpenNode,
    candidate: &'a SplitCandidate,
    feature: &'a FeatureInfo<'a>,
    buffers: &'a mut PartitionBuffers,
}

impl<'a> NodePartitioner<'a> {
    pub fn new(
        builder: &'a TreeBuilder,
        node: &'a OpenNode,
        candidate: &'a SplitCandidate,
        partition: &PartitionSlice,
        buffers: &'a mut PartitionBuffers,
    ) -> Result<Self> {
        let feature = &builder.features[candidate.feature as usize];
        let mut partitioner = Self { builder, node, candidate, feature, buffers };
        if partitioner.get_threshold_bins().is_none() {
            partitioner.map_bins_to_branches(partition)?;
        }
        Ok(partitioner)
    }

    /// A sequence of binary partitions, each of which halves a range of branches. Returns the extent
    /// of each branch.
    pub fn partition_multiway(&mut self, partition: &mut PartitionSlice) -> Result<Vec<Extent>> {
        let branch_count = self.candidate.get_branch_count();
        let mut extents = memory::allocate_capacity(branch_count)?;
        let mut stack: SmallVec<_, 8> =
            SmallVec::from_iter([(0..branch_count, self.node.get_extent())]);
        let split = self.make_value_split();
        while let Some((branches, extent)) = stack.pop() {
            if branches.len() == 1 {
                extents.push(extent);
                continue;
            }
            if extent.rows.len() > 1 << 12 {
                self.builder.context.check_cancelled()?;
            }
            let middle = branches.start + branches.len() / 2;
            self.partition_rows(branches.start..middle, split.as_ref(), &extent, partition)?;
            let [left, right] = self.partition_columns(&extent, true, partition)?;
            stack.extend([(middle..branches.end, right), (branches.start..middle, left)]);
        }
        Ok(extents)
    }

    /// Partitions only `partition.rows`, and returns the number of left rows. `partition_columns`
    /// must follow.
    pub fn partition_binary(&mut self, partition: &mut PartitionSlice) -> Result<usize> {
        self.partition_rows(
            0..1,
            self.make_value_split().as_ref(),
            &self.node.get_extent(),
            partition,
        )?;
        Ok(self.buffers.mask.count_left_rows())
    }

    /// The split of a feature that is routed by its values.
    #[inline]
    fn make_value_split(&self) -> Option<Split> {
        let (candidate, weights) = (self.candidate, [1.0, 0.0].into_iter());
        (!self.feature.has_coordinates()).then(|| {
            candidate.to_split(candidate.explicit_thresholds.clone(), self.feature, weights)
        })
    }

    /// For a single threshold on a binned feature: the last bin below it, and the missing bin.
    #[inline]
    fn get_threshold_bins(&self) -> Option<(u32, u32)> {
        let CandidateKind::Ranges(thresholds) = &self.candidate.kind else { return None };
        let &[[last_left_bin, _]] = &thresholds[..] else { return None };
        Some((last_left_bin, self.feature.get_bin_values()?.len() as u32))
    }

    /// For a binned feature, stores the branch of each of the node's bins in `branches_by_bin`.
    fn map_bins_to_branches(&mut self, partition: &PartitionSlice) -> Result<()> {
        let Some(missing_bin) = self.feature.get_bin_values().map(<[f64]>::len) else {
            return Ok(());
        };
        let branches = self.buffers.branches_by_bin.get_slice::<u32>(missing_bin + 1)?;
        match &self.candidate.kind {
            CandidateKind::Subset(subsets) => {
                for (branch, bins) in (0..).zip(subsets) {
                    bins.iter().for_each(|&bin| branches[bin as usize] = branch);
                }
            }
            CandidateKind::Values(bins) => {
                (0..).zip(bins).for_each(|(branch, &bin)| branches[bin as usize] = branch);
            }
            kind @ (CandidateKind::Ranges(_) | CandidateKind::IsMissing) => {
                let thresholds = if let CandidateKind::Ranges(all) = kind { &all[..] } else { &[] };
                let mut set_branch = |bin: usize| {
                    branches[bin] =
                        thresholds.partition_point(|&[low, _]| (low as usize) < bin) as u32;
                };
                if missing_bin <= self.node.range.len() {
                    (0..missing_bin).for_each(set_branch);
                } else {
                    with_bin_type!(partition.get_column(self.candidate.feature as usize), bins => {
                        bins[self.node.range.clone()].iter().for_each(|&bin| set_branch(bin as usize))
                    });
                }
            }
        }
        branches[missing_bin] = self.candidate.missing_branch.unwrap_or(0);
        Ok(())
    }

    /// Sets the mask to the rows of `extent` that take `left_branches`, its first branches, and moves
    /// them to the front of its range of `partition.rows`.
    fn partition_rows(
        &mut self,
        left_branches: Range<usize>,
        value_split: Option<&Split>,
        extent: &Extent,
        partition: &mut PartitionSlice,
    ) -> Result<()> {
        let (simd, range, middle) =
            (self.builder.options.kernel.simd, extent.rows.clone(), left_branches.end);
        let threshold_bins = self.get_threshold_bins();
        let PartitionBuffers { mask, branches_by_bin, values, .. } = &mut *self.buffers;
        if let Some(split) = value_split {
            let (feature, table_row_count) = (self.feature, self.builder.data.get_row_count());
            let router = ValueRouter { split, middle, feature, table_row_count, simd };
            router.set_mask(mask, extent, partition, values)?;
        } else if let Some((last_left_bin, missing_bin)) = threshold_bins {
            let is_missing_left = self.candidate.missing_branch == Some(0);
            with_bin_type!(partition.get_column(self.candidate.feature as usize), bins => {
                // The missing bin may not fit the column's type unless the node has missing values.
                let other_left_bin = if is_missing_left { missing_bin } else { last_left_bin };
                let [last, other] = [last_left_bin, other_left_bin].map(BinType::from_u32);
                mask.set_from_items(&bins[range.clone()], move |bin| (bin <= last) | (bin == other), simd)?
            });
        } else if let Some(bin_values) = self.feature.get_bin_values() {
            let branches = &*branches_by_bin.get_slice::<u32>(bin_values.len() + 1)?;
            with_bin_type!(partition.get_column(self.candidate.feature as usize), bins => {
                mask.set_from_items(&bins[range.clone()], |bin| (branches[bin as usize] as usize) < middle, simd)?
            });
        } else {
            let column = partition.get_column(self.candidate.feature as usize);
            let (present, missing) = split_off_missing(&column.as_presorted()[range.clone()]);
            let get_start = |branch: usize| match &self.candidate.kind {
                CandidateKind::Ranges(all) => {
                    branch.checked_sub(1).map_or(0, |index| all[index][1] as usize)
                }
                _ => branch * present.len(),
            };
            let (left, right) =
                present.split_at(get_start(middle) - get_start(left_branches.start));
            let table_row_count = self.builder.data.get_row_count();
            let is_left_marked = mask.mark_smaller_side(left, right, table_row_count)?;
            if self.candidate.missing_branch.is_some_and(|branch| (branch as usize) < middle)
                == is_left_marked
            {
                mask.mark_rows(missing, is_left_marked, table_row_count)?;
            }
            mask.set_from_marks(&partition.rows[range.clone()], simd)?;
        }
        self.buffers.mask.partition_rows(partition.rows, range, &mut self.buffers.partition, simd)
    }

    /// After the rows of `extent` are partitioned: partitions the active columns if `is_needed`, and
    /// returns the extent of each side.
    pub fn partition_columns(
        &mut self,
        extent: &Extent,
        is_needed: bool,
        partition: &mut PartitionSlice,
    ) -> Result<[Extent; 2]> {
        let (builder, active_features) = (self.builder, &self.node.active_features);
        let PartitionBuffers { mask, partition: buffer, .. } = &mut *self.buffers;
        let (config, range) = (&builder.options.kernel, extent.rows.clone());
        let (left, right) = partition.rows[range.clone()].split_at(mask.count_left_rows());
        let mut left_entry_count = 0;
        if is_needed {
            if !extent.entries.is_empty()
                || active_features.has_intersection(&builder.splitter.presorted_features)
            {
                mask.mark_smaller_side(left, right, builder.data.get_row_count())?;
            }
            if !extent.entries.is_empty() {
                left_entry_count = mask.partition_entries(
                    &mut partition.entries,
                    extent.entries.clone(),
                    buffer,
                    config.simd,
                )?;
            }
            if active_features.has_intersection(&builder.splitter.binned_features) {
                mask.prepare_shuffles(config.simd)?;
            }
            let partition_chunk = |columns: &mut [(usize, ColumnSlice)],
                                   buffer: &mut PartitionBuffer| {
                let columns =
                    columns.iter_mut().filter(|column| active_features.contains_feature(column.0));
                let columns =
                    columns.map(|(feature, column)| (&builder.features[*feature], column));
                mask.partition_columns(columns, range.clone(), buffer, config.simd)
            };
            let chunk_size = config.compute_columns_per_task(range.len());
            if partition.columns.len() <= chunk_size {
                partition_chunk(&mut partition.columns, buffer)?;
            } else {
                builder.context.map_items(partition.columns.chunks_mut(chunk_size), |columns| {
                    builder.partition_buffers.with_object(|buffer| partition_chunk(columns, buffer))
                })?;
            }
        }
        mask.clear_marks(left, right);
        Ok(extent.split_at(left.len(), left_entry_count))
    }
}
