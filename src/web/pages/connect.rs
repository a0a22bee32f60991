//! First steps: the commands that connect a service to a project. An empty project shows them by itself.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::response::Response;
use serde::Deserialize;

use super::layout::Layout;
use super::respond::{link, render};
use crate::app::access::tokens::NewToken;
use crate::app::projects::first_steps::{FirstSteps, first_steps};
use crate::app::{Caller, Result, access, browse};
use crate::model::Action;
use crate::web::forms::Outcome;
use crate::web::site::Client;
use crate::web::state::WebApp;

/// What `parts/connect.html` shows.
pub struct Connect {
    pub steps: FirstSteps,
    origin: String,
}

pub struct Recipe {
    pub title: &'static str,
    pub commands: String,
}

impl Connect {
    async fn new(app: &WebApp, caller: &Caller, client: &Client, project: &str) -> Result<Self> {
        Ok(Self {
            steps: first_steps(app, caller, project).await?,
            origin: client.origin.clone(),
        })
    }

    /// `None` once the project has a report, and for whoever may not submit to it.
    pub async fn if_empty(
        app: &WebApp,
        caller: &Caller,
        client: &Client,
        project: &str,
    ) -> Option<Self> {
        let connect = Self::new(app, caller, client, project).await.ok()?;
        (!connect.steps.has_report && !caller.is_visitor()).then_some(connect)
    }

    /// A token that was just made is filled in.
    pub fn recipes(&self, layout: &Layout) -> [Recipe; 5] {
        let notice = layout.page.notice.as_ref();
        let made = notice
            .and_then(|it| it.secret.as_deref())
            .filter(|it| it.starts_with("panicle_"));
        let (origin, token) = (quoted(&self.origin), made.unwrap_or("TOKEN"));
        let settings = format!("export PANICLE_URL={origin} PANICLE_TOKEN={token}");
        let project = format!("--project={}", quoted(&self.steps.project));
        let route = |path| {
            quoted(&(self.origin.clone() + &link(path, &[("project", &self.steps.project)])))
        };
        [
            ("Run the program under panicle. This sees every crash, with no change to its code.",
             format!("{settings}\npanicle run {project} --environment production -- ./server")),
            ("Or follow its log file.", format!("{settings}\npanicle submit --follow {project} /var/log/server.log")),
            ("Or post its logs here, as Fluent Bit, Vector and syslog-ng can.",
             format!("curl -H 'Authorization: Bearer {token}' --data-binary @server.log {}", route("/api/v1/logs"))),
            ("Or export its logs with OpenTelemetry.",
             format!("export OTEL_EXPORTER_OTLP_LOGS_ENDPOINT={}\nexport OTEL_EXPORTER_OTLP_LOGS_HEADERS=Authorization=Bearer%20{token}", route("/v1/logs"))),
            ("In CI, fail the build on a new crash.",
             format!("{settings}\nset -o pipefail\ngo test ./... 2>&1 | panicle submit --tee --fail-on new {project} --environment ci")),
        ]
        .map(|(title, commands)| Recipe { title, commands })
    }
}

/// A word as a shell must be given it. A project's name can hold anything.
fn quoted(word: &str) -> String {
    if word
        .bytes()
        .all(|it| it.is_ascii_alphanumeric() || b"/._-:".contains(&it))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[derive(Deserialize)]
pub struct Choice {
    #[serde(default)]
    project: String,
}

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage {
    layout: Layout,
    projects: Vec<String>,
    /// `None` for someone who may submit to no project.
    connect: Option<Connect>,
}

pub async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Query(choice): Query<Choice>,
) -> Result<Response> {
    let projects = browse::project_names(&app, &caller, Action::Submit).await?;
    let connect = match Some(&choice.project)
        .filter(|it| !it.is_empty())
        .or(projects.first())
    {
        Some(project) => Some(Connect::new(&app, &caller, &client, project).await?),
        None => None,
    };
    render(&ConnectPage {
        layout: Layout::new(&caller),
        projects,
        connect,
    })
}

pub async fn make_token(
    State(app): State<WebApp>,
    caller: Caller,
    Form(choice): Form<Choice>,
) -> Result<Outcome> {
    let project = first_steps(&app, &caller, &choice.project).await?.project;
    let page = link("/connect", &[("project", &project)]);
    let new = NewToken {
        name: "Service".into(),
        scopes: vec![Action::Submit],
        project: Some(project),
    };
    let token = access::create_token(&app, &caller, new).await?.token;
    let text = "This token can only submit to this project. The commands below have it filled in.";
    Ok(Outcome::done(&page, text).with_secret(token.unwrap_or_default()))
}
