/// <reference types="vite/client" />
/** The page: it reads the form, starts a client, and shows what happens. */
import { EXAMPLES, type Example, parseField, type Values } from './examples.ts';
import type { Order, Report } from './messages.ts';
import {
  clearRun,
  element,
  find,
  showAnswer,
  showCode,
  showDone,
  showProgress,
  showSighting,
} from './view.ts';

const SOURCES = import.meta.glob<string>('./circuits/*.ts', {
  query: '?raw',
  import: 'default',
  eager: true,
});

/** That of the CKKS circuit. The other schemes give whole numbers, which must be equal. */
const TOLERANCE = 1e-4;

let chosen = EXAMPLES[0];
let client: Worker | undefined;

/** Ending the client's worker ends the server's and the device's with it. */
function stop(problem = ''): void {
  client?.terminate();
  client = undefined;
  if (problem) clearRun();
  find('#problem').textContent = problem;
  find('#run').textContent = 'Encrypt and run';
}

function choose(example: Example): void {
  stop();
  clearRun();
  chosen = example;
  for (const button of find('#examples').children) button.ariaPressed = String(button.id === example.id);
  find('#story').textContent = example.story;
  const labels = example.fields.map(({ name, label, initial, range }) =>
    element(
      'label',
      {},
      element('span', {}, label, element('small', {}, `${range[0]} to ${range[1].toLocaleString('en-US')}`)),
      element('input', { name, value: initial, autocomplete: 'off' }),
    ),
  );
  find('#fields').replaceChildren(...labels);
  showCode(SOURCES[`./circuits/${example.id}.ts`]);
}

function readForm(): Values {
  const form = new FormData(find<HTMLFormElement>('form'));
  const lists = chosen.fields.map((field) => parseField(field, String(form.get(field.name)), chosen.scheme));
  if (lists.some(({ length }) => length !== lists[0].length))
    throw new Error('The lists must be equally long.');
  return Object.fromEntries(chosen.fields.map(({ name }, index) => [name, lists[index]]));
}

function receive(report: Report, values: Values): void {
  if (report.kind === 'progress') showProgress(report.step, report.fraction);
  else if (report.kind === 'done') showDone(report.step, report.milliseconds, report.detail);
  else if (report.kind === 'seen') showSighting(report.sighting);
  else if (report.kind === 'failed') stop(report.message);
  else {
    const { outputs } = report;
    const expected = Object.entries(chosen.inTheClear(values));
    const agrees = expected.every(
      ([name, value]) => Math.abs(Number(outputs[name]) - Number(value)) <= TOLERANCE,
    );
    showAnswer(outputs, agrees);
    stop();
  }
}

function start(values: Values): void {
  client = new Worker(new URL('./client.ts', import.meta.url), { type: 'module' });
  client.onmessage = ({ data }) => receive(data, values);
  client.onerror = () => stop("The client's worker did not start.");
  client.postMessage({ example: chosen.id, values } satisfies Order);
  find('#run').textContent = 'Stop';
}

find('form').onsubmit = (event) => {
  event.preventDefault();
  clearRun();
  if (client) return stop();
  try {
    start(readForm());
  } catch (error) {
    stop((error as Error).message);
  }
};

for (const example of EXAMPLES) {
  const { id, title, scheme } = example;
  const properties = { id, type: 'button', onclick: () => choose(example) } as const;
  find('#examples').append(element('button', properties, title, element('small', {}, scheme.toUpperCase())));
}
choose(chosen);
