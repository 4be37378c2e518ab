/**
 * A program's plaintexts. Those that depend only on constants and on kept inputs are encoded once and stay on the
 * device, as far as the budget goes. The others are encoded by the program itself, in every run.
 */
import { remembered } from '../../support/caches.ts';
import type { Form } from '../algebra/galois.ts';
import type { Vector } from '../circuit/semantics/numbers.ts';
import type { Plain } from '../plan/slot-graph.ts';
import type { ProgramBuilder } from '../program/builder.ts';
import { Home, type Lasting } from '../program/lasting.ts';
import { locatedAt, type Polynomial } from '../program/polynomial.ts';
import type { Message } from '../scheme.ts';
import type { InputKind, RunData, Target } from './target.ts';

/** All that a plaintext's limbs depend on besides its slots. */
export interface Encoding {
  /** A squared addend is for a CKKS product that has not been rescaled. */
  readonly use: 'factor' | 'addend' | 'squared addend';
  readonly level: number;
  readonly primes: readonly number[];
  readonly form: Form;
  readonly plainModulusIndex: number;
  /** Whether its rounding is measured and held to the planner's bound, which doubles the work. A circuit in layers has no bound. */
  readonly isOperand: boolean;
}

/**
 * One circuit's homes, which all its programs share: by which plaintexts they hold and in what encoding, and then by
 * the numbers of the kept inputs that those depend on, joined by commas.
 */
export type ConstantHomes = Map<string, Map<string, Home>>;

/** Plaintexts share a home up to this size, so that they are encoded in few launches and still fit a crowded heap. */
const GROUP_BYTES = 2 ** 26;

const nameOf = ({ use, level, primes, form, plainModulusIndex, isOperand }: Encoding): string =>
  [use, level, primes.length, form, plainModulusIndex, isOperand].join(' ');

function encode<Inputs>(
  { scheme: { emitter }, parameters }: Target,
  program: ProgramBuilder<Inputs>,
  { use, primes }: Encoding,
  message: Message<Inputs>,
): Polynomial {
  if (use === 'factor') return emitter.factor(program, parameters, message, primes);
  return emitter.addend(program, parameters, message, use === 'squared addend');
}

/** Plaintexts of one encoding that depend on the same inputs, end to end. It grows while its program is written. */
class Group implements Lasting<RunData> {
  readonly members = new Map<number, Plain>();
  private homes: Map<string, Home> | undefined;

  constructor(
    private readonly target: Target,
    private readonly encoding: Encoding,
    private readonly inputs: readonly number[],
    private readonly allHomes: ConstantHomes,
  ) {}

  get memberBytes(): number {
    return this.encoding.primes.length * this.target.context.runner.limbBytes;
  }

  homeFor(data: RunData): Home {
    this.homes ??= remembered(
      this.allHomes,
      `${nameOf(this.encoding)} ${[...this.members.keys()]}`,
      () => new Map(),
    );
    const owners = this.inputs.map((input) => (data.inputs[input] as { owner: number }).owner).join();
    return remembered(this.homes, owners, () => new Home('constant', this.members.size * this.memberBytes));
  }

  /** Each plaintext is a row of one small program. */
  fill(address: number, data: RunData): Promise<unknown> {
    const { target, encoding } = this;
    const plains = [...this.members.values()];
    const magnitude =
      2 ** Math.ceil(Math.log2(plains.reduce((most, plain) => Math.max(most, plain.magnitude), 0)));
    return target.context.run<{ address: number; slots(): Vector }>(
      `encode ${nameOf(encoding)} ${magnitude}`,
      (program) => {
        const polynomial = encode(target, program, encoding, {
          ...encoding,
          magnitude,
          isConstant: false,
          slots: (row) => row.slots(),
        });
        program.storeAt((row) => row.address, [polynomial], encoding.form);
      },
      plains.map((plain, index) => ({
        address: address + index * this.memberBytes,
        slots: () => plain.slots(data.plain),
      })),
    );
  }
}

export class PlaintextWriter {
  keptBytes = 0;
  /** The groups that still have room, by encoding and inputs. */
  private readonly open = new Map<string, Group>();
  private readonly kept = new Map<string, Polynomial>();

  constructor(
    private readonly target: Target,
    private readonly program: ProgramBuilder<RunData>,
    private readonly plains: readonly Plain[],
    private readonly variant: { readonly inputs: readonly InputKind[]; readonly constantBytes: number },
    private readonly homes: ConstantHomes,
  ) {}

  /** The schedule's plaintexts with these numbers. Those that are kept have a location. */
  polynomialsOf(numbers: readonly number[], encoding: Encoding): Polynomial[] {
    const polynomials = numbers.map((number) => {
      const plain = this.plains[number];
      const message = { ...encoding, magnitude: plain.magnitude, isConstant: plain.inputs.length === 0 };
      const slots = (data: RunData): Vector => plain.slots(data.plain);
      return (
        this.keep(number, encoding) ?? encode(this.target, this.program, encoding, { ...message, slots })
      );
    });
    return this.program.inForm(polynomials, encoding.form);
  }

  private keep(number: number, encoding: Encoding): Polynomial | undefined {
    const plain = this.plains[number];
    const name = nameOf(encoding);
    const known = this.kept.get(`${number} ${name}`);
    if (known || !plain.inputs.every((input) => this.variant.inputs[input] === 'kept')) return known;

    const groupName = `${plain.inputs} ${name}`;
    const group = remembered(
      this.open,
      groupName,
      () => new Group(this.target, encoding, plain.inputs, this.homes),
    );
    if (this.keptBytes + group.memberBytes > this.variant.constantBytes) return undefined;
    const polynomial = locatedAt(group, group.members.size, encoding.primes, encoding.form);
    group.members.set(number, plain);
    if (group.members.size * group.memberBytes >= GROUP_BYTES) this.open.delete(groupName);
    this.keptBytes += group.memberBytes;
    this.kept.set(`${number} ${name}`, polynomial);
    return polynomial;
  }
}
