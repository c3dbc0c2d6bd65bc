local binary = require('addend.binary')

---@type vim.lsp.Config
return {
  cmd = function(dispatchers)
    return vim.lsp.rpc.start({ assert(binary.find()), 'lsp' }, dispatchers)
  end,
  filetypes = { 'asm', 'llvm', 'ld', 'addendisa', 'toml' },
  capabilities = { experimental = { addendDisassembly = true } },
  root_dir = function(buffer, attach)
    local name = vim.api.nvim_buf_get_name(buffer)
    local is_other_toml = vim.bo[buffer].filetype == 'toml' and vim.fs.basename(name) ~= 'addend.toml'
    if name ~= '' and not is_other_toml and binary.require() then
      attach(vim.fs.root(buffer, 'addend.toml') or vim.fs.root(buffer, { 'compile_commands.json', '.git' }))
    end
  end,
  commands = {
    ['addend.run'] = function(command)
      require('addend.commands').run_program(command.arguments[1])
    end,
    ['addend.debug'] = function(command)
      require('addend.debug').launch(command.arguments[1])
    end,
  },
  on_attach = function(_, buffer)
    if vim.bo[buffer].filetype == 'asm' then
      require('addend.server').ask('addend/status', buffer, function(status)
        if status and vim.api.nvim_buf_is_valid(buffer) then
          vim.bo[buffer].commentstring = status.lineComment .. ' %s'
        end
      end)
    end
  end,
  on_exit = function(code, signal)
    if code ~= 0 or (signal ~= 0 and signal ~= vim.uv.constants.SIGTERM) then
      local message = 'addend stopped unexpectedly. Start it again with :Addend restart; see :Addend log.'
      vim.schedule_wrap(vim.notify)(message, vim.log.levels.ERROR)
    end
  end,
}
