/** What operators throw. The walk over the graph adds the node's name. */
import { CipherloomError } from '../../../support/errors.ts';
import { shown } from '../../../support/names.ts';
import type { Node } from '../../read/graph.ts';

/** Valid ONNX that cannot be run here. The message follows the operator's name: "Div" + "of encrypted integers". */
export class Unsupported extends Error {}

/** A node that breaks ONNX's own rules. */
export class Invalid extends Error {}

export function check(holds: boolean, fault: string): asserts holds {
  if (!holds) throw new Invalid(fault);
}

export const invalidModel = (cause: string): CipherloomError =>
  new CipherloomError('CORRUPT', `The model is not valid ONNX: ${cause}.`);

/** Far more than a real model has, so that only a made-up one's message is cut. */
const MOST_LISTED = 200;

function listed(items: readonly string[], separator: string): string {
  const rest = items.length > MOST_LISTED ? [`and ${items.length - MOST_LISTED} more`] : [];
  return [...items.slice(0, MOST_LISTED), ...rest].join(separator);
}

/** All that is unsupported in a model, for one message. */
export class Problems {
  readonly #nodes = new Map<string, Set<string>>();

  get isEmpty(): boolean {
    return this.#nodes.size === 0;
  }

  add(node: Node, detail = ''): void {
    const what = `${node.domain && `${shown(node.domain)}.`}${shown(node.op)} ${detail}`.trimEnd();
    this.#nodes.set(what, (this.#nodes.get(what) ?? new Set<string>()).add(`'${shown(node.name, 100)}'`));
  }

  toError(): CipherloomError {
    const lines = [...this.#nodes].map(
      ([what, names]) => `- ${what}, at ${names.size > 1 ? 'nodes' : 'node'} ${listed([...names], ', ')}`,
    );
    return new CipherloomError(
      'INVALID_CIRCUIT',
      `The model uses what is not supported on encrypted inputs:\n${listed(lines, '\n')}`,
    );
  }
}
