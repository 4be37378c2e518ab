/** Operations on residue polynomials, written into a program. Each takes a list, and is one launch or a few. */

import { chunks, times, wordsOf } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import { invariant } from '../../support/errors.ts';
import { automorphismOrder, type Form } from '../algebra/galois.ts';
import { inverseMod, multiplyMod, productOf, residueOf, without } from '../algebra/residues.ts';
import { Conversion, type ScaledLimb, sumsJob, tensorJob } from './jobs.ts';
import { paddedSources } from './kernels/convert.ts';
import { HEADS } from './kernels/sample.ts';
import { type Job, ProgramWriter } from './program.ts';

export interface Polynomial {
  readonly primes: readonly number[];
  /** One for each prime. */
  readonly limbs: readonly number[];
  readonly form: Form;
  /** A key's polynomial lies at this address, outside the pool. It can only be the right side of a product. */
  readonly home?: number;
}

/** An integer, or a residue for each prime. */
export type Factor = bigint | ((prime: number) => number);

/** Modulo a prime that the polynomial lacks, it counts as zero. */
export type Term = readonly [polynomial: Polynomial, factor: Factor];

/** One polynomial, or two whose products have the same left sides. */
export interface Sum {
  readonly primes: readonly number[];
  readonly form: Form;
  /** `constant` is added to every element. */
  readonly outputs: readonly { readonly terms?: readonly Term[]; readonly constant?: bigint }[];
  /** A left side, then a right side for each output. */
  readonly products?: readonly (readonly Polynomial[])[];
}

interface Converted {
  readonly source: Polynomial;
  readonly targets: readonly number[];
  readonly multiplier?: bigint;
  readonly addends?: readonly Term[];
}

const limbOf = ({ primes, limbs }: Polynomial, prime: number): number => limbs[primes.indexOf(prime)];

/** The same polynomial modulo some of its primes. It costs nothing. */
export function select(polynomial: Polynomial, primes: readonly number[]): Polynomial {
  const limbs = primes.map((prime) => limbOf(polynomial, prime));
  invariant(!limbs.includes(undefined as never), 'a polynomial lacks a prime');
  return { ...polynomial, primes, limbs };
}

export function join(a: Polynomial, b: Polynomial): Polynomial {
  return { primes: [...a.primes, ...b.primes], limbs: [...a.limbs, ...b.limbs], form: a.form };
}

/** A limb of small numbers, which is the same modulo every prime. */
export function everywhere(limb: number, primes: readonly number[]): Polynomial {
  return { primes, limbs: primes.map(() => limb), form: 'coefficients' };
}

function scaledLimbs(terms: readonly Term[], prime: number): ScaledLimb[] {
  return terms
    .filter(([polynomial]) => polynomial.primes.includes(prime))
    .map(([polynomial, factor]): ScaledLimb => {
      return [
        limbOf(polynomial, prime),
        typeof factor === 'bigint' ? residueOf(factor, prime) : factor(prime),
      ];
    })
    .filter(([, factor]) => factor !== 0);
}

export class ProgramBuilder<Inputs> {
  readonly writer = new ProgramWriter<Inputs>();
  private readonly conversions = new Map<string, Conversion>();
  private readonly orders = new Map<string, Uint32Array>();

  constructor(
    readonly degree: number,
    private readonly transformJob: (prime: number, from: number, to: number) => number[],
  ) {}

  private fresh(primes: readonly number[], form: Form): Polynomial {
    return { primes, limbs: this.writer.newLimbs(primes.length), form };
  }

  load(
    primes: readonly number[],
    fetch: (inputs: Inputs) => readonly Uint32Array[],
    form: Form = 'coefficients',
  ): Polynomial {
    return { primes, limbs: this.writer.load(primes.length, fetch), form };
  }

  /** The limb that holds a seed. */
  loadSeed(fetch: (inputs: Inputs) => Uint8Array): number {
    return this.writer.load(1, (inputs) => [wordsOf(Uint8Array.from(fetch(inputs)))])[0];
  }

  store(polynomials: readonly Polynomial[]): void {
    this.writer.store(this.inForm(polynomials, 'coefficients').flatMap(({ limbs }) => limbs));
  }

  /** Those that are in this form already stay as they are. */
  inForm(polynomials: readonly Polynomial[], form: Form): Polynomial[] {
    const results = polynomials.map((each) => (each.form === form ? each : this.fresh(each.primes, form)));
    this.transform(polynomials, results, form);
    return results;
  }

  /** Puts the evaluations of polynomials outside the pool, from limb `first` at `home` on. */
  keep(polynomials: readonly Polynomial[], home: number, first = 0): Polynomial[] {
    let next = first;
    const results = polynomials.map(({ primes }): Polynomial => {
      return { primes, limbs: primes.map(() => next++), form: 'evaluations', home };
    });
    this.transform(polynomials, results, 'evaluations', home);
    return results;
  }

  private transform(
    inputs: readonly Polynomial[],
    results: readonly Polynomial[],
    form: Form,
    home?: number,
  ): void {
    const jobs = (): Job[] => {
      const limbs = inputs.flatMap((input, index) =>
        input === results[index]
          ? []
          : input.primes.map((prime, limb) => ({
              prime,
              from: input.limbs[limb],
              to: results[index].limbs[limb],
            })),
      );
      // Limbs of one prime go together, so that its twiddles are still in the cache.
      return limbs
        .sort((a, b) => a.prime - b.prime)
        .map(({ prime, from, to }) => ({
          reads: [from],
          writes: home === undefined ? [to] : [],
          overwrites: [[from]],
          encode: (encoder) =>
            this.transformJob(prime, encoder.placeOf(from), home === undefined ? encoder.placeOf(to) : to),
        }));
    };
    this.writer.compute([form === 'evaluations' ? 'forward' : 'inverse'], jobs, home);
  }

  /** All must have the same number of outputs, and their right sides one home. Gives every output, in order. */
  sums(sums: readonly Sum[]): Polynomial[] {
    const results = sums.map(({ outputs, primes, form }) => outputs.map(() => this.fresh(primes, form)));
    const home = sums[0].products?.[0]?.[1].home;
    const jobs = (): Job[] =>
      sums.flatMap(({ primes, outputs, products = [] }, index) =>
        primes.map((prime, limb) => {
          const limbs = outputs.map(({ terms = [], constant = 0n }, output) => ({
            limb: results[index][output].limbs[limb],
            scaled: scaledLimbs(terms, prime),
            constant: residueOf(constant, prime),
          }));
          const factors = products.map((sides) => sides.map((side) => limbOf(side, prime)));
          invariant(!factors.flat().includes(undefined as never), 'a factor lacks a prime');
          return sumsJob(prime, limbs, factors, home !== undefined);
        }),
      );
    this.writer.compute(['sums', sums[0].outputs.length], jobs, home);
    return results.flat();
  }

  /** The three polynomials of the product of two pairs of evaluations. */
  tensor(a: readonly Polynomial[], b: readonly Polynomial[]): Polynomial[] {
    const [{ primes }] = a;
    const results = times(3, () => this.fresh(primes, 'evaluations'));
    const limbsAt = (polynomials: readonly Polynomial[], prime: number): number[] =>
      polynomials.map((each) => limbOf(each, prime));
    this.writer.compute(['tensor'], () =>
      primes.map((prime) => tensorJob(prime, limbsAt([...a, ...b], prime), limbsAt(results, prime))),
    );
    return results;
  }

  /** A linear combination for each list of terms, modulo the primes of the list's first. */
  combine(lists: readonly (readonly Term[])[]): Polynomial[] {
    return this.sums(lists.map((terms) => ({ ...terms[0][0], outputs: [{ terms }] })));
  }

  /** One linear combination, modulo the primes of its first term. */
  sumOf(...terms: Term[]): Polynomial {
    return this.combine([terms])[0];
  }

  private convert(list: readonly Converted[], divides: boolean): Polynomial[] {
    const padded = paddedSources(Math.max(...list.map(({ source }) => source.primes.length)));
    const results = list.map(({ targets }) => this.fresh(targets, 'coefficients'));
    const jobs = (): Job[] =>
      list.map(({ source, targets, multiplier = 1n, addends = [] }, index) => {
        const key = [source.primes, targets, padded, divides].join(' ');
        const conversion = remembered(
          this.conversions,
          key,
          () => new Conversion(source.primes, targets, padded, divides),
        );
        return conversion.job(
          source.primes.map((prime, limb) => [source.limbs[limb], residueOf(multiplier, prime)]),
          targets.map((prime, limb) => ({
            limb: results[index].limbs[limb],
            scaled: scaledLimbs(addends, prime),
          })),
        );
      });
    this.writer.compute(['convert', padded], jobs);
    return results;
  }

  /** Each polynomial's centred coefficients, modulo other primes. */
  lift(list: readonly { source: Polynomial; targets: readonly number[] }[]): Polynomial[] {
    invariant(
      list.every(({ source }) => source.form === 'coefficients'),
      'only coefficients can be lifted',
    );
    return this.convert(list, false);
  }

  /**
   * From one product of primes, Q, to another, Q': the polynomial times multiplier * Q' / Q, rounded. The two may
   * overlap in any way. `addends` are added to each result, and are in its form.
   */
  rescale(
    polynomials: readonly Polynomial[],
    primes: readonly number[],
    { multiplier = 1n, addends = [] }: { multiplier?: bigint; addends?: readonly (readonly Term[])[] } = {},
  ): Polynomial[] {
    const [{ primes: old, form }] = polynomials;
    const dropped = without(old, primes);
    const numerator = multiplier * productOf(without(primes, old));
    const divisor = productOf(dropped);
    const ratio = (prime: number): number =>
      multiplyMod(residueOf(numerator, prime), inverseMod(residueOf(divisor, prime), prime), prime);
    const terms = polynomials.map((polynomial, index): Term[] => [
      [polynomial, ratio],
      ...(addends[index] ?? []),
    ]);
    const add = (lists: Term[][]): Polynomial[] =>
      this.sums(lists.map((list) => ({ primes, form, outputs: [{ terms: list }] })));
    if (dropped.length === 0) return add(terms);

    // Taking away the centred remainder leaves a multiple of the divisor.
    const sources = this.inForm(
      polynomials.map((polynomial) => select(polynomial, dropped)),
      'coefficients',
    );
    const corrections = this.convert(
      sources.map((source, index) => {
        return {
          source,
          targets: primes,
          multiplier: numerator,
          addends: form === 'coefficients' ? terms[index] : [],
        };
      }),
      true,
    );
    if (form === 'coefficients') return corrections;
    return add(
      this.inForm(corrections, form).map((correction, index) => [[correction, 1n], ...terms[index]]),
    );
  }

  automorphism(polynomials: readonly Polynomial[], galoisIndex: number): Polynomial[] {
    const [{ form }] = polynomials;
    const order = remembered(this.orders, `${galoisIndex} ${form}`, () =>
      automorphismOrder(galoisIndex, this.degree, form),
    );
    const results = polynomials.map(({ primes }) => this.fresh(primes, form));
    const jobs = (): Job[] =>
      polynomials.flatMap(({ primes, limbs }, index) =>
        primes.map((prime, limb): Job => {
          const [from, to] = [limbs[limb], results[index].limbs[limb]];
          return {
            reads: [from],
            writes: [to],
            encode: (encoder) => [encoder.placeOf(to), encoder.placeOf(from), prime, encoder.share(order)],
          };
        }),
      );
    this.writer.compute(['gather'], jobs);
    return results;
  }

  /** A limb for each (bound, stream). The bounds must all be HEADS, or none. */
  sample(seed: number, draws: readonly (readonly [bound: number, stream: number])[]): number[] {
    const limbs = this.writer.newLimbs(draws.length);
    const jobs = (): Job[] =>
      draws.map(([bound, stream], index) => ({
        reads: [seed],
        writes: [limbs[index]],
        encode: (encoder) => [encoder.placeOf(limbs[index]), bound, encoder.placeOf(seed), stream],
      }));
    this.writer.compute([draws[0][0] === HEADS ? 'sampleHeads' : 'sampleBelow'], jobs);
    return limbs;
  }

  /** The uniform polynomials with these numbers that a seed stands for. Each prime has a stream of its own. */
  masks(seed: number, streams: readonly number[], primes: readonly number[]): Polynomial[] {
    const draws = streams.flatMap((stream) =>
      times(primes.length, (limb) => [primes[limb], stream] as const),
    );
    return chunks(this.sample(seed, draws), primes.length).map((limbs) => ({
      primes,
      limbs,
      form: 'coefficients',
    }));
  }
}
