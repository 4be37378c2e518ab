import { testEvaluatorContract } from '../support/evaluator-contract.ts';
import { KIND, openDevices } from './support.ts';

const devices = await openDevices(KIND, KIND);

testEvaluatorContract(
  (library, serverKey) => library.createEvaluator(serverKey, { device: devices }),
  devices[0],
);
