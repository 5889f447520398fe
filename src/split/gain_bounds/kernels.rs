//! The highest gain of any prefix of a column, for one column in each vector lane.
//!
//! A prefix whose centered sum is `c` gains `c² * weight / (left weight * right weight)`.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x2, f64x4, u32x8};

use crate::index::compute_equality_mask;
use crate::index::packed_row::{LABEL_BIT, PackedRow, get_row_index};
use crate::tree::ClassCount;

pub const LANES: usize = 4;
pub const BIT_LANES: usize = 8;
/// Prefixes are scanned in tiles, whose divisions and gathers then have loops of their own.
const TILE: usize = 64;

/// For each lane, one class's weight in the left and in the right branch.
type ClassWeights = [[f64; 2]; LANES];

pub struct LaneScan {
    pub row_count: usize,
    pub min_leaf_rows: usize,
    pub weight: f64,
    /// `weight` less its rounding error, so that no right weight is overestimated.
    pub min_weight: f64,
    /// The mean target, or the proportion of class 1.
    pub mean: f64,
}

/// Builds a vector from one expression for each lane. A closure would not always be inlined.
macro_rules! gather {
    ($simd:ident, $lane:ident => $value:expr) => {
        f64x4::from_fn(
            $simd,
            #[inline(always)]
            |$lane| $value,
        )
    };
}

/// The weights of the two branches, as the prefixes grow.
struct Branches<'a, S: Simd, const IS_WEIGHTED: bool> {
    scan: &'a LaneScan,
    left_weight: f64x4<S>,
    /// For each position of a tile: zero if its prefix is too short. Otherwise the reciprocal of the
    /// product of both row counts or, with weights, 1.
    factors: [f64; TILE],
}

impl<'a, S: Simd, const IS_WEIGHTED: bool> Branches<'a, S, IS_WEIGHTED> {
    #[inline(always)]
    fn new(simd: S, scan: &'a LaneScan) -> Self {
        Self { scan, left_weight: f64x4::splat(simd, 0.0), factors: [0.0; TILE] }
    }

    #[inline(always)]
    fn start_tile(&mut self, simd: S, tile: &Range<usize>) {
        let LaneScan { row_count, min_leaf_rows, .. } = *self.scan;
        let mut counts = f64x4::load_array(simd, [1.0, 2.0, 3.0, 4.0]) + tile.start as f64;
        for factors in &mut self.factors.as_chunks_mut().0[..tile.len().div_ceil(LANES)] {
            let (zero, one) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 1.0));
            let factor =
                if IS_WEIGHTED { one } else { one / (counts * (row_count as f64 - counts)) };
            *factors = counts.simd_lt(min_leaf_rows as f64).select(zero, factor).to_array();
            counts += LANES as f64;
        }
    }

    #[inline(always)]
    fn get_right_weight(&self) -> f64x4<S> {
        self.scan.min_weight - self.left_weight
    }

    /// `numerator` over the product of both weights, at `offset` in the tile.
    #[inline(always)]
    fn divide_by_weights(&self, numerator: f64x4<S>, offset: usize) -> f64x4<S> {
        let product = numerator * self.factors[offset % TILE];
        if IS_WEIGHTED { product / (self.left_weight * self.get_right_weight()) } else { product }
    }
}

impl LaneScan {
    /// The positions at which a prefix can end, and leave enough rows on its right.
    #[inline(always)]
    fn iter_tiles(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.row_count.saturating_sub(self.min_leaf_rows);
        (0..len.div_ceil(TILE)).map(move |index| index * TILE..len.min((index + 1) * TILE))
    }

    /// For one target a row.
    #[inline(always)]
    pub fn scan_scalars<S: Simd, const IS_WEIGHTED: bool>(
        &self,
        simd: S,
        columns: &[&[PackedRow]],
        weights: &[f64],
        get_target: impl Fn(PackedRow) -> f64,
    ) -> [f64; LANES] {
        let (mut branches, mean) = (Branches::<S, IS_WEIGHTED>::new(simd, self), self.mean);
        let (mut left_sum, mut max) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 0.0));
        for tile in self.iter_tiles() {
            branches.start_tile(simd, &tile);
            let columns = slice_columns(columns, &tile);
            for offset in 0..columns[0].len() {
                let mut label = gather!(simd, lane => get_target(columns[lane][offset])) - mean;
                if IS_WEIGHTED {
                    let weight =
                        gather!(simd, lane => weights[get_row_index(columns[lane][offset])]);
                    label *= weight;
                    branches.left_weight += weight;
                }
                left_sum += label;
                max = max.max(branches.divide_by_weights(left_sum * left_sum, offset));
            }
        }
        (max * self.weight).to_array()
    }

    /// For Gini with any number of classes. `table` is scratch memory, by class.
    #[inline(always)]
    pub fn scan_classes<S: Simd, const IS_WEIGHTED: bool>(
        &self,
        simd: S,
        columns: &[&[PackedRow]],
        (weights, labels): (&[f64], &[u16]),
        (classes, table): (&[ClassCount], &mut [ClassWeights]),
    ) -> [f64; LANES] {
        let mut node_squares = 0.0;
        for count in classes {
            table[count.class as usize] = [[0.0, count.weight]; LANES];
            node_squares += count.weight * count.weight;
        }
        let mut branches = Branches::<S, IS_WEIGHTED>::new(simd, self);
        // For each branch, the sum of its squared class weights.
        let [mut left_squares, mut max] = [f64x4::splat(simd, 0.0); 2];
        let mut right_squares = f64x4::splat(simd, node_squares);
        let mut tile_labels = [[0; LANES]; TILE];
        for tile in self.iter_tiles() {
            branches.start_tile(simd, &tile);
            let columns = slice_columns(columns, &tile);
            for (offset, tile_labels) in (0..columns[0].len()).zip(&mut tile_labels) {
                for lane in 0..LANES {
                    tile_labels[lane] = labels[get_row_index(columns[lane][offset])];
                }
            }
            for (offset, tile_labels) in (0..columns[0].len()).zip(&tile_labels) {
                let (mut pairs, mut added) = ([f64x2::splat(simd, 0.0); LANES], [1.0; LANES]);
                for lane in 0..LANES {
                    if IS_WEIGHTED {
                        added[lane] = weights[get_row_index(columns[lane][offset])];
                    }
                    let pair = &mut table[usize::from(tile_labels[lane])][lane];
                    pairs[lane] = f64x2::load_array_ref(simd, pair);
                    (pairs[lane] + f64x2::load_array(simd, [added[lane], -added[lane]]))
                        .store_array(pair);
                }
                let weight = f64x4::load_array(simd, added);
                let [left, right] =
                    [gather!(simd, lane => pairs[lane][0]), gather!(simd, lane => pairs[lane][1])];
                branches.left_weight += weight;
                left_squares += weight * (left + left + weight);
                right_squares -= weight * (right + right - weight);
                let right_weight = self.weight - branches.left_weight;
                let numerator = left_squares * right_weight + right_squares * branches.left_weight;
                max = max.max(branches.divide_by_weights(numerator, offset));
            }
        }
        (max - node_squares / self.weight).to_array()
    }

    /// For unweighted rows of two classes. The counts are exact, and the gains have single precision.
    #[inline(always)]
    pub fn scan_bits<S: Simd>(
        &self,
        simd: S,
        columns: &[&[PackedRow]; BIT_LANES],
    ) -> [f64; BIT_LANES] {
        let (zero, one) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 1.0));
        let (mut positive_count, mut max) = (u32x8::splat(simd, 0), zero);
        let (mut words, mut factors, mut expected) =
            ([[0; BIT_LANES]; 2], [0.0; TILE], [0.0; TILE]);
        for tile in self.iter_tiles() {
            for (lane, rows) in columns.iter().enumerate() {
                let bits = read_label_bits(simd, rows, tile.start);
                (words[0][lane], words[1][lane]) = (bits as u32, (bits >> 32) as u32);
            }
            for start in (0..tile.len()).step_by(BIT_LANES) {
                let counts =
                    f32x8::from_fn(simd, |lane| lane as f32) + (tile.start + start + 1) as f32;
                let factor = one / (counts * (self.row_count as f32 - counts));
                let factor = counts.simd_lt(self.min_leaf_rows as f32).select(zero, factor);
                factor.store_slice(&mut factors[start..start + BIT_LANES]);
                (counts * self.mean as f32).store_slice(&mut expected[start..start + BIT_LANES]);
            }
            let halves = factors[..tile.len()].chunks(32).zip(expected.chunks(32));
            for ((factors, expected), words) in halves.zip(&words) {
                let mut bits = u32x8::load_array_ref(simd, words);
                for (&factor, &expected) in factors.iter().zip(expected) {
                    positive_count += bits & 1;
                    bits >>= 1;
                    let sum = positive_count.cast_signed().to_float::<f32x8<S>>() - expected;
                    max = max.max(sum * sum * factor);
                }
            }
        }
        let mut gains = [0.0; BIT_LANES];
        for (gain, max) in gains.iter_mut().zip(max.to_array()) {
            *gain = f64::from(max) * self.weight;
        }
        gains
    }
}

/// Slices of one length need no further bounds checks.
#[inline(always)]
fn slice_columns<'r>(columns: &[&'r [PackedRow]], tile: &Range<usize>) -> [&'r [PackedRow]; LANES] {
    let slice_column = |lane: usize| &columns[lane][tile.start..][..tile.len()];
    [slice_column(0), slice_column(1), slice_column(2), slice_column(3)]
}

/// The labels of up to 64 of `rows` from `start`, one in each bit.
#[inline(always)]
fn read_label_bits<S: Simd>(simd: S, rows: &[PackedRow], start: usize) -> u64 {
    if let Some(rows) = rows[start..].first_chunk::<64>() {
        // Masks of bytes take fewer instructions to extract than those of wider lanes.
        let mut bytes = [0; 64];
        bytes.iter_mut().zip(rows).for_each(|(byte, row)| *byte = (row & LABEL_BIT) as u8);
        return compute_equality_mask(simd, &bytes, 1);
    }
    let Some(last) = rows.last_chunk::<8>() else {
        return rows.iter().rfold(0, |bits, row| 2 * bits + u64::from(row & LABEL_BIT));
    };
    // The last vector overlaps the one before it.
    let mut bits = read_vector_bits(simd, last) << 56 >> (64 - (rows.len() - start));
    for (index, rows) in rows[start..].as_chunks::<8>().0.iter().enumerate() {
        bits |= read_vector_bits(simd, rows) << (8 * index);
    }
    bits
}

#[inline(always)]
fn read_vector_bits<S: Simd>(simd: S, rows: &[PackedRow]) -> u64 {
    (u32x8::from_slice(simd, rows) << 31).cast_signed().simd_lt(0).to_bitmask()
}
