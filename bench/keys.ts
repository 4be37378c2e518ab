import { circuit, createEvaluator, generateKeys } from 'cipherloom/tfhe';
import { KEY_SETS, randomBits, type Suite, verify } from './report.ts';

const scramble = circuit({ x: 'u8' }, ({ x }) => ({ y: x.xor(0x5a).add(1) }));

export const keys: Suite = async function* ({ device, keySets }) {
  for (const name of keySets) {
    const start = performance.now();
    const { clientKey, serverKey } = await generateKeys(KEY_SETS[name]);
    const generated = performance.now();
    const evaluator = await createEvaluator(serverKey, { device });
    const loaded = performance.now();

    const x = randomBits(8);
    const outputs = await evaluator.run(scramble, { x: await clientKey.encrypt('u8', x) });
    await verify(clientKey, outputs, { y: BigInt.asUintN(8, (x ^ 0x5an) + 1n) });
    await evaluator.close();

    yield { name: `generateKeys, ${name}`, value: generated - start, unit: 'ms', note: 'one host thread' };
    yield {
      name: `server key, ${name}`,
      value: serverKey.toBytes().length / 1e6,
      unit: 'MB',
      note: 'toBytes',
    };
    yield {
      name: `createEvaluator, ${name}`,
      value: loaded - generated,
      unit: 'ms',
      note: 'includes any compiling',
    };
  }
};
