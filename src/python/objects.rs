//! Converts tables of Python numbers to floats, in one pass over their rows.

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

use crate::util::memory;

/// Up to this magnitude, `f64` represents integers and the midpoints between them.
pub const MAX_EXACT_INTEGER: u64 = 1 << 52;
const VALUES_PER_SIGNAL_CHECK: usize = 1 << 20;

/// The narrowest type that has all values of a column so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ColumnType {
    Null,
    Integer,
    Float,
    Other,
}

/// A row of numbers for each column, and the name of its type if it is "integer" or "float".
type NumberColumns<'py> = (Bound<'py, PyArray2<f64>>, Vec<Option<&'static str>>);

/// Converts the columns `indices` of `rows`: a 2-D object array, or a sequence of lists and tuples.
#[pyfunction]
pub fn convert_number_columns<'py>(
    rows: &Bound<'py, PyAny>,
    indices: Vec<usize>,
) -> PyResult<NumberColumns<'py>> {
    let (py, row_count) = (rows.py(), rows.len()?);
    let mut converter = Converter {
        py,
        indices: &indices,
        row_count,
        numbers: memory::allocate_zeroed(row_count.saturating_mul(indices.len()))?,
        types: vec![ColumnType::Null; indices.len()],
        numeric_columns: (0..indices.len()).collect(),
    };
    if rows.is_instance_of::<PyUntypedArray>() {
        let objects: PyReadonlyArray2<Py<PyAny>> = rows.extract()?;
        for (row, objects) in objects.as_array().rows().into_iter().enumerate() {
            if !converter.convert_row(row, |index| Ok(convert_number(objects[index].bind(py))))? {
                break;
            }
        }
    } else {
        for (row, objects) in (0..row_count).zip(rows.try_iter()?) {
            let objects = objects?;
            let has_numbers = if let Ok(list) = objects.cast::<PyList>() {
                converter.convert_row(row, |index| Ok(convert_number(&list.get_item(index)?)))?
            } else {
                let tuple = objects.cast::<PyTuple>()?;
                converter.convert_row(row, |index| {
                    Ok(convert_number(&*tuple.get_borrowed_item(index)?))
                })?
            };
            if !has_numbers {
                break;
            }
        }
    }
    let names = converter.types.iter().map(|column_type| match column_type {
        ColumnType::Integer => Some("integer"),
        ColumnType::Float => Some("float"),
        ColumnType::Null | ColumnType::Other => None,
    });
    Ok((converter.numbers.into_pyarray(py).reshape([indices.len(), row_count])?, names.collect()))
}

struct Converter<'a, 'py> {
    py: Python<'py>,
    indices: &'a [usize],
    row_count: usize,
    /// Column by column.
    numbers: Vec<f64>,
    types: Vec<ColumnType>,
    /// The positions in `indices` of the columns whose type isn't `Other`.
    numeric_columns: Vec<usize>,
}

impl Converter<'_, '_> {
    /// `convert` reads the row's value at an index. Returns whether any column is still numeric.
    #[inline(always)]
    fn convert_row(
        &mut self,
        row: usize,
        convert: impl Fn(usize) -> PyResult<(f64, ColumnType)>,
    ) -> PyResult<bool> {
        if (row * self.indices.len()) % VALUES_PER_SIGNAL_CHECK < self.indices.len() {
            self.py.check_signals()?;
        }
        let mut has_other_type = false;
        for &column in &self.numeric_columns {
            let (number, value_type) = convert(self.indices[column])?;
            self.numbers[column * self.row_count + row] = number;
            self.types[column] = self.types[column].max(value_type);
            has_other_type |= value_type == ColumnType::Other;
        }
        if has_other_type {
            self.numeric_columns.retain(|&column| self.types[column] != ColumnType::Other);
        }
        Ok(!self.numeric_columns.is_empty())
    }
}

#[inline(always)]
fn convert_number(object: &Bound<PyAny>) -> (f64, ColumnType) {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        (float.value(), ColumnType::Float)
    } else if object.is_none() {
        (f64::NAN, ColumnType::Null)
    } else if object.is_exact_instance_of::<PyInt>()
        && let Ok(integer) = object.extract::<i64>()
        && integer.unsigned_abs() <= MAX_EXACT_INTEGER
    {
        (integer as f64, ColumnType::Integer)
    } else if let Ok(subclass_instance) = object.cast::<PyFloat>() {
        (subclass_instance.value(), ColumnType::Float)
    } else {
        (f64::NAN, ColumnType::Other)
    }
}
