//! Assigns observations to folds, stratified by target.

use super::observations::{Observations, split_by_target};
use super::patterns::sort_rows;
use super::row_order::{DependentRows, estimate_design_effect};
use crate::data::Dataset;
use crate::error::{Result, check_argument};
use crate::options::{FoldOptions, FoldRows};
use crate::util::context::ExecutionContext;
use crate::util::memory;

const DEFAULT_FOLD_COUNT: usize = 5;
/// Above this number of equal observations, their fold sizes come from a normal approximation.
const MAX_EXACT_DRAWS: f64 = 256.0;

/// One division of the data, with weights in the units of `Dataset::weights`.
pub struct Fold {
    /// By row. Zero for a row that is not trained on.
    pub training_weights: Vec<f64>,
    /// Pairs of a row and its weight.
    pub held_out: Vec<(u32, f64)>,
}

pub struct Folds<'a> {
    data: &'a Dataset<'a>,
    source: FoldSource<'a>,
    /// Rows that are not copies of each other share a fold, in groups or blocks.
    pub is_grouped: bool,
    /// A feature that counts time, if the rows are dependent along it.
    pub clock: Option<usize>,
    /// The number of observations in a group or block that carry the information of one.
    pub design_effect: f64,
}

enum FoldSource<'a> {
    Explicit(&'a [FoldRows]),
    /// For each repeat, the fold of each row.
    Assignments {
        fold_count: usize,
        fold_ids: Vec<Vec<u32>>,
    },
    /// For each fold of each repeat, the fraction of each row's count that is held out.
    Fractions(Vec<Vec<f64>>),
}

/// Rows that have `observation_count` equal observations, or are one observation together.
struct Unit<'a> {
    rows: &'a [u32],
    observation_count: f64,
}

impl<'a> Folds<'a> {
    /// Draws about `repeat_count` times five folds, unless `options` lists the folds.
    pub fn new(
        data: &'a Dataset<'a>,
        observations: &Observations,
        options: &'a FoldOptions,
        (repeat_count, seed): (usize, u64),
        context: &ExecutionContext,
    ) -> Result<Self> {
        validate_options(data, options)?;
        if !options.explicit_folds.is_empty() {
            let source = FoldSource::Explicit(&options.explicit_folds);
            return Ok(Self { data, source, is_grouped: true, clock: None, design_effect: 1.0 });
        }
        let requested_count = options.fold_count.unwrap_or(DEFAULT_FOLD_COUNT);
        let repeat_count =
            (repeat_count * DEFAULT_FOLD_COUNT / requested_count).clamp(1, repeat_count);
        let mut random = fastrand::Rng::with_seed(seed);
        let dependent_rows = match options.groups {
            None if !is_sorted_by_cell(data, observations) && observations.counts.is_none() => {
                DependentRows::detect_dependence(
                    data,
                    list_original_rows(data, observations)?,
                    &options.time_features,
                    context,
                )?
            }
            _ => None,
        };
        let is_grouped = options.groups.is_some() || dependent_rows.is_some();
        let mut group_ids =
            memory::collect_vec(options.groups.as_deref().unwrap_or_default().iter().copied())?;
        let (mut fold_count, mut fold_ids, mut fractions) =
            (requested_count, Vec::new(), Vec::new());
        let mut design_effect = 1.0;
        if is_grouped {
            let mut rows = list_original_rows(data, observations)?;
            sort_rows(&mut rows, |row| group_ids.get(row).map_or(0.0, |&id| id.into()), context)?;
            design_effect = estimate_design_effect(data, rows);
        }
        for _ in 0..repeat_count {
            if let Some(dependent_rows) = &dependent_rows {
                group_ids = memory::allocate_zeroed(data.get_row_count())?;
                dependent_rows.assign_blocks(
                    requested_count,
                    &mut random,
                    &mut group_ids,
                    context,
                )?;
                for (row, &original) in observations.originals.iter().enumerate() {
                    group_ids[row] = group_ids[original as usize];
                }
            }
            let mut rows = memory::collect_vec(observations.patterns.rows.iter().copied())?;
            let units = if is_grouped {
                sort_rows(&mut rows, |row| group_ids[row].into(), context)?;
                list_group_units(&rows, &group_ids)?
            } else {
                list_pattern_units(data, observations)?
            };
            fold_count = limit_fold_count(&units, options)?;
            if observations.counts.is_some() && !is_grouped {
                let start = fractions.len();
                for _ in 0..fold_count {
                    fractions.push(memory::allocate_zeroed(data.get_row_count())?);
                }
                draw_folds(data, &units, fold_count, &mut random, context, |unit, fold, range| {
                    let fraction = (range[1] - range[0]) / unit.observation_count;
                    fractions[start + fold][unit.rows[0] as usize] = fraction;
                })?;
            } else {
                let mut ids: Vec<u32> = memory::allocate_zeroed(data.get_row_count())?;
                draw_folds(data, &units, fold_count, &mut random, context, |unit, fold, range| {
                    let size = unit.rows.len() / unit.observation_count as usize;
                    let rows = &unit.rows[range[0] as usize * size..range[1] as usize * size];
                    rows.iter().for_each(|&row| ids[row as usize] = fold as u32);
                })?;
                fold_ids.push(ids);
            }
        }
        let source = if fractions.is_empty() {
            FoldSource::Assignments { fold_count, fold_ids }
        } else {
            FoldSource::Fractions(fractions)
        };
        Ok(Self {
            data,
            source,
            is_grouped,
            clock: dependent_rows.and_then(|rows| rows.clock),
            design_effect,
        })
    }

    /// The number of folds in all repeats.
    pub fn count_folds(&self) -> usize {
        match &self.source {
            FoldSource::Explicit(folds) => folds.len(),
            FoldSource::Assignments { fold_count, fold_ids } => fold_count * fold_ids.len(),
            FoldSource::Fractions(fractions) => fractions.len(),
        }
    }

    /// `None` if the training rows or the held-out rows have no weight.
    pub fn build_fold(&self, index: usize) -> Result<Option<Fold>> {
        let (data, row_count) = (self.data, self.data.get_row_count());
        let mut training_weights: Vec<f64> = memory::allocate_zeroed(row_count)?;
        let mut held_out = Vec::new();
        let mut divide_row = |row: usize, training_fraction: f64, held_out_fraction: f64| {
            training_weights[row] = data.get_weight(row) * training_fraction;
            if data.get_weight(row) * held_out_fraction > 0.0 {
                held_out.try_reserve(1)?;
                held_out.push((row as u32, data.get_weight(row) * held_out_fraction));
            }
            Result::Ok(())
        };
        match &self.source {
            FoldSource::Explicit(folds) => {
                let FoldRows { training_rows, held_out_rows } = &folds[index];
                training_rows.iter().try_for_each(|&row| divide_row(row as usize, 1.0, 0.0))?;
                held_out_rows.iter().try_for_each(|&row| divide_row(row as usize, 0.0, 1.0))?;
            }
            FoldSource::Assignments { fold_count, fold_ids } => {
                for (row, &fold) in fold_ids[index / fold_count].iter().enumerate() {
                    let fraction = f64::from(fold as usize == index % fold_count);
                    divide_row(row, 1.0 - fraction, fraction)?;
                }
            }
            FoldSource::Fractions(fractions) => {
                for (row, &fraction) in fractions[index].iter().enumerate() {
                    divide_row(row, 1.0 - fraction, fraction)?;
                }
            }
        }
        let is_usable = !held_out.is_empty() && training_weights.iter().any(|&weight| weight > 0.0);
        Ok(is_usable.then_some(Fold { training_weights, held_out }))
    }
}

fn validate_options(data: &Dataset, options: &FoldOptions) -> Result<()> {
    let row_count = data.get_row_count();
    let group_count = options.groups.as_ref().map_or(row_count, Vec::len);
    check_argument!(
        group_count == row_count,
        "groups has {group_count} rows, but target has {row_count}; pass equal lengths"
    )?;
    let fold_count = options.fold_count.unwrap_or(DEFAULT_FOLD_COUNT);
    check_argument!(fold_count >= 2, "fold_count is {fold_count}; use 2 or more")?;
    for (index, fold) in options.explicit_folds.iter().enumerate() {
        for rows in [&fold.training_rows, &fold.held_out_rows] {
            check_argument!(
                rows.iter().all(|&row| (row as usize) < row_count),
                "fold {index} of cv has an index out of range; use indices below {row_count}"
            )?;
            check_argument!(
                rows.iter().any(|&row| data.get_weight(row as usize) > 0.0),
                "fold {index} of cv has a train or test set with no weight; give each a row of positive weight"
            )?;
        }
    }
    Ok(())
}

/// Whether equal rows repeat by chance and are adjacent, as when a table of counts is expanded.
fn is_sorted_by_cell(data: &Dataset, observations: &Observations) -> bool {
    let is_contiguous = |rows: &[u32]| (rows[rows.len() - 1] - rows[0]) as usize == rows.len() - 1;
    observations.is_discrete
        && (observations.iter_cells(data).all(is_contiguous)
            || observations.patterns.iter_patterns().all(|rows| {
                let (min, max) = rows
                    .iter()
                    .fold((u32::MAX, 0), |(min, max), &row| (row.min(min), row.max(max)));
                (max - min) as usize == rows.len() - 1
            }))
}

/// The rows of positive weight that are not copies of an earlier row, in table order.
fn list_original_rows(data: &Dataset, observations: &Observations) -> Result<Vec<u32>> {
    let mut rows = memory::collect_vec(0..data.get_row_count() as u32)?;
    rows.retain(|&row| {
        observations.originals[row as usize] == row && data.get_weight(row as usize) > 0.0
    });
    Ok(rows)
}

/// `rows` are sorted by group.
fn list_group_units<'a>(rows: &'a [u32], group_ids: &[u32]) -> Result<Vec<Unit<'a>>> {
    let groups = rows.chunk_by(|&a, &b| group_ids[a as usize] == group_ids[b as usize]);
    let mut units = memory::allocate_capacity(groups.clone().count())?;
    units.extend(groups.map(|rows| Unit { rows, observation_count: 1.0 }));
    Ok(units)
}

fn list_pattern_units<'a>(
    data: &'a Dataset,
    observations: &'a Observations,
) -> Result<Vec<Unit<'a>>> {
    let mut units = memory::allocate_capacity(observations.patterns.rows.len())?;
    for rows in observations.patterns.iter_patterns() {
        let [first, last] =
            [rows[0], rows[rows.len() - 1]].map(|row| observations.originals[row as usize]);
        if rows.len() > 1 && first == last {
            units.push(Unit { rows, observation_count: 1.0 });
        } else {
            units.extend(split_by_target(data, rows).map(|rows| {
                let observation_count =
                    observations.sum_counts(rows) / observations.replication as f64;
                Unit { rows, observation_count }
            }));
        }
    }
    Ok(units)
}

/// The requested number of folds. The default is reduced for a table with fewer observations.
fn limit_fold_count(units: &[Unit], options: &FoldOptions) -> Result<usize> {
    let fold_count = options.fold_count.unwrap_or(DEFAULT_FOLD_COUNT);
    let unit_count = units.iter().map(|unit| unit.observation_count).sum::<f64>() as usize;
    check_argument!(
        unit_count >= fold_count || options.groups.is_none(),
        "groups has {unit_count} distinct values, but cv has {fold_count} folds; pass more groups, \
         or set cv to a fold count from 2 to the number of groups"
    )?;
    Ok(fold_count.min(unit_count))
}

/// Calls `assign(unit, fold, [start, end])` to put a range of a unit's observations into a fold.
fn draw_folds(
    data: &Dataset,
    units: &[Unit],
    fold_count: usize,
    random: &mut fastrand::Rng,
    context: &ExecutionContext,
    mut assign: impl FnMut(&Unit, usize, [f64; 2]),
) -> Result<()> {
    let compute_mean_target = |index: usize| {
        let rows = units[index].rows;
        let get_target = |row: u32| data.target.get_value(row as usize);
        let offsets = rows.iter().map(|&row| get_target(row) - get_target(rows[0]));
        get_target(rows[0]) + offsets.sum::<f64>() / rows.len() as f64
    };
    let mut order = memory::collect_vec(0..units.len() as u32)?;
    sort_rows(&mut order, compute_mean_target, context)?;
    let mut unused_folds = memory::allocate_capacity(fold_count)?;
    let mut fold_sizes = memory::allocate_zeroed(fold_count)?;
    for (position, unit) in order.iter().map(|&index| &units[index as usize]).enumerate() {
        if position % 4096 == 0 {
            context.check_cancelled()?;
        }
        if unit.observation_count == 1.0 {
            if unused_folds.is_empty() {
                unused_folds.extend(0..fold_count);
            }
            let fold = unused_folds.swap_remove(random.u32(..unused_folds.len() as u32) as usize);
            assign(unit, fold, [0.0, 1.0]);
            continue;
        }
        // An even division would give every fold the same sampling noise, which is a leak.
        draw_multinomial(unit.observation_count, &mut fold_sizes, random);
        let mut start = 0.0;
        for (fold, &size) in fold_sizes.iter().enumerate() {
            assign(unit, fold, [start, start + size]);
            start += size;
        }
    }
    Ok(())
}

/// Distributes `count` items among `sizes`, independently and uniformly.
fn draw_multinomial(mut count: f64, sizes: &mut [f64], random: &mut fastrand::Rng) {
    sizes.fill(0.0);
    let fold_count = sizes.len();
    if count <= MAX_EXACT_DRAWS {
        return (0..count as u32)
            .for_each(|_| sizes[random.u32(..fold_count as u32) as usize] += 1.0);
    }
    for (fold, size) in sizes.iter_mut().enumerate() {
        let probability = 1.0 / (fold_count - fold) as f64;
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let deviation = (count * probability * (1.0 - probability)).sqrt();
        *size = (count * probability + normal * deviation).round().clamp(0.0, count);
        count -= *size;
    }
}
