#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    addend_tests::exercise::ir(data);
});
