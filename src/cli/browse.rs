//! `panicle list` and `panicle show`: a server's clusters, in the terminal.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::ensure;
use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::client::{Client, ServerArgs};
use super::terminal::{BOLD, DIM, GOOD, print, printable, printable_lines};
use crate::go::import_path::readable;
use crate::model::id_in_address;

const NONE_FOUND: u8 = 1;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 when a cluster was found, 1 when none was, 2 on an error.")]
pub struct ListArgs {
    /// As in the dashboard's search box, such as `is:open is:likely_fixed`
    #[arg(value_name = "QUERY")]
    query: Vec<String>,

    /// Only this project's clusters
    #[arg(long, short, value_name = "NAME")]
    project: Option<String>,

    /// The most clusters to print, up to 500
    #[arg(long, value_name = "COUNT", default_value_t = 30)]
    limit: u32,

    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
pub struct ShowArgs {
    /// A cluster's id, or its page's address
    id: String,

    /// Print the cluster as JSON, and not as a brief in Markdown
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    server: ServerArgs,
}

/// The parts that are shown. They are read loosely, since the server may be of another release.
#[derive(Deserialize)]
struct List {
    clusters: Vec<Row>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    id: String,
    class: String,
    status: String,
    culprit_function: Option<String>,
    message: Option<String>,
    statement: Option<String>,
    #[serde(default)]
    is_likely_fixed: bool,
    crash_count: i64,
    /// An older server does not give it.
    occurrence_count: Option<i64>,
    last_seen: DateTime<Utc>,
}

impl Row {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (id, status) = (printable(&self.id), printable(&self.status));
        let function = printable(&readable(
            self.culprit_function.as_deref().unwrap_or_default(),
        ));
        let count = self.occurrence_count.unwrap_or(self.crash_count);
        let day = self.last_seen.date_naive();
        let class = printable(&self.class.replace('_', " "));
        write!(
            out,
            "{id}  {status:<9} {count:>7}  {day}  {BOLD}{function}{BOLD:#} {class}"
        )?;
        if self.is_likely_fixed {
            write!(out, " {GOOD}(likely fixed){GOOD:#}")?;
        }
        let detail = self.statement.as_ref().or(self.message.as_ref());
        let detail = detail.map(|text| printable(&text.chars().take(120).collect::<String>()));
        writeln!(out, "\n    {DIM}{}{DIM:#}", detail.unwrap_or_default())
    }
}

pub async fn list(args: ListArgs) -> anyhow::Result<ExitCode> {
    let client = Client::new(&args.server)?;
    let (words, limit) = (args.query.join(" "), args.limit.to_string());
    let project = args.project.as_deref().unwrap_or_default();
    let query = [
        ("q", words.as_str()),
        ("project", project),
        ("limit", &limit),
    ];
    let answer = client.get("api/v1/clusters", &query).await?;
    let list: List = client.read(&answer)?;
    if args.json {
        print(&[&answer[..], b"\n"].concat())?;
    } else {
        let mut rows = Vec::new();
        list.clusters
            .iter()
            .try_for_each(|row| row.write(&mut rows))?;
        print(&rows)?;
        if list.clusters.is_empty() {
            eprintln!("No cluster matches.");
        } else if list.next.is_some() {
            eprintln!("There are more. Raise --limit, or narrow the search.");
        }
    }
    Ok(match list.clusters.len() {
        0 => ExitCode::from(NONE_FOUND),
        _ => ExitCode::SUCCESS,
    })
}

pub async fn show(args: ShowArgs) -> anyhow::Result<ExitCode> {
    let id = id_in_address(&args.id);
    ensure!(
        !id.is_empty() && id.bytes().all(|it| it.is_ascii_alphanumeric()),
        "that is not a cluster's id or address; `panicle list` prints the ids"
    );
    let form = if args.json { "" } else { "/markdown" };
    let answer = Client::new(&args.server)?
        .get(&format!("api/v1/clusters/{id}{form}"), &[])
        .await?;
    let text = printable_lines(String::from_utf8_lossy(&answer).trim_end()) + "\n";
    print(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
