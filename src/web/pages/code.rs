//! What the source says about a crash: its line, its release and its fix.

use askama::Template;
use askama::filters::Safe;

use super::layout::Layout;
use super::words::{CountWords, TextWords};
use crate::app::browse::cluster_list::{ClusterSummary, ProjectState};
use crate::app::source::view::SourceView;
use crate::model::Status;
use crate::model::code::{Excerpt, FixCandidate};
use crate::render::code::{self, Finding};
use crate::render::{Line, html};
use crate::source::links::Sources;

#[derive(Template)]
#[template(path = "parts/code.html")]
pub struct CodePanel<'a> {
    pub layout: &'a Layout,
    pub source: &'a SourceView,
    pub sources: &'a Sources,
    /// The crash's cluster, and the name of its project.
    pub share: Option<(&'a ClusterSummary, &'a str)>,
    /// Tells its form from those of the page's other crashes.
    pub number: usize,
}

/// A likely fix that the caller may accept.
struct Offer<'a> {
    cluster_id: &'a str,
    project: &'a str,
    /// Set for a fix in a dependency.
    module: Option<&'a str>,
    fixed_in: String,
}

impl CodePanel<'_> {
    fn findings(&self) -> Vec<Finding> {
        code::findings(&self.source.reading, &|it| self.sources.commit_url(it))
    }

    fn people(&self) -> Vec<(&'static str, Line)> {
        let own = self.source.reading.code.iter();
        (own.flat_map(|own| code::people(own, &|it| self.sources.commit_url(it)))).collect()
    }

    fn candidate(&self, fix: &FixCandidate) -> Line {
        code::candidate(fix, &|it| self.sources.commit_url(it))
    }

    fn offer(&self) -> Option<Offer<'_>> {
        let (cluster, project) = self.share?;
        let is_undecided = |it: &&ProjectState| it.may_triage && matches!(it.status, Status::Open);
        let state = cluster
            .projects
            .iter()
            .find(|it| it.name == project)
            .filter(is_undecided)?;
        let reading = &self.source.reading;
        let theirs = reading.dependency_code.as_ref();
        let (module, fixed_in) =
            match theirs.and_then(|it| Some((&it.module, it.likely_fixed_in()?))) {
                Some((module, version)) => (Some(module.as_str()), version.to_owned()),
                None => (
                    None,
                    reading.code.as_ref()?.likely_fix()?.fixed_in().join(", "),
                ),
            };
        Some(Offer {
            cluster_id: &cluster.id,
            project: &state.name,
            module,
            fixed_in,
        })
    }
}

#[derive(Template)]
#[template(path = "parts/source_lines.html")]
pub struct SourceLines<'a> {
    pub excerpt: &'a Excerpt,
}

fn markup(line: &Line) -> Safe<String> {
    Safe(html::line(line))
}

/// The class of one line of a unified diff.
fn change(line: &str) -> &'static str {
    match line.as_bytes() {
        [b'@', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => "muted",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "",
    }
}
