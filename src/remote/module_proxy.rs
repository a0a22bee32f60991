//! A Go module proxy, for the source of dependencies.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;

use flate2::read::DeflateDecoder;
use glob::Pattern;
use rawzip::{CompressionMethod, ZipArchive};
use reqwest::{Method, Response, StatusCode};
use ring::digest::{SHA256, digest};
use tokio::runtime::Handle;
use url::Url;

use super::http::{Http, unanswered};
use crate::source::Modules;
use crate::source::repository::{Result, Unreadable};

const LARGEST_ZIP_MIB: u64 = 200;
const LARGEST_FILE: u64 = 4 << 20;
const LARGEST_PACKAGE: usize = 32 << 20;
const MOST_REDIRECTS: usize = 5;

/// Its calls block, so they are made off the runtime's own threads.
#[derive(Clone)]
pub struct ModuleProxy {
    /// Each with whether any failure, and not just an absent module, leads on to the next.
    proxies: Vec<(Url, bool)>,
    private: Vec<Pattern>,
    /// Where packages are kept. A version never changes.
    cache: Option<PathBuf>,
    http: Http,
    runtime: Handle,
}

impl ModuleProxy {
    /// The setting of `PANICLE_GOPROXY`, which is written as `GOPROXY` is. `None` if it names no proxy.
    pub fn from_environment(
        cache: Option<PathBuf>,
        runtime: impl FnOnce() -> anyhow::Result<Handle>,
    ) -> anyhow::Result<Option<Self>> {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let mut proxies = Vec::new();
        for entry in setting("PANICLE_GOPROXY")
            .unwrap_or_default()
            .split_inclusive([',', '|'])
        {
            match entry.trim_end_matches([',', '|']).trim() {
                "" => {}
                "direct" | "off" => break,
                address => {
                    let scheme = if address.contains("://") {
                        ""
                    } else {
                        "https://"
                    };
                    let url = Url::parse(&format!("{scheme}{}/", address.trim_end_matches('/')));
                    let url = url
                        .ok()
                        .filter(|url| matches!(url.scheme(), "http" | "https"));
                    let form = "PANICLE_GOPROXY must list HTTP addresses, such as https://proxy.golang.org";
                    proxies.push((
                        url.ok_or_else(|| anyhow::anyhow!(form))?,
                        entry.ends_with('|'),
                    ));
                }
            }
        }
        if proxies.is_empty() {
            return Ok(None);
        }
        let private = setting("GONOPROXY")
            .or(setting("GOPRIVATE"))
            .unwrap_or_default();
        let private = private
            .split(',')
            .map(|glob| glob.trim().trim_end_matches('/'));
        let private = private.filter(|glob| !glob.is_empty()).map(|glob| {
            Pattern::new(glob).map_err(|error| {
                anyhow::anyhow!(
                    "GOPRIVATE or GONOPROXY has the bad pattern {glob}: {}",
                    error.msg
                )
            })
        });
        Ok(Some(Self {
            proxies,
            private: private.collect::<anyhow::Result<_>>()?,
            cache,
            http: Http::default(),
            runtime: runtime()?,
        }))
    }

    /// Asking a proxy gives away a module's name.
    fn is_private(&self, module: &str) -> bool {
        self.private.iter().any(|pattern| {
            let length = pattern.as_str().split('/').count();
            pattern.matches(&Vec::from_iter(module.split('/').take(length)).join("/"))
        })
    }

    /// Writes out one of a module's files. False if no proxy has it.
    fn download(&self, module: &str, file: &str, out: &mut impl Write) -> Result<bool> {
        let is_public = module
            .split('/')
            .next()
            .is_some_and(|host| host.contains('.'))
            && !self.is_private(module);
        let Some(path) = escaped(module).filter(|_| is_public) else {
            return Ok(false);
        };
        let failed = |why: String| Unreadable(format!("The module proxy failed. {why}"));
        self.runtime.block_on(async {
            let mut failure = None;
            for (proxy, goes_on) in &self.proxies {
                match self
                    .get(proxy.join(&format!("{path}/@v/{file}")).ok())
                    .await
                {
                    Ok(Some(response)) => {
                        return copy(response, out).await.map(|()| true).map_err(failed);
                    }
                    Ok(None) => {}
                    Err(why) if *goes_on => failure = Some(failed(why)),
                    Err(why) => return Err(failed(why)),
                }
            }
            failure.map_or(Ok(false), Err)
        })
    }

    async fn get(&self, mut url: Option<Url>) -> std::result::Result<Option<Response>, String> {
        for _ in 0..=MOST_REDIRECTS {
            let Some(asked) = url else { break };
            let request = self
                .http
                .request(Method::GET, &asked)
                .map_err(|it| it.to_string())?;
            let response = request
                .send()
                .await
                .map_err(|it| unanswered(it).to_string())?;
            let location = response
                .headers()
                .get("location")
                .and_then(|it| it.to_str().ok());
            match response.status() {
                StatusCode::OK => return Ok(Some(response)),
                StatusCode::NOT_FOUND | StatusCode::GONE => return Ok(None),
                status if status.is_redirection() => {
                    url = location.and_then(|it| asked.join(it).ok())
                }
                status => return Err(format!("It answered {status}.")),
            }
        }
        Err("Its redirects lead nowhere.".to_owned())
    }
}

async fn copy(mut response: Response, out: &mut impl Write) -> std::result::Result<(), String> {
    let mut written = 0;
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|it| unanswered(it).to_string())?
    {
        written += chunk.len() as u64;
        if written.max(response.content_length().unwrap_or(0)) > LARGEST_ZIP_MIB << 20 {
            return Err(format!(
                "The module is larger than the limit of {LARGEST_ZIP_MIB} MiB."
            ));
        }
        out.write_all(&chunk)
            .map_err(|error| format!("Its answer cannot be kept: {error}."))?;
    }
    Ok(())
}

/// A module's path or version as a proxy's addresses have it. `None` for what can be neither.
fn escaped(name: &str) -> Option<String> {
    let is_element = |element: &str| {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._~+".contains(letter);
        !element.is_empty() && !element.starts_with('.') && element.chars().all(is_allowed)
    };
    let escape = |letter: char| match letter.is_ascii_uppercase() {
        true => format!("!{}", letter.to_ascii_lowercase()),
        false => letter.to_string(),
    };
    (name.len() <= 500 && name.split('/').all(is_element))
        .then(|| name.chars().map(escape).collect())
}

/// The Go files of one folder in a module's zip file, whose paths all start with `root`.
fn files_in(zip: File, root: &str, folder: &str) -> anyhow::Result<Vec<(String, String)>> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let archive = ZipArchive::from_file(zip, &mut buffer)?;
    let (mut entries, mut files, mut bytes) = (archive.entries(&mut buffer), Vec::new(), 0);
    while let Some(record) = entries.next_entry()? {
        let name = String::from_utf8_lossy(record.file_path().as_bytes()).into_owned();
        let is_wanted = |path: &&str| {
            crate::go::import_path::folder(path) == folder
                && path.ends_with(".go")
                && !path.ends_with("_test.go")
        };
        let Some(path) = name.strip_prefix(root).filter(is_wanted) else {
            continue;
        };
        let entry = archive.get_entry(record.wayfinder())?;
        let content: Box<dyn Read> = match record.compression_method() {
            CompressionMethod::STORE => Box::new(entry.reader()),
            _ => Box::new(DeflateDecoder::new(entry.reader())),
        };
        let mut text = Vec::new();
        bytes += entry
            .verifying_reader(content)
            .take(LARGEST_FILE)
            .read_to_end(&mut text)?;
        anyhow::ensure!(
            bytes <= LARGEST_PACKAGE,
            "the package is larger than the limit of 32 MiB"
        );
        if (text.len() as u64) < LARGEST_FILE {
            files.push((path.to_owned(), String::from_utf8_lossy(&text).into_owned()));
        }
    }
    Ok(files)
}

impl Modules for ModuleProxy {
    fn versions(&self, module: &str) -> Result<Vec<String>> {
        let mut list = Vec::new();
        self.download(module, "list", &mut list)?;
        let list = String::from_utf8_lossy(&list);
        let versions = list
            .lines()
            .filter_map(|line| line.split_whitespace().next());
        Ok(versions
            .filter(|it| escaped(it).is_some())
            .map(str::to_owned)
            .collect())
    }

    fn package(&self, module: &str, version: &str, folder: &str) -> Result<Vec<(String, String)>> {
        let Some(name) =
            escaped(version).filter(|it| !it.contains('/') && !self.is_private(module))
        else {
            return Ok(Vec::new());
        };
        let root = format!("{module}@{version}/");
        let key = hex::encode(digest(&SHA256, format!("{root}{folder}").as_bytes()));
        let kept = self.cache.as_ref().map(|cache| cache.join(key));
        let known = kept.as_ref().and_then(|kept| std::fs::read(kept).ok());
        if let Some(files) = known.and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(files);
        }
        let unread = |error: anyhow::Error| {
            Unreadable(format!("{module} {version} cannot be read: {error}."))
        };
        let mut zip = tempfile::tempfile().map_err(|error| unread(error.into()))?;
        if !self.download(module, &format!("{name}.zip"), &mut zip)? {
            return Ok(Vec::new());
        }
        let files = files_in(zip, &root, folder).map_err(unread)?;
        if let (Some(cache), Some(kept), Ok(json)) = (&self.cache, kept, serde_json::to_vec(&files))
        {
            let _ = std::fs::create_dir_all(cache).and_then(|()| std::fs::write(kept, json));
        }
        Ok(files)
    }
}
