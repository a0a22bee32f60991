//! Crashes are placed by their text, and grouped again once their statements are known.

use serde_json::{Value, json};

use crate::decisions::undo;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::history::History;
use crate::harness::shop::*;
use crate::harness::{Server, text};
use crate::regroup::regroup;

const OTHER: &str = "total += cart.Shipping.Cents";

/// A cart with a second statement that can fail, right after the first.
fn with_two_bugs() -> (History, String) {
    let cart = CART.replace("\treturn total", &format!("\t{OTHER}\n\treturn total"));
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
    (history, cart)
}

async fn clusters(server: &Server, reports: &[&Value]) -> Vec<String> {
    server.source_when_read("shop").await;
    let mut clusters = Vec::new();
    for report in reports {
        clusters.push(text(&server.admin().crash_now(report).await["cluster_id"]).to_owned());
    }
    clusters
}

#[tokio::test]
async fn two_statements_under_one_fingerprint_are_split_and_followed() {
    let ((mut history, cart), server) = (with_two_bugs(), Server::start().await);
    // There the first statement has the line that the second had.
    let moved = moved_down(&cart, 1);
    history
        .commit(
            "Explain",
            &[("cart/cart.go", &moved), ("main.go", &moved_down(MAIN, 2))],
        )
        .tag("v1.1.0");
    let first = server.submit("shop", &crash(&cart)).await;
    let second = server
        .submit("shop", &crash_at(line_of(&cart, OTHER)))
        .await;
    assert_eq!(second["crashes"][0]["verdict"], "known");
    server.attach("shop", &repository(&history)).await;
    let later = server
        .submit("shop", &crash(&moved).replace("main.go:5", "main.go:7"))
        .await;
    let now = clusters(&server, &[&first, &second, &later]).await;
    assert!(now[0] != now[1] && now[0] == now[2], "{now:?}");
    let event = server
        .get_json(&format!("/api/v1/clusters/{}", now[1]))
        .await["history"][0]
        .take();
    assert!(
        text(&event["text"]).ends_with("two different statements of one function."),
        "{event}"
    );
    assert!(
        regroup(&server, &["--dry-run"])
            .await
            .contains("Merges: 0. Splits: 0.")
    );
    assert_counts_equal_a_recount(&server).await;

    undo(&server.admin(), &json!({"event_id": event["id"]}), 200).await;
    server.change_project("shop", json!({"git_url": ""})).await;
    server.attach("shop", &repository(&history)).await;
    regroup(&server, &[]).await;
    let now = clusters(&server, &[&first, &second]).await;
    assert_eq!(now[0], now[1], "a person has joined them");
}

#[tokio::test]
async fn one_statement_is_one_bug_however_far_it_moved_and_whatever_it_is_called() {
    let (mut history, renamed) = (history(), moved_down(CART, 300).replace("Total", "Price"));
    let main = MAIN.replace("cart.Total", "basket.Price");
    history
        .commit(
            "Move the cart",
            &[
                ("cart/cart.go", ""),
                ("basket/sum.go", &renamed),
                ("main.go", &main),
            ],
        )
        .tag("v2.0.0");
    let elsewhere = crash(&renamed)
        .replace("cart.Total", "basket.Price")
        .replace("cart/cart.go", "basket/sum.go");
    let server = Server::start().await;
    let (old, new) = (
        server.submit("shop", &crash(CART)).await,
        server.submit("shop", &elsewhere).await,
    );
    assert_eq!(new["crashes"][0]["verdict"], "new");
    server.attach("shop", &repository(&history)).await;
    let now = clusters(&server, &[&old, &new]).await;
    assert_eq!(now[0], now[1]);
    let variant = server
        .get_json(&format!("/api/v1/clusters/{}", now[0]))
        .await["variants"][1]
        .take();
    assert!(
        variant["reasons"].to_string().contains("one statement"),
        "{variant}"
    );
}

#[tokio::test]
async fn a_crash_in_code_written_after_the_fix_is_another_bug() {
    let mut history = fixed_history();
    let later = moved_down(CART, 9).replace(STATEMENT, "total -= cart.Coupon.Percent * total");
    history.commit(
        "Drop coupons",
        &[("cart/cart.go", &CART.replace(STATEMENT, "// None."))],
    );
    history
        .commit("Bring coupons back", &[("cart/cart.go", &later)])
        .tag("v2.0.0");
    let server = Server::start().await;
    server.attach("shop", &repository(&history)).await;
    let old = server.submit("shop", &crash(CART)).await;
    let new = server
        .submit("shop", &crash_at(line_of(&later, "Percent")))
        .await;
    let now = clusters(&server, &[&old, &new]).await;
    assert_ne!(now[0], now[1]);
}
