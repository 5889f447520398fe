//! A set of rows of the table, against which a whole column of rows is tested in vector lanes.

use fearless_simd::prelude::*;

use crate::error::Result;
use crate::index::packed_row::{PackedRow, ROW_SHIFT, get_row_index};
use crate::util::bits::make_low_mask;
use crate::util::memory;

/// A set of at most this many rows is compared with each row, which needs no gather.
const MAX_LISTED_ROWS: usize = 4;

#[derive(Default)]
pub struct RowMarks {
    /// One bit for each row index, from the most significant. Unlike bytes, bits fit the L1 cache.
    words: Vec<u32>,
    /// The indices of the marked rows, if there are so few, and then `u32::MAX`.
    listed_rows: [u32; MAX_LISTED_ROWS],
    marked_count: usize,
}

impl RowMarks {
    /// `row_indices` are below `table_row_count`.
    pub fn mark_rows(
        &mut self,
        row_indices: impl Iterator<Item = usize>,
        table_row_count: usize,
    ) -> Result<()> {
        if self.words.is_empty() {
            self.words = memory::allocate_zeroed(table_row_count.div_ceil(32))?;
        }
        if self.marked_count == 0 {
            self.listed_rows = [u32::MAX; _];
        }
        for row in row_indices {
            self.words[row / 32] |= 1 << 31 >> (row % 32);
            self.listed_rows[self.marked_count % MAX_LISTED_ROWS] = row as u32;
            self.marked_count += 1;
        }
        Ok(())
    }

    /// `row_indices` include every marked row.
    pub fn clear_marks(&mut self, row_indices: impl Iterator<Item = usize>) {
        row_indices.for_each(|row| self.words[row / 32] = 0);
        self.marked_count = 0;
    }

    /// Sets bit `i` of `mask` if whether `rows[i]` is marked equals `is_marked`.
    #[inline(always)]
    pub fn compute_mask<S: Simd>(
        &self,
        simd: S,
        rows: &[PackedRow],
        is_marked: bool,
        mask: &mut [u64],
    ) {
        let (words, inversion) = (&self.words[..], if is_marked { 0 } else { u64::MAX });
        if rows.len() < S::u32s::LEN {
            let get_bit = |row: usize| u64::from(words[row / 32] << (row % 32) >> 31);
            let word = rows.iter().rfold(0, |word, &row| 2 * word + get_bit(get_row_index(row)));
            mask.fill((word ^ inversion) & !(u64::MAX << rows.len()));
        } else if self.marked_count <= MAX_LISTED_ROWS {
            let [a, b, c, d] = self.listed_rows;
            fill_mask::<S>(
                rows,
                inversion,
                mask,
                #[inline(always)]
                |rows| {
                    let rows = S::u32s::from_slice(simd, rows) >> ROW_SHIFT;
                    (rows.simd_eq(a) | rows.simd_eq(b) | rows.simd_eq(c) | rows.simd_eq(d))
                        .to_bitmask()
                },
            );
        } else {
            fill_mask::<S>(
                rows,
                inversion,
                mask,
                #[inline(always)]
                |rows| {
                    let words = S::u32s::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| words[get_row_index(rows[lane]) / 32],
                    );
                    let shifts = (S::u32s::from_slice(simd, rows) >> ROW_SHIFT) & 31;
                    (words << shifts).bitcast::<S::i32s>().simd_lt(0).to_bitmask()
                },
            );
        }
    }
}

/// `test_vector` returns one bit for each of a vector of rows. `rows` fill at least one vector.
#[inline(always)]
fn fill_mask<S: Simd>(
    rows: &[PackedRow],
    inversion: u64,
    mask: &mut [u64],
    test_vector: impl Fn(&[PackedRow]) -> u64,
) {
    let (lanes, (chunks, remainder)) = (S::u32s::LEN, rows.as_chunks::<64>());
    for (word, rows) in mask.iter_mut().zip(chunks) {
        let mut bits = 0;
        for index in 0..64 / lanes {
            bits |= test_vector(&rows[index * lanes..][..lanes]) << (index * lanes);
        }
        *word = bits ^ inversion;
    }
    if !remainder.is_empty() {
        // The last vector overlaps the one before it.
        let mut bits = test_vector(&rows[rows.len() - lanes..]) << (64 - lanes);
        bits >>= 64 - remainder.len();
        for (index, rows) in remainder[..remainder.len() - 1].chunks_exact(lanes).enumerate() {
            bits |= test_vector(rows) << (index * lanes);
        }
        mask[chunks.len()] = (bits ^ inversion) & make_low_mask(remainder.len());
    }
}
