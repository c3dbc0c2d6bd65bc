//! The functions that start and end a program, jump, or call back into it.
//!
//! To call the guest, a function leaves a [`Task`] and points the link register at a stub that resumes it.

use std::collections::BTreeMap;

use addend_isa::lift::Processor;
use addend_isa::uop::Slot;

use super::Returned::{Int, Nothing, Word};
use super::{Call, Function, Returned, misuse, stubs};
use crate::host::{Failure, Outcome};
use crate::x86::X86;
use crate::{Fault, Stop};

/// The indices of the two stubs that no C name leads to.
const RESUME: u64 = 0;
pub(super) const START: usize = 1;

pub(super) const FUNCTIONS: &[Function] = &[
    ("", resume),
    ("", start),
    ("exit", |c| {
        c.int().and_then(|status| {
            c.begin(Task::Exit { status, destructors: c.library.start_up.destructors.clone() })
        })
    }),
    ("_exit _Exit", |c| Err(exited(c.int()?))),
    ("quick_exit", |c| {
        c.state.control.at_exit = std::mem::take(&mut c.state.control.at_quick_exit);
        c.int().and_then(|status| c.begin(Task::Exit { status, destructors: Vec::new() }))
    }),
    ("at_quick_exit __cxa_at_quick_exit", |c| {
        let function = c.words()?;
        c.state.control.at_quick_exit.push(function);
        Ok(Int(0))
    }),
    ("__aeabi_atexit", |c| {
        let [argument, function] = c.words()?;
        c.state.control.at_exit.push([function, argument]);
        Ok(Int(0))
    }),
    ("atexit __cxa_atexit __cxa_thread_atexit __cxa_thread_atexit_impl", |c| {
        let function = c.words()?;
        c.state.control.at_exit.push(function);
        Ok(Int(0))
    }),
    ("__assert_fail", |c| {
        let (text, file, line) = (c.string()?, c.string()?, c.int()?);
        c.abort(failed_assertion(&text, &file, line))
    }),
    // newlib's and picolibc's.
    ("__assert_func", |c| {
        let (file, line, _, text) = (c.string()?, c.int()?, c.word()?, c.string()?);
        c.abort(failed_assertion(&text, &file, line))
    }),
    ("__assert_rtn", |c| {
        let (_, file, line, text) = (c.word()?, c.string()?, c.int()?, c.string()?);
        c.abort(failed_assertion(&text, &file, line))
    }),
    ("__stack_chk_fail", |_| Err(misuse("stack smashing: something overwrote this function's canary"))),
    ("__errno_location __error __errno _errno", |c| Ok(Word(c.library.data + stubs::ERRNO))),
    ("setjmp", |c| c.word().and_then(|buffer| setjmp(c, buffer, c.library.os == addend_isa::Os::Apple))),
    ("_setjmp", |c| c.word().and_then(|buffer| setjmp(c, buffer, false))),
    ("sigsetjmp __sigsetjmp", |c| c.words().and_then(|[buffer, saves]| setjmp(c, buffer, saves as u32 != 0))),
    ("longjmp _longjmp siglongjmp __longjmp_chk", longjmp),
    ("qsort", |c| {
        c.words().and_then(|[base, count, size, compare]| sort(c, [base, count, size, compare, 0]))
    }),
    ("qsort_r", |c| match c.library.os {
        addend_isa::Os::Apple => Err(misuse("the built-in `qsort_r` has only Linux's arguments")),
        _ => c.words().and_then(|arguments| sort(c, arguments)),
    }),
    ("bsearch", |c| {
        c.words().and_then(|[key, base, count, size, compare]| {
            c.begin(Task::Search { key, base, count, size, compare })
        })
    }),
];

#[derive(Clone, Default)]
pub(super) struct Control {
    /// Each with the stack pointer and the link register of the call that began it.
    tasks: Vec<(u64, u64, Task)>,
    /// Each with its argument.
    at_exit: Vec<[u64; 2]>,
    at_quick_exit: Vec<[u64; 2]>,
    /// By address, what the `jmp_buf`s of Intel Macs have no room for.
    spilled: BTreeMap<u64, Vec<u64>>,
}

#[derive(Clone)]
enum Task {
    /// Counts the resolvers of ifuncs that have been called.
    Resolve(usize),
    /// Counts the constructors, and then `main`, that have been called.
    Start(usize),
    Exit {
        status: i32,
        destructors: Vec<u64>,
    },
    Sort {
        base: u64,
        size: u64,
        compare: u64,
        context: u64,
        sort: MergeSort,
    },
    Search {
        key: u64,
        base: u64,
        count: u64,
        size: u64,
        compare: u64,
    },
}

enum Progress {
    Call(u64, [u64; 3]),
    Done(Returned),
}

impl Call<'_> {
    fn begin(&mut self, task: Task) -> Outcome<Returned> {
        let cpu = &self.kernel.cpu;
        let (sp, link) = (cpu.sp(), cpu[cpu.processor.link_register()]);
        // A `longjmp` of the program's own may have left tasks behind.
        self.state.control.tasks.retain(|task| task.0 > sp || matches!(task.2, Task::Start(_)));
        self.state.control.tasks.push((sp, link, task));
        self.go_on(None)
    }

    /// Takes the innermost task a step further, given the result of the function that it called.
    fn go_on(&mut self, result: Option<i32>) -> Outcome<Returned> {
        let (sp, link, mut task) = self.state.control.tasks.pop().ok_or(Fault::Undefined)?;
        let progress = self.advance(&mut task, result);
        let cpu = &mut *self.kernel.cpu;
        let link_register = cpu.processor.link_register();
        if let Ok(Progress::Done(returned)) = progress {
            cpu[link_register] = link;
            return Ok(returned);
        }
        self.state.control.tasks.push((sp, link, task));
        if let Progress::Call(function, arguments) = progress? {
            let resume = self.library.stubs + RESUME * stubs::STUB_SIZE;
            (0..).zip(arguments).for_each(|(number, value)| cpu.set_general(number, value));
            cpu.set_link(resume);
            cpu.enter(function);
            self.calls.call(cpu, self.stub, resume);
        }
        Ok(Nothing)
    }

    fn advance(&mut self, task: &mut Task, result: Option<i32>) -> Outcome<Progress> {
        let (word, library, arguments) =
            (self.word_size(), self.library, self.state.environment.main_arguments);
        match task {
            Task::Resolve(called) => {
                if let Some(done) = called.checked_sub(1) {
                    let address = self.kernel.cpu.general(0);
                    self.memory().poke(library.start_up.resolvers[done].0, &address.to_le_bytes()[..word])?;
                }
                let Some(&(_, resolver)) = library.start_up.resolvers.get(*called) else {
                    *task = Task::Start(0);
                    return self.advance(task, None);
                };
                *called += 1;
                Ok(Progress::Call(resolver, [0; 3]))
            }
            Task::Start(called) if *called > library.start_up.constructors.len() => {
                *task = Task::Exit {
                    status: result.unwrap_or(0),
                    destructors: library.start_up.destructors.clone(),
                };
                self.advance(task, None)
            }
            Task::Start(called) => {
                let function = match library.start_up.constructors.get(*called) {
                    Some(&pointer) => self.memory().load(pointer, word)?,
                    None => library.main.ok_or_else(|| misuse("the program has no `main`"))?,
                };
                *called += 1;
                Ok(Progress::Call(function, arguments))
            }
            Task::Exit { status, destructors } => match self.state.control.at_exit.pop() {
                Some([function, argument]) => Ok(Progress::Call(function, [argument, 0, 0])),
                None => Ok(Progress::Call(
                    self.memory().load(destructors.pop().ok_or(exited(*status))?, word)?,
                    [0; 3],
                )),
            },
            Task::Sort { base, size, compare, context, sort } => {
                let offset = |index: u32| u64::from(index) * *size;
                if let Some(pair) = sort.next_pair(result) {
                    return Ok(Progress::Call(
                        *compare,
                        [*base + offset(pair[0]), *base + offset(pair[1]), *context],
                    ));
                }
                let bytes = self.memory().read_vec(*base, offset(sort.order.len() as u32))?;
                let sorted =
                    sort.order.iter().flat_map(|&index| &bytes[offset(index) as usize..][..*size as usize]);
                self.memory().write(*base, &sorted.copied().collect::<Vec<u8>>())?;
                Ok(Progress::Done(Nothing))
            }
            Task::Search { key, base, count, size, compare } => {
                let middle = |base: u64, count: u64| base.wrapping_add((count / 2).wrapping_mul(*size));
                match result {
                    Some(0) => return Ok(Progress::Done(Word(middle(*base, *count)))),
                    Some(..0) => *count /= 2,
                    Some(_) => {
                        (*base, *count) =
                            (middle(*base, *count).wrapping_add(*size), count.saturating_sub(1) / 2)
                    }
                    None => {}
                }
                Ok(if *count == 0 {
                    Progress::Done(Word(0))
                } else {
                    Progress::Call(*compare, [*key, middle(*base, *count), 0])
                })
            }
        }
    }
}

/// A merge sort of indices that is told the result of one comparison at a time.
#[derive(Clone)]
struct MergeSort {
    order: Vec<u32>,
    merged: Vec<u32>,
    /// The length of the sorted runs in `order`.
    width: usize,
    /// What is left of the two runs that are being merged.
    runs: [std::ops::Range<usize>; 2],
}

impl MergeSort {
    fn new(order: Vec<u32>) -> MergeSort {
        MergeSort { order, merged: Vec::new(), width: 1, runs: [0..0, 0..0] }
    }

    fn next_pair(&mut self, result: Option<i32>) -> Option<[u32; 2]> {
        let taken = result.and_then(|result| self.runs[usize::from(result > 0)].next());
        self.merged.extend(taken.map(|index| self.order[index]));
        while self.runs.iter().any(|run| run.is_empty()) {
            self.merged.extend(self.runs.iter_mut().flatten().map(|index| self.order[index]));
            if self.merged.len() == self.order.len() {
                self.order = std::mem::take(&mut self.merged);
                self.width *= 2;
                if self.width >= self.order.len() {
                    return None;
                }
            }
            let bound = |runs: usize| self.order.len().min(self.merged.len() + runs * self.width);
            self.runs = [bound(0)..bound(1), bound(1)..bound(2)];
        }
        Some(self.runs.clone().map(|run| self.order[run.start]))
    }
}

fn exited(status: i32) -> Failure {
    Failure::Stop(Stop::Exited(status & 0xff))
}

fn failed_assertion(text: &[u8], file: &[u8], line: i32) -> Fault {
    Fault::Library(format!(
        "{}:{line}: the assertion `{}` failed",
        String::from_utf8_lossy(file),
        String::from_utf8_lossy(text)
    ))
}

fn resume(call: &mut Call) -> Outcome<Returned> {
    let result = call.int()?;
    call.go_on(Some(result))
}

fn start(call: &mut Call) -> Outcome<Returned> {
    let (sp, word) = (call.kernel.cpu.sp(), call.word_size());
    let count = call.memory().load(sp, word)?;
    let after = |words: u64| sp.wrapping_add(words.wrapping_mul(word as u64));
    call.state.environment.main_arguments = [count, after(1), after(count.wrapping_add(2))];
    call.begin(Task::Resolve(0))
}

fn sort(call: &mut Call, [base, count, size, compare, context]: [u64; 5]) -> Outcome<Returned> {
    call.memory().read_vec(base, count.saturating_mul(size))?;
    let order = if size == 0 { Vec::new() } else { (0..count as u32).collect() };
    call.begin(Task::Sort { base, size, compare, context, sort: MergeSort::new(order) })
}

/// The registers in a `jmp_buf`, eight bytes each. After them comes the mask of signals.
fn jump_buffer(processor: Processor) -> impl Iterator<Item = Slot> {
    processor.callee_saved().chain([processor.stack_pointer(), processor.link_register()])
}

/// Stands for a mask that was not saved. No real one blocks `SIGKILL`.
const NO_MASK: u64 = u64::MAX;

/// How many of the saved words go in the `jmp_buf` itself.
fn jump_buffer_room(call: &Call) -> usize {
    if call.library.x86 == Some(X86::Apple) { 18 } else { jump_buffer(call.kernel.cpu.processor).count() + 1 }
}

fn setjmp(call: &mut Call, buffer: u64, saves_mask: bool) -> Outcome<Returned> {
    let (cpu, mask) =
        (&*call.kernel.cpu, if saves_mask { call.kernel.process.signals.blocked() } else { NO_MASK });
    let saved: Vec<u64> = jump_buffer(cpu.processor).map(|slot| cpu[slot]).chain([mask]).collect();
    let (saved, rest) = saved.split_at(jump_buffer_room(call));
    if !rest.is_empty() {
        call.state.control.spilled.insert(buffer, rest.to_vec());
    }
    Ok(call.kernel.write_numbers(buffer, 8, saved).map(|()| Int(0))?)
}

fn longjmp(call: &mut Call) -> Outcome<Returned> {
    let (buffer, value, room) = (call.word()?, call.int()?, jump_buffer_room(call));
    let cpu = &mut *call.kernel.cpu;
    let rest = match call.state.control.spilled.get(&buffer) {
        _ if room > jump_buffer(cpu.processor).count() => &[][..],
        rest => rest.ok_or_else(|| misuse("`setjmp` did not fill this `jmp_buf`, and a copy will not do"))?,
    };
    let bytes = cpu.memory.read_vec(buffer, room as u64 * 8)?;
    let mut saved =
        bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).chain(rest.iter().copied());
    jump_buffer(cpu.processor).zip(&mut saved).for_each(|(slot, value)| cpu[slot] = value);
    saved.filter(|&mask| mask != NO_MASK).for_each(|mask| call.kernel.process.signals.set_blocked(mask));
    call.state.is_aborting = false;
    cpu.enter(cpu[cpu.processor.link_register()]);
    call.calls.unwind_to(cpu.sp());
    call.state.control.tasks.retain(|task| task.0 > cpu.sp() || matches!(task.2, Task::Start(_)));
    Ok(Int(if value == 0 { 1 } else { value }))
}
