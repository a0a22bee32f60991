//! How many times a text shows that a crash happened.

use super::read;
use crate::crash::occurrences::Ending;
use crate::formats::{line_labels, read_stream};

const STACK: &str = "shop.example/cart.Total(0x0)\n\t/src/cart/cart.go:12 +0x1d\nmain.main()\n\t/src/main.go:7 +0x25\n";
const HANDLER: &str = "main.main.func1()\n\t/src/main.go:5 +0x1d\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:860 +0x13a\n";

fn died(prefix: &str) -> String {
    let trace = format!("panic: no stock\n\ngoroutine 1 [running]:\n{STACK}exit status 2\n");
    trace
        .lines()
        .map(|line| format!("{prefix}{line}\n"))
        .collect()
}

fn logged() -> String {
    format!(
        "panic recovered: no stock\ngoroutine 1 [running]:\nruntime/debug.Stack()\n\t/go/src/runtime/debug/stack.go:26 +0x5e\n{HANDLER}{STACK}"
    )
}

fn raised_again() -> String {
    format!(
        "panic: no stock [recovered]\n\tpanic: no stock\n\ngoroutine 1 [running]:\n{HANDLER}{STACK}"
    )
}

#[test]
fn a_loop_counts_each_time_and_a_copy_does_not() {
    let at = |time: &str| died(&format!("2026-01-31T09:30:{time}Z "));
    let started = |second: u32| format!("2026/01/31 09:30:{second} listening\n{}", died(""));
    let cut = died("").replace("main.main()\n\t/src/main.go:7 +0x25\n", "");
    let record = serde_json::json!({"time": "2026-01-31T09:30:10.5Z", "stack": died("")});
    let two_fields = |second: u32| {
        serde_json::json!({"ts": 1_769_851_800 + second, "stack": died(""), "trace": died("")})
            .to_string()
            + "\n"
    };
    for (case, text, expected) in [
        ("once", died(""), 1),
        ("pasted twice", died("").repeat(2), 1),
        ("pasted cut and whole", cut + &died(""), 1),
        (
            "announced by a title",
            format!("panic: no stock\n\nIt printed:\n{}", died("")),
            1,
        ),
        (
            "two goroutines",
            died("") + &died("").replace("goroutine 1", "goroutine 8"),
            2,
        ),
        ("a loop with no times", died("").repeat(500), 500),
        ("two times", at("10") + &at("11"), 2),
        ("two starts", started(10) + &started(11), 2),
        (
            "a loop within one second",
            at("10").repeat(4) + &at("11"),
            5,
        ),
        (
            "a timed log pasted twice",
            (at("10") + &at("11") + &at("12")).repeat(2),
            3,
        ),
        ("one exact moment", at("10.123456").repeat(3), 1),
        (
            "a log on one line",
            serde_json::json!(vec![record; 7]).to_string(),
            7,
        ),
        (
            "records with two stacks",
            [1, 2, 3].map(two_fields).concat(),
            3,
        ),
        ("logged and raised again", logged() + &raised_again(), 1),
        ("a loop of that", (logged() + &raised_again()).repeat(3), 3),
        ("recovered again and again", logged().repeat(4), 4),
    ] {
        let streamed = read_stream(text.as_bytes(), Default::default())
            .unwrap()
            .crashes;
        for crashes in [read(&text).crashes, streamed] {
            let counts = Vec::from_iter(crashes.iter().map(|it| it.occurrences));
            assert_eq!(counts, [expected], "{case}");
        }
    }
}

#[test]
fn a_trace_shows_whether_the_process_died() {
    let by_hand = format!("panic: no stock\n\ngoroutine 1 [running]:\n{HANDLER}{STACK}");
    let fatal = format!("fatal error: concurrent map writes\n\ngoroutine 1 [running]:\n{STACK}");
    for (text, expected) in [
        (died(""), Some(Ending::Died)),
        (raised_again(), Some(Ending::Died)),
        (fatal, Some(Ending::Died)),
        (logged(), Some(Ending::Recovered)),
        (by_hand, Some(Ending::Recovered)),
        (format!("goroutine 1 [running]:\n{STACK}"), None),
    ] {
        assert_eq!(
            read(&text).crashes[0].printings[0].ending,
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_structured_line_gives_labels_but_not_the_fields_of_one_request() {
    for line in [
        r#"{"level":"error","env":"prod","hostname":"web-1","region":"eu","request_id":"7","user":"ann","stack":"a\nb"}"#,
        r#"12:00 level=error msg="it broke" env=prod host=web-1 region="eu" traceID=7 client_ip=192.0.2.1"#,
    ] {
        let labels = line_labels::of_line(line);
        let facets = Vec::from_iter(labels.facets().map(|(key, value)| format!("{key}={value}")));
        assert_eq!(
            facets,
            ["environment=prod", "host=web-1", "tag.region=eu"],
            "{line}"
        );
    }
    assert_eq!(
        line_labels::of_line("panic: env=prod is not allowed")
            .facets()
            .count(),
        0
    );
}
