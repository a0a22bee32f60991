//! Who wrote a record, as its fields say.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::Labels;

/// In each list, the first field that a record has counts. Nested fields are joined by dots.
const SERVICE: [&str; 16] = [
    "service.name",
    "service",
    "service_name",
    "kubernetes.labels.app.kubernetes.io/name",
    "kubernetes.labels.app",
    "app",
    "k8s.deployment.name",
    "k8s.container.name",
    "kubernetes.container_name",
    "container_name",
    "PROGRAM",
    "program",
    "appname",
    "ident",
    "SYSLOG_IDENTIFIER",
    "_SYSTEMD_UNIT",
];
const RELEASE: [&str; 5] = [
    "service.version",
    "release",
    "kubernetes.labels.app.kubernetes.io/version",
    "kubernetes.labels.version",
    "vcs.ref.head.revision",
];
const IMAGE: [&str; 3] = [
    "kubernetes.container_image",
    "image",
    "container.image.tags",
];
const ENVIRONMENT: [&str; 6] = [
    "deployment.environment.name",
    "deployment.environment",
    "environment",
    "env",
    "kubernetes.labels.environment",
    "kubernetes.labels.env",
];
const HOST: [&str; 9] = [
    "host.name",
    "k8s.pod.name",
    "kubernetes.pod_name",
    "pod",
    "pod_name",
    "host",
    "hostname",
    "HOST",
    "_HOSTNAME",
];
/// Each with the tag that it becomes.
const TAGS: [(&str, &str); 11] = [
    ("k8s.namespace.name", "namespace"),
    ("kubernetes.namespace_name", "namespace"),
    ("kubernetes.pod_namespace", "namespace"),
    ("k8s.container.name", "container"),
    ("kubernetes.container_name", "container"),
    ("k8s.node.name", "node"),
    ("kubernetes.host", "node"),
    ("kubernetes.pod_node_name", "node"),
    ("k8s.cluster.name", "cluster"),
    ("cloud.region", "region"),
    ("region", "region"),
];
/// These only tell one stream from another.
const INSTANCE: [&str; 19] = [
    "stream",
    "source",
    "log.iostream",
    "file",
    "log.file.path",
    "log.file.name",
    "container_id",
    "container.id",
    "k8s.pod.uid",
    "kubernetes.pod_id",
    "kubernetes.pod_uid",
    "kubernetes.docker_id",
    "kubernetes.container_id",
    "service.instance.id",
    "process.pid",
    "pid",
    "PID",
    "_PID",
    "procid",
];
/// The fields whose own fields matter.
const OBJECTS: [&str; 3] = ["kubernetes", "tags", "deployment"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub service: Option<String>,
    pub release: Option<String>,
    pub labels: Labels,
    /// Tells the streams of one service apart: its pod, container, process and output.
    #[serde(skip)]
    pub instance: String,
}

/// Whether a record's field, or one inside it, can say who wrote the record.
pub(super) fn is_telling(name: &str) -> bool {
    static NAMES: std::sync::LazyLock<foldhash::HashSet<&str>> = std::sync::LazyLock::new(|| {
        let lists: [&[&str]; 7] = [
            &SERVICE,
            &RELEASE,
            &IMAGE,
            &ENVIRONMENT,
            &HOST,
            &INSTANCE,
            &OBJECTS,
        ];
        lists
            .concat()
            .into_iter()
            .chain(TAGS.map(|(name, _)| name))
            .collect()
    });
    NAMES.contains(name) || name.starts_with("tags.")
}

impl Origin {
    pub(super) fn of(fields: &BTreeMap<String, String>) -> Self {
        let values = |names: &'static [&str]| names.iter().filter_map(|name| fields.get(*name));
        let first = |names| values(names).find_map(|value| Labels::value(value));
        let mut labels = Labels {
            environment: first(&ENVIRONMENT),
            host: first(&HOST),
            ..Labels::default()
        };
        let given =
            (fields.iter()).filter_map(|(name, value)| Some((name.strip_prefix("tags.")?, value)));
        let known = TAGS
            .iter()
            .filter_map(|(name, tag)| Some((*tag, fields.get(*name)?)));
        given
            .chain(known)
            .for_each(|(key, value)| labels.add_tag(key, value));
        // A logger's own `file` or `source` names a line of Go, and differs from record to record.
        let instance = values(&INSTANCE)
            .chain(values(&HOST))
            .filter(|value| !value.contains(".go"));
        Self {
            // Docker writes a container's name with a slash before it.
            service: first(&SERVICE).map(|name| name.trim_start_matches('/').to_owned()),
            release: first(&RELEASE).or_else(|| image_version(&first(&IMAGE)?)),
            labels,
            instance: instance.flat_map(|value| [value.as_str(), "\n"]).collect(),
        }
    }
}

/// An image's tag, unless that moves from build to build, as `latest` does.
fn image_version(image: &str) -> Option<String> {
    let tag = image
        .split('@')
        .next()?
        .rsplit(':')
        .next()?
        .trim_matches(['[', ']', '"']);
    let is_fixed =
        crate::go::release::is_version(tag) || crate::go::release::commit_in(tag).is_some();
    (is_fixed && !tag.contains('/')).then(|| tag.to_owned())
}
