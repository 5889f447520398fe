//! Lower bounds on the cost of the subset splits of a nominal feature.
//!
//! Dividing a branch never raises its cost. So no split that puts some groups on given sides costs
//! less than those two sides, plus a branch for each other group.

use std::ops::Range;

use super::sequence::BinSequence;
use crate::util::bits::iter_set_bits;

pub const MAX_EXHAUSTIVE_CATEGORIES: usize = 10;
/// The subsets of a block differ only in this many groups, the first ones.
pub const FREE_GROUP_COUNT: usize = 4;
/// With the missing values, which are one more group.
const MAX_FIXED_GROUP_COUNT: usize = MAX_EXHAUSTIVE_CATEGORIES + 1 - FREE_GROUP_COUNT;

/// The cost of one branch for each of `groups`.
pub fn sum_group_costs(sequence: &mut impl BinSequence, groups: Range<usize>) -> f64 {
    let len = sequence.len();
    let get_cost = |group: usize| {
        let items = if group < len { group..group + 1 } else { 0..0 };
        sequence.evaluate_branch(items, group == len).score.cost
    };
    groups.map(get_cost).sum()
}

pub struct BlockBounds {
    free_cost: f64,
    /// By mask of the fixed groups, their cost as one branch.
    fixed_costs: [f64; 1 << MAX_FIXED_GROUP_COUNT],
    all_fixed_groups: usize,
}

impl BlockBounds {
    /// `None` if there are too few groups to repay the bounds. Overwrites the subset of `sequence`.
    pub fn new<Q: BinSequence>(sequence: &mut Q, group_count: usize) -> Option<Self> {
        let fixed_count = group_count.checked_sub(FREE_GROUP_COUNT).filter(|&count| count > 2)?;
        let free_cost = sum_group_costs(sequence, 0..FREE_GROUP_COUNT);
        let mut fixed_costs = [0.0; _];
        sequence.clear_subset();
        for step in 1..1_usize << fixed_count {
            let (mask, index) = (step ^ step >> 1, step.trailing_zeros() as usize);
            if Q::IS_EXACT {
                sequence.move_group(FREE_GROUP_COUNT + index, mask >> index & 1 == 1);
            } else {
                sequence.clear_subset();
                let indices = iter_set_bits(mask as u64);
                indices.for_each(|index| sequence.move_group(FREE_GROUP_COUNT + index, true));
            }
            fixed_costs[mask] = sequence.compute_subset_cost();
        }
        Some(Self { free_cost, fixed_costs, all_fixed_groups: (1 << fixed_count) - 1 })
    }

    /// A bound for the subsets that have the same fixed groups as `subset_mask`.
    pub fn get_min_cost(&self, subset_mask: u64) -> f64 {
        let mask = subset_mask as usize >> FREE_GROUP_COUNT;
        self.free_cost + self.fixed_costs[mask] + self.fixed_costs[self.all_fixed_groups & !mask]
    }
}
