//! The search for a node's best split.
//!
//! `splitter` visits the features. `ordered`, `categorical` and `multiway` search one feature through
//! the traits of `sequence`, so they are independent of the criterion and of the column's encoding.

mod additive;
mod additive_search;
mod aggregated;
mod binned;
pub mod bitset;
pub mod bitset_search;
mod candidate;
mod categorical;
mod constraints;
mod feature_sampler;
mod feature_search;
mod gain_bounds;
mod multiway;
mod node_bins;
mod node_search;
mod node_visit;
mod ordered;
mod presorted;
mod quantized;
mod random;
mod range_bounds;
mod row_groups;
mod row_search;
mod row_sequence;
mod select;
mod sequence;
mod splitter;
mod subset_bounds;
mod threshold;

pub use aggregated::{AggregatedFeature, AggregatedSearch};
pub use candidate::{CandidateKind, SplitCandidate, find_default_branch};
pub use constraints::{BranchSize, SplitConstraints};
pub use feature_sampler::iter_child_seeds;
pub use feature_search::SearchNode;
pub use node_search::NodeSearch;
pub use select::{CandidateSelector, SplitScoring};
pub use splitter::{Splitter, SplitterWorkspace};
pub use threshold::compute_threshold;
