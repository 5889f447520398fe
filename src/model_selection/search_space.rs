//! The hyperparameters that cross-validation chooses from, and the objective that it minimizes.

use super::loss::ScoringRule;
use crate::builder::lookahead;
use crate::impurity::CriterionKind;
use crate::options::{Options, Pruning, Search};

/// In observations. See `tree::smoothing`.
const SMOOTHINGS: &[f64] = &[0.0, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0];
/// With more classes, Gini and gain ratio split off one class at a time, which takes quadratic time.
const MAX_CLASSES_FOR_ALL_CRITERIA: usize = 100;
/// A boosted model has nothing to add to a tree on fewer distinct rows.
const MIN_PATTERNS_FOR_DISTILLATION: usize = 100;
/// A limit of at most this many leaves makes a tree readable, so its size is not penalized.
const MAX_SMALL_LEAF_COUNT: usize = 32;

/// The penalties in nats for having any split, and for each doubling of the leaf count. They exceed
/// the gain that the best of many candidates has by chance.
const FIRST_SPLIT_PENALTY: f64 = 1.5;
const DOUBLING_PENALTY: f64 = 2.0;
/// The penalty in nats for each leaf. No penalty grows with the row count, so more rows give a
/// finer tree.
const LEAF_PENALTY: f64 = 0.2;
/// Scores are smooth, so a tree on them has many splits that each gain little and say nothing new.
const DISTILLED_LEAF_FACTOR: f64 = 2.5;
/// The design effect is multiplied by this, since folds of whole groups or blocks vary more.
const DEPENDENCE_MARGIN: f64 = 1.5;
/// See `Growth::get_preference`.
const ERROR_RATE_PREFERENCE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GrowthMethod {
    /// Hunt's algorithm.
    Greedy { use_mdl_penalty: bool },
    /// Hunt's algorithm on the scores of a boosted model, which are less noisy than the targets.
    Distilled,
    /// Hunt's algorithm, improved by `builder::lookahead`.
    Lookahead { includes_error_rate: bool },
}

/// One way to grow a tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub method: GrowthMethod,
    pub criterion: CriterionKind,
    /// In observations. `Options::min_samples_leaf` applies too.
    pub min_leaf_size: usize,
    /// A feature that the tree must not split on.
    pub excluded_feature: Option<usize>,
}

impl Growth {
    /// The fraction by which this growth's gain over the root is increased, to rank it. A search
    /// that also minimizes errors is more accurate than others with the same likelihood.
    pub(super) fn get_preference(self) -> f64 {
        let counts_errors = self.method == GrowthMethod::Lookahead { includes_error_rate: true };
        if counts_errors && !self.criterion.is_regression() { ERROR_RATE_PREFERENCE } else { 0.0 }
    }

    pub fn new_greedy(
        criterion: CriterionKind,
        use_mdl_penalty: bool,
        min_leaf_size: usize,
    ) -> Self {
        let method = GrowthMethod::Greedy { use_mdl_penalty };
        Self { method, criterion, min_leaf_size, excluded_feature: None }
    }
}

/// The properties of the data on which the search space depends.
pub struct DataSummary {
    pub class_count: usize,
    pub observation_count: f64,
    pub pattern_count: usize,
}

pub struct SearchSpace {
    pub growths: Vec<Growth>,
    pub smoothings: &'static [f64],
    /// The number of five-fold runs.
    pub repeat_count: usize,
    pub objective: Objective,
}

impl SearchSpace {
    /// `criterion` is the user's, or the default for the task.
    pub fn new(options: &Options, criterion: CriterionKind, data: &DataSummary) -> Self {
        if options.pruning != Some(Pruning::Auto) {
            let growths = vec![Growth::new_greedy(criterion, false, 1)];
            return Self {
                growths,
                smoothings: &[0.0],
                repeat_count: 1,
                objective: Objective::PLAIN,
            };
        }
        let is_small = options.max_leaf_nodes.is_some_and(|count| count <= MAX_SMALL_LEAF_COUNT)
            || options.max_depth <= MAX_SMALL_LEAF_COUNT.ilog2() as usize;
        let mut growths = if options.criterion.is_some() || data.class_count == 0 {
            [(true, 2), (false, 2), (false, 5)]
                .map(|(mdl, size)| Growth::new_greedy(criterion, mdl, size))
                .to_vec()
        } else if data.class_count > MAX_CLASSES_FOR_ALL_CRITERIA {
            vec![
                Growth::new_greedy(CriterionKind::Entropy, true, 2),
                Growth::new_greedy(CriterionKind::Entropy, false, 2),
            ]
        } else {
            // Gain ratio prefers unbalanced splits, which waste the leaves of a small tree.
            let entropy = is_small.then_some((CriterionKind::Entropy, true));
            let variants = [(CriterionKind::GainRatio, true)]
                .into_iter()
                .chain(entropy)
                .chain([(criterion, false)]);
            variants.map(|(criterion, mdl)| Growth::new_greedy(criterion, mdl, 2)).collect()
        };
        // A criterion or a minimum gain that the user sets refers to the targets, and not to scores.
        if [0, 2].contains(&data.class_count)
            && data.pattern_count >= MIN_PATTERNS_FOR_DISTILLATION
            && options.criterion.is_none_or(|criterion| criterion == CriterionKind::SquaredError)
            && options.min_impurity_decrease == 0.0
        {
            growths.push(Growth {
                method: GrowthMethod::Distilled,
                criterion: if data.class_count == 0 { criterion } else { CriterionKind::Entropy },
                min_leaf_size: 2 + (data.observation_count.sqrt() / 6.0) as usize,
                excluded_feature: None,
            });
        }
        if data.class_count == 0 {
            let min_leaf_size = (data.observation_count.sqrt() / 4.0) as usize;
            growths.extend(
                (min_leaf_size >= 10).then(|| Growth::new_greedy(criterion, false, min_leaf_size)),
            );
        }
        let objective = Objective {
            rule: ScoringRule { log_loss_factor: 1.0, brier_factor: 2.0 },
            design_effect: 1.0,
            first_split_penalty: FIRST_SPLIT_PENALTY,
            doubling_penalty: DOUBLING_PENALTY,
            leaf_penalty: if is_small { 0.0 } else { LEAF_PENALTY },
        };
        // One five-fold run has high variance on few rows.
        let repeat_count = ((6000.0 / data.observation_count) as usize).clamp(1, 4);
        Self { growths, smoothings: SMOOTHINGS, repeat_count, objective }
    }

    /// Adds the lookahead search if `options` ask for a small tree, or leaves only that search if
    /// they require it. `criterion` is as in `new`.
    pub fn add_lookahead(
        &mut self,
        options: &Options,
        criterion: CriterionKind,
        data: &DataSummary,
    ) {
        let is_auto = options.pruning == Some(Pruning::Auto);
        let includes_error_rate = is_auto && options.criterion.is_none();
        let method = GrowthMethod::Lookahead { includes_error_rate };
        let min_leaf_size =
            if is_auto { (data.observation_count as usize / 40).clamp(1, 5) } else { 1 };
        let mut growths: Vec<_> = (self.growths.iter())
            .map(|&growth| Growth { method, criterion, min_leaf_size, ..growth })
            .collect();
        growths.dedup();
        match options.search {
            Some(Search::Lookahead) => self.growths = growths,
            None if is_auto && lookahead::is_worth_trying(options) => self.growths.extend(growths),
            _ => {}
        }
    }

    /// Adds each way to grow without `clock`. Splits on a clock fit the fluctuations of the training
    /// period so well that they come before real effects, and pruning can't remove them alone.
    pub fn add_growths_without(&mut self, clock: usize) {
        let growths =
            self.growths.iter().map(|&growth| Growth { excluded_feature: Some(clock), ..growth });
        self.growths = growths.chain(self.growths.iter().copied()).collect();
    }
}

/// Held-out loss, as a negative log-likelihood in nats, plus a penalty on the leaf count.
#[derive(Clone, Copy)]
pub struct Objective {
    /// The loss for classes. A regression tree has the loss of its criterion.
    pub rule: ScoringRule,
    /// The factor by which dependence between rows increases chance gains.
    pub design_effect: f64,
    first_split_penalty: f64,
    doubling_penalty: f64,
    leaf_penalty: f64,
}

impl Objective {
    /// The Brier score, with no penalty.
    const PLAIN: Self = Self {
        rule: ScoringRule { log_loss_factor: 0.0, brier_factor: 1.0 },
        design_effect: 1.0,
        first_split_penalty: 0.0,
        doubling_penalty: 0.0,
        leaf_penalty: 0.0,
    };

    /// The penalty of a tree with `leaf_count` leaves, in nats.
    pub fn compute_penalty(&self, growth: Growth, leaf_count: f64) -> f64 {
        let leaf_factor =
            if growth.method == GrowthMethod::Distilled { DISTILLED_LEAF_FACTOR } else { 1.0 };
        let doubling_penalty =
            self.doubling_penalty * (1.0 + DEPENDENCE_MARGIN * (self.design_effect - 1.0));
        let chance_gain = self.first_split_penalty * (leaf_count - 1.0).min(1.0)
            + doubling_penalty * leaf_count.log2();
        // Splits deep in a tree mostly separate rows of one group, so dependence affects them less.
        let leaf_penalty = self.design_effect.sqrt() * leaf_factor * self.leaf_penalty;
        chance_gain + leaf_penalty * (leaf_count - 1.0)
    }
}
