//! Debug information is consistent.
//!
//! LLVM answers a fault here by dropping the module's debug information, so these are warnings. The exception
//! is a node that other named metadata keeps alive: that cannot be dropped, and LLVM refuses the module.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Verifier;
use crate::codes;
use crate::model::*;

const LOCAL_SCOPES: &[&str] = &["DISubprogram", "DILexicalBlock", "DILexicalBlockFile"];
const TYPES: &[&str] = &[
    "DIBasicType",
    "DIDerivedType",
    "DICompositeType",
    "DISubroutineType",
    "DIStringType",
    "DISubrangeType",
    "DIFixedPointType",
];
const BOUNDS: &[&str] = &["DILocalVariable", "DIGlobalVariable", "DIExpression", "DIDerivedType"];
const POINTER_TAGS: [&str; 3] =
    ["DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type"];
const ARRAY_ONLY: [&str; 4] = ["dataLocation", "associated", "allocated", "rank"];

/// The kinds of node that a field can lead to, where that is limited. A tuple's kind is empty.
fn allowed_kinds(record: &str, field: &str) -> Option<&'static [&'static str]> {
    Some(match (record, field) {
        ("DIModule", _) => return None,
        (_, "file") => &["DIFile"],
        ("DISubprogram", "type") => &["DISubroutineType"],
        (_, "type" | "baseType" | "containingType" | "vtableHolder") => TYPES,
        ("DILocation" | "DILocalVariable" | "DILabel" | "DILexicalBlock" | "DILexicalBlockFile", "scope") => {
            LOCAL_SCOPES
        }
        (_, "inlinedAt") => &["DILocation"],
        (_, "unit") => &["DICompileUnit"],
        (_, "var") => &["DIGlobalVariable"],
        (_, "expr") => &["DIExpression"],
        (_, "count" | "lowerBound" | "upperBound" | "stride") => BOUNDS,
        (
            _,
            "elements" | "types" | "enums" | "retainedTypes" | "globals" | "imports" | "macros"
            | "retainedNodes" | "templateParams",
        ) => &[""],
        _ => return None,
    })
}

/// How many numbers follow an operation of a `!DIExpression`.
fn operand_count(operation: &str) -> usize {
    match operation.trim_start_matches("DW_OP_") {
        "LLVM_fragment" | "LLVM_convert" | "bregx" | "LLVM_extract_bits_sext" | "LLVM_extract_bits_zext" => 2,
        "constu" | "consts" | "plus_uconst" | "deref_size" | "LLVM_tag_offset" | "LLVM_entry_value"
        | "LLVM_arg" | "regx" => 1,
        other => other.starts_with("breg").into(),
    }
}

fn expression_fault(node: NodeRef<'_>) -> Option<String> {
    let mut rest = node.elements();
    while let [Field { value: Metadata::Words(operation), .. }, after @ ..] = rest {
        let count = operand_count(operation);
        let Some(after) = after.get(count..) else {
            return Some(format!("`{operation}` needs {count} operands"));
        };
        let is_fragment =
            |field: &Field| matches!(&field.value, Metadata::Words(next) if next == "DW_OP_LLVM_fragment");
        match (operation.as_str(), after.first()) {
            ("DW_OP_LLVM_fragment", Some(_)) => return Some(format!("`{operation}` must come last")),
            ("DW_OP_stack_value", Some(next)) if !is_fragment(next) => {
                return Some(format!("only a fragment can follow `{operation}`"));
            }
            ("DW_OP_entry_value", _) => return Some("in IR this is `DW_OP_LLVM_entry_value`".to_owned()),
            ("DW_OP_LLVM_entry_value", _)
                if rest[1].value != Metadata::Number(1) || node.fields.len() - rest.len() > 2 =>
            {
                return Some(format!("`{operation}` must come first, with the operand 1"));
            }
            ("DW_OP_swap", _) if node.fields.len() == 1 => {
                return Some(format!("`{operation}` needs two values"));
            }
            _ => rest = after,
        }
    }
    matches!(rest.first()?.value, Metadata::Number(0)).then(|| "0 is not an operation".to_owned())
}

fn is_member_data(data: NodeRef<'_>) -> bool {
    data.kind == "DIObjCProperty"
        || data.kind.is_empty() && matches!(data.elements(), [only] if data.operand(only).is_some())
}

fn node_fault(node: NodeRef<'_>) -> Option<(Extent, String)> {
    for field in
        node.elements().iter().filter(|field| !matches!(field.value, Metadata::Null | Metadata::Number(_)))
    {
        let Some(kinds) =
            allowed_kinds(node.kind, field.name).filter(|_| !matches!(field.value, Metadata::Words(_)))
        else {
            continue;
        };
        let suits = match &field.value {
            Metadata::Value(_) => kinds == BOUNDS,
            Metadata::String(_) => false,
            _ => node.follow(field).is_none_or(|child| kinds.contains(&child.kind)),
        };
        if !suits {
            let wanted = if kinds == [""] { "{...}".to_owned() } else { kinds.join("` or `!") };
            return Some((field.at, format!("`{}` must be `!{wanted}`", field.name)));
        }
    }
    let has = |name: &str| node.field(name).is_some();
    let (tag, members) = (node.text("tag"), |name| node.child(name).into_iter().flat_map(NodeRef::elements));
    let is_definition = || node.text("spFlags").is_some_and(|flags| flags.contains("Definition"));
    let fault = match node.kind {
        "DIExpression" => expression_fault(node)?,
        "DISubrange" | "DIGenericSubrange" if has("count") && has("upperBound") => {
            "give `count` or `upperBound`, not both".into()
        }
        "DIGenericSubrange" if !has("lowerBound") || !has("stride") => {
            "this needs `lowerBound` and `stride`".into()
        }
        "DIDerivedType"
            if has("dwarfAddressSpace") && tag.is_some_and(|tag| !POINTER_TAGS.contains(&tag)) =>
        {
            "`dwarfAddressSpace` is only for a pointer or a reference".into()
        }
        "DIDerivedType"
            if matches!(tag, Some("DW_TAG_member" | "DW_TAG_inheritance" | "DW_TAG_variable"))
                && node.child("extraData").is_some_and(|data| !is_member_data(data)) =>
        {
            "`extraData` is a constant, a string, a `!DIObjCProperty` or a list of one constant".into()
        }
        _ if node
            .text("flags")
            .is_some_and(|flags| flags.contains("LValueReference") && flags.contains("RValueReference")) =>
        {
            "a reference is to an lvalue or to an rvalue, not both".into()
        }
        _ if node
            .text("flags")
            .is_some_and(|flags| flags.contains("PassByValue") && flags.contains("PassByReference")) =>
        {
            "a type is passed by value or by reference, not both".into()
        }
        _ if let Some(parameters) = node.child("templateParams")
            && members("templateParams").any(|member| {
                parameters.follow(member).is_some_and(|it| !it.kind.starts_with("DITemplate"))
            }) =>
        {
            "`templateParams` can hold only template parameters".into()
        }
        "DICompositeType" if has("discriminator") && tag.is_some_and(|tag| tag != "DW_TAG_variant_part") => {
            "`discriminator` is only for a variant part".into()
        }
        "DICompositeType" if members("elements").any(|member| member.value == Metadata::Null) => {
            "`elements` cannot hold `null`".into()
        }
        "DICompositeType" if tag.is_some_and(|tag| tag != "DW_TAG_array_type") => {
            format!("`{}` is only for an array", ARRAY_ONLY.iter().find(|name| has(name))?)
        }
        "DISubprogram" if is_definition() && !has("unit") => "a definition needs its `unit`".into(),
        _ => return None,
    };
    Some((node.at, fault))
}

/// The subprogram that each location or scope is in, once inlining is undone. Each is followed once.
#[derive(Default)]
struct Owners<'a>(FxHashMap<Extent, Option<NodeRef<'a>>>);

impl<'a> Owners<'a> {
    fn of(&mut self, location: NodeRef<'a>) -> Option<NodeRef<'a>> {
        let outer = |node: NodeRef<'a>| node.child("inlinedAt").or_else(|| node.child("scope"));
        let (mut next, mut path) = (outer(location), Vec::new());
        let owner = loop {
            let Some(node) = next.filter(|node| node.kind != "DISubprogram") else { break next };
            if let Some(known) = self.0.get(&node.at) {
                break *known;
            }
            // To come back to the path is to go in a circle.
            self.0.insert(node.at, None);
            path.push(node.at);
            next = outer(node);
        };
        self.0.extend(path.into_iter().map(|at| (at, owner)));
        owner
    }
}

impl<'a> Verifier<'a> {
    fn debug_warning(&mut self, at: Extent, message: impl Into<String>) {
        self.problems.push(Problem::warning(codes::DEBUG_INFO, at, message));
    }

    pub(super) fn debug_nodes(&mut self) {
        let mut kept = None;
        for id in
            List::<Node>::new(0..self.pool.nodes.len()).ids().filter(|id| !self.pool[*id].kind.is_empty())
        {
            let Some((at, message)) = self.top.node(self.pool, &Metadata::Node(id)).and_then(node_fault)
            else {
                continue;
            };
            match self.owner.is_none()
                && kept.get_or_insert_with(|| self.kept_nodes()).contains(&self.pool[id].at)
            {
                true => self.problems.push(Problem::error(codes::DEBUG_INFO, at, message)),
                false => self.debug_warning(at, message),
            }
        }
    }

    /// The nodes, by place, that are still there after debug information is dropped.
    fn kept_nodes(&self) -> FxHashSet<Extent> {
        let roots = self
            .top
            .named_metadata
            .iter()
            .filter(|named| !named.name.starts_with("llvm.dbg.") && named.name != "llvm.gcov");
        let mut pending: Vec<&Field> = roots.flat_map(|named| &self.pool[named.nodes]).collect();
        let mut kept = FxHashSet::default();
        while let Some(field) = pending.pop() {
            let node = self.top.node(self.pool, &field.value).filter(|node| kept.insert(node.at));
            pending.extend(node.into_iter().flat_map(NodeRef::elements));
        }
        kept
    }

    pub(super) fn subprogram_attachment(&mut self, global: &Global) {
        let Some(node) = self.top.attached(self.pool, global.attachments, "dbg") else { return };
        let wanted = if global.function().is_some() { "DISubprogram" } else { "DIGlobalVariableExpression" };
        if node.kind != wanted {
            self.debug_warning(global.name_at, format!("the `!dbg` of this global must be a `!{wanted}`"));
        } else if global.function().is_some() && node.distinct == global.is_declaration() {
            self.debug_warning(
                global.name_at,
                "a `!DISubprogram` is `distinct` exactly when its function has a body",
            );
        }
    }

    pub(super) fn debug_locations(&mut self, function: &Global) {
        self.debug_nodes();
        let subprogram = self
            .top
            .attached(&self.top.pool, function.attachments, "dbg")
            .filter(|node| node.kind == "DISubprogram");
        let mut owners = Owners::default();
        for it in &self.body.instructions {
            let attachment = self.pool[it.attachments].iter().find(|attachment| attachment.kind == "dbg");
            match attachment {
                Some(Attachment { node, at, .. }) => self.location(node, *at, subprogram, &mut owners),
                None if subprogram.is_some() && self.can_inline(it) => {
                    self.debug_warning(
                        it.at,
                        "this call needs a `!dbg` location, since both functions have debug information",
                    );
                }
                None => {}
            }
        }
        for record in &self.body.records {
            let arguments = &self.pool[record.arguments];
            let kinds: &[_] = if record.kind == RecordKind::Label {
                &[(0, "DILabel")]
            } else {
                &[(1, "DILocalVariable"), (2, "DIExpression")]
            };
            for (argument, kind) in kinds.iter().map(|(index, kind)| (&arguments[*index], kind)) {
                if self.top.node(self.pool, &argument.value).is_some_and(|node| node.kind != *kind) {
                    self.debug_warning(argument.at, format!("this must be a `!{kind}`"));
                }
            }
            let last = &arguments[arguments.len() - 1];
            self.location(&last.value, last.at, subprogram, &mut owners);
        }
    }

    fn can_inline(&self, it: &Instruction) -> bool {
        let callee = self.body.call(it).and_then(|(_, callee, _)| self.global(callee));
        let has_subprogram =
            |callee: &Global| self.top.attached(&self.top.pool, callee.attachments, "dbg").is_some();
        callee.is_some_and(|callee| {
            !callee.is_declaration() && !callee.linkage.is_interposable() && has_subprogram(callee)
        })
    }

    fn location(
        &mut self,
        metadata: &Metadata,
        at: Extent,
        subprogram: Option<NodeRef<'_>>,
        owners: &mut Owners<'a>,
    ) {
        let Some(location) = self.top.node(self.pool, metadata) else { return };
        if location.kind != "DILocation" {
            return self.debug_warning(at, "this must be a `!DILocation`");
        }
        if subprogram.is_some_and(|subprogram| owners.of(location).is_some_and(|owner| !owner.is(subprogram)))
        {
            self.debug_warning(at, "this location is in another function's `!DISubprogram`");
        }
    }
}
