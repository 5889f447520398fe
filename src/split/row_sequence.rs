//! `ValueSequence` and `BinSequence` for a `RowScorer`, which move rows between two branches.

use std::ops::Range;

use super::constraints::BranchSize;
use super::node_search::NodeSearch;
use super::row_groups::{Coordinates, RowGroups};
use super::sequence::{BinSequence, Branch, ValueSequence};
use crate::criterion::{BestThreshold, RowBranch, RowScorer, Score, SplitPosition};
use crate::error::Result;
use crate::index::PackedRow;
use crate::util::memory::Buffer;

/// A branch with less than this fraction of the node's rows is emptied row by row.
const MAX_REMOVED_FRACTION: usize = 32;
const GROUPS_PER_CANCELLATION_CHECK: usize = 1 << 14;

pub struct RowSequence<'a, S: RowScorer + 'a> {
    search: &'a NodeSearch<'a>,
    scorer: &'a S,
    groups: &'a RowGroups<'a>,
    /// The subset of `BinSequence`, or the rows that a scan has passed.
    subset: S::Branch<'a>,
    complement: S::Branch<'a>,
    /// `complement` has exactly the missing values, so that a multi-way split adds them only once.
    holds_missing: bool,
}

#[inline(always)]
fn get_size(branch: &impl RowBranch) -> BranchSize {
    BranchSize { row_count: branch.get_row_count(), weight: branch.get_weight(), positive_count: 0 }
}

fn describe_branch(branch: &impl RowBranch) -> Branch {
    Branch { score: branch.compute_score(), size: get_size(branch), value: branch.compute_value() }
}

impl<'a, S: RowScorer> RowSequence<'a, S> {
    #[inline]
    pub fn new(
        search: &'a NodeSearch<'a>,
        scorer: &'a S,
        groups: &'a RowGroups<'a>,
        [subset, complement]: &'a mut [Buffer; 2],
    ) -> Result<Self> {
        let (subset, complement) =
            (scorer.create_branch(subset)?, scorer.create_branch(complement)?);
        Ok(Self { search, scorer, groups, subset, complement, holds_missing: false })
    }

    fn get_missing_rows(&self, includes_missing: bool) -> &'a [PackedRow] {
        if includes_missing { self.groups.get_missing_rows() } else { &[] }
    }

    fn find_implicit_group(&self, range: &Range<usize>) -> Option<usize> {
        self.groups.implicit_group.filter(|group| range.contains(group))
    }

    fn has_few_rows(&self, rows: &[PackedRow]) -> bool {
        rows.len() < self.search.size.row_count / MAX_REMOVED_FRACTION
    }

    /// Empties `subset`, and sets `complement` to the rows of `range`.
    #[inline(never)]
    fn load_range(&mut self, range: Range<usize>, includes_missing: bool) {
        let groups = self.groups;
        self.subset.remove_all_rows();
        self.holds_missing = false;
        if range.len() == groups.len() || self.find_implicit_group(&range).is_some() {
            self.complement.add_all_rows();
            let end = groups.len() + usize::from(!includes_missing);
            for excluded in [0..range.start, range.end..end] {
                self.complement.remove_rows(groups.get_rows(excluded));
            }
        } else {
            self.complement.remove_all_rows();
            for rows in [groups.get_rows(range), self.get_missing_rows(includes_missing)] {
                self.complement.add_rows(rows);
            }
        }
    }

    #[inline(never)]
    fn move_rows(&mut self, rows: &[PackedRow], is_added: bool) {
        let (subset, complement) = (&mut self.subset, &mut self.complement);
        let (source, destination) =
            if is_added { (complement, subset) } else { (subset, complement) };
        source.move_rows(rows, destination);
    }

    /// Adds the tiebreak of `RowScorer::BALANCES_ZERO_GAIN` to the score of the current split.
    #[inline(always)]
    fn add_tiebreak(&self, score: Score) -> Score {
        if S::BALANCES_ZERO_GAIN && self.search.compute_gain(Score::default(), score) == 0.0 {
            return score.with_tiebreak(-self.subset.get_weight() * self.complement.get_weight());
        }
        score
    }

    /// Moves each of `groups` to `subset`, which is the right branch if `IS_RIGHT`, and evaluates the
    /// threshold after it. `origin` is the group from which positions count.
    #[inline(always)]
    fn scan_groups<const IS_RIGHT: bool>(
        &mut self,
        (groups, origin): (Range<usize>, usize),
        is_missing_left: bool,
        best: &mut BestThreshold,
    ) -> Result<()> {
        let mut max_cost = best.get_max_cost();
        for step in 0..groups.len() {
            if (step + 1).is_multiple_of(GROUPS_PER_CANCELLATION_CHECK) {
                self.search.context.check_cancelled()?;
            }
            let group = if IS_RIGHT { groups.end - 1 - step } else { groups.start + step };
            self.complement.move_rows(self.groups.get_rows(group..group + 1), &mut self.subset);
            let score = self.subset.compute_score() + self.complement.compute_score();
            if score.cost > max_cost {
                continue;
            }
            let (score, left_len) =
                (self.add_tiebreak(score), group - origin + usize::from(!IS_RIGHT));
            let position = SplitPosition { left_len, is_missing_left };
            let (subset, complement) = (&self.subset, &self.complement);
            let branches = if IS_RIGHT { [complement, subset] } else { [subset, complement] };
            if best.is_improved_by(position, score)
                && branches
                    .iter()
                    .all(|&branch| self.search.constraints.allows_branch(get_size(branch)))
                && best.monotonic.allows_values(|| branches.map(RowBranch::compute_value))
            {
                best.set_best(position, score);
                max_cost = best.get_max_cost();
            }
        }
        Ok(())
    }
}

impl<S: RowScorer> ValueSequence for RowSequence<'_, S> {
    fn len(&self) -> usize {
        self.groups.len()
    }

    fn get_distinct_count(&self) -> usize {
        self.groups.distinct_count
    }

    fn get_value(&self, item: usize) -> f64 {
        self.groups.get_value(item)
    }

    fn get_neighbors(&self, left_len: usize) -> [u32; 2] {
        self.groups.get_neighbors(left_len)
    }

    fn has_missing(&self) -> bool {
        !self.groups.get_missing_rows().is_empty()
    }

    #[inline(never)]
    fn evaluate_branch(&mut self, range: Range<usize>, includes_missing: bool) -> Branch {
        let (rows, includes_missing) =
            (self.groups.get_rows(range.clone()), includes_missing && self.has_missing());
        if self.find_implicit_group(&range).is_some() {
            self.load_range(range, includes_missing);
            return describe_branch(&self.complement);
        }
        if includes_missing && !self.holds_missing {
            self.load_range(0..0, true);
            self.holds_missing = true;
        }
        self.subset.remove_all_rows();
        let removes_rows = includes_missing || self.has_few_rows(rows);
        let branch = if includes_missing { &mut self.complement } else { &mut self.subset };
        branch.add_rows(rows);
        let description = describe_branch(branch);
        branch.remove_rows(if removes_rows { rows } else { &[] });
        description
    }

    fn evaluate_missing_split(&mut self) -> (Score, BranchSize) {
        self.clear_subset();
        self.move_rows(self.groups.get_missing_rows(), true);
        (self.subset.compute_score() + self.complement.compute_score(), get_size(&self.subset))
    }

    /// Scans from both ends toward one group that never moves: the implicit group, or else the last.
    #[inline(never)]
    fn scan_thresholds(
        &mut self,
        range: Range<usize>,
        includes_missing: bool,
        best: &mut BestThreshold,
    ) -> Result<()> {
        let (implicit_group, missing) =
            (self.find_implicit_group(&range), self.get_missing_rows(includes_missing));
        let (start, pivot, end) = (range.start, implicit_group.unwrap_or(range.end - 1), range.end);
        for is_missing_left in [false, true].into_iter().take(1 + usize::from(!missing.is_empty()))
        {
            if start < pivot {
                self.load_range(start..end, includes_missing);
                self.move_rows(if is_missing_left { missing } else { &[] }, true);
                self.scan_groups::<false>((start..pivot, start), is_missing_left, best)?;
            }
            if pivot + 1 < end {
                self.load_range(start..end, includes_missing);
                self.move_rows(if is_missing_left { &[] } else { missing }, true);
                self.scan_groups::<true>((pivot + 1..end, start), is_missing_left, best)?;
            }
        }
        if implicit_group.is_none()
            && missing.is_empty()
            && self.has_few_rows(self.groups.get_rows(range))
        {
            self.subset.remove_rows(self.groups.get_rows(start..pivot));
            self.complement.remove_rows(self.groups.get_rows(pivot..end));
        }
        Ok(())
    }
}

impl<S: RowScorer> BinSequence for RowSequence<'_, S> {
    const IS_EXACT: bool = true;

    fn get_bins(&self) -> &[u32] {
        match self.groups.coordinates {
            Coordinates::Bins { bins, .. } => bins,
            Coordinates::Positions(_) => unreachable!("a presorted column is continuous"),
        }
    }

    fn clear_subset(&mut self) {
        self.load_range(0..self.len(), true);
    }

    fn move_group(&mut self, group: usize, is_added: bool) {
        self.move_rows(self.groups.get_rows(group..group + 1), is_added);
    }

    fn compute_subset_score(&self) -> Score {
        self.add_tiebreak(self.subset.compute_score() + self.complement.compute_score())
    }

    fn compute_subset_cost(&self) -> f64 {
        self.subset.compute_score().cost
    }

    fn get_subset_size(&self) -> BranchSize {
        get_size(&self.subset)
    }

    fn get_order_count(&self) -> usize {
        self.scorer.get_order_count()
    }

    fn compute_order_key(&mut self, group: usize, order_index: usize) -> f64 {
        self.subset.remove_all_rows();
        self.scorer.compute_order_key(
            self.groups.get_rows(group..group + 1),
            order_index,
            &mut self.subset,
        )
    }
}
