// Each region as a bar to scale, over a table of its sections and their largest symbols.

import type { MemoryMap, Region, Section } from '../protocol';
import { element, linked } from './dom';

const percent = (part: number, whole: number) => `${(100 * part) / Math.max(whole, 1)}%`;

export function drawMemoryMap(page: HTMLElement, map: MemoryMap): void {
  page.replaceChildren(element('h1', '', map.title), ...map.regions.map(drawRegion));
}

function drawRegion(region: Region): HTMLElement {
  const overflows = region.length !== null && region.used > region.length;
  const heading = element(
    'header',
    '',
    linked(element('h2', '', region.name), region.location),
    element('span', 'quiet address', region.address),
    element('span', 'summary', region.summary),
  );
  const table = element('table', '', ...region.sections.flatMap(drawRows));
  return element('section', overflows ? 'region overflow' : 'region', heading, drawBar(region), table);
}

function drawBar({ length, used, sections }: Region): HTMLElement {
  const whole = Math.max(length ?? 0, used);
  const span = (className: string, offset: number, size: number) => {
    const made = element('div', className);
    Object.assign(made.style, { left: percent(offset, whole), width: percent(size, whole) });
    return made;
  };
  const parts = sections.map((section) => {
    const part = linked(span(`part ${section.kind}`, section.offset, section.size), section.location);
    part.title = `${section.name}: ${section.sizeText} at ${section.address}`;
    if (section.size / whole > 0.12) part.append(section.name);
    return part;
  });
  const excess = length !== null && used > length ? [span('excess', length, used - length)] : [];
  return element('div', 'bar', ...parts, ...excess);
}

function drawRows(section: Section): HTMLElement[] {
  const row = element(
    'tr',
    section.overflows ? 'section overflow' : 'section',
    element('td', 'name', element('span', `swatch ${section.kind}`), section.name),
    element('td', 'quiet address', section.address),
    element('td', 'size', section.sizeText),
    element('td', 'quiet note', section.note),
  );
  const symbols = section.symbols.map((symbol) => {
    const share = element('div', `share ${section.kind}`);
    share.style.width = percent(symbol.size, section.size);
    const name = Object.assign(element('td', 'name', symbol.name), { colSpan: 2, title: symbol.name });
    const cells = [name, element('td', 'size', symbol.sizeText), element('td', 'note', share)];
    return linked(element('tr', 'symbol', ...cells), symbol.location);
  });
  return [linked(row, section.location), ...symbols];
}
