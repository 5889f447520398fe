//! Finishes a node whose rows have been gathered, with the in-memory builder.

use serde::{Deserialize, Serialize};

use super::messages::decode_message;
use super::open_node::OpenNode;
use crate::builder::TreeBuilder;
use crate::builder::select_index_usage;
use crate::data::Dataset;
use crate::error::Result;
use crate::options::Options;
use crate::partition::{DataPartition, index_dataset_for};
use crate::serialize;
use crate::split::SplitScoring;
use crate::tree::ValueBounds;
use crate::util::context::ExecutionContext;

/// All that a subtree inherits from the tree above it.
#[derive(Serialize, Deserialize)]
pub struct SubtreeRoot {
    depth: usize,
    /// As in `NodeStats::classes`.
    class_order: Vec<u32>,
    value_bounds: ValueBounds,
    /// The weight of the whole table over that of the node.
    weight_ratio: f64,
}

impl SubtreeRoot {
    pub fn new(node: &OpenNode, root_weight: f64) -> Self {
        let OpenNode { depth, value_bounds, ref stats, .. } = *node;
        let class_order = stats.classes.iter().map(|count| count.class).collect();
        Self { depth, class_order, value_bounds, weight_ratio: root_weight / stats.weight }
    }
}

/// `data` has the node's rows, and `options` are those of the whole tree. The result is serialized,
/// and its weights include any cost factors.
pub fn build_subtree(
    data: &Dataset,
    options: &Options,
    root: &[u8],
    context: &ExecutionContext,
) -> Result<Vec<u8>> {
    let SubtreeRoot { depth, class_order, value_bounds, weight_ratio } = decode_message(root)?;
    let weighted_data = options.policy.apply_cost_factors(data)?;
    let (data, mut options) = (weighted_data.as_ref().unwrap_or(data), options.clone());
    options.policy.cost_matrix = None;
    options.pruning = None; // The assembled tree is pruned.
    options.min_weight_fraction_leaf *= weight_ratio;
    options.min_impurity_decrease *= weight_ratio;
    options.max_leaf_nodes =
        options.max_leaf_nodes.map(|max_leaves| max_leaves.saturating_sub(depth));
    let scoring = SplitScoring::new(options.resolve_criterion(&data.target)?);
    let remaining_limits = Options { max_depth: options.max_depth - depth, ..options.clone() };
    let usage = select_index_usage(data, &remaining_limits, scoring);
    let index = index_dataset_for(data, usage, &options.kernel, context)?;
    let (features, mut partition) = DataPartition::consume_index(index, data, context)?;
    let builder = TreeBuilder::new(data, &features, &partition, &options, scoring, context);
    let mut node = builder.create_root(&partition.as_slice()?)?;
    (node.depth, node.value_bounds) = (depth, value_bounds);
    let mut ranks = vec![0; data.target.get_class_count()];
    class_order.iter().enumerate().for_each(|(rank, &class)| ranks[class as usize] = rank);
    node.stats.classes.sort_by_key(|count| ranks[count.class as usize]);
    node.stats.value = class_order.first().map_or(node.stats.value, |&class| class.into());
    serialize::to_binary(&builder.build_subtree(node, partition)?, "null")
}
