//! Writes a document as Markdown, for an issue or a chat.

use super::document::{Block, Document, Line, Span};

pub fn write(document: &Document) -> String {
    let block = |block: &Block| match block {
        Block::Heading(heading) => format!("### {}", line(heading)),
        Block::Paragraph(paragraph) => line(paragraph),
        Block::List(items) => items
            .iter()
            .map(|item| format!("- {}", line(item)))
            .collect::<Vec<_>>()
            .join("\n"),
        Block::Code(text) => fenced(text),
    };
    document
        .0
        .iter()
        .map(block)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn line(parts: &Line) -> String {
    let span = |span: &Span| match span {
        Span::Text(words) => words.clone(),
        Span::Strong(words) => format!("**{words}**"),
        Span::Code(code) => {
            let marks = backticks_around(code, 1);
            let padding = if marks.len() > 1 { " " } else { "" };
            format!("{marks}{padding}{code}{padding}{marks}")
        }
        Span::Link { label, url } => format!("[{}]({url})", line(label)),
    };
    parts.0.iter().map(span).collect()
}

fn fenced(text: &str) -> String {
    let fence = backticks_around(text, 3);
    format!(
        "{fence}\n{}\n{fence}",
        text.strip_suffix('\n').unwrap_or(text)
    )
}

/// A run of backticks that nothing in `text` can close.
fn backticks_around(text: &str, least: usize) -> String {
    let longest_run = text
        .split(|letter| letter != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn echoed_text_cannot_leave_its_code() {
        let code = |text| line(&Line::default().code(text));
        assert_eq!(code("a` @all\r\n/close `"), "`a' @all  /close '`");
        assert_eq!(code(" "), "`?`");
        assert_eq!(
            line(&Line::prose("It is from @all #1, not v1.2.")),
            "It is from `@all` `#1`, not `v1.2`."
        );
        assert_eq!(
            line(&Line::default().verbatim("`a`\n@all")),
            "`` `a` @all ``"
        );
        assert_eq!(fenced("````\n@all\n"), "`````\n````\n@all\n`````");
    }
}
