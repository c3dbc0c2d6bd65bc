//! Where a described processor keeps its registers, and how its functions use them.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::settings::within;
use crate::Isa;
use crate::table::{Faults, Read, fault, first_word};
use crate::uop::Slot;

/// The slots from here up have other uses.
const MAX_REGISTERS: usize = 96;

/// One register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Storage {
    /// The name that disassembly prints.
    pub name: SmolStr,
    pub slot: Slot,
    pub bits: u8,
    /// It reads as 0, and what is written to it is lost.
    pub is_zero: bool,
    /// Whether it belongs to a table of registers.
    pub is_general: bool,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// In the order of their slots.
    pub registers: Vec<Storage>,
    /// Each table of registers, with the slots that it covers.
    files: FxHashMap<SmolStr, std::ops::Range<usize>>,
    /// Every name for a register, in lower case.
    by_name: FxHashMap<SmolStr, usize>,
}

impl State {
    pub(super) fn read<'t>(isa: &'t Isa, faults: &mut Faults<'t>) -> State {
        let mut state = State::default();
        for entry in isa.declarations("state").flat_map(str::split_ascii_whitespace) {
            faults.keep(state.declare(isa, entry));
        }
        for name in isa.declarations("zero").flat_map(str::split_ascii_whitespace) {
            if let Some(slot) = faults.keep(state.slot(name)) {
                state.registers[usize::from(slot.0)].is_zero = true;
            }
        }
        state
    }

    fn declare<'t>(&mut self, isa: &Isa, entry: &'t str) -> Read<'t, ()> {
        let Some((name, bits)) = entry.split_once(':') else {
            return fault(entry, "state is written `name:bits`, for one register or a table of them");
        };
        let bits = within(bits, 1, 64)? as u8;
        let table = isa.register_names(name);
        let is_general = table.is_some();
        let names = table.unwrap_or_else(|| vec![(name, 0)]);
        let (first, last) =
            (self.registers.len(), names.iter().map(|(_, number)| *number).max().unwrap_or(0));
        if last >= (MAX_REGISTERS - first) as u64 {
            return fault(entry, format!("a processor has at most {MAX_REGISTERS} registers"));
        }
        for number in 0..=last {
            let own = names.iter().find(|(_, own)| *own == number);
            let name = own.map_or_else(|| format!("{name}{number}").into(), |(name, _)| SmolStr::new(name));
            let slot = Slot(self.registers.len() as u8);
            self.by_name.entry(name.to_ascii_lowercase().into()).or_insert(slot.0.into());
            self.registers.push(Storage { name, slot, bits, is_zero: false, is_general });
        }
        if is_general {
            self.files.insert(name.into(), first..self.registers.len());
        }
        for (alias, number) in names {
            let index = first + number as usize;
            if *self.by_name.entry(alias.to_ascii_lowercase().into()).or_insert(index) != index {
                return fault(entry, format!("there is already a register `{alias}`"));
            }
        }
        Ok(())
    }

    /// Finds a register by any of its names, in either case.
    pub fn register(&self, name: &str) -> Option<&Storage> {
        Some(&self.registers[*self.by_name.get(name.to_ascii_lowercase().as_str())?])
    }

    pub(super) fn file(&self, name: &str) -> Option<&[Storage]> {
        Some(&self.registers[self.files.get(name)?.clone()])
    }

    fn slot<'t>(&self, name: &'t str) -> Read<'t, Slot> {
        match self.register(name) {
            Some(register) => Ok(register.slot),
            None => fault(name, format!("no `state` declares a register `{name}`")),
        }
    }
}

/// The calling convention.
#[derive(Clone, Debug, Default)]
pub struct Convention {
    pub stack: Option<Slot>,
    /// Where a call leaves the address to return to, unless it pushes that.
    pub link: Option<Slot>,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
    pub saved: Vec<Slot>,
}

impl Convention {
    pub(super) fn read<'t>(isa: &'t Isa, state: &State, faults: &mut Faults<'t>) -> Convention {
        let mut convention = Convention::default();
        for line in isa.declarations("calls").flat_map(crate::table::content_lines) {
            faults.keep(convention.set(line, state));
        }
        convention
    }

    fn set<'t>(&mut self, line: &'t str, state: &State) -> Read<'t, ()> {
        let (role, names) = first_word(line);
        let slots = || names.split_ascii_whitespace().map(|name| state.slot(name)).collect::<Read<Vec<_>>>();
        match role {
            "stack" => self.stack = Some(state.slot(names)?),
            "link" => self.link = Some(state.slot(names)?),
            "arguments" => self.arguments = slots()?,
            "results" => self.results = slots()?,
            "saved" => self.saved = slots()?,
            _ => return fault(role, "the roles are `stack`, `link`, `arguments`, `results` and `saved`"),
        }
        Ok(())
    }
}
