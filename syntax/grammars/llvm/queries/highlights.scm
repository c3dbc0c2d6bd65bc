; Later patterns win.
(word) @keyword.modifier
"define" @keyword.function
(type) @type.builtin
(local) @variable
(global) @variable.member
(comdat) @module
(metadata) @attribute
(group) @attribute
(summary) @attribute
(label) @label
(field) @property
(number) @number
(string) @string
(comment) @comment

["(" ")" "[" "]" "{" "}" "<" ">"] @punctuation.bracket
["," ":" "..."] @punctuation.delimiter
["=" "*" "|" "!"] @operator

((word) @type.builtin
  (#any-of? @type.builtin
    "ptr" "void" "label" "token" "metadata" "half" "bfloat" "float" "double" "fp128" "x86_fp80" "ppc_fp128" "x86_amx"))

((word) @constant.builtin
  (#any-of? @constant.builtin "true" "false" "null" "none" "undef" "poison" "zeroinitializer"))

(definition . (word) @keyword)
(definition . (local) @type.definition)
(instruction . (word) @keyword)
(instruction . (local) . "=" . (word) @keyword)
(function name: (global) @function)
((global) @function.call . (parentheses))
