//! Checks a deserialized tree for every invariant that the rest of the crate assumes.

use super::make_corruption_error;
use crate::data::MAX_CLASSES;
use crate::error::Result;
use crate::tree::{ClassCount, Header, Node, Split, SplitKind, Task};

/// A file may declare this many features or categories, or one for each of its bytes if that is
/// more, so that a small file can't cause a large allocation.
const MIN_COUNT_LIMIT: usize = 1 << 16;
/// The maximum relative difference between a weight and the sum of its parts.
const SUM_TOLERANCE: f64 = 1e-6;

type ValidationResult = std::result::Result<(), String>;

/// Returns the formatted message as an error unless the condition is true.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err(format!($($message)+)),
        }
    };
}

pub fn validate_tree(
    header: &Header,
    nodes: &[Node],
    class_counts: &[ClassCount],
    file_size: usize,
) -> Result<()> {
    let count_limit = file_size.max(MIN_COUNT_LIMIT);
    validate_header(header, count_limit).map_err(make_corruption_error)?;
    validate_order(nodes)?;
    for (id, node) in nodes.iter().enumerate() {
        let counts = &class_counts[node.get_class_range()];
        let result = validate_numbers(header, node).and_then(|()| match &node.split {
            Some(split) => {
                ensure!(counts.is_empty(), "has both a split and class counts");
                validate_split(header, split, count_limit)?;
                validate_children(header, node, &nodes[node.get_children()])
            }
            None => validate_leaf(header, node, counts),
        });
        result.map_err(|message| make_corruption_error(format!("node {id} {message}")))?;
    }
    Ok(())
}

fn validate_header(header: &Header, count_limit: usize) -> ValidationResult {
    let Header { task, criterion, feature_count, smoothing, .. } = *header;
    let class_count = task.get_class_count();
    ensure!(
        feature_count <= count_limit,
        "features is {feature_count}, which is more features than a file of this size can describe"
    );
    ensure!(class_count <= MAX_CLASSES, "it has too many classes ({class_count})");
    let is_regression = task == Task::Regression;
    ensure!(
        is_regression == criterion.is_regression(),
        "its criterion {criterion:?} is invalid with {class_count} classes"
    );
    ensure!((0.0..=1e300).contains(&smoothing), "smoothing {smoothing:?} is out of range");
    Ok(())
}

/// Accepts only the canonical order, which excludes cycles and shared or unreachable nodes.
fn validate_order(nodes: &[Node]) -> Result<()> {
    let reject = |message: String| Err(make_corruption_error(message));
    if nodes.first().is_none_or(|root| root.row_count == 0) {
        return reject("it has no training rows".into());
    }
    let (mut next_id, mut stack) = (1, vec![0]);
    while let Some(id) = stack.pop() {
        let children = nodes[id].get_children();
        if children.start != if nodes[id].is_leaf() { 0 } else { next_id } {
            return reject(format!("node {id}'s first_child is out of order"));
        }
        next_id += children.len();
        if next_id > nodes.len() {
            return reject(format!("node {id}'s children are past the last node"));
        }
        stack.try_reserve(children.len())?;
        stack.extend(children.rev());
    }
    if next_id < nodes.len() {
        return reject(format!("node {next_id} can't be reached from the root"));
    }
    Ok(())
}

fn validate_numbers(header: &Header, node: &Node) -> ValidationResult {
    let Node { row_count, weight, impurity, prediction, .. } = *node;
    ensure!(i32::try_from(row_count).is_ok(), "has too many rows ({row_count})");
    ensure!((0.0..=1e300).contains(&weight), "has a weight out of range ({weight:?})");
    ensure!((row_count > 0) == (weight > 0.0), "has {row_count} rows, but a weight of {weight:?}");
    let (max_impurity, is_valid_prediction) = match header.task {
        Task::Regression => {
            (1e282, prediction.abs() <= 1e141 && node.observed_value.abs() <= 1e141)
        }
        Task::Classification { class_count } => {
            let class = prediction as usize;
            (17.0, class < class_count && class as f64 == prediction)
        }
    };
    ensure!(
        (0.0..=max_impurity).contains(&impurity),
        "has an impurity out of range ({impurity:?})"
    );
    ensure!(is_valid_prediction, "has a prediction out of range ({prediction:?})");
    Ok(())
}

fn validate_split(header: &Header, split: &Split, count_limit: usize) -> ValidationResult {
    let Split { feature, missing_branch, .. } = *split;
    ensure!(
        (feature as usize) < header.feature_count,
        "splits on a feature that doesn't exist ({feature})"
    );
    ensure!(
        (missing_branch as usize) < split.get_branch_count(),
        "sends missing values to a branch that doesn't exist ({missing_branch})"
    );
    match &split.kind {
        SplitKind::Ranges(thresholds) => {
            ensure!(!thresholds.is_empty(), "has no thresholds");
            let is_ascending = thresholds.is_sorted_by(|a, b| a < b);
            ensure!(
                thresholds.iter().all(|&threshold| threshold < f64::INFINITY),
                "has a threshold that is NaN or +inf"
            );
            ensure!(is_ascending, "has thresholds out of order");
        }
        SplitKind::Subset { members, branch } => {
            ensure!(*branch < 2, "sends its subset to a branch that doesn't exist ({branch})");
            validate_codes(members, count_limit)?;
        }
        SplitKind::Values(codes) => validate_codes(codes, count_limit)?,
        SplitKind::IsMissing => {
            ensure!(missing_branch == 1, "sends missing and present values to the same branch");
        }
    }
    Ok(())
}

fn validate_codes(codes: &[u32], count_limit: usize) -> ValidationResult {
    ensure!(codes.is_sorted_by(|a, b| a < b), "has categories out of order");
    let max_code = *codes.last().ok_or("has no categories")?;
    ensure!((max_code as usize) < count_limit, "has a category that doesn't exist ({max_code})");
    Ok(())
}

fn validate_children(header: &Header, node: &Node, children: &[Node]) -> ValidationResult {
    let inherits = |child: &Node| child.row_count > 0 || child.prediction == node.prediction;
    ensure!(
        children.iter().all(inherits) || !header.policy.monotonic.is_empty(),
        "has an empty child with another prediction"
    );
    let parts = children.iter().map(|child| (child.row_count, child.weight));
    ensure!(is_sum_of(node, parts), "has rows or weight that differ from the sum of its children");
    Ok(())
}

fn validate_leaf(header: &Header, leaf: &Node, counts: &[ClassCount]) -> ValidationResult {
    for ClassCount { class, row_count, weight } in counts {
        ensure!(
            (*class as usize) < header.task.get_class_count() && *row_count > 0 && *weight > 0.0,
            "has a class count out of range ([{class}, {row_count}, {weight:?}])"
        );
    }
    ensure!(counts.is_sorted_by(|a, b| a.class < b.class), "has class counts out of order");
    let parts = counts.iter().map(|count| (count.row_count, count.weight));
    ensure!(
        header.task == Task::Regression || is_sum_of(leaf, parts),
        "has rows or weight that differ from the sum of its class counts"
    );
    Ok(())
}

/// Whether `node`'s row count and weight are the sums of `parts`.
fn is_sum_of(node: &Node, parts: impl Iterator<Item = (u32, f64)>) -> bool {
    let (row_count, weight) =
        parts.fold((0, 0.0), |sum, part| (sum.0 + u64::from(part.0), sum.1 + part.1));
    row_count == u64::from(node.row_count)
        && (weight - node.weight).abs() <= node.weight * SUM_TOLERANCE
}
