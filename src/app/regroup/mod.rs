//! Applies today's rules to what is stored: reads every report again, then reviews every group.

mod divide;
mod redact;
mod replace;
mod reread;
pub mod review;
pub mod run;

pub use run::regroup;
