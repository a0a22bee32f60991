//! Signing in, links, tokens, and the guards around them.

use reqwest::{Method, Response};
use serde_json::json;

use crate::harness::counts::count;
use crate::harness::sql::Sql;
use crate::harness::traces::nil_dereference;
use crate::harness::{Actor, PASSWORD, Server, eventually, run, session_cookie, text};

fn link_in(output: &str) -> &str {
    output[output.find("/welcome/").expect("a link")..].trim()
}

async fn sign_in(server: &Server, name: &str, password: &str) -> Response {
    server
        .visitor()
        .post_form("/sign-in", &[("name", name), ("password", password)])
        .await
}

async fn is_signed_in(actor: &Actor) -> bool {
    actor.get("/api/v1/account").await.status() == 200
}

#[tokio::test]
async fn the_first_link_makes_the_administrator_and_dies_with_the_first_password() {
    let mut server = Server::start().await;
    eventually("the link is printed", async || {
        server.stdout().contains("/welcome/")
    })
    .await;
    let link = link_in(&server.stdout()).to_owned();
    assert_eq!(server.visitor().get("/").await.status(), 401);
    let opened = server.visitor().get(&link).await;
    let admin = server.visitor().with_cookie(session_cookie(&opened));
    assert_eq!(admin.get_json("/api/v1/account").await["is_admin"], true);
    assert_eq!(
        admin
            .post_text("/api/v1/reports?project=first", &nil_dereference("total"))
            .await
            .status(),
        201
    );
    assert!(!server.log().contains(&link["/welcome/".len()..]));

    assert_eq!(
        admin
            .post_form("/account", &[("name", "root"), ("new_password", "short")])
            .await
            .status(),
        422
    );
    assert_eq!(
        admin
            .post_form("/account", &[("name", "root"), ("new_password", PASSWORD)])
            .await
            .status(),
        303
    );
    assert_eq!(server.visitor().get(&link).await.status(), 401);
    server.restart().await;
    assert_eq!(sign_in(&server, "ROOT", PASSWORD).await.status(), 303);
    assert!(!server.stdout().contains("/welcome/"));
    assert_eq!(
        count(
            &server,
            "SELECT FROM users WHERE password_hash LIKE '$argon2id$%'"
        )
        .await,
        1
    );
}

#[tokio::test]
async fn an_invitation_admits_one_person_in_its_role() {
    let server = Server::start().await;
    let project = server.submit("shop", "no crash").await["project_id"].take();
    let owner = server.user("owner", &[("shop", "owner")]).await;
    let invite = async || {
        owner
            .post(
                "/api/v1/invitations",
                json!({"project_id": project, "role": "triager"}),
                201,
            )
            .await
    };
    let link = invite().await;
    let accept = async |name| {
        server
            .visitor()
            .post_form(
                text(&link["path"]),
                &[("name", name), ("password", PASSWORD)],
            )
            .await
    };
    assert_eq!(accept("Owner").await.status(), 409);
    let joined = server
        .visitor()
        .with_cookie(session_cookie(&accept("second").await));
    assert_eq!(
        joined.get_json("/api/v1/projects").await["projects"][0]["rights"],
        json!(["submit", "read", "triage"])
    );
    assert_eq!(accept("third").await.status(), 401);

    let existing = server.user("existing", &[]).await;
    existing
        .post_form(&format!("{}/join", text(&invite().await["path"])), &[])
        .await;
    assert_eq!(
        existing.get_json("/api/v1/projects").await["projects"][0]["name"],
        "shop"
    );

    let of_former_owner = invite().await;
    server
        .admin()
        .post(
            &(server.project_path("shop").await + "/members"),
            json!({"name": "owner", "role": "viewer"}),
            200,
        )
        .await;
    assert_eq!(
        server
            .visitor()
            .get(text(&of_former_owner["path"]))
            .await
            .status(),
        401
    );
}

#[tokio::test]
async fn sessions_end_by_signing_out_by_age_and_by_a_reset() {
    let server = Server::start().await;
    let signed_out = server.user("someone", &[]).await;
    signed_out.post_form("/sign-out", &[]).await;
    assert!(!is_signed_in(&signed_out).await);

    let session = async || {
        server
            .visitor()
            .with_cookie(session_cookie(&sign_in(&server, "someone", PASSWORD).await))
    };
    let aged = session().await;
    assert!(is_signed_in(&aged).await);
    sqlx::query("UPDATE sessions SET expires_at = now()")
        .execute(&server.pool().await)
        .await
        .unwrap();
    assert!(!is_signed_in(&aged).await);

    let before_reset = session().await;
    let reset = run(server.command().args(["reset-password", "someone"])).await;
    server
        .visitor()
        .post_form(link_in(&reset.stdout), &[("password", "another password")])
        .await;
    assert!(!is_signed_in(&before_reset).await);
    assert_eq!(sign_in(&server, "someone", PASSWORD).await.status(), 401);
    assert_eq!(
        sign_in(&server, "someone", "another password")
            .await
            .status(),
        303
    );
}

#[tokio::test]
async fn wrong_passwords_are_throttled_across_servers() {
    let server = Server::start().await;
    let other = server.start_another().await;
    // A window may end during the test, so two windows' worth is the most that can pass.
    let mut passed = 0;
    let refusal = loop {
        let response = sign_in([&server, &other][passed % 2], "nobody", "wrong").await;
        if response.status() != 401 || passed > 20 {
            break response;
        }
        passed += 1;
    };
    assert!(passed >= 10);
    assert_eq!(refusal.status(), 429);
    assert!(refusal.headers().contains_key("retry-after"));
}

#[tokio::test]
async fn a_token_is_stored_hashed_and_follows_its_user() {
    let server = Server::start().await;
    server.submit("shop", "no crash").await;
    let user = server.user("someone", &[("shop", "triager")]).await;
    let made = user
        .post(
            "/api/v1/tokens",
            json!({"name": "CI", "scopes": ["submit"]}),
            201,
        )
        .await;
    let secret = text(&made["token"]);
    assert_eq!(
        count(
            &server,
            &format!("SELECT FROM api_tokens t WHERE strpos(t::text, '{secret}') > 0")
        )
        .await,
        0
    );
    assert!(
        !user
            .get_json("/api/v1/tokens")
            .await
            .to_string()
            .contains(secret)
    );
    assert!(
        !server
            .submit("shop", &format!("export T={secret}"))
            .await
            .to_string()
            .contains(secret)
    );

    let submit = async || {
        let request = user
            .with_token(secret)
            .request(Method::POST, "/api/v1/reports?project=shop");
        request
            .header("prefer", "return=minimal")
            .body("text")
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(submit().await, 201);
    server
        .admin()
        .post(
            &(server.project_path("shop").await + "/members"),
            json!({"name": "someone", "role": "viewer"}),
            200,
        )
        .await;
    assert_eq!(submit().await, 404);
    assert_eq!(
        user.delete(&format!("/api/v1/tokens/{}", text(&made["id"])))
            .await,
        204
    );
    assert_eq!(submit().await, 401);
}

#[tokio::test]
async fn the_last_administrator_stays() {
    let server = Server::start().await;
    let id = server
        .user("only", &[])
        .await
        .get_json("/api/v1/account")
        .await["id"]
        .take();
    let path = format!("/api/v1/users/{}", text(&id));
    server
        .admin()
        .send(Method::PATCH, &path, json!({"is_admin": true}), 200)
        .await;
    server
        .admin()
        .send(Method::PATCH, &path, json!({"is_admin": false}), 409)
        .await;
    assert_eq!(server.admin().delete(&path).await, 409);
}

#[tokio::test]
async fn other_sites_can_neither_post_nor_be_sent_to() {
    let server = Server::start().await;
    let user = server.user("someone", &[]).await;
    for (header, value, status) in [
        ("origin", "https://elsewhere.example", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("origin", server.url.as_str(), 303),
        ("sec-fetch-site", "same-origin", 303),
    ] {
        let request = user
            .request(Method::POST, "/account")
            .header(header, value)
            .form(&[("name", "someone")]);
        assert_eq!(
            request.send().await.unwrap().status(),
            status,
            "{header}: {value}"
        );
    }
    for (next, location) in [
        ("/clusters?q=a", "/clusters?q=a"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("https://elsewhere.example", "/"),
    ] {
        let response = server
            .visitor()
            .post_form(
                "/sign-in",
                &[("name", "someone"), ("password", PASSWORD), ("next", next)],
            )
            .await;
        assert_eq!(response.headers()["location"], location);
    }
    let policy = user.get("/account").await.headers()["content-security-policy"].clone();
    assert!(
        policy.to_str().unwrap().starts_with("default-src 'none'")
            && !policy.to_str().unwrap().contains("unsafe")
    );
}

#[tokio::test]
async fn only_a_trusted_proxy_sets_the_address_and_the_scheme() {
    for (proxies, client, is_secure) in [
        ("127.0.0.1/32,127.0.0.2", "127.0.0.9", true),
        ("127.0.0.2", "127.0.0.1", false),
    ] {
        let server = Server::builder()
            .env("PANICLE_TRUSTED_PROXIES", proxies)
            .env("PANICLE_LOG_FORMAT", "json")
            .start()
            .await;
        server.user("someone", &[]).await;
        let request = (server
            .anonymous(Method::POST, "/sign-in")
            .form(&[("name", "someone"), ("password", PASSWORD)]))
        .header("x-forwarded-for", "127.0.0.66, 127.0.0.9, 127.0.0.2")
        .header("x-forwarded-proto", "https");
        let response = request.send().await.unwrap();
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(
            cookie.contains("HttpOnly")
                && cookie.contains("SameSite=Lax")
                && cookie.contains("Max-Age")
        );
        assert_eq!(cookie.contains("Secure"), is_secure);
        let logged: serde_json::Value =
            serde_json::from_str(server.log().lines().last().unwrap()).unwrap();
        assert_eq!(logged["client"], client);
        assert_eq!(
            logged["request_id"],
            response.headers()["x-request-id"].to_str().unwrap()
        );
    }
}

#[tokio::test]
async fn an_invitation_lets_someone_with_an_account_sign_in_and_join() {
    let server = Server::start().await;
    let project = server.submit("shop", "no crash").await["project_id"].take();
    server.user("ada", &[]).await;
    let invitation = json!({"project_id": project});
    let link = server
        .admin()
        .post("/api/v1/invitations", invitation, 201)
        .await;
    let (visitor, link) = (server.visitor(), text(&link["path"]));
    let sign_in = format!("/sign-in?next={}", link.replace('/', "%2F"));
    let offer = format!(r#"{sign_in}">Sign in to join"#);
    visitor.page(link).await.assert_says(200, &offer);

    let form = visitor.form(&sign_in, "sign_in").await;
    let form = form.set("name", "ada").set("password", PASSWORD);
    let signed_in = form.press(&visitor, "Sign in").await;
    let ada = visitor.with_cookie(signed_in.cookie.unwrap());
    let join = ada.form(&signed_in.location.unwrap(), "join").await;
    join.press(&ada, "Join as ada").await;
    assert_eq!(
        ada.get_json("/api/v1/projects").await["projects"][0]["name"],
        "shop"
    );
}

#[tokio::test]
async fn a_reset_link_leads_to_the_running_server_and_lifts_the_sign_in_limit() {
    let server = Server::start().await;
    server.user("ada", &[]).await;
    sign_in(&server, "ada", "wrong").await;
    // Both this window and the next, in case one ends during the test.
    let exhaust = "
        UPDATE rate_windows SET used = 1000 WHERE key LIKE 'sign-in%';
        INSERT INTO rate_windows SELECT key, ends_at + interval '15 minutes', used FROM rate_windows";
    Sql::connect(&server.database_url)
        .await
        .execute(exhaust)
        .await;
    assert_eq!(sign_in(&server, "ada", PASSWORD).await.status(), 429);

    let reset = run(server.command().args(["reset-password", "ada"])).await;
    let link = link_in(&reset.stdout);
    assert!(reset.stdout.contains(&format!("\n{}{link}", server.url)));
    server
        .visitor()
        .post_form(link, &[("password", PASSWORD)])
        .await;
    assert_eq!(sign_in(&server, "ada", PASSWORD).await.status(), 303);
}
