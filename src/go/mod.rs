//! Facts about Go: names, import paths, versions, and the runtime's messages and their classes.

pub mod build_info;
mod class;
pub mod import_path;
pub mod list_file;
pub mod name;
pub mod package;
pub mod release;
pub mod runtime_frames;
pub mod runtime_message;
pub mod standard_library;
pub mod toolchain;

pub use class::Class;
