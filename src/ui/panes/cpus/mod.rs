//! The cores and CPUs, as a table, a grid of bars or a map.

pub mod grid;
pub mod grid_layout;
pub mod map;
mod map_layout;
pub mod table;
mod table_columns;
mod topdown_bar;
