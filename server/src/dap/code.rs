//! The requests about raw memory: reading, writing and disassembling it.

use addend_debugger::Session;
use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, Run};
use super::client::{Client, reference};

const MOST_BYTES: u64 = 16 << 20;
const MOST_INSTRUCTIONS: u64 = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Address {
    memory_reference: String,
    offset: Option<i64>,
}

impl Address {
    /// A reference is one of our own addresses, or any expression that the user typed.
    fn resolve(&self, session: &Session) -> Result<u64> {
        Ok(session.address(0, &self.memory_reference)?.wrapping_add_signed(self.offset.unwrap_or_default()))
    }

    fn remember(self, client: &mut Client, count: u64) {
        client.memory_views.add(self.memory_reference, self.offset.unwrap_or_default(), count);
    }
}

#[derive(Deserialize)]
pub struct ReadMemory {
    #[serde(flatten)]
    address: Address,
    count: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WriteMemory {
    #[serde(flatten)]
    address: Address,
    data: String,
    #[serde(default)]
    allow_partial: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disassemble {
    #[serde(flatten)]
    address: Address,
    #[serde(default)]
    instruction_offset: i64,
    instruction_count: u64,
}

pub fn hex_bytes(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

impl Adapter {
    pub fn read_memory(&mut self, request: ReadMemory) -> Result<Value> {
        ensure!(request.count <= MOST_BYTES, "at most {} MiB can be read at once", MOST_BYTES >> 20);
        let (Run { session, .. }, client) = self.launched()?;
        let address = request.address.resolve(session)?;
        request.address.remember(client, request.count);
        let bytes = session.read_memory(address, request.count);
        let end = address.wrapping_add(bytes.len() as u64);
        let unreadable = session.hole_at(end).min(request.count - bytes.len() as u64);
        Ok(
            json!({ "address": reference(address), "data": BASE64.encode(bytes), "unreadableBytes": unreadable }),
        )
    }

    pub fn write_memory(&mut self, request: WriteMemory) -> Result<Value> {
        let mut bytes = BASE64.decode(&request.data).context("the data is not base64")?;
        let (run, client) = self.stopped()?;
        let address = request.address.resolve(&run.session)?;
        if request.allow_partial {
            bytes.truncate(run.session.read_memory(address, bytes.len() as u64).len());
        }
        run.session.write_memory(address, &bytes)?;
        request.address.remember(client, bytes.len() as u64);
        client.announce_change();
        let offset = request.allow_partial.then_some(0);
        Ok(json!({ "offset": offset, "bytesWritten": bytes.len() }))
    }

    pub fn disassemble(&mut self, request: Disassemble) -> Result<Value> {
        let extent = request.instruction_count.max(request.instruction_offset.unsigned_abs());
        ensure!(extent <= MOST_INSTRUCTIONS, "at most {MOST_INSTRUCTIONS} instructions can be shown at once");
        let (run, client) = self.launched()?;
        let address = request.address.resolve(&run.session)?;
        let found =
            run.session.disassemble(address, request.instruction_offset, request.instruction_count as usize);
        let instructions = found.into_iter().map(|it| {
            let plain = json!({
                "address": reference(it.address),
                "instructionBytes": hex_bytes(&it.bytes),
                "instruction": it.text,
                "symbol": it.label,
                "presentationHint": it.bytes.is_empty().then_some("invalid"),
            });
            let mut instruction = client.placed(plain, it.place);
            instruction["location"] = instruction["source"].take();
            instruction
        });
        Ok(json!({ "instructions": instructions.collect::<Vec<_>>() }))
    }
}
