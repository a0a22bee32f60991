//! People's notes on a cluster.

use super::decider::Decider;
use crate::app::{App, Caller, Error, Result};
use crate::formats::redact::redact_in_place_with;
use crate::model::{Action, EventKind, Share};
use crate::store::triage::events;
use crate::store::{Locked, projects};

const LONGEST_NOTE: usize = 10_000;

pub(super) async fn add_note(
    app: &App,
    db: &mut Locked,
    author: &Decider<'_>,
    share: Share,
    note: &str,
) -> Result<()> {
    let mut note = note.trim().replace("\r\n", "\n");
    if !(1..=LONGEST_NOTE).contains(&note.chars().count()) {
        return Err(Error::invalid(format!(
            "A note has 1 to {LONGEST_NOTE} characters."
        )));
    }
    let project = projects::by_id(db, share.project_id)
        .await?
        .ok_or(Error::NotFound("project"))?;
    redact_in_place_with(&mut note, &*app.intake.patterns.of(&project)?);
    Ok(author.record(db, share, EventKind::Note, &note).await?)
}

/// A triager deletes their own notes, and an owner anyone's.
pub async fn delete_note(app: &App, caller: &Caller, id: &str) -> Result<()> {
    caller.require_scope(Action::Triage)?;
    let mut db = app.lock.begin().await?;
    let note = events::by_public_id(&mut db, id, &caller.visible())
        .await?
        .pop();
    let note = note
        .filter(|event| event.kind == EventKind::Note)
        .ok_or(Error::NotFound("note"))?;
    let action = right_to_delete(caller, &note.actor);
    caller.require(action, note.project_id)?;
    events::delete_note(&mut db, &note, &caller.projects_for(action)).await?;
    db.commit().await?;
    Ok(())
}

pub fn right_to_delete(caller: &Caller, author: &str) -> Action {
    if caller.name() == author {
        Action::Triage
    } else {
        Action::Manage
    }
}
