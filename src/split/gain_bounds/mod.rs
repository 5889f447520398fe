//! Upper bounds on the gain of each presorted feature, so that few features need an exact search.
//!
//! The bounds are for criteria whose gain is quadratic in a branch's sums. Each vector lane scans
//! one feature, with no branches. A scan ignores equal values and most constraints, which could only
//! lower the gain.

mod kernels;

use fearless_simd::{Level, dispatch};

use super::feature_search::SearchNode;
use super::node_search::NodeSearch;
use crate::data::{Dataset, Target};
use crate::error::Result;
use crate::index::packed_row::{LABEL_BIT, get_row_index, has_equal_values, split_off_missing};
use crate::index::{FeatureInfo, PackedRow};
use crate::util::memory::Buffer;
use kernels::{BIT_LANES, LANES, LaneScan};

/// In a larger node with two unweighted classes, the exact search's own bounds are as fast.
const MAX_BIT_SCAN_ROWS: usize = 1 << 14;
/// A smaller node's search usually ends early, at a split with the highest possible gain.
const MIN_ROWS: usize = 5;
/// The best feature is scanned twice, so fewer features gain nothing.
const MIN_FEATURES: usize = 3;

#[derive(Default)]
pub struct BoundBuffers {
    rotated_rows: Buffer,
    scratch: Buffer,
}

/// What a scan reads for each row.
#[derive(Clone, Copy)]
enum Labels {
    /// Unweighted rows of two classes.
    Bits,
    /// A number, or weighted rows of two classes.
    Scalars,
    Classes,
}

pub struct GainBounder<'a> {
    data: &'a Dataset<'a>,
    features: &'a [FeatureInfo<'a>],
    node: &'a SearchNode<'a>,
    simd: Level,
    labels: Labels,
    scan: LaneScan,
    /// A bound on the rounding error of the square root of a gain.
    root_error: f64,
}

impl<'a> GainBounder<'a> {
    /// `None` if bounds would not save time. `feature_count` features are active and presorted.
    pub fn new(
        data: &'a Dataset<'a>,
        (features, feature_count): (&'a [FeatureInfo<'a>], usize),
        (node, search): (&'a SearchNode<'a>, &NodeSearch),
        simd: Level,
    ) -> Option<Self> {
        let (stats, rows) = (node.stats, &node.partition.rows[node.range.clone()]);
        if rows.len() < MIN_ROWS || feature_count < MIN_FEATURES || stats.scale_exponent != 0 {
            return None;
        }
        let labels = match (data.target.get_class_count(), &data.weights) {
            (2, None) if rows.len() > MAX_BIT_SCAN_ROWS => return None,
            (2, None) => Labels::Bits,
            (0 | 2, _) => Labels::Scalars,
            _ => Labels::Classes,
        };
        let min_weight = data.weights.as_ref().map_or(1.0, |weights| {
            rows.iter().map(|&row| weights[get_row_index(row)]).fold(f64::INFINITY, f64::min)
        });
        let (weight, relative_error) = (stats.weight, 4.0 * search.tolerance.relative);
        if min_weight < 4.0 * relative_error * weight {
            return None;
        }
        let mean = stats.compute_monotonic_value();
        let scan = LaneScan {
            row_count: rows.len(),
            min_leaf_rows: search.constraints.min_leaf_rows,
            weight,
            min_weight: weight * (1.0 - relative_error),
            mean,
        };
        // The error of a centered sum, divided by the square root of the lightest branch's weight.
        let mean_error = if stats.classes.is_empty() { f64::EPSILON } else { relative_error };
        let sum_error = weight * (mean_error * mean.abs() + relative_error * stats.impurity.sqrt());
        let root_error = match labels {
            Labels::Bits => 8.0 * f64::from(f32::EPSILON) * weight,
            Labels::Scalars => 4.0 * sum_error / min_weight.sqrt(),
            Labels::Classes => 4.0 * weight * (relative_error / min_weight).sqrt(),
        };
        Some(Self { data, features, node, simd, labels, scan, root_error })
    }

    /// The number of features that one scan bounds.
    pub fn get_lane_count(&self) -> usize {
        if let Labels::Bits = self.labels { BIT_LANES } else { LANES }
    }

    /// Sets the bound of each of `features`. It is infinite unless the feature is presorted and has
    /// two values in the node.
    pub fn bound_features(
        &self,
        features: &[u32],
        bounds: &mut [f64],
        buffers: &mut BoundBuffers,
    ) -> Result<()> {
        let (row_count, lane_count) = (self.scan.row_count, self.get_lane_count());
        let (mut indices, mut columns, mut count) = ([0; BIT_LANES], [&[][..]; BIT_LANES], 0);
        let mut missing_counts = [0; BIT_LANES];
        for (index, &feature) in features.iter().enumerate() {
            let column = self.get_column(feature as usize);
            bounds[index] = if column.is_some() { 0.0 } else { f64::INFINITY };
            let Some((rows, missing_count)) = column else { continue };
            // A second lane has the missing values on the left.
            for side in 0..=usize::from(missing_count > 0) {
                (indices[count], columns[count]) = (index, rows);
                missing_counts[count] = side * missing_count;
                count += 1;
                if count == lane_count {
                    let lanes = (&indices[..count], columns, missing_counts);
                    self.scan_lanes(lanes, bounds, buffers)?;
                    count = 0;
                }
            }
        }
        if count > 0 {
            let first = &columns[0][..row_count];
            columns[count..].fill(first);
            self.scan_lanes((&indices[..count], columns, missing_counts), bounds, buffers)?;
        }
        Ok(())
    }

    /// The node's rows in order of `feature`, and the number of them whose value is missing.
    #[inline(always)]
    fn get_column(&self, feature: usize) -> Option<(&'a [PackedRow], usize)> {
        let info = Some(&self.features[feature]).filter(|info| info.is_presorted())?;
        let rows = &self.node.partition.get_column(feature).as_presorted()[self.node.range.clone()];
        let (present, missing) = split_off_missing(rows);
        let is_constant =
            has_equal_values(&info.column.values, *present.first()?, *present.last()?);
        (!is_constant).then_some((rows, missing.len()))
    }

    /// Raises `bounds[indices[lane]]` to the highest gain of a prefix of `columns[lane]`, after that
    /// is rotated right by `rotations[lane]`.
    fn scan_lanes(
        &self,
        (indices, columns, rotations): (&[usize], [&[PackedRow]; BIT_LANES], [usize; BIT_LANES]),
        bounds: &mut [f64],
        buffers: &mut BoundBuffers,
    ) -> Result<()> {
        let (row_count, mut columns) = (self.scan.row_count, columns);
        let rotations = &rotations[..indices.len()];
        let rotated_count = rotations.iter().filter(|&&rotation| rotation > 0).count();
        if rotated_count > 0 {
            let storage = buffers.rotated_rows.get_slice(rotated_count * row_count)?;
            let rotated = columns.iter_mut().zip(rotations).filter(|lane| *lane.1 > 0);
            for ((rows, &rotation), copy) in rotated.zip(storage.chunks_exact_mut(row_count)) {
                let (present, missing) = rows.split_at(row_count - rotation);
                copy[..rotation].copy_from_slice(missing);
                copy[rotation..].copy_from_slice(present);
                *rows = copy;
            }
        }
        let gains = self.compute_max_gains(&columns, &mut buffers.scratch)?;
        // With two classes, a scan gives the gain of one, and the other's is equal.
        let factor = if self.data.target.get_class_count() == 2 { 2.0 } else { 1.0 };
        for (&index, gain) in indices.iter().zip(gains) {
            let bound = (gain.max(0.0).sqrt() + self.root_error).powi(2) * (factor + 1e-5);
            bounds[index] = bounds[index].max(bound);
        }
        Ok(())
    }

    fn compute_max_gains(
        &self,
        columns: &[&[PackedRow]; BIT_LANES],
        scratch: &mut Buffer,
    ) -> Result<[f64; BIT_LANES]> {
        let (scan, mut gains) = (&self.scan, [0.0; BIT_LANES]);
        let weights = self.data.weights.as_deref();
        macro_rules! run_scan {
            ($method:ident, $($argument:expr),*) => {
                match weights {
                    None => dispatch!(self.simd, simd => scan.$method::<_, false>(simd, columns, $($argument),*)),
                    Some(_) => dispatch!(self.simd, simd => scan.$method::<_, true>(simd, columns, $($argument),*)),
                }
            };
        }
        let weights = weights.unwrap_or_default();
        let lane_gains = match (self.labels, self.data.target) {
            (Labels::Bits, _) => {
                return Ok(dispatch!(self.simd, simd => scan.scan_bits(simd, columns)));
            }
            (_, Target::Numbers(targets)) => {
                run_scan!(scan_scalars, weights, move |row| targets[get_row_index(row)])
            }
            (Labels::Scalars, _) => {
                let get_target = |row: PackedRow| [0.0, 1.0][(row & LABEL_BIT) as usize];
                dispatch!(self.simd, simd => scan.scan_scalars::<_, true>(simd, columns, weights, get_target))
            }
            (Labels::Classes, Target::Classes { labels, count }) => {
                let (table, classes) = (scratch.get_slice(count)?, &self.node.stats.classes[..]);
                run_scan!(scan_classes, (weights, labels), (classes, table))
            }
        };
        gains[..LANES].copy_from_slice(&lane_gains);
        Ok(gains)
    }
}
