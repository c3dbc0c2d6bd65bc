//! Reads statements, and the commands that stand outside `SECTIONS`.

use tree_sitter::Node;

use super::ast::{
    Assignment, CrossReferenceBan, Expr, Insertion, Region, Segment, Statement, Version, VersionPattern, Word,
};
use super::expression::binary_operator;
use super::glob::Glob;
use super::reader::{Context, Reader, children, fields};
use super::{NameKind, ScriptInput};
use crate::codes;

#[derive(Clone, Copy)]
enum Command {
    Entry,
    Extern,
    Input,
    Startup,
    SearchDir,
    Output,
    OutputFormat,
    OutputArch,
    Target,
    RegionAlias,
    NoCrossRefs { only_to_first: bool },
    Feature,
}

const COMMANDS: [(&str, Command); 14] = [
    ("ENTRY", Command::Entry),
    ("EXTERN", Command::Extern),
    ("INPUT", Command::Input),
    ("GROUP", Command::Input),
    ("STARTUP", Command::Startup),
    ("SEARCH_DIR", Command::SearchDir),
    ("OUTPUT", Command::Output),
    ("OUTPUT_FORMAT", Command::OutputFormat),
    ("OUTPUT_ARCH", Command::OutputArch),
    ("TARGET", Command::Target),
    ("REGION_ALIAS", Command::RegionAlias),
    ("NOCROSSREFS", Command::NoCrossRefs { only_to_first: false }),
    ("NOCROSSREFS_TO", Command::NoCrossRefs { only_to_first: true }),
    ("LD_FEATURE", Command::Feature),
];

const SEGMENT_TYPES: [(&str, u32); 13] = [
    ("PT_NULL", 0),
    ("PT_LOAD", 1),
    ("PT_DYNAMIC", 2),
    ("PT_INTERP", 3),
    ("PT_NOTE", 4),
    ("PT_SHLIB", 5),
    ("PT_PHDR", 6),
    ("PT_TLS", 7),
    ("PT_GNU_EH_FRAME", 0x6474_e550),
    ("PT_GNU_STACK", 0x6474_e551),
    ("PT_GNU_RELRO", 0x6474_e552),
    ("PT_GNU_PROPERTY", 0x6474_e553),
    ("PT_ARM_EXIDX", 0x7000_0001),
];

impl Reader<'_> {
    pub(super) fn statements(&mut self, parent: Node<'_>, context: Context, out: &mut Vec<Statement>) {
        for node in children(parent) {
            self.statement(node, context, out);
        }
    }

    /// `None` is a statement that could not be read, which has been reported.
    fn statement(&mut self, node: Node<'_>, context: Context, out: &mut Vec<Statement>) -> Option<()> {
        match node.kind() {
            "assignment" | "provide" => out.push(Statement::Assign(self.assignment(node)?)),
            "assertion" => out.push(Statement::Evaluate(self.expression(node)?)),
            "include" => self.include(node, context, out)?,
            "command" => self.command(node)?,
            "memory" => self.statements(node, Context::Memory, out),
            "region" => out.push(Statement::Region(self.region(node)?)),
            "sections" => {
                self.script.commands.lays_out = true;
                self.statements(node, Context::Sections, out);
            }
            "output_section" => out.push(Statement::Section(Box::new(self.output_section(node)?))),
            "overlay" => self.overlay(node, out)?,
            "keep" | "input" => out.extend(self.input_rule(node).map(Statement::Input)),
            "data" => out.push(self.data(node)?),
            "insert" => self.insert(node, out)?,
            "segments" | "versions" => self.statements(node, context, out),
            "segment" => self.segment(node)?,
            "version" => self.version(node),
            "flag" if self.source(node) == "INHIBIT_COMMON_ALLOCATION" => self.unsupported(node),
            "ERROR" => children(node).filter(|child| !child.is_error()).for_each(|child| {
                self.statement(child, context, &mut Vec::new());
            }),
            _ => {}
        }
        Some(())
    }

    pub(super) fn unsupported(&mut self, node: Node<'_>) {
        self.error(
            codes::UNSUPPORTED_LINK,
            self.span(node),
            format!("`{}` is not supported", self.source(node)),
        );
    }

    fn assignment(&mut self, node: Node<'_>) -> Option<Assignment> {
        let (mut name, span) = (self.field(node, "name")?, self.span(node));
        if name.text != "." {
            name = self.defines(name, NameKind::Symbol, node);
        }
        let mut value = self.value(node, "value")?;
        if let Some(operator) = self.field(node, "operator")?.text.strip_suffix('=').and_then(binary_operator)
        {
            let old = if name.text == "." { Expr::Dot } else { Expr::Symbol(name.clone()) };
            value = Expr::Binary(operator, Box::new([old, value]), span);
        }
        let keyword = self.field(node, "keyword").map(|word| word.text).unwrap_or_default();
        Some(Assignment {
            name,
            value,
            provide: keyword.starts_with("PROVIDE"),
            hidden: keyword.ends_with("HIDDEN"),
            span,
        })
    }

    fn command(&mut self, node: Node<'_>) -> Option<()> {
        let name = self.field(node, "name")?;
        let command = self.one_of(&name, "a linker script command", &COMMANDS)?;
        let words: Vec<Word> = children(node).skip(1).map(|argument| self.word(argument)).collect();
        let as_symbol = |reader: &mut Self, word: &Word| reader.uses(word.clone(), NameKind::Symbol);
        match (command, &words[..]) {
            (Command::Entry, [symbol]) => self.script.commands.entry = Some(as_symbol(self, symbol)),
            (Command::Extern, symbols) => symbols.iter().for_each(|symbol| {
                let symbol = as_symbol(self, symbol);
                self.script.commands.externs.push(symbol);
            }),
            (Command::Input, _) => self.inputs(node, false),
            (Command::Startup, [name]) => {
                self.script.inputs.push(ScriptInput { name: name.clone(), as_needed: false, first: true })
            }
            (Command::SearchDir, [folder]) => self.script.search_dirs.push(folder.text.as_str().into()),
            (Command::Output, [path]) => self.script.output = Some(path.clone()),
            // Of three formats, the last is the little-endian one.
            (Command::OutputFormat, [format] | [_, _, format]) => {
                self.script.output_format = Some(format.clone())
            }
            (Command::OutputArch, [name]) => self.script.commands.architecture = Some(name.clone()),
            (Command::Target, [format]) if format.text.starts_with("elf") => {}
            (Command::Target, [_]) => self.unsupported(node),
            (Command::RegionAlias, [new, old]) => {
                let pair = (
                    self.defines(new.clone(), NameKind::Region, node),
                    self.uses(old.clone(), NameKind::Region),
                );
                self.script.commands.aliases.push(pair);
            }
            (Command::NoCrossRefs { only_to_first }, names) => {
                let sections = names.iter().map(|name| self.uses(name.clone(), NameKind::Section)).collect();
                self.script.commands.cross_references.push(CrossReferenceBan { sections, only_to_first });
            }
            (Command::Feature, [feature]) => {
                self.script.commands.sane_expressions =
                    self.one_of(feature, "a feature", &[("SANE_EXPR", true)])?;
            }
            _ if node.has_error() => {}
            _ => self.error(
                codes::SCRIPT_SYNTAX,
                self.span(node),
                format!("`{}` does not take {} arguments", name.text, words.len()),
            ),
        }
        Some(())
    }

    fn inputs(&mut self, node: Node<'_>, as_needed: bool) {
        for argument in children(node).skip(1) {
            if argument.kind() != "command" {
                self.script.inputs.push(ScriptInput { name: self.word(argument), as_needed, first: false });
            } else if as_needed {
                self.error(codes::SCRIPT_SYNTAX, self.span(argument), "`AS_NEEDED` takes only files");
            } else if let Some(name) = self.field(argument, "name") {
                self.one_of(&name, "a file", &[("AS_NEEDED", ())]);
                self.inputs(argument, true);
            }
        }
    }

    /// Takes every statement so far, but for the regions, out of the script's own layout.
    fn insert(&mut self, node: Node<'_>, out: &mut Vec<Statement>) -> Option<()> {
        let anchor = self.uses(self.field(node, "name")?, NameKind::Section);
        let after = self.field(node, "keyword")?.text == "AFTER";
        let statements = out.extract_if(.., |statement| !matches!(statement, Statement::Region(_))).collect();
        self.script.commands.insertions.push(Insertion { statements, after, anchor });
        self.script.commands.lays_out = false;
        Some(())
    }

    fn region(&mut self, node: Node<'_>) -> Option<Region> {
        let name = self.defines(self.field(node, "name")?, NameKind::Region, node);
        let (mut accepts, mut refuses) = (String::new(), String::new());
        if let Some(attributes) = self.field(node, "attributes") {
            let mut inverted = false;
            for letter in attributes.text.to_ascii_lowercase().chars().filter(|letter| *letter != ' ') {
                match letter {
                    '!' => inverted = !inverted,
                    'r' | 'w' | 'x' | 'a' | 'i' | 'l' => {
                        if inverted { &mut refuses } else { &mut accepts }.push(letter)
                    }
                    _ => self.error(
                        codes::SCRIPT_SYNTAX,
                        attributes.span,
                        format!("`{letter}` is not one of `rwxail!`"),
                    ),
                }
            }
        }
        Some(Region {
            name,
            accepts,
            refuses,
            origin: self.value(node, "origin")?,
            length: self.value(node, "length")?,
        })
    }

    fn segment(&mut self, node: Node<'_>) -> Option<()> {
        let name = self.defines(self.field(node, "name")?, NameKind::Segment, node);
        let kind =
            self.named_number(node.child_by_field_name("type")?, "a type of program header", &SEGMENT_TYPES)?;
        let (has_file_header, has_program_headers, load_address, flags) = Default::default();
        let mut segment = Segment { name, kind, has_file_header, has_program_headers, load_address, flags };
        for option in children(node).filter(|child| child.kind() == "option") {
            match self.field(option, "keyword")?.text.as_str() {
                "FILEHDR" => segment.has_file_header = true,
                "PHDRS" => segment.has_program_headers = true,
                "AT" => segment.load_address = Some(self.value(option, "value")?),
                _ => segment.flags = Some(self.value(option, "value")?),
            }
        }
        self.script.commands.segments.push(segment);
        Some(())
    }

    /// A number, or one of the names that `table` has for it.
    pub(super) fn named_number(&mut self, node: Node<'_>, what: &str, table: &[(&str, u32)]) -> Option<u32> {
        if node.kind() == "number" {
            self.number(node).map(|number| number as u32)
        } else {
            self.one_of(&self.word(node), what, table)
        }
    }

    fn version(&mut self, node: Node<'_>) {
        let name = self.field(node, "name").map(|name| name.text);
        let parents = fields(node, "parent").into_iter().map(|parent| self.word(parent).text).collect();
        let mut version = Version { name, parents, patterns: Vec::new() };
        let mut global = true;
        for child in children(node) {
            let language = self.field(child, "name");
            let demangled = language.as_ref().is_some_and(|language| language.text == "C++");
            let items = if language.is_some() { children(child).skip(1).collect() } else { vec![child] };
            for item in items {
                match item.kind() {
                    "scope" => global = self.source(item).starts_with("global"),
                    "pattern" => version.patterns.push(VersionPattern {
                        glob: Glob::new(&self.source(item)),
                        global,
                        demangled,
                    }),
                    "string" => version.patterns.push(VersionPattern {
                        glob: Glob::exact(&self.word(item).text),
                        global,
                        demangled,
                    }),
                    _ => {}
                }
            }
        }
        self.script.commands.versions.push(version);
    }
}
