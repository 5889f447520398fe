//! The losses of a classification tree's nodes, under a proper scoring rule.
//!
//! Once a class is absent from a node, its smoothed probability is the same in the whole subtree.
//! The traversal keeps only sums for such classes, so a node's cost is independent of their number.

use smallvec::SmallVec;

use super::{HeldOutRows, NodeLosses, WORK_PER_CHECK};
use crate::error::Result;
use crate::tree::{Node, Tree, compute_shrinkage_factor, limit_shrinkage};
use crate::util::context::ExecutionContext;
use crate::util::memory;

const MIN_PROBABILITY: f64 = 1e-15;
/// The training loss of a node whose majority class is not its most probable one, for each unit of
/// weight and of the difference in probability. Such a split is pruned early.
const CONTRADICTION_COST: f64 = 6.0;

/// `log_loss_factor * log-loss + brier_factor * Brier score`.
///
/// With a cost matrix, the Brier score is that of the altered priors, so that it is most sensitive
/// near the probability at which the decision changes.
#[derive(Clone, Copy)]
pub struct ScoringRule {
    pub log_loss_factor: f64,
    pub brier_factor: f64,
}

/// A class with training rows or held-out rows in a node.
#[derive(Clone, Copy)]
struct PresentClass {
    class: usize,
    /// Of the node's training weight.
    fraction: f64,
    held_out_weight: f64,
    cost_factor: f64,
}

/// The probabilities of the other classes. The sums are multiplied by the cost factors.
#[derive(Clone, Copy, Default)]
struct AbsentClasses {
    sum: f64,
    squared_sum: f64,
    max: f64,
}

#[derive(Default)]
struct NodeState {
    id: usize,
    classes: Vec<PresentClass>,
    /// By present class, then by smoothing.
    probabilities: Vec<f64>,
    /// By smoothing.
    absent: Vec<AbsentClasses>,
}

struct Traversal<'a> {
    tree: &'a Tree,
    held_out: &'a HeldOutRows,
    smoothings: &'a [f64],
    /// The training and held-out weight of each class. Zero between calls.
    class_weights: Vec<[f64; 2]>,
}

/// One `NodeLosses` for each of `smoothings`.
pub fn compute_class_losses(
    tree: &Tree,
    held_out: &HeldOutRows,
    smoothings: &[f64],
    rule: ScoringRule,
    context: &ExecutionContext,
) -> Result<Vec<NodeLosses>> {
    let nodes = tree.get_nodes();
    let mut losses = NodeLosses::allocate_for(tree, smoothings.len())?;
    let class_weights = memory::allocate_zeroed(tree.get_class_count())?;
    let mut traversal = Traversal { tree, held_out, smoothings, class_weights };
    let (mut stack, mut unused_states) = (vec![traversal.build_root_state()?], Vec::new());
    let mut work = 0;
    while let Some(state) = stack.pop() {
        let node = &nodes[state.id];
        for (index, losses) in losses.iter_mut().enumerate() {
            let [training_loss, held_out_loss] = state.compute_losses(index, rule);
            losses.training[state.id] = node.weight / nodes[0].weight * training_loss;
            losses.held_out[state.id] = held_out_loss;
        }
        let start = stack.len();
        stack.try_reserve(node.get_children().len())?;
        for child in node.get_children() {
            let mut child_state = unused_states.pop().unwrap_or_default();
            traversal.fill_child_state(&state, child, &mut child_state)?;
            stack.push(child_state);
            work += state.probabilities.len() + nodes[child].row_count as usize;
            if work >= WORK_PER_CHECK {
                context.check_cancelled()?;
                work = 0;
            }
        }
        // The largest child is visited last, so the stack holds few states of many classes.
        stack[start..].sort_unstable_by_key(|state| !nodes[state.id].row_count);
        unused_states.try_reserve(1)?;
        unused_states.push(state);
    }
    Ok(losses)
}

impl Traversal<'_> {
    fn accumulate_weights(&mut self, id: usize) -> &Node {
        let node = &self.tree.get_nodes()[id];
        for count in self.tree.get_class_counts(node) {
            self.class_weights[count.class as usize][0] += count.weight;
        }
        for &[weight, class] in &self.held_out.rows[self.held_out.get_range(id)] {
            self.class_weights[class as usize][1] += weight;
        }
        node
    }

    fn build_root_state(&mut self) -> Result<NodeState> {
        let root_weight = self.accumulate_weights(0).weight;
        let cost_factors = self.tree.get_header().policy.get_cost_factors();
        let classes = self.class_weights.iter_mut().map(std::mem::take).enumerate();
        let mut classes =
            memory::collect_vec(classes.map(|(class, [weight, held_out_weight])| {
                let cost_factor = cost_factors.map_or(1.0, |factors| factors[class]);
                PresentClass { class, fraction: weight / root_weight, held_out_weight, cost_factor }
            }))?;
        // With this scale, the factors don't increase the variance of the loss.
        let [sum, squared_sum] = [1, 2].map(|power| {
            classes.iter().map(|class| class.fraction * class.cost_factor.powi(power)).sum::<f64>()
        });
        classes.iter_mut().for_each(|class| class.cost_factor *= sum / squared_sum);
        let count = self.smoothings.len();
        let probabilities = (0..classes.len() * count).map(|index| classes[index / count].fraction);
        let probabilities = memory::collect_vec(probabilities)?;
        Ok(NodeState {
            id: 0,
            classes,
            probabilities,
            absent: vec![AbsentClasses::default(); count],
        })
    }

    fn fill_child_state(
        &mut self,
        parent: &NodeState,
        id: usize,
        state: &mut NodeState,
    ) -> Result<()> {
        let (parent_weight, weight) =
            (self.tree.get_nodes()[parent.id].weight, self.accumulate_weights(id).weight);
        state.id = id;
        state.absent.clone_from(&parent.absent);
        state.classes.clear();
        state.classes.try_reserve(parent.classes.len())?;
        state.probabilities.clear();
        state.probabilities.try_reserve(parent.probabilities.len())?;
        let factors: SmallVec<f64, 16> = self
            .smoothings
            .iter()
            .map(|&smoothing| {
                if weight > 0.0 {
                    compute_shrinkage_factor(smoothing, parent_weight, weight)
                } else {
                    0.0
                }
            })
            .collect();
        for (class, bases) in parent.classes.iter().zip(parent.probabilities.chunks(factors.len()))
        {
            let [class_weight, held_out_weight] =
                std::mem::take(&mut self.class_weights[class.class]);
            let fraction = if weight > 0.0 { class_weight / weight } else { class.fraction };
            let steps = factors.iter().map(|factor| (fraction - class.fraction) * factor);
            let probabilities = bases.iter().zip(steps).map(|(base, step)| (base + step).max(0.0));
            if fraction > 0.0 || held_out_weight > 0.0 {
                state.classes.push(PresentClass { fraction, held_out_weight, ..*class });
                state.probabilities.extend(probabilities);
                continue;
            }
            for (absent, probability) in state.absent.iter_mut().zip(probabilities) {
                absent.sum += class.cost_factor * probability;
                absent.squared_sum += (class.cost_factor * probability).powi(2);
                absent.max = absent.max.max(probability);
            }
        }
        Ok(())
    }
}

impl NodeState {
    /// The mean training loss and the total held-out loss, under the smoothing at `index`.
    fn compute_losses(&self, index: usize, rule: ScoringRule) -> [f64; 2] {
        let absent = self.absent[index];
        let probabilities = self.probabilities[index..].iter().step_by(self.absent.len());
        let pairs = self.classes.iter().zip(probabilities).map(|(class, &p)| (class.fraction, p));
        let limit = limit_shrinkage(pairs.clone().chain([(0.0, absent.max)]));
        let sum_losses = |scale: f64, get_weight: fn(&PresentClass) -> f64| {
            let classes = self.classes.iter().zip(pairs.clone());
            let (mut sum, mut squared_sum) =
                (scale * absent.sum, scale * scale * absent.squared_sum);
            let (mut log_loss, mut altered_weight, mut correct_sum) = (0.0, 0.0, 0.0);
            for (class, (fraction, probability)) in classes {
                let probability = fraction + scale * (probability - fraction);
                let (weight, altered) = (get_weight(class), class.cost_factor * probability);
                sum += altered;
                squared_sum += altered * altered;
                altered_weight += weight * class.cost_factor;
                correct_sum += weight * class.cost_factor * altered;
                if weight > 0.0 && rule.log_loss_factor > 0.0 {
                    log_loss -= weight * probability.max(MIN_PROBABILITY).ln();
                }
            }
            let brier_score =
                altered_weight * (1.0 + squared_sum / (sum * sum)) - 2.0 * correct_sum / sum;
            rule.log_loss_factor * log_loss + rule.brier_factor * brier_score
        };
        [
            sum_losses(1.0, |class| class.fraction) + CONTRADICTION_COST * limit.deficit,
            sum_losses(limit.scale, |class| class.held_out_weight),
        ]
    }
}
