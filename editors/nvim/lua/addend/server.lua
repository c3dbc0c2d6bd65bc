-- Sends the requests of docs/protocol.md to the language server.

local M = {}

--- Asks about the cursor's place in `buffer`. `answer` is not called if an edit overtakes the request.
---@param method string
---@param buffer integer
---@param answer fun(result: table?, encoding: string)
---@return boolean sent
function M.ask(method, buffer, answer)
  local client = vim.lsp.get_clients({ name = 'addend', bufnr = buffer })[1]
  if not client then
    return false
  end
  local window = buffer == vim.api.nvim_get_current_buf() and 0 or vim.fn.bufwinid(buffer)
  local params = window >= 0 and vim.lsp.util.make_position_params(window, client.offset_encoding)
    or { textDocument = { uri = vim.uri_from_bufnr(buffer) }, position = { line = 0, character = 0 } }
  return (client:request(method, params, function(failure, result)
    if not failure then
      answer(result, client.offset_encoding)
    end
  end, buffer))
end

--- Stops the server, and attaches a new one to each open buffer.
function M.restart()
  local clients = vim.lsp.get_clients({ name = 'addend' })
  for _, client in ipairs(clients) do
    client:stop(true)
  end
  vim.wait(2000, function()
    return #vim.lsp.get_clients({ name = 'addend' }) == 0
  end)
  vim.cmd.doautoall('nvim.lsp.enable FileType')
end

return M
