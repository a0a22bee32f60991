//! This server's Prometheus metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::app::browse::report_view::ReportView;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    pub registry: Registry,
    pub requests: Family<Labels<3>, Counter>,
    pub durations: Family<Labels<1>, Histogram>,
    reports: Counter,
    crashes: Family<Labels<1>, Counter>,
    pub bytes_in_flight: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("panicle"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 3.0, 10))
            }),
            reports: Counter::default(),
            crashes: Family::default(),
            bytes_in_flight: Gauge::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "http_requests",
            "Requests answered",
            metrics.requests.clone(),
        );
        registry.register(
            "http_request_duration_seconds",
            "Time to answer",
            metrics.durations.clone(),
        );
        registry.register(
            "reports",
            "Reports from the paste form and POST /api/v1/reports, without retries",
            metrics.reports.clone(),
        );
        registry.register(
            "crashes",
            "Crashes in those reports",
            metrics.crashes.clone(),
        );
        registry.register(
            "in_flight_bytes",
            "Report text held in memory",
            metrics.bytes_in_flight.clone(),
        );
        metrics
    }
}

impl Metrics {
    pub fn count_report(&self, report: &ReportView) {
        if report.is_retry {
            return;
        }
        self.reports.inc();
        for crash in &report.crashes {
            self.crashes
                .get_or_create(&[("verdict", crash.matched.verdict.to_string())])
                .inc();
        }
    }
}
