//! Batch prediction on a [`PackedTree`].

mod column_scan;
mod element;
mod heavy_paths;
mod multiway;
mod packed;
mod plan;
mod rows;
mod sparse;
mod traverse;

pub use packed::PackedTree;
pub use rows::Rows;
pub(crate) use sparse::RowVisitor;
pub use sparse::{CsrIndices, CsrMatrix, CsrValues};

use crate::data::Values;
use crate::error::{Result, check_argument};
use crate::tree::LeafValues;
use crate::util::context::ExecutionContext;
use crate::util::memory::{self, Buffer, ObjectPool};
use traverse::BLOCK_ROWS;

/// The approximate duration of one task, in nanoseconds.
const TASK_WORK: usize = 50_000;
const MAX_TASK_ROWS: usize = 16 * BLOCK_ROWS;

impl PackedTree {
    /// The approximate time to read and route one of `rows`, in nanoseconds.
    pub fn estimate_row_work(&self, rows: &Rows) -> usize {
        let read_work = match rows {
            Rows::Dense { columns, .. } => {
                columns.iter().filter(|column| matches!(column, Values::Sparse(_))).count() / 2
            }
            Rows::Sparse(matrix) => 4 + 2 * matrix.get_entry_count() / rows.get_row_count().max(1),
        };
        4 + read_work + self.plan.row_work as usize
    }

    /// Each row's leaf id.
    pub fn find_leaves(&self, rows: &Rows, context: &ExecutionContext) -> Result<Vec<u32>> {
        let mut leaves = memory::allocate_zeroed(rows.get_row_count())?;
        self.map_leaves(rows, &mut leaves, context, |leaf| leaf as u32)?;
        Ok(leaves)
    }

    /// Writes each row's class index or number, passed through `convert`, to `output`.
    pub fn predict<T: Send>(
        &self,
        rows: &Rows,
        output: &mut [T],
        context: &ExecutionContext,
        convert: impl Fn(f64) -> T + Sync,
    ) -> Result<()> {
        self.map_leaves(rows, output, context, |leaf| convert(self.predictions[leaf]))
    }

    /// Writes each row's label to `output`. `labels` has `item_size` bytes for each class.
    pub fn predict_labels(
        &self,
        rows: &Rows,
        (labels, item_size): (&[u8], usize),
        output: &mut [u8],
        context: &ExecutionContext,
    ) -> Result<()> {
        check_argument!(
            item_size > 0 && labels.len() == self.value_count * item_size,
            "labels has {} bytes; expected {item_size} for each of {} classes",
            labels.len(),
            self.value_count
        )?;
        macro_rules! predict_fixed_size {
            ($size:literal) => {{
                let (labels, output) = (labels.as_chunks::<$size>().0, output.as_chunks_mut().0);
                self.predict(rows, output, context, |class| labels[class as u32 as usize])
            }};
        }
        match item_size {
            1 => predict_fixed_size!(1),
            4 => predict_fixed_size!(4),
            8 => predict_fixed_size!(8),
            _ => self.write_rows(rows, output, item_size, context, |leaf, output| {
                let class = self.predictions[leaf] as usize;
                output.copy_from_slice(&labels[class * item_size..][..item_size]);
            }),
        }
    }

    /// Each row's class probabilities. `leaf_values` are those of the same tree.
    pub fn predict_proba(
        &self,
        leaf_values: &LeafValues,
        rows: &Rows,
        context: &ExecutionContext,
    ) -> Result<Vec<f64>> {
        let (row_count, width) = (rows.get_row_count(), self.value_count);
        let mut output = memory::allocate_zeroed(row_count.saturating_mul(width))?;
        let write = |leaf, output: &mut [f64]| {
            for &(class, probability) in leaf_values.get_value(leaf) {
                output[class as usize] = probability;
            }
        };
        if self.nodes.len() * width > row_count {
            self.write_rows(rows, &mut output, width, context, write)?;
            return Ok(output);
        }
        // A dense table is faster to copy from, and here it is smaller than the output.
        let mut dense = memory::allocate_zeroed(self.nodes.len() * width)?;
        dense.chunks_mut(width).enumerate().for_each(|(id, value)| write(id, value));
        if width == 2 {
            let pairs = dense.as_chunks::<2>().0;
            self.map_leaves(rows, output.as_chunks_mut().0, context, |leaf| pairs[leaf])?;
        } else {
            self.write_rows(rows, &mut output, width, context, |leaf, output| {
                output.copy_from_slice(&dense[leaf * width..][..width]);
            })?;
        }
        Ok(output)
    }

    /// Writes `function(leaf_id)` for each row to `output`.
    pub fn map_leaves<T: Send>(
        &self,
        rows: &Rows,
        output: &mut [T],
        context: &ExecutionContext,
        function: impl Fn(usize) -> T + Sync,
    ) -> Result<()> {
        self.run_tasks(rows, output, 1, context, &|leaves, output| {
            output.iter_mut().zip(leaves).for_each(|(slot, &leaf)| *slot = function(leaf as usize));
        })
    }

    /// Calls `write(leaf_id, row_output)` for each row, with the row's `width` values of `output`.
    fn write_rows<T: Send>(
        &self,
        rows: &Rows,
        output: &mut [T],
        width: usize,
        context: &ExecutionContext,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        self.run_tasks(rows, output, width, context, &|leaves, output| {
            output.chunks_mut(width).zip(leaves).for_each(|(row, &leaf)| write(leaf as usize, row));
        })
    }

    /// Routes `rows` in tasks, and calls `write` with each task's leaves and its part of `output`.
    fn run_tasks<T: Send>(
        &self,
        rows: &Rows,
        output: &mut [T],
        width: usize,
        context: &ExecutionContext,
        write: &(impl Fn(&[u32], &mut [T]) + Sync),
    ) -> Result<()> {
        rows.check_shape(self.used_features.len())?;
        let (length, row_count) = (output.len() / width, rows.get_row_count());
        check_argument!(length == row_count, "output has {length} rows; expected {row_count}")?;
        // Setting up a task takes time for each column, so wide tables get longer tasks.
        let work = TASK_WORK + 200 * self.used_features.len();
        let task_rows = (work / self.estimate_row_work(rows) + 1).next_multiple_of(BLOCK_ROWS);
        let (task_rows, buffers) = (task_rows.min(MAX_TASK_ROWS), ObjectPool::<Buffer>::default());
        let tasks = output.chunks_mut(task_rows * width).zip((0..).step_by(task_rows));
        context.map_items(tasks, |(output, start)| {
            let mut leaves = memory::allocate_zeroed(output.len() / width)?;
            buffers.with_object(|buffer| self.route_rows(rows, start, buffer, &mut leaves))?;
            write(&leaves, output);
            Ok(())
        })?;
        Ok(())
    }

    fn route_rows(
        &self,
        rows: &Rows,
        start: usize,
        buffer: &mut Buffer,
        leaves: &mut [u32],
    ) -> Result<()> {
        match rows {
            Rows::Dense { columns, .. } => self.route_dense_rows(columns, start, buffer, leaves),
            Rows::Sparse(matrix) => self.route_sparse_rows(matrix, start, buffer, leaves),
        }
    }
}
