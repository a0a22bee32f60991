//! The expressions of a line that can raise a class of panic.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::statement::{Statement, root_of};
use super::syntax::{children, descendants, rows, walk};
use crate::crash::Crash;
use crate::go::Class;

/// An expression that can fail.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hazard {
    /// What to show a reader: bytes of the function's text.
    pub range: Range<usize>,
    /// What a guard would test: the pointer, slice, map, channel, divisor or index.
    pub values: Vec<String>,
    /// False where it takes an alias, a deferred call or a field that holds a function to explain the panic.
    pub is_direct: bool,
}

/// Whether a crash of this class comes from a particular kind of expression.
pub fn has_own_expression(class: Class) -> bool {
    use Class::*;
    matches!(
        class,
        NilDereference
            | InterfaceConversion
            | IndexOutOfRange
            | SliceBounds
            | NilMapWrite
            | DivideByZero
            | ChannelMisuse
            | ConcurrentMap
            | BadSize
            | Unhashable
            | Custom
    )
}

pub fn hazards(statement: &Statement, crash: &Crash) -> Vec<Hazard> {
    let finder = Finder { statement, crash };
    // An operation that spans lines is put on its first or on its last.
    let is_here =
        |node: &Node<'_>| [rows(*node).start, rows(*node).end - 1].contains(&statement.row);
    let here = statement.nodes().filter(is_here);
    let mut found: Vec<_> = here.filter_map(|node| finder.hazard(node)).collect();
    let deferred = statement.deferred_calls().into_iter();
    let deferred = deferred.filter_map(|call| finder.hazard(call));
    found.extend(deferred.map(|hazard| Hazard {
        is_direct: false,
        ..hazard
    }));
    found
}

/// Of the values that may be nil, those that nothing rules out. If everything is, all of them.
pub fn likeliest(
    statement: &Statement,
    crash: &Crash,
    is_first_argument_zero: bool,
) -> Vec<Hazard> {
    let mut found = hazards(statement, crash);
    let mut prefer = |is_preferred: &dyn Fn(&Hazard) -> bool| {
        if found.iter().any(is_preferred) {
            found.retain(is_preferred);
        }
    };
    // Calling a field that holds a nil function reads address 0, as a nil object's first field does.
    let may_be_nil_call = crash.class == Class::NilDereference && address(crash) == Some(0);
    prefer(&|hazard| hazard.is_direct || may_be_nil_call);
    if crash.class == Class::NilDereference {
        let (receiver, parameters) = statement.parameters();
        let first = receiver.or(parameters.first().copied());
        prefer(&|hazard| is_first_argument_zero && first == Some(&hazard.values[0]));
        prefer(&|hazard| !is_shown_to_be_set(statement, hazard));
        // A call through a nil interface reads its table of methods, which starts at 0x18.
        let is_below_methods = address(crash).is_some_and(|address| address < 0x18);
        prefer(&|hazard| is_below_methods && !is_called_on(statement, hazard));
    }
    found
}

/// Whether a value was tested for nil, or had a field read, on every way to the statement.
fn is_shown_to_be_set(statement: &Statement, hazard: &Hazard) -> bool {
    let (function, value) = (&statement.function, hazard.values[0].as_str());
    let assigned = [value, root_of(value)].map(|value| statement.assignment_to(value));
    let since = assigned.into_iter().flatten().map(|it| it.end_byte()).max();
    let reads_field = |node: Node<'_>| {
        let is_called = |call: Node<'_>| call.child_by_field_name("function") == Some(node);
        node.kind() == "selector_expression"
            && function.field(node, "operand") == value
            && node.start_byte() >= since.unwrap_or(0)
            && !node.parent().is_some_and(is_called)
    };
    let is_unconditional = |node: Node<'_>| !matches!(node.kind(), "block" | "statement_list");
    let is_tested = |node: Node<'_>| function.source(node) == format!("{value} != nil");
    let holds_hazard = |node: &Node<'_>| node.byte_range().contains(&hazard.range.start);
    let mut passed = statement.conditions().into_iter().filter_map(|condition| {
        match (
            holds_hazard(&condition),
            function.field(condition, "operator"),
        ) {
            (true, "&&") => condition
                .child_by_field_name("left")
                .filter(|it| !holds_hazard(it)),
            (true, _) => None,
            (false, _) => Some(condition).filter(|it| rows(*it).end <= statement.row),
        }
    });
    (statement.preceding().into_iter()).any(|it| walk(it, is_unconditional).any(reads_field))
        || passed.any(|it| descendants(it).any(is_tested))
}

fn is_called_on(statement: &Statement, hazard: &Hazard) -> bool {
    let callees = statement.calls().into_iter();
    let mut receivers = callees.filter_map(|call| {
        call.child_by_field_name("function")?
            .child_by_field_name("operand")
    });
    receivers.any(|receiver| receiver.byte_range() == hazard.range)
}

/// The address that could not be read.
fn address(crash: &Crash) -> Option<u64> {
    let printed = crash.signal.as_ref()?.address.as_ref()?;
    u64::from_str_radix(printed.trim_start_matches("0x"), 16).ok()
}

struct Finder<'a> {
    statement: &'a Statement,
    crash: &'a Crash,
}

impl Finder<'_> {
    fn hazard(&self, node: Node<'_>) -> Option<Hazard> {
        let (function, parts) = (&self.statement.function, &self.crash.message_parts);
        let field = |name| node.child_by_field_name(name);
        let operator = || function.field(node, "operator");
        let builtin = match node.kind() {
            "call_expression" => function.field(node, "function"),
            _ => "",
        };
        let arguments = || field("arguments").map(children).unwrap_or_default();
        let says = |word| {
            self.crash
                .message
                .as_ref()
                .is_some_and(|it| it.contains(word))
        };
        let on = |values: &[Option<Node<'_>>]| Some(self.on(node, values.iter().flatten()));
        use Class::*;
        match (self.crash.class, node.kind()) {
            (NilDereference, kind) => self.nil_value(node).map(|value| Hazard {
                is_direct: kind != "call_expression" || value.kind() != "selector_expression",
                ..self.on(value, [value].iter())
            }),
            (InterfaceConversion, "type_assertion_expression") if !is_comma_ok(node) => {
                let asserted = plain_type(function.field(node, "type"));
                let is_wanted = |want: &String| plain_type(want) == asserted;
                Some(Hazard {
                    is_direct: parts.want.as_ref().is_none_or(is_wanted),
                    ..on(&[field("operand")])?
                })
            }
            (IndexOutOfRange, "index_expression") => {
                let index = field("index")?;
                let constant = function.source(index).parse::<i64>().ok();
                let is_other = constant
                    .zip(parts.index)
                    .is_some_and(|(it, told)| it != told);
                let is_key = index.kind().ends_with("string_literal");
                on(&[field("operand"), Some(index)]).filter(|_| !is_other && !is_key)
            }
            (SliceBounds, "slice_expression") => {
                on(&[field("operand"), field("start"), field("end")])
            }
            (NilMapWrite, "index_expression") if is_assigned_to(node) => on(&[field("operand")]),
            (ConcurrentMap | Unhashable, "index_expression") => on(&[field("operand")]),
            (ConcurrentMap, "range_clause") => on(&[field("right")]),
            (ConcurrentMap | Unhashable, _) if matches!(builtin, "delete" | "clear") => {
                on(&[arguments().first().copied()])
            }
            (Unhashable, "binary_expression") if matches!(operator(), "==" | "!=") => {
                on(&[field("left"), field("right")])
            }
            (Unhashable, "expression_case") => on(&[field("value")]),
            (DivideByZero, "binary_expression" | "assignment_statement")
                if operator().starts_with(['/', '%']) =>
            {
                on(&[field("right")])
            }
            (ChannelMisuse, "send_statement") if !says("close of") => on(&[field("channel")]),
            (ChannelMisuse, "select_statement") if !says("close of") => {
                let send = descendants(node).find(|it| it.kind() == "send_statement")?;
                self.hazard(send)
            }
            (ChannelMisuse, _) if builtin == "close" && !says("send on") => {
                on(&[arguments().pop()])
            }
            (BadSize, _) if matches!(builtin, "make" | "append") => {
                Some(self.on(node, arguments().iter().skip(1)))
            }
            (Custom, _) if builtin == "panic" => on(&[]),
            _ => None,
        }
    }

    fn on<'a>(&self, node: Node<'_>, values: impl Iterator<Item = &'a Node<'a>>) -> Hazard {
        let values = values.filter(|value| !value.kind().ends_with("literal"));
        Hazard {
            range: node.byte_range(),
            values: (values.map(|it| self.statement.source(*it).to_owned())).collect(),
            is_direct: true,
        }
    }

    /// The value that an expression reaches through, or calls.
    fn nil_value<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        let statement = self.statement;
        let field = |name| node.child_by_field_name(name);
        let value = match node.kind() {
            "selector_expression" => field("operand").filter(|it| !statement.is_package(*it)),
            "unary_expression" if statement.function.field(node, "operator") == "*" => {
                field("operand")
            }
            // A method cannot be told from a field that holds a function, but for the address.
            "call_expression" => field("function").filter(|callee| match callee.kind() {
                "identifier" => statement.declares(statement.source(*callee)),
                "selector_expression" => self.may_call_nil() && self.nil_value(*callee).is_some(),
                kind => kind == "index_expression" && self.may_call_nil(),
            }),
            _ => None,
        };
        value.filter(|value| !value.kind().ends_with("literal"))
    }

    fn may_call_nil(&self) -> bool {
        address(self.crash).is_none_or(|address| address == 0)
    }
}

/// Whether this is the `x.(T)` of `v, ok := x.(T)`, which cannot panic.
fn is_comma_ok(assertion: Node<'_>) -> bool {
    let Some(values) = assertion
        .parent()
        .filter(|it| it.kind() == "expression_list")
    else {
        return false;
    };
    let targets = |assignment: Node<'_>| match assignment.child_by_field_name("left") {
        Some(left) => children(left).len(),
        None => (children(assignment).iter())
            .filter(|it| it.kind() == "identifier")
            .count(),
    };
    children(values).len() == 1 && values.parent().map(targets) == Some(2)
}

fn is_assigned_to(node: Node<'_>) -> bool {
    let Some(parent) = node.parent() else {
        return false;
    };
    matches!(parent.kind(), "inc_statement" | "dec_statement")
        || (parent.parent()).is_some_and(|assignment| {
            assignment.kind() == "assignment_statement"
                && assignment.child_by_field_name("left") == Some(parent)
        })
}

/// A type as both source and runtime would spell it, without packages.
fn plain_type(spelled: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w/]+\.?|\s").unwrap());
    let plain = WORD.replace_all(spelled, |word: &regex::Captures<'_>| match &word[0] {
        "any" => "interface{}".to_owned(),
        "byte" => "uint8".to_owned(),
        "rune" => "int32".to_owned(),
        package if package.ends_with('.') => String::new(),
        name => name.trim().to_owned(),
    });
    plain.into_owned()
}
