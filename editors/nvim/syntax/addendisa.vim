" The description of a processor.
if exists('b:current_syntax')
  finish
endif

syntax match addendisaNumber /\<\%(0x[[:xdigit:]_]\+\|0b[01x_]\+\|\d\+\)\>/
syntax match addendisaString /"[^"]*"/
syntax match addendisaDeclaration /^\l[[:lower:]-]*/
syntax match addendisaRow /^\s\+\l[[:alnum:]_.-]*/
syntax match addendisaKeyword /^\s\+\%(bits\|syntax\|alias\|accept\|where\|refuse\|does\)\>/
syntax match addendisaComment /^\s*#.*/

highlight default link addendisaNumber Number
highlight default link addendisaString String
highlight default link addendisaDeclaration Type
highlight default link addendisaRow Function
highlight default link addendisaKeyword Keyword
highlight default link addendisaComment Comment

let b:current_syntax = 'addendisa'
