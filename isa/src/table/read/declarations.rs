//! Compiles tables of names, layouts of bits and the heads of rows, each on first use.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use smol_str::{SmolStr, format_smolstr};

use super::scope::Scope;
use super::syntax::Compiler;
use super::{Read, cut, fault, first_word, split_pattern, split_sentence};
use crate::table::bits::{Bits, ones};
use crate::table::features::{Clause, Features, Need};
use crate::table::names::{Name, Names};
use crate::table::program::Op;
use crate::table::{Excerpt, FieldPlace, Form, Head, Isa, Layout, Lazy, Row, Table, TableError, TableKind};

/// The most names that one `{low..high}` may stand for.
const MAX_RANGE: u64 = 4096;

type Compiled<'t, T> = Result<&'t T, &'t TableError>;

impl Isa {
    #[inline]
    fn force<'t, T>(&'t self, lazy: &'t Lazy<T>, read: impl FnOnce() -> Read<'t, T>) -> Compiled<'t, T> {
        let compiled = lazy.get_or_init(|| read().map_err(|fault| Box::new(fault.locate(&self.text))));
        compiled.as_ref().map_err(|error| &**error)
    }

    /// Carries the fault of one declaration into another that uses it.
    pub(super) fn used<'t, T>(&'t self, compiled: Compiled<'t, T>) -> Read<'t, &'t T> {
        compiled.or_else(|error| fault(&self.text[error.range.clone()], &error.message))
    }

    pub(in crate::table) fn names<'t>(&'t self, table: &'t Table) -> Compiled<'t, Arc<Names>> {
        self.force(&table.names, || self.read_names(table).map(Arc::new))
    }

    pub(in crate::table) fn layout<'t>(&'t self, form: &'t Form) -> Compiled<'t, Layout> {
        self.force(&form.layout, || self.read_layout(self.slice(form.bits)).map(Box::new))
            .map(|layout| &**layout)
    }

    pub(in crate::table) fn head<'t>(&'t self, row: &'t Row) -> Compiled<'t, Head> {
        self.force(&row.head, || self.read_head(row).map(Box::new)).map(|head| &**head)
    }

    pub(in crate::table) fn mnemonic<'t>(&'t self, row: &'t Row) -> Compiled<'t, Box<[Op]>> {
        self.force(&row.mnemonic, || {
            let mut compiler = Compiler::new(self);
            let scope = self.scope(row)?;
            compiler.sequence(split_pattern(self.slice(row.line)).0, &scope)?;
            compiler.sequence(self.syntax_parts(row).0, &scope)?;
            Ok(compiler.ops.into())
        })
    }

    #[inline]
    pub(in crate::table) fn operand_ops<'t>(&'t self, row: &'t Row) -> Compiled<'t, Box<[Op]>> {
        self.force(&self.syntax_of(row).operands, || {
            let mut compiler = Compiler::new(self);
            let scope = self.scope(row)?;
            compiler.sequence(self.syntax_parts(row).1, &scope)?;
            compiler.ops.push(Op::End);
            for rule in self.syntax_of(row).rules.iter().chain(&self.form_of(row).rules) {
                compiler.element(self.slice(*rule), &scope)?;
            }
            Ok(compiler.ops.into())
        })
    }

    /// What a syntax adds to the mnemonic (after its `$`), and its operands.
    pub(in crate::table) fn syntax_parts(&self, row: &Row) -> (&str, &str) {
        let text = self.slice(self.syntax_of(row).text);
        text.strip_prefix('$').map_or(("", text), split_pattern)
    }

    fn scope<'t>(&'t self, row: &'t Row) -> Read<'t, Scope<'t, 't>> {
        Ok(Scope::new(self, self.used(self.layout(self.form_of(row)))?))
    }

    fn read_head<'t>(&'t self, row: &'t Row) -> Read<'t, Head> {
        let form = self.form_of(row);
        let layout = self.used(self.layout(form))?;
        let scope = Scope::new(self, layout);
        let settings = split_sentence(split_pattern(self.slice(row.line)).1).0;
        let needs = settings.split_ascii_whitespace().find(|word| *word == "needs");
        let (settings, needs) = settings
            .split_at(needs.map_or(settings.len(), |word| Excerpt::of(word, settings).start as usize));
        let needs = first_word(needs).1;
        let mut head =
            Head { fixed: layout.fixed, excluded: Vec::new(), need: Need::default(), size: layout.size };
        for text in [self.slice(form.needs[0]), self.slice(form.needs[1]), needs] {
            head.need.0.extend(self.read_need(text)?.0);
        }
        for setting in settings.split_ascii_whitespace() {
            let (negated, bits) = scope.setting(setting)?;
            match bits.and_then(|bits| head.fixed.merge(bits)) {
                _ if negated => head.excluded.extend(bits),
                Some(fixed) => head.fixed = fixed,
                None => return fault(setting, "this contradicts bits that are already fixed"),
            }
        }
        Ok(head)
    }

    /// Reads `sve|sme bf16 !thumb2`.
    pub(super) fn read_need<'t>(&self, text: &'t str) -> Read<'t, Need> {
        let clause = |text: &'t str| {
            let any_of =
                text.trim_start_matches('!').split('|').try_fold(Features::default(), |all, name| {
                    let bit = self.features.bit(name);
                    bit.map_or_else(
                        || fault(name, format!("there is no feature `{name}`")),
                        |bit| Ok(all.with(bit)),
                    )
                })?;
            Ok(Clause { any_of, negated: text.starts_with('!') })
        };
        text.split_ascii_whitespace().map(clause).collect::<Read<_>>().map(Need)
    }

    fn read_layout<'t>(&'t self, text: &'t str) -> Read<'t, Layout> {
        let (mut fixed, mut fields, mut shift) = (Bits::default(), Vec::<FieldPlace>::new(), 0);
        let spelled_out = |part| self.runs.get(part).map_or(part, |run| self.slice(*run));
        for part in text.split_ascii_whitespace().map(spelled_out).flat_map(str::split_ascii_whitespace).rev()
        {
            let (name, width) = self.sized_field(part)?;
            if shift + width > 64 {
                return fault(text, "an instruction has at most 64 bits");
            }
            match u64::from_str_radix(part, 2) {
                Ok(value) => {
                    fixed.value |= u128::from(value) << shift;
                    fixed.known |= u128::from(ones(width)) << shift;
                }
                Err(_) if fields.iter().any(|field| field.name == name) => {
                    return fault(part, format!("there are two fields named `{name}`"));
                }
                Err(_) => fields.push(FieldPlace::new(name, shift as u8, width as u8)),
            }
            shift += width;
        }
        let unit = u32::from(self.order.unit.max(self.word_size)) * 8;
        if shift == 0 || !shift.is_multiple_of(unit) {
            return fault(text, format!("these are {shift} bits, not whole units of {unit}"));
        }
        fields.reverse();
        Ok(Layout { fixed, fields, size: shift as usize / 8 })
    }

    /// A field is as wide as it says (`op:3`), as `fields` says, as `imm12` suggests, or one bit.
    fn sized_field<'t>(&self, part: &'t str) -> Read<'t, (&'t str, u32)> {
        let (name, width) = match part.split_once(':') {
            Some((name, width)) => (name, width.parse().ok()),
            None if part.starts_with(['0', '1']) => (part, Some(part.len() as u32)),
            None => {
                let declared = self.widths.get(part).map(|width| u32::from(*width));
                (part, declared.or_else(|| part.strip_prefix("imm")?.parse().ok()).or(Some(1)))
            }
        };
        match width {
            Some(width @ 1..=64) => Ok((name, width)),
            _ => fault(part, "a field has from 1 to 64 bits"),
        }
    }

    fn read_names<'t>(&'t self, table: &'t Table) -> Read<'t, Names> {
        let body = self.slice(table.body);
        if table.kind == TableKind::Relocation {
            let value = crate::custom::expression::number(body)?;
            return Ok(Names::new(None, vec![Name { text: "".into(), value, care: u64::MAX, need: None }]));
        }
        let described = body.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let (description, body) = described.map_or((None, body), |(text, rest)| (Some(text.into()), rest));
        let (mut all, mut next) = (Vec::new(), 0u64);
        let lines = body.lines().filter(|line| !line.trim_ascii_start().starts_with('#'));
        for entry in lines.flat_map(str::split_ascii_whitespace) {
            let (entry, need) = cut(entry, b'@');
            let need = need.map(|need| self.read_need(need).map(Box::new)).transpose()?;
            let (pattern, value) = cut(entry, b'=');
            let (value, step) = cut(value.unwrap_or_default(), b'+');
            let step = step.unwrap_or("1");
            let Ok(step) = step.parse::<u64>() else { return fault(step, "a step is a number") };
            let (first, care) =
                if value.is_empty() { (next, u64::MAX) } else { self.name_value(table, value)? };
            next = first;
            for text in expand(pattern)? {
                self.spend(pattern, text.len().div_ceil(8))?;
                if text != "-" {
                    let text = if text == "_" { SmolStr::default() } else { text };
                    all.push(Name { text, value: next, care, need: need.clone() });
                }
                next = next.wrapping_add(step);
            }
        }
        Ok(Names::new(description, all))
    }

    /// A value and the bits of it that count.
    fn name_value<'t>(&self, table: &Table, text: &'t str) -> Read<'t, (u64, u64)> {
        let value = if table.kind == TableKind::Relocations && self.arch.is_none() {
            let declared = self.tables.get(text).filter(|other| other.kind == TableKind::Relocation);
            declared.and_then(|declared| Some(self.names(declared).ok()?.unspoken()?.value))
        } else if table.kind == TableKind::Relocations {
            // A table leaves out the `R_MACHINE_` or `IMAGE_REL_MACHINE_` that all its names start with.
            let mut rows = self.arch.iter().flat_map(|arch| arch.relocs().rows());
            let is_machine = |prefix: &str| {
                prefix.trim_start_matches("IMAGE_").matches('_').count() == 2 && prefix.ends_with('_')
            };
            rows.find(|row| row.name.strip_suffix(text).is_some_and(is_machine))
                .map(|row| u64::from(row.kind.0))
        } else if let Some(binary) = text.strip_prefix("0b") {
            return super::scope::pattern(binary);
        } else if text.contains(':') {
            let widths = self.slice(table.widths).split(':').map(|width| width.parse::<u32>().ok());
            let mut parts = text.split(':').map(|part| part.parse::<u64>().ok());
            widths.into_iter().try_fold(0u64, |all, width| {
                Some(all.checked_shl(width?)? | parts.next()?.filter(|part| Some(*part) <= width.map(ones))?)
            })
        } else {
            text.parse().ok()
        };
        value.map_or_else(
            || fault(text, format!("`{text}` is not a value for this table")),
            |value| Ok((value, u64::MAX)),
        )
    }
}

/// The names that `x{0..30}` or `all{,nxs}` stands for.
fn expand(pattern: &str) -> Read<'_, SmallVec<[SmolStr; 2]>> {
    let (prefix, Some(rest)) = cut(pattern, b'{') else { return Ok(smallvec![pattern.into()]) };
    if let Some((middles, suffix)) = rest.split_once('}').filter(|(middles, _)| middles.contains(',')) {
        return Ok(middles.split(',').map(|middle| [prefix, middle, suffix].into_iter().collect()).collect());
    }
    let parts = rest.split_once('}').and_then(|(range, suffix)| {
        let (low, high) = range.split_once("..")?;
        Some((low.parse::<u64>().ok()?, high.parse::<u64>().ok()?, suffix))
    });
    match parts {
        Some((low, high, suffix)) if low <= high && high - low < MAX_RANGE => {
            Ok((low..=high).map(|number| format_smolstr!("{prefix}{number}{suffix}")).collect())
        }
        _ => fault(pattern, format!("a range is written `x{{0..30}}`, for at most {MAX_RANGE} names")),
    }
}
