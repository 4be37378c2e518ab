/** The entry point of the thread that drives a CUDA device. */
import { serve } from '../remote.ts';
import { CudaExecutor } from './executor.ts';

serve(new CudaExecutor());
