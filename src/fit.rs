//! `fit`: indexes the columns, builds a tree, and prunes it.

use crate::builder::lookahead::{self, Variant};
use crate::builder::{TreeBuilder, select_index_usage};
use crate::data::Dataset;
use crate::error::Result;
use crate::model_selection::{self, CvResult};
use crate::options::{Options, Pruning, Search};
use crate::partition::{DataPartition, index_dataset_for};
use crate::prune;
use crate::split::SplitScoring;
use crate::tree::Tree;
use crate::util::context::ExecutionContext;

pub struct FitResult {
    pub tree: Tree,
    /// The sizes that cross-validation evaluated, if it ran.
    pub cv_results: Vec<CvResult>,
}

pub fn fit(data: &Dataset, options: &Options, context: &ExecutionContext) -> Result<FitResult> {
    let scoring = SplitScoring::new(options.resolve_criterion(&data.target)?);
    let weighted_data = options.policy.apply_cost_factors(data)?;
    let uses_lookahead = options.search == Some(Search::Lookahead);
    if uses_lookahead {
        lookahead::validate_options(options)?;
    }
    let index = index_dataset_for(
        data,
        select_index_usage(data, options, scoring),
        &options.kernel,
        context,
    )?;
    let is_cross_validated =
        matches!(options.pruning, Some(Pruning::Auto | Pruning::CrossValidated));
    let (tree, cv_results) = if is_cross_validated {
        model_selection::fit_cross_validated(data, &index, options, context)?
    } else {
        let data = weighted_data.as_ref().unwrap_or(data);
        let (features, partition) = DataPartition::consume_index(index, data, context)?;
        let progress_factor = if uses_lookahead { 1 + lookahead::PROGRESS_FACTOR } else { 1 };
        context.set_total_work(progress_factor * partition.rows.len());
        let builder = TreeBuilder::new(data, &features, &partition, options, scoring, context);
        let mut tree = builder.build_tree(partition)?;
        if uses_lookahead {
            tree = lookahead::improve_tree(
                tree,
                data,
                |_| true,
                options,
                Variant::default(),
                context,
            )?;
        }
        (tree, Vec::new())
    };
    Ok(FitResult { tree: prune_grown_tree(tree, options)?, cv_results })
}

/// The kinds of pruning that need no rows.
pub(crate) fn prune_grown_tree(mut tree: Tree, options: &Options) -> Result<Tree> {
    if options.pruning == Some(Pruning::Pessimistic) {
        tree = prune::prune_pessimistic(&tree)?;
    }
    if options.ccp_alpha > 0.0 {
        tree = prune::prune_at_alpha(&tree, options.ccp_alpha)?;
    }
    Ok(tree)
}
