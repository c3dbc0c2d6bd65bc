//! Which processor the file is for, and which of its two states the next instruction is in.

use addend_isa::{ArmCore, Mode, UnknownFeature};
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::codes;
use crate::directives::target::unknown_feature;
use crate::directives::{Directive, directive, for_each};
use crate::emit::instruction_alignment;
use crate::problem::{Problem, Result};
use crate::sections::Fill;
use crate::text::Cursor;

pub const DIRECTIVES: &[Directive] = &[
    directive(".arm", "", "Assembles what follows as Arm code, whose instructions have 32 bits.", |a, c| {
        a.enter_mode(Mode::A32, c.statement())
    }),
    directive(
        ".thumb .force_thumb",
        "",
        "Assembles what follows as Thumb code, whose instructions have 16 or 32 bits.",
        |a, c| a.enter_mode(Mode::T32, c.statement()),
    ),
    directive(".code", "16|32", "`.code 16` is `.thumb`, and `.code 32` is `.arm`.", |a, c| a.code(c)),
    directive(
        ".syntax",
        "unified|divided",
        "Chooses the unified syntax, or the older one in which Thumb's `add` sets the flags with no `s`.",
        |a, c| {
            a.arm.is_divided = Some(c.choice("a syntax", &[("unified", false), ("divided", true)])?);
            a.arm.unless_divided = None;
            Ok(())
        },
    ),
    directive(".arch", "name[+extension...]", "Allows only the instructions of an architecture.", |a, c| {
        a.change_core(c, ArmCore::set_architecture)
    }),
    directive(".cpu", "name[+extension...]", "Allows only the instructions of a core.", |a, c| {
        a.change_core(c, ArmCore::set_cpu)
    }),
    directive(
        ".fpu",
        "name",
        "Chooses the floating-point and vector unit, such as `fpv4-sp-d16`.",
        |a, c| a.change_core(c, ArmCore::set_fpu),
    ),
    directive(".arch_extension", "[no]name", "Turns an extension on, or off.", |a, c| {
        for_each(c, |c| a.change_core(c, ArmCore::extend))
    }),
];

type Change = fn(&mut ArmCore, &str) -> std::result::Result<(), UnknownFeature>;

impl Assembler<'_> {
    pub fn arm_start(&mut self) -> Result {
        let core = ArmCore::new(self.options)
            .map_err(|unknown| Problem::error(codes::BAD_OPERAND, Loc::default(), unknown.to_string()))?;
        self.environment.features = core.accepted();
        self.arm.core = Some(core);
        // To clang and GCC, `-mthumb` only defines `__thumb__`, and the file then chooses its own state.
        let is_preprocessed = self.options.preprocesses(self.sources.root().id.path());
        if is_preprocessed && !self.options.mode_is_for_assembler && self.environment.mode == Mode::T32 {
            self.environment.mode = self.target.mode();
        }
        self.leave_missing_mode();
        Ok(())
    }

    fn change_core(&mut self, cursor: &mut Cursor, change: Change) -> Result {
        if cursor.at_end() {
            return Err(cursor.expected("a name"));
        }
        let (name, loc) = cursor.spaced_field();
        let outcome = change(self.core(), &name);
        // With all of them on, a wrong name is one error and not one for each instruction.
        let features = if outcome.is_ok() { self.core().accepted() } else { addend_isa::Features::ALL };
        self.leave_missing_mode();
        self.set_features(features, cursor.statement());
        outcome.map_err(|unknown| unknown_feature(unknown, &name, loc))
    }

    fn leave_missing_mode(&mut self) {
        let mode = self.environment.mode;
        if !self.core().has_mode(mode) {
            self.environment.mode = if mode == Mode::T32 { Mode::A32 } else { Mode::T32 };
        }
    }

    fn code(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.token_start();
        let mode = match self.number(cursor)? {
            16 => Mode::T32,
            32 => Mode::A32,
            _ => {
                return Err(Problem::error(
                    codes::BAD_OPERAND,
                    cursor.since(start),
                    "this has to be 16 or 32",
                ));
            }
        };
        if mode == self.environment.mode { Ok(()) } else { self.enter_mode(mode, cursor.statement()) }
    }

    pub(super) fn enter_mode(&mut self, mode: Mode, loc: Loc) -> Result {
        if self.environment.mode != mode {
            if !self.core().has_mode(mode) {
                let only = if mode == Mode::T32 { "Arm" } else { "Thumb" };
                let message = format!("{} runs only {only} code", self.core().name());
                return Err(Problem::error(codes::MISSING_EXTENSION, loc, message));
            }
            self.environment.mode = mode;
            self.record_state(loc);
        }
        let (align, fill) = (instruction_alignment(mode), self.default_padding());
        self.begin_padding(loc);
        self.emit_alignment(align, align, fill, loc)
    }

    /// Padding is byte for byte that of LLVM, which uses the hint only with Thumb-2.
    pub fn arm_nop(&self) -> Fill {
        let has_hint = self.arm.core.as_ref().is_some_and(|core| core.declares("thumb2"));
        let fill = match (self.environment.mode, has_hint) {
            (Mode::T32, true) => Fill::new(0xbf00, 2),
            (Mode::T32, false) => Fill::new(0x46c0, 2),
            (_, true) => Fill::new(0xe320_f000, 4),
            (_, false) => Fill::new(0xe1a0_0000, 4),
        };
        Fill { tail: Some([0, 0, 0xa0]), ..fill }
    }
}
