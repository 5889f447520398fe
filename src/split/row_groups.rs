//! Reads one node's rows of a column of any encoding, grouped by value.

use std::ops::Range;

use super::feature_search::SearchNode;
use crate::data::{FeatureKind, Values};
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index, has_equal_values, split_off_missing};
use crate::index::{
    BinType, ColumnEncoding, FeatureInfo, OnDemandReader, RowSet, has_few_values, with_bin_type,
};
use crate::util::context::ExecutionContext;
use crate::util::memory::Buffer;

/// One group for each distinct value, ascending, and then one for the missing values.
pub struct RowGroups<'a> {
    rows: &'a [PackedRow],
    /// The start of each group in `rows`, and the end of the last.
    starts: &'a [u32],
    pub coordinates: Coordinates<'a>,
    /// The group of a sparse column's zeros, whose rows are not listed. It has all the node's others.
    pub implicit_group: Option<usize>,
    /// See `ValueSequence::get_distinct_count`.
    pub distinct_count: usize,
}

/// How a candidate split refers to the groups.
#[derive(Clone, Copy)]
pub enum Coordinates<'a> {
    /// By position in a presorted column with these values.
    Positions(&'a Values<'a>),
    /// By the bin of each group, which has the value `bin_values[bin]`.
    Bins { bins: &'a [u32], bin_values: &'a [f64] },
}

impl<'a> RowGroups<'a> {
    /// The number of groups that have a value.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.starts.len() - 2
    }

    #[inline(always)]
    pub fn get_rows(&self, groups: Range<usize>) -> &'a [PackedRow] {
        &self.rows[self.starts[groups.start] as usize..self.starts[groups.end] as usize]
    }

    #[inline(always)]
    pub fn get_missing_rows(&self) -> &'a [PackedRow] {
        self.get_rows(self.len()..self.len() + 1)
    }

    pub fn get_value(&self, group: usize) -> f64 {
        match self.coordinates {
            Coordinates::Positions(values) => {
                values.get_value(get_row_index(self.rows[self.starts[group] as usize]))
            }
            Coordinates::Bins { bins, bin_values } => bin_values[bins[group] as usize],
        }
    }

    /// See `ValueSequence::get_neighbors`.
    pub fn get_neighbors(&self, left_len: usize) -> [u32; 2] {
        match self.coordinates {
            Coordinates::Positions(_) => [self.starts[left_len] - 1, self.starts[left_len]],
            Coordinates::Bins { bins, .. } => [bins[left_len - 1], bins[left_len]],
        }
    }
}

/// Reusable storage for `RowGroups`.
#[derive(Default)]
pub struct GroupReader {
    storage: GroupStorage,
    on_demand: OnDemandReader,
    /// The end of the entries of the last sparse feature that was read.
    entry_cursor: usize,
}

#[derive(Default)]
struct GroupStorage {
    rows: Buffer,
    starts: Buffer,
    bins: Buffer,
    /// The values of temporary bins, or the scratch memory of a sort.
    scratch: Buffer,
}

impl GroupReader {
    /// `None` if the feature is constant in the node.
    #[inline]
    pub fn read_groups<'a>(
        &'a mut self,
        (feature, info): (usize, &'a FeatureInfo),
        node: &'a SearchNode,
        row_set: RowSet,
        context: &ExecutionContext,
    ) -> Result<Option<RowGroups<'a>>> {
        let (partition, range, values) = (node.partition, node.range.clone(), &info.column.values);
        let storage = &mut self.storage;
        let (mut groups, column_distinct_count) = match &info.encoding {
            &ColumnEncoding::Presorted { distinct_count } => {
                let rows = &partition.get_column(feature).as_presorted()[range];
                (storage.group_presorted(rows, values)?, distinct_count)
            }
            ColumnEncoding::Binned { bin_values } => {
                with_bin_type!(partition.get_column(feature), bins => {
                    (storage.group_binned(row_set.rows, &bins[range], bin_values)?, 0)
                })
            }
            ColumnEncoding::Sparse(keys) => {
                let node_entries = partition.get_entries(node.entry_range.clone());
                let range = keys.find_range(node_entries.keys, self.entry_cursor);
                self.entry_cursor = range.end;
                if range.is_empty() {
                    return Ok(None);
                }
                let entries = keys.iter_entries(&node_entries, range);
                let is_continuous = info.column.kind == FeatureKind::Continuous;
                let distinct_count = if is_continuous { keys.count_distinct_values() } else { 0 };
                (storage.group_entries(entries, info, row_set.rows)?, distinct_count)
            }
            _ => {
                self.on_demand.read_values(values, row_set)?;
                let entries = self.on_demand.sort_entries(values, row_set, context)?;
                (storage.group_entries(entries, info, row_set.rows)?, 0)
            }
        };
        let missing_count = groups.get_missing_rows().len();
        if !has_few_values(column_distinct_count, values.get_row_count()) {
            groups.distinct_count = column_distinct_count.min(row_set.rows.len() - missing_count);
        }
        Ok((groups.len() + usize::from(missing_count > 0) > 1).then_some(groups))
    }
}

/// `starts` has room for two more elements after those of the `len` groups that have a value.
/// The rows from `missing_start` have none.
fn make_groups<'a>(
    rows: &'a [PackedRow],
    (starts, len): (&'a mut [u32], usize),
    missing_start: usize,
    coordinates: Coordinates<'a>,
) -> RowGroups<'a> {
    (starts[len], starts[len + 1]) = (missing_start as u32, rows.len() as u32);
    RowGroups {
        rows,
        starts: &starts[..len + 2],
        coordinates,
        implicit_group: None,
        distinct_count: len,
    }
}

impl GroupStorage {
    fn group_presorted<'a>(
        &'a mut self,
        rows: &'a [PackedRow],
        values: &'a Values,
    ) -> Result<RowGroups<'a>> {
        let present = split_off_missing(rows).0;
        let starts = self.starts.get_slice::<u32>(present.len() + 2)?;
        let mut len = usize::from(!present.is_empty());
        starts[0] = 0;
        for (position, &[low, high]) in (1..).zip(present.array_windows()) {
            starts[len] = position;
            len += usize::from(!has_equal_values(values, low, high));
        }
        Ok(make_groups(rows, (starts, len), present.len(), Coordinates::Positions(values)))
    }

    /// `row_bins` has the bin of each of `node_rows`.
    fn group_binned<'a>(
        &'a mut self,
        node_rows: &[PackedRow],
        row_bins: &[impl BinType],
        bin_values: &'a [f64],
    ) -> Result<RowGroups<'a>> {
        let (row_count, missing_bin) = (node_rows.len(), bin_values.len());
        let rows = self.rows.get_slice::<PackedRow>(row_count)?;
        let starts = self.starts.get_slice::<u32>(row_count.min(missing_bin) + 2)?;
        let bins = self.bins.get_slice::<u32>(starts.len())?;
        let pairs = row_bins.iter().map(|bin| bin.to_index()).zip(node_rows);
        let (mut len, mut start) = (0, 0);
        let mut append_group = |bin: usize, group_len: usize| {
            let group_start = start as u32;
            if group_len > 0 && bin < missing_bin {
                (bins[len], starts[len]) = (bin as u32, group_start);
                (len, start) = (len + 1, start + group_len);
            }
            group_start
        };
        // A counting sort, unless most bins are empty.
        if missing_bin <= 8 * row_count {
            let offsets = self.scratch.get_slice::<u32>(missing_bin + 1)?;
            offsets.fill(0);
            row_bins.iter().for_each(|bin| offsets[bin.to_index()] += 1);
            for (bin, offset) in offsets.iter_mut().enumerate() {
                *offset = append_group(bin, *offset as usize);
            }
            for (bin, &row) in pairs {
                rows[offsets[bin] as usize] = row;
                offsets[bin] += 1;
            }
        } else {
            let keys = self.scratch.get_slice::<u64>(row_count)?;
            for (key, (bin, &row)) in keys.iter_mut().zip(pairs) {
                *key = (bin as u64) << 32 | u64::from(row);
            }
            keys.sort_unstable();
            rows.iter_mut().zip(&*keys).for_each(|(row, &key)| *row = key as u32);
            for group in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
                append_group((group[0] >> 32) as usize, group.len());
            }
        }
        Ok(make_groups(
            rows,
            (starts, len),
            start,
            Coordinates::Bins { bins: &bins[..len], bin_values },
        ))
    }

    /// `entries` are the non-zero values of `node_rows`, ascending, with NaN last. The zeros of a
    /// nominal feature are listed, since its search moves every group.
    fn group_entries(
        &mut self,
        entries: impl ExactSizeIterator<Item = (f64, PackedRow)>,
        info: &FeatureInfo,
        node_rows: &[PackedRow],
    ) -> Result<RowGroups<'_>> {
        let (entry_count, lists_zeros) = (entries.len(), info.column.kind == FeatureKind::Nominal);
        let rows = self.rows.get_slice(if lists_zeros { node_rows.len() } else { entry_count })?;
        let starts = self.starts.get_slice::<u32>(entry_count + 3)?;
        let values = self.scratch.get_slice::<f64>(entry_count + 1)?;
        let (mut entries, mut len, mut end, mut zero_group) = (entries.peekable(), 0, 0, None);
        for is_negative in [true, false] {
            if !is_negative && entry_count < node_rows.len() {
                (values[len], starts[len], zero_group) = (0.0, end as u32, Some(len));
                len += 1;
                for &row in if lists_zeros { node_rows } else { &[] } {
                    if info.column.values.get_value(get_row_index(row)) == 0.0 {
                        rows[end] = row;
                        end += 1;
                    }
                }
            }
            let is_in_range = |value: f64| if is_negative { value < 0.0 } else { value > 0.0 };
            while let Some((value, row)) = entries.next_if(|entry| is_in_range(entry.0)) {
                (values[len], starts[len], rows[end]) = (value, end as u32, row);
                len += usize::from(len == 0 || values[len - 1] != value);
                end += 1;
            }
        }
        rows[end..].iter_mut().zip(entries).for_each(|(row, entry)| *row = entry.1);
        let bins = self.bins.get_slice::<u32>(len)?;
        (0..).zip(&mut *bins).for_each(|(bin, slot)| *slot = bin);
        let groups =
            make_groups(rows, (starts, len), end, Coordinates::Bins { bins, bin_values: values });
        Ok(RowGroups { implicit_group: zero_group.filter(|_| !lists_zeros), ..groups })
    }
}
