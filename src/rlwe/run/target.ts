/** What a compiled circuit is made for, and what each of its rows brings. */
import type { BootstrapWriter } from '../bootstrapping.ts';
import type { RlweCiphertexts } from '../ciphertext.ts';
import type { SwitchingKeyId } from '../core/key-ids.ts';
import type { DeviceKey } from '../core/key-switch.ts';
import type { Parameters } from '../core/parameters.ts';
import type { PlainValues } from '../plan/slot-graph.ts';
import type { Lasting } from '../program/lasting.ts';
import type { RingContext } from '../ring-context.ts';
import type { PlanningScheme } from '../scheme.ts';

/** One server key on one device. */
export interface Target {
  readonly scheme: PlanningScheme;
  readonly parameters: Parameters;
  readonly context: RingContext;
  readonly keys: ReadonlyMap<SwitchingKeyId, DeviceKey>;
  readonly bootstraps?: BootstrapWriter;
}

/**
 * How an input arrives. A ciphertext is `seeded` or `whole` on the host, or `resident`. A plain input is `plain`, and
 * encoded in every run, or `kept`: uploaded, or shared by all the rows of a call, and encoded once.
 */
export type InputKind = 'seeded' | 'whole' | 'resident' | 'plain' | 'kept';

/** One row of a run. */
export interface RunData {
  /** By input: a ciphertext's limbs, a resident's address, or a kept plain input's number, which no other has. */
  readonly inputs: readonly (RlweCiphertexts | { readonly address: number } | { readonly owner?: number })[];
  readonly plain: PlainValues;
  /** The address of each output, if they are resident. */
  readonly outputs: readonly number[];
  readonly publicKey?: Lasting<unknown>;
}
