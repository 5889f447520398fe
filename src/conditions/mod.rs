//! The condition of each branch of a tree, as fields and as text.
//!
//! The core has no names or values, so the caller supplies them through `Vocabulary`.

mod comparison;
mod outline;
mod region;
mod traversal;

pub use comparison::{Condition, FeatureDescription, MARK, Operator, Vocabulary};
pub use outline::{Outline, build_outline};
pub use region::Region;
pub use traversal::{Branch, find_branch, visit_branches};
