//! Finds the rows of a partition that belong to each of some nodes of an unfinished tree.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::Values;
use crate::error::Result;
use crate::tree::{Node, Split};
use crate::util::memory;

const BLOCK_ROWS: usize = 256;

/// The row indices of each requested node, ascending.
pub struct RoutedRows {
    rows: Vec<u32>,
    ranges: Vec<Range<usize>>,
}

impl RoutedRows {
    pub fn get_rows(&self, node_index: usize) -> &[u32] {
        &self.rows[self.ranges[node_index].clone()]
    }

    pub fn iter_nodes(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.ranges.len()).map(|node_index| self.get_rows(node_index))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Router {
    /// By node id, the split and first child of each ancestor of a requested node.
    splits: Vec<Option<(Split, usize)>>,
    node_ids: Vec<usize>,
}

impl Router {
    /// None of `node_ids` is an ancestor of another.
    pub fn new(nodes: &[Node], node_ids: Vec<usize>) -> Self {
        let (mut is_needed, mut splits) = (vec![false; nodes.len()], vec![None; nodes.len()]);
        node_ids.iter().for_each(|&id| is_needed[id] = true);
        for (id, node) in nodes.iter().enumerate().rev() {
            if is_needed[node.get_children()].contains(&true) {
                is_needed[id] = true;
                splits[id] = node.split.clone().map(|split| (split, node.first_child as usize));
            }
        }
        Self { splits, node_ids }
    }

    pub fn route_rows(&self, columns: &[Values], row_count: usize) -> Result<RoutedRows> {
        let mut rows = memory::collect_vec(0..row_count as u32)?;
        let mut scratch = memory::allocate_zeroed(row_count)?;
        let mut ranges = vec![0..row_count; self.splits.len()];
        for (id, entry) in self.splits.iter().enumerate() {
            let Some((split, first_child)) = entry else { continue };
            let (mut start, values) = (ranges[id].start, &columns[split.feature as usize]);
            let rows = &mut rows[ranges[id].clone()];
            let row_counts = match *split.get_thresholds() {
                [threshold] => {
                    let is_missing_right = split.missing_branch == 1;
                    partition_binary(rows, &mut scratch, values, move |value| {
                        (value > threshold) | (is_missing_right & value.is_nan())
                    })
                }
                _ if split.get_branch_count() == 2 => {
                    partition_binary(rows, &mut scratch, values, |v| split.find_branch(v) == 1)
                }
                _ => partition_multiway(rows, &mut scratch, values, split)?,
            };
            for (range, row_count) in ranges[*first_child..].iter_mut().zip(row_counts) {
                *range = start..start + row_count;
                start += row_count;
            }
        }
        Ok(RoutedRows {
            rows,
            ranges: self.node_ids.iter().map(|&id| ranges[id].clone()).collect(),
        })
    }
}

/// A stable, branch-free partition of `rows`. Returns the row count of each branch.
#[inline(never)]
fn partition_binary(
    rows: &mut [u32],
    right_rows: &mut [u32],
    values: &Values,
    is_right: impl Fn(f64) -> bool,
) -> Vec<usize> {
    let (mut block, mut right_count) = ([0.0; BLOCK_ROWS], 0);
    for start in (0..rows.len()).step_by(BLOCK_ROWS) {
        let end = rows.len().min(start + BLOCK_ROWS);
        values.gather_values(rows[start..end].iter().map(|&row| row as usize), &mut block);
        for (index, &value) in (start..end).zip(&block) {
            let row = rows[index];
            (rows[index - right_count], right_rows[right_count]) = (row, row);
            right_count += usize::from(is_right(value));
        }
    }
    let left_count = rows.len() - right_count;
    rows[left_count..].copy_from_slice(&right_rows[..right_count]);
    vec![left_count, right_count]
}

/// A counting sort of `rows` by branch. Returns the row count of each branch.
fn partition_multiway(
    rows: &mut [u32],
    scratch: &mut [u32],
    values: &Values,
    split: &Split,
) -> Result<Vec<usize>> {
    let find_branch = |&row: &u32| split.find_branch(values.get_value(row as usize)) as u32;
    let branches = memory::collect_vec(rows.iter().map(find_branch))?;
    let mut row_counts = vec![0; split.get_branch_count()];
    branches.iter().for_each(|&branch| row_counts[branch as usize] += 1);
    let starts = row_counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
    let mut cursors: Vec<usize> = starts.collect();
    for (&row, branch) in rows.iter().zip(branches) {
        scratch[cursors[branch as usize]] = row;
        cursors[branch as usize] += 1;
    }
    rows.copy_from_slice(&scratch[..rows.len()]);
    Ok(row_counts)
}
