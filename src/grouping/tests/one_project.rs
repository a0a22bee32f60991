use super::Likeness::{Related, Same, Unrelated};
use super::*;

const TOTAL: &str = "~/cart.computeOrderTotal cart.go:40";
const PAY: &str = "~/web.pay pay.go:12";
const MAIN: &str = "main.main main.go:3";
const REFUND: &str = "~/jobs.refund refund.go:70";

#[test]
fn one_function_is_one_bug_only_with_its_line_or_its_caller() {
    let (first, later) = (
        text(NIL, &[TOTAL, PAY]),
        "~/cart.computeOrderTotal cart.go:55",
    );
    let comparison = assert_within(Same, &first, &text(NIL, &[TOTAL, REFUND]));
    assert_says(&comparison, "Both fail in cart.computeOrderTotal.");
    assert_within(Same, &first, &text(NIL, &[later, PAY, MAIN]));
    let comparison = assert_within(Related, &first, &text(NIL, &[later, REFUND]));
    assert_says(&comparison, "Nothing but the place");
}

#[test]
fn a_cut_stack_and_a_missing_message_are_no_disagreement() {
    let full = text(INDEX, &[TOTAL, PAY, "main.main main.go:3"]);
    assert_within(Same, &full, &text(INDEX, &[TOTAL]));
    assert_within(
        Same,
        &full,
        &text(
            "",
            &["panic /usr/local/go/src/runtime/panic.go:1", TOTAL, PAY],
        ),
    );
}

#[test]
fn the_runtimes_frames_tell_the_class_of_a_lost_message() {
    let lost = text("", &["runtime.goPanicIndex panic.go:114", TOTAL, PAY]);
    assert_within(Same, &lost, &text(INDEX, &[TOTAL, PAY]));
    assert_within(Related, &lost, &text(NIL, &[TOTAL, PAY]));
}

#[test]
fn names_survive_when_paths_drift() {
    for moved in [
        "~/v2/cart.computeOrderTotal cart.go:44",
        "github.com/fork/shop/cart.computeOrderTotal cart.go:44",
        "github.com/acme/shop-beta/cart.computeOrderTotal cart.go:44",
        "~/internal/cart.ComputeOrderTotal cart.go:44",
        "~/internal/service/billing.computeOrderTotal shop_cart.go:44",
    ] {
        assert_within(
            Same,
            &text(NIL, &[TOTAL, PAY]),
            &text(NIL, &[moved, PAY, MAIN]),
        );
    }
    assert_within(
        Same,
        &text(
            NIL,
            &["~/shop.expandQueueRetryPolicy queue_policy.go:9", PAY],
        ),
        &text(
            NIL,
            &[
                "~/internal/service/queue.expandRetryPolicy policy.go:30",
                PAY,
            ],
        ),
    );
}

#[test]
fn like_named_functions_of_sibling_packages_are_two() {
    let list = |backend: &str| {
        text(
            NIL,
            &[
                &format!("~/backend/{backend}.(*Store).ListAllItems store.go:9"),
                PAY,
            ],
        )
    };
    assert_within(Related, &list("disk"), &list("cloud"));
}

#[test]
fn a_closure_is_known_by_its_file() {
    let closure = |name: &str, line: u32| {
        text(
            INDEX,
            &[&format!("~/{name} /build/shop/rules/rules.go:{line}"), PAY],
        )
    };
    assert_within(
        Same,
        &closure("rules.Make.func1", 21),
        &closure("web.pay.func1", 21),
    );
    assert_within(
        Same,
        &closure("rules.Make.func1", 21),
        &closure("web.pay.Make.func1", 60),
    );
    assert_within(
        Same,
        &closure("rules.Make.func1", 21),
        &closure("rules.Make.func2", 26),
    );
    assert_within(
        Related,
        &closure("rules.Make.func1", 21),
        &closure("rules.Make.func4", 190),
    );
}

#[test]
fn a_shared_tail_or_class_proves_nothing() {
    let tail = [
        "lib.(*Command).execute command.go:1",
        "lib.(*Command).Execute command.go:9",
        "main.main main.go:3",
    ];
    let with_tail = |top: &'static str| text(NIL, &[&[top], &tail[..]].concat());
    assert_within(Unrelated, &with_tail(TOTAL), &with_tail(REFUND));
}

#[test]
fn an_accessor_needs_its_caller() {
    let getter = "~/cart.(*Cart).GetOwner cart.go:8";
    assert_within(
        Related,
        &text(NIL, &[getter, PAY]),
        &text(NIL, &[getter, REFUND]),
    );
    assert_within(
        Same,
        &text(NIL, &[getter, PAY]),
        &text(NIL, &[getter, PAY, REFUND]),
    );
}

#[test]
fn a_standard_callee_tells_two_bugs_in_one_function_apart() {
    let in_buffer = text(
        NIL,
        &[
            "bytes.(*Buffer).Bytes buffer.go:54",
            "~/cart.computeOrderTotal cart.go:47",
            PAY,
        ],
    );
    assert_says(
        &assert_within(Related, &in_buffer, &text(NIL, &[TOTAL, PAY])),
        "bytes.Buffer.Bytes",
    );
}

#[test]
fn two_lines_of_one_release_are_two_bugs() {
    let at = |version: &str, line: u32, caller: &str| {
        let frame = format!("~/cart.total github.com/acme/shop@{version}/cart/cart.go:{line}");
        text(INDEX, &[&frame, caller])
    };
    assert_says(
        &assert_within(Related, &at("v1.0.0", 10, PAY), &at("v1.0.0", 30, REFUND)),
        "v1.0.0",
    );
    assert_within(Same, &at("v1.0.0", 10, PAY), &at("v1.1.0", 30, PAY));
}

#[test]
fn types_are_evidence_and_indexes_are_not() {
    let assertion = |types: &str, caller| {
        text(
            &format!("panic: interface conversion: interface {{}} is {types}"),
            &[TOTAL, caller],
        )
    };
    assert_within(
        Related,
        &assertion("nil, not string", PAY),
        &assertion("nil, not int", PAY),
    );
    assert_within(
        Same,
        &assertion("nil, not string", PAY),
        &assertion("bool, not string", REFUND),
    );
    let other_index = "panic: runtime error: index out of range [0] with length 0";
    assert_within(
        Same,
        &text(INDEX, &[TOTAL, PAY]),
        &text(other_index, &[TOTAL, REFUND]),
    );
    assert_within(
        Related,
        &text(INDEX, &[TOTAL, PAY]),
        &text(NIL, &[TOTAL, PAY]),
    );
}

#[test]
fn a_custom_message_may_change_its_values_but_not_its_sense() {
    let saying = |message: &str| text(&format!("panic: {message}"), &[TOTAL, PAY]);
    assert_within(
        Same,
        &saying("no tax rate for: food in the north"),
        &saying("no tax rate for: books"),
    );
    assert_within(
        Related,
        &saying("no tax rate for: books"),
        &saying("the basket is empty"),
    );
}

#[test]
fn similar_names_in_one_file_are_related() {
    let comparison = assert_within(
        Related,
        &text(NIL, &["~/cart.ReadCouponsFromFile coupons.go:93", PAY]),
        &text(NIL, &["~/cart.readCouponFromFiles coupons.go:79", REFUND]),
    );
    assert_says(&comparison, "similar names");
    assert_within(
        Unrelated,
        &text(NIL, &[TOTAL, PAY]),
        &text(NIL, &["~/cart.empty cart.go:900", REFUND]),
    );
}

#[test]
fn victims_of_one_map_race_are_related() {
    assert_within(
        Related,
        &text(MAP_RACE, &["~/cart.(*Cache).store write.go:9", PAY]),
        &text(
            "fatal error: concurrent map read and map write",
            &["~/cart.(*Cache).find read.go:30", REFUND],
        ),
    );
}

#[test]
fn running_out_of_memory_needs_more_than_one_function() {
    let message = "fatal error: out of memory";
    assert_within(
        Related,
        &text(message, &[TOTAL, PAY]),
        &text(message, &[TOTAL, REFUND]),
    );
}

#[test]
fn a_bare_message_is_never_placed_but_a_distinctive_one_is_related() {
    let message = "panic: ledger and basket disagree about order 17";
    assert!(!profile("acme/shop", message).is_placeable());
    assert_within(Related, message, &text(message, &[TOTAL, PAY]));
    assert_within(Unrelated, NIL, &text(NIL, &[TOTAL, PAY]));
    let everyday = "panic: open /etc/shop.conf: no such file or directory";
    assert_within(Unrelated, everyday, &text(everyday, &[TOTAL, PAY]));
}

#[test]
fn two_commands_of_one_project_are_two_programs() {
    let main = |command: &str, line: u32| {
        text(
            INDEX,
            &[
                &format!("main.run /build/cmd/{command}/run.go:{line}"),
                &format!("main.{command} main.go:1"),
            ],
        )
    };
    assert_within(Unrelated, &main("serve", 10), &main("backup", 31));
}

#[test]
fn neighbouring_methods_race_on_one_map() {
    let victim = |method: &str, line: u32| {
        text(
            MAP_RACE,
            &[&format!("~/cart.(*Cache).{method} cache.go:{line}"), PAY],
        )
    };
    assert_within(Same, &victim("store", 20), &victim("find", 45));
    assert_within(Related, &victim("store", 20), &victim("find", 900));
}

#[test]
fn a_data_race_is_one_whichever_access_is_caught() {
    let race = |first: &str, second: &str| {
        let access = |name: &str| format!("  main.{name}()\n      /app/{name}.go:9 +0x1d\n");
        format!(
            "WARNING: DATA RACE\nWrite at 0x00c000078000 by goroutine 7:\n{}\nPrevious read at 0x00c000078000 by goroutine 6:\n{}",
            access(first),
            access(second)
        )
    };
    let (one, other) = (race("fill", "drain"), race("drain", "fill"));
    assert_eq!(crash(&one).fingerprint, crash(&other).fingerprint);
    assert_across(Unrelated, &one, &other);
    assert_within(
        Same,
        &one,
        &(other + "  main.main()\n      /app/main.go:3 +0x1d\n"),
    );
}

#[test]
fn an_unmoved_caller_or_another_address_tells_two_lines_apart() {
    let at = |line: u32, caller: &str| {
        text(
            INDEX,
            &[
                &format!("~/cart.total cart.go:{line}"),
                "~/cart.Sum cart.go:90",
                caller,
            ],
        )
    };
    assert_says(
        &assert_within(Related, &at(10, PAY), &at(30, REFUND)),
        "has not moved",
    );
    let fault = |address: &str, line: u32, caller: &str| {
        let message = format!(
            "{NIL}\n[signal SIGSEGV: segmentation violation code=0x1 addr={address} pc=0x1]"
        );
        text(&message, &[&format!("~/cart.total cart.go:{line}"), caller])
    };
    assert_within(Related, &fault("0x8", 10, PAY), &fault("0x40", 30, REFUND));
    assert_within(Same, &fault("0x8", 10, PAY), &fault("0x40", 10, REFUND));
    let through =
        |address, line| fault(address, line, PAY) + "main.main()\n\t/app/main.go:3 +0x1d\n";
    assert_within(Related, &fault("0x8", 10, PAY), &through("0x40", 30));
    assert_within(Same, &fault("0x30", 10, PAY), &through("0x40", 30));
}

#[test]
fn one_line_that_misuses_a_library_in_two_ways_is_related() {
    let comparison = assert_within(
        Related,
        &text(NIL, &["lib.(*Conn).Send send.go:9", PAY]),
        &text(
            NIL,
            &[
                "lib.(*Stream).begin stream.go:4",
                "lib.(*Stream).Open stream.go:1",
                PAY,
            ],
        ),
    );
    assert_says(&comparison, "pay.go:12");
}

#[test]
fn a_layout_without_packages_matches_the_runtimes() {
    let logged = "2026/01/02 03:04:05 [Recovery] 2026/01/02 - 03:04:05 panic recovered:
runtime error: invalid memory address or nil pointer dereference
/usr/local/go/src/runtime/panic.go:261 (0x44f037)
\tpanicmem: panic(memoryError)
/app/cart/cart.go:40 (0x7a1b2c)
\t(*Cart).sum: return c.total
/app/web/pay.go:12 (0x7a1b2c)
\tpay: cart.sum()
";
    assert_within(
        Same,
        logged,
        &text(NIL, &["~/cart.(*Cart).sum cart.go:40", PAY]),
    );
}

#[test]
fn a_stack_without_the_programs_frames_is_not_placed() {
    for (message, frames) in [
        (
            "panic: test timed out after 10m0s",
            [
                "testing.(*M).startAlarm.func1 testing.go:9",
                "created by time.goFunc sleep.go:1",
            ],
        ),
        (
            NIL,
            [
                "main.main.func1 main.go:3",
                "panic /usr/local/go/src/runtime/panic.go:1",
            ],
        ),
    ] {
        assert!(
            !profile("acme/shop", &text(message, &frames)).is_placeable(),
            "{message}"
        );
    }
}

#[test]
fn a_projects_ignored_frames_do_not_count() {
    let rules = ProjectRules {
        ignored_frames: vec!["*/trace.*".to_owned()],
        ..ProjectRules::default()
    };
    let seen = |frames: &[&str]| {
        let mut crash = crash(&text(NIL, frames));
        rules.apply("acme/shop", &mut crash);
        Profile::new(&crash, "acme/shop", &rules)
    };
    let later = "~/cart.computeOrderTotal cart.go:55";
    assert_profiles(
        Same,
        &seen(&["~/trace.Wrap trace.go:1", TOTAL, PAY]),
        &seen(&[later, PAY, MAIN]),
    );
}
