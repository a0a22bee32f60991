//! Quoted strings and their escapes, as JSON, logfmt, Python, Go and CSV write them.

use std::borrow::Cow;

/// The content of a string literal.
#[derive(Debug)]
pub struct Quoted<'a> {
    pub text: Cow<'a, str>,
    /// Just past the closing quote, or the line's end if the string was cut off.
    pub end: usize,
    pub is_closed: bool,
}

/// Whether a string doubles its quotes, as CSV does. A backslash then means nothing.
fn doubles_quotes(content: &[u8], quote: u8) -> bool {
    let Some(first) = memchr::memchr(quote, content) else {
        return false;
    };
    // In JSON, `\""` is an escaped quote and the closing one.
    let is_escaped = first > 0 && content[first - 1] == b'\\';
    content.get(first + 1) == Some(&quote)
        && !(is_escaped
            && matches!(
                content.get(first + 2),
                None | Some(b',' | b'}' | b']' | b' ')
            ))
}

/// Where the string that opens at `open` ends, and whether it is closed.
pub fn string_end(line: &str, open: usize) -> Option<(usize, bool)> {
    let bytes = line.as_bytes();
    let quote = *bytes
        .get(open)
        .filter(|byte| matches!(byte, b'"' | b'\''))?;
    let mut at = open + 1;
    let escape = if doubles_quotes(&bytes[at..], quote) {
        quote
    } else {
        b'\\'
    };
    while let Some(step) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(quote, escape, rest))
    {
        at += step;
        if bytes[at] == quote && (escape != quote || bytes.get(at + 1) != Some(&quote)) {
            return Some((at + 1, true));
        }
        at += 2;
    }
    Some((line.len(), false))
}

/// Reads the string that opens at `open`, if one does.
pub fn quoted_at(line: &str, open: usize) -> Option<Quoted<'_>> {
    let (end, is_closed) = string_end(line, open)?;
    let (quote, content) = (
        &line[open..=open],
        &line[open + 1..end - usize::from(is_closed)],
    );
    let text = match doubles_quotes(&line.as_bytes()[open + 1..], line.as_bytes()[open]) {
        true => content.replace(&quote.repeat(2), quote).into(),
        false => unescape(content, quote == "\""),
    };
    Some(Quoted {
        text,
        end,
        is_closed,
    })
}

/// Undoes one level of escapes. Unknown ones stay as they are, and so does `\'` between double
/// quotes, where it belongs to a string further in.
pub fn unescape(text: &str, is_double_quoted: bool) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        plain.push_str(&rest[..at]);
        let known = escape(&rest[at..]).filter(|&found| !(is_double_quoted && found == ('\'', 2)));
        let (c, length) = known.unwrap_or(('\\', 1));
        if c != '\0' {
            plain.push(c);
        }
        rest = &rest[at + length..];
    }
    plain.push_str(rest);
    plain.into()
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let number = |from: usize, digits: usize, radix| {
        let digits = text
            .get(from..from + digits)
            .filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, radix).ok()
    };
    Some(match *text.as_bytes().get(1)? {
        b'n' => ('\n', 2),
        b't' => ('\t', 2),
        b'r' => ('\r', 2),
        same @ (b'\\' | b'"' | b'\'' | b'/') => (char::from(same), 2),
        b'0' => (char::from_u32(number(1, 3, 8)?)?, 4),
        b'U' => (char::from_u32(number(2, 8, 16)?)?, 10),
        b'u' => match number(2, 4, 16)? {
            high @ 0xd800..=0xdbff => {
                let low = number(8, 4, 16)?
                    .checked_sub(0xdc00)
                    .filter(|low| *low < 0x400)?;
                (char::from_u32(0x10000 + ((high - 0xd800) << 10) + low)?, 12)
            }
            unit => (char::from_u32(unit)?, 6),
        },
        b'x' => {
            // Python's `b'…'` spells out each byte of UTF-8.
            let is_byte = |at: &usize| text.get(at * 4..at * 4 + 2) == Some("\\x");
            let bytes: Vec<u8> = (0..4)
                .take_while(is_byte)
                .map_while(|at| number(at * 4 + 2, 2, 16))
                .map(|byte| byte as u8)
                .collect();
            let whole = bytes.utf8_chunks().next()?.valid().chars().next();
            whole.map_or((char::from(bytes[0]), 4), |c| (c, c.len_utf8() * 4))
        }
        _ => return None,
    })
}
