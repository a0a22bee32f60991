//! Finds the links to attachments, gists and snippets in a text. Their hosts are checked in `files`.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::formats::redact::redact;
use crate::model::FileLink;

pub const MOST_FILES: usize = 50;
const LONGEST_URL: usize = 1000;
const LONGEST_NAME: usize = 200;
/// These hold no text, so they are neither fetched nor listed as unreadable.
const MEDIA: [&str; 13] = [
    "png", "jpg", "jpeg", "gif", "svg", "webp", "bmp", "heic", "avif", "mp4", "mov", "webm", "mkv",
];

/// What a link's path stands for.
#[derive(Debug, PartialEq)]
pub enum Target<'a> {
    GithubFile {
        path: &'a str,
        name: &'a str,
    },
    Gist {
        id: &'a str,
    },
    GitlabUpload {
        secret: &'a str,
        name: &'a str,
    },
    /// `project` is empty for a personal one.
    GitlabSnippet {
        project: &'a str,
        id: &'a str,
    },
    GiteaAttachment {
        uuid: &'a str,
    },
}

pub fn target(url: &str) -> Option<Target<'_>> {
    static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
        let shapes = [
            r"https?://[^/]+(?<path>/(?:user-attachments|[\w-]+/[\w.-]+)/files/\d+/(?<file>[^/]+))",
            r"https?://(?:gist\.[^/]+|[^/]+/gist)/(?:[\w-]+/)??(?<gist>[0-9a-f]{20,32})(?:/.*)?",
            r".*/uploads/(?<secret>[0-9a-f]{32})/(?<upload>[^/]+)",
            r"https?://[^/]+(?:/(?<project>[\w./-]+))?/-/snippets/(?<snippet>\d+)(?:/.*)?",
            r".*/attachments/(?<uuid>[0-9a-f]{8}-[0-9a-f-]{27})",
        ];
        let all = shapes
            .join("|")
            .replace(r"\w", "0-9A-Za-z_")
            .replace(r"\d", "[0-9]");
        Regex::new(&format!("^(?:{all})$")).expect("the pattern is valid")
    });
    let groups = SHAPES.captures(url)?;
    let get = |name| Some(groups.name(name)?.as_str());
    // A name goes into a path, which it must not leave.
    let name = |group| {
        get(group).filter(|name| {
            let plain = percent_decode_str(name).decode_utf8_lossy();
            !plain.contains(['/', '\\']) && !plain.trim_matches('.').is_empty()
        })
    };
    Some(if let Some(path) = get("path") {
        Target::GithubFile {
            path,
            name: name("file")?,
        }
    } else if let Some(id) = get("gist") {
        Target::Gist { id }
    } else if let Some(secret) = get("secret") {
        Target::GitlabUpload {
            secret,
            name: name("upload")?,
        }
    } else if let Some(id) = get("snippet") {
        Target::GitlabSnippet {
            project: get("project").unwrap_or_default(),
            id,
        }
    } else {
        Target::GiteaAttachment { uuid: get("uuid")? }
    })
}

/// The files that the tracker lists for a text, each a name and a UUID, and then those that the
/// text links to. Each comes once.
pub fn find(text: &str, listed: &[(String, String)]) -> Vec<FileLink> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        let rest = r#"[^\s<>()\[\]"'`?#]+"#;
        let pattern =
            format!(r"(?:\[([^\[\]\n]*)\]\()?(https?://{rest})|\[([^\[\]\n]*)\]\((/?{rest})");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let own =
        (listed.iter()).map(|(name, uuid)| (format!("/attachments/{uuid}"), name.as_str(), true));
    let marks = ["/files/", "gist", "/uploads/", "/snippets/", "attachments/"];
    let text = if marks.iter().any(|mark| text.contains(mark)) {
        text
    } else {
        ""
    };
    let linked = LINK.captures_iter(text).filter_map(|groups| {
        let url = groups.get(2).or(groups.get(4))?.as_str();
        let label = groups.get(1).or(groups.get(3)).map_or("", |it| it.as_str());
        let root = if url.starts_with(['h', '/']) { "" } else { "/" };
        Some((
            format!("{root}{}", url.trim_end_matches(['.', ',', ';', ':', '!'])),
            label,
            false,
        ))
    });
    let mut found: Vec<FileLink> = Vec::new();
    for (url, label, is_listed) in own.chain(linked) {
        let Some(own) = target(&url).filter(|_| url.len() <= LONGEST_URL) else {
            continue;
        };
        let name = name_of(&own, label);
        let ending = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let is_known = found
            .iter()
            .any(|it| target(&it.url).as_ref() == Some(&own));
        if !is_known && !MEDIA.contains(&ending.as_str()) && !url.contains(char::is_control) {
            found.push(FileLink {
                url,
                name,
                is_listed,
            });
        }
        if found.len() == MOST_FILES {
            break;
        }
    }
    found
}

fn name_of(target: &Target<'_>, label: &str) -> String {
    let name = match target {
        Target::GithubFile { name, .. } | Target::GitlabUpload { name, .. } => {
            percent_decode_str(name).decode_utf8_lossy().into_owned()
        }
        // A secret gist's whole id is all that it takes to read it.
        Target::Gist { id } => format!("gist {}", &id[..7]),
        Target::GitlabSnippet { id, .. } => format!("snippet {id}"),
        Target::GiteaAttachment { .. } if label.trim().is_empty() => "an attachment".to_owned(),
        Target::GiteaAttachment { .. } => label.to_owned(),
    };
    let name = name.replace(char::is_control, " ");
    redact(&name).text.chars().take(LONGEST_NAME).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEX: &str = "0123456789abcdef0123456789abcdef";
    const UUID: &str = "01234567-89ab-cdef-0123-456789abcdef";

    fn names(text: &str, listed: &[(String, String)]) -> Vec<String> {
        find(text, listed).into_iter().map(|it| it.name).collect()
    }

    #[test]
    fn each_kind_of_link_is_found_once() {
        let text = format!(
            "[log](https://git.test/user-attachments/files/12/my%20app.log), \
             https://git.test/acme/shop/files/3/old.zip.\n\
             <https://gist.git.test/ada/{HEX}#file-a> https://gist.git.test/{HEX}\n\
             [up](/uploads/{HEX}/up.txt) https://git.test/acme/shop/-/snippets/7?x=1\n\
             [again](attachments/{UUID})"
        );
        assert_eq!(
            names(&text, &[("crash.zip".into(), UUID.into())]),
            [
                "crash.zip",
                "my app.log",
                "old.zip",
                "gist 0123456",
                "up.txt",
                "snippet 7"
            ]
        );
    }

    #[test]
    fn pictures_pages_and_names_that_leave_their_folder_are_not() {
        let text = format!(
            "![shot](/uploads/{HEX}/shot.PNG) https://git.test/acme/shop/pull/3/files/\n\
             [a](/uploads/{HEX}/%2e%2e) [b](/uploads/{HEX}/..%2fissues) ![c.png](/attachments/{UUID})"
        );
        assert_eq!(names(&text, &[]), [""; 0]);
    }
}
