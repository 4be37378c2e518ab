/** A model on a cluster's evaluator, from the library and from the command line. */
import { createEvaluator, startWorker } from 'cipherloom/cluster';
import { compileModel, EncryptedOutput } from 'cipherloom/onnx';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Workspace } from '../cli/workspace.ts';
import { SIZE_LABELS, SIZE_SAMPLES, SIZES } from '../onnx/forests.ts';
import { hasProgram } from '../support/environment.ts';
import { expectCleanedUp, newCluster } from './support.ts';

describe.skipIf(!hasProgram('redis-server'))('a model', () => {
  const here = new Workspace();

  test.each(['tfhe', 'columns'])("on %s runs on a cluster's workers", async (scheme) => {
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    const worker = await startWorker({ ...address, device: 'cpu', threads: 1 });
    onTestFinished(() => worker.close());
    const model = await compileModel(SIZES, {
      samples: SIZE_SAMPLES,
      batch: 3,
      output: 'label',
      scheme,
      insecure: true,
    });
    const { clientKey, serverKey } = await model.client.generateKeys({ device: 'cpu' });
    const input = await model.client.encrypt(clientKey, SIZE_SAMPLES);
    const evaluator = await createEvaluator(serverKey, { ...address, rowsPerJob: 1 });
    onTestFinished(() => evaluator.close());
    const server = await model.load(evaluator);
    expect(server.device.kind).toBe('cluster');
    expect(await model.client.decrypt(clientKey, await server.run(input))).toEqual(SIZE_LABELS);

    for (const [name, object] of Object.entries({ model, input, 'server.key': serverKey }))
      here.save(name, object.toBytes());
    const flags = Object.entries(address).map(([name, value]) => `--${name} ${value}`);
    const { device } = await here.json(
      `cipherloom run input --model model ${flags.join(' ')} -o output --json`,
    );
    expect(device.kind).toBe('cluster');
    expect(await model.client.decrypt(clientKey, EncryptedOutput.fromBytes(here.read('output')))).toEqual(
      SIZE_LABELS,
    );
    await expectCleanedUp(cluster);
  });
});
