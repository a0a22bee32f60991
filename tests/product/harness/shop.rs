//! A small Go program with one bug, its repository, and its crashes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::history::History;
use super::{Server, eventually, scratch_dir};

pub const STATEMENT: &str = "total -= cart.Coupon.Cents";
pub const CART: &str = "package cart

type Cart struct {
	Prices []int
	Coupon *Coupon
}

func Total(cart Cart) int {
	total := 0
	for _, price := range cart.Prices {
		total += price
	}
	total -= cart.Coupon.Cents
	return total
}
";
pub const MAIN: &str = "package main

func main() {
	basket := load()
	println(cart.Total(basket))
}
";
pub const GO_MOD: &str = "module example.com/shop\n\ngo 1.22\n";
pub const FIX: &str = "Fix a panic in a cart with no coupon";

/// A day for each commit, from September 2020.
pub fn empty_history() -> History {
    History::new(1_600_000_000, 86_400)
}

/// One commit with the bug, tagged `v1.0.0`.
pub fn history() -> History {
    let mut history = empty_history();
    let files = [
        ("go.mod", GO_MOD),
        ("main.go", MAIN),
        ("cart/cart.go", CART),
    ];
    history.commit("Add the cart", &files).tag("v1.0.0");
    history
}

/// That, and the fix in `v1.0.1`.
pub fn fixed_history() -> History {
    let mut history = history();
    history
        .commit(FIX, &[("cart/cart.go", &guarded(CART))])
        .tag("v1.0.1");
    history
}

pub fn guarded(cart: &str) -> String {
    let guarded = format!("if cart.Coupon != nil {{\n\t\t{STATEMENT}\n\t}}");
    cart.replace(STATEMENT, &guarded)
}

/// With so many more lines before its first declaration.
pub fn moved_down(file: &str, lines: usize) -> String {
    file.replacen("\n\n", &format!("\n\n{}", "// More.\n".repeat(lines)), 1)
}

pub fn repository(history: &History) -> PathBuf {
    let folder = scratch_dir().join("shop.git");
    history.write(&folder).unwrap();
    folder
}

/// The full hash of a revision.
pub fn hash(repository: &Path, revision: &str) -> String {
    let mut git = std::process::Command::new("git");
    let output = git
        .arg("-C")
        .arg(repository)
        .args(["rev-parse", revision])
        .output();
    String::from_utf8(output.unwrap().stdout)
        .unwrap()
        .trim()
        .to_owned()
}

pub fn line_of(file: &str, text: &str) -> usize {
    file.lines().position(|line| line.contains(text)).unwrap() + 1
}

/// The crash of a build that has this `cart.go`.
pub fn crash(cart: &str) -> String {
    crash_at(line_of(cart, STATEMENT))
}

pub fn crash_at(line: usize) -> String {
    format!(
        "panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x8 pc=0x4a5b6c]

goroutine 1 [running]:
example.com/shop/cart.Total({{0xc000010000, 0x2}})
\t/build/cart/cart.go:{line} +0x1d
main.main()
\t/build/main.go:5 +0x45
"
    )
}

impl Server {
    /// Makes the project if it is missing, attaches a repository, and waits until all is read.
    pub async fn attach(&self, project: &str, repository: &Path) {
        self.post_json("/api/v1/projects", &json!({"name": project}))
            .await;
        self.change_project(project, json!({"git_url": repository}))
            .await;
        assert_eq!(self.source_when_read(project).await["state"], "ready");
    }

    /// A project's `source`, once nothing more is coming.
    pub async fn source_when_read(&self, project: &str) -> Value {
        let (path, mut source) = (self.project_path(project).await, Value::Null);
        eventually("the source is read", async || {
            source = self.get_json(&path).await["source"].take();
            source["state"] == "failed" || source["state"] != "fetching" && source["pending"] == 0
        })
        .await;
        source
    }

    /// Submits a crash, and gives it as it stands once it is read against source.
    pub async fn submit_and_read(&self, project: &str, text: &str) -> Value {
        let report = self.submit(project, text).await;
        self.source_when_read(project).await;
        self.admin().crash_now(&report).await
    }
}
