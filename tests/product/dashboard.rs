//! Searching, paging, exporting and triaging clusters, and what each caller sees of them.

use chrono::{Days, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::decisions::{cluster_of, merge};
use crate::harness::counts::{assert_counts_equal_a_recount, count};
use crate::harness::traces::{index_fault, library_fault, nil_dereference};
use crate::harness::{Actor, Server, eventually, json as json_of, text};

const ORDERS: [&str; 5] = ["recent", "new", "count", "trend", "spread"];

pub async fn submit(
    server: &Server,
    project: &str,
    text: &str,
    release: &str,
    days_ago: u64,
) -> Value {
    let envelope = json!({
        "text": text, "project": project, "release": release,
        "occurred_at": Utc::now() - Days::new(days_ago),
    });
    let request = server
        .request(Method::POST, "/api/v1/reports")
        .header("content-type", "application/vnd.panicle+json")
        .body(envelope.to_string());
    json_of(request.send().await.unwrap(), 201).await
}

/// Every item of a list, read one to a page.
pub async fn all(actor: &Actor, list: &str, query: &[(&str, &str)]) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let request = (actor.request(Method::GET, &format!("/api/v1/{list}")))
            .query(query)
            .query(&[("limit", "1"), ("cursor", &cursor)]);
        let page = json_of(request.send().await.unwrap(), 200).await;
        items.extend(page[list].as_array().unwrap().clone());
        assert!(items.len() < 100, "paging does not end");
        match page["next"].as_str() {
            Some(next) => cursor = next.to_owned(),
            None => return items,
        }
    }
}

/// The last word of each found cluster's culprit.
pub async fn found(actor: &Actor, q: &str) -> Vec<String> {
    let name = |it: &Value| {
        let function = text(&it["culprit_function"]);
        function.rsplit('.').next().unwrap().to_owned()
    };
    let clusters = all(actor, "clusters", &[("q", q)]).await;
    clusters.iter().map(name).collect()
}

pub async fn change(actor: &Actor, cluster: &str, change: Value, status: u16) -> Value {
    let path = format!("/api/v1/clusters/{cluster}");
    actor.send(Method::PATCH, &path, change, status).await
}

/// `total` is large and fading, `applyCoupon` new and growing, and `slide` in two projects.
pub async fn three_bugs(server: &Server) -> Value {
    for days_ago in [40, 10, 10, 9, 3] {
        submit(
            server,
            "shop",
            &nil_dereference("total"),
            "v1.0.0",
            days_ago,
        )
        .await;
    }
    for _ in 0..3 {
        submit(server, "shop", &index_fault("applyCoupon"), "v1.1.0", 2).await;
    }
    submit(
        server,
        "hush",
        &library_fault("example.com/hush", "v1.4.0"),
        "v7.7.7",
        1,
    )
    .await;
    submit(
        server,
        "shop",
        &library_fault("example.com/shop", "v1.3.0"),
        "v1.1.0",
        20,
    )
    .await
}

#[tokio::test]
async fn clusters_are_found_and_ordered() {
    let server = Server::start().await;
    three_bugs(&server).await;
    let admin = server.admin();
    // An administrator's lists come from stored totals, and a member's are added up.
    let member = server
        .user("member", &[("shop", "viewer"), ("hush", "viewer")])
        .await;
    for (q, expected) in [
        ("", &["slide", "applyCoupon", "total"][..]),
        ("sort:new", &["applyCoupon", "slide", "total"]),
        ("sort:count", &["total", "applyCoupon", "slide"]),
        ("sort:trend", &["applyCoupon", "slide", "total"]),
        ("sort:spread", &["slide", "total", "applyCoupon"]),
        ("project:shop", &["applyCoupon", "total", "slide"]),
        ("project:nowhere", &[]),
        ("coupon", &["applyCoupon"]),
        ("decoder.go:210", &["slide"]),
        ("function:Checkout", &[]),
        ("function:coupon", &["applyCoupon"]),
        ("file:cart/total.go", &["total"]),
        (
            "class:index_out_of_range sort:count",
            &["applyCoupon", "slide"],
        ),
        ("module:example.org/zipper is:open", &["slide"]),
        ("release:1.0.0", &["total"]),
        ("is:shared", &["slide"]),
        ("is:resolved", &[]),
        ("since:36h", &["slide"]),
        ("since:12d until:5d", &["total"]),
        ("until:30d sort:trend", &["total"]),
        ("new:7d", &["applyCoupon"]),
        ("new:7d sort:count", &["applyCoupon"]),
    ] {
        assert_eq!(found(&admin, q).await, expected, "{q}");
        assert_eq!(found(&member, q).await, expected, "{q}");
    }
    let mistake = json_of(admin.get("/api/v1/clusters?q=class:nil").await, 422).await;
    assert!(text(&mistake["detail"]).contains("nil_dereference"));

    let overview = admin.get_json("/api/v1/overview").await;
    assert_eq!(overview["crash_count"], 8);
    assert_eq!(overview["previous_crash_count"], 1);
    assert_eq!(overview["new"]["count"], 1);
    assert_eq!(overview["growing"]["clusters"][0]["trend"], 3);
    assert_eq!(overview["shared"]["count"], 1);
    let mut ranking = json!([{
        "module": "example.org/zipper", "cluster_count": 1, "project_count": 2, "crash_count": 2, "occurrence_count": 2,
    }]);
    assert_eq!(overview["dependencies"], ranking);
    assert_eq!(
        member.get_json("/api/v1/overview").await["classes"],
        overview["classes"]
    );
    ranking[0]["versions"] = json!(["v1.4.0", "v1.3.0"]);
    let dependencies = admin.get_json("/api/v1/dependencies").await;
    assert_eq!(dependencies["dependencies"], ranking);
}

#[tokio::test]
async fn trends_move_on_with_the_days() {
    let mut server = Server::start().await;
    three_bugs(&server).await;
    let four_days_pass = "
        UPDATE crashes SET occurred_at = occurred_at - interval '96 hours', tally = NULL;
        DELETE FROM group_facets;
        UPDATE group_hours SET hour = hour - interval '2496 hours'; UPDATE group_hours SET hour = hour + interval '2400 hours';
        UPDATE cluster_projects SET first_seen = first_seen - interval '96 hours', trend_day = trend_day - 4,
            last_seen = last_seen - interval '96 hours';
        UPDATE shared_clusters SET first_seen = first_seen - interval '96 hours',
            last_seen = last_seen - interval '96 hours';
        UPDATE project_releases SET first_seen = first_seen - interval '96 hours';
        UPDATE group_days SET day = day - 104; UPDATE group_days SET day = day + 100;
        UPDATE project_days SET day = day - 104; UPDATE project_days SET day = day + 100;
        UPDATE class_days SET day = day - 104; UPDATE class_days SET day = day + 100";
    let pool = server.pool().await;
    sqlx::raw_sql(four_days_pass).execute(&pool).await.unwrap();
    server.restart().await;
    let outdated = "SELECT FROM cluster_projects WHERE trend_day < utc_day(now())";
    eventually("trends are up to date", async || {
        count(&server, outdated).await == 0
    })
    .await;
    assert_counts_equal_a_recount(&server).await;
    assert_eq!(
        found(&server.admin(), "sort:trend").await,
        ["applyCoupon", "slide"]
    );
}

#[tokio::test]
async fn a_common_word_finds_all_its_clusters_and_no_other() {
    let server = Server::start().await;
    for number in 0..12 {
        let project = format!("shop{number}");
        let text = index_fault(&format!("coupon{number}")).replace("shop", &project);
        server.submit(&project, &text).await;
    }
    server.submit("shop", &nil_dereference("total")).await;
    assert_eq!(found(&server.admin(), "").await.len(), 13);
    assert_eq!(found(&server.admin(), "coupon").await.len(), 12);
}

#[tokio::test]
async fn paging_loses_nothing_among_ties_or_after_a_merge() {
    let server = Server::start().await;
    let admin = server.admin();
    let mut reports = Vec::new();
    for (project, name) in [
        ("a", "alpha"),
        ("b", "bravo"),
        ("c", "kilo"),
        ("a", "tango"),
    ] {
        reports.push(server.submit(project, &nil_dereference(name)).await);
    }
    let decision = merge(&admin, cluster_of(&reports[0]), cluster_of(&reports[1])).await;
    for sort in ORDERS {
        assert_eq!(
            found(&admin, &format!("sort:{sort}")).await.len(),
            3,
            "{sort}"
        );
    }
    crate::decisions::undo(&admin, &decision, 200).await;
    for sort in ORDERS {
        let mut names = found(&admin, &format!("sort:{sort}")).await;
        names.sort();
        assert_eq!(names, ["alpha", "bravo", "kilo", "tango"], "{sort}");
    }
}

#[tokio::test]
async fn a_hidden_project_leaves_no_trace_in_any_answer() {
    let server = Server::start().await;
    let shared = three_bugs(&server).await;
    let cluster = cluster_of(&shared);
    let (admin, viewer) = (
        server.admin(),
        server.user("vi", &[("shop", "viewer")]).await,
    );
    let secret = json!({
        "project": "hush", "status": "resolved", "fixed_in": ["v7.7.8"], "note": "hush note",
        "dependency_fix": {"module": "example.com/hush", "versions": ["v7.7.9"]},
    });
    change(&admin, cluster, secret, 200).await;

    assert_eq!(found(&viewer, "").await, ["applyCoupon", "total", "slide"]);
    assert_eq!(
        found(&viewer, "sort:spread").await,
        ["total", "applyCoupon", "slide"]
    );
    for q in [
        "hush",
        "project:hush",
        "release:v7.7.7",
        "is:shared",
        "is:resolved",
        "since:36h",
    ] {
        assert_eq!(found(&viewer, q).await, [""; 0], "{q}");
    }
    let group = text(&shared["crashes"][0]["group_id"]);
    for path in [
        "/overview".to_owned(),
        "/clusters".to_owned(),
        "/dependencies".to_owned(),
        "/reports".to_owned(),
        "/reports?q=slide".to_owned(),
        "/api/v1/exports/clusters.csv".to_owned(),
        "/api/v1/exports/clusters.json".to_owned(),
        format!("/clusters/{cluster}"),
        format!("/api/v1/clusters/{cluster}"),
        format!("/api/v1/clusters/{cluster}/markdown"),
        format!("/compare?left={cluster}&right={cluster}"),
        format!("/groups/{group}/split"),
        format!("/reports/{}", text(&shared["id"])),
    ] {
        let response = viewer.get(&path).await;
        assert_eq!(response.status(), 200, "{path}");
        let body = response.text().await.unwrap();
        for hidden in ["hush", "v7.7.", "v1.4.0", "method=\"post\""] {
            assert!(!body.contains(hidden), "{path} holds {hidden}");
        }
    }
    let seen = viewer
        .get_json(&format!("/api/v1/clusters/{cluster}"))
        .await;
    assert_eq!(
        (&seen["crash_count"], &seen["variant_count"]),
        (&json!(1), &json!(1))
    );
    change(&viewer, cluster, json!({"status": "ignored"}), 403).await;
}

#[tokio::test]
async fn a_crash_after_a_fix_is_judged_by_its_release() {
    let server = Server::start().await;
    let (admin, trace) = (server.admin(), nil_dereference("total"));
    let first = submit(&server, "shop", &trace, "v1.1.0", 0).await;
    let cluster = cluster_of(&first);
    let fix = json!({"status": "resolved", "fixed_in": ["v1.2.3", "v1.1.5"]});
    change(&admin, cluster, fix, 200).await;
    for (release, days_ago, advice, state) in [
        ("v1.1.4", 0, "Fixed in v1.1.5, upgrade.", "is:resolved"),
        (
            "v1.2.3-0.20260101000000-0123456789ab",
            0,
            "Fixed in v1.2.3, upgrade.",
            "is:resolved",
        ),
        ("v1.3.0", 5, "Fixed in v1.2.3, v1.1.5.", "is:resolved"),
        ("", 0, "It needs a look.", "is:resolved is:needs_look"),
        ("v1.1.5", 0, "A regression.", "is:regressed"),
    ] {
        let report = submit(&server, "shop", &trace, release, days_ago).await;
        let given = text(&report["crashes"][0]["advice"]["text"]);
        assert!(given.contains(advice), "{release}: {given}");
        assert_eq!(found(&admin, state).await, ["total"], "{release}");
    }
    let bad = json!({"status": "resolved", "fixed_in": ["very\nsoon"]});
    assert!(text(&change(&admin, cluster, bad, 422).await["detail"]).contains("version"));
}

#[tokio::test]
async fn a_fix_in_a_dependency_is_told_to_every_project() {
    let server = Server::start().await;
    let shared = three_bugs(&server).await;
    let triager = server.user("tri", &[("shop", "triager")]).await;
    let fix = json!({
        "dependency_fix": {"module": "example.org/zipper", "versions": ["v1.5.0"]},
        "assignee": "tri",
    });
    change(&triager, cluster_of(&shared), fix, 200).await;
    let report = server
        .submit("hush", &library_fault("example.com/hush", "v1.4.0"))
        .await;
    let advice = &report["crashes"][0]["advice"];
    assert_eq!(
        (&advice["kind"], &advice["version"]),
        (&json!("upgrade_dependency"), &json!("v1.5.0"))
    );
    assert_eq!(found(&triager, "assignee:me").await, ["slide"]);
}

#[tokio::test]
async fn a_bulk_change_is_all_or_nothing() {
    let server = Server::start().await;
    let shared = three_bugs(&server).await;
    let (admin, cluster) = (server.admin(), cluster_of(&shared));
    let bulk = json!({"clusters": [cluster, "missing"], "change": {"status": "ignored"}});
    admin
        .send(Method::PATCH, "/api/v1/clusters", bulk, 404)
        .await;
    assert_eq!(found(&admin, "is:ignored").await, [""; 0]);

    let form = [("cluster", cluster), ("action", "ignored")];
    let both = "/clusters?q=project:shop+project:hush";
    assert_eq!(admin.post_form(both, &form).await.status(), 422);
    let done = admin.post_form("/clusters?q=project:shop", &form).await;
    assert_eq!(done.status(), 303);
    assert_eq!(found(&admin, "is:ignored project:shop").await, ["slide"]);
    assert_eq!(found(&admin, "is:open project:hush").await, ["slide"]);

    let noted = change(&admin, cluster, json!({"note": "In both"}), 200).await;
    assert_eq!(noted["history"][0]["projects"], json!(["hush", "shop"]));
    assert_eq!(noted["history"][1]["text"], "Ignored.");
}

#[tokio::test]
async fn an_export_holds_every_match_and_no_formula() {
    let server = Server::start().await;
    let stack = nil_dereference("total");
    let (_, stack) = stack.split_once("\n\n").unwrap();
    server
        .submit("@shop", &format!("panic: =SUM(A1,\"x\")\n\n{stack}"))
        .await;
    server.submit("shop", &index_fault("shipping")).await;
    let csv = server.get("/api/v1/exports/clusters.csv?q=sum").await;
    let csv = csv.text().await.unwrap();
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes())
        .into_records()
        .flatten()
        .collect();
    assert_eq!(rows.len(), 1);
    assert_eq!((&rows[0][5], &rows[0][6]), ("'=SUM(A1,\"x\")", "'@shop"));
    let json = server.get_json("/api/v1/exports/clusters.json").await;
    assert_eq!(json[1]["message"], "=SUM(A1,\"x\")");
}

#[tokio::test]
async fn reports_are_found_with_or_without_a_crash() {
    let server = Server::start().await;
    let shared = three_bugs(&server).await;
    let admin = server.admin();
    let plain = server
        .submit("shop", "Error: cannot_unmarshal Größe into Go value")
        .await;
    let bare = server
        .submit("shop", "panic: the ledger is unbalanced")
        .await;
    let ids = async |query: &[(&str, &str)]| -> Vec<Value> {
        let reports = all(&admin, "reports", query).await;
        reports.iter().map(|report| report["id"].clone()).collect()
    };
    assert_eq!(ids(&[]).await.len(), 12);
    assert_eq!(ids(&[("q", "UNMARSH Größe")]).await, [plain["id"].clone()]);
    assert_eq!(ids(&[("no_crash", "true")]).await, [plain["id"].clone()]);
    assert_eq!(ids(&[("q", "ledger")]).await, [bare["id"].clone()]);
    assert_eq!(ids(&[("q", "total")]).await.len(), 5);
    assert_eq!(
        ids(&[("cluster", cluster_of(&shared))]).await[1],
        shared["id"]
    );
}
