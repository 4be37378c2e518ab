/** Picks the kernels that suit a device and a parameter set, and compiles each of them once. */
import type { Backend } from '../../device/backend.ts';
import { oncePerDevice } from '../../device/once.ts';
import type { Kernel } from '../../kernel/ir.ts';
import { copyKernel } from './kernels/copy.ts';
import { keyTransformKernel } from './kernels/key-transform.ts';
import { combineKernel, expandKernel, scatterKernel } from './kernels/linear.ts';
import { extractKernel, modulusSwitchKernel } from './kernels/modulus-switch.ts';
import type { KeySwitcher } from './key-switch/key-switcher.ts';
import { tensorCoreKeySwitcher } from './key-switch/tensor-cores.ts';
import { vectorKeySwitcher } from './key-switch/vectors.ts';
import type { KeyKind, KeySwitchShape, Parameters } from './parameters.ts';
import { compactRotator } from './rotation/compact.ts';
import { multiBitRotator } from './rotation/multi-bit.ts';
import type { Rotator } from './rotation/rotator.ts';
import { throughputRotator } from './rotation/throughput.ts';
import { vectorRotator } from './rotation/vectors.ts';

interface CommonKernels {
  readonly expand: ReturnType<typeof expandKernel>;
  readonly scatter: ReturnType<typeof scatterKernel>;
  readonly copy: ReturnType<typeof copyKernel>;
  readonly combine: ReturnType<typeof combineKernel>;
  readonly extract: ReturnType<typeof extractKernel>;
  readonly transformKey: ReturnType<typeof keyTransformKernel>;
}

/** A blind rotation with the modulus switch that feeds it. */
export interface Rotation {
  readonly rotator: Rotator;
  readonly switchModulus: ReturnType<typeof modulusSwitchKernel>;
}

export interface KernelSet extends CommonKernels {
  readonly keySwitcher: KeySwitcher;
  /** The first has the best throughput. */
  readonly rotations: readonly Rotation[];
}

async function loadCommon(backend: Backend): Promise<CommonKernels> {
  const { target } = backend;
  const kernels = {
    expand: expandKernel(target),
    scatter: scatterKernel(target),
    copy: copyKernel(target),
    combine: combineKernel(target),
    extract: extractKernel(target),
    transformKey: keyTransformKernel(target),
  };
  await backend.load(Object.values<Kernel>(kernels));
  return kernels;
}

export function loadKeySwitcher(backend: Backend, shape: KeySwitchShape): Promise<KeySwitcher> {
  const { target, units } = backend;
  return oncePerDevice(backend, JSON.stringify(shape), async () => {
    const switcher =
      target.style === 'gpu' ? tensorCoreKeySwitcher(target, shape, units) : vectorKeySwitcher(target, shape);
    await backend.load(switcher.kernels);
    return switcher;
  });
}

/** A CPU ignores the multi-bit key: reading its 241 MB takes a core longer than a classic bootstrap does. */
function rotatorsFor({ target, units }: Backend, kind: KeyKind): Rotator[] {
  if (target.style === 'cpu') return kind === 'classic' ? [vectorRotator(target, units)] : [];
  if (kind === 'multiBit') return [multiBitRotator(target, units)];
  return [throughputRotator(target, units), compactRotator(target, units)].filter(
    (rotator) => rotator !== undefined,
  );
}

async function loadRotations(backend: Backend, kind: KeyKind): Promise<Rotation[]> {
  const rotators = rotatorsFor(backend, kind);
  if (rotators.length === 0) return [];
  const switchModulus = modulusSwitchKernel(backend.target, kind);
  await backend.load([switchModulus, ...rotators.flatMap((rotator) => rotator.kernels)]);
  return rotators.map((rotator) => ({ rotator, switchModulus }));
}

/** No kernel depends on the small secret's length, so toy keys run the very code that real keys do. */
export async function loadKernelSet(
  backend: Backend,
  { keySwitch, keyKinds }: Parameters,
): Promise<KernelSet> {
  const [common, keySwitcher, ...rotations] = await Promise.all([
    oncePerDevice(backend, 'common', () => loadCommon(backend)),
    loadKeySwitcher(backend, keySwitch),
    ...keyKinds.map((kind) => oncePerDevice(backend, kind, () => loadRotations(backend, kind))),
  ]);
  return { ...common, keySwitcher, rotations: rotations.flat() };
}
