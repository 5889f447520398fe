//! The statistics of one node's rows that the tree stores.

use smallvec::SmallVec;

use crate::data::Target;
use crate::tree::ClassCount;

#[derive(Clone, Default)]
pub struct NodeStats {
    pub weight: f64,
    /// Of the targets multiplied by `get_target_scale()`.
    pub impurity: f64,
    /// Non-zero only if the squares of the targets would otherwise underflow.
    pub scale_exponent: i16,
    /// The constant that minimizes the criterion's loss: a number, or the first of `classes`.
    pub value: f64,
    /// All targets are equal. Also true of a node with no rows.
    pub is_pure: bool,
    /// See `Accumulator::get_positive_count`.
    pub positive_count: u32,
    /// The classes present, in descending order of weight. Tied classes keep the parent's order, so
    /// the nearest ancestor in which their weights differ breaks the tie.
    pub classes: SmallVec<ClassCount, 2>,
}

impl NodeStats {
    /// The `parent` argument for a root node: every class, in order of index.
    pub fn new_root_parent(target: &Target) -> Self {
        let classes = 0..target.get_class_count() as u32;
        let classes = classes.map(|class| ClassCount { class, ..Default::default() });
        Self { classes: classes.collect(), ..Self::default() }
    }

    /// A node with no rows has its parent's value.
    pub fn new_empty(parent: &Self) -> Self {
        Self { value: parent.value, is_pure: true, ..Self::default() }
    }

    /// The power of two by which this node's scores multiply the targets.
    #[inline(always)]
    pub fn get_target_scale(&self) -> f64 {
        f64::from_bits((1023 + self.scale_exponent as u64) << 52)
    }

    /// Converts `impurity`, or the gain of a split of this node, to the units of the targets.
    #[inline]
    pub fn unscale_cost(&self, cost: f64) -> f64 {
        if self.scale_exponent == 0 {
            cost
        } else {
            cost / self.get_target_scale() / self.get_target_scale()
        }
    }

    /// What a monotonic constraint applies to: the number, or the probability of class 1.
    pub fn compute_monotonic_value(&self) -> f64 {
        let positive_weight =
            self.classes.iter().filter(|count| count.class == 1).map(|count| count.weight);
        if self.classes.is_empty() {
            self.value
        } else {
            positive_weight.sum::<f64>() / self.weight
        }
    }

    pub fn get_cost(&self) -> f64 {
        self.weight * self.impurity
    }
}
