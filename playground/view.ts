/** Draws what the workers report. */
import { formatBytes, type Sighting, type Step } from './messages.ts';

const HEX_BYTES = 24;
const WEAVE_ROWS = 4;

export function find<Found extends HTMLElement>(selector: string, within: ParentNode = document): Found {
  return within.querySelector(selector) as Found;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Splitting on a pattern with one group puts its matches at the odd places. */
export function showCode(source: string): void {
  const body = source.slice(source.indexOf('export default'));
  const parts = body.split(/('[^']*'|\b\d[\d.e-]*|\b(?:const|return|export|default)\b|\b\w+(?=\())/);
  const classOf = (token: string): string => {
    if (/^['\d]/.test(token)) return 'literal';
    return /^(const|return|export|default)$/.test(token) ? 'keyword' : 'call';
  };
  const nodes = parts.map((part, index) =>
    index % 2 === 0 ? part : element('span', { className: classOf(part) }, part),
  );
  find('#code').replaceChildren(...nodes);
}

export function clearRun(): void {
  for (const step of document.querySelectorAll<HTMLElement>('.step')) {
    step.dataset.state = 'waiting';
    find('.time', step).textContent = '';
    find('.detail', step).textContent = step.dataset.about ?? '';
  }
  for (const selector of ['#seen', '#answer', '#verdict', '#problem']) find(selector).replaceChildren();
}

export function showProgress(name: Step, fraction: number | undefined): void {
  const step = find(`#${name}`);
  const bar = find<HTMLProgressElement>('progress', step);
  step.dataset.state = 'working';
  if (fraction === undefined) bar.removeAttribute('value');
  else bar.value = fraction;
}

export function showDone(name: Step, milliseconds: number, detail: string): void {
  const step = find(`#${name}`);
  step.dataset.state = 'done';
  find('.time', step).textContent =
    milliseconds < 1000 ? `${Math.ceil(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
  find('.detail', step).textContent = detail;
}

/** One square for each byte, coloured by its value. */
function weave(sample: Uint8Array): HTMLCanvasElement {
  const canvas = element('canvas', { width: Math.floor(sample.length / WEAVE_ROWS), height: WEAVE_ROWS });
  canvas.style.width = `${6 * canvas.width}px`;
  const context = canvas.getContext('2d') as CanvasRenderingContext2D;
  for (const [index, byte] of sample.entries()) {
    context.fillStyle = `hsl(${170 + byte / 2.4} 62% ${20 + (byte % 16) * 3}%)`;
    context.fillRect(Math.floor(index / WEAVE_ROWS), index % WEAVE_ROWS, 1, 1);
  }
  return canvas;
}

export function showSighting({ name, description, bytes, sample }: Sighting): void {
  const hex = Array.from(sample?.subarray(0, HEX_BYTES) ?? [], (byte) => byte.toString(16).padStart(2, '0'));
  const contents = sample
    ? [weave(sample), element('code', {}, hex.join(' '))]
    : ['Not secret: the operations, as data'];
  find('#seen').append(
    element(
      'li',
      {},
      element('div', {}, element('b', {}, name), element('small', {}, description)),
      element('div', { className: 'contents' }, ...contents),
      element('span', { className: 'size' }, formatBytes(bytes)),
    ),
  );
}

export function showAnswer(outputs: Record<string, number | boolean>, agrees: boolean): void {
  const written = (value: number | boolean): string =>
    typeof value === 'boolean'
      ? value
        ? 'yes'
        : 'no'
      : value.toLocaleString('en-US', { maximumFractionDigits: 3 });
  const entries = Object.entries(outputs).map(([name, value]) =>
    element('div', {}, element('dt', {}, name), element('dd', {}, written(value))),
  );
  find('#answer').replaceChildren(...entries);
  find('#verdict').className = agrees ? 'agrees' : 'differs';
  find('#verdict').textContent = agrees
    ? 'Matches the same computation in the clear'
    : 'Differs from the computation in the clear';
}
