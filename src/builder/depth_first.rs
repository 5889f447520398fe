//! Builds a tree depth first, with one task for each large node and for each small subtree.

use std::sync::{Mutex, OnceLock};

use super::apply_split::apply_split;
use super::open_node::OpenNode;
use super::subtree_buffer::SubtreeBuffer;
use super::{TreeBuilder, Workspace, bitset, reindex};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::partition::PartitionSlice;
use crate::util::memory::ObjectPool;

/// A node with the rows that it owns. Its `id` refers to `Scheduler::tree`.
type NodeTask<'r> = (OpenNode, PartitionSlice<'r>);

struct Scheduler<'a> {
    builder: &'a TreeBuilder<'a>,
    workspaces: ObjectPool<Workspace>,
    tree: Mutex<SubtreeBuffer>,
    first_error: OnceLock<Error>,
    /// A subtree with at most this estimated work is one task.
    max_task_work: usize,
}

pub fn build_subtree(
    builder: &TreeBuilder,
    root: OpenNode,
    partition: PartitionSlice,
) -> Result<SubtreeBuffer> {
    let mut tree = SubtreeBuffer::default();
    tree.reserve_nodes(1)?;
    // A small tree has smaller tasks, so that each thread has several.
    let (task_size, thread_count) =
        (builder.options.kernel.task_size, builder.context.get_thread_count());
    let work = builder.splitter.estimate_work(&root.as_search_node(&partition));
    let divided_work = if thread_count > 1 { work / (4 * thread_count) } else { work };
    let scheduler = Scheduler {
        builder,
        max_task_work: divided_work.clamp(task_size / 16, task_size),
        workspaces: ObjectPool::default(),
        tree: Mutex::new(tree),
        first_error: OnceLock::new(),
    };
    if thread_count > 1 {
        builder.options.kernel.record_kernel(Kernel::ThreadPool);
        rayon::scope(|scope| scheduler.run_in_scope(scope, (root, partition)));
    } else {
        let mut tasks = vec![(root, partition)];
        while let Some(task) = tasks.pop() {
            tasks.extend(scheduler.run_task(task)?);
        }
    }
    scheduler.first_error.into_inner().map_or(Ok(scheduler.tree.into_inner().unwrap()), Err)
}

impl Scheduler<'_> {
    fn run_in_scope<'s>(&'s self, scope: &rayon::Scope<'s>, task: NodeTask<'s>) {
        let mut next_task = Some(task);
        while let Some(task) = next_task.take().filter(|_| self.first_error.get().is_none()) {
            let mut tasks = self.run_task(task).unwrap_or_else(|error| {
                self.first_error.get_or_init(|| error);
                Vec::new()
            });
            // This thread continues with the largest child, which is on the critical path.
            tasks.sort_by_key(|task| task.0.range.len());
            next_task = tasks.pop();
            for task in tasks {
                scope.spawn(move |scope| self.run_in_scope(scope, task));
            }
        }
    }

    /// Builds the whole subtree of a small node. Splits a large node once, and returns its children.
    fn run_task<'r>(&self, (root, mut partition): NodeTask<'r>) -> Result<Vec<NodeTask<'r>>> {
        self.workspaces.with_object(|workspace| {
            let (root_id, id) = (root.id, workspace.subtree.reserve_nodes(1)?);
            self.build_nodes(OpenNode { id, ..root }, &mut partition, workspace)?;
            if workspace.open_nodes.is_empty() {
                let subtree = workspace.subtree.take_nodes()?;
                self.tree.lock().unwrap().attach_subtree(root_id, subtree)?;
                return Ok(Vec::new());
            }
            let id_offset =
                self.tree.lock().unwrap().append_subtree(root_id, &mut workspace.subtree)?;
            let tasks = workspace.open_nodes.drain(..).map(|child| {
                let rows = partition.split_off_front(&child.get_extent())?;
                let entry_range = 0..child.entry_range.len();
                Ok((
                    OpenNode {
                        id: child.id + id_offset,
                        range: rows.get_full_range(),
                        entry_range,
                        ..child
                    },
                    rows,
                ))
            });
            tasks.collect()
        })
    }

    fn build_nodes(
        &self,
        root: OpenNode,
        partition: &mut PartitionSlice,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (builder, task_size) = (self.builder, self.builder.options.kernel.task_size);
        let is_small =
            builder.splitter.estimate_work(&root.as_search_node(partition)) <= self.max_task_work;
        let (mut next_node, mut leaf_row_count, mut unchecked_work) = (Some(root), 0, task_size);
        while let Some(mut node) = next_node {
            if unchecked_work >= task_size.min(1 << 15) {
                builder.context.check_cancelled()?;
                unchecked_work = 0;
            }
            unchecked_work +=
                (node.range.len() + node.entry_range.len()) * (1 + node.stats.classes.len());
            if reindex::is_applicable(builder, &node) {
                let (id, subtree) = (node.id, reindex::build_subtree(builder, node, partition)?);
                workspace.subtree.attach_subtree(id, subtree)?;
            } else if bitset::is_applicable(builder, &node, partition) {
                leaf_row_count += node.range.len();
                bitset::build_subtree(builder, &node, partition, workspace)?;
            } else if let Some(split) =
                builder.decide_node_split(&mut node, partition, builder.constraints, workspace)?
            {
                let first_index = workspace.open_nodes.len();
                apply_split(builder, &mut node, &split, partition, workspace)?;
                // Building the first child first makes the nodes nearly canonical in order.
                if is_small {
                    workspace.open_nodes[first_index..].reverse();
                }
            } else {
                leaf_row_count += node.range.len();
                workspace.subtree.write_leaf(node.get_summary(), builder.data)?;
            }
            next_node = if is_small { workspace.open_nodes.pop() } else { None };
        }
        builder.context.add_progress(leaf_row_count);
        Ok(())
    }
}
