[
  (macro_definition)
  (repeat_block)
  (branch)
  (preprocessor_directive)
  (comment)
] @fold
