//! A module as an object of the link graph: its symbols by linkage, and its data as real bytes.
//!
//! Each global gets a block of its own. No code is generated, so a function is only the least room that
//! any function takes, with an edge that patches nothing for each symbol that it uses. A link that has
//! such an object must therefore treat sizes as lower bounds. For the emulator, a function is [`Cells`].

mod assembly;
mod bits;
mod cells;
mod data;
mod program;
mod rooms;
mod shape;
mod sum;
mod template;

use std::sync::LazyLock;

use addend_isa::reloc::{aarch64, arm};
use addend_isa::{Arch, Format, Mode, Os, Target};
use addend_linker_core::graph::{
    self, Binding, BlockFlags, BlockId, BlockKind, Content, Definition, Edge, GroupId, Object,
};
use addend_linker_core::graph::{Selection, Symbol, SymbolFlags, SymbolId, SymbolKind};
use addend_syntax::{Diagnostic, Loc, Severity, SourceMap, Span};
pub(crate) use assembly::assemble;
pub use cells::{Cell, Cells, Header, JumpTable, Linked};
pub use program::{Member, check_program};
use rustc_hash::FxHashMap;
use shape::Shape;
use smol_str::{SmolStr, format_smolstr};
pub use template::{AssemblyOperand, Filling};

use crate::DataLayout;
use crate::model::*;

/// What an object is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Check,
    Run,
}

impl Module {
    /// The target that the triple names, if it is one of Arm's.
    pub fn target(&self) -> Option<Target> {
        self.triple()?.parse().ok()
    }

    /// The triple, if it is for another processor.
    pub fn foreign_triple(&self) -> Option<&str> {
        self.triple().filter(|_| self.target().is_none())
    }

    /// The operating system that the triple names, whatever its processor.
    pub fn system(&self) -> Option<Os> {
        let rest = self.triple()?.split_once('-').unwrap_or_default().1;
        format!("aarch64-{rest}").parse().ok().map(|target: Target| target.os)
    }

    /// The name of a global's symbol in an object of this format.
    pub fn symbol_name(&self, global: &Global, format: Format) -> SmolStr {
        let name = match &global.name {
            Name::Text(name) if let Some(verbatim) = name.strip_prefix('\u{1}') => return verbatim.into(),
            Name::Text(name) => name.clone(),
            Name::Number(number) => format_smolstr!("__unnamed_{}", u64::from(*number) + 1),
        };
        match (format, global.linkage == Linkage::Private) {
            (Format::MachO, true) => format_smolstr!("l_{name}"),
            (Format::MachO, false) => format_smolstr!("_{name}"),
            (_, true) => format_smolstr!(".L{name}"),
            _ => name,
        }
    }

    /// The module's data layout or, if that is only LLVM's default, that of `target`.
    pub fn layout_on(&self, target: &Target) -> DataLayout {
        static DEFAULT: LazyLock<DataLayout> = LazyLock::new(DataLayout::default);
        match self.layout == *DEFAULT {
            true => DataLayout::for_triple(&target.to_string()),
            false => self.layout.clone(),
        }
    }

    /// The module as an object for its own target or, if it names none of Arm's, for `fallback`. The
    /// diagnostics say which constants have no bytes in it.
    pub fn object(&self, fallback: &Target, purpose: Purpose) -> (Object, Vec<Diagnostic>) {
        let target = self.target().unwrap_or_else(|| fallback.clone());
        let layout = self.layout_on(&target);
        let name = self.file.id.path().display().to_string();
        let mut object = Object::new(name, target, SourceMap::new(self.file.clone()));
        let is_foreign = self.foreign_triple().is_some();
        let (mut aliases, mut rooms, mut diagnostics) = (Vec::new(), Vec::new(), Vec::new());
        if !is_foreign && let Some(found) = assemble(self, &object.target, purpose) {
            let assembled = found.object;
            (aliases, rooms) = (found.aliases, found.rooms);
            // Functions are longer when they are run, so a distance that passed the check may not fit now.
            if purpose == Purpose::Run && !rooms.is_empty() {
                diagnostics.extend(found.diagnostics.into_iter().filter(|it| it.severity == Severity::Error));
            }
            (object.blocks, object.symbols, object.groups) =
                (assembled.blocks, assembled.symbols, assembled.groups);
        }
        let named =
            object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.kind != SymbolKind::Section);
        let by_name = named.map(|(index, symbol)| (symbol.name.clone(), SymbolId(index as u32))).collect();
        let (symbols, groups) = (vec![None; self.globals.len()], FxHashMap::default());
        let mut builder = Builder {
            module: self,
            purpose,
            layout,
            object,
            by_name,
            symbols,
            groups,
            data_size: 0,
            splat_addresses: 0,
            diagnostics,
        };
        builder.globals();
        builder.move_into(&rooms);
        builder.assembly_aliases(&aliases);
        (builder.object, builder.diagnostics)
    }

    /// The instruction set that a function is compiled to.
    fn mode(&self, function: &Global, target: &Target) -> Mode {
        let mut attributes = self.attributes(&self.pool, function.attributes);
        match attributes.find_map(|attribute| attribute.string("target-features")) {
            _ if target.arch == Arch::AArch64 => Mode::A64,
            Some(features) if features.contains("+thumb-mode") => Mode::T32,
            Some(features) if features.contains("-thumb-mode") => Mode::A32,
            _ => target.mode(),
        }
    }
}

struct Builder<'a> {
    module: &'a Module,
    purpose: Purpose,
    layout: DataLayout,
    object: Object,
    /// The symbols that the module's assembly defines or uses.
    by_name: FxHashMap<SmolStr, SymbolId>,
    /// By global. One that is only declared gets its symbol when it is first used.
    symbols: Vec<Option<SymbolId>>,
    groups: FxHashMap<Id<Comdat>, GroupId>,
    /// The bytes that its variables have taken so far.
    data_size: u64,
    splat_addresses: u64,
    diagnostics: Vec<Diagnostic>,
}

fn loc(span: Span) -> Loc {
    Loc { start: span.start, end: span.end }
}

/// What stands in for a function's code, so that a processor which gets there stops.
fn undefined_instruction(mode: Mode) -> &'static [u8] {
    match mode {
        Mode::A64 | Mode::Custom(_) => &[0; 4],
        Mode::A32 => &[0xf0, 0x00, 0xf0, 0xe7],
        Mode::T32 => &[0x00, 0xde],
    }
}

impl Builder<'_> {
    fn globals(&mut self) {
        let module = self.module;
        for id in module.global_ids().filter(|id| module[*id].is_emitted()) {
            let global = &module[id];
            match &global.kind {
                GlobalKind::Variable { initializer: Some(list), .. } if global.is_intrinsic() => {
                    self.constructors(global, &module.pool[*list])
                }
                _ if global.is_note() => {}
                GlobalKind::Variable { initializer: Some(value), constant, .. } => {
                    self.variable(id, &module.pool[*value], *constant)
                }
                GlobalKind::Function(function) => self.function(id, function),
                GlobalKind::Unreadable => self.define(id, Definition::Absolute(0), 0),
                _ => {}
            }
        }
        self.aliases();
    }

    /// Defines the names that the module's assembly gives to its globals, or to outside symbols.
    fn assembly_aliases(&mut self, aliases: &[(SymbolId, SmolStr, i64)]) {
        let symbols = self.object.symbols.iter().filter(|_| !aliases.is_empty());
        let defined = symbols.filter(|symbol| symbol.definition != Definition::Undefined);
        let defined: FxHashMap<_, _> = defined.map(|symbol| (symbol.name.clone(), symbol.clone())).collect();
        for (id, base, distance) in aliases {
            let alias = &mut self.object.symbols[id.0 as usize];
            match defined.get(base) {
                Some(&Symbol { definition: Definition::InBlock { block, offset }, kind, flags, .. }) => {
                    alias.definition =
                        Definition::InBlock { block, offset: offset.wrapping_add_signed(*distance) };
                    (alias.kind, alias.flags) = (kind, alias.flags | flags & SymbolFlags::THUMB);
                }
                _ if *distance == 0 => (alias.name, alias.binding) = (base.clone(), Binding::Global),
                _ => alias.binding = Binding::Global,
            }
        }
    }

    fn symbol(&mut self, id: Id<Global>, used_at: Span) -> SymbolId {
        if let Some(symbol) = self.symbols[id.index()] {
            return symbol;
        }
        let (global, format) = (&self.module[id], self.object.target.format());
        let mut name = self.module.symbol_name(global, format);
        if global.dll_storage == Some(DllStorage::Import) && format == Format::Coff {
            name = format_smolstr!("__imp_{name}");
        }
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal => Binding::Local,
            Linkage::External | Linkage::AvailableExternally | Linkage::Common | Linkage::Appending => {
                Binding::Global
            }
            _ => Binding::Weak,
        };
        let visibility = match global.visibility {
            Visibility::Default => graph::Visibility::Default,
            Visibility::Hidden => graph::Visibility::Hidden,
            Visibility::Protected => graph::Visibility::Protected,
        };
        let kind = if global.thread_local.is_some() { SymbolKind::ThreadLocal } else { SymbolKind::Untyped };
        let new = Symbol { name, binding, visibility, kind, loc: loc(used_at), ..Symbol::default() };
        let symbol = match self.by_name.get(&new.name) {
            Some(&known)
                if global.is_emitted() && self.object.symbol(known).definition == Definition::Undefined =>
            {
                self.object.symbols[known.0 as usize] = new;
                known
            }
            Some(&known) if !global.is_emitted() => known,
            _ => {
                self.object.symbols.push(new);
                SymbolId(self.object.symbols.len() as u32 - 1)
            }
        };
        *self.symbols[id.index()].insert(symbol)
    }

    fn define(&mut self, id: Id<Global>, definition: Definition, size: u64) {
        let (module, global) = (self.module, &self.module[id]);
        let (span, base) =
            (module.span(global.name_at), module.underlying(id).map_or(global, |base| &module[base]));
        let symbol = self.symbol(id, span);
        let is_code = base.ty.is_function();
        let is_thumb = is_code && module.mode(base, &self.object.target) == Mode::T32;
        let symbol = &mut self.object.symbols[symbol.0 as usize];
        (symbol.definition, symbol.size, symbol.loc) = (definition, size, loc(span));
        symbol.flags.set(SymbolFlags::THUMB, is_thumb);
        symbol.flags.set(SymbolFlags::TEMPORARY, global.linkage == Linkage::Private);
        symbol.kind = match base.kind {
            GlobalKind::IFunc(_) => SymbolKind::Indirect,
            _ if is_code => SymbolKind::Function,
            _ if base.thread_local.is_some() => SymbolKind::ThreadLocal,
            _ => SymbolKind::Data,
        };
    }

    /// Adds the block of a global, in `section` unless the global names one, and defines the global there.
    fn place(&mut self, id: Id<Global>, section: &str, mut block: graph::Block, size: u64) {
        let global = &self.module[id];
        let is_coff = self.object.target.format() == Format::Coff;
        block.name = match (&global.section, section) {
            (Some(own), _) => own.clone(),
            (_, ".rodata" | ".data.rel.ro") if is_coff => ".rdata".into(),
            (_, ".tdata" | ".tbss") if is_coff => ".tls$".into(),
            _ => section.into(),
        };
        block.kind = match block.name.split('.').nth(1) {
            Some("init_array") => BlockKind::InitArray,
            Some("fini_array") => BlockKind::FiniArray,
            Some("preinit_array") => BlockKind::PreinitArray,
            _ => BlockKind::Plain,
        };
        block.loc = loc(self.module.span(global.name_at));
        if block.statements.is_empty() {
            block.statements.push(graph::Statement { offset: 0, loc: block.loc });
        }
        block.flags |= BlockFlags::ALLOC;
        block.group = global.comdat.map(|comdat| self.group(comdat));
        self.object.blocks.push(block);
        self.define(
            id,
            Definition::InBlock { block: BlockId(self.object.blocks.len() as u32 - 1), offset: 0 },
            size,
        );
    }

    fn group(&mut self, id: Id<Comdat>) -> GroupId {
        if let Some(group) = self.groups.get(&id) {
            return *group;
        }
        let (comdat, is_coff) = (&self.module[id], self.object.target.format() == Format::Coff);
        let span = self.module.span(comdat.name_at);
        let signature = match self.module.find(&comdat.name).filter(|key| self.module[*key].is_emitted()) {
            Some(key) => self.symbol(key, span),
            None => {
                let (name, definition) =
                    (comdat.name.text().unwrap_or_default().into(), Definition::Absolute(0));
                self.object.symbols.push(Symbol { name, definition, loc: loc(span), ..Symbol::default() });
                SymbolId(self.object.symbols.len() as u32 - 1)
            }
        };
        let selection = match comdat.selection {
            Some(ComdatSelection::NoDeduplicate) => is_coff.then_some(Selection::NoDuplicates),
            Some(ComdatSelection::ExactMatch) if is_coff => Some(Selection::ExactMatch),
            Some(ComdatSelection::Largest) if is_coff => Some(Selection::Largest),
            Some(ComdatSelection::SameSize) if is_coff => Some(Selection::SameSize),
            _ => Some(Selection::Any),
        };
        self.object.groups.push(graph::Group { signature, selection });
        *self.groups.entry(id).or_insert(GroupId(self.object.groups.len() as u32 - 1))
    }

    fn function(&mut self, id: Id<Global>, function: &Function) {
        let (module, global) = (self.module, &self.module[id]);
        let Some(view) = module.body_view(id) else { return };
        let mode = module.mode(global, &self.object.target);
        let (block, size) = match self.purpose {
            Purpose::Check => (self.placeholder(view, function, mode), 0),
            Purpose::Run => {
                let block = self.cells(view, id, mode);
                let size = block.content.size();
                (block, size)
            }
        };
        let Shape { section, flags, align, .. } =
            Shape::function(global, undefined_instruction(mode).len() as u64, self.purpose);
        self.place(id, section, graph::Block { flags, align, ..block }, size);
    }

    fn placeholder(&mut self, view: View<'_>, function: &Function, mode: Mode) -> graph::Block {
        let module = self.module;
        let kind = if self.object.target.arch == Arch::AArch64 { aarch64::NONE } else { arm::NONE };
        let mut edges = Vec::new();
        for operand in view.emitted_operands().chain(&module.pool[function.personality]) {
            if let Value::Global(used) = operand.value
                && !module[used].is_intrinsic()
            {
                let span = view.span(operand.at);
                edges.push(Edge {
                    offset: 0,
                    kind,
                    symbol: self.symbol(used, span),
                    addend: 0,
                    loc: loc(span),
                });
            }
        }
        let content = Content::Bytes(undefined_instruction(mode).into());
        graph::Block { content, edges, modes: vec![(0, Some(mode))], ..Default::default() }
    }
}

impl<'a> View<'a> {
    /// The operands that name a global which compiled code depends on.
    fn emitted_operands(self) -> impl Iterator<Item = &'a Operand> {
        let pool = self.pool();
        let is_emitted =
            move |found: &&GlobalUse| !found.is_described && !self.module[found.global].is_note();
        pool.global_uses.iter().filter(is_emitted).map(|found| &pool[found.operand])
    }
}
