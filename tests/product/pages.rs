//! The pages over plain HTTP, as a browser with no JavaScript meets them.

use reqwest::multipart::{Form, Part};
use reqwest::{Method, Response};
use serde_json::json;

use crate::decisions::cluster_of;
use crate::harness::counts::count;
use crate::harness::traces::{nil_dereference, nil_dereference_via};
use crate::harness::{Actor, Server, text};

async fn paste(actor: &Actor, project: &str, text: &str, action: &str) -> Response {
    let fields = [("project", project), ("text", text), ("action", action)];
    let form = (fields.into_iter()).fold(Form::new(), |form, (name, value)| {
        form.text(name, value.to_owned())
    });
    send(actor, form).await
}

async fn send(actor: &Actor, form: Form) -> Response {
    let request = actor.request(Method::POST, "/").multipart(form);
    request.send().await.unwrap()
}

async fn body(response: Response, status: u16) -> String {
    assert_eq!(response.status(), status, "{}", response.url());
    response.text().await.unwrap()
}

fn location(response: &Response) -> &str {
    assert_eq!(response.status(), 303);
    response.headers()["location"].to_str().unwrap()
}

#[tokio::test]
async fn check_stores_nothing_and_save_files_the_report() {
    let server = Server::start().await;
    let admin = server.admin();
    let trace = format!("password=hunter2hunter2\n{}", nil_dereference("total"));
    let file = Part::text(trace.clone()).file_name("crash.log");
    let form = Form::new().text("text", "").part("file", file);
    let checked = body(send(&admin, form).await, 200).await;
    for part in [
        "verdict new",
        "cart.total",
        "password (1)",
        "goroutine 1 [running]",
    ] {
        assert!(checked.contains(part), "{part}");
    }
    assert_eq!(count(&server, "SELECT FROM reports").await, 0);

    let saved = paste(&admin, "shop", &trace, "save").await;
    let page = body(admin.get(location(&saved)).await, 200).await;
    assert!(page.contains("password (1)") && !page.contains("hunter2"));
    assert!(page.contains(r#"<div id="L2" class="marked">"#));
    let again = body(paste(&admin, "shop", &trace, "check").await, 200).await;
    assert!(again.contains("verdict known"));
}

#[tokio::test]
async fn the_form_keeps_what_was_typed_whatever_fails() {
    const TYPED: &str = "some words that are no crash";
    let server = Server::start().await;
    let admin = server.admin();
    let expired = admin.with_cookie("panicle_session=expired".into());
    for (actor, project, action, status, says) in [
        (&admin, "shop", "check", 200, "No Go crash"),
        (&admin, "", "save", 422, "Name the project"),
        (&expired, "shop", "save", 401, "come back to this text"),
    ] {
        let page = body(paste(actor, project, TYPED, action).await, status).await;
        assert!(page.contains(says), "{says}");
        assert!(page.contains(&format!("{TYPED}</textarea>")), "{says}");
    }
    let page = body(paste(&admin, "shop", " ", "save").await, 400).await;
    assert!(page.contains("is empty") && page.contains(r#"value="shop""#));

    let user = server.user("ada", &[]).await;
    let shut_out = "
        DO $$ BEGIN EXECUTE format('ALTER DATABASE %I CONNECTION LIMIT 0', current_database()); END $$;
        COMMIT;
        SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE usename = current_user AND pid <> pg_backend_pid()";
    sqlx::raw_sql(shut_out)
        .execute(&server.pool().await)
        .await
        .unwrap();
    let page = body(paste(&user, "shop", TYPED, "save").await, 503).await;
    assert!(page.contains(&format!("{TYPED}</textarea>")));
    let too_long_to_show = TYPED.repeat(100_000);
    let page = body(paste(&user, "shop", &too_long_to_show, "save").await, 503).await;
    assert!(page.contains("this form still holds it"));
}

#[tokio::test]
async fn a_huge_report_makes_a_small_page_that_can_be_read_on() {
    let server = Server::start().await;
    let noise = "<<<< a line of an ordinary log >>>>\n".repeat(50_000);
    let whole = format!(
        "{noise}{}{noise}{}",
        nil_dereference("total"),
        "<".repeat(500_000)
    );
    let report = server.submit("shop", &whole).await;
    let path = format!("/reports/{}", text(&report["id"]));
    let page = body(server.get(&path).await, 200).await;
    assert!(page.len() < 50_000);
    assert!(page.contains(r#"<div id="L50001" class="marked">"#) && page.contains("?from=1#L1"));
    let end = body(server.get(&format!("{path}?from=100000")).await, 200).await;
    assert!(end.len() < 50_000 && end.contains(r#"id="L100000""#));
    let raw = server.get(&format!("{path}/raw")).await;
    assert_eq!(raw.headers()["content-type"], "text/plain; charset=utf-8");
    assert!(body(raw, 200).await == whole);
}

#[tokio::test]
async fn markup_in_any_part_of_a_crash_stays_text() {
    const MARKUP: &str = "<script>alert(1)</script>";
    let server = Server::start().await;
    let admin = server.admin();
    let trace = format!(
        "panic: ``` {MARKUP}\n\ngoroutine 1 [running]:\n\
         example.org/lib.Run[<script>](0x1)\n\t/go/pkg/mod/example.org/lib@v1.0.0/<script>.go:4 +0x1\n\
         main.main()\n\t/src/main.go:9 +0x1\n"
    );
    let report = server.submit(MARKUP, &trace).await;
    let cluster = cluster_of(&report);
    let note = json!({"note": MARKUP});
    admin
        .send(
            Method::PATCH,
            &format!("/api/v1/clusters/{cluster}"),
            note,
            200,
        )
        .await;
    let mut pages = vec![paste(&admin, MARKUP, &format!("</textarea>{trace}"), "check").await];
    for path in [
        "/overview".to_owned(),
        "/dependencies".to_owned(),
        format!("/clusters?q={MARKUP}&module={MARKUP}"),
        "/clusters".to_owned(),
        "/reports".to_owned(),
        format!("/clusters/{cluster}"),
        format!("/compare?left={cluster}&right={cluster}"),
        format!("/reports/{}", text(&report["id"])),
    ] {
        pages.push(admin.get(&path).await);
    }
    for page in pages {
        let (url, page) = (page.url().clone(), body(page, 200).await);
        assert!(
            page.contains("&#60;script&#62;") && !page.contains("<script>"),
            "{url}"
        );
    }
    let markdown = admin
        .get(&format!("/api/v1/clusters/{cluster}/markdown"))
        .await;
    assert!(
        body(markdown, 200)
            .await
            .contains(&format!("````\n``` {MARKUP}"))
    );
}

#[tokio::test]
async fn the_forms_split_undo_and_delete() {
    let server = Server::start().await;
    let admin = server.admin();
    let first = server.submit("shop", &nil_dereference("total")).await;
    let moved = nil_dereference_via("total", "serve").replace("total.go:42", "total.go:77");
    let second = server.submit("shop", &moved).await;
    let path = format!("/groups/{}/split", text(&first["crashes"][0]["group_id"]));
    assert!(body(admin.get(&path).await, 200).await.contains("line 77"));
    let site = json!({"by": "line", "release": null, "line": 77}).to_string();
    let split = admin.post_form(&path, &[("site", &site)]).await;
    let new_page = location(&split);
    assert!(new_page.ends_with(text(&admin.crash_now(&second).await["cluster_id"])));
    assert!(!new_page.ends_with(cluster_of(&first)));

    let view = admin.get_json(&format!("/api/v1{new_page}")).await;
    let event = [("event", text(&view["history"][0]["id"]))];
    let undone = admin.post_form(&format!("{new_page}/undo"), &event).await;
    assert!(location(&admin.get(location(&undone)).await).ends_with(cluster_of(&first)));

    let report = format!("/reports/{}", text(&second["id"]));
    location(&admin.post_form(&format!("{report}/delete"), &[]).await);
    assert_eq!(admin.get(&report).await.status(), 404);
}
