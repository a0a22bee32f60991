//! `panicle parse --repo` on small histories, each with one of the traps that real ones hold.

use serde_json::json;

use super::{code, first_crash, parse};
use crate::harness::run;
use crate::harness::shop::*;

#[tokio::test]
async fn a_bare_trace_gets_its_line_its_release_and_its_fix() {
    let mut history = fixed_history();
    history.commit(
        "Name the owners",
        &[(".github/CODEOWNERS", "* @acme/all\n/cart/ @acme/pricing\n")],
    );
    let repository = repository(&history);
    let code = code(&repository, &crash(CART)).await;
    let fix = &code["fix"]["candidates"][0];
    assert_eq!(
        json!([
            code["file"],
            code["line"],
            code["statement"],
            code["expressions"],
            code["releases"],
            code["owners"]
        ]),
        json!([
            "cart/cart.go",
            13,
            STATEMENT,
            ["cart.Coupon"],
            ["v1.0.0"],
            ["@acme/pricing"]
        ])
    );
    assert_eq!(
        json!([
            code["fix"]["state"],
            fix["commit"],
            fix["subject"],
            fix["release"]
        ]),
        json!(["likely_fixed", hash(&repository, "v1.0.1"), FIX, "v1.0.1"])
    );
    assert_eq!(
        fix["reasons"][0],
        "It checks `cart.Coupon` for nil, in `Total`."
    );
    assert_eq!(code["suspect"]["commit"], hash(&repository, "v1.0.0"));
    assert_eq!(code["excerpts"][1]["file"], "main.go");

    let printed = run(&mut parse(&repository, &crash(CART))).await.stdout;
    for part in [
        ">    13      total -=",
        "`cart.Coupon` is nil.",
        "From about v1.0.0.",
        "Likely fixed in v1.0.1 by ",
        "+    if cart.Coupon != nil {",
    ] {
        assert!(printed.contains(part), "{part} in {printed}");
    }
}

#[tokio::test]
async fn moved_lines_tell_the_releases_apart_and_are_no_fix() {
    let (mut history, moved) = (history(), moved_down(CART, 20));
    history
        .commit("Explain the cart", &[("cart/cart.go", &moved)])
        .tag("v1.1.0");
    history
        .commit("Add a README", &[("README.md", "Shop\n")])
        .tag("v1.2.0");
    let repository = repository(&history);
    for (cart, releases) in [
        (CART, json!(["v1.0.0"])),
        (&moved, json!(["v1.1.0", "v1.2.0"])),
    ] {
        let code = code(&repository, &crash(cart)).await;
        assert_eq!(
            json!([code["releases"], code["statement"], code["fix"]["state"]]),
            json!([releases, STATEMENT, "unchanged"])
        );
    }
    assert_eq!(code(&repository, &crash_at(3)).await, json!(null));
}

#[tokio::test]
async fn a_fix_is_found_after_its_file_and_function_are_renamed() {
    let (mut history, renamed) = (history(), CART.replace("Total", "Price"));
    history.commit(
        "Move the cart",
        &[("cart/cart.go", ""), ("basket/basket.go", CART)],
    );
    history.commit("Rename Total", &[("basket/basket.go", &renamed)]);
    history
        .commit(FIX, &[("basket/basket.go", &guarded(&renamed))])
        .tag("v2.0.0");
    let code = code(&repository(&history), &crash(CART)).await;
    assert_eq!(
        json!([
            code["fix"]["state"],
            code["fix"]["candidates"][0]["subject"],
            code["file_now"]
        ]),
        json!(["likely_fixed", FIX, "basket/basket.go"])
    );
}

#[tokio::test]
async fn a_backport_sets_the_first_release_of_its_line() {
    let (mut history, moved) = (history(), moved_down(CART, 20));
    history
        .commit("Explain the cart", &[("cart/cart.go", &moved)])
        .tag("v1.1.0");
    history.commit(FIX, &[("cart/cart.go", &guarded(&moved))]);
    history
        .commit_on(
            "v1.0.0",
            &format!("[1.0] {FIX}"),
            &[("cart/cart.go", &guarded(CART))],
        )
        .tag("v1.0.1");
    history
        .commit("Add a README", &[("README.md", "Shop\n")])
        .tag("v1.1.1");
    let repository = repository(&history);
    let fix = code(&repository, &crash(CART)).await["fix"]["candidates"][0].take();
    assert_eq!(
        json!([
            fix["commit"],
            fix["backports"],
            fix["release"],
            fix["releases"]
        ]),
        json!([
            hash(&repository, "v1.1.1^"),
            [hash(&repository, "v1.0.1")],
            "v1.0.1",
            ["v1.0.1", "v1.1.1"]
        ])
    );
}

#[tokio::test]
async fn a_second_series_of_tags_is_no_release_line() {
    let mut history = fixed_history();
    history
        .commit("Add a README", &[("README.md", "Shop\n")])
        .tag("v1.1.0")
        .tag("v0.1.0");
    let fix = code(&repository(&history), &crash(CART)).await["fix"]["candidates"][0].take();
    assert_eq!(fix["releases"], json!(["v1.0.1"]));
}

#[tokio::test]
async fn a_refactoring_is_a_change_and_no_fix() {
    let mut history = history();
    let refactored = CART
        .replace("total", "sum")
        .replace("cart.", "basket.")
        .replace("(cart ", "(basket ");
    history
        .commit(
            "Fix the names in Total",
            &[("cart/cart.go", &moved_down(&refactored, 20))],
        )
        .tag("v1.1.0");
    assert_eq!(
        code(&repository(&history), &crash(CART)).await["fix"]["state"],
        "changed"
    );
}

#[tokio::test]
async fn a_reverted_fix_is_not_claimed_until_it_is_put_back() {
    let mut history = fixed_history();
    history
        .commit(&format!("Revert \"{FIX}\""), &[("cart/cart.go", CART)])
        .tag("v1.0.2");
    assert_eq!(
        code(&repository(&history), &crash(CART)).await["fix"]["state"],
        "unchanged"
    );
    history
        .commit(
            "Check the coupon after all",
            &[("cart/cart.go", &guarded(CART))],
        )
        .tag("v1.0.3");
    let fix = code(&repository(&history), &crash(CART)).await["fix"].take();
    assert_eq!(
        json!([fix["state"], fix["candidates"][0]["release"]]),
        json!(["likely_fixed", "v1.0.3"])
    );
}

#[tokio::test]
async fn a_nested_module_has_its_own_tags() {
    let mut history = empty_history();
    let files = [
        ("go.mod", "module example.com/all\n"),
        ("shop/go.mod", GO_MOD),
        ("shop/main.go", MAIN),
        ("shop/cart/cart.go", CART),
    ];
    history
        .commit("Add the shop", &files)
        .tag("shop/v0.1.0")
        .tag("v3.0.0");
    history
        .commit(FIX, &[("shop/cart/cart.go", &guarded(CART))])
        .tag("v3.1.0")
        .tag("shop/v0.1.1");
    let code = code(&repository(&history), &crash(CART)).await;
    assert_eq!(
        json!([
            code["file"],
            code["releases"],
            code["fix"]["candidates"][0]["release"]
        ]),
        json!(["shop/cart/cart.go", ["shop/v0.1.0"], "shop/v0.1.1"])
    );
}

#[tokio::test]
async fn where_revisions_disagree_only_a_stated_release_shows_a_line() {
    let (mut history, other) = (history(), "total += cart.Shipping.Cents");
    history
        .commit(
            "Charge for shipping",
            &[("cart/cart.go", &CART.replace(STATEMENT, other))],
        )
        .tag("v1.1.0");
    history
        .commit(
            "Explain the cart",
            &[("cart/cart.go", &moved_down(CART, 20))],
        )
        .tag("v1.2.0");
    let repository = repository(&history);
    let commit = hash(&repository, "v1.0.0");
    for (release, fit, statement) in [
        ("1.1.0", "fits", Some(other)),
        (&commit[..9], "fits", Some(STATEMENT)),
        ("v1.2.0", "does_not_fit", None),
        ("HEAD~1", "not_found", None),
        ("--all", "not_found", None),
    ] {
        let mut command = parse(&repository, &crash(CART));
        let code = first_crash(command.arg(format!("--release={release}"))).await["code"].take();
        assert_eq!(
            json!([code["stated_release"]["fit"], code["statement"]]),
            json!([fit, statement]),
            "{release}"
        );
    }
}

#[tokio::test]
async fn a_build_between_tags_is_found_among_the_commits() {
    let (mut history, moved) = (history(), moved_down(CART, 20));
    history.commit("Explain the cart", &[("cart/cart.go", &moved)]);
    let repository = repository(&history);
    let code = code(&repository, &crash(&moved)).await;
    assert_eq!(
        json!([code["releases"], code["commit"], code["statement"]]),
        json!([[], hash(&repository, "main"), STATEMENT])
    );
}

#[tokio::test]
async fn source_is_shown_without_its_secrets() {
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let cart = CART.replace("total := 0", &format!("total := fee(\"{secret}\")"));
    let mut history = empty_history();
    history
        .commit(
            "Add the cart",
            &[
                ("go.mod", GO_MOD),
                ("main.go", MAIN),
                ("cart/cart.go", &cart),
            ],
        )
        .tag("v1.0.0");
    history.commit(
        &format!("{FIX} {secret}"),
        &[("cart/cart.go", &guarded(&cart))],
    );
    let code = code(&repository(&history), &crash(&cart)).await.to_string();
    assert!(
        code.contains("total := fee(") && !code.contains(&secret),
        "{code}"
    );
}

#[tokio::test]
async fn a_checkout_of_an_old_tag_still_finds_the_fix_on_main() {
    let repository = repository(&fixed_history());
    std::fs::write(repository.join("HEAD"), hash(&repository, "v1.0.0")).unwrap();
    assert_eq!(
        code(&repository, &crash(CART)).await["fix"]["state"],
        "likely_fixed"
    );
}
