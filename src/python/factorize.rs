//! Factorizes Arrow strings, NumPy strings and object arrays into codes and distinct values.

use std::num::NonZeroUsize;

use arrow_array::cast::AsArray;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait, StringViewArray};
use arrow_schema::DataType;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList};

use super::arrow::ArrowColumn;
use super::pool;
use crate::data::MAX_ROWS;
use crate::data::dictionary::{DictionaryEncoder, compute_cache_index, compute_cache_size};
use crate::error::{Error, Result, check_argument};
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// A code for each row, and the distinct values in order of first appearance.
type Factorization<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyList>);

const ROWS_PER_CANCELLATION_CHECK: usize = 1 << 15;

fn check_row_count(row_count: usize) -> Result<()> {
    check_argument!(
        row_count <= MAX_ROWS,
        "a column has {row_count} rows, and the limit is {MAX_ROWS}; pass fewer rows"
    )
}

/// Factorizes string columns, in parallel. The code of a null is -1.
#[pyfunction]
pub fn factorize_strings<'py>(
    py: Python<'py>,
    columns: Vec<Bound<'py, ArrowColumn>>,
) -> PyResult<Vec<Factorization<'py>>> {
    let columns: Vec<&ArrowColumn> = columns.iter().map(Bound::get).collect();
    let value_count = columns.iter().map(|column| column.get_row_count()).sum();
    let encoders = pool::run_job(py, None, value_count, None, |context: &ExecutionContext| {
        context.map_items(&columns, |column| encode_column(column, context))
    })?;
    let convert = |encoder: DictionaryEncoder| {
        let values = encoder.values.into_iter().map(decode_utf8).collect::<Result<Vec<_>>>()?;
        Ok((encoder.codes.into_pyarray(py), PyList::new(py, values)?))
    };
    encoders.into_iter().map(convert).collect()
}

fn decode_utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| {
        let value = bytes[..bytes.len().min(40)].escape_ascii();
        Error::Invalid(format!("a text column contains b'{value}'; encode it as valid UTF-8"))
    })
}

/// Factorizes the contiguous items of `item_size` bytes each. The values are `bytes` objects.
#[pyfunction]
pub fn factorize_fixed_width<'py>(
    py: Python<'py>,
    bytes: PyReadonlyArray1<'py, u8>,
    item_size: NonZeroUsize,
) -> PyResult<Factorization<'py>> {
    let (bytes, item_size) = (bytes.as_slice()?, item_size.get());
    let row_count = bytes.len() / item_size;
    check_row_count(row_count)?;
    let mut encoder = DictionaryEncoder::new(row_count)?;
    for row in 0..row_count {
        if row % ROWS_PER_CANCELLATION_CHECK == 0 {
            py.check_signals()?;
        }
        encoder.append_string(&bytes[row * item_size..], item_size)?;
    }
    Ok((encoder.codes.into_pyarray(py), PyList::new(py, encoder.values)?))
}

fn encode_column<'a>(
    column: &'a ArrowColumn,
    context: &ExecutionContext,
) -> Result<DictionaryEncoder<'a>> {
    check_row_count(column.get_row_count())?;
    let mut encoder = DictionaryEncoder::new(column.get_row_count())?;
    for chunk in &column.chunks {
        match chunk.data_type() {
            DataType::Utf8 => append_offset_chunk::<i32>(&mut encoder, chunk.as_string(), context),
            DataType::LargeUtf8 => {
                append_offset_chunk::<i64>(&mut encoder, chunk.as_string(), context)
            }
            DataType::Utf8View => append_view_chunk(&mut encoder, chunk.as_string_view(), context),
            other => Err(Error::Invalid(format!("columns has type {other}; pass string columns"))),
        }?;
    }
    Ok(encoder)
}

fn append_offset_chunk<'a, O: OffsetSizeTrait>(
    encoder: &mut DictionaryEncoder<'a>,
    chunk: &'a GenericStringArray<O>,
    context: &ExecutionContext,
) -> Result<()> {
    let (offsets, bytes) = (chunk.value_offsets(), chunk.value_data());
    append_chunk(encoder, chunk, context, |row| {
        let start = offsets[row].as_usize();
        (&bytes[start..], offsets[row + 1].as_usize() - start)
    })
}

fn append_view_chunk<'a>(
    encoder: &mut DictionaryEncoder<'a>,
    chunk: &'a StringViewArray,
    context: &ExecutionContext,
) -> Result<()> {
    let (views, buffers): (&[u128], _) = (chunk.views(), chunk.data_buffers());
    let inline_bytes: &[u8] = bytemuck::cast_slice(views);
    append_chunk(encoder, chunk, context, |row| {
        // A view has the length, and then up to 12 bytes or else a prefix, buffer and offset.
        let [len, _, buffer, offset] = bytemuck::cast::<_, [u32; 4]>(views[row]);
        let bytes = match len {
            ..=12 => &inline_bytes[row * 16 + 4..],
            _ => &buffers[buffer as usize].as_slice()[offset as usize..],
        };
        (bytes, len as usize)
    })
}

/// `get_string` returns the bytes from a row's start to the end of its buffer, and its length.
fn append_chunk<'a>(
    encoder: &mut DictionaryEncoder<'a>,
    chunk: &impl Array,
    context: &ExecutionContext,
    get_string: impl Fn(usize) -> (&'a [u8], usize),
) -> Result<()> {
    let nulls = chunk.nulls().filter(|nulls| nulls.null_count() > 0);
    for start in (0..chunk.len()).step_by(ROWS_PER_CANCELLATION_CHECK) {
        context.check_cancelled()?;
        for row in start..chunk.len().min(start + ROWS_PER_CANCELLATION_CHECK) {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                encoder.append_null();
            } else {
                let (bytes, len) = get_string(row);
                encoder.append_string(bytes, len)?;
            }
        }
    }
    Ok(())
}

/// Factorizes an object array. Equal objects of different types get different codes.
#[pyfunction]
pub fn factorize_objects<'py>(
    py: Python<'py>,
    objects: PyReadonlyArray1<'py, Py<PyAny>>,
) -> PyResult<Factorization<'py>> {
    let objects = objects.as_array();
    check_row_count(objects.len())?;
    let mut codes = memory::allocate_capacity(objects.len())?;
    let mut dictionary = ObjectDictionary {
        values: PyList::empty(py),
        codes_by_type: PyDict::new(py),
        last_type: None,
    };
    // Equal values are often one object, so codes are cached by address. The cache owns its
    // objects, so no address is reused.
    let mut cache: Vec<Option<(Bound<PyAny>, i32)>> = vec![None; compute_cache_size(objects.len())];
    for (row, object) in objects.iter().enumerate() {
        if row % ROWS_PER_CANCELLATION_CHECK == 0 {
            py.check_signals()?;
        }
        let index = compute_cache_index(object.as_ptr() as u64, cache.len());
        codes.push(match &cache[index] {
            Some((cached, code)) if cached.is(object) => *code,
            _ => {
                let object = object.bind(py).clone();
                let code = dictionary.get_or_insert_code(&object)?;
                cache[index] = Some((object, code));
                code
            }
        });
    }
    Ok((codes.into_pyarray(py), dictionary.values))
}

struct ObjectDictionary<'py> {
    values: Bound<'py, PyList>,
    /// For each type, a dict from value to code.
    codes_by_type: Bound<'py, PyDict>,
    /// The most recently used entry of `codes_by_type`.
    last_type: Option<(*mut pyo3::ffi::PyTypeObject, Bound<'py, PyDict>)>,
}

impl<'py> ObjectDictionary<'py> {
    fn get_or_insert_code(&mut self, object: &Bound<'py, PyAny>) -> PyResult<i32> {
        let py = object.py();
        let codes = match &self.last_type {
            Some((type_pointer, codes)) if *type_pointer == object.get_type_ptr() => codes,
            _ => {
                let arguments = (object.get_type(), PyDict::new(py));
                let codes =
                    self.codes_by_type.call_method1(intern!(py, "setdefault"), arguments)?;
                &self.last_type.insert((object.get_type_ptr(), codes.cast_into()?)).1
            }
        };
        // NaN != NaN, so every NaN uses the key None.
        let is_nan = object.cast_exact::<PyFloat>().is_ok_and(|number| number.value().is_nan());
        let key = if is_nan { py.None().into_bound(py) } else { object.clone() };
        if let Some(code) = codes.get_item(&key)? {
            return code.extract();
        }
        let code = self.values.len() as i32;
        codes.set_item(key, code)?;
        self.values.append(object)?;
        Ok(code)
    }
}
