//! One line of a function: its calls, its variables, and what runs before it.

use tree_sitter::Node;

use super::syntax::{Function, children, descendants, rows, walk};

/// A line of a function, in one version of its file.
#[derive(Clone)]
pub struct Statement {
    pub function: Function,
    pub row: usize,
}

impl Statement {
    pub fn text(&self) -> &str {
        self.function.line(self.row).trim()
    }

    pub fn source(&self, node: Node<'_>) -> &str {
        self.function.source(node)
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.function.nodes_over(self.row)
    }

    pub fn is_code(&self) -> bool {
        let text = self.text();
        !text.is_empty() && !text.starts_with("//")
    }

    /// The closures that this line is in, outermost first.
    pub fn closures(&self) -> Vec<Node<'_>> {
        (self.nodes().filter(|node| node.kind() == "func_literal")).collect()
    }

    /// The calls that are made on this line. Go names the line of the opening parenthesis, and
    /// before 1.9 sometimes the first or last line of the whole call.
    pub fn calls(&self) -> Vec<Node<'_>> {
        let is_here = |call: &Node<'_>| {
            let opening = call.child_by_field_name("arguments").unwrap_or(*call);
            [rows(opening).start, rows(*call).start, rows(*call).end - 1].contains(&self.row)
        };
        self.nodes().filter(is_call).filter(is_here).collect()
    }

    /// The deferred calls that may run here, if this is where a function returns.
    pub fn deferred_calls(&self) -> Vec<Node<'_>> {
        let mut bodies = self.closures();
        bodies.insert(0, self.function.node());
        let returns = self.nodes().any(|node| node.kind() == "return_statement");
        let ends_here = |body: &&Node<'_>| returns || rows(**body).end - 1 == self.row;
        let Some(&body) = bodies.iter().rfind(ends_here) else {
            return Vec::new();
        };
        walk(body, |node| node == body || node.kind() != "func_literal")
            .filter(|node| node.kind() == "defer_statement" && rows(*node).start <= self.row)
            .filter_map(|statement| statement.named_child(0))
            .collect()
    }

    /// The last name of what a call calls: `Get` of `cache.Get[T](key)`.
    pub fn callee_name(&self, call: Node<'_>) -> &str {
        let callee = (call.child_by_field_name("function")).or(call.child_by_field_name("type"));
        let callee = callee.map_or("", |callee| self.source(callee));
        let callee = (callee.strip_suffix(']'))
            .and_then(|callee| callee.rsplit_once('['))
            .map_or(callee, |(generic, _)| generic);
        callee.rsplit('.').next().unwrap_or_default().trim()
    }

    /// The latest assignment to a variable or field that comes before this line.
    pub fn assignment_to(&self, value: &str) -> Option<Node<'_>> {
        let assigns = |node: &Node<'_>| {
            let kinds = ["short_var_declaration", "assignment_statement"];
            kinds.contains(&node.kind()) && self.targets(*node).contains(&value)
        };
        let earlier = walk(self.function.node(), |node| rows(node).start < self.row);
        earlier.filter(assigns).last()
    }

    /// What stands left of an assignment's sign.
    pub fn targets(&self, assignment: Node<'_>) -> Vec<&str> {
        let left = assignment.child_by_field_name("left");
        let targets = left.map(children).unwrap_or_default();
        targets.into_iter().map(|it| self.source(it)).collect()
    }

    /// Whether the function declares a parameter or variable of this name.
    pub fn declares(&self, name: &str) -> bool {
        let mut earlier = walk(self.function.node(), |node| rows(node).start <= self.row);
        earlier.any(|node| match node.kind() {
            "parameter_declaration" | "variadic_parameter_declaration" | "var_spec" => {
                (children(node).into_iter())
                    .any(|child| child.kind() == "identifier" && self.source(child) == name)
            }
            "short_var_declaration" | "range_clause" | "receive_statement" => {
                self.targets(node).contains(&name)
            }
            "type_switch_statement" => self.function.field(node, "alias") == name,
            _ => false,
        })
    }

    /// Whether a name stands for an imported package.
    pub fn is_package(&self, node: Node<'_>) -> bool {
        let name = self.source(node);
        let mut words =
            (self.function.imports).split(|it: char| !it.is_alphanumeric() && it != '_');
        node.kind() == "identifier" && words.any(|word| word == name) && !self.declares(name)
    }

    /// The name of the method's receiver, then those of the parameters. A nameless one is empty.
    pub fn parameters(&self) -> (Option<&str>, Vec<&str>) {
        let owner = self.closures().pop().unwrap_or(self.function.node());
        let names = |field| -> Vec<&str> {
            let list = owner.child_by_field_name(field);
            let declared = list.map(children).unwrap_or_default().into_iter();
            declared
                .flat_map(|parameter| {
                    let named = children(parameter).into_iter();
                    let named = named.filter(|it| it.kind() == "identifier");
                    let names: Vec<_> = named.map(|it| self.source(it)).collect();
                    if names.is_empty() { vec![""] } else { names }
                })
                .collect()
        };
        (names("receiver").pop(), names("parameters"))
    }

    /// The statements that run before this line on every way to it.
    pub fn preceding(&self) -> Vec<Node<'_>> {
        let blocks = self.nodes().filter(|node| node.kind() == "statement_list");
        (blocks.flat_map(children))
            .filter(|statement| rows(*statement).end <= self.row)
            .collect()
    }

    /// The conditions that decide whether this line runs, its own among them.
    pub fn conditions(&self) -> Vec<Node<'_>> {
        let condition = |node| match Node::kind(&node) {
            "if_statement" => Node::child_by_field_name(&node, "condition"),
            "expression_case" => node.child_by_field_name("value"),
            "expression_switch_statement" => node.child_by_field_name("value"),
            "for_statement" => node.named_child(0).filter(|head| head.kind() != "block"),
            "binary_expression" => {
                Some(node).filter(|_| matches!(self.function.field(node, "operator"), "&&" | "||"))
            }
            _ => None,
        };
        self.nodes().filter_map(condition).collect()
    }

    /// Whether a block leaves the function, the loop or the program.
    pub fn leaves(&self, block: Node<'_>) -> bool {
        descendants(block).any(|node| match node.kind() {
            "return_statement" | "continue_statement" | "break_statement" | "goto_statement" => {
                true
            }
            "call_expression" => {
                let name = self.callee_name(node);
                name == "Exit" || name.starts_with("Fatal")
            }
            _ => false,
        })
    }
}

/// A call with one argument of a generic function reads as a conversion.
fn is_call(node: &Node<'_>) -> bool {
    ["call_expression", "type_conversion_expression"].contains(&node.kind())
}

/// The variable that a value such as `cart.Items[0]` starts with.
pub fn root_of(value: &str) -> &str {
    let value = value.trim_start_matches(['*', '&', '(']);
    let end = value.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
    &value[..end.unwrap_or(value.len())]
}
