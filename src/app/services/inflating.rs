//! Undoes a request's `Content-Encoding`, within a limit.

use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use crate::app::ingest::intake::Upload;
use crate::app::{App, Error, Result};

const GZIP_START: [u8; 2] = [0x1f, 0x8b];
/// Deflate can do no better.
const GREATEST_RATIO: usize = 1032;

/// `encoding` is empty for none. The result is no larger than a report may be.
pub async fn inflate(app: &App, upload: Upload, encoding: &str) -> Result<Upload> {
    let Upload {
        bytes,
        mut reservation,
    } = upload;
    let is_gzip = match &*encoding.trim().to_ascii_lowercase() {
        "" | "identity" if !bytes.starts_with(&GZIP_START) => {
            return Ok(Upload { bytes, reservation });
        }
        "" | "identity" | "gzip" | "x-gzip" => true,
        "deflate" | "zlib" => false,
        _ => {
            return Err(Error::Malformed(
                "This Content-Encoding is not supported. Send gzip, deflate or none.".into(),
            ));
        }
    };
    let limit = app.limits.max_report_bytes();
    let greatest_size = bytes.len().saturating_mul(GREATEST_RATIO).min(limit);
    app.intake
        .memory
        .reserve(&mut reservation, greatest_size)
        .await?;
    let inflated = app.intake.work(greatest_size, move || {
        let decoder: Box<dyn Read> = match is_gzip {
            true => Box::new(MultiGzDecoder::new(&bytes[..])),
            false => Box::new(ZlibDecoder::new(&bytes[..])),
        };
        let mut plain = Vec::new();
        decoder
            .take(limit as u64 + 1)
            .read_to_end(&mut plain)
            .map(|_| plain)
    });
    let bytes = (inflated.await?)
        .map_err(|error| Error::Malformed(format!("The body cannot be decompressed: {error}.")))?;
    if bytes.len() > limit {
        return Err(app.intake.too_large());
    }
    reservation.shrink_to(bytes.len());
    Ok(Upload { bytes, reservation })
}
