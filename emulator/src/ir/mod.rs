//! Runs LLVM IR in the same machine and memory as machine code.
//!
//! The linker has given each step of each function an address: see [`Cells`]. Such an address is lifted to
//! micro-operations as a machine instruction would be, and a function's values live on the guest's stack, so
//! breakpoints, history, `longjmp` and calls in both directions need nothing of their own. What
//! micro-operations cannot say, such as a `memcpy` or dividing 128 bits, is a trap that `host` serves.

mod abi;
mod arm;
mod assembly;
mod calls;
mod constrained;
mod control;
mod emit;
mod float;
mod foreign;
mod frame;
mod host;
mod inspect;
mod intrinsics;
mod memory;
mod numbers;
mod parts;
mod poison;
mod stored_poison;

mod values;
mod variadic;
mod vectors;

use std::ops::Range;
use std::sync::OnceLock;

use addend_ir::{
    Access, Body, Cell, Cells, DataLayout, Flags, Global, Header, Id, Instruction, Linked, Module, View,
};
use addend_isa::lift::{Lifted, Processor, slots};
use addend_isa::uop::Slot;
use addend_isa::{Arch, Os, Target};
use addend_linker_core::Image;
use addend_linker_core::graph::BlockFlags;
use addend_linker_core::image::Segment;
use rustc_hash::FxHashMap;

use self::abi::{Convention, Described, Dots, Signature};
use self::emit::Emitter;
use self::frame::Frame;
pub use self::inspect::{IrLocal, IrValue};
use crate::interpreter::Place;
use crate::library::Library;
use crate::x86::X86;
use crate::{Fault, LoadError};

/// The functions of an image that are IR.
pub(crate) struct Program {
    target: Target,
    processor: Processor,
    /// Whether every value must stay where a debugger can read it.
    is_debugged: bool,
    library: Option<Library>,
    /// Whether x86-64's IR shares the program with code for another target, apart from the library.
    is_mixed: bool,
    /// Whether a Cortex-M's machine code keeps its thread-local variables where IR would not look.
    has_own_thread_pointer: bool,
    units: Vec<Unit>,
    /// By ascending address.
    functions: Vec<Function>,
    segments: Vec<Segment>,
}

struct Unit {
    module: Module,
    layout: DataLayout,
    convention: Convention,
    x86: Option<X86>,
}

struct Function {
    addresses: Range<u64>,
    unit: usize,
    id: Id<Global>,
    segment: usize,
    // These are made when the function is first run.
    cells: OnceLock<(Cells, FxHashMap<Linked, u64>)>,
    plain_body: OnceLock<Option<Box<Body>>>,
    frame: OnceLock<Frame>,
    gives_poison: OnceLock<bool>,
}

/// A function, with all that lifting it needs at hand.
#[derive(Clone, Copy)]
struct Routine<'a> {
    program: &'a Program,
    function: &'a Function,
    view: View<'a>,
    body: &'a Body,
    global: &'a Global,
    layout: &'a DataLayout,
    convention: Convention,
    x86: Option<X86>,
}

impl Unit {
    fn new(module: Module, target: &Target) -> Result<Unit, LoadError> {
        let layout = module.layout_on(target);
        let refuse = |why| Err(LoadError::Module { file: module.file.id.name(), why });
        if matches!(target.arch, Arch::Custom(_)) {
            return refuse("a processor of your own has no convention for calls to IR");
        } else if layout.big_endian {
            return refuse("it is for a big-endian target");
        } else if layout.pointer_bits(0) != u32::from(target.pointer_size()) * 8 {
            return refuse("its pointers are not the size of the program's");
        } else if module.foreign_triple().is_some() && !module.assembly.is_empty() {
            return refuse("it has `module asm` for another processor");
        } else if module.foreign_triple().is_some_and(|triple| triple.contains("cyg")) {
            return refuse("the built-in C library lacks Cygwin's types");
        }
        let convention = match (target.arch, target.os) {
            (Arch::Arm, _) => Convention::Arm { hard_float: target.is_hard_float() },
            (_, Os::Apple) => Convention::Apple,
            (_, Os::Windows) => Convention::Windows,
            _ => Convention::AArch64,
        };
        let x86 = X86::of(&module).filter(|_| target.arch == Arch::AArch64);
        Ok(Unit { module, layout, convention, x86 })
    }
}

impl Program {
    /// Finds the functions of `modules` in an image. `None` if there are no modules.
    pub fn find(
        image: &Image,
        modules: &[Module],
        library: Option<Library>,
        is_debugged: bool,
    ) -> Result<Option<Program>, LoadError> {
        if modules.is_empty() {
            return Ok(None);
        }
        let units = modules.iter().map(|module| Unit::new(module.clone(), &image.target));
        let units = units.collect::<Result<Vec<_>, _>>()?;
        let by_identity: FxHashMap<_, _> = modules.iter().map(Module::identity).zip(0..).collect();
        let mut functions = Vec::new();
        for (index, segment) in image.segments.iter().enumerate() {
            let found = memchr::memmem::find_iter(&segment.data, Header::MAGIC).filter_map(|offset| {
                let (header, end) = (Header::read(&segment.data[offset..])?, segment.address + offset as u64);
                let unit: usize = *by_identity.get(&header.module)?;
                modules[unit].globals.get(header.function.index())?.function()?.body?;
                let addresses = segment.address + (offset as u64).checked_sub(header.offset.into())?..end;
                let (cells, plain_body, frame, gives_poison) = Default::default();
                Some(Function {
                    addresses,
                    unit,
                    id: header.function,
                    segment: index,
                    cells,
                    plain_body,
                    frame,
                    gives_poison,
                })
            });
            functions.extend(found);
        }
        functions.sort_by_key(|function| function.addresses.start);
        let (target, segments) = (image.target.clone(), image.segments.clone());
        let is_built_in = |address| library.as_ref().is_some_and(|library| library.has_stub_at(address));
        let has_own_thread_pointer = target.is_m_profile()
            && image.symbol("__aeabi_read_tp").is_some_and(|symbol| !is_built_in(symbol.address));
        let mut program = Program {
            processor: Processor::of(&target),
            target,
            is_debugged,
            library: library.clone(),
            is_mixed: false,
            has_own_thread_pointer,
            units,
            functions,
            segments,
        };
        if let Some(x86) = program.units.iter().find_map(|unit| unit.x86) {
            let is_code = |address| {
                let mut sections = image.sections.iter().filter(|it| it.flags.contains(BlockFlags::EXECUTE));
                sections.any(|it| (it.address..it.address + it.size).contains(&address))
            };
            let code = image
                .symbols
                .iter()
                .filter(|symbol| symbol.global && is_code(symbol.address))
                .map(|symbol| symbol.address);
            program.is_mixed = program.units.iter().any(|unit| unit.x86 != Some(x86))
                || code.filter(|address| !is_built_in(*address)).any(|address| !program.contains(address));
        }
        Ok(Some(program))
    }

    fn routine(&self, address: u64) -> Option<Routine<'_>> {
        let index = self.functions.partition_point(|function| function.addresses.end <= address);
        let function = self.functions.get(index).filter(|function| function.addresses.contains(&address))?;
        let Unit { module, layout, convention, x86 } = &self.units[function.unit];
        let (view, global) = (module.body_view(function.id)?, &module[function.id]);
        let plain_body = function.plain_body.get_or_init(|| constrained::plain_body(view).map(Box::new));
        Some(Routine {
            program: self,
            function,
            view,
            body: plain_body.as_deref().or(view.body())?,
            global,
            layout,
            convention: *convention,
            x86: *x86,
        })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.routine(address).is_some()
    }

    /// What the IR at a place does, or `None` if there is none. `checks` is whether undefined behavior stops it,
    /// and `seeks_poison` whether memory may hold any.
    pub fn lift(&self, place: Place, checks: bool, seeks_poison: bool) -> Option<Result<Lifted, Fault>> {
        let routine = self.routine(place.address)?;
        let cell = routine.cell(place.address).ok_or(Fault::MisalignedJump { address: place.address });
        let ops = cell.and_then(|cell| Emitter::new(routine, place, checks, seeks_poison).cell(cell));
        Some(ops.map(|ops| Lifted { size: Cells::SIZE as u8, ops, next_context: place.context }))
    }

    pub fn frame_pointer(&self) -> Slot {
        slots::general(if self.processor == Processor::AArch64 { 29 } else { 11 })
    }
}

impl<'a> Routine<'a> {
    fn start(self) -> u64 {
        self.function.addresses.start
    }

    fn linked(self) -> &'a (Cells, FxHashMap<Linked, u64>) {
        self.function.cells.get_or_init(|| {
            let (cells, segment) = (Cells::of(self.view), &self.program.segments[self.function.segment]);
            let bytes = &segment.data[(self.start() - segment.address) as usize..];
            let addresses = cells.addresses(self.view.module, self.program.target.arch, bytes, self.start());
            (cells, addresses)
        })
    }

    fn cells(self) -> &'a Cells {
        &self.linked().0
    }

    fn cell(self, address: u64) -> Option<Cell> {
        let offset = address - self.start();
        offset
            .is_multiple_of(Cells::SIZE)
            .then(|| self.cells().cells.get((offset / Cells::SIZE) as usize).copied())?
    }

    fn address_of(self, linked: Linked) -> Option<u64> {
        self.linked().1.get(&linked).copied()
    }

    fn frame(self) -> &'a Frame {
        self.function.frame.get_or_init(|| Frame::new(self))
    }

    /// The address that a call names, unless it is through a pointer.
    fn callee_address(self, it: &Instruction) -> Option<u64> {
        let addend_ir::Value::Global(id) = self.body.call(it)?.1.value else { return None };
        Some(self.address_of(Linked::Global(id))? & !1)
    }

    /// The IR function that a call names, if the link chose one.
    fn callee(self, it: &Instruction) -> Option<Routine<'a>> {
        let address = self.callee_address(it)?;
        self.program.routine(address).filter(|callee| callee.start() == address)
    }

    /// The first type of an instruction that no value can have here.
    fn unsupported_type(self, it: &Instruction) -> Option<addend_ir::Type> {
        let mut copied =
            self.view.call_attributes(it).into_iter().filter_map(|attribute| match attribute.value {
                addend_ir::AttributeValue::Type(ty) if attribute.is("byval") => Some(ty),
                _ => None,
            });
        let mut values = self.body.operands(it).iter().map(|operand| operand.ty).chain([it.ty]);
        (values.find(|ty| !parts::is_supported(self.layout, *ty)))
            .or_else(|| copied.find(|ty| !parts::can_copy(self.layout, *ty)))
    }

    fn is_supported(self, it: &Instruction) -> bool {
        self.unsupported_type(it).is_none()
    }

    /// The function's own attributes in one position.
    fn attributes(self, slot: addend_ir::Slot) -> impl Iterator<Item = &'a addend_ir::Attribute> {
        let module = self.view.module;
        module.attributes_in(&module.top.pool, self.global.attributes, slot)
    }

    fn parameters(self) -> Vec<Described> {
        let describe = |(index, ty): (u32, &addend_ir::Type)| {
            Described::new(*ty, self.attributes(addend_ir::Slot::Parameter(index)))
        };
        (0..).zip(self.global.ty.signature().1).map(describe).collect()
    }

    /// How the function is called. `None` if one of its types is not supported.
    fn signature(self) -> Option<Signature> {
        let ((result, _, variadic), parameters) = (self.global.ty.signature(), self.parameters());
        let can_pass = |parameter: &Described| match parameter.by_value {
            Some(ty) => parts::can_copy(self.layout, ty),
            None => parts::is_supported(self.layout, parameter.ty),
        };
        (parameters.iter().all(can_pass) && parts::is_supported(self.layout, result)).then_some(())?;
        let convention = self.convention.for_call(self.global.function()?.convention, variadic);
        let result = Described::new(result, self.attributes(addend_ir::Slot::Result));
        Some(Signature::new(
            convention,
            self.layout,
            &parameters,
            result,
            variadic.then_some(Dots { fixed: parameters.len(), list: self.x86 }),
        ))
    }

    fn call_signature(self, it: &Instruction) -> Option<Signature> {
        self.signature_for_list(it, self.list_of_callee(it))
    }

    fn signature_for_list(self, it: &Instruction, list: Option<X86>) -> Option<Signature> {
        let (call, _, arguments) = self.body.call(it)?;
        let mut attributes = FxHashMap::<_, Vec<_>>::default();
        self.view
            .call_attributes(it)
            .into_iter()
            .for_each(|it| attributes.entry(it.slot).or_default().push(it));
        let describe = |ty, slot| Described::new(ty, attributes.get(&slot).into_iter().flatten().copied());
        let arguments: Vec<_> = (0..)
            .zip(arguments)
            .map(|(index, argument)| describe(argument.ty, addend_ir::Slot::Parameter(index)))
            .collect();
        let (_, parameters, variadic) = call.ty.signature();
        let (convention, result) =
            (self.convention.for_call(call.convention, variadic), describe(it.ty, addend_ir::Slot::Result));
        Some(Signature::new(
            convention,
            self.layout,
            &arguments,
            result,
            variadic.then_some(Dots { fixed: parameters.len(), list }),
        ))
    }

    /// Whether a call has to reuse the function's place on the stack.
    fn is_tail_call(self, id: Id<Instruction>) -> bool {
        let it = &self.body[id];
        let guarantees =
            |convention: addend_ir::Convention| matches!(convention.name(), "tailcc" | "swifttailcc");
        let is_guaranteed = || {
            let next = self.body.instructions.get(id.index() + 1)?;
            let is_last = next.opcode == addend_ir::Opcode::Ret
                && self
                    .body
                    .operands(next)
                    .iter()
                    .all(|value| it.result.map(addend_ir::Value::Local) == Some(value.value));
            let conventions = [self.body.call(it)?.0.convention, self.global.function()?.convention];
            let fits = || Some(self.call_signature(it)?.used.stack <= self.signature()?.used.stack);
            Some(
                is_last
                    && conventions.into_iter().all(guarantees)
                    && it.ty == self.global.ty.signature().0
                    && fits()?,
            )
        };
        it.flags.contains(Flags::MUSTTAIL) || it.flags.contains(Flags::TAIL) && is_guaranteed() == Some(true)
    }

    /// How many bytes of general registers the function puts just below its arguments on the stack, to make
    /// one run of them.
    fn spilled_registers(self) -> u64 {
        let variadic = self.global.ty.signature().2;
        match self.convention {
            Convention::Arm { .. }
                if variadic || self.parameters().iter().any(|it| it.by_value.is_some()) =>
            {
                16
            }
            Convention::Windows if variadic && self.x86.is_none() => 64,
            _ => 0,
        }
    }

    fn alloca_align(self, access: Access) -> u64 {
        access.align_log2.map_or_else(|| self.layout.preferred_align(access.ty), |log| 1 << log)
    }

    /// The intrinsic that an instruction calls, without `llvm.` or the types at its end.
    fn intrinsic(self, it: &Instruction) -> Option<&'a str> {
        let name = self.view.intrinsic(it)?;
        let plain = name.strip_prefix(constrained::PREFIX).unwrap_or(name);
        Some(addend_ir::intrinsics::find_unprefixed(plain).map_or(name, |intrinsic| intrinsic.name))
    }

    /// What an instruction computes from: for a call, its arguments.
    fn inputs(self, it: &'a Instruction) -> &'a [addend_ir::Operand] {
        self.body.call(it).map_or_else(|| self.body.operands(it), |(.., arguments)| arguments)
    }
}
