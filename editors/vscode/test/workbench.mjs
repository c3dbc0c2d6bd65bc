// Installs addend.vsix into code-server, and drives that in Chromium.

import { execFileSync, spawn } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';

import { chromium } from 'playwright-core';

const extension = resolve(import.meta.dirname, '..');
const codeServer = process.env.CODE_SERVER_DIR ?? resolve(extension, '../../target/editors/cs');

const SETTINGS = {
  'telemetry.telemetryLevel': 'off',
  'update.mode': 'none',
  'extensions.autoUpdate': false,
  'extensions.autoCheckUpdates': false,
  'extensions.ignoreRecommendations': true,
  'workbench.enableExperiments': false,
  'workbench.startupEditor': 'none',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'workbench.colorTheme': 'Default Dark Modern',
  'chat.disableAIFeatures': true,
  'remote.autoForwardPorts': false,
  'json.schemaDownload.enable': false,
  'window.commandCenter': false,
  'editor.stickyScroll.enabled': false,
  'window.title': 'workspace',
  'debug.internalConsoleOptions': 'neverOpen',
  'git.enabled': false,
  'files.autoSave': 'off',
  'editor.minimap.enabled': false,
  'editor.quickSuggestions': { other: 'off' },
};

const BROWSER_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export class Workbench {
  folder = mkdtempSync(join(tmpdir(), 'addend-'));
  workspace = join(this.folder, 'workspace');

  async start() {
    cpSync(join(extension, '../test-workspace'), this.workspace, { recursive: true });
    execFileSync(join(extension, 'bin/addend'), ['as', 'double.txt', '-o', 'double.o'], { cwd: join(this.workspace, 'prebuilt') });
    mkdirSync(join(this.folder, 'data/User'), { recursive: true });
    writeFileSync(join(this.folder, 'data/User/settings.json'), JSON.stringify(SETTINGS));
    const url = await this.serve();
    const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
    this.browser = await chromium.launch({ executablePath, args: BROWSER_FLAGS });
    this.page = await this.browser.newPage({ viewport: { width: 1280, height: 720 } });
    this.page.setDefaultTimeout(Number(process.env.PATIENCE ?? 90) * 1000);
    await this.page.goto(`${url}?folder=${encodeURIComponent(this.workspace)}`, { timeout: 180_000 });
    await this.find('.explorer-item', 'firmware').waitFor({ timeout: 180_000 });
  }

  async serve() {
    const node = join(codeServer, 'bin/node');
    const args = [join(codeServer, 'share/code-server/out/node/entry.js'), '--disable-telemetry', '--disable-update-check'];
    args.push('--user-data-dir', join(this.folder, 'data'), '--extensions-dir', join(this.folder, 'extensions'));
    const env = { ...process.env, EXTENSIONS_GALLERY: '{}', XDG_CONFIG_HOME: this.folder, XDG_DATA_HOME: this.folder };
    execFileSync(node, [...args, '--install-extension', join(extension, 'addend.vsix')], { env });
    args.push('--bind-addr', '127.0.0.1:0', '--auth', 'none', '--disable-workspace-trust', '--disable-proxy');
    this.server = spawn(node, args, { env, detached: true, stdio: ['ignore', 'pipe', 'ignore'] });
    for await (const line of createInterface(this.server.stdout)) {
      const url = /HTTP server listening on (\S+)/.exec(line)?.[1];
      if (url) return url;
    }
    throw new Error('code-server ended before it listened');
  }

  async stop() {
    await this.browser?.close();
    if (this.server) process.kill(-this.server.pid, 'SIGKILL');
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  find(selector, hasText) {
    return this.page.locator(selector, { hasText }).first();
  }

  see(selector, hasText) {
    return this.find(selector, hasText).waitFor();
  }

  /** Finds within the picture that is showing. */
  inPicture(selector, hasText) {
    const frame = this.page.frameLocator('iframe.webview.ready:visible').frameLocator('#active-frame');
    return frame.locator(selector, { hasText }).first();
  }

  async pick(label) {
    await this.find('.quick-input-list .monaco-list-row:visible', label).click();
  }

  async quickOpen(text) {
    await this.page.keyboard.press('F1');
    await this.find('.quick-input-box input').fill(text);
  }

  async command(name) {
    await this.quickOpen(`>${name}`);
    await this.pick(name);
  }

  async open(name, line = 1, column = 1) {
    await this.quickOpen(`${name}:${line}:${column}`);
    await this.pick(name);
    await this.cursorIsAt(name, line);
  }

  async cursorIsAt(name, line) {
    await this.see('.editor-group-container.active .tab.active', name);
    await this.see('.statusbar-item', `Ln ${line},`);
  }

  /** Unsaved text is thrown away. */
  async closeEditors() {
    await this.command('View: Close All Editor Groups');
    const [question, empty] = [this.find('.monaco-dialog-box .monaco-button', "Don't Save"), this.find('.editor-group-container.empty')];
    await question.or(empty).first().waitFor();
    if (await question.isVisible()) await question.click();
    await this.find('.editor-group-container .tab').waitFor({ state: 'detached' });
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Saves a picture of the window, if `$SCREENSHOTS` names a folder for it. */
  async screenshot(name) {
    if (!process.env.SCREENSHOTS) return;
    // A tooltip under the pointer would show a path, and hovers and lenses take a moment to settle.
    await this.page.mouse.move(0, 0);
    await this.page.waitForTimeout(1500);
    await this.page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
  }
}
