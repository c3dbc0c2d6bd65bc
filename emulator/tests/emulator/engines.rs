//! The compiler against the interpreter, on random programs that between them have every row of the tables.
//!
//! `SEED` and `SAMPLES` in the environment vary the run.

use addend_emulator::{Checks, Config, Engine, Fault, Machine, Processor, Stop};
use addend_isa::lift::{Context, Flow, lift};
use addend_isa::{Disassembler, Mode, Pattern};
use fastrand::Rng;

use crate::random::{encoding, lane, lanes, setting};
use crate::support::{A64, Source, image, load, segment};

const CODE: u64 = 0x1000_0000;
const DATA: u64 = 0x2000_0000;
const DATA_SIZE: usize = 0x3000;
/// Each program has this much room, which ends in undefined instructions.
const ROOM: usize = 256;
const LENGTH: usize = 24;

struct Writer {
    mode: Mode,
    processor: Processor,
    rng: Rng,
    /// The rows that most programs are made of.
    common: Vec<Pattern>,
    code: Vec<u8>,
    listings: Vec<String>,
    context: Context,
}

impl Writer {
    fn new(mode: Mode, processor: Processor) -> Writer {
        let (isa, context, mut rng) = (mode.isa(), Context::of(mode), Rng::with_seed(setting("SEED", 1)));
        let is_common = |pattern: &Pattern| {
            let stems = "add sub cmp cmn and tst mov lsl adc sbc ldr str ldp stp ldm stm csel ccmp b bl cb cbz tbz it fcmp fadd";
            let mut samples = (0..8).map(|_| encoding(&mut rng, mode, *pattern).to_le_bytes());
            samples.any(|bytes| {
                let instruction = isa.decode(&bytes, &context.request(CODE));
                instruction
                    .is_some_and(|instruction| stems.split(' ').any(|stem| stem == instruction.mnemonic()))
            })
        };
        let common = isa.patterns().filter(is_common).collect();
        Writer { mode, processor, rng, common, code: Vec::new(), listings: Vec::new(), context }
    }

    /// Adds an instruction of a row, if one can be found that runs and branches nowhere but into its program.
    fn add(&mut self, pattern: Pattern) -> Option<()> {
        let (isa, address) = (self.mode.isa(), CODE + self.code.len() as u64);
        let start = address - address % ROOM as u64;
        for _ in 0..40 {
            // Few registers, so that one instruction often reads what another wrote.
            let few = if self.rng.bool() { !0x0018_0318 | (pattern.mask as u32) } else { u32::MAX };
            let bytes = (encoding(&mut self.rng, self.mode, pattern)
                & if self.mode == Mode::A64 { few } else { !0 })
            .to_le_bytes();
            let request = self.context.request(address);
            if isa.decode(&bytes, &request).is_none_or(|instruction| instruction.row != pattern.row) {
                continue;
            }
            let lifted = lift(self.processor, &bytes, address, self.context).ok()?;
            match lifted.effects(address).flow {
                Flow::Next => {}
                Flow::Jump(Some(target)) | Flow::Call(Some(target))
                    if target.wrapping_sub(start) < 3 * LENGTH as u64 => {}
                Flow::Jump(None) | Flow::Call(None) | Flow::Return if self.rng.u8(..40) == 0 => {}
                _ => continue,
            }
            let text = Disassembler::new(isa).disassemble(&bytes, &request)?.text;
            self.listings.last_mut()?.push_str(&format!("{address:x}: {text}\n"));
            self.code.extend(&bytes[..lifted.size.into()]);
            self.context = lifted.next_context;
            return Some(());
        }
        None
    }

    fn write_programs(&mut self) {
        let mut rows: Vec<Pattern> =
            (0..setting("SAMPLES", 1)).flat_map(|_| self.mode.isa().patterns()).collect();
        self.rng.shuffle(&mut rows);
        while !rows.is_empty() {
            self.listings.push(String::new());
            self.context = Context::of(self.mode);
            let (mut length, share) = (0, self.rng.u8(2..8));
            for _ in 0..3 * LENGTH {
                if length == LENGTH {
                    break;
                }
                let common = self.common[self.rng.usize(..self.common.len())];
                let pattern = if self.rng.u8(..8) < share { rows.pop().unwrap_or(common) } else { common };
                length += usize::from(self.add(pattern).is_some());
            }
            let undefined: &[u8] = if self.mode == Mode::A64 { &[0] } else { &[0xfe, 0xde, 0xfe, 0xe7] };
            let count = ROOM - self.code.len() % ROOM;
            self.code.extend(undefined.iter().cycle().take(count));
        }
    }
}

/// Gives both machines the same registers. Many point into the data, some of those near the edge of a page.
fn randomize(machines: &mut [Machine; 2], rng: &mut Rng, start: u64, thumb: bool) {
    let (processor, bits) = (machines[0].processor(), [8, 16, 32, 32, 32, 64, 64, 64][rng.usize(..8)]);
    for register in processor.registers() {
        let value = match (register.name.as_str(), register.name.as_bytes()[0]) {
            ("pc", _) => start.into(),
            ("sp", _) => (DATA + 0x1000 + rng.u64(..8) * 16 + u64::from(rng.u8(..16) == 0) * 8).into(),
            ("cpsr", _) => rng.u128(..) & 0xf80f_0000 | u128::from(thumb) << 5,
            ("fpcr" | "fpsr" | "fpscr", _) if rng.u8(..4) != 0 => 0x10,
            (_, b'x' | b'r') if rng.bool() => (DATA + 0xf80 + (rng.u64(..64) << rng.u32(..5))).into(),
            (_, b'x' | b'r') => lane(rng, processor.bits().into()).into(),
            _ => u128::from(lanes(rng, bits)) << 64 | u128::from(lanes(rng, bits)),
        };
        machines.iter_mut().for_each(|machine| machine.set_register(&register, value));
    }
}

fn data(machine: &Machine) -> Vec<u8> {
    let mut bytes = vec![0; DATA_SIZE];
    machine.read_memory(DATA, &mut bytes).unwrap();
    bytes
}

/// The processor's own slots. The others hold what instructions need only while they run.
pub fn state(machine: &Machine) -> Vec<(usize, u64)> {
    (0..121).chain(124..128).map(|slot| (slot, machine.slots()[slot])).collect()
}

/// Where a stop leaves values that may be out of date, the interpreter's are copied in.
fn copy_registers([from, to]: &mut [Machine; 2]) {
    from.processor()
        .registers()
        .iter()
        .for_each(|register| to.set_register(register, from.register(register)));
}

fn compare(mode: Mode, triple: &str, drops_dead_values: bool) {
    let mut writer = Writer::new(mode, Processor::of(&triple.parse().unwrap()));
    writer.write_programs();
    let Writer { mut rng, code, listings, processor, .. } = writer;
    let contents = (0..DATA_SIZE / 8).flat_map(|_| lanes(&mut rng, 32).to_le_bytes()).collect();
    let image = image(triple, CODE, vec![segment(CODE, code, true), segment(DATA, contents, false)]);
    let mut machines = [Engine::Interpreter, Engine::Compiler].map(|engine| {
        Machine::new(&image, Config { engine, drops_dead_values, ..Config::default() }).unwrap()
    });
    let pc = processor.register("pc").unwrap();
    for (start, listing) in (CODE..).step_by(ROOM).zip(&listings) {
        for _ in 0..6 {
            randomize(&mut machines, &mut rng, start, mode == Mode::T32);
            for _ in 0..LENGTH {
                let (from, limit) = (machines[0].pc(), rng.u64(500..600));
                let stops = machines.each_mut().map(|machine| machine.run(limit));
                // Nothing is known of the undefined instruction at a program's end, so there all values count.
                if drops_dead_values && stops[0] != Stop::Fault(Fault::Undefined) {
                    assert_eq!(machines[0].pc(), machines[1].pc(), "from {from:x}\n{listing}");
                    copy_registers(&mut machines);
                }
                let [expected, found] = machines.each_ref().map(state);
                let differing: Vec<_> = expected.iter().zip(&found).filter(|(a, b)| a != b).collect();
                assert!(
                    differing.is_empty(),
                    "from {from:x} to {:x}: {differing:x?}\n{listing}",
                    machines[0].pc()
                );
                let [expected, found] = [0, 1].map(|index| {
                    (
                        &stops[index],
                        machines[index].time(),
                        machines[index].frames().last(),
                        machines[index].depth(),
                    )
                });
                assert_eq!(expected, found, "from {from:x}\n{listing}");
                assert!(data(&machines[0]) == data(&machines[1]), "memory differs, from {from:x}\n{listing}");
                // Goes on after an instruction that faults.
                let next =
                    machines[0].next_instruction().map(|lifted| machines[0].pc() + u64::from(lifted.size));
                match (&stops[0], next) {
                    (Stop::Fault(_), Ok(next)) if next.wrapping_sub(start) < 4 * LENGTH as u64 => {
                        machines.iter_mut().for_each(|machine| machine.set_register(&pc, next.into()));
                    }
                    _ => break,
                }
            }
        }
    }
    assert!(machines[0].time() > (listings.len() * LENGTH) as u64, "too little ran");
}

#[test]
fn a64_runs_alike() {
    compare(Mode::A64, "aarch64-linux-gnu", false);
}

#[test]
fn a32_runs_alike() {
    compare(Mode::A32, "armv7-linux-gnueabihf", false);
}

#[test]
fn t32_runs_alike() {
    compare(Mode::T32, "armv7-linux-gnueabihf", false);
}

#[test]
fn dropping_dead_values_changes_no_other() {
    compare(Mode::A64, "aarch64-linux-gnu", true);
    compare(Mode::T32, "armv7-linux-gnueabihf", true);
}

#[test]
fn recursion_deeper_than_the_host_allows_keeps_its_frames() {
    let text = ".global main
        main: mov x0, #100000 >> 4
        lsl x0, x0, #4
        down: str x30, [sp, #-16]!
        cbz x0, 1f
        sub x0, x0, #1
        bl down
        add x0, x0, #3
        1: ldr x30, [sp], #16
        ret";
    let [interpreted, compiled] = [Engine::Interpreter, Engine::Compiler].map(|engine| {
        let mut machine = load(A64, &[Source::Assembly(text)], Config { engine, ..Config::default() });
        let moments = [(); 7].map(|()| (machine.run(100_000), state(&machine), machine.frames().to_vec()));
        (moments, machine.run(1000))
    });
    assert_eq!(compiled.1, Stop::Exited(300_000 % 256));
    assert!(interpreted == compiled);
}

#[test]
fn suspect_returns_and_stepping_out_stop_alike() {
    let text = ".global main
        main: mov x20, #40
        1: bl outer
        subs x20, x20, #1
        b.ne 1b
        brk #1
        outer: str x30, [sp, #-16]!
        bl inner
        nop
        ldr x30, [sp], #16
        ret
        inner: tst x20, #7
        cinc x19, x19, eq
        cmp x20, #13
        b.ne 2f
        add x30, x30, #4
        2: ret";
    let [interpreted, compiled] = [Engine::Interpreter, Engine::Compiler].map(|engine| {
        let checks = Checks { callee_saved: true, return_address: true, ..Checks::default() };
        let config = Config { engine, checks, history_limit: Some(1 << 24), ..Config::default() };
        let mut machine = load(A64, &[Source::Assembly(text)], config);
        let stop =
            |turn: usize| (machine.run_out(10_000, turn % 4), state(&machine), machine.frames().to_vec());
        (0..40).map(stop).collect::<Vec<_>>()
    });
    let count = |is_wanted: fn(&Stop) -> bool| compiled.iter().filter(|(stop, ..)| is_wanted(stop)).count();
    assert_eq!(count(|stop| matches!(stop, Stop::Suspect(_))), 11);
    assert_ne!(count(|stop| *stop == Stop::Returned), 0);
    assert_eq!(interpreted, compiled);
}
