//! Decides which rows are independent observations, and assigns them to folds.

mod folds;
mod observations;
mod patterns;
mod row_order;
mod sequence;

pub use folds::{Fold, Folds};
pub use observations::{Observations, split_by_target};
pub use patterns::sort_rows;
