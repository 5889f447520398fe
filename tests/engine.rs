//! The crate on its own, with no Python. The brute-force oracle is in the Python tests.

use std::sync::Arc;

use hunt_rs::predict::{PackedTree, Rows};
use hunt_rs::{
    Column, CriterionKind, Dataset, ExecutionContext, FeatureKind, Kernel, KernelConfig, KernelLog,
    Options, Pruning, Target, Tree, Values, fit,
};
use ndarray::{Array2, s};

const ROWS: usize = 1500;
const KINDS: [FeatureKind; 5] = [
    FeatureKind::Continuous,
    FeatureKind::Continuous,
    FeatureKind::Continuous,
    FeatureKind::Ordinal,
    FeatureKind::Nominal,
];

/// Row-major, with missing values, ties, and unused category codes.
fn make_table(random: &mut fastrand::Rng) -> Array2<f64> {
    Array2::from_shape_fn((ROWS, KINDS.len()), |(row, column)| match column {
        0 => (row * 7 % ROWS) as f64,
        _ if random.u8(..10) == 0 => f64::NAN,
        1 => random.f64(),
        _ => f64::from(random.u8(..40) * 3),
    })
}

fn fit_tree(
    table: &Array2<f64>,
    target: Target,
    options: &Options,
    context: &ExecutionContext,
) -> Tree {
    let columns = table.columns().into_iter().zip(KINDS);
    let columns: Vec<_> =
        columns.map(|(view, kind)| Column { values: view.into(), kind }).collect();
    fit(&Dataset::new(&columns, target, None).unwrap(), options, context).unwrap().tree
}

fn for_each_target(check: impl Fn(&Array2<f64>, Target, CriterionKind)) {
    let mut random = fastrand::Rng::with_seed(0);
    let table = make_table(&mut random);
    let numbers: Vec<f64> =
        table.rows().into_iter().map(|row| row[4].max(0.0) % 7.0 + 3.0 * random.f64()).collect();
    check(&table, Target::Numbers(&numbers), CriterionKind::SquaredError);
    for (count, criterion) in [
        (2, CriterionKind::Gini),
        (2, CriterionKind::GainRatio),
        (5, CriterionKind::Gini),
        (5, CriterionKind::Entropy),
    ] {
        let labels: Vec<u16> = numbers.iter().map(|&number| number as u16 % count).collect();
        check(&table, Target::Classes { labels: &labels, count: count.into() }, criterion);
    }
}

#[test]
fn full_tree_predicts_training_targets_at_any_stride() {
    for_each_target(|table, target, criterion| {
        for multiway in [false, true] {
            let options = Options { criterion: Some(criterion), multiway, ..Options::default() };
            let tree = fit_tree(table, target, &options, &ExecutionContext::new_serial());
            let backward = table.slice(s![..;-1, ..]);
            let used: Vec<Values> = tree
                .find_used_features()
                .unwrap()
                .iter()
                .map(|&feature| backward.column(feature).into())
                .collect();
            let (rows, mut predicted) =
                (Rows::Dense { columns: &used, row_count: ROWS }, vec![0.0; ROWS]);
            let (packed, context) =
                (PackedTree::new(&tree).unwrap(), ExecutionContext::new_parallel());
            packed.predict(&rows, &mut predicted, &context, |value| value).unwrap();
            assert!(predicted.into_iter().rev().eq((0..ROWS).map(|row| target.get_value(row))));
        }
    });
}

#[test]
fn fast_paths_give_equal_splits() {
    let get_splits =
        |tree: Tree| tree.get_nodes().iter().map(|node| node.split.clone()).collect::<Vec<_>>();
    for_each_target(|table, target, criterion| {
        let plain = Options { criterion: Some(criterion), ..Options::default() };
        let expected = get_splits(fit_tree(table, target, &plain, &ExecutionContext::new_serial()));
        let default = KernelConfig::default;
        let is_classification = !criterion.is_regression();
        let binned = KernelConfig { max_bin_count: Some(ROWS), ..default() };
        for (config, kernel, is_reached) in [
            (KernelConfig { max_bin_count: Some(0), ..default() }, Kernel::PresortedScan, true),
            (binned.clone(), Kernel::PresortedScan, false),
            (KernelConfig { use_bitsets: false, ..default() }, Kernel::Bitset, false),
            (
                KernelConfig { min_rows_per_cached_slot: 0, ..binned },
                Kernel::HistogramSubtraction,
                is_classification,
            ),
            (KernelConfig { task_size: 1, ..default() }, Kernel::FeatureTasks, true),
            (
                KernelConfig { simd: fearless_simd::Level::baseline(), ..default() },
                Kernel::HistogramScan,
                true,
            ),
        ] {
            let log = Arc::new(KernelLog::default());
            let options = Options {
                kernel: KernelConfig { log: Some(log.clone()), ..config },
                ..plain.clone()
            };
            let tree = fit_tree(table, target, &options, &ExecutionContext::new_parallel());
            assert!(get_splits(tree) == expected, "{options:?}");
            assert_eq!(log.has_run(kernel), is_reached, "{kernel:?} with {options:?}");
        }
    });
}

#[test]
fn cancelled_fit_returns_an_error() {
    let (values, context) = ([0.0, 1.0], ExecutionContext::new_serial());
    let columns = [Column { values: values.as_slice().into(), kind: FeatureKind::Continuous }];
    let data = Dataset::new(&columns, Target::Numbers(&values), None).unwrap();
    context.request_cancellation();
    let options = Options { pruning: Some(Pruning::Auto), ..Options::default() };
    assert_eq!(fit(&data, &options, &context).err(), Some(hunt_rs::Error::Interrupted));
}
