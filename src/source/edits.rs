//! What one change does to a line of the trace.

use super::diff::{changed_lines, follow, hunks, squeezed};
use super::evidence::{Edit, Effect};
use super::fault::Fault;
use super::guards::{self, Guard};
use super::hazards::hazards;
use super::judge::{Action, Claim};
use super::statement::Statement;
use super::syntax::Function;
use crate::crash::Crash;

/// A line of the trace, as it was in the revision that crashed.
pub struct TracedLine<'a> {
    pub crash: &'a Crash,
    pub claim: &'a Claim,
    pub fault: Fault,
    /// 0 for the failing line, 1 for its caller, and so on.
    pub depth: usize,
}

impl TracedLine<'_> {
    /// The line in another version of its function, where its values may have other names.
    fn in_version(&self, function: &Function) -> Option<Fault> {
        let statement = follow(&self.fault.statement, function)?;
        Some(self.fault_at(statement))
    }

    fn fault_at(&self, statement: Statement) -> Fault {
        let mut fault = match self.depth {
            0 => Fault::innermost(statement, self.claim, self.crash),
            _ => Fault {
                statement,
                values: Vec::new(),
            },
        };
        if fault.values.is_empty() {
            fault.values.clone_from(&self.fault.values);
        }
        fault
    }

    /// A guard that the line has in this version of its function, and lacked when it crashed.
    pub fn guard_in(&self, function: &Function) -> Option<Guard> {
        let guards = self.guards_for(&self.fault, &self.in_version(function)?);
        guards::added(&self.fault.guards(self.crash), guards)
    }

    /// The guards of a later line on the values of an earlier one, under their new names if they
    /// were renamed. A value that the later line newly uses did not fail.
    fn guards_for(&self, earlier: &Fault, later: &Fault) -> Vec<Guard> {
        let is_renamed = earlier.values.len() == later.values.len()
            && (earlier.values.iter()).any(|value| !later.statement.text().contains(value));
        let values = if is_renamed {
            &later.values
        } else {
            &earlier.values
        };
        guards::guards(&later.statement, values, self.crash.class)
    }

    /// Whether this version of the function still has the line as it crashed, with no new guard.
    pub fn is_intact_in(&self, function: &Function) -> bool {
        let is_same =
            |it: Fault| squeezed(it.statement.text()) == squeezed(self.fault.statement.text());
        self.in_version(function).is_some_and(is_same) && self.guard_in(function).is_none()
    }

    /// `None` if `before` could no longer crash so: the line is gone, or has a guard already.
    pub fn edit(&self, before: &Function, after: Option<&Function>) -> Option<Edit> {
        let old = self.in_version(before)?;
        if self.guard_in(before).is_some() || self.is_defused(&self.fault, &old) {
            return None;
        }
        let after_text = after.map_or("", |it| &it.text);
        let new = after.and_then(|after| follow(&old.statement, after));
        let new = new.map(|statement| self.fault_at(statement));
        let (row, hunks) = (old.statement.row, hunks(&before.text, after_text));
        let is_touched = hunks.iter().any(|hunk| hunk.before.contains(&row));
        let distances = (hunks.iter().map(|hunk| &hunk.before)).map(|rows| {
            rows.start
                .saturating_sub(row)
                .max(row.saturating_sub(rows.end))
        });
        Some(Edit {
            depth: self.depth,
            function: before.title(),
            guard: (new.as_ref())
                .and_then(|new| guards::added(&old.guards(self.crash), self.guards_for(&old, new))),
            effect: match &new {
                None => Effect::Removed,
                Some(new) if self.is_defused(&old, new) => Effect::Defused,
                Some(_) if is_touched => Effect::Edited,
                Some(_) => Effect::Kept,
            },
            distance: distances.min().unwrap_or(usize::MAX),
            changed_lines: changed_lines(&before.text, after_text)
                .iter()
                .map(Vec::len)
                .sum(),
            earlier_changes: 0,
        })
    }

    /// Whether a line that could fail by itself no longer can.
    fn is_defused(&self, old: &Fault, new: &Fault) -> bool {
        let can_fail = |it: &Fault| {
            hazards(&it.statement, self.crash)
                .iter()
                .any(|it| it.is_direct)
        };
        matches!(self.claim.action, Action::Failing) && can_fail(old) && !can_fail(new)
    }
}
