//! Takes a batch of shipped logs. Streams with no sign of a crash cost one query between them.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use utoipa::ToSchema;

use super::joining::join;
use super::routing;
use super::stream_reports::{Arrival, Part};
use crate::app::ingest::intake::Upload;
use crate::app::ingest::new_report::Details;
use crate::app::ingest::occurrences::stable_hash;
use crate::app::{App, Caller, Error, Result};
use crate::formats::logs::{self, BatchError, Lines, Origin, Stream, traces};
use crate::formats::redact::redact;
use crate::model::{Action, DropReason, Project};
use crate::store::services::{drops, streams};
use crate::store::to_json;

/// Services with a crash in one batch. Each costs a query.
const MOST_SERVICES: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Shipper,
    OtlpJson,
    OtlpProtobuf,
}

/// Where a batch goes. It is known before the batch is read, so that a refusal is quick.
pub struct Destination {
    project: Option<Project>,
    /// What the request says of all its records. It comes before their own fields.
    details: Details,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = LogReceipt)]
pub struct Receipt {
    /// The records in the batch.
    pub records: u64,
    /// The occurrences that were counted now. A stream's last trace is counted a few seconds later.
    pub occurrences: i64,
    /// The records of streams that showed a crash and have no project to go to.
    pub refused: u64,
    /// Why they were refused.
    pub detail: Option<String>,
}

pub async fn destination(
    app: &App,
    caller: &Caller,
    project: Option<&str>,
    details: Details,
) -> Result<Destination> {
    caller.require_scope(Action::Submit)?;
    if caller.is_visitor() {
        return Err(caller.refusal("Shipping logs needs a token."));
    }
    Ok(Destination {
        details: details.validated()?,
        project: routing::named(app, caller, project).await?,
    })
}

/// Returns once all that is kept of the batch is committed.
pub async fn receive(
    app: &App,
    caller: &Caller,
    destination: Destination,
    format: Format,
    upload: Upload,
) -> Result<Receipt> {
    let Upload {
        bytes,
        reservation: _reservation,
    } = upload;
    let named = destination.project.clone();
    let mut all = app
        .intake
        .work(bytes.len(), move || read(&bytes, format, &destination))
        .await??;
    let mut receipt = Receipt {
        records: all.iter().map(|it| it.stream.record_count).sum(),
        ..Receipt::default()
    };
    let quiet = Vec::from_iter(all.iter().filter(|it| !it.has_sign).map(|it| it.key));
    if !quiet.is_empty() {
        let holding =
            HashSet::<i64>::from_iter(streams::holding(&mut app.db().await?, &quiet).await?);
        all.retain(|it| it.has_sign || holding.contains(&it.key));
    }
    let arrivals = route(app, caller, named, all, &mut receipt).await?;
    receipt.occurrences = join(app, arrivals).await?;
    Ok(receipt)
}

/// One stream's part of the batch.
struct Sorted {
    key: i64,
    has_sign: bool,
    stream: Stream,
    idempotency_key: Option<String>,
}

fn read(bytes: &[u8], format: Format, destination: &Destination) -> Result<Vec<Sorted>> {
    // Checking that it is all UTF-8 is much quicker than looking for what is not.
    let text = || str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    let streams = match format {
        Format::Shipper
            if bytes
                .first()
                .is_some_and(|it| matches!(it, 0x80..=0x9f | 0xdc..=0xdf))
                && str::from_utf8(bytes).is_err() =>
        {
            Err(BatchError::Malformed(
                "it looks like MessagePack. Set the shipper's format to JSON".into(),
            ))
        }
        Format::Shipper => logs::shipper::read(&text()),
        Format::OtlpJson => logs::read_otlp_json(&text()),
        Format::OtlpProtobuf => logs::read_otlp_protobuf(bytes),
    };
    let streams = streams.map_err(|error| match error {
        BatchError::Malformed(_) => Error::Malformed(error.to_string()),
        BatchError::TooLarge => Error::TooLarge(error.to_string()),
    })?;
    let Destination { project, details } = destination;
    let sort = |mut stream: Stream| {
        let own = &stream.origin;
        // From the record's own fields, so that the request's cannot join two streams.
        let key = stable_hash(&[
            project.as_ref().map_or("", |it| &it.name).as_bytes(),
            to_json(&(own, &own.instance, &details.release, &details.labels)).as_bytes(),
        ]);
        stream.origin = Origin {
            service: own
                .service
                .as_deref()
                .filter(|_| project.is_none())
                .map(|name| redact(name).text.into_owned()),
            release: details.release.clone().or(own.release.clone()),
            labels: details.labels.clone().or(&own.labels),
            instance: String::new(),
        };
        Sorted {
            key,
            has_sign: traces::may_hold_crash(&stream.lines.text),
            stream,
            idempotency_key: details.idempotency_key.clone(),
        }
    };
    Ok(streams.into_iter().map(sort).collect())
}

/// Gives each stream its project. Those that have none are counted in `receipt`, and for administrators.
async fn route(
    app: &App,
    caller: &Caller,
    named: Option<Project>,
    all: Vec<Sorted>,
    receipt: &mut Receipt,
) -> Result<Vec<Arrival>> {
    let (mut routes, mut refused, mut arrivals) = (HashMap::new(), BTreeMap::new(), Vec::new());
    routes.extend(named.map(|project| (String::new(), Ok(project))));
    for Sorted {
        key,
        stream,
        idempotency_key,
        ..
    } in all
    {
        let service = stream.origin.service.clone().unwrap_or_default();
        if !routes.contains_key(&service) {
            if routes.len() == MOST_SERVICES {
                return Err(Error::TooLarge(format!(
                    "A batch has crashes of at most {MOST_SERVICES} services. Send smaller batches."
                )));
            }
            routes.insert(
                service.clone(),
                routing::of_service(app, caller, &service).await?,
            );
        }
        let Stream {
            origin,
            lines,
            record_count,
            ..
        } = stream;
        match &routes[&service] {
            Ok(project) => arrivals.push(Arrival::new(
                app,
                key,
                project.clone(),
                origin,
                Some(Part {
                    lines,
                    idempotency_key,
                }),
            )?),
            Err(reason) if shows_crash(&lines) => {
                receipt.refused += record_count;
                *refused.entry((*reason, service)).or_insert(0) += lines.times.len() as i64;
            }
            Err(_) => {}
        }
    }
    for ((reason, service), lines) in refused {
        drops::add(&mut app.db().await?, None, &service, reason, lines).await?;
        receipt.detail.get_or_insert_with(|| match reason {
            DropReason::NoService => format!("A crash was refused. {}", reason.explanation()),
            _ => format!(
                "A crash of the service `{service}` was refused. {}",
                reason.explanation()
            ),
        });
    }
    Ok(arrivals)
}

/// As opposed to a mere mention of a panic, whose loss is worth no notice.
fn shows_crash(lines: &Lines) -> bool {
    traces::opens_crash(&lines.text)
}
