//! The manual's nginx example, run by a real nginx over HTTPS.

use std::fs;
use std::net::IpAddr;

use nix::sys::signal::Signal;
use reqwest::header::{COOKIE, ORIGIN, SET_COOKIE};
use reqwest::{Certificate, Client};

use super::certificates::Certificates;
use super::free_port;
use crate::harness::traces::nil_dereference;
use crate::harness::{
    PASSWORD, Process, Server, eventually, json, program, scratch_dir, session_cookie,
};

const MANUAL: &str = include_str!("../../../docs/operations.md");

/// Runs the example, with only its addresses and certificate changed.
async fn start_nginx(server: &Server, certificates: &Certificates, port: u16) -> Process {
    let (_, rest) = MANUAL.split_once("```nginx\n").unwrap();
    let mut example = rest.split_once("```").unwrap().0.to_owned();
    for (theirs, ours) in [
        ("listen 443", &*format!("listen 127.0.0.1:{port}")),
        ("http://127.0.0.1:8080", &server.url),
        (
            "/etc/ssl/panicle/fullchain.pem",
            certificates.certificate.to_str().unwrap(),
        ),
        (
            "/etc/ssl/panicle/key.pem",
            certificates.key.to_str().unwrap(),
        ),
    ] {
        assert!(example.contains(theirs), "the example has no {theirs}");
        example = example.replace(theirs, ours);
    }
    let dir = scratch_dir();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let settings = format!(
        "daemon off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} {example} }}"
    );
    fs::write(dir.join("nginx.conf"), settings).unwrap();
    let mut command = program("nginx");
    let process = Process::spawn(
        command
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(&dir),
    );
    eventually("nginx is up", async || {
        assert!(
            !process.stderr().contains("[emerg]"),
            "{}",
            process.stderr()
        );
        dir.join("nginx.pid").exists()
    })
    .await;
    process
}

/// Someone on another machine, as far as nginx can tell.
fn client_at(address: &str, certificates: &Certificates) -> Client {
    let ca = Certificate::from_pem(&fs::read(&certificates.ca).unwrap()).unwrap();
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([ca])
        .local_address(address.parse::<IpAddr>().unwrap())
        .build()
        .unwrap()
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn the_manuals_example_works_on_a_real_nginx() {
    let certificates = Certificates::new().await;
    // With the public URL, and with only what the proxy tells.
    for has_public_url in [true, false] {
        let port = free_port();
        let origin = format!("https://127.0.0.1:{port}");
        let mut builder = Server::builder()
            .env("PANICLE_TRUSTED_PROXIES", "127.0.0.1")
            .env("PANICLE_VISITOR_REPORT_LIMIT", "1");
        if has_public_url {
            builder = builder.env("PANICLE_PUBLIC_URL", &origin);
        }
        let server = builder.start().await;
        let mut nginx = start_nginx(&server, &certificates, port).await;
        server.submit("shop", "no crash").await;
        server.user("someone", &[("shop", "triager")]).await;
        let browser = client_at("127.0.0.2", &certificates);

        let sign_in = browser
            .post(format!("{origin}/sign-in"))
            .header(ORIGIN, &origin)
            .header("x-forwarded-for", "203.0.113.9")
            .form(&[("name", "someone"), ("password", PASSWORD)]);
        let signed_in = sign_in.send().await.unwrap();
        let cookie = signed_in.headers()[SET_COOKIE].to_str().unwrap();
        assert!(
            cookie.contains("; Secure") && cookie.contains("HttpOnly"),
            "{cookie}"
        );
        let request_id = signed_in.headers()["x-request-id"].to_str().unwrap();
        let log = server.log();
        let line = log.lines().find(|line| line.contains(request_id)).unwrap();
        assert!(line.contains("client=127.0.0.2"), "{line}");

        // Over nginx's default limit of 1 MiB.
        let long_log = "served a request for the cart\n".repeat(50_000) + &nil_dereference("total");
        let reports = format!("{origin}/api/v1/reports?project=shop");
        let upload = browser
            .post(&reports)
            .header(ORIGIN, &origin)
            .header(COOKIE, session_cookie(&signed_in));
        let report = json(upload.body(long_log).send().await.unwrap(), 201).await;
        assert_eq!(report["crashes"][0]["verdict"], "new");

        let open = serde_json::json!({"is_public": true, "visitors_may_submit": true});
        server.change_project("shop", open).await;
        let submit = async |visitor: &Client| {
            let answer = visitor.post(&reports).body("no crash").send().await;
            answer.unwrap().status().as_u16()
        };
        // An hour may end during the test, so two reports can pass.
        assert!(
            [
                submit(&browser).await,
                submit(&browser).await,
                submit(&browser).await
            ]
            .contains(&429)
        );
        assert_eq!(submit(&client_at("127.0.0.3", &certificates)).await, 201);
        nginx.stop_blocking(Signal::SIGTERM);
    }
}
