//! `.req`, which gives a register another name.

use addend_isa::Arch;
use addend_syntax::{Loc, Severity};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::codes;
use crate::incremental::Change;
use crate::index::{NameId, NameKind, Role};
use crate::problem::{Problem, Result};
use crate::symbols::to_name;
use crate::text::{Cursor, lowercase, name_end, show};

/// By name in lower case, since case never matters in a register's name.
#[derive(Clone, Default)]
pub struct Aliases(FxHashMap<Box<[u8]>, Alias>);

#[derive(Clone)]
pub struct Alias {
    /// A built-in name, in lower case. From `.dn` or `.qn`, a type and a lane may follow it.
    pub register: SmolStr,
    loc: Loc,
    in_index: Option<NameId>,
}

impl Aliases {
    /// `name` is in lower case.
    pub fn set(&mut self, name: &[u8], alias: Option<Alias>) {
        match alias {
            Some(alias) => self.0.insert(name.into(), alias),
            None => self.0.remove(name),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&Alias> {
        if self.0.is_empty() {
            return None;
        }
        if name.iter().any(u8::is_ascii_uppercase) { self.0.get(&*lowercase(name)) } else { self.0.get(name) }
    }
}

/// Whether `.req` takes this name though a symbol may have it too: a coprocessor, its register, or a tile.
fn is_numbered(arch: Arch, name: &[u8]) -> bool {
    let name = lowercase(name);
    let (stem, rest) = name.split_at(name.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    match (arch, stem) {
        (Arch::Arm, b"p" | b"c" | b"cr") => matches!(rest, [b'0'..=b'9'] | [b'1', b'0'..=b'5']),
        (Arch::AArch64, b"za") => {
            matches!(
                rest,
                [] | [b'0'..=b'9']
                    | [b'0'..=b'9', b'h' | b'v']
                    | [b'1', b'0'..=b'5']
                    | [b'1', b'0'..=b'5', b'h' | b'v']
            )
        }
        _ => false,
    }
}

impl Assembler<'_> {
    /// Whether `.req`, `.dn` or `.qn` comes next.
    #[inline]
    pub fn defines_alias(&self, cursor: &Cursor) -> bool {
        let next = &cursor.text[cursor.at..];
        let is = |word: &[u8]| {
            next.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
                && name_end(next, 0) == word.len()
        };
        is(b".req") || self.target.arch == Arch::Arm && (is(b".dn") || is(b".qn"))
    }

    /// Reads the rest of `name .req register`.
    pub fn define_alias(&mut self, cursor: &mut Cursor) -> Result {
        let (name, _) = Cursor::new(cursor.text, cursor.base).name("a name for the register")?;
        let name = &*name;
        let (isa, loc) = (self.environment.mode.isa(), cursor.loc(0..name.len()));
        let register = match &*lowercase(cursor.word().0) {
            b".dn" => self.vector_alias(cursor, 'd')?,
            b".qn" => self.vector_alias(cursor, 'q')?,
            _ => self.aliased_register(cursor)?,
        };
        cursor.expect_end()?;
        if isa.is_register(name) {
            // Old code spells out the standard names, as in `fp .req x29`.
            return Ok(());
        }
        if let Some(first) = self.aliases.get(name) {
            if first.register == register {
                self.record(first.in_index, loc, Role::Declaration);
                return Ok(());
            }
            let message = format!("`{}` stays a name of `{}`: `.unreq` frees it", show(name), first.register);
            return Err(Problem::warning(codes::REDEFINITION, loc, message)
                .with_related(first.loc, "first defined here"));
        }
        let in_index = self.record_name(name, loc, || NameKind::RegisterAlias(register.clone()));
        self.set_alias(name, Some(Alias { register, loc, in_index }));
        Ok(())
    }

    fn aliased_register(&mut self, cursor: &mut Cursor) -> Result<SmolStr> {
        let start = cursor.token_start();
        let (written, written_at) = cursor.register();
        self.record_alias_use(written, written_at);
        match self.aliases.get(written) {
            Some(alias) => Ok(alias.register.clone()),
            None if self.environment.mode.isa().is_register(written)
                || is_numbered(self.target.arch, written) =>
            {
                Ok(to_name(&lowercase(written)))
            }
            None => {
                cursor.at = start;
                // GNU as goes on without the name.
                Err(cursor.expected("a register").with_severity(Severity::Warning))
            }
        }
    }

    pub fn remove_alias(&mut self, cursor: &mut Cursor) -> Result {
        let (name, loc) = cursor.name("the name of a register")?;
        self.record_alias_use(&name, loc);
        self.set_alias(&name, None);
        Ok(())
    }

    fn set_alias(&mut self, name: &[u8], alias: Option<Alias>) {
        let name = lowercase(name);
        self.note_change(|| Change::Alias(name[..].into(), alias.clone()));
        self.aliases.set(&name, alias);
        self.memo.forget();
    }

    pub fn record_alias_use(&mut self, name: &[u8], loc: Loc) {
        self.record(self.aliases.get(name).and_then(|alias| alias.in_index), loc, Role::Use);
    }
}
