/** The entry point of the thread that drives a WebGPU device in Node, through Dawn. */
import { CipherloomError } from '../../support/errors.ts';
import { serve } from '../remote.ts';
import { WebGpuExecutor } from '../webgpu/executor.ts';

/** Held in a variable, so that compiling this file does not need the package. */
const PACKAGE = 'webgpu';

async function findGpu(): Promise<GPU> {
  const dawn = await import(PACKAGE).catch(() => {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      "In Node the webgpu device needs the optional package webgpu, which did not load. Run 'npm install webgpu'.",
    );
  });
  return dawn.create([]);
}

serve(new WebGpuExecutor(findGpu));
