target datalayout = "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128"
target triple = "aarch64-unknown-linux-gnu"

%pair = type { i8, i64 }
%packed = type <{ i8, i32 }>
$shared = comdat any

@numbers = global [3 x i16] [i16 1, i16 -2, i16 3], align 2
@text = private unnamed_addr constant [3 x i8] c"a\0A\00"
@record = global %pair { i8 7, i64 ptrtoint (ptr getelementptr (i16, ptr @numbers, i64 2) to i64) }
@tight = global %packed <{ i8 1, i32 258 }>
@floats = constant { half, bfloat, float, double, fp128 } { half 1.5, bfloat 0xR3F80, float 0x3FB99999A0000000, double -2.0e3, fp128 0xL00000000000000004000800000000000 }
@lanes = global { <4 x i8>, <8 x i1> } { <4 x i8> splat (i8 9), <8 x i1> <i1 1, i1 0, i1 0, i1 1, i1 0, i1 0, i1 0, i1 1> }
@wide = global i96 -39614081257132168796771975167
@slot = thread_local(initialexec) global i32 5
@second = alias i16, getelementptr (i16, ptr @numbers, i64 1)
@outside = external global i32

declare i32 @printf(ptr noundef, ...)
declare i32 @__gxx_personality_v0(...)
declare void @never_called()

define linkonce_odr i32 @shared(i32 %0, i32) #0 comdat {
  %3 = add nsw i32 %0, %1
  %unused = mul i32 %3, %3
  %4 = icmp sgt i32 %3, 0
  br i1 %4, label %5, label %7

5:                                                ; preds = %2
  %6 = load i16, ptr @second, align 2, !range !0
  br label %7

7:                                                ; preds = %5, %2
  %p = phi ptr [ getelementptr inbounds (%pair, ptr @record, i64 0, i32 1), %2 ], [ @outside, %5 ]
  %8 = load i32, ptr %p
  ret i32 %8
}

define void @loop(i64 %count) personality ptr @__gxx_personality_v0 {
entry:
  %room = alloca [4 x %pair], align 8
  br label %head

head:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %field = getelementptr inbounds [4 x %pair], ptr %room, i64 0, i64 %i, i32 1
  store i64 ptrtoint (ptr getelementptr (i8, ptr @text, i64 1) to i64), ptr %field
  %n = invoke i32 (ptr, ...) @printf(ptr @text, i64 %i)
          to label %body unwind label %pad

body:
  %next = call i64 @llvm.umin.i64(i64 %count, i64 3)
  switch i64 %next, label %head [
    i64 0, label %done
  ]

pad:
  %thrown = landingpad { ptr, i32 }
          cleanup
  resume { ptr, i32 } %thrown

done:
  ret void
}

attributes #0 = { nounwind "frame-pointer"="all" }

!0 = !{i16 0, i16 10}
