//! The best split of each feature at the root.

use super::apply_split::apply_split;
use super::{TreeBuilder, Workspace};
use crate::data::Dataset;
use crate::error::Result;
use crate::options::Options;
use crate::partition::{DataPartition, index_dataset};
use crate::split::{SplitCandidate, SplitConstraints, SplitScoring};
use crate::tree::Tree;
use crate::util::context::ExecutionContext;

pub struct RankedSplit {
    pub feature: usize,
    /// The split, as a tree of depth 1.
    pub stump: Tree,
    /// The weighted mean impurity of the branches.
    pub impurity: f64,
    pub gain: f64,
    pub split_info: f64,
    pub gain_ratio: f64,
}

/// The best split of each feature that has one, best first.
pub fn rank_splits(
    data: &Dataset,
    options: &Options,
    context: &ExecutionContext,
) -> Result<Vec<RankedSplit>> {
    let weighted_data = options.policy.apply_cost_factors(data)?;
    let data = weighted_data.as_ref().unwrap_or(data);
    let scoring = SplitScoring::new(options.resolve_criterion(&data.target)?);
    let index = index_dataset(data, &options.kernel, context)?;
    let (features, mut partition) = DataPartition::consume_index(index, data, context)?;
    let builder = TreeBuilder::new(data, &features, &partition, options, scoring, context);
    let (mut workspace, slice) = (Workspace::default(), partition.as_slice()?);
    let root = builder.create_root(&slice)?;
    let max_branches = options.max_leaf_nodes.unwrap_or(usize::MAX);
    let constraints = SplitConstraints { max_branches, ..builder.constraints };
    let candidates = builder.splitter.rank_splits(
        &root.as_search_node(&slice),
        constraints,
        &mut workspace.splitter,
    )?;
    let describe_split = |candidate: SplitCandidate| {
        context.check_cancelled()?;
        let stump = build_stump(&builder, &candidate, &partition, &mut workspace)?;
        let children = &stump.get_nodes()[1..];
        Ok(RankedSplit {
            feature: candidate.feature as usize,
            impurity: children.iter().map(|child| stump.get_cost(child)).sum(),
            stump,
            gain: candidate.gain / builder.root_weight,
            split_info: candidate.split_info,
            gain_ratio: candidate.compute_gain_ratio() / builder.root_weight,
        })
    };
    candidates.into_iter().map(describe_split).collect()
}

/// Applies `candidate` to a copy of its own column.
fn build_stump(
    builder: &TreeBuilder,
    candidate: &SplitCandidate,
    partition: &DataPartition,
    workspace: &mut Workspace,
) -> Result<Tree> {
    let TreeBuilder { data, options, scoring, context, .. } = *builder;
    let feature = candidate.feature as usize;
    let mut partition = partition.copy_column(feature, &builder.features[feature])?;
    let column_builder = TreeBuilder::new(
        data,
        &builder.features[feature..=feature],
        &partition,
        options,
        scoring,
        context,
    );
    let mut slice = partition.as_slice()?;
    let mut root = column_builder.create_root(&slice)?;
    workspace.subtree.reserve_nodes(1)?;
    apply_split(
        &column_builder,
        &mut root,
        &SplitCandidate { feature: 0, ..candidate.clone() },
        &mut slice,
        workspace,
    )?;
    for child in workspace.open_nodes.drain(..) {
        workspace.subtree.write_leaf(child.get_summary(), data)?;
    }
    workspace.subtree.set_root_feature(candidate.feature);
    std::mem::take(&mut workspace.subtree).into_tree(builder.make_header(), context)
}
