/** Runs circuits on ciphertexts. It holds a server key, and no secret. */
import { CircuitEvaluator, notAServerKey, type Run, type RunSettings } from '../circuit/evaluator.ts';
import { replicasIn } from '../circuit/team/replicas.ts';
import { Team } from '../circuit/team/team.ts';
import type { OnDevices } from '../device/device-list.ts';
import { Circuit, type InputTypes } from '../integer/circuit/circuit.ts';
import { toBlockValues } from '../integer/circuit/clear-values.ts';
import { drawsRandom } from '../integer/circuit/definition.ts';
import { readInputs } from '../integer/circuit/inputs.ts';
import { type ClearInput, type EncryptedType, type PlainType, shapeOf } from '../integer/circuit/types.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptions, isRecord } from '../support/options.ts';
import { progressOf, readWatchers, type Watchers } from '../support/watchers.ts';
import type { Ciphertext } from './ciphertext.ts';
import type { CiphertextList, Ciphertexts } from './ciphertext-list.ts';
import { type Collection, Conversion, type Encrypted, type TypesOf } from './conversions.ts';
import type { Extra } from './core/parameters.ts';
import type { Source } from './core/pieces.ts';
import { dispatch, uploadToAll } from './dispatch.ts';
import { Executor, isCompressed } from './executor.ts';
import { type Owner, openEncrypted, openPlain } from './operands.ts';
import { PublicKey } from './public-key.ts';
import { type ResidentCiphertext, ResidentPlain } from './resident.ts';
import type { RowInput } from './run/row.ts';
import type { RunInputs, RunOptions, RunOutputs } from './run-types.ts';
import { ServerKey } from './server-key.ts';
import { missingKey } from './storage.ts';

export class Evaluator extends CircuitEvaluator {
  readonly #team: Team<Executor>;
  readonly #owner: Owner;
  readonly #extras: readonly Extra[];

  /** @internal */
  constructor(team: Team<Executor>, { identity, extras }: ServerKey) {
    super(team);
    this.#team = team;
    this.#owner = { identity, team };
    this.#extras = extras;
  }

  /** The outputs are clean, and can be the inputs of any later run. */
  run<Inputs extends InputTypes, Outputs extends object, IsResident extends boolean = false>(
    circuit: Circuit<Inputs, Outputs>,
    inputs: RunInputs<NoInfer<Inputs>>,
    options: RunOptions<IsResident> = {},
  ): Promise<RunOutputs<Outputs, NoInfer<IsResident>>> {
    return this.runOne(circuit, inputs, options) as Promise<RunOutputs<Outputs, IsResident>>;
  }

  /** Runs many rows together, which is what fills a GPU. All rows are checked before any work starts. */
  runAll<Inputs extends InputTypes, Outputs extends object, IsResident extends boolean = false>(
    circuit: Circuit<Inputs, Outputs>,
    rows: readonly RunInputs<NoInfer<Inputs>>[],
    options: RunOptions<IsResident> = {},
  ): Promise<RunOutputs<Outputs, NoInfer<IsResident>>[]> {
    return this.runMany(circuit, rows, options) as Promise<RunOutputs<Outputs, IsResident>[]>;
  }

  /** Puts a ciphertext on the device, where it takes 4 kB a bit, for any number of later runs. */
  upload<T extends EncryptedType>(
    ciphertext: Ciphertext<T>,
    options?: Watchers,
  ): Promise<ResidentCiphertext<T>>;
  /** Checks a plain input once, for any number of later runs. */
  upload<T extends EncryptedType>(
    type: PlainType<T>,
    value: ClearInput<NoInfer<T>>,
    options?: Watchers,
  ): Promise<ResidentPlain<T>>;
  async upload(first: unknown, second?: unknown, third?: unknown): Promise<unknown> {
    if (typeof first === 'string' || (isRecord(first) && 'kind' in first))
      return this.#uploadPlain(first, second, third ?? {});
    const watchers = readWatchers('upload', second ?? {});
    const operand = openEncrypted(first, 'The value to upload', this.#owner);
    this.#needsDecompression([operand.blocks]);
    return this.#team.call(watchers, (crew) => uploadToAll(crew, operand, watchers));
  }

  /**
   * Packs results for sending or storing: eight `u64` values take 2 kB, where they took 2 MB. Several
   * ciphertexts give one list. The result can be decrypted, and can be the input of a later run.
   */
  compress<T extends EncryptedType>(ciphertext: Encrypted<T>, options?: Watchers): Promise<Ciphertext<T>>;
  compress<Types>(list: CiphertextList<Types>, options?: Watchers): Promise<CiphertextList<Types>>;
  compress<const Values extends Collection>(
    values: Values,
    options?: Watchers,
  ): Promise<CiphertextList<TypesOf<Values>>>;
  async compress(values: unknown, options: Watchers = {}): Promise<unknown> {
    this.#demand('compression', 'compress');
    const watchers = readWatchers('compress', options);
    const conversion = new Conversion('compress', values, this.#owner);
    return conversion.wrapShared(
      await this.#convert(conversion, 'compressed', watchers, (kit, ...rest) => kit.compress(...rest)),
    );
  }

  /** Turns any form into the one that runs give. A run does that itself, so this pays for a value used in many. */
  expand<T extends EncryptedType>(ciphertext: Encrypted<T>, options?: Watchers): Promise<Ciphertext<T>>;
  expand<Types>(list: CiphertextList<Types>, options?: Watchers): Promise<Ciphertexts<Types>>;
  expand<const Values extends Collection>(
    values: Values,
    options?: Watchers,
  ): Promise<Ciphertexts<TypesOf<Values>>>;
  async expand(values: unknown, options: Watchers = {}): Promise<unknown> {
    const watchers = readWatchers('expand', options);
    const conversion = new Conversion('expand', values, this.#owner);
    return conversion.wrapExpanded(
      await this.#convert(conversion, 'expanded', watchers, (kit, ...rest) => kit.expand(...rest)),
    );
  }

  /** Bootstraps onto a 128-bit torus with almost no noise, which leaves room for flooding. The result can only be decrypted. */
  squash<T extends EncryptedType>(ciphertext: Encrypted<T>, options?: Watchers): Promise<Ciphertext<T>>;
  squash<Types>(list: CiphertextList<Types>, options?: Watchers): Promise<CiphertextList<Types>>;
  squash<const Values extends Collection>(
    values: Values,
    options?: Watchers,
  ): Promise<CiphertextList<TypesOf<Values>>>;
  async squash(values: unknown, options: Watchers = {}): Promise<unknown> {
    this.#demand('squashing', 'squash');
    const watchers = readWatchers('squash', options);
    const conversion = new Conversion('squash', values, this.#owner);
    return conversion.wrapShared(
      await this.#convert(conversion, 'squashed', watchers, (kit, ...rest) => kit.squash(...rest)),
    );
  }

  /** @internal */
  protected startRun(caller: string, circuit: unknown, settings: RunSettings): Run<RowInput[]> {
    if (!(circuit instanceof Circuit))
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `${caller} takes a Circuit first, not ${kindOf(circuit, 'Circuit')}.`,
      );
    const [team, owner] = [this.#team, this.#owner];
    const { rerandomize } = settings;
    const rerandomizer =
      rerandomize === undefined
        ? undefined
        : PublicKey.open(rerandomize, "The option 'rerandomize'", owner.identity);
    if (drawsRandom(circuit.definition)) this.#demand('random', 'A circuit with random values');
    let decompresses = false;
    return {
      readRow: (row, index) => {
        const inputs = readInputs<RowInput>(
          circuit.definition.inputs,
          row,
          ({ shape }, value, what) =>
            shape.isPlain
              ? openPlain(value, what, owner, shape)
              : openEncrypted(value, what, owner, shape).blocks,
          index,
        );
        decompresses ||= this.#needsDecompression(inputs);
        return inputs;
      },
      execute: (rows) =>
        team.call(settings, (crew) =>
          dispatch(crew, { ...settings, circuit, rows, rerandomizer, decompresses }),
        ),
    };
  }

  #uploadPlain(type: unknown, value: unknown, options: unknown): Promise<ResidentPlain> {
    const watchers = readWatchers('upload', options);
    const shape = shapeOf(type);
    if (!shape.isPlain) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        "upload does not encrypt. Pass it a ciphertext, or a plain type and its value, as in upload(plain('u8'), 7).",
      );
    }
    const blockValues = toBlockValues(shape, value, 'The value to upload');
    return this.#team.call(watchers, async () => {
      watchers.onProgress?.(progressOf(blockValues.length, blockValues.length));
      return new ResidentPlain(this.#team, shape, blockValues);
    });
  }

  #demand(extra: Extra, what: string): void {
    if (!this.#extras.includes(extra)) throw missingKey(this.#owner.identity, extra, what);
  }

  /** Refuses compressed inputs if the key for them is missing. */
  #needsDecompression(inputs: readonly RowInput[]): boolean {
    if (!inputs.some(isCompressed)) return false;
    this.#demand('compression', 'A compressed input');
    return true;
  }

  /** Gives `work` its turn on one device, which is ready to load the conversion's blocks. */
  #convert<T>(
    conversion: Conversion,
    form: Parameters<Conversion['sources']>[0],
    watchers: Watchers,
    work: (executor: Executor, sources: readonly Source[], watchers: Watchers) => Promise<T>,
  ): Promise<T> {
    const sources = conversion.sources(form);
    this.#needsDecompression(conversion.inputs);
    return this.#team.call(watchers, (crew) =>
      crew.onOne(replicasIn(conversion.inputs), watchers, async (seat, steady) =>
        work(seat.kit, await seat.kit.prepareSources(sources, seat), steady),
      ),
    );
  }
}

/** Puts a server key on a device, or on several. The first call on each device also compiles the kernels and checks them. */
export async function createEvaluator(serverKey: ServerKey, options: OnDevices = {}): Promise<Evaluator> {
  if (!(serverKey instanceof ServerKey)) throw notAServerKey(serverKey, 'a ServerKey of TFHE');
  checkOptions('createEvaluator', options, ['device', 'threads']);
  const team = await Team.open(options, (workspace) => Executor.open(workspace, serverKey), 'doubles');
  return new Evaluator(team, serverKey);
}
