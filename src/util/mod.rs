//! Infrastructure that is independent of decision trees.

pub mod bits;
pub mod context;
pub mod float;
pub mod memory;
