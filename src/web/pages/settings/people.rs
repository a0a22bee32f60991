//! An administrator's page of all accounts.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::Outcome;
use crate::triage::accounts::links::{LinkView, NewInvitation};
use crate::triage::accounts::users::UserView;
use crate::triage::{Caller, Result};
use crate::web::App;
use crate::web::pages::layout::Layout;
use crate::web::site::Client;

pub fn router() -> Router<App> {
    Router::new().route("/people", get(show).post(act))
}

#[derive(Template)]
#[template(path = "settings/people.html")]
struct PeoplePage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    users: Vec<UserView>,
    invitations: Vec<LinkView>,
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Invite,
    Withdraw { id: String },
    Promote { id: String },
    Demote { id: String },
    Reset { id: String },
    Delete { id: String },
}

async fn page(app: &App, caller: &Caller, outcome: Outcome) -> Result<Response> {
    let users = app.triage.users(caller).await?;
    let mut invitations = app.triage.invitations(caller).await?;
    invitations.retain(|link| link.project_id.is_none());
    outcome.render(&PeoplePage {
        layout: Layout::new(caller),
        outcome: &outcome,
        users,
        invitations,
    })
}

async fn show(State(app): State<App>, caller: Caller) -> Result<Response> {
    page(&app, &caller, Outcome::Nothing).await
}

async fn act(
    State(app): State<App>,
    caller: Caller,
    client: Client,
    Form(act): Form<Act>,
) -> Result<Response> {
    let triage = &app.triage;
    let outcome = match act {
        Act::Invite => {
            let link = triage
                .invite(
                    &caller,
                    NewInvitation {
                        project_id: None,
                        role: None,
                    },
                )
                .await;
            link.map(|link| Outcome::link("The invitation, for one person", &client, link))
        }
        Act::Reset { id } => (triage.reset_link(&caller, &id).await)
            .map(|link| Outcome::link("The link that sets a new password", &client, link)),
        Act::Withdraw { id } => (triage.withdraw_invitation(&caller, &id).await)
            .map(|()| Outcome::Done("The invitation is withdrawn.")),
        Act::Promote { id } => {
            (triage.set_admin(&caller, &id, true).await).map(|_| Outcome::Done("Saved."))
        }
        Act::Demote { id } => {
            (triage.set_admin(&caller, &id, false).await).map(|_| Outcome::Done("Saved."))
        }
        Act::Delete { id } => (triage.delete_user(&caller, &id).await)
            .map(|()| Outcome::Done("The account is deleted.")),
    };
    page(&app, &caller, Outcome::of(outcome)?).await
}
