//! What speaks for a commit as the fix, how much that weighs, and when it is enough to say so.

use super::guards::Guard;

/// A commit that changes more of the program's files, or more lines of a function, is not small.
const SMALL_FILES: usize = 3;
const SMALL_LINES: usize = 30;

#[derive(Default, Clone)]
pub struct Evidence {
    /// What the commit does to the innermost of the trace's functions that it changes.
    pub edit: Option<Edit>,
    /// Whether it changes one of the trace's files, or another file beside the failing one.
    pub is_in_traced_file: bool,
    pub is_in_package: bool,
    /// A name from the failing line that its changed lines have, outside the trace's functions.
    pub shared_name: Option<String>,
    /// A word for this kind of crash, in the subject or else in the body.
    pub subject_word: Option<String>,
    pub body_word: Option<String>,
    /// Whether the message names the failing function, and whether it quotes the file and line.
    pub names_function: bool,
    pub quotes_line: bool,
    pub speaks_of_fixing: bool,
    pub speaks_of_other_work: bool,
    /// How many of the program's source files it changes.
    pub files: usize,
    /// From the last revision that fits to this commit.
    pub days_later: f64,
    /// Whether it was reverted, or its guard is gone from the default branch.
    pub is_undone: bool,
}

#[derive(Default, Clone)]
pub struct Edit {
    /// 0 for the failing function, 1 for its caller, and so on.
    pub depth: usize,
    pub function: String,
    pub guard: Option<Guard>,
    pub effect: Effect,
    /// Rows from the statement to the nearest changed line.
    pub distance: usize,
    pub changed_lines: usize,
    /// How many commits changed the function before this one did.
    pub earlier_changes: usize,
}

/// What becomes of the statement itself.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    #[default]
    Kept,
    /// It is edited, or moved among its neighbours.
    Edited,
    /// It is edited so that what could fail is gone.
    Defused,
    Removed,
}

impl Evidence {
    /// For ranking only. The weights follow what labelled histories show: most fixes are small,
    /// come soon, and are the failing function's first change.
    pub fn weight(&self) -> f64 {
        let worth = |is_so: bool, weight: f64| if is_so { weight } else { 0.0 };
        let growing = |count: f64| count.max(0.0).ln_1p();
        let in_code = match &self.edit {
            Some(edit) => {
                let is_fault = edit.depth == 0;
                worth(is_fault, 3.0)
                    + 2.5
                    + worth(edit.guard.is_some(), if is_fault { 9.0 } else { 8.0 })
                    + worth(
                        edit.effect != Effect::Kept,
                        if is_fault { 2.5 } else { 0.5 },
                    )
                    + worth(edit.effect == Effect::Defused, 2.0)
                    + worth(edit.distance <= 10, 1.5)
                    - 0.4 * edit.depth as f64
                    - growing(edit.earlier_changes as f64)
            }
            None => {
                worth(self.is_in_traced_file, 1.0)
                    + worth(self.is_in_package, 1.0)
                    + worth(self.shared_name.is_some(), 3.0)
            }
        };
        let in_message = worth(self.subject_word.is_some(), 4.0)
            + worth(self.body_word.is_some(), 3.0)
            + worth(self.names_function, 3.0)
            + worth(self.quotes_line, 10.0)
            + worth(self.speaks_of_fixing, 1.5)
            - worth(self.speaks_of_other_work, 1.5);
        in_code + in_message
            - 1.2 * growing(self.files as f64 - 1.0)
            - 1.2 * growing(self.days_later / 30.0)
            - worth(self.is_undone, 8.0)
    }

    /// Whether to call this commit the likely fix. A wrong claim sends a reporter away with a
    /// live bug, so each way takes two independent signs.
    pub fn is_strong(&self) -> bool {
        let speaks_of_crash = self.subject_word.is_some() || self.body_word.is_some();
        let is_small = self.files <= SMALL_FILES;
        if self.is_undone {
            return false;
        }
        let Some(edit) = &self.edit else {
            return speaks_of_crash && is_small && (self.quotes_line || self.names_function);
        };
        let is_small = is_small && edit.changed_lines <= SMALL_LINES;
        let is_meant_as_fix =
            speaks_of_crash || self.speaks_of_fixing && !self.speaks_of_other_work;
        match (edit.depth, &edit.guard, edit.effect) {
            _ if self.quotes_line || speaks_of_crash && self.names_function => true,
            (0, Some(_), _) => is_small || is_meant_as_fix,
            (_, Some(_), _) => speaks_of_crash || is_small && !self.speaks_of_other_work,
            (0, None, Effect::Defused) => speaks_of_crash || is_small && is_meant_as_fix,
            (0, None, Effect::Edited | Effect::Removed) => {
                is_small && (speaks_of_crash || is_meant_as_fix && self.names_function)
            }
            (0, None, Effect::Kept) => {
                self.subject_word.is_some()
                    && is_small
                    && edit.distance <= 10
                    && edit.earlier_changes <= 1
            }
            _ => false,
        }
    }

    /// Whether anything ties the commit to this crash.
    pub fn is_relevant(&self) -> bool {
        let speaks_of_crash = self.subject_word.is_some() || self.body_word.is_some();
        let is_near = self.is_in_traced_file || self.is_in_package || self.names_function;
        self.edit.is_some()
            || self.quotes_line
            || speaks_of_crash && (is_near || self.shared_name.is_some())
            || self.shared_name.is_some() && !self.speaks_of_other_work
    }

    pub fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        if let Some(edit) = &self.edit {
            let place = match edit.depth {
                0 => format!("`{}`", edit.function),
                _ => format!("the caller `{}`", edit.function),
            };
            let line = if edit.depth == 0 {
                "failing line"
            } else {
                "call"
            };
            reasons.push(match (&edit.guard, edit.effect) {
                (Some(guard), _) => format!("It {guard}, in {place}."),
                (_, Effect::Defused) => {
                    format!("It replaces the expression that failed, in {place}.")
                }
                (_, Effect::Edited) => format!("It changes the {line} in {place}."),
                (_, Effect::Removed) => format!("It removes the {line} from {place}."),
                (_, Effect::Kept) => format!("It changes {place}."),
            });
            if edit.earlier_changes == 0 {
                reasons.push("It is that function's first change after the crash.".to_owned());
            }
        } else if let Some(name) = &self.shared_name {
            reasons.push(format!("It changes code that uses `{name}`."));
        } else if self.is_in_traced_file {
            reasons.push("It changes a file of the trace.".to_owned());
        } else if self.is_in_package {
            reasons.push("It changes the package that failed.".to_owned());
        }
        let word = self.subject_word.as_ref().or(self.body_word.as_ref());
        reasons.extend(word.map(|word| format!("Its message says `{word}`.")));
        let more = [
            (
                self.quotes_line,
                "Its message quotes the failing file and line.",
            ),
            (
                self.names_function,
                "Its message names the failing function.",
            ),
            (self.is_undone, "It was undone later."),
        ];
        reasons.extend(more.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        reasons
    }
}
