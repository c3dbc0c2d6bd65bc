// The page of both pictures: draws what the extension sends.

import type { Drawing } from '../protocol';
import { drawControlFlow } from './controlFlow';
import { element, markCursor, send } from './dom';
import { drawMemoryMap } from './memoryMap';

window.addEventListener('message', ({ data: drawing }: MessageEvent<Drawing>) => {
  const { scrollX, scrollY } = window;
  switch (drawing.kind) {
    case 'cursor':
      markCursor(drawing.data.uri, drawing.data.line);
      return;
    case 'nothing':
      document.body.replaceChildren(element('p', 'quiet', drawing.data));
      return;
    case 'memoryMap':
      drawMemoryMap(document.body, drawing.data);
      break;
    case 'controlFlow':
      drawControlFlow(document.body, drawing.data);
      break;
  }
  window.scrollTo(scrollX, scrollY);
});

send('ready');
