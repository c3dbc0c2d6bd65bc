//! The symbols that no object defines: a script's, and those that mark the parts of the image.

use addend_syntax::{Diagnostic, Severity};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::layout::{Plan, Program, Value};
use super::reference::State;
use super::symbols::{Place, Rule};
use super::tables::Table;
use super::{Link, SymbolRef};
use crate::graph::{Definition, Visibility};
use crate::name::Name;
use crate::options::OutputKind;
use crate::script::ast::{Assignment, Expr, Statement};
use crate::{codes, suggest};

#[derive(Clone, Debug)]
pub(crate) enum Marker {
    /// The file header, where it is loaded.
    Header,
    Table {
        table: Table,
        end: bool,
    },
    Section {
        name: SmolStr,
        end: bool,
    },
}

fn marker(name: &str) -> Option<Marker> {
    let table = |table, end| Some(Marker::Table { table, end });
    match name {
        "_GLOBAL_OFFSET_TABLE_" => table(Table::Got, false),
        "_DYNAMIC" => table(Table::Dynamic, false),
        "__GNU_EH_FRAME_HDR" => table(Table::EhFrameHeader, false),
        "__ehdr_start" | "__executable_start" | "__dso_handle" | "__ImageBase" => Some(Marker::Header),
        _ if let Some(name) = name.strip_prefix("__start_") => {
            Some(Marker::Section { name: name.into(), end: false })
        }
        _ if let Some(name) = name.strip_prefix("__stop_") => {
            Some(Marker::Section { name: name.into(), end: true })
        }
        _ => {
            let (what, end) = name
                .strip_prefix("__")?
                .rsplit_once('_')
                .filter(|(_, side)| ["start", "end"].contains(side))?;
            let end = end == "end";
            match what {
                "rela_iplt" | "rel_iplt" => table(Table::IndirectRelocations, end),
                "exidx" => table(Table::UnwindIndex, end),
                "preinit_array" | "init_array" | "fini_array" => {
                    Some(Marker::Section { name: format!(".{what}").into(), end })
                }
                _ => None,
            }
        }
    }
}

impl Link {
    /// The assignments that take effect: all but each `PROVIDE` that is not needed.
    fn active_assignments<'a>(&self, program: &Program<'a>) -> Vec<&'a Assignment> {
        let (mut active, mut offered, mut read) =
            (Vec::new(), FxHashMap::<&str, Vec<&Assignment>>::default(), Vec::new());
        program.walk(&mut |statement| match statement {
            Statement::Assign(assignment) if assignment.provide => {
                offered.entry(&assignment.name.text).or_default().push(assignment)
            }
            _ => {
                statement
                    .expressions()
                    .iter()
                    .for_each(|value| value.each_symbol(&mut |word| read.push(word.text.as_str())));
                active.extend(if let Statement::Assign(assignment) = statement {
                    Some(assignment)
                } else {
                    None
                });
            }
        });
        active.iter().for_each(|assignment| drop(offered.remove(assignment.name.text.as_str())));
        offered.retain(|name, _| {
            self.symbols.find(name).is_none_or(|index| !self.symbols[index].is_defined_here())
        });
        let mut used: Vec<&str> =
            offered.keys().copied().filter(|name| self.symbols.find(name).is_some()).collect();
        used.sort_unstable();
        read.extend(used);
        while let Some(name) = read.pop() {
            for assignment in offered.remove(name).into_iter().flatten().take(1) {
                assignment.value.each_symbol(&mut |word| read.push(&word.text));
                active.push(assignment);
            }
        }
        active
    }

    /// The names that the scripts read and do not define.
    pub(super) fn script_references(&self, program: &Program<'_>) -> Vec<Name> {
        let active = self.active_assignments(program);
        let own: FxHashSet<&str> = active.iter().map(|assignment| assignment.name.text.as_str()).collect();
        let mut values: Vec<&Expr> = active.iter().map(|assignment| &assignment.value).collect();
        program.walk(&mut |statement| {
            if !matches!(statement, Statement::Assign(_)) {
                values.extend(statement.expressions());
            }
        });
        let mut names = Vec::new();
        for value in values {
            value.each_symbol(&mut |word| {
                names.extend((!own.contains(word.text.as_str())).then(|| Name::new(&word.text)))
            });
        }
        names
    }

    pub(super) fn declare_script_symbols(&mut self, program: &Program<'_>) {
        let active = self.active_assignments(program);
        for assignment in active.iter().filter(|assignment| !assignment.moves_dot()) {
            let index = self.symbols.intern(Name::new(&assignment.name.text));
            if !matches!(self.symbols[index].place, Place::Computed(_)) {
                let visibility = if assignment.hidden { Visibility::Hidden } else { Visibility::Default };
                self.symbols.compute(
                    index,
                    Rule::Script { span: assignment.name.span, provided: assignment.provide },
                    visibility,
                );
            }
        }
    }

    pub(super) fn declare_builtins(&mut self, plan: &Plan<'_>) {
        for index in self.symbols.indices() {
            if self.symbols[index].is_defined_here() {
                continue;
            }
            let exists = |marker: &Marker| match marker {
                Marker::Section { name, .. } => name.starts_with('.') || plan.mentions(self, name),
                Marker::Table { table: table @ (Table::Dynamic | Table::EhFrameHeader), .. } => {
                    self.placed(self.table(*table)).is_kept()
                }
                _ => true,
            };
            if let Some(marker) = marker(self.symbols[index].name.as_str()).filter(exists) {
                self.tables.uses_got |= matches!(marker, Marker::Table { table: Table::Got, .. });
                self.symbols.compute(index, Rule::Marker(marker), Visibility::Hidden);
            }
        }
    }

    pub(super) fn update_markers(&mut self) {
        for at in 0..self.symbols.computed.len() {
            let Rule::Marker(marker) = &self.symbols.computed[at].rule else { continue };
            let side = |start: u64, size: u64, end: bool| if end { start.wrapping_add(size) } else { start };
            let (address, section) = match marker {
                Marker::Table { table, end } if self.placed(self.table(*table)).is_kept() => {
                    let placed = self.placed(self.table(*table));
                    (side(placed.address, placed.size, *end), placed.section)
                }
                Marker::Section { name, end } if let Some(index) = self.layout.find(name) => {
                    let section = &self.layout.sections[index as usize];
                    (side(section.address, section.size, *end), index)
                }
                _ => (self.layout.start, self.layout.first_loaded()),
            };
            self.symbols.computed[at].value = Value::near(section, address);
        }
    }

    /// The entry symbol that the user named, or else the one that is expected.
    pub(super) fn entry_name<'a>(&'a self, program: &Program<'a>) -> Option<&'a str> {
        let expected = if self.options.is_windows() { "mainCRTStartup" } else { "_start" };
        let named = self.options.entry.as_deref().or(program.entry().map(|word| word.text.as_str()));
        named.or((self.options.output != OutputKind::Shared).then_some(expected))
    }

    pub(super) fn find_entry(&mut self, program: &Program<'_>) {
        for name in self.options.required.clone() {
            if self.symbols.find(&name).is_none_or(|index| self.symbols[index].place == Place::Undefined) {
                self.diagnostics.push(Diagnostic::error(
                    codes::UNDEFINED_SYMBOL,
                    self.program_span(),
                    format!("`{name}` is required, and is not defined"),
                ));
            }
        }
        // A shared library needs no entry point, but may have one.
        let wanted = self.entry_name(program).map(str::to_owned);
        let is_wanted = wanted.is_some();
        let name = wanted.unwrap_or_else(|| "_start".to_owned());
        let target = self.symbols.find(&name).map(|index| self.global_target(index, 0));
        if let Some(target) = target.filter(|target| matches!(target.state, State::Image | State::Absolute)) {
            self.entry = target.address | u64::from(target.thumb);
            return self.diagnostics.extend(self.check_entry_state(&target));
        }
        if !is_wanted {
            return;
        }
        if let Some(address) = crate::script::parse_number(&name) {
            self.entry = address;
            return;
        }
        let text = self.layout.find(".text").map(|index| &self.layout.sections[index as usize]);
        self.entry = text.map_or(0, |text| text.address);
        // A script with no `ENTRY` is usually firmware, which starts from its vector table.
        let expected = self.options.entry.is_some() || program.entry().is_some() || program.is_default;
        if expected && !self.may_be_undefined(&name) {
            self.diagnostics.push(self.missing_entry(program, &name).with_severity(Severity::Warning));
        }
    }

    fn missing_entry(&self, program: &Program<'_>, name: &str) -> Diagnostic {
        let command = program.entry().filter(|_| self.options.entry.is_none());
        let (local, near) = self.similar_symbols(name);
        let is_label =
            |symbol: &SymbolRef| matches!(self.symbol(*symbol).definition, Definition::InBlock { .. });
        if let Some(local) = local.filter(is_label) {
            let message = format!(
                "the entry point `{name}` is defined in {} but not global",
                self.file_name(local.file)
            );
            let error = match command {
                Some(word) => self.with_symbol(
                    Diagnostic::error(codes::MISSING_ENTRY, word.span, message),
                    local,
                    "its label",
                ),
                None => self.error_in(local.file, self.symbol(local).loc, codes::MISSING_ENTRY, message),
            };
            return self.with_directive_fix(error, local, &format!(".global {name}"));
        }
        let span = command.map_or_else(|| self.program_span(), |word| word.span);
        let error =
            Diagnostic::error(codes::MISSING_ENTRY, span, format!("the entry point `{name}` is not defined"));
        match command {
            Some(word) => suggest(error, word, near),
            None => error,
        }
    }
}
