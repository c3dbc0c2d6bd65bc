//! `addend/view`: registers, memory and disassembly as lines of text, for editors that have no views of their own.

use addend_debugger::{Group, Place, Session};
use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::Adapter;
use super::code::hex_bytes;

const MEMORY_BYTES: u64 = 512;
const INSTRUCTIONS_BEFORE: i64 = 8;
const INSTRUCTIONS: usize = 48;

#[derive(Deserialize)]
pub struct View {
    kind: Kind,
    expression: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Registers,
    Memory,
    Disassembly,
}

impl Adapter {
    pub fn view(&mut self, view: View) -> Result<Value> {
        let session = &self.launched()?.0.session;
        let expression = view.expression.as_deref().filter(|text| !text.trim().is_empty());
        let start = |default| expression.map_or(Ok(default), |text| session.address(0, text));
        let lines = match view.kind {
            Kind::Registers => registers(session)?,
            Kind::Memory => memory(session, start(session.machine().sp())?)?,
            Kind::Disassembly => disassembly(session, start(session.machine().pc())?),
        };
        Ok(json!({ "lines": lines }))
    }
}

fn line(text: String, place: Option<Place>) -> Value {
    let path = place.map(|place| place.file.path().to_string_lossy());
    json!({ "text": text, "path": path, "line": place.map(|place| place.line + 1) })
}

/// Those that have changed since the last stop have a star.
fn registers(session: &Session) -> Result<Vec<Value>> {
    let changed = session.variables(0, &Group::CHANGED, 0..u64::MAX)?;
    let mut lines = Vec::new();
    for (title, group) in session.groups(0)? {
        if group == Group::CHANGED || [Group::STACK, Group::DATA].contains(&group) {
            continue;
        }
        let variables = session.variables(0, &group, 0..u64::MAX)?;
        let width = variables.iter().map(|it| it.name.chars().count()).max().unwrap_or_default();
        lines.push(line(format!("{title}:"), None));
        lines.extend(variables.iter().map(|it| {
            let mark = if changed.iter().any(|other| other.name == it.name) { '*' } else { ' ' };
            line(format!("{mark} {:width$}  {}", it.name, it.value), None)
        }));
    }
    Ok(lines)
}

fn memory(session: &Session, start: u64) -> Result<Vec<Value>> {
    let bytes = session.read_memory(start, MEMORY_BYTES);
    ensure!(!bytes.is_empty(), "there is no memory at {start:#x}");
    let row = |(address, row): (u64, &[u8])| {
        let halves = row.chunks(8).map(hex_bytes).collect::<Vec<_>>().join("  ");
        let letter = |&byte: &u8| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '.' };
        line(format!("{address:08x}  {halves:48}  {}", row.iter().map(letter).collect::<String>()), None)
    };
    Ok((start..=u64::MAX).step_by(16).zip(bytes.chunks(16)).map(row).collect())
}

fn disassembly(session: &Session, start: u64) -> Vec<Value> {
    let mut lines = Vec::new();
    for it in session.disassemble(start, -INSTRUCTIONS_BEFORE, INSTRUCTIONS) {
        if it.bytes.is_empty() {
            continue;
        }
        lines.extend(it.label.map(|label| line(format!("{label}:"), it.place)));
        let mark = if it.address == session.machine().pc() { "=>" } else { "" };
        lines.push(line(
            format!("{:08x}  {:11} {mark:2} {}", it.address, hex_bytes(&it.bytes), it.text),
            it.place,
        ));
    }
    lines
}
