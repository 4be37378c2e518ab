/** What a job will take, before any key is made. */
import { diagonalLimbsOf } from '../bootstrap/diagonals.ts';
import { deviceLimbsOf } from '../bootstrap/keys.ts';
import { Circuit } from '../integer/circuit/circuit.ts';
import type { Port } from '../integer/circuit/definition.ts';
import { type EncryptedType, nameOf, shapeOf } from '../integer/circuit/types.ts';
import { BoundedMap, remembered } from '../support/caches.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { runNow } from '../support/tasks.ts';
import { blocksPerRow, MAX_ROWS } from './core/nibbles.ts';
import type { Parameters } from './core/parameters.ts';
import { lanesOf, partBytes, partLengthsOf } from './core/parts.ts';
import { chooseParameters, PARAMETER_OPTIONS, type ParameterOptions } from './generate-keys.ts';
import { cheapestPlan } from './plan/circuits.ts';
import { addedUp, type Work, workOf } from './plan/schedule.ts';
import { ReductionPlan } from './plan/stages.ts';
import { type Reduction, Totals } from './plan/totals.ts';
import { numbered, readTerms } from './reduction.ts';
import type { FilterType } from './run-types.ts';
import { serverKeyBytes } from './server-key.ts';

/** A term of `reduceAll`, with types in the place of its columns. */
export interface PlannedReduction {
  readonly reduction: Reduction;
  readonly type: EncryptedType;
  readonly where?: FilterType;
}

export interface PlanningOptions extends ParameterOptions {
  readonly circuits?: readonly Circuit[];
  /** The terms of one call of `reduceAll`. Each has a column of its own, and those with the same type of `where` share that. */
  readonly reductions?: readonly PlannedReduction[];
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
  /** For running each circuit once, and the reductions: the look-ups of all the rows, and the bootstraps, of whole ciphertexts, that do them. */
  readonly lookups: number;
  readonly bootstraps: number;
  /** An estimate of the time that all that takes, with products and key switches, where a bootstrap takes 1. */
  readonly work: number;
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

const reductionWork = new BoundedMap<string, Work>(256);

function workOfReductions(reductions: unknown, rows: number, degree: number): Work {
  const filters = new Map<string, never[]>();
  const checked = readTerms("The option 'reductions'", reductions, 'type', (type, what, field) => {
    const shape = shapeOf(type);
    if (shape.isPlain)
      throw new CipherloomError('TYPE_MISMATCH', `${what} is plain, and reductions take encrypted columns.`);
    return {
      what,
      shape,
      rows,
      parts: field === 'where' ? remembered(filters, nameOf(shape), () => []) : [],
    };
  });
  const name = checked.map(({ reduction, operands }) => [
    reduction,
    ...operands.map(({ shape }) => nameOf(shape)),
  ]);
  return remembered(reductionWork, `${degree} ${rows} ${name}`, () => {
    const { terms, operands } = numbered(checked);
    const totals = new Totals(
      terms,
      operands.map(({ shape }) => shape),
    );
    return new ReductionPlan(totals, partLengthsOf(degree, rows), degree).work;
  });
}

/** The work and the sizes of running circuits and reductions on columns of one length. It needs no key and no device. */
export function plan(options: PlanningOptions = {}): Plan {
  checkOptions('plan', options, ['circuits', 'reductions', 'rows', ...PARAMETER_OPTIONS]);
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

  const ofReductions = workOfReductions(options.reductions ?? [], rows, degree);
  const circuits = definitions.map((definition) =>
    addedUp(
      parts.map(([own, count]) => {
        const lanes = lanesOf(degree, own);
        return [workOf(runNow(cheapestPlan(definition, lanes)), lanes, own), count];
      }),
    ),
  );
  const all = addedUp([...circuits, ofReductions].map((work) => [work, 1]));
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
    lookups: all.lookups,
    bootstraps: all.bootstraps,
    work: all.cost,
    circuits: circuits.map(({ lookups, bootstraps, products }) => ({ lookups, bootstraps, products })),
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
