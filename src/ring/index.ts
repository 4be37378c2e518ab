export { createNtt, type Ntt, type NttOptions, type ResidueVector } from './ntt.ts';
export type { Form, Polynomial } from './polynomial.ts';
export { findPrimes, type PrimeOptions } from './primes.ts';
export { createRing, type Ring, type RingOptions } from './ring.ts';
