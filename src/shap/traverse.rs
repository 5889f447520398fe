//! The traversal that computes SHAP values, for `L` rows at once.

use std::array::from_fn;

use super::plan::{Edge, Plan, Step};
use super::quadrature::Point;
use crate::error::Result;
use crate::predict::{PackedTree, RowVisitor, Rows};
use crate::tree::{LeafValues, Task, Tree};
use crate::util::context::ExecutionContext;
use crate::util::memory::{self, Buffer, ObjectPool};

/// The maximum number of quadrature points in one traversal, which bounds the memory per depth.
const MAX_TRAVERSAL_POINTS: usize = 16;
/// The approximate number of steps in a task, and of contributions between cancellation checks.
const TASK_WORK: usize = 1 << 14;

/// The state of each row at one depth of the current path.
#[derive(Clone, Copy)]
struct PathState<const L: usize> {
    /// 1 if the row has followed the path at every split on the last edge's feature, or else 0.
    follows: [f64; L],
    /// The branch that the row takes at this depth.
    branches: [u32; L],
}

/// One task's scratch space.
#[derive(Default)]
struct Scratch<const L: usize> {
    /// The rows' feature values, by column.
    inputs: Vec<[f64; L]>,
    /// For reading a sparse row.
    dense_row: Buffer,
    states: Vec<PathState<L>>,
    /// The path products. By depth, then point.
    products: Vec<[f64; L]>,
    /// The change of slope times the point's weight. By depth, then point.
    slopes: Vec<[f64; L]>,
    /// Value times path product, summed over the visited leaves. By output, then point.
    totals: Vec<[f64; L]>,
    /// The partial SHAP values. By column, then output.
    contributions: Vec<[f64; L]>,
}

impl<const L: usize> RowVisitor for Vec<[f64; L]> {
    fn visit_row<T: Copy + Into<f64>>(&mut self, lane: usize, values: &[T]) {
        self.iter_mut().zip(values).for_each(|(inputs, &value)| inputs[lane] = value.into());
    }
}

pub struct Explainer<'a, 'v> {
    pub tree: &'a Tree,
    pub leaf_values: &'a LeafValues,
    pub plan: Plan,
    pub points: Vec<Point>,
    /// Subtracted from the leaves of a regression tree, so that a large offset loses no precision.
    pub baseline: f64,
    pub packed: &'a PackedTree,
    pub rows: &'a Rows<'a, 'v>,
    pub context: &'a ExecutionContext<'a>,
}

impl Explainer<'_, '_> {
    /// Writes every row's SHAP values to `values`, `L` rows at a time.
    pub fn explain_rows<const L: usize>(&self, values: &mut [f64]) -> Result<()> {
        let task_rows = TASK_WORK.div_ceil(self.plan.edges.len()).min(16) * L;
        let (pool, width) = (ObjectPool::<Scratch<L>>::default(), self.get_row_width());
        let tasks = values.chunks_mut(task_rows * width).zip((0..).step_by(task_rows));
        self.context.map_items(tasks, |(values, start)| {
            let mut blocks = values.chunks_mut(L * width).zip((start..).step_by(L));
            pool.with_object(|scratch| {
                blocks.try_for_each(|(values, start)| self.explain_block(scratch, start, values))
            })
        })?;
        Ok(())
    }

    /// The number of SHAP values in one row.
    fn get_row_width(&self) -> usize {
        self.tree.get_header().feature_count * self.tree.get_value_count()
    }

    fn explain_block<const L: usize>(
        &self,
        scratch: &mut Scratch<L>,
        start: usize,
        values: &mut [f64],
    ) -> Result<()> {
        if scratch.states.is_empty() {
            *scratch = self.allocate_scratch()?;
        }
        let (width, output_count) = (self.get_row_width(), self.tree.get_value_count());
        let rows = start..start + values.len() / width;
        match self.rows {
            Rows::Dense { columns, .. } => {
                for (column, inputs) in columns.iter().zip(&mut scratch.inputs) {
                    column.read_block(start, &mut inputs[..rows.len()]);
                }
            }
            Rows::Sparse(matrix) => {
                self.packed.visit_sparse_rows(
                    matrix,
                    rows,
                    &mut scratch.dense_row,
                    &mut scratch.inputs,
                )?;
            }
        }
        self.find_branches(scratch, 0, 0);
        for points in self.points.chunks(MAX_TRAVERSAL_POINTS) {
            self.traverse_tree(scratch, points)?;
        }
        let by_feature = scratch.contributions.chunks_mut(output_count);
        for (feature, contributions) in self.packed.get_used_features().iter().zip(by_feature) {
            // Probabilities sum to 1, so the value of class 0 is minus the sum of the others.
            if let [first, others @ ..] = contributions {
                others.iter().for_each(|other| add_scaled(first, -1.0, other));
            }
            for (lane, row) in values.chunks_mut(width).take(L).enumerate() {
                let outputs = row[feature * output_count..].iter_mut();
                outputs.zip(&*contributions).for_each(|(value, lanes)| *value = lanes[lane]);
            }
            contributions.fill([0.0; L]);
        }
        Ok(())
    }

    fn allocate_scratch<const L: usize>(&self) -> Result<Scratch<L>> {
        let column_count = self.packed.get_used_features().len();
        let state_count = self.plan.depth + 1;
        let point_count = self.points.len().min(MAX_TRAVERSAL_POINTS);
        let root_state = PathState { follows: [1.0; L], branches: [0; L] };
        let allocate_lanes = |len| memory::collect_vec(std::iter::repeat_n([0.0; L], len));
        Ok(Scratch {
            inputs: allocate_lanes(column_count)?,
            contributions: allocate_lanes(column_count * self.tree.get_value_count())?,
            dense_row: Buffer::default(),
            states: memory::collect_vec(std::iter::repeat_n(root_state, state_count))?,
            products: allocate_lanes(state_count * point_count)?,
            slopes: allocate_lanes(state_count * point_count)?,
            totals: allocate_lanes(self.tree.get_value_count() * point_count)?,
        })
    }

    /// Stores the branch that each row takes at node `id`.
    fn find_branches<const L: usize>(&self, scratch: &mut Scratch<L>, id: usize, depth: usize) {
        if let Some(split) = &self.tree.get_nodes()[id].split {
            let inputs = &scratch.inputs[self.plan.edges[id].next_column as usize];
            scratch.states[depth].branches = from_fn(|lane| split.find_branch(inputs[lane]) as u32);
        }
    }

    fn traverse_tree<const L: usize>(
        &self,
        scratch: &mut Scratch<L>,
        points: &[Point],
    ) -> Result<()> {
        let (point_count, output_count) = (points.len(), self.tree.get_value_count());
        scratch.products[..point_count].fill([1.0; L]);
        scratch.totals.fill([0.0; L]);
        let mut work = 0;
        for &(step, id) in &self.plan.steps {
            let edge = &self.plan.edges[id as usize];
            let depth = edge.depth as usize;
            if step != Step::Exit {
                descend_edge(scratch, edge, points);
                self.find_branches(scratch, id as usize, depth);
            }
            let range = depth * point_count..(depth + 1) * point_count;
            let (products, slopes) = (&scratch.products[range.clone()], &scratch.slopes[range]);
            let contributions = &mut scratch.contributions[edge.column as usize * output_count..];
            if step == Step::VisitLeaf {
                let integral = compute_dot_product(slopes, products);
                self.for_each_output(id as usize, |output, value| {
                    add_scaled(&mut contributions[output], value, &integral);
                    let totals = scratch.totals[output * point_count..].iter_mut();
                    totals.zip(products).for_each(|(total, term)| add_scaled(total, value, term));
                });
            } else {
                // The sum over a subtree is the totals on exit minus the totals on entry.
                let sign = if step == Step::Enter { -1.0 } else { 1.0 };
                for output in self.plan.iter_outputs(edge) {
                    let totals = &scratch.totals[output * point_count..];
                    let integral = compute_dot_product(slopes, totals);
                    add_scaled(&mut contributions[output], sign, &integral);
                }
            }
            work += self.plan.iter_outputs(edge).len();
            if work > TASK_WORK {
                work = 0;
                self.context.check_cancelled()?;
            }
        }
        if work > TASK_WORK / 16 { self.context.check_cancelled() } else { Ok(()) }
    }

    /// Calls `visit(output, value)` for each output of `leaf` that the traversal computes.
    fn for_each_output(&self, leaf: usize, mut visit: impl FnMut(usize, f64)) {
        let pairs = self.leaf_values.get_value(leaf);
        if self.tree.get_header().task == Task::Regression {
            visit(0, pairs[0].1 - self.baseline);
        } else {
            let others = pairs.iter().filter(|pair| pair.0 > 0);
            others.for_each(|&(class, probability)| visit(class as usize, probability));
        }
    }
}

/// Computes the path product and the change of slope at the lower end of `edge`.
fn descend_edge<const L: usize>(scratch: &mut Scratch<L>, edge: &Edge, points: &[Point]) {
    let (depth, point_count) = (edge.depth as usize, points.len());
    let followed = scratch.states[edge.previous_depth as usize].follows;
    let branches = &scratch.states[depth - 1].branches;
    let follows: [f64; L] =
        from_fn(|lane| followed[lane] * f64::from(branches[lane] == edge.branch));
    let departs: [f64; L] = from_fn(|lane| followed[lane] - follows[lane]);
    // A row that left the path at an earlier split on this feature keeps its slope, and its
    // product is multiplied by `weight_fraction`.
    let by_weight = followed.map(|followed| (1.0 - followed) * edge.weight_fraction);
    scratch.states[depth].follows = follows;

    let (parents, products) =
        scratch.products[(depth - 1) * point_count..].split_at_mut(point_count);
    let slopes = &mut scratch.slopes[depth * point_count..];
    let (old_cover, cover) = (edge.previous_cover, edge.previous_cover * edge.weight_fraction);
    for (((point, parent), product), slope) in points.iter().zip(parents).zip(products).zip(slopes)
    {
        let old_inverse = (old_cover * point.complement + point.t).recip();
        let factor = cover * point.complement + point.t;
        let ratios = (factor * old_inverse, cover * point.complement * old_inverse);
        let old_slope = (1.0 - old_cover) * old_inverse;
        let on_following = point.weight * ((1.0 - cover) / factor - old_slope);
        let on_departing = point.weight * (-point.complement.recip() - old_slope);
        *product = from_fn(|lane| {
            parent[lane] * (follows[lane] * ratios.0 + departs[lane] * ratios.1 + by_weight[lane])
        });
        *slope = from_fn(|lane| follows[lane] * on_following + departs[lane] * on_departing);
    }
}

fn compute_dot_product<const L: usize>(a: &[[f64; L]], b: &[[f64; L]]) -> [f64; L] {
    a.iter().zip(b).fold([0.0; L], |sum, (a, b)| from_fn(|lane| sum[lane] + a[lane] * b[lane]))
}

fn add_scaled<const L: usize>(total: &mut [f64; L], scale: f64, term: &[f64; L]) {
    *total = from_fn(|lane| total[lane] + scale * term[lane]);
}
