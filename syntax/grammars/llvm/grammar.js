// The shape of LLVM IR: lines, bracketed groups and tokens. It knows no opcode or attribute, so it reads any
// version of the language, and half-typed text too. What the text means is the `ir` crate's business.

const NAME = /[-a-zA-Z$._0-9]+/;
const QUOTED = /"[^"]*"/;
const sigil = (mark) => token(seq(mark, choice(NAME, QUOTED)));

module.exports = grammar({
  name: "addend_llvm",
  extras: ($) => [/[ \t\f\uFEFF]/, $.comment],
  word: ($) => $.word,

  rules: {
    module: ($) => seq(repeat(seq(optional($._item), $._newline)), optional($._item)),
    _item: ($) => choice($.function, $.definition),
    _newline: () => /\r\n?|\n/,

    // A brace before the name opens a struct type, and the first one after the parameters opens the body.
    function: ($) =>
      seq(
        "define",
        repeat(choice($._plain, $._bracketed, $.braces)),
        field("name", $.global),
        repeat(choice($._atom, $._bracketed, $._newline)),
        field("body", $.body),
      ),
    body: ($) => seq("{", repeat($._line), repeat($.block), "}"),
    block: ($) => prec.right(seq($.label, repeat($._line))),
    _line: ($) => choice($.instruction, $._newline),
    instruction: ($) => prec.right(seq(choice($._atom, $._group), repeat(choice($._atom, $._group)))),
    definition: ($) => repeat1(choice($._atom, $._group)),

    _group: ($) => choice($._bracketed, $.braces),
    _bracketed: ($) => choice($.parentheses, $.brackets, $.angles),
    parentheses: ($) => seq("(", repeat($._inner), ")"),
    brackets: ($) => seq("[", repeat($._inner), "]"),
    angles: ($) => seq("<", repeat($._inner), ">"),
    braces: ($) => seq("{", repeat($._inner), "}"),
    _inner: ($) => choice($._atom, $._group, alias($.label, $.field), $._newline),

    _atom: ($) => choice($._plain, $.global),
    _plain: ($) =>
      choice(
        $.word, $.type, $.local, $.comdat, $.metadata, $.group, $.summary, $.number, $.string,
        ",", "=", "*", "|", "!", ":", "...",
      ),

    word: () => /[a-zA-Z_][a-zA-Z0-9_]*/,
    type: () => /i[0-9]+/,
    label: () => token(seq(choice(NAME, QUOTED), ":")),
    local: () => sigil("%"),
    global: () => sigil("@"),
    comdat: () => sigil("$"),
    metadata: () => /![-a-zA-Z$._0-9\\]+/,
    group: () => /#[a-z_0-9]+/,
    summary: () => /\^[0-9]+/,
    number: () => /[-+]?[0-9]+(\.[0-9]*([eE][-+]?[0-9]+)?)?|0x[KLMHR]?[0-9a-fA-F]+/,
    string: () => QUOTED,
    comment: () => token(choice(/;[^\r\n]*/, /\/\*([^*]|\*+[^*/])*\*+\//)),
  },
});
