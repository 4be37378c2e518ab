/** One call's work on RNS polynomials: it gathers the commands, and works out their constants on the host. */
import type { Command } from '../device/backend.ts';
import type { DeviceBuffer, Turn } from '../device/workspace.ts';
import { bytesOf } from '../support/arrays.ts';
import { inverseModPowerOfTwo, inverseModPrime } from '../support/modular.ts';
import type { RingEngine, Rows } from './engine.ts';
import type { FormulaName } from './kernels/elementwise.ts';
import type { Form } from './polynomial.ts';
import { combineRows, type Extras, mapRows } from './row-operations.ts';

/** A polynomial while a call works on it. */
export interface Operand {
  readonly buffer: DeviceBuffer;
  readonly moduli: readonly bigint[];
  readonly form: Form;
}

export const productOf = (moduli: readonly bigint[]): bigint =>
  moduli.reduce((product, modulus) => product * modulus, 1n);

/** A value and its prime. */
type Residue = readonly [value: bigint, prime: bigint];

export class RnsWork {
  private readonly commands: Command[] = [];

  constructor(
    private readonly engine: RingEngine,
    private readonly allModuli: readonly bigint[],
    private readonly turn: Turn,
  ) {}

  submit(): Promise<Uint8Array[]> {
    return this.engine.backend.submit(this.commands);
  }

  async write(words: Uint32Array): Promise<DeviceBuffer> {
    const buffer = await this.turn.take(words.byteLength);
    this.commands.push({ kind: 'write', to: buffer.address, data: bytesOf(words) });
    return buffer;
  }

  read({ buffer, moduli }: Operand): void {
    this.commands.push({ kind: 'read', from: buffer.address, bytes: moduli.length * this.engine.rowBytes });
  }

  private async factors(residues: readonly Residue[]): Promise<number> {
    const words = residues.flatMap(([value, prime]) => {
      const reduced = ((value % prime) + prime) % prime;
      return [reduced, (reduced << 32n) / prime];
    });
    return (await this.write(Uint32Array.from(words, Number))).address;
  }

  private async fresh(moduli: readonly bigint[], form: Form): Promise<Operand> {
    return { buffer: await this.turn.take(moduli.length * this.engine.rowBytes), moduli, form };
  }

  private async rowsOf(to: Operand, from: Operand): Promise<Rows> {
    const basis = await this.engine.basis(to.moduli.map((modulus) => this.allModuli.indexOf(modulus)));
    return { to: to.buffer.address, from: from.buffer.address, rows: to.moduli.length, basis };
  }

  async apply(name: FormulaName, input: Operand, extras?: Extras, into?: Operand): Promise<Operand> {
    const result = into ?? (await this.fresh(input.moduli, input.form));
    this.commands.push(await mapRows(this.engine, name, await this.rowsOf(result, input), extras));
    return result;
  }

  /** A formula that takes a constant for each modulus. */
  async applyWith(
    name: FormulaName,
    input: Operand,
    constant: (modulus: bigint) => bigint,
  ): Promise<Operand> {
    return this.apply(name, input, {
      factors: await this.factors(input.moduli.map((modulus) => [constant(modulus), modulus])),
    });
  }

  /** The operand itself, if it is in that form already. */
  async inForm(input: Operand, form: Form): Promise<Operand> {
    if (input.form === form) return input;
    const result = await this.fresh(input.moduli, form);
    const direction = form === 'evaluations' ? 'forward' : 'inverse';
    this.commands.push(...(await this.engine.transform(direction, await this.rowsOf(result, input))));
    return result;
  }

  automorphism(input: Operand, power: bigint): Promise<Operand> {
    const bits = this.engine.shape.logSize + 1;
    if (input.form === 'evaluations')
      return this.apply('permuteEvaluations', input, { number: Number(BigInt.asUintN(bits, power)) });
    return this.apply('permuteCoefficients', input, { number: Number(inverseModPowerOfTwo(power, bits)) });
  }

  /** The sum over i of [x / (Q / q_i) mod q_i] * (Q / q_i), which is x plus a small multiple of Q. */
  async convert(operand: Operand, targets: readonly bigint[]): Promise<Operand> {
    const input = await this.inForm(operand, 'coefficients');
    const whole = productOf(input.moduli);
    const scaled = await this.applyWith('scale', input, (modulus) =>
      inverseModPrime(whole / modulus, modulus),
    );
    const cofactors = input.moduli.map((modulus) => whole / modulus);
    const factors = await this.factors(
      targets.flatMap((target) => cofactors.map((cofactor): Residue => [cofactor, target])),
    );
    const result = await this.fresh(targets, 'coefficients');
    this.commands.push(
      await combineRows(this.engine, await this.rowsOf(result, scaled), input.moduli.length, factors),
    );
    return result;
  }

  /** Exact: adding half the divisor turns rounding into flooring, and flooring can go one prime at a time. */
  async divideAndRound(operand: Operand, count: number): Promise<Operand> {
    const half = productOf(operand.moduli.slice(-count)) / 2n;
    let current = await this.applyWith('addToAll', await this.inForm(operand, 'coefficients'), () => half);
    for (let remaining = count; remaining > 0; remaining--) {
      const moduli = current.moduli.slice(0, -1);
      const dropped = current.moduli[moduli.length];
      const factors = await this.factors(
        moduli.map((modulus) => [inverseModPrime(dropped, modulus), modulus]),
      );
      const other = current.buffer.address + moduli.length * this.engine.rowBytes;
      // The result gets a buffer of its own size; the steps before it work in place.
      const into = remaining === 1 ? await this.fresh(moduli, 'coefficients') : { ...current, moduli };
      current = await this.apply('dropPrime', current, { factors, other }, into);
    }
    return current;
  }
}
