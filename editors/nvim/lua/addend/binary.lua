-- Finds the `addend` binary, and the checkout that this plugin is part of.

local M = {}

local this_file = vim.fn.resolve(vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p'))

--- The root of the repository.
M.checkout = vim.fn.fnamemodify(this_file, ':h:h:h:h:h')

--- `g:addend_path` if that is set; else a release build in the checkout; else `addend` on PATH.
---@return string? path
---@return string? remedy What to do, if there is none.
function M.find()
  local chosen = vim.g.addend_path and vim.fs.normalize(vim.g.addend_path)
  for _, candidate in ipairs(chosen and { chosen } or { M.checkout .. '/target/release/addend', 'addend' }) do
    if vim.fn.executable(candidate) == 1 then
      return vim.fn.exepath(candidate)
    end
  end
  if chosen then
    return nil, ('g:addend_path is %s, which cannot be run. Point it at the addend binary.'):format(chosen)
  end
  return nil, ('addend was not found. Run `cargo build --release` in %s, or set g:addend_path.'):format(M.checkout)
end

--- As `find`, but tells the user the remedy.
---@return string?
function M.require()
  local path, remedy = M.find()
  if remedy then
    vim.notify_once(remedy, vim.log.levels.ERROR)
  end
  return path
end

return M
