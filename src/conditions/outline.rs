//! The nodes that a text export or a plot shows, each with the label of its branch.

use super::comparison::{Condition, Vocabulary};
use super::traversal::visit_branches;
use crate::tree::Tree;

pub struct OutlineEntry<L> {
    pub node_id: usize,
    pub depth: usize,
    /// Whether it is the last shown child of its parent.
    pub is_last: bool,
    pub label: L,
}

pub struct Outline<L> {
    /// In preorder. The root has an empty label.
    pub entries: Vec<OutlineEntry<L>>,
    /// Whether a label ends with `MARK`, and whether such a branch takes unseen categories.
    pub has_mark: bool,
    pub has_unseen_mark: bool,
    /// Whether a shown multi-way split has no training rows in its last branch.
    pub has_empty_otherwise: bool,
}

/// The nodes for which `is_shown` holds, as it must for their ancestors. An empty last branch of a
/// multi-way split is shown only if a known category can take it. `make_label` stores a text.
pub fn build_outline<V: Vocabulary, L>(
    tree: &Tree,
    vocabulary: &V,
    is_shown: impl Fn(usize) -> bool,
    make_label: impl Fn(&str) -> Result<L, V::Error>,
) -> Result<Outline<L>, V::Error> {
    let root = OutlineEntry { node_id: 0, depth: 0, is_last: true, label: make_label("")? };
    let mut outline = Outline {
        entries: vec![root],
        has_mark: false,
        has_unseen_mark: false,
        has_empty_otherwise: false,
    };
    // By depth, the index in `entries` of the current node's ancestor, or of its previous sibling.
    let (mut path, mut text) = (vec![0], String::new());
    visit_branches::<V::Error>(tree, |branch, depth| {
        if !is_shown(branch.node_id) {
            return Ok(false);
        }
        if branch.is_otherwise() && tree.get_nodes()[branch.node_id].row_count == 0 {
            outline.has_empty_otherwise = true;
            let level_count = vocabulary.get_feature(branch.split.feature).level_count;
            if branch.compute_taken_region().count_levels(level_count) == 0 {
                return Ok(false);
            }
        }
        let condition = Condition::from_branch(branch, false, vocabulary);
        text.clear();
        text.push_str(if branch.is_otherwise() { "otherwise: " } else { "" });
        condition.write_comparison(&mut text, vocabulary)?;
        if branch.is_otherwise() {
            text.push_str(condition.get_exact_suffix());
        } else {
            text.extend(condition.get_brief_suffixes());
            outline.has_mark |= condition.is_marked();
            outline.has_unseen_mark |= condition.takes_unseen;
        }
        if let Some(&sibling_index) = path.get(depth) {
            outline.entries[sibling_index].is_last = false;
        }
        path.truncate(depth);
        path.push(outline.entries.len());
        let (node_id, label) = (branch.node_id, make_label(&text)?);
        outline.entries.push(OutlineEntry { node_id, depth, is_last: true, label });
        Ok(true)
    })?;
    Ok(outline)
}
