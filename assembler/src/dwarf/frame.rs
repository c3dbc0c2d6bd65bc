//! The `.cfi_*` directives, which say at each address how to find the caller's registers.

use addend_isa::Arch;
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::codes;
use crate::directives::{Directive, directive, for_each};
use crate::expression::Expr;
use crate::leb128::{push_signed, push_unsigned};
use crate::problem::{Problem, Result};
use crate::sections::Position;
use crate::symbols::Sym;
use crate::text::{Cursor, lowercase, show};

/// Saved registers are at multiples of this from the frame address.
pub const DATA_ALIGNMENT: i64 = -4;
pub const ENCODING_OMITTED: u8 = 0xff;

const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;
const OFFSET_EXTENDED: u8 = 0x05;
const RESTORE_EXTENDED: u8 = 0x06;
const UNDEFINED: u8 = 0x07;
const SAME_VALUE: u8 = 0x08;
const REGISTER: u8 = 0x09;
const REMEMBER_STATE: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
pub const DEF_CFA: u8 = 0x0c;
const DEF_CFA_REGISTER: u8 = 0x0d;
const DEF_CFA_OFFSET: u8 = 0x0e;
const OFFSET_EXTENDED_SIGNED: u8 = 0x11;
const VAL_OFFSET: u8 = 0x14;
const VAL_OFFSET_SIGNED: u8 = 0x15;
const NEGATE_RA_STATE_WITH_PC: u8 = 0x2c;
const NEGATE_RA_STATE: u8 = 0x2d;
const ARGS_SIZE: u8 = 0x2e;

pub const DIRECTIVES: &[Directive] = &[
    directive(".cfi_startproc", "[simple]", "Starts the unwinding rules of a function.", |a, c| {
        a.start_frame(c)
    }),
    directive(".cfi_endproc", "", "Ends the unwinding rules of a function.", |a, c| a.end_frame(c)),
    directive(".cfi_sections", "section, ...", "Chooses `.eh_frame`, `.debug_frame` or both.", |a, c| {
        a.frame_sections(c)
    }),
    directive(
        ".cfi_def_cfa",
        "register, offset",
        "The frame address is a register plus an offset.",
        |a, c| {
            let (register, offset) = a.register_and_offset(c)?;
            a.open_frame(c)?.cfa_offset = offset;
            a.rule(c, DEF_CFA, &[register, offset as u64])
        },
    ),
    directive(
        ".cfi_def_cfa_register",
        "register",
        "The frame address is now found from this register.",
        |a, c| a.register_rules(c, DEF_CFA_REGISTER),
    ),
    directive(
        ".cfi_def_cfa_offset",
        "offset",
        "The frame address is now at this offset from its register.",
        |a, c| a.move_cfa(c, 0),
    ),
    directive(".cfi_adjust_cfa_offset", "change", "Adds to the offset of the frame address.", |a, c| {
        let from = a.open_frame(c)?.cfa_offset;
        a.move_cfa(c, from)
    }),
    directive(
        ".cfi_offset",
        "register, offset",
        "A register is saved at this offset from the frame address.",
        |a, c| a.saved_at(c, 0, OFFSET_EXTENDED, OFFSET_EXTENDED_SIGNED),
    ),
    directive(
        ".cfi_rel_offset",
        "register, offset",
        "A register is saved at this offset from the frame's register.",
        |a, c| {
            let from = a.open_frame(c)?.cfa_offset;
            a.saved_at(c, from, OFFSET_EXTENDED, OFFSET_EXTENDED_SIGNED)
        },
    ),
    directive(
        ".cfi_val_offset",
        "register, offset",
        "A register's old value is the frame address plus an offset.",
        |a, c| a.saved_at(c, 0, VAL_OFFSET, VAL_OFFSET_SIGNED),
    ),
    directive(
        ".cfi_register",
        "register, holder",
        "A register's old value is in another register.",
        |a, c| {
            let register = a.frame_register(c)?;
            c.expect(b',')?;
            let holder = a.frame_register(c)?;
            a.rule(c, REGISTER, &[register, holder])
        },
    ),
    directive(".cfi_restore", "register, ...", "A register has the rule that it had on entry.", |a, c| {
        a.register_rules(c, RESTORE_EXTENDED)
    }),
    directive(".cfi_undefined", "register, ...", "A register's old value is lost.", |a, c| {
        a.register_rules(c, UNDEFINED)
    }),
    directive(".cfi_same_value", "register", "A register still has its old value.", |a, c| {
        a.register_rules(c, SAME_VALUE)
    }),
    directive(".cfi_remember_state", "", "Saves all the rules, for `.cfi_restore_state`.", |a, c| {
        let frame = a.open_frame(c)?;
        frame.remembered.push(frame.cfa_offset);
        a.rule(c, REMEMBER_STATE, &[])
    }),
    directive(".cfi_restore_state", "", "Goes back to the rules of `.cfi_remember_state`.", |a, c| {
        let frame = a.open_frame(c)?;
        frame.cfa_offset = frame.remembered.pop().unwrap_or(frame.cfa_offset);
        a.rule(c, RESTORE_STATE, &[])
    }),
    directive(
        ".cfi_negate_ra_state .cfi_window_save",
        "",
        "The return address is now signed, or no longer is.",
        |a, c| a.rule(c, NEGATE_RA_STATE, &[]),
    ),
    directive(
        ".cfi_negate_ra_state_with_pc",
        "",
        "As `.cfi_negate_ra_state`, for signing that uses the PC.",
        |a, c| a.rule(c, NEGATE_RA_STATE_WITH_PC, &[]),
    ),
    directive(".cfi_gnu_args_size", "bytes", "The size of the arguments on the stack.", |a, c| {
        let size = a.number(c)?;
        a.rule(c, ARGS_SIZE, &[size as u64])
    }),
    directive(".cfi_escape", "byte, ...", "Adds raw bytes to the rules.", |a, c| {
        for_each(c, |c| {
            let byte = a.number_in(c, "a byte", -128..=255)?;
            a.rule(c, byte as u8, &[])
        })
    }),
    directive(".cfi_return_column", "register", "The register that holds the return address.", |a, c| {
        a.open_frame(c)?.common.return_register = Some(a.frame_register(c)?);
        Ok(())
    }),
    directive(
        ".cfi_personality",
        "encoding, symbol",
        "The routine that handles this function's exceptions.",
        |a, c| {
            let (encoding, pointer) = a.encoded_pointer(c)?;
            let frame = a.open_frame(c)?;
            (frame.common.personality_encoding, frame.personality) = (encoding, pointer);
            Ok(())
        },
    ),
    directive(".cfi_lsda", "encoding, symbol", "The table that the personality routine reads.", |a, c| {
        let (encoding, pointer) = a.encoded_pointer(c)?;
        let frame = a.open_frame(c)?;
        (frame.common.lsda_encoding, frame.lsda) = (encoding, pointer);
        Ok(())
    }),
    directive(".cfi_signal_frame", "", "This function is the return from a signal.", |a, c| {
        a.open_frame(c).map(|frame| frame.common.is_signal = true)
    }),
    directive(".cfi_b_key_frame", "", "This function signs its return address with key B.", |a, c| {
        a.open_frame(c).map(|frame| frame.common.uses_b_key = true)
    }),
    directive(".cfi_mte_tagged_frame", "", "This function tags its stack.", |a, c| {
        a.open_frame(c).map(|frame| frame.common.is_tagged = true)
    }),
    directive(".cfi_label", "name", "Defines a label at this point of the rules.", |a, c| {
        let label = a.declared(c)?;
        let here = a.sections.here();
        let frame = a.open_frame(c)?;
        frame.steps.push((here, frame.rules.len() as u32));
        frame.labels.push((frame.steps.len(), label));
        Ok(())
    }),
];

/// An address that a frame may have, and where it is written.
type Pointer = Option<(Expr, Loc)>;

#[derive(Clone, Default)]
pub struct Frames {
    pub all: Vec<Frame>,
    /// Indices into `all`. Each section may have one open.
    open: Vec<usize>,
    pub omits_eh_frame: bool,
    pub writes_debug_frame: bool,
}

#[derive(Clone, Default)]
pub struct Frame {
    pub loc: Loc,
    pub start: Position,
    pub end: Option<Position>,
    pub common: Common,
    pub personality: Pointer,
    pub lsda: Pointer,
    /// The encoded rules, with no advances between them.
    pub rules: Vec<u8>,
    /// Each position at which rules take effect, and where those start in `rules`.
    pub steps: Vec<(Position, u32)>,
    /// Each label, after how many steps.
    pub labels: Vec<(usize, Sym)>,
    cfa_offset: i64,
    remembered: Vec<i64>,
}

/// What frames must agree on to share an entry. The fields are in the order that LLVM sorts by.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Common {
    pub personality_encoding: Option<u8>,
    pub lsda_encoding: Option<u8>,
    pub is_signal: bool,
    pub is_simple: bool,
    pub return_register: Option<u64>,
    pub uses_b_key: bool,
    pub is_tagged: bool,
}

impl Common {
    /// The part that `.debug_frame` records.
    pub fn for_debugger(self) -> Common {
        Common { is_simple: self.is_simple, return_register: self.return_register, ..Common::default() }
    }
}

impl Assembler<'_> {
    fn open_frame_index(&self) -> Option<usize> {
        let section = self.sections.current_id();
        let is_here = |&index: &usize| self.sections.section_of(self.frames.all[index].start) == section;
        self.subsection_frame_index().or_else(|| self.frames.open.iter().rposition(is_here))
    }

    /// As in GNU as, each subsection may have a frame open.
    fn subsection_frame_index(&self) -> Option<usize> {
        let stream = self.sections.here().stream;
        self.frames.open.iter().rposition(|&index| self.frames.all[index].start.stream == stream)
    }

    fn open_frame(&mut self, cursor: &Cursor) -> Result<&mut Frame> {
        let open = self.open_frame_index().ok_or_else(|| {
            let message =
                format!("`{}` needs a `.cfi_startproc` before it, in this section", show(cursor.head()));
            Problem::error(codes::UNBALANCED, cursor.statement(), message)
        })?;
        Ok(&mut self.frames.all[self.frames.open[open]])
    }

    fn start_frame(&mut self, cursor: &mut Cursor) -> Result {
        // The frame before is then reported as having no end.
        if let Some(open) = self.subsection_frame_index() {
            self.frames.open.remove(open);
        }
        let common = Common { is_simple: cursor.eat_keyword("simple"), ..Common::default() };
        self.frames.open.push(self.frames.all.len());
        self.frames.all.push(Frame {
            loc: cursor.statement(),
            start: self.sections.here(),
            common,
            ..Frame::default()
        });
        Ok(())
    }

    fn end_frame(&mut self, cursor: &mut Cursor) -> Result {
        // GNU as lets a function end after a switch of section. Its frame then ends where its own section does.
        let open = self.open_frame_index().or(self.frames.open.len().checked_sub(1));
        let Some(open) = open else { return self.open_frame(cursor).map(drop) };
        let frame = self.frames.open.remove(open);
        let section = self.sections.section_of(self.frames.all[frame].start);
        let end = match section == self.sections.current_id() {
            true => self.sections.here(),
            false => self.at_end_of(section, |this| this.sections.here()),
        };
        self.frames.all[frame].end = Some(end);
        Ok(())
    }

    fn frame_sections(&mut self, cursor: &mut Cursor) -> Result {
        let (mut eh_frame, mut debug_frame) = (false, false);
        for_each(cursor, |cursor| {
            let names =
                [(".eh_frame", (true, false)), (".debug_frame", (false, true)), (".sframe", (false, false))];
            let (eh, debug) = cursor.choice("`.eh_frame` or `.debug_frame`", &names)?;
            (eh_frame, debug_frame) = (eh_frame | eh, debug_frame | debug);
            Ok(())
        })?;
        (self.frames.omits_eh_frame, self.frames.writes_debug_frame) = (!eh_frame, debug_frame);
        Ok(())
    }

    /// Adds a rule that takes effect here, and returns the rules so that more can be added to it.
    fn rule_bytes(&mut self, cursor: &Cursor, opcode: u8, operands: &[u64]) -> Result<&mut Vec<u8>> {
        let here = self.sections.here();
        let frame = self.open_frame(cursor)?;
        if frame.steps.last().is_none_or(|last| last.0 != here) {
            frame.steps.push((here, frame.rules.len() as u32));
        }
        frame.rules.push(opcode);
        operands.iter().for_each(|&operand| push_unsigned(&mut frame.rules, operand));
        Ok(&mut frame.rules)
    }

    fn rule(&mut self, cursor: &Cursor, opcode: u8, operands: &[u64]) -> Result {
        self.rule_bytes(cursor, opcode, operands).map(drop)
    }

    fn register_rules(&mut self, cursor: &mut Cursor, opcode: u8) -> Result {
        loop {
            match self.frame_register(cursor)? {
                register @ ..64 if opcode == RESTORE_EXTENDED => {
                    self.rule(cursor, RESTORE | register as u8, &[])?
                }
                register => self.rule(cursor, opcode, &[register])?,
            }
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    fn move_cfa(&mut self, cursor: &mut Cursor, from: i64) -> Result {
        cursor.eat(b'#');
        let offset = from.wrapping_add(self.number(cursor)?);
        self.open_frame(cursor)?.cfa_offset = offset;
        self.rule(cursor, DEF_CFA_OFFSET, &[offset as u64])
    }

    fn saved_at(&mut self, cursor: &mut Cursor, cfa_offset: i64, unsigned: u8, signed: u8) -> Result {
        let (register, offset) = self.register_and_offset(cursor)?;
        let offset = offset.wrapping_sub(cfa_offset);
        if offset % DATA_ALIGNMENT != 0 {
            let message =
                format!("the offset {offset} is not a multiple of 4, so an unwinder would look elsewhere");
            self.report(Problem::warning(codes::OUT_OF_RANGE, cursor.statement(), message));
        }
        match offset / DATA_ALIGNMENT {
            factored @ ..0 => push_signed(self.rule_bytes(cursor, signed, &[register])?, factored),
            factored if register < 64 && unsigned == OFFSET_EXTENDED => {
                self.rule(cursor, OFFSET | register as u8, &[factored as u64])?;
            }
            factored => self.rule(cursor, unsigned, &[register, factored as u64])?,
        }
        Ok(())
    }

    fn register_and_offset(&mut self, cursor: &mut Cursor) -> Result<(u64, i64)> {
        let register = self.frame_register(cursor)?;
        cursor.expect(b',')?;
        cursor.eat(b'#');
        Ok((register, self.number(cursor)?))
    }

    /// Reads a register by its name, an alias, or its DWARF number.
    fn frame_register(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let (word, _) = cursor.register();
        let start = cursor.at - word.len();
        let name = self.aliases.get(word).map_or(word, |alias| alias.register.as_bytes());
        if let Some(number) = dwarf_number(self.target.arch, &lowercase(name)) {
            return Ok(number);
        }
        let is_symbol = self.symbols.find(word).is_some_and(|symbol| self.symbols[symbol].is_defined());
        cursor.at = start;
        if word.first().is_some_and(u8::is_ascii_alphabetic) && !is_symbol {
            return Err(cursor.expected("a register"));
        }
        Ok(self.number_in(cursor, "the register", 0..=u32::MAX.into())? as u64)
    }

    fn encoded_pointer(&mut self, cursor: &mut Cursor) -> Result<(Option<u8>, Pointer)> {
        let start = cursor.token_start();
        let encoding = self.number_in(cursor, "the encoding", 0..=255)? as u8;
        if encoding == ENCODING_OMITTED {
            cursor.rest();
            return Ok((None, None));
        }
        if !matches!(encoding & 0x7, 0 | 2..=4) || encoding & 0x60 != 0 {
            let message = format!("{encoding:#x} is not an absolute or PC-relative encoding of a fixed size");
            return Err(Problem::error(codes::BAD_OPERAND, cursor.since(start), message));
        }
        cursor.expect(b',')?;
        let start = cursor.token_start();
        Ok((Some(encoding), Some((self.expression(cursor)?, cursor.since(start)))))
    }
}

/// The number that the architecture's DWARF ABI gives a register.
pub fn dwarf_number(arch: Arch, name: &[u8]) -> Option<u64> {
    let (letters, digits) = name.split_at(name.iter().take_while(|byte| !byte.is_ascii_digit()).count());
    let index = match digits {
        [] => None,
        [_] | [b'1'..=b'9', _] => {
            Some(digits.iter().try_fold(0, |n, &it| Some(n * 10 + char::from(it).to_digit(10)?))?)
        }
        _ => return None,
    };
    let number = match (arch, letters, index) {
        (Arch::AArch64, b"x" | b"w", Some(index @ ..=30)) => index,
        (Arch::AArch64, b"ip", Some(index @ ..=1)) => 16 + index,
        (Arch::AArch64, b"fp", None) => 29,
        (Arch::AArch64, b"lr", None) => 30,
        (Arch::AArch64, b"sp" | b"wsp" | b"xzr" | b"wzr", None) => 31,
        (Arch::AArch64, b"ra_sign_state", None) => 34,
        (Arch::AArch64, b"vg", None) => 46,
        (Arch::AArch64, b"ffr", None) => 47,
        (Arch::AArch64, b"p" | b"pn", Some(index @ ..=15)) => 48 + index,
        (Arch::AArch64, b"b" | b"h" | b"s" | b"d" | b"q" | b"v", Some(index @ ..=31)) => 64 + index,
        (Arch::AArch64, b"z", Some(index @ ..=31)) => 96 + index,
        (Arch::Arm, b"r", Some(index @ ..=15)) => index,
        (Arch::Arm, b"a", Some(index @ 1..=4)) => index - 1,
        (Arch::Arm, b"v", Some(index @ 1..=8)) => index + 3,
        (Arch::Arm, b"s", Some(index @ ..=31)) => 64 + index,
        (Arch::Arm, b"d", Some(index @ ..=31)) => 256 + index,
        (Arch::Arm, b"ra_auth_code", None) => 143,
        (Arch::Arm, _, None) => {
            9 + [b"sb", b"sl", b"fp", b"ip", b"sp", b"lr", b"pc"].iter().position(|it| *it == letters)? as u32
        }
        _ => return None,
    };
    Some(number.into())
}
