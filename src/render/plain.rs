//! Writes a line with no markup and no links, for a terminal.

use super::document::{Line, Span};

pub fn line(parts: &Line) -> String {
    let span = |span: &Span| match span {
        Span::Text(text) | Span::Strong(text) | Span::Code(text) => text.clone(),
        Span::Link { label, .. } => line(label),
    };
    parts.0.iter().map(span).collect()
}
