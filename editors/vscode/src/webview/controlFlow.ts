// Basic blocks as boxes of text, placed by dagre, with the branches drawn between them.

import { Graph, layout } from '@dagrejs/dagre';

import type { ControlFlow } from '../protocol';
import { element, linked, shape } from './dom';

/** Past this, laying out takes seconds and the picture says little. */
const MAX_BLOCKS = 500;
const EDGE_KINDS = ['always', 'taken', 'otherwise'];

interface Point {
  x: number;
  y: number;
}

export function drawControlFlow(page: HTMLElement, flow: ControlFlow): void {
  const title = element('h1', '', flow.title);
  if (flow.blocks.length > MAX_BLOCKS) {
    const message = `This function has ${flow.blocks.length} blocks. At most ${MAX_BLOCKS} are drawn.`;
    page.replaceChildren(title, element('p', 'quiet', message));
    return;
  }
  const boxes = flow.blocks.map(({ label, location, lines }) => {
    const rows = lines.map((line) => linked(element('div', 'line', line.text), line.location));
    return element('div', 'block', linked(element('div', 'label', label), location), ...rows);
  });
  const canvas = element('div', 'canvas', ...boxes);
  // The boxes have to be on the page before they can be measured.
  const legend = element('p', 'legend', element('span', 'taken', '── taken'), element('span', 'otherwise', '╌╌ not taken'));
  page.replaceChildren(title, ...(flow.edges.some(({ kind }) => kind !== 'always') ? [legend] : []), canvas);

  const size = { nodesep: 28, ranksep: 36, marginx: 8, marginy: 8, width: 0, height: 0 };
  const graph = new Graph({ multigraph: true }).setGraph(size);
  const nodes = boxes.map((box) => ({ box, width: box.offsetWidth, height: box.offsetHeight, x: 0, y: 0 }));
  const routes = flow.edges.map((edge) => ({
    edge,
    // A heavier edge is kept straighter, which suits the path that falls through.
    weight: edge.kind === 'taken' ? 1 : 2,
    width: 7 * edge.label.length,
    height: edge.label ? 14 : 0,
    points: [] as Point[],
    x: 0,
    y: 0,
  }));
  nodes.forEach((node, index) => graph.setNode(String(index), node));
  routes.forEach((route, index) => graph.setEdge(String(route.edge.from), String(route.edge.to), route, String(index)));
  layout(graph);

  for (const { box, x, y, width, height } of nodes) {
    Object.assign(box.style, { left: `${x - width / 2}px`, top: `${y - height / 2}px` });
  }
  const arrows = routes.flatMap(({ edge, points, x, y }) => [
    shape('path', { class: `edge ${edge.kind}`, d: curve(points), 'marker-end': `url(#${edge.kind})` }),
    ...(edge.label ? [shape('text', { class: edge.kind, x, y }, edge.label)] : []),
  ]);
  canvas.prepend(shape('svg', { width: size.width, height: size.height }, ...EDGE_KINDS.map(arrowhead), ...arrows));
}

function arrowhead(kind: string): Element {
  const frame = { viewBox: '0 0 10 10', refX: 9, refY: 5, markerWidth: 6, markerHeight: 6, orient: 'auto' };
  return shape('marker', { id: kind, ...frame }, shape('path', { class: kind, d: 'M0 0L10 5L0 10z' }));
}

/** A path through the first and last points that rounds off the corners between. */
function curve(points: Point[]): string {
  const steps = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0) return `M${x} ${y}`;
    return next ? `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}` : `L${x} ${y}`;
  });
  return steps.join('');
}
