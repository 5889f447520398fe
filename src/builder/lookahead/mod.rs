//! `Search::Lookahead`: a heuristic search for the small tree of least total impurity.
//!
//! 1. `feature_selection` and `sample` reduce the table to a bounded number of rows, features and bins.
//! 2. `search` tries many splits at each node of that sample. It evaluates each by a `rollout`, a
//!    greedy completion, and improves the best ones by alternating optimization (`refine`).
//! 3. The best trees are copied to the whole table, and refined again with exact thresholds.
//!
//! Every split search is a call of the `Splitter` (`split_search`).

mod budget;
mod candidates;
mod columns;
mod feature_selection;
mod normalize;
mod objective;
mod refine;
mod rollout;
mod sample;
mod search;
mod split_search;
mod subtree;
mod table;

use crate::data::Dataset;
use crate::error::{Result, check_argument};
use crate::index::packed_row::{PackedRow, pack_row};
use crate::options::{Options, SplitterKind};
use crate::tree::{ClassCount, Tree};
use crate::util::context::ExecutionContext;
use crate::util::memory;
use budget::{BIN_COUNT, Budget};
use objective::Objective;
use rollout::{UNLIMITED_LEAVES, prune_to_size};
use sample::Sample;
use subtree::{Subtree, is_lower_cost};
use table::{ColumnSource, SearchTable};

/// `improve_tree` adds this much progress for each training row.
pub const PROGRESS_FACTOR: usize = 3;
const MAX_LEAVES: usize = 64;
const MAX_DEPTH: usize = 6;

/// Checks that `options` permit the search.
pub fn validate_options(options: &Options) -> Result<()> {
    let (max_leaves, max_depth) = (options.max_leaf_nodes, options.max_depth);
    let limits = [
        max_leaves.map(|count| format!("max_leaf_nodes={count}")),
        (max_depth != usize::MAX).then(|| format!("max_depth={max_depth}")),
    ];
    let limits = limits.into_iter().flatten().reduce(|a, b| format!("{a} and {b}"));
    check_argument!(
        max_leaves.is_some_and(|count| count <= MAX_LEAVES) || max_depth <= MAX_DEPTH,
        "search='lookahead' requires a small tree, but got {}; set max_leaf_nodes to at most \
         {MAX_LEAVES} or max_depth to at most {MAX_DEPTH}, or use search='greedy'",
        limits.as_deref().unwrap_or("no limit on its size")
    )?;
    check_argument!(
        options.splitter == SplitterKind::Best,
        "search='lookahead' compares thresholds, so it can't be combined with splitter='random'; \
         use splitter='best' or search='greedy'"
    )?;
    check_argument!(
        options.max_features.is_none(),
        "search='lookahead' compares all features, so it can't be combined with max_features; \
         remove max_features or use search='greedy'"
    )
}

/// Whether `Pruning::Auto` considers the search when `options.search` is unset.
pub fn is_worth_trying(options: &Options) -> bool {
    let max_leaves = options.max_leaf_nodes.unwrap_or(usize::MAX);
    (max_leaves <= 16 || options.max_depth <= 4)
        && max_leaves > 2
        && options.max_depth > 1
        && validate_options(options).is_ok()
}

/// How the search differs from that of a plain fit.
#[derive(Clone, Copy, Default)]
pub struct Variant {
    /// A feature that the tree must not split on.
    pub excluded_feature: Option<usize>,
    /// For classes, the objective is the impurity plus the misclassification error.
    pub includes_error_rate: bool,
    /// The tree only estimates the benefit of the search, so it gets less effort.
    pub is_estimate: bool,
}

/// Returns a tree within the limits of `options` whose objective is lower than that of
/// `greedy`, or else `greedy`. That was grown on the rows of `data` that satisfy `is_selected`.
pub fn improve_tree(
    greedy: Tree,
    data: &Dataset,
    is_selected: impl Fn(usize) -> bool,
    options: &Options,
    variant: Variant,
    context: &ExecutionContext,
) -> Result<Tree> {
    let rows = list_training_rows(data, is_selected)?;
    let (row_count, header) = (rows.len(), greedy.get_header());
    let max_leaves = get_binding_leaf_limit(options);
    if max_leaves <= 2 || options.max_depth <= 1 || sum_leaf_costs(&greedy) == 0.0 {
        context.add_progress(PROGRESS_FACTOR * row_count);
        return Ok(greedy);
    }
    // `min_impurity_decrease` refers to the impurity alone.
    let includes_error_rate = variant.includes_error_rate
        && greedy.get_class_count() > 0
        && options.min_impurity_decrease == 0.0;
    let objective = Objective::new(header.criterion, includes_error_rate, row_count);
    let source = ColumnSource::Values { features: Vec::new() };
    let (table, root) = SearchTable::new((data, rows), source, objective, options, context)?;
    let features =
        feature_selection::select_features(&table, &root, &greedy, variant.excluded_feature)?;
    if features.is_empty() {
        context.add_progress(PROGRESS_FACTOR * row_count);
        return Ok(greedy);
    }
    let level_count = table.count_inner_levels(&root, max_leaves);
    let (feature_count, is_estimate) = (features.len(), variant.is_estimate);
    let budget = Budget { row_count, feature_count, level_count, is_estimate };
    let best = find_best_subtree(table, root, features, max_leaves, &budget)?;
    let tree = best.to_tree(header.clone(), data)?;
    let compute_cost = |tree: &Tree| {
        sum_leaf_costs(tree) + if includes_error_rate { compute_error_rate(tree) } else { 0.0 }
    };
    Ok(if is_lower_cost(compute_cost(&tree), compute_cost(&greedy)) { tree } else { greedy })
}

/// `max_leaf_nodes`, unless it is so large that the search is limited by `max_depth` alone.
fn get_binding_leaf_limit(options: &Options) -> usize {
    let is_binary = !options.multiway && options.max_intervals == 2;
    let max_binary_leaves = 1 << options.max_depth.min(MAX_DEPTH + 1);
    let is_binding =
        |&count: &usize| count <= MAX_LEAVES && (!is_binary || count < max_binary_leaves);
    options.max_leaf_nodes.filter(is_binding).unwrap_or(UNLIMITED_LEAVES)
}

/// The best subtree on the rows of `root`, a leaf, that splits only on `features`.
fn find_best_subtree(
    mut table: SearchTable,
    root: Subtree,
    features: Vec<u32>,
    max_leaves: usize,
    budget: &Budget,
) -> Result<Subtree> {
    let context = table.builder.context;
    let sample = Sample::new(&table, &root, &features, budget.count_sample_rows(), BIN_COUNT)?;
    context.add_progress(budget.row_count);

    let templates = sample.with_table(&table, |table, mut root| {
        table.grow_greedily(&mut root, max_leaves)?;
        table.search_subtrees(root, max_leaves, budget.compute_effort())
    })?;
    context.add_progress(budget.row_count);

    if budget.allows_exact_search() {
        table.source = ColumnSource::Values { features };
    }
    let (tree_count, pass_count) = budget.count_final_passes();
    let subtrees = context.map_items(templates.iter().take(tree_count), |template| {
        let convert_split = |split: &_| sample.convert_split(split);
        let mut subtree = table.copy_splits(root.to_leaf(), template, &convert_split)?;
        prune_to_size(&mut subtree, max_leaves)?;
        table.refine_subtree(&mut subtree, max_leaves, pass_count)?;
        Ok(subtree)
    })?;
    context.add_progress(budget.row_count);
    let mut best = root;
    for subtree in subtrees {
        best.update_best(subtree);
    }
    best.remove_redundant_splits();
    prune_to_size(&mut best, table.builder.options.max_leaf_nodes.unwrap_or(UNLIMITED_LEAVES))?;
    Ok(best)
}

fn list_training_rows(
    data: &Dataset,
    is_selected: impl Fn(usize) -> bool,
) -> Result<Vec<PackedRow>> {
    let mut rows = memory::allocate_capacity(data.get_row_count())?;
    let is_included = |&row: &usize| is_selected(row) && data.get_weight(row) > 0.0;
    rows.extend(
        (0..data.get_row_count()).filter(is_included).map(|row| pack_row(row, &data.target)),
    );
    Ok(rows)
}

fn sum_leaf_costs(tree: &Tree) -> f64 {
    tree.get_nodes().iter().filter(|node| node.is_leaf()).map(|leaf| tree.get_cost(leaf)).sum()
}

/// The fraction of the weight, with any cost factors, that is outside its leaf's majority class.
fn compute_error_rate(tree: &Tree) -> f64 {
    let factors = tree.get_header().policy.get_cost_factors();
    let get_weight =
        |count: &ClassCount| count.weight * factors.map_or(1.0, |f| f[count.class as usize]);
    let list_weights = |node| tree.get_class_counts(node).iter().map(get_weight);
    let leaves = tree.get_nodes().iter().filter(|node| node.is_leaf());
    let majority_weight: f64 = leaves.map(|leaf| list_weights(leaf).fold(0.0, f64::max)).sum();
    1.0 - majority_weight / list_weights(&tree.get_nodes()[0]).sum::<f64>()
}
