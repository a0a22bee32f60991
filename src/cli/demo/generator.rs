//! Made-up Go crashes with a realistic skew: a few hot bugs and a long tail, shared framework
//! frames, library bugs in several projects, and bugs that appear, grow and fade.
//!
//! It uses nothing else of this crate, so that a benchmark can include it.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

#[rustfmt::skip]
const SERVICES: [&str; 12] = [
    "checkout", "billing", "gateway", "inventory", "search", "shipping", "accounts", "mailer",
    "scheduler", "ledger", "catalog", "notifier",
];
#[rustfmt::skip]
const LIBRARIES: [&str; 10] = [
    "yamlite", "pgpool", "retrykit", "jwtx", "metricsd", "queuelib", "blobstore", "tmplx", "cronspec", "geoindex",
];
#[rustfmt::skip]
const NOUNS: [&str; 40] = [
    "Cart", "Order", "Invoice", "Session", "Token", "Route", "Coupon", "Address", "Payment", "Refund",
    "Stock", "Price", "Quota", "Tenant", "Webhook", "Cursor", "Batch", "Schema", "Policy", "Lease",
    "Snapshot", "Manifest", "Header", "Profile", "Shard", "Topic", "Receipt", "Label", "Region", "Plan",
    "Account", "Event", "Filter", "Bundle", "Upload", "Rule", "Window", "Record", "Channel", "Parcel",
];
#[rustfmt::skip]
const VERBS: [&str; 24] = [
    "Apply", "Build", "Decode", "Encode", "Flush", "Load", "Merge", "Parse", "Refresh", "Render", "Resolve", "Sync",
    "Update", "Validate", "Expand", "Collect", "Publish", "Reserve", "Settle", "Convert", "Attach", "Prune", "Verify", "Lookup",
];
#[rustfmt::skip]
const TYPES: [&str; 10] = [
    "Service", "Store", "Client", "Cache", "Worker", "Builder", "Reader", "Manager", "Codec", "Registry",
];
const GO_VERSIONS: [&str; 3] = ["1.22.9", "1.23.4", "1.24.1"];
/// Every project and library has a new minor release this often.
const DAYS_PER_RELEASE: f64 = 12.0;

/// A fleet of programs and their bugs. The same values always give the same fleet.
#[derive(Clone, Copy)]
pub struct Fleet {
    pub seed: u64,
    pub projects: usize,
    pub bugs: usize,
    /// How far back its crashes go.
    pub days: u32,
}

pub struct GeneratedCrash {
    /// Crashes with one number have one root cause.
    pub bug: usize,
    pub project: String,
    pub release: String,
    pub age_in_days: f64,
    pub text: String,
}

struct Call {
    function: String,
    file: String,
    line: u32,
}

impl Fleet {
    /// Endless, in no order of time. A bug's share falls with its number.
    pub fn crashes(self) -> impl Iterator<Item = GeneratedCrash> {
        let mut rng = SmallRng::seed_from_u64(self.seed);
        std::iter::repeat_with(move || self.crash(skewed(&mut rng, self.bugs), None, &mut rng))
    }

    /// One crash of a bug, at the given age or at one that suits the bug.
    pub fn crash(&self, bug: usize, age: Option<f64>, rng: &mut SmallRng) -> GeneratedCrash {
        // What is true of the bug comes from `traits`, and what varies from `rng`.
        let traits = &mut self.source(1, bug as u64);
        let is_in_library = bug % 4 == 1;
        let mut project = skewed(traits, self.projects);
        if is_in_library {
            let reach = 1 + skewed(traits, 5) + 3 * usize::from(bug < 10);
            project = (project + skewed(rng, reach)) % self.projects;
        }
        let age_in_days = age.unwrap_or(self.age_of(bug, rng));
        let lag = if rng.random_bool(0.15) { 1.0 } else { 0.0 };
        let releases_so_far = (f64::from(self.days) - age_in_days) / DAYS_PER_RELEASE;
        let minor = (releases_so_far - lag + 2.0) as u32;

        let (message, above) = failure(traits, rng);
        let service = numbered(&SERVICES, project);
        let module = format!("example.com/demo/{service}");
        let own = |rng: &mut SmallRng| calls(rng, &module, &format!("/src/{service}"), minor);
        let mut stack = if is_in_library {
            let library = skewed(traits, LIBRARIES.len().max(self.bugs / 200));
            let library = format!("example.org/{}", numbered(&LIBRARIES, library));
            let version = minor / 2 + project as u32 % 2;
            let folder = format!("/go/pkg/mod/{library}@v1.{version}.0");
            let mut theirs = calls(traits, &library, &folder, version);
            theirs.extend(own(
                &mut self.source(2, (bug * self.projects + project) as u64)
            ));
            theirs
        } else {
            own(traits)
        };
        // Some bugs are reached by a second path.
        let path = u64::from(bug.is_multiple_of(3) && rng.random_bool(0.3));
        let entry = &mut self.source(3 + path, (bug % 5 + 5 * project) as u64);
        stack.extend(own(entry).pop());
        let go = GO_VERSIONS[(project + minor as usize / 4) % GO_VERSIONS.len()];
        let goroot = format!("/go/pkg/mod/golang.org/toolchain@v0.0.1-go{go}.linux-amd64/src");
        let mut text = format!(
            "{message}\n\ngoroutine {} [running]:\n",
            rng.random_range(1..900)
        );
        text += &above.replace("GOROOT", &goroot);
        for Call {
            function,
            file,
            line,
        } in stack
        {
            let (argument, offset) = (rng.random::<u16>(), rng.random::<u8>());
            text += &format!("{function}(0xc0001{argument:04x}0)\n\t{file}:{line} +{offset:#x}\n");
        }
        text += &TAILS[project % TAILS.len()]
            .replace("GOROOT", &goroot)
            .replace("SERVICE", &service);
        GeneratedCrash {
            bug,
            project: format!("demo/{service}"),
            release: format!("v1.{minor}.0"),
            age_in_days,
            text,
        }
    }

    fn source(&self, purpose: u64, number: u64) -> SmallRng {
        SmallRng::seed_from_u64(self.seed ^ (purpose << 56) ^ number.wrapping_mul(0x9e37_79b9))
    }

    /// Steady, growing, new or faded.
    fn age_of(&self, bug: usize, rng: &mut SmallRng) -> f64 {
        let (days, part) = (f64::from(self.days), rng.random::<f64>());
        match bug % 7 {
            0 | 1 | 5 => days * part,
            2 | 6 => days * part.powf(1.8) * 0.6,
            3 => (3 + bug % 9).min(self.days as usize) as f64 * part,
            _ => days * (0.2 + 0.8 * part),
        }
    }
}

/// From 0 to below `count`, each about as likely as one over its rank.
fn skewed(rng: &mut SmallRng, count: usize) -> usize {
    const FLATNESS: f64 = 2.0;
    let rank = FLATNESS * ((count as f64 + FLATNESS) / FLATNESS).powf(rng.random()) - FLATNESS;
    (rank as usize).min(count - 1)
}

fn pick<'a>(rng: &mut SmallRng, words: &[&'a str]) -> &'a str {
    words[rng.random_range(..words.len())]
}

fn numbered(names: &[&str], number: usize) -> String {
    match number / names.len() {
        0 => names[number].to_owned(),
        round => format!("{}{}", names[number % names.len()], round + 1),
    }
}

/// Three or four calls within one package, innermost first. Lines drift with the release.
fn calls(rng: &mut SmallRng, module: &str, folder: &str, release: u32) -> Vec<Call> {
    let package = pick(rng, &NOUNS).to_lowercase();
    let count = rng.random_range(3..5);
    let call = |_| {
        let (receiver, verb, noun) = (pick(rng, &TYPES), pick(rng, &VERBS), pick(rng, &NOUNS));
        let (name, file) = if rng.random_bool(0.6) {
            (format!("(*{receiver}).{verb}{noun}"), receiver)
        } else {
            (format!("{}{noun}", verb.to_lowercase()), noun)
        };
        Call {
            function: format!("{module}/{package}.{name}"),
            file: format!("{folder}/{package}/{}.go", file.to_lowercase()),
            line: rng.random_range(20..400) + 3 * release,
        }
    };
    (0..count).map(call).collect()
}

/// A message, and the runtime's frames above the culprit.
fn failure(traits: &mut SmallRng, rng: &mut SmallRng) -> (String, &'static str) {
    let noun = pick(traits, &NOUNS).to_lowercase();
    let length = rng.random_range(0..4);
    let message = match traits.random_range(0..20) {
        0..7 => format!(
            "panic: runtime error: invalid memory address or nil pointer dereference\n\
             [signal SIGSEGV: segmentation violation code=0x1 addr={:#x} pc={:#x}]",
            8 * traits.random_range(0..12),
            rng.random_range(0x50_0000..0xf0_0000)
        ),
        7..10 => {
            format!("panic: runtime error: index out of range [{length}] with length {length}")
        }
        10..13 => format!(
            "panic: interface conversion: interface {{}} is {}",
            pick(
                traits,
                &["*string, not string", "nil, not string", "float64, not int"]
            )
        ),
        13 | 14 => "panic: assignment to entry in nil map".to_owned(),
        15 => format!("panic: runtime error: slice bounds out of range [:8] with length {length}"),
        16 => "panic: send on closed channel".to_owned(),
        17 => {
            let above = "internal/runtime/maps.fatal({0x9c4e21, 0x15})\n\tGOROOT/runtime/panic.go:1058 +0x18\n";
            return ("fatal error: concurrent map writes".to_owned(), above);
        }
        _ => format!(
            "panic: {noun} {} is in an unexpected state",
            rng.random::<u16>()
        ),
    };
    (message, "")
}

/// The frames that all of a program's crashes end in.
const TAILS: [&str; 3] = [
    "net/http.HandlerFunc.ServeHTTP(0xc000124000?, {0xa41c70?, 0xc0001c2000?}, 0x0?)
\tGOROOT/net/http/server.go:2220 +0x29
net/http.(*ServeMux).ServeHTTP(0x46a2b9?, {0xa41c70, 0xc0001c2000}, 0xc0001b4000)
\tGOROOT/net/http/server.go:2747 +0x1ca
net/http.serverHandler.ServeHTTP({0xc00019e090?}, {0xa41c70?, 0xc0001c2000?}, 0x6?)
\tGOROOT/net/http/server.go:3210 +0x8e
net/http.(*conn).serve(0xc0001a4000, {0xa42458, 0xc00019e000})
\tGOROOT/net/http/server.go:2092 +0x5d0
created by net/http.(*Server).Serve in goroutine 1
\tGOROOT/net/http/server.go:3360 +0x485
",
    "google.golang.org/grpc.(*Server).processUnaryRPC(0xc000200000, {0xb31e98, 0xc0002a0000})
\t/go/pkg/mod/google.golang.org/grpc@v1.64.0/server.go:1379 +0xdf8
google.golang.org/grpc.(*Server).handleStream(0xc000200000, {0xb36000, 0xc000284000})
\t/go/pkg/mod/google.golang.org/grpc@v1.64.0/server.go:1790 +0xe8b
google.golang.org/grpc.(*Server).serveStreams.func2.1()
\t/go/pkg/mod/google.golang.org/grpc@v1.64.0/server.go:1029 +0x8b
created by google.golang.org/grpc.(*Server).serveStreams.func2 in goroutine 34
\t/go/pkg/mod/google.golang.org/grpc@v1.64.0/server.go:1040 +0x125
",
    "github.com/spf13/cobra.(*Command).execute(0xc0001d2300, {0xc00011e0a0, 0x2, 0x2})
\t/go/pkg/mod/github.com/spf13/cobra@v1.8.1/command.go:985 +0xaaa
github.com/spf13/cobra.(*Command).ExecuteC(0xc0001d2000)
\t/go/pkg/mod/github.com/spf13/cobra@v1.8.1/command.go:1117 +0x3ff
github.com/spf13/cobra.(*Command).Execute(...)
\t/go/pkg/mod/github.com/spf13/cobra@v1.8.1/command.go:1041
main.main()
\t/src/SERVICE/main.go:31 +0x1a
",
];
