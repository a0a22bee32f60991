//! Takes what was typed through a sign-in.
//!
//! The sign-in form carries it, so that nothing is stored for a stranger. It is then kept sealed
//! for the new session, under a key that only the address of the next page holds.

use chrono::TimeDelta;

use super::fields::Fields;
use super::packing::{pack, unpack};
use crate::app::receipts::Receipt;
use crate::app::{App, Credential, Result};
use crate::model::new_public_id;

/// The last parameter of that address.
const PARAMETER: &str = "resume=";
const LIFETIME: TimeDelta = TimeDelta::hours(1);
/// Leaves room for the rest of the sign-in form.
const LARGEST_PACKED_BYTES: usize = 1900 * 1024;
const LARGEST_BYTES: usize = 8 * 1024 * 1024;

/// The value for the sign-in form's hidden field. None if it would be too large.
pub fn carry(fields: &Fields) -> Option<String> {
    let body = Some(fields.encode_without_secrets()).filter(|it| it.len() <= LARGEST_BYTES)?;
    Some(pack(body.as_bytes())).filter(|packed| packed.len() <= LARGEST_PACKED_BYTES)
}

/// Gives the address at which `page` shows what was carried.
pub async fn keep(app: &App, session: &Credential, page: &str, carried: &str) -> Result<String> {
    let key = new_public_id();
    let receipt = Receipt::new(session, &[key.as_bytes()])?;
    receipt.record(app, carried, LIFETIME).await?;
    let separator = if page.contains('?') { '&' } else { '?' };
    Ok(format!("{page}{separator}{PARAMETER}{key}"))
}

/// The page and the key in an address that [`keep`] gave.
pub(super) fn split(address: &str) -> Option<(&str, &str)> {
    let (page, last) = address.rsplit_once(['?', '&'])?;
    Some((page, last.strip_prefix(PARAMETER)?))
}

pub(super) async fn recall(app: &App, session: &Credential, key: &str) -> Result<Option<Fields>> {
    let Some(carried) = Receipt::new(session, &[key.as_bytes()])?
        .answer(app)
        .await?
    else {
        return Ok(None);
    };
    let read = move || Ok(Some(Fields::parse(&unpack(&carried, LARGEST_BYTES)?)));
    app.intake.work(LARGEST_BYTES, read).await?
}
