//! A row index and three flag bits in four bytes, so that a scan reads little other memory.

use crate::data::{Target, Values};

pub type PackedRow = u32;

/// For a target with two classes, the row's label. The index copies this bit without reading it.
pub const LABEL_BIT: PackedRow = 1;
/// In a presorted column: the value is missing. These rows are last.
pub const MISSING_BIT: PackedRow = 2;
/// In a presorted column: another row has an equal value.
pub const DUPLICATE_BIT: PackedRow = 4;
pub const ROW_SHIFT: u32 = 3;

/// The row with its label bit, and no other flag.
#[inline]
pub fn pack_row(row: usize, target: &Target) -> PackedRow {
    let label = if let Target::Classes { labels, count: 2 } = target { labels[row] } else { 0 };
    (row as PackedRow) << ROW_SHIFT | PackedRow::from(label)
}

#[inline]
pub fn get_row_index(row: PackedRow) -> usize {
    (row >> ROW_SHIFT) as usize
}

/// Whether two rows of a presorted column have equal values, so that no threshold separates them.
#[inline(always)]
pub fn has_equal_values(values: &Values, low: PackedRow, high: PackedRow) -> bool {
    low & high & DUPLICATE_BIT != 0
        && values.get_value(get_row_index(low)) == values.get_value(get_row_index(high))
}

/// Splits a range of a presorted column into the rows with a value and the rows without.
#[inline]
pub fn split_off_missing(rows: &[PackedRow]) -> (&[PackedRow], &[PackedRow]) {
    match rows.last() {
        Some(last) if last & MISSING_BIT != 0 => {
            rows.split_at(rows.partition_point(|row| row & MISSING_BIT == 0))
        }
        _ => (rows, &[]),
    }
}
