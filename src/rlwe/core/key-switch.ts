/**
 * Key switching. A polynomial is cut into digits, each the centred remainder modulo a few of its primes. The sum of
 * the digits times a key is the wanted pair times the special primes, which are then divided out.
 *
 * `single` and `hybrid` take that sum modulo every prime, so each digit needs a transform for each. `decomposed` (Kim,
 * Lee, Seo and Song, 2023) cuts the key into digits too. Products of two digits are small integers, which a short
 * auxiliary base holds exactly. It needs fewer transforms when digits are many, and a larger key on the device.
 */
import { chunks } from '../../support/arrays.ts';
import { bitsOf, productOf, shared, without } from '../algebra/residues.ts';
import { join, type Polynomial, type ProgramBuilder, select, type Term } from '../program/builder.ts';
import type { ProgramRunner } from '../program/runner.ts';
import type { Encrypted } from './encryption.ts';
import { loadAt, loadMask, type SwitchingKey, switchingKeyLayout } from './keys.ts';
import { auxiliaryPrimes, digitsOf, type Parameters } from './parameters.ts';

/** A key on a device. Its primes are cut into blocks, of which only `decomposed` has more than one. */
export interface LoadedKey {
  readonly level: number;
  readonly home: number;
  readonly blocks: readonly (readonly number[])[];
  /** By digit number: the body and the mask for each block. */
  readonly pairs: ReadonlyMap<number, readonly Encrypted[]>;
}

/** A polynomial's digits as evaluations, by number. Any number of keys can use them. */
export interface Digits {
  readonly primes: readonly number[];
  readonly parts: ReadonlyMap<number, Polynomial>;
}

/** Blocks twice the size of a digit, or of two primes, about balance the transforms against the products. */
const blockSize = ({ digitSize }: Parameters): number => 2 * Math.max(digitSize, 2);

/** The auxiliary base: none unless the key is decomposed. It has two bits to spare over the largest sum there can be. */
export function switchingBase(parameters: Parameters): number[] {
  const { keySwitching, degree, primes, specialPrimes } = parameters;
  if (keySwitching !== 'decomposed') return [];
  const digits = digitsOf(parameters, primes);
  const largestBlock = [...primes, ...specialPrimes].sort((a, b) => b - a).slice(0, blockSize(parameters));
  const digitBits = Math.max(...digits.map((digit) => bitsOf(digit.primes)));
  return auxiliaryPrimes(
    parameters,
    digitBits + bitsOf(largestBlock) + Math.log2(degree * digits.length) + 1,
  );
}

export function deviceLimbsOfKey(parameters: Parameters, level: number): number {
  const { digits, primes, limbCount } = switchingKeyLayout(parameters, level);
  if (parameters.keySwitching !== 'decomposed') return 2 * limbCount;
  return (
    2 * digits.length * Math.ceil(primes.length / blockSize(parameters)) * switchingBase(parameters).length
  );
}

export async function loadSwitchingKey(
  runner: ProgramRunner,
  parameters: Parameters,
  key: SwitchingKey,
): Promise<LoadedKey> {
  const { digits, primes } = switchingKeyLayout(parameters, key.level);
  const base = switchingBase(parameters);
  const blocks = base.length > 0 ? chunks(primes, blockSize(parameters)) : [primes];
  const limbs = deviceLimbsOfKey(parameters, key.level);
  const home = await runner.allocateLimbs(limbs);
  const program = runner.write();
  const pairs = digits.map(({ number }, index) => {
    let halves = [loadAt(program, key.bodies, index, primes), loadMask(program, key.masks, index, primes)];
    if (base.length > 0) {
      halves = program.lift(
        blocks.flatMap((block) => halves.map((half) => ({ source: select(half, block), targets: base }))),
      );
    }
    return [number, chunks(program.keep(halves, home, (index * limbs) / digits.length), 2)] as const;
  });
  await runner.runOnce(program);
  return { level: key.level, home, blocks, pairs: new Map(pairs) };
}

export class KeySwitcher<Inputs> {
  private readonly base: number[];

  constructor(
    private readonly program: ProgramBuilder<Inputs>,
    private readonly parameters: Parameters,
  ) {
    this.base = switchingBase(parameters);
  }

  decompose(polynomial: Polynomial): Digits {
    const { program, parameters, base } = this;
    const { primes } = polynomial;
    const digits = digitsOf(parameters, primes);
    const [coefficients] = program.inForm([polynomial], 'coefficients');
    const lifted = program.lift(
      digits.map((digit) => ({
        source: select(coefficients, digit.primes),
        targets: base.length > 0 ? base : [...without(primes, digit.primes), ...parameters.specialPrimes],
      })),
    );
    // Modulo its own primes, a digit is the polynomial itself.
    const evaluations = program.inForm(base.length > 0 ? lifted : [...lifted, polynomial], 'evaluations');
    const parts = digits.map((digit, index) => {
      const others = evaluations[index];
      return [
        digit.number,
        base.length > 0 ? others : join(others, select(evaluations[digits.length], digit.primes)),
      ] as const;
    });
    return { primes, parts: new Map(parts) };
  }

  /**
   * The pair that the key makes of the digits, plus `addends` (a body, or a whole pair), and rescaled to `primes`.
   * The result has the form of the addends.
   */
  switch(digits: Digits, key: LoadedKey, addends: Encrypted, primes = digits.primes): Encrypted {
    const { program, parameters } = this;
    const special = productOf(parameters.specialPrimes);
    const termsOf = (factor: bigint): Term[][] =>
      [0, 1].map((half) => (addends[half] ? [[addends[half], factor]] : []));
    const [{ form }] = addends;

    if (this.base.length === 0 && form === 'evaluations') {
      // One division serves both the special primes and the rescale.
      return program.rescale(this.multiply(digits, key, termsOf(special)), primes);
    }
    const raised = this.base.length > 0 ? this.multiplyInBlocks(digits, key) : this.multiply(digits, key);
    const divided = program.rescale(program.inForm(raised, 'coefficients'), digits.primes, {
      addends: form === 'coefficients' ? termsOf(1n) : [],
    });
    const sum =
      form === 'coefficients'
        ? divided
        : program.combine(
            program.inForm(divided, form).map((half, index) => [[half, 1n], ...termsOf(1n)[index]]),
          );
    return primes.join() === digits.primes.join() ? sum : program.rescale(sum, primes);
  }

  private multiply({ primes, parts }: Digits, key: LoadedKey, addends: Term[][] = [[], []]): Encrypted {
    return this.program.sums([
      {
        primes: [...primes, ...this.parameters.specialPrimes],
        form: 'evaluations',
        outputs: addends.map((terms) => ({ terms })),
        products: productsWith(parts, key, 0),
      },
    ]);
  }

  private multiplyInBlocks({ primes, parts }: Digits, key: LoadedKey): Encrypted {
    const { program, base } = this;
    const wanted = [...primes, ...this.parameters.specialPrimes];
    const blocks = key.blocks
      .map((block, index) => ({ targets: shared(block, wanted), products: productsWith(parts, key, index) }))
      .filter(({ targets }) => targets.length > 0);
    const sums = program.sums(
      blocks.map(({ products }) => ({ primes: base, form: 'evaluations', outputs: [{}, {}], products })),
    );
    const lifted = program.lift(
      program
        .inForm(sums, 'coefficients')
        .map((source, index) => ({ source, targets: blocks[index >> 1].targets })),
    );
    return [0, 1].map((half) => lifted.filter((_, index) => index % 2 === half).reduce(join));
  }
}

function productsWith(parts: Digits['parts'], { pairs }: LoadedKey, block: number): Polynomial[][] {
  return [...parts].map(([number, digit]) => [digit, ...(pairs.get(number) as Encrypted[])[block]]);
}
