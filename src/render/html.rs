//! Writes a line as HTML, for a page.

use html_escape::{encode_double_quoted_attribute, encode_text};

use super::document::{Line, Span};

pub fn line(parts: &Line) -> String {
    let span = |span: &Span| match span {
        Span::Text(words) => encode_text(words).into_owned(),
        Span::Strong(words) => format!("<strong>{}</strong>", encode_text(words)),
        Span::Code(code) => format!("<code>{}</code>", encode_text(code)),
        Span::Link { label, url } => format!(
            r#"<a href="{}" rel="noreferrer">{}</a>"#,
            encode_double_quoted_attribute(url),
            line(label)
        ),
    };
    parts.0.iter().map(span).collect()
}
