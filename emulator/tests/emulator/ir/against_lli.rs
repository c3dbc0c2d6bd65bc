//! Random instructions on random values, each result compared with that of LLVM's compiler for the host.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;

use super::{A64, ARM, Source, output};
use crate::support::succeed;

const WIDTHS: [u32; 13] = [1, 7, 8, 16, 24, 32, 32, 33, 64, 64, 65, 128, 128];
const FLOATS: [(&str, u32); 4] = [("float", 32), ("double", 64), ("double", 64), ("fp128", 128)];

/// A number, or a vector of them.
#[derive(Clone, Copy)]
struct Shape {
    float: Option<&'static str>,
    bits: u32,
    lanes: Option<u32>,
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let element = self.float.map_or(format!("i{}", self.bits), String::from);
        self.lanes.map_or(Ok(()), |lanes| write!(f, "<{lanes} x "))?;
        write!(f, "{element}{}", if self.lanes.is_some() { ">" } else { "" })
    }
}

impl Shape {
    fn int(self, bits: u32) -> Shape {
        Shape { float: None, bits, ..self }
    }

    fn lane(self) -> Shape {
        Shape { lanes: None, ..self }
    }

    fn splat(self, value: impl std::fmt::Display) -> String {
        if self.lanes.is_some() { format!("splat ({} {value})", self.lane()) } else { value.to_string() }
    }
}

struct Generator {
    rng: Rng,
    body: String,
    /// The instruction behind each line that the program prints.
    printed: Vec<String>,
}

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.body.len());
        writeln!(self.body, "  {name} = {instruction}").unwrap();
        name
    }

    fn lane_bits(&mut self, shape: Shape) -> u128 {
        let (top, small) = (1u128 << (shape.bits - 1), f64::from(self.rng.i32(-2000..2000)) / 8.0);
        let bits = match (self.rng.u8(..8), shape.float) {
            (0, _) => self.pick(&[0, 1, 2, top, top - 1, u128::MAX]),
            (1..=4, Some("float")) => (small as f32).to_bits().into(),
            (1..=4, Some("double")) => small.to_bits().into(),
            (1..=5, Some("fp128")) => {
                self.rng.u128(..) & !(0x7fff << 112) | self.rng.u128(0x3ff0..0x4090) << 112
            }
            (1, None) => self.rng.i128(-40..40) as u128,
            _ => self.rng.u128(..) >> self.pick(&[0, 0, 70]),
        };
        bits & (u128::MAX >> (128 - shape.bits))
    }

    /// A value that the compiler cannot see through. A floating-point one is never a signalling NaN.
    fn value(&mut self, shape: Shape) -> String {
        let int = shape.int(shape.bits);
        let quiet = shape.float.map(|_| [22, 51, 111][shape.bits as usize / 64]);
        let lanes: Vec<_> = (0..shape.lanes.unwrap_or(1)).map(|_| self.lane_bits(shape)).collect();
        let lanes = lanes.into_iter().map(|bits| match quiet {
            Some(quiet)
                if (!bits << (129 - shape.bits)) >> (130 - shape.bits + quiet) == 0
                    && bits << (127 - quiet) != 0 =>
            {
                bits | 1 << quiet
            }
            _ => bits,
        });
        let lanes: Vec<_> = lanes.map(|bits| format!("{} {bits}", int.lane())).collect();
        let constant =
            if shape.lanes.is_some() { format!("{int} <{}>", lanes.join(", ")) } else { lanes.concat() };
        writeln!(self.body, "  store volatile {constant}, ptr @room").unwrap();
        let loaded = self.emit(format!("load volatile {int}, ptr @room"));
        self.emit(format!("bitcast {int} {loaded} to {shape}"))
    }

    fn print(&mut self, shape: Shape, instruction: String) {
        let mut value = self.emit(instruction.clone());
        if shape.float.is_some() {
            // Which NaN results is the processor's choice.
            let (is_nan, int) =
                (self.emit(format!("fcmp uno {shape} {value}, {value}")), shape.int(shape.bits));
            let bits = self.emit(format!("bitcast {shape} {value} to {int}"));
            value =
                self.emit(format!("select {} {is_nan}, {int} {}, {int} {bits}", shape.int(1), int.splat(-1)));
        }
        for lane in 0..shape.lanes.unwrap_or(1) {
            let int = shape.int(shape.bits);
            let one = shape
                .lanes
                .map_or(value.clone(), |_| self.emit(format!("extractelement {int} {value}, i32 {lane}")));
            let wide = self.emit(format!("zext {} {one} to i256", int.lane()));
            writeln!(self.body, "  call void @print(i256 {wide})").unwrap();
            self.printed.push(instruction.clone());
        }
    }

    fn integer(&mut self, t: Shape) {
        let (a, b, c, flags) = (self.value(t), self.value(t), self.value(t), t.int(1));
        let other = t.int(self.pick(&WIDTHS));
        let (shape, instruction) = match self.rng.u8(..13) {
            0 | 1 => (t, format!("{} {t} {a}, {b}", self.word("add sub mul and or xor"))),
            2 => {
                let fixed = self.rng.u32(..t.bits);
                let amount = match self.rng.bool() || t.bits == 1 {
                    true => t.splat(fixed),
                    false => self.emit(format!("urem {t} {b}, {}", t.splat(t.bits))),
                };
                (t, format!("{} {t} {a}, {amount}", self.word("shl lshr ashr")))
            }
            3 if t.bits > 1 => {
                let even = self.emit(format!("and {t} {b}, {}", t.splat(-2)));
                let divisor = self.emit(format!("or {t} {even}, {}", t.splat(2)));
                (t, format!("{} {t} {a}, {divisor}", self.word("udiv sdiv urem srem")))
            }
            4 => (
                flags,
                format!(
                    "icmp {} {t} {a}, {}",
                    self.word("eq ne slt sle sgt sge ult ule ugt uge"),
                    self.pick(&[&a, &b, &b])
                ),
            ),
            5 if other.bits != t.bits => (
                other,
                format!(
                    "{} {t} {a} to {other}",
                    if other.bits < t.bits { "trunc" } else { self.word("zext sext") }
                ),
            ),
            6 => (
                t,
                format!(
                    "call {t} @llvm.{}({t} {a}, {t} {b})",
                    self.word("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat")
                ),
            ),
            7 => (t, format!("call {t} @llvm.{}({t} {a}, i1 false)", self.word("abs ctlz cttz"))),
            8 => (
                t,
                format!(
                    "call {t} @llvm.{}({t} {a})",
                    if t.bits.is_multiple_of(16) { self.word("bswap bitreverse ctpop") } else { "ctpop" }
                ),
            ),
            9 => (t, format!("call {t} @llvm.{}({t} {a}, {t} {b}, {t} {c})", self.word("fshl fshr"))),
            10 => {
                let name = self.word("sadd uadd ssub usub smul umul");
                let pair = self
                    .emit(format!("call {{ {t}, {flags} }} @llvm.{name}.with.overflow({t} {a}, {t} {b})"));
                self.print(t, format!("extractvalue {{ {t}, {flags} }} {pair}, 0 ; {name}"));
                (flags, format!("extractvalue {{ {t}, {flags} }} {pair}, 1 ; {name}"))
            }
            11 => {
                let (name, bits) = self.pick(&FLOATS);
                let to = Shape { float: Some(name), bits, ..t };
                (to, format!("{} {t} {a} to {to}", self.word("sitofp uitofp")))
            }
            _ => (t.int(8), format!("call {} @llvm.{}({t} {a}, {t} {b})", t.int(8), self.word("scmp ucmp"))),
        };
        self.print(shape, instruction);
    }

    fn float(&mut self, t: Shape) {
        let (a, b) = (self.value(t), self.value(t));
        let (int, (name, bits)) = (t.int(self.pick(&WIDTHS)), self.pick(&FLOATS));
        let other = Shape { float: Some(name), bits, ..t };
        let (shape, instruction) = match self.rng.u8(..8) {
            0 => (
                t.int(1),
                format!(
                    "fcmp {} {t} {a}, {b}",
                    self.word("oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge")
                ),
            ),
            1 => (int, format!("call {int} @llvm.{}.sat({t} {a})", self.word("fptosi fptoui"))),
            2 if bits != t.bits => {
                (other, format!("{} {t} {a} to {other}", if bits < t.bits { "fptrunc" } else { "fpext" }))
            }
            3 => {
                (t, format!("call {t} @llvm.{}({t} {a})", self.word("sqrt fabs floor ceil trunc round rint")))
            }
            4 if t.bits < 128 => {
                (t, format!("call {t} @llvm.{}({t} {a}, {t} {b})", self.word("copysign minimum maximum")))
            }
            5 => (t, format!("call {t} @llvm.fma({t} {a}, {t} {b}, {t} {a})")),
            6 => (
                t.int(1),
                format!("call {} @llvm.is.fpclass({t} {a}, i32 {})", t.int(1), self.rng.u32(..1024)),
            ),
            _ => (t, format!("{} {t} {a}, {b}", self.word("fadd fsub fmul fdiv frem"))),
        };
        self.print(shape, instruction);
    }

    fn vector(&mut self, t: Shape, lanes: u32) {
        let (a, b, mask, flags) = (self.value(t), self.value(t), self.value(t.int(1)), t.int(1));
        let raw = self.value(t.lane().int(32));
        let (position, lane) = (self.emit(format!("urem i32 {raw}, {lanes}")), t.lane());
        let (shape, instruction) = match self.rng.u8(..8) {
            0 => {
                let picks: Vec<_> = (0..3).map(|_| format!("i32 {}", self.rng.u32(..2 * lanes))).collect();
                (
                    Shape { lanes: Some(3), ..t },
                    format!("shufflevector {t} {a}, {t} {b}, <3 x i32> <{}>", picks.join(", ")),
                )
            }
            1 => (lane, format!("extractelement {t} {a}, i32 {position}")),
            2 => (t, format!("insertelement {t} {a}, {lane} {}, i32 {position}", self.value(lane))),
            3 => (
                lane,
                format!(
                    "call {lane} @llvm.vector.reduce.{}({t} {a})",
                    self.word("add mul and or xor smax smin umax umin")
                ),
            ),
            4 if t.bits * lanes <= 128 => {
                (lane.int(t.bits * lanes), format!("bitcast {t} {a} to i{}", t.bits * lanes))
            }
            5 if [8, 16, 32, 64].contains(&t.bits) => {
                writeln!(self.body, "  store {t} {b}, ptr @room").unwrap();
                writeln!(
                    self.body,
                    "  call void @llvm.masked.compressstore({t} {a}, ptr @room, {flags} {mask})"
                )
                .unwrap();
                (t, format!("call {t} @llvm.masked.load(ptr @room, {flags} {}, {t} {a})", self.value(flags)))
            }
            6 => (t, format!("call {t} @llvm.vector.reverse({t} {a})")),
            _ => (t, format!("select {flags} {mask}, {t} {a}, {t} {b}")),
        };
        self.print(shape, instruction);
    }

    fn atomic(&mut self, t: Shape) {
        let (a, b) = (self.value(t), self.value(t));
        let operation = self
            .word("xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat");
        self.print(t, format!("atomicrmw {operation} ptr @room, {t} {a} seq_cst"));
        let expected = self.pick(&[&a, &b]);
        let pair = self.emit(format!("cmpxchg ptr @room, {t} {expected}, {t} 5 seq_cst seq_cst"));
        self.print(t.int(1), format!("extractvalue {{ {t}, i1 }} {pair}, 1"));
        self.print(t, format!("load {t}, ptr @room ; {operation}"));
    }
}

fn program(seed: u64) -> (String, Vec<String>) {
    let mut generator = Generator { rng: Rng::with_seed(seed), body: String::new(), printed: Vec::new() };
    for _ in 0..60 {
        let lanes = generator.pick(&[None, None, None, Some(2), Some(3), Some(8)]);
        let (int, (name, bits)) =
            (Shape { float: None, bits: generator.pick(&WIDTHS), lanes }, generator.pick(&FLOATS));
        match (generator.rng.u8(..10), lanes) {
            (0..=2, _) => generator.float(Shape { float: Some(name), bits, lanes }),
            (3..=5, Some(lanes)) => generator.vector(int, lanes),
            (3, None) if [8, 16, 32, 64].contains(&int.bits) => generator.atomic(int),
            _ => generator.integer(int),
        }
    }
    let text = format!(
        r#"@room = global [256 x i8] zeroinitializer, align 256
@format = constant [16 x i8] c"%016llx%016llx\0A\00"
declare i32 @printf(ptr, ...)
define void @print(i256 %value) {{
  %rest = lshr i256 %value, 64
  %high = trunc i256 %rest to i64
  %low = trunc i256 %value to i64
  call i32 (ptr, ...) @printf(ptr @format, i64 %high, i64 %low)
  ret void
}}
define i32 @main() {{
{}  ret i32 0
}}
"#,
        generator.body
    );
    (text, generator.printed)
}

#[test]
#[ignore = "needs lli-22"]
fn random_instructions_give_what_lli_gives() {
    let folder = tempfile::tempdir().unwrap();
    let seeds = std::env::var("ADDEND_SEEDS").map_or(8, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let ((text, printed), path) = (program(seed), folder.path().join("random.ll"));
        std::fs::write(&path, &text).unwrap();
        let expected = String::from_utf8(succeed(Command::new("lli-22").arg("-O0").arg(&path))).unwrap();
        let found = output(if seed % 4 == 3 { ARM[0] } else { A64 }, &[Source::Ir(&text)]);
        assert_eq!((found.lines().count(), expected.lines().count()), (printed.len(), printed.len()));
        for ((found, expected), instruction) in found.lines().zip(expected.lines()).zip(printed) {
            let end = text.find(&instruction).unwrap();
            assert_eq!(found, expected, "seed {seed}:\n{}{instruction}", &text[end.saturating_sub(900)..end]);
        }
    }
}
