//! The model loader on corrupt files. `HUNT_RS_SOAK` sets how many are tried.

use fastrand::Rng;
use hunt_rs::predict::{PackedTree, Rows};
use hunt_rs::prune::{
    PruningPath, prune_at_alpha, prune_pessimistic, prune_reduced_error, prune_to_leaf_count,
};
use hunt_rs::serialize::{from_json, to_json};
use hunt_rs::shap::{compute_expected_value, compute_shap_values};
use hunt_rs::tree::LeafValues;
use hunt_rs::{
    Column, Dataset, Error, ExecutionContext, FeatureKind, Options, Target, Tree, Values, fit,
};
use serde_json::{Value, json};

const FEATURE_VALUES: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 70.0, 0.1, f64::NEG_INFINITY, f64::NAN];
#[rustfmt::skip]
const TOKENS: [&str; 28] = [
    "0", "1", "2", "3", "7", "-1", "0.5", "-0.0", "63", "65535", "65536", "4294967295",
    "18446744073709551615", "5e-324", "1e141", "1e282", "1e300", "1e999", "NaN", "null", "[]", "{}",
    "[0]", "[2,1]", "\"-inf\"", "\"presence\"", "{\"values\":[1]}", "{\"ranges\":[-3]}",
];

/// A small tree. Together, the seeds give every kind of split and of leaf.
fn make_sample_tree(seed: u64) -> Tree {
    let mut rng = Rng::with_seed(seed);
    let rows = rng.usize(1..24);
    let mut draw = |from: &[f64]| (0..rows).map(|_| *rng.choice(from).unwrap()).collect::<Vec<_>>();
    let values =
        [draw(&[0.0, 1.0, 2.0, 70.0, f64::NAN]), draw(&FEATURE_VALUES[..4]), draw(&FEATURE_VALUES)];
    let (numbers, weights) = (draw(&[0.1, 1.7, 2.0]), draw(&[0.1, 1.0, 1e-3]));
    let kinds = [FeatureKind::Nominal, FeatureKind::Ordinal, FeatureKind::Continuous];
    let columns = [0, 1, 2].map(|i| Column { values: values[i].as_slice().into(), kind: kinds[i] });
    let labels: Vec<u16> = numbers.iter().map(|&number| number as u16).collect();
    let target = match rng.u8(..3) {
        0 => Target::Numbers(&numbers),
        _ => Target::Classes { labels: &labels, count: 3 },
    };
    let data = Dataset::new(&columns, target, rng.bool().then_some(&weights)).unwrap();
    let options =
        Options { multiway: rng.bool(), max_intervals: rng.usize(2..4), ..Options::default() };
    let tree = fit(&data, &options, &ExecutionContext::new_serial()).unwrap().tree;
    if rng.bool() { tree.apply_smoothing(1.5, &[]).unwrap() } else { tree }
}

fn make_sample_files() -> Vec<Vec<u8>> {
    (0..200).map(|seed| to_json(&make_sample_tree(seed), r#"{"any":["thing"]}"#).unwrap()).collect()
}

/// Replaces, removes, copies or swaps one part of a document, leaving it valid JSON.
fn corrupt_structure(file: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut document: Value = serde_json::from_slice(file).ok()?;
    let mut part = if rng.u8(..4) > 0 { document.get_mut("nodes")? } else { &mut document };
    while (part.is_array() || part.is_object()) && rng.u8(..6) > 0 {
        part = match part {
            Value::Array(items) => rng.choice(items.iter_mut())?,
            other => rng.choice(other.as_object_mut()?.values_mut())?,
        };
    }
    match part {
        Value::Array(items) if !items.is_empty() => {
            let (a, b) = (rng.usize(..items.len()), rng.usize(..items.len()));
            match rng.u8(..3) {
                0 => drop(items.remove(a)),
                1 => items.insert(a, items[b].clone()),
                _ => items.swap(a, b),
            }
        }
        Value::Object(fields) if rng.bool() => {
            let key = rng.choice(fields.keys())?.clone();
            fields.remove(&key);
        }
        other => *other = serde_json::from_str(rng.choice(TOKENS)?).ok()?,
    }
    serde_json::to_vec(&document).ok()
}

fn corrupt_bytes(file: &mut Vec<u8>, rng: &mut Rng) {
    let offset = rng.usize(..=file.len());
    let end = file.len().min(offset + rng.usize(1..40));
    match rng.u8(..12) {
        0 => file.truncate(offset),
        1 => drop(file.drain(offset..end)),
        2 => drop(file.splice(offset..end.min(offset + 1), [rng.u8(..)])),
        3 => drop(file.splice(offset..offset, file[offset..end].to_vec())),
        4..8 => {
            let in_number = |byte: &u8| b"0123456789.e-".contains(byte);
            let start =
                offset + file[offset..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
            let len = file[start..].iter().take_while(|byte| in_number(byte)).count();
            file.splice(start..start + len, rng.choice(TOKENS).unwrap().bytes());
        }
        _ => *file = corrupt_structure(file, rng).unwrap_or_else(|| file.clone()),
    }
}

/// Calls everything that a tree offers, and checks what must hold of any tree.
fn call_tree_methods(tree: &Tree, rng: &mut Rng) {
    let (context, row_count) = (ExecutionContext::new_serial(), 2);
    let (packed, leaf_values) = (PackedTree::new(tree).unwrap(), LeafValues::new(tree).unwrap());
    let (used_features, width) = (packed.get_used_features(), tree.get_value_count());
    let draw_column = |_| [(); 2].map(|()| rng.choice(FEATURE_VALUES).unwrap());
    let inputs: Vec<[f64; 2]> = used_features.iter().map(draw_column).collect();
    let columns: Vec<Values> = inputs.iter().map(|values| values.as_slice().into()).collect();
    let rows = Rows::Dense { columns: &columns, row_count };
    let leaves = packed.find_leaves(&rows, &context).unwrap();
    let leaf = leaves[0] as usize;
    assert_eq!(leaf, tree.find_leaf(|feature| inputs[packed.get_column(feature)][0]));
    assert!(tree.compute_depth().unwrap() < tree.get_nodes().len());
    assert!(tree.compute_importances().unwrap().iter().all(|value| (0.0..=1.0).contains(value)));
    assert!(tree.compute_values(&[0, leaf]).unwrap().iter().all(|value| value.is_finite()));

    let outputs = packed.predict_proba(&leaf_values, &rows, &context).unwrap();
    if tree.get_header().feature_count * width < 1 << 20 {
        let mut sums = compute_expected_value(tree, &leaf_values).unwrap();
        let values = compute_shap_values(tree, (&packed, &leaf_values), &rows, &context).unwrap();
        for feature in used_features {
            (0..width).for_each(|output| sums[output] += values[feature * width + output]);
        }
        let scale = tree.get_nodes().iter().fold(1.0, |max, node| node.prediction.abs().max(max));
        assert!(sums.iter().zip(outputs).all(|(sum, output)| (sum - output).abs() < 1e-4 * scale));
    }

    let step = rng.choice(PruningPath::new(tree).unwrap().steps).unwrap();
    assert_eq!(prune_at_alpha(tree, step.alpha).unwrap().count_leaves(), step.leaf_count);
    assert_eq!(prune_to_leaf_count(tree, step.leaf_count).unwrap().count_leaves(), step.leaf_count);
    assert_eq!(prune_pessimistic(tree).is_ok(), tree.get_class_count() > 0);
    let pruned = prune_reduced_error(tree, &leaves, &[-1.0, 1.0], None, &context).unwrap();
    let (again, _) = from_json(&to_json(&pruned, "null").unwrap()).unwrap();
    assert_eq!(again.get_nodes(), pruned.get_nodes());
}

#[test]
fn corrupt_file_gives_an_error_or_a_valid_tree() {
    let count = std::env::var("HUNT_RS_SOAK").map_or(5_000, |count| count.parse().unwrap());
    let files = make_sample_files();
    let mut loaded = 0;
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let mut file = rng.choice(&files).unwrap().clone();
        (0..rng.usize(1..3)).for_each(|_| corrupt_bytes(&mut file, &mut rng));
        let outcome = std::panic::catch_unwind(|| match from_json(&file) {
            Ok((tree, _)) => {
                call_tree_methods(&tree, &mut Rng::with_seed(seed));
                1
            }
            Err(error) => {
                assert!(error.to_string().starts_with("the model file "), "{error}");
                0
            }
        });
        loaded += outcome.unwrap_or_else(|_| panic!("{seed}: {}", String::from_utf8_lossy(&file)));
    }
    println!("{loaded} of {count} corrupt files loaded");
    assert!(loaded > count / 50 && loaded < count / 2);
}

#[test]
fn round_trip_preserves_the_tree() {
    for seed in 0..200 {
        let tree = make_sample_tree(seed);
        let (loaded, schema) = from_json(&to_json(&tree, "[1, 2]").unwrap()).unwrap();
        assert_eq!(
            (loaded.get_header(), loaded.get_nodes()),
            (tree.get_header(), tree.get_nodes())
        );
        assert_eq!(
            loaded.get_class_counts(&loaded.get_nodes()[0]),
            tree.get_class_counts(&tree.get_nodes()[0])
        );
        assert_eq!(schema, "[1, 2]");
    }
    let all = String::from_utf8(make_sample_files().concat()).unwrap();
    for part in ["ranges", "subset", "values", "presence", "\"-inf\"", "\"rows\":0"] {
        assert!(all.contains(part), "no sample has {part}");
    }
}

#[test]
fn each_validation_error_names_its_cause() {
    let leaf = |class: u32| json!({"rows": 1, "weight": 1, "impurity": 0, "prediction": class, "tallies": [[class, 1, 1]]});
    let valid = json!({
        "format": "hunt_rs", "version": 1, "criterion": "gini", "features": 1, "classes": 2,
        "smoothing": 0, "schema": null,
        "nodes": [
            {"rows": 2, "weight": 2, "impurity": 0.5, "prediction": 0, "first_child": 1,
             "test": {"feature": 0, "missing": 0, "form": {"ranges": [1]}}},
            leaf(0), leaf(1),
        ],
    });
    let load = |document: &Value| from_json(&serde_json::to_vec(document).unwrap()).map(drop);
    assert_eq!(load(&valid), Ok(()));
    for (pointer, value, message) in [
        ("", json!({"format": "hunt_rs", "version": 3, "nodes": 0}), "upgrade hunt_rs"),
        ("/version", json!(3), "upgrade hunt_rs"),
        ("/format", json!("other"), "\"format\""),
        ("/features", json!(1_u64 << 40), "more features"),
        ("/classes", json!(65_536), "too many classes"),
        ("/nodes", json!([]), "no training rows"),
        ("/nodes/0", leaf(0), "can't be reached"),
        ("/nodes/1", valid["nodes"][0].clone(), "first_child is out of order"),
        ("/nodes/0/first_child", json!(0), "first_child is out of order"),
        ("/nodes/0/rows", json!(3), "node 0 has rows or weight"),
        ("/nodes/0/test/feature", json!(1), "feature that doesn't exist"),
        ("/nodes/0/test/missing", json!(2), "branch that doesn't exist"),
        ("/nodes/0/test/form", json!({"ranges": [1, 2]}), "past the last node"),
        ("/nodes/0/test/form", json!({"subset": {"members": [2, 1], "branch": 0}}), "out of order"),
        ("/nodes/2/prediction", json!(0.5), "node 2 has a prediction"),
        ("/nodes/2/tallies/0/2", json!(1.1), "sum of its class counts"),
    ] {
        let mut document = valid.clone();
        *document.pointer_mut(pointer).unwrap() = value;
        let Err(Error::Invalid(reason)) = load(&document) else { panic!("{pointer} loaded") };
        assert!(reason.contains(message), "{pointer}: {reason}");
    }
}
