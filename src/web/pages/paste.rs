//! The paste form. Whatever fails, it comes back with what was typed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use askama::Template;
use axum::extract::multipart::Field;
use axum::extract::{Multipart, State};
use axum::response::{IntoResponse, Redirect, Response};

use super::crash_card::{Context, CrashCard};
use super::layout::Layout;
use super::respond::render;
use super::words::TextWords;
use crate::app::browse::cluster_list::ClusterSummary;
use crate::app::browse::report_view::Depth;
use crate::app::ingest::check::Matches;
use crate::app::ingest::intake::{SMALL_BYTES, Upload};
use crate::app::ingest::new_report::Details;
use crate::app::ingest::submit::Submission;
use crate::app::{Caller, Error, Result, browse, ingest};
use crate::model::Action;
use crate::web::problem::Problem;
use crate::web::state::WebApp;
use crate::web::upload;

/// The most text that is put back in the form, and that is read from an unknown caller.
const KEPT_BYTES: usize = 2 * 1024 * 1024;
const SHORT_FIELD_BYTES: usize = 4096;
const MOST_FILES: usize = 100;
const MOST_FIELDS: usize = MOST_FILES + 16;
const SAMPLE: &str = "panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x6f2a1c]

goroutine 1 [running]:
example.com/shop/cart.(*Cart).Total(0x0)
\t/src/shop/cart/cart.go:42 +0x1c
example.com/shop/checkout.Summarise({0x8a1f40, 0xc00012e000})
\t/src/shop/checkout/summary.go:87 +0x65
main.main()
\t/src/shop/main.go:19 +0x2f
";

#[derive(Default)]
struct Typed {
    text: String,
    project: String,
    release: String,
    /// There was more text than the form can show again.
    is_text_dropped: bool,
    wants_save: bool,
    /// Made at the first Save and kept in a refused form, so that a second Save stores nothing more.
    attempt: String,
}

struct Checked {
    matches: Matches,
    clusters: Vec<ClusterSummary>,
    repository_url: Option<String>,
}

#[derive(Template)]
#[template(path = "paste.html")]
struct PastePage {
    layout: Layout,
    typed: Typed,
    /// Those that the caller may save to.
    projects: Vec<String>,
    may_save: bool,
    max_bytes: usize,
    problem: Option<Problem>,
    checked: Option<Checked>,
}

impl PastePage {
    /// `caller` is none if it could not be identified.
    async fn new(
        app: &WebApp,
        caller: Option<&Caller>,
        mut typed: Typed,
        is_healthy: bool,
    ) -> Self {
        let mut projects = None;
        if let Some(caller) = caller.filter(|_| is_healthy) {
            projects = browse::project_names(app, caller, Action::Submit)
                .await
                .ok();
        }
        if let Some([only]) = projects.as_deref().filter(|_| typed.project.is_empty()) {
            typed.project.clone_from(only);
        }
        let layout = caller.map_or_else(Layout::for_unknown_caller, Layout::new);
        Self {
            layout: layout.within("paste"),
            may_save: projects.as_ref().is_none_or(|names| !names.is_empty())
                || caller.is_some_and(Caller::may_create_project_by_submitting),
            projects: projects.unwrap_or_default(),
            max_bytes: app.limits.max_report_bytes(),
            problem: None,
            checked: None,
            typed,
        }
    }

    async fn render(self, app: &WebApp) -> Result<Response> {
        let crashes = self.checked.iter().map(|it| it.matches.crashes.len());
        let weight = self.typed.text.len() + crashes.sum::<usize>() * SMALL_BYTES;
        app.intake.work(weight, move || render(&self)).await?
    }
}

impl Checked {
    fn cards(&self) -> askama::Result<String> {
        let context = Context {
            crash_count: self.matches.crashes.len(),
            clusters: &self.clusters,
            repository_url: self.repository_url.as_deref(),
            report_id: None,
        };
        (self.matches.crashes.iter().zip(1..))
            .map(|(crash, number)| CrashCard::new(&context, number, crash, None).render())
            .collect()
    }
}

pub async fn form(State(app): State<WebApp>, caller: Caller) -> Result<Response> {
    render(&PastePage::new(&app, Some(&caller), Typed::default(), true).await)
}

pub async fn receive(
    State(app): State<WebApp>,
    caller: Result<Caller>,
    mut fields: Multipart,
) -> Result<Response> {
    let mut typed = Typed::default();
    let limit = match caller {
        Ok(_) => app.limits.max_report_bytes(),
        Err(_) => KEPT_BYTES,
    };
    let upload = read(&app, &mut fields, &mut typed, limit).await;
    let caller = match caller {
        Ok(caller) => caller,
        Err(error) => return refuse(&app, None, typed, error).await,
    };
    if typed.wants_save && typed.attempt.is_empty() {
        typed.attempt = crate::model::new_public_id();
    }
    let outcome = match upload {
        Ok(upload) if typed.wants_save => match save(&app, &caller, &typed, upload).await {
            Ok(id) => return Ok(Redirect::to(&format!("/reports/{id}")).into_response()),
            Err(error) => Err(error),
        },
        Ok(upload) => check(&app, &caller, &typed, upload).await,
        Err(error) => Err(error),
    };
    match outcome {
        Ok(checked) => {
            let mut page = PastePage::new(&app, Some(&caller), typed, true).await;
            page.checked = Some(checked);
            page.render(&app).await
        }
        Err(error) => refuse(&app, Some(&caller), typed, error).await,
    }
}

/// The form again, under the error's own status and headers.
async fn refuse(
    app: &WebApp,
    caller: Option<&Caller>,
    typed: Typed,
    error: Error,
) -> Result<Response> {
    let is_healthy = !matches!(error, Error::Unavailable(_));
    let (mut parts, _) = error.into_response().into_parts();
    let mut page = PastePage::new(app, caller, typed, is_healthy).await;
    page.problem = parts.extensions.remove();
    let (page_parts, body) = page.render(app).await?.into_parts();
    parts.headers.extend(page_parts.headers);
    Ok(Response::from_parts(parts, body))
}

async fn save(app: &WebApp, caller: &Caller, typed: &Typed, upload: Upload) -> Result<String> {
    if typed.project.trim().is_empty() {
        return Err(Error::invalid("Name the project to save it under."));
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
    Ok(report.id)
}

async fn check(app: &WebApp, caller: &Caller, typed: &Typed, upload: Upload) -> Result<Checked> {
    let project = typed.project.trim();
    let matches = ingest::check(app, caller, Some(project), Some(&typed.release), upload);
    let matches = matches.await?;
    let clusters = matches.crashes.iter().flat_map(|it| it.cluster_id.clone());
    let clusters: Vec<_> = clusters.collect();
    let project = browse::visible_project(app, caller, project).await?;
    Ok(Checked {
        clusters: browse::summaries_of(app, caller, &clusters).await?,
        repository_url: project.and_then(|project| project.repository_url),
        matches,
    })
}

/// Fills `typed` as far as the form can be read, and gives the text or the files.
async fn read(
    app: &WebApp,
    fields: &mut Multipart,
    typed: &mut Typed,
    limit: usize,
) -> Result<Upload> {
    let (mut files, mut has_text, mut left) = (Vec::new(), false, limit);
    for count in 0.. {
        let Some(field) = fields.next_field().await.map_err(|_| broken_off())? else {
            break;
        };
        if count == MOST_FIELDS || files.len() > MOST_FILES {
            typed.is_text_dropped = true;
            return Err(Error::invalid(format!(
                "Choose at most {MOST_FILES} files, or send them as one zip."
            )));
        }
        match field.name().unwrap_or_default() {
            "project" => typed.project = short_value(field).await?,
            "release" => typed.release = short_value(field).await?,
            "attempt" => typed.attempt = short_value(field).await?,
            "action" => typed.wants_save = short_value(field).await? == "save",
            kind @ ("text" | "file") => {
                let (is_text, name) = (
                    kind == "text",
                    field.file_name().unwrap_or_default().to_owned(),
                );
                let upload = upload::collect(&app.intake, field, None, left).await;
                let upload =
                    upload.inspect_err(|_| typed.is_text_dropped = typed.text.is_empty())?;
                if !upload.bytes.trim_ascii().is_empty() {
                    if is_text {
                        has_text = true;
                        keep(app, typed, &upload).await;
                    }
                    left -= upload.bytes.len();
                    files.push((name, upload));
                }
            }
            _ => drop(short_value(field).await?),
        }
    }
    let upload = match files.len() {
        0 => {
            return Err(Error::Malformed(
                "The report is empty. Paste the crash's text, or choose a file.".into(),
            ));
        }
        1 => files.remove(0).1,
        _ if has_text => {
            return Err(Error::invalid(
                "Paste a text or choose files, but not both.",
            ));
        }
        _ => app.intake.join(files).await?,
    };
    if !has_text {
        keep(app, typed, &upload).await;
    }
    Ok(upload)
}

/// A file's text goes into the form too, so that Save can follow Check.
async fn keep(app: &WebApp, typed: &mut Typed, upload: &Upload) {
    if upload.bytes.len() > KEPT_BYTES {
        typed.is_text_dropped = true;
        return;
    }
    let bytes = upload.bytes.clone();
    let decode = move || crate::formats::decode(bytes, KEPT_BYTES);
    match app.intake.work(upload.bytes.len(), decode).await {
        Ok(Ok(text)) => typed.text = text,
        _ => typed.is_text_dropped = true,
    }
}

async fn short_value(mut field: Field<'_>) -> Result<String> {
    let mut value = Vec::new();
    while let Some(chunk) = field.chunk().await.map_err(|_| broken_off())? {
        value.extend_from_slice(&chunk);
        if value.len() > SHORT_FIELD_BYTES {
            let name = field.name().unwrap_or_default().clip(40);
            return Err(Error::invalid(format!("The field `{name}` is too long.")));
        }
    }
    Ok(String::from_utf8_lossy(&value).into_owned())
}

fn broken_off() -> Error {
    Error::Malformed("The upload broke off before its end.".into())
}
