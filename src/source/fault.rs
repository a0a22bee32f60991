//! The values that a line may have failed on, and where its callers got them.

use super::guards::{self, Guard};
use super::hazards::{Hazard, hazards, likeliest};
use super::judge::{Action, Claim};
use super::statement::{Statement, root_of};
use super::syntax::children;
use crate::crash::Crash;

/// A frame's line with what it may have failed on, or passed on to the frame that failed.
#[derive(Clone)]
pub struct Fault {
    pub statement: Statement,
    pub values: Vec<String>,
}

impl Fault {
    /// For the innermost frame whose source is known.
    pub fn innermost(statement: Statement, claim: &Claim, crash: &Crash) -> Self {
        let found = match claim.action {
            Action::Failing => hazards(&statement, crash),
            _ => calls(&statement, claim),
        };
        let mut values: Vec<_> = found.into_iter().flat_map(|it| it.values).collect();
        values.sort();
        values.dedup();
        Self { statement, values }
    }

    /// For the line that called this one: the same values, as that line names them.
    pub fn in_caller(&self, statement: Statement, claim: &Claim) -> Self {
        let (receiver, parameters) = self.statement.parameters();
        let mut values = Vec::new();
        for call in claim.calls(&statement) {
            let callee = call.child_by_field_name("function");
            let called_on = callee.and_then(|it| it.child_by_field_name("operand"));
            let arguments = call.child_by_field_name("arguments");
            let arguments = arguments.map(children).unwrap_or_default();
            let passed = (receiver.zip(called_on).into_iter())
                .chain(parameters.iter().copied().zip(arguments));
            for (name, argument) in passed {
                let argument = statement.source(argument).trim_start_matches('&');
                let from_it = self.values.iter().filter(|value| root_of(value) == name);
                values.extend(from_it.map(|value| value.replacen(name, argument, 1)));
            }
        }
        Self { statement, values }
    }

    pub fn guards(&self, crash: &Crash) -> Vec<Guard> {
        guards::guards(&self.statement, &self.values, crash.class)
    }
}

/// What to point a reader to on a frame's line: what can fail, or the call that led on.
pub fn marked(statement: &Statement, claim: &Claim, crash: &Crash, index: usize) -> Vec<Hazard> {
    let is_first_argument_zero = crash.frames[index].first_argument_zero == Some(true);
    match claim.action {
        Action::Failing => likeliest(statement, crash, is_first_argument_zero),
        _ => Some(calls(statement, claim))
            .filter(|calls| calls.len() == 1)
            .unwrap_or_default(),
    }
}

/// The calls that may have led on, each with its receiver and arguments.
fn calls(statement: &Statement, claim: &Claim) -> Vec<Hazard> {
    let hazard = |call: tree_sitter::Node<'_>| {
        let callee = call.child_by_field_name("function");
        let receiver = callee.and_then(|it| it.child_by_field_name("operand"));
        let receiver = receiver.filter(|it| !statement.is_package(*it));
        let arguments = call.child_by_field_name("arguments").map(children);
        let passed = receiver.into_iter().chain(arguments.into_iter().flatten());
        let passed = passed.filter(|it| !it.kind().ends_with("literal"));
        Hazard {
            range: call.byte_range(),
            values: passed.map(|it| statement.source(it).to_owned()).collect(),
            is_direct: true,
        }
    };
    claim.calls(statement).into_iter().map(hazard).collect()
}
