//! The partition mask of a split on a feature whose stored column doesn't identify its values.

use fearless_simd::Level;

use crate::data::Values;
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::index::{ColumnEncoding, FeatureInfo, PackedRow, RANGE_COUNT, is_scan_faster};
use crate::partition::{Extent, PartitionMask, PartitionSlice};
use crate::tree::{Split, SplitKind};
use crate::util::memory::Buffer;

pub struct ValueRouter<'a> {
    pub split: &'a Split,
    /// The rows whose branch is below this one go left.
    pub middle: usize,
    pub feature: &'a FeatureInfo<'a>,
    pub table_row_count: usize,
    pub simd: Level,
}

impl ValueRouter<'_> {
    fn goes_left(&self, value: f64) -> bool {
        self.split.find_branch(value) < self.middle
    }

    pub fn set_mask(
        &self,
        mask: &mut PartitionMask,
        extent: &Extent,
        partition: &PartitionSlice,
        buffer: &mut Buffer,
    ) -> Result<()> {
        let (rows, column) = (&partition.rows[extent.rows.clone()], &self.feature.column.values);
        match (&self.feature.encoding, column) {
            (ColumnEncoding::Sparse(keys), _) => {
                let entries = partition.get_entries(extent.entries.clone());
                let entries = keys.iter_entries(&entries, keys.find_range(entries.keys, 0));
                self.route_entries(
                    mask,
                    rows,
                    entries.map(|(value, row)| (get_row_index(row), value)),
                )
            }
            // Only the values in the threshold's own range are read.
            (ColumnEncoding::Quantized(quantizer), _)
                if let &[threshold] = self.split.get_thresholds() =>
            {
                let bins = partition.get_column(self.split.feature as usize).as_quantized();
                let (bins, last_bin) = (&bins[extent.rows.clone()], quantizer.find_bin(threshold));
                let missing_bin =
                    if self.goes_left(f64::NAN) { RANGE_COUNT as u8 } else { u8::MAX };
                mask.set_from_items(
                    bins,
                    move |bin| (bin < last_bin) | (bin == missing_bin),
                    self.simd,
                )?;
                let is_below =
                    |position: usize| column.get_value(get_row_index(rows[position])) <= threshold;
                mask.add_rows_of_bin((bins, last_bin), is_below, self.simd);
                Ok(())
            }
            (_, Values::Sparse(column)) if is_scan_faster(column, rows.len()) => {
                self.route_entries(mask, rows, column.iter_nonzeros())
            }
            _ => {
                let values = buffer.get_slice::<f64>(rows.len())?;
                column.gather_values(rows.iter().map(|&row| get_row_index(row)), values);
                self.route_values(mask, values)
            }
        }
    }

    /// `entries` have the row index and the value of every non-zero value of `rows`.
    fn route_entries(
        &self,
        mask: &mut PartitionMask,
        rows: &[PackedRow],
        entries: impl Iterator<Item = (usize, f64)> + Clone,
    ) -> Result<()> {
        let is_zero_left = self.goes_left(0.0);
        let exceptions = entries.filter(|entry| self.goes_left(entry.1) != is_zero_left);
        let exceptions = exceptions.map(|entry| entry.0);
        mask.set_from_exceptions(rows, is_zero_left, exceptions, self.table_row_count, self.simd)
    }

    /// The two most common kinds of split have predicates that vectorize.
    fn route_values(&self, mask: &mut PartitionMask, values: &[f64]) -> Result<()> {
        let is_missing_left = self.goes_left(f64::NAN);
        match &self.split.kind {
            SplitKind::Ranges(thresholds) if let &[threshold] = &thresholds[..] => {
                let goes_left =
                    move |value: f64| (value <= threshold) | (value.is_nan() & is_missing_left);
                mask.set_from_items(values, goes_left, self.simd)
            }
            SplitKind::Subset { members, branch } if let &[member] = &members[..] => {
                let (member, is_member_left) = (f64::from(member), *branch == 0);
                let goes_left = move |value: f64| match value.is_nan() {
                    true => is_missing_left,
                    false => (value == member) == is_member_left,
                };
                mask.set_from_items(values, goes_left, self.simd)
            }
            _ => mask.set_from_items(values, |value| self.goes_left(value), self.simd),
        }
    }
}
