//! A compact copy of a tree, for traversal.

use super::heavy_paths::HeavyPaths;
use super::multiway::MultiwaySplits;
use super::plan::RoutingPlan;
use crate::error::Result;
use crate::tree::{Node, SplitKind, Tree};
use crate::util::memory;

/// The number of columns, past the used ones, over which the unused features are spread.
pub const UNUSED_COLUMNS: usize = 16;

/// The fields of a node that traversal reads. A leaf leads to itself, whatever the value.
#[derive(Clone, Copy)]
pub struct PackedNode {
    /// A greater value goes to `first_child + 1`. NaN unless the split is a binary threshold.
    pub threshold: f64,
    pub first_child: u32,
    /// The index of the split's feature among the used features.
    pub column: u32,
}

impl PackedNode {
    /// The child for `value`, or `None` if it or the threshold is NaN, which should be rare.
    #[inline(always)]
    pub fn find_ordered_child(self, value: f64) -> Option<u32> {
        if value.is_nan() || self.threshold.is_nan() {
            std::hint::cold_path();
            return None;
        }
        Some(self.first_child + u32::from(value > self.threshold))
    }
}

/// The fields of a node that matter only if its threshold or the value is NaN.
#[derive(Clone, Copy, Default)]
struct NodeDetails {
    missing_branch: u32,
    /// The index in `bitsets` of a subset split's first word. Otherwise 0.
    first_word: u32,
    /// The index of a subset split's last bit, which stands for all higher codes. Otherwise 0.
    last_bit: u32,
    /// The index in `multiway_splits` of a split that is neither a threshold nor a bitset.
    /// Otherwise 0.
    multiway_index: u32,
}

pub struct PackedTree {
    pub(super) nodes: Vec<PackedNode>,
    details: Vec<NodeDetails>,
    /// For each subset split, whether each code goes right. The first word is zero, for the others.
    bitsets: Vec<u64>,
    multiway_splits: MultiwaySplits,
    pub(super) predictions: Vec<f64>,
    pub(super) value_count: usize,
    pub(super) used_features: Vec<usize>,
    /// For each feature, its index in `used_features`, or one of the `UNUSED_COLUMNS`.
    pub(super) columns_by_feature: Vec<u32>,
    pub(super) heavy_paths: HeavyPaths,
    pub(super) scanned_nodes: Vec<u32>,
    pub(super) plan: RoutingPlan,
    /// The mean number of splits on a training row's path.
    pub(super) mean_depth: f64,
    /// The number of levels after which a third of the training rows are at leaves: from the root,
    /// and after the column scan.
    pub(super) initial_levels: [usize; 2],
}

impl PackedTree {
    pub fn new(tree: &Tree) -> Result<Self> {
        let (nodes, used_features) = (tree.get_nodes(), tree.find_used_features()?);
        let features = 0..tree.get_header().feature_count;
        let unused_columns = features.map(|f| (used_features.len() + f % UNUSED_COLUMNS) as u32);
        let mut columns_by_feature = memory::collect_vec(unused_columns)?;
        for (column, &feature) in (0..).zip(&used_features) {
            columns_by_feature[feature] = column;
        }
        let step_count: f64 = nodes[1..].iter().map(|node| f64::from(node.row_count)).sum();
        let mut packed = Self {
            nodes: memory::allocate_capacity(nodes.len())?,
            details: memory::allocate_capacity(nodes.len())?,
            bitsets: vec![0],
            multiway_splits: MultiwaySplits::default(),
            predictions: memory::collect_vec(nodes.iter().map(|node| node.prediction))?,
            value_count: tree.get_value_count(),
            heavy_paths: HeavyPaths::new(nodes, &columns_by_feature)?,
            used_features,
            columns_by_feature,
            scanned_nodes: Vec::new(),
            plan: RoutingPlan::default(),
            mean_depth: step_count / f64::from(nodes[0].row_count),
            initial_levels: [0; 2],
        };
        nodes.iter().try_for_each(|node| packed.append_node(node))?;
        packed.scanned_nodes = packed.list_scanned_nodes(tree)?;
        packed.plan = RoutingPlan::new(tree, &packed);
        packed.initial_levels =
            [count_initial_levels(tree, &[])?, count_initial_levels(tree, &packed.scanned_nodes)?];
        Ok(packed)
    }

    pub fn get_feature_count(&self) -> usize {
        self.columns_by_feature.len()
    }

    /// The features that some split uses, ascending.
    pub fn get_used_features(&self) -> &[usize] {
        &self.used_features
    }

    /// The index of `feature` in `get_used_features()`.
    #[inline]
    pub fn get_column(&self, feature: usize) -> usize {
        self.columns_by_feature[feature] as usize
    }

    #[inline(always)]
    pub(super) fn is_leaf(&self, id: u32) -> bool {
        self.nodes[id as usize].first_child == id
    }

    pub(super) fn has_subset_splits(&self) -> bool {
        self.bitsets.len() > 1
    }

    pub(super) fn has_multiway_splits(&self) -> bool {
        !self.multiway_splits.is_empty()
    }

    /// For a subset split whose members are all below 31, whether each code up to 31 goes right.
    #[inline(always)]
    pub(super) fn get_subset_mask(&self, id: u32) -> Option<u32> {
        let NodeDetails { first_word, last_bit, .. } = self.details[id as usize];
        let word = self.bitsets[first_word as usize] as i64;
        (last_bit == 63 && word == i64::from(word as i32)).then_some(word as u32)
    }

    /// The child of `node`, which has this `id`, for a row with this `value`.
    #[inline(always)]
    pub(super) fn find_child(&self, id: u32, node: PackedNode, value: f64) -> u32 {
        node.find_ordered_child(value)
            .unwrap_or_else(|| self.select_child::<true, true>(id, node, value))
    }

    /// As `find_child`, but slower, and with no branch on a missing value or the kind of split.
    #[inline(always)]
    pub(super) fn select_child<const HAS_SUBSETS: bool, const HAS_MULTIWAY: bool>(
        &self,
        id: u32,
        node: PackedNode,
        value: f64,
    ) -> u32 {
        let details = &self.details[id as usize];
        let mut branch = u32::from(value > node.threshold);
        if HAS_MULTIWAY {
            branch |= self.multiway_splits.find_branch(details.multiway_index, value);
        }
        if HAS_SUBSETS {
            let code = (value as u32).min(details.last_bit);
            branch |=
                (self.bitsets[(details.first_word + code / 64) as usize] >> (code % 64)) as u32 & 1;
        }
        node.first_child
            + std::hint::select_unpredictable(value.is_nan(), details.missing_branch, branch)
    }

    fn append_node(&mut self, node: &Node) -> Result<()> {
        let id = self.nodes.len() as u32;
        let mut packed = PackedNode { threshold: f64::INFINITY, first_child: id, column: 0 };
        let mut details = NodeDetails::default();
        if let Some(split) = &node.split {
            packed.first_child = node.first_child;
            packed.column = self.columns_by_feature[split.feature as usize];
            details.missing_branch = split.missing_branch;
            packed.threshold = match &split.kind {
                SplitKind::Ranges(thresholds) if thresholds.len() == 1 => thresholds[0],
                SplitKind::IsMissing => f64::INFINITY,
                SplitKind::Subset { members, branch }
                    if count_bitset_words(members) <= 8 + 2 * members.len() =>
                {
                    details.first_word = self.bitsets.len() as u32;
                    details.last_bit = count_bitset_words(members) as u32 * 64 - 1;
                    self.append_bitset(members, *branch)?;
                    f64::NAN
                }
                _ => {
                    details.multiway_index = self.multiway_splits.append_split(split)?;
                    f64::NAN
                }
            };
        }
        self.nodes.push(packed);
        self.details.push(details);
        Ok(())
    }

    fn append_bitset(&mut self, members: &[u32], member_branch: u32) -> Result<()> {
        let (start, word_count) = (self.bitsets.len(), count_bitset_words(members));
        self.bitsets.try_reserve(word_count)?;
        self.bitsets.resize(start + word_count, if member_branch == 1 { 0 } else { u64::MAX });
        for &code in members {
            self.bitsets[start + code as usize / 64] ^= 1 << (code % 64);
        }
        Ok(())
    }
}

/// One bit for each code up to the highest member, and one for all higher codes.
fn count_bitset_words(members: &[u32]) -> usize {
    (members.last().map_or(0, |&code| code as usize) + 2).div_ceil(64)
}

/// The number of splits, apart from `scanned_nodes`, that a third of the training rows need at most.
fn count_initial_levels(tree: &Tree, scanned_nodes: &[u32]) -> Result<usize> {
    const MAX_LEVELS: usize = 63;
    let nodes = tree.get_nodes();
    let mut levels: Vec<u8> = memory::allocate_zeroed(nodes.len())?;
    let mut row_counts = [0; MAX_LEVELS + 1];
    for (id, node) in nodes.iter().enumerate() {
        if node.is_leaf() {
            row_counts[usize::from(levels[id])] += node.row_count;
        } else if scanned_nodes.binary_search(&(id as u32)).is_err() {
            let child_level = (levels[id] + 1).min(MAX_LEVELS as u8);
            levels[node.get_children()].fill(child_level);
        }
    }
    let mut finished_count = 0;
    let is_last_level = |row_count: &u32| {
        finished_count += row_count;
        finished_count >= nodes[0].row_count / 3
    };
    Ok(row_counts.iter().position(is_last_level).unwrap_or(MAX_LEVELS))
}
