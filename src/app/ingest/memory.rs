//! The limit on report text that is in memory at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::app::{Error, Limits, Result};

/// A text up to this size may use the memory that is set aside.
pub const MEDIUM_BYTES: usize = 1024 * 1024;
/// Set aside for texts that are not large, so that large ones cannot shut them out.
const SET_ASIDE_KIB: usize = 16 * 1024;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A part of the budget, with a permit for each KiB. Dropping it gives it back.
#[derive(Default)]
pub struct Reservation(Option<OwnedSemaphorePermit>);

impl Reservation {
    fn kib(&self) -> usize {
        self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }

    pub(in crate::app) fn shrink_to(&mut self, bytes: usize) {
        let surplus = self.kib().saturating_sub(bytes.div_ceil(1024));
        drop(self.0.as_mut().and_then(|permit| permit.split(surplus)));
    }

    /// How many more permits of `pool` it takes to have `kib` there.
    fn lack(&self, pool: &Arc<Semaphore>, kib: usize) -> u32 {
        let held = self
            .0
            .as_ref()
            .filter(|permit| Arc::ptr_eq(permit.semaphore(), pool));
        u32::try_from(kib - held.map_or(0, OwnedSemaphorePermit::num_permits)).unwrap_or(u32::MAX)
    }

    /// Permits of the other pool are given back.
    fn add(&mut self, more: OwnedSemaphorePermit) {
        match &mut self.0 {
            Some(held) if Arc::ptr_eq(held.semaphore(), more.semaphore()) => held.merge(more),
            other => *other = Some(more),
        }
    }
}

pub struct MemoryBudget {
    general: Arc<Semaphore>,
    set_aside: Arc<Semaphore>,
    general_kib: usize,
    limit_mib: u32,
}

impl MemoryBudget {
    pub(super) fn new(limits: &Limits) -> Self {
        let general_kib = limits.max_in_flight_bytes() / 1024;
        Self {
            general: Arc::new(Semaphore::new(general_kib)),
            set_aside: Arc::new(Semaphore::new(SET_ASIDE_KIB)),
            general_kib,
            limit_mib: limits.max_in_flight_mib,
        }
    }

    /// Grows `reservation` to hold `bytes`, or refuses quickly.
    pub async fn reserve(&self, reservation: &mut Reservation, bytes: usize) -> Result<()> {
        let kib = bytes.div_ceil(1024).min(self.general_kib);
        if kib <= reservation.kib() {
            return Ok(());
        }
        if bytes <= MEDIUM_BYTES
            && let Ok(more) = self
                .set_aside
                .clone()
                .try_acquire_many_owned(reservation.lack(&self.set_aside, kib))
        {
            reservation.add(more);
            return Ok(());
        }
        let lack = reservation.lack(&self.general, kib);
        let more = if reservation.kib() * 1024 > MEDIUM_BYTES {
            // If half-read uploads waited for each other, all would fail. One gives way at once.
            self.general.clone().try_acquire_many_owned(lack).ok()
        } else {
            let waited =
                tokio::time::timeout(LONGEST_WAIT, self.general.clone().acquire_many_owned(lack));
            waited.await.ok().and_then(Result::ok)
        };
        reservation.add(more.ok_or_else(|| self.exhausted())?);
        Ok(())
    }

    pub fn bytes_in_flight(&self) -> usize {
        let free = self.general.available_permits() + self.set_aside.available_permits();
        (self.general_kib + SET_ASIDE_KIB - free) * 1024
    }

    fn exhausted(&self) -> Error {
        Error::Unavailable(format!(
            "The server is at its limit of {} MiB of reports in flight (PANICLE_MAX_IN_FLIGHT_MIB). Try again in a moment.",
            self.limit_mib
        ))
    }
}
