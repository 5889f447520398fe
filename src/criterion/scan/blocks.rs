//! Branch and bound over fixed-size blocks of a presorted column.

use super::selector::ThresholdSelector;

/// A column with at most this many thresholds is scanned without blocks.
pub const MAX_UNBLOCKED_ROWS: usize = 48;

/// Evaluates `$body` with the constant `$name` as the block size for `$len` rows. Longer columns
/// tolerate looser bounds.
macro_rules! with_block_size {
    ($len:expr, $name:ident => $body:expr) => {
        if $len < 2048 {
            const $name: usize = 16;
            $body
        } else {
            const $name: usize = 64;
            $body
        }
    };
}
pub(crate) use with_block_size;

/// Calls `scan_block(selector, block, start, end)` for each block that could contain the best
/// threshold. `upper_bounds` bounds the gain proxy within each block, and `end_proxies` is the proxy
/// at its end. All are non-negative.
#[inline(always)]
pub fn visit_blocks<const BLOCK: usize>(
    selector: &mut ThresholdSelector,
    upper_bounds: &[f64],
    end_proxies: &[f64],
    compute_min_proxy: impl Fn(&ThresholdSelector) -> f64,
    scan_block: impl Fn(&mut ThresholdSelector, usize, usize, usize),
) {
    // The block with the highest end proxy is scanned first, so that it excludes most others.
    let keys =
        end_proxies.iter().zip(0..).map(|(proxy, block)| proxy.to_bits() >> 32 << 32 | block);
    let seed_block = keys.fold(0, u64::max) as u32 as usize;
    let (threshold_count, mut min_proxy) = (selector.rows.len() - 1, compute_min_proxy(selector));
    let (mut batch_start, mut batch_mask, mut next_start) = (seed_block, 1u64, 0);
    loop {
        while batch_mask != 0 {
            let block = batch_start + batch_mask.trailing_zeros() as usize;
            batch_mask &= batch_mask - 1;
            let (start, end) = (block * BLOCK, threshold_count.min((block + 1) * BLOCK));
            if upper_bounds[block] >= min_proxy
                && (block != seed_block || next_start == 0)
                && !selector.has_equal_values(start, end)
            {
                scan_block(selector, block, start, end);
                min_proxy = compute_min_proxy(selector);
            }
        }
        if next_start >= upper_bounds.len() {
            return;
        }
        let batch = upper_bounds[next_start..].iter().take(64).zip(0..);
        batch_mask = batch
            .fold(0, |mask, (&bound, bit): (_, u64)| mask | u64::from(bound >= min_proxy) << bit);
        (batch_start, next_start) = (next_start, next_start + 64);
    }
}
