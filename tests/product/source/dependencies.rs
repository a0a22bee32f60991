//! A culprit in a dependency, read from a module proxy on loopback or from `vendor`.

use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::http::{StatusCode, Uri};
use serde_json::json;

use super::{first_crash, parse};
use crate::harness::shop::*;
use crate::harness::{Server, eventually, text};

const MODULE: &str = "example.org/Pricing";

/// The shop's crash, with its cart in version `v1.0.0` of a library.
fn library_crash() -> String {
    let in_library = crash(CART).replace("example.com/shop/cart", &format!("{MODULE}/cart"));
    in_library.replace(
        "/build/cart/",
        "/go/pkg/mod/example.org/!pricing@v1.0.0/cart/",
    )
}

fn zip(name: &str, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut bytes);
    let (mut entry, settings) = archive.new_file(name).start().unwrap();
    let mut writer = settings.wrap(&mut entry);
    writer.write_all(text.as_bytes()).unwrap();
    let (_, descriptor) = writer.finish().unwrap();
    entry.finish(descriptor).unwrap();
    archive.finish().unwrap();
    bytes
}

/// A proxy whose module has the fix from `v1.2.0` on. Gives its address, and the paths asked of it.
async fn proxy() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, asked) = (
        format!("http://{}", listener.local_addr().unwrap()),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    let log = asked.clone();
    let answer = async move |uri: Uri| {
        log.lock().unwrap().push(uri.path().to_owned());
        let file = uri
            .path()
            .strip_prefix("/example.org/!pricing/@v/")
            .ok_or(StatusCode::NOT_FOUND)?;
        let Some(version) = file.strip_suffix(".zip") else {
            return Ok::<_, StatusCode>(b"v1.3.0\nv1.0.0\nv1.2.0\nv1.1.0\nv1.4.0-rc.1\n".to_vec());
        };
        let cart = if version < "v1.2.0" {
            CART.to_owned()
        } else {
            guarded(CART)
        };
        Ok(zip(&format!("{MODULE}@{version}/cart/cart.go"), &cart))
    };
    let router = axum::Router::new().fallback(answer);
    tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    (url, asked)
}

#[tokio::test]
async fn the_proxy_names_the_version_to_move_to_unless_it_is_off_or_the_module_private() {
    let ((url, asked), repository) = (proxy().await, repository(&history()));
    let read = async |settings: &[(&str, &str)]| {
        let mut command = parse(&repository, &library_crash());
        command
            .env_remove("GONOPROXY")
            .env_remove("GOPRIVATE")
            .envs(settings.iter().copied());
        first_crash(&mut command).await["dependency_code"].take()
    };
    assert_eq!(read(&[("GOPROXY", &url)]).await, json!(null));
    assert_eq!(
        read(&[("PANICLE_GOPROXY", &url), ("GOPRIVATE", "*.org")]).await,
        json!(null)
    );
    assert!(asked.lock().unwrap().is_empty());
    let code = read(&[("PANICLE_GOPROXY", &url)]).await;
    assert_eq!(
        json!([
            code["module"],
            code["statement"],
            code["state"],
            code["later_version"]
        ]),
        json!([MODULE, STATEMENT, "likely_fixed", "v1.2.0"])
    );
}

#[tokio::test]
async fn a_vendored_dependency_needs_no_proxy() {
    let go_mod = |version| format!("{GO_MOD}\nrequire {MODULE} {version}\n");
    let (mut history, file) = (empty_history(), format!("vendor/{MODULE}/cart/cart.go"));
    history
        .commit(
            "Add the shop",
            &[
                ("go.mod", &go_mod("v1.0.0")),
                ("main.go", MAIN),
                (&file, CART),
            ],
        )
        .tag("v0.1.0");
    history.commit(
        "Upgrade",
        &[("go.mod", &go_mod("v1.2.0")), (&file, &guarded(CART))],
    );
    let code =
        first_crash(&mut parse(&repository(&history), &library_crash())).await["dependency_code"]
            .take();
    assert_eq!(
        json!([code["statement"], code["state"], code["later_version"]]),
        json!([STATEMENT, "likely_fixed", "v1.2.0"])
    );
}

#[tokio::test]
async fn a_dependencys_fix_is_accepted_as_that_modules() {
    let server = Server::builder()
        .env("PANICLE_GOPROXY", &proxy().await.0)
        .start()
        .await;
    let report = server.submit("shop", &library_crash()).await;
    eventually("the dependency is read", async || {
        server.admin().crash_now(&report).await["dependency_code"]["later_version"] == "v1.2.0"
    })
    .await;
    let (admin, page) = (server.admin(), format!("/reports/{}", text(&report["id"])));
    admin.page(&page).await.assert_says(
        200,
        "<code>example.org/Pricing v1.2.0</code>. Upgrade that dependency.",
    );
    admin
        .form(&page, "accept_fix")
        .await
        .press(&admin, "Accept this fix")
        .await;
    let advice = server.submit("shop", &library_crash()).await["crashes"][0]["advice"].take();
    assert_eq!(
        json!([advice["kind"], advice["version"]]),
        json!(["upgrade_dependency", "v1.2.0"])
    );
}
