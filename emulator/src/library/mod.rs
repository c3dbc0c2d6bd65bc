//! A built-in C library, for programs that call `printf` or `malloc` and name no library.
//!
//! [`object`] gives the linker a weak symbol for each function, on a stub of two instructions: a breakpoint
//! and a return. The machine knows the stubs by their addresses and does the function's work in Rust, on guest
//! memory. So a call takes two instructions, and history, watchpoints and faults work as for a system call.

mod arguments;
mod atomics;
mod calendar;
mod characters;
mod complex;
mod control;
mod cpp;
mod date_text;
mod digits;
mod environment;
mod fenv;
mod format;
mod heap;
mod math;
mod numbers;
mod posix;
mod quad;
mod runtime;
mod scan;
mod signals;
mod stdio;
mod strings;
mod stubs;
mod system;

use std::sync::LazyLock;

use addend_isa::Os;
use addend_isa::lift::{Processor, slots};
use addend_linker_core::Image;

use self::arguments::Arguments;
pub use self::stubs::object;
use crate::calls::CallStack;
use crate::cpu::Cpu;
use crate::floats::Format;
use crate::host::{Errno, Failure, Outcome};
use crate::linux::Kernel;
use crate::memory::{Memory, PAGE_SIZE, Permissions, RegionKind, round_up_to_page};
use crate::{Fault, Stop};

/// The names of a function, separated by spaces, and what it does.
type Function = (&'static str, fn(&mut Call) -> Outcome<Returned>);

/// In the order of their stubs.
static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    [
        control::FUNCTIONS,
        stdio::FUNCTIONS,
        heap::FUNCTIONS,
        strings::FUNCTIONS,
        characters::FUNCTIONS,
        numbers::FUNCTIONS,
        math::FUNCTIONS,
        fenv::FUNCTIONS,
        system::FUNCTIONS,
        posix::FUNCTIONS,
        signals::FUNCTIONS,
        calendar::FUNCTIONS,
        environment::FUNCTIONS,
        runtime::FUNCTIONS,
        quad::FUNCTIONS,
        atomics::FUNCTIONS,
        complex::FUNCTIONS,
        cpp::FUNCTIONS,
    ]
    .concat()
});

/// Reads the `IRELATIVE` relocations of a static image.
fn resolvers(image: &Image) -> Vec<(u64, u64)> {
    let records = |name| image.section(name).map_or(&[][..], |section| &section.data);
    let wide = records(".rela.dyn")
        .as_chunks::<8>()
        .0
        .as_chunks()
        .0
        .iter()
        .map(|record| record.map(u64::from_le_bytes));
    let narrow = records(".rel.dyn")
        .as_chunks::<4>()
        .0
        .as_chunks()
        .0
        .iter()
        .map(|record| record.map(u32::from_le_bytes));
    let in_place = |place: u32| {
        Some((place.into(), u32::from_le_bytes(*image.bytes_at(place.into())?.first_chunk()?).into()))
    };
    (wide.filter(|[_, kind, _]| *kind == 1032).map(|[place, _, resolver]| (place, resolver)))
        .chain(narrow.filter(|[_, kind]| *kind == 160).filter_map(|[place, _]| in_place(place)))
        .collect()
}

/// Gives the program's one thread its thread-local variables, as a C library's start-up code does.
pub(crate) fn start_thread(cpu: &mut Cpu, image: &Image) -> Result<(), Fault> {
    let Some(template) = image.thread_locals.filter(|_| cpu.processor != Processor::CortexM) else {
        return Ok(());
    };
    let align = template.align.max(PAGE_SIZE);
    let offset = template.offset(cpu.word_size() as u64);
    let size = round_up_to_page(offset.saturating_add(template.size).saturating_add(align).min(1 << 40));
    let start = cpu
        .memory
        .map()
        .find_free(size, 0xa000_0000)
        .ok_or(Fault::OutOfMemory { limit: cpu.memory.limit() })?;
    cpu.memory.set_region(start..start + size, Permissions::DATA, RegionKind::Plain);
    let pointer = start.next_multiple_of(align);
    (cpu[slots::THREAD_POINTER], cpu[slots::READ_ONLY_THREAD_POINTER]) = (pointer, pointer);
    let bytes = image.bytes_at(template.address).and_then(|bytes| bytes.get(..template.file_size as usize));
    cpu.memory.poke(pointer + offset, bytes.unwrap_or_default())
}

/// A function's result, by its C type.
#[derive(Clone, Copy)]
enum Returned {
    Int(i32),
    /// A pointer, a `size_t` or a `long`.
    Word(u64),
    /// Sixty-four bits, even on a 32-bit processor.
    Wide(u64),
    Float(f32),
    Double(f64),
    /// The bits of a number in any format.
    Real(Format, u128),
    /// There is none, or control has gone elsewhere.
    Nothing,
}

/// Where the library and the program are. It never changes.
pub(crate) struct Library {
    stubs: u64,
    data: u64,
    os: Os,
    hard_float: bool,
    /// Whether the callers are x86-64's IR, which has six registers for arguments and its own `va_list`.
    system_v: bool,
    long_double: Format,
    main: Option<u64>,
    /// The addresses of the pointers to constructors, and to destructors.
    constructors: Vec<u64>,
    destructors: Vec<u64>,
    /// For each ifunc: where its address goes, and the resolver that gives it.
    resolvers: Vec<(u64, u64)>,
}

/// What the library remembers. It is part of each snapshot.
#[derive(Clone, Default)]
pub(crate) struct State {
    streams: stdio::Streams,
    heap: heap::Heap,
    control: control::Control,
    environment: environment::Environment,
    random: numbers::Random,
    /// The state of `drand48`.
    random48: u64,
    /// Whether `abort` has called a handler that has not left by `longjmp`.
    is_aborting: bool,
    /// Where `strtok` goes on from.
    token: u64,
    /// By key, for `pthread_getspecific`.
    thread_values: Vec<u64>,
    /// Where each text that `strerror` has given is.
    error_texts: std::collections::BTreeMap<i32, u64>,
}

/// One call of a library function.
struct Call<'a> {
    kernel: Kernel<'a>,
    library: &'a Library,
    state: &'a mut State,
    calls: &'a mut CallStack,
    arguments: Arguments,
    /// The address of the function's stub.
    stub: u64,
}

impl Library {
    /// Finds the library in an image that was linked with it.
    pub fn find(image: &Image, system_v: bool) -> Option<Library> {
        let address = |name: &str| image.symbol(name).map(|symbol| symbol.address | u64::from(symbol.thumb));
        let pointers = |name| {
            let range = image
                .section(name)
                .map_or(0..0, |section| section.address..section.address + section.data.len() as u64);
            range.step_by(image.target.pointer_size().into())
        };
        let main = image.symbol(&format!("{}main", stubs::prefix(&image.target))).map(|main| {
            let mode =
                image.modes.iter().rfind(|(start, _)| *start <= main.address).and_then(|(_, mode)| *mode);
            main.address | u64::from(main.thumb || mode == Some(addend_isa::Mode::T32))
        });
        Some(Library {
            stubs: address(stubs::STUBS)? & !1,
            data: address(stubs::DATA)?,
            os: image.target.os,
            hard_float: image.target.is_hard_float(),
            system_v,
            long_double: match (image.target.arch, image.target.os) {
                _ if system_v => Format::Extended,
                (addend_isa::Arch::AArch64, Os::Linux | Os::None) => Format::Quad,
                _ => Format::Double,
            },
            main,
            constructors: pointers(".preinit_array").chain(pointers(".init_array")).collect(),
            destructors: pointers(".fini_array").collect(),
            resolvers: resolvers(image),
        })
    }

    /// The function whose stub is at an address.
    fn function(&self, address: u64) -> Option<Function> {
        FUNCTIONS.get(usize::try_from(address.checked_sub(self.stubs)? / stubs::STUB_SIZE).ok()?).copied()
    }

    pub fn has_stub_at(&self, address: u64) -> bool {
        self.function(address).is_some()
    }

    /// Does the work of the function whose stub is at `stub`.
    pub fn call(
        &self,
        stub: u64,
        kernel: Kernel,
        state: &mut State,
        calls: &mut CallStack,
    ) -> Result<(), Stop> {
        let (_, function) = self.function(stub).ok_or(Fault::Undefined)?;
        let arguments = Arguments::of_call(kernel.cpu, self);
        let mut call = Call { kernel, library: self, state, calls, arguments, stub };
        let returned = match function(&mut call) {
            Ok(returned) => returned,
            Err(failure) => call.fail(failure, Returned::Word(u64::MAX))?,
        };
        call.give(returned);
        Ok(())
    }
}

impl Call<'_> {
    fn memory(&mut self) -> &mut Memory {
        &mut self.kernel.cpu.memory
    }

    fn word_size(&self) -> usize {
        self.kernel.cpu.word_size()
    }

    /// Sets `errno` and gives `result`, unless the failure is one that stops the machine.
    fn fail(&mut self, failure: Failure, result: Returned) -> Result<Returned, Stop> {
        match failure {
            Failure::Errno(Errno::RESTART) => {
                self.kernel.restart();
                Ok(Returned::Nothing)
            }
            Failure::Errno(errno) => Ok(self.set_errno(errno).map(|()| result)?),
            Failure::Stop(stop) => Err(stop),
        }
    }

    fn set_errno(&mut self, errno: Errno) -> Result<(), Fault> {
        self.kernel.cpu.memory.store(self.library.data + stubs::ERRNO, 4, errno.0.into())
    }

    /// For a function that gives zero, and not -1, when it fails.
    fn or_zero(&mut self, outcome: Outcome<u64>) -> Outcome<Returned> {
        outcome
            .map(Returned::Word)
            .or_else(|failure| self.fail(failure, Returned::Word(0)).map_err(Failure::Stop))
    }

    fn give(&mut self, returned: Returned) {
        let cpu = &mut *self.kernel.cpu;
        match returned {
            Returned::Int(value) => cpu.set_general(0, (value as u32).into()),
            Returned::Word(value) => cpu.set_general(0, value),
            Returned::Wide(value) => {
                cpu.set_general(0, value);
                if cpu.processor != Processor::AArch64 {
                    cpu.set_general(1, value >> 32);
                }
            }
            Returned::Float(value) if self.library.hard_float => {
                cpu[slots::double(0)] = value.to_bits().into()
            }
            Returned::Double(value) if self.library.hard_float => cpu[slots::double(0)] = value.to_bits(),
            Returned::Float(value) => self.give(Returned::Word(value.to_bits().into())),
            Returned::Double(value) => self.give(Returned::Wide(value.to_bits())),
            Returned::Real(Format::Single, bits) => self.give(Returned::Float(f32::from_bits(bits as u32))),
            Returned::Real(Format::Double, bits) => self.give(Returned::Double(f64::from_bits(bits as u64))),
            Returned::Real(_, bits) => {
                (cpu[slots::double(0)], cpu[slots::double(1)]) = (bits as u64, (bits >> 64) as u64)
            }
            Returned::Nothing => {}
        }
    }

    /// Gives two `float`s or two `double`s in the floating-point registers.
    fn give_pair(&mut self, format: Format, values: [f64; 2]) -> Returned {
        let ([first, second], cpu) = (values.map(|value| bits_in(format, value)), &mut *self.kernel.cpu);
        let is_wide = cpu.processor == Processor::AArch64;
        if format == Format::Single && (self.library.system_v || !is_wide) {
            cpu[slots::double(0)] = second << 32 | first;
        } else {
            (cpu[slots::double(0)], cpu[slots::double(1 + u32::from(is_wide))]) = (first, second);
        }
        Returned::Nothing
    }

    /// Writes bytes and a zero after them.
    fn write_string(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        Ok(self.memory().write(address, &[bytes, b"\0"].concat())?)
    }
}

/// The bits of a number as a `float` or a `double`.
fn bits_in(format: Format, value: f64) -> u64 {
    if format == Format::Single { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// A use of the library that C leaves undefined, and that we can see.
fn misuse(message: impl Into<String>) -> Failure {
    Fault::Library(message.into()).into()
}
