//! Gini impurity.

mod counts;

use fearless_simd::dispatch;

use super::bitset::{
    BitsetLabels, BitsetSearch, MASK_INDEX_BITS, MaskSearch, convert_small_integer, count_rows,
};
use super::classification::ClassCriterion;
use super::multiclass::{ClassPrecision, ClassWeight, IncrementalCost, MulticlassCost, RowScan};
use super::node_stats::NodeStats;
use super::scalar::QuadraticCost;
use crate::error::Result;
use crate::impurity::{ClassWeights, compute_gini};
use crate::index::packed_row::get_row_index;
use crate::util::bits::make_low_mask;
use counts::{CountScan, GiniSums, extend_left_counts};

pub struct Gini;

impl ClassCriterion for Gini {
    type BinaryCost = QuadraticCost<2>;
    type MulticlassCost = GiniCost;
    const BITSET_SEARCH: Option<BitsetSearch> = Some(
        |search, labels, node| dispatch!(search.simd, _ => search_masks(search, labels, node)),
    );

    fn compute_impurity(weights: impl ClassWeights) -> f64 {
        compute_gini(weights)
    }

    /// The Brier score.
    fn compute_loss(node: &NodeStats, _: f64, probability: f64) -> f64 {
        2.0 * (1.0 - probability) - node.impurity
    }

    fn make_binary_cost(_: ClassPrecision) -> QuadraticCost<2> {
        QuadraticCost
    }

    /// All the terms of a cost have one sign.
    fn compute_term_factor(_: &NodeStats, _: f64) -> f64 {
        0.0
    }

    /// The greatest squared distance from a one-hot label to the node's proportions.
    fn compute_gain_per_weight(node: &NodeStats, min_proportion: f64) -> f64 {
        2.0 - node.impurity - 2.0 * min_proportion
    }

    fn has_bin_bounds(class_count: usize) -> bool {
        class_count <= 32
    }

    /// The best possible split separates the majority class from the others.
    fn compute_max_gain(node: &NodeStats) -> f64 {
        let minority_impurity = compute_gini(node.classes[1..].iter().map(|count| count.weight));
        node.get_cost() - (node.weight - node.classes[0].weight) * minority_impurity
    }
}

/// `-(sum of squared class weights) / weight`.
#[derive(Default)]
pub struct GiniCost;

impl MulticlassCost for GiniCost {
    const IS_QUADRATIC: bool = true;

    #[inline(always)]
    fn compute_count_cost(left: &[u32], total: &[u32]) -> Option<f64> {
        let (numerator, denominator) = GiniSums::new(left, total).compute_cost_fraction();
        Some(numerator / denominator)
    }

    #[inline(always)]
    fn extend_left_counts(left: &mut [u32], bin: &[u32], total: &[u32], max_cost: f64) -> bool {
        extend_left_counts(left.as_chunks_mut().0, bin.as_chunks().0, total.as_chunks().0, max_cost)
    }

    #[inline(always)]
    fn scan_counts<W: ClassWeight>(scan: &mut RowScan<W>) -> Option<Result<()>> {
        let (labels, slots) = (scan.classes.labels, scan.classes.class_slots);
        let get_slot = move |row| usize::from(slots[usize::from(labels[get_row_index(row)])]);
        let initial_left = bytemuck::cast_slice(scan.initial_stats[0]);
        let counts = CountScan { get_slot, total: bytemuck::cast_slice(scan.total) };
        Some(counts.scan_rows(scan.selector, initial_left, scan.buffers))
    }
}

/// The aggregate is the sum of squared class weights.
impl IncrementalCost for GiniCost {
    #[inline(always)]
    fn update_aggregate<W: ClassWeight>(&self, squares: &mut f64, _: &mut f64, weights: (W, W, W)) {
        let (added, mut sum, new) = weights;
        sum += new;
        *squares += sum.to_f64() * added.to_f64();
    }

    #[inline(always)]
    fn compute_cost<W: ClassWeight>(&self, weight: W, squares: f64) -> f64 {
        -squares / (weight.to_f64() + 1e-200)
    }

    #[inline(always)]
    fn compute_separated_cost(&self, majority: f64, minority: f64, squares: f64) -> f64 {
        -(minority * minority + squares) / (majority + minority + 1e-200)
    }
}

#[inline(always)]
fn search_masks(
    search: &mut MaskSearch,
    labels: &BitsetLabels,
    node: &NodeStats,
) -> Option<(usize, f64)> {
    let row_mask = search.node.row_mask;
    let class_masks = labels.iter_class_masks(node, row_mask);
    let key = compute_max_key(search, class_masks.clone());
    let index = (key != 0).then_some(!key as usize % (1 << MASK_INDEX_BITS))?;
    let compute_purity = |mask: u64| {
        let squares: u32 =
            class_masks.clone().map(|class| (class & mask).count_ones().pow(2)).sum();
        f64::from(squares) / f64::from(mask.count_ones())
    };
    let left = row_mask & search.left_masks[index];
    let gain = compute_purity(left) + compute_purity(row_mask & !left) - compute_purity(row_mask);
    Some((index, gain.max(0.0)))
}

/// The maximum of keys that order candidates by gain and then by index, or zero if none is valid.
/// For at most 64 rows, unequal gains differ in their first 26 bits, and equal gains in none.
#[inline(always)]
fn compute_max_key(search: &mut MaskSearch, class_masks: impl Iterator<Item = u64> + Clone) -> u64 {
    // The casts let the compiler use 32-bit vector multiplications.
    let multiply = |a: u64, b: u64| u64::from(a as u32) * u64::from(b as u32);
    // Three sums over the classes share a word: the left counts in 7 bits, their squares in 13, and
    // then their products with the node's counts.
    search.sums.fill(0);
    for class_mask in class_masks.clone() {
        for (sums, left_mask) in search.sums.iter_mut().zip(search.left_masks) {
            let count = count_rows(class_mask & left_mask);
            *sums += multiply(count, 1 | count << 7 | count_rows(class_mask) << 20);
        }
    }
    let node_squares: u64 = class_masks.map(|mask| count_rows(mask).pow(2)).sum();
    let (node, mut max_key) = (search.node, 0);
    for (index, sums) in search.sums.iter().enumerate() {
        let (left, left_squares, products) = (sums % (1 << 7), (sums >> 7) % (1 << 13), sums >> 20);
        let right = count_rows(node.row_mask) - left;
        let right_squares = node_squares + left_squares - 2 * products;
        let numerator = multiply(left_squares, right) + multiply(right_squares, left);
        let purity =
            convert_small_integer(numerator) / convert_small_integer(multiply(left, right));
        let key = (purity.to_bits() | make_low_mask(MASK_INDEX_BITS as usize)) - index as u64;
        max_key = max_key.max(if node.allows_left_count(left) { key as i64 } else { 0 });
    }
    max_key as u64
}
