//! Every button of every form, pressed twice.

use std::collections::BTreeSet;
use std::path::Path;

use futures_util::future::join_all;
use regex::Regex;

use super::administrator;
use crate::decisions::cluster_of;
use crate::harness::counts::count;
use crate::harness::page::Page;
use crate::harness::sql::Sql;
use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Actor, PASSWORD, Server, shop, text};
use crate::trackers::fake::{Fake, Flavour, REPOSITORY, TOKEN};

/// A query for each table's rows, but for the counts of requests.
const EVERY_TABLE: &str = "
    SELECT format('SELECT %L || t::text FROM %I t ORDER BY 1', tablename, tablename)
    FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'rate_windows' ORDER BY 1";

struct Tour {
    /// Gets each repeat. It shares only the database with the server that got the first.
    second_server: Server,
    sql: Sql,
    actor: Actor,
    /// Each a form's kind and a button's label.
    offered: BTreeSet<(String, String)>,
    pressed: BTreeSet<(String, String)>,
}

impl Tour {
    async fn rows(&mut self) -> BTreeSet<String> {
        self.sql.wait_for_jobs().await;
        let mut rows = BTreeSet::new();
        for query in self.sql.texts(EVERY_TABLE).await {
            rows.extend(self.sql.texts(&query).await);
        }
        rows
    }

    /// The form must be accepted. Its repeat must get the same answer and change no row.
    async fn press(&mut self, path: &str, name: &str, label: &str, typed: &[(&str, &str)]) -> Page {
        let page = self.actor.page(path).await;
        for form in page.forms() {
            let labels = form.buttons.iter().map(|button| button.label.clone());
            self.offered
                .extend(labels.map(|label| (form.kind().to_owned(), label)));
        }
        let form =
            (typed.iter()).fold(page.form(name), |form, (name, value)| form.set(name, value));
        self.pressed
            .insert((form.kind().to_owned(), label.to_owned()));

        let first = form.press(&self.actor, label).await;
        assert!(first.status < 400, "{name}, {label}: {first:#?}");
        let before = self.rows().await;
        let second = form.press(&self.actor.on(&self.second_server), label).await;
        let after = self.rows().await;
        let changed: Vec<_> = before.symmetric_difference(&after).collect();
        assert!(changed.is_empty(), "{name}, {label}: {changed:#?}");
        assert_eq!(
            (first.status, &first.location, &first.cookie, first.secret()),
            (
                second.status,
                &second.location,
                &second.cookie,
                second.secret()
            ),
            "{name}, {label}"
        );

        let session = first.cookie.as_deref().and_then(|it| it.split('=').nth(1));
        let secrets = [
            // A DSN's key stands before its `@`.
            first
                .secret()
                .and_then(|it| it.split('@').next()?.rsplit('/').next()),
            session,
            Some(PASSWORD),
            Some(TOKEN),
        ];
        for secret in secrets.into_iter().flatten().filter(|it| !it.is_empty()) {
            let as_bytes = hex::encode(secret);
            let row = after
                .iter()
                .find(|row| row.contains(secret) || row.contains(&as_bytes));
            assert_eq!(row, None, "{name}, {label} stores a secret");
        }
        if let Some(cookie) = &first.cookie {
            self.actor = self.actor.with_cookie(cookie.clone());
        }
        first
    }

    async fn triage(&mut self, server: &Server) {
        let pasted = [("project", "shop"), ("text", &nil_dereference("total"))];
        self.press("/", "paste", "Check", &pasted).await;
        let report = self
            .press("/", "paste", "Save", &pasted)
            .await
            .location
            .unwrap();
        let variant = server
            .submit("shop", &nil_dereference_via("total", "retry"))
            .await;
        let related = server.submit("shop", &index_fault("total")).await;
        let (id, other) = (cluster_of(&variant), cluster_of(&related));
        let cluster = &format!("/clusters/{id}");

        self.press(
            cluster,
            "note",
            "Add note",
            &[("note", "A guard is missing.")],
        )
        .await;
        self.press(cluster, "delete_note", "Delete", &[]).await;
        self.press(cluster, "status", "Resolve", &[("fixed_in", "v1.2.3")])
            .await;
        self.press(
            cluster,
            "ignore_until",
            "Ignore until then",
            &[("until_hours", "24")],
        )
        .await;
        self.press(cluster, "status", "Ignore", &[]).await;
        self.press(cluster, "status", "Reopen", &[]).await;
        self.press(
            cluster,
            "assign",
            "Assign",
            &[("assignment", r#"["","root"]"#)],
        )
        .await;
        self.press(cluster, "not_same", "Not the same", &[]).await;
        self.press(cluster, "undo", "Undo", &[]).await;
        self.press(
            &format!("/compare?left={id}&right={other}"),
            "compared_not_same",
            "Not the same",
            &[],
        )
        .await;
        self.press(
            &format!("/clusters/{other}/merge?other={id}"),
            "merge",
            "Merge",
            &[],
        )
        .await;
        let group = text(&variant["crashes"][0]["group_id"]);
        self.press(&format!("/groups/{group}/split"), "split", "Split off", &[])
            .await;
        self.press(&report, "release", "Save", &[("release", "v1.0.0")])
            .await;
        self.press(&report, "delete_report", "Delete this report", &[])
            .await;

        let in_library = server
            .submit("shop", &library_fault("example.com/shop", "v1.0.0"))
            .await;
        let id = cluster_of(&in_library);
        let fix = [("module_fixed_in", "v1.0.1")];
        self.press(&format!("/clusters/{id}"), "dependency_fix", "Record", &fix)
            .await;
        let another = server.submit("shop", &nil_dereference("ship")).await;
        let ticked = [("cluster", cluster_of(&another)), ("cluster", id)];
        let proposed = self.press("/clusters", "bulk", "Merge…", &ticked).await;
        self.press(&proposed.location.unwrap(), "merge", "Merge", &[])
            .await;
        let id = &text(&server.admin().crash_now(&another).await["cluster_id"]).to_owned();
        for label in ["Assign to me", "Resolve", "Reopen", "Ignore", "Reopen"] {
            self.press("/clusters", "bulk", label, &[("cluster", id)])
                .await;
        }
    }

    async fn settings(&mut self, server: &Server, project: &str) {
        server.user("ada", &[]).await;
        self.press(project, "settings", "Save", &[("retention_days", "30")])
            .await;
        self.press(
            project,
            "add_member",
            "Add this account",
            &[("name", "ada")],
        )
        .await;
        self.press(project, "member", "Change", &[("role", "triager")])
            .await;
        self.press(project, "member", "Remove", &[]).await;
        self.press(project, "add_member", "Make an invitation link", &[])
            .await;
        self.press(project, "withdraw", "Withdraw", &[]).await;
        self.press(project, "create_dsn", "Make a DSN", &[]).await;
        self.press(project, "revoke_dsn", "Revoke", &[]).await;
        for label in ["Preview", "Save and regroup"] {
            self.press(
                project,
                "preview_rules",
                label,
                &[("helper_frames", "*.Die")],
            )
            .await;
        }
        self.press(
            project,
            "save_patterns",
            "Save patterns",
            &[("patterns", r"card \d+")],
        )
        .await;

        self.press("/people", "invite", "Make an invitation link", &[])
            .await;
        for label in [
            "Make administrator",
            "Make ordinary",
            "Password reset link",
            "Delete for good",
        ] {
            self.press("/people", "user", label, &[]).await;
        }
        self.press("/account", "token", "Create token", &[("name", "CI")])
            .await;
        self.press("/account", "revoke", "Revoke", &[]).await;
    }

    async fn source(&mut self, server: &Server, project: &str) {
        let repository = shop::repository(&shop::fixed_history());
        let address = repository.to_string_lossy();
        self.press(project, "source", "Save source", &[("git_url", &address)])
            .await;
        let crash = server
            .submit_and_read("till", &shop::crash(shop::CART))
            .await;
        let cluster = format!("/clusters/{}", text(&crash["cluster_id"]));
        self.press(&cluster, "accept_fix", "Accept this fix", &[])
            .await;
        self.press(project, "source", "Save source", &[("git_url", "")])
            .await;
    }

    async fn trackers(&mut self, server: &Server, project: &str) {
        let fake = Fake::start(Flavour::Github).await;
        fake.world().open_long_ago("No crash.");
        let (api_url, trackers) = (fake.world().api_url(), &format!("{project}/trackers"));
        let connection = [
            ("repository", REPOSITORY),
            ("api_url", &api_url),
            ("token", TOKEN),
            ("mode", "comment"),
        ];
        self.press(trackers, "connect", "Connect", &connection)
            .await;
        let id = server.get_json("/api/v1/trackers").await["trackers"][0]["id"].take();
        let tracker = &format!("/trackers/{}", text(&id));
        for label in ["Test connection", "Poll now", "Import again"] {
            self.press(tracker, "test", label, &[]).await;
        }
        self.press(
            tracker,
            "tracker_settings",
            "Save",
            &[("posts_per_hour", "9")],
        )
        .await;

        self.sql.wait_for_jobs().await;
        self.sql
            .execute("UPDATE trackers SET vanished = '{1}'")
            .await;
        self.press(tracker, "delete_vanished", "Delete their reports", &[])
            .await;

        let offer = "Read crashes against this repository";
        self.press(tracker, "use_repository", offer, &[]).await;

        let report = server.submit("till", &nil_dereference("discount")).await;
        let cluster = &format!("/clusters/{}", cluster_of(&report));
        self.press(cluster, "link", "Link", &[("number", "1")])
            .await;
        self.press(cluster, "unlink", "Unlink", &[]).await;
        let draft = format!("{cluster}/issues/new?tracker={}", text(&id));
        self.press(&draft, "file", "File this issue", &[]).await;
        assert_eq!(fake.world().issues.len(), 2);

        self.sql
            .execute("UPDATE jobs SET error = 'It failed.', failed_at = now()")
            .await;
        self.press(trackers, "retry", "Retry", &[]).await;
        self.press(tracker, "disconnect", "Disconnect", &[]).await;
    }

    async fn alerts(&mut self) {
        let receiver = Fake::start(Flavour::Github).await;
        let address = format!("{}/receiver", receiver.url);
        let channel = [
            ("name", "On call"),
            ("kind", "webhook"),
            ("address", &address),
        ];
        self.press("/alerts", "add_channel", "Add channel", &channel)
            .await;
        self.press("/alerts", "channel", "Send a test", &[]).await;
        assert_eq!(receiver.world().requests.len(), 1);
        self.press(
            "/alerts",
            "add_rule",
            "Add rule",
            &[("environments", "production")],
        )
        .await;
        for label in ["Turn the defaults off here", "Turn the defaults on here"] {
            self.press("/alerts?project=till", "default_rules", label, &[])
                .await;
        }
        self.press("/alerts", "remove_rule", "Remove", &[]).await;
        self.press("/alerts", "channel", "Remove", &[]).await;
    }

    async fn entering(&mut self, server: &Server, project: &str) {
        let mut links = Vec::new();
        for _ in 0..2 {
            let made = self
                .press(project, "add_member", "Make an invitation link", &[])
                .await;
            let link = made.secret().unwrap();
            links.push(link[link.find("/welcome/").unwrap()..].to_owned());
        }
        self.press(&links[0], "join", "Join as root", &[]).await;
        let administrator = std::mem::replace(&mut self.actor, server.visitor());
        let entry = [("name", "grace"), ("password", PASSWORD)];
        self.press(&links[1], "welcome", "Save and sign in", &entry)
            .await;
        self.press("/account", "sign_out", "Sign out", &[]).await;
        self.press("/sign-in", "sign_in", "Sign in", &entry).await;
        let passwords = [
            ("current_password", PASSWORD),
            ("new_password", "another password"),
        ];
        self.press("/account", "account", "Save", &passwords).await;
        self.actor = administrator;
    }
}

/// The name of every form that a template posts. Each must be written through a `Form` of its own.
fn forms_in_templates(path: &Path) -> Vec<String> {
    if let Ok(entries) = std::fs::read_dir(path) {
        return entries
            .flat_map(|entry| forms_in_templates(&entry.unwrap().path()))
            .collect();
    }
    let source = std::fs::read_to_string(path).unwrap();
    let named = Regex::new(r#"layout\.form(?:_for)?\("(\w+)""#).unwrap();
    let names: Vec<_> = named
        .captures_iter(&source)
        .map(|it| it[1].to_owned())
        .collect();
    for part in [r#"method="post""#, "form.end()"] {
        assert_eq!(
            source.matches(part).count(),
            names.len(),
            "{part} in {}",
            path.display()
        );
    }
    names
}

#[tokio::test]
async fn every_form_acts_once_however_often_it_is_sent() {
    let server = Server::builder()
        .env("PANICLE_RATE_LIMIT", "0")
        .env("PANICLE_POLL_SECONDS", "3600")
        .start()
        .await;
    let mut tour = Tour {
        second_server: server.start_another().await,
        sql: Sql::connect(&server.database_url).await,
        actor: administrator(&server).await,
        offered: BTreeSet::new(),
        pressed: BTreeSet::new(),
    };
    tour.triage(&server).await;
    let created = tour
        .press(
            "/projects",
            "new_project",
            "Create private project",
            &[("name", "till")],
        )
        .await;
    tour.press(
        &created.location.unwrap(),
        "service_token",
        "Make a token for these commands",
        &[],
    )
    .await;
    let project = &server.project_path("till").await.replace("/api/v1", "");
    tour.settings(&server, project).await;
    tour.source(&server, project).await;
    tour.trackers(&server, project).await;
    tour.alerts().await;
    tour.entering(&server, project).await;
    tour.press(project, "delete", "Delete project", &[("name", "till")])
        .await;

    let unpressed: Vec<_> = tour.offered.difference(&tour.pressed).collect();
    assert!(unpressed.is_empty(), "this test must press {unpressed:?}");
    let mut written = forms_in_templates(&Path::new(env!("CARGO_MANIFEST_DIR")).join("templates"));
    let mut sent: Vec<_> = tour.pressed.into_iter().map(|(kind, _)| kind).collect();
    written.sort();
    sent.dedup();
    assert_eq!(
        sent, written,
        "this test must send every form, and each needs a name of its own"
    );
}

#[tokio::test]
async fn copies_that_arrive_together_act_once_but_a_new_page_acts_again() {
    let server = Server::start().await;
    let other = server.start_another().await;
    let user = server.user("ada", &[]).await;
    let senders = [user.clone(), user.on(&other), user.clone(), user.on(&other)];
    for made in 1..=2 {
        let form = user.form("/account", "token").await.set("name", "CI");
        let pages = join_all(senders.iter().map(|it| form.press(it, "Create token"))).await;
        let secrets: BTreeSet<_> = pages.iter().map(|page| page.secret().unwrap()).collect();
        assert_eq!(secrets.len(), 1);
        assert_eq!(count(&server, "SELECT FROM api_tokens").await, made);
    }
}

#[tokio::test]
async fn an_answer_is_repeated_only_to_its_own_session() {
    let server = Server::start().await;
    let user = server.user("ada", &[]).await;
    let form = user.form("/account", "token").await.set("name", "CI");
    let first = form.press(&user, "Create token").await;
    let other = form
        .press(&server.user("grace", &[]).await, "Create token")
        .await;
    assert_ne!(first.secret().unwrap(), other.secret().unwrap());
    user.post_form("/sign-out", &[]).await;
    let signed_out = form.press(&user, "Create token").await;
    assert_eq!(signed_out.secret(), None);
}

#[tokio::test]
async fn a_form_that_was_cut_short_is_not_acted_on_again_unasked() {
    let server = Server::start().await;
    let user = server.user("ada", &[]).await;
    let form = user.form("/account", "token").await.set("name", "CI");
    form.press(&user, "Create token").await;
    let as_if_killed =
        "UPDATE form_receipts SET sealed_answer = NULL, claimed_at = now() - interval '1 hour'";
    Sql::connect(&server.database_url)
        .await
        .execute(as_if_killed)
        .await;
    let asked = form.press(&user, "Create token").await;
    asked.assert_says(409, "may have taken effect");
    assert_eq!(count(&server, "SELECT FROM api_tokens").await, 1);
    asked.form("token").press(&user, "Create token").await;
    assert_eq!(count(&server, "SELECT FROM api_tokens").await, 2);
}
