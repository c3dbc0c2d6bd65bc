// The requests that addend adds to LSP and DAP. docs/protocol.md describes them.

import type { Location, TextDocumentPositionParams, WorkspaceEdit } from 'vscode-languageclient';

export type { Location };

/** What the Run and Debug lenses pass to their commands. */
export interface Runnable {
  program: string;
  cwd: string;
}

export interface Status {
  /** Null for a file that is in no program. */
  program: string | null;
  programReason: string;
  target: string;
  targetReason: string;
  lineComment: string;
  /** The settings that decide the above, if there are any. */
  configuration: Location | null;
  /** The choices that `addend/configure` offers. */
  programs: string[];
  targets: string[];
}

export interface Line {
  text: string;
  location: Location | null;
}

export interface Sized {
  name: string;
  size: number;
  sizeText: string;
  location: Location | null;
}

export interface Section extends Sized {
  kind: 'code' | 'constants' | 'data' | 'zero' | 'load';
  /** From the start of its region. */
  offset: number;
  address: string;
  /** Its other address, where it is loaded in one place and runs in another. */
  note: string;
  overflows: boolean;
  symbols: Sized[];
}

export interface Region {
  name: string;
  address: string;
  /** Null where no script limits it. */
  length: number | null;
  used: number;
  summary: string;
  location: Location | null;
  sections: Section[];
}

export interface MemoryMap {
  title: string;
  regions: Region[];
}

export interface ControlFlow {
  title: string;
  blocks: { label: string; location: Location | null; lines: Line[] }[];
  edges: { from: number; to: number; kind: 'always' | 'taken' | 'otherwise'; label: string }[];
}

/** Each request's answer. All take a position in a document. */
export interface Answers {
  'addend/status': Status;
  'addend/configure': WorkspaceEdit;
  'addend/memoryMap': MemoryMap;
  'addend/controlFlow': ControlFlow;
  'addend/listing': { lines: Line[] };
  'addend/expandMacro': { name: string; expansion: string };
}

export type Params = TextDocumentPositionParams & { program?: string; target?: string };

/** What the extension sends to a picture. It sends back the `Location` that was clicked, or `'ready'`. */
export type Drawing =
  | { kind: 'memoryMap'; data: MemoryMap }
  | { kind: 'controlFlow'; data: ControlFlow }
  | { kind: 'nothing'; data: string }
  | { kind: 'cursor'; data: { uri: string; line: number } };
