//! Rewrites a split in the form that the builder gives it, without changing any row's branch.

use super::subtree::Subtree;
use crate::data::Dataset;
use crate::error::Result;
use crate::index::packed_row::get_row_index;
use crate::split::{compute_threshold, find_default_branch};
use crate::tree::{Split, SplitKind};
use crate::util::float::find_max_weight_index;
use crate::util::memory;

/// Thresholds become midpoints between `children`, and values that the node doesn't have take the
/// majority branch. `None` if a branch has only missing values, which only `IsMissing` may express.
pub fn normalize_split(
    split: &Split,
    children: &[Subtree],
    data: &Dataset,
) -> Result<Option<Split>> {
    let column = &data.columns[split.feature as usize].values;
    let read_values = |branch: usize| {
        children[branch].node.rows.iter().map(|&row| column.get_value(get_row_index(row)))
    };
    // The minimum and maximum ignore NaN, unless all values are NaN.
    let extend_range = |[min, max]: [f64; 2], value: f64| [min.min(value), max.max(value)];
    let ranges = (0..children.len()).map(|b| read_values(b).fold([f64::NAN; 2], extend_range));
    let ranges: Vec<[f64; 2]> = ranges.collect();
    if split.kind != SplitKind::IsMissing && ranges.iter().any(|[min, _]| min.is_nan()) {
        return Ok(None);
    }
    let weights = children.iter().map(|child| child.node.open.stats.weight);
    let kind = match &split.kind {
        SplitKind::Ranges(_) => SplitKind::Ranges(
            ranges.array_windows().map(|[low, high]| compute_threshold(low[1], high[0])).collect(),
        ),
        SplitKind::Subset { .. } => {
            let branch = 1 - find_max_weight_index(weights.clone());
            let mut codes = memory::allocate_capacity(children[branch].node.rows.len())?;
            codes.extend(read_values(branch).filter(|code| !code.is_nan()).map(|code| code as u32));
            codes.sort_unstable();
            codes.dedup();
            SplitKind::Subset { members: codes[..].into(), branch: branch as u32 }
        }
        SplitKind::Values(_) | SplitKind::IsMissing => split.kind.clone(),
    };
    let has_missing = read_values(split.missing_branch as usize).any(f64::is_nan);
    let missing_branch =
        if has_missing { split.missing_branch } else { find_default_branch(weights) };
    Ok(Some(Split { feature: split.feature, missing_branch, kind }))
}
