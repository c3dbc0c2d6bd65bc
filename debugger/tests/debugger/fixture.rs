//! Debugs a few files that are given as one text.
//!
//! A line `//- name` starts a file; text before any is `main.s`. A line of source is named by text that it contains.

use std::fs;

use addend_debugger::{
    Breakpoint, BreakpointSet, Event, Granularity, Launch, Motion, Placed, Session, Settings, Site,
};
use addend_syntax::FileId;
use tempfile::TempDir;

pub const A64: &str = "aarch64-linux-gnu";
pub const ARM: &str = "armv7a-linux-gnueabihf";
pub const CORTEX_M: &str = "thumbv7em-none-eabihf";

pub const IN: Motion = Motion::In(Granularity::Line);
pub const OVER: Motion = Motion::Over(Granularity::Line);
pub const BACK: Motion = Motion::Back(Granularity::Line);
pub const INSTRUCTION: Motion = Motion::In(Granularity::Instruction);

/// A script, and start-up code for it that calls `main` and exits with its result.
pub const BOARD: &str = "
//- board.ld
MEMORY { FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 64K  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 8K }
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); } > FLASH
  .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss : { bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; } > RAM
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
//- board.s
.syntax unified
.macro function name
.global \\name
.thumb_func
\\name:
.endm
.section .vectors, \"a\"
.word stack_top, reset, 0, hard_fault, 0, 0, 0, 0, 0, 0, 0, supervisor, 0, 0, pending, tick
.text
function reset
    bl main
function quit
    mov r1, r0
    ldr r0, =0x20026
    push {r0, r1}
    mov r1, sp
    movs r0, #0x20
    bkpt #0xab
.weak hard_fault, supervisor, pending, tick
.thumb_set hard_fault, unexpected
.thumb_set supervisor, unexpected
.thumb_set pending, unexpected
.thumb_set tick, unexpected
.thumb_func
unexpected:
    movs r0, #99
    b quit
function copy_data
    ldr r0, =data_start
    ldr r1, =data_end
    ldr r2, =data_image
1:  cmp r0, r1
    ittt lo
    ldrlo r3, [r2], #4
    strlo r3, [r0], #4
    blo 1b
    bx lr
function zero_bss
    ldr r0, =bss_start
    ldr r1, =bss_end
    movs r2, #0
1:  cmp r0, r1
    itt lo
    strlo r2, [r0], #4
    blo 1b
    bx lr
";

pub struct Files {
    pub folder: TempDir,
    pub launch: Launch,
    texts: Vec<(String, String)>,
}

impl Files {
    pub fn new(target: &str, text: &str) -> Files {
        let folder = TempDir::new().unwrap();
        let text = format!("main.s\n{}", text.strip_prefix('\n').unwrap_or(text));
        let parts = text.split("//- ").filter_map(|part| part.split_once('\n'));
        let texts: Vec<_> = parts
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| (name.to_owned(), text.to_owned()))
            .collect();
        let mut flags = vec![format!("--target={target}")];
        let mut what = Vec::new();
        for (name, text) in &texts {
            let path = folder.path().join(name);
            fs::write(&path, text).unwrap();
            match name.rsplit('.').next() {
                Some("ld") => flags.push(format!("-T{}", path.display())),
                Some("s" | "S" | "ll") => what.push(name.clone()),
                _ => {}
            }
        }
        let launch =
            Launch { folder: folder.path().to_owned(), what, flags, needs_names: true, ..Launch::default() };
        Files { folder, launch, texts }
    }

    pub fn debug(mut self, settings: &Settings) -> Debuggee {
        self.launch.needs_no_entry = settings.call.is_some();
        let (program, _) = self.launch.load().unwrap_or_else(|error| panic!("{error}"));
        Debuggee { session: Session::new(program, settings).unwrap(), files: self, output: String::new() }
    }
}

pub struct Debuggee {
    pub session: Session,
    pub files: Files,
    output: String,
}

pub fn debug(target: &str, text: &str) -> Debuggee {
    Files::new(target, text).debug(&Settings::default())
}

impl Debuggee {
    /// The first line that contains this text.
    pub fn line(&self, part: &str) -> (FileId, u32) {
        let find = |(name, text): &(String, String)| {
            let line = text.lines().position(|line| line.contains(part))?;
            Some((FileId::new(self.files.folder.path().join(name)), line as u32))
        };
        self.files.texts.iter().find_map(find).unwrap_or_else(|| panic!("no line has `{part}`"))
    }

    pub fn breakpoint(&self, part: &str) -> Breakpoint {
        let (file, line) = self.line(part);
        plain(Site::Line(file, line))
    }

    /// Replaces all breakpoints of its kind with this one.
    pub fn set(&mut self, breakpoint: Breakpoint) -> Placed {
        let set = match breakpoint.site {
            Site::Line(file, _) => BreakpointSet::Lines(file),
            Site::Function(_) => BreakpointSet::Functions,
            Site::Instruction(_) => BreakpointSet::Instructions,
            Site::Data { .. } => BreakpointSet::Data,
        };
        self.session.set_breakpoints(set, vec![breakpoint]).remove(0)
    }

    /// Runs to a line, and leaves no breakpoint there.
    pub fn run_to(&mut self, part: &str) {
        self.set(self.breakpoint(part));
        let event = self.go(Motion::Continue);
        assert!(matches!(event, Event::Breakpoint(_)), "on the way to `{part}`: {event:?}");
        self.session.set_breakpoints(BreakpointSet::Lines(self.line(part).0), Vec::new());
    }

    pub fn go(&mut self, motion: Motion) -> Event {
        self.session.start(motion).unwrap();
        std::iter::repeat_with(|| self.session.proceed()).flatten().next().unwrap()
    }

    /// The text of the line that is shown, with its spaces evened out.
    pub fn here(&self) -> String {
        let place = self.session.stack(0, 1)[0].place.expect("the frame has a line");
        let (_, text) = self.files.texts.iter().find(|(name, _)| *name == place.file.name()).unwrap();
        text.lines().nth(place.line as usize).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Makes each motion, and checks the line that it comes to.
    #[track_caller]
    pub fn walk(&mut self, steps: &[(Motion, &str)]) {
        for (index, (motion, line)) in steps.iter().enumerate() {
            let event = self.go(*motion);
            assert!(!matches!(event, Event::Explained(_) | Event::Exited(_)), "step {index}: {event:?}");
            assert_eq!(self.here(), *line, "step {index}, {motion:?}");
        }
    }

    pub fn frames(&self) -> Vec<String> {
        self.session.stack(0, usize::MAX).into_iter().map(|frame| frame.name).collect()
    }

    /// The value's text, or else the error's.
    pub fn value(&self, expression: &str) -> String {
        self.session.evaluate(0, expression).map_or_else(|error| format!("error: {error}"), |it| it.value)
    }

    #[track_caller]
    pub fn number(&self, expression: &str) -> i128 {
        let text = self.value(expression);
        let word = text.split(' ').next().unwrap();
        word.strip_prefix("0x").map_or(word.parse(), |hex| i128::from_str_radix(hex, 16)).expect(&text)
    }

    /// Everything that has been printed so far.
    pub fn output(&mut self) -> &str {
        self.output.extend(self.session.take_output().into_iter().map(|it| it.text));
        &self.output
    }

    /// Hides the addresses of the program's memory, which depend on the layout.
    pub fn without_addresses(&self, text: &str) -> String {
        let mut parts = text.split("0x");
        let mut shown = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let digits = part.find(|letter: char| !letter.is_ascii_hexdigit()).unwrap_or(part.len());
            let number = u64::from_str_radix(&part[..digits], 16).unwrap_or_default();
            let is_address = self.session.machine().regions().any(|it| it.range.contains(&number));
            shown += &if is_address { format!("ADDRESS{}", &part[digits..]) } else { format!("0x{part}") };
        }
        shown
    }
}

/// A breakpoint that always stops.
pub fn plain(site: Site) -> Breakpoint {
    Breakpoint { site, condition: None, hit_count: None, message: None }
}
