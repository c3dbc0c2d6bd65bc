//! Signature help: the parameters of the function or the intrinsic whose call is being typed.

use addend_ir::lexer::TokenKind;
use addend_ir::{self as ir, Module};

use super::line::Line;
use crate::{Signature, SignatureHelp};

pub(super) fn help(module: &Module, offset: u32) -> Option<SignatureHelp> {
    let line = Line::before(module, offset as usize)?;
    line.opcode()?;
    let (callee, commas) = line.open_brackets().into_iter().rev().find_map(|(index, commas)| {
        let (kind, text) = line.tokens[index.checked_sub(1)?];
        (kind == TokenKind::Global).then(|| (&text[1..], commas))
    })?;
    let name = str::from_utf8(callee).ok()?;
    let name = name.parse().map_or_else(
        |_| ir::Name::from_bytes(&ir::unescape(name.trim_matches('"').as_bytes())),
        ir::Name::Number,
    );
    let intrinsic = ir::intrinsics::find(name.text().unwrap_or_default());
    let documentation = intrinsic.map(|intrinsic| intrinsic.summary.to_owned());
    let signature = match module.find(&name).and_then(|id| module.underlying(id)).map(|id| &module[id]) {
        Some(global) => {
            let (result, _, variadic) = global.ty.signature();
            let written = global
                .function()?
                .parameters
                .iter()
                .map(|it| String::from_utf8_lossy(module.top_view().text(it.at)));
            let (mut label, mut parameters) = (format!("{result} @{name}("), Vec::new());
            for text in written.chain(variadic.then(|| "...".into())) {
                label += if parameters.is_empty() { "" } else { ", " };
                parameters.push(label.len()..label.len() + text.len());
                label += &text;
            }
            Signature { label: label + ")", parameters, documentation }
        }
        None => {
            let label = intrinsic?.signature();
            let name_start = label.find('@')?;
            let Signature { parameters, .. } = Signature::new(label[name_start..].to_owned(), None);
            let parameters = parameters
                .into_iter()
                .map(|range| range.start + name_start..range.end + name_start)
                .collect();
            Signature { label, parameters, documentation }
        }
    };
    Some(SignatureHelp {
        active_parameter: commas.min(signature.parameters.len().saturating_sub(1)),
        signatures: vec![signature],
    })
}
