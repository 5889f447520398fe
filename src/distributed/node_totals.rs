//! The statistics of a node's rows in some partitions. The criterion computes and merges them.

use serde::{Deserialize, Serialize};

use crate::criterion::{Criterion, NodeStats, with_criterion};
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::index::packed_row::pack_row;
use crate::util::memory::Buffer;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NodeTotals {
    pub row_count: usize,
    /// By class, the row count and the weight. Empty for regression, or if there are no rows.
    classes: Vec<(u32, f64)>,
    weight: f64,
    /// In the scale of `scale_exponent`, as in `NodeStats`.
    cost: f64,
    scale_exponent: i16,
    value: f64,
    is_pure: bool,
}

impl NodeTotals {
    pub fn from_rows(data: &Dataset, rows: &[u32], criterion: CriterionKind) -> Result<Self> {
        if rows.is_empty() {
            return Ok(Self::default());
        }
        let parent = NodeStats::new_root_parent(&data.target);
        let stats = compute_stats(data, rows.iter().copied(), &parent, criterion)?;
        let mut classes = vec![(0, 0.0); data.target.get_class_count()];
        for count in &stats.classes {
            classes[count.class as usize] = (count.row_count, count.weight);
        }
        let (cost, NodeStats { weight, value, is_pure, scale_exponent, .. }) =
            (stats.get_cost(), stats);
        Ok(Self { row_count: rows.len(), classes, weight, cost, scale_exponent, value, is_pure })
    }

    /// The totals of unweighted rows with these counts, by class.
    pub fn from_class_counts(counts: &[f64]) -> Self {
        let classes = counts.iter().map(|&count| (count as u32, count)).collect();
        Self { row_count: counts.iter().sum::<f64>() as usize, classes, ..Self::default() }
    }

    /// For regression, the cost of a union is the costs of its parts plus that of their means.
    pub fn merge_totals(&mut self, other: &Self, criterion: CriterionKind) -> Result<()> {
        if self.row_count == 0 || other.row_count == 0 {
            if self.row_count == 0 {
                self.clone_from(other);
            }
            return Ok(());
        }
        self.row_count += other.row_count;
        for (total, other) in self.classes.iter_mut().zip(&other.classes) {
            *total = (total.0 + other.0, total.1 + other.1);
        }
        if self.classes.is_empty() {
            let (values, weights) = ([self.value, other.value], vec![self.weight, other.weight]);
            let data = Dataset::from_labels(Target::Numbers(&values), Some(weights));
            let means = compute_stats(&data, 0..2, &NodeStats::default(), criterion)?;
            let mut terms =
                vec![(self.cost, self.scale_exponent), (other.cost, other.scale_exponent)];
            terms.push((means.get_cost(), means.scale_exponent));
            terms.retain(|term| term.0 > 0.0);
            self.scale_exponent = terms.iter().map(|term| term.1).min().unwrap_or(0);
            let get_factor = |exponent: i16| 4f64.powi((self.scale_exponent - exponent).into());
            self.cost = terms.iter().fold(0.0, |sum, term| sum + term.0 * get_factor(term.1));
            self.is_pure &= other.is_pure && means.is_pure;
            (self.weight, self.value) = (means.weight, means.value);
        }
        Ok(())
    }

    /// The result of `Criterion::compute_node_stats` on all the rows.
    pub fn to_node_stats(&self, parent: &NodeStats, criterion: CriterionKind) -> Result<NodeStats> {
        if self.row_count == 0 {
            return Ok(NodeStats::new_empty(parent));
        }
        let Self { weight, value, is_pure, scale_exponent, .. } = *self;
        if self.classes.is_empty() {
            let impurity = self.cost / weight;
            return Ok(NodeStats {
                weight,
                impurity,
                scale_exponent,
                value,
                is_pure,
                ..NodeStats::default()
            });
        }
        // One row stands for each class.
        let count = self.classes.len();
        let labels: Vec<u16> = (0..count as u16).collect();
        let weights = self.classes.iter().map(|total| total.1).collect();
        let data = Dataset::from_labels(Target::Classes { labels: &labels, count }, Some(weights));
        let rows = (0..count as u32).filter(|&class| self.classes[class as usize].0 > 0);
        let mut stats = compute_stats(&data, rows, parent, criterion)?;
        stats.classes.iter_mut().for_each(|c| c.row_count = self.classes[c.class as usize].0);
        Ok(stats)
    }
}

fn compute_stats(
    data: &Dataset,
    rows: impl Iterator<Item = u32> + Clone,
    parent: &NodeStats,
    criterion: CriterionKind,
) -> Result<NodeStats> {
    let rows = rows.map(|row| pack_row(row as usize, &data.target));
    with_criterion!(criterion, C => C::compute_node_stats(data, rows, parent, &mut Buffer::default()))
}
