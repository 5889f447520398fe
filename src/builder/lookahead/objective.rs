//! The cost that the search minimizes, for a leaf and for one row.

use crate::builder::OpenNode;
use crate::criterion::{Criterion, NodeStats, with_criterion};
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::tree::ClassCount;
use crate::util::memory;

/// The cost under `criterion`, plus `proxy_weight` times the cost under `proxy`.
#[derive(Clone, Copy)]
pub struct Objective {
    pub criterion: CriterionKind,
    /// The criterion for a split whose children will be split again. It differs only from
    /// misclassification error, under which most such splits have zero gain.
    pub proxy: CriterionKind,
    proxy_weight: f64,
}

impl Objective {
    pub fn new(criterion: CriterionKind, includes_error_rate: bool, row_count: usize) -> Self {
        let (criterion, proxy, proxy_weight) = match criterion {
            CriterionKind::GainRatio => {
                return Self::new(CriterionKind::Entropy, includes_error_rate, row_count);
            }
            // Gini only breaks ties: its weighted total is less than the cost of one row.
            CriterionKind::Misclassification => {
                (criterion, CriterionKind::Gini, 1.0 / row_count as f64)
            }
            _ if includes_error_rate => (CriterionKind::Misclassification, criterion, 1.0),
            _ => (criterion, criterion, 0.0),
        };
        Self { criterion, proxy, proxy_weight }
    }

    /// The criteria whose best split can have the least cost. A mere tiebreak is not one.
    pub fn list_criteria(&self) -> impl Iterator<Item = CriterionKind> {
        [self.criterion].into_iter().chain((self.proxy_weight >= 1.0).then_some(self.proxy))
    }

    /// The cost of `node`, which has `rows`, as a leaf.
    pub fn compute_leaf_cost(
        &self,
        node: &OpenNode,
        data: &Dataset,
        rows: &[PackedRow],
    ) -> Result<f64> {
        if find_clamped_value(node).is_some() {
            let losses = self.compute_row_losses(node, data.target, rows)?;
            let weights = rows.iter().map(|&row| data.get_weight(get_row_index(row)));
            return Ok(losses.iter().zip(weights).map(|(loss, weight)| loss * weight).sum());
        }
        let mut cost = node.stats.unscale_cost(node.stats.get_cost());
        if self.proxy_weight > 0.0 {
            cost += self.proxy_weight * convert_stats(node.stats.clone(), self.proxy).get_cost();
        }
        Ok(cost)
    }

    /// The loss, for unit weight, that each of `rows` would have in `leaf`.
    pub fn compute_row_losses(
        &self,
        leaf: &OpenNode,
        target: Target,
        rows: &[PackedRow],
    ) -> Result<Vec<f64>> {
        let (rows, clamped) =
            (rows.iter().map(|&row| get_row_index(row)), find_clamped_value(leaf));
        let mut stats = leaf.stats.clone();
        let Target::Classes { labels, count } = target else {
            let (numbers, value) = (target.get_numbers(), clamped.unwrap_or(stats.value));
            return memory::collect_vec(
                rows.map(|row| self.criterion.compute_loss(numbers[row], value)),
            );
        };
        if let Some(probability) = clamped {
            let weights = [1.0 - probability, probability].map(|fraction| fraction * stats.weight);
            let counts = (0..).zip(weights).map(|(class, weight)| ClassCount {
                class,
                weight,
                row_count: 0,
            });
            (stats.classes, stats.value) = (counts.collect(), f64::from(probability > 0.5));
        }
        let terms = [(self.criterion, 1.0), (self.proxy, self.proxy_weight)]
            .map(|(kind, factor)| (kind, factor, convert_stats(stats.clone(), kind)));
        let compute_loss = |class: f64, weight: f64| -> f64 {
            let losses = terms.iter().map(|(kind, factor, stats)| {
                let loss = with_criterion!(*kind, C => C::compute_class_loss(stats, class, weight / stats.weight));
factor * loss.unwrap_or(0.0)
            });
            losses.sum()
        };
        let mut losses = vec![compute_loss(f64::NAN, 0.0); count];
        for count in &stats.classes {
            losses[count.class as usize] = compute_loss(count.class.into(), count.weight);
        }
        memory::collect_vec(rows.map(|row| losses[usize::from(labels[row])]))
    }
}

/// `stats` with the impurity of `criterion`, if that is for classification.
pub fn convert_stats(stats: NodeStats, criterion: CriterionKind) -> NodeStats {
    if criterion.is_regression() {
        return stats;
    }
    let weights = stats.classes.iter().map(|count| count.weight);
    NodeStats { impurity: criterion.compute_class_impurity(weights), ..stats }
}

/// The value that `node` predicts, if monotonic constraints make it differ from its own.
fn find_clamped_value(node: &OpenNode) -> Option<f64> {
    let ([low, high], value) = (node.value_bounds, node.stats.compute_monotonic_value());
    (value < low || value > high).then(|| value.clamp(low, high))
}
