//! What stands near a trace changes nothing in it: prose, other writers, and its own message.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::properties::{seeded, trace};
use crate::crash::Crash;
use crate::formats::read;
use crate::go::{Class, runtime_message};

/// The crashes of a text, without the numbers of their lines.
fn crashes(text: &str) -> Vec<Crash> {
    let mut crashes = read(text).crashes;
    for crash in &mut crashes {
        crash.source_lines.clear();
        crash.printings.clear();
    }
    crashes
}

fn sentence() -> impl Strategy<Value = String> {
    let opening = select(vec![
        "",
        "",
        "# ",
        "### ",
        "- ",
        "> ",
        "Title: ",
        "**Note:** ",
        "1. ",
    ]);
    let phrase = select(vec![
        "I get the following",
        "it dies with a",
        "after the upgrade",
        "see",
        "the",
        "Got",
        "panic",
        "panic:",
        "Panic:",
        "PANIC",
        "a panic occurred",
        "we recovered from a panic",
        "`panic: oops`",
        "(panic: again)",
        "fatal error",
        "fatal error:",
        "crashed",
        "goroutine",
        "goroutine 12",
        "goroutine 12 [running] is stuck",
        "stack trace:",
        "when I call cart.Add()",
        "in cart.go:12",
        "created by mistake",
        "on v1.2.3",
        "can't reproduce",
    ]);
    let ending = select(vec!["", ".", ":", "?", " ..."]);
    (opening, vec(phrase, 1..5), ending)
        .prop_map(|(opening, phrases, ending)| format!("{opening}{}{ending}", phrases.join(" ")))
}

fn prose() -> impl Strategy<Value = String> {
    let line = (sentence(), select(vec!["\n", "\n\n"])).prop_map(|(line, end)| line + end);
    vec(line, 0..4).prop_map(|lines| lines.concat())
}

/// A trace as the runtime or a recover handler prints it, with names that show its number.
fn numbered_trace(number: usize) -> impl Strategy<Value = String> {
    let handled = select(vec![
        "2025/03/03 10:00:09 http: panic serving 10.0.0.1:5000: out of stock",
        "2025/03/03 10:00:09 http: panic serving 10.0.0.1:5000: assignment to entry in nil map",
        "E0303 10:00:09.100000       1 runtime.go:79] Observed a panic: \"no shelf\" (no shelf)",
        "ERROR recovered from panic: the cart is empty",
    ])
    .prop_map(|message| {
        format!(
            "{message}\ngoroutine 7 [running]:\nshop.example/web.guard.func1()\n\t/src/web/guard.go:20 +0x45\n\
             panic({{0x1?, 0x2?}})\n\t/usr/local/go/src/runtime/panic.go:785 +0x132\n\
             main.serve(0x0)\n\t/src/file_1.go:12 +0x1c\nmain.main()\n\t/src/main.go:9 +0x25\n"
        )
    });
    prop_oneof![2 => trace().prop_map(|(text, _)| text), 1 => handled]
        .prop_map(move |text| text.replace(".go:", &format!(".go:{}", number + 1)))
}

fn traces() -> impl Strategy<Value = Vec<String>> {
    (2..5_usize).prop_flat_map(|count| (0..count).map(numbered_trace).collect::<Vec<_>>())
}

/// How tools mark the lines of writer `N`.
fn prefix() -> impl Strategy<Value = &'static str> {
    select(vec![
        "web-N  | ",
        "[pod/shop-N/app] ",
        "shop-7fN app ",
        "Mar 03 10:00:09 node1 shop[81N]: ",
        "2025-03-03T10:00:09.123Z app[worker.N]: ",
    ])
}

fn one_line_message() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        3 => select(vec![
            " ", " ", "rate(errors[5m])", "#0123", "#012", "#011", "^Main", "^I", "%0A", "%09", "&amp;", "&lt;", "<b>",
            "</b>", "<br> ", "**", "*", "_", "`", "```", "\\n", "\\t", "\\*", "\"", "'", "[31m", ">", "|", "\u{a0}x", "o\u{308}",
            "https://shop.example/a", "[a](http://b)", "cart.go:12", "cart.Add()", "(0x1)", "goroutine", "fatal error: ",
            "recovered", "created by ", "{\"line\": 3}", "stack=", "...", "exit status 2",
        ])
        .prop_map(str::to_owned),
        2 => "[ -~]{1,6}",
        1 => "\\PC{1,3}",
    ];
    vec(piece, 1..8)
        .prop_map(|pieces| pieces.concat().trim().to_owned())
        .prop_filter(
            "a program's own words, with no trace or line end in them",
            |message| {
                let holds_frame = message.contains(".go:")
                    && ["(0x", "\\n", "(...)"]
                        .iter()
                        .any(|mark| message.contains(mark));
                let has_line_end = ["^M", "#015", "[0m", "<br>"]
                    .iter()
                    .any(|end| message.ends_with(end));
                !message.is_empty()
                    && !holds_frame
                    && !has_line_end
                    && runtime_message::at_start(message).is_none()
            },
        )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn prose_around_a_trace_changes_nothing(
        (clean, _) in trace(),
        before in prose(),
        after in prose(),
        setting in 0..3_u8,
    ) {
        let text = match setting {
            0 => format!("{before}```\n{clean}```\n{after}"),
            1 => format!("{before}\n{clean}\n{after}"),
            _ => {
                let indented: String = clean.lines().flat_map(|line| ["    ", line, "\n"]).collect();
                format!("{before}\n{indented}\n{after}")
            }
        };
        prop_assert_eq!(crashes(&text), crashes(&clean), "\n{}", text);
    }

    #[test]
    fn joined_traces_give_their_own_crashes(traces in traces(), gap in select(vec!["", "\n", "exit status 2\n"])) {
        let text = traces.join(gap);
        let wanted: Vec<_> = traces.iter().flat_map(|trace| crashes(trace)).collect();
        prop_assert_eq!(crashes(&text), wanted, "\n{}", text);
    }

    #[test]
    fn interleaved_traces_give_their_own_crashes(traces in traces(), prefix in prefix(), turns in vec(0..4_usize, 0..120)) {
        let mut writers: Vec<_> = traces.iter().map(|trace| trace.lines()).collect();
        let rest = (0..traces.len()).flat_map(|writer| std::iter::repeat_n(writer, 40));
        let (mut text, mut order) = (String::new(), Vec::new());
        for writer in turns.into_iter().map(|turn| turn % traces.len()).chain(rest) {
            if let Some(line) = writers[writer].next() {
                text += &format!("{}{line}\n", prefix.replace('N', &writer.to_string()));
                if !order.contains(&writer) {
                    order.push(writer);
                }
            }
        }
        let wanted: Vec<_> = order.into_iter().flat_map(|writer| crashes(&traces[writer])).collect();
        prop_assert_eq!(crashes(&text), wanted, "\n{}", text);
    }

    #[test]
    fn a_one_line_message_reads_back_unchanged(message in one_line_message()) {
        let text = format!("panic: {message}\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:9 +0x25\n");
        let found: Vec<_> = crashes(&text).into_iter().map(|crash| (crash.class, crash.message, crash.frames.len())).collect();
        prop_assert_eq!(found, [(Class::Custom, Some(message), 1)]);
    }
}
