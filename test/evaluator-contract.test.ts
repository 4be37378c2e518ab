import { openDevice } from 'cipherloom';
import { afterAll } from 'vitest';
import { BEST_CPU } from './support/environment.ts';
import { testEvaluatorContract } from './support/evaluator-contract.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

testEvaluatorContract((library, serverKey) => library.createEvaluator(serverKey, { device }), device);
