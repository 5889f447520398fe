//! The coordinator's requests and the partitions' responses, which travel as bytes.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::bin_stats::{StatsLayout, ValueTable};
use super::node_totals::NodeTotals;
use super::router::Router;
use crate::error::{Error, Result};
use crate::impurity::CriterionKind;
use crate::util::memory;

/// A query about the nodes of `router`. Lists by node have the router's order.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub router: Router,
    pub criterion: CriterionKind,
    pub layout: StatsLayout,
    /// By class, the factor of each row's weight.
    pub cost_factors: Option<Vec<f64>>,
    /// By feature, including the bin for missing values.
    pub bin_counts: Vec<usize>,
    /// By node, the value on which its targets are centered. Empty for `Query::Totals`.
    pub centers: Vec<f64>,
    pub query: Query,
}

#[derive(Serialize, Deserialize)]
pub enum Query {
    Totals,
    Histograms,
    Values(Vec<BinSelection>),
}

/// Some bins of one feature at one node.
#[derive(Clone, Serialize, Deserialize)]
pub struct BinSelection {
    pub node_index: usize,
    pub feature: usize,
    pub bins: Vec<usize>,
}

/// Only the list that corresponds to the query has entries.
#[derive(Default, Serialize, Deserialize)]
pub struct Response {
    pub totals: Vec<NodeTotals>,
    /// By node, and then by feature.
    pub histograms: Vec<Vec<f64>>,
    /// One for each `BinSelection`.
    pub tables: Vec<ValueTable>,
}

pub fn encode_message(message: &impl Serialize) -> Result<Vec<u8>> {
    let size = postcard::serialized_size(message).expect("every sequence has a known length");
    let mut bytes = memory::allocate_zeroed(size)?;
    postcard::to_slice(message, &mut bytes).expect("`bytes` has the exact size");
    Ok(bytes)
}

pub fn decode_message<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes_exact(bytes).map_err(|error| {
        Error::Invalid(format!(
            "a message can't be decoded ({error}); install one version of hunt_rs on the client \
             and on every worker"
        ))
    })
}

/// The response of the union of the partitions that gave `responses` to `request`.
pub fn merge_responses(request: &[u8], responses: &[&[u8]]) -> Result<Vec<u8>> {
    let Request { criterion, layout, .. } = decode_message(request)?;
    let mut responses = responses.iter().map(|bytes| decode_message::<Response>(bytes));
    let mut merged = responses.next().transpose()?.unwrap_or_default();
    let mut other_tables = Vec::new();
    for response in responses {
        let response = response?;
        for (stats, other) in merged.histograms.iter_mut().zip(&response.histograms) {
            layout.merge_bins(stats, other);
        }
        for (totals, other) in merged.totals.iter_mut().zip(&response.totals) {
            totals.merge_totals(other, criterion)?;
        }
        other_tables.push(response.tables);
    }
    for (index, table) in merged.tables.iter_mut().enumerate() {
        let others = other_tables.iter().map(|tables| &tables[index]);
        *table = ValueTable::merge_tables(&Vec::from_iter(others.chain([&*table])), layout)?;
    }
    encode_message(&merged)
}
