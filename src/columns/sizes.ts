/** What a job will take, before any key is made. */
import { diagonalLimbsOf } from '../bootstrap/diagonals.ts';
import { deviceLimbsOf } from '../bootstrap/keys.ts';
import { Circuit } from '../integer/circuit/circuit.ts';
import type { Port } from '../integer/circuit/definition.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { runNow } from '../support/tasks.ts';
import { blocksPerRow, MAX_ROWS } from './core/nibbles.ts';
import type { Parameters } from './core/parameters.ts';
import { lanesOf, partBytes } from './core/parts.ts';
import { chooseParameters, PARAMETER_OPTIONS, type ParameterOptions } from './generate-keys.ts';
import { cheapestPlan } from './plan/circuits.ts';
import { scheduleOf } from './plan/schedule.ts';
import { serverKeyBytes } from './server-key.ts';

export interface PlanningOptions extends ParameterOptions {
  readonly circuits?: readonly Circuit[];
  /** The length of the columns. By default, as many as one ciphertext holds. */
  readonly rows?: number;
}

/** Sizes are in bytes, and leave out a header of a few hundred. */
export interface Plan {
  /** The name of the parameter set. */
  readonly parameters: string;
  readonly insecure: boolean;
  readonly rows: number;
  /** A run costs the same for any length up to this, unless it is short enough for look-ups to share bootstraps. */
  readonly rowsPerCiphertext: number;
  /** For running each circuit once: the look-ups of all the rows, and the bootstraps, of whole ciphertexts, that do them. */
  readonly lookups: number;
  readonly bootstraps: number;
  readonly circuits: readonly {
    readonly lookups: number;
    readonly bootstraps: number;
    readonly products: number;
  }[];
  readonly sizes: {
    readonly clientKey: number;
    readonly publicKey: number;
    readonly serverKey: number;
    /** The least memory that a device needs: keys, constants and one bootstrap. A circuit's live values come on top. */
    readonly device: number;
    /** For each circuit, by name. An input that a public key encrypts is as large as an output of its type. */
    readonly circuits: readonly {
      readonly inputs: Record<string, number>;
      readonly outputs: Record<string, number>;
    }[];
  };
}

/** The limbs of one bootstrap's pool, its tables and its transfers, with some to spare; and of each prime's twiddles. */
const WORKING_LIMBS = 1400;
const TWIDDLE_LIMBS = 4;

/** The lists of jobs, which are as long in any ring. */
const JOB_BYTES = 2 ** 21;

/** @internal */
export function deviceBytesOf({ keys, front, toCoefficients, chain, degree }: Parameters): number {
  const lasting = [...keys.map(deviceLimbsOf), ...[...front.stages, ...toCoefficients].map(diagonalLimbsOf)];
  return (
    JOB_BYTES +
    4 *
      degree *
      lasting.reduce((sum, limbs) => sum + limbs, WORKING_LIMBS + TWIDDLE_LIMBS * chain.allPrimes.length)
  );
}

function readCircuits(circuits: unknown): Circuit[] {
  const stranger = Array.isArray(circuits) ? circuits.findIndex((each) => !(each instanceof Circuit)) : 0;
  if (stranger < 0) return circuits as Circuit[];
  const given = Array.isArray(circuits)
    ? `one with ${kindOf(circuits[stranger])} at ${stranger}`
    : kindOf(circuits);
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The option 'circuits' must be an array of integer circuits, not ${given}.`,
  );
}

/** The work and the sizes of running circuits on columns of one length. It needs no key and no device. */
export function plan(options: PlanningOptions = {}): Plan {
  checkOptions('plan', options, ['circuits', 'rows', ...PARAMETER_OPTIONS]);
  const parameters = chooseParameters(options);
  const { degree } = parameters;
  const rows = toCount(options.rows ?? degree, "The option 'rows'", 1, MAX_ROWS);
  const definitions = readCircuits(options.circuits ?? []).map(({ definition }) => definition);
  const parts = [
    [degree, Math.floor(rows / degree)],
    [rows % degree, 1],
  ].filter(([own, count]) => own * count > 0);
  const total = (ofPart: (rows: number) => number): number =>
    parts.reduce((sum, [own, count]) => sum + count * ofPart(own), 0);

  const circuits = definitions.map((definition) => {
    const wavesOf = (own: number): ReturnType<typeof scheduleOf>['waves'] =>
      scheduleOf(runNow(cheapestPlan(definition, lanesOf(degree, own))), lanesOf(degree, own)).waves;
    const count = (kind: string): number =>
      total((own) => wavesOf(own).filter((wave) => wave.kind === kind).length);
    const lookups = total(
      (own) => own * wavesOf(own).reduce((sum, wave) => sum + ('lanes' in wave ? wave.lanes.length : 0), 0),
    );
    return { lookups, bootstraps: count('bootstraps'), products: count('product') };
  });
  const sized = (ports: readonly Port[], isSeeded: boolean): Record<string, number> =>
    Object.fromEntries(
      ports
        .filter(({ shape }) => !shape.isPlain)
        .map(({ name, shape }) => [
          name,
          total((own) => partBytes(degree, own, blocksPerRow(shape), isSeeded)),
        ]),
    );
  return {
    parameters: parameters.name,
    insecure: parameters.insecure,
    rows,
    rowsPerCiphertext: degree,
    lookups: circuits.reduce((sum, { lookups }) => sum + lookups, 0),
    bootstraps: circuits.reduce((sum, { bootstraps }) => sum + bootstraps, 0),
    circuits,
    sizes: {
      clientKey: degree,
      publicKey: 8 * degree,
      serverKey: serverKeyBytes(parameters),
      device: deviceBytesOf(parameters),
      circuits: definitions.map(({ inputs, outputs }) => ({
        inputs: sized(inputs, true),
        outputs: sized(outputs, false),
      })),
    },
  };
}
