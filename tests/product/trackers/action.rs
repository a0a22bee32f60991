//! The GitHub Action's scripts against the fake, as a runner would run them. They need bash, curl and
//! tar, so `.ci/run` runs these tests.

use std::fs;
use std::path::PathBuf;

use super::fake::File;
use super::*;
use crate::harness::shop::{self, CART};
use crate::harness::{Finished, program, run, scratch_dir};

struct Runner {
    fake: Fake,
    temp: PathBuf,
    source: PathBuf,
}

impl Runner {
    /// The fake serves a release whose program starts the one under test.
    async fn start() -> Self {
        let fake = Fake::start(Flavour::Github).await;
        let version = env!("CARGO_PKG_VERSION");
        let name = format!("panicle-x86_64-unknown-linux-gnu-v{version}");
        let script = format!(
            "#!/bin/sh\nexec '{}' \"$@\"\n",
            env!("CARGO_BIN_EXE_panicle")
        );
        let mut header = tar::Header::new_gnu();
        header.set_size(script.len() as u64);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            Default::default(),
        ));
        archive
            .append_data(&mut header, format!("{name}/panicle"), script.as_bytes())
            .unwrap();
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let hash = hex::encode(ring::digest::digest(&ring::digest::SHA256, &archive));
        let release = format!("/tools/panicle/releases/download/v{version}");
        fake.world().files.extend([
            (
                format!("{release}/SHA256SUMS"),
                File::Bytes(format!("{hash}  {name}.tar.gz\n").into()),
            ),
            (format!("{release}/{name}.tar.gz"), File::Bytes(archive)),
        ]);
        let runner = Self {
            fake,
            temp: scratch_dir(),
            source: PathBuf::new(),
        };
        let installed = runner.script("install.sh").await;
        assert_eq!(installed.code, Some(0), "{installed:?}");
        assert_eq!(
            fs::read_to_string(runner.temp.join("output")).unwrap(),
            format!("version={version}\n")
        );
        runner
    }

    async fn script(&self, name: &str) -> Finished {
        let (action, api_url) = (env!("CARGO_MANIFEST_DIR"), self.fake.world().api_url());
        let mut command = program("bash");
        command
            .arg(format!("{action}/action/{name}"))
            .current_dir(&self.temp)
            .envs([
                ("ACTION_REPOSITORY", "tools/panicle"),
                ("GITHUB_ACTION_PATH", action),
                ("GITHUB_API_URL", &api_url),
                ("GITHUB_EVENT_PATH", "event.json"),
                ("GITHUB_REPOSITORY", REPOSITORY),
                ("GITHUB_SERVER_URL", &self.fake.url),
                ("GITHUB_TOKEN", TOKEN),
                ("INPUT_ASK_FOR_TRACE", "false"),
                ("INPUT_AUTHOR", "github-actions[bot]"),
                ("INPUT_LIKELY_FIXED", "true"),
                ("INPUT_RELEASE_PATTERNS", "^Gadget/(\\S+)\n"),
                ("RUNNER_ARCH", "X64"),
                ("RUNNER_OS", "Linux"),
            ]);
        command
            .env("RUNNER_TEMP", &self.temp)
            .env("SOURCE_FOLDER", &self.source);
        run(command.env("GITHUB_OUTPUT", self.temp.join("output"))).await
    }

    /// Gives the log.
    async fn on(&self, event: Value) -> String {
        fs::write(self.temp.join("event.json"), event.to_string()).unwrap();
        let done = self.script("run.sh").await;
        assert_eq!(done.code, Some(0), "{done:?}");
        done.stdout + &done.stderr
    }

    async fn on_issue(&self, number: i64) -> String {
        let issue = self.fake.world().issue_json(number);
        self.on(json!({"issue": issue})).await
    }

    async fn on_comment(&self, number: i64, body: &str) -> String {
        let id = self.fake.world().comment(number, body).id;
        let issue = self.fake.world().issue_json(number);
        self.on(json!({"issue": issue, "comment": {"id": id}}))
            .await
    }

    fn answer(&self, number: i64) -> String {
        let answers = self.fake.world().answers(number);
        assert_eq!(answers.len(), 1, "{answers:?}");
        answers[0].clone()
    }
}

#[tokio::test]
#[ignore = "needs bash, curl and tar"]
async fn it_posts_one_comment_and_keeps_it_up_to_date() {
    let runner = Runner::start().await;
    let world = || runner.fake.world();
    world()
        .open_long_ago(&report("Add"))
        .close("completed")
        .milestone = Some("v1.2.0");
    world()
        .open(&format!(
            "$(touch ran) `touch ran`\n::error::forged\n{}",
            report("Add")
        ))
        .title = Some("\"; touch ran; \"");
    world().comment(2, "<!-- panicle answer -->\n\nNot ours.");
    let log = runner.on_issue(2).await;
    assert!(runner.answer(2).contains("Which version is this?"));
    assert!(
        !runner.temp.join("ran").exists() && !log.contains("forged"),
        "{log}"
    );
    assert!(runner.on_issue(2).await.contains("up to date"));

    runner.on_comment(2, "1.1.0").await;
    assert!(
        runner
            .answer(2)
            .contains("please upgrade. This report is from `1.1.0`")
    );
    assert_eq!(
        world().comments[0].body,
        "<!-- panicle answer -->\n\nNot ours."
    );

    let path = "/user-attachments/files/1/crash.zip";
    world().files.insert(
        path.into(),
        File::Bytes(zip("log", &nil_dereference("Add"))),
    );
    world().open(&format!("Gadget/1.3.0\n{}{path}", runner.fake.url));
    for _ in 0..2 {
        runner.on_issue(3).await;
    }
    assert!(runner.answer(3).contains("looks like a regression"));
    assert!(runner.answer(1).contains("#3 reports it from `1.3.0`"));

    world().open_long_ago(&report("Add"));
    runner.on_comment(4, "Any news?").await;
    assert!(world().answers(4).is_empty());
}

#[tokio::test]
#[ignore = "needs bash, curl and tar"]
async fn it_reads_the_checkout_and_refuses_a_damaged_release() {
    let mut runner = Runner::start().await;
    runner.source = shop::repository(&shop::fixed_history());
    runner.fake.world().open(&shop::crash(CART));
    runner.on_issue(1).await;
    assert!(runner.answer(1).contains("**Likely fixed** in `v1.0.1`"));

    for (path, file) in &mut runner.fake.world().files {
        if path.ends_with(".tar.gz") {
            *file = File::Bytes(b"damaged".to_vec());
        }
    }
    let refused = runner.script("install.sh").await;
    assert!(
        refused.code == Some(1) && refused.stdout.contains("does not have the hash"),
        "{refused:?}"
    );
}

#[tokio::test]
#[ignore = "needs bash, curl and tar"]
async fn ten_thousand_issues_stay_inside_the_hourly_limit() {
    let runner = Runner::start().await;
    let world = || runner.fake.world();
    world().page_size = Some(100);
    for number in 1..=10_000 {
        let body = if number % 100 == 0 {
            report(&format!("Step{number}"))
        } else {
            "A wish.".into()
        };
        let mut world = world();
        let issue = world.open(&body);
        (issue.created_at, issue.updated_at) = (fake::day(1), fake::day(1));
    }
    let cost = async |what: &str, event: Value| {
        let before = world().allowance.unwrap().1;
        let log = runner.on(event).await;
        let cost = before - world().allowance.unwrap().1;
        println!("{what}: {cost} requests");
        (cost, log)
    };
    let new_issue = || {
        let number = world().open(&report("Step100")).number;
        json!({"issue": world().issue_json(number)})
    };

    world().allowance = Some((1000, 450));
    assert!(cost("with no index", new_issue()).await.0 <= 110);
    assert!(runner.answer(10_001).contains("still open in #100"));
    let (_, log) = cost("near the limit", new_issue()).await;
    assert!(log.contains("::warning::#10002 is not answered"), "{log}");
    assert_eq!(world().allowance, Some((1000, 300)));

    world().allowance = Some((1000, 1000));
    assert!(
        cost("building the index", json!({"schedule": "17 3 * * *"}))
            .await
            .0
            <= 110
    );
    assert!(cost("with the index", new_issue()).await.0 <= 5);
    assert!(
        runner
            .answer(10_003)
            .contains("- #100 (open)\n- #10001 (open)")
    );

    world().issue(100).gone_with = Some(410);
    cost("renewing the index", json!({})).await;
    cost("after a deletion", new_issue()).await;
    assert!(runner.answer(10_004).contains("still open in #10001"));
}
