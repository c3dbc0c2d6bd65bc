// GNU linker scripts.
//
// What counts as one word depends on where it stands: `a-b` is a subtraction in an expression, a name
// before a colon, and `*` is a file only inside an output section. Each place has its own token.

const BINARY = [
  ['||'], ['&&'], ['|'], ['^'], ['&'], ['==', '!='], ['<', '<=', '>', '>='], ['<<', '>>'], ['+', '-'], ['*', '/', '%'],
];
const ASSIGNMENTS = ['=', '+=', '-=', '*=', '/=', '<<=', '>>=', '&=', '|=', '^='];
const FUNCTIONS = [
  'ABSOLUTE', 'ALIGN', 'BLOCK', 'DATA_SEGMENT_ALIGN', 'DATA_SEGMENT_END', 'DATA_SEGMENT_RELRO_END', 'LOG2CEIL', 'MAX',
  'MIN', 'NEXT',
];
// Functions whose first argument is a name, not a value.
const QUERIES = ['ADDR', 'ALIGNOF', 'CONSTANT', 'DEFINED', 'LENGTH', 'LOADADDR', 'ORIGIN', 'SEGMENT_START', 'SIZEOF'];
const SORTS = ['SORT', 'SORT_BY_NAME', 'SORT_BY_ALIGNMENT', 'SORT_BY_INIT_PRIORITY', 'SORT_NONE', 'REVERSE'];

const oneOf = words => (words.length === 1 ? words[0] : choice(...words));
const parens = (...rules) => seq('(', ...rules, ')');
const braces = (...rules) => seq('{', repeat(choice(...rules)), '}');
const keyword = ($, words) => field('keyword', alias(oneOf(words), $.keyword));
const assignment = ($, name) => seq(
  field('name', choice(alias(name, $.symbol), $.string)),
  field('operator', choice(...ASSIGNMENTS)),
  field('value', $._expression),
);

module.exports = grammar({
  name: 'addend_ldscript',

  extras: $ => [/[\s\uFEFF]/, $.comment, $.preprocessor_line],

  rules: {
    script: $ => repeat(choice(
      $._statement, $.command, $.memory, $.sections, $.segments, $.versions, $.insert, $.flag,
    )),

    _statement: $ => choice($.assignment, $.provide, $.assertion, $.include, ';'),

    command: $ => seq(field('name', alias($.name, $.keyword)), $._arguments),
    _entry: $ => seq(field('name', alias('ENTRY', $.keyword)), $._arguments),
    _arguments: $ => parens(repeat(choice($.path, $.string, alias($._inner_command, $.command), ','))),
    _inner_command: $ => seq(field('name', alias($.path, $.keyword)), $._arguments),
    flag: $ => keyword($, ['FORCE_COMMON_ALLOCATION', 'INHIBIT_COMMON_ALLOCATION', 'FORCE_GROUP_ALLOCATION']),
    include: $ => seq('INCLUDE', field('path', choice($.path, $.string))),
    insert: $ => seq('INSERT', keyword($, ['AFTER', 'BEFORE']), field('name', $._name)),

    assignment: $ => seq(assignment($, $.name), choice(';', ',')),
    _inner_assignment: $ => seq(assignment($, $.pattern), choice(';', ',')),
    provide: $ => seq(keyword($, ['PROVIDE', 'PROVIDE_HIDDEN', 'HIDDEN']), parens(assignment($, $.name))),
    assertion: $ => seq('ASSERT', parens(field('value', $._expression), ',', field('message', $._name))),

    memory: $ => seq('MEMORY', braces($.region, $.include, ',')),
    region: $ => seq(
      field('name', $._name),
      optional(parens(optional(field('attributes', $.attributes)))),
      ':',
      choice('ORIGIN', 'org', 'o'), '=', field('origin', $._expression),
      optional(','),
      choice('LENGTH', 'len', 'l'), '=', field('length', $._expression),
    ),
    attributes: _ => /[A-Za-z!][A-Za-z! ]*/,

    segments: $ => seq('PHDRS', braces($.segment)),
    segment: $ => seq(
      field('name', $._name),
      field('type', choice($.symbol, $.number)),
      repeat(alias($._segment_option, $.option)),
      ';',
    ),
    _segment_option: $ => choice(
      keyword($, ['FILEHDR', 'PHDRS']),
      seq(keyword($, ['AT', 'FLAGS']), parens(field('value', $._expression))),
    ),

    sections: $ => seq('SECTIONS', braces($._statement, alias($._entry, $.command), $.output_section, $.overlay)),
    output_section: $ => seq(
      field('name', choice($._name, alias('/DISCARD/', $.name))),
      optional(field('address', $._expression)),
      optional($.section_type),
      ':',
      repeat($.option),
      field('body', $.body),
      repeat($._placement),
      optional(','),
    ),
    section_type: $ => parens(optional(choice(
      keyword($, ['NOLOAD', 'DSECT', 'COPY', 'INFO', 'OVERLAY']),
      seq(keyword($, ['READONLY']), optional(parens($._elf_type))),
      $._elf_type,
    ))),
    _elf_type: $ => seq('TYPE', '=', field('type', choice($.symbol, $.number))),
    option: $ => choice(
      keyword($, ['ALIGN_WITH_INPUT', 'ONLY_IF_RO', 'ONLY_IF_RW', 'NOCROSSREFS']),
      seq(keyword($, ['AT', 'ALIGN', 'SUBALIGN']), parens(field('value', $._expression))),
    ),
    _placement: $ => choice($.in_region, $.load_region, $.in_segment, $.fill),
    in_region: $ => seq('>', field('name', $._name)),
    load_region: $ => seq('AT', '>', field('name', $._name)),
    in_segment: $ => seq(':', field('name', $._name)),
    fill: $ => seq('=', field('value', $._expression)),

    overlay: $ => seq(
      'OVERLAY',
      optional(field('address', $._expression)),
      ':',
      repeat($.option),
      braces(alias($._overlay_section, $.output_section)),
      repeat($._placement),
      optional(','),
    ),
    _overlay_section: $ => seq(field('name', $._name), field('body', $.body), repeat($._placement), optional(',')),

    body: $ => braces(
      alias($._inner_assignment, $.assignment), $.provide, $.assertion, $.include, $.data, $.keep, $.input, ';',
    ),
    data: $ => choice(
      seq(keyword($, ['BYTE', 'SHORT', 'LONG', 'QUAD', 'SQUAD', 'FILL']), parens(field('value', $._expression))),
      seq(keyword($, ['ASCIZ']), choice(field('value', $.string), parens(field('value', $.string)))),
      keyword($, ['LINKER_VERSION', 'CREATE_OBJECT_SYMBOLS']),
    ),
    keep: $ => seq('KEEP', parens($.input)),
    input: $ => seq(
      optional($.section_flags),
      field('file', $._wildcard),
      optional(parens(repeat(choice(field('section', $._wildcard), ',')))),
    ),
    section_flags: $ => seq('INPUT_SECTION_FLAGS', parens($.pattern, repeat(seq('&', $.pattern)))),
    _wildcard: $ => choice($.pattern, $.string, $.sorted, $.excluding),
    sorted: $ => seq(keyword($, SORTS), parens(repeat1(field('value', $._wildcard)))),
    excluding: $ => seq(
      'EXCLUDE_FILE', parens(repeat1(field('file', choice($.pattern, $.string)))), field('value', $._wildcard),
    ),

    versions: $ => seq('VERSION', braces($.version)),
    version: $ => seq(optional(field('name', $.name)), $._version_body, repeat(field('parent', $.name)), ';'),
    _version_body: $ => braces($.scope, $.language, alias($._version_pattern, $.pattern), $.string, ';'),
    scope: $ => seq(keyword($, ['global', 'local']), ':'),
    language: $ => seq('extern', field('name', $.string), $._version_body),
    _version_pattern: _ => /([\w.$*?\[\]!^\\~-]|::)+/,

    _expression: $ => choice(
      $.number, $.symbol, $.string, $.unary, $.binary, $.conditional, $.parenthesized, $.call, $.query, $.assertion,
    ),
    parenthesized: $ => parens(field('value', $._expression)),
    unary: $ => prec(BINARY.length + 1, seq(field('operator', choice('-', '+', '!', '~')), field('value', $._expression))),
    binary: $ => choice(...BINARY.map((operators, level) => prec.left(level + 1, seq(
      field('left', $._expression), field('operator', oneOf(operators)), field('right', $._expression),
    )))),
    conditional: $ => prec.right(seq(
      field('value', $._expression), '?', field('left', $._expression), ':', field('right', $._expression),
    )),
    call: $ => seq(
      keyword($, FUNCTIONS), parens(field('value', $._expression), repeat(seq(',', field('value', $._expression)))),
    ),
    query: $ => seq(keyword($, QUERIES), parens(field('name', $._name), optional(seq(',', field('value', $._expression))))),

    _name: $ => choice($.name, $.string),
    name: _ => /[\w.$]([\w.$@~\/+-]*[\w.$@])?/,
    symbol: _ => /[A-Za-z_.$][\w.$]*/,
    // It does not end in `+` or `-`, so that `size+=4` is an assignment.
    pattern: _ => /[\w.$@~\/\\*?\[\]!^:+-]*[\w.$@~\/\\*?\[\]:]/,
    path: _ => /[^\s(),;"{}]+/,
    number: _ => /[0-9]\w*/,
    string: _ => /"[^"]*"/,
    // One that is never closed runs to the end. If it were no token, each `/*` would search all the rest again.
    comment: _ => token(prec(1, /\/\*([^*]|\*+[^*/])*(\*+\/?)?/)),
    preprocessor_line: _ => token(prec(1, /#(\\\r?\n|[^\n])*/)),
  },
});
