/** The entry point of a thread that copies for a CUDA device. */
import { serve } from '../remote.ts';
import { Copier } from './copier.ts';

serve(new Copier());
