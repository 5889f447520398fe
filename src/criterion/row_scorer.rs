//! The interface of a criterion that scores a branch from its rows, and not from additive statistics.

use super::score::Score;
use crate::error::Result;
use crate::index::PackedRow;
use crate::util::memory::Buffer;

/// Scores the splits of one node.
pub trait RowScorer: Sync {
    type Branch<'a>: RowBranch
    where
        Self: 'a;

    /// Of binary splits with zero gain, the most balanced wins. Otherwise a criterion with many such
    /// splits would separate one row at each level. It requires that a cost is a negated gain.
    const BALANCES_ZERO_GAIN: bool = false;

    /// A branch with no rows.
    fn create_branch<'a>(&'a self, buffer: &'a mut Buffer) -> Result<Self::Branch<'a>>;

    /// See `AdditiveScorer::get_order_count`.
    fn get_order_count(&self) -> usize;

    /// The sort key of the category that has `rows`. `scratch` is empty on entry and on return.
    fn compute_order_key(
        &self,
        rows: &[PackedRow],
        order_index: usize,
        scratch: &mut Self::Branch<'_>,
    ) -> f64;
}

/// A mutable subset of a node's rows. Adding or removing a row takes at most logarithmic time, and
/// the rounding error of the score is independent of the rows that were removed.
pub trait RowBranch {
    fn add_row(&mut self, row: PackedRow);
    fn remove_row(&mut self, row: PackedRow);
    /// Takes constant time if the branch is empty.
    fn remove_all_rows(&mut self);
    /// Sets the branch to all the rows of the node.
    fn add_all_rows(&mut self);

    fn get_row_count(&self) -> usize;
    fn get_weight(&self) -> f64;
    /// See `AdditiveScorer::compute_score`.
    fn compute_score(&self) -> Score;
    /// See `AdditiveScorer::compute_value`.
    fn compute_value(&self) -> f64;

    #[inline(always)]
    fn add_rows(&mut self, rows: &[PackedRow]) {
        rows.iter().for_each(|&row| self.add_row(row));
    }

    #[inline(always)]
    fn remove_rows(&mut self, rows: &[PackedRow]) {
        rows.iter().for_each(|&row| self.remove_row(row));
    }

    /// Moves `rows` from this branch to `destination`.
    #[inline(always)]
    fn move_rows(&mut self, rows: &[PackedRow], destination: &mut Self) {
        for &row in rows {
            self.remove_row(row);
            destination.add_row(row);
        }
    }
}
