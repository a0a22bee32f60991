//! Whether one frame fits one version of its file.

use tree_sitter::Node;

use super::hazards::{has_own_expression, hazards};
use super::statement::Statement;
use super::syntax::{Declaration, Syntax, rows, walk};
use crate::crash::outline::is_generated;
use crate::crash::{Crash, Frame, Role};
use crate::go::name::Name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It could be so, but only by a deferred call, a function value or the like.
    Doubtful,
    Sure,
}

/// What a frame says about its line.
#[derive(Clone)]
pub struct Claim {
    pub line: u32,
    /// `None` in a layout without names.
    pub name: Option<Name>,
    pub action: Action,
}

/// What the line was doing.
#[derive(Clone)]
pub enum Action {
    /// It raised the panic itself.
    Failing,
    /// It called this function, if that has a name.
    Calling(Option<Name>),
    StartingGoroutine,
}

impl Claim {
    /// For the frame at `index` of a crash's `frames`.
    pub fn of(crash: &Crash, index: usize) -> Option<Self> {
        let above = crash.frames.get(crash.origin_index..index)?;
        let is_called = |frame: &&Frame| !is_generated(frame) && !is_implicit(frame);
        let action = match above.last().filter(is_called) {
            Some(callee) => Action::Calling(name_of(callee)),
            None if above.iter().all(|frame| !is_called(&frame)) => Action::Failing,
            None => Action::Calling(None),
        };
        Self::new(&crash.frames[index], action)
    }

    pub fn new(frame: &Frame, action: Action) -> Option<Self> {
        Some(Self {
            line: frame.line?,
            name: name_of(frame),
            action,
        })
    }

    /// The line in this version of the file, if it lies in the function that the frame names.
    pub fn statement(&self, syntax: &Syntax, file: &str) -> Option<Statement> {
        // Most versions are ruled out here, unparsed.
        let names = self.name.iter().filter(|name| name.function != "init");
        let function = syntax.at(file, self.line, &|head| {
            (names.clone()).all(|name| head.contains(name.maker()) || head.starts_with("var "))
        })?;
        let statement = Statement {
            row: function.row(self.line),
            function,
        };
        let is_named = |name: &Name| is_named(&statement.function, name);
        (statement.is_code() && self.name.as_ref().is_none_or(is_named)).then_some(statement)
    }

    pub fn fit(&self, statement: &Statement, crash: &Crash) -> Fit {
        if (self.name.as_ref()).is_some_and(|name| !is_at_named_depth(statement, name)) {
            return Fit::No;
        }
        let sure_if = |is_so| if is_so { Fit::Sure } else { Fit::No };
        match &self.action {
            Action::Failing if !has_own_expression(crash.class) => Fit::Sure,
            Action::Failing => {
                let found = hazards(statement, crash);
                if found.iter().any(|hazard| hazard.is_direct) {
                    Fit::Sure
                } else if !found.is_empty() || may_hide_failure(statement) {
                    Fit::Doubtful
                } else {
                    Fit::No
                }
            }
            Action::Calling(callee) => call_fit(statement, callee.as_ref()),
            Action::StartingGoroutine => {
                sure_if(statement.nodes().any(|node| node.kind() == "go_statement"))
            }
        }
    }

    /// The calls on the line that may have led to the frame above.
    pub fn calls<'a>(&self, statement: &'a Statement) -> Vec<Node<'a>> {
        let Action::Calling(callee) = &self.action else {
            return Vec::new();
        };
        let mut calls = statement.calls();
        let is_named = |call: &Node<'_>| {
            (callee.as_ref()).is_some_and(|it| statement.callee_name(*call) == it.function)
        };
        if calls.iter().any(is_named) {
            calls.retain(is_named);
        }
        calls
    }

    /// Whether the line is in the very closure that the frame's number names. Compilers differ in
    /// their numbering, so this only breaks ties.
    pub fn is_in_numbered_closure(&self, statement: &Statement) -> bool {
        let first_mark = (self.name.iter()).flat_map(|name| name.closure.split('.').next());
        let mut numbers = first_mark.filter_map(|mark| mark.strip_prefix("func")?.parse().ok());
        let Some(number): Option<usize> = numbers.next() else {
            return false;
        };
        let is_closure = |node: &Node<'_>| node.kind() == "func_literal";
        let is_outermost = |node: Node<'_>| !node.parent().is_some_and(|it| is_closure(&it));
        let mut closures = walk(statement.function.node(), is_outermost).filter(is_closure);
        (closures.nth(number.saturating_sub(1))).is_some_and(|it| rows(it).contains(&statement.row))
    }
}

fn name_of(frame: &Frame) -> Option<Name> {
    let printed = frame.function.as_deref()?;
    // gin and Lambda leave the package out.
    let has_package = (frame.package.as_deref()).is_some_and(|package| {
        let last = package.rsplit('/').next().unwrap_or(package);
        printed.contains('/') || printed.starts_with(&format!("{last}."))
    });
    Some(match has_package || printed.starts_with("main.") {
        true => Name::parse(printed),
        false => Name::parse_in(frame.package.as_deref().unwrap_or_default(), printed),
    })
}

/// Whether the compiler makes this call, for a map, a channel or a panic, and the source does not.
fn is_implicit(frame: &Frame) -> bool {
    let is_exported = |name: Name| name.function.starts_with(char::is_uppercase);
    let is_internal = (frame.package.as_deref()).is_some_and(|it| it.starts_with("internal/"));
    frame.role == Role::Runtime && (is_internal || !name_of(frame).is_some_and(is_exported))
}

fn is_named(declaration: &Declaration, name: &Name) -> bool {
    if declaration.is_variable() {
        return name.function == "init" && name.maker() == "init";
    }
    // An inlined closure is named after its caller too, with no telling which part is a type.
    let is_inlined = name.is_closure() && name.maker() != name.function;
    declaration.name == name.maker()
        && (declaration.receiver == name.receiver || is_inlined || name.is_closure())
}

/// Whether the line is in a closure just if the name is a closure's.
fn is_at_named_depth(statement: &Statement, name: &Name) -> bool {
    let closures = statement.closures();
    let last_mark = name.closure.rsplit('.').next().unwrap_or_default();
    let is_wrapper_or_loop = statement.nodes().any(|node| match node.kind() {
        "go_statement" | "defer_statement" => true,
        "for_statement" => name.closure.contains("range"),
        _ => false,
    });
    match last_mark {
        "" => (closures.iter())
            .all(|it| [rows(*it).start, rows(*it).end - 1].contains(&statement.row)),
        _ => !closures.is_empty() || is_wrapper_or_loop,
    }
}

/// The failing expression may lie further down a statement that spans lines, or in a call that
/// an old compiler inlined without a frame.
fn may_hide_failure(statement: &Statement) -> bool {
    !statement.calls().is_empty()
        || statement.nodes().any(|node| {
            let kinds = ["composite_literal", "range_clause", "binary_expression"];
            kinds.contains(&node.kind())
                && (rows(node).len() > 1 || node.kind() == "range_clause")
                && rows(node).start == statement.row
        })
}

fn call_fit(statement: &Statement, callee: Option<&Name>) -> Fit {
    let (calls, deferred) = (statement.calls(), statement.deferred_calls());
    let is_iterating = || statement.nodes().any(|node| node.kind() == "range_clause");
    let is_value = |call: &Node<'_>| {
        let callee = call.child_by_field_name("function");
        !callee.is_some_and(|it| matches!(statement.source(it), "len" | "append" | "make"))
    };
    let has_any = calls.iter().chain(&deferred).any(is_value) || is_iterating();
    let named = callee.filter(|callee| !callee.is_closure());
    let Some(callee) = named else {
        // The body of a loop over a function returns to the loop's last line.
        let is_loop_end = statement.text() == "}" && callee.is_some();
        return match (has_any, is_loop_end) {
            (true, _) => Fit::Sure,
            (false, true) => Fit::Doubtful,
            (false, false) => Fit::No,
        };
    };
    let name = callee.function.trim_start_matches("_Cfunc_");
    if (calls.iter().chain(&deferred)).any(|call| statement.callee_name(*call) == name) {
        Fit::Sure
    } else if has_any {
        Fit::Doubtful
    } else {
        Fit::No
    }
}
