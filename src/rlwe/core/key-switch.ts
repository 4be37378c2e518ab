/**
 * Key switching, in three parts. ModUp cuts a polynomial into digits, each its centred remainder modulo a few of its
 * primes, and extends them to all of Q and the special primes P. The inner product of the digits with a key is the
 * wanted ciphertext times P, modulo QP: an extended ciphertext. ModDown divides by P. Many rotations can share one ModUp
 * (hoisting), and a sum of extended ciphertexts needs only one ModDown (double hoisting; Bossuat and others, 2021). The
 * linker merges the launches of key switches that do not depend on one another.
 *
 * `single` and `hybrid` take the inner product modulo every prime, so each digit needs a transform for each. `decomposed`
 * (Kim, Lee, Seo and Song, 2023) cuts the key into digits too. Products of two digits are small integers, which a short
 * auxiliary base holds exactly. It needs fewer transforms when digits are many, and a larger key on the device.
 */
import { chunks } from '../../support/arrays.ts';
import { runInSlices } from '../../support/tasks.ts';
import type { Form } from '../algebra/galois.ts';
import { bitsOf, productOf, shared, without } from '../algebra/residues.ts';
import type { ProgramBuilder } from '../program/builder.ts';
import { type Lasting, lastingKey } from '../program/lasting.ts';
import { join, type Limbs, locatedAt, type Polynomial, select, type Term } from '../program/polynomial.ts';
import type { Program } from '../program/program.ts';
import type { ProgramRunner } from '../program/runner.ts';
import type { Encrypted } from './encryption.ts';
import { type SwitchingKey, switchingKeyLayout } from './keys.ts';
import { auxiliaryPrimes, digitsOf, type Parameters } from './parameters.ts';

/** A key as programs use it. Its primes are cut into blocks, of which only `decomposed` has more than one. */
export interface DeviceKey {
  readonly level: number;
  readonly location: Lasting<unknown>;
  readonly blocks: readonly (readonly number[])[];
  /** By digit number: the body and the mask for each block. */
  readonly digits: ReadonlyMap<number, readonly Encrypted[]>;
}

/** A polynomial's digits as evaluations, by number. Any number of keys can use them. */
export interface Digits {
  readonly primes: readonly number[];
  readonly parts: ReadonlyMap<number, Polynomial>;
}

/** Evaluations times whole weights, and a constant that is added to every one. */
export interface Addend {
  readonly terms: readonly (readonly [polynomial: Polynomial, weight: bigint])[];
  readonly constant?: bigint;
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

interface Upload {
  readonly key: SwitchingKey;
  readonly address: number;
}

const blocksOf = (parameters: Parameters, primes: readonly number[]): (readonly number[])[] =>
  parameters.keySwitching === 'decomposed' ? chunks(primes, blockSize(parameters)) : [primes];

/** A digit at a time, with the masks expanded on the device. It serves all keys of this one's level and form. */
function writeUpload(
  runner: ProgramRunner,
  parameters: Parameters,
  { level, masks }: SwitchingKey,
): ProgramBuilder<Upload> {
  const { digits, primes } = switchingKeyLayout(parameters, level);
  const base = switchingBase(parameters);
  const digitBytes = (deviceLimbsOfKey(parameters, level) * runner.limbBytes) / digits.length;
  const program = runner.write<Upload>();
  for (const index of digits.keys()) {
    const load = (limbsOf: (key: SwitchingKey) => Limbs): Polynomial =>
      program.load(primes, ({ key }) =>
        limbsOf(key).slice(index * primes.length, (index + 1) * primes.length),
      );
    let halves = [
      load((key) => key.bodies),
      'limbs' in masks
        ? load((key) => (key.masks as typeof masks).limbs)
        : program.masks(
            program.loadSeed(({ key }) => (key.masks as typeof masks).seed),
            [index],
            primes,
          )[0],
    ];
    if (base.length > 0) {
      halves = program.lift(
        blocksOf(parameters, primes).flatMap((block) =>
          halves.map((half) => ({ source: select(half, block), targets: base })),
        ),
      );
    }
    program.storeAt(({ address }) => address + index * digitBytes, halves, 'evaluations');
  }
  return program;
}

/** Each runner's latest program for uploads. Keys of one shape come in runs, and linking takes longer than an upload. */
const uploads = new WeakMap<
  ProgramRunner,
  { parameters: Parameters; form: string; program: Program<Upload> }
>();

async function upload(runner: ProgramRunner, parameters: Parameters, row: Upload): Promise<unknown> {
  const form = `${row.key.level} ${'limbs' in row.key.masks}`;
  let latest = uploads.get(runner);
  if (latest?.parameters !== parameters || latest.form !== form) {
    latest = {
      parameters,
      form,
      program: await runInSlices(writeUpload(runner, parameters, row.key).link()),
    };
    uploads.set(runner, latest);
  }
  return runner.runLinked(latest.program, [row]);
}

/** The key goes to the device when a run first needs it. */
export function deviceKeyOf(runner: ProgramRunner, parameters: Parameters, key: SwitchingKey): DeviceKey {
  const { digits, primes } = switchingKeyLayout(parameters, key.level);
  const [base, blocks] = [switchingBase(parameters), blocksOf(parameters, primes)];
  const bytes = deviceLimbsOfKey(parameters, key.level) * runner.limbBytes;
  const location = lastingKey(bytes, (address) => upload(runner, parameters, { key, address }));
  const halvesOf = (digit: number, block: number): Encrypted =>
    [0, 1].map((half) =>
      locatedAt(location, 2 * (digit * blocks.length + block) + half, base.length > 0 ? base : primes),
    );
  const entries = digits.map(
    ({ number }, digit) => [number, blocks.map((_, block) => halvesOf(digit, block))] as const,
  );
  return { level: key.level, location, blocks, digits: new Map(entries) };
}

export class KeySwitcher<Inputs> {
  private readonly base: number[];
  private readonly special: bigint;

  constructor(
    private readonly program: ProgramBuilder<Inputs>,
    private readonly parameters: Parameters,
  ) {
    this.base = switchingBase(parameters);
    this.special = productOf(parameters.specialPrimes);
  }

  /** Whether it is P times what it stands for, modulo QP. */
  isExtended({ primes }: Polynomial): boolean {
    return primes.includes(this.parameters.specialPrimes[0]);
  }

  /** A multiple of any polynomial, as a term of an extended sum. P times one that is not extended is zero modulo P. */
  extendedTerm(polynomial: Polynomial, weight = 1n): Term {
    return [polynomial, this.isExtended(polynomial) ? weight : weight * this.special];
  }

  modUp(polynomial: Polynomial): Digits {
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
   * The extended ciphertext that the key makes of the digits, plus `addends`: a body, or a body and a mask, as
   * evaluations, extended or not. A decomposed key takes no addends, and gives coefficients.
   */
  innerProduct(digits: Digits, key: DeviceKey, addends: Encrypted = []): Encrypted {
    if (this.base.length > 0) return this.innerProductInBlocks(digits, key);
    const halves = [0, 1].map((half) => ({ terms: addends[half] ? [[addends[half], 1n] as const] : [] }));
    return this.innerProductPlus(digits, key, halves);
  }

  /** The same, plus a linear combination for the body and one for the mask. The key must not be decomposed. */
  innerProductPlus(digits: Digits, key: DeviceKey, halves: readonly Addend[]): Encrypted {
    return this.program.sums([
      {
        primes: [...digits.primes, ...this.parameters.specialPrimes],
        form: 'evaluations',
        outputs: halves.map(({ terms, constant = 0n }) => ({
          terms: terms.map(([polynomial, weight]) => this.extendedTerm(polynomial, weight)),
          constant: constant * this.special,
        })),
        products: productsWith(digits, key, 0),
      },
    ]);
  }

  /** Extended polynomials over P, rounded, in this form. Given fewer `primes` than Q has, the same division rescales them. */
  modDown(
    extended: Encrypted,
    form: Form,
    primes = without(extended[0].primes, this.parameters.specialPrimes),
  ): Encrypted {
    return this.program.rescale(this.program.inForm(extended, form), primes);
  }

  /** A whole key switch, plus `addends` (a body, or a body and a mask), rescaled to `primes`, in the addends' form. */
  switch(digits: Digits, key: DeviceKey, addends: Encrypted, primes = digits.primes): Encrypted {
    const { program } = this;
    const [{ form }] = addends;
    if (this.base.length === 0 && form === 'evaluations')
      return this.modDown(this.innerProduct(digits, key, addends), form, [...primes]);

    const terms = [0, 1].map((half): Term[] => (addends[half] ? [[addends[half], 1n]] : []));
    const divided = program.rescale(
      program.inForm(this.innerProduct(digits, key), 'coefficients'),
      digits.primes,
      {
        addends: form === 'coefficients' ? terms : [],
      },
    );
    const sum =
      form === 'coefficients'
        ? divided
        : program.combine(program.inForm(divided, form).map((half, index) => [[half, 1n], ...terms[index]]));
    return primes.join() === digits.primes.join() ? sum : program.rescale(sum, primes);
  }

  private innerProductInBlocks(digits: Digits, key: DeviceKey): Encrypted {
    const { program, base } = this;
    const wanted = [...digits.primes, ...this.parameters.specialPrimes];
    const blocks = key.blocks
      .map((block, index) => ({ targets: shared(block, wanted), products: productsWith(digits, key, index) }))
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

function productsWith({ parts }: Digits, key: DeviceKey, block: number): Polynomial[][] {
  return [...parts].map(([number, digit]) => [digit, ...(key.digits.get(number) as Encrypted[])[block]]);
}
