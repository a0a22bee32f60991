//! What the lists of clusters and reports open on, and what their rows show.

use serde_json::json;

use crate::dashboard::{change, found, submit};
use crate::decisions::cluster_of;
use crate::harness::chromium::Chromium;
use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Server, eventually, text};

async fn page(server: &Server, path: &str) -> String {
    let response = server.get(path).await;
    assert_eq!(response.status(), 200, "{path}");
    response.text().await.unwrap()
}

/// The name of each listed culprit in the package `cart`.
async fn listed(server: &Server, path: &str) -> Vec<String> {
    let page = page(server, path).await;
    let names = page.split("\">cart.").skip(1);
    names
        .map(|it| it[..it.find('<').unwrap()].to_owned())
        .collect()
}

async fn csv(server: &Server, path: &str) -> Vec<Vec<String>> {
    let file = page(server, path).await;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(file.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[tokio::test]
async fn the_page_opens_on_what_there_is_to_do_and_the_api_on_all() {
    let server = Server::start().await;
    let admin = server.admin();
    let fixed = json!({"status": "resolved", "fixed_in": ["v2.0.0"]});
    for (name, decision, later_release) in [
        ("mended", &fixed, None),
        ("muted", &json!({"status": "ignored"}), None),
        ("unclear", &fixed, Some("")),
        ("back", &fixed, Some("v2.0.0")),
    ] {
        let trace = nil_dereference(name);
        let report = submit(&server, "shop", &trace, "v1.0.0", 0).await;
        change(&admin, cluster_of(&report), decision.clone(), 200).await;
        match later_release {
            Some(release) => drop(submit(&server, "shop", &trace, release, 0).await),
            None => assert!(page(&server, "/clusters").await.contains("Nothing to do")),
        }
    }
    server.submit("shop", &nil_dereference("fresh")).await;

    let everything = ["fresh", "back", "unclear", "muted", "mended"];
    assert_eq!(found(&admin, "").await, everything);
    for (path, names) in [
        ("/clusters", &everything[..3]),
        ("/clusters?q=&project=shop&class=", &everything[..3]),
        ("/clusters?status=all", &everything),
        ("/clusters?q=mended", &["mended"]),
        ("/clusters?q=mended&status=to_do", &[]),
    ] {
        assert_eq!(listed(&server, path).await, names, "{path}");
    }
    let export = "/api/v1/exports/clusters.csv?status=to_do";
    assert!(page(&server, "/clusters").await.contains(export));
    let rows = csv(&server, export).await;
    let states = Vec::from_iter(rows.iter().map(|row| [&row[7], &row[row.len() - 2]]));
    let expected = [
        ["status", "needs_look"],
        ["open", "false"],
        ["regressed", "false"],
        ["resolved", "true"],
    ];
    assert_eq!(states, expected);
}

#[tokio::test]
async fn needs_a_look_does_not_hide_regressed() {
    let server = Server::start().await;
    let trace = |project| library_fault(&format!("example.com/{project}"), "v1.3.0");
    let mut report = json!(null);
    for (project, release) in [("shop", "v2.0.0"), ("mill", "")] {
        report = submit(&server, project, &trace(project), "v1.0.0", 0).await;
        let fix = json!({"project": project, "status": "resolved", "fixed_in": ["v2.0.0"]});
        change(&server.admin(), cluster_of(&report), fix, 200).await;
        submit(&server, project, &trace(project), release, 0).await;
    }
    let both = r#"regressed</span> <span class="badge needs-look">needs a look"#;
    for path in [
        "/clusters",
        "/overview",
        &format!("/clusters/{}", cluster_of(&report)),
        &format!("/reports/{}", text(&report["id"])),
    ] {
        assert!(page(&server, path).await.contains(both), "{path}");
    }
    let rows = csv(&server, "/api/v1/exports/clusters.csv").await;
    assert_eq!([&rows[1][7], &rows[1][12]], ["regressed", "true"]);
}

#[tokio::test]
async fn a_row_shows_its_line_caller_last_release_and_assignee() {
    let server = Server::start().await;
    let trace = nil_dereference("total");
    let moved = trace.replace("total.go:42", "total.go:57");
    // The latest crash is not the last to arrive, nor of the highest release.
    submit(&server, "shop", &trace, "v3.0.0", 9).await;
    let latest = submit(&server, "shop", &moved, "v1.1.<b>", 2).await;
    submit(
        &server,
        "shop",
        &nil_dereference_via("total", "retry"),
        "v2.0.0",
        5,
    )
    .await;
    server.submit("shop", &index_fault("pick")).await;
    server.user("ada", &[("shop", "triager")]).await;
    let assign = json!({"assignee": "ada"});
    change(&server.admin(), cluster_of(&latest), assign, 200).await;

    let clusters = page(&server, "/clusters").await;
    assert!(clusters.contains(">v1.1.&#60;b&#62;</p>") && clusters.contains(">ada</p>"));
    for page in [clusters, page(&server, "/reports").await] {
        for shown in [
            ">cart/total.go:57<",
            ">called by cart.Checkout<",
            "[3] with length 0<",
        ] {
            assert!(page.contains(shown), "{shown}");
        }
        assert!(!page.contains("invalid memory address"));
    }
    server.submit("shop", &moved).await;
    let list = server.get_json("/api/v1/clusters?q=total").await;
    assert_eq!(list["clusters"][0]["last_release"], "v1.1.<b>");
}

#[tokio::test]
async fn a_row_under_a_project_has_that_projects_release_and_assignee() {
    let server = Server::start().await;
    let mut report = json!(null);
    for (project, release, days_ago) in [("shop", "v1.0.0", 2), ("mill", "v7.0.0", 1)] {
        let trace = library_fault(&format!("example.com/{project}"), "v1.3.0");
        report = submit(&server, project, &trace, release, days_ago).await;
    }
    server.user("ada", &[("mill", "triager")]).await;
    let assign = json!({"project": "mill", "assignee": "ada"});
    change(&server.admin(), cluster_of(&report), assign, 200).await;
    for (project, expected) in [
        ("", json!(["v7.0.0", ["ada"]])),
        ("shop", json!(["v1.0.0", []])),
    ] {
        let list = server
            .get_json(&format!("/api/v1/clusters?project={project}"))
            .await;
        let row = &list["clusters"][0];
        assert_eq!(json!([row["last_release"], row["assignees"]]), expected);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn enter_changes_nothing_and_long_names_fit_a_narrow_screen() {
    let server = Server::start().await;
    let browser = Chromium::start().await;
    browser
        .open(server.stdout().split_whitespace().last().unwrap())
        .await;
    let long = "long".repeat(24);
    let trace = library_fault("example.com/mill", "v1.0.0")
        .replace("zipper", &long)
        .replace("window", &long);
    let report = submit(&server, &long, &trace, &long, 0).await;
    server.user(&long[..32], &[(&long, "triager")]).await;
    let assign = json!({"assignee": &long[..32]});
    change(&server.admin(), cluster_of(&report), assign, 200).await;

    browser.emulate(320, "light").await;
    for path in ["overview", "dependencies", "reports", "clusters"] {
        browser.open(&format!("{}/{path}", server.url)).await;
        let width = browser
            .run("return document.documentElement.scrollWidth", "")
            .await;
        assert!(width.as_u64().unwrap() <= 320, "{path} is {width} wide");
    }
    browser
        .type_into("//input[@name='cluster']", " \u{e007}")
        .await;
    browser
        .type_into("//input[@name='fixed_in']", "v1\u{e007}")
        .await;
    assert_eq!(found(&server.admin(), "is:open").await, ["slide"]);
    browser
        .type_into("//button[@value='ignored']", "\u{e007}")
        .await;
    eventually("the button has acted", async || {
        found(&server.admin(), "is:ignored").await == ["slide"]
    })
    .await;
}
