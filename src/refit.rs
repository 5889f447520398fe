//! Recomputes a tree's node statistics from new rows, under any criterion.

use crate::criterion::{Criterion, NodeStats, with_criterion};
use crate::data::Dataset;
use crate::error::Result;
use crate::index::packed_row::ROW_SHIFT;
use crate::tree::{Header, Tree};
use crate::util::memory::Buffer;

impl Tree {
    /// The same splits, with statistics from `data`. `leaves` has the leaf id of each of its rows.
    ///
    /// The smoothing is rescaled with the mean weight, so that it stays the same number of rows.
    pub fn recount_nodes(self, leaves: &[u32], data: &Dataset) -> Result<Self> {
        let mut header = self.get_header().clone();
        if header.smoothing > 0.0 {
            let weights = (0..data.get_row_count()).map(|row| data.get_weight(row));
            let weights = weights.filter(|&weight| weight > 0.0);
            let (row_count, weight) = weights.fold((0.0, 0.0), |sum, w| (sum.0 + 1.0, sum.1 + w));
            let ratio = weight * data.weight_unit / row_count / self.get_mean_weight();
            header.smoothing = (header.smoothing * ratio).min(1e300);
        }
        header.policy.positive_class = self.find_positive_class();
        self.recount_with_header(header, leaves, data)
    }

    /// As `recount_nodes`, under a new `header`, whose task may differ from the tree's.
    pub fn recount_with_header(
        self,
        header: Header,
        leaves: &[u32],
        data: &Dataset,
    ) -> Result<Self> {
        let (criterion, parent, mut buffer) =
            (header.criterion, NodeStats::default(), Buffer::default());
        criterion.validate_targets(data.target.get_numbers())?;
        self.recount_rows(header, leaves, data, |rows| {
            let rows = rows.iter().map(|&row| row << ROW_SHIFT);
            let stats = with_criterion!(criterion, C => C::compute_node_stats(data, rows, &parent, &mut buffer))?;
            Ok((stats.value, stats.unscale_cost(stats.impurity)))
        })
    }
}
