/** The entry point of each thread of the `wasm` device. */
import { serve } from '../remote.ts';
import { WasmExecutor } from './executor.ts';

serve(new WasmExecutor());
