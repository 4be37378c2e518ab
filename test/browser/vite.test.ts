/** The package through Vite, with no configuration. */
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build, createLogger, createServer } from 'vite';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../build/bench/local-cluster.js';
import { firstLog, hasChromium, ISOLATED, serve, useChromium, useProject } from './support.ts';

const APP = `
  import { circuit, createEvaluator, generateKeys } from 'cipherloom/tfhe';
  const { clientKey, serverKey } = await generateKeys({ insecure: true });
  const evaluator = await createEvaluator(serverKey, { threads: 2 });
  const square = circuit({ x: 'u8' }, ({ x }) => ({ y: x.mul(x) }));
  const { y } = await evaluator.run(square, { x: await clientKey.encrypt('u8', 13) });
  console.log(\`\${await clientKey.decrypt(y)} on \${evaluator.device.name}\`);`;

/** What a page needs to make keys, encrypt and decrypt, while a server computes. */
const CLIENTS = {
  tfhe: `
    import { Ciphertext, generateKeys } from 'cipherloom/tfhe';
    const { clientKey, serverKey } = await generateKeys({ insecure: true });
    const sent = [serverKey.toBytes(), (await clientKey.encrypt('u8', 13)).toBytes()];
    console.log(String(await clientKey.decrypt(Ciphertext.fromBytes(sent[1]))));`,
};

describe.skipIf(!hasChromium)('Vite', () => {
  const open = useChromium();
  const { folder, save } = useProject();
  beforeAll(() => save('index.html', '<!doctype html><script type="module" src="/main.js"></script>'));

  /** A `node:` import that a browser could reach would show as a warning. */
  async function buildQuietly(source) {
    save('main.js', source);
    const warnings = [];
    const warn = (message) => warnings.push(message);
    const customLogger = { ...createLogger('silent'), warn, warnOnce: warn };
    const { output } = await build({ root: folder, configFile: false, logLevel: 'warn', customLogger });
    expect(warnings).toEqual([]);
    return output;
  }

  test('serves it in development', async () => {
    save('main.js', APP);
    const server = { host: '127.0.0.1', port: await freePort() };
    const vite = await (
      await createServer({ root: folder, configFile: false, logLevel: 'warn', server })
    ).listen();
    onTestFinished(() => vite.close());
    expect(await firstLog(await open(vite.resolvedUrls.local[0]))).toMatch(
      /^169 on WebAssembly SIMD, 1 thread/,
    );
  });

  test('builds it', async () => {
    await buildQuietly(APP);
    const origin = await serve(join(folder, 'dist'), ISOLATED);
    expect(await firstLog(await open(`${origin}/index.html`))).toBe('169 on WebAssembly SIMD, 2 threads');
  });

  test.each(Object.keys(CLIENTS))('builds an encrypting %s client of under 60 kB', async (scheme) => {
    const output = await buildQuietly(CLIENTS[scheme]);
    const bytes = output.reduce((total, file) => total + gzipSync(file.code ?? file.source).length, 0);
    console.log(`An encrypting ${scheme} client takes ${bytes} bytes, gzipped.`);
    expect(bytes).toBeLessThan(60_000);
    expect(await firstLog(await open(`${await serve(join(folder, 'dist'))}/index.html`))).toBe('13');
  });
});
