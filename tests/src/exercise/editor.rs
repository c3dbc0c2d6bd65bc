//! Asks what an editor would about a text, and checks the answers against the rules of the protocol.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use addend_analysis::{Cursor, HintSettings, Snapshot, Symbol, Workspace, apply_edits};

/// A folder that does not exist, so the workspace has nothing but the one file.
const FOLDER: &str = "/addend-has-no-such-folder";
/// The words that make a workspace read the disk. A finding must follow from its input alone.
const READERS: [&str; 4] = ["include", "incbin", "input", "group"];

pub fn ask(name: &str, text: &[u8]) {
    let text = String::from_utf8_lossy(text);
    let lowercase = text.to_lowercase();
    if READERS.iter().any(|word| lowercase.contains(word)) {
        return;
    }
    let mut workspace = Workspace::default();
    workspace.change_folders(&[FOLDER.into()], &[]);
    let file = workspace.file_at(&Path::new(FOLDER).join(name));
    workspace.open(file, None, &text);

    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    // The queries at one place cost more than reading the whole text, so there is only one.
    let place = text.floor_char_boundary(hasher.finish() as usize % (text.len() + 1));

    let snapshot = workspace.snapshot();
    let hints = HintSettings { bytes: true, sizes: true, ..HintSettings::default() };
    let whole = snapshot.document(file).expect("it is open").whole();
    let _ = (snapshot.diagnostics(), snapshot.folds(file), snapshot.links(file));
    let _ = (snapshot.tokens(whole), snapshot.hints(whole, hints), snapshot.memory_map(file));
    snapshot.outline(file).iter().for_each(check_symbol);
    apply_edits(text.as_bytes(), &snapshot.format(file, "\t").unwrap_or_default());
    ask_at(&snapshot, Cursor { file, offset: place as u32 });

    workspace.edit(file, place..place, "a");
    workspace.snapshot().diagnostics();
}

fn ask_at(snapshot: &Snapshot, at: Cursor) {
    let _ = (snapshot.hover(at), snapshot.signature_help(at));
    let _ = (snapshot.definitions(at), snapshot.references(at), snapshot.rename(at, "renamed"));
    let _ = (snapshot.refactorings(at), snapshot.expansion(at));
    let _ = (snapshot.outgoing_calls(at), snapshot.control_flow(at), snapshot.assembly_listing(at));

    let offset = at.offset as usize;
    snapshot.selections(at).into_iter().fold(offset..offset, |inner, outer| {
        assert!(outer.start <= inner.start && inner.end <= outer.end, "{outer:?} does not hold {inner:?}");
        outer
    });
    if let Some(completions) = snapshot.completions(at).filter(|it| !it.items.is_empty()) {
        let document = snapshot.document(at.file).expect("it is open");
        let is_on_one_line = !document.text(completions.replaces.range()).contains(['\n', '\r']);
        assert!(completions.replaces.touches(at.offset) && is_on_one_line, "{:?}", completions.replaces);
    }
}

fn check_symbol(symbol: &Symbol) {
    let (whole, name) = (symbol.span, symbol.name_span);
    assert!(whole.touches(name.start) && whole.touches(name.end), "the name is outside {symbol:?}");
    assert!(!symbol.name.trim().is_empty(), "there is no name for {symbol:?}");
    symbol.children.iter().for_each(check_symbol);
}
