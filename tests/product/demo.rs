//! `panicle demo`.

use nix::sys::signal::Signal;

use crate::harness::{Process, client, eventually, json, panicle, scratch_dir, session_cookie};

#[tokio::test]
async fn the_demo_is_marked_shows_every_state_and_leaves_nothing() {
    let temporary = scratch_dir();
    let mut command = panicle();
    command
        .args(["demo", "--listen", "127.0.0.1:0", "--crashes", "300"])
        .env("PANICLE_DATABASE_URL", "not for the demo")
        .env("TMPDIR", &temporary);
    let mut demo = Process::spawn(&mut command);
    let url = demo.listening_url().await;
    let output = demo.stdout();
    let link = output.split_whitespace().last().unwrap();
    let cookie = session_cookie(&client().get(link).send().await.unwrap());
    let get = |path| {
        client()
            .get(format!("{url}{path}"))
            .header("cookie", &cookie)
            .send()
    };

    let page = get("/overview").await.unwrap().text().await.unwrap();
    assert!(page.contains("This is a demo"));
    let overview = json(get("/api/v1/overview").await.unwrap(), 200).await;
    for list in ["new", "regressed", "needs_look", "growing", "shared"] {
        assert_ne!(overview[list]["count"], 0, "{list}");
    }
    eventually("the shop's fix is found", async || {
        let page = get("/clusters?q=is:likely_fixed").await.unwrap();
        page.text().await.unwrap().contains("c.Coupon.Percent")
    })
    .await;
    demo.signal(Signal::SIGTERM);
    assert!(demo.exited().await.success());
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}
