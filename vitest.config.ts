import { defineConfig } from 'vitest/config';

/** Suites that need a browser, servers or minutes of their own. `npm run test:NAME` runs each. */
const APART = {
  cli: 'test/cli/long/*.test.ts',
  browser: 'test/browser/*.test.ts',
  cluster: 'test/cluster/*.test.ts',
};

export default defineConfig({
  test: {
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Tests run the built package as Node itself loads it, workers and conditional imports included.
    server: { deps: { external: [/\/dist\//, /\/build\//] } },
    projects: [
      {
        extends: true,
        test: { name: 'library', include: ['test/**/*.test.ts'], exclude: Object.values(APART) },
      },
      ...Object.entries(APART).map(([name, files]) => ({ extends: true, test: { name, include: [files] } })),
    ],
  },
});
