//! Connecting: rights, credentials and bad input.

use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

use super::*;
use crate::harness::scratch_dir;

#[tokio::test]
async fn bad_settings_are_refused_by_name_and_leave_nothing() {
    let rig = Rig::start(Flavour::Github).await;
    for (field, value, cause) in [
        ("repository", json!("acme/../admin"), "owner/name"),
        ("repository", json!("acme/shop?x"), "owner/name"),
        ("api_url", json!("ftp://127.0.0.1/"), "https://"),
        ("kind", json!("jira"), "kind"),
        ("mode", json!("loud"), "dry_run"),
        ("token", json!("two words"), "token"),
        ("token", Value::Null, "needs a token"),
        ("posts_per_hour", json!(0), "cap"),
        (
            "github_app",
            json!({"app_id": "1", "private_key": "no key"}),
            "PEM",
        ),
    ] {
        let mut connection = rig.connection("comment");
        connection[field] = value;
        let problem = json(
            rig.server.post_json("/api/v1/trackers", &connection).await,
            422,
        )
        .await;
        assert!(
            problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
    }
    assert_eq!(number(&rig.pool, "SELECT count(*) FROM projects").await, 0);
}

#[tokio::test]
async fn the_page_connects_and_tests_and_never_shows_a_credential_again() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world().open_long_ago(&report("Add"));
    let project = rig.server.submit(PROJECT, "no crash").await["project_id"].take();
    let send = async |rig: &Rig, path: &str, form: Value| {
        let response = rig
            .server
            .request(Method::POST, path)
            .form(&form)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    let form = json!({"action": "connect", "kind": "github", "repository": REPOSITORY, "mode": "dry_run",
                      "api_url": rig.world().api_url(), "token": "a-wrong-token", "app_id": "", "private_key": ""});
    let path = format!("/projects/{}/trackers", project.as_str().unwrap());
    let (status, page) = send(&rig, &path, form.clone()).await;
    assert!(
        status == 200
            && page.contains("not shown again")
            && page.contains("http://panicle.test/hooks/")
    );
    assert_eq!(send(&rig, &path, form).await.0, 409);
    rig.settle().await;
    rig.tracker = rig.server.get_json("/api/v1/trackers").await["trackers"][0].take();

    let path = format!("/trackers/{}", rig.field("id"));
    assert!(
        send(&rig, &path, json!({"action": "test"}))
            .await
            .1
            .contains("401 Unauthorized")
    );
    let settings = json!({"action": "settings", "token": TOKEN, "webhook_secret": SECRET, "posts_per_hour": "9"});
    let (_, saved) = send(&rig, &path, settings).await;
    assert!(
        send(&rig, &path, json!({"action": "test"}))
            .await
            .1
            .contains("The connection works")
    );
    rig.settle().await;
    assert_eq!(
        rig.crash_count("Add").await,
        1,
        "a new token resumes the import"
    );

    let stored = "SELECT encode(credential || webhook_secret, 'escape') FROM trackers";
    let stored: String = sqlx::query_scalar(stored)
        .fetch_one(&rig.pool)
        .await
        .unwrap();
    for text in [
        saved,
        stored,
        rig.view("").await.to_string(),
        rig.server.log(),
    ] {
        assert!(!text.contains(TOKEN) && !text.contains(SECRET), "{text}");
    }
}

#[tokio::test]
async fn disconnecting_keeps_the_reports_and_deleting_the_project_keeps_nothing() {
    let mut rig = Rig::with_history(Flavour::Github, "comment").await;
    rig.open(&report("Add")).await;
    rig.act(Method::DELETE, &rig.path(""), json!({})).await;
    assert_eq!(rig.send(&rig.event("edited", 1, None)).await, 404);
    assert_eq!(
        number(
            &rig.pool,
            "SELECT count(credential) + (SELECT count(*) FROM jobs) FROM trackers"
        )
        .await,
        0
    );

    rig.connect("comment").await;
    rig.announce("opened", 2).await;
    assert_eq!((rig.reports().await, rig.world().writes()), (2, 1));

    rig.act(Method::DELETE, &rig.project_path(""), json!({}))
        .await;
    assert_eq!(
        number(
            &rig.pool,
            "SELECT (SELECT count(*) FROM issues) + count(*) FROM jobs"
        )
        .await,
        0
    );
}

#[tokio::test]
async fn a_github_app_signs_in_with_its_key() {
    let key = scratch_dir().join("key.pem");
    let openssl = |args: &[&str]| {
        let output = Command::new("openssl")
            .args(args)
            .arg(&key)
            .output()
            .expect("this test needs openssl");
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };
    openssl(&[
        "genpkey",
        "-algorithm",
        "RSA",
        "-pkeyopt",
        "rsa_keygen_bits:2048",
        "-out",
    ]);
    let public_key = openssl(&["rsa", "-RSAPublicKey_out", "-outform", "DER", "-in"]);
    // GitHub hands out the older of the two forms.
    let older_form = Command::new("openssl")
        .args(["rsa", "-traditional", "-in"])
        .arg(&key)
        .output()
        .unwrap();
    let pem = if older_form.status.success() {
        older_form.stdout
    } else {
        std::fs::read(&key).unwrap()
    };

    let mut rig = Rig::start(Flavour::Github).await;
    rig.world().open_long_ago(&report("Add"));
    let mut connection = rig.connection("read");
    connection["token"] = Value::Null;
    connection["github_app"] =
        json!({"app_id": "4242", "private_key": String::from_utf8(pem).unwrap()});
    rig.begin(&connection).await;
    rig.settle().await;
    assert_eq!(
        (rig.reports().await, rig.world().count("access_tokens")),
        (1, 1)
    );

    let header = rig.world().requests[0].headers["authorization"]
        .to_str()
        .unwrap()
        .to_owned();
    let (signed, signature) = header
        .strip_prefix("Bearer ")
        .unwrap()
        .rsplit_once('.')
        .unwrap();
    let decode = |part| URL_SAFE_NO_PAD.decode(part).unwrap();
    let verifier = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public_key);
    verifier
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!(claims["iss"], "4242");
    assert!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap() <= 600);
}
