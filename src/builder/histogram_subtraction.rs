//! Decides which histograms a node caches, and derives its children's from them.

use super::open_node::OpenNode;
use super::{TreeBuilder, Workspace};
use crate::error::Result;
use crate::histogram::HistogramCache;
use crate::kernel::Kernel;
use crate::partition::PartitionSlice;
use crate::split::SplitterWorkspace;

/// A histogram has a fixed overhead, equivalent to this many slots.
const MIN_SLOT_COUNT: usize = 256;

/// Builds the histograms that are worth caching, unless `node` has inherited them.
pub fn cache_histograms(
    builder: &TreeBuilder,
    node: &mut OpenNode,
    partition: &PartitionSlice,
    Workspace { features, splitter, .. }: &mut Workspace,
) -> Result<()> {
    if node.histograms.is_empty() && is_worth_caching(builder, node, 0) {
        node.active_features.list_features(features)?;
        features.retain(|&feature| caches_feature(builder, node, feature as usize));
        node.histograms = build_histograms(builder, node, features, partition, splitter)?;
    }
    Ok(())
}

/// Gives the two `children` their histograms. Only the rows of the smaller child are read.
pub fn derive_child_histograms(
    builder: &TreeBuilder,
    mut histograms: HistogramCache,
    children: &mut [OpenNode],
    partition: &PartitionSlice,
    workspace: &mut SplitterWorkspace,
) -> Result<()> {
    let (smaller, larger) = order_by_size(children);
    let retain_useful = |histograms: &mut HistogramCache, node: &OpenNode| {
        histograms.retain_features(|feature| {
            builder.needs_search(node) && caches_feature(builder, node, feature)
        });
    };
    retain_useful(&mut histograms, larger);
    if !histograms.is_empty() {
        builder.options.kernel.record_kernel(Kernel::HistogramSubtraction);
        let features: Vec<u32> = histograms.iter_features().collect();
        let mut smaller_histograms =
            build_histograms(builder, smaller, &features, partition, workspace)?;
        histograms.subtract_histograms(&smaller_histograms);
        retain_useful(&mut smaller_histograms, smaller);
        (smaller.histograms, larger.histograms) = (smaller_histograms, histograms);
    }
    Ok(())
}

/// The first two of `children`, the one with fewer rows first.
pub fn order_by_size(children: &mut [OpenNode]) -> (&mut OpenNode, &mut OpenNode) {
    let [left, right, ..] = children else { unreachable!("a split has at least two children") };
    if left.range.len() < right.range.len() { (left, right) } else { (right, left) }
}

fn caches_feature(builder: &TreeBuilder, node: &OpenNode, feature: usize) -> bool {
    let slot_count = HistogramCache::count_slots(&builder.features[feature], &builder.data.target);
    slot_count > 0
        && node.active_features.contains_feature(feature)
        && is_worth_caching(builder, node, slot_count)
}

fn is_worth_caching(builder: &TreeBuilder, node: &OpenNode, slot_count: usize) -> bool {
    node.range.len() / slot_count.max(MIN_SLOT_COUNT)
        >= builder.options.kernel.min_rows_per_cached_slot
        && !node.stats.classes.is_empty()
        && builder.data.weights.is_none()
        && builder.options.max_features.is_none()
}

fn build_histograms(
    builder: &TreeBuilder,
    node: &OpenNode,
    features: &[u32],
    partition: &PartitionSlice,
    workspace: &mut SplitterWorkspace,
) -> Result<HistogramCache> {
    HistogramCache::build_histograms(
        (builder.features, features),
        (partition, node.range.clone()),
        &builder.data.target,
        workspace.get_label_buffers(),
        &builder.options.kernel,
        builder.context,
    )
}
