//! Headless Chromium, through the few WebDriver commands that the tests need. It ends with them.

use serde_json::{Value, json};

use super::process::Process;
use super::sandbox::program;
use super::{client, eventually, json as json_of, scratch_dir, text};

pub struct Chromium {
    client: reqwest::Client,
    session_url: String,
    _driver: Process,
}

impl Chromium {
    pub async fn start() -> Self {
        let driver = Process::spawn(program("chromedriver").arg("--port=0"));
        let mut port = None;
        eventually("chromedriver listens", async || {
            let output = driver.stdout();
            let rest = output.split_once("successfully on port ");
            port = rest.and_then(|(_, rest)| rest.split_once('.')?.0.parse::<u16>().ok());
            port.is_some()
        })
        .await;
        let profile = format!("--user-data-dir={}", scratch_dir().display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            &profile,
        ];
        if nix::unistd::geteuid().is_root() {
            args.push("--no-sandbox");
        }
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"args": args},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "timeouts": {"script": 100_000},
        }}});
        let mut browser = Self {
            client: client(),
            session_url: format!("http://127.0.0.1:{}/session", port.unwrap()),
            _driver: driver,
        };
        let session = browser.command("", wanted).await;
        browser.session_url += &format!("/{}", text(&session["sessionId"]));
        browser.emulate(1280, "light").await;
        browser
    }

    pub async fn open(&self, url: &str) {
        self.command("/url", json!({"url": url})).await;
    }

    /// Gives what the script returns, once any promise is kept.
    pub async fn run(&self, script: &str, argument: &str) -> Value {
        let body = json!({"script": script, "args": [argument]});
        self.command("/execute/sync", body).await
    }

    /// Replaces the content of the field with this name, as a paste does.
    pub async fn fill(&self, name: &str, value: &str) {
        let field = self.find(&format!("//main//*[@name='{name}']")).await;
        self.command(&format!("{field}/clear"), json!({})).await;
        self.command(&format!("{field}/click"), json!({})).await;
        self.devtools("Input.insertText", json!({"text": value}))
            .await;
    }

    /// Clicks the first link or button whose label starts so, and waits for the next page.
    pub async fn press(&self, label: &str) {
        let control = self.find(&control_labelled(label)).await;
        self.leave_by(&format!("{control}/click"), json!({})).await;
    }

    /// WebDriver would wait for the next page between two clicks, so a script makes them.
    pub async fn double_click(&self, label: &str) {
        let script = "
            const button = document.evaluate(arguments[0], document).iterateNext();
            button.click();
            setTimeout(() => button.click(), 400);";
        let body = json!({"script": script, "args": [control_labelled(label)]});
        self.leave_by("/execute/sync", body).await;
    }

    pub async fn back(&self) {
        self.command("/back", json!({})).await;
    }

    /// Sends the page's form again, if it came from one.
    pub async fn reload(&self) {
        self.leave_by("/refresh", json!({})).await;
    }

    /// The text in the first element that a CSS selector finds.
    pub async fn text(&self, selector: &str) -> String {
        let script = "return document.querySelector(arguments[0]).textContent";
        text(&self.run(script, selector).await).to_owned()
    }

    async fn leave_by(&self, command: &str, body: Value) {
        self.run("window.isOld = true", "").await;
        self.command(command, body).await;
        let script = "return !window.isOld && document.readyState === 'complete'";
        eventually("the next page has loaded", async || {
            self.run(script, "").await == true
        })
        .await;
    }

    /// Types into an element. WebDriver writes Enter as `\u{e007}`.
    pub async fn type_into(&self, xpath: &str, keys: &str) {
        let element = self.find(xpath).await;
        self.command(&format!("{element}/value"), json!({"text": keys}))
            .await;
    }

    pub async fn emulate(&self, width: u32, theme: &str) {
        let size = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size)
            .await;
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        self.devtools("Emulation.setEmulatedMedia", media).await;
    }

    pub async fn console_errors(&self) -> Value {
        self.command("/se/log", json!({"type": "browser"})).await
    }

    /// The path of the element's commands.
    async fn find(&self, xpath: &str) -> String {
        let found = self
            .command("/element", json!({"using": "xpath", "value": xpath}))
            .await;
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", text(id))
    }

    async fn devtools(&self, command: &str, parameters: Value) {
        let body = json!({"cmd": command, "params": parameters});
        self.command("/goog/cdp/execute", body).await;
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.session_url));
        json_of(request.json(&body).send().await.unwrap(), 200).await["value"].take()
    }
}

fn control_labelled(label: &str) -> String {
    format!("//*[self::a or self::button][starts-with(normalize-space(), '{label}')]")
}
