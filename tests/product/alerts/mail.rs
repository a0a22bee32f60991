//! Alerts by e-mail, through a real mail server.

use serde_json::{Value, json};

use crate::harness::traces::nil_dereference;
use crate::harness::{Process, Server, client, eventually, program, text};

fn free_address() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().to_string()
}

async fn get(url: &str) -> Option<Value> {
    client().get(url).send().await.ok()?.json().await.ok()
}

#[tokio::test]
#[ignore = "needs Mailpit"]
async fn mail_arrives_in_a_real_mailpit_after_its_outage() {
    let (smtp, web) = (free_address(), free_address());
    let server = Server::builder()
        .env("PANICLE_SMTP_URL", &format!("smtp://{smtp}"))
        .env("PANICLE_MAIL_FROM", "panicle <panicle@example.com>")
        .env("PANICLE_PUBLIC_URL", "http://panicle.test")
        .start()
        .await;
    let admin = server.admin();
    let channel =
        json!({"name": "On call", "kind": "email", "address": "one@example.com, two@example.com"});
    let channel = admin.post("/api/v1/alerts/channels", channel, 201).await;
    admin
        .post(
            "/api/v1/alerts/rules",
            json!({"channel_id": channel["id"], "events": ["new"]}),
            201,
        )
        .await;
    let path = "/api/v1/reports?project=shop&release=v1.2.0&environment=pr%C3%BCfung";
    admin.post_text(path, &nil_dereference("total")).await;
    eventually("the channel shows the outage", async || {
        server.get_json("/api/v1/alerts").await["channels"][0]["error"].is_string()
    })
    .await;

    let mut mailpit = program(&std::env::var("PANICLE_TEST_MAILPIT").expect("the path of Mailpit"));
    mailpit.args([
        "--smtp",
        &smtp,
        "--listen",
        &web,
        "--disable-version-check",
        "--smtp-disable-rdns",
    ]);
    let _mailpit = Process::spawn(&mut mailpit);
    let latest = format!("http://{web}/api/v1/message/latest");
    eventually("the mail arrives", async || get(&latest).await.is_some()).await;
    let mail = get(&latest).await.unwrap();
    assert_eq!(
        mail["Subject"],
        "New crash in shop v1.2.0, on prüfung: Nil pointer dereference in example.com/shop/cart.total"
    );
    assert_eq!(mail["To"][1]["Address"], "two@example.com");
    for words in [
        "At /src/shop/cart/total.go:42",
        "Occurrences so far: 1",
        "http://panicle.test/clusters/",
    ] {
        assert!(text(&mail["Text"]).contains(words), "{mail}");
    }

    let test = format!("/api/v1/alerts/channels/{}/test", text(&channel["id"]));
    assert_eq!(
        admin.post(&test, json!({}), 200).await["error"],
        Value::Null
    );
    assert_eq!(
        get(&format!("http://{web}/api/v1/messages")).await.unwrap()["total"],
        2
    );
}
