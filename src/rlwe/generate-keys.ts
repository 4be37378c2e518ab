import type { DeviceOptions } from '../device/device.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices, runNow } from '../support/tasks.ts';
import { pairCount } from './ciphertext.ts';
import { ClientKey } from './client-key.ts';
import { deviceRowsOfKey } from './core/key-switch.ts';
import {
  generateSwitchingKey,
  publicKeyPrimes,
  RELINEARIZE,
  type SwitchingKey,
  secretsOfMove,
  switchingKeyLayout,
} from './core/keys.ts';
import { digitsOf, type KeySwitching, modulusBits, type SchemeName, topLevel } from './core/parameters.ts';
import { generateSecret } from './core/secret.ts';
import { maxModulusBits, type Security } from './core/security.ts';
import { PLANNING_OPTIONS, type PlanningOptions, toRequest } from './key-options.ts';
import type { Definition, Port } from './plan/definition.ts';
import { freshState } from './plan/fitting.ts';
import type { Scheme } from './plan/scheme.ts';
import { type Choice, chooseParameters } from './search/search.ts';
import { ServerKey } from './server-key.ts';
import { newKeyId } from './storage.ts';

export interface KeyOptions<S extends SchemeName = SchemeName> extends PlanningOptions<S>, DeviceOptions {}

export interface Keys<S extends SchemeName> {
  readonly clientKey: ClientKey<S>;
  readonly serverKey: ServerKey<S>;
}

/** What `generateKeys` would make. Sizes are in bytes, and leave out a header of under 20 kB. */
export interface Plan {
  readonly parameters: {
    readonly ringDegree: number;
    readonly primes: readonly number[];
    readonly specialPrimes: readonly number[];
    readonly keySwitching: KeySwitching;
    readonly digits: number;
    readonly secretWeight?: number;
    /** CKKS only. */
    readonly scaleBits?: number;
  };
  readonly security: Security;
  readonly insecure: boolean;
  /** Of all the primes, and the most that the ring allows. */
  readonly modulusBits: number;
  readonly maxModulusBits: number;
  /** BFV: results are exact modulo the product of these. */
  readonly plainModuli: readonly number[];
  /** How many products in a row a new ciphertext has room for. */
  readonly depth: number;
  /** The steps that have a Galois key. From half the ring degree up, they also swap BFV's rows, or conjugate. */
  readonly rotations: readonly number[];
  readonly sizes: {
    readonly clientKey: number;
    readonly publicKey: number;
    readonly serverKey: number;
    readonly serverKeyOnDevice: number;
    /** For each circuit, by name. Inputs are twice this if a public key encrypts them. */
    readonly circuits: readonly {
      readonly inputs: Record<string, number>;
      readonly outputs: Record<string, number>;
    }[];
  };
}

function describeChoice(
  scheme: Scheme,
  definitions: readonly Definition[],
  { parameters, keyLevels, schedules }: Choice,
): Plan {
  const {
    degree,
    primes,
    specialPrimes,
    keySwitching,
    secretWeight,
    security,
    insecure,
    plainModuli,
    levels,
  } = parameters;
  const rowBytes = 4 * degree;
  const ofKeys = (rows: (level: number) => number): number =>
    [...keyLevels.values()].reduce((sum, level) => sum + rowBytes * rows(level), 0);
  const sized = ({ name, shape }: Port, level: number, halves: number): [string, number] => [
    name,
    halves * pairCount(parameters, shape) * levels[level].length * rowBytes,
  ];
  const circuits = definitions.map(({ inputs, outputs }, index) => ({
    inputs: Object.fromEntries(
      inputs.filter(({ shape }) => !shape.isPlain).map((port) => sized(port, topLevel(parameters), 1)),
    ),
    outputs: Object.fromEntries(
      outputs.map((port, output) => sized(port, schedules[index].outputs[output].state.level, 2)),
    ),
  }));
  const scale = scheme.name === 'ckks' ? { scaleBits: parameters.scaleBits } : {};
  return {
    parameters: {
      ringDegree: degree,
      primes,
      specialPrimes,
      keySwitching,
      digits: digitsOf(parameters, primes).length,
      secretWeight,
      ...scale,
    },
    security,
    insecure,
    modulusBits: modulusBits(parameters),
    maxModulusBits: maxModulusBits(degree, security, secretWeight),
    plainModuli,
    depth: scheme.depthLeft(parameters, freshState(scheme, parameters, definitions[0].outputs[0].shape)),
    rotations: [...keyLevels.keys()].filter((move) => move !== RELINEARIZE).sort((a, b) => a - b),
    sizes: {
      clientKey: degree,
      publicKey: publicKeyPrimes(parameters).length * rowBytes,
      serverKey: ofKeys((level) => switchingKeyLayout(parameters, level).rowCount),
      serverKeyOnDevice: ofKeys((level) => deviceRowsOfKey(parameters, level)),
      circuits,
    },
  };
}

/** @internal */
export function planFor(scheme: Scheme, options: PlanningOptions): Plan {
  checkOptions('plan', options, PLANNING_OPTIONS);
  const request = toRequest(scheme.name, options);
  return describeChoice(scheme, request.definitions, runNow(chooseParameters(scheme, request)));
}

/** @internal */
export async function generateKeysFor<S extends SchemeName>(
  scheme: Scheme,
  options: KeyOptions<S>,
): Promise<Keys<S>> {
  checkOptions('generateKeys', options ?? {}, [...PLANNING_OPTIONS, 'device', 'threads']);
  const { parameters, keyLevels } = await runInSlices(
    chooseParameters(scheme, toRequest(scheme.name, options ?? {})),
  );
  const identity = { scheme, parameters, keyId: newKeyId() };
  const secret = generateSecret(parameters);
  const clientKey = new ClientKey<S>(identity, secret, options);
  const keys = new Map<number, SwitchingKey>();
  try {
    await clientKey.stations.use({}, async ({ machine }) => {
      for (const [move, level] of keyLevels)
        keys.set(move, await generateSwitchingKey(machine, parameters, level, secretsOfMove(secret, move)));
      await machine.pool.release();
    });
  } catch (error) {
    await clientKey.close();
    throw error;
  }
  return { clientKey, serverKey: new ServerKey(identity, keys) };
}
