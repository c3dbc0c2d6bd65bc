//! The `.seh_*` directives, from which Windows unwinds the stack.
//!
//! Each function has an entry in `.pdata`, and most have a record in `.xdata`. A record depends on distances in
//! the code and a handler's data follows it directly, so it is a gap that layout sizes.

use std::ops::RangeInclusive;

use addend_isa::Arch;
use addend_isa::reloc::aarch64::ADDR32NB;
use addend_linker_core::graph::{BlockFlags, Selection};
use addend_syntax::Loc;

use super::unwind_code::{Bank, Code, FRAME_POINTER, NOP, SAVE_NEXT, SIGN_RETURN, Save};
use super::unwind_table::{Layout, Part, Unwind};
use crate::assembler::Assembler;
use crate::codes;
use crate::directives::{Directive, directive, for_each};
use crate::dwarf::frame::dwarf_number;
use crate::expression::Expr;
use crate::fixup::FixupKind;
use crate::incremental::Shift;
use crate::problem::{Problem, Result};
use crate::sections::{Attributes, Fill, GapKind, Position, SectionId, SectionKey};
use crate::text::{Cursor, lowercase, show};

const SAVE: &str = "register, offset";

#[rustfmt::skip]
pub const DIRECTIVES: &[Directive] = &[
    directive(".seh_proc", "symbol", "Starts the unwind codes of a function.", |a, c| a.start_procedure(c)),
    directive(".seh_endproc", "", "Ends the unwind codes of a function.", |a, c| a.end_procedure(c)),
    directive(".seh_endfunclet", "", "Marks where the function's code ends.", |a, c| {
        a.procedure(c)?.end = Some(a.sections.here());
        Ok(())
    }),
    directive(".seh_endprologue", "", "Ends the prologue.", |a, c| {
        a.procedure(c)?.prologue_end = Some(a.sections.here());
        Ok(())
    }),
    directive(".seh_startepilogue", "", "Starts an epilogue.", |a, c| {
        let here = a.sections.here();
        let procedure = a.procedure(c)?;
        procedure.epilogues.push(Epilogue { start: here, end: None, codes: Vec::new() });
        Ok(())
    }),
    directive(".seh_endepilogue", "", "Ends an epilogue, before its return.", |a, c| {
        let here = a.sections.here();
        a.procedure(c)?.epilogues.last_mut().into_iter().for_each(|it| it.end = it.end.or(Some(here)));
        Ok(())
    }),
    directive(".seh_handler", "symbol, @except, @unwind", "Names the function's exception handler.", |a, c| a.handler(c)),
    directive(".seh_handlerdata", "", "Switches to the data that the handler reads.", |a, c| a.handler_data(c)),
    directive(".seh_stackalloc", "bytes", "The stack pointer moves by so many bytes.", |a, c| {
        let size = a.scaled(c, 16, 0..=0xff_ffff)?;
        a.add_code(c, Code::Allocate(size))
    }),
    directive(".seh_save_reg", SAVE, "A register is saved at an offset.", |a, c| a.save(c, Bank::X, false, false)),
    directive(".seh_save_reg_x", SAVE, "A register is pushed.", |a, c| a.save(c, Bank::X, false, true)),
    directive(".seh_save_regp", SAVE, "A pair of registers is saved at an offset.", |a, c| a.save(c, Bank::X, true, false)),
    directive(".seh_save_regp_x", SAVE, "A pair of registers is pushed.", |a, c| a.save(c, Bank::X, true, true)),
    directive(".seh_save_freg", SAVE, "A `d` register is saved at an offset.", |a, c| a.save(c, Bank::D, false, false)),
    directive(".seh_save_freg_x", SAVE, "A `d` register is pushed.", |a, c| a.save(c, Bank::D, false, true)),
    directive(".seh_save_fregp", SAVE, "A pair of `d` registers is saved at an offset.", |a, c| a.save(c, Bank::D, true, false)),
    directive(".seh_save_fregp_x", SAVE, "A pair of `d` registers is pushed.", |a, c| a.save(c, Bank::D, true, true)),
    directive(".seh_save_r19r20_x", "offset", "`x19` and `x20` are pushed.", |a, c| a.save_at(c, Bank::X, 19, true, true)),
    directive(".seh_save_fplr", "offset", "`x29` and `x30` are saved at an offset.", |a, c| a.save_at(c, Bank::X, FRAME_POINTER, true, false)),
    directive(".seh_save_fplr_x", "offset", "`x29` and `x30` are pushed.", |a, c| a.save_at(c, Bank::X, FRAME_POINTER, true, true)),
    directive(".seh_save_lrpair", SAVE, "A register and `x30` are saved at an offset.", |a, c| {
        let register = a.saved_register(c, 'x', (19..=29).step_by(2))?;
        let offset = a.scaled(c, 8, 0..=63)?;
        a.add_code(c, Code::SaveWithLink(register, offset))
    }),
    directive(".seh_save_any_reg", SAVE, "Any register is saved at an offset.", |a, c| a.save_any(c, false, false)),
    directive(".seh_save_any_reg_p", SAVE, "Any pair is saved at an offset.", |a, c| a.save_any(c, true, false)),
    directive(".seh_save_any_reg_x", SAVE, "Any register is pushed.", |a, c| a.save_any(c, false, true)),
    directive(".seh_save_any_reg_px", SAVE, "Any pair is pushed.", |a, c| a.save_any(c, true, true)),
    directive(".seh_allocz", "vectors", "The stack pointer moves by so many SVE vectors.", |a, c| {
        let count = a.scaled(c, 1, 0..=255)?;
        a.add_code(c, Code::Scalable([0xdf, count as u8, 0], 2))
    }),
    directive(".seh_save_zreg", SAVE, "An SVE vector is saved.", |a, c| {
        let register = a.saved_register(c, 'z', 8..=23)?;
        a.save_scalable(c, register - 8)
    }),
    directive(".seh_save_preg", SAVE, "An SVE predicate is saved.", |a, c| {
        let register = a.saved_register(c, 'p', 4..=15)?;
        a.save_scalable(c, register | 0x10)
    }),
    directive(".seh_set_fp", "", "The frame pointer is set to the stack pointer.", |a, c| a.add_code(c, Code::SetFramePointer(0))),
    directive(".seh_add_fp", "offset", "The frame pointer is set to the stack pointer plus an offset.", |a, c| {
        let offset = a.scaled(c, 8, 0..=255)?;
        a.add_code(c, Code::SetFramePointer(offset))
    }),
    directive(".seh_nop", "", "This instruction has no bearing on unwinding.", |a, c| a.add_code(c, NOP)),
    directive(".seh_save_next", "", "The next pair is saved after the last.", |a, c| a.add_code(c, SAVE_NEXT)),
    directive(".seh_pac_sign_lr", "", "The return address is signed.", |a, c| a.add_code(c, SIGN_RETURN)),
    directive(".seh_trap_frame", "", "The stack holds a trap frame.", |a, c| a.add_code(c, Code::Plain(&[0xe8]))),
    directive(".seh_pushframe", "", "The stack holds a machine frame.", |a, c| a.add_code(c, Code::Plain(&[0xe9]))),
    directive(".seh_context", "", "The stack holds a context.", |a, c| a.add_code(c, Code::Plain(&[0xea]))),
    directive(".seh_ec_context", "", "The stack holds an ARM64EC context.", |a, c| a.add_code(c, Code::Plain(&[0xeb]))),
    directive(".seh_clear_unwound_to_call", "", "The frame above did not make a call.", |a, c| a.add_code(c, Code::Plain(&[0xec]))),
];

#[derive(Clone, Default)]
pub struct Procedure {
    loc: Loc,
    start: Position,
    end: Option<Position>,
    prologue: Vec<Code>,
    prologue_end: Option<Position>,
    epilogues: Vec<Epilogue>,
    handler: Option<(Expr, Loc)>,
    /// Its place in `.xdata`.
    record: Option<Position>,
    is_closed: bool,
}

#[derive(Clone)]
struct Epilogue {
    start: Position,
    end: Option<Position>,
    /// In the order of a prologue.
    codes: Vec<Code>,
}

impl Procedure {
    pub fn shift(&mut self, shift: &Shift) {
        shift.locs(self.handler.iter_mut().map(|handler| &mut handler.1).chain([&mut self.loc]));
        let epilogues = self.epilogues.iter_mut().flat_map(|it| it.end.iter_mut().chain([&mut it.start]));
        let marks = [&mut self.end, &mut self.prologue_end, &mut self.record];
        shift.positions(epilogues.chain([&mut self.start]).chain(marks.into_iter().flatten()));
    }
}

impl Assembler<'_> {
    fn procedure(&mut self, cursor: &Cursor) -> Result<&mut Procedure> {
        self.coff.procedures.last_mut().filter(|last| !last.is_closed).ok_or_else(|| {
            let message = format!("`{}` needs a `.seh_proc` before it", show(cursor.head()));
            Problem::error(codes::UNBALANCED, cursor.statement(), message)
        })
    }

    fn start_procedure(&mut self, cursor: &mut Cursor) -> Result {
        self.coff.procedures.push(Procedure {
            loc: cursor.statement(),
            start: self.sections.here(),
            ..Procedure::default()
        });
        self.declared(cursor).map(drop)
    }

    fn end_procedure(&mut self, cursor: &Cursor) -> Result {
        let placed = self.place_record(cursor);
        self.procedure(cursor)?.is_closed = true;
        placed.map(drop)
    }

    fn handler(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.token_start();
        let handler = (self.expression(cursor)?, cursor.since(start));
        cursor.expect(b',')?;
        for_each(cursor, |cursor| {
            _ = cursor.eat(b'@') || cursor.eat(b'%');
            if cursor.choice("`@except` or `@unwind`", &[("except", true), ("unwind", false)])? {
                self.procedure(cursor)?.handler = Some(handler);
            }
            Ok(())
        })
    }

    fn handler_data(&mut self, cursor: &Cursor) -> Result {
        let section = self.place_record(cursor)?;
        self.sections.switch_to_end(section);
        Ok(())
    }

    /// Leaves room for the open function's record, unless that has been done. Returns the section that it is in.
    fn place_record(&mut self, cursor: &Cursor) -> Result<SectionId> {
        let here = self.sections.here();
        let procedure = self.procedure(cursor)?;
        let end = *procedure.end.get_or_insert(here);
        let Procedure { start, handler, record, loc, prologue_end, .. } = *procedure;
        let is_empty =
            prologue_end.is_none() && procedure.prologue.is_empty() && procedure.epilogues.is_empty();
        if self.sections.section_of(end) != self.sections.section_of(start) {
            return Err(Problem::error(codes::UNBALANCED, loc, "this function ends in another section"));
        }
        let section = self.unwind_section(".xdata", self.sections.section_of(start), loc);
        if record.is_none() && !is_empty {
            let index = self.coff.procedures.len() - 1;
            self.at_end_of(section, |this| {
                this.emit_alignment(4, 4, Fill::ZERO, loc)?;
                this.coff.procedures[index].record = Some(this.sections.here());
                this.begin(None, loc);
                this.emit_gap(GapKind::Unwind(index as u32), 0, loc);
                handler.into_iter().for_each(|(expr, loc)| {
                    this.emit_fixed_up(FixupKind::Relocation(ADDR32NB), expr, 4, loc)
                });
                Ok(())
            })?;
        }
        Ok(section)
    }

    /// The `.xdata` or `.pdata` that is kept and dropped with the section `code`.
    fn unwind_section(&mut self, name: &str, code: SectionId, loc: Loc) -> SectionId {
        let mut key = SectionKey { name: name.into(), ..SectionKey::default() };
        let own = &self.sections.all[code].key;
        // GNU's linker has no associated sections, and pairs them by name.
        let is_paired_by_name =
            own.group.is_some() && ["gnu", "mingw"].iter().any(|name| self.target.to_string().contains(name));
        if is_paired_by_name {
            key.name = format!("{name}${}", own.name.split_once('$').map_or("", |(_, suffix)| suffix)).into();
        } else if code != 0 {
            let count = self.coff.unwound_sections.len() as i64;
            (key.linked_to, key.unique) =
                (own.group, Some(*self.coff.unwound_sections.entry(code).or_insert(count)));
        }
        let section = self.sections.open(key, Attributes::of(BlockFlags::ALLOC), loc);
        if is_paired_by_name {
            self.keep_one_copy(section, Some(Selection::Any), loc);
        }
        section
    }

    fn add_code(&mut self, cursor: &Cursor, code: Code) -> Result {
        let procedure = self.procedure(cursor)?;
        match procedure.epilogues.last_mut() {
            Some(Epilogue { end: None, codes, .. }) => codes.insert(0, code),
            _ => procedure.prologue.push(code),
        }
        Ok(())
    }

    fn save(&mut self, cursor: &mut Cursor, bank: Bank, is_pair: bool, pushes: bool) -> Result {
        let (letter, first, last) = if bank == Bank::X { ('x', 19, 30) } else { ('d', 8, 15) };
        let register = self.saved_register(cursor, letter, first..=last - u8::from(is_pair))?;
        self.save_at(cursor, bank, register, is_pair, pushes)
    }

    fn save_at(
        &mut self,
        cursor: &mut Cursor,
        bank: Bank,
        register: u8,
        is_pair: bool,
        pushes: bool,
    ) -> Result {
        let offset = self.scaled(
            cursor,
            8,
            if !pushes {
                0..=63
            } else if is_pair {
                1..=64
            } else {
                1..=32
            },
        )?;
        self.add_code(cursor, Code::Save(Save { bank, register, is_pair, pushes, offset }))
    }

    fn save_any(&mut self, cursor: &mut Cursor, is_pair: bool, pushes: bool) -> Result {
        let (bank, letter, last) = match cursor.peek().to_ascii_lowercase() {
            b'd' => (Bank::D, 'd', 31),
            b'q' => (Bank::Q, 'q', 31),
            _ => (Bank::X, 'x', 30),
        };
        let register = self.saved_register(cursor, letter, 0..=last - u8::from(is_pair))?;
        let save = Save { bank, register, is_pair, pushes, offset: 0 };
        let offset = self.scaled(cursor, save.free_scale(), u32::from(pushes)..=63 + u32::from(pushes))?;
        self.add_code(cursor, Code::SaveAny(Save { offset, ..save }))
    }

    fn save_scalable(&mut self, cursor: &mut Cursor, register: u8) -> Result {
        let offset = self.scaled(cursor, 1, 0..=255)? as u8;
        self.add_code(cursor, Code::Scalable([0xe7, offset >> 6 << 5 | register, 0xc0 | offset], 3))
    }

    /// Reads `register,` and gives its number, which has to be among `allowed`.
    fn saved_register(
        &mut self,
        cursor: &mut Cursor,
        letter: char,
        allowed: impl Iterator<Item = u8> + Clone,
    ) -> Result<u8> {
        let (word, loc) = cursor.word();
        let name = lowercase(self.aliases.get(word).map_or(word, |alias| alias.register.as_bytes()));
        let number = |index: u8| dwarf_number(Arch::AArch64, format!("{letter}{index}").as_bytes());
        let found = allowed.clone().find(|&index| number(index) == dwarf_number(Arch::AArch64, &name));
        let register = found.ok_or_else(|| {
            let (first, last) = (allowed.clone().next().unwrap_or(0), allowed.last().unwrap_or(0));
            Problem::error(
                codes::BAD_OPERAND,
                loc,
                format!("this code takes a register from `{letter}{first}` to `{letter}{last}`"),
            )
        })?;
        cursor.expect(b',').map(|()| register)
    }

    /// Reads a multiple of `scale`. `units` is its range, in those multiples.
    fn scaled(&mut self, cursor: &mut Cursor, scale: u32, units: RangeInclusive<u32>) -> Result<u32> {
        let start = cursor.token_start();
        let range = i64::from(units.start() * scale)..=i64::from(units.end() * scale);
        let offset = self.number_in(cursor, "the offset", range)? as u32;
        let uneven = || {
            Problem::error(
                codes::OUT_OF_RANGE,
                cursor.since(start),
                format!("{offset} is not a multiple of {scale}"),
            )
        };
        offset.is_multiple_of(scale).then_some(offset).ok_or_else(uneven)
    }

    /// Each part of a function, with its offset in bytes.
    fn unwind(&self, procedure: &Procedure) -> Result<Vec<(u32, Unwind)>> {
        let start = self.sections.address(procedure.start);
        let index =
            |position| (self.sections.address(position).saturating_sub(start) / 4).min(1 << 28) as u32;
        let layout = Layout {
            length: procedure.end.map_or(0, index),
            prologue: &procedure.prologue,
            epilogues: procedure.epilogues.iter().map(|it| (index(it.start), &it.codes[..])).collect(),
            has_handler: procedure.handler.is_some(),
            part: Part::Whole,
        };
        let parts = layout.parts().into_iter().map(|(start, part)| Ok((4 * start, part.encode()?)));
        parts
            .collect::<std::result::Result<_, &str>>()
            .map_err(|reason| Problem::error(codes::UNSUPPORTED, procedure.loc, reason))
    }

    /// What a function has in `.xdata`, by the latest addresses. Each record but the last has room for the handler.
    pub fn unwind_record(&self, procedure: u32) -> Vec<u8> {
        let procedure = &self.coff.procedures[procedure as usize];
        let records = self.unwind(procedure).into_iter().flatten().map(|(_, unwind)| match unwind {
            Unwind::Record(bytes) => bytes,
            Unwind::Packed(_) => Vec::new(),
        });
        records.collect::<Vec<_>>().join(if procedure.handler.is_some() { &[0; 4][..] } else { &[] })
    }

    /// Writes `.pdata`.
    pub fn write_unwind_tables(&mut self) {
        for procedure in self.coff.procedures.clone() {
            let loc = procedure.loc;
            if !procedure.is_closed {
                self.report(Problem::error(codes::UNBALANCED, loc, "this `.seh_proc` has no `.seh_endproc`"));
            }
            let Some(record) = procedure.record else { continue };
            self.check_code_counts(&procedure);
            let section = self.unwind_section(".pdata", self.sections.section_of(procedure.start), loc);
            let written = self.at_end_of(section, |this| this.write_entries(&procedure, record));
            self.report_any(written);
        }
    }

    /// An unwinder finds how much of a prologue or an epilogue has run by counting one code for each instruction.
    fn check_code_counts(&mut self, procedure: &Procedure) {
        let prologue = ("the prologue", procedure.start, procedure.prologue_end, &procedure.prologue);
        let epilogues = procedure.epilogues.iter().map(|it| ("an epilogue", it.start, it.end, &it.codes));
        for (part, start, end, codes) in epilogues.chain([prologue]) {
            let Some(end) = end else { continue };
            let instructions = self.sections.address(end).saturating_sub(self.sections.address(start)) / 4;
            // The codes for special frames stand for no one instruction.
            let is_special = codes.iter().any(|code| matches!(code, Code::Plain([0xe8..=0xec])));
            if !is_special && codes.len() as u64 != instructions {
                let message = format!(
                    "each instruction of {part} needs one `.seh_` code, but the counts are {instructions} and {}; `.seh_nop` is for one that saves nothing",
                    codes.len()
                );
                self.report(Problem::warning(codes::UNBALANCED, procedure.loc, message));
            }
        }
    }

    fn write_entries(&mut self, procedure: &Procedure, records: Position) -> Result {
        let (loc, mut record) = (procedure.loc, 0);
        self.emit_alignment(4, 4, Fill::ZERO, loc)?;
        for (start, unwind) in self.unwind(procedure)? {
            if let Some((handler, loc)) = procedure.handler.filter(|_| start > 0) {
                let place = Expr::Symbol(self.label_at(records, loc), record);
                self.relocate_at(place, ADDR32NB, handler, loc);
                record += 4;
            }
            self.emit_image_offset(procedure.start, start.into(), loc);
            match unwind {
                Unwind::Packed(word) => self.emit_integer(word.into(), 4),
                Unwind::Record(bytes) => {
                    self.emit_image_offset(records, record, loc);
                    record += bytes.len() as i64;
                }
            }
        }
        Ok(())
    }

    fn emit_image_offset(&mut self, position: Position, offset: i64, loc: Loc) {
        let label = self.label_at(position, loc);
        self.emit_fixed_up(FixupKind::Relocation(ADDR32NB), Expr::Symbol(label, offset), 4, loc);
    }
}
