//! Semihosting: a program with no operating system asks its debugger for the console, files and an exit.
//!
//! The operation is in the first register, and the second holds its argument or points to a block of them.
//! See Arm's "Semihosting for AArch32 and AArch64".

use addend_isa::lift::Processor;
use addend_isa::{Arch, Mode};
use addend_linker_core::Image;

use crate::host::{Errno, Failure, OpenMode, Outcome, Whence};
use crate::linux::{Kernel, settle};
use crate::{Stop, Stream};

/// The reason code of a program that ends normally.
const APPLICATION_EXIT: u64 = 0x2_0026;
/// The handle of the pseudo-file that lists extensions, and its bytes: we have extended exit and `stderr`.
const FEATURES_HANDLE: u64 = 0x1000;
const FEATURES: &[u8] = b"SHFB\x03";

/// Whether a program for an A- or R-profile processor has one of the instructions that make a call.
pub(crate) fn is_used_by(image: &Image) -> bool {
    let calls: &[(Mode, &[u8])] = match image.target.arch {
        Arch::AArch64 => &[(Mode::A64, &[0, 0, 0x5e, 0xd4])],
        _ => &[
            (Mode::A32, &[0x56, 0x34, 0x12, 0xef]),
            (Mode::A32, &[0x70, 0, 0xf, 0xe1]),
            (Mode::T32, &[0xab, 0xdf]),
        ],
    };
    let is_in = |mode: Mode, address: u64| match image.modes.partition_point(|(start, _)| *start <= address) {
        // Two bytes of a file with no symbols could be anything.
        0 => mode != Mode::T32,
        after => image.modes[after - 1].1 == Some(mode),
    };
    image.segments.iter().filter(|segment| segment.execute).any(|segment| {
        calls.iter().any(|&(mode, bytes)| {
            let mut found =
                memchr::memmem::find_iter(&segment.data, bytes).map(|at| segment.address + at as u64);
            found.any(|address| address.is_multiple_of(bytes.len() as u64) && is_in(mode, address))
        })
    })
}

#[derive(Clone, Default)]
pub(crate) struct Semihosting {
    pub command_line: String,
    errno: u8,
    features_position: usize,
}

impl Semihosting {
    pub fn new(arguments: &[String]) -> Semihosting {
        Semihosting { command_line: arguments.join(" "), ..Semihosting::default() }
    }

    pub fn call(&mut self, kernel: &mut Kernel) -> Result<(), Stop> {
        let (operation, block, word) =
            (kernel.cpu.general(0) as u32, kernel.cpu.general(1), kernel.cpu.word_size());
        let result =
            settle(self.operate(kernel, operation, block))?.inspect_err(|errno| self.errno = errno.0);
        // A write or a read gives the count of bytes that it did not transfer, whatever the cause.
        let left = matches!(operation, 0x05 | 0x06)
            .then(|| kernel.cpu.memory.load(block.wrapping_add(2 * word as u64), word));
        kernel.cpu.set_general(0, result.ok().or(left.and_then(Result::ok)).unwrap_or(u64::MAX));
        Ok(())
    }

    fn operate(&mut self, kernel: &mut Kernel, operation: u32, block: u64) -> Outcome<u64> {
        let word = kernel.cpu.word_size();
        let field = |index: usize| block.wrapping_add((index * word) as u64);
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| kernel.cpu.memory.load(field(index), word));
        let (host, descriptors, memory) =
            (&mut *kernel.host, &mut kernel.process.descriptors, &mut kernel.cpu.memory);
        match operation {
            0x01 => self.open(kernel, a?, b?, c?),
            0x02 | 0x06 | 0x09 | 0x0a | 0x0c if a == Ok(FEATURES_HANDLE) => {
                self.features(kernel, operation, b.unwrap_or(0), c.unwrap_or(0))
            }
            0x02 => descriptors.close(host, a? as u32).map(|()| 0),
            0x03 => host.write_console(Stream::Output, &memory.read_vec(block, 1)?).map(|()| 0),
            0x04 => host.write_console(Stream::Output, &memory.read_string(block, u64::MAX)?).map(|()| 0),
            0x05 => descriptors.write(host, a? as u32, &memory.read_vec(b?, c?)?).map(|_| 0),
            0x06 => {
                let (address, wanted) = (b?, c?);
                let bytes = descriptors.read(host, a? as u32, wanted)?;
                memory.write(address, &bytes)?;
                Ok(wanted - bytes.len() as u64)
            }
            0x07 => Ok(descriptors.read(host, 0, 1)?.first().map_or(u64::MAX, |&byte| byte.into())),
            0x08 => Ok(a? >> (word * 8 - 1)),
            0x09 => descriptors.is_terminal(host, a? as u32).map(u64::from),
            0x0a => descriptors.seek(host, a? as u32, b? as i64, Whence::Start).map(|_| 0),
            0x0c => Ok(descriptors.status(host, a? as u32)?.size),
            0x0e => host.remove(&memory.read_vec(a?, b?)?, false).map(|()| 0),
            0x0f => host.rename(&memory.read_vec(a?, b?)?, &memory.read_vec(c?, d?)?).map(|()| 0),
            0x10 => Ok(kernel.process.elapsed(kernel.cpu) / 10_000_000),
            0x11 => Ok(kernel.clock(0).as_secs()),
            0x13 => Ok(self.errno.into()),
            0x15 => {
                let (line, room) = (self.command_line.as_bytes(), b?);
                memory.write(
                    a?,
                    &[Some(line).filter(|_| (line.len() as u64) < room).ok_or(Errno::RANGE)?, b"\0"].concat(),
                )?;
                Ok(memory.store(field(1), word, line.len() as u64).map(|()| 0)?)
            }
            // Zeros leave the heap and the stack where the program's own script puts them.
            0x16 => Ok(kernel.write_numbers(a?, word, &[0; 4]).map(|()| 0)?),
            0x18 if kernel.cpu.processor != Processor::AArch64 => Err(exit(block, 0)),
            0x18 | 0x20 => Err(exit(a?, b?)),
            0x30 => Ok(kernel.write_numbers(block, 8, &[kernel.process.elapsed(kernel.cpu)]).map(|()| 0)?),
            0x31 => Ok(1_000_000_000),
            _ => {
                host.note_once(format!(
                    "the semihosting operation {operation:#x} is not supported, and fails"
                ));
                Err(Errno::NO_CALL.into())
            }
        }
    }

    fn open(&mut self, kernel: &mut Kernel, name: u64, mode: u64, length: u64) -> Outcome<u64> {
        let (host, descriptors) = (&mut *kernel.host, &mut kernel.process.descriptors);
        let first = *b"rwa".get(mode as usize / 4).ok_or(Errno::INVALID)?;
        let letters = [first, if mode & 2 != 0 { b'+' } else { b'b' }];
        let descriptor = match &kernel.cpu.memory.read_vec(name, length)?[..] {
            b":semihosting-features" => {
                self.features_position = 0;
                return Ok(FEATURES_HANDLE);
            }
            b":tt" => descriptors.duplicate(host, mode as u32 / 4, descriptors.unused(3)?),
            path => descriptors.open(host, path, OpenMode::from_letters(&letters).ok_or(Errno::INVALID)?),
        };
        descriptor.map(u64::from)
    }

    fn features(&mut self, kernel: &mut Kernel, operation: u32, b: u64, c: u64) -> Outcome<u64> {
        match operation {
            0x06 => {
                let rest = &FEATURES[self.features_position..];
                let bytes = &rest[..rest.len().min(c as usize)];
                kernel.cpu.memory.write(b, bytes)?;
                self.features_position += bytes.len();
                return Ok(c - bytes.len() as u64);
            }
            0x0a => self.features_position = FEATURES.len().min(b as usize),
            0x0c => return Ok(FEATURES.len() as u64),
            _ => {}
        }
        Ok(0)
    }
}

fn exit(reason: u64, status: u64) -> Failure {
    Failure::Stop(Stop::Exited(if reason == APPLICATION_EXIT { (status as u8).into() } else { 1 }))
}
