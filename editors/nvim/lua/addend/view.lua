-- Read-only windows of lines. <CR> goes to a line's source, and q closes the window.

local M = {}

---@class addend.Line
---@field text string
---@field location? lsp.Location From the language server.
---@field path? string From the debug adapter, with `line`.
---@field line? integer

---@class addend.View
---@field buffer integer
---@field lines addend.Line[]
---@field group integer For the autocommands that keep it fresh. They go when it is closed.
local View = {}
View.__index = View

---@type table<string, addend.View>
local views = {}

---@param line addend.Line
---@return string? path
---@return integer? row
local function source_of(line)
  if type(line.location) == 'table' then
    return vim.uri_to_fname(line.location.uri), line.location.range.start.line + 1
  elseif type(line.path) == 'string' then
    return line.path, line.line
  end
end

---@return boolean
function View:is_open()
  return vim.api.nvim_buf_is_valid(self.buffer)
end

---@param lines addend.Line[]|string
function View:set(lines)
  if not self:is_open() then
    return
  end
  self.lines = type(lines) == 'table' and lines
    or vim.tbl_map(function(text)
      return { text = text }
    end, vim.split(lines, '\n', { trimempty = true }))
  local texts = vim.tbl_map(function(line)
    return (line.text:gsub('\n', ' '))
  end, self.lines)
  vim.bo[self.buffer].modifiable = true
  vim.api.nvim_buf_set_lines(self.buffer, 0, -1, false, texts)
  vim.bo[self.buffer].modifiable = false
end

--- Moves the view's cursor to the first line that came from this place.
---@param path string
---@param row integer
function View:follow(path, row)
  local window = vim.fn.bufwinid(self.buffer)
  for index, line in ipairs(window >= 0 and self.lines or {}) do
    local line_path, line_row = source_of(line)
    if line_row == row and line_path == path then
      return vim.api.nvim_win_set_cursor(window, { index, 0 })
    end
  end
end

function View:jump()
  local path, row = source_of(self.lines[vim.fn.line('.')] or {})
  if path then
    local buffer = vim.fn.bufadd(path)
    local window = vim.fn.bufwinid(buffer)
    vim.api.nvim_set_current_win(window >= 0 and window or vim.fn.win_getid(vim.fn.winnr('#')))
    vim.api.nvim_win_set_buf(0, buffer)
    vim.bo[buffer].buflisted = true
    vim.fn.cursor(row, 1)
  end
end

--- Opens the view called `name` beside the current window, or reuses it. The cursor stays where it is.
---@param name string
---@param syntax string
---@return addend.View
function M.open(name, syntax)
  local group = vim.api.nvim_create_augroup('addend.' .. name, {})
  local view = views[name]
  if not (view and view:is_open()) then
    view = setmetatable({ buffer = vim.api.nvim_create_buf(false, true), lines = {}, group = group }, View)
    views[name] = view
    vim.api.nvim_buf_set_name(view.buffer, 'addend://' .. name)
    vim.bo[view.buffer].bufhidden = 'wipe'
    vim.bo[view.buffer].modeline = false
    vim.bo[view.buffer].syntax = syntax
    vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = view.buffer, desc = 'Close the view' })
    vim.keymap.set('n', '<CR>', function()
      view:jump()
    end, { buffer = view.buffer, desc = 'Go to the source' })
  end
  if vim.fn.bufwinid(view.buffer) < 0 then
    local window = vim.api.nvim_open_win(view.buffer, false, { split = 'right' })
    for option, value in pairs({ wrap = false, number = false, relativenumber = false, cursorline = true }) do
      vim.wo[window][0][option] = value
    end
  end
  vim.api.nvim_create_autocmd('BufWipeout', {
    group = group,
    buffer = view.buffer,
    callback = function()
      vim.api.nvim_clear_autocmds({ group = group })
    end,
  })
  return view
end

--- Fills the buffer of a symbol that a binary input defines. It waits, since a jump into it follows at once.
---@param buffer integer
---@param uri string
function M.read_disassembly(buffer, uri)
  local client = vim.lsp.get_clients({ name = 'addend' })[1]
  local answer = client and client:request_sync('addend/disassembly', { uri = uri }, 10000, buffer) or {}
  local text = answer.result and answer.result.text or answer.err and answer.err.message or 'addend did not answer.'
  for option, value in pairs({ buftype = 'nofile', swapfile = false, modeline = false, syntax = 'addendview' }) do
    vim.bo[buffer][option] = value
  end
  setmetatable({ buffer = buffer }, View):set(text)
end

return M
