//! Binary splits of a nominal feature. The missing values are treated as one more category.
//!
//! For two classes or a criterion of means, the best subset is a prefix of the categories in order
//! of mean target. Otherwise, few categories are searched exhaustively. Many are put in each of the
//! scorer's orders, and the best prefix is improved by moving one category at a time.

use std::ops::Range;

use super::candidate::{CandidateKind, SplitCandidate};
use super::node_search::{FeatureBest, NodeSearch};
use super::sequence::BinSequence;
use super::subset_bounds::{
    BlockBounds, FREE_GROUP_COUNT, MAX_EXHAUSTIVE_CATEGORIES, sum_group_costs,
};
use crate::criterion::{MAX_AMPLIFICATION, Score};
use crate::error::Result;
use crate::tree::Codes;
use crate::util::bits::{iter_set_bits, make_low_mask};
use crate::util::float::{WEIGHT_TOLERANCE, sort_by_key_then_rank};

/// The subsets of so few groups take no longer to score than a bound on them.
const MAX_UNBOUNDED_GROUPS: usize = 4;
const MAX_LOCAL_SEARCH_PASSES: usize = 8;

#[derive(Default)]
pub struct SubsetBuffers {
    keys: Vec<(f64, u32)>,
    members: Vec<bool>,
}

pub fn find_categorical_split(
    search: &NodeSearch,
    sequence: &mut impl BinSequence,
    buffers: &mut SubsetBuffers,
    best: &mut FeatureBest,
) -> Result<()> {
    let (category_count, order_count) = (sequence.len(), sequence.get_order_count());
    if category_count < 2 {
        return Ok(());
    }
    let group_count = category_count + usize::from(sequence.has_missing());
    let SubsetBuffers { keys, members } = buffers;
    members.clear();
    members.try_reserve(group_count)?;
    let mut subsets =
        SubsetSearch { search, sequence, group_count, members, score: best.incumbent };
    let is_enumerable = category_count <= MAX_EXHAUSTIVE_CATEGORIES;
    if let Some(seed) = best.random_seed {
        subsets.draw_subset(&mut fastrand::Rng::with_seed(seed));
    } else if order_count == 1 && group_count > 3 {
        let is_constrained = subsets.search_prefixes(0, keys)?;
        if is_constrained && is_enumerable {
            subsets.search_exhaustively()?;
        }
    } else if group_count > MAX_UNBOUNDED_GROUPS && subsets.is_excluded_by_bound() {
        return Ok(());
    } else if is_enumerable {
        subsets.search_exhaustively()?;
    } else {
        subsets.score = Score::WORST;
        for order_index in 0..order_count {
            search.context.check_cancelled()?;
            subsets.search_prefixes(order_index, keys)?;
        }
        subsets.search_locally()?;
    }
    if !subsets.members.is_empty() && subsets.score.is_better_than(best.incumbent, search.tolerance)
    {
        best.candidate = Some(subsets.into_candidate());
    }
    Ok(())
}

struct SubsetSearch<'a, Q> {
    search: &'a NodeSearch<'a>,
    sequence: &'a mut Q,
    group_count: usize,
    /// For each group, whether it is in the best subset so far. Empty if there is none.
    members: &'a mut Vec<bool>,
    score: Score,
}

impl<Q: BinSequence> SubsetSearch<'_, Q> {
    #[inline(always)]
    fn is_subset_allowed(&self) -> bool {
        self.search.allows_split(|| self.sequence.get_subset_size())
    }

    /// Whether the current subset, which has `category_count` categories, is a valid split. One with
    /// none or all is the missing-indicator split, which is evaluated separately.
    #[inline(always)]
    fn is_subset_valid(&self, category_count: usize) -> bool {
        (1..self.sequence.len()).contains(&category_count) && self.is_subset_allowed()
    }

    /// A split with a higher cost can't tie with the best so far.
    fn get_max_cost(&self) -> f64 {
        self.score.cost + 2.0 * MAX_AMPLIFICATION * self.search.tolerance.absolute
    }

    /// Whether even one branch for each group would cost too much.
    fn is_excluded_by_bound(&mut self) -> bool {
        self.score.cost < Score::WORST.cost
            && sum_group_costs(self.sequence, 0..self.group_count) > self.get_max_cost()
    }

    /// Returns whether the current subset is the new best.
    #[inline(always)]
    fn update_best(&mut self, category_count: usize) -> bool {
        let score = self.sequence.compute_subset_score();
        let is_best = score.is_better_than(self.score, self.search.tolerance)
            && self.is_subset_valid(category_count);
        if is_best {
            self.score = score;
        }
        is_best
    }

    /// Whether the complement of the current subset must be summed to score it precisely.
    #[inline(always)]
    fn needs_complement(&self) -> bool {
        !Q::IS_EXACT && self.search.is_complement_light(self.sequence.get_subset_size().weight)
    }

    /// Sets the current subset by additions alone, and returns its number of categories.
    fn set_subset(&mut self, groups: impl Iterator<Item = usize>) -> usize {
        set_subset(self.sequence, groups)
    }

    fn set_members(&mut self, groups: impl Iterator<Item = usize>) {
        self.members.clear();
        self.members.resize(self.group_count, false);
        groups.for_each(|group| self.members[group] = true);
    }

    /// Of tied prefixes the shortest wins. Returns whether a limit on leaf size excluded a prefix
    /// that is better than the best.
    fn search_prefixes(&mut self, order_index: usize, keys: &mut Vec<(f64, u32)>) -> Result<bool> {
        keys.clear();
        keys.try_reserve(self.group_count)?;
        let get_key = |group| (self.sequence.compute_order_key(group, order_index), group as u32);
        keys.extend((0..self.group_count).map(get_key));
        sort_by_key_then_rank(keys, WEIGHT_TOLERANCE);
        let (order, tolerance) = (keys.iter().map(|key| key.1 as usize), self.search.tolerance);
        // If all keys are equal, so are all prefixes, and the middle one keeps the tree shallow.
        let has_equal_keys = keys.is_sorted_by_key(|key| key.1)
            && keys[keys.len() - 1].0 - keys[0].0 <= WEIGHT_TOLERANCE * keys[0].0.abs().max(1.0);
        let (mut best_len, mut best_excluded, end) = (0, Score::WORST, self.group_count);
        if has_equal_keys {
            let category_count = self.set_subset(order.clone().take(self.group_count / 2));
            best_len = if self.update_best(category_count) { self.group_count / 2 } else { 0 };
        }
        // The prefixes whose complement is light are then evaluated as suffixes, from the end.
        let mut first_suffix = end;
        for is_suffix in [false, true] {
            let (mut category_count, mut is_best_suffix) = (self.set_subset([].into_iter()), false);
            for step in 1..if is_suffix { end - first_suffix + 1 } else { end } {
                let (len, index) =
                    if is_suffix { (end - step, end - step) } else { (step, step - 1) };
                let group = keys[index].1 as usize;
                self.sequence.move_group(group, true);
                category_count += usize::from(group < self.sequence.len());
                if !is_suffix && self.needs_complement() {
                    first_suffix = len;
                    break;
                }
                let score = self.sequence.compute_subset_score();
                let is_best = score.is_better_than(self.score, tolerance)
                    || is_best_suffix && !self.score.is_better_than(score, tolerance);
                if is_best && self.is_subset_valid(category_count) {
                    (self.score, best_len, is_best_suffix) = (score, len, is_suffix);
                } else if is_best
                    && !self.is_subset_allowed()
                    && score.is_better_than(best_excluded, tolerance)
                {
                    best_excluded = score;
                }
            }
        }
        if best_len > 0 {
            self.set_members(order.take(best_len));
        }
        Ok(best_excluded.is_better_than(self.score, tolerance))
    }

    /// Enumerates the subsets without the last group in Gray-code order, with one move for each.
    /// Skips each block of consecutive subsets that a bound excludes.
    fn search_exhaustively(&mut self) -> Result<()> {
        let (bounds, step_count) =
            (BlockBounds::new(self.sequence, self.group_count), 1 << (self.group_count - 1));
        let block_len = if bounds.is_some() { 1 << FREE_GROUP_COUNT } else { step_count };
        let mut best_mask = 0;
        for start in (0..step_count).step_by(block_len as usize) {
            let get_min_cost = |bounds: &BlockBounds| bounds.get_min_cost(start ^ start >> 1);
            if !bounds.as_ref().is_some_and(|bounds| get_min_cost(bounds) > self.get_max_cost()) {
                best_mask =
                    self.search_steps(start.max(1)..start + block_len)?.unwrap_or(best_mask);
            }
        }
        if best_mask > 0 {
            self.set_members(iter_set_bits(best_mask));
        }
        Ok(())
    }

    /// Evaluates the subset of each of `steps` of the Gray code. Returns the new best, if there is one.
    fn search_steps(&mut self, steps: Range<u64>) -> Result<Option<u64>> {
        let (previous, all_groups) = (steps.start - 1, make_low_mask(self.group_count));
        self.set_subset(iter_set_bits(previous ^ previous >> 1));
        let mut best_mask = None;
        for step in steps {
            if self.search.size.row_count > 1 << 14 {
                self.search.context.check_cancelled()?;
            }
            let (mask, group) = (step ^ step >> 1, step.trailing_zeros());
            self.sequence.move_group(group as usize, mask >> group & 1 == 1);
            let weight = if Q::IS_EXACT { 0.0 } else { self.sequence.get_subset_size().weight };
            let is_best = if self.needs_complement() {
                let category_count = self.set_subset(iter_set_bits(all_groups & !mask));
                let is_best = self.update_best(category_count);
                self.set_subset(iter_set_bits(mask));
                is_best
            } else {
                if !Q::IS_EXACT && self.search.is_complement_light(self.search.size.weight - weight)
                {
                    self.set_subset(iter_set_bits(mask));
                }
                self.update_best(mask.count_ones() as usize)
            };
            best_mask = if is_best { Some(mask) } else { best_mask };
        }
        Ok(best_mask)
    }

    /// Evaluates one subset, in which each group has probability 1/2.
    fn draw_subset(&mut self, random: &mut fastrand::Rng) {
        let mut seed = 0;
        let draw_groups = |seed, count| {
            let mut random = fastrand::Rng::with_seed(seed);
            (0..count).filter(move |_| random.bool())
        };
        let mut category_count = 0;
        while !(1..self.sequence.len()).contains(&category_count) {
            seed = random.u64(..);
            category_count = self.set_subset(draw_groups(seed, self.group_count));
        }
        if self.update_best(category_count) {
            self.set_members(draw_groups(seed, self.group_count));
        }
    }

    /// Moves one group at a time into or out of the best subset, while that improves it.
    fn search_locally(&mut self) -> Result<()> {
        let len = self.sequence.len();
        for _ in 0..if self.members.is_empty() { 0 } else { MAX_LOCAL_SEARCH_PASSES } {
            self.search.context.check_cancelled()?;
            let mut category_count = self.restore_subset(true);
            let mut is_improved = false;
            for group in 0..self.group_count {
                let (is_member, change) = (self.members[group], usize::from(group < len));
                let new_count =
                    if is_member { category_count - change } else { category_count + change };
                self.sequence.move_group(group, !is_member);
                if self.update_best(new_count) {
                    (self.members[group], category_count, is_improved) =
                        (!is_member, new_count, true);
                } else {
                    self.sequence.move_group(group, is_member);
                }
            }
            if !is_improved {
                break;
            }
        }
        Ok(())
    }

    /// Sets the current subset to the best one, or to its complement.
    fn restore_subset(&mut self, is_member: bool) -> usize {
        set_subset(
            self.sequence,
            (0..self.group_count).filter(|&group| self.members[group] == is_member),
        )
    }

    fn into_candidate(mut self) -> SplitCandidate {
        let get_branch = |group: usize| usize::from(self.members[group] != self.members[0]);
        let mut bins = [Codes::new(), Codes::new()];
        for (group, &bin) in self.sequence.get_bins().iter().enumerate() {
            bins[get_branch(group)].push(bin);
        }
        let missing_branch =
            self.sequence.has_missing().then(|| get_branch(self.group_count - 1) as u32);
        let (search, kind) = (self.search, CandidateKind::Subset(bins));
        search.make_candidate(kind, missing_branch, self.score, || {
            // log2(2^free_count - 1), in a form that can't overflow.
            let free_count = self.group_count as f64 - 1.0;
            let description_bits = free_count + (1.0 - (-free_count).exp2()).log2();
            let mut sum_weight = |is_member| {
                self.restore_subset(is_member);
                self.sequence.get_subset_size().weight
            };
            (description_bits, search.complete_weights(sum_weight(true), || sum_weight(false)))
        })
    }
}

fn set_subset(sequence: &mut impl BinSequence, groups: impl Iterator<Item = usize>) -> usize {
    sequence.clear_subset();
    let len = sequence.len();
    groups.inspect(|&group| sequence.move_group(group, true)).filter(|&group| group < len).count()
}
