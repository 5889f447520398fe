//! Continues below a node on a presorted index of only that node's rows.
//!
//! The bounds on quantized columns exclude few values where the signal is weak. One sort for the
//! whole subtree is then faster than a sort at each node.

use super::open_node::OpenNode;
use super::subtree_buffer::SubtreeBuffer;
use super::{TreeBuilder, depth_first};
use crate::data::{Column, Dataset, Target, Values};
use crate::error::Result;
use crate::histogram::HistogramCache;
use crate::index::packed_row::get_row_index;
use crate::kernel::Kernel;
use crate::partition::{DataPartition, PartitionSlice, index_dataset};
use crate::util::memory::collect_vec;

pub fn is_applicable(builder: &TreeBuilder, node: &OpenNode) -> bool {
    node.has_loose_bounds && builder.splitter.has_quantized_features() && builder.needs_search(node)
}

pub fn build_subtree(
    builder: &TreeBuilder,
    root: OpenNode,
    partition: &PartitionSlice,
) -> Result<SubtreeBuffer> {
    let TreeBuilder { data, options, scoring, context, .. } = *builder;
    options.kernel.record_kernel(Kernel::Reindex);
    let rows = collect_vec(
        partition.rows[root.range.clone()].iter().map(|&row| get_row_index(row) as u32),
    )?;
    let iter_rows = || rows.iter().map(|&row| row as usize);
    let columns = collect_vec(data.columns.iter().map(|column| Column {
        values: Values::Gathered { source: &column.values, rows: &rows },
        kind: column.kind,
    }))?;
    let (labels, numbers);
    let target = match data.target {
        Target::Classes { labels: all, count } => {
            labels = collect_vec(iter_rows().map(|row| all[row]))?;
            Target::Classes { labels: &labels, count }
        }
        Target::Numbers(all) => {
            numbers = collect_vec(iter_rows().map(|row| all[row]))?;
            Target::Numbers(&numbers)
        }
    };
    let weights = data.weights.as_ref().map(|all| collect_vec(iter_rows().map(|row| all[row])));
    let data = Dataset { columns: &columns, target, weights: weights.transpose()?, ..*data };
    let index = index_dataset(&data, &options.kernel, context)?;
    let (features, mut partition) = DataPartition::consume_index(index, &data, context)?;
    let builder = TreeBuilder {
        constraints: builder.constraints,
        root_weight: builder.root_weight,
        ..TreeBuilder::new(&data, &features, &partition, options, scoring, context)
    };
    let (range, entry_range) = (0..rows.len(), 0..partition.entries.rows.len());
    let root =
        OpenNode { id: 0, range, entry_range, histograms: HistogramCache::default(), ..root };
    depth_first::build_subtree(&builder, root, partition.as_slice()?)
}
