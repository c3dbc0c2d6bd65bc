//! The directives from `.fnstart` to `.fnend`, and the `.ARM.exidx` and `.ARM.extab` entries that they make.

use addend_isa::Arch;
use addend_isa::reloc::arm;
use addend_linker_core::graph::{BlockFlags, BlockKind};
use addend_syntax::Loc;
use rustc_hash::FxHashMap;
use smol_str::format_smolstr;

use super::opcodes::{Opcodes, SP, pack};
use crate::assembler::Assembler;
use crate::codes;
use crate::directives::{Directive, directive, for_each};
use crate::dwarf::frame::dwarf_number;
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::problem::{Problem, Result};
use crate::sections::{Attributes, Fill, SectionId, SectionKey};
use crate::symbols::Sym;
use crate::text::{Cursor, lowercase, show};

pub const DIRECTIVES: &[Directive] = &[
    directive(".fnstart", "", "Starts a function's entry in the unwind table.", |a, c| a.start_function(c)),
    directive(".fnend", "", "Ends a function's entry in the unwind table.", |a, c| a.end_function(c)),
    directive(".cantunwind", "", "Says that no exception may pass through this function.", |a, c| {
        a.set_personality(c, Personality::CannotUnwind)
    }),
    directive(
        ".personality",
        "symbol",
        "Names the routine that handles this function's exceptions.",
        |a, c| {
            let routine = a.expression(c)?;
            a.set_personality(c, Personality::Own(routine))
        },
    ),
    directive(
        ".personalityindex",
        "index",
        "Chooses one of the ABI's three personality routines.",
        |a, c| {
            let index = a.number_in(c, "the index", 0..=2)?;
            a.set_personality(c, Personality::Standard(index as u8))
        },
    ),
    directive(
        ".handlerdata",
        "",
        "What follows, up to `.fnend`, is data for the personality routine.",
        |a, c| a.start_handler_data(c),
    ),
    directive(".save", "{registers}", "Says that the prologue pushes these registers.", |a, c| a.saved(c)),
    directive(".vsave", "{registers}", "Says that the prologue pushes these `d` registers.", |a, c| {
        a.saved(c)
    }),
    directive(".pad", "#bytes", "Says that the prologue takes this much stack.", |a, c| {
        let bytes = a.stack_offset(c)?;
        a.opcodes(c).map(|opcodes| opcodes.pad(bytes))
    }),
    directive(
        ".setfp",
        "register, sp[, #offset]",
        "Says that the prologue sets up a frame pointer.",
        |a, c| a.frame_pointer(c),
    ),
    directive(".movsp", "register[, #offset]", "Says that a register holds a copy of `sp`.", |a, c| {
        let register = a.core_register(c)?;
        let offset = if c.eat(b',') { a.stack_offset(c)? } else { 0 };
        if register == SP || register == 15 {
            return Err(Problem::error(
                codes::BAD_OPERAND,
                c.statement(),
                "the copy cannot be in `sp` or `pc`",
            ));
        }
        a.opcodes(c).map(|opcodes| opcodes.copy_sp(register, offset))
    }),
    directive(".pacspval", "", "Says that `sp`, as it is here, has signed the return address.", |a, c| {
        a.opcodes(c).map(|opcodes| opcodes.raw(0, &[0xb5]))
    }),
    directive(
        ".unwind_raw",
        "bytes, opcode, ...",
        "Adds unwind opcodes that release this much stack.",
        |a, c| a.raw_opcodes(c),
    ),
];

/// The most stack that one directive may describe. Going down takes an opcode for each 256 bytes.
const MAX_OFFSET: i64 = 1 << 30;
const MIN_OFFSET: i64 = -(1 << 18);

// The DWARF numbers of registers that a list can hold besides `r0` to `r15`.
const AUTHENTICATION_CODE: u64 = 143;
const FIRST_DOUBLE: u64 = 256;

#[derive(Clone, Default)]
pub struct Unwind {
    function: Option<Function>,
    /// The index of each section of code.
    indexes: FxHashMap<SectionId, SectionId>,
}

impl Unwind {
    pub fn open_function_mut(&mut self) -> Option<&mut Loc> {
        self.function.as_mut().map(|function| &mut function.loc)
    }
}

#[derive(Clone)]
struct Function {
    start: Sym,
    /// The subsection that it is in.
    stream: u32,
    loc: Loc,
    personality: Option<Personality>,
    opcodes: Opcodes,
    /// Set by `.handlerdata`.
    entry: Option<Entry>,
}

#[derive(Clone, Copy)]
enum Personality {
    CannotUnwind,
    Standard(u8),
    Own(Expr),
}

/// The second word of an entry of the index.
#[derive(Clone, Copy)]
enum Entry {
    Inline(u32),
    InTable(Sym),
}

fn misplaced(cursor: &Cursor, reason: &str) -> Problem {
    Problem::error(codes::UNBALANCED, cursor.statement(), format!("`{}` {reason}", show(cursor.head())))
}

impl Assembler<'_> {
    fn start_function(&mut self, cursor: &Cursor) -> Result {
        let (loc, stream, opcodes) = (cursor.statement(), self.sections.current, Opcodes::default());
        let function =
            Function { start: self.label_here(loc), stream, loc, personality: None, opcodes, entry: None };
        match self.arm.unwind.function.replace(function) {
            Some(open) => {
                Err(misplaced(cursor, "needs an `.fnend` before it").with_related(open.loc, "still open"))
            }
            None => Ok(()),
        }
    }

    /// The open function, while its prologue can still be described.
    fn function(&mut self, cursor: &Cursor) -> Result<&mut Function> {
        match &mut self.arm.unwind.function {
            Some(Function { entry: Some(_), .. }) => {
                Err(misplaced(cursor, "has to come before `.handlerdata`"))
            }
            Some(function) => Ok(function),
            None => Err(misplaced(cursor, "needs an `.fnstart` before it")),
        }
    }

    fn opcodes(&mut self, cursor: &Cursor) -> Result<&mut Opcodes> {
        Ok(&mut self.function(cursor)?.opcodes)
    }

    fn set_personality(&mut self, cursor: &Cursor, personality: Personality) -> Result {
        match (self.function(cursor)?.personality.replace(personality), personality) {
            (None, _) | (Some(Personality::CannotUnwind), Personality::CannotUnwind) => Ok(()),
            _ => Err(misplaced(cursor, "follows another choice of personality, or `.cantunwind`")),
        }
    }

    fn stack_offset(&mut self, cursor: &mut Cursor) -> Result<i64> {
        _ = cursor.eat(b'#') || cursor.eat(b'$');
        let start = cursor.token_start();
        let bytes = self.number_in(cursor, "the offset", MIN_OFFSET..=MAX_OFFSET)?;
        let unaligned =
            || Problem::error(codes::MISALIGNED, cursor.since(start), "the stack moves by multiples of 4");
        (bytes % 4 == 0).then_some(bytes).ok_or_else(unaligned)
    }

    /// The DWARF numbers of what a name stands for: one register, or both halves of a `q` register.
    fn unwind_register(&mut self, cursor: &mut Cursor) -> Result<(u64, u64)> {
        let start = cursor.token_start();
        let (word, loc) = cursor.register();
        self.record_alias_use(word, loc);
        let name = lowercase(self.aliases.get(word).map_or(word, |alias| alias.register.as_bytes()));
        let quad =
            name.strip_prefix(b"q").and_then(|digits| show(digits).parse::<u64>().ok()).filter(|it| *it < 16);
        let halves = quad.map(|number| (FIRST_DOUBLE + 2 * number, FIRST_DOUBLE + 2 * number + 1));
        halves.or(dwarf_number(Arch::Arm, &name).map(|number| (number, number))).ok_or_else(|| {
            cursor.at = start;
            cursor.expected("a register")
        })
    }

    fn core_register(&mut self, cursor: &mut Cursor) -> Result<u8> {
        let start = cursor.token_start();
        match self.unwind_register(cursor)? {
            (number @ ..16, _) => Ok(number as u8),
            _ => Err(Problem::error(
                codes::BAD_OPERAND,
                cursor.since(start),
                "this has to be one of `r0` to `r15`",
            )),
        }
    }

    fn saved(&mut self, cursor: &mut Cursor) -> Result {
        let (mut core, mut doubles, mut has_code) = (0u32, 0u32, false);
        cursor.expect(b'{')?;
        for_each(cursor, |cursor| {
            let start = cursor.token_start();
            let (first, mut last) = self.unwind_register(cursor)?;
            if cursor.eat(b'-') {
                last = self.unwind_register(cursor)?.1;
            }
            let bits = |from: u64| (first..=last).fold(0, |mask, number| mask | 1 << (number - from));
            match (first, last) {
                (AUTHENTICATION_CODE, AUTHENTICATION_CODE) => has_code = true,
                (_, ..16) if first <= last => core |= bits(0),
                (FIRST_DOUBLE.., _) if first <= last => doubles |= bits(FIRST_DOUBLE),
                _ => {
                    let message = "this has to be a general or a `d` register, or a rising range of them";
                    return Err(Problem::error(codes::BAD_OPERAND, cursor.since(start), message));
                }
            }
            Ok(())
        })?;
        cursor.expect(b'}')?;
        if (doubles != 0) == (core != 0 || has_code) {
            let message = "one instruction pushes either general registers or `d` registers";
            return Err(Problem::error(codes::BAD_OPERAND, cursor.statement(), message));
        }
        let opcodes = self.opcodes(cursor)?;
        // The code is pushed from `r12`, so it lies between the registers above that and those below.
        let above = if has_code { core & !0xfff } else { core };
        opcodes.save(above);
        if has_code {
            opcodes.save_authentication_code();
        }
        opcodes.save(core & !above);
        opcodes.save_doubles(doubles);
        Ok(())
    }

    fn frame_pointer(&mut self, cursor: &mut Cursor) -> Result {
        let register = self.core_register(cursor)?;
        cursor.expect(b',')?;
        let start = cursor.token_start();
        let (base, loc) = (self.core_register(cursor)?, cursor.since(start));
        let offset = if cursor.eat(b',') { self.stack_offset(cursor)? } else { 0 };
        let opcodes = self.opcodes(cursor)?;
        if base != SP && Some(base) != opcodes.frame_register() {
            let message = "this has to be `sp`, or the register of the last `.setfp` or `.movsp`";
            return Err(Problem::error(codes::BAD_OPERAND, loc, message));
        }
        opcodes.set_frame(register, base, offset);
        Ok(())
    }

    fn raw_opcodes(&mut self, cursor: &mut Cursor) -> Result {
        let (released, mut bytes) = (self.stack_offset(cursor)?, Vec::new());
        cursor.expect(b',')?;
        for_each(cursor, |cursor| {
            self.number_in(cursor, "an opcode", 0..=255).map(|byte| bytes.push(byte as u8))
        })?;
        self.opcodes(cursor).map(|opcodes| opcodes.raw(released, &bytes))
    }

    fn start_handler_data(&mut self, cursor: &Cursor) -> Result {
        let mut function = self.function(cursor)?.clone();
        if matches!(function.personality, Some(Personality::CannotUnwind)) {
            return Err(misplaced(cursor, "cannot follow `.cantunwind`"));
        }
        function.entry = Some(self.write_opcodes(&mut function, true, cursor.statement())?);
        self.arm.unwind.function = Some(function);
        Ok(())
    }

    fn end_function(&mut self, cursor: &Cursor) -> Result {
        let loc = cursor.statement();
        let open = self.arm.unwind.function.take();
        let mut function = open.ok_or_else(|| misplaced(cursor, "needs an `.fnstart` before it"))?;
        let entry = match (function.entry, function.personality) {
            (Some(entry), _) => entry,
            (_, Some(Personality::CannotUnwind)) => Entry::Inline(1),
            _ => self.write_opcodes(&mut function, false, loc)?,
        };
        self.enter_unwind_section(&function, true)?;
        self.begin(None, loc);
        // Nothing else makes a linker bring in the routine.
        if let Some(Personality::Standard(index)) = function.personality {
            let routine = self.symbols.named(format!("__aeabi_unwind_cpp_pr{index}").as_bytes(), loc);
            self.add_fixup(FixupKind::Relocation(arm::NONE), Expr::Symbol(routine, 0), loc);
        }
        self.emit_distance(Expr::Symbol(function.start, 0), loc);
        match entry {
            Entry::Inline(word) => self.emit_integer(word.into(), 4),
            Entry::InTable(label) => self.emit_distance(Expr::Symbol(label, 0), loc),
        }
        self.sections.current = function.stream;
        Ok(())
    }

    /// Settles the personality, and goes on in `.ARM.extab` unless the opcodes fit in the index.
    fn write_opcodes(&mut self, function: &mut Function, has_data: bool, loc: Loc) -> Result<Entry> {
        let opcodes = std::mem::take(&mut function.opcodes).finish();
        let personality =
            *function.personality.get_or_insert(Personality::Standard((opcodes.len() > 3).into()));
        let routine = if let Personality::Standard(index) = personality { Some(index) } else { None };
        let words = pack(routine, &opcodes).ok_or_else(|| {
            let message = format!(
                "{} bytes of unwind opcodes are too many for this personality routine",
                opcodes.len()
            );
            Problem::error(codes::OUT_OF_RANGE, loc, message)
        })?;
        if routine == Some(0) && !has_data {
            return Ok(Entry::Inline(words[0]));
        }
        self.enter_unwind_section(function, false)?;
        self.begin(None, loc);
        let label = self.label_here(loc);
        if let Personality::Own(routine) = personality {
            self.emit_distance(routine, loc);
        }
        // A zero ends the list of handlers that the ABI's routines look for.
        let end = (routine.is_some() && !has_data).then_some(0);
        words.into_iter().chain(end).for_each(|word| self.emit_integer(word.into(), 4));
        Ok(Entry::InTable(label))
    }

    fn emit_distance(&mut self, target: Expr, loc: Loc) {
        self.emit_fixed_up(FixupKind::Relocation(arm::PREL31), target, 4, loc);
    }

    /// Each section of code has an index and a table of its own, which come and go with it.
    fn enter_unwind_section(&mut self, function: &Function, is_index: bool) -> Result {
        let code = self.sections.streams[function.stream as usize].section;
        let known = self.arm.unwind.indexes.get(&code).copied().filter(|_| is_index);
        let section = known.unwrap_or_else(|| {
            let own = &self.sections.all[code].key;
            let (prefix, kind) = match is_index {
                true => (".ARM.exidx", BlockKind::Other(0x7000_0001)),
                false => (".ARM.extab", BlockKind::Plain),
            };
            let name = format_smolstr!("{prefix}{}", if own.name == ".text" { "" } else { &own.name });
            let key = SectionKey { name, linked_to: is_index.then_some(function.start), ..*own };
            self.sections.open(key, Attributes { kind, ..Attributes::of(BlockFlags::ALLOC) }, function.loc)
        });
        if is_index {
            self.arm.unwind.indexes.insert(code, section);
        }
        self.sections.current = self.sections.subsection(section, 0);
        self.emit_alignment(4, 4, Fill::ZERO, function.loc)
    }
}
