//! Routes dense rows to their leaves, by the method that the tree's plan has for the layout.
//!
//! By default all rows of a block advance one level at a time. Their steps are independent and
//! branch-free, so the processor overlaps them.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use ndarray::ArrayView1;

use super::element::{Element, StridedColumn, prefetch_line};
use super::packed::{PackedNode, PackedTree};
use super::plan::Method;
use crate::data::Values;
use crate::error::Result;
use crate::util::memory::{self, Buffer};

pub const BLOCK_ROWS: usize = 256;
/// A *tile* has a block of rows, column by column, with columns this many elements apart. The
/// padding maps the values of one row to different cache sets.
pub const TILE_STRIDE: usize = BLOCK_ROWS + 16;
const CACHE_LINE: usize = 64;
/// A leaf leads to itself, so finished rows are removed only after this many levels.
const LEVELS_PER_COMPACTION: usize = 3;
/// With more missing values in one level, mispredicted branches cost more than branch-free code.
const MAX_BRANCHED_MISSING: usize = 8;

impl PackedTree {
    /// Writes the leaves of the rows from `start` on. Unless the columns have one type, those that
    /// aren't `f64` are converted into `buffer`, a block at a time.
    pub(super) fn route_dense_rows(
        &self,
        columns: &[Values],
        start: usize,
        buffer: &mut Buffer,
        leaves: &mut [u32],
    ) -> Result<()> {
        if self.is_leaf(0) {
            leaves.fill(0);
            return Ok(());
        }
        macro_rules! route_if_uniform {
            ($($element:ty),*) => {$(
                if columns.iter().all(|column| <$element>::get_view(column).is_some()) {
                    return self.route_uniform_rows::<$element>(columns, start, buffer, leaves);
                }
            )*};
        }
        route_if_uniform!(f64, f32, i64, i32, i16, i8, u64, u32, u16, u8);
        let converted_count = columns.iter().filter(|c| f64::get_view(c).is_none()).count();
        let tile = buffer.get_slice::<f64>(converted_count * leaves.len().min(BLOCK_ROWS))?;
        for (leaves, start) in leaves.chunks_mut(BLOCK_ROWS).zip((start..).step_by(BLOCK_ROWS)) {
            let row_count = leaves.len();
            let mut tile_columns = tile.chunks_mut(row_count);
            let views = columns.iter().map(|column| match f64::get_view(column) {
                Some(view) => StridedColumn::new(view, start..start + row_count),
                None => {
                    let values = tile_columns.next().expect("the tile has each converted column");
                    column.read_block(start, values);
                    StridedColumn::new(ArrayView1::from(&*values), 0..row_count)
                }
            });
            Router::new(self, views, row_count)?.route_rows(leaves);
        }
        Ok(())
    }

    /// As `route_dense_rows`, for columns that all have the type `T`.
    fn route_uniform_rows<T: Element>(
        &self,
        columns: &[Values],
        start: usize,
        buffer: &mut Buffer,
        leaves: &mut [u32],
    ) -> Result<()> {
        let views = columns.iter().map(|column| T::get_view(column).expect("the type is T"));
        let rows = start..start + leaves.len();
        let views = views.map(|view| StridedColumn::new(view, rows.clone()));
        let router = Router::new(self, views, leaves.len())?;
        if router.is_contiguous || self.plan.strided_method != Method::Scan {
            router.route_rows(leaves);
            return Ok(());
        }
        let tile = buffer.get_slice::<T>(columns.len() * TILE_STRIDE)?;
        for (leaves, start) in leaves.chunks_mut(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
            router.copy_block(start..start + leaves.len(), tile);
            self.route_tile(tile, leaves)?;
        }
        Ok(())
    }

    /// Writes the leaves of the first rows of `tile`.
    pub(super) fn route_tile<T: Element>(&self, tile: &[T], leaves: &mut [u32]) -> Result<()> {
        if self.is_leaf(0) {
            leaves.fill(0);
            return Ok(());
        }
        let columns = tile.chunks(TILE_STRIDE).take(self.used_features.len());
        let columns = columns.map(|values| StridedColumn::new(values.into(), 0..leaves.len()));
        Router::new(self, columns, leaves.len())?.route_rows(leaves);
        Ok(())
    }
}

/// A tree, and `row_count` rows of each of its used features. There is at least one.
struct Router<'a, T> {
    tree: &'a PackedTree,
    columns: Vec<StridedColumn<'a, T>>,
    row_count: usize,
    is_contiguous: bool,
    /// For rows that are stored contiguously, one column in each cache line that has used ones.
    /// Empty if a path reads too few of those lines.
    prefetched_columns: Vec<usize>,
    /// Set once a level has met more than `MAX_BRANCHED_MISSING` missing values.
    has_many_missing: Cell<bool>,
}

#[allow(unsafe_code)]
impl<'a, T: Element> Router<'a, T> {
    /// Each of `columns` must have `row_count` rows.
    fn new(
        tree: &'a PackedTree,
        columns: impl ExactSizeIterator<Item = StridedColumn<'a, T>>,
        row_count: usize,
    ) -> Result<Self> {
        let columns = memory::collect_vec(columns)?;
        assert_eq!(columns.len(), tree.used_features.len());
        let is_contiguous = columns.iter().all(StridedColumn::is_contiguous);
        let mut prefetched_columns = memory::allocate_capacity(columns.len())?;
        let get_address = |column: usize| columns[column].get_pointer(0).addr();
        for column in (0..columns.len()).filter(|_| !is_contiguous) {
            // A row may start anywhere in a line, so consecutive choices are at most a line apart.
            let is_covered = prefetched_columns.last().is_some_and(|&previous| {
                column + 1 < columns.len()
                    && get_address(column + 1).wrapping_sub(get_address(previous)) <= CACHE_LINE
            });
            prefetched_columns.extend((!is_covered).then_some(column));
        }
        if prefetched_columns.len() as f64 > tree.mean_depth + 1.0 {
            prefetched_columns.clear();
        }
        Ok(Self {
            tree,
            columns,
            row_count,
            is_contiguous,
            prefetched_columns,
            has_many_missing: Cell::new(false),
        })
    }

    /// # Safety
    ///
    /// `column` must be a node's, and `row` must be below `row_count`.
    #[inline(always)]
    unsafe fn read_value(&self, column: usize, row: usize) -> f64 {
        // SAFETY: a node's column is a used feature's, or 0, and each of those has `row_count` rows.
        unsafe { self.columns.get_unchecked(column).get_pointer(row).read() }.to_f64()
    }

    /// Copies `rows`, which are at most `BLOCK_ROWS`, to `tile`.
    fn copy_block(&self, rows: Range<usize>, tile: &mut [T]) {
        assert!(rows.end <= self.row_count);
        for (column, values) in self.columns.iter().zip(tile.chunks_mut(TILE_STRIDE)) {
            for (value, row) in values.iter_mut().zip(rows.clone()) {
                // SAFETY: `row` is below `row_count`, as asserted above.
                *value = unsafe { column.get_pointer(row).read() };
            }
        }
    }

    fn route_rows(&self, leaves: &mut [u32]) {
        let tree = self.tree;
        assert_eq!(leaves.len(), self.row_count);
        let plan = &tree.plan;
        let method = if self.is_contiguous { plan.contiguous_method } else { plan.strided_method };
        if method == Method::HeavyPaths {
            for (row, leaf) in leaves.iter_mut().enumerate() {
                self.prefetch_row(row + 2);
                // SAFETY: `leaves` has `row_count` entries, and the columns are those of nodes.
                *leaf = tree.follow_heavy_paths(|column| unsafe { self.read_value(column, row) });
            }
        } else {
            for (leaves, start) in leaves.chunks_mut(BLOCK_ROWS).zip((0..).step_by(BLOCK_ROWS)) {
                self.route_block(start, leaves);
            }
        }
    }

    #[inline(always)]
    fn prefetch_row(&self, row: usize) {
        for &column in &self.prefetched_columns {
            prefetch_line(self.columns[column].get_pointer(row));
        }
    }

    fn route_block(&self, start: usize, leaves: &mut [u32]) {
        let (tree, mut count) = (self.tree, leaves.len());
        assert!(start + count <= self.row_count);
        let mut node_ids = [0; BLOCK_ROWS];
        if self.is_contiguous {
            self.scan_block(start, &mut node_ids[..count]);
            if tree.plan.is_scan_complete {
                return leaves.copy_from_slice(&node_ids[..count]);
            }
        }
        let mut rows: [u32; BLOCK_ROWS] = std::array::from_fn(|offset| (start + offset) as u32);
        let mut level_count = tree.initial_levels[usize::from(self.is_contiguous)];
        // Each of the first levels prefetches one column of the next block.
        let mut prefetched_columns = self.prefetched_columns.iter().copied();
        while count > 0 {
            for _ in 0..level_count {
                let (node_ids, rows) = (&mut node_ids[..count], &rows[..count]);
                // SAFETY: the first `count` of `rows` are below `row_count`, as asserted above.
                unsafe { self.advance_level(node_ids, rows, prefetched_columns.next()) };
            }
            let mut active_count = 0;
            for index in 0..count.min(BLOCK_ROWS) {
                let (row, id) = (rows[index], node_ids[index]);
                leaves[row as usize - start] = id;
                (rows[active_count % BLOCK_ROWS], node_ids[active_count % BLOCK_ROWS]) = (row, id);
                active_count += usize::from(!tree.is_leaf(id));
            }
            (count, level_count) = (active_count, LEVELS_PER_COMPACTION);
        }
    }

    /// # Safety
    ///
    /// `node_ids` must be ids of the tree, and `rows` must be below `row_count`.
    unsafe fn advance_level(
        &self,
        node_ids: &mut [u32],
        rows: &[u32],
        prefetched_column: Option<usize>,
    ) {
        let (tree, mut missing_count) = (self.tree, 0);
        macro_rules! map_nodes {
            ($find_child:expr) => {
                // SAFETY: guaranteed by the caller. Each closure returns a child's id.
                unsafe {
                    match prefetched_column.map(|column| &self.columns[column]) {
                        Some(column) => self.map_nodes(node_ids, rows, $find_child, |row| {
                            prefetch_line(column.get_pointer(row + BLOCK_ROWS));
                        }),
                        None => self.map_nodes(node_ids, rows, $find_child, |_| {}),
                    }
                }
            };
        }
        if tree.has_multiway_splits() {
            map_nodes!(|id, node, value| tree.select_child::<true, true>(id, node, value));
        } else if tree.has_subset_splits() {
            map_nodes!(|id, node, value| tree.select_child::<true, false>(id, node, value));
        } else if self.has_many_missing.get() {
            map_nodes!(|id, node, value| tree.select_child::<false, false>(id, node, value));
        } else {
            map_nodes!(|id, node: PackedNode, value| node
                .find_ordered_child(value)
                .unwrap_or_else(|| {
                    missing_count += 1;
                    tree.select_child::<false, false>(id, node, value)
                }));
            self.has_many_missing.set(missing_count > MAX_BRANCHED_MISSING);
        }
    }

    /// # Safety
    ///
    /// As for `advance_level`.
    #[inline(never)]
    unsafe fn map_nodes(
        &self,
        node_ids: &mut [u32],
        rows: &[u32],
        mut find_child: impl FnMut(u32, PackedNode, f64) -> u32,
        prefetch: impl Fn(usize),
    ) {
        let nodes = &self.tree.nodes[..];
        for (id, &row) in node_ids.iter_mut().zip(rows) {
            prefetch(row as usize);
            // SAFETY: guaranteed by the caller.
            unsafe {
                let node = *nodes.get_unchecked(*id as usize);
                *id = find_child(*id, node, self.read_value(node.column as usize, row as usize));
            }
        }
    }

    fn scan_block(&self, start: usize, node_ids: &mut [u32]) {
        let count = node_ids.len();
        // SAFETY: the columns are contiguous, and `route_block` asserts that they have these rows.
        let get_column = |column: usize| unsafe {
            std::slice::from_raw_parts(self.columns[column].get_pointer(start), count)
        };
        // Loading the next block's cache lines in order is faster than missing them at random.
        let level_count = self.tree.initial_levels[1];
        if self.columns.len() <= level_count * CACHE_LINE / size_of::<T>() {
            for column in (0..self.columns.len()).map(get_column) {
                for offset in (0..size_of_val(column)).step_by(CACHE_LINE) {
                    prefetch_line(
                        column.as_ptr().wrapping_add(BLOCK_ROWS).wrapping_byte_add(offset),
                    );
                }
            }
        }
        dispatch!(Level::new(), _ => self.tree.scan_columns(get_column, node_ids));
    }
}
