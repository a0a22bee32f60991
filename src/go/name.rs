//! A function's name without what the build and the Go version add to it.

use std::borrow::Cow;
use std::fmt;

use unicode_normalization::UnicodeNormalization;

use super::import_path::{plain_package, split_name};

/// Longer names are cut, so that the work on one frame is bounded.
const MAX_NAME_BYTES: usize = 512;

/// The parts of a printed function name.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// The import path, without vendor prefix and major version.
    pub package: String,
    /// The method's type, pointer or not; empty for a plain function.
    pub receiver: String,
    /// The function or method; for a closure, the one that it is named after.
    pub function: String,
    /// What follows in a closure's name, such as `func2.1`; empty for a named function.
    pub closure: String,
}

impl Name {
    pub fn parse(printed: &str) -> Self {
        let printed =
            without_type_arguments(&printed[..printed.floor_char_boundary(MAX_NAME_BYTES)]);
        let printed = composed(&printed);
        let (package, symbol) = split_name(&printed).unwrap_or(("", &printed));
        let mut name = Self {
            package: plain_package(package),
            ..Self::default()
        };
        let symbol = symbol.strip_suffix("-fm").unwrap_or(symbol);
        let segments = symbol.split(['.', '-', '·']);
        for segment in segments.filter(|segment| !segment.is_empty()) {
            name.push(segment.trim_matches(['(', '*', ')']));
        }
        // Go 1.22 renamed package-level closures.
        if name.function == "glob" && name.is_closure() {
            name.function = "init".to_owned();
        }
        name
    }

    /// For a layout that prints `(*T).Method` with no package.
    pub fn parse_in(package: &str, symbol: &str) -> Self {
        Self {
            package: plain_package(package),
            ..Self::parse(&format!(".{symbol}"))
        }
    }

    fn push(&mut self, segment: &str) {
        if self.function.is_empty() {
            self.function.push_str(segment);
        } else if !self.is_closure()
            && self.function == "init"
            && (is_number(segment) || segment == "ializers")
        {
            // `init` functions are numbered by the files that a platform's build includes,
            // and Go 1.12 set variables in `init.ializers`.
        } else if !self.is_closure() && self.receiver.is_empty() && !is_closure_mark(segment) {
            self.receiver = std::mem::replace(&mut self.function, segment.to_owned());
        } else {
            if self.is_closure() {
                self.closure.push('.');
            }
            self.closure.push_str(segment);
        }
    }

    pub fn is_closure(&self) -> bool {
        !self.closure.is_empty()
    }

    /// Whether this runs while its package is initialised. A package-level closure is named
    /// after `init` too, but runs whenever it is called.
    pub fn is_init(&self) -> bool {
        self.function == "init" && self.receiver.is_empty() && !self.is_closure()
    }

    /// The function whose source holds a closure: since Go 1.21 an inlined closure is named
    /// `Caller.Maker.func1`.
    pub fn maker(&self) -> &str {
        self.closure
            .rsplit('.')
            .find(|segment| !segment.is_empty() && !is_closure_mark(segment))
            .unwrap_or(&self.function)
    }

    /// The last element of the import path.
    pub fn package_name(&self) -> &str {
        self.package.rsplit('/').next().unwrap_or_default()
    }
}

impl fmt::Display for Name {
    /// The short form for people, such as `store.Cache.Get`.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.package_name(),
            &self.receiver,
            &self.function,
            &self.closure,
        ];
        let mut separator = "";
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            write!(out, "{separator}{part}")?;
            separator = ".";
        }
        Ok(())
    }
}

/// The last element of a path from any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// Text in Unicode's composed form (NFC). macOS and some editors take `ö` apart into two characters.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

/// The words of an identifier, in lower case: `parseHTTPHeader_v2` is `parse http header v2`.
pub fn words(identifier: &str) -> String {
    let mut words = String::with_capacity(identifier.len() + 4);
    let mut letters = identifier.chars().peekable();
    let mut previous = ' ';
    while let Some(letter) = letters.next() {
        if letter.is_alphanumeric() {
            let ends_acronym = letters.peek().is_some_and(|next| next.is_lowercase());
            let starts_word = !previous.is_alphanumeric()
                || letter.is_uppercase() && (!previous.is_uppercase() || ends_acronym);
            if starts_word && !words.is_empty() {
                words.push(' ');
            }
            words.extend(letter.to_lowercase());
        }
        previous = letter;
    }
    words
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_closure_mark(segment: &str) -> bool {
    segment == "dwrap"
        || ["", "func", "gowrap", "deferwrap", "range"]
            .iter()
            .any(|mark| segment.strip_prefix(mark).is_some_and(is_number))
}

fn without_type_arguments(name: &str) -> Cow<'_, str> {
    if !name.contains('[') {
        return Cow::Borrowed(name);
    }
    let mut depth = 0_usize;
    let outside = |&letter: &char| {
        match letter {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    };
    Cow::Owned(name.chars().filter(outside).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_split_into_its_parts() {
        let name = Name::parse("example.com/shop/cart.(*Cart).Add.func2.1");
        assert_eq!(
            [name.package, name.receiver, name.function, name.closure],
            ["example.com/shop/cart", "Cart", "Add", "func2.1"]
        );
    }

    #[test]
    fn builds_do_not_change_a_name() {
        for (one, other) in [
            ("a.io/app/vendor/b.io/lib.Run", "b.io/lib.Run"),
            (
                "github.com/acme/lib/v3/sub.Run",
                "github.com/acme/lib/sub.Run",
            ),
            ("gopkg.in/conf%2ev2.(*T).Run", "gopkg.in/conf.v3.(*T).Run"),
            (
                "b.io/lib.(*Set[...]).Add",
                "b.io/lib.(*Set[go.shape.[]c.io/x.T]).Add",
            ),
            ("shop/v2/api.Run", "shop/api.Run"),
            ("k8s.io/klog/v2.Run", "k8s.io/klog.Run"),
            ("b.io/lib.Gro\u{308}sse", "b.io/lib.Gr\u{f6}sse"),
            ("b.io/lib.(*T).Run-fm", "b.io/lib.T.Run"),
            ("b.io/lib.glob..func1", "b.io/lib.init.func1"),
            ("b.io/lib.init.0", "b.io/lib.init.3"),
            ("b.io/lib.init", "b.io/lib.init.ializers"),
            (
                "gopkg.in/acme/lib.v4/sub.Run",
                "github.com/acme/lib/v5/sub.Run",
            ),
        ] {
            assert_eq!(Name::parse(one), Name::parse(other), "{one}");
        }
    }

    #[test]
    fn versions_of_a_package_that_exist_side_by_side_stay_apart() {
        for package in [
            "shop/api/",
            "shop.example/shop/api/",
            "github.com/acme/shop/api/",
            "shop/codec%2e",
        ] {
            let name = |version: &str| Name::parse(&format!("{package}{version}.Run"));
            assert_ne!(name("v2"), name("v3"), "{package}");
        }
        assert_eq!(
            Name::parse("shop/codec%2ev2.Run").to_string(),
            "codec.v2.Run"
        );
    }

    #[test]
    fn a_closure_knows_the_function_that_made_it() {
        for printed in [
            "b.io/lib.Make.func1",
            "a.io/app.Use.Make.func1",
            "a.io/app.(*T).Use.(*U).Make.func3",
            "b.io/lib.Make-range1",
            "b.io/lib.Make·dwrap·1",
        ] {
            let name = Name::parse(printed);
            assert!(name.is_closure(), "{printed}");
            assert_eq!(name.maker(), "Make", "{printed}");
        }
    }
}
