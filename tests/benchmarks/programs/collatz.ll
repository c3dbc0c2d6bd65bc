; Follows every Collatz sequence that starts below 30,000, and exits with 0 if their steps add up.

define i64 @steps(i64 %start) {
entry:
  br label %test
test:
  %n = phi i64 [ %start, %entry ], [ %next, %step ]
  %count = phi i64 [ 0, %entry ], [ %more, %step ]
  %done = icmp eq i64 %n, 1
  br i1 %done, label %end, label %step
step:
  %odd = trunc i64 %n to i1
  %half = lshr i64 %n, 1
  %triple = mul i64 %n, 3
  %grown = add i64 %triple, 1
  %next = select i1 %odd, i64 %grown, i64 %half
  %more = add i64 %count, 1
  br label %test
end:
  ret i64 %count
}

define i32 @main() {
entry:
  br label %loop
loop:
  %start = phi i64 [ 1, %entry ], [ %following, %loop ]
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %own = call i64 @steps(i64 %start)
  %sum = add i64 %total, %own
  %following = add i64 %start, 1
  %last = icmp eq i64 %following, 30000
  br i1 %last, label %end, label %loop
end:
  %wrong = icmp ne i64 %sum, 2864133
  %status = zext i1 %wrong to i32
  ret i32 %status
}
