/** BFV and CKKS circuits that nobody chose: operations in any order, on lengths that fit a ciphertext or span several. */
import { CipherloomError } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { test } from 'vitest';
import { LONG_SECONDS, SEED } from './environment.ts';
import { seededRandom } from './integers.ts';
import { range } from './vector-values.ts';

const LENGTHS = [1, 2, 3, 8, 13, 64, 100, 128, 129, 256, 300];

function operationsOf(library, isCkks, random) {
  const number = () => (random.below(9) - 4) / (isCkks ? random.pick([1, 3, 4]) : 1);
  const operand = (x, others) => {
    const fitting = others.filter((other) => [1, x.length].includes(other.length) || x.length === 1);
    return random.pick([number(), range(x.length, number), random.pick(fitting), random.pick(fitting)]);
  };
  const common = [
    (x, others) => x.add(operand(x, others)),
    (x, others) => x.sub(operand(x, others)),
    (x, others) => x.mul(operand(x, others)),
    (x) => x.neg(),
    (x) => x.square(),
    (x) => x.sum(),
    (x) => x.rotate(random.below(600) - 300),
    (x) => {
      const from = random.below(x.length);
      return x.slice(from, from + 1 + random.below(x.length - from));
    },
    (x) => x.polynomial(range(1 + random.below(5), number)),
    (x) =>
      library.matVec(
        range(random.pick([1, 3, 8]), () => range(x.length, number)),
        x,
      ),
  ];
  const ofCkks = [
    (x) => x.mean(),
    (x) => x.variance(),
    (x) => x.conjugate(),
    (x) => x.mul({ re: number(), im: number() }),
    (x) => x.approximate(Math.sin),
  ];
  return isCkks ? [...common, ...ofCkks] : common;
}

function attempt(library, isCkks, random) {
  const length = random.pick(LENGTHS);
  const low = random.below(7) - 4;
  const unit = random.pick(isCkks ? [1, 1, 1e-9, 0.01, 300] : [1, 1, 1000, 2 ** 40]);
  const typeOf = (size) => library.vector(size, { range: [unit * low, unit * (low + random.below(4))] });
  const inputs = { a: typeOf(length), b: typeOf(random.pick([1, length])), c: library.plain(typeOf(length)) };
  const options = isCkks
    ? { tolerance: random.pick([0.1, 1e-4]) }
    : random.pick([{}, {}, { plainModulus: 65_537 }]);
  const operations = operationsOf(library, isCkks, random);
  const body = ({ a, b, c }) => {
    const values = [a, b];
    for (let left = 2 + random.below(7); left > 0; left--) {
      const x = random.pick([values.at(-1), random.pick(values)]);
      values.push(random.pick(operations)(x, [...values, c]));
    }
    return { last: values.at(-1), other: random.pick(values) };
  };
  return library.circuit(inputs, body, options);
}

/** One that toy keys can be made for. */
export function randomCircuit(library, isCkks, random) {
  for (;;) {
    try {
      const circuit = attempt(library, isCkks, random);
      if (circuit.cost().depth > 9) continue;
      library.plan({ circuits: [circuit], insecure: true });
      return circuit;
    } catch (error) {
      const isTooMuch =
        ['TOO_DEEP', 'TOO_LARGE', 'INVALID_CIRCUIT'].includes(error.code) || /complex/.test(error.message);
      if (!(error instanceof CipherloomError && isTooMuch)) throw error;
    }
  }
}

/** A test for each scheme, which gives `check` at least this many circuits, and more for as long as a long run lasts. */
export function testRandomCircuits(least, check) {
  test.each([
    ['bfv', bfv],
    ['ckks', ckks],
  ])('%s', { timeout: 1000 * (LONG_SECONDS + 180) }, async (name, library) => {
    const end = performance.now() + 1000 * LONG_SECONDS;
    let number = 0;
    for (; number < least || performance.now() < end; number++) {
      const random = seededRandom(SEED * 2 ** 32 + number);
      await check(library, randomCircuit(library, library === ckks, random), random, number).catch(
        (cause) => {
          throw new Error(`Circuit ${number} failed.`, { cause });
        },
      );
    }
    if (LONG_SECONDS > 0) console.log(`${name}: ${number} circuits`);
  });
}
