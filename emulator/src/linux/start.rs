//! What a new process finds: a stack with its arguments, environment and auxiliary vector.

use addend_isa::Os;
use addend_isa::lift::Processor;
use addend_linker_core::Image;

use super::{Mappings, Process, USER_ID};
use crate::cpu::Cpu;
use crate::load::extent;
use crate::memory::{PAGE_SIZE, Permissions, RegionKind, round_up_to_page};
use crate::{Config, Fault};

pub(crate) const STACK_SIZE: u64 = 8 << 20;
/// LLVM IR keeps every value in its frame, so the same recursion takes more room.
const IR_STACK_SIZE: u64 = 128 << 20;
/// Apple's loader calls the entry point as it would `main`, from here, and exits with the result.
pub(crate) const APPLE_LOADER: u64 = 0xefff_ffe0;
const GUARD_SIZE: u64 = 1 << 20;

/// `AT_HWCAP` and `AT_HWCAP2`: the optional instructions that we run. We leave out the bit that invites a
/// program to read ID registers, so a C library picks its plain routines.
fn capabilities(processor: Processor) -> [u64; 2] {
    match processor {
        // fp asimd, aes pmull sha1 sha2 crc32 atomics fphp asimdhp, asimdrdm jscvt fcma lrcpc, sha3 sm3 sm4
        // asimddp sha512, asimdfhm, ilrcpc flagm; flagm2 frint, i8mm bf16.
        Processor::AArch64 => [0x0cbe_f7fb, 0x6180],
        // swp half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32; aes pmull sha1 sha2 crc32.
        _ => [0x000f_b0d7, 0x1f],
    }
}

pub(crate) fn start(cpu: &mut Cpu, image: &Image, config: &Config) -> Result<Process, Fault> {
    let ceiling = if cpu.processor == Processor::AArch64 { 0x7fff_ffff_0000 } else { 0xbf00_0000 };
    let size = if config.modules.is_empty() { STACK_SIZE } else { IR_STACK_SIZE };
    let guard = cpu.memory.map().find_free(GUARD_SIZE + size, ceiling);
    let guard = guard.ok_or(Fault::OutOfMemory { limit: cpu.memory.limit() })?;
    let stack = guard + GUARD_SIZE..guard + GUARD_SIZE + size;
    cpu.memory.set_region(guard..stack.start, Permissions::empty(), RegionKind::Guard);
    cpu.memory.set_region(stack.clone(), Permissions::DATA, RegionKind::Stack);
    // A spare page on top forgives the hand-written program that pops more than it pushed.
    cpu.set_sp(stack.end - PAGE_SIZE);

    let strings = |cpu: &mut Cpu, strings: &[String]| -> Result<Vec<u64>, Fault> {
        strings
            .iter()
            .map(|string| push(cpu, &[string.as_bytes(), b"\0"].concat(), 1))
            .chain([Ok(0)])
            .collect()
    };
    let (arguments, environment) = (strings(cpu, &config.arguments)?, strings(cpu, &config.environment)?);
    let platform = push(cpu, if cpu.processor == Processor::AArch64 { b"aarch64\0" } else { b"v7l\0" }, 1)?;
    // The same "random" bytes each time make a program's stack canary, and so its whole run, repeatable.
    let random = push(cpu, &0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c834_u128.to_le_bytes(), 16)?;
    let [first, second] = capabilities(cpu.processor);
    let headers = image.program_headers.iter();
    let auxiliary = headers
        .flat_map(|headers| [(3, headers.address), (4, headers.entry_size.into()), (5, headers.count.into())])
        .chain([(6, PAGE_SIZE), (9, image.entry), (11, USER_ID), (12, USER_ID), (13, USER_ID), (14, USER_ID)])
        .chain([
            (15, platform),
            (16, first),
            (17, 100),
            (23, 0),
            (25, random),
            (26, second),
            (31, arguments[0]),
            (0, 0),
        ]);
    let words = [&[arguments.len() as u64 - 1], &arguments[..], &environment].concat().into_iter();
    let words = words.chain(auxiliary.flat_map(|(key, value)| [key, value]));
    let table: Vec<u8> =
        words.flat_map(|word| word.to_le_bytes().into_iter().take(cpu.word_size())).collect();
    let bottom = push(cpu, &table, 16)?;
    cpu.enter(image.entry);
    if image.target.os == Os::Apple {
        let count = arguments.len() as u64;
        (0..)
            .zip([count - 1, bottom + 8, bottom + 8 + 8 * count])
            .for_each(|(to, value)| cpu.set_general(to, value));
        cpu.set_link(APPLE_LOADER);
    }

    let end = image.segments.iter().map(|segment| extent(segment).end).max().unwrap_or(0);
    let heap = round_up_to_page(cpu.memory.region(end).map_or(end, |region| region.range.end));
    Ok(Process { mappings: Mappings { heap: heap..heap, ceiling: guard }, ..Process::default() })
}

fn push(cpu: &mut Cpu, bytes: &[u8], alignment: u64) -> Result<u64, Fault> {
    let address = cpu.sp().wrapping_sub(bytes.len() as u64) & !(alignment - 1);
    cpu.set_sp(address);
    cpu.memory.write(address, bytes).map(|()| address)
}
