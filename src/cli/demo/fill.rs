//! Fills an instance with generated crashes and some triage, as its users would.

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{TimeDelta, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::generator::{Fleet, GeneratedCrash};
use super::shop;
use crate::app::browse::report_view::Depth;
use crate::app::ingest::intake::Upload;
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::new_report::Details;
use crate::app::ingest::submit::Submission;
use crate::app::projects::settings::ProjectChange;
use crate::app::triage::status::{NewDependencyFix, StateChange};
use crate::app::{App, Caller, Result, browse, ingest, projects, triage};
use crate::model::{Labels, Status};

const CRASHES_PER_BUG: usize = 40;
const FEWEST_BUGS: usize = 16;
const BUGS_PER_PROJECT: usize = 500;
const AT_ONCE: usize = 32;
const NOT_A_CRASH: &str =
    "Error: json: cannot unmarshal bool into Go struct field Config.replicas of type int\n";

struct Demo<'a> {
    app: &'a App,
    caller: Caller,
    fleet: Fleet,
}

/// Submits `count` crashes, and calls `on_crash` after each. `repository` is the shop's.
pub async fn fill(
    app: &App,
    repository: Option<&Path>,
    count: usize,
    on_crash: impl Fn(),
) -> Result<()> {
    let bugs = (count / CRASHES_PER_BUG).max(FEWEST_BUGS);
    let demo = Demo {
        app,
        caller: Caller::operator("demo"),
        fleet: Fleet {
            seed: 7,
            projects: 6 + bugs / BUGS_PER_PROJECT,
            bugs,
            days: 45,
        },
    };
    let mut clusters = BTreeMap::new();
    let crashes = stream::iter(demo.fleet.crashes().take(count));
    let mut submitted = crashes.map(|crash| demo.submit(crash)).buffered(AT_ONCE);
    while let Some((bug, cluster)) = submitted.try_next().await? {
        clusters.extend(cluster.map(|cluster| (bug, cluster)));
        on_crash();
    }
    drop(submitted);
    demo.triage_some(&clusters).await?;
    demo.open_shop(repository).await
}

impl Demo<'_> {
    async fn open_shop(&self, repository: Option<&Path>) -> Result<()> {
        let project = projects::create_project(self.app, &self.caller, shop::PROJECT).await?;
        let change = ProjectChange {
            git_url: repository.map(|folder| folder.to_string_lossy().into_owned()),
            ..ProjectChange::default()
        };
        projects::change_project(self.app, &self.caller, &project.id, change).await?;
        for crash in shop::crashes() {
            self.submit(crash).await?;
        }
        Ok(())
    }

    /// Gives the crash's bug and its cluster.
    async fn submit(&self, crash: GeneratedCrash) -> Result<(usize, Option<String>)> {
        let age = TimeDelta::seconds((crash.age_in_days * 86_400.0) as i64);
        let spread = age.num_seconds();
        let labels = Labels {
            environment: Some(
                if spread % 5 == 0 {
                    "staging"
                } else {
                    "production"
                }
                .into(),
            ),
            host: Some(format!("web-{}", 1 + spread % 3)),
            ..Labels::default()
        };
        let submission = Submission {
            project: crash.project,
            details: Details {
                release: Some(crash.release),
                labels,
                occurred_at: Some(Utc::now() - age),
                ..Details::default()
            },
            upload: Upload {
                bytes: crash.text.into_bytes(),
                reservation: Reservation::default(),
            },
        };
        let report = ingest::submit(self.app, &self.caller, submission, Depth::Minimal);
        let first = report.await?.crashes.into_iter().next();
        Ok((crash.bug, first.and_then(|it| it.matched.cluster_id)))
    }

    /// Leaves a cluster in each state. The bugs are chosen by their place in the fleet's skew.
    async fn triage_some(&self, clusters: &BTreeMap<usize, String>) -> Result<()> {
        let rng = &mut SmallRng::seed_from_u64(self.fleet.seed);
        let mut today = |bug| self.fleet.crash(bug, Some(0.0), rng);
        for (&bug, cluster) in clusters {
            let mut change = StateChange::default();
            let resolved = |version: &str| StateChange {
                status: Some(Status::Resolved),
                fixed_in: vec![version.to_owned()],
                ..StateChange::default()
            };
            let has_faded = bug % 7 == 4;
            match bug {
                0 => change.note = Some("Only seen when the request has no body.".into()),
                1 => {
                    let view = browse::cluster(self.app, &self.caller, cluster, None).await?;
                    change.dependency_fix = view.summary.culprit_module.map(|module| {
                        let versions = vec!["v1.4.0".to_owned()];
                        NewDependencyFix { module, versions }
                    });
                }
                12 => change.status = Some(Status::Ignored),
                _ if has_faded => change = resolved("v1.4.1"),
                _ => continue,
            }
            let cluster = std::slice::from_ref(cluster);
            (triage::change_states(self.app, &self.caller, cluster, &change)).await?;
            let release = match bug {
                4 | 18 => "v1.5.0",
                11 => "",
                _ => continue,
            };
            let release = release.to_owned();
            self.submit(GeneratedCrash {
                release,
                ..today(bug)
            })
            .await?;
        }
        // The largest bug's function failing in another way, which makes a related cluster.
        let mut sibling = today(0);
        let message = ..sibling.text.find("\n\n").unwrap_or(0);
        (sibling.text).replace_range(message, "panic: runtime error: integer divide by zero");
        self.submit(sibling).await?;
        let text = NOT_A_CRASH.to_owned();
        self.submit(GeneratedCrash { text, ..today(0) }).await?;
        Ok(())
    }
}
