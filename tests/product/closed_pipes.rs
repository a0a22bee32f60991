//! Commands whose reader has gone, as in `panicle regroup | head -1`.

use std::fs;
use std::process::Command;

use reqwest::Method;

use crate::harness::traces::nil_dereference;
use crate::harness::{Server, client, eventually, new_database, panicle, scratch_dir};

fn without_reader(command: &mut Command) -> &mut Command {
    let (_, writer) = std::io::pipe().unwrap();
    command.stdout(writer.try_clone().unwrap()).stderr(writer)
}

#[tokio::test]
async fn a_command_ends_as_it_would_with_a_reader() {
    let server = Server::start().await;
    server.user("ada", &[]).await;
    let folder = scratch_dir();
    fs::write(folder.join("crash.log"), nil_dereference("total")).unwrap();
    let restore = format!("restore all --database-url {}", new_database().await);
    for (arguments, code) in [
        ("--help", 0),
        ("parse crash.log", 0),
        ("parse missing.log", 2),
        ("cluster crash.log missing.log", 2),
        ("submit --project shop crash.log", 0),
        ("submit --project shop missing.log", 2),
        ("regroup --dry-run", 0),
        ("reset-password ada", 0),
        ("reset-password nobody", 2),
        ("backup all", 0),
        (&restore, 0),
    ] {
        let mut command = server.command();
        command.current_dir(&folder).args(arguments.split(' '));
        let status = without_reader(&mut command).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
    }
}

#[tokio::test]
async fn a_server_serves_on() {
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut command = panicle();
    command.args(["serve", "--listen", &address.to_string()]);
    command.env("PANICLE_DATABASE_URL", new_database().await);
    let mut server = without_reader(&mut command).spawn().unwrap();
    eventually("a logged request is answered", async || {
        assert_eq!(server.try_wait().unwrap(), None);
        let request = client().request(Method::GET, format!("http://{address}/sign-in"));
        request.send().await.is_ok_and(|it| it.status() == 200)
    })
    .await;
    server.kill().unwrap();
    server.wait().unwrap();
}
