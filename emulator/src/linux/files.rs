//! The calls on files and descriptors.

use addend_isa::uop::sign_extend;

use super::calls::{FileCall, PathCall};
use super::{Kernel, StatusLayout};
use crate::Access;
use crate::host::{Errno, OpenMode, Outcome, Status, Whence};

/// `AT_FDCWD`: a path is relative to the working folder.
pub(super) const WORKING_FOLDER: u64 = -100i64 as u64;
/// `AT_SYMLINK_NOFOLLOW`.
const NO_FOLLOW: u64 = 0x100;
const NON_BLOCKING: u64 = 0o4000;

impl Kernel<'_> {
    pub fn file_call(&mut self, call: FileCall, [a, b, c, d, e, f]: [u64; 6]) -> Outcome<u64> {
        let (host, descriptors, memory) =
            (&mut *self.host, &mut self.process.descriptors, &mut self.cpu.memory);
        let (descriptor, bits) = (a as u32, u32::from(self.cpu.processor.bits()));
        // On 32-bit Arm a 64-bit argument takes an even pair of registers.
        let position = if bits == 64 { d } else { f << 32 | e };
        match call {
            FileCall::Read | FileCall::ReadAt => {
                // A program may name a larger buffer than it has. Checking first loses no input to a bad one.
                memory.check(Access::Write, b, c.min(1) as usize)?;
                let bytes = match call {
                    FileCall::Read => self.read(descriptor, c)?,
                    _ => descriptors.read_at(host, descriptor, position, c.min(memory.limit()))?,
                };
                self.cpu.memory.write(b, &bytes)?;
                Ok(bytes.len() as u64)
            }
            FileCall::Write => {
                let bytes = memory.read_vec(b, c)?;
                self.write(descriptor, &bytes)
            }
            FileCall::Pipe { with_flags } => {
                memory.check(Access::Write, a, 8)?;
                let ends = descriptors.open_pipe(!with_flags || b & NON_BLOCKING == 0)?;
                Ok(self.write_numbers(a, 4, &ends.map(u64::from)).map(|()| 0)?)
            }
            FileCall::WriteAt => {
                descriptors.write_at(host, descriptor, position, &memory.read_vec(b, c)?).map(|_| c)
            }
            FileCall::ReadVector => self.each_buffer(FileCall::Read, a, b, c),
            FileCall::WriteVector => self.each_buffer(FileCall::Write, a, b, c),
            FileCall::Close => descriptors.close(host, descriptor).map(|()| 0),
            FileCall::Seek => {
                descriptors.seek(host, descriptor, sign_extend(b, bits), Whence::from_number(c)?)
            }
            FileCall::Seek64 => {
                let position =
                    descriptors.seek(host, descriptor, (b << 32 | c) as i64, Whence::from_number(e)?)?;
                Ok(memory.store(d, 8, position).map(|()| 0)?)
            }
            FileCall::Duplicate => self.control(descriptor, 0, 0),
            FileCall::DuplicateTo => descriptors.duplicate(host, descriptor, b as u32).map(u64::from),
            FileCall::Control => self.control(descriptor, b, c),
            FileCall::DeviceControl => self.device_control(descriptor, b, c).map(|()| 0),
            FileCall::Resize => descriptors.resize(host, descriptor, b).map(|()| 0),
            FileCall::Resize64 => descriptors.resize(host, descriptor, d << 32 | c).map(|()| 0),
            FileCall::Truncate64 => {
                self.path_call(PathCall::Truncate, [WORKING_FOLDER, a, d << 32 | c, 0, 0])
            }
            FileCall::List => self.list(descriptor, b, c),
            FileCall::WorkingFolder => {
                let folder = self.process.folder.clone().unwrap_or_else(|| host.working_folder());
                let path = Some([&folder[..], b"\0"].concat()).filter(|path| path.len() as u64 <= b);
                let path = path.ok_or(Errno::RANGE)?;
                Ok(memory.write(a, &path).map(|()| path.len() as u64)?)
            }
            FileCall::EnterFolder => descriptors.path(descriptor).and_then(|path| self.enter_folder(&path)),
            FileCall::FileStatus => {
                let status = descriptors.status(host, descriptor)?;
                self.write_status(b, status, StatusLayout::Native)
            }
            FileCall::Path(PathCall::Rename) => {
                self.path_call(PathCall::Rename, [WORKING_FOLDER, a, WORKING_FOLDER, b, 0])
            }
            FileCall::Path(PathCall::Unlink) => {
                self.path_call(PathCall::Unlink, [WORKING_FOLDER, a, 0, 0, 0])
            }
            FileCall::Path(PathCall::ReadLink) => {
                self.path_call(PathCall::ReadLink, [WORKING_FOLDER, a, b, c, 0])
            }
            FileCall::Path(call) => self.path_call(call, [WORKING_FOLDER, a, b, 0, 0]),
            FileCall::At(call) => self.path_call(call, [a, b, c, d, e]),
        }
    }

    fn each_buffer(&mut self, call: FileCall, descriptor: u64, list: u64, count: u64) -> Outcome<u64> {
        let (word, mut total) = (self.cpu.word_size(), 0);
        if count > 1024 {
            return Err(Errno::INVALID.into());
        }
        for entry in (0..count).map(|index| list.wrapping_add(index * 2 * word as u64)) {
            let (address, size) =
                (self.cpu.memory.load(entry, word)?, self.cpu.memory.load(entry + word as u64, word)?);
            total += self.file_call(call, [descriptor, address, size, 0, 0, 0])?;
            // A second read might have to wait, and a short result is always allowed.
            if call == FileCall::Read && size != 0 {
                break;
            }
        }
        Ok(total)
    }

    fn control(&mut self, descriptor: u32, command: u64, argument: u64) -> Outcome<u64> {
        let descriptors = &mut self.process.descriptors;
        let mode = descriptors.mode(descriptor)?;
        match command {
            0 | 1030 => descriptors
                .duplicate(self.host, descriptor, descriptors.unused(argument as u32)?)
                .map(u64::from),
            3 => {
                let flags = (u64::from(mode.write) << u8::from(mode.read)) | u64::from(mode.append) << 10;
                Ok(flags | if descriptors.blocks(descriptor) { 0 } else { NON_BLOCKING })
            }
            4 => descriptors.set_blocks(descriptor, argument & NON_BLOCKING == 0).map(|()| 0),
            // Descriptor flags and locks, which matter only to other processes.
            1 | 2 | 6 | 7 | 13 | 14 => Ok(0),
            5 | 12 => Ok(self.cpu.memory.store(argument, 2, 2).map(|()| 0)?),
            _ => Err(Errno::INVALID.into()),
        }
    }

    fn device_control(&mut self, descriptor: u32, request: u64, argument: u64) -> Outcome<()> {
        match (self.process.descriptors.is_terminal(self.host, descriptor)?, request as u32) {
            // TCGETS: a cooked terminal.
            (true, 0x5401) => {
                Ok(self.write_numbers(argument, 4, &[0x500, 5, 0xbf, 0x8a3b, 0, 0, 0, 0, 0])?)
            }
            // TIOCGWINSZ.
            (true, 0x5413) => Ok(self.write_numbers(argument, 2, &[24, 80, 0, 0])?),
            _ => Err(Errno::NOT_TERMINAL.into()),
        }
    }

    fn list(&mut self, descriptor: u32, buffer: u64, size: u64) -> Outcome<u64> {
        let mut records = Vec::new();
        self.process.descriptors.list(self.host, descriptor, |index, entry| {
            let (next, length) = ((index + 1).to_le_bytes(), (entry.name.len() + 20).next_multiple_of(8));
            let end = records.len() + length;
            if end as u64 <= size {
                let kind = [(entry.mode >> 12) as u8];
                records
                    .extend([&next, &next, &(length as u16).to_le_bytes()[..], &kind, &entry.name].concat());
                records.resize(end, 0);
            }
            end as u64 <= size
        })?;
        self.cpu.memory.write(buffer, &records)?;
        Ok(records.len() as u64)
    }

    fn path(&mut self, folder: u64, address: u64) -> Outcome<Vec<u8>> {
        let path = self.cpu.memory.read_string(address, 4096)?;
        let folder = match &self.process.folder {
            _ if path.is_empty() || path.starts_with(b"/") => return Ok(path),
            _ if folder as u32 != WORKING_FOLDER as u32 => self.process.descriptors.path(folder as u32)?,
            Some(entered) => entered.clone(),
            None => return Ok(path),
        };
        Ok([folder, path].join(&b'/'))
    }

    /// Each path is still checked as it is used, so this lets the guest reach nothing new.
    fn enter_folder(&mut self, path: &[u8]) -> Outcome<u64> {
        if self.host.status(path)?.mode != Status::FOLDER {
            return Err(Errno::NOT_FOLDER.into());
        }
        self.process.folder = Some(self.host.real_path(path)?);
        Ok(0)
    }

    /// The path that a string of the program's stands for.
    pub fn path_at(&mut self, address: u64) -> Outcome<Vec<u8>> {
        self.path(WORKING_FOLDER, address)
    }

    fn path_call(&mut self, call: PathCall, [folder, address, a, b, c]: [u64; 5]) -> Outcome<u64> {
        let path = self.path(folder, address)?;
        match call {
            PathCall::Open | PathCall::Create => {
                let flags = if call == PathCall::Create { 0o1101 } else { a };
                let has = |bit| flags & bit != 0;
                // O_TMPFILE. A file with no name can be anywhere, so any folder will do.
                if has(0o20_000_000) {
                    return self.process.descriptors.open_unnamed(self.host).map(u64::from);
                } else if has(0o100_000)
                    && self.host.link_status(&path).is_ok_and(|it| it.mode == Status::LINK)
                {
                    // O_NOFOLLOW, which O_DIRECTORY outranks.
                    return Err(if has(0o40000) { Errno::NOT_FOLDER } else { Errno::LINK_LOOP }.into());
                } else if has(0o40000) && self.host.status(&path)?.mode != Status::FOLDER {
                    return Err(Errno::NOT_FOLDER.into());
                }
                let (create, exclusive, truncate, append) =
                    (has(0o100), has(0o200), has(0o1000), has(0o2000));
                let mode = OpenMode { read: !has(1), write: has(3), append, create, exclusive, truncate };
                self.process.descriptors.open(self.host, &path, mode).map(u64::from)
            }
            PathCall::Access => self.host.status(&path).map(|_| 0),
            PathCall::Status | PathCall::LinkStatus | PathCall::ExtendedStatus => {
                let (to, flags, layout) = match call {
                    PathCall::Status => (a, b, StatusLayout::Native),
                    PathCall::LinkStatus => (a, NO_FOLLOW, StatusLayout::Native),
                    _ => (c, a, StatusLayout::Extended),
                };
                let status = match path[..] {
                    [] => self.process.descriptors.status(self.host, folder as u32)?,
                    _ if flags & NO_FOLLOW != 0 => self.host.link_status(&path)?,
                    _ => self.host.status(&path)?,
                };
                self.write_status(to, status, layout)
            }
            PathCall::ReadLink => {
                let mut target = self.host.read_link(&path)?;
                target.truncate(b as usize);
                Ok(self.cpu.memory.write(a, &target).map(|()| target.len() as u64)?)
            }
            PathCall::Unlink => self.host.remove(&path, a & 0x200 != 0).map(|()| 0),
            PathCall::RemoveFolder => self.host.remove(&path, true).map(|()| 0),
            PathCall::MakeFolder => self.host.make_folder(&path).map(|()| 0),
            PathCall::Enter => self.enter_folder(&path),
            PathCall::Truncate => {
                let (mode, descriptors) =
                    (OpenMode { write: true, ..OpenMode::default() }, &mut self.process.descriptors);
                let file = descriptors.open(self.host, &path, mode)?;
                descriptors.resize(self.host, file, a).and(descriptors.close(self.host, file)).map(|()| 0)
            }
            PathCall::Rename => {
                let to = self.path(a, b)?;
                self.host.rename(&path, &to).map(|()| 0)
            }
        }
    }
}
