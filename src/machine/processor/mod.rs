//! What the processor is, and which designs of core it has.

pub mod design;
pub mod kinds;
pub mod model;
pub mod topdown;
