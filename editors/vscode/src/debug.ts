// Starts the debug adapter, and adds what DAP has no request for.

import { dirname } from 'node:path';

import * as vscode from 'vscode';

import type { Cursor } from './cursor';
import type { Runnable } from './protocol';
import { LANGUAGES, plain, type Server } from './server';
import type { TextViews } from './textViews';

/** What the Variables view passes to its menu's commands. */
interface VariableContext {
  variable?: { name: string; evaluateName?: string };
}

export function registerDebugging(server: Server, cursor: Cursor, views: TextViews): vscode.Disposable {
  /** A lens passes its program. From a menu or a key, it is the current file's. */
  function runnable(argument?: Runnable | vscode.Uri): Runnable | undefined {
    if (argument && !(argument instanceof vscode.Uri)) return argument;
    const uri = argument ?? cursor.require()?.document.uri;
    return uri && { program: uri.fsPath, cwd: vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath ?? dirname(uri.fsPath) };
  }

  const launch = (what: Runnable): vscode.DebugConfiguration => ({ type: 'addend', request: 'launch', name: 'addend', ...what });

  async function start(argument: Runnable | vscode.Uri | undefined, noDebug: boolean): Promise<void> {
    const what = runnable(argument);
    if (!what) return;
    const configuration = { ...launch(what), ...(noDebug && { internalConsoleOptions: 'openOnSessionStart' }) };
    await vscode.debug.startDebugging(vscode.workspace.getWorkspaceFolder(vscode.Uri.file(what.cwd)), configuration, { noDebug });
  }

  const configurations: vscode.DebugConfigurationProvider = {
    resolveDebugConfiguration(folder, configuration) {
      if (configuration.request) return { cwd: folder?.uri.fsPath, ...configuration };
      const what = runnable();
      return what && { ...configuration, ...launch(what) };
    },
  };

  return vscode.Disposable.from(
    vscode.debug.registerDebugConfigurationProvider('addend', configurations),
    vscode.debug.registerDebugAdapterDescriptorFactory('addend', {
      createDebugAdapterDescriptor: () => new vscode.DebugAdapterExecutable(server.binary, ['dap']),
    }),
    vscode.debug.registerDebugAdapterTrackerFactory('addend', {
      createDebugAdapterTracker: () => ({
        onWillReceiveMessage: addUnsavedText,
        onDidSendMessage(message: { event?: string }) {
          if (['stopped', 'memory', 'invalidated'].includes(message.event ?? '')) void views.refreshMemory();
        },
      }),
    }),
    // The default would drop the `%` of an IR value and split `v0.4s`.
    vscode.languages.registerEvaluatableExpressionProvider(LANGUAGES, {
      provideEvaluatableExpression(document, position) {
        const range = document.getWordRangeAtPosition(position);
        return range && new vscode.EvaluatableExpression(range);
      },
    }),
    vscode.commands.registerCommand('addend.debug', (argument?: Runnable | vscode.Uri) => start(argument, false)),
    // A task would run the saved text, and call any status but 0 a failure to launch.
    vscode.commands.registerCommand('addend.run', (argument?: Runnable | vscode.Uri) => start(argument, true)),
    vscode.commands.registerCommand('addend.lastWrite', lastWrite),
    vscode.commands.registerCommand('addend.showMemory', async (context?: VariableContext) => {
      const expression = variableOf(context) ?? (await askForExpression('Show the memory at', wordAtCursor() ?? 'sp'));
      if (expression) await views.showMemory(expression);
    }),
  );
}

/** Adds the buffers as a launch is sent, so that they are fresh on a restart and are kept out of launch.json. */
function addUnsavedText(message: { command?: string; arguments?: { arguments?: object } }): void {
  const launch = { launch: message.arguments, restart: message.arguments?.arguments }[message.command ?? ''];
  if (!launch) return;
  const unsaved = vscode.workspace.textDocuments.filter((document) => document.isDirty && document.uri.scheme === 'file');
  Object.assign(launch, { documents: unsaved.map((document) => ({ path: document.uri.fsPath, text: document.getText() })) });
}

async function lastWrite(context?: VariableContext | vscode.Uri): Promise<void> {
  const expression =
    context instanceof vscode.Uri
      ? wordAtCursor()
      : (variableOf(context) ?? (await askForExpression('Who last wrote', wordAtCursor() ?? '')));
  const session = vscode.debug.activeDebugSession;
  if (!expression || !session) return;
  try {
    const answer = (await session.customRequest('addend/lastWrite', { expression })) as { description: string };
    vscode.window.setStatusBarMessage(plain(answer.description), 10_000);
  } catch (error) {
    void vscode.window.showInformationMessage(plain(error instanceof Error ? error.message : String(error)));
  }
}

function variableOf(context?: VariableContext): string | undefined {
  return context?.variable?.evaluateName ?? context?.variable?.name;
}

function wordAtCursor(): string | undefined {
  const editor = vscode.window.activeTextEditor;
  const range = editor?.selection.isEmpty ? editor.document.getWordRangeAtPosition(editor.selection.active) : editor?.selection;
  return range && editor?.document.getText(range);
}

function askForExpression(title: string, value: string): Thenable<string | undefined> {
  return vscode.window.showInputBox({ title, value, prompt: 'A register, a symbol or an address' });
}
