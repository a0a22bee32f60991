//! A maintainer's day, and a few accidents, in real Chromium. It needs `chromedriver` on the PATH, and `AXE_CORE` set to
//! axe-core's `axe.min.js`, so it runs only with `--ignored`.

use std::time::Duration;

use serde_json::json;

use crate::harness::chromium::Chromium;
use crate::harness::counts::count;
use crate::harness::sql::Sql;
use crate::harness::traces::{index_fault, library_fault, nil_dereference};
use crate::harness::{Server, eventually, text};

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
    async fn as_administrator(server: &Server) -> Self {
        let axe = std::env::var("AXE_CORE").expect("AXE_CORE names axe-core's axe.min.js");
        let browser = signed_in(server).await;
        Self {
            browser,
            axe: std::fs::read_to_string(axe).unwrap(),
            findings: Vec::new(),
        }
    }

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
    let mut visit = Visit::as_administrator(&server).await;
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
    visit.browser.press("Merge left").await;
    visit.expect("the cluster will be open").await;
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

/// Signs in as the first administrator.
async fn signed_in(server: &Server) -> Chromium {
    let browser = Chromium::start().await;
    let output = server.stdout();
    browser
        .open(output.split_whitespace().last().unwrap())
        .await;
    browser
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_double_click_a_reload_and_back_act_once() {
    let server = Server::start().await;
    let browser = signed_in(&server).await;
    let mut sql = Sql::connect(&server.database_url).await;
    // The first request waits for the table, so the browser hangs up on it at the second click.
    let mut double_click = async |label: &str, table: &str| {
        sql.execute(&format!("BEGIN; LOCK TABLE {table} IN SHARE MODE"))
            .await;
        tokio::join!(browser.double_click(label), async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            sql.execute("COMMIT").await;
        });
    };
    let rows = async |table: &str| count(&server, &format!("SELECT FROM {table}")).await;

    browser.fill("project", "shop").await;
    browser.fill("text", &nil_dereference("total")).await;
    double_click("Save", "reports").await;
    assert!(
        browser
            .text("main")
            .await
            .contains("Nothing like it was seen before")
    );
    // The form comes back as the attempt that it was, or else empty.
    browser.back().await;
    browser.press("Save").await;
    assert_eq!(rows("reports").await, 1);

    browser.press("Clusters").await;
    browser.press("cart.total").await;
    browser.fill("note", "A guard was missing.").await;
    double_click("Add note", "events").await;
    assert_eq!(rows("events WHERE kind = 'note'").await, 1);

    browser.open(&format!("{}/account", server.url)).await;
    browser
        .run(
            "document.querySelector('[placeholder=CI]').value = 'CI'",
            "",
        )
        .await;
    double_click("Create token", "api_tokens").await;
    let token = browser.text(".secret").await;
    browser.reload().await;
    assert_eq!(browser.text(".secret").await, token);
    assert_eq!(rows("api_tokens").await, 1);
    server
        .visitor()
        .with_token(&token)
        .get_json("/api/v1/projects")
        .await;
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_stale_form_changes_only_what_was_edited_and_a_refusal_is_in_view() {
    const IS_IN_VIEW: &str = "
        return new Promise(requestAnimationFrame).then(() => {
            const { top, bottom } = document.querySelector('#form-message').getBoundingClientRect();
            return top >= 0 && bottom <= innerHeight && document.activeElement.name === arguments[0];
        });";
    let server = Server::start().await;
    server.submit("shop", "no crash").await;
    let public = json!({"is_public": true, "redaction_patterns": ["one", "two"]});
    server.change_project("shop", public).await;
    let browser = signed_in(&server).await;
    browser.press("Projects").await;
    browser.press("Change its settings").await;

    server
        .change_project("shop", json!({"is_public": false}))
        .await;
    browser.fill("retention_days", "30").await;
    browser.press("Save").await;
    let project = server.get_json(&server.project_path("shop").await).await;
    assert_eq!(
        json!([project["is_public"], project["retention_days"]]),
        json!([false, 30])
    );

    browser.emulate(320, "light").await;
    browser.fill("patterns", "one\ntwo\n(").await;
    browser.press("Save patterns").await;
    assert_eq!(browser.run(IS_IN_VIEW, "patterns").await, true);
    assert_eq!(browser.text("[name=patterns]").await, "one\ntwo\n(");
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_file_dropped_after_a_check_is_the_one_saved() {
    let server = Server::start().await;
    let browser = signed_in(&server).await;
    browser.fill("project", "shop").await;
    browser.run(DROP_FILE, &nil_dereference("first")).await;
    browser.press("Check").await;
    browser.run(DROP_FILE, &nil_dereference("second")).await;
    browser.press("Save").await;
    let report = browser.text("main").await;
    assert!(report.contains("Report in shop") && report.contains("cart.second"));
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn long_names_fit_the_narrowest_screen() {
    const OVERFLOWS: &str = "
        return [document.documentElement, ...document.querySelectorAll('.table-scroll')]
            .some((box) => box.scrollWidth > box.clientWidth);";
    let server = Server::start().await;
    let (project, name) = ("p".repeat(200), "W".repeat(64));
    server.submit(&project, "no crash").await;
    server.user(&"M".repeat(64), &[(&project, "owner")]).await;
    let browser = signed_in(&server).await;
    browser.open(&format!("{}/account", server.url)).await;
    browser.fill("name", &name).await;
    browser.press("Save").await;
    let fill_token = "const form = document.querySelector('[action$=tokens]');
        form.elements.name.value = arguments[0];
        form.elements.project.selectedIndex = 1;";
    browser.run(fill_token, &name).await;
    browser.press("Create token").await;
    browser.emulate(320, "light").await;
    let settings = server.project_path(&project).await.replace("/api/v1", "");
    for path in [
        "/account",
        "/people",
        "/projects",
        &settings,
        &format!("{settings}/trackers"),
    ] {
        browser.open(&format!("{}{path}", server.url)).await;
        assert_eq!(browser.run(OVERFLOWS, "").await, false, "{path}");
    }
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and axe-core"]
async fn a_new_project_notices_its_first_crash_and_gets_an_alert_rule() {
    let server = Server::start().await;
    let mut visit = Visit::as_administrator(&server).await;
    visit.browser.press("Projects").await;
    visit.browser.fill("name", "shop").await;
    visit.browser.press("Create private project").await;
    visit.browser.press("Make a token for these commands").await;
    visit.expect("Nothing has arrived yet").await;
    server.submit("shop", &nil_dereference("total")).await;
    eventually("the page notices", async || {
        visit
            .browser
            .text("[data-await] p:not([hidden])")
            .await
            .contains("The first report has arrived")
    })
    .await;

    visit.browser.press("choose who is told").await;
    visit.browser.fill("name", "On call").await;
    visit
        .browser
        .fill("address", &format!("{}/absent", server.url))
        .await;
    visit.browser.press("Add channel").await;
    visit.browser.press("Add rule").await;
    visit.browser.press("Send a test").await;
    visit.expect("The test failed").await;
    assert_eq!(visit.findings, [""; 0]);
}
