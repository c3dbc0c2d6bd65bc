//! What goes into a link. An [`Input`] is prepared once, is cheap to clone, and serves any number of links.

use std::sync::{Arc, OnceLock};

use addend_isa::reloc::{Base, Operand, Reloc, aarch64};
use addend_isa::{Arch, Custom, Mode, Target};
use addend_syntax::{FileId, Loc, SourceFile, SourceMap, Span};
use bytes::Bytes;
use object::elf::{ET_DYN, ET_REL};
use smol_str::{SmolStr, format_smolstr};

use crate::formats::archive::{Archive, is_archive};
use crate::formats::{ReadError, coff, elf};
use crate::graph::{
    Binding, Block, BlockFlags, BlockId, Content, Definition, Edge, Object, Symbol, SymbolFlags, SymbolId,
    SymbolKind, Visibility,
};
use crate::link::witnesses::Witnesses;
use crate::name::Name;

#[derive(Clone, Debug)]
pub struct Input {
    pub(crate) kind: InputKind,
    /// Where the user named it. A fault inside a binary input is shown here if no source line is to blame.
    pub origin: Option<Span>,
    /// Take every member of an archive, needed or not.
    pub whole_archive: bool,
    /// Depend on a shared library only if it defines something that is used.
    pub as_needed: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum InputKind {
    Object(Arc<Unit>),
    Archive(Arc<Archive>),
    Shared(Arc<SharedLibrary>),
}

impl Input {
    fn new(kind: InputKind) -> Input {
        Input { kind, origin: None, whole_archive: false, as_needed: false }
    }

    /// Prepares an object. This takes time in proportion to its size, so keep the result for the next link.
    pub fn object(object: Arc<Object>) -> Input {
        Input::new(InputKind::Object(Arc::new(Unit::new(object))))
    }

    /// Whether a file starts as an object, an archive or a shared library does.
    pub fn is_binary(data: &[u8]) -> bool {
        data.starts_with(elf::MAGIC) || data.starts_with(BITCODE) || is_archive(data) || coff::is_coff(data)
    }

    /// Reads an ELF or COFF object, an archive, an import library or a shared library.
    pub fn read(file: &SourceFile) -> Result<Input, ReadError> {
        Input::read_for(file, None)
    }

    /// As [`Input::read`]. A described processor's files cannot be read without its description.
    pub fn read_for(file: &SourceFile, custom: Option<Custom>) -> Result<Input, ReadError> {
        let (name, data) = (file.id.path().display().to_string(), &file.text);
        Ok(Input::new(if is_archive(data) {
            InputKind::Archive(Arc::new(Archive::read(file.id, data.clone(), custom)?))
        } else if data.starts_with(elf::MAGIC)
            && custom.is_none()
            && let (arch, ET_DYN) = elf::identify(data, None)?
        {
            InputKind::Shared(Arc::new(elf::read_shared(name, &file.id.name(), data, arch)?))
        } else {
            InputKind::Object(Arc::new(read_unit(name, file.id, data, custom)?))
        }))
    }

    /// A file's bytes as data, between the symbols `_binary_PATH_start` and `_binary_PATH_end`.
    pub fn raw(file: &SourceFile, target: &Target) -> Input {
        let (name, size) = (file.id.path().display().to_string(), file.text.len() as u64);
        let stem = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let mut object = Object::new(name, target.clone(), SourceMap::without_text(file.id));
        let (flags, content) = (BlockFlags::ALLOC | BlockFlags::WRITE, Content::Bytes(file.text.clone()));
        object.blocks.push(Block { name: ".data".into(), flags, align: 8, content, ..Block::default() });
        let at = |offset| Definition::InBlock { block: BlockId(0), offset };
        for (suffix, definition) in
            [("start", at(0)), ("end", at(size)), ("size", Definition::Absolute(size))]
        {
            let name = format_smolstr!("_binary_{stem}_{suffix}");
            object.symbols.push(Symbol { name, definition, binding: Binding::Global, ..Symbol::default() });
        }
        Input::object(Arc::new(object))
    }

    /// The global symbols of a linked program, such as a boot ROM, as fixed addresses.
    pub fn symbols_of(file: &SourceFile) -> Result<Input, ReadError> {
        let image = crate::Image::read(&file.text)?;
        let mut object =
            Object::new(file.id.path().display().to_string(), image.target, SourceMap::without_text(file.id));
        let exported = image
            .symbols
            .into_iter()
            .filter(|symbol| symbol.global && symbol.kind != SymbolKind::ThreadLocal);
        object.symbols.extend(exported.map(|symbol| Symbol {
            name: symbol.name,
            definition: Definition::Absolute(symbol.address),
            size: symbol.size,
            binding: Binding::Global,
            kind: symbol.kind,
            flags: if symbol.thumb { SymbolFlags::THUMB } else { SymbolFlags::empty() },
            ..Symbol::default()
        }));
        Ok(Input::object(Arc::new(object)))
    }

    /// What it was built for, if it says.
    pub fn target(&self) -> Option<Target> {
        match &self.kind {
            InputKind::Object(unit) => Some(unit.object.target.clone()),
            InputKind::Archive(archive) if archive.member_count() > 0 => {
                Some(archive.member(0).ok()?.object.target.clone())
            }
            InputKind::Archive(_) | InputKind::Shared(_) => None,
        }
    }

    pub fn is_shared_library(&self) -> bool {
        matches!(self.kind, InputKind::Shared(_))
    }

    pub fn with_origin(self, origin: Span) -> Input {
        Input { origin: Some(origin), ..self }
    }

    pub fn as_object(&self) -> Option<&Arc<Object>> {
        match &self.kind {
            InputKind::Object(unit) => Some(&unit.object),
            _ => None,
        }
    }

    /// The global names that it can define.
    pub fn defined_names(&self) -> Vec<&'static str> {
        match &self.kind {
            InputKind::Object(unit) => unit.defined_names().map(Name::as_str).collect(),
            InputKind::Archive(archive) => archive.names().collect(),
            InputKind::Shared(library) => library.symbols.iter().map(|symbol| symbol.name.as_str()).collect(),
        }
    }
}

pub(crate) const BITCODE: &[u8] = b"BC\xc0\xde";

pub(crate) fn read_unit(
    name: String,
    file: FileId,
    data: &Bytes,
    custom: Option<Custom>,
) -> Result<Unit, ReadError> {
    if data.starts_with(elf::MAGIC) {
        let data = &elf::to_little_endian(data, custom)?;
        match elf::identify(data, custom)? {
            (arch, ET_REL) => Ok(Unit::new(Arc::new(elf::read_object(name, file, data, arch)?))),
            _ => Err(ReadError("it is a linked program, not an object file".into())),
        }
    } else if coff::is_coff(data) {
        coff::read_coff(name, file, data)
    } else if data.starts_with(BITCODE) {
        Err(ReadError("it is LLVM bitcode: compile it without -flto".into()))
    } else {
        Err(ReadError("it is not an ELF or COFF object, an archive or a shared library".into()))
    }
}

/// An object, with what every link needs to know about it.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub object: Arc<Object>,
    /// By symbol. A local one has [`Name::NONE`].
    pub names: Vec<Name>,
    /// The global symbols that it defines, and those that it only uses.
    pub definitions: Vec<Export>,
    pub references: Vec<Export>,
    /// The signature of each group.
    pub signatures: Vec<Name>,
    /// Whether other objects may hold copies of some of its blocks.
    pub has_shared_blocks: bool,
    /// Whether a static link needs no table or static base for it, unless it calls an indirect function.
    pub is_plain: bool,
    pub import: Option<Import>,
    pub witnesses: Witnesses,
    letters: OnceLock<Vec<u64>>,
}

/// What resolution needs of a global symbol, small enough that thousands of them stay in the cache.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Export {
    pub name: Name,
    pub symbol: SymbolId,
    pub definition: Definition,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub flags: SymbolFlags,
}

/// The set of characters in a name, whatever their case. Names that are nearly equal have nearly equal sets.
pub(crate) fn letters(name: &str) -> u64 {
    name.bytes().fold(0, |set, byte| set | 1 << (byte.to_ascii_uppercase() & 63))
}

impl Unit {
    pub fn new(object: Arc<Object>) -> Unit {
        let shared = |symbol: &Symbol| symbol.binding != Binding::Local;
        let names =
            Name::all(object.symbols.iter().map(|symbol| shared(symbol).then(|| symbol.name.as_bytes())));
        let (mut definitions, mut references) = (Vec::new(), Vec::new());
        for (id, (symbol, &name)) in
            (0..).zip(object.symbols.iter().zip(&names)).filter(|(_, (symbol, _))| shared(symbol))
        {
            let Symbol { definition, binding, visibility, kind, flags, .. } = *symbol;
            let list = if definition == Definition::Undefined { &mut references } else { &mut definitions };
            list.push(Export { name, symbol: SymbolId(id), definition, binding, visibility, kind, flags });
        }
        let relocs = object.target.arch.relocs();
        let needs_no_table = |row: &Reloc| {
            row.is_linkable
                && row.formula.operand == Operand::Symbol
                && !row.formula.uses_got()
                && row.formula.base != Base::Segment
        };
        let mut edges = object
            .blocks
            .iter()
            .filter(|block| block.flags.contains(BlockFlags::ALLOC))
            .flat_map(|block| &block.edges);
        let is_plain = object.symbols.iter().all(|symbol| symbol.kind != SymbolKind::Indirect)
            && edges.all(|edge| relocs.get(edge.kind).is_some_and(needs_no_table));
        let signatures =
            object.groups.iter().map(|group| Name::new(&object.symbol(group.signature).name)).collect();
        let has_shared_blocks = object.blocks.iter().any(Block::is_shared);
        Unit {
            object,
            names,
            definitions,
            references,
            signatures,
            has_shared_blocks,
            is_plain,
            import: None,
            witnesses: Witnesses::default(),
            letters: OnceLock::new(),
        }
    }

    /// The [`letters`] of each symbol that a user could have meant to refer to, and 0 for the rest.
    pub fn letters(&self) -> &[u64] {
        let is_named = |symbol: &Symbol| {
            symbol.definition != Definition::Undefined
                && !symbol.flags.contains(SymbolFlags::TEMPORARY)
                && !matches!(symbol.kind, SymbolKind::Section | SymbolKind::File)
        };
        self.letters.get_or_init(|| {
            self.object
                .symbols
                .iter()
                .map(|symbol| if is_named(symbol) { letters(&symbol.name) } else { 0 })
                .collect()
        })
    }

    /// The unit for one name from a DLL: `__imp_NAME`, its slot in the import address table, and for
    /// a function `NAME`, which jumps through the slot.
    pub fn importing(mut object: Object, import: Import, name: &str, is_code: bool) -> Unit {
        const JUMP: [u32; 3] = [0x9000_0010, 0xf940_0210, 0xd61f_0200]; // adrp x16; ldr x16, [x16]; br x16
        let mut add = |name: SmolStr, kind, block: Block| {
            let definition = Definition::InBlock { block: BlockId(object.blocks.len() as u32), offset: 0 };
            object.symbols.push(Symbol {
                name,
                definition,
                binding: Binding::Global,
                kind,
                ..Symbol::default()
            });
            object.blocks.push(block);
        };
        // The link gathers the slots, and fills them in.
        let slot =
            Block { name: Import::SLOTS.into(), flags: BlockFlags::ALLOC, align: 8, ..Block::default() };
        add(format_smolstr!("__imp_{name}"), SymbolKind::Data, slot);
        if is_code {
            let edge =
                |offset, kind| Edge { offset, kind, symbol: SymbolId(0), addend: 0, loc: Loc::default() };
            let thunk = Block {
                name: ".text".into(),
                flags: BlockFlags::ALLOC | BlockFlags::EXECUTE,
                align: 4,
                content: Content::Bytes(JUMP.iter().flat_map(|word| word.to_le_bytes()).collect()),
                edges: vec![edge(0, aarch64::ADR_PREL_PG_HI21), edge(4, aarch64::LDST64_ABS_LO12_NC)],
                modes: vec![(0, Some(Mode::A64))],
                ..Block::default()
            };
            add(name.into(), SymbolKind::Function, thunk);
        }
        Unit { import: Some(import), ..Unit::new(Arc::new(object)) }
    }

    pub fn defined_names(&self) -> impl Iterator<Item = Name> {
        self.definitions.iter().map(|export| export.name)
    }
}

/// A name that a Windows program takes from a DLL.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    pub library: SmolStr,
    /// `None` imports by ordinal. With a name, the ordinal is only a hint.
    pub name: Option<SmolStr>,
    pub ordinal: u16,
}

impl Import {
    pub const SLOTS: &str = ".idata$5";
}

#[derive(Debug)]
pub(crate) struct SharedLibrary {
    pub name: String,
    pub soname: SmolStr,
    pub arch: Arch,
    pub symbols: Vec<SharedSymbol>,
    /// The names that it leaves for others to define.
    pub imports: Vec<(Name, Binding)>,
}

#[derive(Debug)]
pub(crate) struct SharedSymbol {
    pub name: Name,
    pub symbol: Symbol,
    pub address: u64,
    pub align: u64,
    pub version: Option<SmolStr>,
}
