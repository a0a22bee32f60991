//! The options that say where a crash happened.

use anyhow::ensure;

use crate::app::validate;
use crate::model::Labels;

#[derive(clap::Args)]
pub struct OriginArgs {
    /// The release that crashed, such as v1.2.3
    #[arg(long, env = "PANICLE_RELEASE", value_name = "VERSION")]
    release: Option<String>,

    /// Where it runs, such as production or ci
    #[arg(long, env = "PANICLE_ENVIRONMENT", value_name = "NAME")]
    environment: Option<String>,

    /// The machine or pod; for output that is watched, the default is this machine's name
    #[arg(long, env = "PANICLE_HOST", value_name = "NAME")]
    host: Option<String>,

    /// A tag to filter by, such as region=eu; may be repeated
    #[arg(long = "tag", value_name = "KEY=VALUE", value_parser = tag)]
    tags: Vec<(String, String)>,
}

impl OriginArgs {
    /// Refuses now what the server would refuse at the first crash. An empty value is none.
    pub fn checked(&self) -> anyhow::Result<Origin> {
        Ok(Origin {
            release: validate::optional_line("release", self.release.as_deref(), 100)?,
            labels: validate::labels(Labels {
                environment: self.environment.clone(),
                host: self.host.clone(),
                tags: self.tags.iter().cloned().collect(),
            })?,
        })
    }
}

pub struct Origin {
    pub release: Option<String>,
    labels: Labels,
}

impl Origin {
    pub fn on_this_machine(mut self) -> Self {
        let name = || Labels::value(nix::unistd::gethostname().ok()?.to_str()?);
        self.labels.host = self.labels.host.or_else(name);
        self
    }

    /// The parameters of `POST /api/v1/reports`.
    pub fn query(&self, project: Option<&str>) -> Vec<(String, String)> {
        let named = [("project", project), ("release", self.release.as_deref())].into_iter();
        let named = named.filter_map(|(name, value)| Some((name.to_owned(), value?)));
        (named.chain(self.labels.facets()))
            .map(|(name, value)| (name, value.to_owned()))
            .collect()
    }
}

fn tag(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    ensure!(!key.is_empty(), "write a tag as KEY=VALUE");
    Ok((key.to_owned(), value.to_owned()))
}
