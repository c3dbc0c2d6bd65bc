-- The adapter for nvim-dap, and the views and requests that nvim-dap has no commands for.

local binary = require('addend.binary')
local view = require('addend.view')

local M = {}

---@class addend.Runnable
---@field program string
---@field cwd string
---@field args? string[]

--- Refreshes each open view, by its kind.
---@type table<string, fun()>
local refreshers = {}

--- The watchpoints of each session, by expression.
---@type table<table, table<string, table>>
local watchpoints = setmetatable({}, { __mode = 'k' })

---@return { path: string, text: string }[]
local function unsaved_documents()
  local documents = {}
  for _, info in ipairs(vim.fn.getbufinfo({ bufmodified = 1, bufloaded = 1 })) do
    if info.name ~= '' and vim.bo[info.bufnr].buftype == '' then
      local lines = vim.api.nvim_buf_get_lines(info.bufnr, 0, -1, false)
      table.insert(documents, { path = info.name, text = table.concat(lines, '\n') .. '\n' })
    end
  end
  return documents
end

---@param start fun(adapter: table)
local function adapter(start)
  local command = binary.require()
  if command then
    start({
      type = 'executable',
      command = command,
      args = { 'dap' },
      -- This runs after nvim-dap has replaced `${...}`, so the text is sent as it is.
      enrich_config = function(configuration, launch)
        launch(vim.tbl_extend('force', configuration, { documents = unsaved_documents() }))
      end,
    })
  end
end

local function refresh_views()
  for _, refresh in pairs(refreshers) do
    refresh()
  end
end

--- Adds the adapter and a default configuration, if nvim-dap is installed.
---@return table? dap
function M.register()
  local installed, dap = pcall(require, 'dap')
  if not installed or dap.listeners.after.launch.addend then
    return installed and dap or nil
  end
  dap.adapters.addend = dap.adapters.addend or adapter
  for _, filetype in ipairs({ 'asm', 'llvm', 'ld' }) do
    dap.configurations[filetype] = dap.configurations[filetype] or {}
    table.insert(dap.configurations[filetype], {
      type = 'addend',
      request = 'launch',
      name = 'addend: debug this program',
      program = '${file}',
      cwd = '${workspaceFolder}',
    })
  end
  dap.listeners.after.launch.addend = function(session)
    if session.config.type == 'addend' then
      -- A restart then goes through `enrich_config` again, and sees the latest text.
      session.config.documents, session.capabilities.supportsRestartRequest = nil, false
    end
  end
  dap.listeners.after.event_stopped.addend = refresh_views
  dap.listeners.after.setVariable.addend = refresh_views
  return dap
end

---@param runnable addend.Runnable
function M.launch(runnable)
  local dap = M.register()
  if not dap then
    return vim.notify('Debugging needs the plugin nvim-dap.', vim.log.levels.ERROR)
  end
  dap.run(vim.tbl_extend('keep', runnable, { type = 'addend', request = 'launch', name = 'addend' }))
end

---@return table? session
local function current_session()
  local session = package.loaded.dap and require('dap').session()
  return session and session.config.type == 'addend' and session or nil
end

---@return table? session
local function required_session()
  local session = current_session()
  if not session then
    vim.notify('Nothing is being debugged. Start with :Addend debug.', vim.log.levels.ERROR)
  end
  return session
end

--- Sends a request, and shows the message if it fails.
---@param session table
---@param command string
---@param arguments table
---@param answer fun(body: table)
local function request(session, command, arguments, answer)
  session:request(command, arguments, function(failure, body)
    if failure then
      vim.notify(failure.message or tostring(failure), vim.log.levels.WARN)
    else
      answer(body)
    end
  end)
end

--- Opens a view that follows each stop.
---@param kind 'registers'|'memory'|'disassembly'
---@param expression? string
function M.show(kind, expression)
  if not required_session() then
    return
  end
  local window = view.open(kind, 'addendview')
  refreshers[kind] = function()
    local session = window:is_open() and current_session()
    if session then
      session:request('addend/view', { kind = kind, expression = expression }, function(failure, body)
        window:set(failure and (failure.message or tostring(failure)) or body.lines)
      end)
    end
  end
  refreshers[kind]()
end

--- Sets a watchpoint on a register, a symbol or an address, or removes the one that is there.
---@param expression string
function M.toggle_watchpoint(expression)
  local session = required_session()
  if not session then
    return
  end
  request(session, 'dataBreakpointInfo', { name = expression }, function(info)
    if type(info.dataId) ~= 'string' then
      return vim.notify(info.description, vim.log.levels.WARN)
    end
    local all = watchpoints[session] or {}
    watchpoints[session] = all
    all[expression] = not all[expression] and { dataId = info.dataId, accessType = 'write' } or nil
    request(session, 'setDataBreakpoints', { breakpoints = vim.tbl_values(all) }, function()
      vim.notify((all[expression] and 'Watching ' or 'No longer watching ') .. info.description)
    end)
  end)
end

--- Goes back to the instruction that last wrote a register or an address.
---@param expression string
function M.last_write(expression)
  local session = required_session()
  if session then
    -- nvim-dap only follows a stop while it takes the program to be running.
    local thread = session.stopped_thread_id
    session.stopped_thread_id = nil
    session:request('addend/lastWrite', { expression = expression }, function(failure, body)
      session.stopped_thread_id = session.stopped_thread_id or failure and thread or nil
      vim.notify(failure and (failure.message or tostring(failure)) or body.description)
    end)
  end
end

return M
