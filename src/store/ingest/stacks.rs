//! A crash as it is stored: in two parts, since a crash loop repeats its frames exactly.

use ring::digest::{SHA256, digest};

use crate::crash::Crash;
use crate::model::GroupId;
use crate::store::{Locked, column, from_json, to_json};

/// A crash by built-in rules alone, without its other goroutines.
#[derive(PartialEq)]
pub struct Packed {
    pub(super) detail: String,
    pub(super) frames: String,
    pub(super) stack_hash: Vec<u8>,
}

impl Packed {
    /// Leaves `crash` as it was.
    pub fn new(crash: &mut Crash) -> Self {
        let apart = (
            std::mem::take(&mut crash.frames),
            std::mem::take(&mut crash.goroutines),
        );
        let (detail, frames) = (to_json(crash), to_json(&apart.0));
        (crash.frames, crash.goroutines) = apart;
        Self {
            stack_hash: digest(&SHA256, frames.as_bytes()).as_ref().to_vec(),
            detail,
            frames,
        }
    }

    pub fn stack_hash(&self) -> &[u8] {
        &self.stack_hash
    }

    pub fn key(&self, group: GroupId, release: Option<&str>) -> StackKey {
        StackKey::new(group, &self.stack_hash, release)
    }

    pub fn unpack(&self) -> sqlx::Result<Crash> {
        unpack(&self.detail, &self.frames)
    }
}

/// A group's crashes with one stack and one release, which are read against source as one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackKey {
    pub group_id: GroupId,
    pub stack_hash: Vec<u8>,
    /// Empty for none.
    pub release: String,
}

impl StackKey {
    pub fn new(group_id: GroupId, stack_hash: &[u8], release: Option<&str>) -> Self {
        Self {
            group_id,
            stack_hash: stack_hash.to_vec(),
            release: release.unwrap_or_default().to_owned(),
        }
    }

    pub fn release(&self) -> Option<&str> {
        Some(self.release.as_str()).filter(|release| !release.is_empty())
    }
}

/// The crash that `crashes.detail` and `stacks.frames` hold between them.
pub(in crate::store) fn unpack(detail: &str, frames: &str) -> sqlx::Result<Crash> {
    Ok(Crash {
        frames: from_json(frames)?,
        ..from_json(detail)?
    })
}

pub(super) async fn insert(db: &mut Locked, crashes: &[&Packed]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stacks SELECT * FROM unnest($1::bytea[], $2::text[]) ON CONFLICT DO NOTHING",
        column(crashes, |crash| &crash.stack_hash[..]) as _,
        column(crashes, |crash| crash.frames.as_str()) as _,
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

pub(super) async fn delete_if_unused(db: &mut Locked, hashes: &[Vec<u8>]) -> sqlx::Result<()> {
    // `OFFSET 0` makes the test stop at a stack's first crash. A join may collect all of them.
    sqlx::query!(
        "DELETE FROM stacks WHERE hash = ANY ($1)
         AND NOT EXISTS (SELECT FROM crashes WHERE stack_hash = hash OFFSET 0)",
        hashes
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
