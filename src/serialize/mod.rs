//! The model file, which is versioned JSON with a flat list of nodes, and the binary encoding of the
//! same document that pickles use. `docs/model-file.md` describes both.

mod records;
mod validate;

use std::io;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::impurity::CriterionKind;
use crate::tree::{CostMatrix, DecisionPolicy, Header, Task, Tree};
use crate::util::memory;
use records::{NodeSerializer, ParsedNodes};

const FORMAT: &str = "hunt_rs";
const VERSION: u64 = 2;
/// The first bytes of the binary encoding. No JSON text starts with them.
pub const BINARY_PREFIX: &[u8] = b"hunt_rs:";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document<'a, Nodes> {
    format: String,
    version: u64,
    criterion: CriterionKind,
    #[serde(rename = "features")]
    feature_count: usize,
    #[serde(rename = "classes")]
    class_count: usize,
    smoothing: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    bounded_smoothing: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    class_weights: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cost_matrix: Option<Vec<(u32, u32, f64)>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    monotonic: Vec<i8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    positive_class: Option<u32>,
    #[serde(borrow)]
    schema: &'a RawValue,
    nodes: Nodes,
}

/// The fields that a document of every version has.
#[derive(Deserialize)]
struct VersionHeader {
    format: String,
    version: u64,
}

/// Serializes a tree. `schema` is any JSON text, and is stored verbatim.
pub fn to_json(tree: &Tree, schema: &str) -> Result<Vec<u8>> {
    let capacity = schema.len() + tree.get_nodes().len() * 128;
    write_document(tree.get_header(), schema, NodeSerializer::<true>(tree), capacity)
}

/// Deserializes a tree and its schema. A tree that loads is safe to use, whoever wrote the file.
pub fn from_json(json: &[u8]) -> Result<(Tree, String)> {
    let (header, schema, nodes) = parse_document(json)?;
    Ok((build_tree(header, nodes, json.len())?, schema))
}

/// As `to_json`, several times faster: the JSON document without nodes, then the nodes in Postcard.
pub fn to_binary(tree: &Tree, schema: &str) -> Result<Vec<u8>> {
    let document = write_document(tree.get_header(), schema, (), schema.len())?;
    let (prefix, nodes) =
        ([BINARY_PREFIX, &document, &[0]].concat(), NodeSerializer::<false>(tree));
    let mut bytes = memory::allocate_zeroed(prefix.len() + nodes.compute_max_binary_size())?;
    bytes[..prefix.len()].copy_from_slice(&prefix);
    let written = postcard::to_slice(&nodes, &mut bytes[prefix.len()..]);
    let size = prefix.len() + written.expect("`bytes` has the maximum size").len();
    bytes.truncate(size);
    Ok(bytes)
}

/// The inverse of `to_binary`, with the validation of `from_json`.
pub fn from_binary(bytes: &[u8]) -> Result<(Tree, String)> {
    let content = bytes.strip_prefix(BINARY_PREFIX).unwrap_or_default();
    // JSON has no NUL bytes.
    let mut parts = content.splitn(2, |&byte| byte == 0);
    let (header, schema, ()) = parse_document(parts.next().unwrap_or_default())?;
    let nodes = postcard::from_bytes_exact(parts.next().unwrap_or_default())
        .map_err(|error| make_corruption_error(error.to_string()))?;
    Ok((build_tree(header, nodes, bytes.len())?, schema))
}

fn write_document(
    header: &Header,
    schema: &str,
    nodes: impl Serialize,
    capacity: usize,
) -> Result<Vec<u8>> {
    let document = Document {
        format: FORMAT.into(),
        version: VERSION,
        criterion: header.criterion,
        feature_count: header.feature_count,
        class_count: header.task.get_class_count(),
        smoothing: header.smoothing,
        bounded_smoothing: header.bounded_smoothing,
        class_weights: header.policy.class_weights.clone(),
        cost_matrix: header.policy.cost_matrix.as_ref().map(CostMatrix::list_entries),
        monotonic: header.policy.monotonic.clone(),
        positive_class: header.policy.positive_class,
        schema: serde_json::from_str(schema)
            .map_err(|error| Error::Invalid(format!("schema is not valid JSON: {error}")))?,
        nodes,
    };
    let mut writer = FallibleWriter(memory::allocate_capacity(capacity)?);
    serde_json::to_writer(&mut writer, &document).map_err(|_| Error::OutOfMemory)?;
    Ok(writer.0)
}

/// The header, the schema and the nodes of a JSON document.
fn parse_document<'a, Nodes: Deserialize<'a>>(json: &'a [u8]) -> Result<(Header, String, Nodes)> {
    let document: Document<Nodes> = serde_json::from_slice(json).or_else(|error| {
        // A newer version may have other fields, so report the version first.
        if let Ok(VersionHeader { format, version }) = serde_json::from_slice(json) {
            check_version(&format, version)?;
        }
        Err(make_corruption_error(error.to_string()))
    })?;
    check_version(&document.format, document.version)?;
    let Document { criterion, feature_count, class_count, smoothing, bounded_smoothing, .. } =
        document;
    let Document { class_weights, cost_matrix, monotonic, positive_class, .. } = document;
    let as_corruption = |error| match error {
        Error::Invalid(reason) => make_corruption_error(reason),
        other => other,
    };
    let cost_matrix = cost_matrix.map(|entries| CostMatrix::new(class_count, &entries));
    let cost_matrix = cost_matrix.transpose().map_err(as_corruption)?;
    let policy = DecisionPolicy { class_weights, cost_matrix, monotonic, positive_class };
    let task = Task::new(class_count);
    policy.validate_for(task, feature_count).map_err(as_corruption)?;
    let header = Header { task, criterion, feature_count, smoothing, bounded_smoothing, policy };
    Ok((header, document.schema.get().into(), document.nodes))
}

fn build_tree(header: Header, nodes: ParsedNodes, file_size: usize) -> Result<Tree> {
    let (mut nodes, class_counts) = nodes.0?;
    validate::validate_tree(&header, &nodes, &class_counts, file_size)?;
    if header.task != Task::Regression {
        nodes.iter_mut().for_each(|node| node.observed_value = 0.0);
    }
    Tree::build_from_nodes(header, nodes, &class_counts)
}

fn check_version(format: &str, version: u64) -> Result<()> {
    match (format, version) {
        (FORMAT, 1..=VERSION) => Ok(()),
        (FORMAT, 0) => Err(make_corruption_error("there is no version 0".into())),
        (FORMAT, _) => Err(Error::Invalid(format!(
            "the model file has format version {version}, which is newer than this hunt_rs can \
             read (version {VERSION}); upgrade hunt_rs"
        ))),
        _ => Err(make_corruption_error(format!("its \"format\" is {format:?}, not \"hunt_rs\""))),
    }
}

fn make_corruption_error(reason: String) -> Error {
    // A parser's message may quote any amount of the file, so `reason` is truncated.
    Error::Invalid(format!(
        "the model file is damaged, or is not a hunt_rs model: {reason:.300}; \
         restore it or save the tree again"
    ))
}

/// A byte buffer that returns an error when an allocation fails.
struct FallibleWriter(Vec<u8>);

impl io::Write for FallibleWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.capacity() - self.0.len() < bytes.len() {
            self.0.try_reserve(bytes.len())?;
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
