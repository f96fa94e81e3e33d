//! From a sample to figures. `binding` ties the formulas to a context once. For each sample, `values` scales the counts,
//! `plausibility` checks them, and `aggregate` applies the formulas.

pub mod aggregate;
pub mod binding;
pub mod channels;
pub mod core_activity;
pub mod evaluator;
pub mod place_rollup;
pub mod plausibility;
pub mod row_figures;
pub mod rows;
pub mod slots;
pub mod values;
