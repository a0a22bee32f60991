//! Finds PostgreSQL's server programs.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, anyhow, bail};
use tokio::process::Command;

use super::account::Account;
use super::download;
use super::settings::OLDEST_POSTGRES;

/// Names the one folder to use, which turns off both the search and the download.
const FOLDER_VARIABLE: &str = "PANICLE_POSTGRES_BIN";

/// Where packages put the server: a folder, and the start of the names in it that have a `bin`.
const PACKAGE_FOLDERS: [(&str, &str); 9] = [
    ("/usr/lib/postgresql", ""),                          // Debian, Ubuntu
    ("/usr", "pgsql-"),                                   // postgresql.org's RPMs
    ("/usr/lib64/pgsql", "postgresql-"),                  // Fedora's older majors
    ("/usr/lib", "postgresql"),                           // openSUSE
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
        let found = match env::var_os(FOLDER_VARIABLE).filter(|dir| !dir.is_empty()) {
            Some(dir) => Self::chosen(std::path::absolute(dir)?, needed, account).await,
            None => Self::installed_or_downloaded(needed, account).await,
        };
        found.map_err(|cause| {
            let command = install_command(needed);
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

    async fn chosen(dir: PathBuf, needed: Option<u32>, account: Account) -> anyhow::Result<Self> {
        let shown = format!("{} ({FOLDER_VARIABLE})", dir.display());
        match Self::probe(dir, account).await {
            Some(binaries) if binaries.suits(needed) => Ok(binaries),
            Some(binaries) => bail!("{shown} holds PostgreSQL {}", binaries.major),
            None => bail!("{shown} has no `postgres` and `initdb` that the server's user can run"),
        }
    }

    async fn installed_or_downloaded(
        needed: Option<u32>,
        account: Account,
    ) -> anyhow::Result<Self> {
        if let Some(installed) = Self::best(candidate_folders().await, needed, account).await {
            return Ok(installed);
        }
        if let Some(cached) = Self::best(downloaded_folders(), needed, account).await {
            return Ok(cached);
        }
        download::fetch(needed)
            .await
            .context("it is not installed, and the download failed")?;
        Self::best(downloaded_folders(), needed, account)
            .await
            .context("it is not installed, and the downloaded copy does not run on this system")
    }

    async fn best(folders: Vec<PathBuf>, needed: Option<u32>, account: Account) -> Option<Self> {
        let mut best: Option<Self> = None;
        for dir in folders {
            if let Some(found) = Self::probe(dir, account).await
                && found.suits(needed)
                && best.as_ref().is_none_or(|best| found.major > best.major)
            {
                best = Some(found);
            }
        }
        best
    }

    /// Runs the server as its future user, which also rules out copies that user cannot reach.
    async fn probe(dir: PathBuf, account: Account) -> Option<Self> {
        let mut binaries = Self { dir, major: 0 };
        if !binaries.postgres().is_file() || !binaries.initdb().is_file() {
            return None;
        }
        let mut command = account.command(&binaries.postgres());
        let output = command.arg("--version").output().await.ok()?;
        binaries.major = major_in(&String::from_utf8_lossy(&output.stdout))?;
        Some(binaries)
    }

    fn suits(&self, needed: Option<u32>) -> bool {
        needed.map_or(self.major >= OLDEST_POSTGRES, |major| major == self.major)
    }
}

fn major_in(version_line: &str) -> Option<u32> {
    let (_, version) = version_line.split_once("(PostgreSQL) ")?;
    let digits = version.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

async fn candidate_folders() -> Vec<PathBuf> {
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

fn downloaded_folders() -> Vec<PathBuf> {
    download::folder().map_or(Vec::new(), |folder| bin_folders(&folder, ""))
}

fn bin_folders(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect()
}

fn install_command(major: Option<u32>) -> String {
    let has = |program: &str| Path::new(program).exists();
    let suffix = |separator: &str| major.map_or(String::new(), |n| format!("{separator}{n}"));
    if cfg!(target_os = "macos") {
        let major = major.unwrap_or(download::DEFAULT_MAJOR);
        format!("brew install postgresql@{major}")
    } else if has("/usr/bin/dnf") {
        format!("sudo dnf install postgresql{}-server", suffix(""))
    } else if has("/usr/bin/zypper") {
        format!("sudo zypper install postgresql{}-server", suffix(""))
    } else if has("/sbin/apk") {
        format!("sudo apk add postgresql{}", suffix(""))
    } else if has("/usr/bin/pacman") && major.is_none() {
        "sudo pacman -S postgresql".to_owned()
    } else {
        format!("sudo apt-get install postgresql{}", suffix("-"))
    }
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
