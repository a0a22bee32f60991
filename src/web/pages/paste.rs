//! The paste form. Whatever fails, it comes back with what was typed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use askama::Template;
use axum::extract::{Multipart, State};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::crash_card::{Context, CrashCard};
use super::layout::Layout;
use super::paste_fields::{SHOWN_BYTES, Typed, digest};
use super::respond::{refusal, render};
use super::settings::SignInPage;
use super::words::TextWords;
use crate::app::browse::cluster_list::ClusterSummary;
use crate::app::browse::report_view::Depth;
use crate::app::ingest::check::Matches;
use crate::app::ingest::intake::{SMALL_BYTES, Upload};
use crate::app::ingest::memory::Reservation;
use crate::app::ingest::new_report::Details;
use crate::app::ingest::submit::Submission;
use crate::app::source::view::wait_for_report;
use crate::app::source::website;
use crate::app::{Caller, Error, InField, Result, browse, ingest};
use crate::model::Action;
use crate::source::hosting::Website;
use crate::web::forms::{Draft, Reason, packing, resume};
use crate::web::state::WebApp;
use crate::web::upload;

/// It fits the repository of `panicle demo`.
pub const SAMPLE: &str = include_str!("sample_crash.txt");

struct Checked {
    matches: Matches,
    clusters: Vec<ClusterSummary>,
    project: String,
    website: Option<Website>,
}

#[derive(Template)]
#[template(path = "paste.html")]
struct PastePage {
    layout: Layout,
    /// Those that the caller may save to.
    projects: Vec<String>,
    /// Empty unless there is just one.
    only_project: String,
    may_save: bool,
    max_bytes: usize,
    is_text_dropped: bool,
    needs_sign_in: bool,
    checked: Option<Checked>,
}

impl PastePage {
    /// `caller` is none if it could not be identified.
    async fn new(app: &WebApp, caller: Option<&Caller>, is_healthy: bool) -> Self {
        let mut projects = None;
        if let Some(caller) = caller.filter(|_| is_healthy) {
            projects = browse::project_names(app, caller, Action::Submit)
                .await
                .ok();
        }
        let layout = caller.map_or_else(Layout::for_unknown_caller, Layout::new);
        Self {
            layout: layout.within("paste"),
            only_project: match projects.as_deref() {
                Some([only]) => only.clone(),
                _ => String::new(),
            },
            may_save: projects.as_ref().is_none_or(|names| !names.is_empty())
                || caller.is_some_and(Caller::may_create_project_by_submitting),
            projects: projects.unwrap_or_default(),
            max_bytes: app.limits.max_report_bytes(),
            is_text_dropped: false,
            needs_sign_in: false,
            checked: None,
        }
    }

    async fn render_with(mut self, app: &WebApp, typed: Typed, reason: Reason) -> Result<Response> {
        self.is_text_dropped = typed.is_text_dropped;
        let (fields, reservation) = typed.into_fields();
        let length = |name| fields.get(name).map_or(0, str::len);
        let carried = length("carried");
        let crashes = self
            .checked
            .as_ref()
            .map_or(0, |it| it.matches.crashes.len());
        let weight = length("text") + carried + crashes * SMALL_BYTES;
        self.layout = self.layout.with_draft(Draft::new(fields, reason));
        let html = app.intake.work(weight, move || self.render()).await?;
        Ok(page_holding(
            html.map_err(anyhow::Error::from)?,
            carried,
            reservation,
        ))
    }
}

/// A page that carries a text keeps its share of memory until it is sent.
fn page_holding(html: String, carried_bytes: usize, reservation: Reservation) -> Response {
    match carried_bytes {
        0 => Html(html).into_response(),
        _ => Html(upload::reserved_body(html.into_bytes(), reservation)).into_response(),
    }
}

fn size_of_carried(packed: &str) -> Option<String> {
    let mib = packing::unpacked_length(packed).ok()? as f64 / f64::from(1 << 20);
    Some(if mib < 2.0 {
        "over 2 MiB".to_owned()
    } else {
        format!("{mib:.1} MiB")
    })
}

impl Checked {
    fn cards(&self, layout: &Layout) -> askama::Result<String> {
        let context = Context {
            crash_count: self.matches.crashes.len(),
            clusters: &self.clusters,
            layout,
            project: &self.project,
            website: self.website.as_ref(),
            report_id: None,
        };
        (self.matches.crashes.iter().zip(1..))
            .map(|(crash, number)| CrashCard::new(&context, number, crash, None).render())
            .collect()
    }
}

pub async fn form(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    render(&PastePage::new(&app, Some(&caller), true).await)
}

pub async fn receive(
    State(app): State<WebApp>,
    caller: Result<Caller>,
    mut form: Multipart,
) -> Result<Response> {
    let mut typed = Typed::default();
    let limit = match caller {
        // While the database is down, anyone may be a member whose text must come back.
        Ok(_) | Err(Error::Unavailable(_)) => app.limits.max_report_bytes(),
        Err(_) => SHOWN_BYTES,
    };
    let upload = typed.read(&app, &mut form, limit).await;
    if typed.action == "sign_in" {
        return sign_in_first(&app, typed).await;
    }
    let caller = match caller {
        Ok(caller) => caller,
        Err(error) => return refuse(&app, None, typed, error).await,
    };
    if typed.attempt.is_empty() {
        typed.attempt = crate::model::new_public_id();
    }
    let outcome = match upload {
        Ok(upload) if typed.action == "save" => match save(&app, &caller, &typed, upload).await {
            Ok(id) => return Ok(Redirect::to(&format!("/reports/{id}")).into_response()),
            Err(error) => Err(error),
        },
        Ok(upload) => check(&app, &caller, &typed, upload).await,
        Err(error) => Err(error),
    };
    match outcome {
        Ok(checked) => {
            let mut page = PastePage::new(&app, Some(&caller), true).await;
            page.checked = Some(checked);
            page.render_with(&app, typed, Reason::Previewed).await
        }
        Err(error) => refuse(&app, Some(&caller), typed, error).await,
    }
}

async fn sign_in_first(app: &WebApp, typed: Typed) -> Result<Response> {
    let (fields, _reservation) = typed.into_fields();
    let carried = app.intake.work(SHOWN_BYTES, move || resume::carry(&fields));
    let mut page = SignInPage::new("/");
    match carried.await? {
        Some(carried) => page.carried = carried,
        None => {
            page.problem =
                Some("Your text is too long to keep. Sign in, and paste it again.".into())
        }
    }
    render(&page)
}

/// The form again, under the error's own status and headers.
async fn refuse(
    app: &WebApp,
    caller: Option<&Caller>,
    typed: Typed,
    error: Error,
) -> Result<Response> {
    let (mut problem, head) = refusal(error);
    let mut page = PastePage::new(app, caller, problem.status != 503).await;
    problem.field = problem.field.or(match problem.status {
        404 => Some("project"),
        400 | 413 | 422 => Some("text"),
        _ => None,
    });
    page.layout.is_visitor |= problem.status == 401;
    // To someone whose session has ended, a private project does not exist.
    page.needs_sign_in = page.layout.is_visitor && [401, 404].contains(&problem.status);
    let page = page
        .render_with(app, typed, Reason::Refused(problem))
        .await?;
    Ok((head, page).into_response())
}

async fn save(app: &WebApp, caller: &Caller, typed: &Typed, upload: Upload) -> Result<String> {
    if typed.project.trim().is_empty() {
        return Err(Error::invalid("Name the project to save it under.")).in_field("project");
    }
    // A text that was edited after a refusal is another report.
    let content =
        BuildHasherDefault::<DefaultHasher>::default().hash_one((&upload.bytes, &typed.release));
    let submission = Submission {
        project: typed.project.clone(),
        details: Details {
            release: Some(typed.release.clone()),
            idempotency_key: Some(format!("form {} {content:x}", typed.attempt)),
            ..Details::default()
        },
        upload,
    };
    let report = ingest::submit(app, caller, submission, Depth::Minimal).await?;
    app.metrics.count_report(&report);
    wait_for_report(app, &report.id).await;
    Ok(report.id)
}

async fn check(app: &WebApp, caller: &Caller, typed: &Typed, upload: Upload) -> Result<Checked> {
    let project = typed.project.trim();
    let matches = ingest::check(app, caller, Some(project), Some(&typed.release), upload);
    let matches = matches.await?;
    let clusters = matches.crashes.iter().flat_map(|it| it.cluster_id.clone());
    let clusters: Vec<_> = clusters.collect();
    let stored = browse::visible_project(app, caller, project).await?;
    Ok(Checked {
        clusters: browse::summaries_of(app, caller, &clusters).await?,
        website: website::by_name(app, caller, project).await?,
        project: stored.map_or_else(|| project.to_owned(), |it| it.name),
        matches,
    })
}
