//! The properties of a whole tree, and the mapping from a node's value to its prediction.

use super::DecisionPolicy;
use crate::impurity::CriterionKind;
use crate::util::float::{WEIGHT_TOLERANCE, find_max_weight_index};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Classification { class_count: usize },
    Regression,
}

impl Task {
    /// A `class_count` of zero means regression, as in the model file.
    pub fn new(class_count: usize) -> Self {
        if class_count == 0 { Self::Regression } else { Self::Classification { class_count } }
    }

    /// Zero for regression.
    pub fn get_class_count(self) -> usize {
        match self {
            Self::Classification { class_count } => class_count,
            Self::Regression => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub task: Task,
    pub criterion: CriterionKind,
    pub feature_count: usize,
    /// The shrinkage of node values toward their ancestors' values, in units of weight.
    pub smoothing: f64,
    /// Whether smoothing is limited, so that a node's value can't contradict its own rows.
    pub bounded_smoothing: bool,
    pub policy: DecisionPolicy,
}

impl Header {
    /// The header of an unsmoothed tree with the default policy.
    pub fn new(task: Task, criterion: CriterionKind, feature_count: usize) -> Self {
        let policy = DecisionPolicy::default();
        Self { task, criterion, feature_count, smoothing: 0.0, bounded_smoothing: false, policy }
    }

    /// The prediction of a node, a class index or a number, given the node's value.
    ///
    /// For classification, `value` has `(class, weight)` pairs on any scale. The result is the
    /// class of least expected cost, the lowest on a tie. Without a cost matrix that is the class of
    /// maximum weight, the earliest pair's on a tie. For regression `value` is `[(0, number)]`.
    #[inline]
    pub fn predict(&self, mut value: impl Iterator<Item = (u32, f64)> + Clone) -> f64 {
        match (self.task, &self.policy.cost_matrix) {
            (Task::Regression, _) => value.next().map_or(0.0, |(_, number)| number),
            (Task::Classification { class_count }, Some(matrix)) => {
                let compute_cost = |predicted| {
                    let pairs = value.clone();
                    pairs.map(|(actual, w)| w * matrix.get_cost(actual, predicted)).sum::<f64>()
                };
                find_min_cost_index((0..class_count as u32).map(compute_cost)) as f64
            }
            (Task::Classification { .. }, None) => {
                let index = find_max_weight_index(value.clone().map(|(_, weight)| weight));
                value.nth(index).map_or(0.0, |(class, _)| class.into())
            }
        }
    }
}

/// The index of the minimum cost. Of costs within `WEIGHT_TOLERANCE`, the first is returned.
fn find_min_cost_index(costs: impl Iterator<Item = f64>) -> usize {
    let select_lower = |best: (usize, f64), next: (usize, f64)| {
        if next.1 < best.1 * (1.0 - WEIGHT_TOLERANCE) { next } else { best }
    };
    costs.enumerate().reduce(select_lower).map_or(0, |best| best.0)
}
