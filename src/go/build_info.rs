//! The release that the Go linker records in a program.

use std::io::{self, Read};

use super::release::commit_in;

/// The linker puts this before the text that `go version -m` prints.
const START: &[u8] = b"\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6path\t";
/// And this after it.
const END: &[u8] = b"\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2";
const LONGEST_TEXT: usize = 1024 * 1024;

/// `None` for a program that is not Go's, or that records no release.
pub fn release(program: impl Read) -> io::Result<Option<String>> {
    Ok(build_text(program)?.as_deref().and_then(release_in))
}

fn build_text(mut program: impl Read) -> io::Result<Option<String>> {
    let mut window = Vec::new();
    while (program.by_ref().take(64 * 1024)).read_to_end(&mut window)? > 0 {
        let Some(start) = memchr::memmem::find(&window, START) else {
            window.drain(..window.len().saturating_sub(START.len()));
            continue;
        };
        window.drain(..start);
        if let Some(end) = memchr::memmem::find(&window, END) {
            return Ok(Some(
                String::from_utf8_lossy(&window[START.len()..end]).into(),
            ));
        }
        if window.len() > LONGEST_TEXT {
            break;
        }
    }
    Ok(None)
}

/// A tag comes first, then a version that `-ldflags -X` set, then the commit.
fn release_in(text: &str) -> Option<String> {
    let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
    let mut module = field("mod\t").unwrap_or_default().split('\t');
    let (path, version) = (
        module.next()?,
        module.next().filter(|it| it.starts_with('v')),
    );
    let release = (version.filter(|version| commit_in(version).is_none()))
        .or_else(|| linked_version(field("build\t-ldflags=")?, path))
        .or(field("build\tvcs.revision="))
        .or(version);
    release.map(str::to_owned)
}

/// The value of the program's own variable `version`. A library's says nothing of the program.
fn linked_version<'a>(flags: &'a str, module: &str) -> Option<&'a str> {
    flags.split([' ', '"', '\'', '\\']).find_map(|word| {
        let (variable, value) = word.trim_start_matches("-X=").split_once('=')?;
        let (package, name) = variable.rsplit_once('.')?;
        let is_own = package == "main"
            || (package.strip_prefix(module))
                .is_some_and(|it| it.is_empty() || it.starts_with('/'));
        let is_version = name.eq_ignore_ascii_case("version") && value.contains(char::is_numeric);
        (is_own && is_version).then_some(value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMIT: &str = "1a2b3c4d5e6f1a2b3c4d5e6f1a2b3c4d5e6f1a2b";

    fn release_of(version: &str, flags: &str) -> Option<String> {
        let text = format!(
            "example.com/shop\nmod\texample.com/shop\t{version}\t\ndep\texample.org/zip\tv9.9.9\th1:x\n\
             build\t-ldflags=\"{flags}\"\nbuild\tvcs.revision={COMMIT}\n"
        );
        // The text lies across the end of the first block that is read.
        let program = [&[0; 64 * 1024 - 7], START, text.as_bytes(), END].concat();
        release(&program[..]).unwrap()
    }

    #[test]
    fn prefers_a_tag_then_a_linked_version_then_the_commit() {
        let untagged = "v0.0.0-20300101000000-1a2b3c4d5e6f";
        for (version, flags, expected) in [
            ("v1.2.3", "-X main.version=4.5.6", "v1.2.3"),
            ("(devel)", "-s -X main.version=4.5.6", "4.5.6"),
            (
                untagged,
                "-X 'example.com/shop/about.Version=v4.5.6'",
                "v4.5.6",
            ),
            ("(devel)", "-X example.com/shopkit.Version=v9.9.9", COMMIT),
            (untagged, "-X main.version=dev", COMMIT),
        ] {
            assert_eq!(release_of(version, flags).as_deref(), Some(expected));
        }
    }

    #[test]
    fn other_programs_have_no_release() {
        assert_eq!(release(&b"#!/bin/sh\nexec ./shop\n"[..]).unwrap(), None);
    }
}
