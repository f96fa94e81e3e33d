//! What `pmctop report` shows: stored results again, as text or as one HTML page.

mod check;
mod difference;
mod html;
mod page;
mod rack;
mod recording;
mod section;
mod stat;
mod watch;

pub use check::section as of_check;
pub use difference::section as of_difference;
pub use page::Page;
pub use rack::sections as of_rack;
pub use recording::{Course, section as of_recording};
pub use section::Section;
pub use stat::section as of_stat;
pub use watch::section as of_watch;
