//! The parts of a scan over a presorted column that are the same for every criterion.

pub(super) mod blocks;
mod monotonic;
mod selector;

pub use monotonic::MonotonicConstraint;
pub use selector::{BestThreshold, SplitPosition, ThresholdSelector};

use crate::util::memory::Buffer;

/// Scratch memory for `AdditiveScorer::scan_rows`.
#[derive(Default)]
pub struct ScanBuffers {
    pub(super) stats: Buffer,
    pub(super) costs: Buffer,
    pub(super) counts: Buffer,
    pub(super) terms: Buffer,
}
