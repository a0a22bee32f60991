//! A cluster as Markdown, for whoever is to fix it.

use super::cluster_list::ProjectState;
use super::cluster_view::ClusterView;
use crate::go::import_path::readable;
use crate::render::{Document, Line, frames_as_text, markdown};

const MOST_PROJECTS: usize = 20;
const LONGEST_MESSAGE: usize = 2000;

pub fn as_markdown(view: &ClusterView, origin: &str) -> String {
    let (cluster, crash) = (&view.summary, &view.example.crash);
    let mut document = Document::default();
    let title = Line::new(cluster.class.title());
    document.heading(match &cluster.culprit_function {
        Some(function) => title.text(" in ").verbatim(&readable(function)),
        None => title,
    });
    let message = crash
        .message
        .as_ref()
        .map(|message| message.chars().take(LONGEST_MESSAGE).collect::<String>() + "\n\n");
    document.code(message.unwrap_or_default() + &frames_as_text(crash));
    let projects = cluster.projects.iter().take(MOST_PROJECTS).map(standing);
    let fixes = (view.dependency_fixes.iter()).map(|fix| {
        Line::new("Fixed in ")
            .verbatim(&fix.module)
            .text(" ")
            .verbatim(&fix.versions.join(", "))
    });
    document.list(projects.chain(fixes).collect());
    document.paragraph(Line::new(format!("{origin}/clusters/{}", cluster.id)));
    markdown::write(&document) + "\n"
}

fn standing(project: &ProjectState) -> Line {
    let times = match project.crash_count {
        1 => "once".to_owned(),
        count => format!("{count} times"),
    };
    let (first, last) = (
        project.first_seen.date_naive(),
        project.last_seen.date_naive(),
    );
    let line = (Line::default().verbatim(&project.name)).text(format!(
        ": {}, seen {times} from {first} to {last}",
        project.status
    ));
    match project.fixed_in.as_slice() {
        [] => line,
        versions => line.text(", fixed in ").verbatim(&versions.join(", ")),
    }
}
