//! Finds PostgreSQL's server programs.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use tokio::process::Command;

use super::account::Account;
use super::archive::{Archive, PINNED_MAJOR};
use super::settings::OLDEST_POSTGRES;
use super::{download, packages};

/// Names the one folder to use, which turns off both the search and the download.
const FOLDER_VARIABLE: &str = "PANICLE_POSTGRES_BIN";

/// Where packages put the server: a folder, and the start of the names in it that have a `bin`.
const PACKAGE_FOLDERS: [(&str, &str); 10] = [
    ("/usr/lib/postgresql", ""),                          // Debian, Ubuntu
    ("/usr", "pgsql-"),                                   // postgresql.org's RPMs
    ("/usr/lib64/pgsql", "postgresql-"),                  // Fedora's older majors
    ("/usr/lib", "postgresql"),                           // openSUSE
    ("/opt", "pgsql-"),                                   // Arch's older major
    ("/usr/local", "pgsql"),                              // built from source
    ("/opt/homebrew/opt", "postgresql"),                  // Homebrew on Apple silicon
    ("/usr/local/opt", "postgresql"),                     // Homebrew on Intel
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),     // Homebrew on Linux
    ("/Applications/Postgres.app/Contents/Versions", ""), // Postgres.app
];

pub struct Binaries {
    dir: PathBuf,
    pub major: u32,
}

impl Binaries {
    /// Finds the major version that existing data needs, or the newest for a new folder.
    pub async fn find(needed: Option<u32>, account: Account) -> anyhow::Result<Self> {
        let found = if let Some(dir) = env::var_os(FOLDER_VARIABLE).filter(|dir| !dir.is_empty()) {
            let chosen = Self::probe(std::path::absolute(dir)?, needed, account).await;
            chosen.context(FOLDER_VARIABLE)
        } else if let Some(archive) = Archive::from_environment()? {
            Self::downloaded(&archive, needed, account).await
        } else {
            Self::installed_or_downloaded(needed, account).await
        };
        found.map_err(|cause| {
            let command = packages::install_postgres(needed);
            match needed {
                Some(major) => anyhow!(
                    "the data folder was made by PostgreSQL {major} and needs that version: \
                     {cause:#}\nThe data is untouched. To install PostgreSQL {major}, run:\n  {command}"
                ),
                None => anyhow!(
                    "panicle needs PostgreSQL {OLDEST_POSTGRES} or later: {cause:#}\n\
                     To install it, run:\n  {command}"
                ),
            }
        })
    }

    pub fn postgres(&self) -> PathBuf {
        self.dir.join("postgres")
    }

    pub fn initdb(&self) -> PathBuf {
        self.dir.join("initdb")
    }

    async fn installed_or_downloaded(
        needed: Option<u32>,
        account: Account,
    ) -> anyhow::Result<Self> {
        if let Some(installed) = Self::best(installed_folders().await, needed, account).await {
            return Ok(installed);
        }
        let pinned = Archive::pinned().filter(|_| needed.is_none_or(|major| major == PINNED_MAJOR));
        if let Some(cached) = Self::best(cached_folders(pinned.as_ref()), needed, account).await {
            return Ok(cached);
        }
        let pinned = pinned.context("it is not installed, and panicle has no download of it")?;
        let downloaded = Self::downloaded(&pinned, needed, account).await;
        downloaded.context("it is not installed")
    }

    async fn downloaded(
        archive: &Archive,
        needed: Option<u32>,
        account: Account,
    ) -> anyhow::Result<Self> {
        let folder = download::fetch(archive).await?;
        let probed = Self::probe(folder.join("bin"), needed, account).await;
        probed.context("the downloaded copy cannot be used")
    }

    /// The newest major version that suits. Of equal ones, the first.
    async fn best(folders: Vec<PathBuf>, needed: Option<u32>, account: Account) -> Option<Self> {
        let mut best: Option<Self> = None;
        for dir in folders {
            if let Ok(found) = Self::probe(dir, needed, account).await
                && best.as_ref().is_none_or(|best| found.major > best.major)
            {
                best = Some(found);
            }
        }
        best
    }

    /// Runs both programs as their future user, which also rules out copies that user cannot reach.
    async fn probe(dir: PathBuf, needed: Option<u32>, account: Account) -> anyhow::Result<Self> {
        let (postgres, initdb) = (dir.join("postgres"), dir.join("initdb"));
        ensure!(
            postgres.is_file() && initdb.is_file(),
            "{} has no `postgres` and `initdb`",
            dir.display()
        );
        let major = major_of(&postgres, account).await?;
        ensure!(
            needed.map_or(major >= OLDEST_POSTGRES, |needed| needed == major),
            "{} holds PostgreSQL {major}",
            dir.display()
        );
        major_of(&initdb, account).await?;
        Ok(Self { dir, major })
    }
}

/// Fails with the program's own words, or its loader's, which name a missing library.
async fn major_of(program: &Path, account: Account) -> anyhow::Result<u32> {
    let output = account.command(program).arg("--version").output().await;
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    major_in(&String::from_utf8_lossy(&output.stdout)).with_context(|| {
        format!(
            "{} does not run on this system ({}):\n  {}",
            program.display(),
            output.status,
            String::from_utf8_lossy(&output.stderr)
                .trim()
                .replace('\n', "\n  ")
        )
    })
}

fn major_in(version_line: &str) -> Option<u32> {
    let (_, version) = version_line.split_once("(PostgreSQL) ")?;
    let digits = version.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

async fn installed_folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = env::split_paths(&path).collect();
    if let Ok(output) = Command::new("pg_config").arg("--bindir").output().await {
        folders.push(String::from_utf8_lossy(&output.stdout).trim().into());
    }
    for (parent, prefix) in PACKAGE_FOLDERS {
        folders.extend(bin_folders(Path::new(parent), prefix));
    }
    folders.retain(|dir| dir.is_absolute());
    folders
}

/// The pinned download comes first, so that it wins over one that an earlier panicle made.
fn cached_folders(pinned: Option<&Archive>) -> Vec<PathBuf> {
    let pinned = pinned.and_then(|archive| download::folder_of(archive).ok());
    let all = download::cache().map_or(Vec::new(), |cache| bin_folders(&cache, ""));
    (pinned.iter().map(|folder| folder.join("bin")).chain(all)).collect()
}

fn bin_folders(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::major_in;

    #[test]
    fn reads_the_major_version() {
        assert_eq!(
            major_in("postgres (PostgreSQL) 15.8 (Debian 15.8-1)"),
            Some(15)
        );
        assert_eq!(major_in("postgres (PostgreSQL) 19beta1\n"), Some(19));
        assert_eq!(major_in("sh: not found"), None);
    }
}
