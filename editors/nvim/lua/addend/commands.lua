-- The subcommands of :Addend.

local binary = require('addend.binary')
local debugger = require('addend.debug')
local server = require('addend.server')
local view = require('addend.view')

local M = {}

---@param args string[]
---@return addend.Runnable
local function current_program(args)
  return { program = vim.api.nvim_buf_get_name(0), cwd = vim.fn.getcwd(), args = args }
end

--- What was typed after the subcommand, or else the word under the cursor.
---@param words string[]
---@return string
local function expression(words)
  local under_cursor = vim.fn.matchstr(vim.fn.getline('.'), [[\v[[:alnum:]_.$%@]*%.c[[:alnum:]_.$%@]+]])
  return #words > 0 and table.concat(words, ' ') or under_cursor
end

---@return boolean
local function require_server()
  local attached = #vim.lsp.get_clients({ name = 'addend', bufnr = 0 }) > 0
  if not attached then
    vim.notify('addend is not attached to this buffer. See :checkhealth addend.', vim.log.levels.ERROR)
  end
  return attached
end

--- A subcommand that opens a view of the server's answer, and keeps it fresh.
---@param name string
---@param method string
---@param syntax string
---@param read fun(result: table?): addend.Line[]|string
---@return fun()
local function live_view(name, method, syntax, read)
  return function()
    if not require_server() then
      return
    end
    local window = view.open(name, syntax)
    local function refresh()
      local buffer = vim.api.nvim_get_current_buf()
      local path, row = vim.api.nvim_buf_get_name(buffer), vim.fn.line('.')
      server.ask(method, buffer, function(result)
        window:set(read(result))
        window:follow(path, row)
      end)
    end
    local pause = 0
    vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI', 'CursorMoved', 'DiagnosticChanged' }, {
      group = window.group,
      callback = function()
        pause = pause + 1
        local this = pause
        vim.defer_fn(function()
          if this == pause and window:is_open() then
            refresh()
          end
        end, 120)
      end,
    })
    refresh()
  end
end

--- Runs a program in a terminal window. It is read from the disk.
---@param runnable addend.Runnable
function M.run_program(runnable)
  local command = binary.require()
  if not command then
    return
  end
  if vim.bo.modified then
    vim.notify('This runs the saved file. :Addend debug takes unsaved text.', vim.log.levels.WARN)
  end
  vim.cmd('botright new')
  local argv = vim.list_extend({ command, 'run', runnable.program, '--' }, runnable.args or {})
  vim.fn.jobstart(argv, { term = true, cwd = runnable.cwd })
end

---@type table<string, fun(words: string[])>
local subcommands = {
  run = function(words)
    M.run_program(current_program(words))
  end,
  debug = function(words)
    debugger.launch(current_program(words))
  end,
  expand = live_view('expansion', 'addend/expandMacro', 'asm', function(call)
    return call and call.expansion or 'Put the cursor on a call of a macro.'
  end),
  listing = live_view('listing', 'addend/listing', 'addendview', function(listing)
    return listing and listing.lines or 'Only assembly has a listing.'
  end),
  map = live_view('map', 'addend/memoryMap', 'addendview', function(map)
    return map and map.lines or 'This file is in no program, so nothing is laid out.'
  end),
  status = function()
    if require_server() then
      server.ask('addend/status', vim.api.nvim_get_current_buf(), function(status)
        vim.notify(status and status.programReason .. '\n' .. status.targetReason or 'This is not a source file.')
      end)
    end
  end,
  registers = function()
    debugger.show('registers')
  end,
  memory = function(words)
    debugger.show('memory', expression(words))
  end,
  disassembly = function(words)
    debugger.show('disassembly', #words > 0 and expression(words) or nil)
  end,
  watch = function(words)
    debugger.toggle_watchpoint(expression(words))
  end,
  lastwrite = function(words)
    debugger.last_write(expression(words))
  end,
  restart = server.restart,
  log = function()
    vim.cmd.split(vim.fn.fnameescape(vim.lsp.log.get_filename()))
  end,
}

---@param lead string
---@param line string The whole command line.
---@return string[]
function M.complete(lead, line)
  local names = vim.tbl_filter(function(name)
    return vim.startswith(name, lead) and not line:find('Addend%s+%S+%s')
  end, vim.tbl_keys(subcommands))
  table.sort(names)
  return names
end

---@param words string[] The subcommand, then its arguments.
function M.run(words)
  local subcommand = subcommands[words[1]]
  if not subcommand then
    local names = table.concat(M.complete('', ''), ', ')
    return vim.notify((':Addend has no `%s`. It has %s.'):format(words[1], names), vim.log.levels.ERROR)
  end
  subcommand(vim.list_slice(words, 2))
end

return M
