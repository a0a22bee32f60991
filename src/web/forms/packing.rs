//! Carries bytes in a hidden field, so that the server need not keep them.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::app::{Error, Result};

/// Their length, a dot, and their gzip in base64.
pub fn pack(bytes: &[u8]) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let compressed = (encoder.write_all(bytes).and_then(|()| encoder.finish()))
        .expect("writing to memory cannot fail");
    format!("{}.{}", bytes.len(), URL_SAFE_NO_PAD.encode(compressed))
}

/// The most that [`unpack`] gives.
pub fn unpacked_length(packed: &str) -> Result<usize> {
    let length = packed.split_once('.').and_then(|(it, _)| it.parse().ok());
    length.ok_or_else(damaged)
}

pub fn unpack(packed: &str, limit: usize) -> Result<Vec<u8>> {
    let length = unpacked_length(packed)?.min(limit);
    let (_, encoded) = packed.split_once('.').ok_or_else(damaged)?;
    let compressed = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| damaged())?;
    let mut bytes = Vec::new();
    // Reading past the end is what checks the checksum.
    let mut decoder = GzDecoder::new(&compressed[..]).take(length as u64 + 1);
    match decoder.read_to_end(&mut bytes) {
        Ok(read) if read == length => Ok(bytes),
        _ => Err(damaged()),
    }
}

fn damaged() -> Error {
    Error::Malformed("The text that this form carried is damaged. Enter it again.".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_bytes_within_the_limit_come_back() {
        let packed = pack(b"\0 any \xff bytes");
        assert_eq!(unpack(&packed, 100).unwrap(), b"\0 any \xff bytes");
        assert!(unpack(&packed, 5).is_err());
        assert!(unpack(&packed[..packed.len() - 4], 100).is_err());
        assert!(unpack(&packed.replacen("13.", "5.", 1), 100).is_err());
        assert!(unpack("nonsense", 100).is_err());
    }
}
