//! The input: borrowed columns, a target and weights.

#[cfg(feature = "python")]
pub mod dictionary;
mod sparse;
mod values;

pub use sparse::SparseColumn;
pub(crate) use values::ToF64;
pub use values::Values;

use crate::error::{Result, check_argument};
use crate::util::memory;

pub const MAX_ROWS: usize = 500_000_000;
pub const MAX_CLASSES: usize = 65_535;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FeatureKind {
    Nominal,
    Ordinal,
    Continuous,
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub values: Values<'a>,
    pub kind: FeatureKind,
}

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Classes { labels: &'a [u16], count: usize },
    Numbers(&'a [f64]),
}

impl<'a> Target<'a> {
    pub fn get_row_count(&self) -> usize {
        match self {
            Self::Classes { labels, .. } => labels.len(),
            Self::Numbers(numbers) => numbers.len(),
        }
    }

    /// Zero for regression.
    pub fn get_class_count(&self) -> usize {
        match self {
            Self::Classes { count, .. } => *count,
            Self::Numbers(_) => 0,
        }
    }

    /// Empty for regression.
    pub fn get_labels(&self) -> &'a [u16] {
        if let Self::Classes { labels, .. } = self { labels } else { &[] }
    }

    /// Empty for classification.
    pub fn get_numbers(&self) -> &'a [f64] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }

    /// A row's number, or its class index.
    pub fn get_value(&self, row: usize) -> f64 {
        match self {
            Self::Classes { labels, .. } => labels[row].into(),
            Self::Numbers(numbers) => numbers[row],
        }
    }

    fn validate_values(&self) -> Result<()> {
        match *self {
            Self::Classes { labels, count } => {
                let max_label = labels.iter().fold(0, |max, &label| label.max(max));
                check_argument!(
                    usize::from(max_label) < count && count <= MAX_CLASSES,
                    "target has label {max_label} with count={count}; labels must be below \
                     count, which must be at most {MAX_CLASSES}"
                )
            }
            Self::Numbers(numbers) => validate_numeric_target(numbers),
        }
    }
}

/// Checks that sums of squares of `numbers` can't overflow.
pub(crate) fn validate_numeric_target(numbers: &[f64]) -> Result<()> {
    let invalid = numbers.iter().find(|number| number.is_nan() || number.abs() > 1e140);
    check_argument!(
        invalid.is_none(),
        "target has the value {:e}; rescale it to a magnitude of at most 1e140",
        invalid.unwrap_or(&0.0)
    )
}

/// Validated training data.
pub struct Dataset<'a> {
    pub(crate) columns: &'a [Column<'a>],
    pub(crate) target: Target<'a>,
    /// In units of `weight_unit`. `None` if all rows have equal weight.
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) weight_unit: f64,
}

impl<'a> Dataset<'a> {
    pub fn new(
        columns: &'a [Column<'a>],
        target: Target<'a>,
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        let row_count = target.get_row_count();
        check_argument!(
            (1..=MAX_ROWS).contains(&row_count),
            "target has {row_count} rows; pass 1 to {MAX_ROWS} rows"
        )?;
        for (index, column) in columns.iter().enumerate() {
            let len = column.values.get_row_count();
            check_argument!(
                len == row_count,
                "columns[{index}] has {len} rows, but target has {row_count}; pass equal lengths"
            )?;
        }
        let weight_count = weights.map_or(row_count, <[f64]>::len);
        check_argument!(
            weight_count == row_count,
            "weights has {weight_count} rows, but target has {row_count}; pass equal lengths"
        )?;
        target.validate_values()?;
        let (weights, weight_unit) = weights.map_or(Ok((None, 1.0)), normalize_weights)?;
        Ok(Self { columns, target, weights, weight_unit })
    }

    /// The same columns and weights, with another target of the same length.
    pub(crate) fn replace_target<'b>(&'b self, target: Target<'b>) -> Result<Dataset<'b>> {
        let weights =
            self.weights.as_ref().map(|weights| memory::collect_vec(weights.iter().copied()));
        Ok(Dataset { target, weights: weights.transpose()?, ..*self })
    }

    /// A table with no features, for the statistics of `target`. Nothing is validated or rescaled.
    pub(crate) fn from_labels(target: Target<'a>, weights: Option<Vec<f64>>) -> Self {
        Self { columns: &[], target, weights, weight_unit: 1.0 }
    }

    pub(crate) fn get_row_count(&self) -> usize {
        self.target.get_row_count()
    }

    #[inline]
    pub(crate) fn get_weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}

/// Divides `weights` by a power of two near their maximum, which is exact and keeps their squares
/// in range. Returns the quotients, or `None` if all are equal, and the divisor.
fn normalize_weights(weights: &[f64]) -> Result<(Option<Vec<f64>>, f64)> {
    let max_weight = weights.iter().fold(0.0, |a: f64, &b| a.max(b));
    let negative = weights.iter().find(|weight| weight.is_nan() || **weight < 0.0);
    check_argument!(
        negative.is_none() && max_weight.is_normal() && max_weight <= 1e290,
        "weights has the value {:e}; weights must be from 0 to 1e290, and not all zero",
        negative.unwrap_or(&max_weight)
    )?;
    if weights.iter().all(|&weight| weight == max_weight) {
        return Ok((None, max_weight));
    }
    let unit = max_weight.log2().floor().exp2();
    let divide = |&weight: &f64| if weight > 0.0 { (weight / unit).max(1e-100) } else { 0.0 };
    Ok((Some(memory::collect_vec(weights.iter().map(divide))?), unit))
}
