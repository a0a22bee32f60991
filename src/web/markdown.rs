//! A cluster as Markdown, for an issue or a chat. Users' text stands only inside code.

use crate::triage::cluster_view::ClusterView;

const MOST_FRAMES: usize = 30;
const MOST_PROJECTS: usize = 20;
const LONGEST_MESSAGE: usize = 2000;
const LONGEST_NAME: usize = 500;

pub fn of_cluster(view: &ClusterView, origin: &str) -> String {
    let (cluster, crash) = (&view.summary, &view.example.crash);
    let mut text = format!("### {}", cluster.class.title());
    if let Some(function) = &cluster.culprit_function {
        text += &format!(" in {}", span(function));
    }
    let mut trace: Vec<String> = Vec::new();
    if let Some(message) = &crash.message {
        trace.extend([
            message.chars().take(LONGEST_MESSAGE).collect(),
            String::new(),
        ]);
    }
    let name = |name: &Option<String>| -> String {
        let name = name.as_deref().unwrap_or("?");
        name.chars().take(LONGEST_NAME).collect()
    };
    let frames = crash.frames.iter().skip(crash.origin_index);
    for frame in frames.take(MOST_FRAMES) {
        let line = frame
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        trace.push(format!(
            "{}(...)\n\t{}{line}",
            name(&frame.function),
            name(&frame.file)
        ));
    }
    let trace = trace.join("\n");
    let fence = backticks_around(&trace, 3);
    text += &format!("\n\n{fence}\n{trace}\n{fence}\n\n");
    for project in cluster.projects.iter().take(MOST_PROJECTS) {
        text += &format!(
            "- {}: {}, seen {} from {} to {}",
            span(&project.name),
            project.status,
            match project.crash_count {
                1 => "once".to_owned(),
                count => format!("{count} times"),
            },
            project.first_seen.date_naive(),
            project.last_seen.date_naive(),
        );
        if !project.fixed_in.is_empty() {
            text += &format!(", fixed in {}", span(&project.fixed_in.join(", ")));
        }
        text.push('\n');
    }
    for fix in &view.dependency_fixes {
        let versions = span(&fix.versions.join(", "));
        text += &format!("- Fixed in {} {versions}\n", span(&fix.module));
    }
    text + &format!("\n{origin}/clusters/{}\n", cluster.id)
}

fn span(text: &str) -> String {
    let marks = backticks_around(text, 1);
    let padding = if marks.len() > 1 { " " } else { "" };
    let text = text.replace(['\n', '\r'], " ");
    format!("{marks}{padding}{text}{padding}{marks}")
}

/// A run of backticks that nothing in `text` can close.
fn backticks_around(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}
