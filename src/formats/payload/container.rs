//! Tells gzip, tar and zip from other files.

use std::io::{self, Read};

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Bytes that tell what a file is.
pub const HEAD: usize = 8 * 1024;
pub const TAR_BLOCK: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Container {
    Gzip,
    Tar,
    Zip,
}

impl Container {
    pub fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(GZIP_MAGIC) {
            Some(Self::Gzip)
        } else if is_tar(head) {
            Some(Self::Tar)
        } else {
            is_zip(&head[..head.len().min(HEAD)]).then_some(Self::Zip)
        }
    }
}

/// Old tar formats have no magic number, but all have a checksum.
fn is_tar(head: &[u8]) -> bool {
    head.get(..TAR_BLOCK).is_some_and(|block| {
        let header = tar::Header::from_byte_slice(block);
        header.cksum().is_ok_and(|stated| {
            let mut summed = header.clone();
            summed.set_cksum();
            block.contains(&0) && summed.cksum().is_ok_and(|sum| sum == stated)
        })
    })
}

/// Office documents are zip files too, and are not opened.
fn is_zip(head: &[u8]) -> bool {
    infer::archive::is_zip(head) && infer::get(head).is_some_and(|kind| kind.extension() == "zip")
}

/// Reads to the end, and says whether there was more than padding.
pub fn has_more_data(input: &mut dyn Read) -> io::Result<bool> {
    let (mut buffer, mut has_data) = (Vec::new(), false);
    while input.take(HEAD as u64).read_to_end(&mut buffer)? > 0 {
        has_data |= buffer
            .iter()
            .any(|&byte| byte != 0 && !byte.is_ascii_whitespace());
        buffer.clear();
    }
    Ok(has_data)
}
