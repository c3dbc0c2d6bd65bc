(comment) @comment
(preprocessor_line) @keyword.directive
(string) @string
(number) @number
(path) @string.special.path
(pattern) @string.regexp
(attributes) @attribute
(symbol) @variable
(keyword) @keyword

((symbol) @variable.builtin
  (#any-of? @variable.builtin "." "SIZEOF_HEADERS"))

(call keyword: (keyword) @function.builtin)
(query keyword: (keyword) @function.builtin)
(query name: (name) @label)

(output_section name: (name) @label)
(insert name: (name) @label)
(region name: (name) @type)
(in_region name: (name) @type)
(load_region name: (name) @type)
(segment name: (name) @module)
(in_segment name: (name) @module)
(version (name) @module)

"INCLUDE" @keyword.import

[
  "ASSERT" "AT" "EXCLUDE_FILE" "INPUT_SECTION_FLAGS" "INSERT" "KEEP" "LENGTH" "MEMORY" "ORIGIN" "OVERLAY" "PHDRS"
  "SECTIONS" "TYPE" "VERSION" "extern" "l" "len" "o" "org"
] @keyword

(_ operator: _ @operator)
["(" ")" "{" "}"] @punctuation.bracket
["," ";" ":"] @punctuation.delimiter
