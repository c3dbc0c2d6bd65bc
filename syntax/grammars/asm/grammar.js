// The shape of GNU-style assembly: statements, blocks and tokens. It knows no mnemonic and no register.
//
// Every text has a tree with no error node. `src/scanner.c` tells what a statement is from its first
// word, finds where it ends, and closes the blocks that the text leaves open.

/** A line that starts with `word`, as the scanner found it. */
const directive = ($, word) => seq(field('name', alias(word, $.directive_name)), operands($), $._statement_end);
const preprocessor = ($, word) => seq(field('name', alias(word, $.preprocessor_name)), operands($), $._line_end);
const operands = ($) => optional(field('operands', $.operands));

const opening = (line, node, $) => seq(field('header', alias(line, node)), repeat($._item));
const closing = (line, node, $) => choice(field('footer', alias(line, node)), $._unclosed);

export default grammar({
  name: 'addend_asm',

  // In the order of `enum Token` in the scanner.
  externals: ($) => [
    $.comment,
    $.string,
    $.label_name,
    $.symbol_name,
    $.mnemonic,
    $.directive_name,
    $.preprocessor_name,
    $._macro_word,
    $._repeat_word,
    $._if_word,
    $._else_word,
    $._end_word,
    $._preprocessor_if_word,
    $._preprocessor_else_word,
    $._preprocessor_end_word,
    $._unclosed,
    $._statement_end,
    $._line_end,
    $.separator,
    $.stray,
  ],

  extras: ($) => [/\s/, $.comment, $.continuation],

  rules: {
    source_file: ($) => repeat($._item),

    _item: ($) =>
      choice(
        $.label,
        $.instruction,
        $.directive,
        $.assignment,
        $.preprocessor_directive,
        $.macro_definition,
        $.repeat_block,
        $.conditional,
        $.preprocessor_conditional,
        $.unknown_statement,
        $.separator,
      ),

    label: ($) => seq(field('name', $.label_name), ':'),
    // A call of a macro looks just the same.
    instruction: ($) => seq(field('name', $.mnemonic), operands($), $._statement_end),
    directive: ($) => directive($, $.directive_name),
    assignment: ($) =>
      seq(
        field('name', $.symbol_name),
        choice('=', '==', alias(/\.[a-zA-Z]+/, $.directive_name)),
        operands($),
        $._statement_end,
      ),
    preprocessor_directive: ($) => preprocessor($, $.preprocessor_name),
    unknown_statement: ($) => seq($.operands, $._statement_end),

    macro_definition: ($) => seq(opening($._macro, $.directive, $), closing($._end, $.directive, $)),
    repeat_block: ($) => seq(opening($._repeat, $.directive, $), closing($._end, $.directive, $)),
    conditional: ($) =>
      seq(
        alias($._if_branch, $.branch),
        repeat(alias($._else_branch, $.branch)),
        closing($._end, $.directive, $),
      ),
    preprocessor_conditional: ($) =>
      seq(
        alias($._preprocessor_if_branch, $.branch),
        repeat(alias($._preprocessor_else_branch, $.branch)),
        closing($._preprocessor_end, $.preprocessor_directive, $),
      ),

    _if_branch: ($) => opening($._if, $.directive, $),
    _else_branch: ($) => opening($._else, $.directive, $),
    _preprocessor_if_branch: ($) => opening($._preprocessor_if, $.preprocessor_directive, $),
    _preprocessor_else_branch: ($) => opening($._preprocessor_else, $.preprocessor_directive, $),

    _macro: ($) => directive($, $._macro_word),
    _repeat: ($) => directive($, $._repeat_word),
    _if: ($) => directive($, $._if_word),
    _else: ($) => directive($, $._else_word),
    _end: ($) => directive($, $._end_word),
    _preprocessor_if: ($) => preprocessor($, $._preprocessor_if_word),
    _preprocessor_else: ($) => preprocessor($, $._preprocessor_else_word),
    _preprocessor_end: ($) => preprocessor($, $._preprocessor_end_word),

    operands: ($) => repeat1(choice($.operand, ',')),
    operand: ($) => prec.right(repeat1(choice($._token, $._closer))),
    group: ($) => prec.right(seq(choice('(', '[', '{'), repeat(choice($._token, ',')), optional($._closer))),
    _closer: (_) => choice(')', ']', '}'),

    _token: ($) =>
      choice(
        $.identifier,
        $.local_reference,
        $.number,
        $.string,
        $.character,
        $.parameter,
        $.modifier,
        $.group,
        $.operator,
        $.stray,
      ),

    identifier: (_) => /[a-zA-Z_.$\u00a1-\u{10ffff}][a-zA-Z0-9_.$\u00a1-\u{10ffff}]*/u,
    local_reference: (_) => /[0-9]+[bf]/,
    number: (_) => /[0-9][a-zA-Z0-9_.]*|[0-9]+\.?[0-9]*[eE][+-][0-9]+/,
    character: (_) => /'(\\[^\r\n]|[^\\\r\n])'?/,
    parameter: (_) => /\\([a-zA-Z0-9_]+|\(\)|[@+])/,
    modifier: (_) => /:[a-zA-Z][a-zA-Z0-9_]*:|@[a-zA-Z][a-zA-Z0-9_]*/,
    operator: (_) => token(prec(-1, /<<|>>|[<>=!]=|&&|\|\||##|[^\s]/)),
    continuation: (_) => /\\[ \t]*\r?\n/,
  },
});
