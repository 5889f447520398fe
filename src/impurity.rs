//! The names of the criteria, and the reference formulas of impurity.

use std::f64::consts::LOG2_E;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::error::{Result, check_argument};

macro_rules! define_criterion_kinds {
    (classification: $($classification:ident = $formula:ident),*; regression: $($regression:ident = $loss:ident),*;) => {
        /// Names an implementation of `Criterion`, in options and in model files.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum CriterionKind {
            $($classification,)*
            $($regression,)*
        }

        impl CriterionKind {
            pub const ALL: &[Self] = &[$(Self::$classification,)* $(Self::$regression,)*];

            pub fn is_regression(self) -> bool {
                [$(Self::$regression),*].contains(&self)
            }

            /// The impurity of a node with these class weights. Zero for a regression criterion.
            pub fn compute_class_impurity(self, weights: impl ClassWeights) -> f64 {
                match self {
                    $(Self::$classification => $formula(weights),)*
                    $(Self::$regression => 0.0,)*
                }
            }

            /// The loss of predicting a number for one row. A node's impurity is the mean loss of
            /// its own value. For a classification criterion, it is 1 if the classes differ.
            #[inline]
            pub fn compute_loss(self, target: f64, prediction: f64) -> f64 {
                match self {
                    $(Self::$classification => f64::from(target != prediction),)*
                    $(Self::$regression => $loss(target, prediction),)*
                }
            }
        }
    };
}
define_criterion_kinds! {
    classification: Gini = compute_gini, Entropy = compute_entropy, GainRatio = compute_entropy,
        Misclassification = compute_misclassification_error;
    regression: SquaredError = compute_squared_error, Poisson = compute_poisson_loss,
        AbsoluteError = compute_absolute_error;
}

impl CriterionKind {
    /// The value of the `criterion` option.
    pub fn get_name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }

    /// Whether targets are non-negative, and each child of a split must have a positive one.
    pub fn requires_positive_mean(self) -> bool {
        self == Self::Poisson
    }

    /// Checks that the loss is defined for each of `targets`.
    pub fn validate_targets(self, targets: &[f64]) -> Result<()> {
        let targets = if self.requires_positive_mean() { targets } else { &[] };
        let negative = targets.iter().find(|&&target| target < 0.0);
        check_argument!(
            negative.is_none(),
            "Some values of y are negative, such as {}, but the Poisson deviance of \
             criterion=\"poisson\" requires y >= 0. Correct them, or use criterion=\"squared_error\".",
            negative.unwrap_or(&0.0)
        )
    }
}

/// The class weights of a node. A node with no weight has zero impurity.
pub trait ClassWeights: Iterator<Item = f64> + Clone {}
impl<I: Iterator<Item = f64> + Clone> ClassWeights for I {}

/// Each class's proportion, and one minus that. Near a proportion of 1, the complement is the sum of
/// the other classes, since the subtraction would lose its precision.
fn iter_proportions(weights: impl ClassWeights) -> impl Iterator<Item = (f64, f64)> {
    let total: f64 = weights.clone().sum();
    weights.clone().filter(|&weight| weight > 0.0).map(move |weight| {
        let proportion = weight / total;
        let sum_others = || weights.clone().filter(|&other| other < weight).fold(0.0, |a, b| a + b);
        (proportion, if proportion > NEARLY_ONE { sum_others() / total } else { 1.0 - proportion })
    })
}

const NEARLY_ONE: f64 = 0.999;

pub fn compute_gini(weights: impl ClassWeights) -> f64 {
    iter_proportions(weights).fold(0.0, |sum, (p, complement)| sum + p * complement)
}

/// In bits.
pub fn compute_entropy(weights: impl ClassWeights) -> f64 {
    iter_proportions(weights).fold(0.0, |sum, (p, complement)| {
        sum - if p > NEARLY_ONE { p * (-complement).ln_1p() * LOG2_E } else { x_log_x(p) }
    })
}

pub fn compute_misclassification_error(weights: impl ClassWeights) -> f64 {
    iter_proportions(weights).map(|(_, complement)| complement).reduce(f64::min).unwrap_or(0.0)
}

pub fn compute_squared_error(target: f64, prediction: f64) -> f64 {
    (target - prediction).powi(2)
}

pub fn compute_absolute_error(target: f64, prediction: f64) -> f64 {
    (target - prediction).abs()
}

/// Half the Poisson deviance. A prediction of zero is raised, so that the loss is finite.
#[inline]
pub fn compute_poisson_loss(target: f64, prediction: f64) -> f64 {
    let prediction = prediction.max(target * 1e-150);
    if target == 0.0 || prediction == 0.0 {
        return prediction;
    }
    let deviation = ((target - prediction) / prediction).max((-1.0f64).next_up());
    prediction * compute_relative_deviance(deviation).0
}

/// `(1 + x) ln(1 + x) - x` and its derivative, for `x` above -1. Near zero the formula cancels, so it
/// is replaced by the series of `ln(1 + x) = 2 atanh(x / (2 + x))`.
#[inline(always)]
pub(crate) fn compute_relative_deviance(x: f64) -> (f64, f64) {
    if x.abs() > 0.125 {
        let log = (1.0 + x).ln();
        return ((1.0 + x) * log - x, log);
    }
    let ratio = x / (2.0 + x);
    let coefficients = [1.0 / 13.0, 1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0];
    let tail = 2.0 * ratio * coefficients.iter().fold(0.0, |sum, c| (sum + c) * (ratio * ratio));
    (x * ratio + (1.0 + x) * tail, 2.0 * ratio + tail)
}

/// `x log2 x`. Weight times entropy is this function of the total, minus its sum over the classes.
#[inline]
pub(crate) fn x_log_x(x: f64) -> f64 {
    if x > 0.0 { x * x.log2() } else { 0.0 }
}

/// `x_log_x` of integers, with a lookup table for the small ones.
#[derive(Clone, Copy)]
pub(crate) struct LogTable(&'static [f64]);

impl Default for LogTable {
    fn default() -> Self {
        static TABLE: LazyLock<Vec<f64>> =
            LazyLock::new(|| (0..1 << 16).map(|count| x_log_x(count.into())).collect());
        Self(&TABLE)
    }
}

impl LogTable {
    #[inline]
    pub fn get_term(self, count: u32) -> f64 {
        self.0.get(count as usize).copied().unwrap_or_else(|| x_log_x(count.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uniform_and_pure_nodes_have_textbook_impurities() {
        let (uniform, pure) = ([4.0; 4].into_iter(), [9.0, 0.0].into_iter());
        assert_eq!(compute_entropy(uniform.clone()), 2.0);
        assert_eq!(compute_gini(uniform.clone()), 0.75);
        assert_eq!(compute_misclassification_error(uniform), 0.75);
        assert_eq!(compute_entropy(pure.clone()), 0.0);
        assert_eq!(compute_gini(pure.clone()), 0.0);
        assert_eq!(compute_misclassification_error(pure), 0.0);
    }
}
