//! A fixture for each rule: a pair that it decides, and that would end otherwise without it.

use super::Likeness::{Related, Same};
use super::*;
use crate::grouping::RULES;

const TOTAL: &str = "~/cart.total cart.go:40";
const LATER: &str = "~/cart.total cart.go:52";
const PAY: &str = "~/web.pay pay.go:12";
const REFUND: &str = "~/jobs.refund refund.go:70";
const BLOG: &str = "github.com/other/blog/feed.render feed.go:70";
const MAIN: &str = "main.main main.go:3";
const LOST: &str = "panic: the ledger and the basket disagree";

fn shop(message: &str, frames: &[&str]) -> Profile {
    profile("acme/shop", &text(message, frames))
}

fn blog(message: &str, frames: &[&str]) -> Profile {
    profile("other/blog", &text(message, frames))
}

fn nil_at(address: &str) -> String {
    format!("{NIL}\n[signal SIGSEGV: segmentation violation code=0x1 addr={address} pc=0x1]")
}

#[rustfmt::skip]
fn fixture(rule: &str) -> (Likeness, Profile, Profile) {
    let (first, second) = (shop(NIL, &[TOTAL, PAY]), shop(NIL, &[LATER, PAY]));
    let (lex, parse) = ("lib.(*lexer).next lex.go:9", "lib.(*parser).value parse.go:40");
    let taken = |name: &str| format!("panic: codec \"{name}\" is already registered");
    match rule {
        "written-after-fix" => (Related, with_source(first, "a", 10, Some(20)), with_source(second, "a", 30, None)),
        "two-statements" => (Related, with_source(first, "a", 10, None), with_source(second, "b", 10, None)),
        "two-lines" => (Related, released(first, "v1.0.0"), released(second, "1.0.0")),
        "only-the-line" => (Related, first, shop("", &[LATER, PAY])),
        "same-fingerprint" => (Same, first, shop(NIL, &["~/cart.total cart.go:400", PAY])),
        "other-class" => (Related, first, shop(INDEX, &[TOTAL, PAY])),
        "other-message" => (Related, shop(LOST, &[TOTAL]), shop("panic: no tax rate", &[TOTAL])),
        "same-mechanism" => {
            let (message, stub) = ("fatal error: unexpected signal", "os/user._Cfunc_getpwuid _cgo_gotypes.go:9");
            (Same, shop(message, &[stub, PAY]), blog(message, &[stub, BLOG]))
        }
        "other-client" => {
            let getter = "~/cart.(*Cart).GetOwner cart.go:8";
            (Related, with_source(shop(NIL, &[getter, PAY]), "a", 10, None), with_source(shop(NIL, &[getter, REFUND]), "a", 10, None))
        }
        "other-values" => (Related, shop(&taken("gzip"), &[lex, PAY]), shop(&taken("zstd"), &[lex, PAY, MAIN])),
        "same-statement" => {
            let renamed = shop(NIL, &["~/billing.sum sums.go:700", REFUND]);
            (Same, with_source(first, "a", 10, Some(20)), with_source(renamed, "a", 10, Some(20)))
        }
        "other-callee" => (Related, first, shop(NIL, &["bytes.(*Buffer).Len buffer.go:9", LATER, PAY])),
        "other-field" => (Related, shop(&nil_at("0x8"), &[TOTAL, PAY]), shop(&nil_at("0x98"), &[LATER, PAY, MAIN])),
        "unseen-client" => (Related, shop(&taken("gzip"), &[lex]), blog(&taken("gzip"), &[lex])),
        "other-route" => (
            Related,
            shop("panic: cannot parse this token: arrow", &[lex, parse, PAY]),
            blog("panic: cannot parse this token: tilde", &[lex, "lib.header header.go:5", BLOG]),
        ),
        "other-init" => (Related, shop("panic: EOF", &["lib.init.0 a.go:9"]), blog("panic: EOF", &["lib.init.1 b.go:9"])),
        "other-closure" => (Related, shop(LOST, &["~/cart.Sum.func1 cart.go:20"]), shop(LOST, &["~/cart.Sum.func4 cart.go:90"])),
        "other-function" => (Related, shop(LOST, &[TOTAL]), shop(LOST, &["~/cart.tax cart.go:90", TOTAL])),
        "same-line" => (Same, first, shop(NIL, &[TOTAL, REFUND])),
        "no-names" => (Related, shop(LOST, &[TOTAL, PAY]), profile("acme/shop", &nameless(&LOST[7..], &["cart/cart.go:45", "web/pay.go:12"]))),
        "same-message" => (Same, shop(LOST, &[TOTAL, PAY]), shop(LOST, &[LATER, REFUND])),
        "any-victim" => (Same, shop(MAP_RACE, &[TOTAL, PAY]), shop(MAP_RACE, &[LATER, REFUND])),
        "same-field" => (Same, shop(&nil_at("0x1c0"), &[TOTAL, PAY]), shop(&nil_at("0x1c0"), &["~/cart.tax cart.go:200", LATER])),
        "same-callers" => (Same, first, shop(NIL, &[LATER, PAY, MAIN])),
        "library-bug" => (Same, shop(INDEX, &["lib.Poll /app/vendor/lib/poll.go:300", PAY]), blog(INDEX, &["lib.Poll poll.go:320", BLOG])),
        "nearby" => (Related, first, shop(NIL, &["~/tax.rate rate.go:9", TOTAL])),
        "rare-message" => (Related, shop(LOST, &[TOTAL]), shop(LOST, &[REFUND])),
        _ => panic!("the rule {rule} has no fixture"),
    }
}

#[test]
fn each_rule_decides_its_fixture_and_is_needed_for_it() {
    for rule in RULES {
        let (expected, mut a, b) = fixture(rule.name);
        let with = assert_profiles(expected, &a, &b);
        assert_eq!(with.rule, Some(rule.name), "{with:?}");
        let words = rule.sentence.split(['{', '}']).skip(1).step_by(2);
        let unfilled = rule.sentence.replace(['{', '}'], "");
        assert_eq!(
            with.reasons.contains(&unfilled),
            words.count() == 0,
            "{with:?}"
        );

        a.without_rule = Some(rule.name);
        let without = compare(&a, &b, &Rarity::default());
        assert_ne!(without.likeness, expected, "{}: {without:?}", rule.name);
    }
}

#[test]
fn the_docs_list_the_rules_in_their_order() {
    let rows = include_str!("../../../docs/grouping-rules.md").lines();
    let listed = rows.filter_map(|row| row.strip_prefix("| `")?.split_once("` |"));
    let listed: Vec<_> = listed.map(|(name, _)| name).collect();
    assert_eq!(listed, Vec::from_iter(RULES.iter().map(|rule| rule.name)));
}

#[test]
fn a_race_is_one_bug_at_any_line_or_statement() {
    let victim = |frame, id| {
        with_source(
            released(shop(MAP_RACE, &[frame, PAY]), "v1.0.0"),
            id,
            10,
            None,
        )
    };
    assert_profiles(Same, &victim(TOTAL, "a"), &victim(LATER, "b"));
}

#[test]
fn one_statement_over_two_lines_is_one_bug() {
    let at = |frame| with_source(released(shop(NIL, &[frame, PAY]), "v1.0.0"), "a", 10, None);
    assert_profiles(Same, &at(TOTAL), &at(LATER));
}

#[test]
fn a_name_that_many_builds_share_is_no_release() {
    for (release, expected) in [
        ("latest", Same),
        ("v0.0.0", Same),
        ("1.4-dev", Same),
        ("v1.4.0+dirty", Same),
        ("9f2c41d", Related),
        ("v1.4.0-rc.1", Related),
    ] {
        let at = |frame| released(shop(NIL, &[frame, PAY]), release);
        assert_profiles(expected, &at(TOTAL), &at(LATER));
    }
}
