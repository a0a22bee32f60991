//! Keeps a copy of a repository that is on another machine. The copy can be deleted at any time.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use base64::Engine;
use serde::{Deserialize, Serialize};
use url::Url;

use super::command::{Deadline, IsWanted, git, output};
use crate::formats::redact::redact;
use crate::source::repository::{Result, Unreadable};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const LARGEST_MIRROR_GIB: u64 = 4;
const PROTOCOLS: [&str; 4] = ["https", "http", "ssh", "git"];

/// Stored sealed.
#[derive(Serialize, Deserialize)]
pub struct Credential {
    pub user: String,
    pub password: String,
}

impl Credential {
    /// GitHub wants this name with a token, and GitLab and Gitea take any.
    pub fn of_token(password: String) -> Self {
        let user = "x-access-token".to_owned();
        Self { user, password }
    }
}

pub struct Origin {
    pub url: String,
    pub credential: Option<Credential>,
    /// Whether an administrator chose it. Only then may the server's own git settings sign in.
    pub is_trusted: bool,
}

/// An address or an absolute path as it is stored, and the credential that stood in it.
pub fn parse_address(address: &str) -> std::result::Result<(String, Option<Credential>), String> {
    if address.starts_with('/') {
        return Ok((address.to_owned(), None));
    }
    let is_plain =
        |part: &str| part.starts_with(char::is_alphanumeric) && !part.contains([' ', ':']);
    if let Some((login, path)) = address.split_once(':')
        && (login.split_once('@')).is_some_and(|(user, host)| is_plain(user) && is_plain(host))
        && !login.contains('/')
        && !path.starts_with(['-', ':'])
    {
        return Ok((address.to_owned(), None));
    }
    let form = || {
        "Give an address such as https://github.com/acme/shop.git or git@github.com:acme/shop.git, or a path that starts with `/`.".to_owned()
    };
    let mut url = Url::parse(address).map_err(|_| form())?;
    if url.scheme() == "file" {
        let path = url.to_file_path().map_err(|()| form())?;
        return Ok((path.to_string_lossy().into_owned(), None));
    }
    let has_host = url.host_str().is_some_and(|host| !host.starts_with('-'));
    if !PROTOCOLS.contains(&url.scheme()) || !has_host || url.query().is_some() {
        return Err(form());
    }
    let decoded = |part: &str| {
        percent_encoding::percent_decode_str(part)
            .decode_utf8_lossy()
            .into_owned()
    };
    let credential = match (url.username(), url.password()) {
        (_, Some(_)) if !url.scheme().starts_with("http") => {
            return Err("Only an HTTP address can have a password.".to_owned());
        }
        _ if !url.scheme().starts_with("http") => return Ok((url.into(), None)),
        ("", None) => None,
        (token, None) => Some(Credential::of_token(decoded(token))),
        (user, Some(password)) => Some(Credential {
            user: decoded(user),
            password: decoded(password),
        }),
    };
    let _ = (url.set_username(""), url.set_password(None));
    Ok((url.into(), credential))
}

pub fn is_mirror(folder: &Path) -> bool {
    ["HEAD", "objects", "refs"]
        .iter()
        .all(|name| folder.join(name).exists())
}

/// Makes or updates the mirror in `folder`: all branches and tags, and no pull request's commits.
pub fn fetch(folder: &Path, origin: &Origin, is_wanted: IsWanted) -> Result<()> {
    let deadline = Deadline::after(TIME_LIMIT, is_wanted);
    let unfinished = folder.with_extension("part");
    let may_go_on = || {
        if bytes_in(folder) + bytes_in(&unfinished) > LARGEST_MIRROR_GIB << 30 {
            return Err(Unreadable(format!(
                "The repository is larger than the limit of {LARGEST_MIRROR_GIB} GiB."
            )));
        }
        deadline.check()
    };
    let run = |folder: &Path, arguments: &[&str]| {
        output(
            reaching(folder, origin).args(arguments),
            String::new(),
            &may_go_on,
        )
        .map_err(|error| explained(error, origin))
    };
    let unwritable = |error| Unreadable(format!("The mirror cannot be written: {error}."));
    if !is_mirror(folder) {
        let _ = (
            std::fs::remove_dir_all(folder),
            std::fs::remove_dir_all(&unfinished),
        );
        std::fs::create_dir_all(&unfinished).map_err(unwritable)?;
        let cloned = run(
            &unfinished,
            &[
                "clone",
                "--quiet",
                "--bare",
                "--template=",
                "--",
                &origin.url,
                ".",
            ],
        );
        cloned.inspect_err(|_| drop(std::fs::remove_dir_all(&unfinished)))?;
        return std::fs::rename(&unfinished, folder).map_err(unwritable);
    }
    let options = [
        "fetch",
        "--quiet",
        "--prune",
        "--no-recurse-submodules",
        "--",
        &origin.url,
    ];
    let fetched = run(
        folder,
        &[
            &options[..],
            &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"],
        ]
        .concat(),
    );
    // A git that was killed leaves its lock files behind. The next try starts afresh.
    if fetched
        .as_ref()
        .is_err_and(|error| error.0.contains(".lock"))
    {
        let _ = std::fs::remove_dir_all(folder);
    }
    fetched?;
    let head = run(
        folder,
        &["ls-remote", "--symref", "--", &origin.url, "HEAD"],
    )?;
    let branch = head
        .strip_prefix("ref: ")
        .and_then(|rest| rest.split('\t').next());
    match branch.filter(|branch| branch.starts_with("refs/heads/")) {
        Some(branch) => run(folder, &["symbolic-ref", "HEAD", branch]).map(drop),
        None => Ok(()),
    }
}

/// `git` with a way to the origin. Its token is in the environment, which other users cannot read.
fn reaching(folder: &Path, origin: &Origin) -> Command {
    let mut command = git(folder);
    command.env("GIT_ALLOW_PROTOCOL", PROTOCOLS.join(":"));
    command.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
    if std::env::var_os("GIT_SSH_COMMAND").is_none() {
        command.env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes");
    }
    if !origin.is_trusted {
        command
            .env("HOME", folder)
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
    }
    // git would send the token on to wherever a redirect leads.
    if origin.credential.is_some() || !origin.is_trusted {
        command.args(["-c", "http.followRedirects=false"]);
    }
    if let Some(Credential { user, password }) = &origin.credential {
        let basic = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
        command.envs([
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "http.extraHeader"),
            (
                "GIT_CONFIG_VALUE_0",
                &format!("Authorization: Basic {basic}"),
            ),
        ]);
    }
    command
}

fn explained(Unreadable(said): Unreadable, origin: &Origin) -> Unreadable {
    let is_refused = [
        "could not read Username",
        "Authentication failed",
        "error: 401",
        "error: 403",
    ];
    Unreadable(match &origin.credential {
        Some(_) if is_refused.iter().any(|words| said.contains(words)) => {
            "The server refused the token. It must be valid, and allowed to read the repository's code.".to_owned()
        }
        None if is_refused.iter().any(|words| said.contains(words)) => {
            "The server asks for a token: the repository is private, or does not exist.".to_owned()
        }
        _ if said.contains("error: 30") => {
            "The server redirects to another address. Give that one; it usually ends in `.git`.".to_owned()
        }
        Some(credential) => redact(&said.replace(&credential.password, "…")).text.into_owned(),
        None => redact(&said).text.into_owned(),
    })
}

/// Nearly all of a mirror is in its packs.
fn bytes_in(mirror: &Path) -> u64 {
    let packs = std::fs::read_dir(mirror.join("objects/pack"))
        .into_iter()
        .flatten();
    packs
        .filter_map(|pack| Some(pack.ok()?.metadata().ok()?.len()))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_taken_out_of_an_address() {
        let (url, credential) = parse_address("https://ann:p%40ss@git.example/a/b.git").unwrap();
        let Credential { user, password } = credential.unwrap();
        assert_eq!(
            [url, user, password],
            ["https://git.example/a/b.git", "ann", "p@ss"]
        );
        let (url, credential) = parse_address("https://secret@git.example/a/b").unwrap();
        assert_eq!(
            [url, credential.unwrap().password],
            ["https://git.example/a/b", "secret"]
        );
    }

    #[test]
    fn only_addresses_and_absolute_paths_are_taken() {
        for address in [
            "git@git.example:a/b.git",
            "ssh://git@git.example/a/b",
            "/srv/git/b",
        ] {
            assert_eq!(parse_address(address).unwrap().0, address);
        }
        assert_eq!(parse_address("file:///srv/git/b").unwrap().0, "/srv/git/b");
        for address in [
            "shop",
            "../shop",
            "--help",
            "ext::true",
            "ftp://git.example/a",
            "git.example/a/b",
        ] {
            assert!(parse_address(address).is_err(), "{address}");
        }
    }
}
