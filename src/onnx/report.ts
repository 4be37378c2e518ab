/** What a compiled model says of itself. */
import { checkFields } from '../format/model.ts';
import { isCount } from '../format/table.ts';
import { times } from '../support/arrays.ts';
import { isRecord } from '../support/options.ts';
import type { Task } from '../support/tasks.ts';
import { argmax, type Compiled, type EngineReport, type Output, type SchemeName } from './engine.ts';

/** How `simulate` compares with the clear model. It is measured, and is no bound: other inputs may do worse. */
export interface Agreement {
  /** In words, that it is measured and on what. */
  readonly basis: string;
  /** How many samples were tried. */
  readonly samples: number;
  /** For a classifier, the share of them that got the clear model's label, from 0 to 1. */
  readonly labels?: number;
  /** With the output `scores`, the largest absolute difference from a score of the clear model. */
  readonly maxError?: number;
}

export interface Report extends EngineReport {
  readonly scheme: SchemeName;
  readonly output: Output;
  readonly batch: number;
  /** Whether its keys have toy parameters, and so hide nothing. */
  readonly insecure: boolean;
  readonly agreement: Agreement;
}

/** More would make compiling slow, and tell little more. */
const MAX_MEASURED = 1000;

/** Scores that overflow, or are no number, agree if both do so alike. The distance stays finite, since it is stored as JSON. */
function distance(a: number, b: number): number {
  const difference = Object.is(a, b) ? 0 : Math.abs(a - b);
  return Number.isFinite(difference) ? difference : Number.MAX_VALUE;
}

export function* measureAgreement(compiled: Compiled, samples: readonly Float64Array[]): Task<Agreement> {
  const count = Math.min(samples.length, MAX_MEASURED);
  let [same, maxError] = [0, undefined as number | undefined];
  for (const sample of times(count, (index) => samples[Math.floor((index * samples.length) / count)])) {
    const expected = compiled.clear(sample);
    const result = compiled.rehearse?.(sample) ?? compiled.server.simulate([sample])[0];
    const label = typeof result === 'number' ? result : argmax(result);
    if (label === argmax(expected)) same++;
    if (typeof result !== 'number')
      maxError = result.reduce(
        (most, score, place) => Math.max(most, distance(score, expected[place])),
        maxError ?? 0,
      );
    yield;
  }
  const which = count < samples.length ? `${count} of the ${samples.length}` : `the ${count}`;
  return {
    basis: `Measured by simulation${compiled.rehearse ? ', with modelled noise,' : ''} on ${which} samples that also set the ranges. It is not a bound.`,
    samples: count,
    ...(compiled.isClassifier && { labels: same / count }),
    ...(maxError !== undefined && { maxError }),
  };
}

export function readAgreement(stored: unknown): Agreement {
  const { basis, samples, labels, maxError } = (isRecord(stored) ? stored : {}) as Partial<Agreement>;
  const areNumbers = [labels, maxError].every((value) => value === undefined || typeof value === 'number');
  checkFields('model', { agreement: typeof basis === 'string' && isCount(samples, 1) && areNumbers });
  return stored as Agreement;
}
