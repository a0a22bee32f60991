//! A maintainer's day in real Chromium. It needs `chromedriver` on the PATH, and `AXE_CORE` set to
//! axe-core's `axe.min.js`, so it runs only with `--ignored`.

use serde_json::json;

use crate::harness::chromium::Chromium;
use crate::harness::traces::{index_fault, library_fault, nil_dereference};
use crate::harness::{Server, text};

const AUDIT: &str = "
    return axe.run({ resultTypes: ['violations'], preload: false }).then(({ violations }) => [
        ...violations
            .filter(({ impact }) => impact === 'serious' || impact === 'critical')
            .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
        ...(document.documentElement.scrollWidth > innerWidth ? ['the page scrolls sideways'] : []),
    ]);";

const DROP_FILE: &str = "
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([arguments[0]], 'crash.log'));
    document.querySelector('textarea').dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));";

struct Visit {
    browser: Chromium,
    axe: String,
    findings: Vec<String>,
}

impl Visit {
    /// The page must say `words`. It is audited narrow and dark, and then wide and light.
    async fn expect(&mut self, words: &str) {
        let page = self.browser.run("return document.body.innerText", "").await;
        assert!(text(&page).contains(words), "no {words} in {page}");
        self.browser.run(&self.axe, "").await;
        for (width, theme) in [(375, "dark"), (1280, "light")] {
            self.browser.emulate(width, theme).await;
            let found = self.browser.run(AUDIT, "").await;
            let found = found.as_array().unwrap().iter();
            (self.findings).extend(found.map(|finding| format!("{words} ({theme}): {finding}")));
        }
    }

    async fn paste(&self, release: &str, text: &str, button: &str) {
        self.browser.press("Paste").await;
        self.browser.fill("release", release).await;
        self.browser.fill("text", text).await;
        self.browser.press(button).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and axe-core"]
async fn paste_check_save_search_merge_resolve_and_regress() {
    let server = Server::start().await;
    let axe = std::env::var("AXE_CORE").expect("AXE_CORE names axe-core's axe.min.js");
    let mut visit = Visit {
        browser: Chromium::start().await,
        axe: std::fs::read_to_string(axe).unwrap(),
        findings: Vec::new(),
    };
    let output = server.stdout();
    let link = output.split_whitespace().last().unwrap();
    visit.browser.open(link).await;
    visit.browser.press("Clusters").await;
    visit.expect("No crashes yet").await;

    visit.browser.press("Paste").await;
    visit.browser.fill("text", &nil_dereference("total")).await;
    visit.browser.press("Check").await;
    visit.expect("Nothing like it was seen before").await;
    visit.browser.fill("project", "shop").await;
    visit.browser.fill("release", "v1.0.0").await;
    visit.browser.press("Save").await;
    visit.expect("Report in shop").await;

    visit.browser.press("Paste").await;
    visit.browser.run(DROP_FILE, &index_fault("total")).await;
    visit.browser.press("Save").await;
    visit.expect("others are like it").await;

    visit.browser.press("Clusters").await;
    visit
        .browser
        .fill("q", "total class:index_out_of_range")
        .await;
    visit.browser.press("Search").await;
    visit.browser.press("cart.total").await;
    visit.expect("empty slice").await;
    visit.browser.press("Compare").await;
    visit.expect("How it counted").await;
    visit.browser.press("Merge…").await;
    visit.expect("It will be open").await;
    visit.browser.press("Merge").await;
    visit.browser.fill("fixed_in", "v1.2.3").await;
    visit.browser.press("Resolve").await;
    visit.browser.fill("note", "A guard was missing.").await;
    visit.browser.press("Add note").await;
    visit.expect("2 variants").await;
    visit.browser.press("Split…").await;
    visit.expect("This whole variant").await;

    visit
        .paste("v1.1.0", &nil_dereference("total"), "Check")
        .await;
    visit.expect("Fixed in v1.2.3, upgrade").await;
    visit
        .paste("v1.2.3", &nil_dereference("total"), "Save")
        .await;
    visit.expect("A regression").await;

    let generic = format!(
        "Map[{}]",
        "example.com/a/very/long.TypeArgument,".repeat(20)
    );
    let awkward = library_fault("example.com/mill", "v1.0.0")
        .replace("slide", &generic)
        .replace("runtime error:", &"unbroken".repeat(500));
    server.submit(&"long".repeat(50), &awkward).await;
    for (link, words) in [
        ("Overview", "Came back"),
        ("Dependencies", "example.org/zipper"),
        ("Reports", "Every text"),
        ("Clusters", "regressed"),
        ("zipper.", "1 variant"),
        ("a report in", "Raw text"),
        ("Projects", "shop"),
    ] {
        visit.browser.press(link).await;
        visit.expect(words).await;
    }

    assert_eq!(visit.browser.console_errors().await, json!([]));
    assert!(visit.findings.is_empty(), "{}", visit.findings.join("\n"));
}
