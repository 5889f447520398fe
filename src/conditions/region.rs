//! The feature values that each branch of a split takes.

use crate::tree::{Codes, Split, SplitKind};

/// A set of values of one feature. A present value must be in `(low, high]`, and in `codes`, or
/// outside `codes` if `is_negated`.
#[derive(Clone)]
pub struct Region {
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// Ascending.
    pub codes: Codes,
    pub is_negated: bool,
    pub has_missing: bool,
}

/// Every value.
impl Default for Region {
    fn default() -> Self {
        Self { low: None, high: None, codes: Codes::new(), is_negated: true, has_missing: true }
    }
}

impl Region {
    pub fn from_branch(split: &Split, branch: usize) -> Self {
        let all = Self { has_missing: branch == split.missing_branch as usize, ..Self::default() };
        match &split.kind {
            SplitKind::Ranges(thresholds) => {
                let low = branch.checked_sub(1).map(|below| thresholds[below]);
                Self { low, high: thresholds.get(branch).copied(), ..all }
            }
            SplitKind::Subset { members, branch: member_branch } => Self {
                codes: members.clone(),
                is_negated: branch != *member_branch as usize,
                ..all
            },
            SplitKind::Values(codes) => match codes.get(branch) {
                Some(&code) => Self { codes: Codes::from_iter([code]), is_negated: false, ..all },
                None => Self { codes: codes.clone(), ..all },
            },
            SplitKind::IsMissing => Self { is_negated: branch == 0, ..all },
        }
    }

    pub fn intersect_region(&self, other: &Self) -> Self {
        let select_codes = |from: &Self, by: &Self| {
            from.codes.iter().copied().filter(|&code| by.contains_code(code)).collect()
        };
        let codes = if !other.is_negated {
            select_codes(other, self)
        } else if !self.is_negated {
            select_codes(self, other)
        } else {
            let mut excluded: Codes = select_codes(other, self);
            excluded.extend(&self.codes);
            excluded.sort();
            excluded
        };
        Self {
            low: self.low.into_iter().chain(other.low).reduce(f64::max),
            high: self.high.into_iter().chain(other.high).reduce(f64::min),
            codes,
            is_negated: self.is_negated && other.is_negated,
            has_missing: self.has_missing && other.has_missing,
        }
    }

    /// Ignores `low` and `high`.
    pub fn contains_code(&self, code: u32) -> bool {
        self.codes.binary_search(&code).is_ok() != self.is_negated
    }

    pub fn has_present_values(&self) -> bool {
        self.is_negated || !self.codes.is_empty()
    }

    /// The number of a nominal feature's `level_count` known levels in this region.
    pub fn count_levels(&self, level_count: usize) -> usize {
        if self.is_negated {
            level_count.saturating_sub(self.codes.len())
        } else {
            self.codes.len()
        }
    }
}
