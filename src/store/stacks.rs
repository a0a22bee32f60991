//! A crash as it is stored: in two parts, since a crash loop repeats its frames exactly.

use ring::digest::{SHA256, digest};
use sqlx::{FromRow, PgConnection};

use super::{column, from_json, to_json};
use crate::crash::Crash;

/// A crash by built-in rules alone, without its other goroutines.
#[derive(PartialEq, FromRow)]
pub struct Packed {
    pub(super) detail: String,
    frames: String,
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

    pub fn unpack(&self) -> sqlx::Result<Crash> {
        Ok(Crash {
            frames: from_json(&self.frames)?,
            ..from_json(&self.detail)?
        })
    }
}

pub(super) async fn insert(db: &mut PgConnection, crashes: &[&Packed]) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO stacks SELECT * FROM unnest($1::bytea[], $2::text[]) ON CONFLICT DO NOTHING",
    )
    .bind(column(crashes, |crash| &crash.stack_hash))
    .bind(column(crashes, |crash| &crash.frames))
    .execute(db)
    .await?;
    Ok(())
}

/// Needs the lock.
pub(super) async fn delete_if_unused(
    db: &mut PgConnection,
    hashes: &[Vec<u8>],
) -> sqlx::Result<()> {
    sqlx::query(
        "DELETE FROM stacks WHERE hash = ANY ($1)
         AND NOT EXISTS (SELECT FROM crashes WHERE stack_hash = hash OFFSET 0)",
    )
    .bind(hashes)
    .execute(db)
    .await?;
    Ok(())
}
