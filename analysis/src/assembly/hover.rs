//! Hover: on a mnemonic, a directive, a name, a register or an expression.

use addend_assembler::Directives;
use addend_assembler::index::NameKind;
use addend_syntax::Span;
use tree_sitter::Node;

use super::names::{Entity, Source};
use super::statements::Found;
use super::{Context, instruction, registers, tree, value};
use crate::{Cursor, Hover, Kind, describe, markdown};

/// The directives of the C preprocessor, each with its operands and what it does.
pub(super) const PREPROCESSOR: &[(&str, &str, &str)] = &[
    ("include", "\"file\"", "Reads another file at this point."),
    ("define", "name[(parameter, ...)] text", "Replaces the name with the text from here on."),
    ("undef", "name", "Removes a macro."),
    ("if", "value", "Keeps what follows if the value is not zero. A name that is no macro counts as 0."),
    ("ifdef", "name", "Keeps what follows if the name is a macro."),
    ("ifndef", "name", "Keeps what follows unless the name is a macro."),
    ("elif", "value", "Tries another condition, if those before it were false."),
    ("else", "", "Keeps what follows if the conditions before it were false."),
    ("endif", "", "Ends a conditional."),
    ("error", "text", "Fails with this message."),
    ("warning", "text", "Warns with this message."),
];

pub(super) fn hover(context: &Context, cursor: Cursor) -> Option<Hover> {
    let offset = cursor.offset as usize;
    let tree = tree::around(&context.document, offset..offset);
    let operator = || {
        tree.root_node().descendant_for_byte_range(offset, offset + 1).filter(|it| it.kind() == "operator")
    };
    let token = tree::token_at(&tree, offset).or_else(operator);
    let named =
        context.names().at(cursor).map(|(entry, entity)| (entry.span, of_name(context, cursor, entity)));
    let (span, mut parts) = match (named, token) {
        (Some((span, text)), _) => (span, vec![text]),
        (None, Some(token)) => (context.span(token.byte_range()), Vec::from_iter(of_token(context, token))),
        (None, None) => return None,
    };
    if let Some(operand) = token.and_then(|token| tree::enclosing(token, &["operand"])) {
        parts.extend(of_expression(context, token?, operand));
        parts.extend(of_relocation(context, operand, cursor));
    }
    let markdown = markdown::paragraphs(parts);
    (!markdown.is_empty()).then_some(Hover { span, markdown })
}

fn of_token(context: &Context, token: Node) -> Option<String> {
    let text = context.document.text(token.byte_range());
    let target = &context.assembly.object.target;
    match token.kind() {
        "mnemonic" => instruction::describe(
            context,
            context.span(tree::trimmed(context.document.bytes(), token.parent()?)),
        ),
        "directive_name" => {
            let directive = Directives::of(target).get(text.as_bytes())?;
            let usage = markdown::block("asm", &format!("{text} {}", directive.operands));
            Some(markdown::paragraphs([usage, directive.summary.to_owned()]))
        }
        "preprocessor_name" => {
            let name = text.trim_start_matches(['#', ' ', '\t']);
            let (_, operands, summary) = PREPROCESSOR.iter().find(|(known, ..)| *known == name)?;
            let usage = markdown::block("asm", &format!("#{name} {operands}"));
            Some(markdown::paragraphs([usage, (*summary).to_owned()]))
        }
        "identifier" => {
            let name = text.split('.').next()?;
            let role = registers::role(target, name)
                .filter(|_| context.state(token.start_byte() as u32).0.isa().is_register(name.as_bytes()));
            let meaning =
                role.or_else(|| Some(format!("The condition: {}.", registers::condition(name)?)))?;
            Some(markdown::paragraphs([markdown::block("asm", name), meaning]))
        }
        _ => None,
    }
}

fn of_name(context: &Context, cursor: Cursor, entity: &Entity) -> String {
    let (snapshot, assembly, name) = (context.snapshot, context.assembly, &entity.text);
    let definition = entity.definition.or_else(|| snapshot.definitions(cursor).first().copied());
    let (title, facts) = match entity.source {
        Source::DefineParameter => (name.to_string(), "A parameter of this macro.".to_owned()),
        Source::Define(id) => {
            let Some(define) = assembly.preprocessed.as_ref().map(|it| &it.macros[id as usize]) else {
                return String::new();
            };
            let parameters = define.parameters.as_ref().map(|names| format!("({})", names.join(", ")));
            let value = value::evaluate(context, name).filter(|value| value.to_string() != define.body);
            let origin = define.span.is_none().then(|| "From the target or a flag.".to_owned());
            let title = format!("#define {name}{} {}", parameters.unwrap_or_default(), define.body);
            (title, markdown::paragraphs(value.map(describe::number).into_iter().chain(origin)))
        }
        Source::Assembler(id) => {
            let indexed = &assembly.index.names[id as usize];
            match &indexed.kind {
                NameKind::Macro(signature) => {
                    (format!(".macro {name} {}", signature.parameters.join(", ")), call_size(context, cursor))
                }
                NameKind::Parameter => (format!("\\{name}"), "A parameter of this macro.".to_owned()),
                NameKind::RegisterAlias(register) => (
                    format!("{name} .req {register}"),
                    registers::role(&assembly.object.target, register).unwrap_or_default(),
                ),
                NameKind::Constant(Some(last)) => {
                    let text = value::evaluate(context, name)
                        .map_or_else(|| format!("Last set to {}", describe::number(*last)), describe::number);
                    (name.to_string(), text)
                }
                NameKind::Section => {
                    (format!(".section {name}"), describe::section(snapshot, context.unit, name))
                }
                _ => {
                    let facts = indexed.symbol.map(|symbol| describe::symbol(snapshot, context.unit, symbol));
                    (format!("{name}:"), facts.unwrap_or_else(|| "A local label.".to_owned()))
                }
            }
        }
    };
    let comment =
        definition.filter(|_| entity.kind != Kind::Parameter).map(|span| describe::comment(snapshot, span));
    let place =
        definition.filter(|span| span.file != cursor.file).map(|span| describe::place(snapshot, span));
    markdown::paragraphs([
        markdown::block("asm", &title),
        comment.unwrap_or_default(),
        facts,
        place.unwrap_or_default(),
    ])
}

fn call_size(context: &Context, cursor: Cursor) -> String {
    let line = context.span(context.document.line_range(cursor.offset));
    match context.emitted(line, Found::BySite).iter().map(|emitted| emitted.range().len() as u64).sum() {
        0 => String::new(),
        size => format!("This call makes {}.", describe::size(size)),
    }
}

/// The value of the operand or, within brackets, of the part between commas that the token is in.
fn of_expression(context: &Context, token: Node, operand: Node) -> Option<String> {
    let text = context.document.bytes();
    let mut range = operand.byte_range();
    for group in std::iter::successors(token.parent(), Node::parent).take_while(|node| *node != operand) {
        if group.kind() == "group" && text[group.start_byte()] != b'(' {
            let marks: Vec<Node> =
                group.children(&mut group.walk()).filter(|child| !child.is_named()).collect();
            let start = marks.iter().rfind(|mark| mark.end_byte() <= token.start_byte())?.end_byte();
            range = start
                ..marks
                    .iter()
                    .find(|mark| mark.start_byte() >= token.end_byte())
                    .map_or(group.end_byte(), Node::start_byte);
            break;
        }
    }
    let whole = context.document.text(range);
    let expression =
        whole.rsplit_once('#').map_or(&*whole, |(_, after)| after).trim().trim_start_matches('=');
    let is_name = tree::words(expression.as_bytes())
        .next()
        .is_some_and(|(_, word)| word == expression && token.kind() != "number");
    let value = value::evaluate(context, expression).filter(|_| !is_name && token.kind() != "comment")?;
    Some(match token.kind() == "number" && token.byte_range().len() == expression.len() {
        true => describe::number(value),
        false => format!("{} is {}", markdown::code(expression), describe::number(value)),
    })
}

fn of_relocation(context: &Context, operand: Node, cursor: Cursor) -> Option<String> {
    let statement = tree::enclosing(operand, &["instruction", "directive"])?;
    let emitted = *context.emitted(context.span(statement.byte_range()), Found::AsTyped).first()?;
    let is_here =
        |span: Span| span.file == cursor.file && operand.byte_range().contains(&(span.start as usize));
    let edge = emitted.edges().find(|edge| is_here(context.assembly.object.sources.spelling(edge.loc)))?;
    describe::relocation(context.snapshot, context.unit, emitted.block_id, edge)
}
