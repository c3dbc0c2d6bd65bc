//! Lists of values: the registers, the stack and the data of a frame, and the parts of one value.
//!
//! Every entry is just a name for an expression, so showing, setting and watching need nothing more.

use std::ops::Range;

use addend_emulator::{Processor, Register, RegisterGroup};
use smol_str::SmolStr;

use super::{Variable, Viewer};
use crate::expression::{Type, fields};
use crate::{Result, Session};

/// How many words of the stack are shown at the least, and at the most.
const STACK_WORDS: Range<u64> = 8..256;
/// How many entries one request gives. A client asks for a longer array in parts.
const MOST_ENTRIES: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group(Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Values,
    Members(String),
    Changed,
    Registers(RegisterGroup),
    Stack,
    Data,
    Fields(SmolStr),
    Arrangements(SmolStr, u32),
    Lanes(SmolStr, Type, u64),
    Array(u64, Type, u64),
}

impl Group {
    pub const REGISTERS: Group = Group(Kind::Registers(RegisterGroup::General));
    /// Those of an IR function.
    pub const VALUES: Group = Group(Kind::Values);
    pub const CHANGED: Group = Group(Kind::Changed);
    pub const VECTORS: Group = Group(Kind::Registers(RegisterGroup::Vector));
    pub const SYSTEM: Group = Group(Kind::Registers(RegisterGroup::Special));
    pub const STACK: Group = Group(Kind::Stack);
    pub const DATA: Group = Group(Kind::Data);

    pub fn holds_registers(&self) -> bool {
        matches!(self.0, Kind::Registers(_) | Kind::Changed)
    }

    pub fn is_array(&self) -> bool {
        matches!(self.0, Kind::Array(..))
    }

    pub(super) fn members(expression: &str) -> Group {
        Group(Kind::Members(expression.to_owned()))
    }

    pub(super) fn fields(register: &str) -> Group {
        Group(Kind::Fields(register.into()))
    }

    pub(super) fn arrangements(register: &str, bits: u32) -> Group {
        Group(Kind::Arrangements(register.into(), bits))
    }

    pub(super) fn lanes(register: &str, element: Type, count: u64) -> Group {
        Group(Kind::Lanes(register.into(), element, count))
    }

    pub(super) fn array(address: u64, element: Type, count: u64) -> Group {
        Group(Kind::Array(address, element, count))
    }
}

impl Session {
    /// The groups of a frame, each with its title.
    pub fn groups(&self, frame: usize) -> Result<Vec<(&'static str, Group)>> {
        let scope = self.viewer(frame)?.scope;
        if self.machine.is_ir(scope.address) {
            // IR keeps nothing of its own in registers.
            return Ok(vec![("Values", Group::VALUES), ("Data", Group::DATA)]);
        }
        let registers = self.machine.processor().registers();
        let applies = |group: &Group| match group.0 {
            Kind::Changed | Kind::Registers(RegisterGroup::Special) if scope.known.is_some() => false,
            Kind::Registers(wanted) => registers.iter().any(|register| register.group == wanted),
            _ => true,
        };
        let groups = [
            ("Registers", Group::REGISTERS),
            ("Changed", Group::CHANGED),
            ("Vector registers", Group::VECTORS),
            ("System registers", Group::SYSTEM),
            ("Stack", Group::STACK),
            ("Data", Group::DATA),
        ];
        Ok(groups.into_iter().filter(|(_, group)| applies(group)).collect())
    }

    /// The entries of a group whose positions are in `range`.
    pub fn variables(&self, frame: usize, group: &Group, range: Range<u64>) -> Result<Vec<Variable>> {
        let viewer = self.viewer(frame)?;
        let count = range.end.saturating_sub(range.start) as usize;
        let mut entries = self.entries(&viewer, group).skip(range.start as usize).take(count);
        let shown = entries.by_ref().take(MOST_ENTRIES as usize);
        let mut variables: Vec<_> =
            shown.map(|(name, expression)| viewer.variable(&name, &expression)).collect();
        if *group == Group::CHANGED {
            let before = Viewer { slots: self.previous.clone(), ..viewer };
            for variable in &mut variables {
                let was = before.variable("", &variable.expression).value;
                variable.value += &format!(", was {}", was.split(' ').next().unwrap_or_default());
            }
        }
        if entries.next().is_some() {
            let value = format!("only {MOST_ENTRIES} entries are shown at once");
            variables.push(Variable { name: "...".to_owned(), value, ..Variable::default() });
        }
        Ok(variables)
    }

    /// The expression for the entry of a group that has this name.
    pub fn entry(&self, frame: usize, group: &Group, name: &str) -> Result<Option<String>> {
        let viewer = self.viewer(frame)?;
        let index = name.trim_matches(['[', ']']).parse().unwrap_or(0);
        let mut entries = self.entries(&viewer, group).skip(index).take(MOST_ENTRIES as usize);
        Ok(entries.find(|(own, _)| own == name).map(|(_, expression)| expression))
    }

    /// Each entry's name and expression.
    fn entries(&self, viewer: &Viewer, group: &Group) -> Box<dyn Iterator<Item = (String, String)>> {
        let list: Vec<_> = match group.0.clone() {
            Kind::Values => self
                .machine
                .ir_locals(viewer.scope.address)
                .into_iter()
                .map(|it| (it.name.clone(), it.name))
                .collect(),
            Kind::Members(whole) => {
                let value = viewer
                    .scope
                    .term(&whole)
                    .ok()
                    .and_then(|term| term.ir_operand()?.read(viewer.state()).ok());
                let members = value.into_iter().flat_map(|value| value.members);
                members.map(|it| (format!("[{}]", it.name), format!("{whole}[{}]", it.name))).collect()
            }
            Kind::Changed => viewer.registers(|register| {
                register.name != "pc" && register.read(&self.previous) != register.read(&viewer.slots)
            }),
            Kind::Registers(wanted) => viewer.registers(|register| {
                let is_flags = ["nzcv", "cpsr", "xpsr"].contains(&register.name.as_str());
                wanted == if is_flags { RegisterGroup::General } else { register.group }
            }),
            Kind::Stack => viewer.stack(),
            Kind::Data => {
                self.program.data().iter().map(|data| (data.name.to_string(), data.expression())).collect()
            }
            Kind::Fields(register) => {
                let is_absent = |name: &str| {
                    self.machine.processor() == Processor::AArch64 && ["q", "ge", "t"].contains(&name)
                };
                let own = fields(&register).filter(|(name, ..)| !is_absent(name));
                own.map(|(name, ..)| (name.to_uppercase(), format!("{register}.{name}"))).collect()
            }
            Kind::Arrangements(register, bits) => {
                let types = [8, 16, 32, 64]
                    .into_iter()
                    .flat_map(|bits| [Type::unsigned, Type::signed, Type::float].map(|it| it(bits)));
                let types = types.filter(|own| own.bits <= bits && *own != Type::float(8));
                types
                    .map(|own| (format!("{own}x{}", bits / own.bits), format!("${register}.{own}")))
                    .collect()
            }
            Kind::Lanes(register, element, count) => (0..count)
                .map(|lane| (format!("[{lane}]"), format!("${register}.{element}[{lane}]")))
                .collect(),
            Kind::Array(address, element, count) => {
                let at = move |index: u64| address.wrapping_add(index * element.size());
                return Box::new(Indexed(0..count, move |index| {
                    (format!("[{index}]"), format!("{element}[{:#x}]", at(index)))
                }));
            }
        };
        Box::new(list.into_iter())
    }
}

/// A mapped range that skips without making what it skips, since an array may have millions of elements.
struct Indexed<F>(Range<u64>, F);

impl<T, F: Fn(u64) -> T> Iterator for Indexed<F> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<T> {
        self.0.nth(skipped).map(&self.1)
    }
}

impl Viewer<'_> {
    /// Each is named with the `.req` names that it has here, as in `x19 (count)`.
    fn registers(&self, is_wanted: impl Fn(&Register) -> bool) -> Vec<(String, String)> {
        let (program, processor) = (self.scope.program, self.machine.processor());
        let aliases = program.aliases(self.scope.address);
        let aliases: Vec<_> =
            aliases.iter().filter_map(|(name, of)| Some((*name, processor.register(of)?))).collect();
        let entry = |register: Register| {
            // In a caller's frame only the low half of a vector register is known.
            let low = || processor.register(&register.name.replacen('v', "d", 1));
            let register =
                [Some(register.clone()), low()].into_iter().flatten().find(|it| self.scope.knows(it))?;
            let mut probe = [0; 256];
            register.write(&mut probe, u128::MAX);
            let names: Vec<_> =
                aliases.iter().filter(|(_, of)| of.read(&probe) != 0).map(|(name, _)| *name).collect();
            let name = if names.is_empty() {
                register.name.to_string()
            } else {
                format!("{} ({})", register.name, names.join(", "))
            };
            let is_shadowed = program.image.symbol(&register.name).is_some();
            Some((name, format!("{}{}", if is_shadowed { "$" } else { "" }, register.name)))
        };
        processor.registers().into_iter().filter(is_wanted).filter_map(entry).collect()
    }

    fn stack(&self) -> Vec<(String, String)> {
        let word = Type::signed(self.scope.word().bits);
        let sp = self.slots[usize::from(self.machine.processor().stack_pointer().0)];
        let own = self.stack_end.map_or(0, |end| end.saturating_sub(sp) / word.size());
        let offsets = (0..own.clamp(STACK_WORDS.start, STACK_WORDS.end)).map(|index| index * word.size());
        let present = offsets.take_while(|offset| self.state().load(sp.wrapping_add(*offset), word).is_ok());
        present.map(|offset| (format!("sp+{offset}"), format!("[sp, #{offset}]"))).collect()
    }
}
