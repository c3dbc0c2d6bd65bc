use addend_syntax::Grammar;
use expect_test::{Expect, expect};
use tree_sitter::{Node, Query};

/// Statements as `kind<text>`, with blocks indented.
fn outline(node: Node, text: &str, depth: usize, lines: &mut String) {
    for child in node.named_children(&mut node.walk()) {
        lines.push_str(&format!("{}{}", "  ".repeat(depth), child.kind()));
        let blocks =
            ["macro_definition", "repeat_block", "conditional", "preprocessor_conditional", "branch"];
        if blocks.contains(&child.kind()) {
            lines.push('\n');
            outline(child, text, depth + 1, lines);
        } else {
            lines.push_str(&format!("<{}>\n", &text[child.byte_range()]));
        }
    }
}

fn check(text: &str, expected: Expect) {
    let tree = Grammar::assembly().parse(text.as_bytes());
    assert!(!tree.root_node().has_error(), "{}", tree.root_node().to_sexp());
    let mut lines = String::new();
    outline(tree.root_node(), text, 0, &mut lines);
    expected.assert_eq(&lines);
}

#[test]
fn the_first_word_decides_the_statement() {
    let text = "a: 1: b.eq 1b\nL(x): .word 1\n\\name\\()_end:\n\"a b\":\nn = 4\nt .req x0\nENTRY(f)\nb :lo12:x\n.Lx :";
    check(
        text,
        expect![[r#"
        label<a:>
        label<1:>
        instruction<b.eq 1b>
        label<L(x):>
        directive<.word 1>
        label<\name\()_end:>
        label<"a b":>
        assignment<n = 4>
        assignment<t .req x0>
        instruction<ENTRY(f)>
        instruction<b :lo12:x>
        label<.Lx :>
    "#]],
    );
}

#[test]
fn comments_of_every_dialect() {
    let text = "# If zero\n; Apple's\n.type f, @function // a\nadrp x0, s@PAGE ; the page\nmov r0, r1 @don't\n\
                nop; nop ; add x0, x0, 1 /* c */\nmov x0, /* d */ 1\r\n";
    check(
        text,
        expect![[r#"
        comment<# If zero>
        comment<; Apple's>
        directive<.type f, @function>
        comment<// a>
        instruction<adrp x0, s@PAGE>
        comment<; the page>
        instruction<mov r0, r1>
        comment<@don't>
        instruction<nop>
        separator<;>
        instruction<nop>
        separator<;>
        instruction<add x0, x0, 1>
        comment</* c */>
        instruction<mov x0, /* d */ 1>
    "#]],
    );
}

#[test]
fn blocks_nest_and_close_themselves() {
    let text = "#if A\n.macro m a\n.IF \\a\nnop\n.else\n.rept 2\n.endif\n#else\n#define X a; \\\n b\n#endif\n.endm\n.irp r, 1";
    check(
        text,
        expect![[r#"
        preprocessor_conditional
          branch
            preprocessor_directive<#if A>
            macro_definition
              directive<.macro m a>
              conditional
                branch
                  directive<.IF \a>
                  instruction<nop>
                branch
                  directive<.else>
                  repeat_block
                    directive<.rept 2>
                directive<.endif>
          branch
            preprocessor_directive<#else>
            preprocessor_directive<#define X a; \
         b>
          preprocessor_directive<#endif>
        directive<.endm>
        repeat_block
          directive<.irp r, 1>
    "#]],
    );
}

#[test]
fn operands_split_at_outer_commas() {
    let tree = Grammar::assembly().parse(b"ldr x0, [x1, #:lo12:\\s]!, 1f, 'a");
    expect!["(source_file (instruction name: (mnemonic) operands: (operands (operand (identifier)) (operand (group (identifier) (operator) (modifier) (parameter)) (operator)) (operand (local_reference)) (operand (character)))))"].assert_eq(&tree.root_node().to_sexp());
}

#[test]
fn no_text_makes_an_error_node() {
    let parts: Vec<&[u8]> =
        b".macro~.endm~.if~.else~.endif~.rept~.endr~#if~#else~#endif~#define~\n~\n~\n~\r\n~ ~ ~a~1~:~;~\
        @~#~\"~'~\\~\\\n~/*~*/~//~(~)~[~]~,~=~.req~\xff~\0~\xc3\xa9~\xef\xbb\xbf~\xc2\xa0~\x0c"
            .split(|&byte| byte == b'~')
            .collect();
    let (mut random, mut parser) = (fastrand::Rng::with_seed(1), Grammar::assembly().parser());
    for _ in 0..20_000 {
        let text: Vec<u8> =
            (0..random.usize(1..10)).flat_map(|_| parts[random.usize(..parts.len())]).copied().collect();
        let tree = parser.parse(&text, None).unwrap();
        assert!(!tree.root_node().has_error(), "{}: {}", text.escape_ascii(), tree.root_node().to_sexp());
    }
}

#[test]
fn queries_fit_the_grammar() {
    for source in [
        include_str!("../../grammars/asm/queries/highlights.scm"),
        include_str!("../../grammars/asm/queries/folds.scm"),
    ] {
        assert!(Query::new(&Grammar::assembly().language(), source).unwrap().pattern_count() > 0);
    }
}
