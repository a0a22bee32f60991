//! Archives, and several files at once.

use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::Method;
use reqwest::multipart::{Form, Part};

use crate::harness::traces::{index_fault, nil_dereference};
use crate::harness::{Server, json, run, scratch_dir, text};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn files() -> [(&'static str, Vec<u8>); 3] {
    [
        ("app.log", nil_dereference("total").into_bytes()),
        ("app.log.1.gz", gzip(&index_fault("shipping"))),
        ("screen.png", PNG.to_vec()),
    ]
}

#[tokio::test]
async fn a_support_bundle_names_each_crashs_file_also_after_regrouping() {
    let folder = scratch_dir();
    for (name, bytes) in files() {
        std::fs::write(folder.join(name), bytes).unwrap();
    }
    let mut tar = Command::new("tar");
    let bundle = tar
        .current_dir(&folder)
        .args(["-czf", "-"])
        .args(files().map(|file| file.0))
        .output()
        .unwrap();
    let server = Server::start().await;
    let request = server.request(Method::POST, "/api/v1/reports?project=shop");
    let report = json(request.body(bundle.stdout).send().await.unwrap(), 201).await;

    let crashes = report["crashes"].as_array().unwrap();
    assert_eq!(
        crashes
            .iter()
            .map(|crash| text(&crash["file"]))
            .collect::<Vec<_>>(),
        ["app.log", "app.log.1.gz"]
    );
    assert!(text(&report["notes"][0]["text"]).contains("screen.png"));
    assert!(
        run(server.command().arg("regroup"))
            .await
            .stdout
            .contains("(0 differently)")
    );
    let alone = server.submit("shop", &index_fault("shipping")).await;
    assert_eq!(alone["crashes"][0]["group_id"], crashes[1]["group_id"]);
}

#[tokio::test]
async fn a_gzip_with_a_bad_checksum_is_refused() {
    let mut damaged = gzip(&nil_dereference("total"));
    let checksum = damaged.len() - 8;
    damaged[checksum] ^= 1;
    let server = Server::start().await;
    let request = server.request(Method::POST, "/api/v1/reports?project=shop");
    let refusal = json(request.body(damaged).send().await.unwrap(), 422).await;
    assert!(text(&refusal["detail"]).contains("checksum"), "{refusal}");
}

#[tokio::test]
async fn the_form_takes_several_files_and_says_which_it_skipped() {
    let server = Server::start().await;
    let send = async |action: &'static str| {
        let form = Form::new()
            .text("project", "shop")
            .text("text", "")
            .text("action", action);
        let form = files().into_iter().fold(form, |form, (name, bytes)| {
            form.part("file", Part::bytes(bytes).file_name(name))
        });
        server
            .request(Method::POST, "/")
            .multipart(form)
            .send()
            .await
            .unwrap()
    };
    let checked = send("check").await.text().await.unwrap();
    let saved = send("save").await;
    let report = server
        .get(saved.headers()["location"].to_str().unwrap())
        .await
        .text()
        .await
        .unwrap();
    for page in [checked, report] {
        for part in [
            "<dd>app.log</dd>",
            "<dd>app.log.1.gz</dd>",
            "Skipped screen.png",
        ] {
            assert!(page.contains(part), "no {part} in {page}");
        }
    }
}
