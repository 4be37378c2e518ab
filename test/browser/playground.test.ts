/** The playground, as `npm run playground` serves it. With SCREENSHOT=FILE, this also takes the manual's picture. */
import { join } from 'node:path';
import { createServer } from 'vite';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { freePort } from '../../build/bench/local-cluster.js';
import { ROOT } from '../support/environment.ts';
import { hasChromium, useChromium } from './support.ts';

describe.skipIf(!hasChromium)('the playground', () => {
  const open = useChromium();
  let vite;
  beforeAll(async () => {
    const server = { host: '127.0.0.1', port: await freePort() };
    vite = await (await createServer({ root: join(ROOT, 'playground'), logLevel: 'warn', server })).listen();
  });
  afterAll(() => vite?.close());

  async function start(title, inputs) {
    const opened = await open(vite.resolvedUrls.local[0], {
      viewport: { width: 1360, height: 720 },
      deviceScaleFactor: 1.5,
    });
    await opened.page.getByRole('button', { name: title }).click();
    for (const [label, text] of Object.entries(inputs)) await opened.page.getByLabel(label).fill(text);
    await opened.page.getByRole('button', { name: 'Encrypt and run' }).click();
    return opened;
  }

  test.each([
    ['Sealed bids', { Bids: '120, 87, 203, 164, 199' }, ['3', '203']],
    ['Payment', { Balance: '300', Amount: '301' }, ['no', '300']],
    ['Invoice', { Prices: '10000 7', Amounts: '1000 3' }, ['1,003', '10,000,021']],
    ['Statistics', { Readings: '1.5, 2.5, 6.5, 5.5' }, ['4', '4.25']],
  ])('runs %s on edited inputs', async (title, inputs, answers) => {
    const { page, errors } = await start(title, inputs);
    await page.locator('#verdict:not(:empty), #problem:not(:empty)').waitFor();
    expect(await page.locator('#problem').textContent()).toBe('');
    expect(await page.locator('#answer dd').allTextContents()).toEqual(answers);
    expect(await page.locator('#verdict').textContent()).toMatch(/^Matches/);
    expect(await page.locator('.time').allTextContents()).toEqual(
      Array(4).fill(expect.stringMatching(/^[\d.]+ m?s$/)),
    );
    expect(await page.locator('#compute .detail').textContent()).not.toContain('not cross-origin isolated');
    expect(await page.locator('#seen canvas').count()).toBe(1 + Object.keys(inputs).length + answers.length);
    expect(errors).toEqual([]);
    if (process.env.SCREENSHOT && title === 'Sealed bids') {
      await page.mouse.move(0, 0);
      await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });
    }
  });

  test('says what is wrong with an input, and can be stopped', async () => {
    const { page } = await start('Sealed bids', { Bids: '1, 256' });
    expect(await page.getByRole('alert').textContent()).toBe(
      'Bids: 256 is not a whole number from 0 to 255.',
    );
    await page.getByLabel('Bids').fill('1, 2');
    await page.getByRole('button', { name: 'Encrypt and run' }).click();
    await page.locator('#keys[data-state="working"]').waitFor();
    await page.getByRole('button', { name: 'Stop' }).click();
    await expect.poll(() => page.workers().length, { timeout: 20_000 }).toBe(0);
    expect(await page.locator('[data-state="waiting"]').count()).toBe(4);
  });
});
