//! Attachments, gists and snippets.

use super::fake::{Fault, File};
use super::*;

const HEX: &str = "0123456789abcdef0123456789abcdef";

impl Rig {
    /// Gives the file's address.
    fn serve(&self, path: &str, file: File) -> String {
        self.world().files.insert(path.to_owned(), file);
        format!("{}{path}", self.fake.url)
    }

    fn has_sent_token(&self, path: &str) -> bool {
        let world = self.world();
        let request = world
            .requests
            .iter()
            .rfind(|it| it.line.contains(path))
            .unwrap();
        ["authorization", "private-token"]
            .iter()
            .any(|name| request.headers.contains_key(*name))
    }
}

fn trace(function: &str) -> File {
    File::Bytes(nil_dereference(function).into_bytes())
}

#[tokio::test]
async fn an_archive_and_a_gist_are_reports_of_their_issue() {
    let rig = Rig::with_fix(Flavour::Github).await;
    let stored = rig.serve(
        "/storage/1",
        File::Bytes(zip("logs/app.log", &nil_dereference("Add"))),
    );
    let archive = rig.serve(
        "/user-attachments/files/1/crash.zip",
        File::Redirect(stored),
    );
    let number = rig
        .open(&format!("Version: 1.1.0\n\n[crash.zip]({archive})"))
        .await;
    assert!(
        rig.answer(number)
            .contains("please upgrade. This report is from `1.1.0`")
    );
    assert!(
        !rig.has_sent_token("/crash.zip"),
        "anyone can link to a file that only the token may read"
    );

    let raw = [
        ("notes", File::Bytes("Nothing.".into())),
        ("log", trace("Remove")),
    ]
    .map(|(name, file)| rig.serve(&format!("/raw/{name}"), file));
    let index = json!({"files": {"notes": {"raw_url": raw[0]}, "log": {"raw_url": raw[1]}}});
    rig.serve(
        &format!("/api/v3/gists/{HEX}"),
        File::Bytes(index.to_string().into()),
    );
    let comment = rig
        .comment(number, &format!("And {}/gist/ada/{HEX}", rig.fake.url))
        .await;
    assert_eq!(rig.crash_count("Remove").await, 1);

    rig.import_again().await;
    assert_eq!(
        (rig.reports().await, rig.world().count("/crash.zip")),
        (3, 1)
    );
    rig.world().comments.retain(|it| it.id != comment.id);
    rig.deliver(&rig.event("deleted", number, Some(&comment)))
        .await;
    rig.world().change(number).body = "Never mind.".into();
    rig.announce("edited", number).await;
    assert_eq!(rig.reports().await, 1);
}

#[tokio::test]
async fn an_import_settles_statuses_with_gitlabs_uploads_and_snippets() {
    let mut rig = Rig::start(Flavour::Gitlab).await;
    rig.serve(
        &format!("/api/v4/projects/77/uploads/{HEX}/app.log"),
        trace("Add"),
    );
    let page = format!("{}/acme/shop/-/snippets/4", rig.fake.url);
    let index = json!({"files": [{"path": "log", "raw_url": format!("{page}/raw/main/log")}]});
    rig.serve(
        "/api/v4/projects/acme%2Fshop/snippets/4",
        File::Bytes(index.to_string().into()),
    );
    rig.serve(
        "/api/v4/projects/acme%2Fshop/snippets/4/files/main/log/raw",
        trace("Remove"),
    );
    rig.world().open_long_ago(&report("Add")).close("completed");
    rig.world()
        .open_long_ago(&format!("[app.log](/uploads/{HEX}/app.log)"));
    rig.world().open_long_ago(&page).close("completed");
    rig.connect("comment").await;
    assert_eq!(
        [rig.status("Add").await, rig.status("Remove").await],
        ["open", "resolved"]
    );
    assert!(rig.has_sent_token("/uploads/") && !rig.has_sent_token("/snippets/"));
    assert_eq!(rig.world().writes(), 0);
}

#[tokio::test]
async fn what_cannot_be_read_shows_on_the_page_and_no_other_server_is_called() {
    let (mut rig, other) = (
        Rig::start(Flavour::Github).await,
        Fake::start(Flavour::Github).await,
    );
    rig.world().is_private = true;
    rig.connect("comment").await;
    let path = |name: &str| format!("/user-attachments/files/1/{name}");
    let links = [
        rig.serve(
            &path("away.log"),
            File::Redirect(format!("{}/storage", other.url)),
        ),
        format!("{}{}", other.url, path("elsewhere.log")),
        rig.serve(&path("endless.log"), File::Endless),
        format!("{}{}", rig.fake.url, path("missing.log")),
        rig.serve(&path("shot.png"), File::Bytes(Vec::new())),
        rig.serve(&path("flaky.log"), trace("Add")),
    ];
    rig.world().faults.push(Fault {
        when: "flaky.log",
        status: 503,
        ..Fault::default()
    });
    rig.open(&links.join("\n")).await;

    assert_eq!(
        (rig.crash_count("Add").await, other.world().requests.len()),
        (1, 0)
    );
    assert!(
        rig.has_sent_token("flaky.log"),
        "a private repository's files need it"
    );
    let page = rig.page("").await;
    for told in [
        "away.log</code>: It leads to 127.0.0.1, which is not one",
        "elsewhere.log</code>: It is not on this tracker",
        "endless.log</code>: It is larger than the limit",
        "missing.log</code>: The server answered 404",
    ] {
        assert!(page.contains(told), "{told}: {page}");
    }
    assert_eq!(
        rig.view("").await["unread_files"].as_array().unwrap().len(),
        4
    );

    rig.serve(&path("missing.log"), trace("Remove"));
    rig.import_again().await;
    assert_eq!(rig.crash_count("Remove").await, 1);
}

#[tokio::test]
async fn gitlabs_rewritten_picture_is_no_edit() {
    let rig = Rig::with_history(Flavour::Gitlab, "read").await;
    let picture = format!("/uploads/{HEX}/shot.png");
    rig.world()
        .open(&format!("![shot]({picture})\n{}", report("Remove")));
    rig.poll().await;
    let newest = async || number(&rig.pool, "SELECT max(id) FROM crashes").await;
    let before = (newest().await, rig.world().requests.len());
    let event = rig.event("edited", 2, None);
    let body = event
        .body
        .replace(&picture, &format!("{}/-/project/77{picture}", rig.fake.url));
    rig.deliver(&Event { body, ..event }).await;
    assert_eq!((newest().await, rig.world().requests.len()), before);
}
