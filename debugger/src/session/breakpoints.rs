//! Breakpoints of every kind: where they fall, and whether a hit is a stop.

use std::collections::VecDeque;

use addend_emulator::{Machine, Watch, WatchId};
use addend_isa::uop::Slot;
use addend_syntax::FileId;
use rustc_hash::FxHashMap;

use super::conditions::{HitCount, Message};
use super::{Event, Session};
use crate::console::Terminal;
use crate::expression::{Expression, Scope, State};
use crate::inspect::Viewer;
use crate::{Place, Result, error};

const MOST_RECENT_HITS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BreakpointId(pub u32);

/// Breakpoints that are replaced together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakpointSet {
    Lines(FileId),
    Functions,
    Instructions,
    Data,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Site {
    /// Counted from 0. A line with no code stands for the next that has some.
    Line(FileId, u32),
    /// A label, or any expression for an address.
    Function(String),
    /// An expression for an address, which need not be in the program's own code.
    Instruction(String),
    /// A register, a label or memory, as [`Session::watchable`] gives it.
    Data { expression: String, reads: bool, writes: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoint {
    pub site: Site,
    pub condition: Option<String>,
    pub hit_count: Option<String>,
    /// With a message it prints and does not stop.
    pub message: Option<String>,
}

/// What became of a breakpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    pub id: BreakpointId,
    /// Its line, if it has one, or why it will never be hit.
    pub place: Result<Option<Place>>,
}

/// A breakpoint at one of its addresses. A name may mean something else at each.
struct Probe {
    level: usize,
    condition: Option<Expression>,
    message: Option<Message>,
}

struct Entry {
    set: BreakpointSet,
    breakpoint: Breakpoint,
    placed: Placed,
    probes: FxHashMap<u64, Probe>,
    watch: Option<(Watch, Probe)>,
    tally: Tally,
}

/// Hits are counted and logged only the first time that their moment is reached, so a replay does the same as
/// the run did.
#[derive(Default)]
struct Tally {
    wanted: Option<HitCount>,
    hits: u64,
    /// The first moment that has not been counted.
    counted_to: u64,
    /// The moments of the latest hits, which a change in the past takes back.
    recent: VecDeque<u64>,
    /// The moments at which the count was met, in order.
    stops: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Breakpoints {
    entries: Vec<Entry>,
    last_id: u32,
}

impl Probe {
    /// `terminal` is `None` going backwards, which counts and logs nothing.
    #[inline]
    fn stops(&self, tally: &mut Tally, machine: &Machine, terminal: Option<&Terminal>) -> bool {
        match self.condition.as_ref().map(|condition| condition.holds(State::of(machine))) {
            Some(Ok(false)) => return false,
            Some(Err(error)) => {
                terminal.inspect(|it| it.remark(&format!("stopped because the condition failed: {error}")));
                return true;
            }
            _ => {}
        }
        let time = machine.time();
        let Some(terminal) = terminal.filter(|_| time >= tally.counted_to) else {
            return self.message.is_none()
                && (tally.wanted.is_none() || tally.stops.binary_search(&time).is_ok());
        };
        (tally.hits, tally.counted_to) = (tally.hits + 1, time + 1);
        if tally.wanted.is_some() {
            if tally.recent.len() == MOST_RECENT_HITS {
                tally.recent.pop_front();
            }
            tally.recent.push_back(time);
        }
        match (&self.message, tally.wanted) {
            (_, Some(wanted)) if !wanted.accepts(tally.hits) => return false,
            (Some(message), _) => terminal.remark(&message.render(State::of(machine))),
            (None, Some(_)) => tally.stops.push(time),
            (None, None) => {}
        }
        self.message.is_none()
    }
}

impl Breakpoints {
    /// The breakpoints that stop the machine where it is, and the outermost macro level among them.
    #[inline]
    pub fn hit(
        &mut self,
        machine: &Machine,
        terminal: Option<&Terminal>,
    ) -> Option<(Vec<BreakpointId>, usize)> {
        let mut found: Option<(Vec<_>, usize)> = None;
        for entry in &mut self.entries {
            let probe = entry.probes.get(&machine.pc());
            if let Some(probe) = probe.filter(|probe| probe.stops(&mut entry.tally, machine, terminal)) {
                let (ids, level) = found.get_or_insert((Vec::new(), probe.level));
                ids.push(entry.placed.id);
                *level = probe.level.min(*level);
            }
        }
        found
    }

    /// The data breakpoint that stops the machine after a watch was hit. The machine names only the first of
    /// those on the same data.
    #[inline]
    pub fn watch_hit(
        &mut self,
        id: WatchId,
        machine: &Machine,
        terminal: Option<&Terminal>,
    ) -> Option<BreakpointId> {
        let mut watched =
            self.entries.iter_mut().filter_map(|it| Some((it.watch.as_ref()?, &mut it.tally, it.placed.id)));
        let ((watch, probe), tally, first) = watched.nth(id.0 as usize)?;
        let mut found = probe.stops(tally, machine, terminal).then_some(first);
        for ((_, probe), tally, id) in watched.filter(|((other, _), ..)| other == watch) {
            found = found.or(probe.stops(tally, machine, terminal).then_some(id));
        }
        found
    }

    pub fn forget_after(&mut self, time: u64) {
        for tally in self.entries.iter_mut().map(|entry| &mut entry.tally) {
            tally.counted_to = tally.counted_to.min(time + 1);
            let kept = tally.recent.partition_point(|&hit| hit <= time);
            tally.hits -= tally.recent.drain(kept..).len() as u64;
            tally.stops.retain(|&stop| stop <= time);
        }
    }
}

impl Session {
    /// Replaces one set of breakpoints. One that is given again keeps its id and its count of hits.
    pub fn set_breakpoints(&mut self, set: BreakpointSet, breakpoints: Vec<Breakpoint>) -> Vec<Placed> {
        let mut old: Vec<Entry> = self.breakpoints.entries.extract_if(.., |entry| entry.set == set).collect();
        let mut placed = Vec::new();
        for breakpoint in breakpoints {
            let kept =
                old.iter().position(|entry| entry.breakpoint == breakpoint).map(|index| old.remove(index));
            let entry = kept.unwrap_or_else(|| self.new_entry(set, breakpoint, None));
            placed.push(entry.placed.clone());
            self.breakpoints.entries.push(entry);
        }
        self.arm();
        placed
    }

    pub fn site(&self, id: BreakpointId) -> Option<&Site> {
        self.breakpoints.entries.iter().find(|entry| entry.placed.id == id).map(|it| &it.breakpoint.site)
    }

    /// Takes over the breakpoints and the filters of the run that this one replaces. Says where they now are.
    pub fn adopt(&mut self, earlier: Session) -> Vec<Placed> {
        self.set_filters(earlier.filters);
        self.breakpoints.last_id = earlier.breakpoints.last_id;
        let entries = earlier.breakpoints.entries.into_iter();
        self.breakpoints.entries =
            entries.map(|it| self.new_entry(it.set, it.breakpoint, Some(it.placed.id))).collect();
        self.arm();
        self.breakpoints.entries.iter().map(|entry| entry.placed.clone()).collect()
    }

    fn new_entry(&mut self, set: BreakpointSet, breakpoint: Breakpoint, id: Option<BreakpointId>) -> Entry {
        self.breakpoints.last_id += u32::from(id.is_none());
        let placed = Placed { id: id.unwrap_or(BreakpointId(self.breakpoints.last_id)), place: Ok(None) };
        let (probes, watch, tally) = Default::default();
        let mut entry = Entry { set, breakpoint, placed, probes, watch, tally };
        entry.placed.place = self.place(&mut entry);
        entry
    }

    fn place(&self, entry: &mut Entry) -> Result<Option<Place>> {
        if !self.is_debugged {
            return Err(error!("the program is running without the debugger"));
        }
        let Breakpoint { site, condition, hit_count, message } = &entry.breakpoint;
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        entry.tally.wanted = given(hit_count).map(|text| HitCount::parse(&text)).transpose()?;
        let probe = |address, level| -> Result<Probe> {
            let scope = Scope::at(&self.program, &self.machine, address);
            let condition = given(condition).map(|text| scope.number(&text)).transpose()?;
            let message = given(message).map(|text| Message::parse(&text, scope)).transpose()?;
            Ok(Probe { level, condition, message })
        };
        if let Site::Data { expression, reads, writes } = site {
            let watch = Viewer::of(&self.program, &self.machine).watch(expression, *reads, *writes)?;
            entry.watch = Some((watch, probe(self.machine.pc(), 0)?));
            return Ok(None);
        }
        let starts = self.addresses(site)?;
        let probes = starts.iter().rev().map(|&(address, level)| Ok((address, probe(address, level)?)));
        entry.probes = probes.collect::<Result<_>>()?;
        let place = |&(address, level): &(u64, usize)| {
            Some(self.program.statement(address)?.levels.get(level)?.place)
        };
        Ok(starts.first().and_then(place))
    }

    /// Each with the macro level to show there.
    fn addresses(&self, site: &Site) -> Result<Vec<(u64, usize)>> {
        let program = &self.program;
        let natural = |address| (address, program.statement(address).map_or(0, |it| it.level_at(address)));
        match site {
            Site::Line(file, line) => {
                let unknown =
                    || error!("{} is not part of {}, or has no line information", file.name(), program.name);
                let starts = program.line_starts(program.same_file(*file).ok_or_else(unknown)?, *line);
                let starts: Vec<_> = starts.iter().map(|start| (start.address, start.level)).collect();
                if starts.is_empty() {
                    Err(error!("there is no instruction on or after this line"))
                } else {
                    Ok(starts)
                }
            }
            Site::Function(name) => {
                let mut addresses: Vec<u64> =
                    program.functions_named(name.trim()).iter().map(|it| it.address).collect();
                if addresses.is_empty() {
                    let address = Viewer::of(program, &self.machine).address(name.trim_start_matches('*'))?;
                    match program.is_in_code(address) {
                        true => addresses.push(address & !1),
                        false => return Err(error!("`{name}` is not in the program's code")),
                    }
                }
                Ok(addresses.into_iter().map(natural).collect())
            }
            Site::Instruction(address) => {
                Ok(vec![natural(Viewer::of(program, &self.machine).address(address)?)])
            }
            Site::Data { .. } => Ok(Vec::new()),
        }
    }

    /// Tells the machine where to stop.
    pub(super) fn arm(&mut self) {
        let entries = &self.breakpoints.entries;
        let end_of_call = self.call.is_some().then_some(Machine::CALLER);
        self.machine.set_breakpoints(
            entries
                .iter()
                .flat_map(|entry| entry.probes.keys().copied())
                .chain(end_of_call)
                .chain(self.tracker.breakpoints()),
        );
        let watches: Vec<Watch> =
            entries.iter().filter_map(|entry| Some(entry.watch.as_ref()?.0.clone())).collect();
        self.machine.set_watches(&watches);
    }

    /// Fixes what an expression means in a frame, for a data breakpoint that outlives the frame. Also says
    /// whether reads can be watched.
    pub fn watchable(&self, frame: usize, expression: &str, size: Option<u64>) -> Result<(String, bool)> {
        match self.viewer(frame)?.watch(expression, false, true)? {
            Watch::Register(register) if register.slots().any(|slot| slot == Slot::PC) => {
                Err(error!("`pc` changes at every instruction: use a breakpoint"))
            }
            Watch::Register(register) if size.is_none() => Ok((format!("${}", register.name), false)),
            Watch::Register(_) => Ok((
                format!("u8[{:#x}; {}]", self.viewer(frame)?.address(expression)?, size.unwrap_or(1)),
                true,
            )),
            Watch::Memory { range, .. } => {
                let size = size.unwrap_or(range.end - range.start);
                let fixed = match self.program.data_at(range.start).filter(|data| data.size == size) {
                    Some(data) if self.program.symbol(&data.name, 0) == Some(range.start) => {
                        data.name.to_string()
                    }
                    _ if [1, 2, 4, 8].contains(&size) => format!("i{}[{:#x}]", size * 8, range.start),
                    _ => format!("u8[{:#x}; {size}]", range.start),
                };
                Ok((fixed, true))
            }
        }
    }

    /// The stop for a data breakpoint that the instruction at `pc` has hit or, going backwards, will hit.
    pub(super) fn watched(&self, id: BreakpointId, pc: u64, has_run: bool) -> Event {
        let Some(Site::Data { expression, reads, .. }) = self.site(id) else {
            return Event::Breakpoint(vec![id]);
        };
        let (name, line) = (expression.trim_start_matches('$'), self.program.describe_code(pc));
        let value = Viewer::of(&self.program, &self.machine).contents(expression);
        Event::Watched(
            id,
            match (has_run, reads) {
                (true, false) => format!("{line} wrote {name}, which is now {value}"),
                (true, true) => format!("{line} used {name}, which is {value}"),
                (false, false) => format!("{line} is about to write {name}, which is {value}"),
                (false, true) => format!("{line} is about to use {name}, which is {value}"),
            },
        )
    }
}
