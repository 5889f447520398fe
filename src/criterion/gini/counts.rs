//! Multi-class Gini without weights, in integer arithmetic.
//!
//! A split costs `-(left squares / left rows + right squares / right rows)`, and moving one row
//! updates each sum of squared counts in O(1). Blocks are skipped by the bound of `scalar::bound`,
//! summed over each class against the others.

use std::array::from_fn;

use crate::criterion::scan::blocks::{MAX_UNBLOCKED_ROWS, visit_blocks, with_block_size};
use crate::criterion::scan::{ScanBuffers, ThresholdSelector};
use crate::criterion::score::Score;
use crate::error::Result;
use crate::index::PackedRow;

/// Blocks are bounded for up to this many classes, whose counts in a block fit one vector of bytes.
const LANES: usize = 16;
type ClassCounts = [u32; LANES];

pub struct CountScan<'a, F> {
    pub get_slot: F,
    pub total: &'a [u32],
}

impl<F: Fn(PackedRow) -> usize + Copy> CountScan<'_, F> {
    #[inline(always)]
    pub fn scan_rows(
        &self,
        selector: &mut ThresholdSelector,
        initial_left: &[u32],
        buffers: &mut ScanBuffers,
    ) -> Result<()> {
        let threshold_count = selector.rows.len() - 1;
        if threshold_count <= MAX_UNBLOCKED_ROWS || self.total.len() > LANES {
            let left = buffers.counts.get_slice(initial_left.len())?;
            left.iter_mut().zip(initial_left).for_each(|(count, &initial)| *count = initial);
            self.scan_block(selector, left, 0, threshold_count);
            return Ok(());
        }
        with_block_size!(threshold_count, BLOCK => self.scan_blocks::<BLOCK>(selector, initial_left, buffers))
    }

    #[inline(always)]
    fn scan_blocks<const BLOCK: usize>(
        &self,
        selector: &mut ThresholdSelector,
        initial_left: &[u32],
        buffers: &mut ScanBuffers,
    ) -> Result<()> {
        let rows = &selector.rows[..selector.rows.len() - 1];
        let block_count = rows.len().div_ceil(BLOCK);
        let block_counts = buffers.terms.get_slice::<[u8; LANES]>(block_count)?;
        let (blocks, remainder) = rows.as_chunks::<BLOCK>();
        block_counts[block_count - 1] = self.count_classes(remainder);
        block_counts
            .iter_mut()
            .zip(blocks)
            .for_each(|(counts, rows)| *counts = self.count_classes(rows));
        let prefix_counts = buffers.stats.get_slice::<ClassCounts>(block_count)?;
        let (upper_bounds, end_proxies) =
            buffers.costs.get_slice::<f64>(2 * block_count)?.split_at_mut(block_count);
        let row_count = f64::from(self.total.iter().sum::<u32>());
        let proportions = pad_counts(self.total).map(|count| (f64::from(count) / row_count) as f32);
        // The bounds are in single precision, so each centered sum is widened by its rounding error.
        let error = row_count as f32 * 4.0 * f32::EPSILON;
        let (mut left, mut left_count) =
            (pad_counts(initial_left), initial_left.iter().sum::<u32>());
        for (block, block_rows) in rows.chunks(BLOCK).enumerate() {
            let (counts, len) = (block_counts[block], block_rows.len() as u32);
            let (mut max_squares, mut end_squares) = ([0.0; LANES], [0.0; LANES]);
            prefix_counts[block] = left;
            for slot in 0..LANES {
                let (count, proportion) = (f32::from(counts[slot]), proportions[slot]);
                let centered = left[slot] as i32 as f32 - left_count as f32 * proportion;
                let above = centered + count * (1.0 - proportion);
                let below = (len as f32 - count) * proportion - centered;
                max_squares[slot] = (if above > below { above } else { below } + error).powi(2);
                end_squares[slot] = (centered + count - len as f32 * proportion).powi(2);
                left[slot] += u32::from(counts[slot]);
            }
            [upper_bounds[block], end_proxies[block]] = sum_lanes(max_squares, end_squares);
            left_count += len;
        }
        let (initial_count, final_count) =
            (f64::from(left_count) - rows.len() as f64, f64::from(left_count));
        for (block, (upper, end)) in (0..).zip(upper_bounds.iter_mut().zip(&mut *end_proxies)) {
            let min = |a: f64, b: f64| if a < b { a } else { b };
            let start = initial_count + f64::from(block) * BLOCK as f64;
            let [start_product, end_product] =
                [start + 1.0, min(start + BLOCK as f64, final_count)]
                    .map(|left_count| left_count * (row_count - left_count));
            (*upper, *end) =
                (*upper * row_count / min(start_product, end_product), *end / end_product);
        }
        let node_cost =
            -self.total.iter().map(|&count| f64::from(count).powi(2)).sum::<f64>() / row_count;
        visit_blocks::<BLOCK>(
            selector,
            upper_bounds,
            end_proxies,
            |selector| (node_cost - selector.best.get_max_cost()) * (1.0 - 1e-5),
            #[inline(always)]
            |selector, block, start, end| {
                let left = &mut { prefix_counts[block] }[..self.total.len()];
                self.scan_block(selector, left, start, end);
            },
        );
        Ok(())
    }

    /// Counts the classes of a block in the bytes of a register, with no store-to-load dependency.
    #[inline(always)]
    fn count_classes(&self, rows: &[PackedRow]) -> [u8; LANES] {
        static ONE_HOT: [[u8; LANES]; LANES] = {
            let (mut vectors, mut slot) = ([[0; LANES]; LANES], 0);
            while slot < LANES {
                vectors[slot][slot] = 1;
                slot += 1;
            }
            vectors
        };
        let vectors = rows.iter().map(|&row| &ONE_HOT[(self.get_slot)(row) % LANES]);
        vectors.fold([0; LANES], |counts, vector| from_fn(|slot| counts[slot] + vector[slot]))
    }

    /// Evaluates the threshold after each row of `start..end`. `left` has the counts before `start`.
    #[inline(always)]
    fn scan_block(
        &self,
        selector: &mut ThresholdSelector,
        left: &mut [u32],
        start: usize,
        end: usize,
    ) {
        let (get_slot, total) = (self.get_slot, &self.total[..left.len()]);
        let (mut sums, mut max_cost) = (GiniSums::new(left, total), selector.best.get_max_cost());
        for (left_len, &row) in (start + 1..).zip(&selector.rows[start..end]) {
            let slot = get_slot(row);
            sums.move_row_left(left[slot].into(), total[slot].into());
            left[slot] += 1;
            let (numerator, denominator) = sums.compute_cost_fraction();
            if numerator <= max_cost * denominator {
                let cost = numerator / denominator;
                selector.update_best(left_len, Score::new(cost, -cost));
                max_cost = selector.best.get_max_cost();
            }
        }
    }
}

/// The row count and the sum of squared class counts of the left and right branches.
pub struct GiniSums {
    row_counts: [f64; 2],
    squares: [i64; 2],
}

impl GiniSums {
    #[inline(always)]
    pub fn new(left: &[u32], total: &[u32]) -> Self {
        let (mut row_counts, mut squares) = ([0; 2], [0; 2]);
        for (&left, &total) in left.iter().zip(total) {
            let counts = [left, total - left];
            row_counts = from_fn(|side| row_counts[side] + counts[side]);
            squares = from_fn(|side| squares[side] + u64::from(counts[side]).pow(2));
        }
        Self { row_counts: row_counts.map(f64::from), squares: squares.map(|sum| sum as i64) }
    }

    /// Moves a row to the left branch, which had `left` of the `total` rows of its class.
    #[inline(always)]
    fn move_row_left(&mut self, left: i64, total: i64) {
        self.squares = [self.squares[0] + 2 * left + 1, self.squares[1] - 2 * (total - left) + 1];
        self.row_counts = [self.row_counts[0] + 1.0, self.row_counts[1] - 1.0];
    }

    /// The cost, as numerator and denominator.
    #[inline(always)]
    pub fn compute_cost_fraction(&self) -> (f64, f64) {
        let ([left, right], squares) = (self.row_counts, self.squares);
        (-(squares[0] as f64 * right + squares[1] as f64 * left), left * right)
    }
}

/// Adds `bin` to `left`. Returns true if the cost of that split certainly exceeds `max_cost`. The
/// test is in single precision, on four classes at a time.
#[inline(always)]
pub fn extend_left_counts(
    left: &mut [[u32; 4]],
    bin: &[[u32; 4]],
    total: &[[u32; 4]],
    max_cost: f64,
) -> bool {
    // Left rows, right rows, left squares and right squares.
    let mut sums = [[0.0f32; 4]; 4];
    for ((left, bin), total) in left.iter_mut().zip(bin).zip(total) {
        *left = from_fn(|lane| left[lane] + bin[lane]);
        let counts: [[f32; 4]; 2] = [
            from_fn(|lane| left[lane] as i32 as f32),
            from_fn(|lane| (total[lane] - left[lane]) as i32 as f32),
        ];
        for (side, counts) in counts.into_iter().enumerate() {
            sums[side] = from_fn(|lane| sums[side][lane] + counts[lane]);
            sums[2 + side] = from_fn(|lane| sums[2 + side][lane] + counts[lane] * counts[lane]);
        }
    }
    let [left_rows, right_rows, left_squares, right_squares] =
        sums.map(|[a, b, c, d]| (a + c) + (b + d));
    let margin = 1.0 + (8 + total.len()) as f32 * 4.0 * f32::EPSILON;
    let numerator = left_squares * right_rows + right_squares * left_rows;
    -numerator * margin > max_cost as f32 * left_rows * right_rows
}

#[inline(always)]
fn pad_counts(counts: &[u32]) -> ClassCounts {
    from_fn(|slot| counts.get(slot).copied().unwrap_or(0))
}

/// The sum of each argument, in an order that vectorizes.
#[inline(always)]
fn sum_lanes(first: [f32; LANES], second: [f32; LANES]) -> [f64; 2] {
    [first, second].map(|lanes| {
        let halves: [f32; 8] = from_fn(|lane| lanes[lane] + lanes[lane + 8]);
        let [a, b, c, d] = from_fn(|lane| halves[lane] + halves[lane + 4]);
        f64::from((a + c) + (b + d))
    })
}
