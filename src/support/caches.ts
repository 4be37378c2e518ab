/** Results that are kept, so that they are worked out once. */

interface Store<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** What `known` has for this key, made and put there first if need be. */
export function remembered<Key, Value>(
  known: Store<Key, Value>,
  key: Key,
  make: () => NoInfer<Value>,
): Value {
  let value = known.get(key);
  if (value === undefined) {
    value = make();
    known.set(key, value);
  }
  return value;
}

/** A map that forgets its oldest entry when it has too many. */
export class BoundedMap<Key, Value> {
  private readonly entries = new Map<Key, Value>();

  constructor(private readonly most: number) {}

  get(key: Key): Value | undefined {
    return this.entries.get(key);
  }

  set(key: Key, value: Value): void {
    this.entries.set(key, value);
    const [oldest] = this.entries.keys();
    if (this.entries.size > this.most) this.entries.delete(oldest);
  }
}
