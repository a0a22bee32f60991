//! Arbitrary bytes through decoding, reading, a project's rules and JSON.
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

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = formats::decode(bytes.to_vec(), 1 << 20) else {
        return;
    };
    assert!(!text.contains('\0'));
    let line_count = text.split('\n').count();
    for mut crash in formats::read_redacted(&text).crashes {
        for span in &crash.source_lines {
            assert!(1 <= span.first && span.first <= span.last && span.last as usize <= line_count);
        }
        crash::ProjectRules::default().apply("acme/shop", &mut crash);
        let json = serde_json::to_string(&crash).unwrap();
        assert!(!json.contains("\\u0000") || text.contains("u0000"));
        assert_eq!(serde_json::from_str::<crash::Crash>(&json).unwrap(), crash);
    }
});
