//! Holds the shape of `src`: imports point one way, the core is pure, and no files form a circle.
//!
//! A file depends on the file that defines an item it names, however that is re-exported. `mod`
//! declarations, `pub use` lines and test code do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, Token, UseTree, Visibility};

/// Highest first. A module may import from any layer below its own.
const LAYERS: [&[&str]; 8] = [
    &["cli"],
    &["web"],
    &["app"],
    &["postgres"],
    &["store", "remote", "render", "formats", "grouping", "source"],
    &["model"],
    &["crash"],
    &["go"],
];
const IMPORTS_WITHIN_A_LAYER: [(&str, &str); 2] = [("remote", "formats"), ("remote", "source")];
const PURE_MODULES: [&str; 5] = ["go", "crash", "formats", "grouping", "source"];
const IMPURE_NAMES: [&[&str]; 8] = [
    &["sqlx"],
    &["reqwest"],
    &["tokio"],
    &["axum"],
    &["SystemTime"],
    &["Instant", "now"],
    &["Local", "now"],
    &["Utc", "now"],
];

/// The segments of a path, such as `["store", "groups"]`.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    items: BTreeSet<String>,
    /// Each name that a `use` brings in, or `*`, with its path as written.
    imports: Vec<(String, Names)>,
    /// The paths in its code and its private `use` lines, as written.
    mentions: BTreeSet<Names>,
}

fn is_test_code(attributes: &[Attribute]) -> bool {
    let is_test = |it: &Attribute| it.parse_args().is_ok_and(|name: syn::Ident| name == "test");
    (attributes.iter()).any(|it| it.path().is_ident("cfg") && is_test(it))
}

/// An item's attributes, and the name that it defines.
fn head(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Mod(it) => (&it.attrs, None),
        Item::Use(it) => (&it.attrs, None),
        _ => (&[], None),
    }
}

fn joined(path: &[String], name: impl ToString) -> Names {
    [path, &[name.to_string()]].concat()
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, Names)> {
    match tree {
        UseTree::Path(it) => flatten(&it.tree, &joined(prefix, &it.ident)),
        UseTree::Group(it) => it.items.iter().flat_map(|it| flatten(it, prefix)).collect(),
        UseTree::Glob(_) => vec![("*".into(), prefix.into())],
        UseTree::Rename(it) => vec![(it.rename.to_string(), joined(prefix, &it.ident))],
        UseTree::Name(it) if it.ident == "self" => {
            vec![(prefix[prefix.len() - 1].clone(), prefix.into())]
        }
        UseTree::Name(it) => vec![(it.ident.to_string(), joined(prefix, &it.ident))],
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            _ if is_test_code(head(item).0) => {}
            Item::Mod(_) => {}
            Item::Use(line) => {
                for (name, path) in flatten(&line.tree, &[]) {
                    if matches!(line.vis, Visibility::Inherited) {
                        self.mentions.insert(path.clone());
                    }
                    self.imports.push((name, path));
                }
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_test_code(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|it| it.ident.to_string());
        self.mentions.insert(names.collect());
        visit::visit_path(self, path);
    }

    /// The arguments of most macros, and of `derive`, read as expressions.
    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        (arguments.iter().flatten()).for_each(|it| self.visit_expr(it));
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.visit_path(&list.path);
        let arguments = list.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        (arguments.iter().flatten()).for_each(|it| self.visit_expr(it));
    }
}

/// The library's modules, by their paths.
#[derive(Default)]
struct Library(BTreeMap<Names, Module>);

static LIBRARY: LazyLock<Library> = LazyLock::new(Library::read);

fn items_in(file: &Path) -> Vec<Item> {
    let text = std::fs::read_to_string(file).unwrap();
    syn::parse_file(&text).unwrap().items
}

impl Library {
    fn read() -> Self {
        let (mut library, root) = (Self::default(), Path::new("src/lib.rs"));
        library.add(Names::new(), root, &items_in(root));
        library
    }

    fn add(&mut self, path: Names, file: &Path, items: &[Item]) {
        let mut module = Module {
            file: file.into(),
            ..Module::default()
        };
        for item in items.iter().filter(|item| !is_test_code(head(item).0)) {
            module.items.extend(head(item).1.map(ToString::to_string));
            module.visit_item(item);
            let Item::Mod(child) = item else { continue };
            let path = joined(&path, &child.ident);
            if let Some((_, items)) = &child.content {
                self.add(path, file, items);
            } else {
                let files = [".rs", "/mod.rs"].map(|end| format!("src/{}{end}", path.join("/")));
                let file = files.iter().map(Path::new).find(|it| it.exists()).unwrap();
                self.add(path, file, &items_in(file));
            }
        }
        self.0.insert(path, module);
    }

    /// The module that defines the item at `path`, as seen from the module `from`. `None` for a
    /// path that names a module or leaves the library. `depth` ends circles of imports.
    fn definer(&self, from: &[String], path: &[String], depth: u32) -> Option<Names> {
        let (first, rest) = path.split_first().filter(|_| depth < 16)?;
        let (module, child) = (&self.0[from], joined(from, first));
        let follow = |from: &[String], path: &[String]| self.definer(from, path, depth + 1);
        match first.as_str() {
            "crate" => follow(&[], rest),
            "self" => follow(from, rest),
            "super" => follow(from.split_last()?.1, rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => follow(&child, rest),
            _ if module.items.contains(first) => Some(from.into()),
            _ => module.imports.iter().find_map(|(name, target)| {
                if name == first && target[0] != *first {
                    follow(from, &[target, rest].concat())
                } else if name == first && target.len() > 1 {
                    // As in `pub use review::review`.
                    self.0.contains_key(&child).then(|| follow(from, target))?
                } else if name == "*" && target[0] != *first {
                    follow(from, &[target, path].concat())
                } else {
                    None
                }
            }),
        }
    }

    /// Each module that depends on another, with a path in it that shows so.
    fn dependencies(&self) -> BTreeMap<(Names, Names), String> {
        let mut dependencies = BTreeMap::new();
        for (from, module) in &self.0 {
            for path in &module.mentions {
                let to = self.definer(from, path, 0);
                if let Some(to) = to.filter(|to| self.0[to].file != module.file) {
                    let files = [&module.file, &self.0[&to].file].map(|it| it.display());
                    let line = format!("{} -> {} ({})", files[0], files[1], path.join("::"));
                    dependencies.insert((from.clone(), to), line);
                }
            }
        }
        assert!(dependencies.len() > self.0.len(), "imports went unread");
        dependencies
    }
}

#[track_caller]
fn assert_none(what: &str, faults: &[String]) {
    assert!(faults.is_empty(), "{what}:\n{}", faults.join("\n"));
}

#[test]
fn imports_point_down_the_layers() {
    let library = &*LIBRARY;
    let layer = |name: &str| LAYERS.iter().position(|layer| layer.contains(&name));
    let unplaced: Vec<_> = (library.0.iter())
        .filter(|(path, _)| path.len() == 1 && layer(&path[0]).is_none())
        .map(|(_, module)| module.file.display().to_string())
        .collect();
    assert_none("These modules are in no layer", &unplaced);

    let mut faults = Vec::new();
    for ((from, to), line) in library.dependencies() {
        if let (Some(from), Some(to)) = (from.first(), to.first())
            && from != to
            && layer(from) >= layer(to)
            && !IMPORTS_WITHIN_A_LAYER.contains(&(from, to))
        {
            faults.push(line);
        }
    }
    assert_none("These imports point up or sideways", &faults);
}

#[test]
fn the_core_uses_no_database_network_or_clock() {
    let is_impure = |path: &&Names| {
        (IMPURE_NAMES.iter()).any(|name| path.windows(name.len()).any(|part| part == *name))
    };
    let mut faults = Vec::new();
    for (path, module) in &LIBRARY.0 {
        if path.first().is_some_and(|it| PURE_MODULES.contains(&&**it)) {
            let imported = module.imports.iter().map(|(_, path)| path);
            let paths: BTreeSet<_> = module.mentions.iter().chain(imported).collect();
            for path in paths.into_iter().filter(is_impure) {
                faults.push(format!("{}: {}", module.file.display(), path.join("::")));
            }
        }
    }
    assert_none("These files must be pure", &faults);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let library = &*LIBRARY;
    let edges: Vec<_> = (library.dependencies().into_iter())
        .map(|((from, to), line)| (&library.0[&from].file, &library.0[&to].file, line))
        .collect();
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    for (from, to, _) in &edges {
        targets.entry(*from).or_default().push(*to);
    }
    let reaches = |start, goal| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(file) = next.pop() {
            let targets = targets.get(file).into_iter().flatten();
            next.extend(targets.filter(|&&target| seen.insert(target)));
        }
        seen.contains(goal)
    };
    let faults: Vec<_> = (edges.iter())
        .filter(|(from, to, _)| reaches(*to, *from))
        .map(|(_, _, line)| line.clone())
        .collect();
    assert_none("Each of these imports is part of a circle", &faults);
}
