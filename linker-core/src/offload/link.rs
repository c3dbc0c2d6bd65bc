//! Offload images as part of a link: those for one triple and arch become one device program, so what they
//! leave undefined or define twice is a fault of the host's program.

use std::collections::BTreeMap;
use std::sync::Arc;

use addend_isa::Target;
use addend_syntax::{Diagnostic, FileId, Loc, SourceFile, SourceMap, Span};
use bytes::Bytes;
use rustc_hash::FxHashSet;

use super::{ALIGN, Container, ImageKind, MAGIC, OffloadError, OffloadImage, SECTION, read};
use crate::graph::{
    Binding, Block, BlockFlags, BlockId, BlockKind, Content, Definition, Object, Symbol, SymbolKind,
};
use crate::input::{InputKind, Unit, read_unit};
use crate::name::Name;
use crate::options::NameFilter;
use crate::{Input, LinkOptions, codes};

/// `SHT_LLVM_OFFLOADING`.
const SECTION_KIND: BlockKind = BlockKind::Other(0x6fff_4c0b);

/// The images that one line of source puts in a program.
#[derive(Clone, Debug)]
pub struct Embedded {
    pub span: Span,
    pub containers: Result<Vec<Container>, OffloadError>,
}

impl Embedded {
    pub fn read(data: &Bytes, span: Span) -> Embedded {
        Embedded { span, containers: read(data) }
    }

    pub fn images(&self) -> impl Iterator<Item = &OffloadImage> {
        self.containers.iter().flatten().flat_map(|container| &container.images)
    }
}

/// What an object embeds: its offload section, and elsewhere any statement, such as an `.incbin`, whose bytes
/// are whole containers. `origin` stands for the lines that a binary input does not have.
pub fn embedded(object: &Object, origin: Span) -> Vec<Embedded> {
    let mut found = Vec::new();
    for block in object.blocks.iter().filter(|block| !block.flags.contains(BlockFlags::EXECUTE)) {
        let Content::Bytes(bytes) = &block.content else { continue };
        let span = |offset: u64| {
            let before = block.statements.partition_point(|it| u64::from(it.offset) <= offset);
            block.statements[..before].last().map_or(origin, |it| object.sources.site(it.loc))
        };
        if block.name != SECTION {
            let searched = if block.statements.is_empty() { &[][..] } else { bytes };
            let read = memchr::memmem::find_iter(searched, &MAGIC).filter_map(|start| {
                let next = block.statements.partition_point(|it| (it.offset as usize) <= start);
                block.statements[..next].last().filter(|it| it.offset as usize == start)?;
                let end = block.statements.get(next).map_or(bytes.len(), |it| it.offset as usize);
                Some(Embedded::read(&bytes.slice(start..end.min(bytes.len())), span(start as u64)))
            });
            found.extend(read.filter(|embedded| embedded.containers.is_ok()));
            continue;
        }
        match read(bytes) {
            Ok(all) => found.extend(
                all.into_iter().map(|it| Embedded { span: span(it.offset), containers: Ok(vec![it]) }),
            ),
            // The link has yet to fill in some of its fields.
            Err(_) if !block.edges.is_empty() => {}
            Err(error) => found.push(Embedded { span: span(error.offset), containers: Err(error) }),
        }
    }
    found
}

/// Links each group of images that are objects for a target we know. `provided` says which names the device's
/// own libraries define. So may the images in the archives among `inputs`, which are taken as they are needed.
pub fn check(embedded: &[Embedded], inputs: &[&Input], provided: &NameFilter) -> Vec<Diagnostic> {
    let archived: Vec<OffloadImage> = inputs.iter().flat_map(|input| archived_images(input)).collect();
    let mut diagnostics = Vec::new();
    let mut groups: BTreeMap<(&str, &str), Vec<(Span, &OffloadImage)>> = BTreeMap::new();
    for line in embedded {
        if let Err(error) = &line.containers {
            diagnostics.push(Diagnostic::error(codes::BAD_INPUT, line.span, error.to_string()));
        }
        for image in line.images().filter(|image| !image.data.is_empty()) {
            groups.entry((image.get("triple"), image.get("arch"))).or_default().push((line.span, image));
        }
    }
    for (&(triple, arch), own) in &groups {
        let Ok(target) = triple.parse() else { continue };
        // An image for no arch in particular serves each arch of its triple, and is checked with those.
        let is_general = |arch: &str| arch.is_empty() || arch == "generic";
        let others =
            || groups.iter().filter(|((other, other_arch), _)| *other == triple && *other_arch != arch);
        if is_general(arch) && others().any(|((_, arch), _)| !is_general(arch)) {
            continue;
        }
        let shared = others().filter(|((_, arch), _)| is_general(arch)).flat_map(|(_, images)| images);
        let device = format!("{triple} {arch}");
        let serves = |image: &&OffloadImage| {
            let theirs = image.get("arch");
            image.get("triple") == triple && (theirs == arch || is_general(theirs) || is_general(arch))
        };
        let mut images: Vec<(Span, &OffloadImage)> = own.iter().chain(shared).copied().collect();
        add_needed(&mut images, archived.iter().filter(serves));
        diagnostics.extend(link_group(images.iter(), target, provided).into_iter().map(|found| Diagnostic {
            message: format!("in the offload images for {}: {}", device.trim_end(), found.message),
            ..found
        }));
    }
    diagnostics
}

fn archived_images(input: &Input) -> Vec<OffloadImage> {
    let InputKind::Archive(archive) = &input.kind else { return Vec::new() };
    let found = archive.mentioning(SECTION).and_then(|file| super::find(&file).ok());
    found.into_iter().flatten().flat_map(|found| found.container.images).collect()
}

/// Adds each spare image that defines a name which is missing, with the line of the image that needs it. One that
/// is not an object for a target we know may define any.
fn add_needed<'a>(images: &mut Vec<(Span, &'a OffloadImage)>, spare: impl Iterator<Item = &'a OffloadImage>) {
    let read = |image: &OffloadImage| read_unit(String::new(), FileId::new(""), &image.data, None).ok();
    let mut spare: Vec<_> = spare.map(|image| (image, read(image))).collect();
    if spare.is_empty() {
        return;
    }
    let mut units: Vec<Option<Unit>> = images.iter().map(|(_, image)| read(image)).collect();
    let mut defined: FxHashSet<Name> = units.iter().flatten().flat_map(Unit::defined_names).collect();
    let mut at = 0;
    while at < units.len() {
        for wanted in units[at].take().into_iter().flat_map(|unit| unit.references) {
            let offers = |unit: &Unit| unit.defined_names().any(|name| name == wanted.name);
            if wanted.binding != Binding::Weak
                && !defined.contains(&wanted.name)
                && let Some(found) = spare.iter().position(|(_, unit)| unit.as_ref().is_none_or(offers))
            {
                let (image, unit) = spare.remove(found);
                defined.extend(unit.iter().flat_map(Unit::defined_names));
                images.push((images[at].0, image));
                units.push(unit);
            }
        }
        at += 1;
    }
}

fn link_group<'a>(
    images: impl Iterator<Item = &'a (Span, &'a OffloadImage)>,
    target: Target,
    provided: &NameFilter,
) -> Vec<Diagnostic> {
    let (mut inputs, mut diagnostics, mut is_whole) = (Vec::new(), Vec::new(), true);
    for (index, (span, image)) in images.enumerate() {
        let file = SourceFile::new(format!("image {index}"), image.data.clone());
        // LLVM's packager calls any file that ends in `.o` an object, and with `-flto` that is bitcode.
        let is_object = image.kind == ImageKind::OBJECT && !image.data.starts_with(crate::input::BITCODE);
        match is_object.then(|| Input::read(&file)) {
            Some(Ok(input)) => inputs.push(input.with_origin(*span)),
            Some(Err(error))
                if crate::inspect::read(&file).is_err() && target.format() != addend_isa::Format::MachO =>
            {
                is_whole = false;
                diagnostics.push(Diagnostic::error(
                    codes::BAD_INPUT,
                    *span,
                    format!("image {index} cannot be read: {error}"),
                ));
            }
            _ => is_whole = false,
        }
    }
    let may_be_undefined = Some(if is_whole { Arc::clone(provided) } else { Arc::new(|_: &str| true) });
    let options = LinkOptions { target, may_be_undefined, ..LinkOptions::default() };
    let is_about_names = |found: &Diagnostic| {
        [codes::UNDEFINED_SYMBOL, codes::DUPLICATE_SYMBOL, codes::BAD_INPUT].contains(&found.code)
    };
    diagnostics
        .extend(crate::link(&inputs, &options).diagnostics.iter().filter(|it| is_about_names(it)).cloned());
    diagnostics
}

/// An object that puts containers in a program, between the symbols `__offload_NAME_start` and `__offload_NAME_end`.
pub fn carrier(name: &str, containers: Vec<u8>, target: Target, origin: Span) -> Object {
    let mut object = Object::new(format!("offload {name}"), target, SourceMap::without_text(origin.file));
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let size = containers.len() as u64;
    object.symbols.extend([("start", 0, size), ("end", size, 0)].map(|(end, offset, size)| Symbol {
        name: format!("__offload_{name}_{end}").into(),
        definition: Definition::InBlock { block: BlockId(0), offset },
        size,
        binding: Binding::Global,
        kind: SymbolKind::Data,
        loc: Loc::default(),
        ..Symbol::default()
    }));
    object.blocks.push(Block {
        name: SECTION.into(),
        kind: SECTION_KIND,
        flags: BlockFlags::ALLOC | BlockFlags::RETAIN,
        align: ALIGN,
        content: Content::Bytes(containers.into()),
        ..Block::default()
    });
    object
}
