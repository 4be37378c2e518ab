/** Writes bootstraps into an evaluator's programs. Each piece is a subroutine, linked when a program first calls it. */
import { Arithmetic, type Slots } from '../../bootstrap/arithmetic.ts';
import { Monomials } from '../../bootstrap/constants.ts';
import { type Diagonals, diagonalsOn } from '../../bootstrap/diagonals.ts';
import { DeviceKeys } from '../../bootstrap/keys.ts';
import type { Stage } from '../../bootstrap/stages.ts';
import { applyStage, type StageOutput } from '../../bootstrap/transform.ts';
import type { BootstrapWriter } from '../../rlwe/bootstrapping.ts';
import type { Encrypted } from '../../rlwe/core/encryption.ts';
import type { SwitchingKey } from '../../rlwe/core/keys.ts';
import type { StepOf } from '../../rlwe/plan/steps.ts';
import type { ProgramBuilder, Subroutine } from '../../rlwe/program/builder.ts';
import type { ProgramRunner } from '../../rlwe/program/runner.ts';
import { chunks } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import type { Bootstrap } from './bootstrap.ts';
import { EXIT_LIMBS } from './recipes.ts';

type Write = (math: Arithmetic, output: StageOutput, given: Encrypted[]) => readonly Encrypted[];

export class CkksBootstrapWriter implements BootstrapWriter {
  private readonly keys: DeviceKeys;
  private readonly monomials: Monomials;
  private readonly diagonals = new Map<Stage, Diagonals>();
  private readonly subroutines = new Map<string, Subroutine<never>>();

  constructor(
    private readonly runner: ProgramRunner,
    private readonly bootstrap: Bootstrap,
    keys: readonly SwitchingKey[],
  ) {
    this.keys = new DeviceKeys(runner, bootstrap.keys, keys);
    this.monomials = new Monomials(runner);
  }

  write<Inputs>(
    program: ProgramBuilder<Inputs>,
    { scalings, isReal }: StepOf<'bootstrap'>,
    operands: readonly Encrypted[],
  ): Encrypted[] {
    const { chain, entry, multiplier, toCoefficients, front } = this.bootstrap;
    const call = (name: string, given: readonly Encrypted[], write: Write): Encrypted[] =>
      this.call(program as ProgramBuilder<never>, name, given, write);
    const isPair = operands.length === 2;

    // A complex value has no real part taken, so it is given the doubled scale at once.
    const entered = operands.map((operand, index) =>
      program.rescale(operand, chain.primesOf(entry), {
        multiplier: BigInt(((isReal ? 1 : 2) * multiplier) / scalings[index].divisor),
      }),
    );
    const packed = !isReal
      ? entered
      : call(`pack ${isPair}`, entered, (math, _, ciphertexts) => {
          const value: Slots = { ...entry, magnitude: 0, error: 0, ciphertexts };
          return (isPair ? math.merge(value) : math.real(value)).ciphertexts;
        });
    const raised = call('raise', packed, (_, output, [slots]) => {
      const base = toCoefficients.reduce((own, stage) => applyStage(output, chain, stage, own), slots);
      return [front.toSlots(output, base)];
    });
    const isSplit = isPair || !isReal;
    const reduced = call(`reduce ${isSplit}`, raised, (math, _, ciphertexts) => {
      const value = this.bootstrap.raised(ciphertexts);
      return this.bootstrap.reduced(math, isSplit ? math.split(value) : math.timesI(math.real(value)))
        .ciphertexts;
    });
    // Gains come before the conjugation, so that they do not magnify its noise.
    const gained = reduced.map((ciphertext, index) => {
      const gain = BigInt(scalings[isReal ? index : 0].gain);
      return gain === 1n ? ciphertext : program.combine(ciphertext.map((half) => [[half, gain]]));
    });
    return call(`finish ${isReal} ${isPair}`, gained, (math, _, ciphertexts) => {
      const value: Slots = { limbs: EXIT_LIMBS, scale: 1, magnitude: 0, error: 0, ciphertexts };
      return (isReal ? math.real(value) : math.merge(value)).ciphertexts;
    });
  }

  timesMonomial<Inputs>(program: ProgramBuilder<Inputs>, power: number, operand: Encrypted): Encrypted {
    const products = [[this.monomials.sum(operand[0].primes, power), ...operand]];
    return program.sums([{ ...operand[0], outputs: [{}, {}], products }]);
  }

  /** `name` must say all that `write` depends on. */
  private call(
    program: ProgramBuilder<never>,
    name: string,
    given: readonly Encrypted[],
    write: Write,
  ): Encrypted[] {
    const { keys, monomials, runner, bootstrap } = this;
    const diagonalsOf = (stage: Stage): Diagonals =>
      remembered(this.diagonals, stage, () => diagonalsOn(runner, stage));
    const subroutine = remembered(this.subroutines, name, () =>
      runner.write<never>().define(given.flat(), (inner, halves) => {
        const output = { program: inner, keys, monomials, diagonalsOf, target: runner.backend.target };
        return write(
          new Arithmetic(bootstrap.chain, bootstrap.gadgets, output),
          output,
          chunks(halves, 2),
        ).flat();
      }),
    );
    return chunks(program.call(subroutine, given.flat()), 2);
  }
}
