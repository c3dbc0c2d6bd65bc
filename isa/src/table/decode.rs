//! From bytes to the row that they are, and to text.

use std::ops::Range;

use super::bits::{Bits, ones};
use super::print::{NoText, Printer, Text};
use super::word::Key;
use super::{Encoder, FieldPlace, Isa, NoSymbols, Request, Role, RowId};

/// For each size of instruction, the rows that can have each value of its top byte.
pub struct Index(Vec<(usize, Vec<Vec<Entry>>)>);

#[derive(Clone, Copy)]
struct Entry {
    mask: u64,
    value: u64,
    row: RowId,
    role: Role,
}

impl Index {
    fn new(isa: &Isa) -> Index {
        let mut sizes: Vec<(usize, Vec<Vec<Entry>>)> =
            (1..=8).map(|size| (size, vec![Vec::new(); 256])).collect();
        for row in isa.row_ids() {
            let role = isa.syntax_of(isa.row(row)).role;
            let Some(head) = isa.head(isa.row(row)).ok().filter(|_| role != Role::Accepted) else { continue };
            let (fixed, shift) = (head.fixed, head.size * 8 - 8);
            let entry = Entry { mask: fixed.known as u64, value: fixed.value as u64, row, role };
            let top = Bits::part(fixed.value >> shift, (fixed.known >> shift) & 0xff);
            for byte in top.completions(0xff & !top.known) {
                sizes[head.size - 1].1[byte.value as usize].push(entry);
            }
        }
        sizes.retain(|(_, buckets)| buckets.iter().any(|bucket| !bucket.is_empty()));
        Index(sizes)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub row: RowId,
    /// In bytes.
    pub size: usize,
    pub mask: u64,
    pub value: u64,
}

/// A decoded instruction. It is never an alias.
#[derive(Clone, Copy)]
pub struct Instruction<'i> {
    isa: &'i Isa,
    fields: &'i [FieldPlace],
    pub row: RowId,
    /// In bytes.
    pub size: usize,
    /// The bits as the table draws them: of several units, the first is the highest.
    pub word: u64,
}

impl<'i> Instruction<'i> {
    pub fn form(&self) -> &'i str {
        self.isa.slice(self.isa.form_of(self.isa.row(self.row)).name)
    }

    /// The fixed start of the mnemonic, without such suffixes as the condition.
    pub fn mnemonic(&self) -> &'i str {
        self.isa.stem(self.isa.row(self.row))
    }

    /// `None` where the form has no such field.
    #[inline]
    pub fn field(&self, name: &str) -> Option<u64> {
        let key = Key::new(name.as_bytes());
        let field = self.fields.iter().find(|field| field.key == key && field.name == name)?;
        Some((self.word >> field.shift) & ones(field.width.into()))
    }
}

impl Isa {
    /// The instruction that `bytes` start with.
    pub fn decode(&self, bytes: &[u8], request: &Request) -> Option<Instruction<'_>> {
        self.readings::<NoText>(bytes, request, Role::Real).next().map(|(instruction, _)| instruction)
    }

    /// The fixed bits of each row that [`Isa::decode`] can give. Not every way to fill in the rest is that row.
    pub fn patterns(&self) -> impl Iterator<Item = Pattern> {
        self.row_ids().filter(|&row| self.syntax_of(self.row(row)).role == Role::Real).filter_map(|row| {
            let head = self.head(self.row(row)).ok()?;
            Some(Pattern {
                row,
                size: head.size,
                mask: head.fixed.known as u64,
                value: head.fixed.value as u64,
            })
        })
    }

    fn readings<'i, 'r, T: Text>(
        &'i self,
        bytes: &[u8],
        request: &'r Request,
        role: Role,
    ) -> impl Iterator<Item = (Instruction<'i>, Printer<'r, T>)> {
        let sizes = self.decoder.get_or_init(|| Index::new(self)).0.iter();
        sizes
            .filter_map(move |(size, buckets)| Some((self.order.load(bytes.get(..*size)?), *size, buckets)))
            .flat_map(move |(word, size, buckets)| {
                let entries = buckets[(word >> (size * 8 - 8)) as usize].iter();
                entries
                    .filter(move |entry| word & entry.mask == entry.value && entry.role == role)
                    .filter_map(move |entry| {
                        let printed = Printer::print(self, self.row(entry.row), word, request)?;
                        let fields = &self.layout(self.form_of(self.row(entry.row))).ok()?.fields;
                        Some((Instruction { isa: self, fields, row: entry.row, size, word }, printed))
                    })
            })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disassembly {
    pub text: String,
    pub size: usize,
    pub row: RowId,
    /// Where the text has a distance from the program counter, and the address that it comes to.
    pub label: Option<(Range<usize>, u64)>,
}

pub struct Disassembler<'i> {
    isa: &'i Isa,
    encoder: Encoder<'i>,
}

impl<'i> Disassembler<'i> {
    pub fn new(isa: &'i Isa) -> Disassembler<'i> {
        Disassembler { isa, encoder: Encoder::new(isa) }
    }

    /// The instruction that `bytes` start with, as the first alias that assembles back to it.
    pub fn disassemble(&mut self, bytes: &[u8], request: &Request) -> Option<Disassembly> {
        let real = self.isa.readings::<String>(bytes, request, Role::Real).next()?;
        let bytes = &bytes[..real.0.size];
        let alias = self.isa.readings::<String>(bytes, request, Role::Alias).find(|(_, printed)| {
            self.encoder
                .encode(printed.text.trim_end().as_bytes(), request, &mut NoSymbols)
                .is_ok_and(|again| *again.bytes == *bytes)
        });
        let (Instruction { size, row, .. }, Printer { mut text, label, .. }) = alias.unwrap_or(real);
        text.truncate(text.trim_end().len());
        Some(Disassembly { text, size, row, label })
    }
}
