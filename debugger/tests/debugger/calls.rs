//! Debugging one function, with arguments and buffers from the user.

use addend_debugger::{Event, Filter, Motion, Session, Settings};

use crate::fixture::*;

const KERNELS: &str = "
.global scale, mix, tenth
scale: // (out, in, count, factor)
    ldr w4, [x1], #4
    mul w4, w4, w3
    str w4, [x0], #4
    subs x2, x2, #1
    b.ne scale
    mov x0, #0
    ret
mix: // (double, int, float)
    scvtf d2, x0
    fcvt d1, s1
    fmadd d0, d0, d2, d1
    ret
tenth:
    ldr x0, [sp, #8]
    ret
";

fn calling(target: &str, text: &str, call: &str) -> Debuggee {
    Files::new(target, text).debug(&Settings { call: Some(call.into()), ..Settings::default() })
}

fn results(target: &str, text: &str, call: &str) -> String {
    let mut it = calling(target, text, call);
    assert!(matches!(it.go(Motion::Start), Event::Finished(_)));
    it.output().to_owned()
}

#[test]
fn stops_at_the_return_and_shows_the_buffers() {
    let mut it = calling(A64, KERNELS, "scale(out = i32{0; 3}, i32{1, -2, 3}, 3, 10)");
    assert_eq!(it.go(Motion::Start), Event::Finished("scale returned 0".into()));
    assert_eq!(it.output(), "scale returned 0\nout = {10, -20, 30}\narg1 = {1, -2, 3}\n");
    assert_eq!((it.here(), it.frames()), ("ret".into(), vec!["scale".into()]));
    assert_eq!(
        it.session.go_to_last_write(0, "[out + 4]").unwrap(),
        "main.s:5 changed [out + 4] from 0 to -20 (0xffffffec)"
    );
    assert_eq!((it.go(Motion::Reverse), it.number("x3")), (Event::StartOfHistory, 10));
    it.go(Motion::Continue);
    assert_eq!(it.go(Motion::Continue), Event::Exited(0));
}

#[test]
fn arguments_follow_the_procedure_call_standard() {
    assert!(results(A64, KERNELS, "mix(1.5, 4, 0.25f)").contains("d0 = 6.25"));
    assert_eq!(results(A64, KERNELS, "tenth(1, 2, 3, 4, 5, 6, 7, 8, 9, 7)"), "tenth returned 7\n");
    let thumb = ".syntax unified\n.thumb\nfifth: ldr r0, [sp]\n adds r0, r0, r3\n bx lr\n";
    for target in [ARM, CORTEX_M] {
        assert_eq!(results(target, thumb, "fifth(1, 2, 3, 4, 5)"), "fifth returned 9\n");
        assert_eq!(results(target, thumb, "fifth(1, i64(0x200000000), 5)"), "fifth returned 7\n");
    }
}

#[test]
fn the_float_abi_flag_overrides_the_triple() {
    let text = ".syntax unified\n.thumb\ntwice: vadd.f32 s0, s0, s0\n bx lr\nbits: bx lr\n";
    let result = |target, flag: &str, call: &str| {
        let mut files = Files::new(target, text);
        files.launch.flags.push(flag.to_owned());
        let mut it = files.debug(&Settings { call: Some(call.into()), ..Settings::default() });
        it.go(Motion::Start);
        it.output().to_owned()
    };
    assert!(result("armv7a-linux-gnueabi", "-mfloat-abi=hard", "twice(1.5f)").contains("s0 = 3.0"));
    assert!(result(ARM, "-mfloat-abi=softfp", "bits(1.5f)").contains("returned 0x3fc00000"));
}

#[test]
fn running_past_a_buffer_is_explained() {
    let mut it = calling(A64, KERNELS, "scale(out = i32{0; 4}, i32{1; 8}, 8, 2)");
    let Event::Explained(explanation) = it.go(Motion::Start) else { panic!("it did not stop") };
    assert_eq!(explanation.filter, Filter::Fault);
    assert_eq!(explanation.details[0], "that is past the end of `out`, which has 16 bytes");
}

#[test]
fn a_bad_call_is_refused() {
    let refusal = |call: &str| {
        let mut files = Files::new(A64, KERNELS);
        files.launch.needs_no_entry = true;
        let settings = Settings { call: Some(call.into()), ..Settings::default() };
        Session::new(files.launch.load().unwrap().0, &settings).err().unwrap().0
    };
    assert!(refusal("scal(1)").ends_with("did you mean `scale`?"));
    assert!(refusal("scale(u8{256})").ends_with("256 does not fit in 8 bits"));
    assert!(refusal("scale(u64{0; 4000000000})").ends_with("a buffer may have at most 256 MiB"));
    assert!(refusal("scale(1 2)").ends_with("expected `,` or `)`, and found `2`"));
}

#[test]
fn an_ir_function_is_called_by_its_types() {
    let text = "//- kernels.ll
define double @half(double %n, i8 %scale, ptr %out) {
  %half = fmul double %n, 0.5
  store i8 %scale, ptr %out
  ret double %half
}
define internal i32 @same(i32 %n) {
  ret i32 %n
}
define i64 @wide(i32 %unused, i64 %n) {
  ret i64 %n
}
";
    for target in [A64, ARM] {
        assert_eq!(
            results(target, text, "half(5, -2, i8{0})"),
            "half returned 2.5 (0x4004000000000000)\narg2 = -2\n"
        );
        assert_eq!(results(target, text, "same(-5)"), "same returned -5 (0xfffffffb)\n");
        assert_eq!(results(target, text, "wide(0, -5)"), "wide returned -5 (0xfffffffffffffffb)\n");
    }
}

#[test]
fn a_negative_int_is_shown_as_one() {
    let text = "less: sub w0, w0, #9\n ret\n";
    assert_eq!(
        results(A64, text, "less(1)"),
        "less returned 0xfffffff8 (4294967288)\nw0 = -8 (0xfffffff8)\n"
    );
}

#[test]
fn firmware_has_its_data_in_place() {
    let text = ".syntax unified\n.global main\n.thumb_func\nmain: ldr r0, =speed\n ldr r0, [r0]\n bx lr\n.data\nspeed: .word 9\n";
    assert_eq!(results(CORTEX_M, &format!("{text}{BOARD}"), "main"), "main returned 9\n");
}
