//! A node whose statistics have been merged, and whose split is not yet decided.

use crate::criterion::NodeStats;
use crate::tree::ValueBounds;

#[derive(Clone)]
pub struct OpenNode {
    pub id: usize,
    pub depth: usize,
    pub row_count: usize,
    pub stats: NodeStats,
    pub value_bounds: ValueBounds,
}
