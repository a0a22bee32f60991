//! Save stores what Check last read.

use super::administrator;
use super::refused::sign_in_on;
use crate::harness::counts::count;
use crate::harness::page::Page;
use crate::harness::traces::nil_dereference;
use crate::harness::{Actor, Server};

async fn stored_text(actor: &Actor, saved: Page) -> String {
    let report = saved
        .location
        .as_ref()
        .unwrap_or_else(|| panic!("{saved:#?}"));
    actor
        .page(&format!("{report}/raw"))
        .await
        .html
        .replace('\r', "")
}

/// Too long for the form to show.
fn long_log() -> String {
    "a line of an ordinary log, long enough to be like a real one\n".repeat(40_000)
        + &nil_dereference("total")
}

#[tokio::test]
async fn a_file_replaces_a_text_that_was_checked_but_not_one_just_typed() {
    let server = Server::start().await;
    let root = administrator(&server).await;
    let (first, second) = (nil_dereference("first"), nil_dereference("second"));
    let empty = root.form("/", "paste").await.set("project", "shop");

    let both = empty
        .clone()
        .set("text", &first)
        .attach(&second)
        .press(&root, "Save")
        .await;
    both.assert_says(422, "not both");
    assert_eq!(both.form("paste").value("text"), first);

    let checked = empty
        .attach(&first)
        .press(&root, "Check")
        .await
        .form("paste");
    let replaced = checked.clone().attach(&second).press(&root, "Check").await;
    replaced.assert_says(200, "cart.second");
    let saved = replaced.form("paste").press(&root, "Save").await;
    assert_eq!(stored_text(&root, saved).await, second);
    let third = nil_dereference("third");
    let saved = checked.attach(&third).press(&root, "Save").await;
    assert_eq!(stored_text(&root, saved).await, third);
}

#[tokio::test]
async fn a_checked_file_too_long_to_show_can_be_saved() {
    let server = Server::start().await;
    let root = administrator(&server).await;
    let log = long_log();
    let checked = root
        .form("/", "paste")
        .await
        .attach(&log)
        .press(&root, "Check")
        .await;
    checked.assert_says(200, "Your text of 2.3 MiB");
    assert!(checked.html.len() < 200_000);
    assert_eq!(
        count(
            &server,
            "SELECT FROM reports UNION ALL SELECT FROM form_receipts"
        )
        .await,
        0
    );

    let unnamed = checked.form("paste").press(&root, "Save").await;
    unnamed.assert_says(422, "Name the project");
    let form = unnamed.form("paste").set("project", "shop");
    assert!(stored_text(&root, form.press(&root, "Save").await).await == log);
    let typed_over = form.set("text", "other words").press(&root, "Save").await;
    assert_eq!(stored_text(&root, typed_over).await, "other words");
}

#[tokio::test]
async fn a_long_text_that_was_never_checked_outlasts_a_refused_save() {
    let builder = Server::builder().env("PANICLE_MAX_REPORT_MIB", "3");
    let server = builder.start().await;
    server.submit("shop", "no crash").await;
    let ada = server.user("ada", &[("shop", "triager")]).await;
    let log = long_log();
    let empty = ada.form("/", "paste").await.set("project", "shpo");
    for (form, status) in [
        (empty.clone().set("text", &log), 404),
        (empty.clone().attach(&log), 404),
        (empty.set("text", &log).attach(&log.repeat(2)), 413),
    ] {
        let refused = form.press(&ada, "Save").await;
        refused.assert_says(status, "this form still holds it");
        let mended = refused.form("paste").set("project", "shop");
        assert!(stored_text(&ada, mended.press(&ada, "Save").await).await == log);
    }
}

#[tokio::test]
async fn going_back_to_a_check_and_saving_again_stores_nothing_more() {
    let server = Server::start().await;
    let root = administrator(&server).await;
    let form = root.form("/", "paste").await.set("project", "shop");
    let form = form.set("text", &nil_dereference("total"));
    for _ in 0..2 {
        let checked = form.press(&root, "Check").await;
        let saved = checked.form("paste").press(&root, "Save").await;
        root.page(&saved.location.unwrap())
            .await
            .assert_says(200, "verdict new");
    }
    assert_eq!(count(&server, "SELECT FROM reports").await, 1);
}

#[tokio::test]
async fn a_paste_outlasts_a_sign_in() {
    let server = Server::start().await;
    server.submit("shop", "no crash").await;
    let ada = server.user("ada", &[("shop", "triager")]).await;
    let trace = nil_dereference("total");
    let form = ada
        .form("/", "paste")
        .await
        .set("release", "v1.0.0")
        .set("text", &trace);
    ada.post_form("/sign-out", &[]).await;

    let refused = form.press(&ada, "Save").await.form("paste");
    let asked = refused
        .press(&ada, "Sign in, and come back to this text")
        .await;
    let (ada, next) = sign_in_on(&asked, &server).await;
    let again = ada.form(&next, "paste").await;
    assert_eq!(
        [again.value("project"), again.value("release")],
        ["shop", "v1.0.0"]
    );
    assert_eq!(
        stored_text(&ada, again.press(&ada, "Save").await).await,
        trace
    );
}
