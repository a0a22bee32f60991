use super::*;
use crate::formats::redact::redact;

fn fingerprint(message: &str, frames: &[&str]) -> String {
    crash(&text(message, frames)).fingerprint
}

const FRAMES: [&str; 2] = ["~/cart.total cart.go:10", "main.main main.go:5"];

#[test]
fn paths_lines_and_values_do_not_change_a_fingerprint() {
    let elsewhere = [
        "~/cart.total C:/work/cart/cart.go:77",
        "main.main C:/work/main.go:9",
    ];
    assert_eq!(
        fingerprint(INDEX, &FRAMES),
        fingerprint(
            "panic: runtime error: index out of range [9] with length 0",
            &elsewhere
        )
    );
    assert_eq!(
        fingerprint("panic: order 17 in /var/a.db is lost", &FRAMES),
        fingerprint("panic: order 4711 in /srv/b.db is lost", &elsewhere)
    );
}

#[test]
fn class_words_types_callee_and_callers_change_a_fingerprint() {
    let assertion =
        |want: &str| format!("panic: interface conversion: interface {{}} is nil, not {want}");
    let mut all = vec![
        fingerprint(INDEX, &FRAMES),
        fingerprint(NIL, &FRAMES),
        fingerprint("panic: the order is lost", &FRAMES),
        fingerprint("panic: the order is late", &FRAMES),
        fingerprint(&assertion("string"), &FRAMES),
        fingerprint(&assertion("int"), &FRAMES),
        fingerprint(
            NIL,
            &["bytes.(*Buffer).Len buffer.go:1", FRAMES[0], FRAMES[1]],
        ),
        fingerprint(NIL, &[FRAMES[0], "main.refund main.go:5"]),
    ];
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 8);
}

#[test]
fn handlers_runtime_frames_and_recursion_depth_do_not_change_a_fingerprint() {
    let handled = [
        "main.main.func1 main.go:3",
        "panic /usr/local/go/src/runtime/panic.go:1",
        "runtime.sigpanic signal_unix.go:1",
        FRAMES[0],
        FRAMES[0],
        FRAMES[1],
        "runtime.main proc.go:1",
    ];
    assert_eq!(fingerprint(NIL, &FRAMES), fingerprint(NIL, &handled));
}

#[test]
fn an_overflow_has_the_fingerprint_of_its_cycle_in_any_rotation() {
    let cycle = [
        "~/tree.walk tree.go:1",
        "~/tree.visit tree.go:9",
        "~/tree.enter tree.go:20",
    ];
    let overflow = |leaf: &[&'static str], turn: usize| {
        let frames: Vec<_> = leaf
            .iter()
            .chain(cycle.iter().cycle().skip(turn).take(40))
            .copied()
            .collect();
        fingerprint("fatal error: stack overflow", &frames)
    };
    assert_eq!(overflow(&[], 0), overflow(&["~/tree.label label.go:4"], 2));
}

#[test]
fn redaction_does_not_change_a_fingerprint() {
    for message in [
        "panic: login failed: password=opensesame for kim",
        "panic: login failed with password: opensesame",
        "panic: cannot reach postgres://kim:opensesame@db/shop today",
        "panic: rejected Authorization: Bearer abcdefghijklmnopqrstuvwxyzABCDEF",
        "panic: bad config {\"api_key\": \"opensesame\"} in /home/kim/shop",
    ] {
        let raw = text(message, &FRAMES);
        assert_eq!(
            crash(&raw).fingerprint,
            crash(&redact(&raw).text).fingerprint,
            "{message}"
        );
    }
}
