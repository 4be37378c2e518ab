/** Picks the kernels that suit a device and a parameter set, and compiles each of them once. */
import type { Backend } from '../../device/backend.ts';
import { oncePerDevice } from '../../device/once.ts';
import type { GpuTarget, Kernel } from '../../kernel/ir.ts';
import { copyKernel } from './kernels/copy.ts';
import { keyTransformKernel } from './kernels/key-transform.ts';
import { combineKernel, expandKernel, scatterKernel } from './kernels/linear.ts';
import { extractKernel, modulusSwitchKernel } from './kernels/modulus-switch.ts';
import type { KeySwitcher } from './key-switch/key-switcher.ts';
import { portableKeySwitcher } from './key-switch/portable.ts';
import { tensorCoreKeySwitcher } from './key-switch/tensor-cores.ts';
import { vectorKeySwitcher } from './key-switch/vectors.ts';
import type { KeyKind, KeySwitchShape, Parameters } from './parameters.ts';
import { groupedClusterKernel, groupedClusterRotator } from './rotation/cluster/grouped.ts';
import type { ClusterKernel, Clusters } from './rotation/cluster/kernel.ts';
import { multiBitClusterKernel } from './rotation/cluster/multi-bit.ts';
import { compactRotator } from './rotation/compact.ts';
import { residueKeyKernel } from './rotation/exact/key.ts';
import { exactRotator } from './rotation/exact/rotation.ts';
import { groupedRotator } from './rotation/grouped.ts';
import { groupedVectorRotator } from './rotation/grouped-vectors.ts';
import { multiBitRotators } from './rotation/multi-bit.ts';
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
    transformKey:
      target.style === 'gpu' && !target.fastDoubles ? residueKeyKernel(target) : keyTransformKernel(target),
  };
  await backend.load(Object.values<Kernel>(kernels));
  return kernels;
}

function keySwitcherFor({ target, units }: Backend, shape: KeySwitchShape): KeySwitcher {
  if (target.style === 'cpu') return vectorKeySwitcher(target, shape);
  return target.architecture > 0
    ? tensorCoreKeySwitcher(target, shape, units)
    : portableKeySwitcher(target, shape);
}

export function loadKeySwitcher(backend: Backend, shape: KeySwitchShape): Promise<KeySwitcher> {
  return oncePerDevice(backend, JSON.stringify(shape), async () => {
    const switcher = keySwitcherFor(backend, shape);
    await backend.load(switcher.kernels);
    return switcher;
  });
}

/** Undefined on a card that has no clusters, or no room for one. Only a loaded kernel can be asked how many fit. */
async function loadClusters(
  backend: Backend,
  target: GpuTarget,
  define: (target: GpuTarget) => ClusterKernel,
): Promise<Clusters | undefined> {
  if (target.architecture < 90 || !backend.residentClusters) return undefined;
  const kernel = define(target);
  await backend.load([kernel]);
  const resident = await backend.residentClusters(kernel);
  return resident > 0 ? { kernel, resident } : undefined;
}

/**
 * Empty where the classic rotation is the faster. A CPU ignores the multi-bit key: reading its 241 MB takes a core longer
 * than a classic bootstrap does. With two doubles to a vector, a grouped step takes longer than three classic ones.
 */
async function rotatorsFor(backend: Backend, kind: KeyKind): Promise<Rotator[]> {
  const { target, units } = backend;
  if (target.style === 'cpu' && kind === 'grouped')
    return target.vectorBytes > 16 ? [groupedVectorRotator(target, units)] : [];
  if (target.style === 'cpu') return kind === 'classic' ? [vectorRotator(target, units)] : [];
  if (!target.fastDoubles) return kind === 'classic' ? [exactRotator(target, units, backend.shelves)] : [];
  if (kind === 'classic')
    return [throughputRotator(target, units), compactRotator(target, units)].filter(
      (each) => each !== undefined,
    );
  if (kind === 'multiBit')
    return multiBitRotators(target, units, await loadClusters(backend, target, multiBitClusterKernel));
  const grouped = groupedRotator(target, units);
  if (!grouped) return [];
  const clusters = await loadClusters(backend, target, groupedClusterKernel);
  return clusters ? [grouped, groupedClusterRotator(clusters)] : [grouped];
}

export function loadRotations(backend: Backend, kind: KeyKind): Promise<Rotation[]> {
  return oncePerDevice(backend, kind, async () => {
    const rotators = await rotatorsFor(backend, kind);
    if (rotators.length === 0) return [];
    const switchModulus = modulusSwitchKernel(backend.target, kind);
    const unloaded = rotators
      .flatMap(({ kernels }) => kernels)
      .filter(({ clusterBlocks }) => clusterBlocks === 1);
    await backend.load([switchModulus, ...new Set(unloaded)]);
    return rotators.map((rotator) => ({ rotator, switchModulus }));
  });
}

/** No kernel depends on the small secret's length, so toy keys run the very code that real keys do. */
export async function loadKernelSet(
  backend: Backend,
  { keySwitch, keyKinds }: Parameters,
): Promise<KernelSet> {
  const [common, keySwitcher, ...byKind] = await Promise.all([
    oncePerDevice(backend, 'common', () => loadCommon(backend)),
    loadKeySwitcher(backend, keySwitch),
    ...keyKinds.map((kind) => loadRotations(backend, kind)),
  ]);
  // With no kernel for a grouped key, a device sums a classic key from it.
  const rotations = byKind.flat().length > 0 ? byKind.flat() : await loadRotations(backend, 'classic');
  return { ...common, keySwitcher, rotations };
}
