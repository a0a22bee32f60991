//! What source code and its history say about a crash.
//!
//! This JSON is served and stored, so fields are only ever added, each with a default.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::go::name::file_name;
use crate::go::release::Version;

/// All that was found for one crash.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct SourceReading {
    /// Null with no repository, and where no frame fits it.
    pub code: Option<Code>,
    /// Null unless the culprit is in a dependency whose source could be had.
    pub dependency_code: Option<DependencyCode>,
}

/// About the innermost frame that is in the repository's own code.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Code {
    /// The path in the repository.
    pub file: String,
    pub line: u32,
    /// The file that its function was last seen in, after any moves.
    pub file_now: String,
    /// That line's text. Null where the fitting revisions disagree.
    pub statement: Option<String>,
    /// What in the statement can raise this class of panic, such as the values that may be nil.
    pub expressions: Vec<String>,
    /// Whether the panic came from a function that this line called, and not from the line itself.
    pub is_call: bool,
    /// The tags that fit the trace, oldest first. Empty where only untagged commits fit.
    pub releases: Vec<String>,
    /// The oldest commit that fits. The excerpts are from it.
    pub commit: String,
    /// False where no revision fits every frame, and this is the nearest: a build with local changes.
    pub is_exact: bool,
    /// How the release that came with the crash stands to the trace.
    pub stated_release: Option<StatedRelease>,
    /// The source around each own frame, innermost first.
    pub excerpts: Vec<Excerpt>,
    pub fix: FixSearch,
    /// The commit that last touched the statement. It need not have caused the crash.
    pub suspect: Option<Suspect>,
    /// The file's owners, by CODEOWNERS on the default branch.
    pub owners: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct StatedRelease {
    pub release: String,
    pub fit: StatedFit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StatedFit {
    Fits,
    DoesNotFit,
    /// The repository has no such tag or commit.
    NotFound,
}

/// A few lines around a frame's line, with secrets removed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Excerpt {
    /// The frame's place in the crash's `frames`; one past their end for `created_by`.
    pub frame: usize,
    pub file: String,
    pub line: u32,
    /// The number of the first of `lines`.
    pub first_line: u32,
    pub lines: Vec<String>,
    /// What can fail on `line`, or the call that led on: byte ranges, in order and apart.
    pub marks: Vec<Mark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Mark {
    pub start: usize,
    pub end: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct FixSearch {
    pub state: FixState,
    /// Up to three commits, best first.
    pub candidates: Vec<FixCandidate>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FixState {
    /// The first candidate is held to be the fix.
    LikelyFixed,
    /// The function has changed, and that is all that is known.
    Changed,
    #[default]
    Unchanged,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct FixCandidate {
    pub commit: String,
    pub subject: String,
    /// The first tag that has it or a backport of it.
    pub release: Option<String>,
    /// The first release that has it on each release line, lowest first.
    pub releases: Vec<String>,
    pub backports: Vec<String>,
    /// Sentences in which code stands between backticks.
    pub reasons: Vec<String>,
    /// The part of its change that bears on the crash, as a unified diff.
    pub diff: String,
    /// Whether some of the fitting revisions have it, so that the build that crashed may have.
    pub may_be_in_build: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Suspect {
    pub commit: String,
    pub subject: String,
    pub author: String,
    /// In seconds since 1970.
    pub committed_at: i64,
}

/// About a culprit in a dependency.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct DependencyCode {
    pub module: String,
    pub version: Option<String>,
    pub statement: String,
    pub expressions: Vec<String>,
    pub is_call: bool,
    /// Its `file` is the path in the module.
    pub excerpt: Excerpt,
    /// Null where no later version could be read.
    pub state: Option<FixState>,
    /// The first version with the likely fix or the change. If unchanged, the latest version.
    pub later_version: Option<String>,
    pub reasons: Vec<String>,
    pub diff: String,
}

impl SourceReading {
    /// The failing line: in the dependency, where that is at fault.
    pub fn statement(&self) -> Option<&str> {
        let theirs = self
            .dependency_code
            .as_ref()
            .map(|it| it.statement.as_str());
        theirs.or(self.code.as_ref().and_then(|it| it.statement.as_deref()))
    }

    /// The source around that line.
    pub fn failing_excerpt(&self) -> Option<&Excerpt> {
        let own = self.code.as_ref().filter(|code| code.statement.is_some());
        let theirs = self.dependency_code.as_ref().map(|it| &it.excerpt);
        theirs.or(own.and_then(|code| code.excerpts.first()))
    }

    /// The source around each frame that has any.
    pub fn excerpts(&self) -> impl Iterator<Item = &Excerpt> {
        let theirs = self.dependency_code.iter().map(|it| &it.excerpt);
        theirs.chain(self.code.iter().flat_map(|code| &code.excerpts))
    }

    /// Whether the release that came with the crash has no tag, or one that its lines do not fit.
    pub fn doubts_release(&self) -> bool {
        let stated = self.code.as_ref().and_then(|it| it.stated_release.as_ref());
        stated.is_some_and(|it| it.fit != StatedFit::Fits)
    }

    /// Whether a fix is likely, and none of the fitting revisions has it.
    pub fn is_likely_fixed(&self) -> bool {
        (self.code.as_ref().and_then(Code::likely_fix)).is_some_and(|fix| !fix.may_be_in_build)
            || (self.dependency_code.as_ref()).is_some_and(|it| it.likely_fixed_in().is_some())
    }
}

impl Code {
    /// The fitting tags that are final releases or, where none is, all of them.
    pub fn final_releases(&self) -> Vec<&str> {
        let is_final = |tag: &&str| Version::parse(file_name(tag)).is_some_and(|it| it.is_final());
        let mut tags: Vec<_> = self.releases.iter().map(String::as_str).collect();
        if tags.iter().any(is_final) {
            tags.retain(is_final);
        }
        tags
    }

    /// The oldest release that fits.
    pub fn inferred_release(&self) -> Option<&str> {
        self.final_releases().first().copied()
    }

    pub fn likely_fix(&self) -> Option<&FixCandidate> {
        (self.fix.candidates.first()).filter(|_| self.fix.state == FixState::LikelyFixed)
    }
}

impl FixCandidate {
    /// The first release with it on each release line or, where tags are no versions, the first tag.
    pub fn first_releases(&self) -> &[String] {
        if self.releases.is_empty() {
            return self.release.as_slice();
        }
        &self.releases
    }

    /// What a person who accepts it records as the fix: those releases, or else the commit.
    pub fn fixed_in(&self) -> Vec<&str> {
        match self.first_releases() {
            [] => vec![&self.commit],
            // A nested module's tags start with its folder.
            tags => tags.iter().map(|tag| file_name(tag)).collect(),
        }
    }
}

impl DependencyCode {
    /// The version to move to.
    pub fn likely_fixed_in(&self) -> Option<&str> {
        (self.later_version.as_deref()).filter(|_| self.state == Some(FixState::LikelyFixed))
    }
}

impl Excerpt {
    /// The text of the frame's own line.
    pub fn statement(&self) -> &str {
        let index = self.line.saturating_sub(self.first_line) as usize;
        self.lines.get(index).map_or("", |line| line.trim())
    }

    pub fn numbered_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        (self.first_line..).zip(self.lines.iter().map(String::as_str))
    }

    /// The frame's own line in pieces, each with whether it is marked.
    pub fn pieces(&self) -> Vec<(&str, bool)> {
        let index = self.line.saturating_sub(self.first_line) as usize;
        let text = self.lines.get(index).map_or("", String::as_str);
        let (mut pieces, mut done) = (Vec::new(), 0);
        for &Mark { start, end } in &self.marks {
            if let Some((plain, marked)) = text.get(done..start).zip(text.get(start..end)) {
                pieces.extend([(plain, false), (marked, true)]);
                done = end;
            }
        }
        pieces.push((&text[done..], false));
        pieces
    }
}

/// A statement's identity through history, by which grouping tells bugs apart.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// Equal for one statement, however it moved and whatever its function is now called.
    pub statement_id: String,
    /// The same for the function around it.
    pub function_id: String,
    /// When the statement was last changed, and when it was likely fixed, in seconds since 1970.
    pub written_at: Option<i64>,
    pub fixed_at: Option<i64>,
}

impl Lineage {
    /// A statement that the fix itself wrote is not later than it: that fix may have fallen short.
    pub fn is_written_after_fix_of(&self, other: &Self) -> bool {
        (self.written_at.zip(other.fixed_at)).is_some_and(|(written, fixed)| written > fixed)
    }
}
