//! What a `go.mod` says about the builds that can come from its revision.

use foldhash::HashMap;

#[derive(Default)]
pub struct GoMod {
    pub module: String,
    /// The lowest version of Go that builds it.
    pub go: Option<String>,
    /// The version of each module in a build, by the path that it is downloaded from.
    pub versions: HashMap<String, String>,
}

impl GoMod {
    pub fn parse(text: &str) -> Self {
        let (mut parsed, mut block) = (Self::default(), None);
        let mut replacements = Vec::new();
        for line in text.lines() {
            let line = line.split("//").next().unwrap_or_default();
            let words = line.split_whitespace().map(|word| word.trim_matches('"'));
            let words: Vec<_> = block.into_iter().chain(words).collect();
            match words[..] {
                [directive, "("] => block = Some(directive),
                [_, ")"] => block = None,
                ["module", path] => parsed.module = path.to_owned(),
                ["go", version] => parsed.go = Some(version.to_owned()),
                ["require", path, version] => {
                    parsed.versions.insert(path.to_owned(), version.to_owned());
                }
                ["replace", old, .., "=>", path, version] => {
                    replacements.push((old, Some((path, version))));
                }
                ["replace", old, .., "=>", _folder] => replacements.push((old, None)),
                _ => {}
            }
        }
        for (old, new) in replacements {
            parsed.versions.remove(old);
            let new = new.map(|(path, version)| (path.to_owned(), version.to_owned()));
            parsed.versions.extend(new);
        }
        parsed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_outranks_a_requirement() {
        let parsed = GoMod::parse(
            "module \"shop.example/shop\" // ours\r\n\ngo 1.22.1\n\nreplace a.io/old => a.io/fork v1.9.0\n\
             require (\n\ta.io/old v1.0.0\n\tb.io/lib v0.3.0 // indirect\n\tc.io/near v1.0.0\n)\n\
             replace (\n\tc.io/near v1.0.0 => ../near\n)\n",
        );
        assert_eq!(parsed.module, "shop.example/shop");
        assert_eq!(parsed.go.as_deref(), Some("1.22.1"));
        let mut versions: Vec<_> = parsed.versions.iter().collect();
        versions.sort();
        let versions: Vec<_> = versions.iter().map(|(a, b)| format!("{a} {b}")).collect();
        assert_eq!(versions, ["a.io/fork v1.9.0", "b.io/lib v0.3.0"]);
    }
}
