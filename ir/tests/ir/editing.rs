//! Random edits: the result after one equals a fresh one, and nothing panics on the text that they leave.

use std::sync::Arc;

use addend_ir::{Purpose, analyze, refactor};
use fastrand::Rng;

use crate::support::{TOUR, file, opt_refusal};

const SCRAPS: [&str; 16] =
    ["", "{", "}", "\"", "\n", ";", "%3", "@text", "i64", "label", ",", "(", "7:", "!0", "\n}\n", "define "];

fn slip(rng: &mut Rng, text: &str) -> String {
    let start = rng.usize(..text.len());
    let end = (start + rng.usize(..12)).min(text.len());
    [&text[..start], SCRAPS[rng.usize(..SCRAPS.len())], &text[end..]].concat()
}

#[test]
fn an_update_equals_a_fresh_analysis() {
    for seed in 0..150 {
        let (mut rng, mut text) = (Rng::with_seed(seed), TOUR.to_owned());
        let mut analysis = analyze(file(&text));
        for _ in 0..4 {
            text = slip(&mut rng, &text);
            analysis = analysis.update(file(&text));
            assert!(analysis == analyze(file(&text)), "seed {seed}:\n{text}");
            let module = &analysis.modules[0];
            module.object(&Default::default(), Purpose::Check);
            for fix in refactor::available(module, rng.u32(..text.len() as u32)) {
                assert!(fix.edits.is_sorted_by(|a, b| a.span.end <= b.span.start), "seed {seed}: {fix:?}");
            }
        }
    }
}

#[test]
fn an_edit_in_one_function_keeps_the_others() {
    let before = analyze(file(TOUR));
    let after = before.update(file(&TOUR.replace("add nsw i32 %0, %1", "add i32 %0, 12345")));
    let (old, new) = (&before.modules[0], &after.modules[0]);
    assert!(Arc::ptr_eq(&old.top, &new.top) && Arc::ptr_eq(&old.bodies[1].0, &new.bodies[1].0));
    assert!(!Arc::ptr_eq(&old.bodies[0].0, &new.bodies[0].0));
}

#[test]
#[ignore = "needs opt-22"]
fn opt_accepts_the_same_modules_after_a_word_is_swapped() {
    let words: Vec<_> = addend_ir::lexer::tokens(TOUR.as_bytes(), 0).collect();
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let old = words[rng.usize(8..words.len())];
        let new = rng.choice(words.iter().filter(|word| word.kind == old.kind).collect::<Vec<_>>()).unwrap();
        let text = [&TOUR[..old.start as usize], &TOUR[new.range()], &TOUR[old.end as usize..]].concat();
        let (ours, theirs) =
            (analyze(file(&text)).diagnostics.into_iter().find(|it| it.is_error()), opt_refusal(&text));
        assert_eq!(ours.is_some(), theirs.is_some(), "seed {seed}: {ours:?} {theirs:?}");
    }
}
