//! Borrows or copies NumPy arrays as the core's input types.

use ndarray::{ArrayViewD, Axis, Ix1};
use numpy::{PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::sparse::{CscMatrix, PySparseMatrix};
use crate::data::{Column, FeatureKind, Target, Values};
use crate::error::{Result, check_argument};
use crate::util::memory;

macro_rules! define_block {
    ($($variant:ident($element:ty)),*) => {
        /// One column, or several side by side.
        pub enum Block<'py> {
            $($variant(Bound<'py, PyArrayDyn<$element>>),)*
            Sparse(Box<CscMatrix>),
        }

        impl<'py> FromPyObject<'_, 'py> for Block<'py> {
            type Error = PyErr;

            fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                $(if let Ok(array) = object.cast::<PyArrayDyn<$element>>()
                    && array.is_aligned()
                    && matches!(array.ndim(), 1 | 2)
                {
                    return Ok(Self::$variant(array.to_owned()));
                })*
                if !object.is_instance_of::<PyUntypedArray>() {
                    let matrix: PySparseMatrix = object.extract()?;
                    let copy = CscMatrix::copy_columns(&matrix, 0..matrix.shape.1)?;
                    return Ok(Self::Sparse(Box::new(copy)));
                }
                Err(PyTypeError::new_err("a block must be an aligned 1-D or 2-D array of numbers"))
            }
        }

        impl Block<'_> {
            fn add_columns<'a>(&'a self, columns: &mut Vec<Values<'a>>) -> Result<()> {
                match self {
                    $(Self::$variant(array) => {
                        let views = iter_columns(borrow_array(array));
                        columns.try_reserve(views.len())?;
                        columns.extend(views.map(Values::from));
                    })*
                    Self::Sparse(matrix) => matrix.add_columns(columns)?,
                }
                Ok(())
            }
        }
    };
}
#[rustfmt::skip]
define_block!(F64(f64), F32(f32), I64(i64), I32(i32), I8(i8), U8(u8), I16(i16), U64(u64), U32(u32), U16(u16));

/// Bypasses rust-numpy's borrow tracking, whose time is quadratic in the views of one base array.
#[allow(unsafe_code)]
fn borrow_array<'a, T: numpy::Element>(array: &'a Bound<PyArrayDyn<T>>) -> ArrayViewD<'a, T> {
    // SAFETY: this crate never borrows an input array mutably, and `array` keeps the buffer alive.
    // Python code can write to it with or without tracking, so no index is derived unchecked.
    unsafe { array.as_array() }
}

fn iter_columns<T>(
    array: ArrayViewD<T>,
) -> impl ExactSizeIterator<Item = ndarray::ArrayView<T, Ix1>> {
    let array = if array.ndim() == 1 { array.insert_axis(Axis(1)) } else { array };
    let array = array.into_dimensionality::<ndarray::Ix2>().expect("a block has two axes at most");
    (0..array.ncols()).map(move |column| array.index_axis_move(Axis(1), column))
}

impl Block<'_> {
    /// The values of a block that has one column.
    pub fn borrow_column(&self) -> Result<Values<'_>> {
        let columns = borrow_values(std::slice::from_ref(self))?;
        check_argument!(columns.len() == 1, "block has {} columns; pass one", columns.len())?;
        Ok(columns[0])
    }
}

pub fn borrow_values<'a>(blocks: &'a [Block]) -> Result<Vec<Values<'a>>> {
    let mut columns = Vec::new();
    blocks.iter().try_for_each(|block| block.add_columns(&mut columns))?;
    Ok(columns)
}

pub fn borrow_columns<'a>(blocks: &'a [Block], kinds: &str) -> Result<Vec<Column<'a>>> {
    let values = borrow_values(blocks)?;
    check_argument!(
        values.len() == kinds.len(),
        "kinds has {} letters, but blocks has {} columns; pass one for each",
        kinds.len(),
        values.len()
    )?;
    let kinds = kinds.bytes().map(|letter| match letter {
        b'n' => FeatureKind::Nominal,
        b'o' => FeatureKind::Ordinal,
        _ => FeatureKind::Continuous,
    });
    memory::collect_vec(values.into_iter().zip(kinds).map(|(values, kind)| Column { values, kind }))
}

#[derive(FromPyObject)]
pub enum TargetArray<'py> {
    Labels(PyReadonlyArray1<'py, u16>),
    Numbers(PyReadonlyArray1<'py, f64>),
}

pub enum OwnedTarget {
    Labels(Vec<u16>),
    Numbers(Vec<f64>),
}

impl TargetArray<'_> {
    pub fn copy_target(&self) -> Result<OwnedTarget> {
        match self {
            Self::Labels(labels) => copy_array(labels).map(OwnedTarget::Labels),
            Self::Numbers(numbers) => copy_array(numbers).map(OwnedTarget::Numbers),
        }
    }
}

impl OwnedTarget {
    pub fn as_target(&self, count: usize) -> Target<'_> {
        match self {
            Self::Labels(labels) => Target::Classes { labels, count },
            Self::Numbers(numbers) => Target::Numbers(numbers),
        }
    }
}

pub fn copy_array<T: numpy::Element + Copy>(array: &PyReadonlyArray1<T>) -> Result<Vec<T>> {
    check_argument!(
        array.is_aligned(),
        "an array of length {} is not aligned; pass a copy",
        array.len()
    )?;
    match array.as_slice() {
        Ok(slice) => memory::collect_vec(slice.iter().copied()),
        Err(_) => memory::collect_vec(array.as_array().iter().copied()),
    }
}
