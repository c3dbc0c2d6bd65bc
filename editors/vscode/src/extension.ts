// The extension only connects: every fact that it shows comes from the server or the debug adapter.

import * as vscode from 'vscode';

import { Cursor } from './cursor';
import { registerDebugging } from './debug';
import { registerPictures } from './pictures';
import { Server } from './server';
import { registerStatus } from './status';
import { registerTasks } from './tasks';
import { TextViews } from './textViews';

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (running = new Server(context.extensionUri));
  const cursor = new Cursor(server);
  const views = new TextViews(server, cursor);
  context.subscriptions.push(
    server,
    cursor,
    views,
    registerStatus(server, cursor),
    registerPictures(context.extensionUri, server, cursor),
    registerDebugging(server, cursor, views),
    registerTasks(server),
    vscode.commands.registerCommand('addend.restart', () => server.restart()),
    vscode.commands.registerCommand('addend.showLog', () => {
      server.log.show();
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration('addend.path')) await server.restart();
      else if (change.affectsConfiguration('addend')) await server.sendSettings();
    }),
  );
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
