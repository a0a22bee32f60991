//! A page and its forms, as a browser with no JavaScript reads and sends them.

use std::collections::HashMap;
use std::sync::LazyLock;

use html_escape::decode_html_entities as decode;
use regex::Regex;
use reqwest::multipart::{self, Part};
use reqwest::{Method, Response};

use super::Actor;

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<form([^>]*)>(.*?)</form>"));
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?s)<(input)([^>]*)>()|<(select|textarea|button)([^>]*)>(.*?)</(?:select|textarea|button)>",
    )
});
static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"<option([^>]*)>([^<]*)"));
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w-]+)(?:="([^"]*)")?"#));
static ATTEMPT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"name="attempt" value="\w+""#));

fn attributes(tag: &str) -> HashMap<String, String> {
    let pairs = ATTRIBUTE.captures_iter(tag).map(|found| {
        let value = found.get(2).map_or("", |value| value.as_str());
        (found[1].to_owned(), decode(value).into_owned())
    });
    pairs.collect()
}

/// Without the one part that differs each time that a page is made.
pub fn without_attempts(html: &str) -> String {
    ATTEMPT.replace_all(html, "").into_owned()
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub location: Option<String>,
    /// The `name=value` of a cookie that it sets.
    pub cookie: Option<String>,
    pub html: String,
}

impl Page {
    pub async fn of(response: Response) -> Self {
        let header = |name| Some(response.headers().get(name)?.to_str().unwrap().to_owned());
        Self {
            status: response.status().as_u16(),
            location: header("location"),
            cookie: header("set-cookie").map(|it| it.split(';').next().unwrap().to_owned()),
            html: response.text().await.unwrap().replace("\r\n", "\n"),
        }
    }

    /// Those that are posted.
    pub fn forms(&self) -> Vec<Form> {
        let forms = FORM.captures_iter(&self.html);
        let posted = forms.filter(|found| found[1].contains(r#"method="post""#));
        posted
            .map(|found| Form::read(&found[1], &found[2]))
            .collect()
    }

    /// The first of this kind, or with this whole name.
    #[track_caller]
    pub fn form(&self, name: &str) -> Form {
        let mut forms = self.forms().into_iter();
        let found = forms.find(|form| form.kind() == name || form.value("form_name") == name);
        found.unwrap_or_else(|| panic!("no form {name} in {self:#?}"))
    }

    /// A token or a link that it shows once.
    pub fn secret(&self) -> Option<&str> {
        let (_, rest) = self.html.split_once("not shown again")?;
        rest.split_once(r#"class="secret">"#)?.1.split('<').next()
    }

    #[track_caller]
    pub fn assert_says(&self, status: u16, words: &str) {
        let says = decode(&self.html).contains(words);
        assert!(
            self.status == status && says,
            "no {status} with {words} in {self:#?}"
        );
    }
}

#[derive(Debug, Clone)]
pub struct Button {
    pub label: String,
    field: Option<(String, String)>,
}

#[derive(Debug, Clone)]
pub struct Form {
    pub html: String,
    pub buttons: Vec<Button>,
    action: String,
    is_multipart: bool,
    fields: Vec<(String, String)>,
    file: Option<Vec<u8>>,
}

impl Form {
    fn read(tag: &str, html: &str) -> Self {
        let mut form = Self {
            html: html.to_owned(),
            buttons: Vec::new(),
            action: attributes(tag)["action"].clone(),
            is_multipart: tag.contains("multipart"),
            fields: Vec::new(),
            file: None,
        };
        for control in CONTROL.captures_iter(html) {
            let (_, [element, tag, content]) = control.extract();
            let attributes = attributes(tag);
            let get = |name| attributes.get(name).cloned();
            let value = match (element, get("type").as_deref()) {
                (_, Some("button" | "file")) => continue,
                ("button", _) if get("formmethod").as_deref() == Some("dialog") => continue,
                ("button", _) => {
                    let (label, field) = (content.to_owned(), get("name").zip(get("value")));
                    form.buttons.push(Button { label, field });
                    continue;
                }
                (_, Some("checkbox" | "radio")) if get("checked").is_none() => continue,
                ("textarea", _) => {
                    decode(content.strip_prefix('\n').unwrap_or(content)).into_owned()
                }
                ("select", _) => chosen_option(content),
                _ => get("value").unwrap_or_default(),
            };
            form.fields.extend(get("name").map(|name| (name, value)));
        }
        form
    }

    /// Its name, less the id of the thing that it is about.
    pub fn kind(&self) -> &str {
        self.value("form_name").split(' ').next().unwrap()
    }

    pub fn value(&self, name: &str) -> &str {
        let field = self.fields.iter().find(|(own, _)| own == name);
        field.map_or("", |(_, value)| value)
    }

    /// Types, chooses or ticks.
    #[track_caller]
    pub fn set(mut self, name: &str, value: &str) -> Self {
        assert!(
            self.html.contains(&format!(r#"name="{name}""#)),
            "no field {name} in {self:#?}"
        );
        let is_checkbox = self
            .html
            .contains(&format!(r#"type="checkbox" name="{name}""#));
        if !is_checkbox {
            self = self.untick(name);
        }
        self.fields.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn untick(mut self, name: &str) -> Self {
        self.fields.retain(|(own, _)| own != name);
        self
    }

    pub fn attach(self, file: &str) -> Self {
        let file = Some(file.into());
        Self { file, ..self }
    }

    pub async fn press(&self, actor: &Actor, label: &str) -> Page {
        let button = self.buttons.iter().find(|button| button.label == label);
        let button = button.unwrap_or_else(|| panic!("no button {label} in {self:#?}"));
        let fields: Vec<_> = (self.fields.iter().chain(&button.field))
            .map(|(name, value)| (name.clone(), value.replace('\n', "\r\n")))
            .collect();
        let request = actor.request(Method::POST, &self.action);
        let request = if self.is_multipart {
            let file = Part::bytes(self.file.clone().unwrap_or_default()).file_name("crash.log");
            let text = |form: multipart::Form, (name, value)| form.text(name, value);
            let form = fields.into_iter().fold(multipart::Form::new(), text);
            request.multipart(form.part("file", file))
        } else {
            request.form(&fields)
        };
        Page::of(request.send().await.unwrap()).await
    }
}

fn chosen_option(html: &str) -> String {
    let options: Vec<_> = OPTION.captures_iter(html).collect();
    let selected = (options.iter()).find(|it| attributes(&it[1]).contains_key("selected"));
    let option = selected.unwrap_or(&options[0]);
    (attributes(&option[1]).remove("value")).unwrap_or_else(|| decode(&option[2]).into_owned())
}

impl Actor {
    pub async fn page(&self, path: &str) -> Page {
        Page::of(self.get(path).await).await
    }

    pub async fn form(&self, path: &str, name: &str) -> Form {
        self.page(path).await.form(name)
    }
}
