//! The integer types of a bin index, their SIMD vectors, and column storage of any of those types.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::packed_row::PackedRow;

pub trait BinType: Pod + Ord + Send + Sync {
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
    fn from_u32(bin: u32) -> Self;
    fn to_index(self) -> usize;
    /// Compares one vector of `bins` with `value`, and returns one bit for each lane.
    fn compare_lanes<S: Simd>(simd: S, bins: &[Self], value: Self) -> u64;
}

macro_rules! impl_bin_type {
    ($($bin:ty: $vector:ident),*) => {$(
        impl BinType for $bin {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn from_u32(bin: u32) -> Self {
                bin as Self
            }

            #[inline(always)]
            fn to_index(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn compare_lanes<S: Simd>(simd: S, bins: &[Self], value: Self) -> u64 {
                S::$vector::from_slice(simd, bins).simd_eq(value).to_bitmask()
            }
        }
    )*};
}
impl_bin_type!(u8: u8s, u16: u16s, u32: u32s);

/// The mask whose bit `i` is `bins[i] == value`.
#[inline(always)]
pub fn compute_equality_mask<S: Simd, T: BinType>(simd: S, bins: &[T; 64], value: T) -> u64 {
    let lanes = T::Vector::<S>::LEN;
    let mut mask = 0;
    for start in (0..64).step_by(lanes) {
        mask |= T::compare_lanes(simd, &bins[start..start + lanes], value) << start;
    }
    mask
}

/// A column in the narrowest integer type that holds its bins. A presorted column is `U32`.
pub enum ColumnData<A, B, C> {
    U8(A),
    U16(B),
    U32(C),
}
pub type OwnedColumn = ColumnData<Vec<u8>, Vec<u16>, Vec<u32>>;
pub type ColumnSlice<'a> = ColumnData<&'a mut [u8], &'a mut [u16], &'a mut [u32]>;

/// Evaluates `$body` with `$name` bound to the storage of a `ColumnData`. With `map`, the result is
/// wrapped in the same variant.
macro_rules! with_bin_type {
    (map $column:expr, $name:ident => $body:expr) => {
        match $column {
            $crate::index::ColumnData::U8($name) => $crate::index::ColumnData::U8($body),
            $crate::index::ColumnData::U16($name) => $crate::index::ColumnData::U16($body),
            $crate::index::ColumnData::U32($name) => $crate::index::ColumnData::U32($body),
        }
    };
    ($column:expr, $name:ident => $body:expr) => {
        match $column {
            $crate::index::ColumnData::U8($name) => $body,
            $crate::index::ColumnData::U16($name) => $body,
            $crate::index::ColumnData::U32($name) => $body,
        }
    };
}
pub(crate) use with_bin_type;

impl ColumnSlice<'_> {
    pub fn as_quantized(&self) -> &[u8] {
        match self {
            Self::U8(bins) => bins,
            _ => unreachable!("a quantized column is stored as u8"),
        }
    }

    pub fn as_presorted(&self) -> &[PackedRow] {
        match self {
            Self::U32(rows) => rows,
            _ => unreachable!("a presorted column is stored as u32"),
        }
    }
}
