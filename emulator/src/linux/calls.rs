//! The system calls that we have, and their numbers.

use addend_isa::lift::Processor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    File(FileCall),
    Exit,
    Break,
    Map,
    Unmap,
    Protect,
    Remap,
    Advise,
    ProcessId,
    UserId,
    Kill,
    /// Whether the process is named before the thread.
    KillThread {
        in_group: bool,
    },
    Name,
    /// Whether its seconds take 64 bits even on a 32-bit processor.
    Clock {
        wide: bool,
    },
    TimeOfDay,
    Times,
    Usage,
    Sleep {
        clock: bool,
        wide: bool,
    },
    Random,
    Limit,
    Limit32,
    SignalAction,
    SignalMask,
    SignalStack,
    SignalsPending,
    /// Whether the frame has a `siginfo_t`.
    SignalReturn {
        informed: bool,
    },
    Suspend,
    Pause,
    /// `sigqueue`, to the process or to its thread.
    QueueSignal {
        to_thread: bool,
    },
    TakeSignal {
        wide: bool,
    },
    SetInterval,
    GetInterval,
    CreateTimer,
    DeleteTimer,
    SetTimer {
        wide: bool,
    },
    GetTimer {
        wide: bool,
    },
    /// With a limit in milliseconds.
    Poll,
    /// With a structure for the limit, and a mask of signals.
    MaskedPoll {
        wide: bool,
    },
    Select,
    MaskedSelect {
        wide: bool,
    },
    Resolution {
        wide: bool,
    },
    Priority,
    Futex {
        wide: bool,
    },
    WaitForChild,
    Affinity,
    AllUserIds,
    SetThreadPointer,
    /// Has nothing to do in a process with one thread that shares nothing.
    Succeed,
    /// An optional feature, which a C library does without when it is told that it is missing.
    Absent,
    /// Would need a network or another process.
    Forbidden(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileCall {
    Read,
    Write,
    ReadVector,
    WriteVector,
    ReadAt,
    WriteAt,
    Close,
    Pipe {
        with_flags: bool,
    },
    Seek,
    Seek64,
    Duplicate,
    DuplicateTo,
    Control,
    DeviceControl,
    Resize,
    Resize64,
    Truncate64,
    List,
    WorkingFolder,
    EnterFolder,
    FileStatus,
    /// A call whose first argument is a path.
    Path(PathCall),
    /// The same call with a folder's descriptor before each path.
    At(PathCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PathCall {
    Open,
    Create,
    Access,
    Status,
    LinkStatus,
    ExtendedStatus,
    ReadLink,
    Unlink,
    RemoveFolder,
    MakeFolder,
    Enter,
    Truncate,
    Rename,
}

/// Marks a call that one of the architectures lacks.
const NONE: u64 = u64::MAX;

/// The number on AArch64, the number on 32-bit Arm, and the call.
#[rustfmt::skip]
const CALLS: &[(u64, u64, Call)] = {
    use {Call::*, FileCall::*, PathCall::*};
    &[
        (63, 3, File(Read)), (64, 4, File(Write)), (65, 145, File(ReadVector)), (66, 146, File(WriteVector)),
        (67, 180, File(ReadAt)), (68, 181, File(WriteAt)), (57, 6, File(Close)),
        (62, 19, File(Seek)), (NONE, 140, File(Seek64)),
        (23, 41, File(Duplicate)), (24, 358, File(DuplicateTo)), (NONE, 63, File(DuplicateTo)),
        (25, 55, File(Control)), (NONE, 221, File(Control)), (29, 54, File(DeviceControl)),
        (46, 93, File(Resize)), (NONE, 194, File(Resize64)), (61, 217, File(List)), (17, 183, File(WorkingFolder)),
        (80, 197, File(FileStatus)), (79, 327, File(At(Status))), (291, 397, File(At(ExtendedStatus))),
        (NONE, 195, File(Path(Status))), (NONE, 196, File(Path(LinkStatus))),
        (56, 322, File(At(Open))), (NONE, 5, File(Path(Open))), (NONE, 8, File(Path(Create))),
        (48, 334, File(At(Access))), (439, 439, File(At(Access))), (NONE, 33, File(Path(Access))),
        (78, 332, File(At(ReadLink))), (NONE, 85, File(Path(ReadLink))),
        (35, 328, File(At(Unlink))), (NONE, 10, File(Path(Unlink))), (NONE, 40, File(Path(RemoveFolder))),
        (34, 323, File(At(MakeFolder))), (NONE, 39, File(Path(MakeFolder))),
        (38, 329, File(At(Rename))), (NONE, 38, File(Path(Rename))),
        (49, 12, File(Path(Enter))), (50, 133, File(EnterFolder)), (45, 92, File(Path(Truncate))),
        (NONE, 193, File(Truncate64)),
        // A file's permissions are not the guest's to change, so chmod only finds it.
        (53, 333, File(At(Access))), (NONE, 15, File(Path(Access))),
        (93, 1, Exit), (94, 248, Exit),
        (214, 45, Break), (222, 192, Map), (215, 91, Unmap), (226, 125, Protect), (216, 163, Remap),
        (233, 220, Advise),
        (172, 20, ProcessId), (173, 64, ProcessId), (178, 224, ProcessId), (96, 256, ProcessId),
        (155, 132, ProcessId), (NONE, 65, ProcessId), (141, 96, Priority),
        (174, 199, UserId), (175, 201, UserId), (176, 200, UserId), (177, 202, UserId),
        (129, 37, Kill), (130, 238, KillThread { in_group: false }), (131, 268, KillThread { in_group: true }),
        (160, 122, Name), (260, 114, WaitForChild), (95, 280, WaitForChild), (123, 242, Affinity),
        (148, 209, AllUserIds), (150, 211, AllUserIds), (156, 147, ProcessId),
        (113, 263, Clock { wide: false }), (NONE, 403, Clock { wide: true }), (169, 78, TimeOfDay),
        (153, 43, Times), (165, 77, Usage),
        (101, 162, Sleep { clock: false, wide: false }), (115, 265, Sleep { clock: true, wide: false }),
        (NONE, 407, Sleep { clock: true, wide: true }),
        (278, 384, Random), (261, 369, Limit), (NONE, 191, Limit32),
        (134, 174, SignalAction), (135, 175, SignalMask),
        (98, 240, Futex { wide: false }), (NONE, 422, Futex { wide: true }),
        (132, 186, SignalStack), (136, 176, SignalsPending), (133, 179, Suspend), (NONE, 29, Pause),
        (139, 173, SignalReturn { informed: true }), (NONE, 119, SignalReturn { informed: false }),
        (138, 178, QueueSignal { to_thread: false }), (240, 363, QueueSignal { to_thread: true }),
        (137, 177, TakeSignal { wide: false }), (NONE, 421, TakeSignal { wide: true }),
        (103, 104, SetInterval), (102, 105, GetInterval), (107, 257, CreateTimer), (111, 261, DeleteTimer),
        (110, 258, SetTimer { wide: false }), (NONE, 409, SetTimer { wide: true }),
        (108, 259, GetTimer { wide: false }), (NONE, 408, GetTimer { wide: true }),
        (NONE, 142, Select), (72, 335, MaskedSelect { wide: false }), (NONE, 413, MaskedSelect { wide: true }),
        (NONE, 168, Poll), (73, 336, MaskedPoll { wide: false }), (NONE, 414, MaskedPoll { wide: true }),
        (59, 359, File(Pipe { with_flags: true })), (NONE, 42, File(Pipe { with_flags: false })),
        (114, 264, Resolution { wide: false }), (NONE, 406, Resolution { wide: true }),
        (NONE, 0xf_0005, SetThreadPointer),
        // set_robust_list, sched_yield, fsync, fdatasync, umask, cacheflush
        (99, 338, Succeed), (124, 158, Succeed), (82, 118, Succeed),
        (83, 148, Succeed), (166, 60, Succeed), (NONE, 0xf_0002, Succeed),
        // fchmod, flock, mlock, munlock
        (52, 94, Succeed), (32, 143, Succeed), (228, 150, Succeed), (229, 151, Succeed),
        // msync, fadvise64, sync, timer_getoverrun, getgroups, sched_setaffinity
        (227, 144, Succeed), (223, 270, Succeed), (81, 36, Succeed), (109, 260, Succeed),
        (158, 205, Succeed), (122, 241, Succeed),
        // rseq, sysinfo, prctl, renameat2, sendfile, copy_file_range
        (293, 398, Absent), (179, 116, Absent), (167, 172, Absent), (276, 382, Absent),
        (71, 239, Absent), (NONE, 187, Absent), (285, 391, Absent),
        (220, 120, Forbidden("clone")), (435, 435, Forbidden("clone3")), (NONE, 2, Forbidden("fork")),
        (NONE, 190, Forbidden("vfork")), (221, 11, Forbidden("execve")), (198, 281, Forbidden("socket")),
        (199, 288, Forbidden("socketpair")),
    ]
};

impl Call {
    pub fn find(processor: Processor, number: u64) -> Option<Call> {
        let own =
            |row: &&(u64, u64, Call)| number == if processor == Processor::AArch64 { row.0 } else { row.1 };
        CALLS.iter().find(own).filter(|_| number != NONE).map(|row| row.2)
    }
}
