//! The options that say where a crash happened.

use anyhow::ensure;

#[derive(clap::Args, Clone)]
pub struct OriginArgs {
    /// The release that crashed, such as v1.2.3
    #[arg(long, env = "PANICLE_RELEASE", value_name = "VERSION")]
    pub release: Option<String>,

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
    pub fn on_this_machine(mut self) -> Self {
        let name = || nix::unistd::gethostname().ok()?.into_string().ok();
        self.host = self.host.or_else(name);
        self
    }

    /// The parameters of `POST /api/v1/reports`.
    pub fn query(&self, project: Option<&str>) -> Vec<(String, String)> {
        let named = [
            ("project", project),
            ("release", self.release.as_deref()),
            ("environment", self.environment.as_deref()),
            ("host", self.host.as_deref()),
        ];
        let named = (named.into_iter())
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let tags = (self.tags.iter()).map(|(key, value)| (format!("tag.{key}"), value.clone()));
        named.chain(tags).collect()
    }
}

fn tag(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').unwrap_or_default();
    ensure!(!key.is_empty(), "write a tag as KEY=VALUE");
    Ok((key.to_owned(), value.to_owned()))
}
