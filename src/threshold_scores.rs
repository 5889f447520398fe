//! The gain of every threshold of one feature, for display. The split search skips most of them.

use fearless_simd::Level;

use crate::criterion::{
    Accumulator, AdditiveScorer, Criterion, MonotonicConstraint, NodeRows, NodeStats, RowBranch,
    RowScorer, ScorerVisitor, Slot, merge_stats, subtract_stats, with_criterion,
};
use crate::data::Dataset;
use crate::error::{Result, check_argument};
use crate::impurity::compute_entropy;
use crate::index::packed_row::{LABEL_BIT, PackedRow, ROW_SHIFT};
use crate::options::Options;
use crate::split::compute_threshold;
use crate::util::context::ExecutionContext;
use crate::util::memory::{self, Buffer};

pub struct ThresholdScore {
    pub threshold: f64,
    pub missing_branch: u32,
    /// The weighted mean impurity of the two branches.
    pub impurity: f64,
    pub gain: f64,
    pub split_info: f64,
}

/// The thresholds of `data`'s only column that satisfy the leaf size limits and its monotonic
/// direction, ascending.
pub fn score_thresholds(
    data: &Dataset,
    options: &Options,
    context: &ExecutionContext,
) -> Result<Vec<ThresholdScore>> {
    let column_count = data.columns.len();
    check_argument!(column_count == 1, "columns has {column_count} entries; pass one")?;
    let weighted_data = options.policy.apply_cost_factors(data)?;
    let data = weighted_data.as_ref().unwrap_or(data);
    let has_label_bit = data.target.get_class_count() == 2;
    let mut rows = memory::allocate_capacity(data.get_row_count())?;
    rows.extend((0..data.get_row_count()).filter(|&row| data.get_weight(row) > 0.0).map(|row| {
        let label_bit = u32::from(has_label_bit && data.target.get_value(row) == 1.0) * LABEL_BIT;
        (data.columns[0].values.get_value(row), (row as u32) << ROW_SHIFT | label_bit)
    }));
    rows.sort_unstable_by(|a, b| a.0.is_nan().cmp(&b.0.is_nan()).then(a.0.total_cmp(&b.0)));
    context.check_cancelled()?;
    let mut scores = memory::allocate_capacity(rows.len())?;
    with_criterion!(options.resolve_criterion(&data.target)?, C => {
        let (parent, all_rows) = (NodeStats::new_root_parent(&data.target), rows.iter().map(|row| row.1));
        let node = &C::compute_node_stats(data, all_rows, &parent, &mut Buffer::default())?;
        let tolerance = C::compute_tolerance(data, node, rows.len()).absolute;
        let scan = ThresholdScan { rows: &rows, node, options, tolerance, scores: &mut scores };
        C::visit_scorer(data, node, &mut Buffer::default(), Level::new(), scan)?;
    });
    Ok(scores)
}

struct ThresholdScan<'a> {
    /// Ascending by value, with missing values last.
    rows: &'a [(f64, PackedRow)],
    node: &'a NodeStats,
    options: &'a Options,
    tolerance: f64,
    scores: &'a mut Vec<ThresholdScore>,
}

impl ThresholdScan<'_> {
    fn is_allowed(&self, left_count: usize, left_weight: f64) -> bool {
        let min_weight = self.options.min_weight_fraction_leaf * self.node.weight;
        left_count.min(self.rows.len() - left_count) >= self.options.min_samples_leaf
            && left_weight.min(self.node.weight - left_weight) >= min_weight * (1.0 - 1e-12)
    }

    /// `get_values` returns the left and the right value.
    fn is_monotonic(&self, get_values: impl FnOnce() -> [f64; 2]) -> bool {
        let direction = self.options.policy.get_direction(0);
        let bounds = [f64::NEG_INFINITY, f64::INFINITY];
        MonotonicConstraint { direction, bounds }.allows_values(get_values)
    }

    /// `branches` has the gain and the left weight for each allowed branch of the missing values.
    fn append_score(&mut self, threshold: f64, branches: [Option<(f64, f64)>; 2]) {
        let (weight, has_missing) = (self.node.weight, self.rows[self.rows.len() - 1].0.is_nan());
        let missing_branch = match branches {
            [Some(left), Some(right)] if has_missing => {
                u32::from(left.0 <= right.0 + self.tolerance)
            }
            [Some(left), Some(_)] => u32::from(2.0 * left.1 <= weight),
            [left, _] => u32::from(left.is_none()),
        };
        if let Some((gain, left_weight)) = branches[missing_branch as usize] {
            let gain = if gain > self.tolerance { gain / weight } else { 0.0 };
            let impurity = self.node.unscale_cost((self.node.impurity - gain).max(0.0));
            let gain = self.node.unscale_cost(gain);
            let split_info = compute_entropy([left_weight, weight - left_weight].into_iter());
            self.scores.push(ThresholdScore {
                threshold,
                missing_branch,
                impurity,
                gain,
                split_info,
            });
        }
    }
}

impl ScorerVisitor for ThresholdScan<'_> {
    fn iter_rows(&self) -> impl NodeRows {
        self.rows.iter().map(|row| row.1)
    }

    fn visit_rows<S: RowScorer>(mut self, scorer: &S) -> Result<()> {
        let (present, missing) = self.rows.split_at(self.rows.partition_point(|r| !r.0.is_nan()));
        let mut buffers: [Buffer; 4] = Default::default();
        let branches = buffers.iter_mut().map(|buffer| scorer.create_branch(buffer));
        let mut branches = branches.collect::<Result<Vec<_>>>()?;
        // The two branches with the missing values on the left, and then with them on the right.
        let splits = branches.as_chunks_mut::<2>().0;
        splits.iter_mut().for_each(|[_, right]| right.add_all_rows());
        let [left, right] = &mut splits[0];
        let node_cost = right.compute_score().cost;
        missing.iter().for_each(|row| right.move_rows(&[row.1], left));
        for [(low, row), (high, _)] in present.array_windows() {
            splits.iter_mut().for_each(|[left, right]| right.move_rows(&[*row], left));
            if low < high {
                let branches = [&splits[0], &splits[1]].map(|[left, right]| {
                    let gain = node_cost - (left.compute_score() + right.compute_score()).cost;
                    let is_allowed = self.is_allowed(left.get_row_count(), left.get_weight())
                        && self.is_monotonic(|| [left, right].map(RowBranch::compute_value));
                    is_allowed.then_some((gain, left.get_weight()))
                });
                self.append_score(compute_threshold(*low, *high), branches);
            }
        }
        Ok(())
    }

    fn visit_additive<S: AdditiveScorer>(mut self, scorer: &S) -> Result<()> {
        let accumulator = scorer.get_accumulator();
        let sum_rows = |rows: &[(f64, PackedRow)]| -> Result<Vec<Slot<S>>> {
            let mut stats = memory::allocate_zeroed(accumulator.get_slot_count())?;
            rows.iter().for_each(|row| accumulator.add_rows(&mut stats, &[row.1]));
            Ok(stats)
        };
        let (present, missing) = self.rows.split_at(self.rows.partition_point(|r| !r.0.is_nan()));
        // The left statistics with the missing values on the left, and on the right.
        let mut lefts = [sum_rows(missing)?, sum_rows(&[])?];
        let mut total = sum_rows(present)?;
        merge_stats(&mut total, &lefts[0]);
        let mut right = sum_rows(&[])?;
        let node_cost = scorer.compute_score(&total).cost;
        for [(low, row), (high, _)] in present.array_windows() {
            lefts.iter_mut().for_each(|left| accumulator.add_rows(left, &[*row]));
            if low < high {
                let branches = lefts.each_ref().map(|left| {
                    let weight = accumulator.get_weight(left);
                    let gain = node_cost - scorer.compute_split_score(left, &total).cost;
                    right.copy_from_slice(&total);
                    subtract_stats(&mut right, left);
                    let is_ordered = self
                        .is_monotonic(|| [left, &right].map(|stats| scorer.compute_value(stats)));
                    let has_valid_means = self.node.positive_count == 0
                        || [left, &right]
                            .iter()
                            .all(|stats| accumulator.get_positive_count(stats) > 0);
                    let is_allowed = self.is_allowed(accumulator.get_row_count(left), weight);
                    (is_ordered && has_valid_means && is_allowed).then_some((gain, weight))
                });
                self.append_score(compute_threshold(*low, *high), branches);
            }
        }
        Ok(())
    }
}
