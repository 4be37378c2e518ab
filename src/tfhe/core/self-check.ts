/** The start-up checks of an evaluator: of the bootstrap's kernels, and of those that only optional keys need. */
import type { Backend } from '../../device/backend.ts';
import { failedCheck } from '../../device/once.ts';
import { runInSlices } from '../../support/tasks.ts';
import { checkOnce } from './bootstrap-check.ts';
import { encryptBlocks } from './lwe.ts';
import { OptionalKeys } from './optional-keys.ts';
import type { Parameters } from './parameters.ts';
import { decryptBlock, type Secrets } from './secrets.ts';
import type { SharedBlocks } from './shared-masks.ts';
import { squashedErrors } from './squashing/errors.ts';

export { checkKernels } from './bootstrap-check.ts';

/** As a fraction of the torus: twenty deviations or more of a toy's squashed noise. */
const SQUASHED_TOLERANCE = 2 ** -62;

/** Decompression and draws use the bootstrap's kernels. These two have kernels of their own. */
export function checkOptionalKernels(
  backend: Backend,
  parameters: Parameters,
  extra: 'compression' | 'squashing',
): Promise<void> {
  return checkOnce(backend, parameters, [extra], async (engine, secrets, keys) => {
    // More than a toy's group for compression. A fault gets them all right by chance less than once in 2^28 times.
    const values = [3, 0, 1, 2, 2, 3, 1, 0, 3, 1, 2, 2, 0, 3];
    const from = await runInSlices(encryptBlocks(values, secrets.ring));
    const sources = values.map((_, index) => ({ from, index }));
    const optionalKeys = new OptionalKeys(engine, keys);
    const blocks =
      extra === 'compression'
        ? await (await optionalKeys.packer()).compress(sources, {})
        : await (await optionalKeys.squasher()).squash(sources, {});
    const isRight = values.every((value, index) => decryptBlock(blocks, index, secrets) === value);
    if (!isRight || (extra === 'squashing' && !hasLittleNoise(blocks, secrets)))
      throw failedCheck(extra, backend);
  });
}

/** Decryption reads only top words, so it would miss a fault that left squashed blocks too noisy to be of use. */
function hasLittleNoise(blocks: SharedBlocks, { squashing }: Secrets): boolean {
  return squashedErrors(blocks, squashing as Uint8Array).every(
    (error) => Math.abs(error) < SQUASHED_TOLERANCE,
  );
}
