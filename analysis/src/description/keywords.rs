//! A line of help for each keyword of a description.

/// Each usage starts with its keyword.
type Keywords = &'static [(&'static str, &'static str)];

pub const DECLARATIONS: Keywords = &[
    ("processor NAME \"sentence\"", "Names the processor."),
    ("unit BITS", "Instructions are made of units of this size, the most significant first."),
    ("byte-order big|little", "The order of the bytes in data and in each unit."),
    ("address-bits BITS", "The width of an address."),
    ("addressing BITS", "How many bits each address names."),
    ("comment ;|#|@", "What starts a comment in assembly, besides `//`."),
    ("elf-machine NUMBER", "The `e_machine` of its ELF files."),
    ("elf-flags NUMBER", "The `e_flags` of its ELF files."),
    ("addends explicit|implicit", "Whether its objects keep addends in the records, or in the patched bits."),
    (
        "memory LOW..HIGH",
        "Memory that can be read, written and run. The stack starts at the end of the last.",
    ),
    ("origin ADDRESS", "Where a link with no script puts the program."),
    ("device console|exit|counter|latch ADDRESS", "A memory-mapped device."),
    ("registers NAME \"phrase\" r{0..7} sp=7", "A table of the names of registers."),
    ("names NAME \"phrase\" a b c", "A table of names for the values 0, 1, 2."),
    ("state NAME:BITS", "The width of each register of a table, or of a single register."),
    ("zero REGISTER", "A register that always reads as 0."),
    ("calls", "The calling convention: lines for `stack`, `link`, `arguments`, `results` and `saved`."),
    ("fields NAME:BITS", "Widths for the fields that forms use without one."),
    ("operand NAME PARAMETERS = SYNTAX", "A named piece of syntax."),
    ("form NAME", "A layout of bits, and the rows that share it."),
    ("relocation NAME NUMBER OPTIONS", "A relocation type, with a `data` or a `bits` line below."),
    ("relocations NAME modifier=RELOCATION", "The relocation for each modifier. `_` is a symbol with none."),
    ("define NAME(PARAMETERS)", "Statements that `does` lines can call."),
    ("pseudo NAME PARAMETERS", "A macro for text that no row fits."),
    ("format EXTENSION", "An executable format: what its files hold, in order."),
    ("feature NAME", "An extension that rows can need."),
];

pub const WITHIN: Keywords = &[
    ("bits 0001 op:2 Rd", "Draws the bits, from the highest."),
    ("syntax OPERANDS", "The operands of the rows below."),
    ("alias OPERANDS", "A spelling that disassembly prefers."),
    ("accept OPERANDS", "A spelling that is only read."),
    ("where FORMULA", "Has to hold, in both directions."),
    ("refuse FORMULA \"reason\"", "A combination that decodes, but does not assemble."),
    ("does STATEMENTS", "What the row above does. Above all the rows, it runs first for each."),
    ("int FORMULA", "A number. The formula says how the fields give it."),
    ("address FORMULA", "An absolute address."),
    ("label FORMULA", "A distance from this instruction."),
    ("symbol RELOCATION", "A symbol that only a relocation fills in."),
    ("with RELOCATION", "What fills the operand in for a symbol."),
    ("as NAME", "What `does` calls the operand's value."),
    ("ahead N", "The label counts from this far past the instruction."),
    ("signed(VALUE)", "The bits as a number in two's complement."),
    ("wrap(VALUE, BITS)", "A number of so many bits, written with or without a sign."),
    ("join(HIGH, LOW)", "The bits of several values side by side."),
    ("let NAME = VALUE", "Names a value."),
    ("if VALUE { ... }", "Runs the statements unless the value is 0."),
    ("else { ... }", "Runs the statements if the `if` did not."),
    ("goto ADDRESS", "Sets the next instruction."),
    ("call ADDRESS", "As `goto`, and starts a frame of the call stack."),
    ("return ADDRESS", "As `goto`, and ends a frame of the call stack."),
    ("pc", "The address of this instruction."),
    ("next", "The address after this instruction."),
    ("mem8[ADDRESS]", "A byte of memory."),
    ("mem16[ADDRESS]", "16 bits of memory."),
    ("mem32[ADDRESS]", "32 bits of memory."),
    ("mem64[ADDRESS]", "64 bits of memory."),
    ("put(BYTE)", "Prints a byte."),
    ("print(ADDRESS, LENGTH)", "Prints memory."),
    ("input()", "A byte of input, or all ones at its end."),
    ("exit(STATUS)", "Ends the program."),
    ("nothing", "Does nothing."),
];

pub fn name(usage: &str) -> &str {
    &usage[..usage.find([' ', '(', '[']).unwrap_or(usage.len())]
}

pub fn find(keywords: Keywords, word: &str) -> Option<(&'static str, &'static str)> {
    keywords.iter().find(|(usage, _)| name(usage) == word).copied()
}
