//! Facts about Go: names, import paths, versions and classes of crash.

mod class;
pub mod import_path;
pub mod name;
pub mod release;

pub use class::Class;
