//! File names, which are the sender's text: made printable, redacted and cut.

use crate::formats::payload_marker::is_printable;
use crate::formats::redact::redact_in_place;

/// Characters of a name that are kept, counted from its end.
const LONGEST_NAME: usize = 200;
/// Bytes of a path that are looked at. File systems allow no more.
const LONGEST_PATH: usize = 4096;

/// The name of the file at `path`, within the archive of that name if it has one.
pub fn join(archive: Option<&str>, path: &[u8]) -> String {
    let path = String::from_utf8_lossy(&path[..path.len().min(LONGEST_PATH)]);
    // Archives drop the first slash of `/home/ann`, by which redaction knows a home folder.
    let mut name: String = (path.split(['/', '\\']))
        .filter(|part| !matches!(*part, "" | "."))
        .flat_map(|part| "/".chars().chain(part.chars()))
        .map(|character| {
            if is_printable(character) {
                character
            } else {
                '?'
            }
        })
        .collect();
    redact_in_place(&mut name);
    let path = name.strip_prefix('/').unwrap_or("(no name)");
    let name = archive.map_or_else(|| path.to_owned(), |archive| format!("{archive}/{path}"));
    match name.char_indices().nth_back(LONGEST_NAME - 1) {
        Some((cut, _)) if cut > 0 => format!("…{}", &name[cut..]),
        _ => name,
    }
}

/// Whether macOS added this file to an archive, to hold another's attributes or a folder's layout.
pub fn is_macos_metadata(path: &[u8]) -> bool {
    let mut parts = path.rsplit(|&byte| byte == b'/');
    let file = parts.next().unwrap_or_default();
    file.starts_with(b"._") || file == b".DS_Store" || parts.any(|folder| folder == b"__MACOSX")
}
