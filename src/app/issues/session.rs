//! Opens a client for a tracker, and stores what the client learnt.

use chrono::Utc;

use crate::app::App;
use crate::model::Tracker;
use crate::remote::failure::{Failure, Result};
use crate::remote::http;
use crate::remote::trackers::client::Client;
use crate::store::from_json;
use crate::store::issues::trackers;

/// End it with [`close_session`], whatever comes of the calls.
pub async fn open_session(app: &App, tracker: &Tracker) -> Result<Client> {
    if let Some(until) = tracker.paused_until.filter(|&until| until > Utc::now()) {
        let why = "The server's rate limit is reached.".into();
        return Err(Failure::Limited {
            why,
            after: http::until(until),
        });
    }
    let mut client = Client::new(app.http.clone(), tracker.clone());
    if let Some(sealed) = &tracker.credential
        && let Err(failure) = client
            .sign_in(from_json(&unseal(app, sealed)?)?, &app.app_tokens)
            .await
    {
        return close_session(app, client, Err(failure)).await;
    }
    Ok(client)
}

/// Passes `outcome` on.
pub async fn close_session<T>(app: &App, mut client: Client, outcome: Result<T>) -> Result<T> {
    save_findings(app, &mut client).await?;
    outcome
}

/// Saves the repository's present name, and any rate limit, which pauses every job of the tracker
/// on every server.
pub(super) async fn save_findings(app: &App, client: &mut Client) -> Result<()> {
    if std::mem::take(&mut client.is_identified) {
        trackers::save_identity(&mut app.db().await?, &client.tracker).await?;
    }
    if let Some(until) = client.limited_until.take() {
        trackers::pause(&mut app.db().await?, client.tracker.id, until).await?;
    }
    Ok(())
}

/// Decrypts a stored credential. A failure is transient: another server may have the right key.
pub fn unseal(app: &App, sealed: &[u8]) -> Result<String> {
    (app.secret_key()?.open(sealed))
        .map_err(|error| Failure::transient(format!("Cannot decrypt: {error}.")))
}
