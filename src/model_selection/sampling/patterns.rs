//! Finds the rows with equal feature values. Such a combination of values is a *pattern*.
//!
//! A pattern's hash depends only on the ranks of its values, so the folds are invariant to the row
//! order, to monotonic transforms of a feature, and to rows of zero weight.

use crate::data::{Dataset, FeatureKind};
use crate::error::Result;
use crate::index::packed_row::{get_row_index, has_equal_values, split_off_missing};
use crate::index::{ColumnData, ColumnEncoding, ColumnIndex, SparseEntries, with_bin_type};
use crate::util::context::ExecutionContext;
use crate::util::memory;

/// A continuous feature with at most this many values is treated as discrete.
const MAX_DISCRETE_VALUES: usize = 32;
/// The number of items that are sorted between two checks for cancellation.
const SORT_CHUNK_SIZE: usize = 1 << 18;

pub struct Patterns {
    /// The rows of positive weight, sorted by hash and then by target.
    pub rows: Vec<u32>,
    /// By row.
    pub hashes: Vec<u64>,
}

impl Patterns {
    pub fn new(data: &Dataset, index: &ColumnIndex, context: &ExecutionContext) -> Result<Self> {
        let mut rows = memory::collect_vec(0..data.get_row_count() as u32)?;
        rows.retain(|&row| data.get_weight(row as usize) > 0.0);
        let mut hashes: Vec<u64> = memory::allocate_zeroed(data.get_row_count())?;
        // A hash is a sum over the features, so a sparse column changes only its stored entries.
        let mut offset = 0_u64;
        visit_ranks(data, index, context, |feature, column| {
            let hash_rank = |rank: u32| mix_bits((feature as u64) << 32 | u64::from(rank));
            let default_hash = hash_rank(column.default_rank);
            offset = offset.wrapping_add(default_hash);
            for &(row, rank) in &column.entries {
                let hash = &mut hashes[row as usize];
                *hash = hash.wrapping_add(hash_rank(rank).wrapping_sub(default_hash));
            }
            Ok(())
        })?;
        hashes.iter_mut().for_each(|hash| *hash = mix_bits(hash.wrapping_add(offset)));
        sort_rows(&mut rows, |row| data.target.get_value(row), context)?;
        sort_by_bits(&mut rows, |row| hashes[row], context)?;
        Ok(Self { rows, hashes })
    }

    /// The rows of each pattern.
    pub fn iter_patterns(&self) -> impl Iterator<Item = &[u32]> + Clone {
        self.rows.chunk_by(|&a, &b| self.hashes[a as usize] == self.hashes[b as usize])
    }

    /// A random number from 0 to 1 that all rows of a pattern share.
    pub fn draw_uniform(&self, row: usize, seed: u64) -> f64 {
        f64::from((mix_bits(self.hashes[row] ^ mix_bits(seed)) >> 32) as u32) / f64::from(u32::MAX)
    }

    /// The number of times that each pattern would occur by chance, if the features were
    /// independent. `get_count(row)` is the number of times that a row is listed.
    pub fn compute_expected_counts(
        &self,
        data: &Dataset,
        index: &ColumnIndex,
        get_count: impl Fn(u32) -> f64,
        context: &ExecutionContext,
    ) -> Result<Vec<f64>> {
        // A pattern's count and log-probability are stored at its first row.
        let mut patterns: Vec<[f64; 2]> = memory::allocate_zeroed(self.hashes.len())?;
        for rows in self.iter_patterns() {
            patterns[rows[0] as usize][0] = rows.iter().map(|&row| get_count(row)).sum();
        }
        let total: f64 = patterns.iter().map(|pattern| pattern[0]).sum();
        let mut offset = total.ln();
        visit_ranks(data, index, context, |feature, column| {
            let mut marginals: Vec<f64> = memory::allocate_zeroed(column.rank_count.max(1))?;
            for &(row, rank) in &column.entries {
                marginals[rank as usize] += patterns[row as usize][0];
            }
            marginals[column.default_rank as usize] += total - marginals.iter().sum::<f64>();
            let logs = memory::collect_vec(marginals.iter().map(|count| (count / total).ln()))?;
            let default_log = logs[column.default_rank as usize];
            offset += default_log;
            let is_discrete = column.rank_count <= MAX_DISCRETE_VALUES
                || data.columns[feature].kind != FeatureKind::Continuous;
            for &(row, rank) in &column.entries {
                let [count, log_probability] = &mut patterns[row as usize];
                // A continuous value is likely to recur only if other patterns have it too.
                let is_unique = !is_discrete && 2.0 * *count > marginals[rank as usize];
                *log_probability +=
                    if is_unique { f64::NEG_INFINITY } else { logs[rank as usize] - default_log };
            }
            Ok(())
        })?;
        let mut expected_counts = memory::allocate_capacity(self.rows.len())?;
        expected_counts.extend(
            self.iter_patterns().map(|rows| (patterns[rows[0] as usize][1] + offset).exp()),
        );
        Ok(expected_counts)
    }
}

/// The SplitMix64 step.
fn mix_bits(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// The dense ranks of one feature's values, among the rows of positive weight. Missing is last.
#[derive(Default)]
struct ColumnRanks {
    /// Pairs of a row and its rank.
    entries: Vec<(u32, u32)>,
    /// The rank of the rows without an entry.
    default_rank: u32,
    rank_count: usize,
}

/// Calls `visit(feature, ranks)` for each feature.
fn visit_ranks(
    data: &Dataset,
    index: &ColumnIndex,
    context: &ExecutionContext,
    mut visit: impl FnMut(usize, &ColumnRanks) -> Result<()>,
) -> Result<()> {
    let row_count = (0..data.get_row_count()).filter(|&row| data.get_weight(row) > 0.0).count();
    let mut column = ColumnRanks {
        entries: memory::allocate_capacity(data.get_row_count())?,
        ..ColumnRanks::default()
    };
    for feature in 0..index.features.len() {
        context.check_cancelled()?;
        column.entries.clear();
        let default_rank = read_ranks(index, feature, &mut column.entries, context)?;
        if row_count < data.get_row_count() {
            column.entries.retain(|entry| data.get_weight(entry.0 as usize) > 0.0);
        }
        // Renumber the ranks, without those that no row has.
        let max_rank = column.entries.iter().fold(default_rank, |max, entry| max.max(entry.1));
        let mut new_ranks: Vec<u32> = memory::allocate_zeroed(max_rank as usize + 1)?;
        column.entries.iter().for_each(|entry| new_ranks[entry.1 as usize] = 1);
        let has_default = column.entries.len() < row_count;
        new_ranks[default_rank as usize] |= u32::from(has_default);
        let mut rank_count = 0;
        new_ranks.iter_mut().for_each(|rank| rank_count += std::mem::replace(rank, rank_count));
        column.entries.iter_mut().for_each(|entry| entry.1 = new_ranks[entry.1 as usize]);
        column.default_rank = if has_default { new_ranks[default_rank as usize] } else { 0 };
        column.rank_count = rank_count as usize;
        visit(feature, &column)?;
    }
    Ok(())
}

/// Appends pairs of a row and its rank to `entries`, and returns the rank of any other row.
fn read_ranks(
    index: &ColumnIndex,
    feature: usize,
    entries: &mut Vec<(u32, u32)>,
    context: &ExecutionContext,
) -> Result<u32> {
    let info = &index.features[feature];
    if let ColumnEncoding::Sparse(keys) = &info.encoding {
        let zero_rank = keys.values.partition_point(|&value| value < 0.0) as u32;
        let SparseEntries { rows, keys: entry_keys } = &index.entries;
        entries.extend(keys.find_range(entry_keys, 0).map(|position| {
            let rank = entry_keys[position] - keys.first_key;
            (get_row_index(rows[position]) as u32, rank + u32::from(rank >= zero_rank))
        }));
        return Ok(zero_rank);
    }
    if matches!(info.encoding, ColumnEncoding::OnDemand) {
        let get_value = |row: usize| info.column.values.get_value(row) + 0.0;
        let get_key = |row| if get_value(row).is_nan() { f64::NAN.abs() } else { get_value(row) };
        let mut rows = memory::collect_vec(0..index.rows.len() as u32)?;
        sort_rows(&mut rows, get_key, context)?;
        let ties =
            rows.chunk_by(|&a, &b| get_key(a as usize).total_cmp(&get_key(b as usize)).is_eq());
        entries.extend(
            (0..).zip(ties).flat_map(|(rank, rows)| rows.iter().map(move |&row| (row, rank))),
        );
        return Ok(0);
    }
    match &index.columns[feature] {
        ColumnData::U32(sorted_rows) if info.is_presorted() => {
            let (present, missing) = split_off_missing(sorted_rows);
            let ties = present.chunk_by(|&a, &b| has_equal_values(&info.column.values, a, b));
            for (rank, rows) in (0..).zip(ties.chain([missing])) {
                entries.extend(rows.iter().map(|&row| (get_row_index(row) as u32, rank)));
            }
        }
        column => with_bin_type!(column, bins => {
            entries.extend((0..).zip(bins.iter().map(|&bin| u64::from(bin) as u32)));
        }),
    }
    Ok(0)
}

/// A stable sort of indices by a numeric key, which checks for cancellation.
pub fn sort_rows(
    rows: &mut [u32],
    get_key: impl Fn(usize) -> f64,
    context: &ExecutionContext,
) -> Result<()> {
    let get_bits = |row| {
        let bits = (get_key(row) + 0.0).to_bits();
        bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
    };
    sort_by_bits(rows, get_bits, context)
}

fn sort_by_bits(
    rows: &mut [u32],
    get_key: impl Fn(usize) -> u64,
    context: &ExecutionContext,
) -> Result<()> {
    let mut items: Vec<u128> = memory::allocate_capacity(rows.len())?;
    for (position, &row) in rows.iter().enumerate() {
        if position % SORT_CHUNK_SIZE == 0 {
            context.check_cancelled()?;
        }
        let tie_breaker = (position as u128) << 32 | u128::from(row);
        items.push(u128::from(get_key(row as usize)) << 64 | tie_breaker);
    }
    let mut unsorted = vec![&mut items[..]];
    while let Some(items) = unsorted.pop() {
        context.check_cancelled()?;
        if items.len() <= SORT_CHUNK_SIZE {
            items.sort_unstable();
        } else {
            let (low, _, high) = items.select_nth_unstable(items.len() / 2);
            unsorted.extend([low, high]);
        }
    }
    rows.iter_mut().zip(items).for_each(|(row, item)| *row = item as u32);
    Ok(())
}
