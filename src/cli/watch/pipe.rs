//! Passes a pipe's bytes on as they come, and watches them.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{read, write};

use super::courier::Courier;
use super::tap::Tap;

pub const PIECE_BYTES: usize = 64 * 1024;
/// What a pipe can hold. After the stop no more is read, since a leftover child may write for ever.
const MOST_AFTER_STOP: usize = 1024 * 1024;

/// Returns at the end of `input`, when nobody reads `copy` any more, or once `stop` is readable or closed.
pub fn watch(
    input: BorrowedFd,
    copy: Option<BorrowedFd>,
    stop: BorrowedFd,
    courier: &Courier,
) -> io::Result<()> {
    let (mut tap, mut piece) = (Tap::new(courier), vec![0; PIECE_BYTES]);
    let mut after_stop = 0;
    let outcome = loop {
        let mut awaited = [input, stop].map(|it| PollFd::new(it, PollFlags::POLLIN));
        let patience = tap.patience().and_then(|it| PollTimeout::try_from(it).ok());
        // A signal can end the wait early, which does no harm.
        let _ = poll(&mut awaited, patience);
        let [has_input, is_stopped] = awaited.map(|it| it.any() != Some(false));
        if is_stopped && (!has_input || after_stop >= MOST_AFTER_STOP) {
            break Ok(());
        }
        if !has_input {
            tap.tick();
            continue;
        }
        let length = match read(input, &mut piece) {
            Ok(0) => break Ok(()),
            Ok(length) => length,
            Err(Errno::EINTR | Errno::EAGAIN) => continue,
            Err(error) => break Err(error.into()),
        };
        let copied = copy.map_or(Ok(()), |copy| write_all(copy, &piece[..length]));
        tap.push(&piece[..length]);
        // Any other failure, such as a full disk, would not have stopped the writer either.
        if copied.is_err_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            break Ok(());
        }
        after_stop += if is_stopped { length } else { 0 };
    };
    tap.finish();
    outcome
}

/// Unbuffered, and patient with an output that another program has made non-blocking.
pub(super) fn write_all(output: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match write(output, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EINTR | Errno::EAGAIN) => {
                let _ = poll(
                    &mut [PollFd::new(output, PollFlags::POLLOUT)],
                    PollTimeout::NONE,
                );
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
