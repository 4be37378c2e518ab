/** The entry point of each thread of the `native` device. */
import { serve } from '../remote.ts';
import { NativeExecutor } from './executor.ts';

serve(new NativeExecutor());
