//! The element types that traversal reads in place, and unchecked access to their columns.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use ndarray::ArrayView1;

use crate::data::{ToF64, Values};
use crate::util::float::MANTISSA_OFFSET;

pub trait Element: ToF64 + Pod + Default + PartialOrd + Sync {
    /// The view in `values`, if it has this type.
    fn get_view<'a>(values: &Values<'a>) -> Option<ArrayView1<'a, Self>>;

    /// The greatest value of this type that is at most `threshold`, if there is one.
    fn round_down(threshold: f64) -> Option<Self>;

    /// A category code's bit in a `u32` mask. Bit 31 stands for all higher codes.
    fn to_bit_index(self) -> u32;

    #[inline(always)]
    fn is_missing(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! impl_element {
    ($round_down:expr, $to_bit_index:expr; $($variant:ident($element:ty)),*) => {$(
        impl Element for $element {
            fn get_view<'a>(values: &Values<'a>) -> Option<ArrayView1<'a, Self>> {
                if let Values::$variant(view) = values { Some(*view) } else { None }
            }

            #[inline(always)]
            fn round_down(threshold: f64) -> Option<Self> {
                $round_down(threshold)
            }

            #[inline(always)]
            fn to_bit_index(self) -> u32 {
                $to_bit_index(self)
            }
        }
    )*};
}

impl_element!(Some, convert_to_bit_index; F64(f64));
impl_element!(
    |t: f64| Some(if f64::from(t as f32) > t { (t as f32).next_down() } else { t as f32 }),
    |code: f32| convert_to_bit_index(code.into());
    F32(f32)
);
impl_element!(
    |t: f64| (t >= Self::MIN.to_f64()).then(|| t.floor() as Self),
    |code: Self| i128::from(code).clamp(0, 31) as u32;
    I64(i64), I32(i32), I16(i16), I8(i8), U64(u64), U32(u32), U16(u16), U8(u8)
);

/// `(code as u32).min(31)`, in a form that vectorizes.
#[inline(always)]
fn convert_to_bit_index(code: f64) -> u32 {
    (code.clamp(0.0, 31.0).floor() + MANTISSA_OFFSET).to_bits() as u32 % 32
}

/// A column that is read without bounds checks.
pub struct StridedColumn<'a, T> {
    first: *const T,
    /// In bytes.
    stride: isize,
    view: PhantomData<ArrayView1<'a, T>>,
}

impl<'a, T: Copy> StridedColumn<'a, T> {
    /// The `rows` of `view`, renumbered from 0.
    pub fn new(view: ArrayView1<'a, T>, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= view.len());
        let stride = view.strides()[0] * size_of::<T>() as isize;
        let first = view.as_ptr().wrapping_byte_offset(rows.start as isize * stride);
        Self { first, stride, view: PhantomData }
    }

    pub fn is_contiguous(&self) -> bool {
        self.stride == size_of::<T>() as isize
    }

    #[inline(always)]
    pub fn get_pointer(&self, row: usize) -> *const T {
        self.first.wrapping_byte_offset(row as isize * self.stride)
    }
}

/// Starts loading the cache line at `pointer`, which may be invalid.
#[allow(unsafe_code, unused_variables)]
#[inline(always)]
pub fn prefetch_line<T>(pointer: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(pointer.cast());
    }
}
