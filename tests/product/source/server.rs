//! A server with a repository: jobs, pages, lists, statuses and commands.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::counts::count;
use crate::harness::shop::*;
use crate::harness::{Server, eventually, run, text};

async fn shop_with(history: &crate::harness::history::History) -> Server {
    let server = Server::start().await;
    server.attach("shop", &repository(history)).await;
    server
}

fn cluster_path(crash: &Value) -> String {
    format!("/api/v1/clusters/{}", text(&crash["cluster_id"]))
}

async fn likely_fixed(server: &Server) -> Value {
    server.get_json("/api/v1/clusters?q=is:likely_fixed").await["clusters"].take()
}

#[tokio::test]
async fn stored_crashes_are_read_once_for_each_stack_and_again_when_tags_move() {
    let server = Server::builder()
        .env("PANICLE_POLL_SECONDS", "1")
        .start()
        .await;
    let report = server.submit("shop", &crash(CART)).await;
    server.submit("shop", &crash(CART)).await;
    let repository = repository(&history());
    server.attach("shop", &repository).await;
    let crash = server.admin().crash_now(&report).await;
    assert_eq!(
        json!([
            crash["code"]["statement"],
            crash["code"]["fix"]["state"],
            crash["release"],
            crash["release_origin"]
        ]),
        json!([STATEMENT, "unchanged", "v1.0.0", "inferred"])
    );
    assert_eq!(count(&server, "SELECT FROM source_readings").await, 1);
    assert_eq!(likely_fixed(&server).await, json!([]));

    fixed_history().write(&repository).unwrap();
    eventually("the fix is found", async || {
        likely_fixed(&server).await != json!([])
    })
    .await;
    let row = likely_fixed(&server).await[0].take();
    assert_eq!(
        json!([row["statement"], row["status"]]),
        json!([STATEMENT, "open"])
    );

    server.change_project("shop", json!({"git_url": ""})).await;
    assert_eq!(server.source_when_read("shop").await["state"], "none");
    assert_eq!(server.admin().crash_now(&report).await["code"], json!(null));
}

#[tokio::test]
async fn the_paste_form_answers_with_the_line_and_one_click_accepts_the_fix() {
    let server = shop_with(&fixed_history()).await;
    let user = server.user("ada", &[("shop", "triager")]).await;
    let form = user.form("/", "paste").await.set("text", &crash(CART));
    eventually("a check shows the line", async || {
        form.press(&user, "Check")
            .await
            .html
            .contains("<mark>cart.Coupon</mark>")
    })
    .await;
    let report = form.press(&user, "Save").await.location.unwrap();
    server.source_when_read("shop").await;
    let page = user.page(&report).await;
    page.assert_says(200, "From about <code>v1.0.0</code>.");
    page.assert_says(200, "<strong>Likely fixed</strong> in <code>v1.0.1</code>");
    for list in ["/clusters", "/reports"] {
        user.page(list).await.assert_says(200, STATEMENT);
    }
    user.page("/clusters")
        .await
        .assert_says(200, "likely fixed");

    let cluster = page
        .form("accept_fix")
        .press(&user, "Accept this fix")
        .await
        .location
        .unwrap();
    let state = server.get_json(&format!("/api/v1{cluster}")).await["projects"][0].take();
    assert_eq!(
        json!([state["status"], state["fixed_in"]]),
        json!(["resolved", ["v1.0.1"]])
    );
    assert!(!user.page(&cluster).await.html.contains("Accept this fix"));
}

#[tokio::test]
async fn an_inferred_release_decides_only_if_all_that_fit_are_on_one_side_of_the_fix() {
    let (mut history, carts) = (history(), [20, 40].map(|lines| moved_down(CART, lines)));
    history
        .commit("Explain", &[("cart/cart.go", &carts[0])])
        .tag("v1.1.0");
    history
        .commit("Add a README", &[("README.md", "Shop\n")])
        .tag("v1.2.0");
    history
        .commit("Explain more", &[("cart/cart.go", &carts[1])])
        .tag("v1.3.0");
    let server = shop_with(&history).await;
    let cluster = cluster_path(&server.submit_and_read("shop", &crash(CART)).await);
    let resolved = json!({"status": "resolved", "fixed_in": ["v1.2.0"]});
    server
        .admin()
        .send(Method::PATCH, &cluster, resolved, 200)
        .await;
    for (cart, advice, status) in [
        (CART, "upgrade", json!(["resolved", false])),
        (&carts[0], "needs_look", json!(["resolved", true])),
        (&carts[1], "regression", json!(["regressed", false])),
    ] {
        assert_eq!(
            server.submit_and_read("shop", &crash(cart)).await["advice"]["kind"],
            advice
        );
        let view = server.get_json(&cluster).await;
        assert_eq!(json!([view["status"], view["needs_look"]]), status);
    }
}

#[tokio::test]
async fn commits_are_ordered_by_ancestry() {
    let mut history = history();
    for number in 1..=3 {
        history.commit("Count", &[("count.txt", &number.to_string())]);
    }
    let (server, repository) = (Server::start().await, repository(&history));
    server.attach("shop", &repository).await;
    let cluster = cluster_path(&server.submit_and_read("shop", &crash(CART)).await);
    let resolved = json!({"status": "resolved", "fixed_in": [hash(&repository, "main^")]});
    server
        .admin()
        .send(Method::PATCH, &cluster, resolved, 200)
        .await;
    // By the order in which they are first seen, both would be regressions.
    for (revision, status) in [("main^^", "resolved"), ("main", "regressed")] {
        let path = format!(
            "/api/v1/reports?project=shop&release={}",
            &hash(&repository, revision)[..10]
        );
        server.admin().post_text(&path, &crash(CART)).await;
        server.source_when_read("shop").await;
        assert_eq!(server.get_json(&cluster).await["status"], status);
    }
}

#[tokio::test]
async fn list_and_show_print_the_list_and_a_whole_brief() {
    let mut history = fixed_history();
    history.commit("Name the owners", &[("CODEOWNERS", "* @acme/all\n")]);
    let (server, repository) = (Server::start().await, repository(&history));
    server.attach("shop", &repository).await;
    server
        .change_project(
            "shop",
            json!({"repository_url": "https://github.com/acme/shop"}),
        )
        .await;
    let crash = server.submit_and_read("shop", &crash(CART)).await;
    let id = text(&crash["cluster_id"]);

    let listed = run(server
        .command()
        .args(["list", "is:open", "is:likely_fixed"]))
    .await;
    assert!(
        listed.stdout.starts_with(id) && listed.stdout.contains(STATEMENT),
        "{listed:?}"
    );
    assert_eq!(
        run(server.command().args(["list", "is:resolved"]))
            .await
            .code,
        Some(1)
    );
    let refused = run(server.command().args(["list", "is:wrong"])).await;
    assert!(
        refused.code == Some(2) && refused.stderr.contains("likely_fixed"),
        "{refused:?}"
    );

    let brief = run(server
        .command()
        .args(["show", &format!("{}/clusters/{id}", server.url)]))
    .await
    .stdout;
    let fix_link = format!(
        "(https://github.com/acme/shop/commit/{})",
        hash(&repository, "v1.0.1")
    );
    for part in [
        "`cart.Coupon` is nil.",
        ">    13  \ttotal -= cart.Coupon.Cents",
        ">     5  \tprintln(cart.Total(basket))",
        "From about `v1.0.0`.",
        "**Likely fixed** in `v1.0.1`",
        &fix_link,
        "Suspect: ",
        "Owners: `@acme/all`",
        "+\tif cart.Coupon != nil {",
    ] {
        assert!(brief.contains(part), "{part} in {brief}");
    }
    let link = format!(
        "https://github.com/acme/shop/blob/{}/cart/cart.go#L13",
        hash(&repository, "v1.0.0")
    );
    assert_eq!(
        server.get_json(&cluster_path(&crash)).await["example"]["source_urls"][0],
        link
    );
    assert_eq!(
        run(server.command().args(["show", "../projects"]))
            .await
            .code,
        Some(2)
    );
}
