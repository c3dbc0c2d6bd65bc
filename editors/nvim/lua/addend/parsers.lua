-- Tree-sitter highlighting from the repository's own grammars, each compiled on first use.

local binary = require('addend.binary')

local M = {}

--- The folder in `syntax/grammars` for each file type.
---@type table<string, string>
M.grammars = { asm = 'asm', llvm = 'llvm', ld = 'ldscript' }

--- For each grammar that has been asked for: true, 'building', or why it is not there.
---@type table<string, true|string>
M.states = {}

---@param grammar string
---@param path string
---@return string
local function in_grammar(grammar, path)
  return vim.fs.joinpath(binary.checkout, 'syntax/grammars', grammar, path)
end

---@param buffer integer
local function highlight(buffer)
  local grammar = M.grammars[vim.bo[buffer].filetype]
  if M.states[grammar] == true then
    vim.treesitter.start(buffer, 'addend_' .. grammar)
  end
end

---@param filetype string
---@param library string
local function load(filetype, library)
  local grammar = M.grammars[filetype]
  local language = 'addend_' .. grammar
  vim.treesitter.language.add(language, { path = library })
  vim.treesitter.language.register(language, filetype)
  for file in vim.fs.dir(in_grammar(grammar, 'queries')) do
    local lines = vim.fn.readfile(in_grammar(grammar, 'queries/' .. file))
    vim.treesitter.query.set(language, vim.fn.fnamemodify(file, ':r'), table.concat(lines, '\n'))
  end
  M.states[grammar] = true
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if vim.bo[buffer].filetype == filetype then
      highlight(buffer)
    end
  end
end

---@param filetype string
local function build(filetype)
  local grammar = M.grammars[filetype]
  local sources = vim.tbl_filter(vim.uv.fs_stat, {
    in_grammar(grammar, 'src/parser.c'),
    in_grammar(grammar, 'src/scanner.c'),
  })
  local compiler = vim.iter({ vim.env.CC or 'cc', 'clang', 'gcc' }):find(function(name)
    return vim.fn.executable(name) == 1
  end)
  -- The name follows the sources, so that an update is never paired with an old parser.
  local texts = vim.tbl_map(function(source)
    return table.concat(vim.fn.readfile(source), '\n')
  end, sources)
  local name = ('%s-%s.so'):format(grammar, vim.fn.sha256(table.concat(texts)):sub(1, 16))
  local library = vim.fs.joinpath(vim.fn.stdpath('cache') --[[@as string]], 'addend', name)
  if vim.uv.fs_stat(library) then
    return load(filetype, library)
  elseif #sources == 0 or not compiler then
    M.states[grammar] = #sources == 0 and 'the plugin is not inside its repository' or 'there is no C compiler'
    return
  end

  M.states[grammar] = 'building'
  vim.fn.mkdir(vim.fs.dirname(library), 'p')
  local partial = library .. '.' .. vim.fn.getpid()
  local command = { compiler, '-shared', '-fPIC', '-O1', '-I', in_grammar(grammar, 'src'), '-o', partial }
  vim.system(vim.list_extend(command, sources), {}, vim.schedule_wrap(function(result)
    if result.code == 0 and vim.uv.fs_rename(partial, library) then
      load(filetype, library)
    else
      M.states[grammar] = 'it did not compile: ' .. result.stderr
    end
  end))
end

--- Highlights `buffer` now, or once its parser is built. Until then Neovim's own syntax file serves.
---@param buffer integer
function M.start(buffer)
  local filetype = vim.bo[buffer].filetype
  if vim.g.addend_treesitter == false or vim.g.addend_treesitter == 0 or not M.grammars[filetype] then
    return
  elseif M.states[M.grammars[filetype]] then
    highlight(buffer)
  else
    build(filetype)
  end
end

return M
