//! What a script says, with its includes read and its `SECTIONS` commands joined into one list.

use addend_syntax::Span;
use smol_str::SmolStr;

use super::glob::Glob;

/// The output section whose blocks are left out.
pub(crate) const DISCARD: &str = "/DISCARD/";

/// A name and where it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: SmolStr,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Commands {
    pub statements: Vec<Statement>,
    /// Whether it has a `SECTIONS` command that replaces the default layout.
    pub lays_out: bool,
    pub insertions: Vec<Insertion>,
    /// A new name for a region, and the old one.
    pub aliases: Vec<(Word, Word)>,
    pub segments: Vec<Segment>,
    pub entry: Option<Word>,
    pub externs: Vec<Word>,
    pub cross_references: Vec<CrossReferenceBan>,
    pub versions: Vec<Version>,
    /// `LD_FEATURE("SANE_EXPR")`.
    pub sane_expressions: bool,
    pub uses_header_size: bool,
    /// The sections that `LOADADDR` asks about.
    pub load_addresses: Vec<SmolStr>,
    pub architecture: Option<Word>,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Assign(Assignment),
    /// An `ASSERT`.
    Evaluate(Expr),
    Region(Region),
    Section(Box<OutputSection>),
    Input(InputRule),
    Data {
        size: u8,
        value: Expr,
    },
    Text(Vec<u8>),
    Fill(Fill),
}

#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    /// `.` for the location counter.
    pub name: Word,
    pub value: Expr,
    pub provide: bool,
    pub hidden: bool,
    pub span: Span,
}

impl Assignment {
    pub fn moves_dot(&self) -> bool {
        self.name.text == "."
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Insertion {
    pub statements: Vec<Statement>,
    pub after: bool,
    pub anchor: Word,
}

#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub name: Word,
    /// The letters of `(rx!w)` before and after the `!`, in lower case.
    pub accepts: String,
    pub refuses: String,
    pub origin: Expr,
    pub length: Expr,
}

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub name: Word,
    pub kind: u32,
    pub has_file_header: bool,
    pub has_program_headers: bool,
    pub load_address: Option<Expr>,
    pub flags: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct OutputSection {
    pub name: Word,
    pub body: Vec<Statement>,
    pub placement: Placement,
    pub overlay: Option<OverlayRole>,
}

/// Everything around an output section's braces.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    pub address: Option<Expr>,
    pub load_address: Option<Expr>,
    pub align: Option<Expr>,
    pub input_align: Option<Expr>,
    pub align_with_input: bool,
    pub no_load: bool,
    /// `COPY`, `INFO`, `DSECT` or `OVERLAY`: it has an address, but takes no memory.
    pub no_alloc: bool,
    pub read_only: bool,
    pub elf_type: Option<u32>,
    /// `ONLY_IF_RW` or, if false, `ONLY_IF_RO`.
    pub only_if_writable: Option<bool>,
    pub region: Option<Word>,
    pub load_region: Option<Word>,
    pub segments: Vec<Word>,
    pub fill: Option<Fill>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OverlayRole {
    pub last: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Fill {
    /// A plain hexadecimal number gives a pattern of its own length.
    Pattern(Vec<u8>),
    Word(Expr),
}

/// An input section description, such as `KEEP(*crt0.o(.init .init.*))`.
#[derive(Clone, Debug)]
pub(crate) struct InputRule {
    pub file: Wildcard,
    /// Never empty: a bare file name takes `*`.
    pub sections: Vec<Wildcard>,
    pub with_flags: u64,
    pub without_flags: u64,
    pub keep: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Wildcard {
    pub glob: Glob,
    /// The outermost first.
    pub sorts: Vec<Sort>,
    pub excluded_files: Vec<Glob>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Name,
    Alignment,
    InitPriority,
    /// Keeps the input order, whatever the command line says.
    None,
    Reverse,
}

/// `NOCROSSREFS`, or with `only_to_first`, `NOCROSSREFS_TO`.
#[derive(Clone, Debug)]
pub(crate) struct CrossReferenceBan {
    pub sections: Vec<Word>,
    pub only_to_first: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Version {
    pub name: Option<SmolStr>,
    pub parents: Vec<SmolStr>,
    pub patterns: Vec<VersionPattern>,
}

#[derive(Clone, Debug)]
pub(crate) struct VersionPattern {
    pub glob: Glob,
    pub global: bool,
    /// It is in an `extern "C++"` block.
    pub demangled: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Number(u64),
    Dot,
    HeaderSize,
    Symbol(Word),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>, Span),
    Conditional(Box<[Expr; 3]>),
    Call(Function, Vec<Expr>),
    Query(Query, Word),
    SegmentStart(SmolStr, Box<Expr>),
    Assert(Box<Expr>, SmolStr, Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Negate,
    Not,
    Invert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Max,
    Min,
    Align,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    BothTrue,
    EitherTrue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Absolute,
    AlignDot,
    Log2Ceil,
    DataSegmentAlign,
    DataSegmentEnd,
    DataSegmentRelroEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Query {
    Address,
    LoadAddress,
    Size,
    Alignment,
    Origin,
    Length,
    Defined,
    MaxPageSize,
    CommonPageSize,
}

impl Expr {
    /// Visits each symbol whose value the expression may read.
    pub fn each_symbol<'a>(&'a self, visit: &mut impl FnMut(&'a Word)) {
        let operands: &[Expr] = match self {
            Expr::Symbol(word) => return visit(word),
            Expr::Number(_) | Expr::Dot | Expr::HeaderSize | Expr::Query(..) => &[],
            Expr::Unary(_, value) | Expr::SegmentStart(_, value) | Expr::Assert(value, ..) => {
                std::slice::from_ref(value)
            }
            Expr::Binary(_, operands, _) => &operands[..],
            Expr::Conditional(operands) => &operands[..],
            Expr::Call(_, operands) => operands,
        };
        operands.iter().for_each(|operand| operand.each_symbol(visit));
    }
}

impl Statement {
    /// Visits this statement and those within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        visit(self);
        if let Statement::Section(section) = self {
            section.body.iter().for_each(visit);
        }
    }

    /// The expressions that the statement itself evaluates.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Statement::Assign(Assignment { value, .. }) | Statement::Evaluate(value) => vec![value],
            Statement::Data { value, .. } | Statement::Fill(Fill::Word(value)) => vec![value],
            Statement::Region(region) => vec![&region.origin, &region.length],
            Statement::Section(section) => {
                let Placement { address, load_address, align, input_align, .. } = &section.placement;
                [address, load_address, align, input_align].into_iter().flatten().collect()
            }
            Statement::Input(_) | Statement::Text(_) | Statement::Fill(_) => Vec::new(),
        }
    }
}
