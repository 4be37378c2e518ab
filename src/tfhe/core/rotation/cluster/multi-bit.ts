/** The serial half of a multi-bit blind rotation, in clusters. Its suppliers fetch the bundles that ../multi-bit.ts made. */
import { U32, when } from '../../../../kernel/builder.ts';
import type { GpuTarget } from '../../../../kernel/ir.ts';
import { times } from '../../../../support/arrays.ts';
import { COMPLEX, Complex } from '../../kernels/complex.ts';
import { GGSW_BYTES } from '../../kernels/key-transform.ts';
import { THREADS } from '../four-warps.ts';
import { type ClusterKernel, clusterKernel, MAX_MEMBERS, type Supply } from './kernel.ts';

/** The parameter `key` is the bundles, each laid out as four-warps.ts's `keyEntryAt` says. */
const supply: Supply = ({ key, steps }, { members, k1, k2, k3, ciphertextOf }) => {
  const line = k2.shr(3).mulAdd(4, k3).mul(4);
  const own = key.at(line.mulAdd(THREADS, k1.mulAdd(8, k2.and(7))), COMPLEX);
  const all = times(MAX_MEMBERS, (member) => U32.of(member));
  return (step) => {
    // Loads go out together, so a member that is absent repeats the last one's.
    const bundles = all.map((member) => {
      const bundle = own.at(ciphertextOf(member.min(members.sub(1))).mulAdd(steps, step), GGSW_BYTES);
      return times(4, (entry) => Complex.load(bundle.at(entry * THREADS, COMPLEX)));
    });
    return (store) => {
      for (const [index, member] of all.entries())
        when(member.lt(members), () => store(member, bundles[index]));
    };
  };
};

export function multiBitClusterKernel(target: GpuTarget): ClusterKernel {
  return clusterKernel(target, 'multiBit', supply);
}
