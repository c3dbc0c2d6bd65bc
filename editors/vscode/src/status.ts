// The status item: the file's program and target, why they were chosen, and a way to change them.

import * as vscode from 'vscode';

import type { Cursor } from './cursor';
import type { Params, Status } from './protocol';
import { isSource, plain, reveal, type Server } from './server';

export function registerStatus(server: Server, cursor: Cursor): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('addend.status', vscode.StatusBarAlignment.Right, 101);
  item.name = 'addend';
  let comments: { marker: string; registration: vscode.Disposable } | undefined;

  function showForSources(): void {
    const document = vscode.window.activeTextEditor?.document;
    if (document && document.uri.scheme !== 'addend' && !isSource(document)) item.hide();
    else if (item.text) item.show();
  }

  /** `@`, `//` or `;`, whichever the target's assembler takes. */
  function useCommentMarker(marker: string): void {
    if (comments?.marker === marker) return;
    comments?.registration.dispose();
    const configuration = { comments: { lineComment: marker, blockComment: ['/*', '*/'] as [string, string] } };
    comments = { marker, registration: vscode.languages.setLanguageConfiguration('arm-asm', configuration) };
  }

  async function update(editor: vscode.TextEditor): Promise<void> {
    const status = await server.ask('addend/status', editor);
    if (server.failure !== undefined) {
      Object.assign(item, { text: '$(error) addend', tooltip: server.failure, command: 'addend.restart' });
    } else if (status) {
      const text = `$(chip) ${plain(`${status.program ?? 'no program'} · ${status.target}`)}`;
      Object.assign(item, { text, tooltip: `${status.programReason}\n${status.targetReason}`, command: 'addend.configure' });
      if (editor.document.languageId === 'arm-asm') useCommentMarker(status.lineComment);
    }
    showForSources();
  }

  return vscode.Disposable.from(
    item,
    { dispose: () => void comments?.registration.dispose() },
    cursor.onDidSettle(update),
    vscode.window.onDidChangeActiveTextEditor(showForSources),
    vscode.commands.registerCommand('addend.configure', () => configure(server, cursor)),
  );
}

async function configure(server: Server, cursor: Cursor): Promise<void> {
  const editor = cursor.require();
  const status = editor && (await server.ask('addend/status', editor));
  const change = status && (await chooseChange(status));
  const edit = editor && change && (await server.ask('addend/configure', editor, change));
  for (const uri of edit ? await server.applyEdit(edit) : []) {
    const document = await vscode.workspace.openTextDocument(uri);
    await document.save();
    await vscode.window.showTextDocument(document, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
  }
}

async function chooseChange(status: Status): Promise<Partial<Params> | undefined> {
  const { configuration } = status;
  const choices = [
    {
      label: 'Change the target',
      description: status.target,
      detail: plain(status.targetReason),
      choose: async () => {
        const target = await pickOrType(status.targets, 'Target triple');
        return target === undefined ? undefined : { target };
      },
    },
    {
      label: 'Change the program',
      description: plain(status.program ?? 'none'),
      detail: plain(status.programReason),
      choose: async () => {
        const program = await pickOrType(status.programs, 'Program to put this file in');
        return program === undefined ? undefined : { program };
      },
    },
    configuration
      ? { label: 'Open the configuration', choose: () => reveal(configuration).then(() => undefined) }
      : { label: 'Write addend.toml', detail: 'Starts from what was inferred.', choose: () => Promise.resolve({}) },
  ];
  return (await vscode.window.showQuickPick(choices, { title: 'addend' }))?.choose();
}

async function pickOrType(names: string[], title: string): Promise<string | undefined> {
  const items = [...names.map((name) => ({ label: plain(name), name })), { label: 'Another…', name: undefined }];
  const item = await vscode.window.showQuickPick(items, { title });
  return item && (item.name ?? ((await vscode.window.showInputBox({ title }))?.trim() || undefined));
}
