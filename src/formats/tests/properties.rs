//! What must hold for every input.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use strum::IntoEnumIterator;

use super::wrappers::Wrapper;
use super::{identity, survives_retention};
use crate::formats::{Reader, decode, decode_stream, read};

const FORMS: [&str; 6] = [
    include_str!("../../../tests/fixtures/forms/neighbours.txt"),
    include_str!("../../../tests/fixtures/forms/blame.txt"),
    include_str!("../../../tests/fixtures/forms/wrappers.txt"),
    include_str!("../../../tests/fixtures/forms/damage.txt"),
    include_str!("../../../tests/fixtures/forms/layouts.txt"),
    include_str!("../../../tests/fixtures/forms/not_crashes.txt"),
];

fn heading() -> impl Strategy<Value = &'static str> {
    select(vec![
        "panic: runtime error: invalid memory address or nil pointer dereference\n[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x4a1b2c]",
        "panic: runtime error: index out of range [3] with length 2 [recovered]\n\tpanic: runtime error: index out of range [3] with length 2",
        "panic: interface conversion: interface {} is nil, not map[string]interface {}",
        "panic: assignment to entry in nil map",
        "panic: no shelf holds \"Käse\", can't go on",
        "panic: bad config:\n\tport is missing",
        "fatal error: concurrent map writes",
        "SIGABRT: abort\nPC=0x7f0012340000 m=0 sigcode=0",
    ])
}

fn frame() -> impl Strategy<Value = String> {
    let package = select(vec![
        "main",
        "shop.example/cart",
        "github.com/acme/go-shelf/v2/plan",
        "gopkg.in/tax%2ev3",
        "net/http",
    ]);
    let function = select(vec![
        "Add",
        "(*Cart).Total",
        "Cart.size.func1",
        "At[...]",
        "(*Set[...]).Put",
        "init.0",
        "Größe",
        "Each-range1",
    ]);
    let arguments = select(vec![
        "",
        "...",
        "0xc000012345, 0x0",
        "{0x4a1b2c?, 0x10}, {_, _}, ...",
    ]);
    let folder = select(vec![
        "/home/user/shop",
        "C:/Users/user/shop",
        "shop.example/cart",
        "/go/pkg/mod/github.com/!acme/plan@v1.2.3",
    ]);
    let offset = select(vec![
        "",
        " +0x1c",
        " +0x2f fp=0xc000050f40 sp=0xc000050f00 pc=0x4a1b2c",
    ]);
    (package, function, arguments, folder, 1..2000_u32, offset).prop_map(
        |(package, function, arguments, folder, line, offset)| {
            format!(
                "{package}.{function}({arguments})\n\t{folder}/file_{}.go:{line}{offset}\n",
                line % 7
            )
        },
    )
}

/// A clean trace, and how many frames its crash has.
pub fn trace() -> impl Strategy<Value = (String, usize)> {
    let other = "created by main.main in goroutine 1\n\t/src/main.go:8 +0x25\n\ngoroutine 1 [select, 2 minutes]:\nmain.main()\n\t/src/main.go:9 +0x25\n";
    (
        heading(),
        prop::collection::vec(frame(), 1..8),
        select(vec!["", other]),
    )
        .prop_map(|(heading, frames, rest)| {
            (
                format!(
                    "{heading}\n\ngoroutine 7 [running]:\n{}{rest}",
                    frames.concat()
                ),
                frames.len(),
            )
        })
}

/// Pieces of the fixtures, cut and joined anywhere, among arbitrary bytes.
fn jumble() -> impl Strategy<Value = Vec<u8>> {
    let piece = (
        select(FORMS.to_vec()),
        any::<prop::sample::Index>(),
        0..300_usize,
    )
        .prop_map(|(form, start, length)| {
            form.as_bytes()[start.index(form.len())..]
                .iter()
                .take(length)
                .copied()
                .collect()
        });
    prop::collection::vec(
        prop_oneof![4 => piece, 1 => prop::collection::vec(any::<u8>(), 0..8)],
        0..12,
    )
    .prop_map(|pieces: Vec<Vec<u8>>| pieces.concat())
}

fn encode(text: &str, encoding: u8) -> Vec<u8> {
    match encoding {
        0 => format!("\u{feff}{text}").into_bytes(),
        1 => format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        2 => format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect(),
        3 => text.replace("\r\n", "\n").replace('\n', "\r").into_bytes(),
        4 => {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(text.as_bytes()).unwrap();
            gzip.finish().unwrap()
        }
        _ => text.into(),
    }
}

/// The same cases on every run. `PROPTEST_CASES` asks for more.
pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: ProptestConfig::default().cases.max(400),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lossless_wrappers_change_nothing(
        (clean, depth) in trace(),
        wrappers in prop::collection::vec(select(Wrapper::iter().collect::<Vec<_>>()), 0..=4),
        encoding in 0..8_u8,
    ) {
        let wanted = read(&clean).crashes;
        prop_assert_eq!(wanted.iter().map(|crash| crash.frames.len()).collect::<Vec<_>>(), [depth]);
        let wrapped = wrappers.iter().fold(clean, |text, wrapper| wrapper.wrap(&text));
        let text = decode(encode(&wrapped, encoding), usize::MAX).unwrap();
        let found = read(&text).crashes;
        prop_assert_eq!(found.iter().map(identity).collect::<Vec<_>>(), [identity(&wanted[0])], "\n{}", text);
        prop_assert!(survives_retention(&text, &found[0]), "{:?} of\n{}", found[0].source_lines, text);
    }

    #[test]
    fn arbitrary_bytes_give_a_sound_reading_whole_or_streamed(bytes in jumble()) {
        let mut reader = Reader::default();
        let streamed = decode_stream(bytes.as_slice(), |lines| reader.push(lines));
        let decoded = decode(bytes, usize::MAX);
        prop_assert_eq!(streamed.is_ok(), decoded.is_ok());
        if let Ok(text) = decoded {
            prop_assert!(!text.contains('\0') && !text.replace("\r\n", "").contains('\r'));
            let reading = read(&text);
            let line_count = text.split('\n').count() as u32;
            for crash in &reading.crashes {
                prop_assert!(!crash.source_lines.is_empty());
                prop_assert!(crash.source_lines.iter().all(|span| 1 <= span.first && span.first <= span.last && span.last <= line_count));
                prop_assert!(crash.origin_index <= crash.frames.len());
            }
            prop_assert_eq!(reader.finish(), reading);
        }
    }
}
