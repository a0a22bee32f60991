//! The Go version and the platform, where the standard library's paths reveal them.

use super::import_path::split_at_last;

const SYSTEMS: [&str; 10] = [
    "linux", "darwin", "windows", "freebsd", "openbsd", "netbsd", "android", "solaris", "illumos",
    "aix",
];
const ARCHITECTURES: [&str; 10] = [
    "amd64", "arm64", "386", "arm", "ppc64le", "s390x", "riscv64", "loong64", "mipsle", "wasm",
];

/// From a GOROOT such as `/usr/lib/go-1.22`, `…/go/1.22.3/x64` or `…/toolchain@v0.0.1-go1.22.3.linux-amd64`.
pub fn go_version<'a>(mut standard_files: impl Iterator<Item = &'a str>) -> Option<String> {
    let version_in = |file: &str| {
        let (root, _) = split_at_last(file, "/src/").filter(|(root, _)| root.contains("1."))?;
        let starts = [
            "go",
            "go-",
            "go/",
            "go@",
            "go_",
            "golang-",
            "golang/",
            "versions/",
        ]
        .into_iter()
        .flat_map(|mark| root.match_indices(mark).map(|(at, mark)| at + mark.len()));
        let versions = starts.filter(|&at| root[at..].starts_with("1.")).map(|at| {
            let end = root[at..]
                .find(|c: char| !c.is_ascii_digit() && c != '.')
                .map_or(root.len(), |length| at + length);
            root[at..end].trim_end_matches('.')
        });
        let exact = root.split('/').filter(|element| {
            element.starts_with("1.")
                && element.chars().all(|c| c.is_ascii_digit() || c == '.')
                && root.contains("go")
        });
        versions
            .chain(exact)
            .filter(|version| version.len() > 2)
            .max_by_key(|version| version.len())
            .map(str::to_owned)
    };
    standard_files.find_map(version_in)
}

/// From file names such as `sys_linux_amd64.s`.
pub fn platform<'a>(
    standard_files: impl Iterator<Item = &'a str>,
    has_windows_exception: bool,
) -> Option<String> {
    let (mut system, mut architecture) = (has_windows_exception.then_some("windows"), None);
    for file in standard_files {
        // GOROOT names the machine that built the program, which may differ; a file name cannot.
        let name = file.rsplit('/').next().unwrap_or(file);
        let words = || name.split(['_', '.']).skip(1);
        system = system.or_else(|| words().find(|word| SYSTEMS.contains(word)));
        architecture = architecture.or_else(|| words().find(|word| ARCHITECTURES.contains(word)));
    }
    match (system, architecture) {
        (Some(system), Some(architecture)) => Some(format!("{system}/{architecture}")),
        (system, architecture) => system.or(architecture).map(str::to_owned),
    }
}
