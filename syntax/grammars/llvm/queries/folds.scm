[
  (function)
  (block)
  (brackets)
  (braces)
] @fold
