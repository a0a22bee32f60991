//! What a refused form shows, and what outlasts a sign-in.

use serde_json::json;

use super::settings_of;
use crate::decisions::cluster_of;
use crate::harness::counts::count;
use crate::harness::page::{Form, Page};
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Actor, PASSWORD, Server};

const MARKUP: &str = "\"></textarea><script>alert(1)</script>";

/// The field has the focus, and the message is the next thing after its label.
#[track_caller]
fn assert_refused_at(form: &Form, field: &str, words: &str) {
    let marked =
        format!(r#"name="{field}" aria-invalid="true" aria-describedby="form-message" autofocus"#);
    let after = form
        .html
        .split_once(&marked)
        .and_then(|(_, rest)| rest.split_once("</label>"));
    let message = after
        .and_then(|(_, rest)| rest.split_once("</p>"))
        .map_or("", |it| it.0);
    assert!(
        message.starts_with(r#"<p class="error""#) && message.contains(words),
        "{form:#?}"
    );
}

/// Signs in as ada on this page. Gives her, and the page that she is sent to.
pub(super) async fn sign_in_on(page: &Page, server: &Server) -> (Actor, String) {
    let form = page
        .form("sign_in")
        .set("name", "ada")
        .set("password", "mistyped");
    let again = form
        .press(&server.visitor(), "Sign in")
        .await
        .form("sign_in");
    let done = again
        .set("password", PASSWORD)
        .press(&server.visitor(), "Sign in")
        .await;
    (
        server.visitor().with_cookie(done.cookie.unwrap()),
        done.location.unwrap(),
    )
}

#[tokio::test]
async fn a_refused_value_shows_beside_its_field_with_all_that_was_typed() {
    let server = Server::start().await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    let owner = server.user("ada", &[("shop", "owner")]).await;

    let settings = owner
        .form(&settings_of(&server, "shop").await, "settings")
        .await;
    let settings = settings
        .set("name", MARKUP)
        .set("repository_url", "ftp://example.com")
        .set("is_public", "on");
    let page = settings.press(&owner, "Save").await;
    page.assert_says(422, "Settings of shop");
    assert!(!page.html.contains("<script>"));
    let again = page.form("settings");
    assert_refused_at(&again, "repository_url", "https://");
    let values = ["name", "repository_url", "is_public"].map(|name| again.value(name));
    assert_eq!(values, [MARKUP, "ftp://example.com", "on"]);
    assert_eq!(page.form("delete").value("name"), "");

    let status = owner
        .form(&format!("/clusters/{}", cluster_of(&report)), "status")
        .await;
    let too_long = "1".repeat(300);
    let again = status
        .set("fixed_in", &too_long)
        .press(&owner, "Resolve")
        .await
        .form("status");
    assert_refused_at(&again, "fixed_in", "longer");
    assert_eq!(again.value("fixed_in"), too_long);

    let account = owner.form("/account", "account").await.set("name", "grace");
    let account = account
        .set("new_password", "a new password")
        .set("current_password", "mistyped");
    let page = account.press(&owner, "Save").await;
    assert_refused_at(&page.form("account"), "current_password", "wrong");
    assert_eq!(page.form("account").value("name"), "grace");
    assert!(!page.html.contains("a new password") && !page.html.contains("mistyped"));
}

#[tokio::test]
async fn a_failure_page_keeps_the_header_and_what_was_typed() {
    let server = Server::start().await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    server.submit("open", "no crash").await;
    server
        .change_project("open", json!({"is_public": true}))
        .await;
    let owner = server.user("ada", &[("shop", "owner")]).await;
    let cluster = format!("/clusters/{}", cluster_of(&report));

    let hidden = server.visitor().page(&cluster).await;
    hidden.assert_says(
        404,
        &format!("/sign-in?next={}", cluster.replace('/', "%2F")),
    );
    owner
        .page("/nowhere")
        .await
        .assert_says(404, "<span>ada</span>");
    let by_script = owner
        .post_form(&format!("{cluster}/state"), &[("status", "odd")])
        .await;
    Page::of(by_script)
        .await
        .assert_says(422, "<h1>That was not accepted");

    let note = owner.form(&cluster, "note").await.set("note", MARKUP);
    assert_eq!(owner.delete(&server.project_path("shop").await).await, 204);
    let page = note.press(&owner, "Add note").await;
    page.assert_says(404, MARKUP);
    assert!(!page.html.contains("<script>"));
}

#[tokio::test]
async fn after_a_sign_in_people_are_back_at_their_text() {
    const NOTE: &str = "Two lines\nof findings";
    let server = Server::start().await;
    let report = server.submit("shop", &nil_dereference("total")).await;
    server.submit("open", "no crash").await;
    let mut ada = server.user("ada", &[("shop", "owner")]).await;
    let cluster = format!("/clusters/{}", cluster_of(&report));
    // With a public project, someone whose session has ended is a visitor.
    for is_public in [false, true] {
        server
            .change_project("open", json!({"is_public": is_public}))
            .await;
        let note = ada.form(&cluster, "note").await.set("note", NOTE);
        Sql::connect(&server.database_url)
            .await
            .execute("DELETE FROM sessions")
            .await;
        let next;
        (ada, next) = sign_in_on(&note.press(&ada, "Add note").await, &server).await;
        assert!(next.starts_with(&cluster), "{next}");
        let page = ada.page(&next).await;
        page.assert_says(200, "not sent yet");
        assert_eq!(page.form("note").value("note"), NOTE);
        assert_eq!(server.admin().form(&next, "note").await.value("note"), "");

        let sent = page.form("note").press(&ada, "Add note").await;
        assert_eq!(sent.status, 303);
    }
    assert_eq!(
        count(&server, "SELECT FROM events WHERE kind = 'note'").await,
        2
    );
}
