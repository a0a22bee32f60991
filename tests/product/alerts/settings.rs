//! The Alerts page.

use serde_json::json;

use super::Rig;
use crate::trackers::fake::Fault;

#[tokio::test]
async fn an_owner_makes_rules_but_chooses_no_address() {
    let rig = Rig::start().await;
    let owner = rig.server.user("ada", &[("shop", "owner")]).await;
    let page = owner.page("/alerts").await;
    page.assert_says(200, "Only an administrator can add a channel.");
    assert!(!page.html.contains("/receiver"));
    let refused = page
        .form("add_rule")
        .set("assignee", "nobody")
        .press(&owner, "Add rule")
        .await;
    refused.assert_says(422, "Nobody called nobody");
    let form = refused
        .form("add_rule")
        .set("assignee", "")
        .set("environments", "production, staging");
    form.press(&owner, "Add rule")
        .await
        .assert_says(200, "In production, staging");
    rig.crash("staging", "v1.0.0").await;
    rig.assert_told(&["new in staging"]).await;

    let channel =
        json!({"project": "shop", "name": "Mine", "kind": "slack", "address": rig.receiver.url});
    owner.post("/api/v1/alerts/channels", channel, 403).await;
    let member = rig.server.user("grace", &[("shop", "triager")]).await;
    member
        .page("/alerts")
        .await
        .assert_says(200, "You own no project");
}

#[tokio::test]
async fn a_channel_that_does_not_work_says_why() {
    let rig = Rig::start().await;
    let admin = rig.server.admin();
    rig.receiver.world().faults.push(Fault {
        when: "POST ",
        status: 403,
        ..Fault::default()
    });
    let failed = admin
        .form("/alerts", "channel")
        .await
        .press(&admin, "Send a test")
        .await;
    failed.assert_says(422, "The test failed. The server answered 403");
    admin
        .page("/alerts")
        .await
        .assert_says(200, "The server answered 403");
    let passed = admin
        .form("/alerts", "channel")
        .await
        .press(&admin, "Send a test")
        .await;
    passed.assert_says(200, "last sent");

    for (address, cause) in [
        ("a@example.com, b", "is not an e-mail address"),
        ("a@example.com", "Start it with PANICLE_SMTP_URL"),
    ] {
        let form = admin
            .form("/alerts", "add_channel")
            .await
            .set("name", "Mail")
            .set("kind", "email");
        form.set("address", address)
            .press(&admin, "Add channel")
            .await
            .assert_says(422, cause);
    }
}
