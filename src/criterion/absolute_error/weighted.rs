//! The running median of weighted rows, in two segment trees: one on each side of the node's median.
//!
//! A sum is recomputed from its two children, and never reduced by subtraction, so weights of any
//! ratio keep their precision.

use super::{ORDER_COUNT, RankedTargets};
use crate::criterion::row_scorer::{RowBranch, RowScorer};
use crate::criterion::score::Score;
use crate::error::Result;
use crate::index::PackedRow;
use crate::util::float::WEIGHT_TOLERANCE;
use crate::util::memory::Buffer;

/// A weight, and a weighted sum of absolute deviations from the node's median.
type Sums = [f64; 2];

#[inline(always)]
fn add_sums(a: Sums, b: Sums) -> Sums {
    [a[0] + b[0], a[1] + b[1]]
}

pub struct WeightedScorer<'a> {
    ranked: RankedTargets<'a>,
    /// By rank.
    row_sums: &'a [Sums],
    /// The number of targets below the node's median, which are side 0, and of the others.
    side_lengths: [usize; 2],
}

impl<'a> WeightedScorer<'a> {
    /// `terms` are from `RankedTargets::new`.
    pub(super) fn new(ranked: RankedTargets<'a>, terms: &'a mut [[f64; 2]]) -> Self {
        terms.iter_mut().for_each(|term| *term = [term[1], term[1] * term[0].abs()]);
        let below_count = ranked.count_targets_below(ranked.median);
        let side_lengths = [below_count, ranked.get_row_count() - below_count];
        Self { ranked, row_sums: terms, side_lengths }
    }

    /// The rank that is `distance` rows from the node's median on `side`.
    #[inline(always)]
    fn compute_rank(&self, side: usize, distance: usize) -> usize {
        if side == 0 {
            self.side_lengths[0] - distance
        } else {
            self.side_lengths[0] + 1 + distance
        }
    }
}

impl RowScorer for WeightedScorer<'_> {
    type Branch<'a>
        = WeightedBranch<'a>
    where
        Self: 'a;
    const BALANCES_ZERO_GAIN: bool = true;

    fn create_branch<'a>(&'a self, buffer: &'a mut Buffer) -> Result<WeightedBranch<'a>> {
        let lengths = self.side_lengths.map(|len| 2 * len.next_power_of_two());
        let sums = buffer.get_slice::<Sums>(lengths[0] + lengths[1])?;
        bytemuck::fill_zeroes(sums);
        Ok(WeightedBranch {
            scorer: self,
            trees: sums.split_at_mut(lengths[0]).into(),
            row_count: 0,
        })
    }

    fn get_order_count(&self) -> usize {
        ORDER_COUNT
    }

    fn compute_order_key(
        &self,
        rows: &[PackedRow],
        order_index: usize,
        scratch: &mut WeightedBranch,
    ) -> f64 {
        self.ranked.compute_order_key(rows, order_index, scratch)
    }
}

pub struct WeightedBranch<'a> {
    scorer: &'a WeightedScorer<'a>,
    /// By side, a binary heap layout with its root at index 1, whose leaves are in order of distance
    /// from the node's median.
    trees: [&'a mut [Sums]; 2],
    row_count: usize,
}

impl WeightedBranch<'_> {
    #[inline(always)]
    fn set_leaf(&mut self, rank: usize, mut sums: Sums) {
        let offset = rank as isize - 1 - self.scorer.side_lengths[0] as isize;
        let tree = &mut *self.trees[usize::from(offset >= 0)];
        let mut index = tree.len() / 2 + offset.max(!offset) as usize;
        while index > 1 {
            tree[index] = sums;
            (sums, index) = (add_sums(sums, tree[index ^ 1]), index / 2);
        }
        tree[1] = sums;
    }

    #[inline(always)]
    fn get_side_weight(&self, side: usize) -> f64 {
        self.trees[side][1][0]
    }

    /// The target of the first member of `side` at which the weight reaches `min_weight`, counting
    /// from the far end of the other side. Also returns the sums before it, whose deviations are
    /// only those of `side`.
    #[inline(always)]
    fn find_quantile(&self, side: usize, min_weight: f64) -> (f64, Sums) {
        let (tree, mut index) = (&*self.trees[side], 1);
        let mut inner = [self.get_side_weight(1 - side), 0.0];
        while 2 * index < tree.len() {
            let (near, far) = (tree[2 * index], tree[2 * index + 1]);
            let is_far = (near[0] == 0.0) | (inner[0] + near[0] < min_weight) & (far[0] > 0.0);
            inner = add_sums(inner, near.map(|sum| sum * f64::from(is_far)));
            index = 2 * index + usize::from(is_far);
        }
        (self.scorer.ranked.targets[self.scorer.compute_rank(side, index - tree.len() / 2)], inner)
    }
}

impl RowBranch for WeightedBranch<'_> {
    #[inline(always)]
    fn add_row(&mut self, row: PackedRow) {
        let rank = self.scorer.ranked.get_rank(row);
        self.set_leaf(rank, self.scorer.row_sums[rank]);
        self.row_count += 1;
    }

    #[inline(always)]
    fn remove_row(&mut self, row: PackedRow) {
        self.set_leaf(self.scorer.ranked.get_rank(row), [0.0; 2]);
        self.row_count -= 1;
    }

    fn remove_all_rows(&mut self) {
        if std::mem::take(&mut self.row_count) > 0 {
            self.trees.iter_mut().for_each(|tree| bytemuck::fill_zeroes(tree));
        }
    }

    fn add_all_rows(&mut self) {
        let scorer = self.scorer;
        for (side, tree) in self.trees.iter_mut().enumerate() {
            let leaf_count = tree.len() / 2;
            for distance in 0..scorer.side_lengths[side] {
                tree[leaf_count + distance] = scorer.row_sums[scorer.compute_rank(side, distance)];
            }
            for index in (1..leaf_count).rev() {
                tree[index] = add_sums(tree[2 * index], tree[2 * index + 1]);
            }
        }
        self.row_count = scorer.ranked.get_row_count();
    }

    #[inline(always)]
    fn get_row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    fn get_weight(&self) -> f64 {
        self.get_side_weight(0) + self.get_side_weight(1)
    }

    #[inline(always)]
    fn compute_score(&self) -> Score {
        let (weight, side) =
            (self.get_weight(), usize::from(self.get_side_weight(1) >= self.get_side_weight(0)));
        let (median, [inner_weight, inner_sum]) = self.find_quantile(side, weight / 2.0);
        let distance = (median - self.scorer.ranked.median).abs();
        let gain = 2.0 * inner_sum + distance * (weight - 2.0 * inner_weight);
        Score::new(-gain, 2.0 * inner_sum + distance * weight)
    }

    fn compute_value(&self) -> f64 {
        let weight = self.get_weight();
        let min_weight = weight * (0.5 + WEIGHT_TOLERANCE);
        let [lower, upper] = [0, 1].map(|side| match self.get_side_weight(1 - side) < min_weight {
            true => self.find_quantile(side, min_weight).0,
            false => self.find_quantile(1 - side, weight - min_weight).0,
        });
        lower.midpoint(upper)
    }
}
