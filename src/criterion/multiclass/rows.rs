//! The `RowScorer` for many classes, whose work follows the rows and not bins times classes.

use bytemuck::{Pod, Zeroable};

use super::class_weight::ClassWeight;
use super::cost::{ClassPrecision, IncrementalCost, MulticlassCost};
use super::{ClassAccumulator, count_orders};
use crate::criterion::NodeRows;
use crate::criterion::accumulator::Accumulator;
use crate::criterion::row_scorer::{RowBranch, RowScorer};
use crate::criterion::score::Score;
use crate::error::Result;
use crate::index::PackedRow;
use crate::util::memory::Buffer;

/// A running sum with twice the precision of its terms, so that removing a term leaves no error.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl CompensatedSum {
    /// Knuth's two-sum.
    #[inline(always)]
    fn add_term(&mut self, term: f64) {
        let sum = self.sum + term;
        let rounded_term = sum - self.sum;
        self.error += (self.sum - (sum - rounded_term)) + (term - rounded_term);
        self.sum = sum;
    }

    #[inline(always)]
    fn replace_term(&mut self, old: f64, new: f64) {
        self.add_term(-old);
        self.add_term(new);
    }

    #[inline(always)]
    fn get_value(self) -> f64 {
        self.sum + self.error
    }
}

/// The rows of one class in a branch. `weight` is used only for weighted rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ClassTotal {
    row_count: u64,
    weight: CompensatedSum,
}

impl ClassTotal {
    #[inline(always)]
    fn add_row<W: ClassWeight>(&mut self, weight: W, sign: i32) {
        self.row_count = self.row_count.wrapping_add_signed(sign.into());
        if W::IS_WEIGHTED {
            self.weight.add_term(f64::from(sign) * weight.to_f64());
            if self.row_count == 0 {
                self.weight = CompensatedSum::default();
            }
        }
    }

    #[inline(always)]
    fn get_weight<W: ClassWeight>(self) -> W {
        W::select_total(self.row_count as u32, self.weight.get_value())
    }
}

/// The aggregate of a branch that has only one class.
#[inline(always)]
fn compute_term<W: ClassWeight>(cost: &impl IncrementalCost, weight: W) -> f64 {
    let mut term = 0.0;
    cost.update_aggregate(&mut term, &mut 0.0, (weight, W::zeroed(), weight));
    term
}

pub struct ClassRowScorer<'a, W, C> {
    classes: ClassAccumulator<'a, W>,
    cost: C,
    precision: ClassPrecision,
    /// By slot, for the whole node.
    totals: Vec<ClassTotal>,
}

impl<'a, W: ClassWeight, C: MulticlassCost> ClassRowScorer<'a, W, C> {
    pub fn new(
        classes: ClassAccumulator<'a, W>,
        cost: C,
        precision: ClassPrecision,
        rows: impl NodeRows,
    ) -> Self {
        let mut totals = vec![ClassTotal::zeroed(); classes.class_count];
        for (slot, weight) in rows.map(|row| W::unpack_label(classes.get_label(row))) {
            totals[slot].add_row(weight, 1);
        }
        Self { classes, cost, precision, totals }
    }
}

impl<W: ClassWeight, C: MulticlassCost> RowScorer for ClassRowScorer<'_, W, C> {
    type Branch<'a>
        = ClassBranch<'a, W, C>
    where
        Self: 'a;

    fn create_branch<'a>(&'a self, buffer: &'a mut Buffer) -> Result<Self::Branch<'a>> {
        let class_count = self.totals.len();
        let storage = buffer.get_slice::<f64>(class_count * if C::IS_MAXIMUM { 5 } else { 3 })?;
        storage.fill(0.0);
        let (classes, maxima) = storage.split_at_mut(3 * class_count);
        let classes = bytemuck::cast_slice_mut(classes);
        Ok(ClassBranch { scorer: self, classes, maxima, sums: BranchSums::default() })
    }

    fn get_order_count(&self) -> usize {
        count_orders(self.totals.len())
    }

    fn compute_order_key(
        &self,
        rows: &[PackedRow],
        order_index: usize,
        _: &mut ClassBranch<W, C>,
    ) -> f64 {
        let (mut class_weight, mut other_weight) = (0.0, 0.0);
        for (slot, weight) in rows.iter().map(|&row| W::unpack_label(self.classes.get_label(row))) {
            *(if slot == order_index { &mut class_weight } else { &mut other_weight }) +=
                weight.to_f64();
        }
        self.precision.compute_order_key(
            order_index,
            class_weight,
            class_weight + other_weight,
            || other_weight,
        )
    }
}

/// Except for `row_count`, these omit the majority class if `ClassPrecision::separates_majority`.
#[derive(Default)]
struct BranchSums {
    row_count: usize,
    weight: CompensatedSum,
    aggregate: CompensatedSum,
    tiebreak_aggregate: CompensatedSum,
}

pub struct ClassBranch<'a, W, C> {
    scorer: &'a ClassRowScorer<'a, W, C>,
    /// By slot.
    classes: &'a mut [ClassTotal],
    /// If `IncrementalCost::IS_MAXIMUM`, a tournament tree of the terms, with its root at index 1.
    maxima: &'a mut [f64],
    sums: BranchSums,
}

impl<W: ClassWeight, C: MulticlassCost> ClassBranch<'_, W, C> {
    #[inline(always)]
    fn set_class(&mut self, slot: usize, total: ClassTotal) {
        let (scorer, sums) = (self.scorer, &mut self.sums);
        let previous = std::mem::replace(&mut self.classes[slot], total);
        sums.row_count = sums.row_count + total.row_count as usize - previous.row_count as usize;
        if slot == 0 && scorer.precision.separates_majority {
            return;
        }
        let (old, new): (W, W) = (previous.get_weight(), total.get_weight());
        if W::IS_WEIGHTED {
            sums.weight.replace_term(old.to_f64(), new.to_f64());
        }
        if let Some(tiebreak) = scorer.cost.get_tiebreak() {
            sums.tiebreak_aggregate
                .replace_term(compute_term(tiebreak, old), compute_term(tiebreak, new));
        }
        let term = compute_term(&scorer.cost, new);
        if !C::IS_MAXIMUM {
            return sums.aggregate.replace_term(compute_term(&scorer.cost, old), term);
        }
        let (mut index, mut maximum) = (self.classes.len() + slot, term);
        while std::mem::replace(&mut self.maxima[index], maximum) != maximum && index > 1 {
            (maximum, index) = (maximum.max(self.maxima[index ^ 1]), index / 2);
        }
    }

    #[inline(always)]
    fn update_class(&mut self, row: PackedRow, sign: i32) {
        let (slot, weight) = W::unpack_label(self.scorer.classes.get_label(row));
        let mut total = self.classes[slot];
        total.add_row(weight, sign);
        self.set_class(slot, total);
    }

    /// The weight of the separated majority class, if there is one, and that of the other classes.
    #[inline(always)]
    fn get_weights(&self) -> (Option<W>, W) {
        let majority = self.scorer.precision.separates_majority.then(|| self.classes[0]);
        let row_count = self.sums.row_count - majority.map_or(0, |total| total.row_count as usize);
        let weight = W::select_total(row_count as u32, self.sums.weight.get_value());
        (majority.map(ClassTotal::get_weight), weight)
    }

    #[inline(always)]
    fn compute_cost(&self, cost: &impl IncrementalCost, aggregate: f64) -> f64 {
        let (majority, weight) = self.get_weights();
        // A cost may divide by the weight, which would amplify the residual error of removed rows.
        let min_aggregate = (1e-13 * self.scorer.precision.reference_weight).powi(2);
        let aggregate =
            if W::IS_WEIGHTED && aggregate.abs() < min_aggregate { 0.0 } else { aggregate };
        match majority {
            Some(majority) => {
                cost.compute_separated_cost(majority.to_f64(), weight.to_f64(), aggregate)
            }
            None => cost.compute_cost(weight, aggregate),
        }
    }
}

impl<W: ClassWeight, C: MulticlassCost> RowBranch for ClassBranch<'_, W, C> {
    #[inline(always)]
    fn add_row(&mut self, row: PackedRow) {
        self.update_class(row, 1);
    }

    #[inline(always)]
    fn remove_row(&mut self, row: PackedRow) {
        self.update_class(row, -1);
    }

    fn remove_all_rows(&mut self) {
        if std::mem::take(&mut self.sums).row_count > 0 {
            bytemuck::fill_zeroes(self.classes);
            self.maxima.fill(0.0);
        }
    }

    fn add_all_rows(&mut self) {
        self.remove_all_rows();
        (0..).zip(&self.scorer.totals).for_each(|(slot, &total)| self.set_class(slot, total));
    }

    #[inline(always)]
    fn get_row_count(&self) -> usize {
        self.sums.row_count
    }

    #[inline(always)]
    fn get_weight(&self) -> f64 {
        let (majority, weight) = self.get_weights();
        majority.map_or(0.0, W::to_f64) + weight.to_f64()
    }

    #[inline(always)]
    fn compute_score(&self) -> Score {
        let (scorer, sums) = (self.scorer, &self.sums);
        let aggregate = if C::IS_MAXIMUM { self.maxima[1] } else { sums.aggregate.get_value() };
        let cost = self.compute_cost(&scorer.cost, aggregate);
        let score = scorer.precision.make_score(cost, self.get_weights().1.to_f64());
        scorer.cost.get_tiebreak().map_or(score, |tiebreak| {
            score.with_tiebreak(self.compute_cost(tiebreak, sums.tiebreak_aggregate.get_value()))
        })
    }

    /// Monotonic constraints require regression or two classes.
    fn compute_value(&self) -> f64 {
        f64::NAN
    }
}
