//! Rate limits in fixed windows, shared by all servers through the database.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::caller::Identity;
use crate::app::{App, Caller, Error, Result};
use crate::store::access::rates;

/// A server takes this share of a limit at a time, so that most requests write nothing.
const SHARES_PER_WINDOW: u32 = 100;

pub(super) struct Rate {
    /// What is counted, in the plural.
    pub counted: &'static str,
    /// 0 for no limit.
    pub limit: u32,
    pub minutes: i64,
}

/// The address that limits are counted by. For IPv6 that is the /64, since one client holds a whole one.
pub(super) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

pub(in crate::app) async fn count_request(app: &App, caller: &Caller) -> Result<()> {
    let (key, limit) = match (&caller.identity, &caller.token) {
        (Identity::Operator(_), _) => return Ok(()),
        (_, Some(token)) => (format!("token {}", token.id.0), app.limits.rate_limit),
        (Identity::User(user), None) => (format!("user {}", user.id.0), app.limits.rate_limit),
        (Identity::Visitor(address), None) => (
            format!("visitor {}", network_of(*address)),
            app.limits.visitor_rate_limit,
        ),
    };
    spend(
        app,
        key,
        &Rate {
            counted: "requests",
            limit,
            minutes: 1,
        },
    )
    .await
}

pub(in crate::app) async fn count_report(app: &App, caller: &Caller) -> Result<()> {
    let Identity::Visitor(address) = caller.identity else {
        return Ok(());
    };
    let rate = Rate {
        counted: "reports from a visitor",
        limit: app.limits.visitor_report_limit,
        minutes: 60,
    };
    spend(app, format!("reports {}", network_of(address)), &rate).await
}

/// A Sentry DSN has the limit of a token.
pub(in crate::app) async fn count_event(app: &App, dsn: i64) -> Result<()> {
    let rate = Rate {
        counted: "requests",
        limit: app.limits.rate_limit,
        minutes: 1,
    };
    spend(app, format!("dsn {dsn}"), &rate).await
}

pub(super) async fn spend(app: &App, key: String, rate: &Rate) -> Result<()> {
    if rate.limit == 0 {
        return Ok(());
    }
    let (now, length) = (Utc::now().timestamp(), rate.minutes * 60);
    let seconds_left = length - now % length;
    let window = (
        key,
        DateTime::from_timestamp(now + seconds_left, 0).unwrap_or_default(),
    );
    if app.allowances.spend_one(&window) {
        return Ok(());
    }
    let share = i64::from((rate.limit / SHARES_PER_WINDOW).max(1));
    let used = rates::add(&mut app.db().await?, &window.0, window.1, share).await?;
    let granted = share.min(i64::from(rate.limit) - (used - share));
    if granted <= 0 {
        let period = if rate.minutes == 1 {
            "a minute".to_owned()
        } else {
            format!("in {} minutes", rate.minutes)
        };
        return Err(Error::RateLimited {
            detail: format!(
                "The rate limit is {} {} {period}. Try again in {seconds_left} seconds.",
                rate.limit, rate.counted
            ),
            retry_after: Duration::from_secs(seconds_left.unsigned_abs()),
        });
    }
    if granted > 1 {
        app.allowances.add(window, granted - 1);
    }
    Ok(())
}
