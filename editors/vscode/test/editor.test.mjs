// The packaged extension in a real VS Code. The tests share one window, since it is slow to start.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, afterEach, before, test } from 'node:test';

import { Workbench } from './workbench.mjs';

const editor = new Workbench();
const onDisk = (path) => readFileSync(join(editor.workspace, path), 'utf8');
const stoppedAt = (place) => editor.see('.debug-call-stack .monaco-list-row[data-index="0"]', place);

before(() => editor.start());
after(() => editor.stop());
afterEach(async (context) => {
  if (!context.passed) await editor.screenshot(`failed ${context.name}`);
  await editor.press('Escape', 'Shift+F5');
  await editor.closeEditors();
});

test('an unsaved edit breaks the link in another file, and a quick fix mends it', async () => {
  await editor.open('sum.s', 6);
  await editor.see('.statusbar-item', 'aarch64');
  await editor.press('Control+Shift+K');
  await editor.open('start.s', 9, 12);
  await editor.see('.squiggly-error');
  await editor.command('Show or Focus Hover');
  await editor.see('.monaco-hover', 'sum_positive');
  await editor.screenshot('link-error');
  await editor.press('Escape', 'Control+.');
  await editor.see('.action-widget .monaco-list-row.focused', '.global');
  await editor.press('Enter');
  await editor.find('.squiggly-error').waitFor({ state: 'detached' });
  await editor.open('sum.s');
  await editor.command('File: Revert File');
});

test('F5 debugs unsaved text, forwards and backwards', async () => {
  await editor.open('start.s', 18);
  await editor.press('End', 'Backspace', '6');
  await editor.open('start.s', 11);
  await editor.press('F9', 'F5');
  await stoppedAt('11:');
  await editor.see('.debug-variables .monaco-list-row', /x0.*(43|0x0*2b)/);
  await editor.see('.editor-instance .view-line', /x0\s=\s(43|0x0*2b)/);
  assert.match(onDisk('sum/start.s'), /30, 5/);

  await editor.command('addend: Show Memory');
  await editor.find('.quick-input-box input').fill('numbers');
  await editor.press('Enter');
  await editor.see('.editor-instance .view-line', /07(\s00){7}\s+fe(\sff){7}/);
  await editor.screenshot('debugging');

  await editor.find('.debug-toolbar [aria-label^="Step Back"]').click();
  await stoppedAt('10:');
  await editor.find('.debug-toolbar [aria-label^="Step Back"]').click();
  await stoppedAt(/sum\.s.*20:/);
  await editor.command('addend: Who Last Wrote This?');
  await editor.find('.quick-input-box input').fill('x2');
  await editor.press('Enter');
  await stoppedAt(/sum\.s.*14:/);
  await editor.press('Shift+F5');
  await editor.open('start.s');
  await editor.command('File: Revert File');
});

test('the Run lens runs the program', async () => {
  await editor.open('caller.s');
  await editor.find('.codelens-decoration a', 'Run').click();
  await editor.see('.repl .monaco-list-row', /exited\swith\sstatus\s42/);
  await editor.command('View: Toggle Panel Visibility');
  await editor.command('View: Show Explorer');
});

test('a definition in a binary input opens as disassembly', async () => {
  await editor.open('caller.s', 4, 12);
  await editor.press('F12');
  await editor.cursorIsAt('double.disassembly', 3);
  await editor.see('.editor-instance .view-line', /8b000000\s+add\sx0,\sx0,\sx0/);
  await editor.screenshot('disassembly');
});

test('the control-flow graph follows the cursor and leads to the source', async () => {
  await editor.open('sum.s', 14);
  await editor.command('addend: Show Control-Flow Graph');
  await editor.inPicture('.line.current', 'add').waitFor();
  assert.equal(await editor.inPicture('svg').locator('.edge').count(), 7);
  await editor.screenshot('control-flow');
  await editor.inPicture('.line', 'subs').click();
  await editor.cursorIsAt('sum.s', 16);
  await editor.open('larger.ll', 3);
  await editor.inPicture('.block', 'ret i64 %b').waitFor();
});

test('the listing and the expansion open beside the source', async () => {
  await editor.open('sum.s', 12, 6);
  await editor.command('addend: Show Macro Expansion');
  await editor.see('.editor-instance .view-line', /ldr\s+x3,\s\[x0\]/);
  await editor.command('addend: Show Listing');
  await editor.see('.editor-instance .view-line', /f8408403/);
  await editor.screenshot('listing');
  await editor.find('.editor-instance .view-line', /d65f03c0/).click();
  await editor.cursorIsAt('sum.s', 20);
});

test('the memory map shows an overflow as it is typed, and keeps names as text', async () => {
  await editor.open('startup.s', 29);
  await editor.command('addend: Show Memory Map');
  await editor.inPicture('.region', 'RAM').waitFor();
  await editor.inPicture('.symbol', '</script><b>').waitFor();
  await editor.press('End', '*', '2');
  await editor.inPicture('.region.overflow .excess').waitFor();
  await editor.screenshot('memory-map');
  await editor.inPicture('.symbol', 'font').click();
  await editor.cursorIsAt('startup.s', 18);
  await editor.command('File: Revert File');
});

test('comments suit the dialect', async () => {
  await editor.open('startup.s', 14);
  await editor.see('.statusbar-item', 'thumb');
  await editor.press('Control+/');
  await editor.see('.editor-instance .view-line', /@\swfi/);
  await editor.command('File: Revert File');
});

test('a click on the status item changes the target', async () => {
  await editor.open('start.s');
  await editor.find('.statusbar-item', 'aarch64-linux-gnu').click();
  await editor.pick('Change the target');
  await editor.pick('aarch64-none-elf');
  await editor.see('.statusbar-item', 'aarch64-none-elf');
  await editor.see('.tab:not(.dirty)', 'addend.toml');
  assert.match(onDisk('addend.toml'), /target = "aarch64-none-elf"/);
});

test('a missing binary gives the remedy', async () => {
  mkdirSync(join(editor.workspace, '.vscode'));
  writeFileSync(join(editor.workspace, '.vscode/settings.json'), '{ "addend.path": "./no-such-binary" }');
  await editor.see('.notification-list-item', 'Set addend.path to an addend binary');
});
