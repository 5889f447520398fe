//! The part of `Criterion` that all classification criteria share.

use fearless_simd::Level;
use smallvec::SmallVec;

use super::bitset::{BitsetLabels, BitsetSearch};
use super::multiclass::{
    ClassAccumulator, ClassPrecision, ClassRowScorer, ClassWeight, MulticlassCost, MulticlassScorer,
};
use super::node_stats::NodeStats;
use super::scalar::{
    BinaryCounts, PackedLabels, ScalarCost, ScalarScorer, TwoOfManyLabels, WeightedBinary,
};
use super::score::Tolerance;
use super::scorer::ScorerVisitor;
use super::{Criterion, NodeRows};
use crate::data::Dataset;
use crate::error::Result;
use crate::impurity::ClassWeights;
use crate::index::packed_row::{LABEL_BIT, PackedRow, get_row_index};
use crate::tree::ClassCount;
use crate::util::bits::iter_set_bits;
use crate::util::float::{WEIGHT_TOLERANCE, sort_by_key_then_rank};
use crate::util::memory::Buffer;

/// A criterion whose impurity is a function of class weights. The items correspond to `Criterion`'s.
pub trait ClassCriterion {
    /// The formulas for a node with two classes.
    type BinaryCost: ScalarCost;
    type MulticlassCost: MulticlassCost + Default;
    const USES_GAIN_RATIO: bool = false;
    const BITSET_SEARCH: Option<BitsetSearch> = None;

    fn compute_impurity(weights: impl ClassWeights) -> f64;

    fn compute_loss(node: &NodeStats, class: f64, probability: f64) -> f64;

    fn make_binary_cost(precision: ClassPrecision) -> Self::BinaryCost;

    /// See `ClassPrecision::term_factor`.
    fn compute_term_factor(node: &NodeStats, reference_weight: f64) -> f64;

    /// The default converts through the chi-squared statistic, which information gain approximates.
    fn compute_cost_per_bit(node: &NodeStats) -> f64 {
        let degrees_of_freedom = node.classes.len().max(2) as f64 - 1.0;
        2.0 * std::f64::consts::LN_2 * node.impurity / degrees_of_freedom
    }

    fn compute_max_gain(node: &NodeStats) -> f64 {
        node.get_cost()
    }

    /// `min_proportion` is that of the node's lightest class.
    fn compute_gain_per_weight(_node: &NodeStats, _min_proportion: f64) -> f64 {
        f64::INFINITY
    }

    fn has_bin_bounds(_class_count: usize) -> bool {
        false
    }
}

#[inline]
fn compute_precision<C: ClassCriterion>(data: &Dataset, node: &NodeStats) -> ClassPrecision {
    ClassPrecision::new(node, data.weights.is_some(), |weight| C::compute_term_factor(node, weight))
}

/// The row count and the weight of one class.
type ClassTotal = [f64; 2];

/// Builds node statistics from `totals`, which is indexed by class, and resets it to zero.
fn drain_class_totals<C: ClassCriterion>(
    totals: &mut [ClassTotal],
    parent: &NodeStats,
) -> NodeStats {
    let mut classes: SmallVec<ClassCount, 2> = SmallVec::new();
    for &ClassCount { class, .. } in &parent.classes {
        let [row_count, weight] = std::mem::take(&mut totals[class as usize]);
        if row_count > 0.0 {
            classes.push(ClassCount { class, row_count: row_count as u32, weight });
        }
    }
    let weight: f64 = classes.iter().map(|count| count.weight).sum();
    if let [first, second] = &mut classes[..] {
        if second.weight - first.weight > WEIGHT_TOLERANCE * weight {
            std::mem::swap(first, second);
        }
    } else if !classes.is_sorted_by(|a, b| a.weight >= b.weight) {
        let mut order: SmallVec<_, 32> =
            classes.iter().map(|count| -count.weight).zip(0..).collect();
        sort_by_key_then_rank(&mut order, WEIGHT_TOLERANCE * weight);
        classes = order.iter().map(|&(_, rank)| classes[rank as usize]).collect();
    }
    let is_pure = classes.len() == 1;
    let weights = classes.iter().map(|count| count.weight);
    let impurity = if is_pure { 0.0 } else { C::compute_impurity(weights) };
    NodeStats {
        weight,
        impurity,
        value: classes[0].class.into(),
        is_pure,
        classes,
        ..NodeStats::default()
    }
}

impl<C: ClassCriterion> Criterion for C {
    const USES_GAIN_RATIO: bool = <C as ClassCriterion>::USES_GAIN_RATIO;
    const IS_QUADRATIC: bool = C::MulticlassCost::IS_QUADRATIC;
    const BITSET_SEARCH: Option<BitsetSearch> = <C as ClassCriterion>::BITSET_SEARCH;

    fn compute_node_stats(
        data: &Dataset,
        rows: impl NodeRows,
        parent: &NodeStats,
        buffer: &mut Buffer,
    ) -> Result<NodeStats> {
        let totals = buffer.get_slice::<ClassTotal>(data.target.get_class_count())?;
        let labels = data.target.get_labels();
        if let ([negative, positive], None) = (&mut *totals, &data.weights) {
            let positive_count = f64::from(rows.clone().map(|row| row & LABEL_BIT).sum::<u32>());
            (*negative, *positive) =
                ([rows.count() as f64 - positive_count; 2], [positive_count; 2]);
        } else if let Some(weights) = &data.weights {
            for row in rows.map(get_row_index) {
                let [row_count, weight] = &mut totals[usize::from(labels[row])];
                *row_count += 1.0;
                *weight += weights[row];
            }
        } else {
            // Alternating integer counters shorten the dependency chain of a frequent class.
            let counts: &mut [[u64; 2]] = bytemuck::cast_slice_mut(totals);
            for (index, row) in rows.map(get_row_index).enumerate() {
                counts[usize::from(labels[row])][index % 2] += 1;
            }
            for class in parent.classes.iter().map(|count| count.class as usize) {
                let [even, odd] = totals[class];
                totals[class] = [f64::from((even.to_bits() + odd.to_bits()) as u32); 2];
            }
        }
        Ok(drain_class_totals::<C>(totals, parent))
    }

    fn subtract_node_stats(
        data: &Dataset,
        parent: &NodeStats,
        sibling: &NodeStats,
        buffer: &mut Buffer,
    ) -> Result<Option<NodeStats>> {
        if data.weights.is_some() {
            return Ok(None);
        }
        let totals = buffer.get_slice::<ClassTotal>(data.target.get_class_count())?;
        for (stats, sign) in [(parent, 1.0), (sibling, -1.0)] {
            for count in &stats.classes {
                let total = &mut totals[count.class as usize];
                *total = [total[0] + sign * count.weight; 2];
            }
        }
        Ok(Some(drain_class_totals::<C>(totals, parent)))
    }

    #[inline(always)]
    fn compute_masked_stats(
        labels: &BitsetLabels,
        row_mask: u64,
        parent: &NodeStats,
        totals: &mut [ClassTotal],
    ) -> NodeStats {
        for class in parent.classes.iter().map(|count| count.class as usize) {
            let class_mask = row_mask & labels.class_masks[class];
            totals[class] = [f64::from(class_mask.count_ones()); 2];
            if labels.data.weights.is_some() {
                totals[class][1] = iter_set_bits(class_mask).map(|bit| labels.weights[bit]).sum();
            }
        }
        drain_class_totals::<C>(totals, parent)
    }

    fn compute_tolerance(data: &Dataset, node: &NodeStats, row_count: usize) -> Tolerance {
        let precision = compute_precision::<C>(data, node);
        let max_scale = (2.0 + precision.term_factor) * precision.reference_weight;
        Tolerance::new(data.weights.is_none(), row_count, max_scale)
    }

    fn compute_cost_per_bit(node: &NodeStats) -> f64 {
        <C as ClassCriterion>::compute_cost_per_bit(node)
    }

    fn compute_max_gain(_: &Dataset, node: &NodeStats, _: &[PackedRow]) -> f64 {
        <C as ClassCriterion>::compute_max_gain(node)
    }

    fn compute_class_loss(leaf: &NodeStats, class: f64, probability: f64) -> Option<f64> {
        Some(C::compute_loss(leaf, class, probability))
    }

    fn compute_gain_per_weight(_: &Dataset, node: &NodeStats, _: &[PackedRow]) -> f64 {
        let min_weight =
            node.classes.iter().map(|count| count.weight).fold(f64::INFINITY, f64::min);
        <C as ClassCriterion>::compute_gain_per_weight(node, min_weight / node.weight)
    }

    fn has_bin_bounds(class_count: usize) -> bool {
        <C as ClassCriterion>::has_bin_bounds(class_count)
    }

    #[inline(always)]
    fn visit_scorer(
        data: &Dataset,
        node: &NodeStats,
        buffer: &mut Buffer,
        simd: Level,
        visitor: impl ScorerVisitor,
    ) -> Result<()> {
        let (precision, labels) = (compute_precision::<C>(data, node), data.target.get_labels());
        let positive_class = node.classes[node.classes.len() - 1].class;
        macro_rules! visit_binary {
            ($labels:expr, $is_ascending:expr) => {{
                let cost = C::make_binary_cost(precision);
                let key_scale =
                    if $is_ascending { 1.0 } else { -1.0 } / precision.minority_fraction;
                visitor.visit_additive(&ScalarScorer { labels: $labels, cost, key_scale, simd })
            }};
        }
        // Categories ascend by their proportion of class 1 or, among many classes, of the majority.
        match (data.target.get_class_count(), data.weights.as_deref()) {
            (2, None) => {
                visit_binary!(BinaryCounts(PackedLabels { positive_class }), positive_class == 1)
            }
            (2, Some(weights)) => {
                visit_binary!(
                    WeightedBinary { labels: PackedLabels { positive_class }, weights },
                    positive_class == 1
                )
            }
            (_, None) if node.classes.len() == 2 => {
                let positive_class = positive_class as u16;
                visit_binary!(BinaryCounts(TwoOfManyLabels { labels, positive_class }), false)
            }
            (class_count, weights) => {
                let slots = buffer.get_slice::<u16>(class_count)?;
                (0..)
                    .zip(&node.classes)
                    .for_each(|(slot, count)| slots[count.class as usize] = slot);
                let (cost, slot_count) = (C::MulticlassCost::default(), node.classes.len());
                if let Some(weights) = weights {
                    let classes = ClassAccumulator::<f64>::new(labels, weights, slots, slot_count);
                    visit_multiclass(MulticlassScorer { classes, cost, precision, simd }, visitor)
                } else {
                    let classes = ClassAccumulator::<u32>::new(labels, &[], slots, slot_count);
                    visit_multiclass(MulticlassScorer { classes, cost, precision, simd }, visitor)
                }
            }
        }
    }
}

#[inline(always)]
fn visit_multiclass<W: ClassWeight>(
    scorer: MulticlassScorer<W, impl MulticlassCost>,
    visitor: impl ScorerVisitor,
) -> Result<()> {
    if !visitor.prefers_rows() {
        return visitor.visit_additive(&scorer);
    }
    let MulticlassScorer { classes, cost, precision, .. } = scorer;
    let scorer = ClassRowScorer::new(classes, cost, precision, visitor.iter_rows());
    visitor.visit_rows(&scorer)
}
