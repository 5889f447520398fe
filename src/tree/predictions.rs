//! Derives the nodes' predictions from their statistics and from the tree's header.
//!
//! A node's observed value is smoothed, adjusted to the monotonic constraints, and then passed to
//! `Header::predict`.

use super::{Node, TargetRange, Task, Tree, ValueBounds};
use crate::error::Result;
use crate::util::memory;

/// A probability that exceeds the cutoff by this much is not a tie.
const CUTOFF_MARGIN: f64 = 1e-10;

impl Tree {
    /// Recomputes the fields that are not serialized.
    pub(super) fn update_derived_fields(&mut self) -> Result<()> {
        self.weighted_costs = self.compute_weighted_costs()?;
        self.adjusted_probabilities =
            self.adjust_probabilities(self.header.policy.find_cutoff())?;
        Ok(())
    }

    /// Recomputes the predictions, after a change to the node statistics or the header.
    pub(super) fn update_predictions(&mut self) -> Result<()> {
        self.update_predictions_within(&[])
    }

    /// As `update_predictions`, with the `target_ranges` that bound the smoothed numbers.
    pub(super) fn update_predictions_within(
        &mut self,
        target_ranges: &[TargetRange],
    ) -> Result<()> {
        self.adjusted_probabilities = self.adjust_probabilities(None)?;
        let predictions = match self.header.task {
            Task::Regression => self.compute_numbers(target_ranges)?,
            Task::Classification { .. } => self.predict_classes(|node| node.prediction as u32)?,
        };
        self.nodes.iter_mut().zip(predictions).for_each(|(node, value)| node.prediction = value);
        self.update_derived_fields()
    }

    /// Each node's predicted class. A tie between unadjusted class weights goes to
    /// `get_preferred_class(node)`, and any other tie to the lowest class index.
    pub fn predict_classes(&self, get_preferred_class: impl Fn(&Node) -> u32) -> Result<Vec<f64>> {
        if !self.has_observed_probabilities() {
            let mut classes = memory::allocate_zeroed(self.nodes.len())?;
            self.visit_values(|id, value| {
                classes[id] = self.header.predict((0..).zip(value.iter().copied()));
                true
            })?;
            return Ok(classes);
        }
        let mut classes = self.map_class_counts(|node, counts| {
            let pairs = counts.iter().map(|count| (count.class, count.weight));
            let preferred_class = get_preferred_class(node);
            let preferred = pairs.clone().filter(|pair| pair.0 == preferred_class);
            self.header.predict(preferred.chain(pairs.filter(|pair| pair.0 != preferred_class)))
        })?;
        for id in (1..classes.len()).filter(|&id| self.nodes[id].row_count == 0) {
            classes[id] = classes[self.parents[id] as usize];
        }
        Ok(classes)
    }

    /// Each node's probability of class 1 under monotonic constraints. Otherwise empty.
    ///
    /// With a `cutoff`, each leaf stays on the side of it that the leaf's prediction requires.
    fn adjust_probabilities(&self, cutoff: Option<f64>) -> Result<Vec<f64>> {
        if self.get_class_count() != 2 || !self.header.policy.is_monotonic() {
            return Ok(Vec::new());
        }
        let mut targets = self.compute_smoothed_scalars(self.header.smoothing, &[])?;
        let mut values = memory::collect_vec(targets.iter().copied())?;
        self.enforce_monotonicity(&mut values)?;
        for (id, leaf) in self.nodes.iter().enumerate().filter(|(_, node)| node.is_leaf()) {
            let Some(cutoff) = cutoff else { break };
            for value in [&mut values[id], &mut targets[id]] {
                *value = if leaf.prediction == 0.0 {
                    value.min(cutoff)
                } else {
                    value.max(cutoff + CUTOFF_MARGIN).min(1.0)
                };
            }
        }
        self.relax_leaves(&mut values, &targets);
        Ok(values)
    }

    /// Each regression node's number, smoothed and adjusted.
    fn compute_numbers(&self, target_ranges: &[TargetRange]) -> Result<Vec<f64>> {
        let mut values = self.compute_smoothed_scalars(self.header.smoothing, target_ranges)?;
        if self.header.policy.is_monotonic() {
            self.enforce_monotonicity(&mut values)?;
        }
        Ok(values)
    }

    /// The bounds that the monotonic constraints put on the unsmoothed values below a node.
    pub fn compute_value_bounds(&self, node_id: usize) -> Result<ValueBounds> {
        self.get_node(node_id)?;
        Ok(self.enforce_monotonicity(&mut self.compute_smoothed_scalars(0.0, &[])?)?[node_id])
    }

    fn compute_smoothed_scalars(
        &self,
        smoothing: f64,
        target_ranges: &[TargetRange],
    ) -> Result<Vec<f64>> {
        let mut scalars = memory::allocate_zeroed(self.nodes.len())?;
        self.visit_unadjusted_values(smoothing, target_ranges, |id, value| {
            scalars[id] = value[value.len() - 1];
            true
        })?;
        Ok(scalars)
    }
}
