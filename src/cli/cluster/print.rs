//! The readable output.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::outcome::{Cluster, Group, Outcome};
use crate::cli::terminal::{BOLD, DIM};
use crate::go::import_path::readable;

const FILES_SHOWN: usize = 5;
const LINE_LETTERS: usize = 300;

pub fn outcome(out: &mut impl Write, outcome: &Outcome) -> io::Result<()> {
    let files = counted(outcome.files as u64, "file", "files");
    if outcome.clusters.is_empty() && outcome.unplaced.is_empty() {
        return writeln!(out, "No Go crash in {files}.");
    }
    for one in &outcome.clusters {
        cluster(out, one)?;
    }
    for group in &outcome.unplaced {
        writeln!(
            out,
            "{BOLD}Too little evidence to place: {}{BOLD:#}",
            group.class.title()
        )?;
        message(out, group)?;
        sightings(out, group)?;
        related(out, std::slice::from_ref(group))?;
        writeln!(out)?;
    }
    writeln!(
        out,
        "{} in {files}.",
        counted(outcome.clusters.len() as u64, "cluster", "clusters")
    )
}

fn cluster(out: &mut impl Write, cluster: &Cluster) -> io::Result<()> {
    let first = &cluster.groups[0];
    let function = first
        .culprit
        .as_ref()
        .and_then(|culprit| culprit.function.as_deref());
    let place = function
        .map(|function| format!(" in {}", plain(&readable(function))))
        .unwrap_or_default();
    let crashes = counted(cluster.count, "crash", "crashes");
    writeln!(
        out,
        "{BOLD}#{} {}{place}{BOLD:#} ({crashes})",
        cluster.id,
        first.class.title()
    )?;
    message(out, first)?;
    let faults = || {
        cluster
            .groups
            .iter()
            .filter_map(|group| group.library.as_ref())
    };
    if let Some(fault) = faults().next() {
        let versions: BTreeSet<_> = faults()
            .filter_map(|fault| fault.version.as_deref())
            .collect();
        let versions = Vec::from_iter(versions).join(", ");
        let library = format!("{} {versions}", fault.module);
        writeln!(
            out,
            "  A bug in the library {}: {}.",
            plain(library.trim_end()),
            fault.reason
        )?;
    }
    for group in &cluster.groups {
        sightings(out, group)?;
        if !group.reasons.is_empty() {
            writeln!(out, "      {DIM}{}{DIM:#}", sentences(&group.reasons))?;
        }
    }
    related(out, &cluster.groups)?;
    writeln!(out)
}

fn message(out: &mut impl Write, group: &Group) -> io::Result<()> {
    match group
        .message
        .as_deref()
        .and_then(|message| message.lines().next())
    {
        Some(line) => writeln!(out, "  {}", plain(line)),
        None => Ok(()),
    }
}

fn sightings(out: &mut impl Write, group: &Group) -> io::Result<()> {
    for crash in group.crashes.iter().take(FILES_SHOWN) {
        let line = crash
            .line
            .map(|line| format!(":{line}"))
            .unwrap_or_default();
        let copies = if crash.copies > 1 {
            format!(", {} times", crash.copies)
        } else {
            String::new()
        };
        writeln!(
            out,
            "    {}{line} {DIM}({}{copies}){DIM:#}",
            plain(&crash.file),
            plain(&group.project)
        )?;
    }
    match group.crashes.len().saturating_sub(FILES_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "    and {more} more"),
    }
}

fn related(out: &mut impl Write, groups: &[Group]) -> io::Result<()> {
    let mut shown = BTreeSet::new();
    for other in groups.iter().flat_map(|group| &group.related) {
        if shown.insert(other.cluster_id) {
            writeln!(
                out,
                "  Related to #{}: {DIM}{}{DIM:#}",
                other.cluster_id,
                sentences(&other.reasons)
            )?;
        }
    }
    Ok(())
}

fn sentences(reasons: &[String]) -> String {
    reasons
        .iter()
        .map(|reason| plain(reason))
        .collect::<Vec<_>>()
        .join(" ")
}

fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Text from a file, cut to a line's length, that cannot steer the terminal.
pub fn plain(text: &str) -> String {
    let harmless = |letter: char| if letter.is_control() { ' ' } else { letter };
    let mut letters = text.chars().map(harmless);
    let mut line: String = letters.by_ref().take(LINE_LETTERS).collect();
    line.extend(letters.next().map(|_| '…'));
    line
}
