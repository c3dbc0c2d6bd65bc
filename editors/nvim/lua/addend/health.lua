-- :checkhealth addend

local binary = require('addend.binary')
local parsers = require('addend.parsers')

local M = {}

local function check_binary()
  local path, remedy = binary.find()
  if not path then
    return vim.health.error('There is no addend binary', remedy)
  end
  local result = vim.system({ path, '--version' }, { text = true }):wait(10000)
  if result.code == 0 then
    vim.health.ok(('%s at %s'):format(vim.trim(result.stdout), path))
  else
    vim.health.error(('%s does not run: %s'):format(path, result.stderr), 'Build it again.')
  end
end

local function check_parsers()
  for filetype, grammar in vim.spairs(parsers.grammars) do
    local state = parsers.states[grammar]
    if state == true then
      vim.health.ok(('The %s parser is loaded'):format(filetype))
    elseif state == nil or state == 'building' then
      vim.health.info(('The %s parser is loaded when such a file is opened'):format(filetype))
    else
      vim.health.warn(('There is no %s parser: %s'):format(filetype, state), 'Highlighting uses the syntax file.')
    end
  end
end

function M.check()
  vim.health.start('addend')
  check_binary()
  check_parsers()
  if require('addend.debug').register() then
    vim.health.ok('nvim-dap is installed')
  else
    vim.health.warn('nvim-dap is not installed', 'Only debugging needs it.')
  end
end

return M
