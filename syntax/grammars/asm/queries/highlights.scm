; Later patterns win, as in Neovim.

(identifier) @variable
(comment) @comment @spell
(string) @string
(character) @character
(number) @number
(operator) @operator
(modifier) @attribute
(parameter) @variable.parameter
(continuation) @punctuation.special
(mnemonic) @function.builtin
(directive_name) @keyword.directive
(preprocessor_name) @keyword.directive
(symbol_name) @constant
[(label_name) (local_reference)] @label
["(" ")" "[" "]" "{" "}"] @punctuation.bracket
["," ":" (separator)] @punctuation.delimiter
["=" "=="] @operator

; Registers, by their shape. The language server's tokens refine this.
((identifier) @variable.builtin
  (#match? @variable.builtin "^([xwrvqdshbzpXWRVQDSHBZP][0-9][0-9]?([.][0-9]*[a-zA-Z])?|w?sp|W?SP|[xw]zr|[XW]ZR|lr|LR|pc|PC|fp|FP|ip|IP)$"))

(macro_definition
  header: (directive operands: (operands . (operand . (identifier) @function.macro))))

((preprocessor_directive
  name: (preprocessor_name) @_name
  operands: (operands . (operand . (identifier) @constant.macro)))
  (#match? @_name "(define|undef|def)$"))
