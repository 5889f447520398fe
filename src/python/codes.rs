//! Loops over category codes in their own integer type, which NumPy would first copy to `intp`.
//! The code -1 is a missing value.

use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::input::Block;
use crate::data::Values;
use crate::util::memory;

/// `find_used_codes` tests whether it can stop after each chunk of this many rows.
const CHUNK_ROWS: usize = 256;

/// Evaluates `$body` with `$codes` as a slice of the block's integer type.
macro_rules! with_codes {
    ($block:expr, |$codes:ident| $body:expr) => {
        with_codes!($block, $codes, $body; U8, I8, I16, I32, I64)
    };
    ($block:expr, $codes:ident, $body:expr; $($variant:ident),*) => {
        match $block.borrow_column()? {
            $(Values::$variant(view) => {
                let view = view.as_standard_layout();
                let $codes = view.as_slice().expect("the layout is standard");
                $body
            })*
            _ => Err(pyo3::exceptions::PyTypeError::new_err("codes must be signed integers or uint8")),
        }
    };
}

/// Whether each code below `value_count` occurs, or `None` if they all do.
#[pyfunction]
pub fn find_used_codes<'py>(
    py: Python<'py>,
    codes: Block<'py>,
    value_count: usize,
) -> PyResult<Option<Bound<'py, PyArray1<bool>>>> {
    let is_used = with_codes!(codes, |codes| mark_used_codes(codes, value_count))?;
    Ok(is_used.map(|is_used| is_used.into_pyarray(py)))
}

fn mark_used_codes(
    codes: &[impl Copy + Into<i64>],
    value_count: usize,
) -> PyResult<Option<Vec<bool>>> {
    // The last element absorbs missing values.
    let mut is_used: Vec<bool> = memory::allocate_zeroed(value_count + 1)?;
    let mut first_unused = 0;
    for chunk in codes.chunks(CHUNK_ROWS) {
        chunk.iter().for_each(|&code| is_used[(code.into() as usize).min(value_count)] = true);
        first_unused +=
            is_used[first_unused..value_count].iter().take_while(|&&is_used| is_used).count();
        if first_unused == value_count {
            return Ok(None);
        }
    }
    is_used.pop();
    Ok(Some(is_used))
}

/// Items of any type, viewed as unsigned integers of their size.
#[derive(FromPyObject)]
pub enum Items<'py> {
    U8(PyReadonlyArray1<'py, u8>),
    U16(PyReadonlyArray1<'py, u16>),
    U32(PyReadonlyArray1<'py, u32>),
    U64(PyReadonlyArray1<'py, u64>),
}

/// `items.take(codes)`.
#[pyfunction]
pub fn take_items<'py>(items: Items<'py>, codes: Block<'py>) -> PyResult<Bound<'py, PyAny>> {
    with_codes!(codes, |codes| match &items {
        Items::U8(items) => take_typed_items(items, codes),
        Items::U16(items) => take_typed_items(items, codes),
        Items::U32(items) => take_typed_items(items, codes),
        Items::U64(items) => take_typed_items(items, codes),
    })
}

fn take_typed_items<'py, T: Element + Copy>(
    items: &PyReadonlyArray1<'py, T>,
    codes: &[impl Copy + Into<i64>],
) -> PyResult<Bound<'py, PyAny>> {
    let (py, items) = (items.py(), items.as_slice()?);
    let last = items.len().checked_sub(1).ok_or_else(|| PyIndexError::new_err("items is empty"))?;
    let taken = codes.iter().map(|&code| items[(code.into() as usize).min(last)]);
    Ok(memory::collect_vec(taken)?.into_pyarray(py).into_any())
}
