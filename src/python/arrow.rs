//! Imports any object with the Arrow PyCapsule interface, and converts its columns to NumPy arrays.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::types::*;
use arrow_array::{Array, ArrayReader, ArrayRef, downcast_dictionary_array, make_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, TimeUnit};
use ndarray::ArrayView1;
use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::data::dictionary::NULL_CODE;
use crate::error::{Error, Result, check_argument};
use crate::util::memory;

const MILLISECONDS_PER_DAY: i64 = 86_400_000;

type Codes<'py> = Bound<'py, PyArray1<i32>>;

/// The chunks of one column. A table is a column of struct type.
#[pyclass(frozen, module = "hunt_rs._core")]
pub struct ArrowColumn {
    field: FieldRef,
    pub chunks: Vec<ArrayRef>,
}

#[pymethods]
impl ArrowColumn {
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        match source.getattr_opt(intern!(source.py(), "__arrow_c_stream__"))? {
            Some(export) => import_stream(export.call0()?.cast()?),
            None => {
                let capsules = source.call_method0(intern!(source.py(), "__arrow_c_array__"))?;
                let (schema, array) = capsules.extract()?;
                import_array(&schema, &array)
            }
        }
    }

    fn __len__(&self) -> usize {
        self.get_row_count()
    }

    #[getter]
    fn get_name(&self) -> &str {
        self.field.name()
    }

    #[getter]
    fn get_null_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.logical_null_count()).sum()
    }

    #[getter]
    fn get_type_name(&self) -> String {
        self.field.extension_type_name().map_or(self.field.data_type().to_string(), String::from)
    }

    #[getter]
    fn get_value_type(&self) -> &'static str {
        match self.field.data_type() {
            _ if self.field.extension_type_name().is_some() => "other",
            DataType::Boolean => "boolean",
            DataType::Date32 | DataType::Date64 => "date",
            DataType::Timestamp(..) => "datetime",
            DataType::Duration(_) => "duration",
            DataType::Dictionary(..) => "dictionary",
            DataType::Struct(_) => "struct",
            data_type if data_type.is_floating() => "float",
            data_type if data_type.is_integer() => "integer",
            data_type if data_type.is_string() => "text",
            data_type if data_type.is_numeric() => "decimal",
            _ => "other",
        }
    }

    #[getter]
    fn get_unit(&self) -> Option<&'static str> {
        match self.field.data_type() {
            DataType::Date32 | DataType::Date64 => Some("D"),
            DataType::Timestamp(unit, _) | DataType::Duration(unit) => Some(match unit {
                TimeUnit::Second => "s",
                TimeUnit::Millisecond => "ms",
                TimeUnit::Microsecond => "us",
                TimeUnit::Nanosecond => "ns",
            }),
            _ => None,
        }
    }

    #[getter]
    fn get_timezone(&self) -> Option<&str> {
        if let DataType::Timestamp(_, timezone) = self.field.data_type() {
            timezone.as_deref()
        } else {
            None
        }
    }

    #[getter]
    fn get_is_ordered(&self) -> bool {
        self.field.dict_is_ordered() == Some(true)
    }

    fn split_fields(&self) -> PyResult<Vec<Self>> {
        let DataType::Struct(fields) = self.field.data_type() else {
            return Err(self.make_type_error("a struct"));
        };
        let batches: Vec<_> = self.chunks.iter().map(|c| c.as_struct().flatten().1).collect();
        let columns = fields.iter().enumerate().map(|(index, field)| Self {
            field: field.clone(),
            chunks: batches.iter().map(|batch| batch[index].clone()).collect(),
        });
        Ok(columns.collect())
    }

    fn read_null_mask<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray1<bool>>>> {
        if self.get_null_count() == 0 {
            return Ok(None);
        }
        let mut null_mask = memory::allocate_zeroed(self.get_row_count())?;
        self.fill_nulls(&mut null_mask, true);
        Ok(Some(null_mask.into_pyarray(py)))
    }

    fn read_values<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let (py, column) = (this.py(), this.get());
        match column.field.data_type() {
            DataType::Float64 => borrow_values::<Float64Type>(this, f64::NAN),
            DataType::Float32 => borrow_values::<Float32Type>(this, f32::NAN),
            DataType::Int64 => borrow_values::<Int64Type>(this, 0),
            DataType::Int32 => borrow_values::<Int32Type>(this, 0),
            DataType::Int16 => borrow_values::<Int16Type>(this, 0),
            DataType::Int8 => borrow_values::<Int8Type>(this, 0),
            DataType::UInt64 => borrow_values::<UInt64Type>(this, 0),
            DataType::UInt32 => borrow_values::<UInt32Type>(this, 0),
            DataType::UInt16 => borrow_values::<UInt16Type>(this, 0),
            DataType::UInt8 => borrow_values::<UInt8Type>(this, 0),
            DataType::Timestamp(..) | DataType::Duration(_) => {
                let chunks = column.chunks.iter().map(|chunk| {
                    let data = chunk.to_data().into_builder().data_type(DataType::Int64).build();
                    data.map(make_array).map_err(convert_read_error)
                });
                let field = Arc::new(Field::new("", DataType::Int64, true));
                let ticks = Self { field, chunks: chunks.collect::<PyResult<_>>()? };
                borrow_values::<Int64Type>(&Bound::new(py, ticks)?, 0)
            }
            DataType::Float16 => column.copy_values::<Float16Type, _>(py, f32::NAN, f32::from),
            DataType::Date32 => column.copy_values::<Date32Type, _>(py, 0, i64::from),
            DataType::Date64 => {
                column.copy_values::<Date64Type, _>(py, 0, |ms| ms.div_euclid(MILLISECONDS_PER_DAY))
            }
            DataType::Boolean => {
                let mut values = memory::allocate_capacity(column.get_row_count())?;
                column.chunks.iter().for_each(|chunk| values.extend(chunk.as_boolean().values()));
                column.fill_nulls(&mut values, false);
                Ok(values.into_pyarray(py).into_any())
            }
            _ => Err(column.make_type_error("a number, boolean or time")),
        }
    }

    /// `read_values` for floats, and for integers or booleans without nulls. Otherwise `None`.
    fn read_numbers<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        this.get().is_readable_as_numbers().then(|| Self::read_values(this)).transpose()
    }

    /// A row for each field of a struct, if all are `f64`, `f32` or complete `i64`, and none is all null.
    fn read_matrix<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (columns, row_count) = (self.split_fields()?, self.get_row_count());
        let Some(data_type) = columns.first().map(|column| column.field.data_type()) else {
            return Ok(None);
        };
        let is_uniform = columns.iter().all(|column| {
            column.field.data_type() == data_type
                && column.is_readable_as_numbers()
                && column.get_null_count() < row_count
        });
        Ok(Some(match data_type {
            _ if !is_uniform => return Ok(None),
            DataType::Float64 => copy_matrix::<Float64Type>(py, &columns, f64::NAN)?,
            DataType::Float32 => copy_matrix::<Float32Type>(py, &columns, f32::NAN)?,
            DataType::Int64 => copy_matrix::<Int64Type>(py, &columns, 0)?,
            _ => return Ok(None),
        }))
    }

    fn factorize_decimals<'py>(&self, py: Python<'py>) -> PyResult<(Codes<'py>, Vec<String>)> {
        let (codes, values) = match *self.field.data_type() {
            DataType::Decimal32(_, scale) => self.encode_decimals::<Decimal32Type>(scale),
            DataType::Decimal64(_, scale) => self.encode_decimals::<Decimal64Type>(scale),
            DataType::Decimal128(_, scale) => self.encode_decimals::<Decimal128Type>(scale),
            DataType::Decimal256(_, scale) => self.encode_decimals::<Decimal256Type>(scale),
            _ => return Err(self.make_type_error("a decimal")),
        }?;
        Ok((codes.into_pyarray(py), values))
    }

    fn read_dictionary<'py>(&self, py: Python<'py>) -> PyResult<(Codes<'py>, Self, Vec<usize>)> {
        let DataType::Dictionary(_, value_type) = self.field.data_type() else {
            return Err(self.make_type_error("a dictionary"));
        };
        let mut codes = memory::allocate_capacity(self.get_row_count())?;
        let (mut chunks, mut start, mut end) = (Vec::<ArrayRef>::new(), 0, 0);
        for chunk in &self.chunks {
            let dictionary = chunk.as_any_dictionary().values();
            if !chunks.last().is_some_and(|last| last.to_data().ptr_eq(&dictionary.to_data())) {
                (start, end) = (end, end + dictionary.len());
                chunks.push(dictionary.clone());
            }
            check_argument!(
                i32::try_from(end).is_ok(),
                "the dictionaries of a column have {end} values; unify them first"
            )?;
            append_dictionary_keys(chunk, start, &mut codes)?;
        }
        let lengths = chunks.iter().map(|chunk| chunk.len()).collect();
        let field = Arc::new(Field::new("", value_type.as_ref().clone(), true));
        Ok((codes.into_pyarray(py), Self { field, chunks }, lengths))
    }
}

impl ArrowColumn {
    pub fn get_row_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }

    fn is_readable_as_numbers(&self) -> bool {
        match self.get_value_type() {
            "float" => true,
            "integer" | "boolean" => self.get_null_count() == 0,
            _ => false,
        }
    }

    fn make_type_error(&self, expected: &str) -> PyErr {
        let (name, actual) = (self.get_name(), self.get_type_name());
        PyTypeError::new_err(format!("column {name:?} has type {actual}; expected {expected}"))
    }

    /// Writes `null_value` to the element of `values` of each null row.
    fn fill_nulls<T: Copy>(&self, values: &mut [T], null_value: T) {
        let mut start = 0;
        for chunk in &self.chunks {
            if let Some(nulls) = chunk.nulls().filter(|nulls| nulls.null_count() > 0) {
                (!nulls.inner()).set_indices().for_each(|row| values[start + row] = null_value);
            }
            start += chunk.len();
        }
    }

    fn copy_values<'py, A: ArrowPrimitiveType, T: Element + Copy>(
        &self,
        py: Python<'py>,
        null_value: T,
        convert: impl Fn(A::Native) -> T,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut values = memory::allocate_capacity(self.get_row_count())?;
        self.append_values::<A, T>(&mut values, null_value, convert);
        Ok(values.into_pyarray(py).into_any())
    }

    fn append_values<A: ArrowPrimitiveType, T: Copy>(
        &self,
        values: &mut Vec<T>,
        null_value: T,
        convert: impl Fn(A::Native) -> T,
    ) {
        let start = values.len();
        for chunk in &self.chunks {
            values.extend(chunk.as_primitive::<A>().values().iter().map(|&value| convert(value)));
        }
        self.fill_nulls(&mut values[start..], null_value);
    }

    /// Codes, and each distinct value in exponent notation.
    fn encode_decimals<A: DecimalType<Native: Hash + Eq + Display>>(
        &self,
        scale: i8,
    ) -> Result<(Vec<i32>, Vec<String>)> {
        let mut codes = memory::allocate_capacity(self.get_row_count())?;
        let mut code_by_value = HashMap::<_, _, foldhash::fast::RandomState>::default();
        let mut values = Vec::new();
        for value in self.chunks.iter().flat_map(|chunk| chunk.as_primitive::<A>()) {
            code_by_value.try_reserve(1)?;
            codes.push(value.map_or(NULL_CODE, |value| {
                *code_by_value.entry(value).or_insert_with(|| {
                    values.push(format!("{value}E{}", -i32::from(scale)));
                    values.len() as i32 - 1
                })
            }));
        }
        Ok((codes, values))
    }
}

/// An array with a row for each of `columns`, of which there is at least one.
fn copy_matrix<'py, A: ArrowPrimitiveType<Native: Element>>(
    py: Python<'py>,
    columns: &[ArrowColumn],
    null_value: A::Native,
) -> PyResult<Bound<'py, PyAny>> {
    let shape = [columns.len(), columns[0].get_row_count()];
    let mut values = memory::allocate_capacity(shape[0] * shape[1])?;
    for column in columns {
        column.append_values::<A, _>(&mut values, null_value, |value| value);
    }
    Ok(values.into_pyarray(py).reshape(shape)?.into_any())
}

/// A read-only view of a single chunk without nulls. Any other column is copied.
#[allow(unsafe_code)]
fn borrow_values<'py, A: ArrowPrimitiveType<Native: Element>>(
    owner: &Bound<'py, ArrowColumn>,
    null_value: A::Native,
) -> PyResult<Bound<'py, PyAny>> {
    match owner.get().chunks.as_slice() {
        [chunk] if chunk.null_count() == 0 => {
            let view = ArrayView1::from(&chunk.as_primitive::<A>().values()[..]);
            // SAFETY: `owner` is frozen and holds the buffer, and the array keeps `owner` alive.
            let array = unsafe { PyArray1::borrow_from_array(&view, owner.clone().into_any()) };
            array.readwrite().make_nonwriteable();
            Ok(array.into_any())
        }
        _ => owner.get().copy_values::<A, _>(owner.py(), null_value, |value| value),
    }
}

/// Appends `offset` plus each key of a dictionary chunk, or `NULL_CODE` for a null key.
fn append_dictionary_keys(chunk: &dyn Array, offset: usize, codes: &mut Vec<i32>) -> Result<()> {
    let length = chunk.as_any_dictionary().values().len();
    let mut is_valid = true;
    let mut encode_key = |key: Option<usize>| {
        is_valid &= key.is_none_or(|key| key < length);
        key.map_or(NULL_CODE, |key| offset.wrapping_add(key) as i32)
    };
    downcast_dictionary_array! {
        chunk => codes.extend(chunk.keys_iter().map(&mut encode_key)),
        other => return Err(Error::Invalid(format!("a dictionary has the invalid type {other}"))),
    }
    check_argument!(is_valid, "a dictionary of length {length} has an index out of range")
}

#[allow(unsafe_code)]
fn import_stream(capsule: &Bound<PyCapsule>) -> PyResult<ArrowColumn> {
    let (py, stream) = (capsule.py(), capsule.pointer_checked(Some(c"arrow_array_stream"))?);
    // SAFETY: a capsule of this name holds a valid `ArrowArrayStream`, and is alive here.
    // `from_raw` moves the stream out and marks it released, as the protocol requires.
    let reader = unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) };
    let mut reader = reader.map_err(convert_schema_error)?;
    let field = reader.field().clone();
    // A table may be a running query whose worker threads need the GIL.
    let is_table = matches!(field.data_type(), DataType::Struct(_));
    let mut chunks = Vec::new();
    while let Some(chunk) = if is_table { py.detach(|| reader.next()) } else { reader.next() } {
        py.check_signals()?;
        chunks.push(chunk.map_err(convert_read_error)?);
    }
    Ok(ArrowColumn { field, chunks })
}

#[allow(unsafe_code)]
fn import_array(schema: &Bound<PyCapsule>, array: &Bound<PyCapsule>) -> PyResult<ArrowColumn> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: a capsule of this name holds a valid `ArrowSchema`, and is alive here.
    let field = Field::try_from(unsafe { schema.as_ref() }).map_err(convert_schema_error)?;
    // SAFETY: a capsule of this name holds a valid `ArrowArray` of that schema. `from_raw` moves
    // the array out and marks it released, as the protocol requires.
    let data = unsafe {
        from_ffi_and_data_type(FFI_ArrowArray::from_raw(array.as_ptr()), field.data_type().clone())
    };
    let chunks = vec![make_array(data.map_err(convert_read_error)?)];
    Ok(ArrowColumn { field: Arc::new(field), chunks })
}

fn convert_schema_error(error: ArrowError) -> PyErr {
    PyTypeError::new_err(format!("the Arrow schema of the input is not supported: {error}"))
}

fn convert_read_error(error: ArrowError) -> PyErr {
    PyValueError::new_err(format!("the Arrow data of the input could not be read: {error}"))
}
