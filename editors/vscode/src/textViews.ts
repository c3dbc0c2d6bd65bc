// The read-only documents beside the source: the listing, a macro's expansion, memory and disassembly.

import * as vscode from 'vscode';

import type { Cursor } from './cursor';
import type { Line } from './protocol';
import { reveal, type Server } from './server';

const LISTING = vscode.Uri.parse('addend:/Listing');
const EXPANSION = vscode.Uri.parse('addend:/Expansion');
const MEMORY = vscode.Uri.parse('addend:/Memory');

const note = (text: string): Line[] => text.split('\n').map((line) => ({ text: line, location: null }));

function editorOf(view: vscode.Uri): vscode.TextEditor | undefined {
  return vscode.window.visibleTextEditors.find((editor) => editor.document.uri.toString() === view.toString());
}

export class TextViews implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly contents = new Map<string, Line[]>();
  private readonly highlight = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('editor.selectionHighlightBackground'),
  });
  private readonly registrations: vscode.Disposable;
  private memoryExpression = '';

  constructor(
    private readonly server: Server,
    private readonly cursor: Cursor,
  ) {
    this.registrations = vscode.Disposable.from(
      this.changed,
      this.highlight,
      vscode.workspace.registerTextDocumentContentProvider('addend', this),
      vscode.workspace.registerTextDocumentContentProvider('addend-disassembly', {
        provideTextDocumentContent: (uri) => server.disassembly(uri),
      }),
      vscode.commands.registerCommand('addend.showListing', () => this.open(LISTING, 'addend-listing')),
      vscode.commands.registerCommand('addend.showExpansion', () => this.open(EXPANSION, 'arm-asm')),
      cursor.onDidSettle((editor) =>
        Promise.all([LISTING, EXPANSION].filter(editorOf).map((view) => this.refresh(view, editor))),
      ),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.uri.scheme === 'addend') this.followCursor();
      }),
      vscode.window.onDidChangeTextEditorSelection(async ({ textEditor, kind, selections: [selection] }) => {
        if (textEditor !== editorOf(LISTING) || kind !== vscode.TextEditorSelectionChangeKind.Mouse) return;
        const location = selection?.isEmpty && this.contents.get(LISTING.path)?.[selection.active.line]?.location;
        if (location) await reveal(location, cursor.editor?.viewColumn);
      }),
    );
  }

  provideTextDocumentContent(view: vscode.Uri): string {
    return (this.contents.get(view.path) ?? []).map((line) => line.text).join('\n');
  }

  async showMemory(expression: string): Promise<void> {
    this.memoryExpression = expression;
    await this.show(MEMORY, 'addend-listing');
    await this.refreshMemory();
  }

  async refreshMemory(): Promise<void> {
    const session = vscode.debug.activeDebugSession;
    if (session?.type !== 'addend' || !editorOf(MEMORY) || this.memoryExpression === '') return;
    try {
      const request = { kind: 'memory', expression: this.memoryExpression };
      this.set(MEMORY, ((await session.customRequest('addend/view', request)) as { lines: Line[] }).lines);
    } catch (error) {
      this.set(MEMORY, note(error instanceof Error ? error.message : String(error)));
    }
  }

  dispose(): void {
    this.registrations.dispose();
  }

  private async open(view: vscode.Uri, language: string): Promise<void> {
    const editor = this.cursor.require();
    if (!editor) return;
    await this.refresh(view, editor);
    await this.show(view, language);
    this.followCursor();
  }

  private async show(view: vscode.Uri, language: string): Promise<void> {
    const document = await vscode.languages.setTextDocumentLanguage(await vscode.workspace.openTextDocument(view), language);
    const viewColumn = editorOf(view)?.viewColumn ?? vscode.ViewColumn.Beside;
    await vscode.window.showTextDocument(document, { viewColumn, preserveFocus: true, preview: false });
  }

  private async refresh(view: vscode.Uri, editor: vscode.TextEditor): Promise<void> {
    if (view === LISTING) {
      const listing = await this.server.ask('addend/listing', editor);
      if (listing !== undefined) this.set(view, listing?.lines ?? note('Only assembly has a listing.'));
      this.followCursor();
    } else {
      const call = await this.server.ask('addend/expandMacro', editor);
      if (call) this.set(view, note(call.expansion));
      else if (!this.contents.has(view.path)) this.set(view, note('// Put the cursor on a call of a macro.'));
    }
  }

  private set(view: vscode.Uri, lines: Line[]): void {
    this.contents.set(view.path, lines);
    this.changed.fire(view);
  }

  /** Marks the rows of the listing that came from the cursor's line. */
  private followCursor(): void {
    const [source, listing] = [this.cursor.editor, editorOf(LISTING)];
    if (!source || !listing) return;
    const rows = (this.contents.get(LISTING.path) ?? []).flatMap(({ location }, row) =>
      location?.range.start.line === source.selection.active.line &&
      vscode.Uri.parse(location.uri).fsPath === source.document.uri.fsPath
        ? [new vscode.Range(row, 0, row, 0)]
        : [],
    );
    listing.setDecorations(this.highlight, rows);
    if (rows[0]) listing.revealRange(rows[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }
}
