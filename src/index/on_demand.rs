//! Reads and sorts one node's values of a column that has no index.

use super::packed_row::{DUPLICATE_BIT, PackedRow, get_row_index};
use super::presort::ValueSorter;
use crate::data::{SparseColumn, Values};
use crate::error::Result;
use crate::util::context::ExecutionContext;
use crate::util::memory::Buffer;

/// Whether testing each entry of `column` is faster than a binary search for each of some rows.
pub fn is_scan_faster(column: &SparseColumn, row_count: usize) -> bool {
    column.get_entry_count() < 16 * row_count
}

/// The rows of one node.
#[derive(Clone, Copy)]
pub struct RowSet<'a> {
    pub rows: &'a [PackedRow],
    /// By row index: the packed row with `DUPLICATE_BIT` set, or zero for a row of another node.
    /// Empty if the table has no sparse column.
    members: &'a [PackedRow],
}

impl RowSet<'_> {
    /// Calls `function` with the set of `rows`. `buffer` contains zeros on entry and on return.
    /// `table_row_count` is zero if the table has no sparse column.
    pub fn with_rows<T>(
        rows: &[PackedRow],
        table_row_count: usize,
        buffer: &mut Buffer,
        function: impl FnOnce(RowSet) -> Result<T>,
    ) -> Result<T> {
        let members = buffer.get_slice::<PackedRow>(table_row_count)?;
        let marked_rows = if members.is_empty() { &[] } else { rows };
        marked_rows.iter().for_each(|&row| members[get_row_index(row)] = row | DUPLICATE_BIT);
        let result = function(RowSet { rows, members });
        marked_rows.iter().for_each(|&row| members[get_row_index(row)] = 0);
        result
    }
}

#[derive(Default)]
pub struct OnDemandReader {
    values: Buffer,
    rows: Buffer,
    sorter: ValueSorter,
}

impl OnDemandReader {
    /// Reads the value of each row of `node`, unless a scan of the column's entries is faster.
    pub fn read_values(&mut self, column: &Values, node: RowSet) -> Result<Option<&[f64]>> {
        if matches!(column, Values::Sparse(column) if is_scan_faster(column, node.rows.len())) {
            return Ok(None);
        }
        let values = &mut self.values.get_slice::<f64>(node.rows.len() + 1)?[..node.rows.len()];
        column.gather_values(node.rows.iter().map(|&row| get_row_index(row)), values);
        Ok(Some(values))
    }

    /// The value and row of each non-zero entry of `node`, in order of value, with NaN last. The
    /// caller has just called `read_values` with the same arguments.
    pub fn sort_entries(
        &mut self,
        column: &Values,
        node: RowSet,
        context: &ExecutionContext,
    ) -> Result<impl ExactSizeIterator<Item = (f64, PackedRow)> + use<'_>> {
        let values = self.values.get_slice::<f64>(node.rows.len() + 1)?;
        let rows = self.rows.get_slice::<PackedRow>(node.rows.len() + 1)?;
        let mut count = 0;
        match column {
            Values::Sparse(column) if is_scan_faster(column, node.rows.len()) => {
                for (row_index, value) in column.iter_nonzeros() {
                    (values[count], rows[count]) = (value, node.members[row_index]);
                    count += usize::from(rows[count] != 0);
                }
            }
            _ => {
                for (index, &row) in node.rows.iter().enumerate() {
                    let value = values[index];
                    (values[count], rows[count]) = (value, row);
                    count += usize::from(value != 0.0);
                }
            }
        }
        Ok(self
            .sorter
            .sort_values(&values[..count], context)?
            .map(|(value, index)| (value, rows[index])))
    }
}
