//! The allocator asks Linux for pages of 2 MiB. They speed a server up, but would be a third of the
//! memory of `panicle run`.

/// Takes only small pages during `work`. Programs that start afterwards inherit no change.
pub fn without<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    if nix::sys::prctl::get_thp_disable() == Ok(false) {
        turn_off();
        let outcome = work();
        let _ = nix::sys::prctl::set_thp_disable(false);
        return outcome;
    }
    work()
}

/// Takes only small pages from now on. Programs that start afterwards inherit this.
pub fn turn_off() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}
