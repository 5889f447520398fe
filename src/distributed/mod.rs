//! Exact training on a table that is split into partitions, which no process holds together.
//!
//! The `Coordinator` grows the top of the tree one level at a time. It issues a request, every
//! `Partition` answers it, and `merge_responses` reduces the answers. Scheduling and transfer are
//! the caller's job. A level takes three kinds of request:
//!
//! 1. The statistics of its nodes, unless they follow from the class counts of their parents.
//! 2. Their histograms, in which a bin of a continuous feature is a range of values.
//! 3. The statistics of each distinct value, in the bins whose bound could still win.
//!
//! A node whose rows fit in the memory budget is finished by `TreeBuilder`, in `subtree`.

mod bin_stats;
mod binning;
mod coordinator;
mod histogram_queue;
mod layout;
mod leaf_limit;
mod messages;
mod node_search;
mod node_totals;
mod open_node;
mod partition;
mod router;
mod subtree;
mod top_tree;

pub use binning::{assign_bins, compute_bin_edges};
pub use coordinator::{Coordinator, SubtreePlan};
pub use layout::TableLayout;
pub use messages::merge_responses;
pub use partition::Partition;
pub use router::RoutedRows;
pub use subtree::build_subtree;
