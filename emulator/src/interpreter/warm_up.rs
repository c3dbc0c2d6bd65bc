//! Has the decoder's tables ready by the time that a program needs them.

use addend_isa::lift::{Context, Processor};
use addend_linker_core::Image;

/// Less code than this has ended before a thread has started.
const SMALLEST: usize = 64 << 10;
/// About this many places reach the rows that a program mostly uses.
const SAMPLES: usize = 2000;

/// A table's rows are compiled on first use. So this decodes places all over the code, on another thread.
pub(crate) fn warm_up(processor: Processor, image: &Image) {
    let context = Context(image.entry as u32 & Context::THUMB);
    let code = image.segments.iter().filter(|it| it.execute).map(|it| &it.data).max_by_key(|data| data.len());
    let Some(code) = code.filter(|code| code.len() >= SMALLEST).cloned() else { return };
    let decode = move || {
        let (isa, request) = (processor.mode(context).isa(), context.request(0));
        let places = (0..code.len()).step_by((code.len() / SAMPLES).next_multiple_of(4));
        places.for_each(|place| _ = isa.decode(&code[place..], &request));
    };
    // Without the thread, the machine compiles them itself.
    let _ = std::thread::Builder::new().name("decoder".to_owned()).spawn(decode);
}
