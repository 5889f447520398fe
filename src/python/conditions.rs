//! `hunt_rs._core.ConditionFormatter`: the conditions of a tree, in the user's names and values.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::OnceLock;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString, PyTuple};

use super::tree::PyTree;
use crate::conditions::{
    self, Branch, Condition, FeatureDescription, Operator, Outline, Region, Vocabulary,
};
use crate::data::FeatureKind;
use crate::error::{Result, check_argument};
use crate::tree::{Split, SplitKind, Thresholds};
use crate::util::memory;

pub fn add_functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MARK", conditions::MARK)?;
    module.add_class::<ConditionFormatter>()?;
    module.add_function(wrap_pyfunction!(format_float, module)?)?;
    module.add_function(wrap_pyfunction!(list_branch_regions, module)?)
}

/// Appends Python's `repr` of `value`, without a final ".0".
fn write_float(py: Python<'_>, text: &mut String, value: f64) -> PyResult<()> {
    // In this range JSON has the same digits and notation, and is several times as fast.
    match serde_json::Number::from_f64(value) {
        Some(number) if (1e-4..1e15).contains(&value.abs()) => {
            write!(text, "{number}").expect("a String accepts any text");
        }
        _ => text.push_str(PyFloat::new(py, value).repr()?.to_str()?),
    }
    text.truncate(text.strip_suffix(".0").unwrap_or(text).len());
    Ok(())
}

#[pyfunction]
fn format_float(py: Python<'_>, value: f64) -> PyResult<String> {
    let mut text = String::with_capacity(32);
    write_float(py, &mut text, value).map(|()| text)
}

type RegionFields = (Option<f64>, Option<f64>, Vec<u32>, bool, bool);

fn to_region_fields(Region { low, high, codes, is_negated, has_missing }: Region) -> RegionFields {
    (low, high, codes.to_vec(), is_negated, has_missing)
}

#[pyfunction]
fn list_branch_regions(tree: &PyTree, node_id: usize) -> Result<Vec<RegionFields>> {
    let Some(split) = &tree.tree.get_node(node_id)?.split else { return Ok(Vec::new()) };
    let regions = (0..split.get_branch_count()).map(|branch| Region::from_branch(split, branch));
    memory::collect_vec(regions.map(to_region_fields))
}

struct Feature {
    description: FeatureDescription,
    /// From a threshold or a code to its text. `None` if the core has the user's own thresholds.
    format_operand: Option<Py<PyAny>>,
    /// By code, the results of `format_operand` so far.
    level_texts: Vec<OnceLock<String>>,
}

#[pyclass(module = "hunt_rs._core", frozen)]
struct ConditionFormatter {
    tree: Py<PyTree>,
    features: HashMap<u32, Feature, foldhash::fast::RandomState>,
}

struct PyVocabulary<'a>(&'a ConditionFormatter, Python<'a>);

impl Vocabulary for PyVocabulary<'_> {
    type Error = PyErr;

    fn get_feature(&self, feature: u32) -> &FeatureDescription {
        &self.0.features[&feature].description
    }

    fn write_operand(&self, text: &mut String, feature: u32, value: f64) -> PyResult<()> {
        let (Feature { format_operand, level_texts, .. }, py) =
            (&self.0.features[&feature], self.1);
        let Some(format_operand) = format_operand else { return write_float(py, text, value) };
        let cache = level_texts.get(value as usize);
        if let Some(operand) = cache.and_then(OnceLock::get) {
            text.push_str(operand);
        } else {
            let operand: String = format_operand.call1(py, (value,))?.extract(py)?;
            text.push_str(&operand);
            cache.map(|cache| cache.set(operand));
        }
        Ok(())
    }
}

impl PyVocabulary<'_> {
    fn format_comparison(&self, condition: &Condition) -> PyResult<String> {
        let mut text = String::with_capacity(128);
        condition.write_comparison(&mut text, self).map(|()| text)
    }

    /// Unlike `PyString::new`, this raises `MemoryError` if the allocation fails.
    fn make_string(&self, text: &str) -> PyResult<Py<PyString>> {
        Ok(PyString::from_bytes(self.1, text.as_bytes())?.unbind())
    }
}

/// Creates the instances of `hunt_rs._model.conditions.Condition`, which decode their fields lazily.
#[derive(FromPyObject)]
struct ConditionFactory<'py>(Bound<'py, PyAny>, Bound<'py, PyAny>);

impl<'py> ConditionFactory<'py> {
    fn make_condition(&self, text: Py<PyString>, node_id: usize) -> PyResult<Bound<'py, PyAny>> {
        let (Self(class, decode_fields), py) = (self, self.0.py());
        let condition = class.call1((text,))?;
        condition.setattr(intern!(py, "_decode_fields"), decode_fields)?;
        condition.setattr(intern!(py, "_node_id"), node_id)?;
        Ok(condition)
    }
}

/// Name, kind, whether it had missing values, level count and `format_operand`.
type FeatureFields = (String, String, bool, usize, Option<Py<PyAny>>);
/// Feature, comparison text, brief suffix, operator, operands, region, and three flags.
type ConditionFields = (u32, String, String, &'static str, Vec<f64>, RegionFields, [bool; 3]);
type OutlineFields = (Vec<(usize, usize, bool, Py<PyString>)>, [bool; 3]);
/// Feature, condition, comparison text, and whether it is an equality or an `otherwise` branch.
type StepFields<'py> = (u32, Bound<'py, PyAny>, Py<PyString>, bool, bool);

#[pymethods]
impl ConditionFormatter {
    #[new]
    fn new(tree: Py<PyTree>, features: HashMap<u32, FeatureFields>) -> Result<Self> {
        let to_feature = |(name, kind, had_missing, level_count, format_operand): FeatureFields| {
            let kind = match kind.as_str() {
                "nominal" => FeatureKind::Nominal,
                "ordinal" => FeatureKind::Ordinal,
                _ => FeatureKind::Continuous,
            };
            let description = FeatureDescription { name, kind, had_missing, level_count };
            Feature { description, format_operand, level_texts: vec![OnceLock::new(); level_count] }
        };
        let features = features.into_iter().map(|(index, fields)| (index, to_feature(fields)));
        let formatter = Self { tree, features: features.collect() };
        check_argument!(
            formatter
                .tree
                .get()
                .tree
                .iter_splits()
                .all(|s| formatter.features.contains_key(&s.feature)),
            "features lacks a feature that the tree uses; pass each of used_features"
        )?;
        Ok(formatter)
    }

    fn describe_branch(
        &self,
        py: Python<'_>,
        node_id: usize,
        is_cumulative: bool,
    ) -> PyResult<ConditionFields> {
        let vocabulary = PyVocabulary(self, py);
        let condition = conditions::find_branch(&self.tree.get().tree, node_id, |branch| {
            Condition::from_branch(branch, is_cumulative, &vocabulary)
        })?;
        let (text, suffix) =
            (vocabulary.format_comparison(&condition)?, condition.get_brief_suffixes().concat());
        let flags = [condition.takes_unseen, condition.shows_missing(), condition.is_marked()];
        let Condition { feature, operator, operands, region, .. } = condition;
        Ok((
            feature,
            text,
            suffix,
            operator.get_name(),
            operands.to_vec(),
            to_region_fields(region),
            flags,
        ))
    }

    fn describe_steps<'py>(
        &self,
        py: Python<'py>,
        node_ids: Vec<usize>,
        factory: ConditionFactory<'py>,
    ) -> PyResult<Vec<StepFields<'py>>> {
        let vocabulary = PyVocabulary(self, py);
        let describe_step = |branch: &Branch| {
            let condition = Condition::from_branch(branch, false, &vocabulary);
            let mut text = vocabulary.format_comparison(&condition)?;
            let comparison = vocabulary.make_string(&text)?;
            text.push_str(condition.get_exact_suffix());
            let object = factory.make_condition(vocabulary.make_string(&text)?, branch.node_id)?;
            let is_equality = condition.operator == Operator::In && condition.operands.len() == 1;
            Ok((condition.feature, object, comparison, is_equality, branch.is_otherwise()))
        };
        let tree = &self.tree.get().tree;
        node_ids.into_iter().map(|id| conditions::find_branch(tree, id, describe_step)?).collect()
    }

    fn collect_leaves<'py>(
        &self,
        py: Python<'py>,
        factory: ConditionFactory<'py>,
    ) -> PyResult<(Vec<usize>, Vec<Bound<'py, PyTuple>>)> {
        let (tree, vocabulary) = (&self.tree.get().tree, PyVocabulary(self, py));
        if tree.get_nodes()[0].is_leaf() {
            return Ok((vec![0], vec![PyTuple::empty(py)]));
        }
        let (mut leaf_ids, mut leaf_conditions) = (Vec::new(), Vec::new());
        // One condition for each feature, in order of first use.
        let mut current: Vec<(u32, Bound<PyAny>)> = Vec::new();
        // For each branch on the path, the entry of `current` that it replaced, if any.
        let mut replaced: Vec<Option<(usize, Bound<PyAny>)>> = Vec::new();
        conditions::visit_branches::<PyErr>(tree, |branch, depth| {
            for entry in replaced.drain(depth - 1..).rev() {
                match entry {
                    Some((index, object)) => current[index].1 = object,
                    None => drop(current.pop()),
                }
            }
            let condition = Condition::from_branch(branch, true, &vocabulary);
            let text = vocabulary.format_comparison(&condition)? + condition.get_exact_suffix();
            let object = factory.make_condition(vocabulary.make_string(&text)?, branch.node_id)?;
            if let Some(index) = current.iter().position(|entry| entry.0 == condition.feature) {
                replaced.push(Some((index, std::mem::replace(&mut current[index].1, object))));
            } else {
                replaced.push(None);
                current.push((condition.feature, object));
            }
            if tree.get_nodes()[branch.node_id].is_leaf() {
                leaf_ids.push(branch.node_id);
                leaf_conditions.push(PyTuple::new(py, current.iter().map(|entry| &entry.1))?);
            }
            Ok(true)
        })?;
        Ok((leaf_ids, leaf_conditions))
    }

    fn build_outline(
        &self,
        py: Python<'_>,
        mut node_ids: Option<Vec<usize>>,
    ) -> PyResult<OutlineFields> {
        node_ids.iter_mut().for_each(|ids| ids.sort_unstable());
        let is_shown = |id| node_ids.as_ref().is_none_or(|ids| ids.binary_search(&id).is_ok());
        let (tree, vocabulary) = (&self.tree.get().tree, PyVocabulary(self, py));
        let Outline { entries, has_mark, has_unseen_mark, has_empty_otherwise } =
            conditions::build_outline(tree, &vocabulary, is_shown, |text| {
                vocabulary.make_string(text)
            })?;
        let entries = entries.into_iter().map(|e| (e.node_id, e.depth, e.is_last, e.label));
        Ok((memory::collect_vec(entries)?, [has_mark, has_unseen_mark, has_empty_otherwise]))
    }

    fn format_threshold_branches(
        &self,
        py: Python<'_>,
        feature: u32,
        threshold: f64,
        missing_branch: u32,
    ) -> PyResult<Vec<String>> {
        check_argument!(
            self.features.contains_key(&feature),
            "feature is {feature}; use one of the tree's"
        )?;
        let kind = SplitKind::Ranges(Thresholds::from_iter([threshold]));
        let (split, reachable) = (&Split { feature, missing_branch, kind }, &Region::default());
        let vocabulary = PyVocabulary(self, py);
        let format_branch = |index| {
            let branch = Branch { node_id: 0, split, index, reachable };
            let condition = Condition::from_branch(&branch, false, &vocabulary);
            Ok(vocabulary.format_comparison(&condition)? + &condition.get_brief_suffixes().concat())
        };
        (0..2).map(format_branch).collect()
    }
}
