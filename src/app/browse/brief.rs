//! A cluster as Markdown, for whoever is to fix it.

use super::cluster_list::ProjectState;
use super::cluster_view::{ClusterView, Example};
use crate::go::import_path::readable;
use crate::render::{Document, Line, code, frames_as_text, markdown};

const MOST_PROJECTS: usize = 20;
const MOST_RELEASES: usize = 20;
/// The failing line and its nearest callers.
const MOST_EXCERPTS: usize = 6;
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
    let explanation = &view.explanation;
    document.paragraph(
        Line::with_code(&explanation.meaning)
            .text(" ")
            .then(Line::with_code(&explanation.look_for)),
    );
    add_source(&mut document, &view.example);
    document.heading(Line::new("Where it was seen"));
    let projects = cluster.projects.iter().take(MOST_PROJECTS).map(standing);
    let fixes = (view.dependency_fixes.iter()).map(|fix| {
        Line::new("Fixed in ")
            .verbatim(&fix.module)
            .text(" ")
            .verbatim(&fix.versions.join(", "))
    });
    let releases = view
        .releases
        .iter()
        .take(MOST_RELEASES)
        .map(|it| Line::default().code(&it.version));
    let releases = (!view.releases.is_empty()).then(|| Line::new("Releases: ").series(releases));
    document.list(projects.chain(releases).chain(fixes).collect());
    document.paragraph(Line::new(format!("{origin}/clusters/{}", cluster.id)));
    markdown::write(&document) + "\n"
}

/// The failing code and its callers, what became of it, and whom to ask.
fn add_source(document: &mut Document, example: &Example) {
    let reading = &example.source.reading;
    let url = &|commit: &str| example.sources.commit_url(commit);
    let findings = code::findings(reading, url);
    if findings.is_empty() && reading.failing_excerpt().is_none() {
        return;
    }
    document.heading(Line::new("Source"));
    let people = reading.code.iter().flat_map(|own| code::people(own, url));
    let people = people.map(|(label, line)| Line::new(format!("{label}: ")).then(line));
    let facts = Vec::from_iter(findings.into_iter().map(|it| it.line).chain(people));
    if !facts.is_empty() {
        document.list(facts);
    }
    for excerpt in reading.excerpts().take(MOST_EXCERPTS) {
        let frame = example
            .crash
            .frames
            .get(excerpt.frame)
            .or(example.crash.created_by.as_ref());
        let function = frame.and_then(|it| it.function.as_deref()).map(readable);
        let place = Line::default().verbatim(&format!("{}:{}", excerpt.file, excerpt.line));
        document.paragraph(place.code_after(", in ", function.as_deref()));
        document.code(code::excerpt_as_text(excerpt));
    }
    if let Some(theirs) = reading
        .dependency_code
        .as_ref()
        .filter(|it| !it.diff.is_empty())
    {
        document.heading(Line::new("The change in ").code(&theirs.module));
        document.paragraphs(theirs.reasons.iter().map(|it| Line::with_code(it)));
        document.code(theirs.diff.clone());
    }
    for (fix, number) in reading
        .code
        .iter()
        .flat_map(|own| &own.fix.candidates)
        .zip(1..)
    {
        document.heading(Line::new(format!("Candidate {number} for the fix")));
        document.paragraph(code::candidate(fix, url));
        document.list(fix.reasons.iter().map(|it| Line::with_code(it)).collect());
        if !fix.diff.is_empty() {
            document.code(fix.diff.clone());
        }
    }
}

fn standing(project: &ProjectState) -> Line {
    let times = match project.occurrence_count {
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
