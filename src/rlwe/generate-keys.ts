import type { DeviceOptions } from '../device/device.ts';
import { newKeyId } from '../format/identity.ts';
import { CipherloomError } from '../support/errors.ts';
import { checkHostMemory } from '../support/host-memory.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices, runNow, type Task } from '../support/tasks.ts';
import { bitsOf } from './algebra/residues.ts';
import { bootstrappingOf } from './bootstrapping.ts';
import type { Definition, Port } from './circuit/semantics/definition.ts';
import { ClientKey } from './client-key.ts';
import { galoisIndexOf, type SwitchingKeyId } from './core/key-ids.ts';
import { deviceLimbsOfKey } from './core/key-switch.ts';
import { generateSwitchingKey, publicKeyPrimes, type SwitchingKey, secretsOfKey } from './core/keys.ts';
import {
  digitsOf,
  type KeySwitching,
  modulusBits,
  type Parameters,
  type SchemeName,
  securityBits,
  topLevel,
} from './core/parameters.ts';
import { generateSecret } from './core/secret.ts';
import { maxModulusBits, type Security } from './core/security.ts';
import { PLANNING_OPTIONS, type PlanningOptions, toRequest } from './key-options.ts';
import { freshState } from './plan/fitting.ts';
import { RingContexts } from './ring-context.ts';
import type { PlanningScheme } from './scheme.ts';
import type { Request } from './search/ring-search.ts';
import { type Choice, choiceOf, chooseParameters, switchingKeyBytes } from './search/search.ts';
import { ServerKey } from './server-key.ts';
import { ciphertextBytes } from './sizes.ts';
import type { Identity } from './storage.ts';

export interface KeyOptions<S extends SchemeName = SchemeName> extends PlanningOptions<S>, DeviceOptions {
  /**
   * Takes this key's parameters, as `createSwitchKey` needs, whichever release chose them. It replaces `security`,
   * `shareable`, `bootstrapping`, `insecure` and `parameters`.
   */
  readonly like?: ClientKey<S>;
}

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
  /** The level that was asked for. */
  readonly security: Security;
  /** The level that is reached: less for a sparse secret whose modulus is above the limit, and 0 if `insecure`. */
  readonly securityBits: number;
  readonly insecure: boolean;
  /** Of all the primes, and the most that the ring allows. */
  readonly modulusBits: number;
  readonly maxModulusBits: number;
  /** BFV: results are exact modulo the product of these. */
  readonly plainModuli: readonly number[];
  /** How many products in a row a new ciphertext has room for. */
  readonly depth: number;
  /** CKKS: whether the keys can bootstrap. `depth` is then what a bootstrap gives too. */
  readonly bootstrapping: boolean;
  /** In one run of every circuit. With `runs`, each circuit counts the run in which it has the most. */
  readonly bootstraps: number;
  /** The steps that have a Galois key. From half the ring degree up, they also swap BFV's two rows of slots, or conjugate. */
  readonly rotations: readonly number[];
  readonly sizes: {
    readonly clientKey: number;
    readonly publicKey: number;
    readonly serverKey: number;
    readonly serverKeyOnDevice: number;
    readonly switchKey: number;
    /** For each circuit, by name; for an array of outputs, their total. Inputs are twice this if a public key encrypts them. */
    readonly circuits: readonly {
      readonly inputs: Record<string, number>;
      readonly outputs: Record<string, number>;
    }[];
  };
}

export type KeyChoice = Pick<Choice, 'parameters' | 'keyLevels'>;

/** @internal The bootstrap's keys are counted too, where there are any. */
export function keyBytesOf(
  scheme: PlanningScheme,
  choice: KeyChoice,
): Pick<Plan['sizes'], 'serverKey' | 'serverKeyOnDevice'> {
  const { parameters, keyLevels } = choice;
  const keys = [
    ...[...keyLevels.values()].map((level) => [parameters, level] as const),
    ...(bootstrappingOf(scheme, parameters)?.gadgets(parameters) ?? []).map((gadget) => [gadget, 0] as const),
  ];
  return {
    serverKey: keys.reduce((sum, key) => sum + switchingKeyBytes(...key), 0),
    serverKeyOnDevice: keys.reduce((sum, key) => sum + 4 * parameters.degree * deviceLimbsOfKey(...key), 0),
  };
}

const choose = (scheme: PlanningScheme, request: Request): Task<Choice> =>
  (scheme.bootstrapping?.choose ?? chooseParameters)(scheme, request);

function describeChoice(scheme: PlanningScheme, definitions: readonly Definition[], choice: Choice): Plan {
  const { parameters, keyLevels, schedules } = choice;
  const { degree, primes, specialPrimes, keySwitching, secretWeight, security, insecure, plainModuli } =
    parameters;
  const limbBytes = 4 * degree;
  const bootstrapping = bootstrappingOf(scheme, parameters);
  const sized = (
    ports: readonly Port[],
    levelOf: (index: number) => number,
    halves: 1 | 2,
  ): Record<string, number> => {
    const sizes = new Map<string, number>();
    for (const [index, { name, shape }] of ports.entries())
      sizes.set(name, (sizes.get(name) ?? 0) + ciphertextBytes(parameters, shape, levelOf(index), halves));
    return Object.fromEntries(sizes);
  };
  const circuits = definitions
    .filter(({ isStandIn }) => !isStandIn)
    .map(({ inputs, outputs }, index) => ({
      inputs: sized(
        inputs.filter(({ shape }) => !shape.isPlain),
        () => topLevel(parameters),
        1,
      ),
      outputs: sized(outputs, (output) => schedules[index].outputs[output].state.level, 2),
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
    securityBits: securityBits(parameters),
    insecure,
    modulusBits: bootstrapping ? bitsOf(bootstrapping.primes(parameters)) : modulusBits(parameters),
    maxModulusBits: maxModulusBits(degree, security, secretWeight),
    plainModuli,
    depth: scheme.depthLeft(parameters, freshState(scheme, parameters, definitions[0].outputs[0].shape)),
    bootstrapping: bootstrapping !== undefined,
    bootstraps: choice.bootstraps,
    rotations: [...keyLevels.keys()].flatMap((id) => galoisIndexOf(id) ?? []).sort((a, b) => a - b),
    sizes: {
      clientKey: degree,
      publicKey: publicKeyPrimes(parameters).length * limbBytes,
      ...keyBytesOf(scheme, choice),
      switchKey: switchingKeyBytes(parameters, topLevel(parameters)),
      circuits,
    },
  };
}

/** @internal */
export function planFor(scheme: PlanningScheme, options: PlanningOptions): Plan {
  checkOptions('plan', options, PLANNING_OPTIONS);
  const request = toRequest(scheme.name, options);
  return describeChoice(scheme, request.definitions, runNow(choose(scheme, request)));
}

/** These have primes that a client key never needs again, so they are made with tables of their own. */
async function makeBootstrapKeys(
  { scheme, parameters }: Identity<PlanningScheme>,
  secret: Uint8Array,
  device: DeviceOptions,
): Promise<SwitchingKey[]> {
  const bootstrapping = bootstrappingOf(scheme, parameters);
  if (!bootstrapping) return [];
  const contexts = new RingContexts({ ...parameters, primes: bootstrapping.primes(parameters) }, device);
  try {
    return await contexts.use({}, ({ runner }) => bootstrapping.makeKeys(runner, parameters, secret));
  } finally {
    await contexts.close();
  }
}

function parametersLike(scheme: PlanningScheme, options: KeyOptions): Parameters {
  const { like } = options;
  if (!(like instanceof ClientKey) || like.scheme !== scheme.name) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'like' must be a ClientKey of ${scheme.name.toUpperCase()}.`,
    );
  }
  const replaced = (['security', 'shareable', 'bootstrapping', 'insecure', 'parameters'] as const).find(
    (name) => options[name] !== undefined,
  );
  if (replaced === undefined) return like.parameters;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The option 'like' settles '${replaced}'. Give only one of them.`,
  );
}

/** @internal */
export async function generateKeysFor<S extends SchemeName>(
  scheme: PlanningScheme,
  options: KeyOptions<S>,
): Promise<Keys<S>> {
  checkOptions('generateKeys', options ?? {}, [...PLANNING_OPTIONS, 'like', 'device', 'threads']);
  // The caller may change the options once this call has returned its promise, so all are read before the first pause.
  const request = toRequest(scheme.name, options ?? {});
  const { device, threads } = options;
  const given = options.like === undefined ? undefined : parametersLike(scheme, options);
  const choice = await runInSlices(given ? choiceOf(scheme, request, given) : choose(scheme, request));
  return makeKeys(scheme, choice, { device, threads });
}

/** @internal The parameters must have been checked. */
export async function makeKeys<S extends SchemeName>(
  scheme: PlanningScheme,
  choice: KeyChoice,
  { device, threads }: DeviceOptions,
): Promise<Keys<S>> {
  const { parameters, keyLevels } = choice;
  checkHostMemory(
    `The server key for these circuits, ${keyLevels.size} switching keys in a ring of degree ${parameters.degree},`,
    keyBytesOf(scheme, choice).serverKey,
    'Use fewer rotations, or fewer products after them. plan gives the sizes without making keys.',
  );
  const identity = { scheme, parameters, keyId: newKeyId() };
  const secret = generateSecret(parameters);
  const clientKey = new ClientKey<S>(identity, secret, { device, threads });
  const keys = new Map<SwitchingKeyId, SwitchingKey>();
  let bootstrapKeys: SwitchingKey[];
  try {
    bootstrapKeys = await makeBootstrapKeys(identity, secret, { device, threads });
    await clientKey.contexts.use({}, async ({ runner }) => {
      // The largest key comes first, so that a device with too little memory refuses before any is made.
      for (const [id, level] of [...keyLevels].sort(([, a], [, b]) => b - a))
        keys.set(id, await generateSwitchingKey(runner, parameters, level, secretsOfKey(secret, id)));
      await runner.shrink();
    });
  } catch (error) {
    await clientKey.close();
    throw error;
  }
  const inOrderOfUse = [...keyLevels.keys()].map((id) => [id, keys.get(id) as SwitchingKey] as const);
  return { clientKey, serverKey: new ServerKey(identity, new Map(inOrderOfUse), bootstrapKeys) };
}
