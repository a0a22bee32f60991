//! Misuses of one guard within one project.

use super::Likeness::{Related, Same};
use super::*;

const TAKEN: &str = "panic: this codec is already registered";
const PAY: &str = "~/web.pay pay.go:12";
const REFUND: &str = "~/jobs.refund refund.go:70";

fn through(guard: [&str; 2], callers: &[&str]) -> String {
    text(TAKEN, &[&guard[..], callers].concat())
}

#[test]
fn two_callers_of_one_guard_are_two_bugs_whoever_owns_it() {
    for guard in [
        ["lib.add codecs.go:9", "lib.Register codecs.go:30"],
        [
            "github.com/old/kit.add kit.go:9",
            "github.com/old/kit.Register kit.go:30",
        ],
        ["~/codec.add codecs.go:9", "~/codec.Register codecs.go:30"],
    ] {
        let first = through(guard, &[PAY]);
        let comparison = assert_within(Related, &first, &through(guard, &[REFUND]));
        assert_says(&comparison, "refuses a misuse, and the callers differ");
        assert_within(Same, &first, &through(guard, &[PAY, "main.main main.go:3"]));
    }
}

const LIBRARY: [&str; 2] = ["lib.add codecs.go:9", "lib.Register codecs.go:30"];

#[test]
fn two_closures_of_one_function_are_two_callers() {
    let by = |closure| through(LIBRARY, &[closure]);
    assert_within(
        Related,
        &by("main.main.func1 main.go:20"),
        &by("main.main.func2 main.go:26"),
    );
    assert_within(
        Same,
        &by("main.main.func1 main.go:20"),
        &by("main.main.func2 main.go:20"),
    );
}

#[test]
fn two_lines_of_one_caller_in_one_release_are_two_misuses() {
    let by = |callers: &[&str], release| {
        released(profile("acme/shop", &through(LIBRARY, callers)), release)
    };
    let (first, second) = ([PAY], ["~/web.pay pay.go:19", "main.main main.go:3"]);
    assert_profiles(Related, &by(&first, "v1.0.0"), &by(&second, "v1.0.0"));
    assert_profiles(Same, &by(&first, "v1.0.0"), &by(&second, "v1.1.0"));
}

#[test]
fn a_stack_that_ends_in_the_guard_joins_no_caller() {
    assert_within(Related, &through(LIBRARY, &[]), &through(LIBRARY, &[PAY]));
}
