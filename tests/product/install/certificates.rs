//! A private CA, and a certificate from it for `127.0.0.1`.

use std::fs;
use std::path::PathBuf;

use crate::harness::{program, run, scratch_dir};

const CONFIGURATION: &str = "
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:true
[server]
subjectAltName = IP:127.0.0.1
extendedKeyUsage = serverAuth
";

pub struct Certificates {
    pub ca: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    pub async fn new() -> Self {
        let dir = scratch_dir();
        fs::write(dir.join("openssl.cnf"), CONFIGURATION).unwrap();
        let request = "req -config openssl.cnf -newkey rsa:2048 -nodes -sha256";
        for arguments in [
            &format!("{request} -x509 -extensions ca -subj /CN=ca -keyout ca.key -out ca.pem"),
            &format!("{request} -subj /CN=server -keyout server.key -out server.csr"),
            "x509 -req -sha256 -in server.csr -CA ca.pem -CAkey ca.key -set_serial 2 \
             -extfile openssl.cnf -extensions server -out server.pem",
        ] {
            let made = run(program("openssl")
                .args(arguments.split(' '))
                .current_dir(&dir))
            .await;
            assert_eq!(made.code, Some(0), "{made:?}");
        }
        Self {
            ca: dir.join("ca.pem"),
            certificate: dir.join("server.pem"),
            key: dir.join("server.key"),
        }
    }
}
