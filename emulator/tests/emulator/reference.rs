//! Every row of the instruction tables, with random operands and edge values, against qemu-user.
//!
//! `SEED` and `SAMPLES` in the environment vary the run, and `FORM` keeps it to forms with that in their name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::process::Command;

use addend_emulator::{Access, Checks, Config, Fault, Machine, Processor, Register, Stop, Watch};
use addend_isa::lift::{Context, Flow, lift, slots};
use addend_isa::uop::EightBitOp;
use addend_isa::{Disassembler, Encoder, Instruction, Mode, NoSymbols, Request};
use fastrand::Rng;

use crate::random::{encoding, lane, lanes, setting};
use crate::support::{image, segment, succeed};

const INSTRUCTION: u64 = 0x1000_0800;
const WINDOW: u64 = 0x2000_0800;
const ILLEGAL_INSTRUCTION: u64 = 4;
const BUS_ERROR: u64 = 7;
/// The forms of 32-bit Arm that need coprocessors or processor modes.
const PRIVILEGED: &str = "coprocessor debug_state exception read_banked write_banked set_state";

/// How the names begin of the forms of 32-bit Arm that give `pc` a meaning as an operand.
const WITH_PC: &str = "add_subtract address branch data_ float_load high_register load_ preload table_branch";

/// As `state` in stepper.c: these seven, then the general registers, the vector ones and 512 bytes of memory.
type State = [u64; 7 + 32 + 64 + 64];
const SIGNAL: usize = 1;
const PC: usize = 2;
const FLAGS: usize = 3;
const GENERAL: usize = 7;
const VECTOR: usize = GENERAL + 32;
const MEMORY: usize = VECTOR + 64;

struct Case {
    form: &'static str,
    text: String,
    before: State,
    after: State,
}

struct Bench {
    mode: Mode,
    machine: Machine,
    /// Each with its place in a state.
    registers: Vec<(usize, Register)>,
    rng: Rng,
}

fn machine(mode: Mode) -> Machine {
    let (triple, filler) =
        if mode == Mode::A64 { ("aarch64-linux-gnu", 0) } else { ("armv7-linux-gnueabihf", 0xe7fe_defe_u32) };
    let code = segment(INSTRUCTION - 0x800, filler.to_le_bytes().repeat(1024), true);
    let image = image(triple, INSTRUCTION, vec![code, segment(WINDOW - 0x800, vec![0; 4096], false)]);
    let mut machine =
        Machine::new(&image, Config { checks: Checks::default(), ..Config::default() }).unwrap();
    // The reference has no stack there.
    machine.set_watches(&[Watch::Memory { range: 0x3000_0000..u64::MAX, reads: true, writes: true }]);
    machine
}

impl Bench {
    fn new(mode: Mode) -> Bench {
        let machine = machine(mode);
        let numbered = |first: usize, stride: usize, prefix: char, count: usize| {
            (0..count).map(move |number| (first + number * stride, format!("{prefix}{number}")))
        };
        let named = |names: &[(usize, &str)]| {
            names.iter().map(|(place, name)| (*place, name.to_string())).collect::<Vec<_>>()
        };
        let names: Vec<(usize, String)> = if mode == Mode::A64 {
            let special = named(&[
                (PC, "pc"),
                (FLAGS, "nzcv"),
                (4, "fpcr"),
                (5, "fpsr"),
                (6, "fpmr"),
                (GENERAL + 31, "sp"),
            ]);
            numbered(GENERAL, 1, 'x', 31).chain(numbered(VECTOR, 2, 'v', 32)).chain(special).collect()
        } else {
            let special = named(&[(PC, "pc"), (FLAGS, "cpsr"), (5, "fpscr")]);
            numbered(GENERAL, 1, 'r', 15).chain(numbered(VECTOR, 1, 'd', 32)).chain(special).collect()
        };
        let registers =
            names.iter().map(|(place, name)| (*place, machine.processor().register(name).unwrap())).collect();
        Bench { mode, machine, registers, rng: Rng::with_seed(setting("SEED", 1)) }
    }

    fn random_state(&mut self, instruction: u32, context: Context) -> State {
        let (rng, wide) = (&mut self.rng, self.mode == Mode::A64);
        let bits = [8, 16, 16, 32, 32, 32, 64, 64][rng.usize(..8)];
        let mut state: State = std::array::from_fn(|place| match place {
            GENERAL..VECTOR if !wide => lanes(rng, bits.min(32)) >> 32,
            GENERAL..VECTOR if rng.bool() => lane(rng, 64),
            _ => lanes(rng, bits),
        });
        let control = if rng.bool() { rng.u64(..) & 0x07c8_0000 } else { 0 };
        let status = if rng.bool() { 0x10 } else { 0 };
        let if_then = u64::from(context.if_then());
        let execution = u64::from(context.is_thumb()) << 5 | (if_then & 3) << 25 | if_then >> 2 << 10;
        let execution = execution | u64::from(rng.u8(..4) == 0) << 9;
        let flags = rng.u64(..) & if wide { 0xf000_0000 } else { 0xf80f_0000 }
            | if wide { 0 } else { 0x10 | execution };
        let status = if wide { status } else { status | control | rng.u64(..16) << 28 };
        // Reserved formats and large scales are seldom wanted.
        let mode = rng.u64(..) & [EightBitOp::MODES, 0x3f_ff7f_c049, 0x03_0303_c049][rng.usize(..3)];
        let mode = if wide { mode } else { 0 };
        state[..GENERAL].copy_from_slice(&[instruction.into(), 0, INSTRUCTION, flags, control, status, mode]);
        state
    }

    fn step(&mut self, before: &State) -> Result<State, Stop> {
        // The reference loses its exclusive mark at each signal.
        if self.machine.slots()[usize::from(slots::EXCLUSIVE.0)] != 0 {
            self.machine = machine(self.mode);
        }
        let machine = &mut self.machine;
        for (place, register) in &self.registers {
            machine.set_register(register, u128::from(before[place + 1]) << 64 | u128::from(before[*place]));
        }
        let mut memory: Vec<u8> = before[MEMORY..].iter().flat_map(|word| word.to_le_bytes()).collect();
        machine.write_memory(WINDOW, &memory).unwrap();
        machine.write_memory(INSTRUCTION, &before[0].to_le_bytes()[..4]).unwrap();
        match machine.step() {
            Stop::Limit => {}
            stop => return Err(stop),
        }
        let mut after = *before;
        for (place, register) in &self.registers {
            let value = machine.register(register);
            (0..register.bits.div_ceil(64))
                .for_each(|half| after[place + half as usize] = (value >> (64 * half)) as u64);
        }
        machine.read_memory(WINDOW, &mut memory).unwrap();
        after[MEMORY..]
            .iter_mut()
            .zip(memory.as_chunks().0)
            .for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
        Ok(after)
    }

    /// Moves one of the registers that the instruction reads until its access falls in the window.
    fn aim(&mut self, mut before: State, reads: &[usize]) -> Option<(State, State)> {
        let word = u64::MAX >> (64 - self.machine.processor().bits());
        let address = match self.step(&before) {
            Ok(after) => return Some((before, after)),
            Err(Stop::Fault(
                Fault::Unmapped { access: Access::Read | Access::Write, address }
                | Fault::Misaligned { address, .. },
            )) => address,
            Err(_) => return None,
        };
        let original = before;
        for offset in [self.rng.u64(64..128), 64] {
            for &place in reads {
                before = original;
                before[place] = before[place].wrapping_add((WINDOW + offset).wrapping_sub(address)) & word;
                if let Ok(after) = self.step(&before) {
                    return Some((before, after));
                }
            }
        }
        None
    }

    fn cases(&mut self, unsupported: &mut BTreeSet<String>) -> Vec<Case> {
        let (isa, processor) = (self.mode.isa(), self.machine.processor());
        let (mut disassembler, mut encoder) = (Disassembler::new(isa), Encoder::new(isa));
        let (samples, only) = (setting("SAMPLES", 6), std::env::var("FORM").unwrap_or_default());
        let mut cases = Vec::new();
        for pattern in isa.patterns() {
            let (mut wanted, mut untried, mut refused, mut runs) = (samples, None, Vec::new(), false);
            for _ in 0..samples * 20 {
                let stored = encoding(&mut self.rng, self.mode, pattern);
                let in_block = self.mode == Mode::T32 && self.rng.u8(..4) == 0;
                let context = Context::of(self.mode).with_if_then(if in_block {
                    self.rng.u8(..14) << 4 | 8
                } else {
                    0
                });
                let (bytes, request) = (stored.to_le_bytes(), context.request(INSTRUCTION));
                let Some(instruction) = isa.decode(&bytes, &request).filter(|found| found.row == pattern.row)
                else {
                    continue;
                };
                let lifted = lift(processor, &bytes, INSTRUCTION, context);
                let text = disassembler.disassemble(&bytes, &request).unwrap().text;
                let Ok(effects) = lifted.map(|lifted| lifted.effects(INSTRUCTION)) else {
                    refused.push(instruction);
                    continue;
                };
                runs = true;
                if !instruction.form().contains(&only)
                    || wanted == 0
                    || !is_comparable(processor, &instruction, &text)
                {
                    break;
                }
                let request = Request { min_size: pattern.size, ..request };
                if encoder.encode(text.as_bytes(), &request, &mut NoSymbols).is_err()
                    || matches!(effects.flow, Flow::SystemCall | Flow::Stop)
                    || self.mode != Mode::A64 && is_unpredictable(&instruction, &text)
                {
                    continue;
                }
                let reads: Vec<usize> = effects
                    .reads
                    .iter()
                    .filter(|slot| slot.0 < 32)
                    .map(|slot| GENERAL + usize::from(slot.0))
                    .collect();
                untried = (wanted == samples).then(|| text.clone());
                let state = self.random_state(stored, context);
                let Some((before, after)) = self.aim(state, &reads) else { continue };
                if after[PC] != INSTRUCTION && self.lands_on_a_signal(&after) {
                    cases.push(Case { form: instruction.form(), text, before, after });
                    (wanted, untried) = (wanted - 1, None);
                }
            }
            // A few may just have operands that are unpredictable.
            unsupported.extend(
                refused.get(4).filter(|_| !runs).map(|row| format!("{} {}", row.form(), row.mnemonic())),
            );
            untried.inspect(|text| println!("never ran: {text}"));
        }
        cases
    }

    /// Whether a branch went where the reference has neither code of its own nor half an instruction.
    fn lands_on_a_signal(&self, after: &State) -> bool {
        let (pc, thumb) = (after[PC], after[FLAGS] & 0x20 != 0);
        let is_near = pc >> 12 == INSTRUCTION >> 12;
        let is_next = (INSTRUCTION..=INSTRUCTION + 4).contains(&pc)
            && (pc == INSTRUCTION + 4 || after[0] >> 16 == 0xdefe);
        let is_free = (0x0100_0000..0x3000_0000).contains(&pc)
            || self.mode == Mode::A64 && pc >> 40 != 0 && pc >> 55 == 0;
        is_next || (is_free && (pc % 4 == 0 || thumb && !is_near))
    }
}

/// What does not assemble is unpredictable, and so are these, which assemblers let pass.
fn is_unpredictable(instruction: &Instruction, text: &str) -> bool {
    let operands: Vec<&str> =
        text.split([' ', ',', '[', ']', '-', '!']).filter(|it| !it.is_empty()).skip(1).collect();
    match instruction.mnemonic() {
        "vtrn" | "vzip" | "vuzp" => operands[0] == operands[1],
        "ldrd" => operands.get(3).is_some_and(|offset| operands[..2].contains(offset)),
        _ => {
            operands.contains(&"pc") && !WITH_PC.split(' ').any(|start| instruction.form().starts_with(start))
        }
    }
}

/// Leaves out what depends on the machine and not on the state, the stages of a copy, among which a processor
/// shares the work as it likes, and `it`, which could skip the signal after it.
fn is_comparable(processor: Processor, instruction: &Instruction, text: &str) -> bool {
    let mnemonic = instruction.mnemonic();
    let is_system =
        processor == Processor::AArch64 && matches!(mnemonic, "mrs" | "msr" | "dc" | "ic" | "sys");
    let is_state = ["nzcv", "fpcr", "fpsr", "fpmr"].iter().any(|name| text.to_lowercase().contains(name));
    (!is_system || is_state)
        && instruction.form() != "copy_and_set"
        && !["mrc", "mcr", "mrrc", "mcrr", "it"].contains(&mnemonic)
}

fn run_reference(mode: Mode, cases: &[Case]) -> Vec<State> {
    let (triple, qemu, cpu) = match mode {
        Mode::A64 => ("aarch64-linux-gnu", "qemu-aarch64", "max,sve=off,sme=off,pauth=off"),
        _ => ("arm-linux-gnueabihf", "qemu-arm", "max"),
    };
    let folder = tempfile::tempdir().unwrap();
    let (stepper, states) = (folder.path().join("stepper"), folder.path().join("states"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/emulator/programs/stepper.c");
    succeed(
        Command::new("clang-22")
            .args(["-target", triple, "-O1", "-static", "-fuse-ld=lld", source, "-o"])
            .arg(&stepper),
    );
    fs::write(
        &states,
        cases.iter().flat_map(|case| case.before).flat_map(u64::to_le_bytes).collect::<Vec<u8>>(),
    )
    .unwrap();
    let output =
        succeed(Command::new(qemu).args(["-cpu", cpu]).arg(&stepper).stdin(File::open(&states).unwrap()));
    let words: Vec<u64> = output.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect();
    words.as_chunks().0.to_vec()
}

/// Where qemu 7.2 differs from the manual.
fn mend_reference(case: &Case, theirs: &mut State) {
    // It extends the sign of this one 16-bit result into the rest of the register.
    if let Some((number, _)) = case.text.strip_prefix("fcvtzs h").and_then(|rest| rest.split_once(',')) {
        theirs[VECTOR + 2 * number.parse::<usize>().unwrap()] &= 0xffff;
    }
    // It takes a subnormal number that was flushed for an exact zero.
    if case.text.starts_with("fjcvtzs") && theirs[5] & 0x80 != 0 {
        theirs[FLAGS] = 0;
    }
    if case.text.starts_with("vjcvt") && theirs[5] & 0x80 != 0 {
        theirs[5] &= 0x0fff_ffff;
    }
    // It keeps the length and stride of short vectors, which Armv8 may leave at zero.
    theirs[5] &= !0x0037_0000;
}

/// `lacking` has the starts of the names of the forms with rows that the emulator does not run.
fn compare(mode: Mode, lacking: &str) {
    let (mut bench, mut unsupported) = (Bench::new(mode), BTreeSet::new());
    let cases = bench.cases(&mut unsupported);
    let results = run_reference(mode, &cases);
    assert_eq!(results.len(), cases.len());
    let (mut differences, mut compared) = (BTreeMap::new(), 0);
    for (case, mut theirs) in cases.iter().zip(results) {
        // An extension that the reference lacks.
        if (theirs[SIGNAL], theirs[PC]) == (ILLEGAL_INSTRUCTION, INSTRUCTION) {
            continue;
        }
        // We do not check that these two are aligned.
        if theirs[SIGNAL] == BUS_ERROR
            && mode != Mode::A64
            && ["sp", "pc", "push", "pop"].iter().any(|name| case.text.contains(name))
        {
            continue;
        }
        compared += 1;
        theirs[SIGNAL] = 0;
        mend_reference(case, &mut theirs);
        theirs[FLAGS] &= if mode == Mode::A64 { 0xf000_0000 } else { 0xfe0f_fe20 };
        let name = |place: usize| {
            let register = bench
                .registers
                .iter()
                .filter(|(own, _)| *own <= place && place < MEMORY)
                .max_by_key(|(own, _)| *own);
            register.map_or(format!("memory[{}]", place.saturating_sub(MEMORY) * 8), |(_, register)| {
                register.name.to_string()
            })
        };
        let differing = (0..theirs.len()).filter(|&place| theirs[place] != case.after[place]);
        let shown = differing.map(|at| {
            format!(" {} {:#x} -> {:#x}, not {:#x};", name(at), case.before[at], case.after[at], theirs[at])
        });
        let shown: String = shown.collect();
        if !shown.is_empty() {
            let key = (case.form, case.text.split([' ', '.']).next());
            differences.entry(key).or_insert(format!(
                "{} `{}` (controls {:x?}):{shown}",
                case.form,
                case.text,
                &case.before[4..GENERAL]
            ));
        }
    }
    println!("compared {compared} of {} cases", cases.len());
    assert!(differences.is_empty(), "{}", differences.into_values().collect::<Vec<_>>().join("\n"));
    assert!(compared * 10 > cases.len() * 8, "the reference ran too few");
    unsupported.retain(|row| !lacking.split_whitespace().any(|start| row.starts_with(start)));
    assert!(unsupported.is_empty(), "these do not run: {unsupported:?}");
}

#[test]
#[ignore = "needs clang-22 and qemu-aarch64"]
fn a64_agrees_with_qemu() {
    compare(Mode::A64, "sve sme");
}

#[test]
#[ignore = "needs clang-22 and qemu-arm"]
fn a32_agrees_with_qemu() {
    compare(Mode::A32, PRIVILEGED);
}

#[test]
#[ignore = "needs clang-22 and qemu-arm"]
fn t32_agrees_with_qemu() {
    let m_profile = "mve shift_saturating shift_long loop branch_future authenticate sign_pointer clear_ lazy_float \
        load_store_float_system tail_predicate branch_register_16 secure test_target";
    compare(Mode::T32, &format!("{PRIVILEGED} {m_profile}"));
}
