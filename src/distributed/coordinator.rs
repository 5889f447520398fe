//! `Coordinator`: Hunt's algorithm, one level at a time, on the responses of the partitions.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use super::histogram_queue::HistogramQueue;
use super::layout::{FitPlan, TableLayout};
use super::messages::{BinSelection, Query, Request, Response, decode_message, encode_message};
use super::node_search::RefinedSearch;
use super::node_totals::NodeTotals;
use super::open_node::OpenNode;
use super::router::Router;
use super::subtree::SubtreeRoot;
use super::top_tree::TopTree;
use crate::error::{Result, check_argument};
use crate::options::Options;
use crate::tree::Tree;

/// Alternate `make_request` and `add_response` until there is no request. Then build each subtree
/// of `plan_subtrees`, and pass them to `assemble_tree`.
pub struct Coordinator {
    plan: FitPlan,
    tree: TopTree,
    queue: HistogramQueue,
    /// Those of the next level's nodes, if they follow from the histograms of this one.
    child_totals: Vec<NodeTotals>,
    searches: Vec<RefinedSearch>,
    small_nodes: Vec<OpenNode>,
    /// That of the last request.
    query: Query,
}

/// The rows of the small nodes, and where each node's subtree starts.
pub struct SubtreePlan {
    /// For `Partition::route_rows`.
    pub router: Vec<u8>,
    /// For each node, its row count and the `root` argument of `build_subtree`.
    pub roots: Vec<(usize, Vec<u8>)>,
}

impl Coordinator {
    pub fn new(table: TableLayout, options: Options) -> Result<Self> {
        let (plan, tree, query) = (FitPlan::new(table, options)?, TopTree::new(), Query::Totals);
        Ok(Self {
            plan,
            tree,
            queue: HistogramQueue::default(),
            child_totals: Vec::new(),
            searches: Vec::new(),
            small_nodes: Vec::new(),
            query,
        })
    }

    /// The next request for `Partition::answer_request`, or `None` if only small nodes remain.
    pub fn make_request(&mut self) -> Result<Option<Vec<u8>>> {
        if self.searches.is_empty() && self.queue.is_empty() && !self.child_totals.is_empty() {
            let totals = take(&mut self.child_totals);
            self.open_level(&totals)?;
        }
        let (query, (node_ids, centers)) = if !self.searches.is_empty() {
            let nodes = self.searches.iter().map(|s| (s.node.id, s.node.stats.value));
            (Query::Values(self.select_bins()), nodes.unzip())
        } else if !self.queue.is_empty() {
            (Query::Histograms, self.queue.list_counted_nodes(&self.plan).into_iter().unzip())
        } else {
            (Query::Totals, (self.tree.list_new_nodes(), Vec::new()))
        };
        if node_ids.is_empty() {
            return Ok(None);
        }
        let request = Request {
            router: Router::new(&self.tree.nodes, node_ids),
            criterion: self.plan.scoring.criterion,
            layout: self.plan.stats_layout,
            cost_factors: self.plan.options.policy.get_cost_factors().map(<[f64]>::to_vec),
            bin_counts: self.plan.list_bin_counts(),
            centers,
            query,
        };
        let bytes = encode_message(&request)?;
        self.query = request.query;
        Ok(Some(bytes))
    }

    /// Whether each partition's response to the last request is as large as the merged one.
    pub fn expects_histograms(&self) -> bool {
        matches!(self.query, Query::Histograms)
    }

    /// `response` is the merged response of all partitions to the last request.
    pub fn add_response(&mut self, response: &[u8]) -> Result<()> {
        let response: Response = decode_message(response)?;
        match replace(&mut self.query, Query::Totals) {
            Query::Totals => return self.open_level(&response.totals),
            Query::Histograms => {
                for (node, histograms) in self.queue.take_batch(&response.histograms, &self.plan) {
                    self.searches.push(RefinedSearch::new(node, histograms, &self.plan)?);
                }
            }
            Query::Values(selections) => {
                for (selection, table) in selections.iter().zip(response.tables) {
                    self.searches[selection.node_index].add_values(selection, table, &self.plan)?;
                }
                for search in &mut self.searches {
                    search.search_features(&self.plan, false)?;
                }
            }
        }
        for mut search in self.searches.extract_if(.., |search| search.list_live_bins().is_empty())
        {
            let Some((candidate, item_values)) = search.take_best_split() else { continue };
            let (node, plan) = (&search.node, &self.plan);
            if plan.options.allows_gain(node.stats.unscale_cost(candidate.gain), plan.root_weight) {
                let split = self.tree.add_split(node.clone(), candidate, item_values, plan);
                if plan.stats_layout.has_class_counts() {
                    self.child_totals.extend(search.compute_child_totals(split, plan));
                }
                self.queue.cache_parent(&self.tree.nodes[node.id], search.into_histograms(), plan);
            }
        }
        Ok(())
    }

    pub fn plan_subtrees(&self) -> Result<SubtreePlan> {
        let node_ids = self.small_nodes.iter().map(|node| node.id).collect();
        let roots = self.small_nodes.iter().map(|node| {
            Ok((node.row_count, encode_message(&SubtreeRoot::new(node, self.plan.root_weight))?))
        });
        let router = encode_message(&Router::new(&self.tree.nodes, node_ids))?;
        Ok(SubtreePlan { router, roots: roots.collect::<Result<_>>()? })
    }

    /// The grown tree. `subtrees` are the results of `build_subtree`, in the order of the plan.
    pub fn assemble_tree(&mut self, subtrees: &[&[u8]]) -> Result<Tree> {
        let mut tree = replace(&mut self.tree, TopTree::new());
        for (node, subtree) in take(&mut self.small_nodes).iter().zip(subtrees) {
            tree.append_subtree(node.id, subtree)?;
        }
        tree.into_tree(&self.plan)
    }

    pub fn get_options(&self) -> &Options {
        &self.plan.options
    }

    /// Sorts the new nodes into leaves, small nodes and large nodes.
    fn open_level(&mut self, totals: &[NodeTotals]) -> Result<()> {
        if self.plan.root_weight == 0.0 {
            check_argument!(
                totals.iter().any(|totals| totals.row_count > 0),
                "sample_weight times class_weight is zero for every row; give some row a weight \
                 above zero"
            )?;
        }
        let mut nodes = self.tree.add_totals(totals, &self.plan)?;
        self.plan.root_weight = self.tree.nodes[0].weight;
        let (options, table) = (&self.plan.options, &self.plan.table);
        if let Some(max_leaves) = options.max_leaf_nodes {
            let is_reachable = self.tree.apply_leaf_limit(max_leaves);
            nodes.retain(|node| is_reachable[node.id] && node.depth + 1 < max_leaves);
            self.small_nodes.retain(|node| is_reachable[node.id]);
        }
        nodes.retain(|node| {
            !node.stats.is_pure && !options.reaches_limit(node.depth, node.row_count)
        });
        self.small_nodes
            .extend(nodes.extract_if(.., |node| node.row_count <= table.max_subtree_rows));
        self.queue.add_level(nodes, &self.tree.nodes);
        Ok(())
    }

    /// The live bins whose values fit in one response.
    fn select_bins(&self) -> Vec<BinSelection> {
        let row_bytes = (1 + self.plan.stats_layout.get_width()) * size_of::<f64>();
        let max_rows = self.plan.table.max_value_bytes / row_bytes;
        let (mut selections, mut row_count) = (Vec::new(), 0);
        for (node_index, search) in self.searches.iter().enumerate() {
            let mut bins_by_feature = BTreeMap::<_, Vec<_>>::new();
            for (feature, bin) in search.list_live_bins() {
                row_count += search.get_bin_row_count(feature, bin, &self.plan);
                if row_count > max_rows && !bins_by_feature.is_empty() {
                    break;
                }
                bins_by_feature.entry(feature).or_default().push(bin);
            }
            selections.extend(bins_by_feature.into_iter().map(|(feature, mut bins)| {
                bins.sort_unstable();
                BinSelection { node_index, feature, bins }
            }));
        }
        selections
    }
}
