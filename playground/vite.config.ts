import { defineConfig } from 'vite';

/** The library needs no configuration. These only isolate the page, which lets it use every core. */
const headers = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

export default defineConfig({ server: { headers }, preview: { headers }, worker: { format: 'es' } });
