//! The bytes of one file to text: UTF-8, or UTF-16 with a byte order mark.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Bytes that a stream is read in. The first piece decides whether a file is text.
const PIECE: usize = 256 * 1024;
/// A streamed line that is longer is read as several.
const LONGEST_STREAMED_LINE: usize = 32 * 1024 * 1024;
/// Bytes at the start of a file in which control characters are counted.
const SAMPLE: usize = 8 * 1024;
/// A binary format has a byte that is no text this near to its magic number.
const HEADER: usize = 32;

/// Why bytes could not become text.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the input is empty")]
    Empty,
    #[error("the text is larger than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    /// With what it is instead, such as `PNG data (image/png)`.
    #[error("the input is not text: it is {0}")]
    NotText(String),
    #[error("{0}")]
    Unreadable(String),
}

impl From<io::Error> for DecodeError {
    /// A reader that knows the cause wraps a `DecodeError` in its error.
    fn from(error: io::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|error| Self::Unreadable(error.to_string()))
    }
}

/// Takes bytes that `decode_lines` would not change as they are, and gives any others back.
pub fn as_clean_text(bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    if Encoding::for_bom(&bytes).is_some() || needs_mending(&bytes) || check_text(&bytes).is_err() {
        return Err(bytes);
    }
    String::from_utf8(bytes).map_err(|error| error.into_bytes())
}

/// Hands a file over in runs of whole lines, with no NUL and no lone CR. What cannot be decoded
/// becomes U+FFFD. A file that is no text is refused before any of it is handed over.
pub fn decode_lines(
    input: &mut dyn Read,
    take: &mut dyn FnMut(&str) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    // UTF-8 is passed through, because Docker's binary headers must come out before it is decoded.
    let mut input = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut buffer = Vec::new();
    (&mut input).take(PIECE as u64).read_to_end(&mut buffer)?;
    check_text(&buffer)?;
    let (mut filled, mut added) = (buffer.len(), buffer.len());
    while added == PIECE {
        let bytes = &buffer[..filled];
        let end = match end_of_last_line(bytes, filled - added) {
            Some(end) => end,
            None if filled < LONGEST_STREAMED_LINE => 0,
            // Before the last character, which may be incomplete.
            None => (bytes.iter().rposition(|byte| byte & 0xc0 != 0x80))
                .filter(|&at| at + 4 >= filled)
                .unwrap_or(filled),
        };
        if end > 0 {
            take(&UTF_8.decode_without_bom_handling(&mend(&bytes[..end])).0)?;
            buffer.copy_within(end..filled, 0);
            filled -= end;
        }
        buffer.resize(filled + PIECE, 0);
        added = fill(&mut input, &mut buffer[filled..])?;
        filled += added;
    }
    take(
        &UTF_8
            .decode_without_bom_handling(&mend(&buffer[..filled]))
            .0,
    )
}

/// Reads until the buffer is full or the input ends. Unlike `read_to_end`, it clears nothing first.
fn fill(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match input.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// Where the last whole line ends. No line ends before `from`.
fn end_of_last_line(bytes: &[u8], from: usize) -> Option<usize> {
    let last = |byte: u8, to: usize| {
        // The length in a Docker header can look like a line break.
        memchr::memrchr_iter(byte, &bytes[from..to])
            .map(|at| from + at)
            .find(|&at| !bytes[..at].ends_with(&[0; 5]))
    };
    // A CR at the very end may be the first half of a CRLF.
    let end = last(b'\n', bytes.len()).or_else(|| last(b'\r', bytes.len() - 2))?;
    Some(end + 1)
}

/// Refuses a binary file. A magic number alone proves nothing: a log may start with `BM` or `MZ`.
fn check_text(bytes: &[u8]) -> Result<(), DecodeError> {
    let head = &bytes[..bytes.len().min(PIECE)];
    let sample = &head[..head.len().min(SAMPLE)];
    let kind = infer::get(sample).filter(|kind| kind.matcher_type() != infer::MatcherType::Text);

    let header = &head[..head.len().min(HEADER)];
    let has_binary_header = header.iter().any(|&byte| byte == 0 || is_control(byte))
        || str::from_utf8(header).is_err_and(|error| error.error_len().is_some());
    let controls = sample.iter().filter(|&&byte| is_control(byte)).count();
    let holds_crash = || {
        let words = [&b"goroutine "[..], b"panic"];
        let head = mend(head);
        (words.iter()).any(|word| memchr::memmem::find(&head, word).is_some())
    };
    let is_binary = (kind.is_some() && has_binary_header)
        || (controls >= 4 && controls * 20 > sample.len() && !holds_crash());
    if !is_binary {
        return Ok(());
    }
    Err(DecodeError::NotText(match kind {
        Some(kind) => format!(
            "{} data ({})",
            kind.extension().to_uppercase(),
            kind.mime_type()
        ),
        None => "binary data".to_owned(),
    }))
}

/// Whether a byte is a control character that terminals and logs have no use for.
fn is_control(byte: u8) -> bool {
    matches!(byte, 1..=6 | 14..=26 | 28..=31)
}

fn needs_mending(bytes: &[u8]) -> bool {
    memchr::memchr2_iter(0, b'\r', bytes)
        .any(|at| bytes[at] == 0 || bytes.get(at + 1) != Some(&b'\n'))
}

/// Drops Docker's stream headers and NULs, which PostgreSQL refuses, and turns each lone CR into a
/// line break.
fn mend(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !needs_mending(bytes) {
        return bytes.into();
    }
    let mut mended = Vec::with_capacity(bytes.len());
    let (mut rest, mut line_has_nul) = (bytes, false);
    while let [byte, after @ ..] = rest {
        match rest {
            // The stream's number and the length of a write, as Docker's API frames a log.
            [1 | 2, 0, 0, 0, 0, 0, _, _, text @ ..] => {
                rest = text;
                continue;
            }
            [0, ..] => line_has_nul = true,
            // Half of a wide character. It is made invalid, so that the loss shows as U+FFFD.
            _ if line_has_nul && is_control(*byte) => mended.push(0xff),
            _ => {
                line_has_nul &= !matches!(byte, b'\n' | b'\r');
                mended.push(*byte);
            }
        }
        rest = after;
    }
    for at in 0..mended.len() {
        if mended[at] == b'\r' && mended.get(at + 1) != Some(&b'\n') {
            mended[at] = b'\n';
        }
    }
    mended.into()
}
