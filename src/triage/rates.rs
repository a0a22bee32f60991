//! Rate limits in fixed windows, shared by all servers through the database.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::access::Identity;
use super::{Caller, Error, Result, Triage};
use crate::store::rates;

/// A server takes this share of a limit at a time, so that most requests write nothing.
const SHARES_PER_WINDOW: u32 = 100;

pub(super) struct Rate {
    /// What is counted, in the plural.
    pub counted: &'static str,
    /// 0 for no limit.
    pub limit: u32,
    pub minutes: i64,
}

/// What this server has taken from each window and not yet spent.
#[derive(Default)]
pub(super) struct Allowances(Mutex<HashMap<(String, DateTime<Utc>), i64>>);

impl Allowances {
    fn lock(&self) -> MutexGuard<'_, HashMap<(String, DateTime<Utc>), i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn remove_expired(&self) {
        let now = Utc::now();
        self.lock().retain(|(_, ends_at), _| *ends_at > now);
    }
}

/// One household holds a whole IPv6 /64.
pub(super) fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Triage {
    pub(super) async fn count_request(&self, caller: &Caller) -> Result<()> {
        let (key, limit) = match (&caller.identity, &caller.token) {
            (Identity::Operator(_), _) => return Ok(()),
            (_, Some(token)) => (format!("token {}", token.id), self.limits.rate_limit),
            (Identity::User(user), None) => (format!("user {}", user.id), self.limits.rate_limit),
            (Identity::Visitor(address), None) => (
                format!("visitor {}", network_of(*address)),
                self.limits.visitor_rate_limit,
            ),
        };
        self.spend(
            key,
            &Rate {
                counted: "requests",
                limit,
                minutes: 1,
            },
        )
        .await
    }

    pub(super) async fn count_report(&self, caller: &Caller) -> Result<()> {
        let Identity::Visitor(address) = caller.identity else {
            return Ok(());
        };
        let rate = Rate {
            counted: "reports from a visitor",
            limit: self.limits.visitor_report_limit,
            minutes: 60,
        };
        self.spend(format!("reports {}", network_of(address)), &rate)
            .await
    }

    pub(super) async fn spend(&self, key: String, rate: &Rate) -> Result<()> {
        if rate.limit == 0 {
            return Ok(());
        }
        let (now, length) = (Utc::now().timestamp(), rate.minutes * 60);
        let seconds_left = length - now % length;
        let window = (
            key,
            DateTime::from_timestamp(now + seconds_left, 0).unwrap_or_default(),
        );
        if let Some(left) = self
            .allowances
            .lock()
            .get_mut(&window)
            .filter(|left| **left > 0)
        {
            *left -= 1;
            return Ok(());
        }
        let share = i64::from((rate.limit / SHARES_PER_WINDOW).max(1));
        let used = rates::add(&mut *self.db().await?, &window.0, window.1, share).await?;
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
            *self.allowances.lock().entry(window).or_default() += granted - 1;
        }
        Ok(())
    }
}
