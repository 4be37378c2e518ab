import { loadScheme } from '../../cluster/schemes.ts';
import type { Adapter } from './adapter.ts';

const ADAPTERS: Record<string, () => Promise<Adapter>> = {
  tfhe: async () => (await import('./tfhe.ts')).tfheAdapter,
};

export async function loadAdapter(scheme: string): Promise<Adapter> {
  // This refuses a scheme that is not known.
  await loadScheme(scheme);
  return ADAPTERS[scheme]();
}
