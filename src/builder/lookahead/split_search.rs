//! Runs the `Splitter` on the rows of one node of a `SearchTable`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::columns::{copy_dataset, gather_columns};
use super::objective::convert_stats;
use super::subtree::RowNode;
use super::table::{ColumnSource, SearchTable};
use crate::builder::apply_split::compute_split_thresholds;
use crate::builder::{OpenNode, TreeBuilder};
use crate::data::{Dataset, FeatureKind, Target};
use crate::error::Result;
use crate::impurity::CriterionKind;
use crate::index::packed_row::{LABEL_BIT, get_row_index};
use crate::index::{FeatureInfo, FeatureMask, PackedRow};
use crate::options::Options;
use crate::partition::{DataPartition, index_dataset};
use crate::split::{SplitCandidate, SplitConstraints, SplitScoring};
use crate::tree::Split;
use crate::util::memory;

#[derive(Clone)]
pub struct ScoredSplit {
    pub split: Split,
    pub gain: f64,
}

/// The features that a split search considers.
#[derive(Clone, Copy, Hash)]
pub enum FeatureScope {
    /// Those of the table's `ColumnSource`.
    All,
    AllAnd(u32),
    Only(u32),
}

/// A two-class problem on some of a node's rows, whose classes are the preferred branches.
#[derive(Default)]
pub struct RoutingProblem {
    pub rows: Vec<PackedRow>,
    pub branches: Vec<u16>,
    /// The increase in cost if the row takes the other branch. It is positive.
    pub regrets: Vec<f64>,
}

/// The arguments of one call of the splitter.
struct SplitQuery<'a> {
    rows: &'a [PackedRow],
    features: Vec<u32>,
    criterion: CriterionKind,
    /// Has the limits and constraints.
    options: &'a Options,
    constraints: SplitConstraints,
    needs_all_features: bool,
    target: QueryTarget<'a>,
}

enum QueryTarget<'a> {
    Node(&'a OpenNode),
    Routing(&'a RoutingProblem),
}

impl SearchTable<'_> {
    /// The best split of `node` under `criterion`, which is the objective's or its proxy.
    pub fn find_best_split(
        &self,
        node: &RowNode,
        criterion: CriterionKind,
        scope: FeatureScope,
        max_branches: usize,
    ) -> Result<Option<ScoredSplit>> {
        if max_branches < 2 || !self.builder.needs_search(&node.open) {
            return Ok(None);
        }
        let max_branches = if self.builder.constraints.is_binary() { 2 } else { max_branches };
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((
            node.key,
            criterion as u8,
            scope,
            max_branches,
        ));
        if let Some(split) = self.split_cache.lock().unwrap().get(&key) {
            return Ok(split.clone());
        }
        let split = self.run_query(&self.make_query(node, criterion, scope, max_branches))?.pop();
        self.split_cache.lock().unwrap().insert(key, split.clone());
        Ok(split)
    }

    /// The best split of each feature that has one, best first.
    pub fn rank_splits(
        &self,
        node: &RowNode,
        criterion: CriterionKind,
        max_branches: usize,
    ) -> Result<Vec<ScoredSplit>> {
        let query = self.make_query(node, criterion, FeatureScope::All, max_branches);
        self.run_query(&SplitQuery { needs_all_features: true, ..query })
    }

    /// The binary split that solves `problem` with the least regret, if its branches may be swapped.
    pub fn find_routing_split(
        &self,
        problem: &RoutingProblem,
        scope: FeatureScope,
    ) -> Result<Option<Split>> {
        let mut features = self.list_features(scope);
        features.retain(|&feature| !self.is_multiway_feature(feature));
        // The limits refer to all rows of the node, so `apply_split` checks them.
        let options = Options { kernel: self.builder.options.kernel.clone(), ..Options::default() };
        let query = SplitQuery {
            rows: &problem.rows,
            features,
            criterion: CriterionKind::Misclassification,
            options: &options,
            constraints: SplitConstraints::new(&options, 0.0),
            needs_all_features: false,
            target: QueryTarget::Routing(problem),
        };
        Ok(self.run_query(&query)?.pop().map(|scored| scored.split))
    }

    /// Whether a split on `feature` has one branch for each of the node's values.
    pub fn is_multiway_feature(&self, feature: u32) -> bool {
        self.builder.constraints.is_multiway
            && self.builder.options.policy.get_direction(feature as usize) == 0
            && self.builder.data.columns[feature as usize].kind != FeatureKind::Continuous
    }

    fn list_features(&self, scope: FeatureScope) -> Vec<u32> {
        match (scope, &self.source) {
            (FeatureScope::Only(feature), _) => vec![feature],
            (_, ColumnSource::Binned(index)) => (0..index.features.len() as u32).collect(),
            (_, ColumnSource::Values { features }) => {
                let mut features = features.clone();
                if let FeatureScope::AllAnd(feature) = scope
                    && let Err(index) = features.binary_search(&feature)
                {
                    features.insert(index, feature);
                }
                features
            }
        }
    }

    fn make_query<'q>(
        &'q self,
        node: &'q RowNode,
        criterion: CriterionKind,
        scope: FeatureScope,
        max_branches: usize,
    ) -> SplitQuery<'q> {
        SplitQuery {
            rows: &node.rows,
            features: self.list_features(scope),
            criterion,
            options: self.builder.options,
            constraints: SplitConstraints { max_branches, ..self.builder.constraints },
            needs_all_features: false,
            target: QueryTarget::Node(&node.open),
        }
    }

    fn run_query(&self, query: &SplitQuery) -> Result<Vec<ScoredSplit>> {
        if query.features.is_empty() {
            return Ok(Vec::new());
        }
        let (data, context) = (self.builder.data, self.builder.context);
        let ColumnSource::Binned(index) = self.source else {
            let gathered = gather_columns(data, query.rows, &query.features, context)?;
            let options = gathered.select_options(query.options);
            let columns = gathered.borrow_columns(data);
            let (mut labels, mut numbers) = (Vec::new(), Vec::new());
            let data = match query.target {
                QueryTarget::Node(_) => {
                    copy_dataset(data, query.rows, &columns, &mut labels, &mut numbers)?
                }
                QueryTarget::Routing(RoutingProblem { branches, regrets, .. }) => {
                    let target = Target::Classes { labels: branches, count: 2 };
                    Dataset::new(&columns, target, Some(regrets))?
                }
            };
            let index = index_dataset(&data, &options.kernel, context)?;
            let (features, partition) = DataPartition::consume_index(index, &data, context)?;
            let active_features = FeatureMask::from_predicate(features.len(), |_| true);
            let input = (&data, &features[..], partition, active_features);
            let mut splits = self.run_splitter(query, input, &options)?;
            splits
                .iter_mut()
                .for_each(|s| s.split.feature = query.features[s.split.feature as usize]);
            return Ok(splits);
        };
        let mut partition = DataPartition::gather_bins(index, query.rows, &query.features)?;
        let active_features = FeatureMask::from_predicate(index.features.len(), |feature| {
            query.features.binary_search(&(feature as u32)).is_ok()
        });
        let QueryTarget::Routing(problem) = query.target else {
            let input = (data, &index.features[..], partition, active_features);
            return self.run_splitter(query, input, query.options);
        };
        let mut labels = memory::allocate_zeroed(data.get_row_count())?;
        let mut weights = memory::allocate_zeroed(data.get_row_count())?;
        for (position, row) in partition.rows.iter_mut().enumerate() {
            labels[get_row_index(*row)] = problem.branches[position];
            weights[get_row_index(*row)] = problem.regrets[position];
            *row = *row & !LABEL_BIT | PackedRow::from(problem.branches[position]);
        }
        let target = Target::Classes { labels: &labels, count: 2 };
        let data = Dataset::new(data.columns, target, Some(&weights))?;
        self.run_splitter(
            query,
            (&data, &index.features, partition, active_features),
            query.options,
        )
    }

    fn run_splitter(
        &self,
        query: &SplitQuery,
        input: (&Dataset, &[FeatureInfo], DataPartition, FeatureMask),
        options: &Options,
    ) -> Result<Vec<ScoredSplit>> {
        let (data, features, mut partition, active_features) = input;
        let (scoring, context) = (SplitScoring::new(query.criterion), self.builder.context);
        let builder = TreeBuilder::new(data, features, &partition, options, scoring, context);
        let partition = partition.as_slice()?;
        let node = match query.target {
            QueryTarget::Routing(_) => builder.create_root(&partition)?,
            QueryTarget::Node(node) => {
                let stats = if query.criterion == self.objective.criterion {
                    node.stats.clone()
                } else {
                    convert_stats(node.stats.clone(), query.criterion)
                };
                OpenNode {
                    range: node.range.clone(),
                    stats,
                    value_bounds: node.value_bounds,
                    ..OpenNode::default()
                }
            }
        };
        let entry_range = 0..partition.entries.rows.len();
        let node = OpenNode { active_features, entry_range, ..node };
        if node.stats.is_pure {
            return Ok(Vec::new());
        }
        let candidates = self.splitter_workspaces.with_object(|workspace| {
            let (splitter, node) = (&builder.splitter, node.as_search_node(&partition));
            if query.needs_all_features {
                return splitter.rank_splits(&node, query.constraints, workspace);
            }
            Ok(Vec::from_iter(splitter.find_best_split(&node, query.constraints, workspace)?))
        })?;
        let to_scored_split = |candidate: &SplitCandidate| {
            let thresholds = compute_split_thresholds(&builder, &node, candidate, &partition);
            // `normalize_split` applies the actual branch weights.
            let weights = std::iter::repeat_n(1.0, candidate.get_branch_count());
            let split =
                candidate.to_split(thresholds, &features[candidate.feature as usize], weights);
            ScoredSplit { split, gain: candidate.gain }
        };
        Ok(candidates.iter().map(to_scored_split).collect())
    }
}
