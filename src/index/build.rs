//! Reads the caller's table once, and chooses an encoding for each column.

use fearless_simd::dispatch;

use super::bin_type::{ColumnData, OwnedColumn};
use super::binning::{BinEncoder, convert_to_bytes};
use super::packed_row::PackedRow;
use super::presort::{SortKeys, ValueSorter};
use super::quantize::Quantizer;
use super::sparse::{NonzeroReader, SparseEntries, SparseKeys};
use super::{ColumnEncoding, ColumnIndex, FeatureInfo};
use crate::data::{Column, FeatureKind, Values};
use crate::error::Result;
use crate::kernel::KernelConfig;
use crate::util::context::ExecutionContext;
use crate::util::memory::{self, ObjectPool};

/// Columns are read in tiles, so that a row-major table passes through the cache once.
const TILE_ROWS: usize = 256;
const TILE_COLUMNS: usize = 64;
const MIN_TILE_VALUES: usize = 1 << 14;
/// The number of rows from which the density of a dense column is estimated.
const DENSITY_SAMPLE_SIZE: usize = 128;

/// How the index will be used. This affects only the choice of encodings.
#[derive(Clone, Copy, Default)]
pub struct IndexUsage {
    /// The expected size of a histogram bin.
    pub slots_per_bin: usize,
    /// One tree is built, whose nodes search too few columns to repay an index.
    pub reads_on_demand: bool,
    /// One tree is built, whose search supports `ColumnEncoding::Quantized`.
    pub allows_quantization: bool,
}

#[expect(clippy::large_enum_variant, reason = "a box would be an infallible allocation")]
enum ColumnReader {
    Binned(BinEncoder),
    Presorted(SortKeys),
    Sparse(NonzeroReader),
    Quantized(Quantizer, Vec<u8>),
    OnDemand,
}

/// Indexes `columns`. `rows` has every row, in table order.
pub fn build_column_index<'a>(
    columns: &[Column<'a>],
    rows: Vec<PackedRow>,
    usage: IndexUsage,
    config: &KernelConfig,
    context: &ExecutionContext,
) -> Result<ColumnIndex<'a>> {
    let thread_count = context.get_thread_count();
    // Contiguous columns share no cache lines, and narrower tiles balance the threads' work.
    let is_contiguous = columns.iter().all(|column| column.values.is_contiguous());
    let max_width = if is_contiguous { MIN_TILE_VALUES.div_ceil(rows.len()) } else { TILE_COLUMNS };
    let tile_count =
        columns.len().div_ceil(max_width.min(TILE_COLUMNS)).next_multiple_of(thread_count);
    let tile_width = columns.len().div_ceil(tile_count.max(1)).max(1);
    let indexer = ColumnIndexer { rows: &rows, usage, config, context };
    let sorters = ObjectPool::default();
    let tiles = context.map_items(columns.chunks(tile_width), |tile| {
        let readers = indexer.read_tile(tile)?.into_iter().zip(tile);
        // With few tiles, their columns are sorted in parallel too.
        if tile_count < 8 * thread_count && rows.len() > TILE_ROWS {
            return context.map_items(readers, |(reader, column)| {
                sorters.with_object(|sorter| indexer.finish_column(reader, column, sorter))
            });
        }
        sorters.with_object(|sorter| {
            memory::collect_results(
                readers.map(|(reader, column)| indexer.finish_column(reader, column, sorter)),
            )
        })
    })?;
    let mut index = ColumnIndex {
        features: memory::allocate_capacity(columns.len())?,
        columns: memory::allocate_capacity(columns.len())?,
        rows,
        entries: SparseEntries::default(),
    };
    let mut key_count = 0;
    for ((mut encoding, data, entries), &column) in tiles.into_iter().flatten().zip(columns) {
        if let ColumnEncoding::Sparse(keys) = &mut encoding {
            index.entries.append_column(&entries, key_count)?;
            keys.first_key = key_count as u32;
            key_count += keys.values.len();
        }
        index.features.push(FeatureInfo { column, encoding });
        index.columns.push(data);
    }
    Ok(index)
}

struct ColumnIndexer<'a> {
    rows: &'a [PackedRow],
    usage: IndexUsage,
    config: &'a KernelConfig,
    context: &'a ExecutionContext<'a>,
}

impl ColumnIndexer<'_> {
    /// A histogram is faster than a presorted column while rows far outnumber distinct values. That
    /// can hold for many values too, as in a column that is mostly one value.
    fn compute_max_bin_count(&self, kind: FeatureKind, read_row_count: usize) -> usize {
        if kind != FeatureKind::Continuous {
            return usize::MAX;
        }
        self.config.max_bin_count.unwrap_or_else(|| {
            let row_count = self.rows.len();
            let limit = (row_count / 32).min(4096).max((read_row_count / 16).min(u16::MAX.into()));
            // A column whose first rows hardly repeat a value is unlikely to stay within that limit.
            let limit =
                if read_row_count == 2 * TILE_ROWS { limit.min(read_row_count - 4) } else { limit };
            limit.min(row_count / self.usage.slots_per_bin.max(1)).max(16)
        })
    }

    /// For a table of one tile, whose failed binning would take as long as its sort: whether the first
    /// values are distinct, and not bytes.
    fn has_many_values(&self, kind: FeatureKind, block: &[f64]) -> bool {
        self.rows.len() <= TILE_ROWS
            && kind == FeatureKind::Continuous
            && self.config.max_bin_count.is_none()
            && block.first_chunk::<8>().is_some_and(|first| {
                let is_repeated = |index: usize| first[..index].contains(&first[index]);
                convert_to_bytes(first).is_none() && !(1..first.len()).any(is_repeated)
            })
    }

    /// Whether storing only the non-zero values of a column is the fastest encoding.
    fn is_mostly_zero(&self, values: &Values) -> bool {
        let (row_count, max_density) = (self.rows.len(), self.config.max_sparse_density);
        if let Values::Sparse(column) = values {
            // Any other encoding has at most a constant multiple of the column's stored size.
            return column.get_entry_count() as f64 <= max_density.max(0.125) * row_count as f64;
        }
        if max_density >= 1.0
            || row_count < DENSITY_SAMPLE_SIZE
            || self.config.max_bin_count.is_some()
        {
            return max_density >= 1.0;
        }
        let sample = (0..DENSITY_SAMPLE_SIZE).map(|index| index * row_count / DENSITY_SAMPLE_SIZE);
        let nonzeros = sample.map(|row| values.get_value(row)).filter(|&value| value != 0.0);
        // Small integers are binned in one byte, which is faster at all but the lowest densities.
        let mut costs =
            nonzeros.map(|value| if f64::from(value as u8) == value { 4.0 } else { 1.0 });
        let max_cost = max_density * DENSITY_SAMPLE_SIZE as f64;
        costs.try_fold(0.0, |sum, cost| Some(sum + cost).filter(|&sum| sum <= max_cost)).is_some()
    }

    fn create_reader(&self, column: &Column) -> Result<ColumnReader> {
        Ok(if self.usage.reads_on_demand {
            ColumnReader::OnDemand
        } else if self.is_mostly_zero(&column.values) {
            ColumnReader::Sparse(NonzeroReader::from_sparse(&column.values)?.unwrap_or_default())
        } else {
            ColumnReader::Binned(BinEncoder::new(self.rows.len())?)
        })
    }

    fn create_many_value_reader(&self, column: &Column) -> Result<ColumnReader> {
        if self.usage.allows_quantization
            && let Some(quantizer) = Quantizer::from_sample(&column.values)
        {
            return Ok(ColumnReader::Quantized(
                quantizer,
                memory::allocate_capacity(self.rows.len())?,
            ));
        }
        Ok(ColumnReader::Presorted(SortKeys::new(self.rows.len())?))
    }

    /// A column is binned until it has too many distinct values, and is then read again as keys.
    fn read_tile(&self, columns: &[Column]) -> Result<Vec<ColumnReader>> {
        let (row_count, simd) = (self.rows.len(), self.config.simd);
        let readers = columns.iter().map(|column| self.create_reader(column));
        let mut readers = memory::collect_results(readers)?;
        let mut unread = memory::collect_vec(columns.iter().zip(&mut readers))?;
        unread.retain(|(column, reader)| match reader {
            ColumnReader::Sparse(_) => !matches!(column.values, Values::Sparse(_)),
            reader => !matches!(reader, ColumnReader::OnDemand),
        });
        let (mut block, mut bins) = ([0.0; TILE_ROWS], [0; TILE_ROWS]);
        for start in (0..if unread.is_empty() { 0 } else { row_count }).step_by(TILE_ROWS) {
            let end = row_count.min(start + TILE_ROWS);
            if start % (TILE_ROWS << 6) == 0 {
                self.context.check_cancelled()?;
            }
            for (column, reader) in &mut unread {
                if let ColumnReader::Sparse(nonzeros) = reader {
                    column.values.read_block(start, &mut block[..end - start]);
                    dispatch!(simd, _ => nonzeros.append_block(start, &block[..end - start]))?;
                } else if let ColumnReader::Binned(encoder) = reader {
                    let block = &mut block[..end - start];
                    column.values.read_block(start, block);
                    let max_bin_count = self.compute_max_bin_count(column.kind, end);
                    if self.has_many_values(column.kind, block)
                        || !encoder.encode_block(block, &mut bins, max_bin_count, simd)?
                    {
                        **reader = self.create_many_value_reader(column)?;
                    }
                }
                while let ColumnReader::Quantized(quantizer, ranges) = reader
                    && ranges.len() < end
                {
                    let block = &mut block[..TILE_ROWS.min(end - ranges.len())];
                    column.values.read_block(ranges.len(), block);
                    dispatch!(simd, _ => quantizer.append_bins(block, &mut bins, ranges));
                }
                while let ColumnReader::Presorted(keys) = reader
                    && keys.len() < end
                {
                    let block = &mut block[..TILE_ROWS.min(end - keys.len())];
                    column.values.read_block(keys.len(), block);
                    dispatch!(simd, _ => keys.append_block(block));
                }
            }
        }
        Ok(readers)
    }

    /// The encoding, the column's own storage, and its sparse entries with keys from 0.
    fn finish_column(
        &self,
        reader: ColumnReader,
        column: &Column,
        sorter: &mut ValueSorter,
    ) -> Result<(ColumnEncoding, OwnedColumn, SparseEntries<Vec<u32>>)> {
        let (mut data, mut entries) = (ColumnData::U8(Vec::new()), SparseEntries::default());
        let encoding = match reader {
            ColumnReader::Binned(encoder) => {
                let bin_values;
                (bin_values, data) = encoder.into_sorted_bins()?;
                ColumnEncoding::Binned { bin_values }
            }
            ColumnReader::Presorted(keys) => {
                let (rows, distinct_count) =
                    keys.sort_rows(self.rows, &column.values, sorter, self.context)?;
                data = ColumnData::U32(rows);
                ColumnEncoding::Presorted { distinct_count }
            }
            ColumnReader::Sparse(nonzeros) => {
                let values;
                (values, entries) = nonzeros.sort_entries(self.rows, sorter, self.context)?;
                ColumnEncoding::Sparse(SparseKeys { first_key: 0, values })
            }
            ColumnReader::Quantized(quantizer, bins) => {
                data = ColumnData::U8(bins);
                ColumnEncoding::Quantized(quantizer)
            }
            ColumnReader::OnDemand => ColumnEncoding::OnDemand,
        };
        Ok((encoding, data, entries))
    }
}
