-- The plugin in a real Neovim, on a copy of the test workspace. `.ci/editors` shows how to start it.
-- `$ADDEND` is the binary. The debugging tests need a checkout of nvim-dap in `$NVIM_DAP_DIR`.

local here = vim.fs.dirname(vim.fn.fnamemodify(arg[0], ':p'))
local workspace = vim.fn.tempname()
assert(vim.system({ 'cp', '-r', here .. '/../../test-workspace', workspace }):wait().code == 0)
vim.fn.mkdir(workspace .. '/.git')
vim.g.addend_path = vim.fn.fnamemodify(assert(vim.env.ADDEND, 'set $ADDEND'), ':p')
if vim.env.NVIM_DAP_DIR then
  vim.opt.runtimepath:append(vim.fn.fnamemodify(vim.env.NVIM_DAP_DIR, ':p'))
end
vim.cmd.cd(workspace)
vim.o.swapfile = false
assert(vim.system({ vim.g.addend_path, 'as', 'prebuilt/double.txt', '-o', 'prebuilt/double.o' }):wait().code == 0)

local messages = {}
vim.notify = function(message)
  table.insert(messages, message)
end

local function wait(what, condition)
  assert(vim.wait(tonumber(vim.env.PATIENCE or 60) * 1000, condition, 20), 'waited in vain for ' .. what)
end

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\n')
end

local function shows(view, pattern)
  wait(('%s in %s'):format(pattern, view), function()
    local buffer = vim.fn.bufnr(view)
    return buffer > 0 and text_of(buffer):find(pattern) ~= nil
  end)
end

local function says(pattern)
  wait('the message ' .. pattern, function()
    return table.concat(messages, '\n'):find(pattern) ~= nil
  end)
end

local function open(path, row, column)
  vim.cmd.edit(path)
  vim.fn.cursor(row or 1, column or 1)
  wait('the server', function()
    return #vim.lsp.get_clients({ name = 'addend', bufnr = 0 }) == 1
  end)
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local failed = false

local function test(name, body)
  if arg[1] and not name:find(arg[1]) then
    return
  end
  messages = {}
  local passed, fault = xpcall(body, debug.traceback)
  io.stdout:write(passed and 'ok      ' or 'FAILED  ', name, '\n')
  if not passed then
    failed = true
    io.stdout:write(fault, '\n', table.concat(messages, '\n'), '\n')
  end
  vim.cmd('silent only! | silent %bwipeout!')
end

test('file types', function()
  local function detect(name, lines)
    local buffer = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
    return (vim.filetype.match({ filename = name, buf = buffer }))
  end
  assert(detect('a.s', { '.macro m' }) == 'asm')
  assert(detect('a.ll', { 'define void @f() {', '%x = alloca i8' }) == 'llvm')
  assert(detect('a.ll', { '%{', '%}', '%%' }) == 'lex')
  assert(detect('a.lds.S', {}) == 'ld' and detect('a.lds', {}) == 'ld')
  assert(detect('memory.x', { 'MEMORY {' }) == 'ld' and detect('a.x', { 'program P {' }) == 'rpcgen')
end)

test('each language is highlighted by our parser', function()
  for path, place in pairs({ ['sum/sum.s'] = 7, ['sum/larger.ll'] = 0, ['firmware/firmware.ld'] = 0 }) do
    open(path)
    wait('a parser for ' .. path, function()
      return vim.treesitter.highlighter.active[vim.api.nvim_get_current_buf()] ~= nil
    end)
    local parser = vim.treesitter.get_parser()
    assert(vim.startswith(parser:lang(), 'addend_') and not parser:parse()[1]:root():has_error())
    assert(#vim.treesitter.get_captures_at_pos(0, place, 0) > 0, path)
  end
end)

test('an unsaved edit breaks the link in another file, and a quick fix mends it', function()
  open('sum/sum.s', 6)
  vim.cmd.delete()
  open('sum/start.s', 9, 12)
  wait('the link error', function()
    return #errors() == 1
  end)
  assert(errors()[1].lnum == 8 and errors()[1].message:find('sum_positive'))
  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.title:find('.global', 1, true)
    end,
  })
  wait('the error to go', function()
    return #errors() == 0
  end)
  assert(text_of(vim.fn.bufnr('sum/sum.s')):find('%.globa?l%s+sum_positive'))
end)

test('comments suit the dialect', function()
  open('firmware/startup.s')
  wait('@', function()
    return vim.bo.commentstring == '@ %s'
  end)
end)

test('the listing leads to the source, and the expansion is shown', function()
  open('sum/sum.s', 12, 6)
  vim.cmd('Addend expand')
  shows('addend://expansion', 'ldr%s+x3, %[x0%]')
  vim.cmd('Addend listing')
  shows('addend://listing', 'f8408403')
  vim.fn.win_gotoid(vim.fn.bufwinid('addend://listing'))
  vim.fn.search('d65f03c0')
  vim.cmd.normal(vim.keycode('<CR>'))
  assert(vim.fn.expand('%:t') == 'sum.s' and vim.fn.line('.') == 20)
end)

test('the memory map follows an edit', function()
  open('firmware/startup.s')
  vim.cmd('Addend map')
  shows('addend://map', 'frame_buffer')
  vim.fn.setline(29, '.space 8192')
  shows('addend://map', 'RAM[^\n]*too small')
end)

test('a definition in a binary input opens as disassembly', function()
  open('prebuilt/caller.s', 4, 12)
  vim.lsp.buf.definition()
  wait('the label', function()
    return vim.fn.getline('.') == 'double:'
  end)
  assert(text_of(0):find('8b000000%s+add x0, x0, x0') and not vim.bo.modifiable)
end)

test('run', function()
  open('sum/start.s')
  vim.cmd('Addend run')
  assert(vim.fn.jobwait({ vim.bo.channel }, 60000)[1] == 42)
end)

if vim.env.NVIM_DAP_DIR then
  test('unsaved text is debugged, forwards and backwards', function()
    local dap = require('dap')
    local function stops_at(file, row)
      wait(('a stop at %s:%d'):format(file, row), function()
        local frame = dap.session() and dap.session().stopped_thread_id and dap.session().current_frame
        return frame and frame.line == row and vim.endswith(frame.source.path, file)
      end)
    end
    open('sum/start.s', 10)
    vim.fn.setline(18, '.quad 7, -2, 30, 6')
    dap.toggle_breakpoint()
    dap.continue()
    stops_at('start.s', 10)
    vim.cmd('Addend registers')
    shows('addend://registers', 'x0%s[^\n]*43')
    vim.cmd('Addend memory numbers')
    shows('addend://memory', '07 00 00 00 00 00 00 00%s+fe ff')
    vim.cmd('Addend disassembly')
    shows('addend://disassembly', 'svc')
    dap.step_back()
    stops_at('sum.s', 20)
    vim.cmd('Addend lastwrite x2')
    stops_at('sum.s', 14)
    dap.clear_breakpoints()
    vim.cmd('Addend watch total')
    says('Watching')
    dap.continue()
    stops_at('start.s', 12)
    dap.terminate()
  end)
else
  io.stdout:write('skipped debugging: set $NVIM_DAP_DIR to a checkout of nvim-dap\n')
end

test('health and help', function()
  vim.cmd.checkhealth('addend')
  shows('health://', 'OK addend %d')
  -- Plugin managers make tags only for a `doc` at the top of a repository, so ours are committed.
  vim.fn.mkdir('doc')
  vim.fn.writefile(vim.fn.readfile(here .. '/../doc/addend.txt'), 'doc/addend.txt')
  vim.cmd.helptags('doc')
  assert(vim.deep_equal(vim.fn.readfile('doc/tags'), vim.fn.readfile(here .. '/../doc/tags')), 'run :helptags')
  vim.cmd.help(':Addend')
  assert(vim.fn.expand('%:t') == 'addend.txt')
end)

test('a crash gives the remedy, and a restart works', function()
  open('sum/start.s')
  local servers = vim.tbl_filter(function(pid)
    local name = (vim.api.nvim_get_proc(pid) or {}).name
    return name and vim.startswith(vim.fs.basename(vim.g.addend_path), name)
  end, vim.api.nvim_get_proc_children(vim.fn.getpid()))
  for _, pid in ipairs(servers) do
    vim.uv.kill(pid, 'sigkill')
  end
  says(':Addend restart')
  vim.cmd('Addend restart')
  open('sum/start.s')
  vim.cmd('Addend status')
  says('_start')
end)

test('a missing binary gives the remedy', function()
  vim.g.addend_path = 'no-such-binary'
  vim.cmd.edit('sum/start.s')
  says('Point it at the addend binary')
end)

os.exit(failed and 1 or 0)
