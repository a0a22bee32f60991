//! Made-up Go programs and their bugs, the same in every run.
//!
//! Names come from small vocabularies, callers from a pool for each project and stack tails from
//! a few frameworks, so that unrelated bugs have as much in common as real ones do.

use std::fmt::Write;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const PROJECTS: usize = 200;
const LIBRARIES: usize = 60;
const CALLERS_PER_PROJECT: u64 = 150;

const VERBS: &str = "load parse build merge apply render encode decode resolve update flush sync \
    expand flatten check fetch store watch drain index route sign scan plan";
const NOUNS: &str = "User Order Config Node Route Token Batch Event Field Schema Block Lease Queue Shard \
    Policy Volume Header Record Session Metric Bucket Image Label Price Secret Target Window Digest \
    Cursor Filter Member Quota Region Stream Ticket Vendor Worker Zone Alert Draft";
const PACKAGES: &str = "api auth billing cache cart config core db engine events graph jobs model net \
    plan queue report sched search store sync util view worker";
const TAILS: [&[&str]; 5] = [
    &[
        "net/http.HandlerFunc.ServeHTTP",
        "net/http.(*ServeMux).ServeHTTP",
        "net/http.serverHandler.ServeHTTP",
        "net/http.(*conn).serve",
    ],
    &[
        "github.com/spf13/cobra.(*Command).execute",
        "github.com/spf13/cobra.(*Command).ExecuteC",
        "github.com/spf13/cobra.(*Command).Execute",
        "main.main",
    ],
    &[
        "google.golang.org/grpc.(*Server).processUnaryRPC",
        "google.golang.org/grpc.(*Server).handleStream",
        "google.golang.org/grpc.(*Server).serveStreams.func2.1",
    ],
    &[
        "k8s.io/apimachinery/pkg/util/wait.BackoffUntil.func1",
        "k8s.io/apimachinery/pkg/util/wait.BackoffUntil",
        "k8s.io/apimachinery/pkg/util/wait.JitterUntil",
    ],
    &["golang.org/x/sync/errgroup.(*Group).Go.func1"],
];

#[derive(Clone)]
struct Call {
    function: String,
    file: String,
    line: u32,
}

/// One way that one bug shows in one project: what becomes a group.
#[derive(Clone)]
pub struct Bug {
    pub project: usize,
    message: String,
    /// Innermost first.
    fault: Vec<Call>,
    callers: Vec<Call>,
    is_in_library: bool,
}

pub fn project_name(project: usize) -> String {
    format!("org{project}/app{project}")
}

/// From 0 to `count`, each about as likely as one over its rank.
pub fn skewed(random: &mut StdRng, count: usize) -> usize {
    (((count + 1) as f64).powf(random.random()) as usize - 1).min(count - 1)
}

fn word(random: &mut StdRng, words: &'static str) -> &'static str {
    let words: Vec<_> = words.split(' ').collect();
    words[random.random_range(0..words.len())]
}

fn call(random: &mut StdRng, module: &str, root: &str) -> Call {
    let (package, noun) = (word(random, PACKAGES), word(random, NOUNS));
    let receiver = if random.random_bool(0.6) {
        format!("(*{}).", word(random, NOUNS))
    } else {
        String::new()
    };
    Call {
        function: format!(
            "{module}/{package}.{receiver}{}{noun}{}",
            word(random, VERBS),
            word(random, NOUNS)
        ),
        file: format!("{root}/{package}/{}.go", noun.to_lowercase()),
        line: random.random_range(20..900),
    }
}

fn own_call(random: &mut StdRng, project: usize) -> Call {
    call(
        random,
        &format!("github.com/{}", project_name(project)),
        &format!("/src/app{project}"),
    )
}

fn callers(random: &mut StdRng, project: usize) -> Vec<Call> {
    let from_pool = |index| {
        own_call(
            &mut StdRng::seed_from_u64((project as u64) << 40 | index),
            project,
        )
    };
    let own: Vec<_> = (0..random.random_range(2..6))
        .map(|_| from_pool(random.random_range(0..CALLERS_PER_PROJECT)))
        .collect();
    let tail = TAILS[project % TAILS.len()].iter().map(|function| {
        let package = &function[..function.rfind('/').map_or(0, |slash| slash + 1)];
        let package = format!(
            "{package}{}",
            function[package.len()..].split('.').next().unwrap()
        );
        let root = if package.contains('.') {
            format!("/go/pkg/mod/{package}@v1.8.0")
        } else {
            format!("/usr/local/go/src/{package}")
        };
        let file = if package == "main" {
            format!("/src/app{project}/main.go")
        } else {
            format!("{root}/server.go")
        };
        Call {
            function: (*function).to_owned(),
            file,
            line: 100 + function.len() as u32,
        }
    });
    own.into_iter().chain(tail).collect()
}

fn message(random: &mut StdRng) -> String {
    match random.random_range(0..20) {
        0..9 => "runtime error: invalid memory address or nil pointer dereference".to_owned(),
        9..12 => format!(
            "runtime error: index out of range [{0}] with length {0}",
            random.random_range(0..9)
        ),
        12..15 => format!(
            "interface conversion: interface {{}} is nil, not *model.{}",
            word(random, NOUNS)
        ),
        15 => "assignment to entry in nil map".to_owned(),
        16 => "send on closed channel".to_owned(),
        _ => format!(
            "cannot {} the {} of a {}",
            word(random, VERBS),
            word(random, NOUNS),
            word(random, NOUNS)
        )
        .to_lowercase(),
    }
}

impl Bug {
    /// One in ten is a library's, and the commonest of those hit many projects.
    pub fn numbered(number: u64) -> Self {
        let random = &mut StdRng::seed_from_u64(number);
        let project = skewed(random, PROJECTS);
        if number % 10 == 9 {
            let shared = skewed(random, 20_000) as u64;
            return Self::in_library(shared, project, random);
        }
        let fault = vec![own_call(random, project)];
        Self {
            project,
            message: message(random),
            fault,
            callers: callers(random, project),
            is_in_library: false,
        }
    }

    pub fn in_library(number: u64, project: usize, own_random: &mut StdRng) -> Self {
        let random = &mut StdRng::seed_from_u64(!number);
        let module = format!("example.org/lib{}", skewed(random, LIBRARIES));
        let root = format!(
            "/go/pkg/mod/{module}@v1.{}.0",
            own_random.random_range(0..4)
        );
        let fault = (0..4).map(|_| call(random, &module, &root)).collect();
        Self {
            project,
            message: message(random),
            fault,
            callers: callers(own_random, project),
            is_in_library: true,
        }
    }

    /// The same bug with another fingerprint: in another project, from another caller, or cut short.
    pub fn twin(&self, random: &mut StdRng) -> Self {
        let mut twin = self.clone();
        if self.is_in_library {
            twin.project = (self.project + 1 + skewed(random, PROJECTS - 1)) % PROJECTS;
        } else {
            twin.fault[0].line += random.random_range(0..30);
        }
        if self.is_in_library || random.random_bool(0.7) {
            twin.callers = callers(random, twin.project);
        } else {
            twin.callers.truncate(2);
        }
        twin
    }

    /// Repeats its callers until the trace has at least `bytes`.
    pub fn deepened(mut self, bytes: usize) -> Self {
        let random = &mut StdRng::seed_from_u64(self.fault[0].line.into());
        while self.trace(0).len() < bytes {
            self.callers.insert(1, own_call(random, self.project));
        }
        self
    }

    pub fn with_frames(mut self, count: usize) -> Self {
        while self.fault.len() + self.callers.len() < count {
            let bytes = self.trace(0).len();
            self = self.deepened(bytes + 1);
        }
        self
    }

    /// `run` changes what differs from one occurrence to the next.
    pub fn trace(&self, run: u64) -> String {
        format!(
            "panic: {}\n\n{}",
            self.message,
            self.goroutine(run % 5000 + 1, "running")
        )
    }

    pub fn goroutine(&self, number: u64, state: &str) -> String {
        let mut text = format!("goroutine {number} [{state}]:\n");
        for (
            depth,
            Call {
                function,
                file,
                line,
            },
        ) in (1..).zip(self.fault.iter().chain(&self.callers))
        {
            let address = 0xc0_0000_0000 + number * depth * 7919 % 0x80_0000 * 16;
            writeln!(
                text,
                "{function}({address:#x}, {{{:#x}, 0x{depth}}})\n\t{file}:{line} +{:#x}",
                address + 480,
                line * 3
            )
            .unwrap();
        }
        text
    }

    /// A short stack, as an idle goroutine has.
    pub fn parked(mut self) -> Self {
        self.callers.truncate(5);
        self
    }
}
