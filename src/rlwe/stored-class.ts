import type { SchemeName } from './core/parameters.ts';

/** A class as one scheme exports it: it reads that scheme's bytes, and `instanceof` knows that scheme's objects. */
export interface StoredClass<Instance, Arguments extends unknown[]> {
  fromBytes(...values: Arguments): Instance;
  [Symbol.hasInstance](value: unknown): value is Instance;
}

/** @internal */
export function storedClass<Instance, Arguments extends unknown[]>(
  shared: abstract new (...values: never[]) => { readonly scheme: SchemeName },
  scheme: SchemeName,
  read: (...values: Arguments) => unknown,
): StoredClass<Instance, Arguments> {
  return Object.freeze({
    fromBytes: (...values: Arguments) => read(...values) as Instance,
    [Symbol.hasInstance]: (value: unknown): value is Instance =>
      value instanceof shared && value.scheme === scheme,
  });
}
