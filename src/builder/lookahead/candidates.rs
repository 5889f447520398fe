//! The splits that the search tries at a node.

use std::sync::Arc;

use super::objective::convert_stats;
use super::split_search::{FeatureScope, ScoredSplit};
use super::subtree::{RowNode, Subtree};
use super::table::{ColumnSource, SearchTable};
use crate::builder::OpenNode;
use crate::data::FeatureKind;
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::index::with_bin_type;
use crate::tree::{Split, SplitKind};

/// Interactions are scored on about this many of a node's rows.
const INTERACTION_ROWS: usize = 1024;
/// The median and the quartiles of each feature are tested for interactions.
const INTERACTION_QUANTILES: usize = 3;

/// The tree of depth 2 below one split.
pub struct Interaction {
    pub split: Split,
    pub gain: f64,
    /// The features of the children's splits.
    pub child_features: Vec<u32>,
}

impl SearchTable<'_> {
    /// At most `max_count` distinct splits of the root of `incumbent`. They are drawn from the
    /// incumbent's own splits, each feature's best split, the quantiles of the best features, and
    /// the quantiles that have a gain only one level down, as in XOR.
    pub fn list_candidates(
        &self,
        incumbent: &Subtree,
        max_branches: usize,
        max_count: usize,
    ) -> Result<Vec<Split>> {
        let node = &incumbent.node;
        let ranking = self.rank_splits(node, self.objective.proxy, max_branches)?;
        let mut own_splits = Vec::new();
        incumbent.list_splits(&mut own_splits);
        own_splits.retain(|split| !self.is_multiway_feature(split.feature));
        // The sources are interleaved by a priority, of which the lowest is first.
        let mut prioritized: Vec<(usize, Split)> = (0..).step_by(3).zip(own_splits).collect();
        let list_quantiles = |scored: &ScoredSplit| {
            self.list_quantile_splits(
                node,
                scored.split.feature,
                max_count.max(INTERACTION_QUANTILES),
            )
        };
        let quantiles: Vec<Vec<Split>> = ranking.iter().map(list_quantiles).collect();
        for (rank, (scored, splits)) in ranking.iter().zip(&quantiles).enumerate() {
            let spacing = 4 + 2 * rank;
            prioritized.push((2 * rank, scored.split.clone()));
            prioritized.extend((spacing..).step_by(spacing).zip(splits.iter().cloned()));
        }
        if prioritized.len() > max_count {
            let pool = (0..INTERACTION_QUANTILES).flat_map(|index| {
                ranking.iter().zip(&quantiles).filter_map(move |(scored, splits)| {
                    splits.get(index).or((index == 0).then_some(&scored.split)).cloned()
                })
            });
            let sample = self.sample_node(node)?;
            let pool_size = (max_count * node.rows.len() / sample.rows.len()).max(ranking.len());
            let interactions = self.rank_interactions(&sample, pool.take(pool_size).collect())?;
            let splits = interactions.into_iter().map(|interaction| interaction.split);
            prioritized.extend((1..).step_by(4).zip(splits));
        }
        prioritized.sort_by_key(|(priority, _)| *priority);
        let mut candidates: Vec<Split> = Vec::new();
        for (_, split) in prioritized {
            if candidates.len() < max_count && !candidates.contains(&split) {
                candidates.push(split);
            }
        }
        Ok(candidates)
    }

    /// The tree of depth 2 below each of `splits`, in descending order of gain.
    pub fn rank_interactions(
        &self,
        node: &Arc<RowNode>,
        splits: Vec<Split>,
    ) -> Result<Vec<Interaction>> {
        let criterion = self.objective.proxy;
        let get_cost =
            |node: &RowNode| convert_stats(node.open.stats.clone(), criterion).get_cost();
        let mut interactions = self.builder.context.map_items(splits, |split| {
            let (mut gain, mut child_features) = (0.0, Vec::new());
            if let Some(stump) = self.apply_split(node, &split)? {
                gain = get_cost(node);
                for child in &stump.children {
                    let best =
                        self.find_best_split(&child.node, criterion, FeatureScope::All, 2)?;
                    gain += best.as_ref().map_or(0.0, |best| best.gain) - get_cost(&child.node);
                    child_features.extend(best.map(|best| best.split.feature));
                }
            }
            Ok(Interaction { split, gain, child_features })
        })?;
        interactions.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        Ok(interactions)
    }

    /// `node` with a random subset of its rows, in which the limits still allow small leaves.
    fn sample_node(&self, node: &Arc<RowNode>) -> Result<Arc<RowNode>> {
        let (constraints, options) = (&self.builder.constraints, self.builder.options);
        let min_rows = constraints.min_leaf_rows.max(options.min_samples_split).saturating_mul(8);
        let fraction = (INTERACTION_ROWS.max(min_rows) as f64 / node.rows.len() as f64)
            .max(8.0 * constraints.min_leaf_weight / node.open.stats.weight);
        if fraction >= 1.0 || options.min_impurity_decrease > 0.0 {
            return Ok(node.clone());
        }
        let mut random = fastrand::Rng::with_seed(options.seed);
        let rows: Vec<_> = node.rows.iter().copied().filter(|_| random.f64() < fraction).collect();
        let open = OpenNode { depth: node.open.depth, ..self.create_child(&rows, &node.open)? };
        Ok(self.create_leaf(open, rows)?.node)
    }

    /// Splits of `feature` that don't depend on the target. For an ordered feature these are the
    /// median, the quartiles and so on. For a nominal one, each category against the others.
    pub fn list_quantile_splits(
        &self,
        node: &RowNode,
        feature: u32,
        max_count: usize,
    ) -> Vec<Split> {
        let ColumnSource::Binned(index) = self.source else { return Vec::new() };
        let info = &index.features[feature as usize];
        let Some(values) = info.get_bin_values().filter(|_| !self.is_multiway_feature(feature))
        else {
            return Vec::new();
        };
        let mut counts = vec![0_usize; values.len() + 1];
        with_bin_type!(&index.columns[feature as usize], bins => {
            node.rows.iter().for_each(|&row| counts[bins[get_row_index(row)] as usize] += 1)
        });
        let has_missing = counts.pop() != Some(0);
        let mut bins: Vec<(f64, usize)> = values.iter().copied().zip(counts).collect();
        bins.retain(|&(_, count)| count > 0);
        let kinds: Vec<SplitKind> = if info.column.kind == FeatureKind::Nominal {
            bins.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            let count = if bins.len() > 2 { max_count } else { 0 };
            let isolate = |&(code, _): &(f64, usize)| SplitKind::Subset {
                members: [code as u32][..].into(),
                branch: 1,
            };
            bins.iter().take(count).map(isolate).collect()
        } else {
            let to_kind = |position: usize| {
                SplitKind::Ranges([bins[position - 1].0.midpoint(bins[position].0)][..].into())
            };
            order_by_bisection(&bins, max_count).into_iter().map(to_kind).collect()
        };
        let mut splits = Vec::new();
        for kind in kinds {
            splits.push(Split { feature, missing_branch: 0, kind: kind.clone() });
            splits.extend(has_missing.then_some(Split { feature, missing_branch: 1, kind }));
        }
        if has_missing {
            let kind = SplitKind::IsMissing;
            splits.insert(splits.len().min(1), Split { feature, missing_branch: 1, kind });
        }
        splits
    }
}

/// The first `max_count` positions between `bins`, which are `(value, row_count)`, in the order of
/// a breadth-first bisection.
fn order_by_bisection(bins: &[(f64, usize)], max_count: usize) -> Vec<usize> {
    let mut ranges = std::collections::VecDeque::from([(0, bins.len())]);
    let mut positions = Vec::new();
    while positions.len() < max_count
        && let Some((start, end)) = ranges.pop_front()
    {
        let total: usize = bins[start..end].iter().map(|bin| bin.1).sum();
        let imbalances = (start + 1..end).scan(0, |left_count, position| {
            *left_count += bins[position - 1].1;
            Some(((2 * *left_count).abs_diff(total), position))
        });
        // A sample's bins are denser where the loss is concentrated, so the position is halfway
        // between the median row and the median bin.
        if let Some((_, median)) = imbalances.min() {
            let position = if positions.is_empty() {
                median
            } else {
                (median + start.midpoint(end)).div_ceil(2)
            };
            positions.push(position);
            ranges.extend([(start, position), (position, end)]);
        }
    }
    positions
}
