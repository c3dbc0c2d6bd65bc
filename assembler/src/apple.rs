//! Apple's dialect: Mach-O's sections, modifiers and directives.
//!
//! A section is known by its segment and name together, as in `__TEXT,__text`.

use addend_linker_core::graph::{Binding, BlockFlags, BlockKind, Visibility};
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::directives::symbol::make_global;
use crate::directives::{Directive, directive, ignored};
use crate::problem::Result;
use crate::sections::{Attributes, SectionId, SectionKey};
use crate::text::{Cursor, lowercase, show};

pub const DIRECTIVES: &[Directive] = &[
    directive(".const", "", "Switches to the section for constants.", |a, c| {
        a.standard_section(c, ".rodata")
    }),
    directive(".cstring", "", "Switches to the section for C strings.", |a, c| {
        a.apple_shorthand(c, "__TEXT,__cstring")
    }),
    directive(".const_data", "", "Switches to the section for constants that hold addresses.", |a, c| {
        a.apple_shorthand(c, "__DATA,__const")
    }),
    directive(".static_data", "", "Switches to the section for static data.", |a, c| {
        a.apple_shorthand(c, "__DATA,__static_data")
    }),
    directive(".static_const", "", "Switches to the section for static constants.", |a, c| {
        a.apple_shorthand(c, "__TEXT,__static_const")
    }),
    directive(".literal4", "", "Switches to the section for 4-byte constants.", |a, c| {
        a.apple_literals(c, 4)
    }),
    directive(".literal8", "", "Switches to the section for 8-byte constants.", |a, c| {
        a.apple_literals(c, 8)
    }),
    directive(".literal16", "", "Switches to the section for 16-byte constants.", |a, c| {
        a.apple_literals(c, 16)
    }),
    directive(".mod_init_func", "", "Switches to the list of constructors.", |a, c| {
        a.apple_shorthand(c, CONSTRUCTORS)
    }),
    directive(".mod_term_func", "", "Switches to the list of destructors.", |a, c| {
        a.apple_shorthand(c, DESTRUCTORS)
    }),
    directive(".constructor .destructor", "", "Switches to the section of that name in `__TEXT`.", |a, c| {
        a.apple_shorthand(c, &format!("__TEXT,__{}", show(&lowercase(&c.head()[1..]))))
    }),
    directive(".tlv", "", "Switches to the descriptors of thread-local variables.", |a, c| {
        a.apple_shorthand(c, "__DATA,__thread_vars")
    }),
    directive(".thread_init_func", "", "Switches to the list of a thread's constructors.", |a, c| {
        a.apple_shorthand(c, "__DATA,__thread_init")
    }),
    directive(".dyld", "", "Switches to the section for the dynamic linker.", |a, c| {
        a.apple_shorthand(c, "__DATA,__dyld")
    }),
    directive(
        ".zerofill",
        "segment, section[, symbol, size[, power]]",
        "Reserves zeroed storage in a section.",
        |a, c| {
            let (name, loc) = segment_and_section(c)?;
            let section = a.sections.open(SectionKey::named(&name), attributes(&name, "zerofill"), loc);
            if c.eat(b',') { a.zero_fill(c, section) } else { Ok(()) }
        },
    ),
    directive(".tbss", "symbol, size[, power]", "Reserves zeroed thread-local storage.", |a, c| {
        let section = a.conventional_section(".tbss", c.statement());
        a.zero_fill(c, section)
    }),
    directive(
        ".private_extern",
        "symbol, ...",
        "Lets other files of this program, but no library, use a symbol.",
        |a, c| {
            a.mark(c, |symbol| {
                make_global(symbol);
                symbol.visibility = Visibility::Hidden;
            })
        },
    ),
    directive(
        ".weak_definition .weak_reference .weak_def_can_be_hidden",
        "symbol, ...",
        "Lets another definition win, or the symbol stay undefined.",
        |a, c| a.mark(c, |symbol| symbol.binding = Some(Binding::Weak)),
    ),
    directive(
        ".no_dead_strip .alt_entry .cold .reference .lazy_reference .symbol_resolver .indirect_symbol",
        "symbol",
        "Tells Apple's linker about a symbol. It has no effect here.",
        |a, c| a.mark(c, |_| {}),
    ),
    ignored(
        ".subsections_via_symbols .loh .data_region .end_data_region .linker_option .ptrauth_abi_version",
        "Gives a hint to Apple's linker. It has no effect here.",
    ),
    ignored(
        ".build_version .macosx_version_min .ios_version_min .tvos_version_min .watchos_version_min",
        "Names the oldest system that the code runs on. It has no effect here.",
    ),
];

const CONSTRUCTORS: &str = "__DATA,__mod_init_func";
const DESTRUCTORS: &str = "__DATA,__mod_term_func";

/// Mach-O's counterpart of one of ELF's sections.
pub fn section_name(name: &str) -> &str {
    match name {
        ".text" => "__TEXT,__text",
        ".rodata" => "__TEXT,__const",
        ".data" => "__DATA,__data",
        ".bss" => "__DATA,__bss",
        ".tdata" => "__DATA,__thread_data",
        ".tbss" => "__DATA,__thread_bss",
        _ => name,
    }
}

/// What the tables call `name@modifier`. A thread-local variable is reached by the address of its descriptor.
pub fn modifier(name: &str) -> Option<&'static str> {
    Some(match name {
        "page" => "",
        "pageoff" => "lo12",
        "gotpage" | "tlvppage" => "got",
        "gotpageoff" | "tlvppageoff" => "got_lo12",
        _ => return None,
    })
}

fn attributes(name: &str, options: &str) -> Attributes {
    let (segment, section) = name.split_once(',').unwrap_or_default();
    let is_code = section == "__text" || options.contains("_instructions");
    let flags = match segment {
        "__DWARF" | "__LLVM" | "__LD" => BlockFlags::empty(),
        _ if is_code => BlockFlags::ALLOC | BlockFlags::EXECUTE,
        "__TEXT" => BlockFlags::ALLOC,
        _ => BlockFlags::ALLOC | BlockFlags::WRITE,
    };
    let kind = match name {
        CONSTRUCTORS => BlockKind::InitArray,
        DESTRUCTORS => BlockKind::FiniArray,
        _ => BlockKind::Plain,
    };
    Attributes { kind, is_zero_fill: options.contains("zerofill"), ..Attributes::of(flags) }
}

fn segment_and_section(cursor: &mut Cursor) -> Result<(String, Loc)> {
    let start = cursor.token_start();
    let (segment, _) = cursor.name("a segment, such as `__TEXT`")?;
    if !cursor.eat(b',') {
        return Err(cursor.expected("a segment and a section, such as `__TEXT,__text`"));
    }
    let (section, _) = crate::directives::section::section_name(cursor)?;
    Ok((format!("{},{section}", show(&segment)), cursor.since(start)))
}

impl Assembler<'_> {
    pub fn apple_section(&mut self, cursor: &mut Cursor) -> Result {
        let (name, loc) = segment_and_section(cursor)?;
        self.enter_section(SectionKey::named(&name), attributes(&name, &show(cursor.rest())), false, loc);
        Ok(())
    }

    fn apple_shorthand(&mut self, cursor: &Cursor, name: &str) -> Result {
        self.enter_section(SectionKey::named(name), attributes(name, ""), false, cursor.statement());
        Ok(())
    }

    fn apple_literals(&mut self, cursor: &Cursor, size: u64) -> Result {
        self.apple_shorthand(cursor, &format!("__TEXT,__literal{size}"))?;
        self.emit_alignment(size, size, crate::sections::Fill::ZERO, cursor.statement())
    }

    fn zero_fill(&mut self, cursor: &mut Cursor, section: SectionId) -> Result {
        let (symbol, loc, size) = self.storage(cursor)?;
        let align = if cursor.optional_operand() { self.power_alignment(cursor)? } else { 1 };
        self.reserve(section, symbol, loc, size, align)
    }
}
