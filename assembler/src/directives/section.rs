//! Choosing the section that statements go into. `.section` is ELF's here; COFF and Apple have their own.

use addend_isa::Format;
use addend_linker_core::graph::{BlockFlags, BlockKind, Selection};
use addend_syntax::Loc;
use smol_str::SmolStr;

use super::{Directive, directive, for_each};
use crate::assembler::Assembler;
use crate::expression::Expr;
use crate::problem::{Problem, Result};
use crate::sections::{Attributes, SectionId, SectionKey};
use crate::symbols::{Sym, to_name};
use crate::text::{Cursor, show};
use crate::{apple, codes, coff};

const OPERANDS: &str = "name[, \"flags\"[, %type[, ...]]]";

pub const DIRECTIVES: &[Directive] = &[
    directive(".text", "[subsection]", "Switches to the section for code.", |a, c| {
        a.standard_section(c, ".text")
    }),
    directive(".data", "[subsection]", "Switches to the section for data.", |a, c| {
        a.standard_section(c, ".data")
    }),
    directive(".bss", "[subsection]", "Switches to the section for zeroed data.", |a, c| {
        a.standard_section(c, ".bss")
    }),
    directive(".rodata", "", "Switches to the section for constants.", |a, c| {
        a.standard_section(c, ".rodata")
    }),
    directive(".tdata", "", "Switches to the section for thread-local data.", |a, c| {
        a.standard_section(c, ".tdata")
    }),
    directive(".tbss", "", "Switches to the section for zeroed thread-local data.", |a, c| {
        a.standard_section(c, ".tbss")
    }),
    directive(".section .sect", OPERANDS, "Switches to a section by name.", |a, c| a.section(c)),
    directive(".pushsection", OPERANDS, "Switches to a section, until `.popsection`.", |a, c| {
        a.sections.stack.push((a.sections.current, a.sections.previous));
        a.section(c)
    }),
    directive(".popsection", "", "Goes back to the section before the last `.pushsection`.", |a, c| {
        let unbalanced =
            || Problem::error(codes::UNBALANCED, c.statement(), "there is no `.pushsection` to undo");
        (a.sections.current, a.sections.previous) = a.sections.stack.pop().ok_or_else(unbalanced)?;
        Ok(())
    }),
    directive(".previous", "", "Swaps this section with the one before it.", |a, c| {
        let unbalanced =
            || Problem::warning(codes::UNBALANCED, c.statement(), "there is no section to go back to");
        let previous = a.sections.previous.ok_or_else(unbalanced)?;
        a.sections.previous = Some(std::mem::replace(&mut a.sections.current, previous));
        Ok(())
    }),
    directive(
        ".subsection",
        "number",
        "Switches to a part of this section. Parts are joined by number.",
        |a, c| a.switch_to_subsection(c, a.sections.current_id()),
    ),
    directive(
        ".struct .offset",
        "offset",
        "Makes the labels that follow into offsets, until the next section.",
        |a, c| a.begin_structure(c),
    ),
    directive(".linkonce", "[type]", "Keeps only one copy of this section in a link.", |a, c| a.link_once(c)),
    directive(".attach_to_group", "name", "Puts this section in a group.", |a, c| {
        a.sections.section().key.group = Some(a.signature(c)?);
        Ok(())
    }),
    directive(".ident .version", "\"text\"", "Adds text to the `.comment` section.", |a, c| a.ident(c)),
];

/// The section of `.struct`, which never reaches the object: its labels are numbers.
pub const STRUCTURE: &str = "*ABS*";

const SECTION_TYPES: &[(&str, Option<BlockKind>)] = &[
    ("progbits", Some(BlockKind::Plain)),
    ("nobits", None),
    ("note", Some(BlockKind::Note)),
    ("init_array", Some(BlockKind::InitArray)),
    ("fini_array", Some(BlockKind::FiniArray)),
    ("preinit_array", Some(BlockKind::PreinitArray)),
    ("unwind", Some(BlockKind::Other(0x7000_0001))),
    ("exidx", Some(BlockKind::Other(0x7000_0001))),
    ("llvm_odrtab", Some(BlockKind::Other(0x6fff_4c00))),
    ("llvm_linker_options", Some(BlockKind::Other(0x6fff_4c01))),
    ("llvm_dependent_libraries", Some(BlockKind::Other(0x6fff_4c04))),
    ("llvm_sympart", Some(BlockKind::Other(0x6fff_4c05))),
    ("llvm_call_graph_profile", Some(BlockKind::Other(0x6fff_4c09))),
    ("llvm_bb_addr_map", Some(BlockKind::Other(0x6fff_4c0a))),
    ("llvm_offloading", Some(BlockKind::Other(0x6fff_4c0b))),
    ("llvm_lto", Some(BlockKind::Other(0x6fff_4c0c))),
    ("llvm_jt_sizes", Some(BlockKind::Other(0x6fff_4c0d))),
];

/// What ELF's conventions say of a section with this name.
fn conventional_attributes(name: &str) -> Attributes {
    let is =
        |base: &str| name.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let data = BlockFlags::ALLOC | BlockFlags::WRITE;
    let (flags, kind) = match () {
        _ if is(".text") || name == ".init" || name == ".fini" => {
            (BlockFlags::ALLOC | BlockFlags::EXECUTE, BlockKind::Plain)
        }
        _ if is(".rodata") || name == ".rodata1" || name == ".eh_frame" => {
            (BlockFlags::ALLOC, BlockKind::Plain)
        }
        _ if is(".data") || is(".bss") || name == ".data1" => (data, BlockKind::Plain),
        _ if is(".tdata") || is(".tbss") => (data | BlockFlags::TLS, BlockKind::Plain),
        _ if is(".init_array") => (data, BlockKind::InitArray),
        _ if is(".fini_array") => (data, BlockKind::FiniArray),
        _ if is(".preinit_array") => (data, BlockKind::PreinitArray),
        _ if name.starts_with(".note") && name != ".note.GNU-stack" => (BlockFlags::empty(), BlockKind::Note),
        _ => (BlockFlags::empty(), BlockKind::Plain),
    };
    Attributes { kind, is_zero_fill: is(".bss") || is(".tbss"), ..Attributes::of(flags) }
}

impl Assembler<'_> {
    /// The section that ELF calls `name`, or this format's counterpart of it.
    pub fn conventional_section(&mut self, name: &str, loc: Loc) -> SectionId {
        let own_name = match self.format {
            Format::Elf => name,
            Format::Coff => coff::section_name(name),
            Format::MachO => apple::section_name(name),
        };
        let key = SectionKey::named(own_name);
        self.sections.find(&key).unwrap_or_else(|| {
            let mut attributes = conventional_attributes(name);
            match self.format {
                Format::Coff if !attributes.flags.contains(BlockFlags::ALLOC) => {
                    attributes.flags |= BlockFlags::COFF_DISCARDABLE;
                }
                // A variable's descriptor holds the plain address of its first value.
                Format::MachO => attributes.flags -= BlockFlags::TLS,
                _ => {}
            }
            self.sections.open(key, attributes, loc)
        })
    }

    pub fn standard_section(&mut self, cursor: &mut Cursor, name: &str) -> Result {
        let section = self.conventional_section(name, cursor.statement());
        self.record_section(section, cursor.loc(0..cursor.head().len()));
        self.switch_to_subsection(cursor, section)
    }

    fn switch_to_subsection(&mut self, cursor: &mut Cursor, section: SectionId) -> Result {
        let number = if cursor.at_end() { Ok(0) } else { self.subsection_number(cursor) };
        self.sections.switch(section, *number.as_ref().unwrap_or(&0));
        number.map(drop)
    }

    fn subsection_number(&mut self, cursor: &mut Cursor) -> Result<u32> {
        Ok(self.number_in(cursor, "the subsection", 0..=u16::MAX.into())? as u32)
    }

    /// Switches to the section that a directive names. `is_explicit` says that the directive gave attributes.
    pub fn enter_section(
        &mut self,
        key: SectionKey,
        attributes: Attributes,
        is_explicit: bool,
        loc: Loc,
    ) -> SectionId {
        let section = self.sections.open(key, attributes, loc);
        self.sections.switch(section, 0);
        self.record_section(section, loc);
        // GCC's `-mpure-code` gives this flag to a `.text` that it has opened already.
        self.sections.all[section].attributes.flags |= attributes.flags & BlockFlags::EXECUTE_ONLY;
        let first = &self.sections.all[section];
        if is_explicit
            && (first.attributes.flags - BlockFlags::EXECUTE_ONLY, first.attributes.is_zero_fill)
                != (attributes.flags - BlockFlags::EXECUTE_ONLY, attributes.is_zero_fill)
        {
            let message = format!("`{}` keeps the flags and type that it was first given", first.key.name);
            self.report(
                Problem::warning(codes::BAD_SECTION, loc, message)
                    .with_related(first.loc, "first opened here"),
            );
        }
        section
    }

    fn section(&mut self, cursor: &mut Cursor) -> Result {
        match self.format {
            Format::Coff => return self.coff_section(cursor),
            Format::MachO => return self.apple_section(cursor),
            Format::Elf => {}
        }
        let (name, loc) = section_name(cursor)?;
        let mut attributes = conventional_attributes(&name);
        let mut key = SectionKey::named(name);
        let mut subsection = 0;
        if cursor.eat(b',') && !matches!(cursor.peek(), b'"' | b'#') {
            if cursor.peek().is_ascii_alphabetic() || cursor.peek() == b'_' {
                return Err(cursor.expected("flags in quotes, such as `\"ax\"`"));
            }
            subsection = self.subsection_number(cursor)?;
            cursor.eat(b',');
        }
        let is_explicit = !cursor.at_end();
        // The section is entered even after an error, so that its statements do not land in another.
        let outcome =
            if is_explicit { self.elf_attributes(cursor, &mut key, &mut attributes) } else { Ok(()) };
        let section = self.enter_section(key, attributes, is_explicit && outcome.is_ok(), loc);
        self.sections.current = self.sections.subsection(section, subsection);
        outcome
    }

    fn elf_attributes(
        &mut self,
        cursor: &mut Cursor,
        key: &mut SectionKey,
        attributes: &mut Attributes,
    ) -> Result {
        if cursor.peek() == b'#' {
            return for_each(cursor, |cursor| {
                use BlockFlags as F;
                let names = [
                    ("alloc", F::ALLOC),
                    ("write", F::WRITE),
                    ("execinstr", F::EXECUTE),
                    ("exclude", F::EXCLUDE),
                    ("tls", F::TLS),
                ];
                cursor.expect(b'#')?;
                attributes.flags |= cursor.choice("a section flag", &names)?;
                Ok(())
            });
        }
        let start = cursor.at;
        let letters = cursor.string()?;
        attributes.flags |= elf_flags(&letters, cursor.since(start))?;
        if cursor.eat(b',') && (cursor.eat(b'@') || cursor.eat(b'%') || cursor.peek() == b'"') {
            let kind = match cursor.peek() {
                b'0'..=b'9' => {
                    Some(BlockKind::Other(self.number_in(cursor, "the type", 0..=u32::MAX.into())? as u32))
                }
                _ => cursor.choice("a section type", SECTION_TYPES)?,
            };
            (attributes.kind, attributes.is_zero_fill) = (kind.unwrap_or_default(), kind.is_none());
            cursor.eat(b',');
        }
        if letters.contains(&b'M') && cursor.at_end() {
            attributes.flags -= BlockFlags::MERGE;
            let message = "the flag `M` needs the size of an entry after the type, so nothing will be merged";
            self.report(Problem::warning(codes::BAD_SECTION, cursor.since(start), message));
        } else if letters.contains(&b'M') {
            attributes.entry_size =
                self.number_in(cursor, "the size of an entry", 1..=u32::MAX.into())? as u64;
            cursor.eat(b',');
        }
        if letters.contains(&b'o') {
            key.linked_to = if cursor.eat(b'0') { None } else { Some(self.signature(cursor)?) };
            cursor.eat(b',');
        }
        if letters.contains(&b'G') {
            key.group = Some(self.signature(cursor)?);
            attributes.selection =
                (cursor.eat(b',') && cursor.eat_keyword("comdat")).then_some(Selection::Any);
            cursor.eat(b',');
        } else if letters.contains(&b'?') {
            let last = self.sections.section();
            (key.group, attributes.selection) = (last.key.group, last.attributes.selection);
        }
        if cursor.eat_keyword("unique") {
            cursor.expect(b',')?;
            key.unique = Some(self.number(cursor)?);
        }
        Ok(())
    }

    /// Reads the symbol that names a group or stands for a section.
    pub fn signature(&mut self, cursor: &mut Cursor) -> Result<Sym> {
        let (name, loc) = section_name(cursor)?;
        let symbol = self.symbols.named(name.as_bytes(), loc);
        self.mention(symbol, loc);
        Ok(symbol)
    }

    fn link_once(&mut self, cursor: &mut Cursor) -> Result {
        let selection = if cursor.at_end() { Some(Selection::Any) } else { coff::selection(cursor)? };
        self.keep_one_copy(self.sections.current_id(), selection, cursor.statement());
        Ok(())
    }

    /// Makes a section a group of its own name.
    pub fn keep_one_copy(&mut self, section: SectionId, selection: Option<Selection>, loc: Loc) {
        let section = &mut self.sections.all[section];
        let signature = self.symbols.named(section.key.name.as_bytes(), loc);
        (section.key.group, section.attributes.selection) = (Some(signature), selection);
    }

    fn begin_structure(&mut self, cursor: &mut Cursor) -> Result {
        let offset = self.number_in(cursor, "the offset", 0..=1 << 30)?;
        let unique = Some(self.sections.all.len() as i64);
        let key = SectionKey { name: STRUCTURE.into(), unique, ..SectionKey::default() };
        let section = self.sections.open(
            key,
            Attributes { is_zero_fill: true, ..Attributes::default() },
            cursor.statement(),
        );
        self.sections.switch(section, 0);
        self.sections.stream().len = offset as u32;
        self.sections.stream().is_structure = true;
        Ok(())
    }

    /// The value of `.` after `.struct`.
    #[inline]
    pub fn structure_offset(&mut self) -> Option<Expr> {
        let stream = self.sections.stream();
        stream.is_structure.then_some(Expr::Number(stream.len.into()))
    }

    fn ident(&mut self, cursor: &mut Cursor) -> Result {
        let text = cursor.string()?;
        if self.format == Format::Elf {
            let flags = BlockFlags::MERGE | BlockFlags::STRINGS;
            let key = SectionKey::named(".comment");
            let section = self.sections.open(
                key,
                Attributes { entry_size: 1, ..Attributes::of(flags) },
                cursor.statement(),
            );
            self.at_end_of(section, |this| {
                if this.sections.stream().len == 0 {
                    this.emit(&[0]);
                }
                this.emit(&text);
                this.emit(&[0]);
            });
        }
        Ok(())
    }

    /// Runs `work` at the end of `section`, and comes back.
    pub fn at_end_of<T>(&mut self, section: SectionId, work: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.sections.current, self.sections.previous);
        self.sections.switch_to_end(section);
        let result = work(self);
        (self.sections.current, self.sections.previous) = saved;
        result
    }
}

/// A section's name may hold any character but a comma or a space.
pub fn section_name(cursor: &mut Cursor) -> Result<(SmolStr, Loc)> {
    let (name, loc) = match cursor.peek() {
        b'"' => cursor.name("")?,
        0 | b',' => return Err(cursor.expected("a name")),
        _ => {
            let (name, loc) = cursor.field();
            (name.into(), loc)
        }
    };
    Ok((to_name(&name), loc))
}

fn elf_flags(letters: &[u8], loc: Loc) -> Result<BlockFlags> {
    let text = show(letters);
    let number =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    if let Ok(bits) = number {
        return Ok(BlockFlags::from_bits_truncate(bits.into()));
    }
    let flag = |letter: &u8| {
        Ok(match letter {
            b'a' => BlockFlags::ALLOC,
            b'w' => BlockFlags::WRITE,
            b'x' => BlockFlags::EXECUTE,
            b'M' => BlockFlags::MERGE,
            b'S' => BlockFlags::STRINGS,
            b'T' => BlockFlags::TLS,
            b'R' => BlockFlags::RETAIN,
            b'e' => BlockFlags::EXCLUDE,
            b'y' => BlockFlags::EXECUTE_ONLY,
            b'G' | b'o' | b'?' => BlockFlags::empty(),
            _ => {
                let letter = letter.escape_ascii();
                let message = format!(
                    "`{letter}` is not a flag of an ELF section: use a, w, x, M, S, G, T, R, e, o or y"
                );
                return Err(Problem::error(codes::BAD_OPERAND, loc, message));
            }
        })
    };
    letters.iter().map(flag).collect()
}
