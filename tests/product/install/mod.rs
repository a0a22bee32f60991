//! Getting panicle to run on someone else's machine, and beside the programs that they have.

mod certificates;
mod data_folder;
mod database_tls;
mod download;
mod nginx;
mod open_files;
mod pgbouncer;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::geteuid;

use crate::harness::sql::Sql;
use crate::harness::{Server, program, scratch_dir};

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

/// `panicle serve`, after a shell command such as `umask 027`.
fn serve_after(setup: &str) -> Command {
    let mut command = program("sh");
    command
        .args(["-c", &format!(r#"{setup} && exec "$@""#), "sh"])
        .arg(env!("CARGO_BIN_EXE_panicle"))
        .args(SERVE);
    command
}

/// The folder of the programs that an embedded server runs on.
async fn bin_dir(server: &Server) -> PathBuf {
    let mut sql = Sql::connect(&server.database_url).await;
    let query = "SELECT setting FROM pg_config WHERE name = 'BINDIR'";
    sql.texts(query).await.remove(0).into()
}

/// For a program that cannot be told to choose one itself.
fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// The user who runs an embedded PostgreSQL. Under root, that is another user.
#[derive(Clone, Copy)]
struct PostgresUser {
    uid: u32,
    gid: u32,
}

impl PostgresUser {
    fn of(socket_dir: &Path) -> Self {
        let folder = fs::metadata(socket_dir).unwrap();
        Self {
            uid: folder.uid(),
            gid: folder.gid(),
        }
    }

    fn give(self, path: &Path) {
        chown(path, Some(self.uid), None).unwrap();
    }

    fn scratch_dir(self) -> PathBuf {
        let dir = scratch_dir();
        self.give(&dir);
        dir
    }

    fn command(self, name: &str) -> Command {
        let mut command = program(name);
        if geteuid().is_root() {
            command.uid(self.uid).gid(self.gid);
        }
        command
    }
}
