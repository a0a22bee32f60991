//! Bytes to text.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

/// Bytes that decide a file's encoding.
const SNIFFED: usize = 8 * 1024;
/// Bytes that a stream is read in.
const PIECE: usize = 256 * 1024;
/// A streamed line that is longer is read as several.
const LONGEST_STREAMED_LINE: usize = 32 * 1024 * 1024;
const GZIP: &[u8] = b"\x1f\x8b";

/// Files that are no text, and what to call them.
const SIGNATURES: [(&[u8], &str); 10] = [
    (b"\x7fELF", "a program or a core dump"),
    (b"\x89PNG\r\n", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF89a", "a GIF image"),
    (b"%PDF-", "a PDF document"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it first"),
    (GZIP, "compressed with gzip twice; unpack it first"),
];

/// Why bytes could not become text.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the input is empty")]
    Empty,
    #[error("the text is larger than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Utf16 { is_big_endian: bool },
}

/// Gives UTF-8 with no NUL and no lone CR, of at most `limit` bytes.
///
/// Reads gzip and UTF-16 too. Clean UTF-8 is returned in the buffer that it came in.
pub fn decode(mut bytes: Vec<u8>, limit: usize) -> Result<String, DecodeError> {
    if bytes.starts_with(GZIP) {
        let mut inflated = Vec::new();
        let most = (limit as u64).saturating_add(1);
        // A file that was cut off still holds all that came before the cut.
        match MultiGzDecoder::new(bytes.as_slice())
            .take(most)
            .read_to_end(&mut inflated)
        {
            Err(error) if inflated.is_empty() => return Err(damaged_gzip(&error)),
            _ => bytes = inflated,
        }
    }
    if bytes.len() > limit {
        return Err(DecodeError::TooLarge { limit });
    }
    let encoding = sniff(&bytes)?;
    let mut text = to_text(bytes, encoding);
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.len() > limit {
        Err(DecodeError::TooLarge { limit })
    } else if text.trim_start().is_empty() {
        Err(DecodeError::Empty)
    } else {
        Ok(text)
    }
}

/// Decodes a stream as `decode` would, and hands it over in runs of whole lines.
pub fn decode_stream(mut input: impl Read, mut take: impl FnMut(&str)) -> Result<(), DecodeError> {
    let unreadable = |error: io::Error| DecodeError::Unreadable(error.to_string());
    let mut magic = Vec::new();
    input
        .by_ref()
        .take(2)
        .read_to_end(&mut magic)
        .map_err(unreadable)?;
    let is_gzip = magic == GZIP;
    let input = Cursor::new(magic).chain(input);
    let mut input: Box<dyn Read> = if is_gzip {
        Box::new(MultiGzDecoder::new(input))
    } else {
        Box::new(input)
    };
    let (mut buffer, mut filled) = (vec![0; PIECE], 0);
    let (mut encoding, mut is_blank, mut is_over) = (None, true, false);
    while !is_over {
        if buffer.len() < filled + PIECE / 2 {
            buffer.resize(filled + PIECE, 0);
        }
        let searched = filled;
        while filled < buffer.len() && !is_over {
            match input.read(&mut buffer[filled..]) {
                Ok(count) => (filled, is_over) = (filled + count, count == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) if is_gzip && (filled > 0 || encoding.is_some()) => is_over = true,
                Err(error) => {
                    return Err(if is_gzip {
                        damaged_gzip(&error)
                    } else {
                        unreadable(error)
                    });
                }
            }
        }
        let known = encoding.map_or_else(|| sniff(&buffer[..filled]), Ok)?;
        encoding = Some(known);
        let whole_lines = end_of_last_line(&buffer[..filled], searched, known);
        let end = match whole_lines {
            _ if is_over => filled,
            Some(end) => end,
            None if filled < LONGEST_STREAMED_LINE => continue,
            None => filled & !1,
        };
        let bytes = &buffer[..end];
        let clean = str::from_utf8(bytes)
            .ok()
            .filter(|_| known == Encoding::Utf8 && !needs_mending(bytes));
        let mended = if clean.is_none() {
            to_text(bytes.to_vec(), known)
        } else {
            String::new()
        };
        let text = clean.unwrap_or(&mended).trim_start_matches('\u{feff}');
        is_blank = is_blank && text.trim_start().is_empty();
        take(text);
        buffer.copy_within(end..filled, 0);
        filled -= end;
    }
    if is_blank {
        Err(DecodeError::Empty)
    } else {
        Ok(())
    }
}

fn damaged_gzip(error: &io::Error) -> DecodeError {
    DecodeError::Unreadable(format!("the input is a damaged gzip file: {error}"))
}

/// Where the last whole line ends. No line ends before `from`.
fn end_of_last_line(bytes: &[u8], from: usize, encoding: Encoding) -> Option<usize> {
    let mut ends = memchr::memrchr2_iter(b'\n', b'\r', &bytes[from..]).map(|at| from + at);
    let Encoding::Utf16 { is_big_endian } = encoding else {
        // A CR at the very end may be the first half of a CRLF.
        return ends
            .find(|&at| bytes[at] == b'\n' || at + 1 < bytes.len())
            .map(|at| at + 1);
    };
    let newline: &[u8] = if is_big_endian { b"\0\n" } else { b"\n\0" };
    ends.map(|at| at & !1)
        .find(|&at| bytes[at..].starts_with(newline))
        .map(|at| at + 2)
}

fn sniff(bytes: &[u8]) -> Result<Encoding, DecodeError> {
    let not_text = |what: &str| {
        Err(DecodeError::Unreadable(format!(
            "the input is not text: it is {what}"
        )))
    };
    if let Some((_, what)) = SIGNATURES
        .iter()
        .find(|(signature, _)| bytes.starts_with(signature))
    {
        return not_text(what);
    }
    let sample = &bytes[..bytes.len().min(SNIFFED)];
    match sample {
        [0xff, 0xfe, ..] => {
            return Ok(Encoding::Utf16 {
                is_big_endian: false,
            });
        }
        [0xfe, 0xff, ..] => {
            return Ok(Encoding::Utf16 {
                is_big_endian: true,
            });
        }
        _ => {}
    }
    let is_control = |byte: &u8| *byte < 0x20 && !matches!(byte, 0 | 7..=13 | 0x1b);
    let controls = sample.iter().filter(|byte| is_control(byte)).count();
    let holds_crash = || {
        [&b"goroutine "[..], b"panic"]
            .iter()
            .any(|word| memchr::memmem::find(bytes, word).is_some())
    };
    if controls >= 4 && controls * 20 > sample.len() && !holds_crash() {
        return not_text("binary data");
    }
    if memchr::memchr(0, sample).is_some() {
        let zeros = |parity: usize| {
            sample
                .iter()
                .skip(parity)
                .step_by(2)
                .filter(|byte| **byte == 0)
                .count()
        };
        let (even, odd) = (zeros(0), zeros(1));
        if even.max(odd) * 5 > sample.len() * 2 && even.min(odd) * 20 < sample.len() {
            return Ok(Encoding::Utf16 {
                is_big_endian: even > odd,
            });
        }
    }
    Ok(Encoding::Utf8)
}

fn to_text(bytes: Vec<u8>, encoding: Encoding) -> String {
    let mut bytes = match encoding {
        Encoding::Utf8 => bytes,
        Encoding::Utf16 { is_big_endian } => {
            let unit = if is_big_endian {
                u16::from_be_bytes
            } else {
                u16::from_le_bytes
            };
            let characters = char::decode_utf16(bytes.as_chunks().0.iter().map(|pair| unit(*pair)));
            characters
                .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect::<String>()
                .into_bytes()
        }
    };
    if needs_mending(&bytes) {
        mend(&mut bytes);
    }
    String::from_utf8(bytes).unwrap_or_else(|error| lossy(error.as_bytes()))
}

fn needs_mending(bytes: &[u8]) -> bool {
    memchr::memchr2_iter(0, b'\r', bytes)
        .any(|at| bytes[at] == 0 || bytes.get(at + 1) != Some(&b'\n'))
}

/// Drops NULs, and turns each lone CR into a line break.
fn mend(bytes: &mut Vec<u8>) {
    let (mut from, mut to) = (0, 0);
    while from < bytes.len() {
        match bytes[from..] {
            // The header that Docker's API puts before each write.
            [1 | 2, 0, 0, 0, 0, 0, _, _, ..] => from += 7,
            [0, ..] => {}
            [byte, ..] => {
                bytes[to] = byte;
                to += 1;
            }
            [] => break,
        }
        from += 1;
    }
    bytes.truncate(to);
    for at in 0..bytes.len() {
        if bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n') {
            bytes[at] = b'\n';
        }
    }
}

fn lossy(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        match chunk.invalid() {
            [] => {}
            // Latin-1's no-break space and middle dot, which traces depend on.
            [byte @ (0xa0 | 0xb7)] => text.push(char::from(*byte)),
            _ => text.push(char::REPLACEMENT_CHARACTER),
        }
    }
    text
}
