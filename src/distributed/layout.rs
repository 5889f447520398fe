//! The description of a partitioned table and of its fit, which is fixed before the first request.

use serde::Deserialize;

use super::bin_stats::StatsLayout;
use crate::data::{FeatureKind, Target};
use crate::error::{Result, check_argument};
use crate::options::Options;
use crate::split::{SplitConstraints, SplitScoring};
use crate::tree::Task;

#[derive(Deserialize)]
pub struct TableLayout {
    /// By feature, `Some` if it is continuous. See `binning`.
    pub bin_edges: Vec<Option<Vec<f64>>>,
    /// By feature. Ignored if it is continuous.
    pub level_counts: Vec<usize>,
    pub is_ordinal: Vec<bool>,
    /// Zero for regression.
    pub class_count: usize,
    pub is_weighted: bool,
    /// The weight that the partitions store as 1.
    pub weight_unit: f64,
    /// A node with at most this many rows is finished by `build_subtree`.
    pub max_subtree_rows: usize,
    /// The size of the histograms of one request, unless it is about one node.
    pub max_histogram_bytes: usize,
    /// The size of the values of one request in all partitions, unless it is for one bin a node.
    pub max_value_bytes: usize,
}

pub struct FitPlan {
    pub table: TableLayout,
    pub options: Options,
    pub scoring: SplitScoring,
    pub stats_layout: StatsLayout,
    /// Zero until the root's statistics are known.
    pub root_weight: f64,
}

impl FitPlan {
    pub fn new(table: TableLayout, options: Options) -> Result<Self> {
        let (class_count, feature_count) = (table.class_count, table.bin_edges.len());
        check_argument!(
            [table.level_counts.len(), table.is_ordinal.len()] == [feature_count; 2],
            "bin_edges has {feature_count} entries; pass as many in level_counts and is_ordinal"
        )?;
        options.policy.validate_for(Task::new(class_count), feature_count)?;
        let target = match class_count {
            0 => Target::Numbers(&[]),
            count => Target::Classes { labels: &[], count },
        };
        let scoring = SplitScoring::new(options.resolve_criterion(&target)?);
        let is_weighted = table.is_weighted || options.policy.get_cost_factors().is_some();
        let stats_layout = StatsLayout { class_count, is_weighted };
        Ok(Self { table, options, scoring, stats_layout, root_weight: 0.0 })
    }

    pub fn get_constraints(&self) -> SplitConstraints {
        SplitConstraints::new(&self.options, self.root_weight)
    }

    pub fn get_kind(&self, feature: usize) -> FeatureKind {
        match self.table.bin_edges[feature] {
            Some(_) => FeatureKind::Continuous,
            None if self.table.is_ordinal[feature] => FeatureKind::Ordinal,
            None => FeatureKind::Nominal,
        }
    }

    /// The number of nodes whose histograms fit in one response.
    pub fn compute_batch_size(&self) -> usize {
        let bin_count: usize = self.list_bin_counts().iter().sum();
        let node_bytes = bin_count * self.stats_layout.get_width() * size_of::<f64>();
        (self.table.max_histogram_bytes / node_bytes.max(1)).max(1)
    }

    /// By feature, including the bin for missing values.
    pub fn list_bin_counts(&self) -> Vec<usize> {
        let features = self.table.bin_edges.iter().zip(&self.table.level_counts);
        features.map(|(edges, &count)| edges.as_ref().map_or(count, Vec::len) + 1).collect()
    }
}
