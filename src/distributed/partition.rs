//! One partition of the table, and its answers to the coordinator's requests.

use super::bin_stats::ValueTable;
use super::messages::{BinSelection, Query, Request, Response, decode_message, encode_message};
use super::node_totals::NodeTotals;
use super::router::{RoutedRows, Router};
use crate::data::{Dataset, Target, Values};
use crate::error::Result;
use crate::util::memory;

const BLOCK_ROWS: usize = 256;

pub struct Partition<'a> {
    pub columns: Vec<Values<'a>>,
    /// The result of `assign_bins` for each continuous feature. A category's bin is its code.
    pub bins: Vec<Option<&'a [u16]>>,
    pub target: Target<'a>,
    /// Positive, in a unit that all partitions share.
    pub weights: Option<&'a [f64]>,
}

/// Evaluates `$body` with `$get_bin` as the function from a row index to its bin of `$feature`.
macro_rules! with_bin_reader {
    ($partition:expr, $request:expr, $feature:expr, $get_bin:ident => $body:expr) => {
        if let Some(bins) = $partition.bins[$feature] {
            let $get_bin = move |row: usize| usize::from(bins[row]);
            $body
        } else {
            let (codes, bin_count) = (&$partition.columns[$feature], $request.bin_counts[$feature]);
            let $get_bin = move |row: usize| match codes.get_value(row) {
                code if code.is_nan() => bin_count - 1,
                code => code as usize,
            };
            $body
        }
    };
}

impl Partition<'_> {
    pub fn answer_request(&self, request: &[u8]) -> Result<Vec<u8>> {
        let request: Request = decode_message(request)?;
        let rows_by_node = request.router.route_rows(&self.columns, self.target.get_row_count())?;
        let data = Dataset::from_labels(self.target, self.compute_weights(&request)?);
        let mut response = Response::default();
        match &request.query {
            Query::Totals => {
                request.criterion.validate_targets(self.target.get_numbers())?;
                for rows in rows_by_node.iter_nodes() {
                    response.totals.push(NodeTotals::from_rows(&data, rows, request.criterion)?);
                }
            }
            Query::Histograms => {
                response.histograms = self.build_histograms(&request, &data, &rows_by_node)?;
            }
            Query::Values(selections) => {
                for selection in selections {
                    let rows = rows_by_node.get_rows(selection.node_index);
                    response.tables.push(self.build_value_table(&request, &data, selection, rows)?);
                }
            }
        }
        encode_message(&response)
    }

    /// The row indices of each node of `router`, a result of `Coordinator::plan_subtrees`.
    pub fn route_rows(&self, router: &[u8]) -> Result<RoutedRows> {
        decode_message::<Router>(router)?.route_rows(&self.columns, self.target.get_row_count())
    }

    fn compute_weights(&self, request: &Request) -> Result<Option<Vec<f64>>> {
        let get_weight = |row: usize| {
            let get_factor =
                |factors: &Vec<f64>| factors[usize::from(self.target.get_labels()[row])];
            self.weights.map_or(1.0, |weights| weights[row])
                * request.cost_factors.as_ref().map_or(1.0, get_factor)
        };
        let weights = (0..self.target.get_row_count()).map(get_weight);
        request.layout.is_weighted.then(|| memory::collect_vec(weights)).transpose()
    }

    fn build_histograms(
        &self,
        request: &Request,
        data: &Dataset,
        rows_by_node: &RoutedRows,
    ) -> Result<Vec<Vec<f64>>> {
        let (layout, feature_count) = (request.layout, self.columns.len());
        let mut histograms = vec![Vec::new(); rows_by_node.iter_nodes().len() * feature_count];
        // Feature by feature, so that a column is read from memory once for all nodes.
        for (feature, &bin_count) in request.bin_counts.iter().enumerate() {
            for (node_index, rows) in rows_by_node.iter_nodes().enumerate() {
                let (mut stats, center) =
                    (layout.allocate_bins(bin_count)?, request.centers[node_index]);
                with_bin_reader!(self, request, feature, get_bin => {
                    let entries = rows.iter().map(move |&row| (get_bin(row as usize), row as usize));
                    layout.add_rows(&mut stats, entries, data, center);
                });
                histograms[node_index * feature_count + feature] = stats;
            }
        }
        Ok(histograms)
    }

    fn build_value_table(
        &self,
        request: &Request,
        data: &Dataset,
        BinSelection { node_index, feature, bins }: &BinSelection,
        rows: &[u32],
    ) -> Result<ValueTable> {
        let mut is_selected = vec![false; request.bin_counts[*feature]];
        bins.iter().for_each(|&bin| is_selected[bin] = true);
        let rows = with_bin_reader!(self, request, *feature, get_bin => {
            select_rows(rows, get_bin, &is_selected)?
        });
        let values = &self.columns[*feature];
        let mut entries =
            memory::collect_vec(rows.into_iter().map(|row| (values.get_value(row) + 0.0, row)))?;
        entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut table, entries) = ValueTable::from_entries(&entries, request.layout)?;
        request.layout.add_rows(&mut table.stats, entries, data, request.centers[*node_index]);
        Ok(table)
    }
}

/// Those of `rows` whose bin `is_selected`.
#[inline(never)]
fn select_rows(
    rows: &[u32],
    get_bin: impl Fn(usize) -> usize,
    is_selected: &[bool],
) -> Result<Vec<usize>> {
    let (mut selected, mut block) = (Vec::new(), [0; BLOCK_ROWS]);
    for rows in rows.chunks(BLOCK_ROWS) {
        let mut count = 0;
        for &row in rows {
            block[count % BLOCK_ROWS] = row as usize;
            count += usize::from(is_selected[get_bin(row as usize)]);
        }
        selected.try_reserve(count)?;
        selected.extend(&block[..count]);
    }
    Ok(selected)
}
