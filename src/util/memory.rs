//! Fallible allocation for buffers whose size depends on the input. Failure is an error, not an abort.

use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result};

pub fn allocate_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let vector = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)?;
    Ok(advise_huge_pages(vector))
}

pub fn allocate_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(capacity)?;
    Ok(advise_huge_pages(vector))
}

/// On Linux, requests huge pages for a large buffer, as NumPy does, to avoid most page faults.
#[allow(unsafe_code)]
fn advise_huge_pages<T>(vector: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = vector.as_ptr().cast::<u8>();
        let (offset, bytes) = (start.align_offset(HUGE_PAGE), vector.capacity() * size_of::<T>());
        if bytes >= 2 * HUGE_PAGE {
            // SAFETY: the range is within the allocation, and this advice changes no contents.
            unsafe {
                libc::madvise(
                    start.add(offset).cast_mut().cast(),
                    bytes - offset,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
    }
    vector
}

pub fn collect_vec<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = allocate_capacity(items.len())?;
    vector.extend(items);
    Ok(vector)
}

/// Collects `items` up to the first error.
pub fn collect_results<T>(items: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut vector = allocate_capacity(items.len())?;
    for item in items {
        vector.push(item?);
    }
    Ok(vector)
}

/// The first `len` elements of `vector`, which is extended if it has fewer.
#[inline(always)]
pub fn grow_vec<T: Copy + Default>(vector: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if vector.len() < len {
        vector.try_reserve(len - vector.len())?;
        vector.resize(len, T::default());
    }
    Ok(&mut vector[..len])
}

/// Scratch memory for any `Pod` type, reused across nodes.
#[derive(Default)]
pub struct Buffer(Vec<u64>);

impl Buffer {
    /// A slice of `len` values. It contains zeros, or the bytes that the previous caller wrote.
    #[inline]
    pub fn get_slice<T: Pod>(&mut self, len: usize) -> Result<&mut [T]> {
        let bytes = len * size_of::<T>();
        if self.0.len() * 8 < bytes {
            self.reallocate_zeroed(bytes)?;
        }
        Ok(bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<u64, u8>(&mut self.0)[..bytes]))
    }

    #[cold]
    fn reallocate_zeroed(&mut self, bytes: usize) -> Result<()> {
        self.0 = Vec::new();
        self.0 = allocate_zeroed(bytes.div_ceil(8))?;
        Ok(())
    }
}

/// A pool of scratch objects. It holds as many as were ever in use at the same time.
#[derive(Default)]
pub struct ObjectPool<T>(Mutex<Vec<T>>);

impl<T: Default> ObjectPool<T> {
    /// If `function` fails, its object is dropped, since the object's invariants may not hold.
    pub fn with_object<R>(&self, function: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut object = self.0.lock().unwrap().pop().unwrap_or_default();
        let result = function(&mut object)?;
        self.0.lock().unwrap().push(object);
        Ok(result)
    }
}
