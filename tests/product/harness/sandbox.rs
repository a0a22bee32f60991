//! One folder and one process group for everything the tests make, both cleared at exit.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Waits for its standard input to close, which happens however the test process ends. Then it
/// stops its own process group, and each PostgreSQL whose panicle was killed.
const BABYSITTER: &str = r#"
    trap '' TERM HUP
    read -r _
    kill -TERM 0
    for attempt in 1 2 3 4 5 6 7 8 9 10; do
        sleep 1
        running=$(find "$1" -name postmaster.pid -exec head -n 1 {} \;)
        [ -n "$running" ] && kill -QUIT $running || break
    done
    rm -rf "$1"
    kill -KILL 0
"#;

struct Sandbox {
    root: PathBuf,
    babysitter: Child,
}

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    // Not TMPDIR, which can be too deep for the sockets that tests connect to.
    let root = tempfile::TempDir::with_prefix_in("panicle-test-", "/tmp")
        .unwrap()
        .keep();
    fs::set_permissions(&root, Permissions::from_mode(0o711)).unwrap();
    let babysitter = Command::new("sh")
        .args(["-c", BABYSITTER, "babysitter"])
        .arg(&root)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    Sandbox { root, babysitter }
});

/// A new empty folder that lasts until the test process ends.
pub fn scratch_dir() -> PathBuf {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let dir = SANDBOX.root.join(number.to_string());
    fs::create_dir(&dir).unwrap();
    dir
}

/// The binary, in an empty folder, with none of the developer's settings, proxies or data.
pub fn panicle() -> Command {
    program(env!("CARGO_BIN_EXE_panicle"))
}

/// Any program, set up in the same way and stopped with the tests.
pub fn program(name: &str) -> Command {
    let dir = scratch_dir();
    let mut command = Command::new(name);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("PANICLE_") && text != "PANICLE_POSTGRES_BIN" {
            command.env_remove(name);
        }
    }
    command
        .env("PANICLE_DATA_DIR", dir.join("data"))
        .env("NO_PROXY", "127.0.0.1,localhost")
        .current_dir(dir)
        .process_group(SANDBOX.babysitter.id().try_into().unwrap())
        .stdin(Stdio::null());
    command
}
