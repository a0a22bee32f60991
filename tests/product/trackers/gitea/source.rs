//! A private repository, cloned from a real Gitea with a token.

use super::*;
use crate::harness::history::History;
use crate::harness::shop::{self, CART, STATEMENT};
use crate::harness::{run, text};

impl Gitea {
    /// Makes the private repository, with this history.
    pub(super) async fn create(&self, history: &History) {
        self.call(
            Method::POST,
            "/user/repos",
            json!({"name": "shop", "private": true}),
        )
        .await;
        self.push(history);
    }

    fn push(&self, history: &History) {
        let url = self.url.replace("://", &format!("://acme:{}@", self.token));
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(shop::repository(history))
            .env("NO_PROXY", "127.0.0.1");
        let output = git
            .args(["push", "--tags", &format!("{url}/{REPOSITORY}.git"), "main"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// Whether a link leads to a page that shows the failing line.
    async fn shows_statement(&self, link: &Value) -> bool {
        let mut url = url::Url::parse(text(link)).unwrap();
        loop {
            let response = client().get(url.clone()).send().await.unwrap();
            match response.headers().get("location") {
                Some(location) => url = url.join(location.to_str().unwrap()).unwrap(),
                None => return response.text().await.unwrap().contains(">Cents<"),
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs PANICLE_TEST_GITEA, the path of a gitea program"]
async fn source_against_a_real_gitea() {
    let gitea = Gitea::install().await;
    gitea.create(&shop::history()).await;
    let number = gitea.open(&format!("```\n{}```", shop::crash(CART))).await;
    let token = gitea.new_token("read:issue,read:repository");
    let mut rig = Rig::start(Flavour::Github).await;
    rig.begin(&json!({
        "project": PROJECT, "kind": "gitea", "api_url": format!("{}/api/v1", gitea.url),
        "repository": REPOSITORY, "token": token, "mode": "read",
    }))
    .await;
    rig.settle().await;
    let server = &rig.server;

    let address = rig.view("").await["git_url"].take();
    server
        .change_project(PROJECT, json!({"git_url": address, "git_token": "wrong"}))
        .await;
    let refused = server.source_when_read(PROJECT).await;
    assert!(
        text(&refused["error"]).contains("refused the token"),
        "{refused}"
    );
    server.change_project(PROJECT, json!({"git_url": ""})).await;

    let owner = server.user("ada", &[(PROJECT, "owner")]).await;
    let offer = owner
        .form(&format!("/trackers/{}", rig.field("id")), "use_repository")
        .await;
    let import = offer
        .press(&owner, "Read crashes against this repository")
        .await
        .location
        .unwrap();
    assert_eq!(server.source_when_read(PROJECT).await["state"], "ready");
    assert_eq!(rig.view("/likely-fixed").await["likely_fixed"], json!([]));

    // The mirror is only a cache.
    gitea.push(&shop::fixed_history());
    std::fs::remove_dir_all(server.data_dir.join("cache")).unwrap();
    server
        .change_project(PROJECT, json!({"git_url": address}))
        .await;
    server.source_when_read(PROJECT).await;
    let fixed = rig.view("/likely-fixed").await["likely_fixed"][0].take();
    assert_eq!(
        json!([fixed["issues"][0]["number"], fixed["code"]["statement"]]),
        json!([number, STATEMENT])
    );
    owner
        .page(&import)
        .await
        .assert_says(200, "<strong>Likely fixed</strong> in <code>v1.0.1</code>");
    let printed = run(server.command().args(["import", "--project", PROJECT])).await;
    assert!(
        printed.stdout.contains("Likely fixed in v1.0.1 by"),
        "{printed:?}"
    );

    let mut search = Command::new("grep");
    let found = search
        .args(["-r", "-l", &token])
        .arg(&server.data_dir)
        .output()
        .unwrap();
    assert!(
        found.stdout.is_empty() && !server.log().contains(&token),
        "{found:?}"
    );

    // Links: at the fitting commit, at a tag, at a short hash, and with no release.
    gitea
        .repo(Method::PATCH, "", json!({"private": false}))
        .await;
    let cluster = format!("/api/v1/clusters/{}", text(&fixed["cluster_id"]));
    let link = async || server.get_json(&cluster).await["example"]["source_urls"][0].take();
    assert!(gitea.shows_statement(&link().await).await);
    server.change_project(PROJECT, json!({"git_url": ""})).await;
    for release in ["v1.0.0", &text(&fixed["code"]["commit"])[..12], ""] {
        let path = format!("/api/v1/reports?project={PROJECT}&release={release}");
        server.admin().post_text(&path, &shop::crash(CART)).await;
        assert!(
            gitea.shows_statement(&link().await).await,
            "{}",
            link().await
        );
    }
}
