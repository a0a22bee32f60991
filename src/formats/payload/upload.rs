//! Uploads, whole or as a stream, to one text.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;

use super::container::{Container, HEAD, TAR_BLOCK};
use super::limit::Budget;
use super::name;
use super::unpack::{Place, Unpacker};
use super::writer::{Sink, Writer};
use crate::formats::decode::{DecodeError, as_clean_text};

/// Deflate can do no better.
const GREATEST_RATIO: usize = 1032;
/// A stream is not held, so its limit only makes sure that unpacking ends.
const LARGEST_STREAM: u64 = 64 << 30;

/// Gives UTF-8 with no NUL and no lone CR. `limit` holds for the text, and for all that is
/// decompressed on the way to it.
///
/// The files of an archive become one text, with a marker line before each. Clean UTF-8 is
/// returned in the buffer that it came in.
pub fn decode(bytes: Vec<u8>, limit: usize) -> Result<String, DecodeError> {
    let clean = match Container::of(&bytes) {
        Some(_) => Err(bytes),
        None => as_clean_text(bytes),
    };
    match clean {
        Ok(text) if text.len() > limit => Err(DecodeError::TooLarge { limit }),
        Ok(text) if text.trim_start().is_empty() => Err(DecodeError::Empty),
        Ok(text) => Ok(text),
        Err(bytes) => collect(limit, |unpacker| unpacker.bytes(&bytes, Place::default())),
    }
}

/// Makes one text of several uploads, each a name and its bytes, as if they were an archive's
/// files. A single upload gives the same as [`decode`].
pub fn decode_files(
    mut files: Vec<(String, Vec<u8>)>,
    limit: usize,
) -> Result<String, DecodeError> {
    if files.len() == 1 {
        return decode(files.remove(0).1, limit);
    }
    collect(limit, |unpacker| {
        files.into_iter().try_for_each(|(name, bytes)| {
            let name = Some(&*name::join(None, name.as_bytes()));
            unpacker.bytes(&bytes, Place { name, layers: 0 })
        })
    })
}

/// Decodes a stream as [`decode`] would, and hands it over in runs of whole lines.
pub fn decode_stream(mut input: impl Read, mut take: impl FnMut(&str)) -> Result<(), DecodeError> {
    let mut sink = |lines: &str| {
        take(lines);
        Ok(())
    };
    let limit = usize::try_from(LARGEST_STREAM).unwrap_or(usize::MAX);
    unpack(limit, &mut sink, |unpacker| {
        unpacker.stream(&mut input, Place::default())
    })
}

/// How many bytes an upload can unpack to, at most `limit`. Only its first bytes are looked at.
///
/// Decoding can add to this: a byte that is not UTF-8 becomes three.
pub fn greatest_size(bytes: &[u8], limit: usize) -> usize {
    let holds_plain_file = || {
        let packed = &bytes[..bytes.len().min(HEAD)];
        let mut head = Vec::new();
        let read = MultiGzDecoder::new(packed)
            .take(TAR_BLOCK as u64)
            .read_to_end(&mut head);
        let is_known = head.len() == TAR_BLOCK || (read.is_ok() && packed.len() == bytes.len());
        is_known && Container::of(&head).is_none()
    };
    match Container::of(bytes) {
        None => bytes.len().min(limit),
        Some(Container::Gzip) if holds_plain_file() => {
            bytes.len().saturating_mul(GREATEST_RATIO).min(limit)
        }
        Some(_) => limit,
    }
}

fn collect(
    limit: usize,
    read: impl FnOnce(&mut Unpacker) -> Result<(), DecodeError>,
) -> Result<String, DecodeError> {
    let (mut text, room) = (String::new(), Budget::new(limit));
    let mut sink = |lines: &str| room.spend(lines.len()).map(|()| text.push_str(lines));
    unpack(limit, &mut sink, read)?;
    text.shrink_to_fit();
    Ok(text)
}

fn unpack(
    limit: usize,
    sink: Sink,
    read: impl FnOnce(&mut Unpacker) -> Result<(), DecodeError>,
) -> Result<(), DecodeError> {
    let budget = Budget::new(limit);
    let mut unpacker = Unpacker::new(Writer::new(sink), &budget);
    read(&mut unpacker)?;
    unpacker.finish()
}
