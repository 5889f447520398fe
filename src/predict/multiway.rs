//! Finds the branch of a multiway split by counting thresholds and indexing a table, so that the
//! steps of different rows and nodes run the same instructions.

use crate::error::Result;
use crate::tree::{Split, SplitKind};

const MAX_THRESHOLDS: usize = 4;
/// A split gets a table if that has at most this many codes for each branch.
const MAX_CODES_PER_BRANCH: usize = 64;

#[derive(Clone, Copy)]
struct PackedSplit {
    /// Padded with infinity.
    thresholds: [f64; MAX_THRESHOLDS],
    /// The index of the split's table in `branches_by_code`.
    table_start: u32,
    /// The table's last index, which stands for all higher codes.
    last_code: u32,
    /// For a split that the fields above can't represent, its index in `general_splits`.
    general_index: Option<u32>,
}

/// Gives branch 0 for every value.
const UNSPLIT: PackedSplit = PackedSplit {
    thresholds: [f64::INFINITY; MAX_THRESHOLDS],
    table_start: 0,
    last_code: 0,
    general_index: None,
};

pub struct MultiwaySplits {
    /// The first is `UNSPLIT`, for the nodes that have no such split.
    splits: Vec<PackedSplit>,
    branches_by_code: Vec<u16>,
    general_splits: Vec<Split>,
}

impl Default for MultiwaySplits {
    fn default() -> Self {
        Self { splits: vec![UNSPLIT], branches_by_code: vec![0], general_splits: Vec::new() }
    }
}

impl MultiwaySplits {
    pub fn is_empty(&self) -> bool {
        self.splits.len() == 1
    }

    /// Stores a split of any kind, and returns its index.
    pub fn append_split(&mut self, split: &Split) -> Result<u32> {
        let mut packed = UNSPLIT;
        let last_code = split.get_categories().last().map_or(0, |&code| code as usize + 1);
        let table_end = self.branches_by_code.len() + last_code + 1;
        let max_code = (MAX_CODES_PER_BRANCH * split.get_branch_count()).min(u16::MAX.into());
        match &split.kind {
            SplitKind::Ranges(thresholds) if thresholds.len() <= MAX_THRESHOLDS => {
                packed.thresholds[..thresholds.len()].copy_from_slice(thresholds);
            }
            SplitKind::Values(codes)
                if last_code <= max_code && u32::try_from(table_end).is_ok() =>
            {
                let start = self.branches_by_code.len();
                (packed.table_start, packed.last_code) = (start as u32, last_code as u32);
                self.branches_by_code.try_reserve(last_code + 1)?;
                self.branches_by_code.resize(table_end, codes.len() as u16);
                for (branch, &code) in codes.iter().enumerate() {
                    self.branches_by_code[start + code as usize] = branch as u16;
                }
            }
            _ => {
                packed.general_index = Some(self.general_splits.len() as u32);
                self.general_splits.try_reserve(1)?;
                self.general_splits.push(split.clone());
            }
        }
        self.splits.try_reserve(1)?;
        self.splits.push(packed);
        Ok(self.splits.len() as u32 - 1)
    }

    /// The branch of the split at `index`. The result for NaN is unspecified.
    #[inline(always)]
    pub fn find_branch(&self, index: u32, value: f64) -> u32 {
        let split = &self.splits[index as usize];
        if let Some(index) = split.general_index {
            return self.general_splits[index as usize].find_branch(value) as u32;
        }
        let table_index = split.table_start + (value as u32).min(split.last_code);
        let interval: u32 =
            split.thresholds.iter().map(|&threshold| u32::from(value > threshold)).sum();
        interval + u32::from(self.branches_by_code[table_index as usize])
    }
}
