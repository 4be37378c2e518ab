/** The entry point of the thread that drives a WebGPU device in a browser. */
import { serve } from '../remote.ts';
import { WebGpuExecutor } from './executor.ts';

serve(new WebGpuExecutor(async () => navigator.gpu));
