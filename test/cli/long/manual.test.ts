import { expect, test } from 'vitest';
import { SIZES } from '../../onnx/forests.ts';
import { followPage, Workspace } from '../workspace.ts';

const here = new Workspace();
here.save('forest.onnx', SIZES);

test("the manual's commands, with secure keys, print what it says", () =>
  followPage(here, 'command-line.md'));

test('devices and bench say what they ran on', async () => {
  expect(await here.json('cipherloom devices --json')).toContainEqual(
    expect.objectContaining({ id: 'wasm' }),
  );
  const { device, results } = await here.json('cipherloom bench --rows 4 --device cpu --json');
  expect(['native', 'wasm']).toContain(device.kind);
  expect(results.map(({ scheme }) => scheme)).toEqual(['tfhe', 'bfv', 'ckks']);
});
