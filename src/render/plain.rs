//! Writes with no markup, for a terminal or a mail.

use super::document::{Block, Document, Line, Span};

/// A link is followed by its address.
pub fn write(document: &Document) -> String {
    let with_links = |words: &Line| {
        let url = |span: &Span| match span {
            Span::Link { url, .. } => format!(": {url}"),
            _ => String::new(),
        };
        line(words) + &words.0.iter().map(url).collect::<String>()
    };
    let block = |block: &Block| match block {
        Block::Heading(words) | Block::Paragraph(words) => with_links(words) + "\n",
        Block::List(items) => items
            .iter()
            .map(|item| format!("- {}\n", with_links(item)))
            .collect(),
        Block::Code(text) => text.lines().map(|line| format!("    {line}\n")).collect(),
    };
    Vec::from_iter(document.0.iter().map(block)).join("\n")
}

/// Leaves out the addresses of links.
pub fn line(parts: &Line) -> String {
    let span = |span: &Span| match span {
        Span::Text(text) | Span::Strong(text) | Span::Code(text) => text.clone(),
        Span::Link { label, .. } => line(label),
    };
    parts.0.iter().map(span).collect()
}
