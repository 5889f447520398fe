//! The held-out loss of a pruned tree, as a step function of alpha.

use super::loss::NodeLosses;
use crate::error::Result;
use crate::prune::PruningPath;
use crate::tree::Tree;
use crate::util::memory;

/// The totals over some folds, from `alpha` up to the next point's.
#[derive(Clone, Copy, Default)]
struct CurvePoint {
    alpha: f64,
    loss: f64,
    leaf_count: f64,
}

/// The default has no folds.
#[derive(Clone, Default)]
pub struct ValidationCurve {
    /// By ascending alpha, from 0.
    points: Vec<CurvePoint>,
    fold_count: f64,
    held_out_weight: f64,
    /// The sum of the weights of the trees' roots.
    training_weight: f64,
}

impl ValidationCurve {
    /// The curve of one fold. Alphas are rounded to `alpha_bits` significant bits, which bounds the
    /// curve's size.
    pub fn from_fold(
        tree: &Tree,
        path: &PruningPath,
        losses: &NodeLosses,
        held_out_weight: f64,
        alpha_bits: u32,
    ) -> Result<Self> {
        let round_alpha = |alpha: f64| {
            f64::from_bits(alpha.to_bits() & !0 << (f64::MANTISSA_DIGITS - alpha_bits))
        };
        let steps = path.steps.chunk_by(|a, b| round_alpha(a.alpha) == round_alpha(b.alpha));
        let mut points = memory::allocate_capacity(steps.clone().count())?;
        points.extend(steps.map(|steps| CurvePoint {
            alpha: round_alpha(steps[0].alpha),
            loss: 0.0,
            leaf_count: steps[steps.len() - 1].leaf_count as f64,
        }));
        for ((node, loss), &alpha) in
            tree.get_nodes().iter().zip(&losses.held_out).zip(&path.node_alphas)
        {
            let index = points.partition_point(|point| point.alpha < round_alpha(alpha));
            points[index].loss += loss - losses.held_out[node.get_children()].iter().sum::<f64>();
        }
        // Summing from the unpruned tree up retains small differences beside a huge root loss.
        for index in 1..points.len() {
            points[index].loss += points[index - 1].loss;
        }
        Ok(Self {
            points,
            fold_count: 1.0,
            held_out_weight,
            training_weight: tree.get_nodes()[0].weight,
        })
    }

    /// Adds the folds of `other`.
    pub fn merge_curve(&mut self, other: &Self) -> Result<()> {
        let mut points = memory::allocate_capacity(self.points.len() + other.points.len())?;
        let mut remaining = [&self.points[..], &other.points[..]];
        let mut current = [CurvePoint::default(); 2];
        while let Some(alpha) =
            remaining.iter().filter_map(|points| Some(points.first()?.alpha)).reduce(f64::min)
        {
            for (points, current) in remaining.iter_mut().zip(&mut current) {
                if let [first, rest @ ..] = *points
                    && first.alpha == alpha
                {
                    (*current, *points) = (*first, rest);
                }
            }
            let [a, b] = current;
            points.push(CurvePoint {
                alpha,
                loss: a.loss + b.loss,
                leaf_count: a.leaf_count + b.leaf_count,
            });
        }
        self.points = points;
        self.fold_count += other.fold_count;
        self.training_weight += other.training_weight;
        self.held_out_weight += other.held_out_weight;
        Ok(())
    }

    /// The factor from an alpha of `tree` to the alpha that demands the same total gain in a fold.
    /// Alpha is a gain for each unit of weight, and the folds have less weight.
    pub fn compute_alpha_scale(&self, tree: &Tree) -> f64 {
        (tree.get_nodes()[0].weight * self.fold_count / self.training_weight).max(1.0)
    }

    pub fn get_held_out_weight(&self) -> f64 {
        self.held_out_weight
    }

    /// The mean loss at `alpha`. Zero if there is no fold.
    pub fn get_loss(&self, alpha: f64) -> f64 {
        let points = &self.points[..self.points.partition_point(|point| point.alpha <= alpha)];
        points.last().map_or(0.0, |point| point.loss.max(0.0) / self.held_out_weight)
    }

    /// The mean loss and the mean leaf count of each step.
    pub fn iter_steps(&self) -> impl Iterator<Item = (f64, f64)> {
        let points = self.points.iter();
        points.map(|point| {
            (point.loss.max(0.0) / self.held_out_weight, point.leaf_count / self.fold_count)
        })
    }
}
