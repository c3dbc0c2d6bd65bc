// Tracks the source editor that the views and the status item describe.

import * as vscode from 'vscode';

import { isSource, type Server } from './server';

/** How long typing has to pause before the views are asked for again, in milliseconds. */
const PAUSE = 120;

export class Cursor implements vscode.Disposable {
  /** The source editor that last had the focus. It stays while a view has the focus. */
  editor: vscode.TextEditor | undefined;
  private readonly moved = new vscode.EventEmitter<vscode.TextEditor>();
  /** Fires after the cursor, any source text or the server's knowledge has changed. */
  readonly onDidSettle = this.moved.event;
  private timer: NodeJS.Timeout | undefined;
  private readonly listeners: vscode.Disposable[];

  constructor(server: Server) {
    this.listeners = [
      vscode.window.onDidChangeActiveTextEditor(this.update),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
        if (isSource(textEditor.document)) this.update();
      }),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.uri.scheme === 'file') this.update();
      }),
      vscode.languages.onDidChangeDiagnostics(this.update),
      server.onDidChangeState(this.update),
    ];
    this.update();
  }

  /** The editor for a command to act on. If there is none, tells the user. */
  require(): vscode.TextEditor | undefined {
    if (!this.editor) void vscode.window.showInformationMessage('Open an assembly, IR or linker script file first.');
    return this.editor;
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(this.moved, ...this.listeners).dispose();
  }

  private readonly update = (): void => {
    const active = vscode.window.activeTextEditor;
    if (active && isSource(active.document)) this.editor = active;
    if (this.editor?.document.isClosed) this.editor = undefined;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (this.editor) this.moved.fire(this.editor);
    }, PAUSE);
  };
}
