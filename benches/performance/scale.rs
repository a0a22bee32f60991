//! A million crashes in 100,000 groups, against a tenth of that. All go in through the API.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::counts::count;
use crate::harness::sql::Sql;
use crate::harness::{Actor, PASSWORD, Server, session_cookie, text};
use crate::world::{Bug, PROJECTS, project_name, skewed};
use crate::{bystander, load, percentile, report, report_memory};

const CRASHES: u64 = 1_000_000;
const CRASHES_PER_GROUP: u64 = 10;
const PLANTED: u64 = 500;
const DAYS: i64 = 90;
/// Bug numbers that the data set does not use.
const PLANTED_FROM: u64 = 1 << 32;
const UNSEEN_FROM: u64 = 1 << 33;

/// One data set, and who asks it.
struct Site {
    server: Server,
    admin: Actor,
    /// A viewer of three small projects.
    member: Actor,
}

pub async fn run() {
    let sites = [
        Site::filled(CRASHES / 10).await,
        Site::filled(CRASHES).await,
    ];
    let large = &sites[1].server;
    let size = "SELECT pg_database_size(current_database())";
    let bytes: i64 = sqlx::query_scalar(size)
        .fetch_one(&large.pool().await)
        .await
        .unwrap();
    let (crashes, groups) = (
        count(large, "SELECT FROM crashes").await,
        count(large, "SELECT FROM groups").await,
    );
    println!(
        "{crashes} crashes in {groups} groups; {} bytes of disk a crash, text and indexes included",
        bytes / crashes
    );

    planted_duplicates(large).await;
    new_fingerprints(&sites).await;
    pages(&sites).await;
    report_memory(
        "Server memory, peak at that size",
        large.memory_mib("VmHWM"),
        200.0,
    );
    let started = Instant::now();
    let small = &sites[0].server;
    let mut regroup = small.command();
    let regroup = tokio::task::spawn_blocking(move || regroup.arg("regroup").output().unwrap());
    let regrouped = bystander::during("a regrouping", small, regroup)
        .await
        .unwrap();
    let seconds = started.elapsed().as_secs_f64();
    let summary = String::from_utf8_lossy(&regrouped.stdout);
    println!(
        "Regrouping a tenth of that took {seconds:.0} s. {}",
        summary.lines().last().unwrap()
    );
    bystander::during(
        "the deletion of the largest project",
        small,
        delete_largest_project(small),
    )
    .await;
}

async fn delete_largest_project(server: &Server) {
    assert_eq!(
        server
            .admin()
            .delete(&server.project_path(&project_name(0)).await)
            .await,
        204
    );
    let mut sql = Sql::connect(&server.database_url).await;
    while sql
        .number("SELECT count(*) FROM projects WHERE is_being_deleted")
        .await
        > 0
    {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

impl Site {
    /// `PANICLE_BENCH_DIR` keeps the large set for the next run. The small one loses a project.
    async fn filled(crashes: u64) -> Self {
        let mut builder = Server::builder()
            .embedded()
            .env("PANICLE_LOG", "warn")
            .env("PANICLE_RATE_LIMIT", "0");
        if let Some(folder) = std::env::var_os("PANICLE_BENCH_DIR").filter(|_| crashes == CRASHES) {
            builder = builder.data_dir(PathBuf::from(folder).join(crashes.to_string()));
        }
        let server = builder.start().await;
        if count(&server, "SELECT FROM users").await == 0 {
            let started = Instant::now();
            load::send_all(&server, history(&server.admin_token, crashes)).await;
            println!(
                "Submitted {crashes} crashes in {:.0} s",
                started.elapsed().as_secs_f64()
            );
            let few = [60, 120, 180].map(project_name);
            server
                .user(
                    "member",
                    &few.each_ref().map(|project| (project.as_str(), "viewer")),
                )
                .await;
            sqlx::query("VACUUM ANALYZE")
                .execute(&server.pool().await)
                .await
                .unwrap();
            sqlx::query("CHECKPOINT")
                .execute(&server.pool().await)
                .await
                .unwrap();
        }
        let signed_in = server
            .visitor()
            .post_form("/sign-in", &[("name", "member"), ("password", PASSWORD)])
            .await;
        Self {
            admin: server.admin(),
            member: server.visitor().with_cookie(session_cookie(&signed_in)),
            server,
        }
    }

    async fn first_cluster(actor: &Actor, sort: &str) -> String {
        format!(
            "/clusters/{}",
            text(
                &actor
                    .get_json(&format!("/api/v1/clusters?sort={sort}"))
                    .await["clusters"][0]["id"]
            )
        )
    }
}

/// Oldest first. One report in ten is a new group, two are one crash loop, and the rest repeat
/// earlier groups, some far more often than others.
fn history(token: &str, crashes: u64) -> impl Iterator<Item = Vec<u8>> {
    let (mut random, now) = (StdRng::seed_from_u64(1), Utc::now());
    (0..crashes).map(move |index| {
        let groups = index / CRASHES_PER_GROUP;
        let groups_between_plants = crashes / CRASHES_PER_GROUP / PLANTED;
        let bug = match index % CRASHES_PER_GROUP {
            0 if groups % groups_between_plants == 1 => planted(groups / groups_between_plants),
            0 => Bug::numbered(groups),
            1 | 2 => Bug::numbered(0),
            _ => Bug::numbered(1 + skewed(&mut random, groups as usize + 1) as u64),
        };
        let age = TimeDelta::seconds(DAYS * 86_400 * (crashes - index) as i64 / crashes as i64);
        let release = format!("v1.{}.{}", (DAYS - age.num_days()) / 14, random.random_range(0..2));
        let (environment, host) = (["staging", "production", "production"][index as usize % 3], format!("pod-{}", index % 20));
        let envelope = json!({
            "text": bug.trace(index), "project": project_name(bug.project), "release": release, "occurred_at": now - age,
            "environment": environment, "host": host,
        });
        load::request(token, "", load::ENVELOPE, &envelope.to_string())
    })
}

fn planted(number: u64) -> Bug {
    let random = &mut StdRng::seed_from_u64(number);
    match number % 5 {
        0 => Bug::in_library(PLANTED_FROM + number, skewed(random, PROJECTS), random),
        _ => Bug::numbered((PLANTED_FROM + number) * 10),
    }
}

async fn post(actor: &Actor, route: &str, bug: &Bug) -> Value {
    let response = actor
        .post_text(
            &format!("/api/v1/{route}?project={}", project_name(bug.project)),
            &bug.trace(1),
        )
        .await;
    response
        .error_for_status()
        .unwrap()
        .json::<Value>()
        .await
        .unwrap()["crashes"][0]
        .take()
}

/// A twin is found if it joins its original, or has it among its first three related clusters.
async fn planted_duplicates(large: &Server) {
    let found = async |admin: &Actor, number| {
        let original = planted(number);
        let twin = original.twin(&mut StdRng::seed_from_u64(!number));
        let home = post(admin, "match", &original).await["cluster_id"].take();
        assert!(home.is_string());
        let answer = post(admin, "match", &twin).await;
        let mut related = answer["related"].as_array().unwrap().iter().take(3);
        u32::from(answer["cluster_id"] == home || related.any(|it| it["cluster_id"] == home))
    };
    let empty_server = Server::start().await;
    let empty = empty_server.admin();
    let (mut alone, mut among_many, large) = (0, 0, large.admin());
    for number in 0..PLANTED {
        post(&empty, "reports", &planted(number)).await;
        alone += found(&empty, number).await;
        among_many += found(&large, number).await;
    }
    let share = f64::from(among_many) / f64::from(alone);
    let figure = format!(
        "{:.1}% ({among_many} at that size and {alone} in an empty database, of {PLANTED})",
        share * 100.0
    );
    report("Planted duplicates found", &figure, "98%", share >= 0.98);
}

async fn new_fingerprints(sites: &[Site; 2]) {
    // A kept data set has seen the last run's.
    let unseen = UNSEEN_FROM + u64::from(rand::random::<u32>()) * 1000;
    for (route, first) in [("match", unseen), ("reports", unseen + 500)] {
        let ask = async |site: usize, round| {
            drop(post(&sites[site].admin, route, &Bug::numbered(first + round)).await)
        };
        compare(
            &format!("New fingerprint, POST /api/v1/{route}"),
            300,
            50.0,
            ask,
        )
        .await;
    }
}

async fn pages(sites: &[Site; 2]) {
    let searches = [
        "",
        "sort=count",
        "sort=trend",
        "sort=spread",
        "q=order",
        "q=mergeQuotaLease",
        "q=class:nil_dereference+is:open",
        "q=module:example.org/lib0",
        "q=file:order.go",
        "q=environment:staging",
        "sort=occurrences",
    ];
    for (who, actors) in [
        ("all projects", sites.each_ref().map(|site| &site.admin)),
        ("three projects", sites.each_ref().map(|site| &site.member)),
    ] {
        let lists = searches.map(|search| format!("/clusters?{search}"));
        let fixed = [
            "/overview",
            "/overview?by=project",
            "/dependencies",
            "/reports?q=order",
        ]
        .map(str::to_owned)
        .into_iter()
        .chain(lists);
        let mut pages: Vec<_> = fixed
            .map(|path| (path.clone(), [path.clone(), path]))
            .collect();
        for (name, sort) in [
            ("the largest cluster", "count"),
            ("the widest cluster", "spread"),
            ("the newest cluster", "new"),
        ] {
            pages.push((
                name.to_owned(),
                [
                    Site::first_cluster(actors[0], sort).await,
                    Site::first_cluster(actors[1], sort).await,
                ],
            ));
        }
        for (name, paths) in pages {
            let ask = async |site: usize, _| {
                drop(
                    actors[site]
                        .get(&paths[site])
                        .await
                        .error_for_status()
                        .unwrap()
                        .bytes()
                        .await,
                )
            };
            compare(&format!("{name}, seeing {who}"), 60, 100.0, ask).await;
        }
    }
}

/// Asks the two sizes in turn, one request at a time.
async fn compare(what: &str, rounds: u64, limit: f64, ask: impl AsyncFn(usize, u64)) {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..rounds {
        for (site, samples) in samples.iter_mut().enumerate() {
            let started = Instant::now();
            ask(site, round).await;
            samples.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [tenth, full] = samples.map(|mut samples| percentile(&mut samples, 0.95));
    let figure = format!(
        "p95 {full:.1} ms, {:.2} times the {tenth:.1} ms at a tenth",
        full / tenth
    );
    report(
        what,
        &figure,
        &format!("under {limit} ms and 2 times"),
        full < limit && full <= 2.0 * tenth,
    );
}
