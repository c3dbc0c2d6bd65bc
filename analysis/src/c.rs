//! Just enough of C to follow a symbol into it and out of it. The text is parsed as it stands, with no
//! preprocessor, so a name that a macro is given is "unclear" rather than anything definite.

use addend_syntax::{FileId, Span};
use memchr::memmem;
use tree_sitter::Node;

use crate::query::{Queries, walk};
use crate::{Cursor, Document, Kind, Name, Occurrence, Role, Snapshot, Symbol};

/// A larger file, such as an amalgamation, would take too much memory to parse.
const MAX_SIZE: usize = 2 << 20;

pub(crate) struct C;

enum Mention {
    Clear(Role),
    /// Declared `static`, so no mention in this file is the linker's symbol.
    Private,
    Unclear,
}

fn root(document: &Document) -> Option<Node<'_>> {
    (document.bytes().len() <= MAX_SIZE)
        .then(|| document.tree_in(&tree_sitter_c::LANGUAGE.into()).root_node())
}

pub(crate) fn may_define(document: &Document, name: &str) -> bool {
    let defines = |(_, mention): &(Span, Mention)| {
        matches!(mention, Mention::Clear(Role::Definition) | Mention::Unclear)
    };
    root(document).is_none() || mentions(document, name).iter().any(defines)
}

fn mentions(document: &Document, name: &str) -> Vec<(Span, Mention)> {
    let (Some(root), text) = (root(document), document.bytes()) else { return Vec::new() };
    let is_word = |at: usize| text.get(at).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let words =
        memmem::find_iter(text, name).filter(|at| !is_word(at.wrapping_sub(1)) && !is_word(at + name.len()));
    let found: Vec<_> = words
        .filter_map(|at| {
            let node = root.descendant_for_byte_range(at, at + name.len())?;
            Some((Span::new(document.id, at..at + name.len()), classify(node, text)?))
        })
        .collect();
    if found.iter().any(|(_, mention)| matches!(mention, Mention::Private)) { Vec::new() } else { found }
}

fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

fn classify(node: Node, text: &[u8]) -> Option<Mention> {
    let is_within = |kinds: &[&str]| ancestors(node).any(|it| kinds.contains(&it.kind()));
    let in_function = is_within(&["compound_statement"]);
    match node.kind() {
        "identifier" => {}
        "preproc_arg" => return Some(Mention::Unclear),
        // Where a macro stands before a declarator, the parser takes the name for a type.
        "type_identifier" | "string_content" if !in_function || is_within(&["gnu_asm_expression"]) => {
            return Some(Mention::Unclear);
        }
        _ => return None,
    }
    let (mut declarator, mut is_function, mut has_value) = (node, false, false);
    while let Some(parent) = declarator.parent().filter(|parent| is_declarator_of(declarator, *parent)) {
        is_function |= parent.kind() == "function_declarator" && declarator == node;
        has_value |= parent.kind() == "init_declarator";
        declarator = parent;
    }
    let owner = declarator.parent()?;
    let has = |word: &str| {
        owner.children(&mut owner.walk()).any(|child| &text[child.byte_range()] == word.as_bytes())
    };
    let is_declared =
        owner.children_by_field_name("declarator", &mut owner.walk()).any(|it| it == declarator);
    Some(match owner.kind() {
        "function_definition" | "declaration" if is_declared && has("static") && !in_function => {
            Mention::Private
        }
        "function_definition" if is_declared => Mention::Clear(Role::Definition),
        "declaration" if is_declared && memmem::find(&text[owner.byte_range()], b"alias").is_some() => {
            Mention::Unclear
        }
        "declaration" if is_declared && !has_value && (is_function || has("extern")) => {
            Mention::Clear(Role::Declaration)
        }
        "declaration" if is_declared && in_function => return None,
        "declaration" if is_declared => Mention::Clear(Role::Definition),
        "parameter_declaration" | "preproc_def" | "preproc_function_def" | "enumerator" => return None,
        "call_expression" if in_function => Mention::Clear(Role::Call),
        _ if in_function || is_within(&["init_declarator"]) => Mention::Clear(Role::Use),
        _ => Mention::Unclear,
    })
}

fn is_declarator_of(node: Node, parent: Node) -> bool {
    parent.kind().ends_with("_declarator")
        && parent.child_by_field_name("declarator").is_none_or(|it| it == node)
}

impl Queries for C {
    fn name_at(&self, snapshot: &Snapshot, cursor: Cursor) -> Option<Name> {
        let (document, offset) = (snapshot.document(cursor.file)?, cursor.offset as usize);
        let node = root(&document)?
            .descendant_for_byte_range(offset, offset)
            .filter(|it| it.kind() == "identifier")?;
        let (span, text) = (Span::new(cursor.file, node.byte_range()), document.text(node.byte_range()));
        let is_linked = mentions(&document, &text).iter().any(|(found, _)| *found == span);
        is_linked.then(|| Name { span, text: snapshot.symbol_of_c(&text), kind: Kind::Function, is_linked })
    }

    fn occurrences(&self, snapshot: &Snapshot, cursor: Cursor) -> Vec<Occurrence> {
        let name = self.name_at(snapshot, cursor);
        name.map(|name| self.linked_occurrences(snapshot, cursor.file, &name.text)).unwrap_or_default()
    }

    fn linked_occurrences(&self, snapshot: &Snapshot, file: FileId, name: &str) -> Vec<Occurrence> {
        let name = snapshot.name_in_c(name);
        let found = snapshot.document(file).map(|document| mentions(&document, name)).unwrap_or_default();
        let role = |mention| if let Mention::Clear(role) = mention { role } else { Role::Use };
        found.into_iter().map(|(span, mention)| Occurrence { span, role: role(mention) }).collect()
    }

    fn calls(&self, snapshot: &Snapshot, function: Span) -> Vec<Span> {
        let mut calls = Vec::new();
        if let Some(root) = snapshot.document(function.file).as_deref().and_then(root) {
            walk(root, function, |node| {
                calls.extend(
                    node.child_by_field_name("function").map(|it| Span::new(function.file, it.byte_range())),
                );
                true
            });
        }
        calls
    }

    fn outline(&self, snapshot: &Snapshot, file: FileId) -> Vec<Symbol> {
        let mut functions = Vec::new();
        let Some(document) = snapshot.document(file) else { return functions };
        let Some(root) = root(&document) else { return functions };
        walk(root, document.whole(), |node| {
            let name = std::iter::successors(Some(node), |it| it.child_by_field_name("declarator")).last();
            let Some(name) = name.filter(|_| node.kind() == "function_definition") else { return true };
            functions.push(Symbol {
                name: document.text(name.byte_range()).into(),
                kind: Kind::Function,
                detail: None,
                span: Span::new(file, node.byte_range()),
                name_span: Span::new(file, name.byte_range()),
                children: Vec::new(),
            });
            false
        });
        functions
    }
}
