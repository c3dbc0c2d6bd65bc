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
mod start_up;
mod stdio;
mod strings;
mod stubs;
mod system;

use std::sync::{Arc, LazyLock};

use addend_ir::Module;
use addend_isa::Os;
use addend_isa::lift::{Processor, slots};
use addend_isa::uop::Slot;
use addend_linker_core::Image;

use self::arguments::Arguments;
use self::start_up::StartUp;
pub(crate) use self::start_up::has_constructors;
pub use self::stubs::object;
use crate::calls::CallStack;
use crate::floats::Format;
use crate::host::{Errno, Failure, Outcome};
use crate::linux::Kernel;
use crate::memory::Memory;
use crate::x86::{self, X86};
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
#[derive(Clone)]
pub(crate) struct Library {
    stubs: u64,
    data: u64,
    os: Os,
    hard_float: bool,
    /// Set for a call from x86-64's IR, with `os` and `long_double` to match.
    x86: Option<X86>,
    long_double: Format,
    main: Option<u64>,
    start_up: Arc<StartUp>,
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
    pub fn find(image: &Image, modules: &[Module]) -> Option<Library> {
        let address = |name: &str| image.symbol(name).map(|symbol| symbol.address | u64::from(symbol.thumb));
        let main = image.symbol(&format!("{}main", stubs::prefix(&image.target))).map(|main| {
            let mode =
                image.modes.iter().rfind(|(start, _)| *start <= main.address).and_then(|(_, mode)| *mode);
            main.address | u64::from(main.thumb || mode == Some(addend_isa::Mode::T32))
        });
        // IR for 32-bit Windows is linked as if for Linux, and its calls are not marked as x86-64's are.
        let is_win32 =
            image.target.pointer_size() == 4 && modules.iter().any(|it| it.system() == Some(Os::Windows));
        Some(Library {
            stubs: address(stubs::STUBS)? & !1,
            data: address(stubs::DATA)?,
            os: if is_win32 { Os::Windows } else { image.target.os },
            hard_float: image.target.is_hard_float(),
            x86: None,
            long_double: match (image.target.arch, image.target.os) {
                (addend_isa::Arch::AArch64, Os::Linux | Os::None) => Format::Quad,
                _ => Format::Double,
            },
            main,
            start_up: Arc::new(StartUp::of(image)),
        })
    }

    /// The function whose stub is at an address.
    fn function(&self, address: u64) -> Option<Function> {
        FUNCTIONS.get(usize::try_from(address.checked_sub(self.stubs)? / stubs::STUB_SIZE).ok()?).copied()
    }

    pub fn has_stub_at(&self, address: u64) -> bool {
        self.function(address).is_some()
    }

    pub fn long_double(&self) -> Format {
        self.long_double
    }

    fn is_system_v(&self) -> bool {
        self.x86.is_some_and(X86::is_system_v)
    }

    /// Whether a value of over eight bytes is passed and given back through a pointer, as on x86-64's Windows.
    fn is_win64(&self) -> bool {
        self.x86.is_some() && !self.is_system_v()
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
        let x86 = X86::from_mark(kernel.cpu[x86::CALLER], stub);
        let own = x86.map(|it| Library { x86, os: it.os(), long_double: it.long_double(), ..self.clone() });
        let library = own.as_ref().unwrap_or(self);
        let arguments = Arguments::of_call(kernel.cpu, library);
        let mut call = Call { kernel, library, state, calls, arguments, stub };
        let returned = match function(&mut call) {
            Ok(returned) => returned,
            Err(failure) => call.fail(failure, Returned::Word(u64::MAX))?,
        };
        match returned {
            Returned::Real(Format::Extended, bits) if library.is_win64() => {
                let pointer = call.result_pointer();
                call.memory().write(pointer, &bits.to_le_bytes())?
            }
            _ => call.give(returned),
        }
        // A call that starts again still needs its mark.
        if x86.is_some() && call.kernel.cpu[Slot::PC] != stub {
            call.kernel.cpu[x86::CALLER] = 0;
        }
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

    /// Where AArch64 has the `sret` argument.
    fn result_pointer(&self) -> u64 {
        self.kernel.cpu.general(8)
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
        if format == Format::Single && (self.library.is_system_v() || !is_wide) {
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
