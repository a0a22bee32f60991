//! Styles, and text that is safe to print. The caller's stream drops colours where they do not fit.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ALARM: Style = AnsiColor::Red.on_default().bold();
pub const CULPRIT: Style = AnsiColor::Yellow.on_default().bold();
pub const DEPENDENCY: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();

/// Text from a report, on one line and unable to steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The same, with its lines and tabs.
pub fn printable_lines(text: &str) -> String {
    text.replace(
        |it: char| it.is_control() && it != '\n' && it != '\t',
        "\u{fffd}",
    )
}

/// One row of a list of facts.
pub fn write_fact(out: &mut impl Write, label: &str, value: &str) -> io::Result<()> {
    writeln!(out, "  {DIM}{label:<12}{DIM:#} {}", printable(value))
}

/// Prints to standard output. A reader that has gone, such as `head`, is no failure.
pub fn print(text: &[u8]) -> io::Result<()> {
    match anstream::stdout().write_all(text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
