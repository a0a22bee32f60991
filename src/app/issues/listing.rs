//! Fetches the next page of a pass: at no cost where nothing has changed, and in smaller pieces
//! where a page keeps failing.

use crate::model::{Idle, Pass, Stage};
use crate::remote::failure::{Failure, Result};
use crate::remote::trackers::client::{Client, Page};
use crate::remote::trackers::issue::{Comment, Issue};
use crate::remote::trackers::paging;

/// A page that has failed so many times in a row is made smaller.
pub const FAILURES_BORNE: u32 = 2;
/// A longer page could gain a successor and keep its ETag.
const LONGEST_IDLE_PAGE: u64 = 20;

pub enum Items {
    Issues(Vec<Issue>),
    Comments(Vec<Comment>),
}

pub struct Listed {
    pub items: Items,
    /// Whether one item before them was passed over, since the server fails to list it.
    pub has_skipped: bool,
}

/// Moves `pass` on to the next page or stage. `None` if the page failed, and is now smaller.
pub async fn next_page(client: &mut Client, pass: &mut Pass) -> Result<Option<Listed>> {
    let first = match pass.stage {
        Stage::Issues => Some(client.issues_query(pass.since)),
        _ => client.comments_query(pass.since),
    };
    let query = pass.cursor.clone().or(first).unwrap_or_default();
    let etag = (pass.idle.as_mut().filter(|_| pass.cursor.is_none()))
        .and_then(|idle| etag_of(idle, pass.stage).clone());
    let mut has_skipped = false;
    let page = match fetch(client, pass.stage, &query, etag.as_deref()).await {
        Err(failure @ Failure::Transient { .. }) if pass.failures >= FAILURES_BORNE => {
            // In an outage every page fails, whatever its size.
            if client.identify().await.is_err() {
                return Err(failure);
            }
            pass.idle = None;
            if let Some(smaller) = paging::shrink(&query, &mut pass.paging) {
                pass.cursor = Some(smaller);
                return Ok(None);
            }
            has_skipped = true;
            fetch(client, pass.stage, &paging::skip(&query), None).await?
        }
        other => other?,
    };
    pass.failures = 0;
    pass.paging.longest = pass.paging.longest.max(page.length);
    if !page.is_unchanged {
        let is_whole = page.next.is_none() && page.length <= LONGEST_IDLE_PAGE;
        match (&mut pass.idle, page.etag) {
            (Some(idle), Some(new)) if etag.is_none() && is_whole => {
                *etag_of(idle, pass.stage) = Some(new)
            }
            _ => pass.idle = None,
        }
    }
    pass.cursor = page
        .next
        .map(|next| paging::restore(next, &mut pass.paging));
    if pass.cursor.is_none() {
        let has_comments = pass.stage == Stage::Issues && client.lists_comments();
        pass.stage = if has_comments {
            Stage::Comments
        } else {
            Stage::Missing
        };
        pass.paging = Default::default();
    }
    Ok(Some(Listed {
        items: page.items,
        has_skipped,
    }))
}

fn etag_of(idle: &mut Idle, stage: Stage) -> &mut Option<String> {
    match stage {
        Stage::Issues => &mut idle.issues_etag,
        _ => &mut idle.comments_etag,
    }
}

async fn fetch(
    client: &mut Client,
    stage: Stage,
    query: &str,
    etag: Option<&str>,
) -> Result<Page<Items>> {
    Ok(match stage {
        Stage::Issues => client.issues(query, etag).await?.map(Items::Issues),
        _ => client.comments(query, etag).await?.map(Items::Comments),
    })
}
