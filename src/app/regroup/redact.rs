//! Applies today's redaction, and each project's patterns, to what is stored.

use std::collections::HashMap;

use crate::app::access::secrets::hash_secret;
use crate::app::ingest::occurrences::redacted_label;
use crate::app::{App, Result};
use crate::formats::redact::{Patterns, Removal, redact_in_place_with};
use crate::formats::sentry;
use crate::model::labels::PROCESS;
use crate::model::{ProjectSet, Tally};
use crate::store::ingest::reports::Report;
use crate::store::regroup::short_texts::{self, ShortTextId};
use crate::store::{Db, from_json, projects, to_json};

const ROWS_AT_A_TIME: i64 = 500;

/// True if anything was removed. Removals from the text add to those that the report lists.
pub fn redact_report(
    report: &mut Report,
    text: Option<&mut String>,
    patterns: &Patterns,
) -> sqlx::Result<bool> {
    let mut has_changed = false;
    for detail in [&mut report.title, &mut report.source_url]
        .into_iter()
        .flatten()
    {
        has_changed |= !redact_in_place_with(detail, patterns).is_empty();
    }
    let Some(text) = text else {
        return Ok(has_changed);
    };
    let removed = sentry::redact_stored(text, patterns)
        .unwrap_or_else(|| redact_in_place_with(text, patterns));
    if removed.is_empty() {
        return Ok(has_changed);
    }
    let mut all: Vec<Removal> = from_json(&report.redactions)?;
    for removal in removed {
        match all.iter_mut().find(|earlier| earlier.kind == removal.kind) {
            Some(earlier) => earlier.count += removal.count,
            None => all.push(removal),
        }
    }
    report.redactions = to_json(&all);
    // A retry under the report's idempotency key is redacted like this too.
    if let Some(hash) = &mut report.text_hash {
        *hash = hash_secret(text).to_vec();
    }
    Ok(true)
}

/// True if any of its labels changed.
pub fn redact_tally(tally: &mut Tally, patterns: &Patterns) -> bool {
    let mut has_changed = false;
    for (key, value, _) in tally.clone().each_facet() {
        let redacted = redacted_label(key, value, patterns);
        if redacted != value && key != PROCESS && value != Tally::OTHER {
            tally.rename(key, value, &redacted);
            has_changed = true;
        }
    }
    has_changed
}

/// Redacts people's notes and issues' titles, and gives how many changed, or would.
pub async fn redact_notes_and_titles(app: &App, db: &mut Db, is_dry: bool) -> Result<u64> {
    let owners = projects::list(db, &ProjectSet::ALL).await?;
    let owners: HashMap<_, _> = owners
        .into_iter()
        .map(|project| (project.id, project))
        .collect();
    let (mut changed, mut after) = (0, ShortTextId::default());
    loop {
        let some = short_texts::after(db, after, ROWS_AT_A_TIME).await?;
        if some.is_empty() {
            return Ok(changed);
        }
        for stored in some {
            after = stored.id;
            let Some(project) = owners.get(&stored.project_id) else {
                continue;
            };
            let mut text = stored.text.clone();
            if !redact_in_place_with(&mut text, &*app.intake.patterns.of(project)?).is_empty() {
                changed += 1;
                if !is_dry {
                    short_texts::replace(db, &stored, &text).await?;
                }
            }
        }
    }
}
