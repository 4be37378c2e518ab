/** CKKS's bootstrapping, as the shared layer asks for it. */
import { KeyMaker } from '../../bootstrap/keys.ts';
import type { Bootstrapping } from '../../rlwe/bootstrapping.ts';
import type { SwitchingKey } from '../../rlwe/core/keys.ts';
import { bootstrapOf } from './bootstrap.ts';
import { primesOf } from './levels.ts';
import { chooseWithBootstrapping } from './search.ts';
import { CkksBootstrapWriter } from './writer.ts';

export const CKKS_BOOTSTRAPPING: Bootstrapping = {
  choose: chooseWithBootstrapping,
  primes: (parameters) => primesOf(bootstrapOf(parameters).recipe),
  gadgets: (parameters) => bootstrapOf(parameters).keys.map(({ gadget }) => gadget),

  async makeKeys(runner, parameters, secret) {
    const maker = new KeyMaker(secret, parameters);
    try {
      const keys: SwitchingKey[] = [];
      for (const spec of bootstrapOf(parameters).keys) keys.push(await maker.make(runner, spec));
      return keys;
    } finally {
      maker.finish();
    }
  },

  open: (runner, parameters, keys) => new CkksBootstrapWriter(runner, bootstrapOf(parameters), keys),
};
