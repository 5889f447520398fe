//! Recomputes the statistics of every node from new rows, without changing any split.

use bytemuck::Zeroable;

use super::{ClassCount, Header, Tree};
use crate::data::{Dataset, Target};
use crate::error::{Result, check_argument};
use crate::impurity::CriterionKind;
use crate::util::memory;

/// The weighted moments of some rows' targets, taken about one of them for accuracy.
#[derive(Clone, Copy, Zeroable)]
struct Moments {
    row_count: u32,
    origin: f64,
    weight: f64,
    sum: f64,
    squared_sum: f64,
}

impl Moments {
    /// Adds `row_count` rows of total `weight`, with this `mean` and `variance`.
    #[inline(always)]
    fn add_rows(&mut self, row_count: u32, weight: f64, mean: f64, variance: f64) {
        if self.row_count == 0 {
            self.origin = mean;
        }
        let offset = mean - self.origin;
        self.row_count += row_count;
        self.weight += weight;
        self.sum += weight * offset;
        self.squared_sum += weight * (offset * offset + variance);
    }
}

impl Tree {
    /// The same splits under `header`, with statistics from `data`, whose rows are in `leaves`.
    ///
    /// Class counts and moments are summed from the leaves up. For a regression criterion other
    /// than squared error, `compute_stats` returns the value and impurity of each node's rows.
    pub(crate) fn recount_rows(
        mut self,
        header: Header,
        leaves: &[u32],
        data: &Dataset,
        compute_stats: impl FnMut(&[u32]) -> Result<(f64, f64)>,
    ) -> Result<Self> {
        let (row_count, class_count) = (data.get_row_count(), data.target.get_class_count());
        check_argument!(
            leaves.len() == row_count && class_count == header.task.get_class_count(),
            "target has {row_count} rows and {class_count} classes; expected {} and {}",
            leaves.len(),
            header.task.get_class_count()
        )?;
        (self.header, self.class_counts) = (header, Vec::new());
        self.adjusted_probabilities.clear();
        for node in &mut self.nodes {
            (node.observed_value, node.class_range) = (0.0, 0..0);
        }
        match data.target {
            Target::Classes { labels, .. } => self.recount_classes(leaves, labels, data)?,
            Target::Numbers(targets) => {
                self.recount_moments(leaves, targets, data)?;
                if self.header.criterion != CriterionKind::SquaredError {
                    self.update_regression_statistics(leaves, data, compute_stats)?;
                }
                for id in 1..self.nodes.len() {
                    let parent_value = self.nodes[self.parents[id] as usize].observed_value;
                    if self.nodes[id].row_count == 0 {
                        self.nodes[id].observed_value = parent_value;
                    }
                }
            }
        }
        let is_bounded = self.header.bounded_smoothing && class_count == 0;
        let ranges =
            if is_bounded { self.compute_target_ranges(leaves, data)? } else { Vec::new() };
        self.update_predictions_within(&ranges)?;
        Ok(self)
    }

    fn recount_classes(&mut self, leaves: &[u32], labels: &[u16], data: &Dataset) -> Result<()> {
        let (node_count, class_count) = (self.nodes.len(), self.get_class_count());
        let keys = leaves.iter().zip(labels);
        let keys = keys.map(|(&leaf, &label)| leaf as usize * class_count + usize::from(label));
        let totals = sum_weights_by_key(keys, node_count * class_count, data)?;
        // Leaves store their counts in depth-first order, so that each subtree's are contiguous.
        let mut lengths: Vec<u32> = memory::allocate_zeroed(node_count)?;
        totals.iter().for_each(|total| lengths[total.0 / class_count] += 1);
        for id in (1..node_count).rev() {
            lengths[self.parents[id] as usize] += lengths[id];
        }
        let mut starts = self.compute_range_starts(|id| lengths[id])?;
        for ((node, &start), length) in self.nodes.iter_mut().zip(&starts).zip(lengths) {
            node.class_range = start..start + length;
        }
        self.class_counts = memory::collect_vec(totals.iter().map(|_| ClassCount::default()))?;
        for (key, row_count, weight) in totals {
            let (index, class) = (&mut starts[key / class_count], (key % class_count) as u32);
            self.class_counts[*index as usize] =
                ClassCount { class, row_count, weight: weight * data.weight_unit };
            *index += 1;
        }
        self.update_class_statistics()
    }

    fn recount_moments(&mut self, leaves: &[u32], targets: &[f64], data: &Dataset) -> Result<()> {
        let mut moments: Vec<Moments> = memory::allocate_zeroed(self.nodes.len())?;
        for (row, (&leaf, &target)) in leaves.iter().zip(targets).enumerate() {
            let weight = data.get_weight(row);
            if weight > 0.0 {
                moments[leaf as usize].add_rows(1, weight, target, 0.0);
            }
        }
        for (id, node) in self.nodes.iter_mut().enumerate().rev() {
            let Moments { row_count, origin, weight, sum, squared_sum } = moments[id];
            (node.row_count, node.weight) = (row_count, weight * data.weight_unit);
            node.impurity = 0.0;
            if row_count > 0 {
                node.observed_value = origin + sum / weight;
                node.impurity = (squared_sum / weight - (sum / weight).powi(2)).max(0.0);
                if let Ok(parent) = usize::try_from(self.parents[id]) {
                    moments[parent].add_rows(row_count, weight, node.observed_value, node.impurity);
                }
            }
        }
        Ok(())
    }

    /// Sets the value and impurity of each node that has rows. Row counts must be up to date.
    fn update_regression_statistics(
        &mut self,
        leaves: &[u32],
        data: &Dataset,
        mut compute_stats: impl FnMut(&[u32]) -> Result<(f64, f64)>,
    ) -> Result<()> {
        let starts = self.compute_range_starts(|id| self.nodes[id].row_count)?;
        let mut next_indices = memory::collect_vec(starts.iter().copied())?;
        let mut rows: Vec<u32> = memory::allocate_zeroed(self.nodes[0].row_count as usize)?;
        for (row, &leaf) in leaves.iter().enumerate().filter(|&(row, _)| data.get_weight(row) > 0.0)
        {
            rows[next_indices[leaf as usize] as usize] = row as u32;
            next_indices[leaf as usize] += 1;
        }
        for (node, start) in
            self.nodes.iter_mut().zip(starts).filter(|(node, _)| node.row_count > 0)
        {
            let node_rows = &rows[start as usize..][..node.row_count as usize];
            (node.observed_value, node.impurity) = compute_stats(node_rows)?;
        }
        Ok(())
    }

    /// The start of each node's range, if it has length `get_length(id)` and its children's ranges
    /// partition it in order.
    fn compute_range_starts(&self, get_length: impl Fn(usize) -> u32) -> Result<Vec<u32>> {
        let mut starts: Vec<u32> = memory::allocate_zeroed(self.nodes.len())?;
        for (id, node) in self.nodes.iter().enumerate() {
            let mut start = starts[id];
            for child in node.get_children() {
                starts[child] = start;
                start += get_length(child);
            }
        }
        Ok(starts)
    }
}

/// `(key, row count, weight)` for each key that has rows of positive weight, ascending.
/// `keys` has one key for each row of `data`, and all are below `key_count`.
fn sum_weights_by_key(
    keys: impl ExactSizeIterator<Item = usize>,
    key_count: usize,
    data: &Dataset,
) -> Result<Vec<(usize, u32, f64)>> {
    let mut totals = memory::allocate_capacity(key_count.min(keys.len()))?;
    // A dense table is faster than sorting, unless it is much larger than the input.
    if key_count / 8 <= keys.len() {
        let mut table: Vec<(u32, f64)> = memory::allocate_zeroed(key_count)?;
        for (row, key) in keys.enumerate() {
            let (total, weight) = (&mut table[key], data.get_weight(row));
            *total = (total.0 + u32::from(weight > 0.0), total.1 + weight);
        }
        let used = table.into_iter().enumerate().filter(|(_, total)| total.0 > 0);
        totals.extend(used.map(|(key, (row_count, weight))| (key, row_count, weight)));
    } else {
        let mut rows = memory::collect_vec(keys.enumerate().map(|(row, key)| (key, row)))?;
        rows.retain(|&(_, row)| data.get_weight(row) > 0.0);
        rows.sort_unstable();
        totals.extend(rows.chunk_by(|a, b| a.0 == b.0).map(|group| {
            let weight = group.iter().map(|&(_, row)| data.get_weight(row)).sum::<f64>();
            (group[0].0, group.len() as u32, weight)
        }));
    }
    Ok(totals)
}
