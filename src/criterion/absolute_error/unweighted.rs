//! The running median of unweighted rows. One row moves it by at most one member.

use std::hint::select_unpredictable;

use super::rank_set::RankSet;
use super::{ORDER_COUNT, RankedTargets};
use crate::criterion::row_scorer::{RowBranch, RowScorer};
use crate::criterion::score::Score;
use crate::error::Result;
use crate::index::PackedRow;
use crate::util::memory::Buffer;

pub struct UnweightedScorer<'a> {
    ranked: RankedTargets<'a>,
    /// By rank, the deviation from the node's median, as a part whose sums are exact and a remainder.
    deviations: &'a [[f64; 2]],
    /// The sum of the remainders' magnitudes, which bounds the error of any running sum.
    remainder_scale: f64,
}

impl<'a> UnweightedScorer<'a> {
    /// `terms` are from `RankedTargets::new`, and `cost` is the sum of their magnitudes.
    pub(super) fn new(ranked: RankedTargets<'a>, terms: &'a mut [[f64; 2]], cost: f64) -> Self {
        let (offset, mut remainder_scale) = (8.0 * cost, 0.0);
        for term in terms.iter_mut() {
            let rounded = (term[0] + offset) - offset;
            *term = [rounded, term[0] - rounded];
            remainder_scale += term[1].abs();
        }
        Self { ranked, deviations: terms, remainder_scale }
    }
}

impl RowScorer for UnweightedScorer<'_> {
    type Branch<'a>
        = UnweightedBranch<'a>
    where
        Self: 'a;
    const BALANCES_ZERO_GAIN: bool = true;

    #[inline]
    fn create_branch<'a>(&'a self, buffer: &'a mut Buffer) -> Result<UnweightedBranch<'a>> {
        let (members, row_count) =
            (RankSet::new(self.deviations.len(), buffer)?, self.ranked.get_row_count());
        Ok(UnweightedBranch {
            scorer: self,
            members,
            node_median_rank: 1 + row_count / 2,
            median_rank: 1 + row_count,
            row_count: 0,
            crossed_sum: [0.0; 2],
        })
    }

    fn get_order_count(&self) -> usize {
        ORDER_COUNT
    }

    fn compute_order_key(
        &self,
        rows: &[PackedRow],
        order_index: usize,
        scratch: &mut UnweightedBranch,
    ) -> f64 {
        self.ranked.compute_order_key(rows, order_index, scratch)
    }
}

pub struct UnweightedBranch<'a> {
    scorer: &'a UnweightedScorer<'a>,
    members: RankSet<'a>,
    node_median_rank: usize,
    /// The member that has `row_count / 2` members below it, or the last sentinel.
    median_rank: usize,
    row_count: usize,
    /// The sum of absolute deviations of the members that are below one of the two median ranks,
    /// and not below the other.
    crossed_sum: [f64; 2],
}

impl UnweightedBranch<'_> {
    #[inline(always)]
    fn add_deviation(&mut self, rank: usize, factor: f64) {
        let deviation = self.scorer.deviations[rank];
        self.crossed_sum = [0, 1].map(|part| self.crossed_sum[part] + factor * deviation[part]);
    }

    /// The factor of the deviation of `rank` in `crossed_sum`.
    #[inline(always)]
    fn get_factor(&self, rank: usize) -> f64 {
        f64::from(i32::from(rank < self.median_rank) - i32::from(rank < self.node_median_rank))
    }

    /// Moves the median to the previous member if `condition`, without a branch instruction.
    #[inline(always)]
    fn lower_median(&mut self, condition: bool) {
        let previous = self.members.find_neighbor::<false>(self.median_rank);
        self.add_deviation(select_unpredictable(condition, previous, 0), -1.0);
        self.median_rank = select_unpredictable(condition, previous, self.median_rank);
    }

    /// Moves the median to the next member if `condition`. The old one stays in the branch if `is_member`.
    #[inline(always)]
    fn raise_median(&mut self, condition: bool, is_member: bool) {
        let next = self.members.find_neighbor::<true>(self.median_rank);
        self.add_deviation(select_unpredictable(condition & is_member, self.median_rank, 0), 1.0);
        self.median_rank = select_unpredictable(condition, next, self.median_rank);
    }
}

impl RowBranch for UnweightedBranch<'_> {
    #[inline(always)]
    fn add_row(&mut self, row: PackedRow) {
        let rank = self.scorer.ranked.get_rank(row);
        self.members.insert_rank(rank);
        self.add_deviation(rank, self.get_factor(rank));
        if self.row_count.is_multiple_of(2) {
            self.lower_median(rank < self.median_rank);
        } else {
            self.raise_median(rank > self.median_rank, true);
        }
        self.row_count += 1;
    }

    #[inline(always)]
    fn remove_row(&mut self, row: PackedRow) {
        let rank = self.scorer.ranked.get_rank(row);
        self.members.remove_rank(rank);
        self.add_deviation(rank, -self.get_factor(rank));
        if self.row_count.is_multiple_of(2) {
            self.lower_median(rank >= self.median_rank);
        } else {
            self.raise_median(rank <= self.median_rank, rank != self.median_rank);
        }
        self.row_count -= 1;
    }

    #[inline]
    fn remove_all_rows(&mut self) {
        if self.row_count > 0 {
            self.members.remove_all_ranks();
        }
        self.median_rank = 1 + self.scorer.ranked.get_row_count();
        (self.row_count, self.crossed_sum) = (0, [0.0; 2]);
    }

    #[inline]
    fn add_all_rows(&mut self) {
        self.members.insert_all_ranks();
        self.median_rank = self.node_median_rank;
        (self.row_count, self.crossed_sum) = (self.scorer.ranked.get_row_count(), [0.0; 2]);
    }

    #[inline(always)]
    fn get_row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    fn get_weight(&self) -> f64 {
        f64::from(self.row_count as i32)
    }

    #[inline(always)]
    fn compute_score(&self) -> Score {
        // The middle one of an odd number of rows is in neither half.
        let middle = self.scorer.deviations[self.median_rank * (self.row_count % 2)];
        let [exact, remainder] = [0, 1].map(|part| 2.0 * self.crossed_sum[part] + middle[part]);
        let gain = exact + remainder;
        Score::new(-gain, 3.0 * gain.abs() + self.scorer.remainder_scale)
    }

    fn compute_value(&self) -> f64 {
        let (targets, upper) = (self.scorer.ranked.targets, self.median_rank);
        let is_even = self.row_count.is_multiple_of(2);
        let lower = if is_even { self.members.find_neighbor::<false>(upper) } else { upper };
        targets[lower].midpoint(targets[upper])
    }
}
