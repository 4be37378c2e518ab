/** One CPU thread against what a JavaScript program could use instead, turn about in the same process. */
import { openDevice } from 'cipherloom';
import { modular } from 'cipherloom/bigint';
import { findPrimes } from 'cipherloom/ring';
import { powerMod } from '#internal/support/modular';
import { powerRate, randomModulus } from './bigint.ts';
import { backendOf } from './limits.ts';
import { TimedNtt } from './ntt.ts';
import { medianTime, randomBits, type Suite } from './report.ts';

/** Not a dependency, since it needs Node 22: `npm install --no-save node-seal` brings it. */
const SEAL_PACKAGE = 'node-seal';
const ROUNDS = 5;

/** Makes a function that gives the microseconds of a forward transform for each bit of SEAL's default modulus. */
// biome-ignore lint/suspicious/noExplicitAny: the package's types are not installed
function sealTimer(seal: any, size: number): () => number {
  const parameters = new seal.EncryptionParameters(seal.SchemeType.bfv);
  parameters.setPolyModulusDegree(size);
  parameters.setCoeffModulus(seal.CoeffModulus.BFVDefault(size, seal.SecLevelType.tc128));
  parameters.setPlainModulus(seal.PlainModulus.Batching(size, 20));
  const context = new seal.SEALContext(parameters, true, seal.SecLevelType.tc128);
  const [plaintext, ciphertext, evaluator] = [
    new seal.Plaintext(),
    new seal.Ciphertext(),
    new seal.Evaluator(context),
  ];
  new seal.BatchEncoder(context).encode(BigUint64Array.of(1n), plaintext);
  new seal.Encryptor(context, new seal.KeyGenerator(context).createPublicKey()).encrypt(
    plaintext,
    ciphertext,
  );
  const bits = 2 * context.firstContextData().totalCoeffModulusBitCount();
  return () => {
    const start = performance.now();
    evaluator.cipherTransformToNttInplace(ciphertext);
    const elapsed = performance.now() - start;
    evaluator.cipherTransformFromNttInplace(ciphertext);
    return (1000 * elapsed) / bits;
  };
}

/** The ratio of each side's best time, since a shared machine only ever adds to a time. */
async function speedUp(theirs: () => Promise<number> | number, ours: () => Promise<number>): Promise<number> {
  const best = [Infinity, Infinity];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [side, time] of [theirs, ours].entries()) best[side] = Math.min(best[side], await time());
  }
  return best[0] / best[1];
}

export const peers: Suite = async function* ({ device: { kind }, isGpu }) {
  if (isGpu) return;
  const device = await openDevice(kind, { threads: 1 });
  const field = await modular(randomModulus(2048), { device });
  const [base, exponent] = [randomBits(2047), randomBits(2048)];
  const loopTime = (): Promise<number> =>
    medianTime(
      1,
      async () => powerMod(base, exponent, field.modulus),
      async () => {},
    );
  const value = await speedUp(loopTime, async () => 1000 / (await powerRate(field, 8)));
  yield { name: '2048-bit powers', value, unit: 'x', note: 'a square-and-multiply loop on BigInt' };

  const seal = await import(SEAL_PACKAGE).then((module) => module.default()).catch(() => undefined);
  if (!seal) console.error(`Skipped the NTT against ${SEAL_PACKAGE}, which needs installing and Node 22.`);
  for (const logSize of seal ? [13, 14, 15] : []) {
    const theirs = sealTimer(seal, 2 ** logSize);
    for (const bits of [30, 31]) {
      const timed = await TimedNtt.open(
        backendOf(device),
        logSize,
        findPrimes({ size: 2 ** logSize, bits })[0],
        16,
      );
      const ratio = await speedUp(theirs, async () => (await timed.microsecondsEach(16)) / bits);
      await timed.verifyAndClose();
      yield {
        name: `NTT of 2^${logSize}, ${bits}-bit`,
        value: ratio,
        unit: 'x',
        note: `${SEAL_PACKAGE}, for each bit of modulus`,
      };
    }
  }
  await device.close();
};
