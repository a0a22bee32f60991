//! A payload's bytes to text, through any compression.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

use crate::formats::decode::{DecodeError, as_clean_text, decode_lines};

const GZIP: &[u8] = b"\x1f\x8b";

/// Gives UTF-8 with no NUL and no lone CR, of at most `limit` bytes.
///
/// Reads gzip and UTF-16 too. Clean UTF-8 is returned in the buffer that it came in.
pub fn decode(bytes: Vec<u8>, limit: usize) -> Result<String, DecodeError> {
    let too_large = || DecodeError::TooLarge { limit };
    let bytes = match as_clean_text(bytes) {
        Ok(text) if text.len() > limit => return Err(too_large()),
        Ok(text) if text.trim_start().is_empty() => return Err(DecodeError::Empty),
        Ok(text) => return Ok(text),
        Err(bytes) => bytes,
    };
    let mut text = String::new();
    unpack(&mut bytes.as_slice(), limit, &mut |lines| {
        text.push_str(lines);
        (text.len() <= limit).then_some(()).ok_or_else(too_large)
    })?;
    Ok(text)
}

/// Decodes a stream as `decode` would, and hands it over in runs of whole lines.
pub fn decode_stream(mut input: impl Read, mut take: impl FnMut(&str)) -> Result<(), DecodeError> {
    unpack(&mut input, usize::MAX, &mut |lines| {
        take(lines);
        Ok(())
    })
}

fn unpack(
    input: &mut dyn Read,
    limit: usize,
    take: &mut dyn FnMut(&str) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    let mut magic = Vec::new();
    input.take(2).read_to_end(&mut magic)?;
    let input = magic.as_slice().chain(input);
    let input: Box<dyn Read> = if magic == GZIP {
        Box::new(Gunzip(MultiGzDecoder::new(input), false))
    } else {
        Box::new(input)
    };
    let mut input = input.take((limit as u64).saturating_add(1));
    let mut is_blank = true;
    decode_lines(&mut input, &mut |lines| {
        is_blank = is_blank && lines.trim_start().is_empty();
        take(lines)
    })?;
    match input.limit() {
        0 => Err(DecodeError::TooLarge { limit }),
        _ if is_blank => Err(DecodeError::Empty),
        _ => Ok(()),
    }
}

/// A decoder, and whether it has given anything. A file that was cut off still holds all that came
/// before the cut.
struct Gunzip<R>(MultiGzDecoder<R>, bool);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Ok(count) => {
                self.1 |= count > 0;
                Ok(count)
            }
            Err(_) if self.1 => Ok(0),
            Err(error) => Err(io::Error::other(format!(
                "the input is a damaged gzip file: {error}"
            ))),
        }
    }
}
