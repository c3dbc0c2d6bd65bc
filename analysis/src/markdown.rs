//! Writes Markdown in which the user's text can never become a link, an image or markup.

/// `text` as it is, in running prose.
pub fn text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if "\\`*_{}[]<>()#+-!|~&:=@$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// `text` as code within a line.
pub fn code(text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    let fence = fence(&text, 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// `text` as a block of code.
pub fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// The parts that are not empty, each as a paragraph.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What this module wrote, without the fences and the escapes, for an editor that shows text as it is.
pub fn plain(markdown: &str) -> String {
    let (mut plain, mut rest) = (String::new(), markdown);
    while let Some(at) = rest.find(['\\', '`']) {
        plain += &rest[..at];
        rest = &rest[at..];
        if let Some(escaped) = rest.strip_prefix('\\') {
            let (character, after) = escaped.split_at(escaped.ceil_char_boundary(1));
            (plain, rest) = (plain + character, after);
            continue;
        }
        let (fence, inside) = rest.split_at(rest.len() - rest.trim_start_matches('`').len());
        let (code, after) = inside.split_once(fence).unwrap_or((inside, ""));
        plain += &code.split_once('\n').map_or(format!("`{code}`"), |(_, block)| block.trim_end().to_owned());
        rest = after;
    }
    plain + rest
}

/// More backticks than any run of them in `text`.
fn fence(text: &str, at_least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
