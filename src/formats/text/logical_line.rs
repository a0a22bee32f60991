//! What the layers of the parser hand to each other.

use super::source_lines::SourceRange;

/// One line of a trace, perhaps still behind a logger's prefix.
#[derive(Debug, Clone, Copy, Default)]
pub struct Line<'a> {
    pub text: &'a str,
    /// The rest of the record that held it, which may name its writer.
    pub context: &'a str,
    pub source: SourceRange,
    /// How many records lie around it.
    pub nesting: usize,
    /// Numbers the fields that each hold a whole stack, which no frame outside it can join. 0 in others.
    pub field: u32,
    pub repaired: bool,
    /// Whether it is the end of a string that a wrap may have cut.
    pub is_unfinished: bool,
    /// Whether it came from a list of frames, so that it is surely part of one.
    pub is_listed: bool,
    /// Whether it is the other fields of a record that holds a stack.
    pub is_record: bool,
}
