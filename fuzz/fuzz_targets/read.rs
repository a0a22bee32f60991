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

#[path = "../../src/model/drop_reason.rs"]
mod drop_reason;
#[path = "../../src/model/labels.rs"]
mod labels;
/// The rest of `model` needs sqlx.
mod model {
    pub use crate::drop_reason::DropReason;
    pub use crate::labels::Labels;
}

use std::sync::LazyLock;

use formats::redact::{Patterns, redact_in_place_with};

const LIMIT: usize = 256 * 1024;

static PATTERNS: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::new(&[r"[a-z.]+@[a-z]+\.com", r"order (\d+)"]).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read_as_sent_by_a_service(bytes);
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

fn read_as_sent_by_a_service(bytes: &[u8]) {
    use formats::{logs, sentry};

    let text = String::from_utf8_lossy(bytes);
    let batches = [
        logs::shipper::read(&text),
        logs::read_otlp_json(&text),
        logs::read_otlp_protobuf(bytes),
    ];
    for logs::Stream { lines, .. } in batches.into_iter().flatten().flatten() {
        assert_eq!(lines.text.split_inclusive('\n').count(), lines.times.len());
        logs::traces::divide(
            &lines.text,
            &formats::read_redacted(&lines.text).crashes,
            false,
        );
    }
    let in_envelope = sentry::envelope::read(bytes).ok().and_then(|it| it.event);
    if let Some(event) = sentry::Event::from_sdk(in_envelope.unwrap_or(bytes)) {
        assert!(sentry::read_stored(&event.to_text(&PATTERNS).0).is_some());
    }
}
