//! Creates PostgreSQL's data directory, whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use nix::fcntl::OFlag;

use super::account::Account;
use super::binaries::Binaries;
use super::folder::Folder;
use super::settings::ROLE;

const DRAFT_PREFIX: &str = "initdb-";
/// For case-insensitive search beyond ASCII; the first that the system has is used. Sorting is
/// always by bytes, which no update of the C library can change under an index.
const CHARACTER_LOCALES: [&str; 3] = ["C.UTF-8", "en_US.UTF-8", "C"];

/// Written once, so that an operator can change them.
const TUNING: &str = "
# panicle's defaults
max_connections = 200
shared_buffers = 256MB
work_mem = 16MB
maintenance_work_mem = 128MB
max_wal_size = 2GB
random_page_cost = 1.1
jit = off
log_checkpoints = off
timezone = 'UTC'
log_timezone = 'UTC'
";

/// `home` is the path by which `account` reaches [`Folder::home`].
pub async fn create_pgdata(
    folder: &Folder,
    home: &Path,
    binaries: &Binaries,
    account: Account,
) -> anyhow::Result<()> {
    remove_drafts(folder);
    let draft = format!("{DRAFT_PREFIX}{}", std::process::id());
    let mut complaint = String::new();
    for locale in CHARACTER_LOCALES {
        let output = account
            .command(&binaries.initdb())
            .arg("--pgdata")
            .arg(home.join(&draft))
            .args(["--username", ROLE, "--encoding=UTF8", "--data-checksums"])
            .args(["--locale=C", "--lc-ctype", locale])
            // Only the folder's owner and root can reach the socket.
            .args(["--auth-local=trust", "--auth-host=reject"])
            .kill_on_drop(true)
            .output()
            .await
            .with_context(|| format!("cannot run {}", binaries.initdb().display()))?;
        if output.status.success() {
            return publish(folder, &folder.home().join(&draft))
                .with_context(|| format!("cannot create {}", folder.pgdata().display()));
        }
        complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        if !complaint.contains("locale") {
            break;
        }
    }
    bail!(
        "cannot create a database in {}: {complaint}",
        folder.root().display()
    )
}

fn publish(folder: &Folder, draft: &Path) -> std::io::Result<()> {
    let mut configuration = OpenOptions::new()
        .append(true)
        .custom_flags(OFlag::O_NOFOLLOW.bits())
        .open(draft.join("postgresql.conf"))?;
    configuration.write_all(TUNING.as_bytes())?;
    configuration.sync_all()?;
    fs::rename(draft, folder.pgdata())?;
    File::open(folder.home())?.sync_all()?;
    File::open(folder.root())?.sync_all()
}

/// Clears away what an interrupted first start left.
fn remove_drafts(folder: &Folder) {
    for entry in fs::read_dir(folder.home()).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(DRAFT_PREFIX)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
