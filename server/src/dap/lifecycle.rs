//! From `initialize` to the end of a run: launching, restarting and ending.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use addend_debugger::{Filter, Launch, LaunchError, Motion, Report, Session, Settings};
use addend_syntax::{Severity, SourceFile};
use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, Phase, Run};
use super::client::Abilities;

/// How many of a build's diagnostics go to the debug console.
const MOST_PRINTED: usize = 100;

/// The arguments of `launch`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Configuration {
    program: Option<Programs>,
    args: Vec<String>,
    cwd: Option<String>,
    env: BTreeMap<String, String>,
    flags: Vec<String>,
    call: Option<String>,
    stdin: Option<PathBuf>,
    console: Console,
    allow: Vec<PathBuf>,
    stop_on_entry: bool,
    no_debug: bool,
    trace_peripherals: bool,
    checked_instructions: Option<u64>,
    documents: Vec<Document>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "`program` must be a path, a name or a list of paths")]
enum Programs {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Console {
    #[default]
    #[serde(rename = "internalConsole")]
    Internal,
    IntegratedTerminal,
    ExternalTerminal,
}

/// Text that the editor has not saved.
#[derive(Clone, Deserialize)]
struct Document {
    path: String,
    text: String,
}

#[derive(Deserialize)]
pub struct Restart {
    arguments: Option<Configuration>,
}

const SUPPORTED: &[&str] = &[
    "supportsCompletionsRequest",
    "supportsConditionalBreakpoints",
    "supportsConfigurationDoneRequest",
    "supportsDataBreakpointBytes",
    "supportsDataBreakpoints",
    "supportsDelayedStackTraceLoading",
    "supportsDisassembleRequest",
    "supportsEvaluateForHovers",
    "supportsExceptionInfoRequest",
    "supportsFunctionBreakpoints",
    "supportsGotoTargetsRequest",
    "supportsHitConditionalBreakpoints",
    "supportsInstructionBreakpoints",
    "supportsLogPoints",
    "supportsReadMemoryRequest",
    "supportsRestartFrame",
    "supportsRestartRequest",
    "supportsSetExpression",
    "supportsSetVariable",
    "supportsStepBack",
    "supportsSteppingGranularity",
    "supportsTerminateRequest",
    "supportsWriteMemoryRequest",
];

impl Adapter {
    pub fn initialize(&mut self, abilities: Abilities) -> Result<Value> {
        self.client.abilities = abilities;
        let filter = |it: Filter| json!({ "filter": it.name(), "label": it.label(), "description": it.description(), "default": it.is_default() });
        let mut capabilities = json!({ "exceptionBreakpointFilters": Filter::ALL.map(filter) });
        for name in SUPPORTED {
            capabilities[name] = true.into();
        }
        Ok(capabilities)
    }

    pub fn launch(&mut self, configuration: Configuration) -> Result<Value> {
        ensure!(self.run.is_none(), "a program has been launched already");
        let session = self.load(&configuration)?;
        if configuration.console != Console::Internal {
            let kind =
                if configuration.console == Console::ExternalTerminal { "external" } else { "integrated" };
            self.open_terminal(kind, session.program())?;
        }
        self.install(session, configuration);
        // Only now can a breakpoint be told where it falls.
        self.client.event("initialized", Value::Null);
        if self.is_configured { self.set_off() } else { Ok(Value::Null) }
    }

    pub fn finish_configuration(&mut self) -> Result<Value> {
        self.is_configured = true;
        let is_waiting = self.run.as_ref().is_some_and(|run| run.phase == Phase::Configuring);
        if is_waiting { self.set_off() } else { Ok(Value::Null) }
    }

    /// Builds the program again. If that fails, the old run stays as it is.
    pub fn restart(&mut self, restart: Restart) -> Result<Value> {
        let earlier = self.launched()?.0.configuration.clone();
        let configuration = restart.arguments.unwrap_or(earlier);
        let mut session = self.load(&configuration)?;
        for placed in self.run.take().map(|run| session.adopt(run.session)).unwrap_or_default() {
            let breakpoint = self.client.breakpoint(&placed);
            self.client.event("breakpoint", json!({ "reason": "changed", "breakpoint": breakpoint }));
        }
        self.install(session, configuration);
        self.tell_continued();
        self.set_off()
    }

    fn install(&mut self, session: Session, configuration: Configuration) {
        let (step_reason, explanation) = Default::default();
        let (mut handles, mut targets) =
            self.run.take().map(|old| (old.handles, old.targets)).unwrap_or_default();
        handles.expire();
        targets.expire();
        let phase = Phase::Configuring;
        self.run = Some(Run { session, configuration, phase, step_reason, explanation, handles, targets });
    }

    fn set_off(&mut self) -> Result<Value> {
        let (run, _) = self.launched()?;
        let stops = run.configuration.stop_on_entry && !run.configuration.no_debug;
        run.start(if stops { Motion::Enter } else { Motion::Start }, "entry")
    }

    fn load(&mut self, configuration: &Configuration) -> Result<Session> {
        let path = |text: &String| self.client.path(text);
        let folder = std::path::absolute(configuration.cwd.as_ref().map_or(".".into(), path))?;
        ensure!(folder.is_dir(), "the working folder {} does not exist", folder.display());
        let what = match &configuration.program {
            None => &[][..],
            Some(Programs::One(one)) => std::slice::from_ref(one),
            Some(Programs::Several(several)) => several,
        };
        let document = |it: &Document| SourceFile::new(folder.join(path(&it.path)), it.text.clone());
        let launch = Launch {
            what: what.iter().map(|it| path(it).to_string_lossy().into_owned()).collect(),
            flags: configuration.flags.clone(),
            documents: configuration.documents.iter().map(document).collect(),
            needs_no_entry: configuration.call.is_some(),
            needs_names: !configuration.no_debug,
            folder,
        };
        let (program, report) = launch.load().map_err(|error| {
            if let LaunchError::Errors(report) = &error {
                self.show(report);
            }
            anyhow!("{error}")
        })?;
        self.show(&report);
        let defaults = Settings::default();
        let settings = Settings {
            arguments: configuration.args.clone(),
            environment: configuration.env.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            allowed_folders: configuration.allow.clone(),
            input: configuration.stdin.clone(),
            call: configuration.call.clone(),
            trace_peripherals: configuration.trace_peripherals,
            checked_instructions: configuration.checked_instructions.unwrap_or(defaults.checked_instructions),
            is_debugged: !configuration.no_debug,
            interrupt: Arc::clone(&self.mailbox.interrupt),
        };
        Ok(Session::new(program, &settings)?)
    }

    /// Prints a build's errors, or else its warnings, each with a link to its line.
    fn show(&mut self, report: &Report) {
        let worst =
            report.diagnostics.iter().map(|it| it.severity).min().filter(|&it| it <= Severity::Warning);
        for diagnostic in report.diagnostics.iter().filter(|it| Some(it.severity) == worst).take(MOST_PRINTED)
        {
            let text = format!("{}: {}\n", diagnostic.severity.name(), report.line(diagnostic));
            self.client.print("console", &text, Some(report.place(diagnostic)));
        }
        if let Some(advice) = &report.advice {
            self.client.print("console", &format!("{advice}\n"), None);
        }
    }

    /// Ends the run, with the program's status if it came to an end by itself.
    pub fn end(&mut self, status: Option<i32>) {
        if let Some(run) = &mut self.run {
            if run.phase == Phase::Exited {
                return;
            }
            run.phase = Phase::Exited;
        }
        if let Some(status) = status {
            self.client.print("console", &format!("the program exited with status {status}\n"), None);
            self.client.event("exited", json!({ "exitCode": status }));
        }
        self.client.event("terminated", Value::Null);
    }
}
