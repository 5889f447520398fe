//! Every split of a node of at most 64 rows, as a mask with one bit for each row.

use fearless_simd::{Level, dispatch};

use crate::criterion::{MASK_INDEX_BITS, MAX_BITSET_ROWS};
use crate::data::{FeatureKind, Values};
use crate::error::Result;
use crate::histogram::list_occupied_bins;
use crate::index::packed_row::{PackedRow, get_row_index, has_equal_values, split_off_missing};
use crate::index::{BinType, ColumnEncoding, FeatureInfo, with_bin_type};
use crate::partition::{Extent, PartitionSlice};
use crate::util::bits::make_low_mask;
use crate::util::memory::Buffer;

/// A feature has fewer than 2^8 masks, so their indices fit `MASK_INDEX_BITS`.
pub const MAX_BITSET_FEATURES: usize = 1 << (MASK_INDEX_BITS - 8);

/// A nominal feature has a mask for each subset, so they fit `PrefixMasks` for this many categories.
pub const MAX_MASKED_CATEGORIES: usize = 6;

#[derive(Clone, Copy)]
pub struct ListedSplit {
    pub left_mask: u64,
    /// The rows of which the split must send some to each side: those with a value, or all for a
    /// missing-indicator split.
    pub domain_mask: u64,
    pub feature: u32,
}

/// The masks are in the order in which they win ties.
#[derive(Default)]
pub struct SplitMasks {
    pub(super) splits: Vec<ListedSplit>,
    first_missing_split: usize,
    bit_indices_by_row: Buffer,
    masks_by_bin: Buffer,
    bin_flags: Buffer,
    occupied_bins: Buffer,
}

/// For each distinct value of a feature, the rows whose value is at most that one.
type PrefixMasks = [u64; MAX_BITSET_ROWS];

impl SplitMasks {
    /// Lists the splits of `selected_features`, for the rows in `range`.
    pub fn list_splits(
        &mut self,
        (features, selected_features): (&[FeatureInfo], &[u32]),
        partition: &PartitionSlice,
        extent: Extent,
        simd: Level,
    ) -> Result<()> {
        let (range, node_entries) = (extent.rows, partition.get_entries(extent.entries));
        let all_rows = make_low_mask(range.len());
        self.splits.clear();
        let (mut prefixes, mut missing_splits) = ([0; MAX_BITSET_ROWS], Vec::new());
        let (mut has_bit_indices, mut entry_cursor) = (false, 0);
        for &feature in selected_features {
            let info = &features[feature as usize];
            let (values, get_column) =
                (&info.column.values, || partition.get_column(feature as usize));
            let value_count = if let Some(bin_values) = info.get_bin_values() {
                with_bin_type!(get_column(), bins => {
                    self.compute_binned_prefixes(&bins[range.clone()], bin_values.len(), &mut prefixes, simd)?
                })
            } else {
                let bit_indices = self.bit_indices_by_row.get_slice(values.get_row_count())?;
                if !std::mem::replace(&mut has_bit_indices, true) {
                    for (bit_index, &row) in (0..).zip(&partition.rows[range.clone()]) {
                        bit_indices[get_row_index(row)] = bit_index;
                    }
                }
                if let ColumnEncoding::Sparse(keys) = &info.encoding {
                    let entry_range = keys.find_range(node_entries.keys, entry_cursor);
                    entry_cursor = entry_range.end;
                    let entries = keys.iter_entries(&node_entries, entry_range);
                    compute_sparse_prefixes(entries, all_rows, bit_indices, &mut prefixes)
                } else {
                    let rows = split_off_missing(&get_column().as_presorted()[range.clone()]).0;
                    compute_presorted_prefixes(rows, values, bit_indices, &mut prefixes)
                }
            };
            let value_count = match info.column.kind {
                FeatureKind::Nominal => convert_to_subsets(&mut prefixes, value_count),
                FeatureKind::Ordinal | FeatureKind::Continuous => value_count,
            };
            let Some((&present, prefixes)) = prefixes[..value_count].split_last() else { continue };
            if prefixes.is_empty() && present == all_rows {
                continue;
            }
            let missing = all_rows & !present;
            if missing == 0 {
                self.append_splits(feature, present, prefixes.iter().copied())?;
            } else {
                let masks = (0..2 * prefixes.len())
                    .map(|index| prefixes[index / 2] | if index % 2 == 0 { 0 } else { missing });
                self.append_splits(feature, present, masks)?;
                missing_splits.push((feature, present));
            }
        }
        self.first_missing_split = self.splits.len();
        for (feature, present) in missing_splits {
            self.append_splits(feature, all_rows, std::iter::once(present))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn append_splits(
        &mut self,
        feature: u32,
        domain_mask: u64,
        left_masks: impl ExactSizeIterator<Item = u64>,
    ) -> Result<()> {
        self.splits.try_reserve(left_masks.len())?;
        self.splits.extend(left_masks.map(|left_mask| ListedSplit {
            left_mask,
            domain_mask,
            feature,
        }));
        Ok(())
    }

    pub fn has_missing_values(&self) -> bool {
        self.first_missing_split < self.splits.len()
    }

    #[inline]
    pub fn is_missing_indicator(&self, index: usize) -> bool {
        index >= self.first_missing_split
    }

    /// The thresholds or subsets of the feature that has the one with this index.
    pub fn get_feature_splits(&self, index: usize) -> &[ListedSplit] {
        let (splits, feature) =
            (&self.splits[..self.first_missing_split], self.splits[index].feature);
        let splits = &splits[splits.partition_point(|split| split.feature < feature)..];
        &splits[..splits.partition_point(|split| split.feature == feature)]
    }

    /// For the threshold with this index, within `row_mask`: the bit index of a row with the nearest
    /// value on each side, and the branch of the missing values if there are any.
    #[inline]
    pub fn describe_threshold(&self, index: usize, row_mask: u64) -> ([u32; 2], Option<u32>) {
        let ListedSplit { left_mask, domain_mask, feature } = self.splits[index];
        let (left, present) = (left_mask & row_mask, domain_mask & row_mask);
        // The nearest masks that split these rows differently differ by the neighboring values.
        let is_own = |split: &&ListedSplit| split.feature == feature;
        let get_other = |split: &ListedSplit| {
            Some(split.left_mask & present).filter(|&mask| mask != left & present)
        };
        let (below, above) =
            (&self.splits[..index], &self.splits[index + 1..self.first_missing_split]);
        let lower = below.iter().rev().take_while(is_own).find_map(get_other).unwrap_or(0);
        let upper = above.iter().take_while(is_own).find_map(get_other).unwrap_or(present);
        let neighbors =
            [(left & present & !lower).trailing_zeros(), (upper & !left).trailing_zeros()];
        (neighbors, (present != row_mask).then_some(u32::from(left & !present == 0)))
    }

    /// Fills `prefixes`, and returns the number of distinct values.
    #[inline(always)]
    fn compute_binned_prefixes<T: BinType>(
        &mut self,
        bins: &[T],
        missing_bin: usize,
        prefixes: &mut PrefixMasks,
        simd: Level,
    ) -> Result<usize> {
        let masks = self.masks_by_bin.get_slice::<u64>(missing_bin + 1)?;
        (0..).zip(bins).for_each(|(bit_index, bin)| masks[bin.to_index()] |= 1 << bit_index);
        masks[missing_bin] = 0;
        let (mut value_count, mut prefix) = (0, 0);
        let mut add_bin = |bin: usize| {
            let mask = std::mem::take(&mut masks[bin]);
            prefix |= mask;
            prefixes[value_count] = prefix;
            value_count += usize::from(mask != 0);
        };
        if missing_bin <= 16 {
            (0..missing_bin).for_each(add_bin);
        } else {
            let flags = self.bin_flags.get_slice((missing_bin + 1).next_multiple_of(64))?;
            let occupied = self.occupied_bins.get_slice(2 * MAX_BITSET_ROWS)?;
            let count = dispatch!(simd, simd => list_occupied_bins(simd, bins, flags, occupied));
            occupied[..count].iter().for_each(|&bin| add_bin(bin as usize));
        }
        Ok(value_count)
    }
}

/// As `compute_binned_prefixes`, for the rows of a presorted column that have a value.
#[inline(always)]
fn compute_presorted_prefixes(
    rows: &[PackedRow],
    values: &Values,
    bit_indices: &[u8],
    prefixes: &mut PrefixMasks,
) -> usize {
    let (mut last, mut prefix) = (0, 0);
    for (position, &row) in rows.iter().enumerate() {
        last += usize::from(position > 0 && !has_equal_values(values, rows[position - 1], row));
        prefix |= 1 << bit_indices[get_row_index(row)];
        prefixes[last % MAX_BITSET_ROWS] = prefix;
    }
    last + usize::from(!rows.is_empty())
}

/// As `compute_binned_prefixes`, for the non-zero `entries` of a sparse column.
#[inline(always)]
fn compute_sparse_prefixes(
    entries: impl Iterator<Item = (f64, PackedRow)> + Clone,
    all_rows: u64,
    bit_indices: &[u8],
    prefixes: &mut PrefixMasks,
) -> usize {
    let masks = entries.map(|(value, row)| (value, 1 << bit_indices[get_row_index(row)]));
    let zeros = (0.0, masks.clone().fold(all_rows, |zeros, entry| zeros & !entry.1));
    let negatives = masks.clone().take_while(|entry| entry.0 < 0.0);
    let groups =
        negatives.chain((zeros.1 != 0).then_some(zeros)).chain(masks.filter(|entry| entry.0 > 0.0));
    let (mut value_count, mut prefix, mut last_value) = (0, 0, f64::NAN);
    groups.for_each(|(value, mask)| {
        value_count += usize::from(value != last_value);
        (prefix, last_value) = (prefix | mask, value);
        prefixes[value_count - 1] = prefix;
    });
    value_count
}

/// Replaces the masks of the first `category_count` prefixes by those of each non-empty subset
/// without the last category, followed by the mask of all categories. Returns their number.
fn convert_to_subsets(masks: &mut PrefixMasks, category_count: usize) -> usize {
    if category_count <= 2 {
        return category_count;
    }
    let prefixes: [u64; MAX_MASKED_CATEGORIES] = std::array::from_fn(|category| masks[category]);
    let mask_count: usize = 1 << (category_count - 1);
    for subset in 1..mask_count {
        let (category, others) = (subset.trailing_zeros() as usize, subset & (subset - 1));
        let category_mask =
            prefixes[category] & !category.checked_sub(1).map_or(0, |lower| prefixes[lower]);
        masks[subset - 1] = category_mask | others.checked_sub(1).map_or(0, |index| masks[index]);
    }
    masks[mask_count - 1] = prefixes[category_count - 1];
    mask_count
}
