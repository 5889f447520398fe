//! `DataPartition`: one tree's working copy of the column index.
//!
//! A node owns the same range of every column. In a presorted column, that range has the node's
//! rows in order of value. In a binned column, it has their bin indices, in the order of `rows`.
//! It also owns a range of the sparse entries. Stable partitions preserve these invariants.

mod compress;
mod kernels;
mod mask;
mod row_marks;

use std::ops::Range;
use std::sync::Arc;

pub use mask::{PartitionBuffer, PartitionMask};

use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::index::packed_row::{LABEL_BIT, get_row_index, pack_row};
use crate::index::{
    BinType, ColumnData, ColumnEncoding, ColumnIndex, ColumnSlice, FeatureInfo, IndexUsage,
    OwnedColumn, PackedRow, SparseEntries, build_column_index, with_bin_type,
};
use crate::kernel::KernelConfig;
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// The rows of one tree. Rows of zero weight are excluded, so they can't move a threshold.
#[derive(Default)]
pub struct DataPartition {
    pub rows: Vec<PackedRow>,
    /// By feature. See `ColumnIndex::columns`.
    pub columns: Vec<OwnedColumn>,
    pub entries: SparseEntries<Vec<u32>>,
}

/// The column index of `data`, with the label bits that `DataPartition::consume_index` requires.
pub fn index_dataset<'a>(
    data: &Dataset<'a>,
    config: &KernelConfig,
    context: &ExecutionContext,
) -> Result<ColumnIndex<'a>> {
    index_dataset_for(data, IndexUsage::default(), config, context)
}

/// `index_dataset`, with encodings that serve only `usage`.
pub fn index_dataset_for<'a>(
    data: &Dataset<'a>,
    usage: IndexUsage,
    config: &KernelConfig,
    context: &ExecutionContext,
) -> Result<ColumnIndex<'a>> {
    let target = data.target;
    let rows = memory::collect_vec((0..data.get_row_count()).map(|row| pack_row(row, &target)))?;
    let usage = IndexUsage { slots_per_bin: data.target.get_class_count(), ..usage };
    build_column_index(data.columns, rows, usage, config, context)
}

impl DataPartition {
    /// Takes the storage of `index`, which `index_dataset(data)` returned. Nothing is copied unless
    /// a row has zero weight.
    pub fn consume_index<'a>(
        index: ColumnIndex<'a>,
        data: &Dataset,
        context: &ExecutionContext,
    ) -> Result<(Vec<FeatureInfo<'a>>, Self)> {
        if data.weights.as_ref().is_some_and(|weights| weights.contains(&0.0)) {
            let partition = Self::copy_rows(&index, data, |_| true, context)?;
            return Ok((index.features, partition));
        }
        Ok((
            index.features,
            Self { rows: index.rows, columns: index.columns, entries: index.entries },
        ))
    }

    /// Copies the rows of `index` that satisfy `is_selected`, without sorting. `data` has the
    /// columns of the index, with any target and weights.
    pub fn copy_rows(
        index: &ColumnIndex,
        data: &Dataset,
        is_selected: impl Fn(usize) -> bool,
        context: &ExecutionContext,
    ) -> Result<Self> {
        const SELECTED_BIT: u8 = 2;
        const MIN_COPY_TASK_SIZE: usize = 1 << 15;
        let get_flags = |row: usize| {
            let label = match data.target {
                Target::Classes { labels, count: 2 } => labels[row] as u8,
                _ => 0,
            };
            label | (u8::from(is_selected(row) && data.get_weight(row) > 0.0) * SELECTED_BIT)
        };
        let flags = memory::collect_vec((0..index.rows.len()).map(get_flags))?;
        let count = flags.iter().filter(|&&flags| flags >= SELECTED_BIT).count();
        let select_row = |_, row: PackedRow| {
            let flags = flags[get_row_index(row)];
            (row & !LABEL_BIT | PackedRow::from(flags) & LABEL_BIT, flags >= SELECTED_BIT)
        };
        let copy_column = |(column, feature): (&OwnedColumn, &FeatureInfo)| {
            Ok(match column {
                ColumnData::U8(bins) if bins.is_empty() => ColumnData::U8(Vec::new()),
                ColumnData::U32(rows) if feature.is_presorted() => {
                    ColumnData::U32(filter_column(rows, count, select_row)?)
                }
                _ => with_bin_type!(map column, bins => {
                    filter_column(bins, count, |row, bin| (bin, flags[row] >= SELECTED_BIT))?
                }),
            })
        };
        let chunk_size = MIN_COPY_TASK_SIZE.div_ceil(index.rows.len());
        let chunks = index.columns.chunks(chunk_size).zip(index.features.chunks(chunk_size));
        let chunks = context.map_items(chunks, |(columns, features)| {
            memory::collect_results(columns.iter().zip(features).map(copy_column))
        })?;
        let mut columns = memory::allocate_capacity(index.columns.len())?;
        columns.extend(chunks.into_iter().flatten());
        let SparseEntries { rows, keys } = &index.entries;
        let is_entry_selected = |position: usize| select_row(0, rows[position]).1;
        let entry_count = (0..rows.len()).filter(|&position| is_entry_selected(position)).count();
        let entries = SparseEntries {
            rows: filter_column(rows, entry_count, select_row)?,
            keys: filter_column(keys, entry_count, |position, key| {
                (key, is_entry_selected(position))
            })?,
        };
        Ok(Self { rows: filter_column(&index.rows, count, select_row)?, columns, entries })
    }

    /// Copies `rows` of an `index` whose columns are all binned, in time proportional to their
    /// number. Only `features`, which ascend, may be searched.
    pub fn gather_bins(index: &ColumnIndex, rows: &[PackedRow], features: &[u32]) -> Result<Self> {
        let columns = (0..).zip(&index.columns).map(|(feature, column)| {
            let rows = if features.binary_search(&feature).is_ok() { rows } else { &[] };
            Ok(with_bin_type!(map column, bins => {
                memory::collect_vec(rows.iter().map(|&row| bins[get_row_index(row)]))?
            }))
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(Self { rows: memory::collect_vec(rows.iter().copied())?, columns, ..Self::default() })
    }

    /// A copy with only the column of `feature`.
    pub fn copy_column(&self, feature: usize, info: &FeatureInfo) -> Result<Self> {
        let copy_slice = |items: &[u32]| memory::collect_vec(items.iter().copied());
        let column = with_bin_type!(map &self.columns[feature], data => memory::collect_vec(data.iter().copied())?);
        let SparseEntries { rows, keys } = &self.entries;
        let range = if let ColumnEncoding::Sparse(own) = &info.encoding {
            own.find_range(keys, 0)
        } else {
            0..0
        };
        let entries = SparseEntries {
            rows: copy_slice(&rows[range.clone()])?,
            keys: copy_slice(&keys[range])?,
        };
        Ok(Self { rows: copy_slice(&self.rows)?, columns: vec![column], entries })
    }

    pub fn as_slice(&mut self) -> Result<PartitionSlice<'_>> {
        let is_stored = |column: &OwnedColumn| with_bin_type!(column, data => !data.is_empty());
        let (feature_count, mut column_indices) = (self.columns.len(), None);
        let mut columns =
            memory::allocate_capacity(self.columns.iter().filter(|&c| is_stored(c)).count())?;
        for (feature, column) in self.columns.iter_mut().enumerate().filter(|c| is_stored(c.1)) {
            columns.push((feature, with_bin_type!(map column, data => &mut data[..])));
        }
        if columns.len() < feature_count {
            let mut indices = memory::allocate_zeroed(columns.last().map_or(0, |c| c.0 + 1))?;
            (0..).zip(&columns).for_each(|(index, column)| indices[column.0] = index);
            column_indices = Some(Arc::new(indices));
        }
        let entries =
            SparseEntries { rows: &mut self.entries.rows[..], keys: &mut self.entries.keys[..] };
        Ok(PartitionSlice { rows: &mut self.rows, columns, entries, column_indices })
    }
}

/// A branch-free `filter_map`. `select` takes a position and its item, and accepts `count` items.
fn filter_column<T: BinType>(
    column: &[T],
    count: usize,
    select: impl Fn(usize, T) -> (T, bool),
) -> Result<Vec<T>> {
    let mut output = memory::allocate_zeroed(count + 1)?;
    let mut len = 0;
    for (position, &item) in column.iter().enumerate() {
        let (item, is_selected) = select(position, item);
        output[len] = item;
        len += usize::from(is_selected);
    }
    output.truncate(count);
    Ok(output)
}

/// The rows and the sparse entries of a node, as ranges of a `PartitionSlice`.
#[derive(Clone)]
pub struct Extent {
    pub rows: Range<usize>,
    pub entries: Range<usize>,
}

impl Extent {
    pub fn split_at(&self, row_count: usize, entry_count: usize) -> [Self; 2] {
        let (row, entry) = (self.rows.start + row_count, self.entries.start + entry_count);
        [
            Self { rows: self.rows.start..row, entries: self.entries.start..entry },
            Self { rows: row..self.rows.end, entries: entry..self.entries.end },
        ]
    }
}

/// The range of a `DataPartition` that one task owns.
pub struct PartitionSlice<'a> {
    pub rows: &'a mut [PackedRow],
    /// Each feature that has a stored column, with that column.
    pub columns: Vec<(usize, ColumnSlice<'a>)>,
    pub entries: SparseEntries<&'a mut [u32]>,
    /// By feature, its index in `columns`. `None` if every feature has a stored column.
    column_indices: Option<Arc<Vec<u32>>>,
}

impl<'a> PartitionSlice<'a> {
    #[inline(always)]
    pub fn get_column(&self, feature: usize) -> &ColumnSlice<'a> {
        let index =
            self.column_indices.as_ref().map_or(feature, |indices| indices[feature] as usize);
        &self.columns[index].1
    }

    #[inline(always)]
    pub fn get_entries(&self, range: Range<usize>) -> SparseEntries<&[u32]> {
        SparseEntries { rows: &self.entries.rows[range.clone()], keys: &self.entries.keys[range] }
    }

    /// Removes and returns as many of the first rows and entries as `extent` has.
    pub fn split_off_front(&mut self, extent: &Extent) -> Result<Self> {
        fn take_front<'a, T>(slice: &mut &'a mut [T], range: &Range<usize>) -> &'a mut [T] {
            slice.split_off_mut(..range.len()).expect("a child's range is within its parent's")
        }
        let columns = self.columns.iter_mut().map(|(feature, column)| {
            (*feature, with_bin_type!(map column, data => take_front(data, &extent.rows)))
        });
        Ok(Self {
            columns: memory::collect_vec(columns)?,
            rows: take_front(&mut self.rows, &extent.rows),
            entries: SparseEntries {
                rows: take_front(&mut self.entries.rows, &extent.entries),
                keys: take_front(&mut self.entries.keys, &extent.entries),
            },
            column_indices: self.column_indices.clone(),
        })
    }

    pub fn get_full_range(&self) -> Range<usize> {
        0..self.rows.len()
    }
}
