//! A whole module, and views that turn its extents back into places in the file.

use std::ops::{Deref, Range};
use std::sync::Arc;

use addend_syntax::{Diagnostic, SourceFile, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::pool::holds;
use super::*;
use crate::DataLayout;

/// Everything outside function bodies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopLevel {
    pub triple: Option<Quoted>,
    pub layout: DataLayout,
    /// In the order of the text.
    pub globals: Vec<Global>,
    pub types: Vec<TypeDefinition>,
    pub comdats: Vec<Comdat>,
    pub groups: FxHashMap<u32, AttributeGroup>,
    pub nodes: FxHashMap<u32, NumberedNode>,
    pub named_metadata: Vec<NamedMetadata>,
    /// Each `module asm` line.
    pub assembly: Vec<Quoted>,
    /// The function of each body, and where the body is cut out of the top level's offsets.
    pub definitions: Vec<(Id<Global>, u32)>,
    pub pool: Pool,
    pub(crate) global_ids: FxHashMap<Name, Id<Global>>,
    pub(crate) type_ids: FxHashMap<Name, Id<TypeDefinition>>,
    pub(crate) comdat_ids: FxHashMap<Name, Id<Comdat>>,
    /// By global.
    pub(crate) alias_ends: Vec<AliasEnd>,
    /// A long list, such as of alias scopes, may be attached to every instruction.
    pub(crate) verdicts: Memo<AttachmentUse, Result<(), &'static str>>,
}

/// All that decides whether an attachment is valid: its kind and its node's number, and the instruction's opcode,
/// type and number of labels.
pub(crate) type AttachmentUse = (SmolStr, u32, Opcode, Type, usize);

holds!(TopLevel { globals: Global, types: TypeDefinition, comdats: Comdat });

impl TopLevel {
    pub fn find(&self, name: &Name) -> Option<Id<Global>> {
        self.global_ids.get(name).copied()
    }

    pub fn global_ids(&self) -> impl Iterator<Item = Id<Global>> + use<> {
        List::new(0..self.globals.len()).ids()
    }

    pub fn triple(&self) -> Option<&str> {
        self.triple.as_ref().and_then(|triple| str::from_utf8(&triple.bytes).ok())
    }

    /// The attributes of `list`, which is in `pool`, with each `#N` replaced by its members.
    pub fn attributes<'a>(
        &'a self,
        pool: &'a Pool,
        list: List<Attribute>,
    ) -> impl Iterator<Item = &'a Attribute> + Clone {
        self.expanded(&pool[list])
    }

    /// As [`TopLevel::attributes`], for those that describe one thing.
    pub fn attributes_in<'a>(
        &'a self,
        pool: &'a Pool,
        list: List<Attribute>,
        slot: Slot,
    ) -> impl Iterator<Item = &'a Attribute> + Clone {
        self.expanded(pool.in_slot(list, slot))
    }

    fn expanded<'a>(&'a self, written: &'a [Attribute]) -> impl Iterator<Item = &'a Attribute> + Clone {
        written.iter().flat_map(|attribute| match attribute.value {
            AttributeValue::Group(number) => {
                self.groups.get(&number).map_or(&[][..], |group| &self.pool[group.members])
            }
            _ => std::slice::from_ref(attribute),
        })
    }

    /// The node that `metadata`, which is in `pool`, is or names.
    pub fn node<'a>(&'a self, pool: &'a Pool, metadata: &Metadata) -> Option<NodeRef<'a>> {
        match metadata {
            Metadata::Node(id) => Some(NodeRef { top: self, pool, node: &pool[*id] }),
            Metadata::Numbered(number) => {
                Some(NodeRef { top: self, pool: &self.pool, node: &self.pool[self.nodes.get(number)?.node?] })
            }
            _ => None,
        }
    }

    /// The node attached as `kind`.
    pub fn attached<'a>(&'a self, pool: &'a Pool, list: List<Attachment>, kind: &str) -> Option<NodeRef<'a>> {
        self.node(pool, &pool[list].iter().find(|attachment| attachment.kind == kind)?.node)
    }

    /// The elements of the named metadata `name`.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Field> {
        self.named_metadata
            .iter()
            .filter(move |named| named.name == name)
            .flat_map(|named| &self.pool[named.nodes])
    }
}

/// A metadata node, with what it takes to follow its fields.
#[derive(Clone, Copy)]
pub struct NodeRef<'a> {
    top: &'a TopLevel,
    pub pool: &'a Pool,
    node: &'a Node,
}

impl Deref for NodeRef<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

impl<'a> NodeRef<'a> {
    pub fn elements(self) -> &'a [Field] {
        &self.pool[self.node.fields]
    }

    /// The field, unless it is missing or null.
    pub fn field(self, name: &str) -> Option<&'a Field> {
        self.elements().iter().find(|field| field.name == name && field.value != Metadata::Null)
    }

    /// The node that one of this node's fields leads to.
    pub fn follow(self, field: &Field) -> Option<NodeRef<'a>> {
        self.top.node(self.pool, &field.value)
    }

    pub fn child(self, name: &str) -> Option<NodeRef<'a>> {
        self.follow(self.field(name)?)
    }

    /// The value that one of this node's fields wraps.
    pub fn operand(self, field: &Field) -> Option<&'a Operand> {
        match field.value {
            Metadata::Value(id) => Some(&self.pool[id]),
            _ => None,
        }
    }

    /// The integer constant that is element `index`.
    pub fn int(self, index: usize) -> Option<i128> {
        self.pool.int(self.operand(self.elements().get(index)?)?)
    }

    /// The string that is element `index`.
    pub fn string(self, index: usize) -> Option<&'a str> {
        match &self.elements().get(index)?.value {
            Metadata::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn number(self, name: &str) -> Option<i64> {
        match self.field(name)?.value {
            Metadata::Number(number) => Some(number),
            _ => None,
        }
    }

    /// A field that is a string or keywords.
    pub fn text(self, name: &str) -> Option<&'a str> {
        match &self.field(name)?.value {
            Metadata::String(text) | Metadata::Words(text) => Some(text),
            _ => None,
        }
    }

    /// This node, and then each scope around it. A circle of scopes is cut short.
    pub fn scopes(self) -> impl Iterator<Item = NodeRef<'a>> {
        std::iter::successors(Some(self), |node| node.child("scope")).take(4096)
    }

    pub fn is(self, other: NodeRef<'_>) -> bool {
        std::ptr::eq(self.node, other.node)
    }
}

/// One module: a whole file, or a part of a `split-file` test. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    pub file: SourceFile,
    /// The name that `split-file` gives the part.
    pub part: Option<SmolStr>,
    /// The module's text within the file.
    pub range: Range<u32>,
    pub top: Arc<TopLevel>,
    /// In the order of [`TopLevel::definitions`], each with its text from brace to brace.
    pub bodies: Vec<(Arc<Body>, Range<u32>)>,
}

impl Deref for Module {
    type Target = TopLevel;

    fn deref(&self) -> &TopLevel {
        &self.top
    }
}

impl Module {
    pub fn top_view(&self) -> View<'_> {
        View { module: self, body: None }
    }

    /// The view of a function's body, if it has one.
    pub fn body_view(&self, function: Id<Global>) -> Option<View<'_>> {
        Some(View { module: self, body: Some(self[function].function()?.body?) })
    }

    /// The top level, then each body.
    pub fn views(&self) -> impl Iterator<Item = View<'_>> {
        [None].into_iter().chain((0..self.bodies.len()).map(Some)).map(|body| View { module: self, body })
    }

    /// The view that holds a file offset, and the offset as an empty extent there.
    pub fn locate(&self, offset: u32) -> (View<'_>, Extent) {
        let passed = self.bodies.partition_point(|(_, range)| range.start < offset);
        let (body, start) = match passed.checked_sub(1).map(|last| (last, &self.bodies[last].1)) {
            Some((last, range)) if offset < range.end => (Some(last), Extent::BODY + offset - range.start),
            Some((last, range)) => (None, self.definitions[last].1 + 1 + offset - range.end),
            None => (None, offset.saturating_sub(self.range.start)),
        };
        (View { module: self, body }, Extent { start, end: start })
    }

    /// The place of an extent of the top level, where each body counts as one byte.
    pub fn span(&self, at: Extent) -> Span {
        let offset = |offset: u32| match self.definitions.partition_point(|(_, cut)| *cut < offset) {
            0 => self.range.start + offset,
            passed => self.bodies[passed - 1].1.end + offset - self.definitions[passed - 1].1 - 1,
        };
        Span { file: self.file.id, start: offset(at.start), end: offset(at.end) }
    }
}

/// The top level or one body of a module.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub module: &'a Module,
    body: Option<usize>,
}

impl<'a> View<'a> {
    /// The name of the intrinsic that an instruction calls, without `llvm.`.
    pub fn intrinsic(self, it: &Instruction) -> Option<&'a str> {
        let callee = self.pool().bare(self.body()?.call(it)?.1);
        let name = match (callee.value, self.pool().constant(callee)) {
            (Value::Global(id), _) => &self.module[id].name,
            (_, Some(Constant::Undeclared(name))) => name,
            _ => return None,
        };
        name.text()?.strip_prefix("llvm.")
    }

    /// A call's attributes, and those of its callee's parameters that it leaves out: a compiler goes by both.
    pub fn call_attributes(self, it: &Instruction) -> Vec<&'a Attribute> {
        let Some((call, callee, _)) = self.body().and_then(|body| body.call(it)) else { return Vec::new() };
        let (module, mut found) =
            (self.module, Vec::from_iter(self.module.attributes(self.pool(), call.attributes)));
        if let Value::Global(id) = callee.value
            && module[id].ty == call.ty
        {
            let given: FxHashSet<_> = found.iter().map(|it| (it.slot, it.name())).collect();
            let declared = module.attributes(&module.pool, module[id].attributes);
            found.extend(
                declared.filter(|it| it.slot != Slot::Function && !given.contains(&(it.slot, it.name()))),
            );
        }
        found
    }

    pub fn inline_assembly(self, it: &Instruction) -> Option<&'a InlineAssembly> {
        match self.pool().constant(self.body()?.call(it)?.1)? {
            Constant::Assembly(assembly) => Some(assembly),
            _ => None,
        }
    }

    pub fn body(self) -> Option<&'a Body> {
        Some(&self.module.bodies[self.body?].0)
    }

    /// The function whose body this is.
    pub fn function(self) -> Option<Id<Global>> {
        Some(self.module.definitions[self.body?].0)
    }

    pub fn pool(self) -> &'a Pool {
        self.body().map_or(&self.module.top.pool, |body| &body.pool)
    }

    /// The place of an extent of this view, or of the top level.
    pub fn span(self, at: Extent) -> Span {
        match self.body {
            Some(index) if at.start >= Extent::BODY => {
                let place = |offset: u32| offset - Extent::BODY + self.module.bodies[index].1.start;
                Span { file: self.module.file.id, start: place(at.start), end: place(at.end) }
            }
            _ => self.module.span(at),
        }
    }

    pub fn text(self, at: Extent) -> &'a [u8] {
        &self.module.file.text[self.span(at).range()]
    }

    pub(crate) fn diagnostic(self, problem: &Problem) -> Diagnostic {
        let span = self.span(problem.at);
        let mut diagnostic =
            Diagnostic::error(problem.code, span, &problem.message).with_severity(problem.severity);
        diagnostic.related.extend(problem.related.map(|(at, what)| (self.span(at), what.to_owned())));
        match problem.replacement.as_deref() {
            Some(text) => diagnostic.with_fix(format!("Change to `{text}`"), span, text),
            None => diagnostic,
        }
    }
}
