//! Tests on the values of many numeric columns at once. For a short column, or a test that stops
//! after a few values, that is faster than one NumPy call.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndarray::{ArrayView1, Axis, Slice};
use pyo3::prelude::*;

use super::input::{Block, borrow_values};
use super::objects::MAX_EXACT_INTEGER;
use super::pool;
use crate::data::Values;
use crate::util::memory;

const MAX_SAMPLE_SIZE: usize = 256;
/// Columns are read this many rows at a time, so that those of a row-major array share cache lines.
const TILE_ROWS: usize = 2048;
const VALUES_PER_TASK: usize = 1 << 18;
/// The approximate number of values that are tested in one nanosecond.
const VALUES_PER_NANOSECOND: usize = 4;

/// The indices of the columns that have NaN.
#[pyfunction]
pub fn find_nan_columns(
    py: Python<'_>,
    blocks: Vec<Block>,
    thread_count: Option<usize>,
) -> PyResult<Vec<usize>> {
    let is_float = |column: &Values| matches!(column, Values::F64(_) | Values::F32(_));
    find_columns_by_tile(py, &blocks, thread_count, is_float, |column, start| match column {
        Values::F64(view) => has_value_in_tile(view, start, f64::is_nan),
        Values::F32(view) => has_value_in_tile(view, start, f32::is_nan),
        _ => false,
    })
}

/// The indices of the columns that have an integer of magnitude above `MAX_EXACT_INTEGER`.
#[pyfunction]
pub fn find_inexact_columns(
    py: Python<'_>,
    blocks: Vec<Block>,
    thread_count: Option<usize>,
) -> PyResult<Vec<usize>> {
    let is_wide = |column: &Values| matches!(column, Values::I64(_) | Values::U64(_));
    find_columns_by_tile(py, &blocks, thread_count, is_wide, |column, start| match column {
        Values::I64(view) => {
            has_value_in_tile(view, start, |v: i64| v.unsigned_abs() > MAX_EXACT_INTEGER)
        }
        Values::U64(view) => has_value_in_tile(view, start, |v: u64| v > MAX_EXACT_INTEGER),
        _ => false,
    })
}

/// The indices of the candidate columns for which `is_match(column, start)` is true in some tile.
fn find_columns_by_tile(
    py: Python<'_>,
    blocks: &[Block],
    thread_count: Option<usize>,
    is_candidate: impl Fn(&Values) -> bool,
    is_match: impl Fn(Values, usize) -> bool + Sync,
) -> PyResult<Vec<usize>> {
    let columns = borrow_values(blocks)?;
    let mut candidates = memory::allocate_capacity(columns.len())?;
    let indices = (0..columns.len()).filter(|&index| is_candidate(&columns[index]));
    candidates.extend(indices.map(|index| (index, AtomicBool::new(false))));
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let row_count = get_row_count(&columns);
    let task_rows = VALUES_PER_TASK.div_ceil(candidates.len()).next_multiple_of(TILE_ROWS);
    let test_rows = |task_start: usize| {
        for start in (task_start..row_count.min(task_start + task_rows)).step_by(TILE_ROWS) {
            for (index, is_found) in &candidates {
                if !is_found.load(Relaxed) && is_match(columns[*index], start) {
                    is_found.store(true, Relaxed);
                }
            }
        }
        Ok(())
    };
    let work = row_count * candidates.len() / VALUES_PER_NANOSECOND;
    pool::run_job(py, thread_count, work, None, |context| {
        context.map_items((0..row_count).step_by(task_rows), test_rows)
    })?;
    Ok(candidates
        .into_iter()
        .filter_map(|(index, is_found)| is_found.into_inner().then_some(index))
        .collect())
}

fn has_value_in_tile<T: Copy>(
    view: ArrayView1<T>,
    start: usize,
    is_match: impl Fn(T) -> bool,
) -> bool {
    let tile = view.slice_axis(Axis(0), Slice::from(start..view.len().min(start + TILE_ROWS)));
    tile.fold(false, |is_found, &value| is_found | is_match(value))
}

fn get_row_count(columns: &[Values]) -> usize {
    columns.iter().map(Values::get_row_count).min().unwrap_or(0)
}

/// The last and the first row, each if some column has the total of the other rows there.
#[pyfunction]
pub fn find_total_candidates(
    blocks: Vec<Block>,
    min_ratio: f64,
    tolerance: f64,
) -> PyResult<Vec<usize>> {
    let columns = borrow_values(&blocks)?;
    let row_count = get_row_count(&columns);
    let has_total =
        |&row: &usize| columns.iter().any(|column| is_total(column, row, min_ratio, tolerance));
    Ok(if row_count < 2 {
        Vec::new()
    } else {
        [row_count - 1, 0].into_iter().filter(has_total).collect()
    })
}

/// Whether the value in `row` exceeds every other one by the factor `min_ratio`, and is their sum
/// within the relative `tolerance`.
fn is_total(column: &Values, row: usize, min_ratio: f64, tolerance: f64) -> bool {
    let total = column.get_value(row);
    let mut terms = (0..column.get_row_count())
        .filter(|&other| other != row)
        .map(|other| column.get_value(other))
        .filter(|term| !term.is_nan());
    let sum = terms
        .try_fold(0.0, |sum, term| (min_ratio * term.abs() < total.abs()).then_some(sum + term));
    sum.is_some_and(|sum| (sum - total).abs() <= tolerance * total.abs())
}

/// The indices of the columns for which `has_misread_thousands` is true.
#[pyfunction]
pub fn find_misread_columns(blocks: Vec<Block>) -> PyResult<Vec<usize>> {
    let columns = borrow_values(&blocks)?;
    Ok((0..columns.len()).filter(|&index| has_misread_thousands(&columns[index])).collect())
}

/// Whether a sample of a column looks like integers whose thousands separator was read as a decimal
/// point: all below 1000, some whole with three digits, and the rest with three decimals.
fn has_misread_thousands(column: &Values) -> bool {
    if !matches!(column, Values::F64(_) | Values::F32(_)) {
        return false;
    }
    let row_count = column.get_row_count();
    let (mut whole_values, mut fraction_count, mut third_decimal_count) = (Vec::new(), 0, 0);
    for row in (0..row_count).step_by(row_count / MAX_SAMPLE_SIZE + 1) {
        let value = column.get_value(row).abs();
        if value.is_nan() || (value < 100.0 && f64::from(value as u8) == value) {
            continue;
        }
        let thousandths = (value * 1000.0 + 0.5) as u32;
        if value >= 1000.0 || f64::from(thousandths) / 1000.0 != value {
            return false;
        } else if !thousandths.is_multiple_of(1000) {
            fraction_count += 1;
            third_decimal_count += usize::from(!thousandths.is_multiple_of(10));
            if value < 1.0 || (fraction_count >= 8 && third_decimal_count == 0) {
                return false;
            }
        } else if whole_values.len() < 3 && !whole_values.contains(&value) {
            whole_values.push(value);
        }
    }
    // Nine in ten integers have a last digit other than zero.
    whole_values.len() == 3 && fraction_count >= 5 && 10 * third_decimal_count > 7 * fraction_count
}
