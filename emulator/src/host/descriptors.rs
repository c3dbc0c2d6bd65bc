//! The guest's open files. Positions are kept here and not by the host, so they go back with history.

use std::collections::BTreeMap;
use std::io::Seek;
use std::sync::Arc;

use super::pipe::{End, Events, Pipe};
use super::{Entry, Errno, Host, OpenMode, Outcome, Status};
use crate::Stream;

const MOST_DESCRIPTORS: u32 = 256;
/// A longer read is cut short, as any read may be.
const LONGEST_READ: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct OpenFile {
    pub handle: usize,
    pub path: Vec<u8>,
    pub mode: OpenMode,
    position: u64,
    /// A folder's entries as they were when reading began, since a program may remove them as it goes.
    entries: Arc<[Entry]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Input,
    Console(Stream),
    /// `/dev/null`, `/dev/zero` and `/dev/urandom` are our own, and not the host's.
    Null,
    Zero,
    Random,
    File(usize),
    Pipe(usize, End),
}

#[derive(Clone, Copy)]
pub(crate) enum Whence {
    Start,
    Here,
    End,
}

impl Whence {
    pub fn from_number(number: u64) -> Outcome<Whence> {
        Ok(*[Whence::Start, Whence::Here, Whence::End].get(number as u32 as usize).ok_or(Errno::INVALID)?)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Descriptors {
    targets: BTreeMap<u32, Target>,
    files: BTreeMap<usize, OpenFile>,
    pipes: BTreeMap<usize, Pipe>,
}

impl Default for Descriptors {
    fn default() -> Descriptors {
        let standard = [Target::Input, Target::Console(Stream::Output), Target::Console(Stream::Error)];
        Descriptors { targets: (0..).zip(standard).collect(), files: BTreeMap::new(), pipes: BTreeMap::new() }
    }
}

impl Descriptors {
    fn target(&self, descriptor: u32) -> Outcome<Target> {
        Ok(*self.targets.get(&descriptor).ok_or(Errno::BAD_DESCRIPTOR)?)
    }

    fn file(&mut self, descriptor: u32) -> Outcome<&mut OpenFile> {
        match self.target(descriptor)? {
            Target::File(handle) => Ok(self.files.get_mut(&handle).ok_or(Errno::BAD_DESCRIPTOR)?),
            _ => Err(Errno::NOT_SEEKABLE.into()),
        }
    }

    /// The lowest unused descriptor from `lowest` up.
    pub fn unused(&self, lowest: u32) -> Outcome<u32> {
        Ok((lowest..MOST_DESCRIPTORS)
            .find(|number| !self.targets.contains_key(number))
            .ok_or(Errno::TOO_MANY_FILES)?)
    }

    pub fn open(&mut self, host: &mut Host, path: &[u8], mode: OpenMode) -> Outcome<u32> {
        let descriptor = self.unused(0)?;
        let target = match path {
            b"/dev/null" => Target::Null,
            b"/dev/zero" => Target::Zero,
            b"/dev/random" | b"/dev/urandom" => Target::Random,
            b"/dev/stdin" => self.target(0)?,
            b"/dev/stdout" => self.target(1)?,
            b"/dev/stderr" => self.target(2)?,
            _ => {
                let handle = host.ask(|host| host.folders.open_file(path, mode))?;
                self.add_file(handle, path, mode, 0)
            }
        };
        self.targets.insert(descriptor, target);
        Ok(descriptor)
    }

    fn add_file(&mut self, handle: usize, path: &[u8], mode: OpenMode, position: u64) -> Target {
        self.files.insert(
            handle,
            OpenFile { handle, path: path.to_vec(), mode, position, entries: Arc::default() },
        );
        Target::File(handle)
    }

    /// Makes standard input a file like any other, if it is one for the host.
    pub fn adopt_input(&mut self, host: &mut Host) {
        if let Some(mut file) = host.console.input_file()
            && let Ok(position) = file.stream_position()
        {
            let mode = OpenMode { read: true, ..OpenMode::default() };
            let target =
                self.add_file(host.folders.keep(cap_std::fs::File::from_std(file)), b"", mode, position);
            self.targets.insert(0, target);
        }
    }

    /// Opens a new file in the working folder, and removes its name at once.
    pub fn open_unnamed(&mut self, host: &mut Host) -> Outcome<u32> {
        let letters = host.random(12)?.into_iter().map(|byte| b'a' + byte % 26);
        let name: Vec<u8> = b".tmp-".iter().copied().chain(letters).collect();
        let mode = OpenMode { read: true, write: true, create: true, exclusive: true, ..OpenMode::default() };
        let descriptor = self.open(host, &name, mode)?;
        host.remove(&name, false).map(|()| descriptor)
    }

    pub fn close(&mut self, host: &mut Host, descriptor: u32) -> Outcome<()> {
        let target = self.targets.remove(&descriptor).ok_or(Errno::BAD_DESCRIPTOR)?;
        match target {
            _ if self.targets.values().any(|other| *other == target) => {}
            Target::File(handle) => {
                self.files.remove(&handle);
                host.folders.close(handle);
            }
            Target::Pipe(id, _) if self.pipe(id)?.is_broken => _ = self.pipes.remove(&id),
            Target::Pipe(id, _) => self.pipe(id)?.is_broken = true,
            _ => {}
        }
        Ok(())
    }

    fn pipe(&mut self, id: usize) -> Outcome<&mut Pipe> {
        Ok(self.pipes.get_mut(&id).ok_or(Errno::BAD_DESCRIPTOR)?)
    }

    /// Gives the descriptors for reading and for writing.
    pub fn open_pipe(&mut self, blocks: bool) -> Outcome<[u32; 2]> {
        let reading = self.unused(0)?;
        let ends = [reading, self.unused(reading + 1)?];
        let id = self.pipes.last_key_value().map_or(0, |(last, _)| last + 1);
        self.pipes.insert(id, Pipe::new(blocks));
        self.targets
            .extend(ends.into_iter().zip([End::Reading, End::Writing].map(|end| Target::Pipe(id, end))));
        Ok(ends)
    }

    /// Whether a read or a write may wait. Only a pipe can be told not to.
    pub fn blocks(&self, descriptor: u32) -> bool {
        match self.target(descriptor) {
            Ok(Target::Pipe(id, end)) => self.pipes[&id].blocks[end as usize],
            _ => true,
        }
    }

    pub fn set_blocks(&mut self, descriptor: u32, blocks: bool) -> Outcome<()> {
        if let Target::Pipe(id, end) = self.target(descriptor)? {
            self.pipe(id)?.blocks[end as usize] = blocks;
        }
        Ok(())
    }

    pub fn is_input(&self, descriptor: u32) -> bool {
        self.target(descriptor) == Ok(Target::Input)
    }

    /// Whether the console has input is not among them, since only the host can say.
    pub fn events(&self, descriptor: u32) -> Events {
        match self.target(descriptor) {
            Ok(Target::Pipe(id, end)) => self.pipes[&id].events(end),
            Ok(Target::Input | Target::Console(_)) => Events::WRITE,
            Ok(_) => Events::READ | Events::WRITE,
            Err(_) => Events::NOT_OPEN,
        }
    }

    pub fn duplicate(&mut self, host: &mut Host, from: u32, to: u32) -> Outcome<u32> {
        let target = self.target(from)?;
        if to >= MOST_DESCRIPTORS {
            return Err(Errno::BAD_DESCRIPTOR.into());
        }
        if from != to && self.targets.contains_key(&to) {
            self.close(host, to)?;
        }
        self.targets.insert(to, target);
        Ok(to)
    }

    pub fn is_terminal(&self, host: &Host, descriptor: u32) -> Outcome<bool> {
        Ok(match self.target(descriptor)? {
            Target::Input => host.terminals[0],
            Target::Console(stream) => host.terminals[1 + stream as usize],
            _ => false,
        })
    }

    pub fn mode(&mut self, descriptor: u32) -> Outcome<OpenMode> {
        let (read, write) = match self.target(descriptor)? {
            Target::File(_) => return Ok(self.file(descriptor)?.mode),
            Target::Pipe(_, end) => (end == End::Reading, end == End::Writing),
            _ => (true, true),
        };
        Ok(OpenMode { read, write, ..OpenMode::default() })
    }

    pub fn path(&mut self, descriptor: u32) -> Outcome<Vec<u8>> {
        Ok(self.file(descriptor)?.path.clone())
    }

    pub fn read(&mut self, host: &mut Host, descriptor: u32, most: u64) -> Outcome<Vec<u8>> {
        let most = most.min(LONGEST_READ);
        match self.target(descriptor)? {
            _ if most == 0 => Ok(Vec::new()),
            Target::Input => host.read_console(most.min(1 << 16) as usize),
            Target::Console(_) | Target::Pipe(_, End::Writing) => Err(Errno::BAD_DESCRIPTOR.into()),
            Target::Pipe(id, End::Reading) => self.pipe(id)?.read(most as usize),
            Target::Null => Ok(Vec::new()),
            Target::Zero => Ok(vec![0; most as usize]),
            Target::Random => host.random(most as usize),
            Target::File(_) => {
                let position = self.file(descriptor)?.position;
                let bytes = self.read_at(host, descriptor, position, most)?;
                self.file(descriptor)?.position += bytes.len() as u64;
                Ok(bytes)
            }
        }
    }

    pub fn read_at(
        &mut self,
        host: &mut Host,
        descriptor: u32,
        position: u64,
        most: u64,
    ) -> Outcome<Vec<u8>> {
        let file = Some(self.file(descriptor)?).filter(|file| file.mode.read).ok_or(Errno::BAD_DESCRIPTOR)?;
        host.ask(|host| host.folders.read(file, position, most as usize))
    }

    /// Gives how many of the bytes it wrote, which is all of them unless a pipe does not block.
    pub fn write(&mut self, host: &mut Host, descriptor: u32, bytes: &[u8]) -> Outcome<u64> {
        match self.target(descriptor)? {
            Target::Console(stream) => host.write_console(stream, bytes)?,
            // On a terminal all three descriptors are one device, and programs do write to the first.
            Target::Input => host.write_console(Stream::Output, bytes)?,
            Target::Null | Target::Zero | Target::Random => {}
            Target::Pipe(id, End::Writing) => return self.pipe(id)?.write(bytes),
            Target::Pipe(_, End::Reading) => return Err(Errno::BAD_DESCRIPTOR.into()),
            Target::File(_) => {
                let position = self.file(descriptor)?.position;
                self.file(descriptor)?.position = self.write_at(host, descriptor, position, bytes)?;
            }
        }
        Ok(bytes.len() as u64)
    }

    /// Gives the position after the bytes.
    pub fn write_at(
        &mut self,
        host: &mut Host,
        descriptor: u32,
        position: u64,
        bytes: &[u8],
    ) -> Outcome<u64> {
        let file =
            Some(self.file(descriptor)?).filter(|file| file.mode.write).ok_or(Errno::BAD_DESCRIPTOR)?;
        Ok(host.ask(|host| host.folders.write(file, position, bytes))? as u64)
    }

    pub fn seek(&mut self, host: &mut Host, descriptor: u32, offset: i64, whence: Whence) -> Outcome<u64> {
        if matches!(self.target(descriptor)?, Target::Null | Target::Zero | Target::Random) {
            return Ok(0);
        }
        let base = match whence {
            Whence::Start => 0,
            Whence::Here => self.file(descriptor)?.position,
            Whence::End => self.status(host, descriptor)?.size,
        };
        let file = self.file(descriptor)?;
        file.position =
            (base as i64).checked_add(offset).and_then(|to| to.try_into().ok()).ok_or(Errno::INVALID)?;
        Ok(file.position)
    }

    pub fn resize(&mut self, host: &mut Host, descriptor: u32, size: u64) -> Outcome<()> {
        let file = Some(self.file(descriptor)?).filter(|file| file.mode.write).ok_or(Errno::INVALID)?;
        host.ask(|host| host.folders.resize(file, size))
    }

    pub fn status(&mut self, host: &mut Host, descriptor: u32) -> Outcome<Status> {
        let mode = match self.target(descriptor)? {
            Target::File(_) => {
                let file = self.file(descriptor)?;
                return host.ask(|host| host.folders.file_status(file));
            }
            Target::Input | Target::Console(_) if !self.is_terminal(host, descriptor)? => 0o010_600,
            Target::Pipe(..) => 0o010_600,
            _ => 0o020_620,
        };
        Ok(Status { mode, ..Status::default() })
    }

    /// Offers a folder's remaining entries in turn, until `take` refuses one.
    pub fn list(
        &mut self,
        host: &mut Host,
        descriptor: u32,
        mut take: impl FnMut(u64, &Entry) -> bool,
    ) -> Outcome<()> {
        let file = self.file(descriptor)?;
        if file.position == 0 || file.entries.is_empty() {
            file.entries = host.ask(|host| host.folders.list(&file.path))?.into();
        }
        while file.entries.get(file.position as usize).is_some_and(|entry| take(file.position, entry)) {
            file.position += 1;
        }
        Ok(())
    }
}
