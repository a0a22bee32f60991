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

    rig.world().faults.push(fake::Fault {
        when: "/issues?",
        status: 401,
        ..Default::default()
    });
    rig.world().open(&report("Remove"));
    rig.poll().await;
    assert_eq!(
        (rig.reports().await, rig.world().count("access_tokens")),
        (2, 2),
        "a refused token is dropped"
    );
}

#[tokio::test]
async fn a_stopped_import_says_so_and_its_address_can_be_mended() {
    let mut rig = Rig::start(Flavour::Github).await;
    rig.world().open_long_ago(&report("Add"));
    let mut connection = rig.connection("read");
    connection["api_url"] = json!(rig.fake.url);
    rig.begin(&connection).await;
    rig.settle().await;
    for page in [rig.page("").await, rig.page("/import").await] {
        assert!(
            page.contains("The import has stopped.") && !page.contains("Importing"),
            "{page}"
        );
        assert!(
            page.contains("should probably end in <code>/api/v3</code>"),
            "{page}"
        );
    }

    let (other, api_url) = (Fake::start(Flavour::Github).await, rig.world().api_url());
    let moved = json!({"api_url": format!("{}/api/v3", other.url)});
    json(rig.call(Method::PATCH, &rig.path(""), moved).await, 422).await;
    let owner = rig.server.user("ada", &[(PROJECT, "owner")]).await;
    assert!(
        !owner
            .page(&format!("/trackers/{}", rig.field("id")))
            .await
            .html
            .contains(r#"name="api_url""#)
    );
    let form = json!({"action": "settings", "api_url": api_url});
    let saving = rig
        .server
        .request(Method::POST, &format!("/trackers/{}", rig.field("id")));
    assert_eq!(saving.form(&form).send().await.unwrap().status(), 200);
    rig.settle().await;
    assert_eq!((rig.reports().await, other.world().requests.len()), (1, 0));
}

#[tokio::test]
async fn gitlab_with_no_token_imports_the_issues_and_says_that_comments_are_left_out() {
    let mut rig = Rig::start(Flavour::Gitlab).await;
    rig.world().allows_anonymous = true;
    rig.world().open_long_ago(&report("Add"));
    rig.world().comment(1, &report("Remove"));
    let mut connection = rig.connection("read");
    connection["token"] = Value::Null;
    rig.begin(&connection).await;
    rig.settle().await;
    let test = async || {
        json(
            rig.call(Method::POST, &rig.path("/test"), json!({})).await,
            200,
        )
        .await
    };
    assert!(
        test().await["detail"]
            .as_str()
            .unwrap()
            .contains("but not their comments")
    );
    assert_eq!((rig.reports().await, rig.jobs().await.len()), (1, 0));
    assert!(rig.page("").await.contains("Comments are not read"));

    rig.change(json!({"token": "a-wrong-token"})).await;
    assert_eq!(
        test().await["ok"],
        false,
        "the issues are open to all, and the notes are not"
    );
    rig.change(json!({"token": TOKEN})).await;
    rig.import_again().await;
    assert_eq!(rig.reports().await, 2);
}

#[tokio::test]
async fn a_triager_sees_the_duplicates_and_links_an_issue_by_its_address() {
    let rig = Rig::with_history(Flavour::Github, "read").await;
    rig.open(&report("Add")).await;
    let triager = rig.server.user("bob", &[(PROJECT, "triager")]).await;
    let list = format!("/projects/{}/duplicates", rig.field("project_id"));
    triager.page("/projects").await.assert_says(200, &list);
    triager.page(&list).await.assert_says(200, "acme/shop#2");

    let stored = rig.submit("Remove", "v1.0.0").await;
    let cluster = format!(
        "/clusters/{}",
        stored["crashes"][0]["cluster_id"].as_str().unwrap()
    );
    let link = async |typed: &str| {
        let form = json!({"action": "link", "tracker": rig.field("id"), "number": typed});
        let request = rig
            .server
            .request(Method::POST, &format!("{cluster}/issues"));
        request
            .form(&form)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let home = &rig.fake.url;
    assert!(
        link(&format!("{home}/acme/till/issues/2"))
            .await
            .contains("not an issue of acme/shop")
    );
    link(&format!("{home}/acme/shop/issues/2#issuecomment-7")).await;
    link("acme/shop#1").await;
    let linked = rig
        .server
        .get_json(&format!("/api/v1{cluster}/issues"))
        .await;
    assert_eq!(linked["issues"].as_array().unwrap().len(), 2);
}
