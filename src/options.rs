//! The options of a fit. `python/hunt_rs/_options.py` validates them for Python users.

use serde::Deserialize;

use crate::data::Target;
use crate::error::{Result, check_argument};
use crate::impurity::CriterionKind;
use crate::kernel::KernelConfig;
use crate::tree::DecisionPolicy;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pruning {
    #[serde(rename = "cv")]
    CrossValidated,
    Pessimistic,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SplitterKind {
    Best,
    /// One random binary split for each feature.
    Random,
}

/// The folds of cross-validation. By default they are drawn so that dependent rows stay together.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FoldOptions {
    pub fold_count: Option<usize>,
    /// An id for each row. Rows with equal ids are in one fold.
    pub groups: Option<Vec<u32>>,
    /// If this is not empty, no folds are drawn.
    pub explicit_folds: Vec<FoldRows>,
    /// The features whose values are dates or times.
    pub time_features: Vec<usize>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct FoldRows {
    pub training_rows: Vec<u32>,
    pub held_out_rows: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    /// Hunt's algorithm.
    Greedy,
    /// A heuristic search for the least total impurity, within `max_leaf_nodes` or `max_depth`.
    Lookahead,
}

/// The Python binding deserializes this from a dict, so a new field needs no other Rust code.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// `None` is Gini or squared error, unless `Pruning::Auto` selects another.
    pub criterion: Option<CriterionKind>,
    /// One branch for each value of a nominal or ordinal feature.
    pub multiway: bool,
    pub max_intervals: usize,
    pub max_depth: usize,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    /// The minimum fraction of the total weight in a leaf.
    pub min_weight_fraction_leaf: f64,
    pub min_impurity_decrease: f64,
    pub max_leaf_nodes: Option<usize>,
    pub max_features: Option<usize>,
    pub splitter: SplitterKind,
    /// `None` is greedy, unless `Pruning::Auto` selects lookahead.
    pub search: Option<Search>,
    pub seed: u64,
    /// The bounds that monotonic constraints put on the root, if it is a node of another tree.
    pub value_bounds: Option<[f64; 2]>,
    #[serde(rename = "prune")]
    pub pruning: Option<Pruning>,
    pub ccp_alpha: f64,
    pub folds: FoldOptions,
    /// Costs, class weights and constraints, which the tree stores.
    pub policy: DecisionPolicy,
    /// The size of the thread pool that the Python binding provides. `None` is one for each core.
    pub threads: Option<usize>,
    #[serde(skip_deserializing)]
    pub kernel: KernelConfig,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            criterion: None,
            multiway: false,
            max_intervals: 2,
            max_depth: usize::MAX,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            min_impurity_decrease: 0.0,
            max_leaf_nodes: None,
            max_features: None,
            splitter: SplitterKind::Best,
            search: None,
            seed: 0,
            value_bounds: None,
            pruning: None,
            ccp_alpha: 0.0,
            folds: FoldOptions::default(),
            policy: DecisionPolicy::default(),
            threads: None,
            kernel: KernelConfig::default(),
        }
    }
}

impl Options {
    /// Whether the limits on depth and size make this node a leaf.
    #[inline]
    pub(crate) fn reaches_limit(&self, depth: usize, row_count: usize) -> bool {
        depth >= self.max_depth
            || row_count < self.min_samples_split
            || row_count / 2 < self.min_samples_leaf.max(1)
    }

    /// The expected depth of a row's leaf, which is at least 1.
    pub(crate) fn estimate_level_count(&self, row_count: usize) -> f64 {
        let leaf_count = row_count / self.min_samples_leaf.max(1);
        let leaf_count = leaf_count.min(self.max_leaf_nodes.unwrap_or(usize::MAX));
        (1.3 * (leaf_count as f64).log2()).min(self.max_depth as f64).max(1.0)
    }

    /// The approximate duration of a fit on one thread, in nanoseconds.
    pub fn estimate_work(&self, row_count: usize, column_count: usize) -> usize {
        let tree_count = match self {
            Self { search: Some(Search::Lookahead), .. } => 100.0,
            Self { pruning: Some(Pruning::Auto | Pruning::CrossValidated), .. } => 10.0,
            _ => 1.0,
        };
        let (columns, levels) = (column_count as f64, self.estimate_level_count(row_count));
        (tree_count * row_count as f64 * (8.0 * columns + levels * (2.0 * columns + 20.0))) as usize
    }

    /// Whether `gain` satisfies `min_impurity_decrease`.
    #[inline]
    pub(crate) fn allows_gain(&self, gain: f64, root_weight: f64) -> bool {
        gain >= self.min_impurity_decrease * root_weight * (1.0 - 1e-12)
    }

    /// `self.criterion`, or the default for the task of `target`.
    pub(crate) fn resolve_criterion(&self, target: &Target) -> Result<CriterionKind> {
        let is_regression = matches!(target, Target::Numbers(_));
        let default = if is_regression { CriterionKind::SquaredError } else { CriterionKind::Gini };
        let criterion = self.criterion.unwrap_or(default);
        check_argument!(
            criterion.is_regression() == is_regression,
            "criterion={} doesn't support a target of {}; use criterion={}",
            criterion.get_name(),
            if is_regression { "numbers" } else { "classes" },
            default.get_name()
        )?;
        criterion.validate_targets(target.get_numbers())?;
        Ok(criterion)
    }
}
