/** Ciphertexts and plain inputs that stay on an evaluator's device. */
import { ResidentValue } from '../../circuit/resident.ts';
import type { Replicas } from '../../circuit/team/replicas.ts';
import type { Team } from '../../circuit/team/team.ts';
import type { DeviceBuffer } from '../../device/workspace.ts';
import { times } from '../../support/arrays.ts';
import { readWatchers, type Watchers } from '../../support/watchers.ts';
import {
  Ciphertext,
  type CiphertextContents,
  type CiphertextFacts,
  factsOf,
  loadRlweCiphertext,
  rlweCount,
} from '../ciphertext.ts';
import type { Vector } from '../circuit/semantics/numbers.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import { ciphertextBytes } from '../sizes.ts';
import { type Numbers, type PlainType, typeOf, type Unchecked, type VectorType } from '../types.ts';
import type { Executor } from './executor.ts';
import type { Target } from './target.ts';

/** @internal A ciphertext's header. */
export type Described = Pick<CiphertextContents, 'identity' | 'shape' | 'state'>;

/** @internal A resident is its RLWE ciphertexts end to end, each a body and a mask in the form that its scheme computes in. */
export const residentBytes = ({ identity, shape, state }: Described): number =>
  ciphertextBytes(identity.parameters, shape, state.level, 2);

/** The address of each RLWE ciphertext of a resident. */
function addressesOf(described: Described, address: number): number[] {
  const count = rlweCount(described.identity.parameters, described.shape);
  return times(count, (index) => address + (index * residentBytes(described)) / count);
}

/** @internal It must be called in the evaluator's turn. */
export async function copyToDevice(
  { scheme, parameters, context }: Target,
  contents: CiphertextContents,
  buffer: DeviceBuffer,
  watchers: Watchers,
): Promise<void> {
  const [{ level }, isSeeded] = [contents.state, contents.seed !== undefined];
  await context.run<{ contents: CiphertextContents; index: number; address: number }>(
    `upload ${level} ${isSeeded}`,
    (program) => {
      const halves = loadRlweCiphertext(program, parameters.levels[level], isSeeded, (row) => [
        row.contents,
        row.index,
      ]);
      program.storeAt((row) => row.address, halves, scheme.emitter.form);
    },
    addressesOf(contents, buffer.address).map((address, index) => ({ contents, index, address })),
    watchers,
  );
}

/** An encrypted vector on an evaluator's device. It is an input like any other, for that evaluator alone. */
export class ResidentCiphertext<out N extends Numbers = Unchecked>
  extends ResidentValue
  implements CiphertextFacts<N>
{
  declare readonly scheme: N extends 'integer' ? 'bfv' : 'ckks';
  declare readonly type: VectorType<N>;
  declare readonly keyId: string;
  declare readonly insecure: boolean;
  /** These four are as a Ciphertext's. */
  declare readonly assumes: boolean;
  declare readonly errorBound: number;
  declare readonly noiseBudget: number;
  declare readonly depthLeft: number;
  readonly #team: Team<Executor>;
  readonly #replicas: Replicas;
  readonly #described: Described;

  /** @internal */
  constructor(team: Team<Executor>, replicas: Replicas, described: Described) {
    super(team, [replicas]);
    this.#team = team;
    this.#replicas = replicas;
    this.#described = described;
    Object.assign(this, factsOf(described));
  }

  /** @internal */
  get described(): Described {
    return this.#described;
  }

  /** @internal */
  get replicas(): Replicas {
    return this.#replicas;
  }

  /** A copy on the host. The resident stays as it is. */
  async download(options: Watchers = {}): Promise<Ciphertext<N>> {
    const watchers = readWatchers('download', options);
    this.claim('The value to download');
    const [described, replicas] = [this.#described, this.#replicas];
    const { level } = described.state;
    const limbs = await this.#team.call(watchers, (crew) =>
      crew.onOne([replicas], watchers, ({ kit, member }, steady) => {
        const { scheme, parameters, context } = kit.target;
        return context.run<number>(
          `download ${level}`,
          (program) =>
            program.store(
              program.loadFrom((address) => address, 2, parameters.levels[level], scheme.emitter.form),
            ),
          addressesOf(described, replicas.addressOn(member)),
          steady,
        );
      }),
    );
    return new Ciphertext({ ...described, limbs: limbs.flat() });
  }
}

/** @internal A plain input's values, under a number that no other has. */
export interface KeptPlain {
  readonly owner: number;
  readonly shape: Shape;
  readonly vector: Vector;
}

const unreachable = new FinalizationRegistry<() => void>((forget) => forget());

/**
 * A plain input that is encoded once. The encoding depends on the circuit, so it is made by the first run that needs it,
 * and then stays on the device.
 */
export class ResidentPlain<out T extends PlainType = PlainType> extends ResidentValue {
  readonly type: T;
  #held: { readonly kept: KeptPlain; forget(): void } | undefined;

  /** @internal `forget` frees its encodings, once the calls already made are done. */
  constructor(team: Team, kept: KeptPlain, forget: () => void) {
    super(team);
    this.type = typeOf(kept.shape);
    this.#held = { kept, forget };
    unreachable.register(this, forget, this);
  }

  /** @internal It must have been claimed. */
  get kept(): KeptPlain {
    return this.#held?.kept as KeptPlain;
  }

  /** @internal */
  override free(): void {
    unreachable.unregister(this);
    this.#held?.forget();
    this.#held = undefined;
    super.free();
  }
}
