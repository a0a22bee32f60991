//! Plays seeded steps on two projects, and checks every status and count after each.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::recomputed::assert_states_are_right;
use super::{decide, report_path, set_release, submit};
use crate::harness::counts::assert_counts_equal_a_recount;
use crate::harness::sql::{OLDER_RULES, Sql};
use crate::harness::traces::{index_fault, library_fault, nil_dereference, nil_dereference_via};
use crate::harness::{Server, run, text};

const RELEASES: [&str; 7] = [
    "", "v1.0.1", "v1.0.3", "v1.0.5", "9fceb02", "a11bef0", "e83c516",
];
const FIXES: [&str; 4] = ["v1.0.2", "v1.0.4", "a11bef0", "e83c516"];

struct Play {
    server: Server,
    sql: Sql,
    random: StdRng,
    reports: Vec<Value>,
    /// The merges and splits that have been made.
    events: Vec<String>,
}

/// `STATUS_SEEDS=50 cargo test random_play` plays more.
#[tokio::test]
async fn every_status_and_count_equals_a_recomputation() {
    let seeds = std::env::var("STATUS_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let mut met = BTreeSet::new();
    for seed in 0..seeds {
        let mut play = Play::new(seed).await;
        let pool = play.server.pool().await;
        let mut steps = vec![format!("seed {seed}")];
        for _ in 0..120 {
            let step = play.step().await;
            met.insert(step.split(' ').next().unwrap().to_owned());
            steps.push(step);
            for state in assert_states_are_right(&pool, &steps).await {
                met.insert(if state.needs_look {
                    "doubted".to_owned()
                } else {
                    state.status
                });
            }
            assert_counts_equal_a_recount(&play.server).await;
        }
    }
    let wanted = "submit delete correct decide merge split undo regroup open resolved regressed ignored doubted";
    for word in wanted.split(' ') {
        assert!(met.contains(word), "the play never met {word}");
    }
}

impl Play {
    async fn new(seed: u64) -> Self {
        let server = Server::start().await;
        let mut reports = Vec::new();
        for project in ["shop", "till"] {
            reports.push(submit(&server, project, "", &nil_dereference("total")).await);
        }
        for name in ["first", "second"] {
            server
                .user(name, &[("shop", "triager"), ("till", "triager")])
                .await;
        }
        Self {
            sql: Sql::connect(&server.database_url).await,
            random: StdRng::seed_from_u64(seed),
            events: Vec::new(),
            server,
            reports,
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    /// A report, with its crash as it stands now.
    async fn pick_report(&mut self) -> Value {
        let path = report_path(self.reports.choose(&mut self.random).unwrap());
        self.server.get_json(&path).await
    }

    /// Says what it did, with the kind of step as the first word.
    async fn step(&mut self) -> String {
        match self.random.random_range(0..40) {
            0..6 if self.reports.len() > 2 => {
                let index = self.random.random_range(0..self.reports.len());
                let path = report_path(&self.reports.remove(index));
                assert_eq!(self.server.admin().delete(&path).await, 204);
                format!("delete {path}")
            }
            0..18 => self.submit().await,
            18..20 => {
                let (report, release) = (self.pick_report().await, self.pick(&RELEASES));
                set_release(&self.server, &report, release).await;
                format!("correct {} to {release:?}", report_path(&report))
            }
            20..30 => self.decide().await,
            30..39 => self.keeping_decisions(Self::rearrange).await,
            _ => self.keeping_decisions(Self::regroup).await,
        }
    }

    async fn submit(&mut self) -> String {
        let (project, release) = (self.pick(&["shop", "till"]), self.pick(&RELEASES));
        let module = format!("example.com/{project}");
        let traces = [
            nil_dereference("total"),
            nil_dereference("total").replace(":42", ":57"),
            nil_dereference_via("total", "retry"),
            index_fault("shipping"),
            library_fault(&module, "v1.0.1"),
            library_fault(&module, "v1.0.5"),
        ];
        let index = self.random.random_range(0..traces.len());
        let report = submit(&self.server, project, release, &traces[index]).await;
        let step = format!(
            "submit {project} {release:?} trace {index}: {}",
            report_path(&report)
        );
        self.reports.push(report);
        step
    }

    async fn decide(&mut self) -> String {
        let report = self.pick_report().await;
        let mut change = match self.random.random_range(0..10) {
            0..5 => json!({"status": "resolved", "fixed_in": [self.pick(&FIXES)]}),
            5..7 => json!({"status": self.pick(&["open", "ignored"])}),
            7 => json!({"assignee": self.pick(&["first", "second", ""])}),
            _ => {
                let versions = self.pick(&[json!(["v1.0.3"]), json!(["v1.0.7"]), json!([])]);
                json!({"dependency_fix": {"module": "example.org/zipper", "versions": versions}})
            }
        };
        change["project"] = report["project"].clone();
        let cluster = text(&report["crashes"][0]["cluster_id"]);
        decide(&self.server, cluster, change.clone()).await;
        let view = self
            .server
            .get_json(&format!("/api/v1/clusters/{cluster}"))
            .await;
        let mut projects = view["projects"].as_array().unwrap().iter();
        let state = projects.find(|it| it["name"] == report["project"]).unwrap();
        for field in ["status", "fixed_in"] {
            assert!(
                change[field].is_null() || state[field] == change[field],
                "{change} gave {state}"
            );
        }
        format!("decide {cluster} {change}")
    }

    /// Tries a merge, a split or an undo. Many cannot be done, and are refused.
    async fn rearrange(&mut self) -> String {
        let (one, other) = (self.pick_report().await, self.pick_report().await);
        let crash = &one["crashes"][0];
        let (kind, subject, body) = match self.random.random_range(0..3) {
            0 if !self.events.is_empty() => {
                let event = self.events.pop().unwrap();
                ("undo", format!("events/{event}"), json!({}))
            }
            1 => {
                let line = json!({"by": "line", "release": crash["release"], "line": 57});
                let site = self.pick(&[Value::Null, line]);
                (
                    "split",
                    format!("groups/{}", text(&crash["group_id"])),
                    json!({"site": site}),
                )
            }
            _ => {
                let project = self.pick(&[Value::Null, one["project"].clone()]);
                let body = json!({"into": other["crashes"][0]["cluster_id"], "project": project});
                (
                    "merge",
                    format!("clusters/{}", text(&crash["cluster_id"])),
                    body,
                )
            }
        };
        let path = format!("/api/v1/{subject}/{kind}");
        let answer = self.server.post_json(&path, &body).await;
        match answer.status().as_u16() {
            200 => {}
            404 | 409 | 422 => return format!("refused {path} {body}"),
            other => panic!("{path} {body} answered {other}"),
        }
        let answer: Value = answer.json().await.unwrap();
        if kind != "undo" {
            self.events.push(text(&answer["event_id"]).to_owned());
        }
        format!("{kind} {subject} {body} gave {answer}")
    }

    async fn regroup(&mut self) -> String {
        self.sql.execute(OLDER_RULES).await;
        let finished = run(self.server.command().arg("regroup")).await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
        format!("regroup {}", finished.stdout)
    }

    /// Checks that a step takes no decision from any group that outlasts it.
    async fn keeping_decisions(&mut self, step: impl AsyncFnOnce(&mut Self) -> String) -> String {
        self.sql
            .execute("CREATE TEMPORARY TABLE before AS TABLE group_decisions")
            .await;
        let step = step(self).await;
        let lost = "SELECT count(*) FROM (TABLE before EXCEPT TABLE group_decisions) AS lost
            JOIN groups ON id = group_id";
        assert_eq!(self.sql.number(lost).await, 0, "{step}");
        self.sql.execute("DROP TABLE before").await;
        step
    }
}
