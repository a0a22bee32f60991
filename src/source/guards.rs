//! What protects a statement from a panic: a test of the failing value, a lock, a `sync.Once`.
//!
//! A commit is judged by the guards that a statement has after it and lacked before it. So code
//! that was only moved or renamed adds none, and a revert takes its guard away again.

use std::fmt;

use tree_sitter::Node;

use super::statement::{Statement, root_of};
use super::syntax::{children, descendants, rows, walk};
use crate::go::Class;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    NilCheck,
    /// A test of the error or `ok` that came with the value.
    ResultCheck,
    /// A test of a length, an index or a divisor.
    RangeCheck,
    /// The value is made before it is used.
    Creation,
    Lock,
    Once,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Guard {
    pub kind: Kind,
    pub value: String,
    /// The test's text.
    test: String,
}

impl fmt::Display for Guard {
    /// What a commit that adds it does, as the rest of a sentence that starts with "It".
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, test, .. } = self;
        match self.kind {
            Kind::NilCheck => write!(out, "checks `{value}` for nil"),
            Kind::ResultCheck => write!(out, "checks the `{test}` that comes with `{value}`"),
            Kind::RangeCheck => write!(out, "tests `{test}`"),
            Kind::Creation => write!(out, "makes `{value}` before it is used"),
            Kind::Lock => write!(out, "takes a lock, `{test}`"),
            Kind::Once => write!(out, "runs the statement only once, through `{test}`"),
        }
    }
}

/// The guards that suit a class of panic, for a statement that fails on one of `values`.
pub fn guards(statement: &Statement, values: &[String], class: Class) -> Vec<Guard> {
    use Class::*;
    let finder = Finder::new(statement);
    let mut found = Vec::new();
    for value in with_origins(statement, values) {
        found.extend(finder.result_check(&value));
        if !matches!(class, IndexOutOfRange | SliceBounds | DivideByZero) {
            found.extend(finder.nil_checks(&value));
        }
        if matches!(class, NilDereference | NilMapWrite) {
            found.extend(finder.creation(&value));
        } else if !matches!(class, InterfaceConversion | ConcurrentMap | DataRace) {
            found.extend(finder.range_checks(&value));
        }
    }
    if matches!(class, ConcurrentMap | DataRace) {
        found.clear();
    }
    if matches!(class, ConcurrentMap | DataRace | ChannelMisuse) {
        found.extend(finder.locks());
    }
    if matches!(class, ChannelMisuse | SyncMisuse | Custom) {
        found.extend(finder.once());
    }
    found
}

/// A guard of `after` of a kind that `before` has fewer of. Counting sees through a new name.
pub fn added(before: &[Guard], after: Vec<Guard>) -> Option<Guard> {
    let count = |guards: &[Guard], kind| guards.iter().filter(|it| it.kind == kind).count();
    let is_new = |guard: &&Guard| {
        count(&after, guard.kind) > count(before, guard.kind) && !before.contains(guard)
    };
    after.iter().find(is_new).cloned()
}

/// The values, and what each was copied or computed from just before.
fn with_origins(statement: &Statement, values: &[String]) -> Vec<String> {
    let mut all = values.to_vec();
    for value in values {
        let right = (statement.assignment_to(value)).and_then(|it| it.child_by_field_name("right"));
        if let Some([origin]) = right.map(children).as_deref()
            && origin.kind() != "call_expression"
        {
            let inner = match origin.kind() {
                "type_assertion_expression" => origin.child_by_field_name("operand"),
                _ => None,
            };
            all.push(statement.source(inner.unwrap_or(*origin)).to_owned());
        }
    }
    all.sort();
    all.dedup();
    all
}

/// A condition that bears on whether a statement runs.
struct Test<'a> {
    condition: Node<'a>,
    /// The block of an earlier `if`. `None` for a condition around the statement.
    consequence: Option<Node<'a>>,
}

struct Finder<'a> {
    statement: &'a Statement,
    tests: Vec<Test<'a>>,
}

impl<'a> Finder<'a> {
    fn new(statement: &'a Statement) -> Self {
        let mut around = statement.conditions();
        // The parts of a condition are listed with it.
        around.dedup_by(|inner, outer| outer.end_byte() >= inner.end_byte());
        let around = around.into_iter().map(|condition| Test {
            condition,
            consequence: None,
        });
        let branches = statement.preceding().into_iter().flat_map(|first| {
            std::iter::successors(Some(first), |it| it.child_by_field_name("alternative"))
        });
        let earlier = branches.filter_map(|branch| {
            Some(Test {
                condition: branch.child_by_field_name("condition")?,
                consequence: Some(branch.child_by_field_name("consequence")?),
            })
        });
        let tests = around.chain(earlier).collect();
        Self { statement, tests }
    }

    fn guard(&self, kind: Kind, value: &str, test: &str) -> Guard {
        let test = test.split_whitespace().collect::<Vec<_>>().join(" ");
        let value = value.to_owned();
        Guard { kind, value, test }
    }

    /// The tests that keep the statement from running, or that set `value` right.
    fn effective(&self, value: &str) -> impl Iterator<Item = &Test<'a>> {
        let statement = self.statement;
        let sets = move |node| statement.targets(node).contains(&value);
        let acts = move |block| statement.leaves(block) || descendants(block).any(sets);
        (self.tests.iter()).filter(move |test| test.consequence.is_none_or(acts))
    }

    fn nil_checks(&self, value: &str) -> Vec<Guard> {
        let function = &self.statement.function;
        let checks = |test: &&Test<'_>| {
            descendants(test.condition).any(|node| {
                let sides = ["left", "right"].map(|side| function.field(node, side));
                (sides == [value, "nil"] || sides == ["nil", value])
                    && (test.consequence.is_none() || function.field(node, "operator") == "==")
            })
        };
        let checking = self.effective(value).filter(checks);
        (checking.map(|_| self.guard(Kind::NilCheck, value, "nil"))).collect()
    }

    fn result_check(&self, value: &str) -> Option<Guard> {
        let statement = self.statement;
        let value = root_of(value);
        let assignment = statement.assignment_to(value)?;
        let targets = statement.targets(assignment);
        let outcome = *targets.last().filter(|it| **it != value && **it != "_")?;
        let reassigned = walk(statement.function.node(), |it| {
            rows(it).start < statement.row
        })
        .filter(|node| node.start_byte() > assignment.end_byte())
        .find(|node| statement.targets(*node).contains(&outcome));
        let span = assignment.end_byte()..reassigned.map_or(usize::MAX, |it| it.start_byte());
        let mut tests = self.effective(value);
        let is_checked = tests.any(|test| {
            span.contains(&test.condition.start_byte())
                && descendants(test.condition).any(|node| statement.source(node) == outcome)
        });
        is_checked.then(|| self.guard(Kind::ResultCheck, value, outcome))
    }

    fn range_checks(&self, value: &str) -> Vec<Guard> {
        let statement = self.statement;
        let is_about_value = |node: Node<'_>| {
            let is_part = |it: Node<'_>| {
                it.kind() == "selector_expression" || it.kind() == "index_expression"
            };
            statement.source(node) == value && !node.parent().is_some_and(is_part)
        };
        let is_loop = |test: &&Test<'_>| test.condition.kind() == "range_clause";
        (self.effective(value).filter(|test| !is_loop(test)))
            .filter(|test| descendants(test.condition).any(is_about_value))
            .map(|test| self.guard(Kind::RangeCheck, value, statement.source(test.condition)))
            .collect()
    }

    fn creation(&self, value: &str) -> Option<Guard> {
        let assignment = self.statement.assignment_to(value)?;
        let made = self.statement.function.field(assignment, "right");
        let makes = ["make(", "new(", "map["]
            .iter()
            .any(|it| made.starts_with(it))
            || made.starts_with('&') && made.ends_with('}');
        makes.then(|| self.guard(Kind::Creation, value, ""))
    }

    fn locks(&self) -> Option<Guard> {
        let statement = self.statement;
        let mut calls = (statement.preceding().into_iter())
            .filter(|it| it.kind() == "expression_statement")
            .filter_map(|it| it.named_child(0));
        let is_locking = |call: &Node<'_>| {
            ["Lock", "RLock", "Unlock", "RUnlock"].contains(&statement.callee_name(*call))
        };
        let last = calls.rfind(is_locking)?;
        (statement.callee_name(last).ends_with("Lock"))
            .then(|| self.guard(Kind::Lock, "", statement.source(last)))
    }

    fn once(&self) -> Option<Guard> {
        let statement = self.statement;
        let in_tests = self.effective("").flat_map(|it| descendants(it.condition));
        let call = statement.nodes().chain(in_tests).find(|node| {
            let name = statement.callee_name(*node);
            node.kind() == "call_expression"
                && (matches!(name, "Do" | "OnceFunc") || name.starts_with("CompareAndSwap"))
        })?;
        Some(self.guard(Kind::Once, "", statement.function.field(call, "function")))
    }
}
