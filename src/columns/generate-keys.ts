import { KeyMaker, storedLimbsOf } from '../bootstrap/keys.ts';
import type { DeviceOptions } from '../device/device.ts';
import { Workspace } from '../device/workspace.ts';
import { newKeyId } from '../format/identity.ts';
import { streamAsMade } from '../format/stream.ts';
import type { SwitchingKey } from '../rlwe/core/keys.ts';
import { generateSecret } from '../rlwe/core/secret.ts';
import { openRunner } from '../rlwe/program/self-check.ts';
import { checkHostMemory } from '../support/host-memory.ts';
import { checkOptionKind } from '../support/options.ts';
import { throwIfAborted } from '../support/tasks.ts';
import { progressOf, type Watchers } from '../support/watchers.ts';
import { ClientKey } from './client-key.ts';
import { type Parameters, parametersOf, SMALL_KEY, STANDARD, TOY } from './core/parameters.ts';
import { readWorkOptions, type WorkOptions } from './encrypting.ts';
import { ServerKey, serverKeyBytes, storedKey } from './server-key.ts';
import { headerOf } from './storage.ts';

export interface ParameterOptions {
  /** A server key of 0.6 GiB in the place of 1.1, with which runs take longer. */
  readonly smallKey?: boolean;
  /** Toy parameters for tests, with 256 rows to a ciphertext: far faster, and no security at all. Everything made with them says so. */
  readonly insecure?: boolean;
}

export interface KeyOptions<IsStreamed extends boolean = false> extends ParameterOptions, WorkOptions {
  /**
   * Gives the server key as the stream of its bytes, which is made as it is read, so that it is never all in memory. The
   * stream can be read once, and `signal` and `onProgress` go with it.
   */
  readonly streamed?: IsStreamed;
}

export interface Keys<IsStreamed extends boolean = false> {
  readonly clientKey: ClientKey;
  readonly serverKey: IsStreamed extends true ? ReadableStream<Uint8Array<ArrayBuffer>> : ServerKey;
}

/** @internal */
export const PARAMETER_OPTIONS = ['smallKey', 'insecure'] as const;

/** @internal */
export function chooseParameters(options: ParameterOptions): Parameters {
  for (const name of PARAMETER_OPTIONS) checkOptionKind(name, options[name], 'boolean');
  return parametersOf((options.insecure && TOY) || (options.smallKey && SMALL_KEY) || STANDARD);
}

async function* makeKeys(
  parameters: Parameters,
  secret: Uint8Array,
  place: DeviceOptions,
  { signal, onProgress }: Watchers,
): AsyncGenerator<SwitchingKey> {
  throwIfAborted(signal);
  const workspace = await Workspace.open(place, async (opened) => opened);
  const maker = new KeyMaker(secret, parameters.base);
  try {
    const runner = await openRunner(
      workspace.backend,
      workspace.arena,
      parameters.degree,
      parameters.chain.allPrimes,
    );
    const total = parameters.keys.reduce((sum, spec) => sum + storedLimbsOf(spec), 0);
    let done = 0;
    for (const spec of parameters.keys) {
      throwIfAborted(signal);
      const key = await maker.make(runner, spec);
      done += storedLimbsOf(spec);
      onProgress?.(progressOf(done, total));
      yield key;
    }
  } finally {
    maker.finish();
    await workspace.close();
  }
}

async function* storedKeys(keys: AsyncIterable<SwitchingKey>): AsyncGenerator<ArrayBufferView> {
  for await (const key of keys) yield* storedKey(key);
}

/** A new pair of keys at 128-bit security, which serves every circuit. A row of a look-up fails with a chance below 2^-128. */
export async function generateKeys<IsStreamed extends boolean = false>(
  options: KeyOptions<IsStreamed> = {},
): Promise<Keys<NoInfer<IsStreamed>>> {
  const [place, watchers] = readWorkOptions('generateKeys', options, [...PARAMETER_OPTIONS, 'streamed']);
  checkOptionKind('streamed', options.streamed, 'boolean');
  const parameters = chooseParameters(options);
  const [identity, secret] = [{ parameters, keyId: newKeyId() }, generateSecret(parameters.base)];
  const clientKey = new ClientKey(identity, secret, place);
  const making = makeKeys(parameters, secret, place, watchers);
  if (options.streamed) {
    const serverKey = streamAsMade(
      'server key',
      headerOf(identity),
      serverKeyBytes(parameters),
      storedKeys(making),
    );
    return { clientKey, serverKey } as Keys<IsStreamed>;
  }
  checkHostMemory(
    'The server key',
    serverKeyBytes(parameters),
    'With the option streamed, it is written as it is made.',
  );
  const keys: SwitchingKey[] = [];
  for await (const key of making) keys.push(key);
  return { clientKey, serverKey: new ServerKey({ identity, keys }) } as Keys<IsStreamed>;
}
