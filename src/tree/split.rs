//! An internal node's split, and the branch that a feature value takes.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub feature: u32,
    /// The branch that missing values take.
    pub missing_branch: u32,
    pub kind: SplitKind,
}

/// Category codes, ascending.
pub type Codes = SmallVec<u32, 4>;
/// Thresholds, ascending.
pub type Thresholds = SmallVec<f64, 1>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SplitKind {
    /// One branch for each interval between ascending thresholds. A value that equals a threshold
    /// takes the lower interval.
    Ranges(Thresholds),
    /// Two branches. `members` take `branch`, and all other categories, seen or not, the other.
    Subset { members: Codes, branch: u32 },
    /// One branch for each of these categories, and a last one for all others.
    Values(Codes),
    /// Present values take branch 0, and missing values branch 1.
    IsMissing,
}

impl Split {
    pub fn get_branch_count(&self) -> usize {
        match &self.kind {
            SplitKind::Ranges(thresholds) => thresholds.len() + 1,
            SplitKind::Values(codes) => codes.len() + 1,
            SplitKind::Subset { .. } | SplitKind::IsMissing => 2,
        }
    }

    /// Empty unless the kind is `Ranges`.
    pub fn get_thresholds(&self) -> &[f64] {
        if let SplitKind::Ranges(thresholds) = &self.kind { thresholds } else { &[] }
    }

    /// The listed category codes. Empty unless the kind is `Subset` or `Values`.
    pub fn get_categories(&self) -> &[u32] {
        match &self.kind {
            SplitKind::Subset { members: codes, .. } | SplitKind::Values(codes) => codes,
            SplitKind::Ranges(_) | SplitKind::IsMissing => &[],
        }
    }

    #[inline]
    pub fn find_branch(&self, value: f64) -> usize {
        if value.is_nan() {
            return self.missing_branch as usize;
        }
        match &self.kind {
            SplitKind::Ranges(thresholds) => thresholds.partition_point(|&t| value > t),
            SplitKind::Subset { members, branch } => {
                *branch as usize ^ usize::from(members.binary_search(&(value as u32)).is_err())
            }
            SplitKind::Values(codes) => codes.binary_search(&(value as u32)).unwrap_or(codes.len()),
            SplitKind::IsMissing => 0,
        }
    }
}
