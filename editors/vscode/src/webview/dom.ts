// Builds elements. Strings only ever become text nodes.

import type { Location } from '../protocol';

const host = acquireVsCodeApi();
const locations = new WeakMap<Element, Location>();

export function send(message: Location | 'ready'): void {
  host.postMessage(message);
}

export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function shape(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]): Element {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** Makes a click, or Enter, on `target` lead to the source. */
export function linked(target: HTMLElement, location: Location | null): HTMLElement {
  if (!location) return target;
  locations.set(target, location);
  target.classList.add('link');
  Object.assign(target, { tabIndex: 0, role: 'link' });
  target.addEventListener('click', () => {
    send(location);
  });
  target.addEventListener('keydown', (event) => {
    if (event.key === 'Enter') send(location);
  });
  return target;
}

/** Marks what came from the cursor's line. */
export function markCursor(uri: string, line: number): void {
  const same = (other: string) => decodeURIComponent(other).toLowerCase() === decodeURIComponent(uri).toLowerCase();
  for (const target of document.querySelectorAll('.link')) {
    const location = locations.get(target);
    target.classList.toggle('current', location?.range.start.line === line && same(location.uri));
  }
  document.querySelector('.block .current')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
}
