//! Instruction sets as reversible tables. docs/instruction-tables.md describes the language.
//!
//! Reading a description only notes where each declaration stands. A row is compiled when an
//! instruction first reaches it, so start-up does not grow with the tables.

mod bits;
mod builtin;
pub mod codec;
mod decode;
mod describe;
mod described;
mod encode;
mod features;
mod formula;
mod lint;
mod names;
mod outline;
mod print;
mod program;
mod read;
mod word;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use smol_str::SmolStr;

use self::bits::Bits;
pub use self::decode::{Disassembler, Disassembly, Instruction, Pattern};
pub use self::describe::{Description, Field};
pub(crate) use self::described::{OperandValue, RelocationUse};
pub use self::encode::{
    Completions, Effort, Encoder, Encoding, Fixup, NoSymbols, Operands, Rejection, RejectionKind, Request,
    Suggestion, Value,
};
use self::features::Need;
pub use self::features::{FeatureKind, FeatureTable, Features, UnknownFeature};
use self::names::Names;
use self::program::Op;
pub use self::read::without_comments;
pub(crate) use self::read::{
    Fault, Faults, Infix, Operator, Read, content_lines, fault, first_word, split_sentence,
};
use self::word::Key;
use crate::{Arch, Order};

/// One instruction set.
pub struct Isa {
    text: Cow<'static, str>,
    /// Whose relocation names the table uses, and with them Arm's optional `#`.
    arch: Option<Arch>,
    /// How an instruction is stored.
    order: Order,
    /// How many bytes an address names.
    word_size: u8,
    /// The declarations that say more about the processor than its syntax and bits.
    others: Vec<(&'static str, Excerpt)>,
    /// Each `does` line, with the rows that it is for.
    effects: Vec<(Range<usize>, Excerpt)>,
    /// How much more work compiling may take, which keeps a user's description from growing without end.
    budget: AtomicUsize,
    /// The tables of the registers that take a suffix written on the mnemonic, and of the suffixes.
    shared_suffix: Option<Excerpt>,
    features: FeatureTable,
    /// The widths of fields that forms use without giving one.
    widths: FxHashMap<SmolStr, u8>,
    /// Named parts of a `bits` line.
    runs: FxHashMap<SmolStr, Excerpt>,
    /// What each stem does, for rows that do not say.
    meanings: FxHashMap<Key, Excerpt>,
    context: Vec<FieldPlace>,
    tables: FxHashMap<SmolStr, Table>,
    operands: FxHashMap<SmolStr, Operand>,
    forms: Vec<Form>,
    syntaxes: Vec<Syntax>,
    rows: Vec<Row>,
    by_stem: FxHashMap<Key, SmallVec<[RowId; 4]>>,
    registers: OnceLock<FxHashSet<Key>>,
    all_mnemonics: OnceLock<Vec<String>>,
    decoder: OnceLock<decode::Index>,
}

/// A fault in a description, with where it stands in the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TableError {
    pub range: Range<usize>,
    pub message: String,
    pub is_warning: bool,
}

/// One way of writing one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowId(u32);

/// A part of the description's text.
#[derive(Clone, Copy, Debug, Default)]
struct Excerpt {
    start: u32,
    end: u32,
}

/// Compiled on first use.
type Lazy<T> = OnceLock<Result<T, Box<TableError>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TableKind {
    Names,
    Registers,
    Relocations,
    /// One relocation of a described processor. Its body is that relocation's number.
    Relocation,
}

struct Table {
    kind: TableKind,
    /// The widths of a value's parts, as in `sysreg:2:3:4:4:3`.
    widths: Excerpt,
    body: Excerpt,
    names: Lazy<Arc<Names>>,
}

/// A named piece of syntax, with parameters.
struct Operand {
    parameters: Excerpt,
    body: Excerpt,
}

/// A layout of bits that several rows share.
struct Form {
    name: Excerpt,
    bits: Excerpt,
    /// What its section needs, and what it does itself.
    needs: [Excerpt; 2],
    rules: Vec<Excerpt>,
    layout: Lazy<Box<Layout>>,
}

struct Layout {
    fixed: Bits,
    fields: Vec<FieldPlace>,
    /// In bytes.
    size: usize,
}

#[derive(Clone)]
struct FieldPlace {
    name: SmolStr,
    /// Quicker to compare than the name.
    key: Key,
    shift: u8,
    width: u8,
}

impl FieldPlace {
    fn new(name: &str, shift: u8, width: u8) -> FieldPlace {
        FieldPlace { name: name.into(), key: Key::new(name.as_bytes()), shift, width }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// What the decoder gives.
    Real,
    /// Another spelling, which disassembly prefers.
    Alias,
    /// Another spelling, which is only read.
    Accepted,
}

struct Syntax {
    role: Role,
    text: Excerpt,
    rules: Vec<Excerpt>,
    /// All its rows share one program.
    operands: Lazy<Box<[Op]>>,
}

struct Row {
    form: u32,
    syntax: u32,
    line: Excerpt,
    head: Lazy<Box<Head>>,
    mnemonic: Lazy<Box<[Op]>>,
}

/// What a row settles before any text is read.
struct Head {
    fixed: Bits,
    /// Field values that belong to other rows, or to none.
    excluded: Vec<Bits>,
    need: Need,
    size: usize,
}

impl Head {
    #[inline]
    fn allows(&self, bits: Bits) -> bool {
        !self.excluded.iter().any(|excluded| bits.includes(*excluded))
    }
}

impl Isa {
    pub fn feature_table(&self) -> &FeatureTable {
        &self.features
    }

    /// Whether some instructions are longer than others.
    pub fn has_several_sizes(&self) -> bool {
        let mut sizes = self.forms.iter().filter_map(|form| Some(self.layout(form).ok()?.size));
        sizes.next().is_some_and(|first| sizes.any(|size| size != first))
    }

    pub fn is_register(&self, name: &[u8]) -> bool {
        name.len() <= 8 && self.register_keys().contains(&Key::new(name))
    }

    /// Every register's name, in no order and with repeats.
    pub fn registers(&self) -> impl Iterator<Item = &str> {
        let tables = self.tables.values().filter(|table| table.kind == TableKind::Registers);
        tables
            .filter_map(|table| self.names(table).ok())
            .flat_map(|names| &names.all)
            .map(|name| name.text.as_str())
    }

    #[inline]
    fn has_optional_hash(&self) -> bool {
        self.arch.is_some()
    }

    fn register_keys(&self) -> &FxHashSet<Key> {
        self.registers.get_or_init(|| self.registers().map(|name| Key::new(name.as_bytes())).collect())
    }

    /// The table that the `shared-suffix` line names at this position.
    fn shared_suffix_table(&self, position: usize) -> Option<&Names> {
        let name = self.slice(self.shared_suffix?).split_ascii_whitespace().nth(position)?;
        self.names(self.tables.get(name)?).ok().map(|names| &**names)
    }

    fn slice(&self, excerpt: Excerpt) -> &str {
        &self.text[excerpt.start as usize..excerpt.end as usize]
    }

    fn row(&self, id: RowId) -> &Row {
        &self.rows[id.0 as usize]
    }

    fn row_ids(&self) -> impl DoubleEndedIterator<Item = RowId> + use<> {
        (0..self.rows.len() as u32).map(RowId)
    }

    fn form_of(&self, row: &Row) -> &Form {
        &self.forms[row.form as usize]
    }

    fn syntax_of(&self, row: &Row) -> &Syntax {
        &self.syntaxes[row.syntax as usize]
    }
}
