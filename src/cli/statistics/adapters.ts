import { loadScheme } from '../../schemes/schemes.ts';
import type { Adapter } from './adapter.ts';
import { type Encoding, vectorAdapter } from './vectors.ts';

/** Keys that have been made depend on these numbers, as do stored tables. */
const ENCODINGS: Record<string, Omit<Encoding, 'name' | 'scheme'>> = {
  bfv: { isExact: true, maxNumberBits: 48, range: [-(2n ** 47n), 2n ** 48n], circuitOptions: {} },
  // The tolerance is about the least that doubles allow for a sum of thousands.
  ckks: { isExact: false, maxNumberBits: 32, range: [-1, 1], circuitOptions: { tolerance: 1e-9 } },
};

/** `insecure` says whether the keys are toys, whose columns have shorter parts. */
export async function loadAdapter(name: string, insecure = false): Promise<Adapter> {
  if (name === 'tfhe' || name === 'columns')
    return (await import('./integers.ts')).integerAdapter({ scheme: name, insecure });
  const scheme = (await loadScheme(name)) as unknown as Encoding['scheme'];
  return vectorAdapter({ name, scheme, ...ENCODINGS[name] });
}
