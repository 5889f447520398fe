//! The items of a histogram, and `BinSequence` over them. Nothing here reads a row.

use std::ops::Range;

use super::additive::{AdditiveSequence, RangeScan, ScoredNode, SequenceItems};
use super::constraints::BranchSize;
use super::sequence::BinSequence;
use crate::criterion::{
    Accumulator, AdditiveScorer, BestThreshold, MAX_AMPLIFICATION, Score, Slot, SplitPosition,
    merge_stats, subtract_stats,
};
use crate::error::Result;
use crate::histogram::HistogramView;

impl<'a, S: AdditiveScorer> AdditiveSequence<'a, S, HistogramView<'a, Slot<S>>> {
    #[inline(always)]
    fn get_slot_count(&self) -> usize {
        self.node.scorer.get_accumulator().get_slot_count()
    }

    #[inline(always)]
    fn get_subset_stats(&self) -> &[Slot<S>] {
        &self.scratch[..self.get_slot_count()]
    }

    #[inline(always)]
    fn get_group_stats(&self, group: usize) -> &'a [Slot<S>] {
        match self.items.bins.get(group) {
            Some(&bin) => self.items.get_bin_stats(bin, self.get_slot_count()),
            None => self.missing.unwrap_or_default(),
        }
    }
}

impl<'a, S: AdditiveScorer> BinSequence for AdditiveSequence<'a, S, HistogramView<'a, Slot<S>>> {
    const IS_EXACT: bool = ScoredNode::<S>::IS_EXACT;

    fn get_bins(&self) -> &[u32] {
        self.items.bins
    }

    #[inline(always)]
    fn clear_subset(&mut self) {
        let slot_count = self.get_slot_count();
        bytemuck::fill_zeroes(&mut self.scratch[..slot_count]);
        self.has_subtracted = false;
    }

    #[inline(always)]
    fn move_group(&mut self, group: usize, is_added: bool) {
        let (stats, slot_count) = (self.get_group_stats(group), self.get_slot_count());
        let subset = &mut self.scratch[..slot_count];
        if is_added {
            merge_stats(subset, stats)
        } else {
            subtract_stats(subset, stats)
        }
        self.has_subtracted |= !is_added;
    }

    #[inline(always)]
    fn compute_subset_score(&self) -> Score {
        let (node, subset) = (self.node, self.get_subset_stats());
        let mut amplification = node.compute_amplification(subset, node.search.size.weight);
        if !Self::IS_EXACT && self.has_subtracted {
            amplification += node.search.size.weight / self.get_subset_size().weight.max(1e-200);
        }
        node.scorer.compute_split_score(subset, node.total).amplify_error(amplification)
    }

    fn compute_subset_cost(&self) -> f64 {
        self.node.scorer.compute_score(self.get_subset_stats()).cost
    }

    #[inline(always)]
    fn get_subset_size(&self) -> BranchSize {
        self.node.get_size(self.get_subset_stats())
    }

    fn get_order_count(&self) -> usize {
        self.node.scorer.get_order_count()
    }

    fn compute_order_key(&mut self, group: usize, order_index: usize) -> f64 {
        self.node.scorer.compute_order_key(self.get_group_stats(group), order_index)
    }
}

impl<S: AdditiveScorer> SequenceItems<S> for HistogramView<'_, Slot<S>> {
    fn len(&self) -> usize {
        self.bins.len()
    }

    fn get_distinct_count(&self) -> usize {
        self.distinct_bound.unwrap_or(self.bins.len())
    }

    fn get_value(&self, item: usize) -> f64 {
        self.bin_values[self.bins[item] as usize]
    }

    fn get_neighbors(&self, left_len: usize) -> [u32; 2] {
        [self.bins[left_len - 1], self.bins[left_len]]
    }

    fn add_range(&self, scorer: &S, range: Range<usize>, stats: &mut [Slot<S>]) {
        let slot_count = scorer.get_accumulator().get_slot_count();
        self.bins[range]
            .iter()
            .for_each(|&bin| merge_stats(stats, self.get_bin_stats(bin, slot_count)));
    }

    /// The thresholds whose right branch is too light to obtain by subtraction are scanned from the
    /// end.
    #[inline(always)]
    fn scan_thresholds(
        &mut self,
        node: &ScoredNode<S>,
        scan: RangeScan<Slot<S>>,
        scratch: &mut [Slot<S>],
        best: &mut BestThreshold,
    ) -> Result<()> {
        let bins = &self.bins[scan.range.clone()];
        let mut scanner = BinScanner { histogram: self, node, scan: &scan, scratch, best };
        let mut end = bins.len() - 1;
        if !ScoredNode::<S>::IS_EXACT {
            end = scanner.scan_bins::<true>(bins.iter().enumerate().skip(1).rev());
        }
        scanner.scan_bins::<false>((1..).zip(&bins[..end]));
        Ok(())
    }
}

struct BinScanner<'a, S: AdditiveScorer> {
    histogram: &'a HistogramView<'a, Slot<S>>,
    node: &'a ScoredNode<'a, S>,
    scan: &'a RangeScan<'a, Slot<S>>,
    scratch: &'a mut [Slot<S>],
    best: &'a mut BestThreshold,
}

impl<S: AdditiveScorer> BinScanner<'_, S> {
    /// Adds each of `bins` to the left branch, or to the right one, and evaluates the threshold with
    /// that `left_len`. The right branch stops once it is heavy, and its `left_len` is returned.
    #[inline(always)]
    fn scan_bins<'b, const IS_RIGHT: bool>(
        &mut self,
        bins: impl Iterator<Item = (usize, &'b u32)>,
    ) -> usize {
        let RangeScan { missing, is_missing_left, total, .. } = *self.scan;
        let (node, best, scorer) = (self.node, &mut *self.best, self.node.scorer);
        let (accumulator, slot_count) =
            (scorer.get_accumulator(), scorer.get_accumulator().get_slot_count());
        let (summed, other) = self.scratch[..2 * slot_count].split_at_mut(slot_count);
        match missing {
            Some(missing) if is_missing_left != IS_RIGHT => summed.copy_from_slice(missing),
            _ => bytemuck::fill_zeroes(summed),
        }
        let total_weight =
            if ScoredNode::<S>::IS_EXACT { 0.0 } else { accumulator.get_weight(total) };
        let mut max_cost = best.get_max_cost();
        for (left_len, &bin) in bins {
            let is_excluded = scorer.extend_left(
                summed,
                self.histogram.get_bin_stats(bin, slot_count),
                total,
                max_cost,
            );
            if IS_RIGHT && accumulator.get_weight(summed) * MAX_AMPLIFICATION >= total_weight {
                return left_len;
            }
            if is_excluded {
                continue;
            }
            let score = scorer.compute_split_score(summed, total);
            if score.cost > max_cost {
                continue;
            }
            let score = score.amplify_error(node.compute_amplification(summed, total_weight));
            let position = SplitPosition { left_len, is_missing_left };
            let get_values = || {
                other.copy_from_slice(total);
                subtract_stats(other, summed);
                if IS_RIGHT { [&*other, summed] } else { [&*summed, other] }
                    .map(|stats| scorer.compute_value(stats))
            };
            if best.is_improved_by(position, score)
                && node
                    .search
                    .constraints
                    .allows_split(|| [node.get_size(summed), node.get_size(total)])
                && best.monotonic.allows_values(get_values)
            {
                best.set_best(position, score);
                max_cost = best.get_max_cost();
            }
        }
        0
    }
}
