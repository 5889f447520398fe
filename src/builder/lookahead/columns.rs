//! Dense copies of some rows and features of a dataset.

use crate::data::{Column, Dataset, Target};
use crate::error::Result;
use crate::index::packed_row::{PackedRow, get_row_index};
use crate::options::Options;
use crate::util::context::ExecutionContext;
use crate::util::memory;

pub struct GatheredColumns {
    /// The index of each column in the source dataset.
    pub features: Vec<u32>,
    pub values: Vec<Vec<f64>>,
}

pub fn gather_columns(
    data: &Dataset,
    rows: &[PackedRow],
    features: &[u32],
    context: &ExecutionContext,
) -> Result<GatheredColumns> {
    let values = context.map_items(features, |&feature| {
        let values = &data.columns[feature as usize].values;
        let mut output = memory::allocate_zeroed(rows.len())?;
        values.gather_values(rows.iter().map(|&row| get_row_index(row)), &mut output);
        Ok(output)
    })?;
    Ok(GatheredColumns { features: features.to_vec(), values })
}

impl GatheredColumns {
    pub fn borrow_columns(&self, source: &Dataset) -> Vec<Column<'_>> {
        let kinds = self.features.iter().map(|&feature| source.columns[feature as usize].kind);
        let columns = self.values.iter().zip(kinds);
        columns.map(|(values, kind)| Column { values: values[..].into(), kind }).collect()
    }

    /// `options`, with the constraints of these features.
    pub fn select_options(&self, options: &Options) -> Options {
        let mut selected = options.clone();
        let get_direction = |&feature: &u32| options.policy.get_direction(feature as usize);
        selected.policy.monotonic = self.features.iter().map(get_direction).collect();
        selected
    }
}

/// The targets and weights of `rows`, with `columns`. The target is stored in `labels` or `numbers`.
pub fn copy_dataset<'a>(
    data: &Dataset,
    rows: &[PackedRow],
    columns: &'a [Column<'a>],
    labels: &'a mut Vec<u16>,
    numbers: &'a mut Vec<f64>,
) -> Result<Dataset<'a>> {
    let target = match data.target {
        Target::Classes { labels: source, count } => {
            *labels = gather_items(source, rows)?;
            Target::Classes { labels, count }
        }
        Target::Numbers(source) => {
            *numbers = gather_items(source, rows)?;
            Target::Numbers(numbers)
        }
    };
    let weights = data.weights.as_ref().map(|weights| gather_items(weights, rows)).transpose()?;
    Ok(Dataset { columns, target, weights, weight_unit: data.weight_unit })
}

fn gather_items<T: Copy>(items: &[T], rows: &[PackedRow]) -> Result<Vec<T>> {
    memory::collect_vec(rows.iter().map(|&row| items[get_row_index(row)]))
}
