//! Reads output sections, overlays, and what stands between their braces.

use smol_str::format_smolstr;
use tree_sitter::Node;

use super::NameKind;
use super::ast::{
    Assignment, Binary, CrossReferenceBan, Expr, Fill, InputRule, OutputSection, OverlayRole, Placement,
    Query, Sort, Statement, Wildcard, Word,
};
use super::glob::Glob;
use super::reader::{Context, Reader, children, fields};

const SECTION_TYPES: [(&str, u32); 7] = [
    ("SHT_PROGBITS", 1),
    ("SHT_STRTAB", 3),
    ("SHT_NOTE", 7),
    ("SHT_NOBITS", 8),
    ("SHT_INIT_ARRAY", 14),
    ("SHT_FINI_ARRAY", 15),
    ("SHT_PREINIT_ARRAY", 16),
];

const SECTION_FLAGS: [(&str, u64); 12] = [
    ("SHF_WRITE", 1),
    ("SHF_ALLOC", 2),
    ("SHF_EXECINSTR", 4),
    ("SHF_MERGE", 0x10),
    ("SHF_STRINGS", 0x20),
    ("SHF_LINK_ORDER", 0x80),
    ("SHF_GROUP", 0x200),
    ("SHF_TLS", 0x400),
    ("SHF_GNU_RETAIN", 0x20_0000),
    ("SHF_ARM_PURECODE", 0x2000_0000),
    ("SHF_AARCH64_PURECODE", 0x2000_0000),
    ("SHF_EXCLUDE", 0x8000_0000),
];

impl Reader<'_> {
    pub(super) fn output_section(&mut self, node: Node<'_>) -> Option<OutputSection> {
        let name = self.defines(self.field(node, "name")?, NameKind::Section, node);
        let mut body = Vec::new();
        self.statements(node.child_by_field_name("body")?, Context::Body, &mut body);
        Some(OutputSection { name, body, placement: self.placement(node)?, overlay: None })
    }

    fn placement(&mut self, node: Node<'_>) -> Option<Placement> {
        let mut placement = Placement::default();
        if let Some(address) = node.child_by_field_name("address") {
            placement.address = Some(self.expression(address)?);
        }
        for child in children(node) {
            let keyword = self.field(child, "keyword").map(|word| word.text).unwrap_or_default();
            let mut name = |kind| Some(self.uses(self.field(child, "name")?, kind));
            match (child.kind(), keyword.as_str()) {
                ("in_region", _) => placement.region = name(NameKind::Region),
                ("load_region", _) => placement.load_region = name(NameKind::Region),
                ("in_segment", _) => placement.segments.extend(name(NameKind::Segment)),
                ("fill", _) => placement.fill = Some(self.fill(child)?),
                ("option", "AT") => placement.load_address = Some(self.value(child, "value")?),
                ("option", "ALIGN") => placement.align = Some(self.value(child, "value")?),
                ("option", "SUBALIGN") => placement.input_align = Some(self.value(child, "value")?),
                ("option", "ALIGN_WITH_INPUT") => placement.align_with_input = true,
                ("option", "ONLY_IF_RO" | "ONLY_IF_RW") => {
                    placement.only_if_writable = Some(keyword == "ONLY_IF_RW")
                }
                ("section_type", "NOLOAD") => placement.no_load = true,
                ("section_type", "READONLY" | "") => {
                    placement.read_only = !keyword.is_empty();
                    if let Some(kind) = child.child_by_field_name("type") {
                        placement.elf_type =
                            Some(self.named_number(kind, "a type of section", &SECTION_TYPES)?);
                    }
                }
                ("section_type", _) => placement.no_alloc = true,
                _ => {}
            }
        }
        Some(placement)
    }

    /// An overlay is its sections, each with its role, and the symbols that give their load addresses.
    pub(super) fn overlay(&mut self, node: Node<'_>, out: &mut Vec<Statement>) -> Option<()> {
        let shared = self.placement(node)?;
        let members = children(node).filter(|child| child.kind() == "output_section");
        let members: Vec<OutputSection> = members.filter_map(|member| self.output_section(member)).collect();
        let names: Vec<Word> = members.iter().map(|member| member.name.clone()).collect();
        for (index, mut member) in members.into_iter().enumerate() {
            let own = std::mem::replace(&mut member.placement, shared.clone());
            member.placement.fill = own.fill.or(member.placement.fill);
            if !own.segments.is_empty() {
                member.placement.segments = own.segments;
            }
            member.overlay = Some(OverlayRole { last: index + 1 == names.len() });
            out.push(Statement::Section(Box::new(member)));
        }
        for name in &names {
            let identifier: String =
                name.text.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect();
            let start = Expr::Query(Query::LoadAddress, name.clone());
            let stop = Expr::Binary(
                Binary::Add,
                Box::new([start.clone(), Expr::Query(Query::Size, name.clone())]),
                name.span,
            );
            for (end, value) in [("start", start), ("stop", stop)] {
                let symbol = Word { text: format_smolstr!("__load_{end}_{identifier}"), span: name.span };
                out.push(Statement::Assign(Assignment {
                    name: symbol,
                    value,
                    provide: true,
                    hidden: false,
                    span: name.span,
                }));
            }
        }
        if children(node).any(|child| child.kind() == "option" && self.source(child) == "NOCROSSREFS") {
            self.script
                .commands
                .cross_references
                .push(CrossReferenceBan { sections: names, only_to_first: false });
        }
        Some(())
    }

    fn fill(&mut self, node: Node<'_>) -> Option<Fill> {
        let text = self.source(node.child_by_field_name("value")?).to_ascii_lowercase();
        let digits = text
            .strip_prefix("0x")
            .and_then(|digits| digits.chars().map(|digit| digit.to_digit(16)).collect());
        match digits.filter(|digits: &Vec<u32>| !digits.is_empty()) {
            Some(digits) => {
                let byte = |pair: &[u32]| pair.iter().fold(0, |byte, digit| byte << 4 | *digit as u8);
                Some(Fill::Pattern(digits.rchunks(2).rev().map(byte).collect()))
            }
            None => self.value(node, "value").map(Fill::Word),
        }
    }

    pub(super) fn data(&mut self, node: Node<'_>) -> Option<Statement> {
        let size = match self.field(node, "keyword")?.text.as_str() {
            "BYTE" => 1,
            "SHORT" => 2,
            "LONG" => 4,
            "QUAD" | "SQUAD" => 8,
            "FILL" => return self.fill(node).map(Statement::Fill),
            "ASCIZ" => return Some(Statement::Text(unescape(&self.field(node, "value")?.text))),
            // GNU ld too writes nothing for it, unless it is asked to on the command line.
            "LINKER_VERSION" => return None,
            _ => {
                self.unsupported(node);
                return None;
            }
        };
        Some(Statement::Data { size, value: self.value(node, "value")? })
    }

    /// `None` also for `CONSTRUCTORS`, which means nothing in ELF.
    pub(super) fn input_rule(&mut self, outer: Node<'_>) -> Option<InputRule> {
        let keep = outer.kind() == "keep";
        let node = if keep { children(outer).next()? } else { outer };
        let files = node.child_by_field_name("file")?;
        let Ok([file]) = <[Wildcard; 1]>::try_from(self.wildcards(files)) else {
            self.unsupported(files);
            return None;
        };
        let mut sections: Vec<Wildcard> =
            fields(node, "section").into_iter().flat_map(|section| self.wildcards(section)).collect();
        if sections.is_empty() && file.glob.text == "CONSTRUCTORS" {
            return None;
        } else if sections.is_empty() {
            sections.push(Wildcard { glob: Glob::new("*"), sorts: Vec::new(), excluded_files: Vec::new() });
        }
        let mut rule = InputRule { file, sections, with_flags: 0, without_flags: 0, keep };
        for flag in children(node).filter(|child| child.kind() == "section_flags").flat_map(children) {
            let Word { text, span } = self.word(flag);
            let set = if text.starts_with('!') { &mut rule.without_flags } else { &mut rule.with_flags };
            *set |= self.one_of(
                &Word { text: text.trim_start_matches('!').into(), span },
                "a section flag",
                &SECTION_FLAGS,
            )?;
        }
        Some(rule)
    }

    /// The patterns in `node`. lld takes several in one `SORT`.
    fn wildcards(&self, node: Node<'_>) -> Vec<Wildcard> {
        let (mut found, mut pending) = (Vec::new(), vec![(node, Vec::new(), Vec::new())]);
        while let Some((node, mut sorts, mut excluded_files)) = pending.pop() {
            if !matches!(node.kind(), "sorted" | "excluding") {
                found.push(Wildcard { glob: Glob::new(&self.word(node).text), sorts, excluded_files });
                continue;
            }
            excluded_files
                .extend(fields(node, "file").into_iter().map(|file| Glob::new(&self.word(file).text)));
            sorts.extend(self.field(node, "keyword").map(|keyword| match keyword.text.as_str() {
                "SORT_BY_ALIGNMENT" => Sort::Alignment,
                "SORT_BY_INIT_PRIORITY" => Sort::InitPriority,
                "SORT_NONE" => Sort::None,
                "REVERSE" => Sort::Reverse,
                _ => Sort::Name,
            }));
            let inner = fields(node, "value").into_iter().rev();
            pending.extend(inner.map(|value| (value, sorts.clone(), excluded_files.clone())));
        }
        found
    }
}

/// The bytes of an `ASCIZ` string, with its NUL.
fn unescape(text: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        let octal = after.iter().take(3).take_while(|digit| (b'0'..b'8').contains(digit)).count();
        let (byte, extra) = match (first, after.first()) {
            (b'\\', _) if octal > 0 => {
                (after[..octal].iter().fold(0u8, |byte, digit| byte << 3 | (digit - b'0')), octal)
            }
            (b'\\', Some(b'n')) => (b'\n', 1),
            (b'\\', Some(b'r')) => (b'\r', 1),
            (b'\\', Some(b't')) => (b'\t', 1),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[extra..];
    }
    bytes.push(0);
    bytes
}
