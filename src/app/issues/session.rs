//! Opens a client for a tracker, and stores what the client learnt.

use crate::app::App;
use crate::app::access::secrets::{SecretHash, hash_secret};
use crate::model::Tracker;
use crate::remote::failure::{Failure, Result};
use crate::remote::http;
use crate::remote::trackers::client::{Client, TrackerCredential};
use crate::store::from_json;
use crate::store::issues::trackers;

/// End it with [`close_session`], whatever comes of the calls.
pub async fn open_session(app: &App, tracker: &Tracker) -> Result<Client> {
    let credential = match &tracker.credential {
        Some(sealed) => Some(from_json(&unseal(app, sealed)?)?),
        None => None,
    };
    let key = budget_key(tracker, credential.as_ref());
    if let Some(until) = trackers::join_budget(&mut app.db().await?, tracker.id, &key).await? {
        return Err(Failure::Limited {
            why: "The server's rate limit is reached.".into(),
            after: http::until(until),
        });
    }
    let mut client = Client::new(app.http.clone(), tracker.clone());
    if let Some(credential) = credential
        && let Err(failure) = client.sign_in(credential, &app.app_tokens).await
    {
        return close_session(app, client, Err(failure)).await;
    }
    Ok(client)
}

/// A server counts calls by token, by an app's installation, or else by address.
fn budget_key(tracker: &Tracker, credential: Option<&TrackerCredential>) -> SecretHash {
    let owner = tracker.name().split('/').next().unwrap_or_default();
    let caller = match credential {
        Some(TrackerCredential::Token(token)) => token.clone(),
        Some(TrackerCredential::GithubApp(app)) => format!("{} {owner}", app.app_id),
        None => String::new(),
    };
    hash_secret(&format!("{} {caller}", tracker.api_url))
}

/// Passes `outcome` on. It saves the repository's present name, and any rate limit, which pauses
/// every job with this token on every server.
pub async fn close_session<T>(app: &App, client: Client, outcome: Result<T>) -> Result<T> {
    let tracker = &client.tracker;
    if client.is_identified {
        trackers::save_identity(&mut app.db().await?, tracker).await?;
    }
    if let Some(wait) = client.limited_for {
        // A limit that strikes while calls are left is a secondary one, whose length is a guess.
        let is_secondary = client.rest(0).is_zero();
        trackers::pause(&mut app.db().await?, tracker.id, wait, is_secondary).await?;
    }
    if client.is_app_token_stale {
        app.app_tokens
            .forget(tracker.credential.as_deref().unwrap_or_default());
        return outcome.map_err(|_| {
            Failure::transient("The app's token was refused, so a new one is fetched.")
        });
    }
    outcome
}

/// Decrypts a stored credential. A failure is transient: another server may have the right key.
pub fn unseal(app: &App, sealed: &[u8]) -> Result<String> {
    (app.secret_key()?.open(sealed))
        .map_err(|error| Failure::transient(format!("Cannot decrypt: {error}.")))
}
