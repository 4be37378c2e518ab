import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Tests run the built package as Node itself loads it, workers and conditional imports included.
    server: { deps: { external: [/\/dist\//, /\/build\//] } },
  },
});
