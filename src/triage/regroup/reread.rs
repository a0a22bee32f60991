//! Reads stored reports again, and moves each changed crash to the group of its new fingerprint.
//! That group stays in the old one's cluster, with its decisions; the review may move it later.

use std::collections::{BTreeMap, HashMap};

use sqlx::PgConnection;

use super::{Move, MoveKind, Progress, Run};
use crate::crash::{Crash, RULES_VERSION};
use crate::store::crashes::{self, NewCrash, StoredCrash};
use crate::store::groups::{self, Group, NewGroup, Site};
use crate::store::projects::{self, Project};
use crate::store::reports::{self, Report};
use crate::store::{self, ProjectSet, clusters, counts, regroup as progress};
use crate::triage::Result;
use crate::triage::intake::read_redacted;
use crate::triage::moving::settle;
use crate::triage::neighbours::profile_of;
use crate::triage::placing::{self, Incoming};

const REPORTS_AT_A_TIME: i64 = 200;
const BYTES_AT_A_TIME: i64 = 8 * 1024 * 1024;

/// A report that today's rules read differently.
struct Reread<'a> {
    report: &'a Report,
    project: &'a Project,
    old: Vec<StoredCrash>,
    /// Each crash, and which of `old` it was.
    new: Vec<(Incoming, Option<usize>)>,
    notes: String,
}

/// What a batch has done to groups.
#[derive(Default)]
struct Changes {
    /// The groups to settle, each with the cluster that its crashes went to.
    touched: BTreeMap<i64, Option<i64>>,
    moves: Vec<Move>,
}

impl Run {
    /// False once no report is left.
    pub(super) async fn reread_some_reports(
        &mut self,
        tell: &mut impl FnMut(Progress),
    ) -> Result<bool> {
        let mut some = reports::after(
            &mut self.db,
            self.position.last_report_id,
            REPORTS_AT_A_TIME,
        )
        .await?;
        let mut bytes = 0;
        some.retain(|report| {
            let fits = bytes < BYTES_AT_A_TIME;
            bytes += i64::from(report.text_bytes.unwrap_or(0));
            fits
        });
        let ids: Vec<_> = some.iter().map(|report| report.id).collect();
        let Some(&last) = ids.last() else {
            return Ok(false);
        };
        let owners = projects::list(
            &mut self.db,
            &ProjectSet::of(some.iter().map(|report| report.project_id)),
        )
        .await?;
        let texts: HashMap<_, _> = reports::texts(&mut self.db, &ids)
            .await?
            .into_iter()
            .collect();
        let mut stored = HashMap::<_, Vec<_>>::new();
        for crash in crashes::of_reports(&mut self.db, &ids).await? {
            stored.entry(crash.report_id).or_default().push(crash);
        }
        let mut changed = Vec::new();
        for report in &some {
            let Some(project) = owners
                .iter()
                .find(|project| project.id == report.project_id)
            else {
                continue;
            };
            let old = stored.remove(&report.id).unwrap_or_default();
            changed.extend(reread(report, project, texts.get(&report.id), old)?);
        }

        let mut db = Self::begin(&mut self.db, self.is_dry).await?;
        let mut changes = Changes::default();
        for reread in &changed {
            if replace_crashes(&mut db, reread, &mut changes).await? && !self.is_dry {
                reports::set_reading(
                    &mut db,
                    reread.report.id,
                    reread.new.len() as i32,
                    &reread.notes,
                )
                .await?;
            }
        }
        for (&group, &successor) in &changes.touched {
            settle(&mut db, group, successor).await?;
        }
        self.position.last_report_id = last;
        progress::save(&mut db, RULES_VERSION, self.position).await?;
        db.commit().await?;
        changes
            .moves
            .into_iter()
            .for_each(|moved| tell(Progress::Moved(moved)));
        tell(Progress::ReadReports {
            read: ids.len() as u64,
            changed: changed.len() as u64,
        });
        Ok(true)
    }
}

fn reread<'a>(
    report: &'a Report,
    project: &'a Project,
    text: Option<&String>,
    old: Vec<StoredCrash>,
) -> sqlx::Result<Option<Reread<'a>>> {
    let incoming = |crash| Incoming::new(project, crash, report.release.as_deref());
    let mut notes = report.notes.clone();
    let mut new: Vec<(Incoming, Option<usize>)> = Vec::new();
    if let Some(text) = text {
        let reading = read_redacted(text);
        notes = store::to_json(&reading.notes);
        new.extend(
            reading
                .crashes
                .into_iter()
                .map(|crash| (incoming(crash), None)),
        );
    } else {
        for (index, stored) in old.iter().enumerate() {
            let mut crash = incoming(from_own_lines(stored)?);
            crash.columns.source_text.clone_from(&stored.source_text);
            new.push((crash, Some(index)));
        }
    }
    let is_unchanged = |((crash, _), stored): (&(Incoming, _), &StoredCrash)| {
        let columns = &crash.columns;
        (&columns.packed, &columns.goroutines, &columns.release)
            == (&stored.packed, &stored.goroutines, &stored.release)
            && (stored.group_id.is_some() || !profile_of(project, &crash.seen).is_placeable())
    };
    if notes == report.notes && new.len() == old.len() && new.iter().zip(&old).all(is_unchanged) {
        return Ok(None);
    }
    if text.is_some() {
        let earlier = old
            .iter()
            .map(StoredCrash::crash)
            .collect::<sqlx::Result<Vec<_>>>()?;
        for (position, (crash, predecessor)) in new.iter_mut().enumerate() {
            *predecessor = predecessor_of(&crash.seen, position, &earlier);
        }
    }
    Ok(Some(Reread {
        report,
        project,
        old,
        new,
        notes,
    }))
}

/// What only the whole text could show is kept from the earlier reading.
fn from_own_lines(stored: &StoredCrash) -> sqlx::Result<Crash> {
    let old = stored.crash()?;
    let found = read_redacted(stored.source_text.as_deref().unwrap_or_default()).crashes;
    Ok(
        match found.into_iter().max_by_key(|crash| crash.frames.len()) {
            Some(new)
                if new.frames.len() >= old.frames.len()
                    && new.message.is_some() >= old.message.is_some() =>
            {
                Crash {
                    copies: old.copies,
                    source_lines: old.source_lines,
                    goroutines: old.goroutines,
                    release_hint: old.release_hint,
                    go_version: old.go_version,
                    platform: old.platform,
                    ..new
                }
            }
            _ => Crash {
                fingerprint: crate::crash::fingerprint(&old),
                ..old
            },
        },
    )
}

/// The earlier crash from the same lines; where one line holds several, that at the same position.
fn predecessor_of(crash: &Crash, position: usize, earlier: &[Crash]) -> Option<usize> {
    let overlaps = |old: &Crash| {
        (old.source_lines.iter()).any(|a| {
            crash
                .source_lines
                .iter()
                .any(|b| a.first <= b.last && b.first <= a.last)
        })
    };
    if earlier.get(position).is_some_and(overlaps) {
        Some(position)
    } else {
        earlier.iter().position(overlaps)
    }
}

/// False if someone else changed or deleted the report since it was read.
async fn replace_crashes(
    db: &mut PgConnection,
    reread: &Reread<'_>,
    changes: &mut Changes,
) -> sqlx::Result<bool> {
    let Reread {
        report, project, ..
    } = *reread;
    let current = crashes::of_reports(db, &[report.id]).await?;
    let identity = |crash: &StoredCrash| (crash.id, crash.source_text.is_some());
    let is_gone = reports::by_public_id(db, &report.public_id, &ProjectSet::ALL)
        .await?
        .is_none();
    if is_gone
        || !current
            .iter()
            .map(identity)
            .eq(reread.old.iter().map(identity))
    {
        return Ok(false);
    }
    let old_ids: Vec<_> = current.iter().map(|crash| crash.id).collect();
    counts::remove(db, &old_ids).await?;
    for group in crashes::delete(db, &old_ids).await? {
        changes.touched.entry(group).or_default();
    }
    let mut rows = Vec::new();
    for (position, (crash, predecessor)) in (0..).zip(&reread.new) {
        let old = predecessor.map(|index| &current[index]);
        let old_group = match old.and_then(|old| old.group_id) {
            Some(group) => groups::by_id(db, group).await?,
            None => None,
        };
        let twins = groups::with_fingerprints(db, &[(project.id, &crash.seen.fingerprint)]).await?;
        let placed = match (old.zip(old_group), crash.own_group(project.id, &twins)) {
            (Some((old, group)), _) => {
                let heir = heir_of(db, reread, crash, old, &group, &twins).await?;
                changes.note(project, crash, &group, &heir);
                placing::Placed {
                    arrival: old.arrival.clone(),
                    ..placing::Placed::known(&heir)
                }
            }
            (None, Some(group)) => placing::Placed::known(group),
            (None, None) => placing::place(db, project, crash, report.occurred_at, &[]).await?,
        };
        rows.push(NewCrash {
            report_id: report.id,
            position,
            group_id: placed.group.map(|group| group.id),
            counted: old.is_none_or(|old| old.counted),
            occurred_at: report.occurred_at,
            arrival: placed.arrival,
            columns: &crash.columns,
        });
    }
    let new_ids = crashes::insert(db, &rows).await?;
    counts::add(db, &new_ids).await?;
    Ok(true)
}

/// The group for a crash that was `old`, in `group`. `twins` have its new fingerprint.
async fn heir_of(
    db: &mut PgConnection,
    reread: &Reread<'_>,
    crash: &Incoming,
    old: &StoredCrash,
    group: &Group,
    twins: &[Group],
) -> sqlx::Result<Group> {
    let fingerprint = &crash.seen.fingerprint;
    if group.fingerprint == *fingerprint {
        return Ok(group.clone());
    }
    let twin_at = |site: &Option<Site>| {
        twins
            .iter()
            .find(|twin| twin.site.as_deref() == site.as_ref())
    };
    let mut site = group.site.as_deref().cloned();
    match twin_at(&site) {
        Some(twin) if twin.cluster_id != group.cluster_id && must_stay(db, group, twin).await? => {
            site = Some(Site::EarlierFingerprint {
                fingerprint: group.fingerprint.clone(),
            });
        }
        None if placing::is_outdated(group) && old.crash()?.class == crash.seen.class => {
            groups::set_fingerprint(db, group.id, fingerprint).await?;
            return Ok(Group {
                fingerprint: fingerprint.clone(),
                ..group.clone()
            });
        }
        _ => {}
    }
    let heir = match twin_at(&site) {
        Some(twin) => twin.clone(),
        None => {
            let new = NewGroup {
                project_id: group.project_id,
                cluster_id: group.cluster_id,
                site: site.as_ref(),
                pinned: false,
                first_seen: reread.report.occurred_at,
                face: crash.face(&profile_of(reread.project, &crash.seen))?,
            };
            groups::create(db, &new).await?
        }
    };
    if group.pinned || site.is_some() {
        groups::set_pinned(db, &[heir.id], true).await?;
    }
    groups::bequeath(db, group.id, heir.id).await?;
    Ok(heir)
}

/// Whether joining `twin` would undo something that a person did.
async fn must_stay(db: &mut PgConnection, group: &Group, twin: &Group) -> sqlx::Result<bool> {
    Ok(clusters::is_touched(db, group.cluster_id).await?
        || clusters::kept_apart_from(db, group.cluster_id, &ProjectSet::ALL)
            .await?
            .contains(&twin.cluster_id))
}

impl Changes {
    fn note(&mut self, project: &Project, crash: &Incoming, from: &Group, to: &Group) {
        self.touched.entry(to.id).or_default();
        let earlier = self.touched.insert(from.id, Some(to.cluster_id)).flatten();
        if from.cluster_id != to.cluster_id && earlier != Some(to.cluster_id) {
            self.moves.push(Move {
                kind: MoveKind::Merge,
                project: project.name.clone(),
                culprit: crash
                    .seen
                    .culprit
                    .as_ref()
                    .and_then(|frame| frame.function.clone()),
                from_cluster_id: from.cluster_public_id.clone(),
                to_cluster_id: to.cluster_public_id.clone(),
            });
        }
    }
}
