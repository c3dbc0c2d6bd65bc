//! `addend dap` and `addend run --call`, as an editor and a shell drive them.

use std::io::Write;
use std::process::Stdio;

use addend_tests::Project;
use addend_tests::debugger::Debugger;
use serde_json::{Value, json};

const START: &str = "\
.global _start
_start:
    mov x19, #0
1:  add x19, x19, #1
    cmp x19, #100
    b.ne 1b
    mov x0, #7
    bl square
    adr x1, result
    str x0, [x1]
    mov x8, #93
    svc #0
.data
result: .quad 0
table: .byte 1, 2, 3, 4
";
const SQUARE: &str = ".global square\nsquare:\n    mul x0, x0, x0\n    ret\n";

/// Copies its input to its output, and exits with the count of bytes.
const ECHO: &str = "\
.global _start
_start:
    mov x19, #0
1:  mov x0, #0
    adr x1, buffer
    mov x2, #64
    mov x8, #63
    svc #0
    cbz x0, 2f
    add x19, x19, x0
    mov x2, x0
    mov x0, #1
    mov x8, #64
    svc #0
    b 1b
2:  mov x0, x19
    mov x8, #93
    svc #0
.bss
buffer: .space 64
";

fn project() -> Project {
    Project::new(&[("start.s", START), ("square.s", SQUARE)])
}

fn stopped_at(project: &Project, line: u32) -> Debugger {
    let mut debugger = Debugger::launch(project.root(), json!({ "program": "start.s" }));
    debugger.break_at("start.s", json!([{ "line": line }]));
    assert_eq!(debugger.go("configurationDone")["reason"], "breakpoint");
    debugger
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[test]
fn a_session_forwards_and_backwards() {
    let project = project();
    let mut it = Debugger::launch(project.root(), json!({ "program": "start.s" }));
    let set = it
        .break_at("start.s", json!([{ "line": 4, "condition": "x19 == 50" }, { "line": 8 }, { "line": 15 }]));
    assert_eq!([0, 1, 2].map(|index| set[index]["verified"].clone()), [true, true, false]);
    assert_eq!(it.go("configurationDone")["hitBreakpointIds"], json!([set[0]["id"]]));
    let steps = [
        ("stepBack", "start.s:6", "50 (0x32)"),
        ("continue", "start.s:4", "50 (0x32)"),
        ("continue", "start.s:8", "100 (0x64)"),
        ("stepIn", "square.s:3", "100 (0x64)"),
        ("stepOut", "start.s:9", "100 (0x64)"),
        ("reverseContinue", "start.s:8", "100 (0x64)"),
        ("next", "start.s:9", "100 (0x64)"),
    ];
    for (command, place, x19) in steps {
        it.go(command);
        assert_eq!((it.place().as_str(), it.value("x19").as_str()), (place, x19), "after {command}");
    }
    assert_eq!(it.finish("continue"), 49);
    it.event("terminated");
    assert_eq!(it.refusal("next", json!({})), "the program has exited");
    it.ask("disconnect", json!({}));
    assert!(it.connection.exit_status().success());
}

#[test]
fn a_response_comes_before_its_events_and_every_message_is_numbered() {
    let project = project();
    let mut it = stopped_at(&project, 8);
    for (seq, command) in [(101, "next"), (102, "restartFrame"), (103, "restart")] {
        it.connection.backlog.clear();
        it.connection.send(
            &json!({ "seq": seq, "type": "request", "command": command, "arguments": { "frameId": 1 } }),
        );
        let stop = it.connection.wait("a stop", |message| message["event"] == "stopped");
        let before = &it.connection.backlog;
        assert_eq!((&before[0]["request_seq"], &before[0]["success"]), (&json!(seq), &json!(true)));
        assert_eq!(stop["seq"].as_u64(), before[0]["seq"].as_u64().map(|first| first + before.len() as u64));
    }
}

#[test]
fn variables_and_memory_are_read_and_written() {
    let project = project();
    let mut it = stopped_at(&project, 8);
    let scopes = it.ask("scopes", json!({ "frameId": 1 }))["scopes"].take();
    let handle = |scope: &str| named(&scopes, scope)["variablesReference"].clone();
    let set = it
        .ask("setVariable", json!({ "variablesReference": handle("Registers"), "name": "x0", "value": "3" }));
    assert_eq!(set["value"], "3");
    let data = it.ask("variables", json!({ "variablesReference": handle("Data") }))["variables"].take();
    let table = named(&data, "table");
    assert_eq!((&table["value"], &table["indexedVariables"]), (&json!("{1, 2, 3, 4}"), &json!(4)));
    let page = json!({ "variablesReference": table["variablesReference"], "filter": "indexed", "start": 2, "count": 1 });
    assert_eq!(named(&it.ask("variables", page)["variables"], "[2]")["value"], "3");
    it.ask(
        "writeMemory",
        json!({ "memoryReference": table["memoryReference"], "offset": 1, "data": "CQ==" }),
    );
    assert_eq!(
        it.ask("readMemory", json!({ "memoryReference": table["memoryReference"], "count": 4 }))["data"],
        "AQkDBA=="
    );
    assert_eq!(it.ask("readMemory", json!({ "memoryReference": "0x0", "count": 4 }))["unreadableBytes"], 4);
    it.ask("evaluate", json!({ "expression": "x0 = x0 + 1", "context": "repl" }));

    let info =
        it.ask("dataBreakpointInfo", json!({ "variablesReference": handle("Data"), "name": "result" }));
    it.ask("setDataBreakpoints", json!({ "breakpoints": [{ "dataId": info["dataId"] }] }));
    assert_eq!(it.go("continue")["reason"], "data breakpoint");
    assert!(
        it.refusal("variables", json!({ "variablesReference": handle("Data") })).contains("earlier stop")
    );
    assert_eq!(it.ask("dataBreakpointInfo", json!({ "name": "pc" })).get("dataId"), Some(&Value::Null));
    let write = it.ask("addend/lastWrite", json!({ "expression": "x0" }));
    assert_eq!(write["description"], "square.s:3 changed x0 from 4 to 16 (0x10)");
}

#[test]
fn disassembly_instruction_breakpoints_and_goto() {
    let project = project();
    let mut it = stopped_at(&project, 7);
    let pc = it.ask("stackTrace", json!({}))["stackFrames"][0]["instructionPointerReference"].take();
    let request = json!({ "memoryReference": pc, "instructionOffset": -100, "instructionCount": 102 });
    let code = it.ask("disassemble", request)["instructions"].take();
    assert_eq!(
        (&code[100]["address"], &code[100]["instruction"], &code[100]["line"]),
        (&pc, &json!("mov x0, #7"), &json!(7))
    );
    assert!(code[101]["instruction"].as_str().unwrap().ends_with("<square>") && code[102].is_null());
    it.ask(
        "setInstructionBreakpoints",
        json!({ "breakpoints": [{ "instructionReference": pc, "offset": 12 }] }),
    );
    it.go("continue");
    assert_eq!(it.place(), "start.s:10");
    let targets = it.ask("gotoTargets", json!({ "source": it.source("start.s"), "line": 8 }));
    it.ask("goto", json!({ "targetId": targets["targets"][0]["id"] }));
    assert_eq!(it.event("stopped")["reason"], "goto");
    it.go("continue");
    assert_eq!(it.value("x0"), "2401 (0x961)");
}

#[test]
fn a_restart_takes_the_new_text_and_keeps_the_breakpoints() {
    let project = project();
    let mut it = stopped_at(&project, 8);
    let edited = |text: String| json!({ "arguments": { "program": "start.s", "documents": [{ "path": "start.s", "text": text }] } });
    assert!(it.refusal("restart", edited(START.replace("square", "cube"))).contains("start.s:8:8: "));
    it.ask("restart", edited(START.replace("#7", "#5")));
    it.event("stopped");
    assert_eq!((it.place().as_str(), it.finish("continue")), ("start.s:8", 25));
}

#[test]
fn a_mistake_is_an_exception_that_can_be_switched_off() {
    let project =
        Project::new(&[("start.s", START), ("square.s", &SQUARE.replace("ret", "mov x20, #1; ret"))]);
    let mut it = Debugger::launch(project.root(), json!({ "program": "start.s" }));
    assert_eq!(it.go("configurationDone")["reason"], "exception");
    assert!(
        it.ask("exceptionInfo", json!({}))["description"].as_str().unwrap().contains("changed at square.s:4")
    );
    it.ask("setExceptionBreakpoints", json!({ "filters": ["fault"] }));
    assert_eq!(it.finish("restart"), 49);
}

#[test]
fn lines_and_paths_follow_the_clients_conventions() {
    let project = Project::new(&[("a b/start.s", START), ("a b/square.s", SQUARE)]);
    let uri = addend_tests::client::uri(&project.root().join("a b/start.s"));
    let mut it = Debugger::start(
        project.root(),
        json!({ "linesStartAt1": false, "columnsStartAt1": false, "pathFormat": "uri" }),
    );
    it.ask("launch", json!({ "program": uri, "args": null }));
    it.ask("setBreakpoints", json!({ "source": { "path": uri }, "lines": [6] }));
    it.go("configurationDone");
    let frame = it.ask("stackTrace", json!({}))["stackFrames"][0].take();
    assert_eq!(
        (&frame["line"], &frame["column"], &frame["source"]["path"]),
        (&json!(6), &json!(4), &json!(uri))
    );
}

#[test]
fn an_endless_loop_answers_requests_and_pauses() {
    let project = Project::new(&[("start.s", ".global _start\n_start:\n1: nop\n b 1b\n")]);
    let mut it = Debugger::launch(project.root(), json!({ "program": "start.s" }));
    it.ask("configurationDone", json!({}));
    assert_eq!(it.refusal("next", json!({})), "the program is running: pause it first");
    assert_eq!(it.go("pause")["reason"], "pause");
    it.ask("continue", json!({}));
    it.break_at("start.s", json!([{ "line": 4 }]));
    assert_eq!(it.event("stopped")["reason"], "breakpoint");
}

#[test]
fn input_comes_from_the_debug_console() {
    let project = Project::new(&[("echo.s", ECHO)]);
    let mut it = Debugger::launch(project.root(), json!({ "program": "echo.s", "noDebug": true }));
    it.ask("configurationDone", json!({}));
    it.ask("evaluate", json!({ "expression": "héllo", "context": "repl" }));
    assert_eq!(
        it.connection.wait("output", |it| it["body"]["category"] == "stdout")["body"]["output"],
        "héllo\n"
    );
    it.ask("evaluate", json!({ "expression": "^D", "context": "repl" }));
    assert_eq!(it.event("exited")["exitCode"], 7);
}

#[test]
fn input_and_output_can_go_through_a_terminal() {
    let project = Project::new(&[("echo.s", ECHO)]);
    let mut it = Debugger::start(project.root(), json!({ "supportsRunInTerminalRequest": true }));
    it.ask("launch", json!({ "program": "echo.s", "console": "integratedTerminal" }));
    let request = it.connection.wait("a terminal", |it| it["command"] == "runInTerminal")["arguments"].take();
    let words: Vec<_> = request["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let environment =
        request["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    let mut relay = project.command(words[0]);
    let mut relay = relay
        .args(&words[1..])
        .envs(environment)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    relay.stdin.take().unwrap().write_all(b"typed\n").unwrap();
    assert_eq!(it.finish("configurationDone"), 6);
    it.ask("disconnect", json!({}));
    assert_eq!(relay.wait_with_output().unwrap().stdout, b"typed\n");
}

#[test]
fn a_broken_client_gets_errors_and_the_session_goes_on() {
    let project = project();
    let mut it = Debugger::start(project.root(), json!({}));
    assert_eq!(it.refusal("stackTrace", json!({})), "no program has been launched");
    assert!(it.refusal("launch", json!({ "program": 7 })).contains("`program` must be a path"));
    assert!(it.refusal("launch", json!({ "program": "nothing.s" })).contains("nothing.s"));
    assert!(it.refusal("launch", json!({ "program": "start.s", "cwd": "gone" })).contains("does not exist"));
    it.ask("configurationDone", json!([]));
    it.ask("launch", json!({ "program": "start.s", "stopOnEntry": true }));
    assert_eq!(it.event("stopped")["reason"], "entry");
    for body in
        [&b"{"[..], b"", b"[]", b"\xff\xfe", b"{}", br#"{"seq":"x","command":7}"#, br#"{"type":"response"}"#]
    {
        it.connection.send_bytes(body);
    }
    assert!(it.refusal("evaluate", json!({ "expression": "\u{0}" })).contains("cannot be part of"));
    assert!(it.refusal("fly", json!({})).contains("not a request"));

    let commands = "setBreakpoints setFunctionBreakpoints setInstructionBreakpoints setDataBreakpoints dataBreakpointInfo \
        stackTrace scopes variables evaluate setVariable setExpression completions readMemory writeMemory disassemble \
        gotoTargets goto restartFrame exceptionInfo addend/view addend/lastWrite launch";
    let numbers = [
        json!(0),
        json!(1),
        json!(2),
        json!(-1),
        json!(300),
        json!(i64::MIN),
        json!(i64::MAX),
        json!(u64::MAX),
    ];
    let texts = ["", "sp", "table", "0xffffffffffffffff", "u64[sp; 4000000000]", "string[-1]", "AAAA", "é😀"];
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..1500 {
        let mut arguments =
            json!({ "source": it.source("start.s"), "kind": random.choice(["memory", "disassembly"]) });
        for name in "line column frameId startFrame levels variablesReference start count offset bytes targetId instructionOffset instructionCount".split(' ') {
            arguments[name] = numbers[if random.u8(..4) == 0 { random.usize(..numbers.len()) } else { 1 }].clone();
        }
        for name in "name expression text data value memoryReference instructionReference dataId".split(' ') {
            arguments[name] = json!(random.choice(texts));
        }
        arguments["breakpoints"] = json!([arguments.clone()]);
        let command = random.choice(commands.split(' ').collect::<Vec<_>>()).unwrap();
        let response = it.request(command, arguments.clone());
        assert_ne!(response["message"], "addend failed on this request", "{command} {arguments}");
    }
    assert_eq!(it.place(), "start.s:3");
}

#[test]
fn run_calls_one_function() {
    let output = Project::new(&[("square.s", SQUARE)]).addend(&["run", "square.s", "--call", "square(12)"]);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"square returned 144 (0x90)\n"[..]));
}

#[test]
fn run_says_where_and_why_a_program_broke() {
    let project =
        Project::new(&[("start.s", START), ("square.s", &SQUARE.replace("mul x0, x0, x0", "ldr x0, [x0]"))]);
    let output = project.addend(&["run", "start.s"]);
    let text = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(139));
    assert!(
        text.ends_with("from x0, which is 0x7\n  at square.s:3 in square\n  at start.s:8 in _start\n"),
        "{text}"
    );
}

#[test]
#[ignore = "needs clang-22, ld.lld and the AArch64 C library"]
fn a_prebuilt_c_program_is_debugged_by_its_lines_or_else_by_instruction() {
    let text = "#include <setjmp.h>\n#include <stdio.h>\njmp_buf place;\nint calls;\nvoid fail(void) {\n  calls++;\n  longjmp(place, 1);\n}\n\
        int main(void) {\n  if (!setjmp(place))\n    fail();\n  printf(\"%d\\n\", calls);\n  return 3;\n}\n";
    let project = Project::new(&[("main.c", text)]);
    for (output, flag) in [("lines", "-g"), ("stripped", "-s")] {
        project.tool(
            "clang-22",
            &["--target=aarch64-linux-gnu", "-static", "-fuse-ld=lld", flag, "main.c", "-o", output],
        );
    }
    let mut it = Debugger::launch(project.root(), json!({ "program": "lines", "stopOnEntry": true }));
    it.go("configurationDone");
    for (command, line) in [
        ("next", 10),
        ("next", 11),
        ("stepIn", 5),
        ("next", 6),
        ("next", 7),
        ("next", 10),
        ("next", 12),
        ("stepBack", 10),
    ] {
        it.go(command);
        assert_eq!(it.place(), format!("main.c:{line}"), "after {command}");
    }
    assert_eq!((it.value("i32[calls]").as_str(), it.finish("continue")), ("1", 3));

    let mut it = Debugger::launch(project.root(), json!({ "program": "stripped", "stopOnEntry": true }));
    it.go("configurationDone");
    let entry = it.value("pc");
    it.go("next");
    assert_eq!(it.value(&format!("pc - 4 == {}", entry.split(' ').next().unwrap())), "1");
    assert_eq!(it.finish("continue"), 3);
}

#[test]
#[ignore = "needs clang-22 and the C libraries for Arm"]
fn compiled_assembly_on_glibc_trips_no_check() {
    let text = r#"
        #include <setjmp.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <ucontext.h>
        jmp_buf place;
        ucontext_t ours, theirs;
        char stack[1 << 16];
        int turns, numbers[] = {5, 3, 9, 1};
        int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
        __attribute__((noinline)) void fail(int depth) { if (depth) fail(depth - 1); longjmp(place, 1); }
        __attribute__((noinline)) int yield(ucontext_t *from, ucontext_t *to) { swapcontext(from, to); return turns; }
        void worker(void) { for (;;) turns = yield(&theirs, &ours) + 1; }
        int main(int count, char **words) {
            if (!setjmp(place)) fail(3);
            getcontext(&theirs);
            theirs.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            makecontext(&theirs, worker, 0);
            while (yield(&ours, &theirs) < 3) {}
            qsort(numbers, 4, sizeof(int), compare);
            char text[count + 32];
            int parsed;
            snprintf(text, sizeof text, "%lld", 100000000000ll / numbers[2] / 1000000000);
            return sscanf(text, "%d", &parsed) == 1 ? parsed + turns : 0;
        }"#;
    let project = Project::new(&[("source.c", text)]);
    for target in ["aarch64-linux-gnu", "armv7a-linux-gnueabihf", "thumbv7a-linux-gnueabihf"] {
        for level in ["-O0", "-O2"] {
            let target = format!("--target={target}");
            project.tool("clang-22", &[&target, level, "-S", "source.c", "-o", "main.s"]);
            let mut it = Debugger::launch(project.root(), json!({ "program": "main.s", "flags": [target] }));
            assert_eq!(it.finish("configurationDone"), 23, "{target} {level}");
        }
    }
}
