// Hosts the memory map and the control-flow graph, and sends them fresh data as the user types.

import * as vscode from 'vscode';

import type { Cursor } from './cursor';
import type { Drawing, Location } from './protocol';
import { reveal, type Server } from './server';

const PICTURES = {
  memoryMap: {
    command: 'addend.showMemoryMap',
    title: 'Memory Map',
    absent: 'This file is in no program, so nothing is laid out.',
  },
  controlFlow: {
    command: 'addend.showControlFlow',
    title: 'Control Flow',
    absent: 'Put the cursor in a function.',
  },
};

type Kind = keyof typeof PICTURES;

export function registerPictures(extension: vscode.Uri, server: Server, cursor: Cursor): vscode.Disposable {
  const files = vscode.Uri.joinPath(extension, 'dist');

  function register(kind: Kind): vscode.Disposable {
    const { command, title, absent } = PICTURES[kind];
    let panel: vscode.WebviewPanel | undefined;
    let drawn = '';

    async function draw(): Promise<void> {
      const editor = cursor.editor;
      if (!editor || !panel?.visible) return;
      const data = await server.ask(`addend/${kind}`, editor);
      const send = (drawing: Drawing) => panel?.webview.postMessage(drawing);
      // Between two functions, the last picture is of more use than none.
      const text = data ? JSON.stringify(data) : drawn;
      if (text !== drawn) await send({ kind, data } as Drawing);
      if (text === '') await send({ kind: 'nothing', data: absent });
      drawn = text;
      await send({ kind: 'cursor', data: { uri: editor.document.uri.toString(), line: editor.selection.active.line } });
    }

    function open(): void {
      if (!cursor.require()) return;
      if (panel) {
        panel.reveal(undefined, true);
        return;
      }
      const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
      panel = vscode.window.createWebviewPanel(command, title, place, { enableScripts: true, localResourceRoots: [files] });
      panel.webview.html = page(panel.webview, files);
      panel.onDidDispose(() => (panel = undefined));
      panel.webview.onDidReceiveMessage(async (message: Location | 'ready') => {
        if (message !== 'ready') return reveal(message, cursor.editor?.viewColumn);
        // A hidden page is thrown away, and loads again when it is shown.
        drawn = '';
        return draw();
      });
    }

    const close = { dispose: () => void panel?.dispose() };
    return vscode.Disposable.from(vscode.commands.registerCommand(command, open), cursor.onDidSettle(draw), close);
  }

  return vscode.Disposable.from(register('memoryMap'), register('controlFlow'));
}

/** The page holds no data: that arrives in messages, and is only ever set as text. */
function page(webview: vscode.Webview, files: vscode.Uri): string {
  const file = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(files, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'`;
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link rel="stylesheet" href="${file('picture.css')}">
</head>
<body><script nonce="${nonce}" src="${file('picture.js')}"></script></body>
</html>`;
}
