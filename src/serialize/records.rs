//! The serialized form of nodes. It is separate from `Node`, which can change without the format.

use std::fmt;

use serde::de::{self, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::error;
use crate::tree::{ClassCount, Codes, Node, Split, SplitKind, Tree};

/// JSON omits empty fields. The binary encoding has no field names, and so can omit none.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct NodeRecord<const IS_JSON: bool> {
    #[serde(rename = "rows")]
    row_count: u32,
    weight: f64,
    impurity: f64,
    prediction: f64,
    /// Present if it differs from `prediction`.
    #[serde(rename = "observed", default, skip_serializing_if = "is_omitted::<IS_JSON, _>")]
    observed_value: Option<f64>,
    #[serde(rename = "test", default, skip_serializing_if = "is_omitted::<IS_JSON, _>")]
    split: Option<SplitRecord>,
    #[serde(default, skip_serializing_if = "is_omitted::<IS_JSON, _>")]
    first_child: Option<u32>,
    /// Class, row count and weight.
    #[serde(rename = "tallies", default, skip_serializing_if = "is_omitted::<IS_JSON, _>")]
    class_counts: Option<SmallVec<(u32, u32, f64), 2>>,
}

fn is_omitted<const IS_JSON: bool, T>(field: &Option<T>) -> bool {
    IS_JSON && field.is_none()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SplitRecord {
    feature: u32,
    #[serde(rename = "missing")]
    missing_branch: u32,
    #[serde(rename = "form")]
    kind: SplitKindRecord,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum SplitKindRecord {
    Ranges(SmallVec<ThresholdRecord, 2>),
    Subset { members: Codes, branch: u32 },
    Values(Codes),
    Presence,
}

impl<const IS_JSON: bool> NodeRecord<IS_JSON> {
    fn new(tree: &Tree, node: &Node) -> Self {
        let counts = if node.is_leaf() { tree.get_class_counts(node) } else { &[] };
        let counts = counts.iter().map(|count| (count.class, count.row_count, count.weight));
        let is_adjusted = tree.get_class_count() == 0 && node.observed_value != node.prediction;
        Self {
            observed_value: is_adjusted.then_some(node.observed_value),
            row_count: node.row_count,
            weight: node.weight,
            impurity: node.impurity,
            prediction: node.prediction,
            split: node.split.as_ref().map(SplitRecord::from),
            first_child: node.split.as_ref().map(|_| node.first_child),
            class_counts: (counts.len() > 0).then(|| counts.collect()),
        }
    }

    fn append_to(self, nodes: &mut Vec<Node>, counts: &mut Vec<ClassCount>) -> error::Result<()> {
        let class_counts = self.class_counts.unwrap_or_default();
        nodes.try_reserve(1)?;
        counts.try_reserve(class_counts.len())?;
        let start = counts.len() as u32;
        let to_count = |(class, row_count, weight)| ClassCount { class, row_count, weight };
        counts.extend(class_counts.into_iter().map(to_count));
        nodes.push(Node {
            split: self.split.map(Split::from),
            first_child: self.first_child.unwrap_or(0),
            row_count: self.row_count,
            weight: self.weight,
            impurity: self.impurity,
            prediction: self.prediction,
            observed_value: self.observed_value.unwrap_or(self.prediction),
            class_range: start..counts.len() as u32,
        });
        Ok(())
    }
}

impl From<&Split> for SplitRecord {
    fn from(split: &Split) -> Self {
        let kind = match &split.kind {
            SplitKind::Ranges(thresholds) => {
                SplitKindRecord::Ranges(thresholds.iter().map(|&t| ThresholdRecord(t)).collect())
            }
            SplitKind::Subset { members, branch } => {
                SplitKindRecord::Subset { members: members.clone(), branch: *branch }
            }
            SplitKind::Values(codes) => SplitKindRecord::Values(codes.clone()),
            SplitKind::IsMissing => SplitKindRecord::Presence,
        };
        Self { feature: split.feature, missing_branch: split.missing_branch, kind }
    }
}

impl From<SplitRecord> for Split {
    fn from(record: SplitRecord) -> Self {
        let kind = match record.kind {
            SplitKindRecord::Ranges(thresholds) => {
                SplitKind::Ranges(thresholds.iter().map(|t| t.0).collect())
            }
            SplitKindRecord::Subset { members, branch } => SplitKind::Subset { members, branch },
            SplitKindRecord::Values(codes) => SplitKind::Values(codes),
            SplitKindRecord::Presence => SplitKind::IsMissing,
        };
        Self { feature: record.feature, missing_branch: record.missing_branch, kind }
    }
}

/// Serializes a tree's nodes as a sequence.
pub struct NodeSerializer<'a, const IS_JSON: bool>(pub &'a Tree);

impl NodeSerializer<'_, false> {
    /// An upper bound on the length in Postcard, where an integer or a tag takes at most 10 bytes.
    pub fn compute_max_binary_size(&self) -> usize {
        let (nodes, splits) = (self.0.get_nodes(), self.0.iter_splits());
        let value_count: usize =
            splits.map(|s| s.get_thresholds().len() + s.get_categories().len()).sum();
        let class_count = self.0.get_class_counts(&nodes[0]).len();
        10 * (1 + 10 * nodes.len() + value_count + 3 * class_count)
    }
}

impl<const IS_JSON: bool> Serialize for NodeSerializer<'_, IS_JSON> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nodes = self.0.get_nodes().iter();
        serializer.collect_seq(nodes.map(|node| NodeRecord::<IS_JSON>::new(self.0, node)))
    }
}

/// A file's nodes and class counts, not yet validated, or `Error::OutOfMemory`.
pub struct ParsedNodes(pub error::Result<(Vec<Node>, Vec<ClassCount>)>);

impl<'de> Deserialize<'de> for ParsedNodes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(NodesVisitor)
    }
}

struct NodesVisitor;

impl<'de> Visitor<'de> for NodesVisitor {
    type Value = ParsedNodes;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of nodes")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<ParsedNodes, A::Error> {
        let (mut nodes, mut class_counts) = (Vec::new(), Vec::new());
        if let Err(error) = nodes.try_reserve_exact(list.size_hint().unwrap_or(0)) {
            return Ok(ParsedNodes(Err(error.into())));
        }
        while let Some(record) = list.next_element::<NodeRecord<false>>()? {
            if let Err(error) = record.append_to(&mut nodes, &mut class_counts) {
                while list.next_element::<NodeRecord<false>>()?.is_some() {}
                return Ok(ParsedNodes(Err(error)));
            }
        }
        Ok(ParsedNodes(Ok((nodes, class_counts))))
    }
}

/// A number, or `"-inf"`, which JSON has no number for.
struct ThresholdRecord(f64);

impl Serialize for ThresholdRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            f64::NEG_INFINITY if serializer.is_human_readable() => serializer.serialize_str("-inf"),
            number => serializer.serialize_f64(number),
        }
    }
}

impl<'de> Deserialize<'de> for ThresholdRecord {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(ThresholdVisitor).map(Self)
        } else {
            f64::deserialize(deserializer).map(Self)
        }
    }
}

struct ThresholdVisitor;

impl Visitor<'_> for ThresholdVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number or \"-inf\"")
    }

    fn visit_f64<E>(self, number: f64) -> Result<f64, E> {
        Ok(number)
    }

    fn visit_i64<E>(self, number: i64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_u64<E>(self, number: u64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        match text {
            "-inf" => Ok(f64::NEG_INFINITY),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}
