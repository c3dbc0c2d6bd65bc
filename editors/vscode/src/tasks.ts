// Build, check and run, as tasks in the terminal.

import * as vscode from 'vscode';

import type { Server } from './server';

interface Definition extends vscode.TaskDefinition {
  command: string;
  args?: string[];
}

function createTask(server: Server, definition: Definition, scope: vscode.WorkspaceFolder | vscode.TaskScope): vscode.Task {
  // A process, not a shell line, so that a file's name is never read as a command.
  const execution = new vscode.ProcessExecution(server.binary, [definition.command, ...(definition.args ?? [])]);
  // No problem matcher: the server has already reported the same errors.
  const task = new vscode.Task(definition, scope, definition.command, 'addend', execution, []);
  if (definition.command === 'build') task.group = vscode.TaskGroup.Build;
  task.presentationOptions = { clear: true, focus: definition.command === 'run' };
  return task;
}

export function registerTasks(server: Server): vscode.Disposable {
  return vscode.tasks.registerTaskProvider('addend', {
    provideTasks: () =>
      (vscode.workspace.workspaceFolders ?? []).flatMap((folder) =>
        ['build', 'check', 'run'].map((command) => createTask(server, { type: 'addend', command }, folder)),
      ),
    resolveTask: (task) => createTask(server, task.definition as Definition, task.scope ?? vscode.TaskScope.Workspace),
  });
}
