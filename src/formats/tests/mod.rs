//! Tests of reading, from text to crashes.

mod facts;
mod faults;
mod forms;
mod limits;
mod neighbours;
mod occurrences;
mod properties;
mod reread;
mod shipped;
mod wrappers;

use super::read;
use crate::crash::Crash;

/// What a crash must keep however it is wrapped.
fn identity(crash: &Crash) -> impl PartialEq + std::fmt::Debug + use<> {
    let frames = crash
        .frames
        .iter()
        .map(|frame| (frame.function.clone(), frame.file.clone(), frame.line));
    (
        crash.class,
        frames.collect::<Vec<_>>(),
        crash.fingerprint.clone(),
    )
}

/// Whether the lines that outlast a report's text give the same crash again.
fn survives_retention(text: &str, crash: &Crash) -> bool {
    let lines: Vec<_> = text.split('\n').collect();
    let kept = crash
        .source_lines
        .iter()
        .flat_map(|span| &lines[span.first as usize - 1..span.last as usize]);
    let excerpt = kept.copied().collect::<Vec<_>>().join("\n");
    matches!(&read(&excerpt).crashes[..], [again] if identity(again) == identity(crash))
}

#[test]
fn a_zero_first_argument_is_noted_but_is_no_part_of_the_fingerprint() {
    for margin in ["", "12:00:01 shop[7]: "] {
        let crash = |arguments: &str| {
            let lines = [
                "panic: out of stock",
                "goroutine 1 [running]:",
                &format!("shop.example/cart.(*Cart).Add({arguments})"),
                "\t/src/cart/cart.go:12 +0x1d",
            ];
            let text = lines.map(|line| format!("{margin}{line}\n")).concat();
            read(&text).crashes.remove(0)
        };
        for (arguments, expected) in [
            ("0x0", Some(true)),
            ("{0x0, 0x0}, 0x1", Some(true)),
            ("0xc000012345, 0x0", Some(false)),
            ("0x0?, 0x1", None),
            ("...", None),
            ("", None),
        ] {
            let found = crash(arguments);
            assert_eq!(found.frames[0].first_argument_zero, expected, "{arguments}");
            assert_eq!(found.fingerprint, crash("0x1").fingerprint);
        }
    }
}
