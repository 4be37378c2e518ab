/** A committee: each kind of share, a whole run, and combining as the parties grow. */
import { deepStrictEqual } from 'node:assert';
import { randomInt } from 'node:crypto';
import type { Device } from 'cipherloom';
import { circuit, createEvaluator, type ExpertParameters, type Value, vector } from 'cipherloom/bfv';
import {
  combineDecryption,
  combineKeys,
  combineRefresh,
  createCommittee,
  createParty,
  type Party,
} from 'cipherloom/multiparty';
import { times } from '#internal/support/arrays';
import { backendOf } from './limits.ts';
import { recordLaunches, replayTime } from './replay.ts';
import { medianTime, type Suite } from './report.ts';
import { BFV_LARGE, PLAIN_MODULUS } from './vectors.ts';

const type = vector(1024, { range: [0, PLAIN_MODULUS - 1] });

interface Formula {
  encrypted(x: Value): Value;
  clear(x: bigint[]): bigint[];
}

const squared = (x: bigint[]): bigint[] => x.map((value) => (value * value) % BigInt(PLAIN_MODULUS));
const rotated = (x: bigint[]): bigint[] => [...x.slice(1), x[0]];
const FORMULAS = {
  none: { encrypted: (x) => x, clear: (x) => x },
  rotate: { encrypted: (x) => x.rotate(1), clear: rotated },
  square: { encrypted: (x) => x.square(), clear: squared },
  both: { encrypted: (x) => x.square().rotate(1), clear: (x) => rotated(squared(x)) },
} satisfies Record<string, Formula>;

type Step = 'first' | 'second' | 'decryption' | 'refresh';

interface Observer {
  /** Called with each thing that party 0 does, which may be done again. */
  share?(step: Step, make: () => Promise<unknown>): Promise<void>;
  combine?(what: string, combine: () => Promise<unknown>): Promise<void>;
}

/** Keys, encryption, a run, a refresh and a decryption, which is checked. Every message passes as bytes. */
async function wholeRun(
  device: Device,
  count: number,
  formula: Formula,
  parameters: ExpertParameters,
  observer: Observer = {},
): Promise<void> {
  const subject = circuit({ x: type }, ({ x }) => ({ y: formula.encrypted(x) }), {
    plainModulus: PLAIN_MODULUS,
  });
  const committee = await createCommittee({ circuits: [subject], parties: count, parameters, device });
  const parties = await Promise.all(times(count, (index) => createParty(committee, index)));
  const ask = async (
    step: Step,
    make: (party: Party<'bfv'>) => Promise<Uint8Array>,
  ): Promise<Uint8Array[]> => {
    const shares: Uint8Array[] = [];
    for (const party of parties) shares.push(await make(party));
    await observer.share?.(step, () => make(parties[0]));
    return shares;
  };
  const first = await ask('first', (party) => party.firstKeyShare());
  const second = await ask('second', (party) => party.secondKeyShare(first));
  const { publicKey, serverKey } = await combineKeys(committee, first, second);
  await observer.combine?.('keys', () => combineKeys(committee, first, second));

  const values = times(type.length, () => BigInt(randomInt(PLAIN_MODULUS)));
  const evaluator = await createEvaluator(serverKey, { device });
  const { y } = await evaluator.run(subject, { x: await publicKey.encrypt(type, values) });
  const refreshed = await combineRefresh(
    committee,
    y,
    await ask('refresh', (party) => party.refreshShare(y)),
  );
  const shares = await ask('decryption', (party) => party.decryptionShare(refreshed));
  deepStrictEqual(await combineDecryption(committee, refreshed, shares), formula.clear(values));
  await observer.combine?.('a decryption', () => combineDecryption(committee, refreshed, shares));
  await Promise.all([committee, evaluator, publicKey, ...parties].map((each) => each.close()));
}

async function deviceTimes(
  device: Device,
  formula: Formula,
  parameters: ExpertParameters,
): Promise<Record<Step, number>> {
  const backend = backendOf(device);
  const microseconds = { first: 0, second: 0, decryption: 0, refresh: 0 };
  await wholeRun(device, 3, formula, parameters, {
    async share(step, make) {
      const { launches } = await recordLaunches(backend, make);
      if (launches.length > 0) microseconds[step] = await replayTime(backend, launches);
    },
  });
  return microseconds;
}

/** A first share has the public key's and every other key's, so those come from differences. */
export const shares: Suite = async function* ({ device, isGpu }) {
  for (const parameters of isGpu
    ? [BFV_LARGE, { ringDegree: 2 ** 15, modulusBits: 808, digits: 15 }]
    : [BFV_LARGE]) {
    const none = await deviceTimes(device, FORMULAS.none, parameters);
    const rotate = await deviceTimes(device, FORMULAS.rotate, parameters);
    const square = await deviceTimes(device, FORMULAS.square, parameters);
    const figures = {
      'public key': none.first,
      'Galois key': rotate.first - none.first,
      'relinearisation key, round 1': square.first - none.first,
      'relinearisation key, round 2': square.second,
      decryption: none.decryption,
      refresh: none.refresh,
    };
    const note = `on the device; BFV 2^15, ${parameters.modulusBits} bits, up to ${parameters.digits} digits`;
    for (const [name, value] of Object.entries(figures))
      yield { name: `share of a ${name}`, value, unit: 'us', note };
  }
};

export const committees: Suite = async function* ({ device }) {
  const ring = { ringDegree: 8192 };
  const nothing = async (): Promise<void> => {};
  const value = await medianTime(3, () => wholeRun(device, 3, FORMULAS.both, ring), nothing);
  yield {
    name: 'three parties, degree 8192',
    value,
    unit: 'ms',
    note: 'keys, a product, a rotation, a refresh and a decryption',
  };
  for (const count of [10, 100]) {
    const figures: [string, number][] = [];
    await wholeRun(device, count, FORMULAS.both, ring, {
      async combine(what, combine) {
        figures.push([what, await medianTime(3, combine, nothing)]);
      },
    });
    for (const [what, milliseconds] of figures) {
      yield {
        name: `combining ${what}, ${count} parties`,
        value: milliseconds / count,
        unit: 'ms',
        note: 'for each party',
      };
    }
  }
};
