/** The subroutines that every run is made of. Each is linked once for an evaluator, when a program first calls it. */
import { Arithmetic, type Slots } from '../../bootstrap/arithmetic.ts';
import { Monomials } from '../../bootstrap/constants.ts';
import { type Diagonals, diagonalsOn } from '../../bootstrap/diagonals.ts';
import { DeviceKeys } from '../../bootstrap/keys.ts';
import type { Stage } from '../../bootstrap/stages.ts';
import { applyStage, type StageOutput } from '../../bootstrap/transform.ts';
import type { Encrypted } from '../../rlwe/core/encryption.ts';
import type { SwitchingKey } from '../../rlwe/core/keys.ts';
import type { ProgramBuilder, Subroutine } from '../../rlwe/program/builder.ts';
import type { Polynomial } from '../../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../../rlwe/program/runner.ts';
import { chunks } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { invariant } from '../../support/errors.ts';
import { Operations, type Table } from '../core/operations.ts';
import { FINE_LIMBS, type Parameters } from '../core/parameters.ts';
import { nameOfTable } from '../plan/schedule.ts';

const KEPT_SUBROUTINES = 512;

/** What one evaluator's programs share: keys, constants and subroutines. */
export class Library {
  readonly subroutines = new BoundedMap<string, Subroutine<never>>(KEPT_SUBROUTINES);
  /** The level of z. */
  readonly root: Slots;
  private readonly keys: DeviceKeys;
  private readonly monomials: Monomials;
  private readonly diagonals = new Map<Stage, Diagonals>();

  constructor(
    readonly runner: ProgramRunner,
    readonly parameters: Parameters,
    keys: readonly SwitchingKey[],
  ) {
    this.keys = new DeviceKeys(runner, parameters.keys, keys);
    this.monomials = new Monomials(runner);
    this.root = parameters.front.apply(parameters.planning);
  }

  outputTo(program: ProgramBuilder<never>): StageOutput {
    const { keys, monomials, runner } = this;
    const diagonalsOf = (stage: Stage): Diagonals =>
      remembered(this.diagonals, stage, () => diagonalsOn(runner, stage));
    return { program, keys, monomials, diagonalsOf, target: runner.backend.target };
  }
}

/** Writes into one program. A value in slots is its four polynomials. Its bounds are the planner's concern. */
export class Routines {
  readonly fine: readonly number[];
  readonly output: StageOutput;
  readonly operations: Operations;

  constructor(
    private readonly library: Library,
    program: ProgramBuilder<never>,
  ) {
    const { parameters } = library;
    this.fine = parameters.chain.primesOf({ limbs: FINE_LIMBS });
    this.output = library.outputTo(program);
    this.operations = new Operations(
      parameters,
      new Arithmetic(parameters.chain, parameters.gadgets, this.output),
    );
  }

  slotsAt(level: number, polynomials: readonly Polynomial[]): Slots {
    return {
      ...this.library.parameters.levels[level],
      magnitude: 0,
      error: 0,
      ciphertexts: chunks(polynomials, 2),
    };
  }

  /** `name` must say all that `write` depends on. */
  private call(
    name: string,
    given: readonly Polynomial[],
    write: (inner: Routines, parameters: Polynomial[]) => readonly Polynomial[],
  ): Polynomial[] {
    const { library } = this;
    const routine = remembered(library.subroutines, name, () =>
      library.runner
        .write<never>()
        .define(given, (program, parameters) => write(new Routines(library, program), parameters)),
    );
    return this.output.program.call(routine, given);
  }

  /** From the fine form, as coefficients, to z. */
  front(ciphertext: Encrypted): Polynomial[] {
    const { parameters } = this.library;
    return this.call('front', ciphertext, ({ output, operations }, halves) => {
      const base = output.program.rescale(halves, parameters.base.primes);
      return parameters.front.apply(operations.math, { output, ciphertext: base }).ciphertexts.flat();
    });
  }

  /** From z to the value of each table at its level. */
  tablesOn(z: readonly Polynomial[], tables: readonly (readonly [table: Table, level: number])[]): Slots[] {
    const { root } = this.library;
    const name = tables.map(([table, level]) => `${nameOfTable(table)} ${level}`).join(';');
    const results = this.call(name, z, ({ operations }, halves) => {
      const powers = operations.powersOf({ ...root, ciphertexts: chunks(halves, 2) });
      return tables.flatMap(([table, level]) => {
        const value = operations.lookUp(powers, table, level);
        invariant(value !== undefined, 'a series does not reach its level');
        return value.ciphertexts.flat();
      });
    });
    return chunks(results, 4).map((halves, index) => this.slotsAt(tables[index][1], halves));
  }

  /** From the lowest level of slots to the fine form, as evaluations. */
  toCoefficients(value: Slots): Encrypted {
    const { chain, toCoefficients } = this.library.parameters;
    return this.call('toCoefficients', value.ciphertexts.flat(), (inner, halves) => {
      const [merged] = inner.operations.math.merge(inner.slotsAt(0, halves)).ciphertexts;
      return toCoefficients.reduce(
        (ciphertext, stage) => applyStage(inner.output, chain, stage, ciphertext),
        merged,
      );
    });
  }

  /** A side of a product, which is at this level. */
  real(value: Slots, level: number): Polynomial[] {
    return this.call(`real ${level}`, value.ciphertexts.flat(), (inner, halves) =>
      inner.operations.math.real(inner.slotsAt(level, halves)).ciphertexts.flat(),
    );
  }

  product(sides: readonly (readonly Polynomial[])[], level: number): Slots {
    const halves = this.call(`product ${level}`, sides.flat(), (inner, all) => {
      const [a, b] = chunks(all, 4).map((side) => inner.slotsAt(level + 1, side));
      return inner.operations.product(a, b, level).ciphertexts.flat();
    });
    return this.slotsAt(level, halves);
  }

  /** `addend` plus the ciphertext times the sum of X^(first + k step) for k below `count`. */
  timesPowers(ciphertext: Encrypted, [first, count, step]: readonly number[], addend?: Encrypted): Encrypted {
    const { program, monomials } = this.output;
    const outputs = [0, 1].map((half) => ({ terms: addend ? [[addend[half], 1n] as const] : [] }));
    const products = [[monomials.sum(this.fine, first, count, step), ...ciphertext]];
    return program.sums([{ primes: this.fine, form: 'evaluations', outputs, products }]);
  }

  /**
   * Of a ciphertext whose coefficients lie `gap` apart: twice those at even places, and twice those at odd places, moved
   * down. The automorphism negates just the odd ones.
   */
  halves(ciphertext: Encrypted, gap: number): Encrypted[] {
    const { degree, rotating } = this.library.parameters;
    const results = this.call(`halves ${gap}`, ciphertext, (inner, own) => {
      const { math } = inner.operations;
      const value: Slots = { limbs: FINE_LIMBS, scale: 1, magnitude: 0, error: 0, ciphertexts: [own] };
      const turned = math.automorphism(value, gap < degree / 2 ? degree / (4 * gap) : degree / 2, rotating);
      const [even, odd] = [1, -1].map((sign) => math.add(value, turned, sign).ciphertexts[0]);
      return [...even, ...inner.timesPowers(odd, [-gap, 1, 0])];
    });
    return chunks(results, 2);
  }

  /** Row i + distance goes to row i. Even and odd rows lie in different ciphertexts, so an odd distance exchanges those. */
  moveRows(value: Slots, distance: number): Slots {
    const { degree, rotating } = this.library.parameters;
    const ciphertexts = [distance, distance + 1].map((row) => {
      let moved: Slots = { ...value, ciphertexts: [value.ciphertexts[row % 2]] };
      for (let step = 1; step < degree / 2; step *= 2)
        if ((row >> 1) & step) moved = this.operations.math.automorphism(moved, step, rotating);
      return moved.ciphertexts[0];
    });
    return { ...value, ciphertexts };
  }
}
