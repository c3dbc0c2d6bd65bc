// Builds addend.vsix for this platform, with the binary inside: `$ADDEND`, or else a release build.

import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';

import { createVSIX } from '@vscode/vsce';
import { build } from 'esbuild';

const extension = resolve(import.meta.dirname, '..');
const repository = resolve(extension, '../..');

function buildBinary() {
  const args = ['build', '--release', '--locked', '--bin', 'addend', '--message-format', 'json-render-diagnostics'];
  const options = { cwd: repository, encoding: 'utf8', maxBuffer: Infinity, stdio: ['ignore', 'pipe', 'inherit'] };
  const messages = execFileSync('cargo', args, options).trim().split('\n');
  return messages.map((line) => JSON.parse(line).executable).findLast(Boolean);
}

const binary = process.env.ADDEND ? resolve(process.env.ADDEND) : buildBinary();
process.chdir(extension);
for (const folder of ['bin', 'dist']) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
}
copyFileSync(binary, join('bin', process.platform === 'win32' ? 'addend.exe' : 'addend'));
for (const file of ['analysis/addend.schema.json', 'LICENSE-APACHE', 'LICENSE-MIT']) {
  copyFileSync(join(repository, file), join('dist', file.split('/').at(-1)));
}

const shared = { bundle: true, minify: true, outdir: 'dist', legalComments: 'linked' };
await build({ ...shared, entryPoints: ['src/extension.ts'], platform: 'node', external: ['vscode'] });
await build({ ...shared, entryPoints: ['src/webview/picture.ts', 'src/webview/picture.css'] });

await createVSIX({
  packagePath: 'addend.vsix',
  target: `${process.platform}-${process.arch === 'arm' ? 'armhf' : process.arch}`,
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
