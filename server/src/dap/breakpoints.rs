//! The requests that set breakpoints of each kind, and the exception filters.

use addend_debugger::{Breakpoint, BreakpointSet, Filter, Placed, Site};
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, frame_index};
use super::client::{Client, Source};

#[derive(Deserialize)]
pub struct SetBreakpoints<T> {
    #[serde(default)]
    source: Source,
    #[serde(default = "Vec::new")]
    breakpoints: Vec<Wanted<T>>,
    /// The older way to give lines.
    #[serde(default)]
    lines: Vec<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wanted<T> {
    #[serde(flatten)]
    site: T,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

#[derive(Deserialize)]
pub struct Line {
    line: i64,
}

#[derive(Deserialize)]
pub struct Function {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instruction {
    instruction_reference: String,
    offset: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    data_id: String,
    access_type: Option<Access>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Access {
    Read,
    Write,
    ReadWrite,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataInfo {
    name: String,
    variables_reference: Option<usize>,
    frame_id: Option<usize>,
    bytes: Option<u64>,
}

#[derive(Deserialize)]
pub struct Filters {
    #[serde(default)]
    filters: Vec<String>,
}

impl Client {
    pub fn breakpoint(&self, placed: &Placed) -> Value {
        match &placed.place {
            Ok(place) => {
                let mut breakpoint = self.placed(json!({ "id": placed.id.0, "verified": true }), *place);
                // With a column, an editor draws a second mark inside the line.
                breakpoint["column"].take();
                breakpoint
            }
            Err(error) => {
                json!({ "id": placed.id.0, "verified": false, "reason": "failed", "message": error.0 })
            }
        }
    }
}

impl Adapter {
    fn set<T>(
        &mut self,
        set: BreakpointSet,
        wanted: Vec<Wanted<T>>,
        site: impl Fn(T, &Client) -> Site,
    ) -> Result<Value> {
        let (run, client) = self.launched()?;
        let breakpoints = wanted.into_iter().map(|wanted| Breakpoint {
            site: site(wanted.site, client),
            condition: wanted.condition,
            hit_count: wanted.hit_condition,
            message: wanted.log_message,
        });
        let placed = run.session.set_breakpoints(set, breakpoints.collect());
        Ok(json!({ "breakpoints": placed.iter().map(|it| client.breakpoint(it)).collect::<Vec<_>>() }))
    }

    pub fn set_line_breakpoints(&mut self, mut request: SetBreakpoints<Line>) -> Result<Value> {
        let (run, client) = self.launched()?;
        let file = client.file(&request.source, &run.session.program().folder)?;
        if request.breakpoints.is_empty() {
            let plain = |line| Wanted {
                site: Line { line },
                condition: None,
                hit_condition: None,
                log_message: None,
            };
            request.breakpoints = request.lines.into_iter().map(plain).collect();
        }
        self.set(BreakpointSet::Lines(file), request.breakpoints, |it, client| {
            Site::Line(file, client.line(it.line))
        })
    }

    pub fn set_function_breakpoints(&mut self, request: SetBreakpoints<Function>) -> Result<Value> {
        self.set(BreakpointSet::Functions, request.breakpoints, |it, _| Site::Function(it.name))
    }

    pub fn set_instruction_breakpoints(&mut self, request: SetBreakpoints<Instruction>) -> Result<Value> {
        self.set(BreakpointSet::Instructions, request.breakpoints, |it, _| {
            Site::Instruction(format!("({}) + {}", it.instruction_reference, it.offset.unwrap_or_default()))
        })
    }

    pub fn set_data_breakpoints(&mut self, request: SetBreakpoints<Data>) -> Result<Value> {
        self.set(BreakpointSet::Data, request.breakpoints, |it, _| {
            let access = it.access_type.unwrap_or(Access::Write);
            Site::Data {
                expression: it.data_id,
                reads: access != Access::Write,
                writes: access != Access::Read,
            }
        })
    }

    pub fn data_breakpoint_info(&mut self, request: DataInfo) -> Result<Value> {
        let (run, _) = self.launched()?;
        let (frame, expression) = match request.variables_reference.filter(|&handle| handle != 0) {
            Some(handle) => run.entry(handle, &request.name)?,
            None => (frame_index(request.frame_id), request.name),
        };
        Ok(match run.session.watchable(frame, &expression, request.bytes) {
            Ok((id, can_read)) => {
                let accesses = if can_read { &["write", "read", "readWrite"][..] } else { &["write"] };
                json!({ "dataId": id, "description": id.trim_start_matches('$'), "accessTypes": accesses })
            }
            Err(error) => json!({ "dataId": null, "description": error.0 }),
        })
    }

    pub fn set_filters(&mut self, request: Filters) -> Result<Value> {
        let named = |name: &String| Filter::ALL.into_iter().find(|filter| filter.name() == name);
        self.launched()?.0.session.set_filters(request.filters.iter().filter_map(named));
        let verdicts = request.filters.iter().map(|name| json!({ "verified": named(name).is_some() }));
        Ok(json!({ "breakpoints": verdicts.collect::<Vec<_>>() }))
    }
}
