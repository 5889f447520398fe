//! A borrowed column of any numeric type and stride, or sparse.

use ndarray::{ArrayBase, ArrayView1, Ix1, ViewRepr, s};

use super::sparse::SparseColumn;

/// Converts to the least `f64` that is not below the value, which keeps `value <= threshold` exact.
pub trait ToF64: Copy {
    fn to_f64(self) -> f64;
}

macro_rules! impl_to_f64 {
    (exact $($exact:ty),*; rounded $($rounded:ty),*) => {
        $(impl ToF64 for $exact {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        })*
        $(impl ToF64 for $rounded {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                let nearest = self as f64;
                let is_below = nearest.abs() >= 9e15 && (nearest as i128) < self.into();
                if is_below { nearest.next_up() } else { nearest }
            }
        })*
    };
}
impl_to_f64!(exact f64, f32, i32, i16, i8, u32, u16, u8; rounded i64, u64);

macro_rules! define_values {
    ($($variant:ident($element:ty)),*) => {
        /// One column's values, as the caller stores them.
        #[derive(Clone, Copy)]
        pub enum Values<'a> {
            // The `ArrayView1` alias would make the lifetime invariant.
            $($variant(ArrayBase<ViewRepr<&'a $element>, Ix1, $element>),)*
            Sparse(SparseColumn<'a>),
            /// Row `i` is row `rows[i]` of `source`.
            Gathered { source: &'a Values<'a>, rows: &'a [u32] },
        }

        impl Values<'_> {
            pub fn get_row_count(&self) -> usize {
                match self {
                    $(Self::$variant(view) => view.len(),)*
                    Self::Sparse(column) => column.get_row_count(),
                    Self::Gathered { rows, .. } => rows.len(),
                }
            }

            /// Whether consecutive rows are adjacent in memory.
            pub fn is_contiguous(&self) -> bool {
                match self {
                    $(Self::$variant(view) => view.is_standard_layout(),)*
                    Self::Sparse(_) => true,
                    Self::Gathered { source, .. } => source.is_contiguous(),
                }
            }

            #[inline]
            pub fn get_value(&self, row: usize) -> f64 {
                match self {
                    $(Self::$variant(view) => view[row].to_f64(),)*
                    Self::Sparse(column) => column.get_value(row),
                    Self::Gathered { source, rows } => source.get_source_value(rows[row]),
                }
            }

            /// Keeps the recursion out of `get_value`, so that it can be inlined.
            #[inline(never)]
            fn get_source_value(&self, row: u32) -> f64 {
                self.get_value(row as usize)
            }

            /// Fills `output` with the values of the rows from `start`.
            pub fn read_block(&self, start: usize, output: &mut [f64]) {
                match self {
                    $(Self::$variant(view) => convert_view(view.slice(s![start..start + output.len()]), output),)*
                    Self::Sparse(column) => column.read_block(start, output),
                    Self::Gathered { source, rows } => source.gather_values(rows[start..].iter().map(|&row| row as usize), output),
                }
            }

            /// Writes the value of each of `rows` to `output`.
            pub fn gather_values(&self, rows: impl Iterator<Item = usize>, output: &mut [f64]) {
                let slots = output.iter_mut().zip(rows);
                match self {
                    $(Self::$variant(view) => slots.for_each(|(slot, row)| *slot = view[row].to_f64()),)*
                    _ => slots.for_each(|(slot, row)| *slot = self.get_value(row)),
                }
            }
        }

        $(impl<'a> From<ArrayView1<'a, $element>> for Values<'a> {
            fn from(view: ArrayView1<'a, $element>) -> Self {
                Self::$variant(view)
            }
        })*
    };
}
#[rustfmt::skip]
define_values!(F64(f64), F32(f32), I64(i64), I32(i32), I16(i16), I8(i8), U64(u64), U32(u32), U16(u16), U8(u8));

fn convert_view<T: ToF64>(view: ArrayView1<T>, output: &mut [f64]) {
    ndarray::Zip::from(output).and(view).for_each(|slot, value| *slot = value.to_f64());
}

impl<'a> From<&'a [f64]> for Values<'a> {
    fn from(slice: &'a [f64]) -> Self {
        Self::F64(slice.into())
    }
}
