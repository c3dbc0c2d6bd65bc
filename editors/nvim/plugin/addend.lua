-- Everything that has to happen at start-up. The modules load when a file or a command needs them.

if vim.g.loaded_addend then
  return
end
vim.g.loaded_addend = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('addend needs Neovim 0.11 or later', vim.log.levels.ERROR)
  return
end

--- Chooses a file type by whether one of a buffer's first lines matches.
---@param pattern string A very magic Vim pattern.
---@param matched string
---@param otherwise string
---@return fun(path: string, buffer: integer?): string
local function by_content(pattern, matched, otherwise)
  return function(_, buffer)
    local lines = buffer and vim.api.nvim_buf_get_lines(buffer, 0, 500, false) or {}
    return vim.fn.match(lines, [[\v\C]] .. pattern) >= 0 and matched or otherwise
  end
end

-- Left alone, Neovim takes a file with `.macro` for `vmasm`, and most IR for `lifelines`.
vim.filetype.add({
  extension = {
    s = 'asm',
    S = 'asm',
    sx = 'asm',
    lds = 'ld',
    isa = 'addendisa',
    ll = by_content([[^\%(\%|\{)]], 'lex', 'llvm'),
    x = by_content([[<(MEMORY|SECTIONS|PROVIDE|INCLUDE|ENTRY|EXTERN|REGION_ALIAS)>]], 'ld', 'rpcgen'),
  },
  pattern = { ['.*%.lds%.S'] = 'ld' },
})

vim.api.nvim_create_autocmd('FileType', {
  group = vim.api.nvim_create_augroup('addend', {}),
  pattern = { 'asm', 'llvm', 'ld' },
  callback = function(event)
    require('addend.parsers').start(event.buf)
    require('addend.debug').register()
  end,
})

vim.api.nvim_create_autocmd('BufReadCmd', {
  group = 'addend',
  pattern = 'addend-disassembly://*',
  callback = function(event)
    require('addend.view').read_disassembly(event.buf, event.match)
  end,
})

vim.api.nvim_create_user_command('Addend', function(call)
  require('addend.commands').run(call.fargs)
end, {
  nargs = '+',
  desc = 'Run, debug or look inside the current program',
  complete = function(lead, line)
    return require('addend.commands').complete(lead, line)
  end,
})

vim.lsp.enable('addend')
