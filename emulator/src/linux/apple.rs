//! Apple's system calls, as far as Linux's can stand for them.

use addend_isa::lift::slots;

use super::calls::{Call, FileCall, PathCall};
use super::{Kernel, settle};
use crate::Stop;
use crate::host::Errno;

/// Turns Apple's `O_APPEND`, `O_CREAT`, `O_TRUNC` and `O_EXCL` into Linux's.
pub(crate) fn open_flags(flags: u64) -> u64 {
    const FLAGS: [(u64, u64); 4] = [(8, 0o2000), (0x200, 0o100), (0x400, 0o1000), (0x800, 0o200)];
    FLAGS.iter().filter(|(own, _)| flags & own != 0).fold(flags & 3, |all, (_, bit)| all | bit)
}

/// Turns Apple's `MAP_ANON` into Linux's. The other flags that we heed are the same.
pub(crate) fn map_flags(flags: u64) -> u64 {
    flags & 0x13 | if flags & 0x1000 != 0 { 0x20 } else { 0 }
}

/// The call of Linux's that does the same, once its arguments have been changed.
fn translate(number: u64, arguments: &mut [u64; 6]) -> Option<Call> {
    // The number may carry the class of BSD calls.
    Some(match number & !0x200_0000 {
        1 => Call::Exit,
        3 | 396 => Call::File(FileCall::Read),
        4 | 397 => Call::File(FileCall::Write),
        5 | 398 => {
            arguments[1] = open_flags(arguments[1]);
            Call::File(FileCall::Path(PathCall::Open))
        }
        6 | 399 => Call::File(FileCall::Close),
        10 => Call::File(FileCall::Path(PathCall::Unlink)),
        20 => Call::ProcessId,
        24 => Call::UserId,
        73 => Call::Unmap,
        74 => Call::Protect,
        // fsync
        95 => Call::Succeed,
        121 => Call::File(FileCall::WriteVector),
        197 => {
            arguments[3] = map_flags(arguments[3]);
            Call::Map
        }
        199 => Call::File(FileCall::Seek),
        463 => {
            // Each system has its own `AT_FDCWD`.
            arguments[0] =
                if arguments[0] as i32 == -2 { super::files::WORKING_FOLDER } else { arguments[0] };
            arguments[2] = open_flags(arguments[2]);
            Call::File(FileCall::At(PathCall::Open))
        }
        _ => return None,
    })
}

impl Kernel<'_> {
    /// These report an error with the carry flag and a positive number.
    pub fn apple_call(&mut self) -> Result<(), Stop> {
        const NO_CALL: Errno = Errno(78);
        let (number, mut arguments) = (self.cpu.general(16), self.arguments());
        let result = match translate(number, &mut arguments) {
            Some(call) => settle(self.call(call, arguments))?,
            None => self.lack(number).map_err(|_| NO_CALL),
        };
        if result == Err(Errno::RESTART) {
            self.restart();
            return Ok(());
        }
        self.cpu[slots::FLAGS] = self.cpu[slots::FLAGS] & !2 | u64::from(result.is_err()) << 1;
        self.cpu.set_general(0, result.unwrap_or_else(|errno| errno.0.into()));
        Ok(())
    }
}
