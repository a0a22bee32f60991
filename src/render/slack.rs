//! Writes a document in Slack's markup.

use html_escape::encode_text;

use super::document::{Block, Document, Line, Span};

/// Users' text is escaped, since Slack reads `<!channel>` even in code.
pub fn write(document: &Document) -> String {
    let block = |block: &Block| match block {
        Block::Heading(words) | Block::Paragraph(words) => line(words),
        Block::List(items) => items
            .iter()
            .map(|item| format!("• {}", line(item)))
            .collect::<Vec<_>>()
            .join("\n"),
        Block::Code(text) => format!("```{}```", encode_text(&text.replace('`', "'"))),
    };
    document.0.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn line(parts: &Line) -> String {
    let span = |span: &Span| match span {
        Span::Text(words) => words.clone(),
        Span::Strong(words) => format!("*{words}*"),
        Span::Code(code) => format!("`{}`", encode_text(&code.replace('`', "'"))),
        Span::Link { label, url } => format!("<{url}|{}>", line(label)),
    };
    parts.0.iter().map(span).collect()
}
