//! What Windows PowerShell does to a program's standard error.
//!
//! It follows the first line with an error record, which quotes the command and a shortened copy
//! of that line, and it wraps every line at the console's width.

use std::borrow::Cow;

const CATEGORY: &str = "+ CategoryInfo";
/// Lines that are joined into one at most.
const MOST_PIECES: u32 = 64;

/// A message without the error record below it. The lines above the record were one line.
pub fn without_error_record(message: &str) -> Cow<'_, str> {
    if ![CATEGORY, "\n+ ~", "+ FullyQualifiedErrorId"]
        .iter()
        .any(|mark| message.contains(mark))
    {
        return message.into();
    }
    // The line that gives the command's position is in the user's language.
    let lines: Vec<_> = message.lines().collect();
    let Some(command) = lines.iter().skip(1).position(|line| line.starts_with("+ ")) else {
        return message.into();
    };
    let has_position = command > 0 && !lines[command + 1].starts_with(CATEGORY);
    lines[..=command - usize::from(has_position)]
        .join(" ")
        .into()
}

/// The console's width, if the first line of `text` is a line of the record that was wrapped.
pub fn console_width(text: &str) -> Option<usize> {
    let rest = text
        .strip_prefix("    ")
        .filter(|rest| rest.starts_with(CATEGORY))?;
    let mut lines = rest.lines();
    let (first, second) = (lines.next()?, lines.next()?);
    let is_wrapped = second.starts_with("  ") && !second.trim_start().starts_with("+ ");
    is_wrapped.then(|| first.chars().count() + 4)
}

/// How many lines at the start of `text` a console of this width made of one.
pub fn wrapped_lines(text: &str, width: usize) -> u32 {
    let mut lines = text.lines().peekable();
    let mut count = 1;
    while count < MOST_PIECES
        && let Some((line, next)) = lines.next().zip(lines.peek().copied())
    {
        // A wrap between words keeps the space; only a word as long as the line is broken.
        let is_whole = line.ends_with([')', ':'])
            && !next.starts_with(['.', ')'])
            && !next.starts_with(|c: char| c.is_ascii_digit())
            || line.rsplit_once(" +0x").is_some()
                && !next.trim_end().chars().all(|c| c.is_ascii_hexdigit());
        let is_broken = line.ends_with(' ') || line.chars().count() == width && !is_whole;
        let is_record = line.starts_with("  ") && !line.contains('/');
        if !is_broken || is_record || next.is_empty() || next.starts_with(char::is_whitespace) {
            break;
        }
        count += 1;
    }
    count
}
