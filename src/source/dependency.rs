//! A culprit in a dependency: its source, and whether a later version of its module changes it.

use super::checkout::Checkout;
use super::diff::differs;
use super::edits::TracedLine;
use super::evidence::Effect;
use super::excerpt::{excerpt, function_diff};
use super::fault::{Fault, marked};
use super::judge::{Action, Claim, Fit};
use super::read::Question;
use super::repository::{ObjectId, RepositoryPath, Result};
use super::syntax::{Function, Syntax};
use crate::crash::{Frame, Role};
use crate::go::import_path::without_vendor;
use crate::go::release::Version;
use crate::model::code::{Code, DependencyCode, FixState};

/// A Go module proxy.
pub trait Modules {
    /// A module's tagged versions, in any order. None for one that is private or unknown.
    fn versions(&self, module: &str) -> Result<Vec<String>>;

    /// The Go files of one package, by their paths in the module.
    fn package(&self, module: &str, version: &str, folder: &str) -> Result<Vec<(String, String)>>;
}

/// The repository, and the revision of it that crashed.
pub type Build<'a> = (&'a Checkout<'a>, &'a Code);

/// Reads the culprit from the module proxy, or else from the repository's `vendor` folder.
pub fn read_dependency(
    question: Question<'_>,
    build: Option<Build<'_>>,
    modules: Option<&dyn Modules>,
) -> Result<Option<DependencyCode>> {
    let crash = question.crash;
    let Some((index, claim)) =
        (crash.culprit_index).and_then(|at| Some((at, Claim::of(crash, at)?)))
    else {
        return Ok(None);
    };
    let frame = &crash.frames[index];
    let is_own = build.is_some_and(|(_, code)| code.excerpts.iter().any(|it| it.frame == index));
    let Some((module, path)) =
        place_in_module(frame).filter(|_| frame.role == Role::Dependency && !is_own)
    else {
        return Ok(None);
    };
    let vendor = build.and_then(|(checkout, code)| Vendor::new(checkout, code, frame, &path));
    let mut version = frame.module_version.clone();
    let mut text = None;
    if let Some(vendor) = &vendor {
        text = vendor.text(vendor.crashed)?;
        version = version.or(vendor.version(vendor.crashed, module)?);
    }
    if let (None, Some(modules), Some(version)) = (&text, modules, &version) {
        let files = modules.package(module, version, path.folder())?;
        text = (files.into_iter().find(|(name, _)| name == path.as_str())).map(|(_, text)| text);
    }
    let syntax = Syntax::default();
    let statement = text.and_then(|text| claim.statement(&syntax, &text));
    let Some(statement) = statement.filter(|it| claim.fit(it, crash) != Fit::No) else {
        return Ok(None);
    };
    let (mut excerpt, expressions) = excerpt(
        &statement,
        &marked(&statement, &claim, crash, index),
        question.redact,
    );
    (excerpt.frame, excerpt.file) = (index, path.as_str().to_owned());
    let mut code = DependencyCode {
        module: module.to_owned(),
        version,
        statement: excerpt.statement().to_owned(),
        expressions,
        is_call: !matches!(claim.action, Action::Failing),
        excerpt,
        ..DependencyCode::default()
    };
    let line = TracedLine {
        crash,
        fault: Fault::innermost(statement, &claim, crash),
        claim: &claim,
        depth: 0,
    };
    let crashed = &line.fault.statement.function;
    let in_text = |text: &str| syntax.named_like(text, crashed).into_iter().next();
    let mut later = match modules.zip(code.version.as_deref()) {
        Some((modules, version)) => later_versions(modules.versions(module)?, version),
        None => Vec::new(),
    };
    if let Some(modules) = modules.filter(|_| !later.is_empty()) {
        let function_in = |version: &str| {
            let mut files = modules.package(module, version, path.folder())?;
            files.sort_by_key(|(name, _)| name != path.as_str());
            Ok(files.iter().find_map(|(_, text)| in_text(text)))
        };
        compare(&mut code, &line, &later, &function_in, question)?;
    } else if let Some(vendor) = &vendor
        && let Some(text) = vendor.text(vendor.head)?
    {
        // The default branch may have moved to a later version already.
        later.extend(vendor.version(vendor.head, module)?);
        later.retain(|newer| code.version.as_ref().is_some_and(|it| it != newer));
        compare(&mut code, &line, &later, &|_| Ok(in_text(&text)), question)?;
    }
    Ok(Some(code))
}

/// The frame's module, and its file's path there.
fn place_in_module(frame: &Frame) -> Option<(&str, RepositoryPath)> {
    let (module, file) = (
        frame.module.as_deref()?,
        frame.file.as_ref()?.replace('\\', "/"),
    );
    let path = match frame.module_version {
        Some(_) => file.rsplit_once("@v")?.1.split_once('/')?.1,
        None => without_vendor(&file)
            .strip_prefix(module)?
            .strip_prefix('/')?,
    };
    Some((module, RepositoryPath::new(path)?))
}

/// The final releases after a version, lowest first.
fn later_versions(all: Vec<String>, version: &str) -> Vec<String> {
    let Some(crashed) = Version::parse(version) else {
        return Vec::new();
    };
    let parsed = (all.into_iter()).filter_map(|name| Some((Version::parse(&name)?, name)));
    let mut later: Vec<_> = parsed
        .filter(|(it, _)| *it > crashed && it.is_final())
        .collect();
    later.sort();
    later.into_iter().map(|(_, name)| name).collect()
}

/// Finds the first of `later` that guards the line or, if the latest does not, that changes its
/// function. Each version costs a download, so the list is halved.
fn compare(
    code: &mut DependencyCode,
    line: &TracedLine<'_>,
    later: &[String],
    function_in: &dyn Fn(&str) -> Result<Option<Function>>,
    question: Question<'_>,
) -> Result<()> {
    let Some(latest) = later.last() else {
        return Ok(());
    };
    let crashed = &line.fault.statement.function;
    let fix_in = |function: &Option<Function>| {
        let edit = line.edit(crashed, Some(function.as_ref()?))?;
        match (edit.guard, edit.effect) {
            (Some(guard), _) => Some(format!("It {guard}, in `{}`.", edit.function)),
            (None, Effect::Defused)
                if question.crash.class == crate::go::Class::InterfaceConversion =>
            {
                Some(format!(
                    "It replaces the assertion that failed, in `{}`.",
                    edit.function
                ))
            }
            _ => None,
        }
    };
    let is_changed = |it: &Option<Function>| {
        it.as_ref()
            .is_none_or(|it| differs(&crashed.text, &it.text))
    };
    let mut function = function_in(latest)?;
    let state = match (fix_in(&function), is_changed(&function)) {
        (Some(_), _) => FixState::LikelyFixed,
        (None, true) => FixState::Changed,
        (None, false) => FixState::Unchanged,
    };
    let (mut low, mut first) = (0, later.len() - 1);
    while low < first && state != FixState::Unchanged {
        let middle = (low + first) / 2;
        let tried = function_in(&later[middle])?;
        if fix_in(&tried).is_some() || state == FixState::Changed && is_changed(&tried) {
            (first, function) = (middle, tried);
        } else {
            low = middle + 1;
        }
    }
    (code.state, code.later_version) = (Some(state), Some(later[first].clone()));
    if state != FixState::Unchanged {
        code.diff = function_diff(
            &code.excerpt.file,
            crashed,
            function.as_ref(),
            question.redact,
        );
    }
    if state == FixState::LikelyFixed {
        code.reasons
            .extend(fix_in(&function).map(|reason| (question.redact)(&reason)));
    }
    Ok(())
}

/// A dependency's file in the repository's `vendor` folder.
struct Vendor<'a> {
    checkout: &'a Checkout<'a>,
    module_folder: &'a str,
    path: RepositoryPath,
    crashed: usize,
    head: usize,
}

impl<'a> Vendor<'a> {
    fn new(
        checkout: &'a Checkout<'a>,
        code: &Code,
        frame: &Frame,
        path: &RepositoryPath,
    ) -> Option<Self> {
        let module_folder = checkout.module_folder(&RepositoryPath::new(&code.file)?);
        let vendored = format!("vendor/{}/{}", frame.module.as_ref()?, path.as_str());
        Some(Self {
            checkout,
            module_folder,
            path: RepositoryPath::within(module_folder, &vendored)?,
            crashed: checkout.history.place(ObjectId::from_hex(&code.commit)?)?,
            head: checkout.history.head,
        })
    }

    fn text(&self, place: usize) -> Result<Option<String>> {
        self.checkout.text(place, &self.path)
    }

    fn version(&self, place: usize, module: &str) -> Result<Option<String>> {
        let go_mod = self.checkout.go_mod(place, self.module_folder)?;
        Ok(go_mod.and_then(|go_mod| go_mod.versions.get(module).cloned()))
    }
}
