/** onnxruntime, as the independent answer for whole models. */
import { env, InferenceSession, Tensor } from 'onnxruntime-web';

env.wasm.numThreads = 1;

/** `inputs` has `{ shape, data }` for each of the model's float inputs. Gives the data of each output that is named. */
export async function runReference(bytes, inputs, names = undefined) {
  const session = await InferenceSession.create(bytes, {
    graphOptimizationLevel: 'disabled',
    logSeverityLevel: 3,
  });
  try {
    const feeds = Object.entries(inputs).map(([name, { shape, data }]) => [
      name,
      new Tensor(Float32Array.from(data), shape),
    ]);
    const wanted = names ?? session.outputNames;
    const results = await session.run(Object.fromEntries(feeds), wanted);
    return wanted.map((name) =>
      Array.from(results[name].data, (each) => (typeof each === 'bigint' ? Number(each) : each)),
    );
  } finally {
    await session.release();
  }
}
