//! The costs, class weights and constraints under which a tree is grown, pruned and edited.

use std::sync::Arc;

use serde::Deserialize;

use super::Task;
use crate::data::{Dataset, Target};
use crate::error::{Error, Result, check_argument};
use crate::util::memory;

/// A cost matrix is dense, and a prediction reads all of it.
pub const MAX_COST_CLASSES: usize = 1_000;
const MAX_COST: f64 = 1e100;
/// The minimum ratio between two cost factors, so that no class has zero weight during growth.
const MIN_COST_FACTOR: f64 = 1e-9;

/// The default has no costs, weights or constraints.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DecisionPolicy {
    /// One factor for each class, or empty. The row weights of a `Dataset` already include them.
    pub class_weights: Vec<f64>,
    pub cost_matrix: Option<CostMatrix>,
    /// For each feature, 1 if the value must not fall as the feature rises, -1 if it must not rise,
    /// or 0. It may be empty. For two classes, the value is the probability of class 1.
    pub monotonic: Vec<i8>,
    /// The class whose rate is reported. It affects no prediction.
    pub positive_class: Option<u32>,
}

impl DecisionPolicy {
    /// The cost of predicting class `predicted` for a row of class `actual`.
    pub fn get_cost(&self, actual: u32, predicted: u32) -> f64 {
        match &self.cost_matrix {
            Some(matrix) => matrix.get_cost(actual, predicted),
            None => f64::from(actual != predicted),
        }
    }

    /// The factor by which each class's weights are multiplied during growth, if they differ.
    pub fn get_cost_factors(&self) -> Option<&[f64]> {
        self.cost_matrix.as_ref()?.factors.as_deref()
    }

    /// For two classes, the probability of class 1 above which it has the least expected cost.
    /// `None` if a correct prediction isn't cheaper than an error.
    pub fn find_cutoff(&self) -> Option<f64> {
        if self.cost_matrix.as_ref().is_some_and(|matrix| matrix.class_count != 2) {
            return None;
        }
        let [false_positive, false_negative] =
            [0, 1].map(|class| self.get_cost(class, 1 - class) - self.get_cost(class, class));
        (false_positive > 0.0 && false_negative > 0.0)
            .then(|| false_positive / (false_positive + false_negative))
    }

    /// The monotonic constraint on `feature`: 1, -1, or 0 for none.
    #[inline]
    pub fn get_direction(&self, feature: usize) -> i8 {
        self.monotonic.get(feature).copied().unwrap_or(0)
    }

    pub fn is_monotonic(&self) -> bool {
        self.monotonic.iter().any(|&direction| direction != 0)
    }

    /// Validates the policy for `data`, and returns the rows to grow on if they differ from `data`:
    /// those whose weights include the cost factors.
    pub fn apply_cost_factors<'a>(&self, data: &Dataset<'a>) -> Result<Option<Dataset<'a>>> {
        self.validate_for(Task::new(data.target.get_class_count()), data.columns.len())?;
        let (Some(factors), Target::Classes { labels, .. }) =
            (self.get_cost_factors(), data.target)
        else {
            return Ok(None);
        };
        let weights = memory::collect_vec(labels.iter().enumerate().map(|(row, &label)| {
            data.get_weight(row) * data.weight_unit * factors[usize::from(label)]
        }))?;
        Dataset::new(data.columns, data.target, Some(&weights)).map(Some)
    }

    /// Checks that the policy applies to a tree of this `task` and `feature_count`.
    pub fn validate_for(&self, task: Task, feature_count: usize) -> Result<()> {
        let Self { class_weights, cost_matrix, monotonic, positive_class } = self;
        let class_count = task.get_class_count();
        check_argument!(
            [0, class_count].contains(&class_weights.len())
                && class_weights.iter().all(|weight| (0.0..=f64::MAX).contains(weight)),
            "class_weights is invalid; give a finite weight of 0 or more for each of {class_count} \
             classes"
        )?;
        let cost_class_count = cost_matrix.as_ref().map_or(class_count, |costs| costs.class_count);
        check_argument!(
            cost_class_count == class_count,
            "cost_matrix has {cost_class_count} classes, but the target has {class_count}"
        )?;
        check_argument!(
            [0, feature_count].contains(&monotonic.len())
                && monotonic.iter().all(|direction| (-1..=1).contains(direction)),
            "monotonic is invalid; give -1, 0 or 1 for each of {feature_count} features"
        )?;
        check_argument!(
            class_count <= 2 || !self.is_monotonic(),
            "monotonic requires regression or two classes, but the target has {class_count}"
        )?;
        positive_class.map_or(Ok(()), |class| {
            check_argument!(
                (class as usize) < class_count,
                "positive_class is {class}; use an index below {class_count}"
            )
        })
    }
}

/// The actual class, the predicted class and the cost.
type CostEntry = (u32, u32, f64);

/// The cost of each pair of an actual and a predicted class.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "(usize, Vec<CostEntry>)")]
pub struct CostMatrix {
    class_count: usize,
    /// Indexed by actual class, then predicted class.
    costs: Arc<Vec<f64>>,
    factors: Option<Vec<f64>>,
}

impl TryFrom<(usize, Vec<CostEntry>)> for CostMatrix {
    type Error = Error;

    fn try_from((class_count, entries): (usize, Vec<CostEntry>)) -> Result<Self> {
        Self::new(class_count, &entries)
    }
}

impl CostMatrix {
    /// `entries` are `(actual, predicted, cost)`. An unlisted error costs 1, and an unlisted
    /// correct prediction 0.
    pub fn new(class_count: usize, entries: &[CostEntry]) -> Result<Self> {
        check_argument!(
            (1..=MAX_COST_CLASSES).contains(&class_count),
            "cost_matrix requires 1 to {MAX_COST_CLASSES} classes, but the target has {class_count}"
        )?;
        let is_error = |index| f64::from(index / class_count != index % class_count);
        let mut costs = memory::collect_vec((0..class_count * class_count).map(is_error))?;
        for &(actual, predicted, cost) in entries {
            check_argument!(
                (actual.max(predicted) as usize) < class_count && (0.0..=MAX_COST).contains(&cost),
                "cost_matrix has the entry ({actual}, {predicted}, {cost:?}); use class indices \
                 below {class_count} and a cost from 0 to {MAX_COST:e}"
            )?;
            costs[actual as usize * class_count + predicted as usize] = cost;
        }
        let factors = compute_cost_factors(&costs, class_count);
        Ok(Self { class_count, costs: Arc::new(costs), factors })
    }

    #[inline]
    pub fn get_cost(&self, actual: u32, predicted: u32) -> f64 {
        self.costs[actual as usize * self.class_count + predicted as usize]
    }

    /// The entries from which `new` rebuilds this matrix: those that differ from the default.
    pub fn list_entries(&self) -> Vec<CostEntry> {
        let classes = 0..self.class_count as u32;
        let pairs = classes.clone().flat_map(|actual| classes.clone().map(move |k| (actual, k)));
        let entries = pairs.map(|(actual, k)| (actual, k, self.get_cost(actual, k)));
        entries
            .filter(|&(actual, predicted, cost)| cost != f64::from(actual != predicted))
            .collect()
    }
}

/// CART's altered priors: each class's total regret over all predictions. `None` if all are equal.
///
/// A factor has 24 significant bits, so its product with a row count is exact and can be undone.
fn compute_cost_factors(costs: &[f64], class_count: usize) -> Option<Vec<f64>> {
    let sum_regrets = |row: &[f64]| {
        let min_cost = row.iter().copied().fold(f64::INFINITY, f64::min);
        row.iter().map(|cost| cost - min_cost).sum()
    };
    let regrets: Vec<f64> = costs.chunks(class_count).map(sum_regrets).collect();
    let max_regret = regrets.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let unit = max_regret.log2().floor().exp2();
    let round_factor = |regret: &f64| f64::from((regret / unit).max(MIN_COST_FACTOR) as f32);
    let factors: Vec<f64> = regrets.iter().map(round_factor).collect();
    factors.iter().any(|&factor| factor != factors[0]).then_some(factors)
}
