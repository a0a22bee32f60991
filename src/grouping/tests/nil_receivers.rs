use super::Likeness::{Related, Same};
use super::*;

const PAY: &str = "~/web.pay pay.go:12";
const REFUND: &str = "~/jobs.refund refund.go:70";
const BLOG: &str = "github.com/other/blog/feed.render feed.go:70";

fn ledger(receiver: &str, caller: &str) -> String {
    let append = format!("~/books.(*Ledger).append({receiver}) ledger.go:9");
    let post = format!("~/books.(*Ledger).Post({receiver}) ledger.go:40");
    text(NIL, &[&append, &post, caller])
}

#[test]
fn two_callers_that_hand_nil_to_an_own_method_are_two_bugs() {
    let comparison = assert_within(Related, &ledger("0x0", PAY), &ledger("0x0", REFUND));
    assert_says(&comparison, "was called on nil");
    assert_within(Same, &ledger("0xc010", PAY), &ledger("0xc010", REFUND));
    assert_within(Same, &ledger("0x0?", PAY), &ledger("0x0?", REFUND));
}

#[test]
fn a_stack_with_missing_or_stale_arguments_is_read_like_the_other() {
    let longer = ledger("...", PAY) + "main.main()\n\t/app/main.go:3 +0x1d\n";
    assert_within(Same, &ledger("0x0", PAY), &longer);
    assert_within(Related, &ledger("0x0", REFUND), &longer);
    let stale = longer.replace("append(...)", "append(0x0)");
    let stale = stale.replace("Post(...)", "Post(0xc010)");
    assert_within(Same, &ledger("0x0", PAY), &stale);
}

#[test]
fn nil_that_is_handed_in_is_the_callers_however_deep_it_goes() {
    let send = |receiver: &str, caller| {
        let lock = format!("lib.(*latch).take({receiver}) latch.go:9");
        let push = format!("lib.(*queue).push({receiver}) queue.go:20");
        let send = format!("lib.(*Conn).Send({receiver}) conn.go:70");
        text(NIL, &[&lock, &push, &send, caller])
    };
    assert_across(Related, &send("0x0", PAY), &send("0x0", BLOG));
    assert_across(Same, &send("0xc010", PAY), &send("0xc010", BLOG));
}

#[test]
fn a_nil_inside_a_librarys_object_is_its_own_below_its_exported_methods() {
    let frames = [
        "lib.(*Conn).begin(0xc010) conn.go:9",
        "lib.(*Conn).Send(0xc010) conn.go:70",
    ];
    let by = |frames: &[&str], caller| text(NIL, &[frames, &[caller]].concat());
    let comparison = assert_across(Same, &by(&frames, PAY), &by(&frames, BLOG));
    assert_says(&comparison, "an object of its own");
    assert_across(Related, &by(&frames[1..], PAY), &by(&frames[1..], BLOG));
}

#[test]
fn a_stack_cut_deep_in_the_standard_library_joins_the_whole_one() {
    let whole = |inner: &[&str]| {
        let outer = ["go/types.Check api.go:7", "lib.Load load.go:4", PAY];
        text(NIL, &[inner, &outer].concat())
    };
    let deep = [
        "go/types.(*Sizes).Of(0x0) sizes.go:9",
        "go/types.(*Config).size sizes.go:30",
        "go/types.fits const.go:7",
    ];
    assert_across(Same, &text(NIL, &deep), &whole(&deep));
    let handed = [
        "database/sql.(*DB).conn(0x0) sql.go:9",
        "database/sql.(*DB).query(0x0) sql.go:30",
        "database/sql.(*DB).Query(0x0) sql.go:70",
    ];
    assert_across(Related, &text(NIL, &handed), &whole(&handed));
}
