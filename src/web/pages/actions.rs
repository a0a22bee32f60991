//! The forms that triage, split and delete. Each ends on the page that shows its effect.

use askama::Template;
use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::{Redirect, Response};
use chrono::{TimeDelta, Utc};
use serde::Deserialize;

use super::cluster::site_phrase;
use super::layout::Layout;
use super::merge;
use super::respond::{link, render};
use super::words::{CountWords, TextWords};
use crate::app::browse::cluster_view::{ClusterView, Variant};
use crate::app::browse::query::ClusterQuery;
use crate::app::triage::split::SiteCount;
use crate::app::triage::status::{NewDependencyFix, StateChange};
use crate::app::{Caller, Error, InField, Result, browse, ingest, triage};
use crate::model::Status;
use crate::model::alert::IgnoreUntil;
use crate::store::to_json;
use crate::web::forms::Fields;
use crate::web::state::WebApp;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateForm {
    project: String,
    status: Option<Status>,
    fixed_in: String,
    /// Whose version is meant: `project:NAME` or `module:PATH`.
    whose: String,
    next_release: Option<String>,
    assignee: Option<String>,
    /// A project and a user, as a JSON array.
    assignment: Option<String>,
    module: Option<String>,
    module_fixed_in: String,
    note: Option<String>,
    /// What ends the status `ignored`. An empty field ends nothing.
    until_hours: Option<String>,
    until_occurrences: String,
    until_spike: Option<String>,
}

impl From<StateForm> for StateChange {
    fn from(mut form: StateForm) -> Self {
        let is_resolving = form.status == Some(Status::Resolved);
        match form.whose.split_once(':') {
            Some(("project", name)) => form.project = name.to_owned(),
            Some(("module", path)) if is_resolving && !form.fixed_in.trim().is_empty() => {
                form.module = Some(path.to_owned());
                form.module_fixed_in = std::mem::take(&mut form.fixed_in);
            }
            _ => {}
        }
        if let Some((project, user)) = form
            .assignment
            .and_then(|pair| serde_json::from_str(&pair).ok())
        {
            (form.project, form.assignee) = (project, Some(user));
        }
        let versions = |list: &str| {
            let versions = list.split([',', ' ']).filter(|it| !it.is_empty());
            versions.map(str::to_owned).collect()
        };
        let hours = |hours: &str| TimeDelta::hours(hours.parse::<u16>().unwrap_or(0).into());
        let occurrences = Some(form.until_occurrences.trim()).filter(|it| !it.is_empty());
        Self {
            // What is no number becomes 0, which is refused with the reason.
            ignore_until: form.until_hours.map(|it| IgnoreUntil {
                time: (!it.is_empty()).then(|| Utc::now() + hours(&it)),
                occurrences: occurrences.map(|it| it.parse().unwrap_or(0)),
                spike: form.until_spike.is_some(),
            }),
            project: Some(form.project).filter(|name| !name.is_empty()),
            fixed_in: if is_resolving {
                versions(&form.fixed_in)
            } else {
                Vec::new()
            },
            fixed_in_next_release: is_resolving && form.next_release.is_some(),
            is_for_one_project: true,
            status: form.status,
            assignee: form.assignee,
            dependency_fix: form.module.map(|module| NewDependencyFix {
                module,
                versions: versions(&form.module_fixed_in),
            }),
            note: form.note,
        }
    }
}

pub async fn change_state(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    fields: Fields,
    Form(mut form): Form<StateForm>,
) -> Result<Redirect> {
    form.assignment.take_if(|_| !fields.is_edited("assignment"));
    let clusters = std::slice::from_ref(&id);
    let changed = triage::change_states(&app, &caller, clusters, &form.into()).await;
    // Each of the forms that come here has one of these.
    let mut texts = [
        "fixed_in",
        "module_fixed_in",
        "note",
        "assignment",
        "until_occurrences",
    ]
    .into_iter();
    match texts.find(|name| fields.get(name).is_some()) {
        Some(name) => changed.in_field(name)?,
        None => changed?,
    }
    Ok(to_cluster(&id))
}

/// Acts on the ticked clusters, within the list's project if it has one.
pub async fn bulk(
    State(app): State<WebApp>,
    caller: Caller,
    Query(query): Query<ClusterQuery>,
    Form(fields): Form<Vec<(String, String)>>,
) -> Result<Redirect> {
    let values = |wanted: &'static str| {
        let named = fields.iter().filter(move |(name, _)| name == wanted);
        named.map(|(_, value)| value.clone())
    };
    if query.names_several_projects() {
        return Err(Error::invalid(
            "This search names several projects. Choose one to change it alone, or none to change all.",
        ));
    }
    let clusters: Vec<_> = values("cluster").collect();
    let mut form = StateForm {
        project: query.only_project().unwrap_or_default(),
        fixed_in: values("fixed_in").collect(),
        ..StateForm::default()
    };
    match values("action").next().unwrap_or_default().as_str() {
        "merge" => return merge::propose(&app, &caller, &clusters, &query).await,
        "take" => form.assignee = Some(caller.name().to_owned()),
        status => {
            let unknown = |_| Error::invalid("Choose what to do with the clusters.");
            form.status = Some(status.parse().map_err(unknown)?);
        }
    }
    (triage::change_states(&app, &caller, &clusters, &form.into())).await?;
    Ok(Redirect::to(&link("/clusters", &query)))
}

#[derive(Deserialize)]
pub struct Other {
    other: String,
}

pub async fn not_same(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Form(form): Form<Other>,
) -> Result<Redirect> {
    let decision = triage::not_same(&app, &caller, &id, &form.other).await?;
    Ok(to_cluster(&decision.cluster_id))
}

#[derive(Deserialize)]
pub struct Entry {
    event: String,
}

pub async fn undo(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Form(form): Form<Entry>,
) -> Result<Redirect> {
    triage::undo(&app, &caller, &form.event).await?;
    Ok(to_cluster(&id))
}

pub async fn delete_note(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Form(form): Form<Entry>,
) -> Result<Redirect> {
    triage::delete_note(&app, &caller, &form.event).await?;
    Ok(to_cluster(&id))
}

#[derive(Deserialize)]
pub struct ReleaseForm {
    release: String,
}

pub async fn set_release(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    fields: Fields,
    Form(form): Form<ReleaseForm>,
) -> Result<Redirect> {
    if fields.is_edited("release") {
        triage::set_release(&app, &caller, &id, &form.release).await?;
    }
    Ok(Redirect::to(&format!("/reports/{id}")))
}

#[derive(Template)]
#[template(path = "split.html")]
struct SplitPage<'a> {
    layout: Layout,
    view: &'a ClusterView,
    variant: &'a Variant,
    sites: Vec<SiteCount>,
}

pub async fn split_form(
    State(app): State<WebApp>,
    caller: Caller,
    Path(group): Path<String>,
) -> Result<Response> {
    let view = browse::cluster_of_group(&app, &caller, &group).await?;
    let variant = view.variants.iter().find(|it| it.group_id == group);
    render(&SplitPage {
        layout: Layout::new(&caller).within("clusters"),
        variant: variant.ok_or(Error::NotFound("group"))?,
        sites: triage::sites(&app, &caller, &group).await?,
        view: &view,
    })
}

#[derive(Deserialize)]
pub struct Split {
    /// A site as JSON, or empty for the whole group.
    site: String,
}

pub async fn split(
    State(app): State<WebApp>,
    caller: Caller,
    Path(group): Path<String>,
    Form(form): Form<Split>,
) -> Result<Redirect> {
    let site = (!form.site.is_empty()).then(|| serde_json::from_str(&form.site));
    let site = site.transpose();
    let site = site.map_err(|_| Error::invalid("Choose one of the listed sites."))?;
    let decision = triage::split(&app, &caller, &group, site).await?;
    Ok(to_cluster(&decision.cluster_id))
}

pub async fn delete_report(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Redirect> {
    ingest::delete_report(&app, &caller, &id).await?;
    Ok(Redirect::to("/reports"))
}

fn to_cluster(id: &str) -> Redirect {
    let id: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
    Redirect::to(&format!("/clusters/{id}"))
}
