//! Reads crashes against a repository on this machine and a module proxy. It all blocks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::crash::Crash;
use crate::formats::redact::{Patterns, redact_in_place_with};
use crate::go::release;
use crate::model::code::StatedFit;
use crate::model::{Revisions, TrackerKind};
use crate::remote::git::{GitReader, IsWanted};
use crate::remote::module_proxy::ModuleProxy;
use crate::source::repository::{Result, Unreadable};
use crate::source::{Checkout, Modules, Question, read_code, read_dependency};
use crate::store::source::readings::Findings;

/// Where source comes from.
#[derive(Clone, Default)]
pub struct Shelf {
    pub repository: Option<PathBuf>,
    /// Whose rules its CODEOWNERS follows.
    pub forge: Option<TrackerKind>,
    pub proxy: Option<ModuleProxy>,
    /// The project's own, for what its source must not show.
    pub patterns: Arc<Patterns>,
}

pub struct Reader<'a> {
    shelf: &'a Shelf,
    repository: Option<(&'a GitReader, &'a Checkout<'a>)>,
}

/// A crash to read.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub crash: &'a Crash,
    pub release: Option<&'a str>,
    pub seen_at: Option<DateTime<Utc>>,
    /// The releases or commits that people have named as its fix.
    pub fixed_in: &'a [String],
}

impl<'a> Subject<'a> {
    /// A crash of unknown age that nobody has triaged.
    pub fn new(crash: &'a Crash, release: Option<&'a str>) -> Self {
        Self {
            crash,
            release,
            seen_at: None,
            fixed_in: &[],
        }
    }
}

impl Shelf {
    /// Opens the repository once, for all that `work` reads.
    pub fn open<T>(&self, is_wanted: IsWanted, work: impl FnOnce(&Reader<'_>) -> T) -> Result<T> {
        let git = (self
            .repository
            .as_ref()
            .map(|folder| GitReader::open(folder, is_wanted)))
        .transpose()?;
        let checkout = git.as_ref().map(|git| Checkout::open(git)).transpose()?;
        Ok(work(&Reader {
            shelf: self,
            repository: git.as_ref().zip(checkout.as_ref()),
        }))
    }
}

impl Reader<'_> {
    /// The commit of the repository's default branch.
    pub fn head(&self) -> Option<String> {
        self.repository
            .map(|(_, checkout)| checkout.head().to_string())
    }

    /// What fails is named in the findings, beside what was found before it.
    pub fn read(&self, subject: Subject<'_>) -> Findings {
        let mut found = Findings::default();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.fill(subject, &mut found)));
        let panicked = |_| {
            Err(Unreadable(
                "panicle failed on this stack. Its log has the place.".into(),
            ))
        };
        found.error = outcome.unwrap_or_else(panicked).err().map(|it| it.0);
        found
    }

    /// Reads a crash that is not stored, and drops a version from its prose that the source does not
    /// bear out. `release` comes before the crash's own.
    pub fn read_and_check(
        &self,
        crash: &mut Crash,
        release: Option<&str>,
        seen_at: Option<DateTime<Utc>>,
    ) -> Findings {
        let read = |crash: &Crash| {
            let hint = crash.release_hint.as_ref().map(|it| it.version.as_str());
            self.read(Subject {
                seen_at,
                ..Subject::new(crash, release.or(hint))
            })
        };
        let found = read(crash);
        let is_from_prose =
            (crash.release_hint.as_ref()).is_some_and(|it| it.origin.is_from_prose());
        if release.is_none() && is_from_prose && found.reading.doubts_release() {
            crash.release_hint = None;
            return read(crash);
        }
        found
    }

    fn fill(&self, subject: Subject<'_>, found: &mut Findings) -> Result<()> {
        let question = Question {
            crash: subject.crash,
            release: subject.release,
            seen_at: subject.seen_at.map(|moment| moment.timestamp()),
            forge: self.shelf.forge,
            redact: &|text| {
                let mut text = text.to_owned();
                redact_in_place_with(&mut text, &self.shelf.patterns);
                text
            },
        };
        let mut build = None;
        if let Some((git, checkout)) = self.repository {
            git.start_anew();
            let mut fitting = Vec::new();
            if let Some(own) = read_code(checkout, question)? {
                (found.reading.code, found.lineage, fitting) =
                    (Some(own.code), own.lineage, own.revisions);
            }
            let code = found.reading.code.as_ref();
            let stated = code.and_then(|code| code.stated_release.as_ref());
            if !stated.is_some_and(|stated| stated.fit == StatedFit::Fits) {
                let until = question
                    .seen_at
                    .and_then(|it| checkout.next_release_after(it));
                found.holds_until = until.and_then(|it| DateTime::from_timestamp(it, 0));
            }
            // The release that came with a crash outranks what its lines suggest.
            let (crashed, tags) = match (subject.release, code) {
                (Some(name), _) => (Vec::from_iter(checkout.resolve(name)), Vec::new()),
                (None, Some(code)) if code.is_exact => (fitting, code.releases.clone()),
                (None, _) => Default::default(),
            };
            let is_ordered = |fix: &&String| {
                subject
                    .release
                    .and_then(|it| release::compare(it, fix))
                    .is_some()
            };
            let fixes = subject.fixed_in.iter().filter(|fix| !is_ordered(fix));
            let has_fix =
                fixes.filter_map(|fix| Some((fix.clone(), checkout.all_have(&crashed, fix)?)));
            let revisions = Revisions {
                has_fix: has_fix.collect(),
                tags,
            };
            found.revisions = Some(revisions).filter(|it| *it != Revisions::default());
            build = code.map(|code| (checkout, code));
        }
        let modules = self.shelf.proxy.as_ref().map(|proxy| proxy as &dyn Modules);
        found.reading.dependency_code = read_dependency(question, build, modules)?;
        Ok(())
    }
}
