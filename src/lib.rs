//! Exact decision trees by Hunt's algorithm.
//!
//! The columns of a [`Dataset`] are presorted or binned once (`index`). `builder` grows a tree on a
//! working copy of them (`partition`), and asks `split` for each node's best split under a
//! `criterion`. [`prune`] makes a tree smaller. A [`Tree`] is independent of training.
//!
//! # Glossary
//!
//! - **Feature**: a column of the table. It is nominal, ordinal or continuous. Every value is an
//!   `f64`: categories are integer codes, and NaN is missing.
//! - **Split**: a node's decision rule, on one feature. Each outcome is a **branch**.
//! - **Label statistics**: sums over some rows, such as their class counts.
//! - **Cost**: weight times impurity. A split's **gain** is the cost that it removes.
//! - **Presorted column**: the rows of a feature with many distinct values, in order of value.
//! - **Binned column**: for each row, the rank of its value. There is one **bin** for each value.
//! - **Sparse column**: the non-zero **entries** of a feature that is mostly zero, in order of value.
//! - **Histogram**: the label statistics of each bin of a feature, at one node.
//! - **Incumbent**: the score that a split must improve on.
//!
//! ```
//! use hunt_rs::{Column, Dataset, FeatureKind, Options, ExecutionContext, Target, fit};
//!
//! let income = [60.0, 70.0, 85.0, 90.0];
//! let columns = [Column { values: income.as_slice().into(), kind: FeatureKind::Continuous }];
//! let target = Target::Classes { labels: &[0, 0, 1, 1], count: 2 };
//! let data = Dataset::new(&columns, target, None)?;
//! let fitted = fit(&data, &Options::default(), &ExecutionContext::new_serial())?;
//! let leaf_id = fitted.tree.find_leaf(|_| 88.0);
//! assert_eq!(fitted.tree.get_nodes()[leaf_id].prediction, 1.0);
//! # Ok::<(), hunt_rs::Error>(())
//! ```

mod builder;
pub mod conditions;
mod criterion;
mod data;
pub mod distributed;
mod error;
pub mod evaluate;
mod fit;
mod histogram;
pub mod impurity;
mod index;
mod kernel;
pub mod model_selection;
mod options;
mod partition;
pub mod path_summary;
pub mod predict;
pub mod prune;
#[cfg(feature = "python")]
mod python;
mod refit;
pub mod serialize;
pub mod shap;
mod split;
mod threshold_scores;
pub mod tree;
mod util;

pub use builder::{RankedSplit, rank_splits};
pub use data::{Column, Dataset, FeatureKind, MAX_CLASSES, MAX_ROWS, SparseColumn, Target, Values};
pub use error::{Error, Result};
pub use fit::{FitResult, fit};
pub use impurity::CriterionKind;
pub use kernel::{Kernel, KernelConfig, KernelLog};
pub use options::{FoldOptions, FoldRows, Options, Pruning, Search, SplitterKind};
pub use threshold_scores::{ThresholdScore, score_thresholds};
pub use tree::Tree;
pub use util::context::ExecutionContext;
