//! Pruning: each function takes a tree and returns a subtree with the same root.

mod complexity;
mod pessimistic;
mod reduced_error;

pub use complexity::{PruningPath, PruningStep, prune_at_alpha, prune_to_leaf_count};
pub use pessimistic::prune_pessimistic;
pub use reduced_error::prune_reduced_error;
