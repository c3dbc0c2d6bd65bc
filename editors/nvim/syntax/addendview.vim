" The listing, the memory map and the debugger's views.
if exists('b:current_syntax')
  finish
endif

syntax match addendNumber /\<0x\x\+\>/
syntax match addendAddress /^\x\{8,}\|^ \+\x\+\ze  / nextgroup=addendBytes
syntax match addendBytes /  \%(\x\{2,8} \)\+/ contained
syntax match addendTitle /^\S\+:$\|^section .*/
syntax match addendComment +//.*+
syntax match addendOverflow /.* too small\>.*/

highlight default link addendNumber Number
highlight default link addendAddress Number
highlight default link addendBytes Comment
highlight default link addendComment Comment
highlight default link addendTitle Title
highlight default link addendOverflow DiagnosticError

let b:current_syntax = 'addendview'
