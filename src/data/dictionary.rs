//! Dictionary encoding of byte strings. Codes are assigned in order of first appearance.

use std::collections::HashMap;

use crate::error::Result;
use crate::util::memory;

pub const NULL_CODE: i32 = -1;
const MAX_CACHE_SIZE: usize = 1 << 11;

/// A string of up to 31 bytes, padded with zeros, with its length plus one in the last byte.
type CacheKey = [u64; 4];

/// For each string length, the bits of a key that contain the string.
static KEY_MASKS: [[u8; 32]; 32] = {
    let mut masks = [[0; 32]; 32];
    let mut index = 0;
    while index < 32 * 32 {
        masks[index / 32][index % 32] = if index % 32 < index / 32 { 0xff } else { 0 };
        index += 1;
    }
    masks
};

/// The key of the first `len` bytes. Reading past them avoids a branch on `len`.
#[inline]
fn make_cache_key(bytes: &[u8], len: usize) -> Option<CacheKey> {
    let words: CacheKey = bytemuck::cast(*bytes.first_chunk::<32>()?);
    let mask: CacheKey = bytemuck::cast(*KEY_MASKS.get(len)?);
    let mut key: CacheKey = std::array::from_fn(|word| words[word] & mask[word]);
    key[3] |= u64::from_ne_bytes([0, 0, 0, 0, 0, 0, 0, len as u8 + 1]);
    Some(key)
}

/// Hashes `word` to an index into a cache. `cache_size` must be a power of two.
#[inline]
pub fn compute_cache_index(word: u64, cache_size: usize) -> usize {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    (((product >> 64) as u64 ^ product as u64) >> 40) as usize & (cache_size - 1)
}

pub fn compute_cache_size(row_count: usize) -> usize {
    row_count.min(MAX_CACHE_SIZE).next_power_of_two()
}

pub struct DictionaryEncoder<'a> {
    /// For each row, an index into `values`, or `NULL_CODE`.
    pub codes: Vec<i32>,
    pub values: Vec<&'a [u8]>,
    code_by_value: HashMap<&'a [u8], i32, foldhash::fast::RandomState>,
    /// A direct-mapped cache of short strings, which avoids most lookups in `code_by_value`.
    cache: Vec<(CacheKey, i32)>,
}

impl<'a> DictionaryEncoder<'a> {
    pub fn new(row_count: usize) -> Result<Self> {
        Ok(Self {
            codes: memory::allocate_capacity(row_count)?,
            values: Vec::new(),
            code_by_value: HashMap::default(),
            cache: vec![([0; 4], 0); compute_cache_size(row_count)],
        })
    }

    #[inline(always)]
    pub fn append_null(&mut self) {
        self.codes.push(NULL_CODE);
    }

    /// Appends the string `bytes[..len]`. This is fastest if `bytes` has at least 32 bytes.
    #[inline(always)]
    pub fn append_string(&mut self, bytes: &'a [u8], len: usize) -> Result<()> {
        let code = self.get_cached_code(bytes, len)?;
        self.codes.push(code);
        Ok(())
    }

    #[inline(always)]
    fn get_cached_code(&mut self, bytes: &'a [u8], len: usize) -> Result<i32> {
        let Some(key) = make_cache_key(bytes, len) else {
            return self.get_or_insert_code(&bytes[..len]);
        };
        let [a, b, c, d] = key;
        let hash = a ^ b.rotate_left(19) ^ c.rotate_left(37) ^ d.rotate_left(53);
        let index = compute_cache_index(hash, self.cache.len());
        let ([e, f, g, h], code) = self.cache[index];
        if (a ^ e) | (b ^ f) | (c ^ g) | (d ^ h) == 0 {
            return Ok(code);
        }
        let code = self.get_or_insert_code(&bytes[..len])?;
        self.cache[index] = (key, code);
        Ok(code)
    }

    #[inline(never)]
    fn get_or_insert_code(&mut self, bytes: &'a [u8]) -> Result<i32> {
        if let Some(&code) = self.code_by_value.get(bytes) {
            return Ok(code);
        }
        let code = self.values.len() as i32;
        self.code_by_value.try_reserve(1)?;
        self.values.try_reserve(1)?;
        self.code_by_value.insert(bytes, code);
        self.values.push(bytes);
        Ok(code)
    }
}
