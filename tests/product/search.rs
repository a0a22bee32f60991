//! Search finds what a page shows, and nothing that is gone.

use serde_json::{Value, json};

use crate::dashboard::{all, change, found, submit, three_bugs};
use crate::decisions::cluster_of;
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::Sql;
use crate::harness::traces::{index_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Server, eventually, text};

const NONE: [&str; 0] = [];

/// A crash in `function` that begins with `lines`.
fn crash(lines: &str, function: &str) -> String {
    let trace = nil_dereference(function);
    format!("{lines}\n\n{}", trace.split_once("\n\n").unwrap().1)
}

fn order(number: u32) -> String {
    crash(&format!("panic: order {number} has no buyer"), "ship")
}

async fn reports(server: &Server, q: &str) -> Vec<Value> {
    let reports = all(&server.admin(), "reports", &[("q", q)]).await;
    reports.iter().map(|report| report["id"].clone()).collect()
}

#[tokio::test]
async fn lines_titles_and_signals_find_their_crash() {
    let server = Server::start().await;
    let chain = "panic: no till [recovered]\n\tpanic: rollback failed";
    let mut ids = Vec::new();
    for trace in [
        nil_dereference("total"),
        index_fault("pick"),
        crash("fatal error: concurrent map writes", "tally"),
        crash(chain, "pay"),
        crash("panic: bad status:500 from \"bank\"", "charge"),
    ] {
        ids.push(server.submit("shop", &trace).await["id"].take());
    }
    let names = ["total", "pick", "tally", "pay", "charge"];
    for (q, place) in [
        (
            "panic: runtime error: invalid memory address or nil pointer dereference",
            0,
        ),
        (
            "[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x4a5b6c]",
            0,
        ),
        ("sigsegv", 0),
        ("cart/total.go:42 called by cart.Checkout", 0),
        (
            "panic: runtime error: index out of range [3] with length 0",
            1,
        ),
        ("fatal error: concurrent map writes", 2),
        ("Concurrent map access", 2),
        ("panic: no till [recovered]", 3),
        ("panic: rollback failed", 3),
        ("cart.pay Deliberate panic", 3),
        ("panic: bad status:500 from \"bank\"", 4),
        ("\"status:500\"", 4),
    ] {
        assert_eq!(found(&server.admin(), q).await, [names[place]], "{q}");
        assert_eq!(reports(&server, q).await, [ids[place].clone()], "{q}");
    }
}

#[tokio::test]
async fn a_name_is_found_as_printed_and_as_pages_spell_it() {
    let server = Server::start().await;
    let trace = nil_dereference("total").replace("cart.total", "cart%2ev3.total");
    server.submit("shop", &trace).await;
    for q in [
        "cart.v3",
        "cart%2ev3",
        "function:cart.v3.total",
        "function:cart%2ev3",
    ] {
        assert_eq!(found(&server.admin(), q).await, ["total"], "{q}");
    }
}

#[tokio::test]
async fn a_later_message_is_found_until_its_last_crash_is_deleted() {
    let server = Server::start().await;
    let admin = server.admin();
    let mut ids = Vec::new();
    for number in [7001, 7002, 7003, 7002] {
        ids.push(server.submit("shop", &order(number)).await["id"].take());
    }
    server.submit("shop", &index_fault("pick")).await;
    for q in [
        "panic: order 7003 has no buyer",
        "7002 checkout",
        "7002 function:ship",
    ] {
        assert_eq!(found(&admin, q).await, ["ship"], "{q}");
    }
    assert_eq!(found(&admin, "7002 pick").await, NONE);
    assert_eq!(found(&admin, "7004").await, NONE);
    let of = |places: &[usize]| Vec::from_iter(places.iter().map(|&at| ids[at].clone()));
    assert_eq!(reports(&server, "order 7001").await, of(&[0]));
    assert_eq!(reports(&server, "order 7002").await, of(&[3, 1]));
    assert_eq!(reports(&server, "order 700").await, of(&[3, 2, 1, 0]));
    let outsider = server.user("out", &[]).await;
    assert_eq!(found(&outsider, "7002").await, NONE);

    for (deleted, left) in [(0, "7002 7003"), (1, "7002 7003"), (3, "7003")] {
        let path = format!("/api/v1/reports/{}", text(&ids[deleted]));
        assert_eq!(admin.delete(&path).await, 204);
        for number in ["7001", "7002", "7003"] {
            let clusters = found(&admin, number).await.len();
            assert_eq!(clusters, usize::from(left.contains(number)), "{number}");
        }
        assert_counts_equal_a_recount(&server).await;
    }
}

#[tokio::test]
async fn a_word_of_very_many_later_messages_is_found_too() {
    let server = Server::start().await;
    server.submit("shop", &order(1)).await;
    let numbers: Vec<_> = (80_000..80_600).map(|it| it.to_string()).collect();
    let many = crash(
        &format!("panic: order {} has no buyer", numbers.join(" ")),
        "ship",
    );
    server.submit("shop", &many).await;
    server.submit("shop", &index_fault("pick")).await;
    for q in ["80", "80 buyer", "80599"] {
        assert_eq!(found(&server.admin(), q).await, ["ship"], "{q}");
    }
    assert_eq!(found(&server.admin(), "80 pick").await, NONE);
}

#[tokio::test]
async fn a_split_takes_its_messages_along() {
    let server = Server::start().await;
    let admin = server.admin();
    let first = submit(&server, "shop", &order(7001), "v1.0.0", 1).await;
    submit(
        &server,
        "shop",
        &order(7002).replace(":42", ":50"),
        "v1.1.0",
        0,
    )
    .await;
    let group = text(&first["crashes"][0]["group_id"]);
    let site = json!({"site": {"by": "line", "release": "v1.1.0", "line": 50}});
    let path = format!("/api/v1/groups/{group}/split");
    admin.post(&path, site, 200).await;
    for (q, line) in [("7001", 42), ("7002", 50)] {
        let clusters = all(&admin, "clusters", &[("q", q)]).await;
        let lines = Vec::from_iter(clusters.iter().map(|it| &it["culprit_line"]));
        assert_eq!(lines, [line], "{q}");
    }
    assert_counts_equal_a_recount(&server).await;
}

#[tokio::test]
async fn other_scripts_are_found_in_any_case_without_a_locale() {
    let url = crate::harness::new_database_without_locale().await;
    let server = Server::builder().database_url(&url).start().await;
    let words = "«Ошибка» Größe οδός 发生空指针错误";
    let mut ids = Vec::new();
    for text in [
        crash(&format!("panic: {words}"), "Сумма"),
        format!("panic: {words}"),
        format!("no crash, but {words}"),
    ] {
        ids.insert(0, server.submit("shop", &text).await["id"].take());
    }
    for q in ["ОШИБКА", "ошиб", "GRÖSSE", "ΟΔΌΣ", "空指针"] {
        assert_eq!(found(&server.admin(), q).await, ["Сумма"], "{q}");
        assert_eq!(reports(&server, q).await, ids, "{q}");
    }
    for q in ["function:сумма", "file:СУММА.go"] {
        assert_eq!(found(&server.admin(), q).await, ["Сумма"], "{q}");
    }
}

#[tokio::test]
async fn a_text_past_retention_is_not_found() {
    let mut server = Server::builder()
        .env("PANICLE_RETENTION_DAYS", "1")
        .start()
        .await;
    let report = server.submit("shop", "the ledger is unbalanced").await;
    assert_eq!(reports(&server, "ledger").await, [report["id"].clone()]);
    let mut sql = Sql::connect(&server.database_url).await;
    sql.execute("UPDATE reports SET received_at = now() - interval '2 days'")
        .await;
    server.restart().await;
    eventually("the text is dropped", async || {
        sql.number("SELECT count(text) FROM reports").await == 0
    })
    .await;
    assert_eq!(reports(&server, "ledger").await, NONE);
}

#[tokio::test]
async fn a_filter_only_narrows_a_query() {
    let server = Server::start().await;
    let admin = server.admin();
    three_bugs(&server).await;
    let done = server
        .submit("hush", &nil_dereference_via("other", "run"))
        .await;
    change(
        &admin,
        cluster_of(&done),
        json!({"status": "resolved"}),
        200,
    )
    .await;
    for (q, filter, value, count) in [
        ("is:open", "status", "resolved", 0),
        ("is:open is:resolved", "status", "resolved", 1),
        ("is:resolved", "status", "unresolved", 0),
        ("is:resolved", "status", "to_do", 0),
        ("is:open", "status", "all", 3),
        ("project:shop", "project", "hush", 0),
        ("project:shop project:hush", "project", "hush", 2),
        ("class:deadlock", "class", "nil_dereference", 0),
        (
            "class:deadlock class:index_out_of_range",
            "class",
            "index_out_of_range",
            2,
        ),
        (
            "module:example.org/other",
            "module",
            "example.org/zipper",
            0,
        ),
        ("release:1.0.0", "release", "v1.1.0", 0),
        ("release:1.0.0", "release", "v1.0.0", 1),
        ("since:90d", "since", "36h", 2),
        ("since:36h", "since", "90d", 2),
    ] {
        let clusters = all(&admin, "clusters", &[("q", q), (filter, value)]).await;
        assert_eq!(clusters.len(), count, "{q} under {filter}={value}");
    }
}
