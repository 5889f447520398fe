//! The general multi-class scan: a forward and a backward pass give the cost of every threshold.

use super::accumulator::ClassAccumulator;
use super::class_weight::ClassWeight;
use super::cost::{ClassPrecision, IncrementalCost, MulticlassCost};
use crate::criterion::accumulator::Accumulator;
use crate::criterion::scan::{ScanBuffers, ThresholdSelector};
use crate::error::Result;

/// The number of rows whose costs are computed together, so that the divisions vectorize.
const TILE: usize = 32;

/// The arguments of `AdditiveScorer::scan_rows`.
pub struct RowScan<'a, 's, W> {
    pub classes: &'a ClassAccumulator<'a, W>,
    pub precision: ClassPrecision,
    pub selector: &'a mut ThresholdSelector<'s>,
    pub initial_stats: [&'a [W]; 2],
    pub total: &'a [W],
    pub buffers: &'a mut ScanBuffers,
}

impl<W: ClassWeight> RowScan<'_, '_, W> {
    /// Evaluates every threshold. `SEPARATES_MAJORITY` is that field of `self.precision`.
    #[inline(always)]
    pub fn scan_incrementally<const SEPARATES_MAJORITY: bool>(
        &mut self,
        cost: &impl MulticlassCost,
    ) -> Result<()> {
        let Self { classes, precision, ref mut selector, initial_stats, ref mut buffers, .. } =
            *self;
        let tiebreak = cost.get_tiebreak();
        let threshold_count = selector.rows.len() - 1;
        let labels = buffers.stats.get_slice::<W::Label>(threshold_count + 1)?;
        labels
            .iter_mut()
            .zip(selector.rows)
            .for_each(|(label, &row)| *label = classes.get_label(row));
        let mut passes = CostPasses::<W, SEPARATES_MAJORITY> {
            labels,
            initial_stats,
            class_weights: buffers.counts.get_slice(classes.class_count)?,
            terms: buffers.terms.get_slice(classes.class_count)?,
        };
        let tiebreak_count = if tiebreak.is_some() { threshold_count } else { 0 };
        let costs = buffers.costs.get_slice(threshold_count + tiebreak_count)?;
        costs.fill(0.0);
        let (costs, tiebreaks) = costs.split_at_mut(threshold_count);
        passes.add_branch_costs::<false>(cost, costs);
        passes.add_branch_costs::<true>(cost, costs);
        if let Some(tiebreak) = tiebreak {
            passes.add_branch_costs::<false>(tiebreak, tiebreaks);
            passes.add_branch_costs::<true>(tiebreak, tiebreaks);
        }
        select_min_cost(selector, precision, costs, tiebreaks);
        Ok(())
    }
}

struct CostPasses<'a, W: ClassWeight, const SEPARATES_MAJORITY: bool> {
    labels: &'a [W::Label],
    initial_stats: [&'a [W]; 2],
    class_weights: &'a mut [W],
    terms: &'a mut [f64],
}

impl<W: ClassWeight, const SEPARATES_MAJORITY: bool> CostPasses<'_, W, SEPARATES_MAJORITY> {
    /// Adds to `costs[i]` the cost of the left or right branch of the threshold after row `i`. Rows
    /// are only added to a branch, never removed, so there is no cancellation.
    #[inline(always)]
    fn add_branch_costs<const IS_RIGHT: bool>(
        &mut self,
        cost: &impl IncrementalCost,
        costs: &mut [f64],
    ) {
        let labels = &self.labels[usize::from(IS_RIGHT)..][..costs.len()];
        let (class_weights, terms) = (&mut *self.class_weights, &mut *self.terms);
        class_weights.copy_from_slice(&self.initial_stats[usize::from(IS_RIGHT)][..terms.len()]);
        let (mut weight, mut aggregate) = (W::zeroed(), 0.0);
        for (&initial, term) in
            class_weights.iter().zip(&mut *terms).skip(SEPARATES_MAJORITY.into())
        {
            weight += initial;
            *term = 0.0;
            cost.update_aggregate(&mut aggregate, term, (initial, W::zeroed(), initial));
        }
        let (mut weights, mut aggregates) = ([W::zeroed(); TILE], [0.0; TILE]);
        let mut majorities = [W::zeroed(); TILE];
        let tile_count = labels.len().div_ceil(TILE);
        for tile in (0..tile_count).map(|tile| if IS_RIGHT { tile_count - 1 - tile } else { tile })
        {
            let range = tile * TILE..labels.len().min((tile + 1) * TILE);
            let (labels, costs) = (&labels[range.clone()], &mut costs[range]);
            for step in 0..labels.len() {
                let index = if IS_RIGHT { labels.len() - 1 - step } else { step };
                let (slot, added) = W::unpack_label(labels[index]);
                let old = class_weights[slot];
                class_weights[slot] += added;
                if !SEPARATES_MAJORITY || slot > 0 {
                    let change = (added, old, class_weights[slot]);
                    cost.update_aggregate(&mut aggregate, &mut terms[slot], change);
                    weight += added;
                }
                majorities[index % TILE] = class_weights[0];
                (weights[index % TILE], aggregates[index % TILE]) = (weight, aggregate);
            }
            for (index, sum) in costs.iter_mut().take(TILE).enumerate() {
                let (weight, aggregate) = (weights[index], aggregates[index]);
                *sum += match SEPARATES_MAJORITY {
                    true => cost.compute_separated_cost(
                        majorities[index].to_f64(),
                        weight.to_f64(),
                        aggregate,
                    ),
                    false => cost.compute_cost(weight, aggregate),
                };
            }
        }
    }
}

/// Passes to `selector` each threshold whose cost could win. `tiebreaks` may be empty.
#[inline(always)]
fn select_min_cost(
    selector: &mut ThresholdSelector,
    precision: ClassPrecision,
    costs: &[f64],
    tiebreaks: &[f64],
) {
    const STRIDE: usize = 16;
    let get_score = |index: usize| {
        precision
            .make_split_score(costs[index])
            .with_tiebreak(*tiebreaks.get(index).unwrap_or(&0.0))
    };
    // A strided pass sets a good incumbent, which excludes most of the descent to the minimum.
    let samples = (STRIDE..costs.len()).step_by(STRIDE);
    if let Some(index) = samples.reduce(|a, b| if costs[b] < costs[a] { b } else { a }) {
        selector.update_best(index + 1, get_score(index));
    }
    for (start, block) in (0..).step_by(STRIDE).zip(costs.chunks(STRIDE)) {
        let (max_cost, end) = (selector.best.get_max_cost(), start + block.len());
        if block.iter().fold(false, |any, &cost| any | (cost <= max_cost))
            && !selector.has_equal_values(start, end)
        {
            (start..end)
                .filter(|&index| costs[index] <= max_cost)
                .for_each(|index| selector.update_best(index + 1, get_score(index)));
        }
    }
}
