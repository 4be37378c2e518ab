import { type Definition, drawsRandom } from '../integer/circuit/definition.ts';
import { runNow } from '../support/tasks.ts';
import { planOf } from './plan/circuits.ts';

/** Throws what a run would for a circuit that columns cannot do, with no key. Only a suspect one is planned to find out. */
export function checkRunnable(definition: Definition): void {
  if (drawsRandom(definition)) runNow(planOf(definition, 'whole'));
}
