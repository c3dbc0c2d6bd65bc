//! Arm's and AArch64's own intrinsics, against the machine code that `llc` makes of them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use addend_emulator::{Config, Fault, Stop};
use fastrand::Rng;

use super::{A64, ARM, Source, output, with_show};
use crate::random::{lanes, setting};
use crate::support::{Printed, load, succeed};

const HEADERS: &str =
    "#include <arm_neon.h>\n#include <arm_acle.h>\n#ifdef __aarch64__\n#include <arm_fp16.h>\n#endif\n";
/// Parts of the names of functions that need other extensions, or whose results are not fixed.
const LEFT_OUT: &str =
    "mf8 fpm luti vamax vamin vscale ldap1 stl1 64b gcs rndr chkfeat vcreate __sev __wf __yield";
const ROUNDS: usize = 6;

/// A use of a function in a preprocessed header, or of a macro that stands for one builtin.
fn use_of(line: &str) -> Option<String> {
    if line.starts_with("static __inline__") && line.ends_with('{') {
        let name = line.rsplit_once('(')?.0.rsplit([' ', '*']).next()?;
        return Some(format!("void *use_{name} = {name};"));
    }
    let (name, rest) =
        line.strip_prefix("#define v").filter(|_| line.contains("__builtin_neon"))?.split_once('(')?;
    let argument = |parameter: &str| match rest.split_once(&format!(" = {parameter};")) {
        Some((before, _)) => format!("*({}*)p", before.rsplit(' ').nth(1).unwrap()),
        None if parameter == "__p0" => "p".to_owned(),
        None => u8::from(name.contains("_n_") || !name.ends_with("64") && !name.contains("cmla")).to_string(),
    };
    let arguments: Vec<_> = rest.split_once(')')?.0.split(',').map(str::trim).map(argument).collect();
    Some(format!("void use_v{name}(void *p) {{ v{name}({}); }}", arguments.join(", ")))
}

/// Splits a list at the commas that are not inside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = list.split(move |letter| {
        depth += i32::from("(<".contains(letter)) - i32::from(")>".contains(letter));
        letter == ',' && depth == 0
    });
    parts.map(str::trim)
}

/// Repeats a call with its variables loaded from `%in`, and its memory and its result at `%out`.
fn wrap(number: usize, call: &str) -> String {
    let (head, list) = call.rsplit_once(')').unwrap().0.split_once('(').unwrap();
    let mut text = format!("define void @f{number}(ptr %in, ptr %out) #0 {{\n");
    let mut arguments = Vec::new();
    for (index, argument) in items(list).enumerate() {
        arguments.push(match argument.split_once(" %") {
            Some(_) if argument.starts_with("ptr") => "ptr %out".to_owned(),
            Some((ty, _)) => {
                writeln!(text, "%p{index} = getelementptr i128, ptr %in, i32 {index}").unwrap();
                writeln!(text, "%a{index} = load {ty}, ptr %p{index}").unwrap();
                format!("{ty} %a{index}")
            }
            None => argument.to_owned(),
        });
    }
    let call = format!("call {head}({})", arguments.join(", "));
    match head.split_once(" @").unwrap().0 {
        "void" => text + &call + "\nret void }\n",
        ty => text + &format!("%r = {call}\nstore {ty} %r, ptr %out\nret void }}\n"),
    }
}

/// A module that prints a line for each call and round.
fn driver(calls: &BTreeMap<&str, &str>, features: &str) -> String {
    let mut rng = Rng::with_seed(setting("SEED", 1));
    let widths = (0..ROUNDS * 16).map(|index| 16 << (index / 16 % 3));
    let words: Vec<_> = widths.map(|bits| format!("i64 {}", lanes(&mut rng, bits) as i64)).collect();
    let mut text = format!(
        "@in = global [{} x i64] [{}], align 16
        @out = global [8 x i64] zeroinitializer, align 16
        @format = constant [7 x i8] c\"%llx%c\\00\"
        attributes #0 = {{ {features} }}
        declare i32 @printf(ptr, ...)
        define void @try(ptr %function, ptr %in) #0 {{
          %old = load [8 x i64], ptr %in
          store [8 x i64] %old, ptr @out
          call void %function(ptr %in, ptr @out)\n",
        words.len(),
        words.join(", ")
    );
    for (word, after) in (0..8).zip(b"       \n") {
        writeln!(text, "%w{word} = load i64, ptr getelementptr (i64, ptr @out, i32 {word})").unwrap();
        writeln!(text, "call i32 (ptr, ...) @printf(ptr @format, i64 %w{word}, i32 {after})").unwrap();
    }
    text += "ret void }\n";
    text.extend(calls.values().enumerate().map(|(number, call)| wrap(number, call)));
    text += "define i32 @main() #0 {\n";
    for (number, round) in (0..calls.len()).flat_map(|number| (0..ROUNDS).map(move |round| (number, round))) {
        writeln!(
            text,
            "call void @try(ptr @f{number}, ptr getelementptr ([16 x i64], ptr @in, i32 {round}))"
        )
        .unwrap();
    }
    text + "ret i32 0 }"
}

fn compare(triple: &str, options: &[&str], left_out: &str) {
    let folder = tempfile::tempdir().unwrap();
    let tool = |name: &str, file: &str, text: &str, options: &[&str]| {
        let path = folder.path().join(Path::new(file));
        std::fs::write(&path, text).unwrap();
        succeed(Command::new(name).args(options).args(["-o", "-"]).arg(path))
    };
    let clang = |text: &str, more: &[&str]| {
        let options = [&["-ffreestanding", "-w", "-target", triple], options, more].concat();
        String::from_utf8(tool("clang-22", "uses.c", text, &options)).unwrap()
    };
    let is_wanted =
        |text: &String| !LEFT_OUT.split(' ').chain(left_out.split(' ')).any(|part| text.contains(part));
    let header = clang(HEADERS, &["-E", "-dD", "-P"]).replace("))\n", ")) ");
    let uses: String = header.lines().filter_map(use_of).filter(is_wanted).map(|text| text + "\n").collect();
    let module = clang(&format!("{HEADERS}{uses}"), &["-S", "-emit-llvm"]);

    let calls = module.lines().filter_map(|line| line.split_once(" call ")).map(|(_, call)| call);
    let calls: BTreeMap<&str, &str> = calls
        .filter(|call| call.contains("@llvm.aarch64.") || call.contains("@llvm.arm."))
        .filter(|call| !call.contains("poison"))
        .map(|call| (call.split_once('(').unwrap().0, call))
        .filter(|(name, _)| !name.ends_with("hint"))
        .collect();
    assert!(calls.len() > 700, "{}", calls.len());
    let features =
        module.split('"').filter(|text| text.starts_with('+')).max_by_key(|text| text.len()).unwrap();
    let text = driver(&calls, &format!("nounwind \"target-features\"=\"{features}\""));
    let object = tool("llc-22", "calls.ll", &text, &["-filetype=obj", "-mtriple", triple]);

    let [found, expected] = [Source::Ir(&text), Source::Object(&object)].map(|source| {
        let printed = Printed::default();
        let stop =
            load(triple, &[source], Config { console: Box::new(printed.clone()), ..Config::default() })
                .run(u64::MAX);
        assert_eq!(stop, Stop::Exited(0));
        printed.text()
    });
    let names = calls.keys().flat_map(|name| [name; ROUNDS]);
    let lines = names.zip(found.lines().zip(expected.lines()));
    let differences: BTreeMap<_, _> = lines.filter(|(_, (found, expected))| found != expected).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn aarch64_s_headers_work_as_compiled() {
    compare(A64, &["-march=armv8.6-a+crypto+sha3+sm4+fp16+fp16fml"], "__arm_");
}

#[test]
#[ignore = "needs clang-22 and llc-22"]
fn arm_s_headers_work_as_compiled() {
    // The header declares these for 32-bit Arm, and LLVM cannot compile them.
    compare(
        ARM[0],
        &["-march=armv8.6-a+crypto+fp16+fp16fml", "-mfpu=crypto-neon-fp-armv8"],
        "vcmla q_dup_s64 q_dup_u64 q_dup_p64",
    );
}

#[test]
fn exclusives_and_system_registers_reach_the_machine() {
    let text = r#"@cell = global i16 7
        define i32 @main() {
          %old = call i64 @llvm.aarch64.ldxr.p0(ptr elementtype(i16) @cell)
          %new = add i64 %old, 1
          %first = call i32 @llvm.aarch64.stxr.p0(i64 %new, ptr elementtype(i16) @cell)
          %second = call i32 @llvm.aarch64.stxr.p0(i64 0, ptr elementtype(i16) @cell)
          %cell = load i16, ptr @cell
          %wide = zext i16 %cell to i32
          %rate = call i64 @llvm.read_volatile_register.i64(metadata !0)
          %narrow = trunc i64 %rate to i32
          call void @show(i32 %first)
          call void @show(i32 %second)
          call void @show(i32 %wide)
          call void @show(i32 %narrow)
          ret i32 0
        }
        !0 = !{!"cntfrq_el0"}"#;
    assert_eq!(output(A64, &[Source::Ir(&with_show(text))]), "0 1 8 1000000000 ");
}

#[test]
fn what_cmsis_calls_works_on_arm_and_on_a_cortex_m() {
    let text = |more: &str| {
        with_show(&format!(
            r#"@cell = global i8 7
            define i32 @main() {{
              %old = call i32 @llvm.arm.ldrex.p0(ptr elementtype(i8) @cell)
              %status = call i32 @llvm.arm.strex.p0(i32 300, ptr elementtype(i8) @cell)
              %new = call i32 @llvm.arm.ldrex.p0(ptr elementtype(i8) @cell)
              %clipped = call i32 @llvm.arm.ssat(i32 -300, i32 8)
              call void @llvm.arm.hint(i32 1)
              call void @llvm.arm.set.fpscr(i32 u0xc00000)
              %mode = call i32 @llvm.get.rounding()
              {more}
              call void @show(i32 %old)
              call void @show(i32 %status)
              call void @show(i32 %new)
              call void @show(i32 %clipped)
              call void @show(i32 %mode)
              ret i32 0
            }}
            !0 = !{{!"basepri"}}"#
        ))
    };
    assert_eq!(output(ARM[1], &[Source::Ir(&text(""))]), "7 0 44 -128 0 ");
    let masked = "call void @llvm.write_register.i32(metadata !0, i32 64)
        %mask = call i32 @llvm.read_volatile_register.i32(metadata !0)
        call void @show(i32 %mask)";
    assert_eq!(output("thumbv7em-none-eabihf", &[Source::Ir(&text(masked))]), "64 7 0 44 -128 0 ");
}

#[test]
fn an_intrinsic_with_types_that_no_instruction_has_is_named() {
    let types =
        ["i1", "i256", "<3 x i7>", "<64 x i32>", "{}", "{ <2 x i128>, i8 }", "[2 x <4 x i8>]", "fp128"];
    // The verifier knows the types of AArch64's loads and stores, so only those of 32-bit Arm get this far.
    for name in [
        "aarch64.neon.sqadd",
        "aarch64.neon.rshrn",
        "arm.neon.vld2",
        "arm.neon.vst2lane",
        "arm.neon.vld2lane",
    ] {
        let triple = if name.starts_with("arm") { super::ARM[0] } else { A64 };
        for (result, argument) in types.iter().flat_map(|result| types.map(|argument| (result, argument))) {
            let text = format!(
                "define i32 @main() {{
                  %r = call {result} @llvm.{name}({argument} zeroinitializer, i64 9, ptr @main)
                  ret i32 0
                }}"
            );
            match load(triple, &[Source::Ir(&text)], Config::default()).run(100) {
                Stop::Fault(Fault::Unsupported(what)) => {
                    assert!(what.contains(name) || what.contains("lane"), "{what}")
                }
                stop => assert!(name.contains('2') && matches!(stop, Stop::Exited(0)), "{text}: {stop:?}"),
            }
        }
    }
}
