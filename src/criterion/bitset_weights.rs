//! The bitset search for weighted rows, under a criterion whose gain is quadratic.

use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::bitset::{
    BitsetLabels, MASK_BATCH_SIZE, MAX_BITSET_ROWS, MaskSearch, sum_masked_values,
};
use super::node_stats::NodeStats;
use crate::util::bits::iter_set_bits;

type MaskedValues = SmallVec<(u64, f64), MAX_BITSET_ROWS>;

/// See `BitsetSearch`. Each candidate's sums are over the branch without the node's heaviest row, so
/// that the other branch is heavy enough to obtain by subtraction.
pub fn search_weighted_masks(
    search: &mut MaskSearch,
    labels: &BitsetLabels,
    node: &NodeStats,
) -> Option<(usize, f64)> {
    dispatch!(search.simd, _ => search_masks(search, labels, node))
}

#[inline(always)]
fn search_masks(
    search: &mut MaskSearch,
    labels: &BitsetLabels,
    node: &NodeStats,
) -> Option<(usize, f64)> {
    let (row_mask, weights) = (search.node.row_mask, &labels.weights);
    let get_key = |bit_index: usize| weights[bit_index].to_bits() & !63 | bit_index as u64;
    let heaviest_row = 1 << (iter_set_bits(row_mask).map(get_key).max()? % 64);
    let summed_rows = row_mask & !heaviest_row;
    let list_weights = |mask: u64| iter_set_bits(mask).map(|bit| (1 << bit, weights[bit]));
    let row_weights: MaskedValues = list_weights(summed_rows).collect();
    // For each class but the first, or for the target: the end of its values, and their mean.
    let (mut values, mut groups) = (MaskedValues::new(), SmallVec::<_, MAX_BITSET_ROWS>::new());
    if node.classes.is_empty() {
        let get_label = |bit: usize| (labels.targets[bit] - node.value) * node.get_target_scale();
        let sum: f64 = iter_set_bits(row_mask).map(|bit| weights[bit] * get_label(bit)).sum();
        values.extend(
            iter_set_bits(summed_rows).map(|bit| (1 << bit, weights[bit] * get_label(bit))),
        );
        groups.push((values.len(), sum / node.weight));
    }
    for count in node.classes.iter().skip(1) {
        values.extend(list_weights(summed_rows & labels.class_masks[count.class as usize]));
        groups.push((values.len(), count.weight / node.weight));
    }
    // The centered sums of all classes add up to zero, which gives that of the first precisely.
    let first_class_factor = if node.classes.is_empty() { 0.0 } else { 1.0 };
    let gains: &mut [f64] = bytemuck::cast_slice_mut(search.sums);
    for (gains, masks) in gains.as_chunks_mut().0.iter_mut().zip(search.left_masks.as_chunks().0) {
        let mut masks: [u64; MASK_BATCH_SIZE] = *masks;
        masks.iter_mut().for_each(|mask| *mask ^= if *mask & heaviest_row == 0 { 0 } else { !0 });
        let branch_weights = sum_masked_values(&masks, &row_weights);
        let (mut totals, mut squares) = ([0.0; MASK_BATCH_SIZE], [0.0; MASK_BATCH_SIZE]);
        let mut start = 0;
        for &(end, mean) in &groups {
            let sums = sum_masked_values(&masks, &values[start..end]);
            for lane in 0..MASK_BATCH_SIZE {
                let centered = sums[lane] - mean * branch_weights[lane];
                totals[lane] += centered;
                squares[lane] += centered * centered;
            }
            start = end;
        }
        for lane in 0..MASK_BATCH_SIZE {
            let (weight, total) = (branch_weights[lane], totals[lane]);
            squares[lane] += first_class_factor * total * total;
            squares[lane] *= node.weight / (weight * (node.weight - weight));
        }
        *gains = squares;
    }
    search.find_first_best(|gain, _| gain)
}
