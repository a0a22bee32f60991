//! Go's functions, found in a file and parsed with tree-sitter.
//!
//! Parsing is the slow step, and most versions of a file share most of their functions. So a file
//! is cut where declarations start in the first column, and each distinct piece is parsed once.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use tree_sitter::{Node, Parser, Tree};

/// When this many bytes of declarations are remembered, all are forgotten. Their trees take some
/// thirty times as much.
const CACHE_BYTES: usize = 1 << 20;
const KEYWORDS: [&str; 5] = ["func ", "var ", "type ", "const ", "import "];

/// A function, or a package's variable, whose value may be a closure.
pub struct Declaration {
    /// Whole lines. A row is a line's place in these, from 0.
    pub text: String,
    tree: Tree,
    /// The method's type; empty for a plain function.
    pub receiver: String,
    pub name: String,
}

/// A declaration in one version of a file.
#[derive(Clone)]
pub struct Function {
    pub declaration: Rc<Declaration>,
    pub first_line: u32,
    /// The file's import declarations.
    pub imports: Rc<str>,
}

impl std::ops::Deref for Function {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        &self.declaration
    }
}

impl Function {
    /// The row of a line of its file.
    pub fn row(&self, line: u32) -> usize {
        line.saturating_sub(self.first_line) as usize
    }
}

impl Declaration {
    /// `None` unless the text is one declaration, of a function or a variable.
    fn parse(text: &str) -> Option<Self> {
        let text = format!("{text}\n");
        let tree = parse(&text)?;
        let node = match top_level(&tree)[..] {
            [node] => node,
            _ => return None,
        };
        let first = |node: Node<'_>, kind| {
            let found = descendants(node).find(|node| node.kind() == kind);
            found.map(|node| text[node.byte_range()].to_owned())
        };
        let name = match node.kind() {
            "var_declaration" => first(node, "identifier")?,
            _ => text[node.child_by_field_name("name")?.byte_range()].to_owned(),
        };
        let receiver = node.child_by_field_name("receiver");
        let receiver = receiver.and_then(|list| first(list, "type_identifier"));
        Some(Self {
            receiver: receiver.unwrap_or_default(),
            name,
            text,
            tree,
        })
    }

    pub fn node(&self) -> Node<'_> {
        top_level(&self.tree)[0]
    }

    pub fn is_variable(&self) -> bool {
        self.node().kind() == "var_declaration"
    }

    pub fn line(&self, row: usize) -> &str {
        self.text.lines().nth(row).unwrap_or_default()
    }

    pub fn source(&self, node: Node<'_>) -> &str {
        &self.text[node.byte_range()]
    }

    /// The text of a node's field, or nothing.
    pub fn field(&self, node: Node<'_>, name: &str) -> &str {
        (node.child_by_field_name(name)).map_or("", |child| self.source(child))
    }

    /// The nodes that cover some of a row, each before those inside it.
    pub fn nodes_over(&self, row: usize) -> impl Iterator<Item = Node<'_>> {
        walk(self.node(), move |node| rows(node).contains(&row))
    }

    /// Such as `Cart.Total`.
    pub fn title(&self) -> String {
        match self.receiver.as_str() {
            "" => self.name.clone(),
            receiver => format!("{receiver}.{}", self.name),
        }
    }
}

/// Finds functions in files.
#[derive(Default)]
pub struct Syntax {
    parsed: RefCell<HashMap<String, Option<Rc<Declaration>>>>,
    bytes: std::cell::Cell<usize>,
}

/// Whole lines of a file that hold one declaration.
struct Piece<'a> {
    text: &'a str,
    lines: Range<u32>,
}

impl Syntax {
    /// The function or variable that a line is in, unless `may_be` refuses its first line.
    pub fn at(&self, file: &str, line: u32, may_be: &dyn Fn(&str) -> bool) -> Option<Function> {
        let is_wanted = |piece: &Piece<'_>| {
            let is_cut_in_raw_string = || piece.text.matches('`').count() % 2 == 1;
            piece.lines.contains(&line)
                && (piece.text.lines().next().is_some_and(may_be) || is_cut_in_raw_string())
        };
        self.find(file, &is_wanted).pop()
    }

    /// The declarations that have the name of `other`. A file can have several `init` functions.
    pub fn named_like(&self, file: &str, other: &Declaration) -> Vec<Function> {
        let is_variable = other.is_variable();
        let mut found = self.find(file, &|piece| match piece.text.split_once(' ') {
            Some(("var", rest)) => is_variable && rest.contains(&other.name),
            _ => (piece.text.lines().next()).is_some_and(|head| head.contains(&other.name)),
        });
        found.retain(|it| it.name == other.name && it.receiver == other.receiver);
        found
    }

    pub fn containing(&self, file: &str, text: &str) -> Vec<Function> {
        self.find(file, &|piece| piece.text.contains(text))
    }

    fn find(&self, file: &str, is_wanted: &dyn Fn(&Piece<'_>) -> bool) -> Vec<Function> {
        let read = |pieces: Vec<Piece<'_>>| -> Vec<Option<Function>> {
            let imports = pieces.iter().filter(|it| it.text.starts_with("import "));
            let imports: Rc<str> = imports.map(|it| it.text).collect::<String>().into();
            let may_run = |it: &&Piece<'_>| {
                let text = it.text.trim_start();
                text.starts_with("func ") || text.starts_with("var ")
            };
            let place = |piece: &Piece<'_>| {
                Some(Function {
                    declaration: self.declaration(piece.text)?,
                    first_line: piece.lines.start,
                    imports: imports.clone(),
                })
            };
            let wanted = pieces.iter().filter(may_run).filter(|it| is_wanted(it));
            wanted.map(place).collect()
        };
        let is_whole = |found: &Option<Function>| {
            (found.as_ref()).is_some_and(|it| !it.tree.root_node().has_error())
        };
        let mut found = read(pieces_by_column(file));
        // A raw string can hold `func` in the first column, and code need not be formatted.
        if !found.iter().all(is_whole) {
            found = read(pieces_by_grammar(file));
        }
        found.into_iter().flatten().collect()
    }

    fn declaration(&self, text: &str) -> Option<Rc<Declaration>> {
        let mut parsed = self.parsed.borrow_mut();
        if let Some(known) = parsed.get(text) {
            return known.clone();
        }
        if self.bytes.replace(self.bytes.get() + text.len()) > CACHE_BYTES {
            parsed.clear();
            self.bytes.set(0);
        }
        let declaration = Declaration::parse(text).map(Rc::new);
        parsed.insert(text.to_owned(), declaration.clone());
        declaration
    }
}

fn pieces_by_column(file: &str) -> Vec<Piece<'_>> {
    let mut pieces: Vec<Piece<'_>> = Vec::new();
    let (mut piece_start, mut line_start) = (0, 0);
    for (number, line) in (1..).zip(file.split_inclusive('\n')) {
        let is_indented = line.starts_with('\t');
        if !is_indented && KEYWORDS.iter().any(|keyword| line.starts_with(keyword)) {
            piece_start = line_start;
            let (text, lines) = ("", number..number);
            pieces.push(Piece { text, lines });
        }
        // The comment before the next declaration is no part of this one.
        let code = line.trim_end();
        if let Some(piece) = pieces.last_mut()
            && !code.is_empty()
            && !code.starts_with("//")
        {
            piece.text = &file[piece_start..line_start + code.len()];
            piece.lines.end = number + 1;
        }
        line_start += line.len();
    }
    pieces
}

fn pieces_by_grammar(file: &str) -> Vec<Piece<'_>> {
    let Some(tree) = parse(file) else {
        return Vec::new();
    };
    let piece = |node: Node<'_>| Piece {
        text: &file[node.start_byte() - node.start_position().column..node.end_byte()],
        lines: rows(node).start as u32 + 1..rows(node).end as u32 + 1,
    };
    top_level(&tree).into_iter().map(piece).collect()
}

pub fn parse(text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_go::LANGUAGE.into()).ok()?;
    parser.parse(text, None)
}

fn top_level(tree: &Tree) -> Vec<Node<'_>> {
    children(tree.root_node())
}

/// The named nodes directly inside a node, without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = node.walk();
    let named = node.named_children(&mut cursor);
    named.filter(|child| child.kind() != "comment").collect()
}

pub fn rows(node: Node<'_>) -> Range<usize> {
    node.start_position().row..node.end_position().row + 1
}

/// A node and all that are inside it, in the order of the text.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(node, |_| true)
}

/// As `descendants`, but it neither gives nor enters a node that `enter` refuses.
pub fn walk<'tree>(
    node: Node<'tree>,
    enter: impl Fn(Node<'tree>) -> bool,
) -> impl Iterator<Item = Node<'tree>> {
    let mut stack = vec![node];
    std::iter::from_fn(move || {
        let node = std::iter::from_fn(|| stack.pop()).find(|&node| enter(node))?;
        stack.extend(children(node).into_iter().rev());
        Some(node)
    })
}
