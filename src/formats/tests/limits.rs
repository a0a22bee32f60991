//! Texts that are too big, too deep or no text at all.

use std::io::Write;

use crate::formats::{DecodeError, Reader, decode, decode_stream, read, read_redacted};

const CRASH: &str =
    "panic: out of stock\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:9 +0x25\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    decode(bytes.to_vec(), 1000).unwrap_err().to_string()
}

#[test]
fn what_is_no_text_is_refused_by_name() {
    assert_eq!(refusal(b" \n\0\r\n"), "the input is empty");
    assert_eq!(
        refusal(b"\x89PNG\r\n\x1a\n"),
        "the input is not text: it is PNG data (image/png)"
    );
    assert_eq!(
        refusal(&(0..=255).collect::<Vec<u8>>()),
        "the input is not text: it is binary data"
    );
    assert!(refusal(b"\x1f\x8bnot really").starts_with("the input is a damaged gzip file"));
    assert!(matches!(
        decode(gzip(&[b'a'; 100_000]), 1000),
        Err(DecodeError::TooLarge { limit: 1000 })
    ));
}

#[test]
fn a_program_is_refused_though_it_holds_the_words_of_a_crash() {
    let program = [b"\x7fELF\x02\x01\x01", &[0; 57][..], CRASH.as_bytes()].concat();
    assert_eq!(
        refusal(&program),
        "the input is not text: it is ELF data (application/x-executable)"
    );
}

#[test]
fn a_log_that_starts_like_a_magic_number_is_read() {
    for start in ["BM", "MZ", "ID3", "GIF89a", "%PDF-", "BZh", "<?xml", "#!"] {
        let log = format!("{start} service started\n{CRASH}");
        assert_eq!(decode(log.clone().into(), 1000).unwrap(), log);
    }
}

#[test]
fn what_cannot_be_decoded_is_noted_with_its_line() {
    let text = format!("start\n{}", CRASH.replace("stock", "сыр"));
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let notes = |bytes: Vec<u8>| {
        let reading = read_redacted(&decode(bytes, 1000).unwrap());
        assert_eq!(reading.crashes[0].frames.len(), 1);
        let notes = reading.notes.into_iter();
        notes.map(|note| (note.kind, note.line)).collect::<Vec<_>>()
    };
    let on_line_two = [("not_utf8".to_owned(), Some(2))];
    assert_eq!(notes(utf16(&format!("\u{feff}{text}"))), []);
    assert_eq!(notes(utf16(CRASH)), []);
    assert_eq!(notes(utf16(&text)), on_line_two);
    assert_eq!(
        notes([b"\nK\xe4se\n", CRASH.as_bytes()].concat()),
        on_line_two
    );
}

#[test]
fn damaged_bytes_leave_the_rest_readable() {
    assert_eq!(
        decode(b"a\0b\xff\rc\r\n\x02\0\0\0\0\0\0\x2ad".to_vec(), 100).unwrap(),
        "ab\u{fffd}\nc\r\nd"
    );
}

#[test]
fn no_header_or_line_break_is_split_between_pieces() {
    // The length of this write, 0x0a0d, holds both line breaks.
    let line = "é".repeat(1285) + "x";
    let framed = [b"\x01\0\0\0\0\0\x0a\x0d", line.as_bytes(), b"\r\n"].concat();
    let text = decode(framed.repeat(300), usize::MAX).unwrap();
    assert!(text == format!("{line}\r\n").repeat(300));
}

#[test]
fn clean_text_is_not_copied() {
    let bytes = CRASH.replace('\n', "\r\n").into_bytes();
    let start = bytes.as_ptr();
    let text = decode(bytes, 1000).unwrap();
    assert_eq!(text.as_ptr(), start);
}

#[test]
fn a_long_log_reads_the_same_in_pieces_of_any_size() {
    let noise = "level=info msg=\"served\" goroutines=12\n".repeat(8000);
    let handled = "main.guard\n\t/src/main.go:3\nruntime.gopanic\n\t/go/src/runtime/panic.go:7\nmain.add\n\t/src/main.go:5\n";
    let log = format!("{noise}{CRASH}{noise}{handled}{noise}");
    let whole = read(&log);
    let found: Vec<_> = whole
        .crashes
        .iter()
        .map(|crash| (crash.source_lines[0].first, crash.frames.len()))
        .collect();
    assert_eq!(found, [(8001, 1), (16006, 3)]);

    let mut streamed = Reader::default();
    decode_stream(gzip(log.as_bytes()).as_slice(), |lines| {
        streamed.push(lines)
    })
    .unwrap();
    assert_eq!(streamed.finish(), whole);
    let mut by_line = Reader::default();
    log.split_inclusive('\n')
        .for_each(|line| by_line.push(line));
    assert_eq!(by_line.finish(), whole);
}

#[test]
fn sizes_are_bounded() {
    let frames = "main.f()\n\t/src/main.go:3 +0x1\n".repeat(1500);
    let others: String = (2..302)
        .map(|id| format!("\ngoroutine {id} [select]:\nmain.f()\n\t/src/main.go:{id} +0x1\n"))
        .collect();
    let crash = read(&format!(
        "panic: {}\n\ngoroutine 1 [running]:\n{frames}{others}",
        "é".repeat(100_000)
    ))
    .crashes
    .remove(0);
    assert_eq!(
        (crash.message.unwrap().len(), crash.frames.len(), crash.cut),
        (8192, 1000, true)
    );
    assert_eq!((crash.goroutines.len(), crash.goroutine_count), (200, 300));
}

#[test]
fn crashes_past_the_limit_are_counted_in_a_note() {
    let text: String = (1..=10_005)
        .map(|line| CRASH.replace(":9", &format!(":{line}")))
        .collect();
    let reading = read(&text);
    assert_eq!(
        (reading.crashes.len(), reading.notes[0].kind.as_str()),
        (10_000, "too_many_crashes")
    );
    assert!(reading.notes[0].text.contains(" 5 "));
}

#[test]
fn wrappers_come_off_to_a_fixed_depth() {
    let nested = |depth: usize| {
        (0..depth).fold(CRASH.to_owned(), |text, _| {
            serde_json::json!({ "log": text }).to_string()
        })
    };
    let frames = |depth: usize| {
        read(&nested(depth))
            .crashes
            .iter()
            .map(|crash| crash.frames.len())
            .sum::<usize>()
    };
    assert_eq!((frames(12), frames(13)), (1, 0));
}
