//! Recognizes a numeric target that is an exact function of the features.
//!
//! Cross-validation can miss such a function: one held-out row on the wrong side of a large step
//! has more loss than all the small steps save.

use super::growth::CandidateTrainer;
use super::sampling::{sort_rows, split_by_target};
use super::search_space::Growth;
use crate::error::Result;
use crate::tree::{Node, SplitKind};
use crate::util::memory;

/// A tree must describe the targets in this fraction of the bits that listing them takes.
const MAX_COMPRESSION_RATIO: f64 = 0.5;

/// Whether `growth` gives a tree with pure leaves that is too small to fit the targets by chance.
pub fn is_noise_free(trainer: &CandidateTrainer, growth: Growth) -> Result<bool> {
    let CandidateTrainer { data, observations, context, .. } = *trainer;
    let mut rows = memory::collect_vec(observations.patterns.rows.iter().copied())?;
    sort_rows(&mut rows, |row| data.target.get_value(row), context)?;
    let count_observations =
        |rows| observations.sum_counts(rows) / observations.rows_per_observation as f64;
    let observation_count = count_observations(&rows);
    let value_counts = split_by_target(data, &rows).map(count_observations);
    let target_bits: f64 =
        value_counts.clone().map(|count| count * (observation_count / count).log2()).sum();
    let value_count = value_counts.count() as f64;
    // A split names a feature, a threshold and the value of one more leaf.
    let split_bits = (data.columns.len() as f64 * observation_count.max(2.0) * value_count).log2();
    if (value_count - 1.0) * split_bits >= MAX_COMPRESSION_RATIO * target_bits {
        return Ok(false);
    }
    let tree = trainer.grow_tree(growth, None)?.tree;
    let count_bits = |node: &Node| match node.split.as_ref().map(|split| &split.kind) {
        None if node.impurity > 0.0 => f64::INFINITY,
        None => 0.0,
        Some(SplitKind::Subset { members, .. }) => split_bits * members.len() as f64,
        Some(_) => split_bits * (node.get_children().len() - 1) as f64,
    };
    Ok(tree.get_nodes().iter().map(count_bits).sum::<f64>() < MAX_COMPRESSION_RATIO * target_bits)
}
