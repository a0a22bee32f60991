//! Ways to wrap a text that lose nothing of the trace in it.

use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub enum Wrapper {
    Journald,
    Syslog,
    Compose,
    Cri,
    Timestamps,
    UnknownPrefix,
    Quote,
    Indentation,
    Box,
    Suffix,
    Colour,
    Fence,
    Prose,
    Spaces,
    NoBreakSpaces,
    Crlf,
    JsonField,
    JsonLines,
    JsonList,
    Logfmt,
    PythonRepr,
    Csv,
    Html,
    NewestFirst,
}

fn each_line(text: &str, wrap: impl Fn(usize, &str) -> String) -> String {
    text.lines()
        .enumerate()
        .map(|(number, line)| wrap(number, line) + "\n")
        .collect()
}

impl Wrapper {
    pub fn wrap(self, text: &str) -> String {
        match self {
            Self::Journald => each_line(text, |n, line| {
                format!("Mar 03 10:00:{:02} node1 shop[812]: {line}", n % 60)
            }),
            Self::Syslog => each_line(text, |_, line| {
                format!(
                    "<11>Mar  3 10:00:09 node1 shop: {}",
                    line.replace('\t', "#011")
                )
            }),
            Self::Compose => each_line(text, |_, line| format!("web-1  | {line}")),
            Self::Cri => each_line(text, |n, line| {
                format!("2025-03-03T10:00:09.{}Z stderr F {line}", n * 977)
            }),
            Self::Timestamps => each_line(text, |n, line| {
                format!("[2025-03-03T10:00:09.{n:03}Z] {line}")
            }),
            Self::UnknownPrefix => each_line(text, |n, line| format!("~{n}~ (eu/b7) :: {line}")),
            Self::Quote => each_line(text, |_, line| format!("> {line}")),
            Self::Indentation => each_line(text, |_, line| format!("    {line}")),
            Self::Box => format!("╷\n{}╵\n", each_line(text, |_, line| format!("│ {line}"))),
            Self::Suffix => each_line(text, |n, line| format!("{line}\tweb-1\t{n}")),
            Self::Colour => each_line(text, |_, line| format!("\x1b[31m{line}\x1b[0m")),
            Self::Fence => format!("```text\n{text}\n```\n"),
            Self::Prose => format!("It stops after a minute:\n\n{text}\n\nAny idea?\n"),
            Self::Spaces => text.replace('\t', "        "),
            Self::NoBreakSpaces => text.replace('\t', "\u{a0}\u{a0}\u{a0}\u{a0}"),
            Self::Crlf => each_line(text, |_, line| format!("{line}\r")),
            Self::JsonField => json!({"level": "error", "output": text, "ts": 1.5}).to_string(),
            Self::JsonLines => each_line(text, |_, line| {
                json!({"log": format!("{line}\n"), "stream": "stderr"}).to_string()
            }),
            Self::JsonList => {
                json!({"rc": 2, "stderr_lines": text.lines().collect::<Vec<_>>()}).to_string()
            }
            Self::Logfmt => format!("level=warn msg={} unit=shop", json!(text)),
            Self::PythonRepr => {
                let escaped: String = text
                    .bytes()
                    .flat_map(std::ascii::escape_default)
                    .map(char::from)
                    .collect();
                format!(
                    "Result(code=2, stderr=b'{}')",
                    escaped.replace("\\\"", "\"")
                )
            }
            Self::Csv => each_line(text, |n, line| {
                format!("{n},node1,\"{}\",error", line.replace('"', "\"\""))
            }),
            Self::Html => format!(
                "<pre>{}</pre>",
                html_escape::encode_safe(text).replace('\n', "<br>")
            ),
            Self::NewestFirst => text.lines().rev().flat_map(|line| [line, "\n"]).collect(),
        }
    }
}
