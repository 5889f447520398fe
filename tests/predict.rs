//! Every batch kernel against `Tree::find_leaf`.

use fastrand::Rng;
use hunt_rs::predict::{CsrIndices, CsrMatrix, CsrValues, PackedTree, Rows};
use hunt_rs::{
    Column, Dataset, Error, ExecutionContext, FeatureKind, Options, Target, Tree, Values, fit,
};
use ndarray::{Array2, ArrayView1, ShapeBuilder};

const ROW_COUNT: usize = 700;
const FEATURE_COUNT: usize = 40;

/// Small integers, of which about `density` are non-zero.
fn make_table(rng: &mut Rng, density: f64, extremes: &[f64]) -> Array2<f64> {
    Array2::from_shape_simple_fn((ROW_COUNT, FEATURE_COUNT), || match rng.f64() / density {
        1.0.. => 0.0,
        ..0.2 if !extremes.is_empty() => *rng.choice(extremes).unwrap(),
        _ => rng.u8(1..6).into(),
    })
}

/// Balanced trees, which are routed by level, and skewed ones, which are routed by heavy path.
fn make_trees() -> impl Iterator<Item = Tree> {
    (0..12).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let extremes = [f64::NAN, f64::NEG_INFINITY, -300.0, 1e40];
        let density = if seed % 2 == 0 { 0.9 } else { 0.02 };
        let table = make_table(&mut rng, density, &extremes);
        let codes = table.column(0).mapv(|value| value.clamp(0.0, 5.0));
        let to_column = |view| Column { values: Values::F64(view), kind: FeatureKind::Continuous };
        let mut columns: Vec<_> = table.columns().into_iter().map(to_column).collect();
        columns[0] = Column { values: codes.view().into(), kind: FeatureKind::Nominal };
        let targets: Vec<f64> = codes.iter().map(|code| code.max(0.0) % 2.0 + rng.f64()).collect();
        let data = Dataset::new(&columns, Target::Numbers(&targets), None).unwrap();
        let max_intervals = if seed % 3 == 0 { 3 + seed as usize / 3 } else { 2 };
        let options = Options { multiway: seed % 3 == 0, max_intervals, ..Options::default() };
        fit(&data, &options, &ExecutionContext::new_serial()).unwrap().tree
    })
}

fn check_columns(tree: &Tree, columns: &[Values]) {
    let packed = PackedTree::new(tree).unwrap();
    let used: Vec<Values> = packed.get_used_features().iter().map(|&f| columns[f]).collect();
    let rows = Rows::Dense { columns: &used, row_count: ROW_COUNT };
    let actual = packed.find_leaves(&rows, &ExecutionContext::new_parallel()).unwrap();
    let expected = (0..ROW_COUNT).map(|row| tree.find_leaf(|f| columns[f].get_value(row)) as u32);
    assert!(expected.eq(actual));
}

fn check_layouts<T: Copy>(tree: &Tree, table: &Array2<f64>, convert: impl Fn(f64) -> T)
where
    for<'a> Values<'a>: From<ArrayView1<'a, T>>,
{
    for is_column_major in [false, true] {
        let shape = table.raw_dim().set_f(is_column_major);
        let converted = Array2::from_shape_fn(shape, |index| convert(table[index]));
        let mut columns: Vec<Values> = converted.columns().into_iter().map(Values::from).collect();
        check_columns(tree, &columns);
        columns[1] = Values::F64(table.column(1));
        check_columns(tree, &columns);
    }
}

#[test]
fn dense_rows_of_every_type_and_layout_match_single_rows() {
    let extremes = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -150.0, 1.5, 2.5f64.next_up()];
    for (seed, tree) in (100..).zip(make_trees()) {
        let table = make_table(&mut Rng::with_seed(seed), 0.1, &extremes);
        check_layouts(&tree, &table, |value| value);
        check_layouts(&tree, &table, |value| value as f32);
        check_layouts(&tree, &table, |value| value as i64);
        check_layouts(&tree, &table, |value| value as i32);
        check_layouts(&tree, &table, |value| value as i8);
        check_layouts(&tree, &table, |value| value as u8);
        check_layouts(&tree, &table, |value| value as u16);
    }
}

#[test]
fn sparse_rows_with_unsorted_and_duplicate_entries_match_single_rows() {
    for (seed, tree) in (100..).zip(make_trees()) {
        let table = make_table(&mut Rng::with_seed(seed), 0.1, &[f64::NAN, 1.5]);
        let (mut values, mut columns, mut row_offsets) = (Vec::new(), Vec::new(), vec![0]);
        for row in table.rows() {
            for (column, &value) in row.iter().enumerate().rev().filter(|entry| *entry.1 != 0.0) {
                values.extend([value - 1.0, 1.0]);
                columns.extend([column as i32; 2]);
            }
            row_offsets.push(values.len() as i32);
        }
        let find_leaves = |columns: &[i32], row_offsets: &[i32]| {
            let indices = CsrIndices::I32 { columns, row_offsets };
            let rows = Rows::Sparse(CsrMatrix { values: CsrValues::F64(&values), indices });
            PackedTree::new(&tree)?.find_leaves(&rows, &ExecutionContext::new_serial())
        };
        let expected = (0..ROW_COUNT).map(|row| tree.find_leaf(|f| table[[row, f]]) as u32);
        assert!(expected.eq(find_leaves(&columns, &row_offsets).unwrap()));
        for (columns, row_offsets) in [([-1], [0, 1]), ([40], [0, 1]), ([0], [1, 0]), ([0], [0, 2])]
        {
            assert!(matches!(find_leaves(&columns, &row_offsets), Err(Error::Invalid(_))));
        }
    }
}
