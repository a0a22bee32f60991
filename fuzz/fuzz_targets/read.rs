//! Arbitrary bytes through archives, decoding, redaction, reading, a project's rules and JSON.
//!
//! The modules are pure, so they are compiled in directly, without the server's dependencies.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/crash/mod.rs"]
mod crash;
#[path = "../../src/formats/mod.rs"]
mod formats;
#[path = "../../src/go/mod.rs"]
mod go;

use std::sync::LazyLock;

use formats::redact::{Patterns, redact_in_place_with};

const LIMIT: usize = 256 * 1024;

static PATTERNS: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::new(&[r"[a-z.]+@[a-z]+\.com", r"order (\d+)"]).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut text) = formats::decode(with_tar_checksums(bytes), LIMIT) else {
        return;
    };
    assert!(text.len() <= LIMIT && !text.contains('\0'));
    let line_count = text.split('\n').count();

    redact_in_place_with(&mut text, &PATTERNS);
    assert_eq!(text.split('\n').count(), line_count);
    assert_eq!(redact_in_place_with(&mut text, &PATTERNS), []);

    for mut crash in formats::read_redacted_with(&text, &PATTERNS).crashes {
        for span in &crash.source_lines {
            assert!(1 <= span.first && span.first <= span.last && span.last as usize <= line_count);
        }
        assert!(
            !crash
                .file
                .iter()
                .any(|name| name.contains(char::is_control))
        );
        crash::ProjectRules::default().apply("acme/shop", &mut crash);
        let json = serde_json::to_string(&crash).unwrap();
        assert!(!json.contains("\\u0000") || text.contains("u0000"));
        assert_eq!(serde_json::from_str::<crash::Crash>(&json).unwrap(), crash);
    }
});

/// Corrects the checksums of tar headers, so that a changed header is still read.
fn with_tar_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for block in bytes.as_chunks_mut::<512>().0 {
        if block[257..].starts_with(b"ustar") {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            *block = *header.as_bytes();
        }
    }
    bytes
}
