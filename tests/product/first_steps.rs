//! What a newcomer meets: an empty project, and the page after signing in.

use regex::Regex;
use serde_json::json;

use crate::harness::traces::nil_dereference;
use crate::harness::{PASSWORD, Server, eventually, program, run, scratch_dir};

#[tokio::test]
async fn the_commands_that_an_empty_project_shows_work_as_they_are() {
    const NAME: &str = "shop's; $(exit 3)";
    let server = Server::start().await;
    server
        .admin()
        .post("/api/v1/projects", json!({"name": NAME}), 201)
        .await;
    let user = server.user("ada", &[(NAME, "triager")]).await;
    let list = format!(
        "/clusters?{}",
        serde_urlencoded::to_string([("project", NAME)]).unwrap()
    );
    let empty = user.page(&list).await;
    empty.assert_says(200, "Nothing has arrived yet.");
    let page = empty
        .form("service_token")
        .press(&user, "Make a token for these commands")
        .await;
    let first_recipe = Regex::new(r#"(?s)<pre class="secret">(.*?)</pre>"#)
        .unwrap()
        .captures(&page.html)
        .unwrap();
    let commands = html_escape::decode_html_entities(&first_recipe[1]);

    let (folder, binary) = (scratch_dir(), env!("CARGO_BIN_EXE_panicle"));
    std::fs::write(folder.join("crash"), nil_dereference("total")).unwrap();
    let script = commands
        .replace("\npanicle ", &format!("\n'{binary}' "))
        .replace("./server", "cat crash");
    let mut shell = program("sh");
    let ran = run(shell
        .args(["-c", &script])
        .current_dir(&folder)
        .env("PANICLE_SPOOL_DIR", &folder))
    .await;
    assert_eq!(ran.code, Some(0), "{ran:?}");
    eventually("the crash shows", async || {
        user.page(&list).await.html.contains("cart.total")
    })
    .await;
    user.page("/connect").await.assert_says(200, "has reports.");
}

#[tokio::test]
async fn signing_in_leads_to_the_overview_once_there_is_work_and_it_repeats_no_cluster() {
    let server = Server::start().await;
    server
        .admin()
        .post("/api/v1/projects", json!({"name": "shop"}), 201)
        .await;
    let user = server.user("ada", &[("shop", "triager")]).await;
    let landing = async || {
        let signed_in = server
            .visitor()
            .post_form("/sign-in", &[("name", "ada"), ("password", PASSWORD)])
            .await;
        signed_in.headers()["location"].clone()
    };
    assert_eq!(landing().await, "/");
    server.submit("shop", &nil_dereference("total")).await;
    assert_eq!(landing().await, "/overview");

    let overview = user.page("/overview?by=project").await;
    assert_eq!(overview.html.matches(r#"href="/clusters/"#).count(), 1);
    overview.assert_says(200, "All of them are on the other cards.");
    overview.assert_says(200, "Occurrences in this period");
}
