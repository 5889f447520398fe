//! Selects the features of a wide table that the search considers.

use std::cmp::Reverse;

use super::sample::Sample;
use super::subtree::Subtree;
use super::table::SearchTable;
use crate::data::Values;
use crate::error::Result;
use crate::tree::Tree;

pub const MAX_FEATURES: usize = 64;
/// The sample that ranks the features has at most this many rows times features, and so at most 4,096 features.
const MAX_CELLS: usize = 1 << 20;
const MIN_ROWS: usize = 256;
const MAX_ROWS: usize = 2048;
const BIN_COUNT: usize = 8;
/// The rows times features that the search for interactions may read.
const MAX_INTERACTION_WORK: usize = 1 << 28;

/// At most `MAX_FEATURES` features, ascending. They are those of the `greedy` tree, then
/// alternately those with the best splits alone and those with the best trees of depth 2.
pub fn select_features(
    table: &SearchTable,
    root: &Subtree,
    greedy: &Tree,
    excluded_feature: Option<usize>,
) -> Result<Vec<u32>> {
    let mut features: Vec<u32> = (0..table.builder.data.columns.len() as u32).collect();
    features.retain(|&feature| Some(feature as usize) != excluded_feature);
    if features.len() <= MAX_FEATURES {
        return Ok(features);
    }
    if features.len() > MAX_CELLS / MIN_ROWS {
        fastrand::Rng::with_seed(table.builder.options.seed).shuffle(&mut features);
        features.sort_by_key(|&feature| {
            match &table.builder.data.columns[feature as usize].values {
                Values::Sparse(column) => Reverse(column.get_entry_count()),
                _ => Reverse(usize::MAX),
            }
        });
        features.truncate(MAX_CELLS / MIN_ROWS);
        features.sort_unstable();
    }
    let row_count = (MAX_CELLS / features.len()).min(MAX_ROWS);
    let sample = Sample::new(table, root, &features, row_count, BIN_COUNT)?;
    let ranking = sample.with_table(table, |table, root| rank_features(table, &root))?;
    let mut selected = Vec::new();
    let greedy_features = greedy.iter_splits().map(|split| split.feature);
    for feature in greedy_features.chain(ranking.into_iter().map(|index| features[index as usize]))
    {
        if selected.len() < MAX_FEATURES && !selected.contains(&feature) {
            selected.push(feature);
        }
    }
    selected.sort_unstable();
    Ok(selected)
}

/// Features in descending order of relevance. A feature may occur more than once.
fn rank_features(table: &SearchTable, root: &Subtree) -> Result<Vec<u32>> {
    let ranking = table.rank_splits(&root.node, table.objective.proxy, usize::MAX)?;
    let pass_work = root.node.rows.len() * table.builder.data.columns.len();
    let medians = ranking.iter().take(MAX_INTERACTION_WORK / pass_work).map(|scored| {
        let splits = table.list_quantile_splits(&root.node, scored.split.feature, 1);
        splits.first().unwrap_or(&scored.split).clone()
    });
    let interactions = table.rank_interactions(&root.node, medians.collect())?;
    let mut features = Vec::new();
    for (index, scored) in ranking.iter().enumerate().take(MAX_FEATURES) {
        features.push(scored.split.feature);
        if let Some(interaction) = interactions.get(index) {
            features.push(interaction.split.feature);
            features.extend(&interaction.child_features);
        }
    }
    Ok(features)
}
