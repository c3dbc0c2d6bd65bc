//! Clocks, signals and the other small services of a system.

use std::time::Duration;

use addend_isa::lift::Processor;

use super::Returned::{Double, Int, Word};
use super::{Call, Function, Returned, stubs};
use crate::Fault;
use crate::host::{Errno, Outcome};
use crate::linux::{Action, PROCESS_ID};

pub(super) const FUNCTIONS: &[Function] = &[
    ("time", |c| {
        let (address, now, size) = (c.word()?, c.kernel.clock(0).as_secs(), c.word_size());
        Ok(c.kernel.write_optional(address, size, &[now]).map(|()| Word(now))?)
    }),
    ("difftime", |c| Ok(Double(c.long()? as f64 - c.long()? as f64))),
    ("clock", |c| Ok(Word(c.kernel.processor_time().as_micros() as u64))),
    ("clock_gettime", |c| c.int().and_then(|clock| write_time(c, clock as u64, Duration::subsec_nanos))),
    ("gettimeofday", |c| write_time(c, 0, Duration::subsec_micros)),
    ("sleep", |c| Ok(Int(sleep(c, Duration::from_secs)?.as_secs() as i32))),
    ("usleep", |c| {
        if sleep(c, Duration::from_micros)?.is_zero() { Ok(Int(0)) } else { Err(Errno::INTERRUPTED.into()) }
    }),
    ("nanosleep", |c| {
        let (addresses, size) = (c.words()?, c.word_size());
        c.kernel.sleep(addresses, size, false).map(|()| Int(0))
    }),
    ("signal", |c| {
        let (signal, handler) = (signal_argument(c)?, c.word()?);
        let old = c.kernel.process.signals.replace(signal, Some(Action { handler, ..Action::default() }))?;
        Ok(Word(old.handler))
    }),
    ("raise", |c| signal_argument(c).and_then(|signal| c.kernel.raise(signal)).map(|()| Int(0))),
    ("alarm", |c| {
        let seconds = signal_argument(c)?;
        let [left, _] = c.kernel.set_timer(Duration::from_secs(seconds), Duration::ZERO);
        Ok(Int(left.as_secs_f64().ceil() as i32))
    }),
    ("pause", |c| c.kernel.pause(0).map(|()| Int(0))),
    ("getpid", |_| Ok(Word(PROCESS_ID))),
    ("isatty", |c| {
        let descriptor = c.int()? as u32;
        Ok(Int(c.kernel.process.descriptors.is_terminal(c.kernel.host, descriptor).unwrap_or(false).into()))
    }),
    ("setlocale", |c| {
        let ([_, name], address) = (c.words()?, c.library.data + stubs::TEXT);
        let is_known = name == 0 || matches!(&c.memory().read_string(name, 6)?[..], b"" | b"C" | b"POSIX");
        c.write_string(address, b"C").map(|()| Word(if is_known { address } else { 0 }))
    }),
];

fn write_time(call: &mut Call, clock: u64, fraction: fn(&Duration) -> u32) -> Outcome<Returned> {
    let (address, now, size) = (call.word()?, call.kernel.clock(clock), call.word_size());
    call.kernel.write_optional(address, size, &[now.as_secs(), fraction(&now).into()])?;
    Ok(Int(0))
}

/// Gives the time that a signal left over.
fn sleep(call: &mut Call, unit: fn(u64) -> Duration) -> Outcome<Duration> {
    let length = unit((call.int()? as u32).into());
    Ok(call.kernel.wait(length))
}

/// The first argument of a function that needs signals, which firmware does not have.
fn signal_argument(call: &mut Call) -> Outcome<u64> {
    if call.kernel.cpu.processor == Processor::CortexM {
        return Err(Fault::Unsupported("signals on a Cortex-M".to_owned()).into());
    }
    Ok((call.int()? as u32).into())
}
