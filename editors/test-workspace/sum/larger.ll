define i64 @larger(i64 %a, i64 %b) {
entry:
  %less = icmp slt i64 %a, %b
  br i1 %less, label %second, label %first
first:
  ret i64 %a
second:
  ret i64 %b
}
