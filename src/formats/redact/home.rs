//! User names in home-folder paths.

use std::ops::Range;

use super::finding::{ANONYMOUS_USER, Finding, Kind};
use super::scan::{run_end, run_start, skip_backslashes, starts_word};

pub const TRIGGERS: &[&str] = &["/home", "/Users", r"\Users", r"\users", ":/users"];

const LONGEST_NAME: usize = 64;
/// What may stand before `/home` or `/Users`. After anything else they are a package or a route.
const MOUNTS: [&str; 11] = [
    "/usr",
    "/var",
    "/export",
    "/data",
    "/mnt",
    "/host_mnt",
    "/mnt/c",
    "/c",
    "/cygdrive/c",
    "-I",
    "-L",
];
const NOBODYS_FOLDERS: [&str; 4] = [ANONYMOUS_USER, "Shared", "Public", "linuxbrew"];

pub fn find(text: &[u8], hit: Range<usize>) -> Option<Finding> {
    let slash = hit.start + usize::from(text[hit.start] == b':');
    let root = run_start(text, slash, 8, |byte| byte == b'\\');
    let separator = &text[root..=slash];
    let is_on_drive = matches!(text[..root], [.., letter, b':'] if letter.is_ascii_alphabetic())
        && starts_word(text, root - 2);
    let is_root = starts_word(text, root)
        || MOUNTS.iter().any(|mount| {
            text[..root].ends_with(mount.as_bytes()) && starts_word(text, root - mount.len())
        });
    if !is_root {
        return None;
    }
    // In `\t\/home\/ann` the first separator may share backslashes with what precedes it.
    let start = match text[slash] {
        b'/' => {
            Some(skip_backslashes(text, hit.end)).filter(|&at| text.get(at) == Some(&b'/'))? + 1
        }
        _ => text[hit.end..]
            .starts_with(separator)
            .then_some(hit.end + separator.len())?,
    };
    let end = name_end(text, start, is_on_drive.then_some(separator));
    let name = &text[start..end];
    let is_code =
        name.ends_with(b".go") || text[end..].starts_with(b"(") || text[end..].starts_with(b".(");
    let is_personal = name.first().is_some_and(|&first| first != b'.')
        && !NOBODYS_FOLDERS
            .iter()
            .any(|folder| folder.as_bytes() == name);
    (is_personal && !is_code).then(|| Finding::new(Kind::UserName, start..end))
}

fn name_end(text: &[u8], start: usize, windows_separator: Option<&[u8]>) -> usize {
    let is_name_byte =
        |byte: u8| byte.is_ascii_alphanumeric() || b"._-@~".contains(&byte) || !byte.is_ascii();
    // A Windows name can hold spaces, which shows only when the path goes on after it.
    if let Some(separator) = windows_separator {
        let end = run_end(text, start, LONGEST_NAME, |byte| {
            is_name_byte(byte) || byte == b' '
        });
        let name = &text[start..end];
        let spaces = name.iter().filter(|&&byte| byte == b' ').count();
        if spaces <= 2 && !name.ends_with(b" ") && text[end..].starts_with(separator) {
            return end;
        }
    }
    let end = run_end(text, start, usize::MAX, is_name_byte);
    run_start(text, end, end - start, |byte| byte == b'.')
}
