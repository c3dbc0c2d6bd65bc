//! The machine around a processor that a user described: its memory, its devices and its services.

use addend_isa::Custom;
use addend_isa::custom::{Device, DeviceKind, Service};
use addend_isa::uop::{Slot, mask};
use addend_linker_core::Image;

use crate::cpu::Cpu;
use crate::host::{Failure, Host, Outcome};
use crate::interpreter::Ending;
use crate::load::extent;
use crate::memory::{Permissions, RegionKind};
use crate::{Config, Fault, Stop, Stream};

/// What an instruction's accesses to devices leave for the machine. Empty between instructions.
#[derive(Default)]
pub(crate) struct Ports {
    devices: &'static [Device],
    big_endian: bool,
    /// The address, size and value of each write.
    pub written: Vec<(u64, u8, u64)>,
    /// The instruction has to run again once it has been given `input`.
    pub wants_input: bool,
    pub input: Option<u64>,
}

pub(crate) fn load(cpu: &mut Cpu, custom: Custom, image: &Image, config: &Config) -> Result<(), Fault> {
    let settings = &custom.design().settings;
    let stored = image
        .segments
        .iter()
        .map(|segment| segment.load_address..segment.load_address + segment.data.len() as u64);
    for range in settings.memory.iter().cloned().chain(image.segments.iter().map(extent)).chain(stored) {
        cpu.memory.set_region(range, Permissions::all(), RegionKind::Plain);
    }
    for device in &settings.devices {
        let is_plain = device.kind == DeviceKind::Latch && !config.trace_peripherals;
        cpu.memory.set_region(
            device.range.clone(),
            Permissions::DATA,
            if is_plain { RegionKind::Plain } else { RegionKind::Device },
        );
    }
    image.segments.iter().try_for_each(|segment| cpu.memory.poke(segment.load_address, &segment.data))?;
    (cpu.ports.devices, cpu.ports.big_endian) = (&settings.devices, settings.big_endian);
    cpu.enter(image.entry);
    let stack = custom.state.registers.iter().find(|register| Some(register.slot) == custom.convention.stack);
    if let (Some(stack), Some(last)) = (stack, settings.memory.last()) {
        cpu[stack.slot] = (last.end / u64::from(settings.word_size)) & mask(stack.bits.into());
    }
    Ok(())
}

impl Ports {
    fn kind(&self, address: u64) -> Option<DeviceKind> {
        self.devices.iter().find(|device| device.range.contains(&address)).map(|device| device.kind)
    }

    /// Turns a number into what its bytes in memory read as, or back.
    fn in_order(&self, size: u8, value: u64) -> u64 {
        let bits = u32::from(size) * 8;
        if self.big_endian { value.swap_bytes() >> (64 - bits) } else { value & mask(bits) }
    }

    /// What a device gives, if one that is not just memory has this address.
    pub fn read(&mut self, address: u64, size: u8, time: u64) -> Result<Option<u64>, Ending> {
        let value = match self.kind(address) {
            Some(DeviceKind::Console) => {
                self.wants_input = self.input.is_none();
                self.input.ok_or(Ending::Retry)?
            }
            Some(DeviceKind::Counter) => time,
            _ => return Ok(None),
        };
        Ok(Some(self.in_order(size, value)))
    }

    /// Carries out the writes of the instruction that has just run.
    pub fn serve(&mut self, host: &mut Host) -> Result<(), Stop> {
        for (address, size, value) in std::mem::take(&mut self.written) {
            let value = self.in_order(size, value);
            match self.kind(address) {
                Some(DeviceKind::Console) => print(host, &[value as u8])?,
                Some(DeviceKind::Exit) => return Err(Stop::Exited(i32::from(value as u8))),
                Some(DeviceKind::Counter) => {}
                Some(DeviceKind::Latch) | None => {
                    host.note(&format!(
                        "{address:#010x} <- {value:#0width$x}",
                        width = usize::from(size) * 2 + 2
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn is_device(&self, address: u64) -> bool {
        self.kind(address).is_some()
    }
}

/// These machines have no way to report an error of the console, so it gives what `failed` is.
fn unless_failed<T>(outcome: Outcome<T>, failed: T) -> Result<T, Stop> {
    match outcome {
        Err(Failure::Stop(stop)) => Err(stop),
        outcome => Ok(outcome.unwrap_or(failed)),
    }
}

fn print(host: &mut Host, bytes: &[u8]) -> Result<(), Stop> {
    unless_failed(host.write_console(Stream::Output, bytes), ())
}

/// The next byte of input, or all ones at its end.
pub(crate) fn input(host: &mut Host) -> Result<u64, Stop> {
    Ok(unless_failed(host.read_console(1), Vec::new())?.first().map_or(u64::MAX, |&byte| byte.into()))
}

/// Does what an instruction asks for, with the value in `slot` or for it.
pub(crate) fn serve(cpu: &mut Cpu, host: &mut Host, service: Service, slot: Slot) -> Result<(), Stop> {
    match service {
        Service::Put => print(host, &[cpu[slot] as u8]),
        Service::Print => {
            let (address, length) = (cpu[slot], cpu[Service::LENGTH]);
            print(host, &cpu.memory.read_vec(address, length)?)
        }
        Service::Exit => Err(Stop::Exited(i32::from(cpu[slot] as u8))),
        Service::Input(bits) => input(host).map(|byte| cpu[slot] = byte & mask(bits.into())),
    }
}
