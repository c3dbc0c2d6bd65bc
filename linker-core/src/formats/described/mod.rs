//! Executable formats that users describe: a conversion from a linked image, and the way back.
//!
//! Both directions walk the format's items to learn where each field lies and what each variable is. Writing
//! then fills the fields in from those; loading holds the fields against them.

mod load;
mod write;

use addend_isa::Order;
use addend_isa::custom::executable::{Checksum, Term, Variable};
use addend_syntax::Span;
use rustc_hash::FxHashMap;

pub use self::load::load_executable;
pub use self::write::write_executable;
use crate::Image;

/// A number in the file.
struct Field<'f> {
    offset: usize,
    size: u8,
    big_endian: bool,
    value: &'f Term,
    /// Which segment's variables it sees.
    segment: usize,
    span: Span,
}

#[derive(Default)]
struct Layout<'f> {
    fields: Vec<Field<'f>>,
    labels: FxHashMap<&'f str, u64>,
    variables: FxHashMap<(Variable, usize), u64>,
}

/// Why a term has no value.
enum Unknown {
    /// The file or the program does not say. Holds what is lacking.
    Lacks(String),
    Invalid(&'static str),
}

impl Field<'_> {
    fn range(&self) -> std::ops::Range<usize> {
        self.offset..self.offset + usize::from(self.size)
    }

    fn order(&self) -> Order {
        Order { unit: self.size, big_endian: self.big_endian }
    }

    /// Whether it fits, with or without a sign.
    fn holds(&self, value: u64) -> bool {
        let spare = 64 - 8 * u32::from(self.size);
        value.leading_zeros() >= spare || value.leading_ones() > spare
    }

    fn store(&self, bytes: &mut [u8], value: u64) {
        bytes[self.range()].copy_from_slice(&self.order().store(value, self.size.into()));
    }
}

impl Layout<'_> {
    fn key(variable: Variable, segment: usize) -> (Variable, usize) {
        (variable, if variable.is_of_segment() { segment } else { 0 })
    }

    fn get(&self, variable: Variable, segment: usize) -> Option<u64> {
        self.variables.get(&Layout::key(variable, segment)).copied()
    }

    /// The first value that a variable is given stays.
    fn set(&mut self, variable: Variable, segment: usize, value: u64) {
        self.variables.entry(Layout::key(variable, segment)).or_insert(value);
    }

    /// The fields in the order that they are filled in.
    fn plain_then_checksums(&self) -> impl Iterator<Item = &Field<'_>> {
        let fields =
            |checksums| self.fields.iter().filter(move |field| has_checksum(field.value) == checksums);
        fields(false).chain(fields(true))
    }

    fn evaluate(&self, term: &Term, context: &Context) -> Result<u64, Unknown> {
        let lacks = |what: &str, name: &str| Unknown::Lacks(format!("the program has no {what} `{name}`"));
        let section =
            |name| context.image.and_then(|image| image.section(name)).ok_or_else(|| lacks("section", name));
        let both =
            |sides: &[Term; 2]| Ok((self.evaluate(&sides[0], context)?, self.evaluate(&sides[1], context)?));
        Ok(match term {
            Term::Number(number) => *number,
            Term::Variable(variable) => self.get(*variable, context.segment).ok_or_else(|| {
                Unknown::Lacks(format!("nothing in the format gives `{}` a value", variable.name()))
            })?,
            Term::Label(name) => self.labels.get(name.as_str()).copied().unwrap_or_default(),
            Term::Symbol(name) => {
                let symbol = context
                    .image
                    .and_then(|image| image.symbol(name))
                    .ok_or_else(|| lacks("symbol", name))?;
                (symbol.address | u64::from(symbol.thumb)) / context.word_size
            }
            Term::SectionAddress(name) => section(name)?.address / context.word_size,
            Term::SectionSize(name) => section(name)?.size.div_ceil(context.word_size),
            Term::Checksum(kind, range) => {
                let (from, to) = both(range)?;
                let bytes = context.bytes.get(from as usize..to as usize);
                checksum(*kind, bytes.ok_or(Unknown::Invalid("this range is not within the file"))?)
            }
            Term::Binary(operator, sides) => {
                let (a, b) = both(sides)?;
                operator.apply(a, b).ok_or(Unknown::Invalid("this divides by zero"))?
            }
        })
    }
}

struct Context<'c> {
    bytes: &'c [u8],
    image: Option<&'c Image>,
    segment: usize,
    word_size: u64,
}

fn has_checksum(term: &Term) -> bool {
    match term {
        Term::Binary(_, sides) => sides.iter().any(has_checksum),
        _ => matches!(term, Term::Checksum(..)),
    }
}

fn checksum(kind: Checksum, bytes: &[u8]) -> u64 {
    match kind {
        Checksum::Crc32 => crc32fast::hash(bytes).into(),
        Checksum::Xor8 => bytes.iter().fold(0, |all, byte| all ^ byte).into(),
        Checksum::Sum { size, big_endian } => {
            let unit = |chunk: &[u8]| {
                // A last unit that is cut short is filled up with zeros.
                let mut whole = [0; 8];
                whole[..chunk.len()].copy_from_slice(chunk);
                Order { unit: size, big_endian }.load(&whole[..size.into()])
            };
            bytes.chunks(size.into()).map(unit).fold(0, u64::wrapping_add) & u64::MAX >> (64 - 8 * size)
        }
    }
}

/// Where padding from `offset` ends. `None` if that is behind it.
fn padded(offset: usize, to: u64, exact: bool) -> Option<usize> {
    let end = if exact { to as usize } else { offset.next_multiple_of(to as usize) };
    (end >= offset).then_some(end)
}
