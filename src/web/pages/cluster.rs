//! One cluster, and two stacks side by side.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{Days, Utc};
use serde::Deserialize;

use super::charts::{Chart, Series};
use super::code::CodePanel;
use super::layout::Layout;
use super::respond::render;
use super::spread::Spread;
use super::stack::Stack;
use super::words::{CountWords, TextWords, TimeWords};
use crate::app::browse::cluster_list::{ClusterSummary, ProjectState};
use crate::app::browse::cluster_view::{ClusterView, VersionCount};
use crate::app::browse::side_by_side::{Side, SideBySide};
use crate::app::browse::{self, brief};
use crate::app::issues::links::ClusterIssues;
use crate::app::{Caller, Result, issues};
use crate::crash::Frame;
use crate::grouping::{AlignedRow, Likeness};
use crate::model::{EventKind, Site, Status, id_in_address};
use crate::web::site::Client;
use crate::web::state::WebApp;

const MOST_FRAMES: usize = 300;
const FEWEST_BARS: u64 = 30;
const MOST_BARS: u64 = 90;

#[derive(Deserialize)]
pub struct Shown {
    variant: Option<String>,
}

#[derive(Template)]
#[template(path = "cluster.html")]
struct ClusterPage<'a> {
    layout: Layout,
    view: &'a ClusterView,
    cluster: &'a ClusterSummary,
    /// The projects in which the caller may triage it.
    own: Vec<&'a ProjectState>,
    /// For each of those, whom it can be assigned to.
    assignees: Vec<(String, Vec<String>)>,
    issues: ClusterIssues,
    markdown: String,
}

impl ClusterPage<'_> {
    fn stack(&self) -> Stack<'_> {
        let example = &self.view.example;
        Stack::of_crash(
            &example.crash,
            &example.source.reading,
            &example.sources,
            MOST_FRAMES,
        )
    }

    fn code(&self) -> CodePanel<'_> {
        let example = &self.view.example;
        CodePanel {
            layout: &self.layout,
            source: &example.source,
            sources: &example.sources,
            share: Some((self.cluster, &example.project)),
            number: 1,
        }
    }

    fn other_access(&self) -> Stack<'_> {
        let example = &self.view.example;
        Stack::plain(
            &example.crash.other_access,
            None,
            &example.sources,
            MOST_FRAMES,
        )
    }

    /// From its first crash to today.
    fn timeline(&self) -> Chart {
        let today = Utc::now().date_naive();
        let age = (today - self.cluster.first_seen.date_naive()).num_days();
        let days = (age.max(0).unsigned_abs() + 1).max(FEWEST_BARS);
        let days_per_bar = days.div_ceil(MOST_BARS);
        let bars = days.div_ceil(days_per_bar);
        let first_day = today - Days::new(bars * days_per_bar - 1);
        let mut counts = vec![0; bars as usize];
        for day in &self.view.timeline {
            let bar = (day.day - first_day).num_days().max(0).unsigned_abs() / days_per_bar;
            counts[bar.min(bars - 1) as usize] += day.occurrence_count;
        }
        let series = Series {
            name: "Occurrences".to_owned(),
            link: None,
            counts,
        };
        Chart::new(first_day, days_per_bar, vec![series]).of_occurrences()
    }

    fn spread(&self) -> Spread<'_> {
        Spread(self.view)
    }

    /// Each kind of version that is known, and whether to say what each is a version of.
    fn versions(&self) -> Vec<(&str, &[VersionCount], bool)> {
        let view = self.view;
        let mut kinds = vec![
            (
                "Releases",
                &view.releases[..],
                self.cluster.projects.len() > 1,
            ),
            ("Module versions", &view.module_versions, true),
            ("Go versions", &view.go_versions, false),
        ];
        kinds.retain(|(_, versions, _)| !versions.is_empty());
        kinds
    }

    fn is_ignored_for_good(&self) -> bool {
        let projects = &self.view.summary.projects;
        self.is_everywhere(&Status::Ignored) && projects.iter().all(|it| it.ignored_until.is_none())
    }

    fn is_everywhere(&self, status: &Status) -> bool {
        (self.own.iter()).all(|project| project.status == *status && !project.needs_look)
    }

    /// The people who can be assigned in all the caller's projects at once.
    fn common_assignees(&self) -> Vec<&String> {
        let first = self
            .assignees
            .first()
            .into_iter()
            .flat_map(|(_, names)| names);
        first
            .filter(|name| self.assignees.iter().all(|(_, names)| names.contains(name)))
            .collect()
    }

    /// Empty, which is no option's value, where the projects differ.
    fn present_assignment(&self) -> String {
        let mut names = self.own.iter().map(|project| project.assignee.as_deref());
        let first = names.next().flatten();
        if names.all(|name| name == first) {
            self.assignment("", first.unwrap_or_default())
        } else {
            String::new()
        }
    }

    fn default_whose(&self) -> String {
        (self.blamed_module()).map_or_else(String::new, |module| format!("module:{module}"))
    }

    /// The value of the form's `assignment`.
    fn assignment(&self, project: &str, user: &str) -> String {
        crate::store::to_json(&[project, user])
    }

    /// The dependency that the culprit is in.
    fn blamed_module(&self) -> Option<&str> {
        self.cluster
            .culprit_module
            .as_deref()
            .filter(|_| self.cluster.culprit_in_dependency)
    }
}

/// In percent of the commonest version.
fn share(version: &VersionCount, all: &[VersionCount]) -> i64 {
    let most = all.iter().map(|it| it.occurrence_count).fold(1, i64::max);
    (version.occurrence_count * 100 / most).max(3)
}

pub fn site_phrase(site: &Site) -> String {
    match site {
        Site::Line {
            release: Some(release),
            line,
        } => format!("line {line} in {release}"),
        Site::Line { line, .. } => format!("line {line}, release unknown"),
        Site::SecondBug { line, .. } => format!("a second bug, first seen at line {line}"),
        Site::Caller { caller } => format!("called by {}", caller.split_path().1.clip(200)),
        Site::EarlierFingerprint { .. } => "placed under earlier rules".to_owned(),
    }
}

pub async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
    Query(shown): Query<Shown>,
) -> Result<Response> {
    let view = browse::cluster(&app, &caller, &id, shown.variant.as_deref());
    let view = view.await?;
    let cluster = &view.summary;
    if cluster.id != id {
        // Not permanent, since a merge can be undone.
        return Ok(Redirect::to(&format!("/clusters/{}", cluster.id)).into_response());
    }
    render(&ClusterPage {
        issues: issues::issues_of_cluster(&app, &caller, &id).await?,
        layout: Layout::new(&caller).within("clusters"),
        own: cluster.projects.iter().filter(|it| it.may_triage).collect(),
        assignees: browse::assignees(&app, &caller, cluster).await?,
        markdown: brief::as_markdown(&view, &client.origin),
        view: &view,
        cluster,
    })
}

#[derive(Deserialize)]
pub struct Pair {
    left: String,
    right: String,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct ComparePage {
    layout: Layout,
    pair: SideBySide,
}

impl ComparePage {
    fn sides(&self) -> [&Side; 2] {
        [&self.pair.left, &self.pair.right]
    }

    /// Each side's frame, and whether it is the culprit.
    fn cells(&self, row: &AlignedRow) -> [Option<(&Frame, bool)>; 2] {
        [(&self.pair.left, row.left), (&self.pair.right, row.right)].map(|(side, place)| {
            Some((
                side.crash.frames.get(place?)?,
                place == side.crash.culprit_index,
            ))
        })
    }

    fn kind(&self, row: &AlignedRow) -> &'static str {
        row.kind.into()
    }

    fn verdict(&self) -> (&'static str, &'static str) {
        match self.pair.comparison.likeness {
            Likeness::Same => ("known", "The same bug"),
            Likeness::Related => ("similar", "Related"),
            Likeness::Unrelated => ("insufficient", "Not alike"),
        }
    }
}

pub async fn compare(
    State(app): State<WebApp>,
    caller: Caller,
    Query(pair): Query<Pair>,
) -> Result<Response> {
    render(&ComparePage {
        layout: Layout::new(&caller).within("clusters"),
        pair: (browse::compare(
            &app,
            &caller,
            id_in_address(&pair.left),
            id_in_address(&pair.right),
        ))
        .await?,
    })
}
