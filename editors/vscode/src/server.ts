// Finds the binary, and keeps the language server running.

import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';

import * as vscode from 'vscode';
import { CloseAction, ErrorAction, LanguageClient, State } from 'vscode-languageclient/node';

import type { Answers, Location, Params } from './protocol';

export const LANGUAGES = ['arm-asm', 'llvm', 'linkerscript'];

/** How often a server that keeps stopping is started again without asking. */
const MAX_RESTARTS = 3;

export function isSource(document: vscode.TextDocument): boolean {
  return document.uri.scheme === 'file' && LANGUAGES.includes(document.languageId);
}

function settings(): object {
  return { hints: vscode.workspace.getConfiguration('addend').get('hints') };
}

export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel('addend', { log: true });
  private readonly stateChanged = new vscode.EventEmitter<void>();
  readonly onDidChangeState = this.stateChanged.event;
  private client: LanguageClient | undefined;
  private starting = Promise.resolve();
  /** Why there is no server, if it has failed. */
  failure: string | undefined;

  constructor(private readonly extension: vscode.Uri) {}

  get binary(): string {
    const setting = vscode.workspace.isTrusted ? vscode.workspace.getConfiguration('addend').get<string>('path', '') : '';
    if (setting === '') {
      return join(this.extension.fsPath, 'bin', process.platform === 'win32' ? 'addend.exe' : 'addend');
    }
    const path = setting.replace(/^~(?=[\\/])/, homedir);
    const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
    // A bare name is looked for on PATH.
    return folder !== undefined && /[\\/]/.test(path) && !isAbsolute(path) ? join(folder, path) : path;
  }

  /** Starts the server, after stopping any that is running. */
  restart(): Promise<void> {
    return (this.starting = this.starting.then(() => this.start()));
  }

  /** Asks about the cursor's place. Gives null if there is no answer, and undefined if an edit overtook it. */
  async ask<Method extends keyof Answers>(
    method: Method,
    editor: vscode.TextEditor,
    extra: Partial<Params> = {},
  ): Promise<Answers[Method] | null | undefined> {
    await this.starting;
    if (this.client?.state !== State.Running) return null;
    const params = this.client.code2ProtocolConverter.asTextDocumentPositionParams(
      editor.document,
      editor.selection.active,
    );
    try {
      return await this.client.sendRequest<Answers[Method] | null>(method, { ...params, ...extra });
    } catch (error) {
      this.log.debug(`${method}: ${String(error)}`);
      // The user asked for this one, so a refusal needs its reason.
      if (method === 'addend/configure' && error instanceof Error) void vscode.window.showErrorMessage(plain(error.message));
      return undefined;
    }
  }

  /** The text of a symbol that a binary input defines, or why there is none. */
  async disassembly(uri: vscode.Uri): Promise<string> {
    await this.starting;
    if (this.client?.state !== State.Running) return '// The addend server is not running.';
    return (await this.client.sendRequest<{ text: string }>('addend/disassembly', { uri: uri.toString() })).text;
  }

  async sendSettings(): Promise<void> {
    await this.client?.sendNotification('workspace/didChangeConfiguration', { settings: settings() });
  }

  async applyEdit(edit: Answers['addend/configure']): Promise<vscode.Uri[]> {
    const converted = await this.client?.protocol2CodeConverter.asWorkspaceEdit(edit);
    return converted && (await vscode.workspace.applyEdit(converted)) ? converted.entries().map(([uri]) => uri) : [];
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => {
      this.log.warn(String(error));
    });
  }

  dispose(): void {
    this.stateChanged.dispose();
    this.log.dispose();
  }

  private async start(): Promise<void> {
    await this.stop();
    this.failure = undefined;
    try {
      const { stdout } = await promisify(execFile)(this.binary, ['--version'], { timeout: 30_000 });
      this.log.info(`${stdout.trim()} at ${this.binary}`);
      this.client = this.createClient();
      await this.client.start();
    } catch (error) {
      this.log.error(String(error));
      void this.fail(`Cannot run ${this.binary}. Set addend.path to an addend binary, or reinstall the extension.`);
    }
    this.stateChanged.fire();
  }

  private createClient(): LanguageClient {
    let restarts = 0;
    const client = new LanguageClient(
      'addend',
      { command: this.binary, args: ['lsp'] },
      {
        documentSelector: [
          ...[...LANGUAGES, 'addend-isa'].map((language) => ({ scheme: 'file', language })),
          { scheme: 'file', pattern: '**/addend.toml' },
        ],
        outputChannel: this.log,
        initializationOptions: settings,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            if (restarts++ < MAX_RESTARTS) return { action: CloseAction.Restart, handled: true };
            void this.fail('The addend server keeps stopping. The log has its last words; restart it to go on.');
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
      },
    );
    client.registerFeature({
      fillClientCapabilities: (capabilities) => (capabilities.experimental = { addendDisassembly: true }),
      initialize: () => undefined,
      getState: () => ({ kind: 'static' }),
      clear: () => undefined,
    });
    client.onDidChangeState(() => {
      this.stateChanged.fire();
    });
    return client;
  }

  private async fail(message: string): Promise<void> {
    this.failure = message;
    this.stateChanged.fire();
    const choice = await vscode.window.showErrorMessage(plain(message), 'Restart', 'Show Log', 'Open Setting');
    if (choice === 'Restart') await this.restart();
    if (choice === 'Show Log') this.log.show();
    if (choice === 'Open Setting') await vscode.commands.executeCommand('workbench.action.openSettings', 'addend.path');
  }
}

/** Keeps a notification or a label from reading `[a](command:b)` as a link, or `$(a)` as an icon. */
export function plain(text: string): string {
  return text.replace(/([\]$])\(/g, '$1\u200b(');
}

/** Shows `location`, in the editor that already has its file if there is one. */
export async function reveal(location: Location, viewColumn?: vscode.ViewColumn): Promise<void> {
  const uri = vscode.Uri.parse(location.uri);
  const { start, end } = location.range;
  const open = vscode.window.visibleTextEditors.find((editor) => editor.document.uri.fsPath === uri.fsPath);
  await vscode.window.showTextDocument(uri, {
    viewColumn: open?.viewColumn ?? viewColumn ?? vscode.ViewColumn.One,
    selection: new vscode.Range(start.line, start.character, end.line, end.character),
  });
}
