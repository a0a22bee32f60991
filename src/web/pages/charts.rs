//! Bar charts as inline SVG. Their labels are HTML, so that the bars can stretch to any width.

use askama::Template;
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Utc};

use super::words::CountWords;

const HEIGHT: f64 = 100.0;
/// A count that is not zero stays visible.
const LEAST_HEIGHT: f64 = 2.0;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<svg class="spark" viewBox="0 0 {{ counts.len() * 6 }} 24" role="img" aria-label="{{ self.total().of("occurrence") }} in the last {{ counts.len() }} days"><path class="base" d="M0 23.5h{{ counts.len() * 6 - 2 }}"/><path d="{{ self.path() }}"/></svg>"#
)]
pub struct Sparkline<'a> {
    counts: &'a [i64],
}

impl<'a> Sparkline<'a> {
    pub fn new(counts: &'a [i64]) -> Self {
        Self { counts }
    }

    fn total(&self) -> i64 {
        self.counts.iter().sum()
    }

    fn path(&self) -> String {
        // One crash should not look like a spike.
        let peak = self.counts.iter().copied().fold(4, i64::max);
        let days = self.counts.iter().enumerate().filter(|(_, n)| **n > 0);
        days.map(|(day, count)| format!("M{} 24v-{}h4V24z", day * 6, 2 + count * 22 / peak))
            .collect()
    }
}

pub struct Series {
    pub name: String,
    pub link: Option<String>,
    /// One for each bar.
    pub counts: Vec<i64>,
}

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    start: DateTime<Utc>,
    /// One bar's time: an hour, or whole days.
    step: TimeDelta,
    /// What is counted.
    noun: &'static str,
    /// Stacked from the bottom up.
    series: Vec<Series>,
    bar_count: usize,
    top: i64,
}

struct Block {
    series: usize,
    y: f64,
    height: f64,
}

impl Chart {
    /// Of crashes.
    pub fn new(first_day: NaiveDate, days_per_bar: u64, series: Vec<Series>) -> Self {
        let step = TimeDelta::days(days_per_bar.cast_signed());
        Self::with_step(first_day.and_time(NaiveTime::MIN).and_utc(), step, series)
    }

    pub fn hourly(first_hour: DateTime<Utc>, series: Vec<Series>) -> Self {
        Self::with_step(first_hour, TimeDelta::hours(1), series)
    }

    pub fn of_occurrences(self) -> Self {
        Self {
            noun: "occurrence",
            ..self
        }
    }

    fn with_step(start: DateTime<Utc>, step: TimeDelta, series: Vec<Series>) -> Self {
        let mut chart = Self {
            bar_count: series.first().map_or(0, |series| series.counts.len()),
            top: 0,
            start,
            step,
            noun: "crash",
            series,
        };
        let totals = (0..chart.bar_count).map(|bar| chart.total(&bar));
        chart.top = round_up(totals.max().unwrap_or(0));
        chart
    }

    fn total(&self, bar: &usize) -> i64 {
        self.series.iter().map(|series| series.counts[*bar]).sum()
    }

    fn blocks(&self, bar: &usize) -> Vec<Block> {
        let total = self.total(bar) as f64;
        let scale = (HEIGHT / self.top as f64).max(LEAST_HEIGHT / total);
        let mut y = HEIGHT;
        let counts = self.series.iter().map(|series| series.counts[*bar]);
        (counts.enumerate().filter(|(_, count)| *count > 0))
            .map(|(series, count)| {
                let height = count as f64 * scale;
                y -= height;
                Block { series, y, height }
            })
            .collect()
    }

    fn date(&self, bar: &usize) -> String {
        let start = self.start + self.step * *bar as i32;
        let format = match self.step.num_days() {
            0 => "%-d %b %H:%M",
            _ if start.year() == Utc::now().year() => "%-d %b",
            _ => "%-d %b %Y",
        };
        start.format(format).to_string()
    }

    fn axis(&self) -> [String; 3] {
        [0, self.bar_count / 2, self.bar_count.saturating_sub(1)].map(|bar| self.date(&bar))
    }

    fn tooltip(&self, bar: &usize) -> String {
        let span = match self.step.num_days() {
            0 | 1 => String::new(),
            days => format!("{days} days from "),
        };
        let mut text = format!(
            "{span}{}: {}",
            self.date(bar),
            self.total(bar).of(self.noun)
        );
        for series in self.series.iter().filter(|_| self.series.len() > 1) {
            if series.counts[*bar] > 0 {
                text += &format!("\n{}: {}", series.name, series.counts[*bar].grouped());
            }
        }
        text
    }

    fn description(&self) -> String {
        let peak = (0..self.bar_count).max_by_key(|bar| self.total(bar));
        let peak = peak.map(|bar| format!(" The most were on {}.", self.tooltip(&bar)));
        let total: i64 = self.series.iter().map(Series::total).sum();
        format!(
            "{} since {}.{}",
            total.of(self.noun),
            self.date(&0),
            peak.unwrap_or_default()
        )
    }
}

impl Series {
    fn total(&self) -> i64 {
        self.counts.iter().sum()
    }
}

/// The next round number whose half is whole.
fn round_up(peak: i64) -> i64 {
    let tens = (0..17).map(|power| 10_i64.pow(power));
    let mut round = tens.flat_map(|ten| [2, 3, 4, 6, 8, 10, 12, 16].map(|step| step * ten));
    (round.find(|top| *top >= peak && top % 2 == 0)).unwrap_or(peak)
}
