//! Quantile bins of a continuous feature. They affect the speed of the search, never its result.
//!
//! Bin `b` has the values in `(edges[b - 1], edges[b]]`. The last edge is infinity, and the next
//! bin index is for missing values.

use fearless_simd::{Level, dispatch};

use crate::data::Values;
use crate::error::{Result, check_argument};
use crate::util::memory;

const BLOCK_ROWS: usize = 256;
const CELL_COUNT: usize = 1 << 16;
/// If a cell has more edges, they stay where they are.
const MAX_MERGED_EDGES: usize = 3;
/// A flag on the first bin of a cell that has an edge inside it.
const SEVERAL_BINS: u16 = 1 << 15;

/// The edges of about `bin_count` bins. A value that is frequent in `sample` gets its own bin.
pub fn compute_bin_edges(sample: &Values, bin_count: usize) -> Result<Vec<f64>> {
    let mut values = memory::allocate_zeroed(sample.get_row_count())?;
    sample.read_block(0, &mut values);
    values.retain(|value| !value.is_nan());
    values.sort_unstable_by(f64::total_cmp);
    let bin_size = values.len().div_ceil(bin_count.max(1));
    let has_few_values = values.chunk_by(|a, b| a == b).count() <= bin_count / 2;
    let (mut edges, mut row_count) = (Vec::new(), 0);
    for run in values.chunk_by(|a, b| a == b) {
        row_count += run.len();
        if has_few_values || run.len() >= bin_size.max(2) {
            edges.push(run[0].next_down());
        } else if row_count < bin_size {
            continue;
        }
        edges.push(run[0]);
        row_count = 0;
    }
    edges.push(f64::INFINITY);
    edges.dedup();
    Ok(align_edges(&edges))
}

/// Moves each edge to the end of its cell, where that keeps the bins fine and the grid the same.
/// The cell of a value then gives its bin.
fn align_edges(edges: &[f64]) -> Vec<f64> {
    let (grid, mut aligned) = (CellGrid::new(edges), Vec::with_capacity(edges.len()));
    for cell_edges in edges.chunk_by(|&a, &b| grid.find_cell(a) == grid.find_cell(b)) {
        let bins = aligned.len()..aligned.len() + cell_edges.len();
        let defines_grid =
            bins.start <= 1 || bins.end + 2 >= edges.len() || bins.contains(&(edges.len() / 2));
        if defines_grid
            || bins.len() > MAX_MERGED_EDGES
            || (bins.start..=bins.end).any(|bin| get_single_value(edges, bin).is_some())
        {
            aligned.extend(cell_edges);
        } else {
            aligned.resize(bins.end, grid.find_cell_end(cell_edges[0], edges[bins.end]));
        }
    }
    aligned
}

/// The only value that `bin` can contain, if there is just one.
pub fn get_single_value(edges: &[f64], bin: usize) -> Option<f64> {
    let lowest = bin.checked_sub(1).map_or(f64::NEG_INFINITY, |below| edges[below].next_up());
    (lowest == edges[bin]).then_some(edges[bin])
}

/// Writes the bin index of each of `values` to `bins`.
pub fn assign_bins(values: &Values, edges: &[f64], bins: &mut [u16]) -> Result<()> {
    check_argument!(
        edges.len() < SEVERAL_BINS.into() && bins.len() == values.get_row_count(),
        "edges has {} values and bins {}; pass at most 32767 edges, and a bin for each row",
        edges.len(),
        bins.len()
    )?;
    let grid = CellGrid::new(edges);
    let mut bins_by_cell = Vec::with_capacity(CELL_COUNT);
    for (bin, &edge) in edges.iter().enumerate() {
        let cell = grid.find_cell(edge);
        bins_by_cell.resize(usize::from(cell) + 1, bin as u16);
        if grid.find_cell(edge.next_up()) == cell {
            bins_by_cell[usize::from(cell)] |= SEVERAL_BINS;
        }
    }
    bins_by_cell.resize(CELL_COUNT, edges.len() as u16);
    let (bins_by_cell, simd) = (&bins_by_cell[..CELL_COUNT], Level::new());
    let mut block = [0.0; BLOCK_ROWS];
    for (start, bins) in (0..).step_by(BLOCK_ROWS).zip(bins.chunks_mut(BLOCK_ROWS)) {
        values.read_block(start, &mut block[..bins.len()]);
        // `bins` first holds the cells, from a loop that vectorizes.
        dispatch!(simd, _ => for (bin, &value) in bins.iter_mut().zip(&block) {
            *bin = grid.find_cell(value);
        });
        for (bin, &value) in bins.iter_mut().zip(&block) {
            let mut index = usize::from(bins_by_cell[usize::from(*bin)]);
            if index >= SEVERAL_BINS.into() {
                // A frequent value is the second edge of its cell.
                index -= usize::from(SEVERAL_BINS);
                index += usize::from(value > edges[index]);
                if edges.get(index).is_some_and(|&edge| value > edge) {
                    index = edges.partition_point(|&edge| value > edge);
                }
            }
            *bin = std::hint::select_unpredictable(value.is_nan(), edges.len(), index) as u16;
        }
    }
    Ok(())
}

/// Divides each of 32 powers of two of the distance from the median into 1,024 cells, on each side.
#[derive(Clone, Copy)]
struct CellGrid {
    center: f64,
    /// The inverse of the greatest finite distance of an edge.
    scale: f64,
}

impl CellGrid {
    fn new(edges: &[f64]) -> Self {
        let center = edges.get(edges.len() / 2).copied().filter(|edge| edge.is_finite());
        let center = center.unwrap_or(0.0);
        let distances = edges.iter().map(|edge| (edge - center).abs()).filter(|d| d.is_finite());
        let scale = distances.fold(0.0, f64::max).recip();
        Self { center, scale: if scale.is_normal() { scale } else { 1.0 } }
    }

    /// The greatest value in the cell of `inside`, by bisection. `above` is in a later cell.
    fn find_cell_end(self, mut inside: f64, mut above: f64) -> f64 {
        let cell = self.find_cell(inside);
        while let middle = inside.midpoint(above)
            && inside < middle
            && middle < above
        {
            *if self.find_cell(middle) == cell { &mut inside } else { &mut above } = middle;
        }
        inside
    }

    /// Never decreases as `value` increases. The cell of NaN is arbitrary.
    #[inline(always)]
    fn find_cell(self, value: f64) -> u16 {
        const MIN_DISTANCE: f32 = 1.0 / (1u64 << 32) as f32;
        const MAX_DISTANCE: f32 = 1f32.next_down();
        let offset = ((value - self.center) * self.scale) as f32;
        let distance = if offset.abs() > MIN_DISTANCE { offset.abs() } else { MIN_DISTANCE };
        let distance = if distance < MAX_DISTANCE { distance } else { MAX_DISTANCE };
        let rank = (distance.to_bits() - MIN_DISTANCE.to_bits()) >> 13;
        (rank ^ if offset < 0.0 { 0x7fff } else { 0x8000 }) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::{assign_bins, compute_bin_edges};

    #[test]
    fn each_value_is_between_the_edges_of_its_bin() {
        let mut random = fastrand::Rng::with_seed(0);
        for (offset, scale) in [(-0.5, 1.0), (1e9, 1.0), (-0.5, 1e-300), (-0.5, 1e300)] {
            let mut values = vec![f64::NAN, f64::NEG_INFINITY, f64::INFINITY, 0.0, -0.0];
            values.extend((0..3000).map(|_| (random.f64() + offset) * scale));
            let edges = compute_bin_edges(&values[..1000].into(), 300).unwrap();
            let mut bins = vec![0; values.len()];
            assign_bins(&values[..].into(), &edges, &mut bins).unwrap();
            for (value, bin) in values.into_iter().zip(bins) {
                let expected = edges.iter().position(|&edge| value <= edge).unwrap_or(edges.len());
                assert_eq!(usize::from(bin), expected, "value {value}");
            }
        }
    }
}
