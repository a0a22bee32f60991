//! `panicle answer`.

use std::path::PathBuf;

use super::fake::{File, day};
use super::*;
use crate::harness::shop::{self, CART};
use crate::harness::{Finished, panicle, run, scratch_dir};

/// What `gh` would print of the fake's issues.
fn export(world: &World) -> PathBuf {
    let issue = |issue: &fake::Issue| {
        let url = format!("{}/{REPOSITORY}/issues/{}", world.url, issue.number);
        let comments = world
            .comments
            .iter()
            .filter(|it| it.number == issue.number && !it.is_from_api);
        let comments = comments.map(|it| {
            json!({"body": it.body, "author": {"login": "ada"}, "createdAt": it.created_at,
                   "url": format!("{url}#issuecomment-{}", it.id)})
        });
        json!({
            "number": issue.number, "title": issue.title.unwrap_or("Trouble"), "body": issue.body, "url": url,
            "author": {"login": "ada"}, "state": if issue.closed_as.is_some() { "CLOSED" } else { "OPEN" },
            "labels": [], "milestone": issue.milestone.map(|title| json!({"title": title})),
            "comments": Vec::from_iter(comments), "createdAt": issue.created_at, "updatedAt": issue.updated_at,
            "closedAt": issue.closed_at,
        })
    };
    let file = scratch_dir().join("issues.json");
    std::fs::write(
        &file,
        Value::from_iter(world.issues.iter().map(issue)).to_string(),
    )
    .unwrap();
    file
}

async fn answer(fake: &Fake, number: i64, flags: &[&str]) -> Finished {
    let file = export(&fake.world());
    let mut command = panicle();
    command
        .args(["answer", "--issue", &number.to_string(), "--issues"])
        .arg(file);
    run(command.args(flags)).await
}

#[tokio::test]
async fn it_prints_what_the_server_posts() {
    let rig = Rig::with_fix(Flavour::Github).await;
    rig.open(&report("Remove")).await;
    let bodies = [
        report_from("1.1.0", "Add"),
        report("Add"),
        report("Remove"),
        report_from("1.3.0", "Add"),
    ];
    for body in bodies {
        let number = rig.open(&body).await;
        let (posted, printed) = (rig.answer(number), answer(&rig.fake, number, &[]).await);
        assert_eq!(printed.code, Some(0), "{printed:?}");
        assert_eq!(
            posted.split_once("\n\n").unwrap().1,
            printed.stdout.trim_end()
        );
    }
    let new = answer(&rig.fake, 2, &[]).await;
    assert_eq!((new.code, new.stdout.as_str()), (Some(1), ""));
    let missing = answer(&rig.fake, 99, &[]).await;
    assert!(
        missing.code == Some(2) && missing.stderr.contains("no issue 99"),
        "{missing:?}"
    );
}

#[tokio::test]
async fn a_checkout_shows_a_likely_fix() {
    let fake = Fake::start(Flavour::Github).await;
    fake.world().open(&shop::crash(CART));
    let repository = shop::repository(&shop::fixed_history());
    let (hash, repository) = (
        shop::hash(&repository, "v1.0.1"),
        repository.to_str().unwrap(),
    );
    let printed = answer(&fake, 1, &["--repo", repository]).await;
    let link = format!(
        "**Likely fixed** in `v1.0.1` by [`{}`]({}/acme/shop/commit/{hash})",
        &hash[..8],
        fake.url
    );
    assert!(printed.stdout.contains(&link), "{printed:?}");
    assert_eq!(
        answer(&fake, 1, &["--repo", repository, "--no-likely-fixed"])
            .await
            .code,
        Some(1)
    );

    let broken = answer(&fake, 1, &["--repo", scratch_dir().to_str().unwrap()]).await;
    assert_eq!((broken.code, broken.stdout.as_str()), (Some(2), ""));
}

#[tokio::test]
async fn files_are_fetched_and_traces_asked_for_only_on_request() {
    let fake = Fake::start(Flavour::Github).await;
    let path = "/user-attachments/files/1/crash.zip";
    fake.world().files.insert(
        path.into(),
        File::Bytes(zip("log", &nil_dereference("Add"))),
    );
    fake.world().open_long_ago(&report("Add"));
    fake.world().open_long_ago(&format!("{}{path}", fake.url));
    fake.world()
        .open_long_ago("panic: runtime error: index out of range [3] with length 0");
    assert_eq!(answer(&fake, 2, &[]).await.code, Some(1));
    assert!(fake.world().requests.is_empty());
    assert!(
        answer(&fake, 2, &["--fetch-files"])
            .await
            .stdout
            .contains("still open in #1")
    );

    assert_eq!(answer(&fake, 3, &[]).await.code, Some(1));
    assert!(
        answer(&fake, 3, &["--ask-for-trace"])
            .await
            .stdout
            .contains("whole output")
    );
    fake.world().comment(3, &report("Add")).created_at = day(9);
    assert!(
        answer(&fake, 3, &["--ask-for-trace"])
            .await
            .stdout
            .contains("still open in #1")
    );
}
