//! Archives and compressed files, from their bytes to crashes and notes.

use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rawzip::{CompressionMethod, ZipArchiveWriter};

use super::{decode, decode_files, greatest_size, read_redacted, read_stream};
use crate::crash::Reading;
use crate::formats::DecodeError;
use crate::formats::redact::{Patterns, redact_in_place, redact_in_place_with};

const LIMIT: usize = 8 << 20;
const STOCK: &[u8] =
    b"panic: out of stock\n\ngoroutine 1 [running]:\nmain.order()\n\t/src/main.go:9 +0x25\n";
const PRICE: &[u8] =
    b"panic: no price\n\ngoroutine 1 [running]:\nmain.price()\n\t/src/price.go:4 +0x25\n";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

type Files<'a> = &'a [(&'a str, &'a [u8])];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar(files: Files) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        if name.ends_with('/') {
            header.set_entry_type(tar::EntryType::Directory);
        }
        builder.append_data(&mut header, name, *bytes).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip(files: Files) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in files {
        if name.ends_with('/') {
            archive.new_dir(*name).create().unwrap();
            continue;
        }
        let file = archive
            .new_file(*name)
            .compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let encoder = flate2::write::DeflateEncoder::new(&mut entry, flate2::Compression::fast());
        let mut writer = config.wrap(encoder);
        writer.write_all(bytes).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn tar_gz(files: Files) -> Vec<u8> {
    gzip(&tar(files))
}

const ARCHIVERS: [fn(Files) -> Vec<u8>; 3] = [zip, tar, tar_gz];

/// Changes a byte of the first record in a zip file's index.
fn patch_index(mut zip: Vec<u8>, offset: usize, change: impl Fn(u8) -> u8) -> Vec<u8> {
    let at = memchr::memmem::find(&zip, b"PK\x01\x02").unwrap() + offset;
    zip[at] = change(zip[at]);
    zip
}

/// Reads a payload as the server does, and checks that a stream gives the same.
fn reading(bytes: &[u8]) -> Reading {
    let mut text = decode(bytes.to_vec(), LIMIT).unwrap();
    redact_in_place(&mut text);
    let reading = read_redacted(&text);
    assert_eq!(read_stream(bytes, Default::default()).unwrap(), reading);
    reading
}

fn crashes(reading: &Reading) -> Vec<String> {
    let crashes = reading.crashes.iter().map(|crash| {
        format!(
            "{} line {}: {}, frames: {}, copies: {}",
            crash.file.as_deref().unwrap_or("-"),
            crash.source_lines[0].first,
            crash.message.as_deref().unwrap_or("-"),
            crash.frames.len(),
            crash.copies
        )
    });
    crashes.collect()
}

fn notes(reading: &Reading) -> Vec<&str> {
    reading.notes.iter().map(|note| &*note.text).collect()
}

fn refusal(bytes: &[u8]) -> String {
    decode(bytes.to_vec(), LIMIT).unwrap_err().to_string()
}

#[test]
fn an_archive_becomes_one_text_with_a_marker_before_each_file() {
    for archive in ARCHIVERS {
        let bytes = archive(&[
            ("logs/", b""),
            ("logs/a.log", b"one\ntwo"),
            ("logs/empty.log", b""),
            ("logs/._a.log", b"\0\x05\x16\x07"),
            ("__MACOSX/logs/b", b"x"),
            ("shot.png", PNG),
            ("logs/b.log.gz", &gzip(b"\xff\xfe3\0\r\0\n\0")),
        ]);
        assert_eq!(
            decode(bytes, LIMIT).unwrap(),
            "==> file: logs/a.log <==\none\ntwo\n\
             ==> skipped: shot.png: PNG data (image/png) <==\n\
             ==> file: logs/b.log.gz <==\n3\r\n"
        );
    }
}

#[test]
fn each_crash_names_its_file_and_copies_fold_across_files() {
    for archive in ARCHIVERS {
        let inner = archive(&[
            ("b.log", PRICE),
            ("c.log", STOCK),
            ("d.txt", b"panic: no price"),
        ]);
        let found = reading(&archive(&[
            ("a.log", STOCK),
            ("x.png", PNG),
            ("node", &inner),
        ]));
        assert_eq!(
            crashes(&found),
            [
                "a.log line 2: out of stock, frames: 1, copies: 2",
                "node/b.log line 9: no price, frames: 1, copies: 2"
            ]
        );
        assert_eq!(
            found.crashes[0].fingerprint,
            reading(STOCK).crashes[0].fingerprint
        );
        assert_eq!(notes(&found), ["Skipped x.png: PNG data (image/png)."]);
    }
}

#[test]
fn a_message_never_lands_on_the_stack_of_another_file() {
    let (message, stack) = STOCK.split_at(21);
    assert_eq!(
        crashes(&reading(&zip(&[("a", message), ("b", stack)]))),
        [
            "a line 2: out of stock, frames: 0, copies: 1",
            "b line 5: -, frames: 1, copies: 1"
        ]
    );
}

#[test]
fn a_file_cannot_pose_as_another() {
    let log = [b"==> file: other.log <==\n", STOCK].concat();
    let found = reading(&tar(&[("a.log", &log)]));
    assert_eq!(
        crashes(&found),
        ["a.log line 3: out of stock, frames: 1, copies: 1"]
    );
}

#[test]
fn several_uploads_are_read_as_an_archive_is() {
    let files = |files: Files| {
        let files = files
            .iter()
            .map(|(name, bytes)| (name.to_string(), bytes.to_vec()));
        decode_files(files.collect(), LIMIT)
    };
    assert_eq!(
        files(&[("a.log", b"1\n"), ("b.zip", &zip(&[("c", b"2\n")]))]).unwrap(),
        "==> file: a.log <==\n1\n==> file: b.zip/c <==\n2\n"
    );
    assert_eq!(files(&[("a.log", b"1\n")]).unwrap(), "1\n");
    assert!(matches!(files(&[]), Err(DecodeError::Empty)));
}

#[test]
fn names_are_printable_short_and_redacted() {
    let long = "é".repeat(300);
    for (name, shown) in [
        ("a\n\x1b[31m\u{202e}b", "a??[31m?b".to_owned()),
        ("./home/ann/app.log", "home/user/app.log".to_owned()),
        ("logs\\token=abc123.log", "logs/token=[REDACTED]".to_owned()),
        ("password:", "password:".to_owned()),
        (&long, format!("…{}", "é".repeat(200))),
    ] {
        assert_eq!(reading(&tar(&[(name, STOCK)])).crashes[0].file, Some(shown));
    }
}

#[test]
fn no_pattern_breaks_a_marker() {
    let mut text = decode(zip(&[("a.log", STOCK)]), LIMIT).unwrap();
    redact_in_place_with(
        &mut text,
        &Patterns::new(&["file|=+", r"a\.log.*"]).unwrap(),
    );
    assert_eq!(
        read_redacted(&text).crashes[0].file.as_deref(),
        Some("[REDACTED]")
    );
}

#[test]
fn encrypted_files_and_unknown_methods_are_skipped_by_name() {
    let both = || zip(&[("a.log", STOCK), ("b.log", PRICE)]);
    let found = reading(&patch_index(both(), 8, |flags| flags | 1));
    assert_eq!(
        crashes(&found),
        ["b.log line 3: no price, frames: 1, copies: 1"]
    );
    assert_eq!(notes(&found), ["Skipped a.log: encrypted."]);
    assert_eq!(
        notes(&reading(&patch_index(both(), 10, |_| 12))),
        ["Skipped a.log: compressed with the unsupported method 12 (BZIP2)."]
    );
    assert_eq!(
        refusal(&zip(&[("x.png", PNG)])),
        "no file holds text that can be read; the first is x.png: PNG data (image/png)"
    );
}

#[test]
fn notes_past_the_limit_are_counted() {
    let mut files = vec![("x.png", PNG); 25];
    files.push(("a.log", STOCK));
    let found = reading(&tar(&files));
    assert_eq!(
        notes(&found)[20..],
        ["Other files that were skipped or cut off: 5."]
    );
}

#[test]
fn a_wrong_checksum_is_refused() {
    let spoil = |mut bytes: Vec<u8>| {
        let at = bytes.len() - 6;
        bytes[at] ^= 1;
        bytes
    };
    let mut second_header = tar(&[("a", STOCK), ("b", PRICE)]);
    second_header[1024] ^= 1;
    for (bytes, start) in [
        (spoil(gzip(STOCK)), "the input is a damaged gzip file"),
        (
            spoil(tar_gz(&[("a", STOCK)])),
            "the input is a damaged gzip file",
        ),
        (
            zip(&[("a.gz", &spoil(gzip(STOCK)))]),
            "a.gz is a damaged gzip file",
        ),
        (
            patch_index(zip(&[("a", STOCK)]), 16, |crc| !crc),
            "the input is a damaged zip file",
        ),
        (second_header, "the input is a damaged tar file"),
    ] {
        let message = refusal(&bytes);
        assert!(
            message.starts_with(start) && message.contains("checksum"),
            "{message}"
        );
    }
}

#[test]
fn what_is_cut_off_is_read_up_to_the_cut_and_noted() {
    let (packed, archive) = (gzip(STOCK), tar(&[("a", STOCK), ("b", PRICE)]));
    let packed_archive = gzip(&archive[..1100]);
    for cut in [
        &packed[..packed.len() - 6],
        &archive[..1024],
        &archive[..1100],
        &archive[..1540],
        &packed_archive[..packed_archive.len() - 6],
    ] {
        let found = reading(cut);
        assert_eq!(found.crashes[0].message.as_deref(), Some("out of stock"));
        assert_eq!(
            notes(&found),
            ["The end of the input is missing. What comes before the cut was read."]
        );
    }
    assert_eq!(
        refusal(&packed[..8]),
        "the input is cut off before any text"
    );
    assert_eq!(
        refusal(&zip(&[("a", STOCK)])[..100]),
        "the input is a damaged zip file: its end is missing"
    );
}

#[test]
fn gzip_members_are_joined_and_only_padding_passes_without_a_note() {
    let members = [gzip(STOCK), gzip(PRICE)].concat();
    let padded = reading(&[&members[..], &[0; 700]].concat());
    assert_eq!((padded.crashes.len(), padded.notes.len()), (2, 0));
    for first in [members, tar(&[("a", STOCK)])] {
        assert_eq!(
            notes(&reading(&[&first, PRICE].concat())),
            ["Skipped the input: other data after its end."]
        );
    }
}

#[test]
fn the_size_limit_holds_for_all_files_together() {
    for archive in ARCHIVERS {
        let bytes = archive(&[("a", &[b'a'; 6000]), ("b.gz", &gzip(&[b'b'; 6000]))]);
        assert!(decode(bytes.clone(), 20_000).is_ok());
        let refused = decode(bytes, 10_000);
        assert!(matches!(
            refused,
            Err(DecodeError::TooLarge { limit: 10_000 })
        ));
    }
    let nuls = decode(gzip(&[0; 20_000]), 10_000);
    assert!(matches!(nuls, Err(DecodeError::TooLarge { .. })));
}

#[test]
fn entries_layers_and_headers_are_limited() {
    let entries = |count: usize| [vec![("a", STOCK)], vec![("d/", &b""[..]); count - 1]].concat();
    let layers = |count: usize| (0..count).fold(STOCK.to_vec(), |bytes, _| gzip(&bytes));
    for archive in [zip, tar] {
        assert!(decode(archive(&entries(10_000)), LIMIT).is_ok());
        assert_eq!(
            refusal(&archive(&entries(10_001))),
            "the archive has more than 10000 entries; send only the logs"
        );
    }
    assert_eq!(decode(layers(6), LIMIT).unwrap().as_bytes(), STOCK);
    assert_eq!(
        refusal(&layers(7)),
        "the input is packed more than 6 layers deep; unpack it first"
    );
    assert_eq!(
        refusal(&tar(&[(&"n".repeat(2 << 20), STOCK)])),
        "the input is a damaged tar file: a header is too long"
    );
}

#[test]
fn the_first_bytes_bound_the_size() {
    let packed = gzip(STOCK);
    assert_eq!(greatest_size(STOCK, LIMIT), STOCK.len());
    assert_eq!(greatest_size(&packed, LIMIT), packed.len() * 1032);
    for nested in [gzip(&packed), zip(&[("a", STOCK)]), tar_gz(&[("a", STOCK)])] {
        assert_eq!(greatest_size(&nested, LIMIT), LIMIT);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_cut_never_passes_in_silence(archiver in 0..3_usize, cut: prop::sample::Index) {
        let whole = ARCHIVERS[archiver](&[("a", STOCK), ("b.gz", &gzip(PRICE))]);
        // A tar file ends with padding, and is known only by a whole header.
        let (shortest, padding) = if archiver == 1 { (512, 512) } else { (4, 0) };
        let length = shortest + cut.index(whole.len() - padding - shortest);
        if let Ok(found) = read_stream(&whole[..length], Default::default()) {
            prop_assert!(found.notes.iter().any(|note| note.kind == "file_cut_off"));
        }
    }
}
