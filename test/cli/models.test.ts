/** From an ONNX file and a table to decrypted predictions, with toy keys. */
import { mkdirSync, symlinkSync } from 'node:fs';
import { ClientKey, EncryptedOutput, ModelClient } from 'cipherloom/onnx';
import { beforeAll, expect, test } from 'vitest';
import { message, model, node, rawBytes, tensor } from '../onnx/build.ts';
import { leaf, regressor, SIZE_LABELS, SIZES, split } from '../onnx/forests.ts';
import { Workspace } from './workspace.ts';

const here = new Workspace();

beforeAll(async () => {
  here.save('sizes.onnx', SIZES);
  here.save('samples.csv', 'name,width,unused,height,class\nA,1,,2,0\nB,2,,4,1\nC,4,,9,2\n');
  // As a German spreadsheet saves it, with the columns in another order and another case.
  here.save('new.csv', '\ufeffHeight;Note;Width\r\n2;a;1,5\r\n4;b;1,51\r\n9;c;4\r\n');
  await here.run(`
    cipherloom compile sizes.onnx --samples samples.csv --ignore class --label --batch 2 --insecure -o sizes.model
    cipherloom keygen --insecure --model sizes.model.client
    cipherloom encrypt new.csv --model sizes.model.client -o new.enc
    cipherloom run new.enc --model sizes.model --device cpu -o answer.enc`);
});

test("columns are found by the samples' names, and a table longer than a batch keeps its order", async () => {
  expect(await here.run('cipherloom decrypt answer.enc --model sizes.model.client')).toBe(
    'label\nsmall\nmedium\nlarge\n',
  );
  const client = ModelClient.fromBytes(here.read('sizes.model.client'));
  const output = EncryptedOutput.fromBytes(here.read('answer.enc'));
  expect(await client.decrypt(ClientKey.fromBytes(here.read('client.key')), output)).toEqual(SIZE_LABELS);
});

test('inspect shows what each file tells', async () => {
  const [model, client, input] = await here.json(
    'cipherloom inspect sizes.model sizes.model.client new.enc --json',
  );
  expect(model).toMatchObject({
    kind: 'model',
    operations: { comparisons: 6 },
    agreement: { samples: 3, labels: 1 },
  });
  expect(client).toMatchObject({
    kind: 'model client',
    classes: SIZE_LABELS,
    inputRange: { width: '-8 to 13', height: '-19 to 30' },
  });
  expect(client.operations).toBeUndefined();
  expect(input).toMatchObject({
    kind: 'model input',
    modelId: model.modelId,
    rows: 3,
    byteLength: here.read('new.enc').length,
  });
});

test('scores on columns, from a table with no header, with a row left out', async () => {
  here.save('bare.csv', '1,2\n,3\n4,9\n');
  const printed = await here.run(`
    cipherloom compile sizes.onnx --samples samples.csv --column width --column height --scheme columns --batch 9 --input-range -1:10 --insecure -o c.model --client c.client
    cipherloom keygen --insecure --model c.client --client-key c.key --server-key s.key
    cipherloom encrypt bare.csv --no-header --skip-missing --model c.client --key c.key -o bare.enc
    cipherloom run bare.enc --model c.model --key s.key --device cpu -o scores.enc
    cipherloom decrypt scores.enc --model c.model --key c.key`);
  expect(printed).toMatch(/the same label on 3 of 3; .* Measured by simulation on the 3 samples/);
  expect(printed).toMatch(
    /Left out 1 row with a missing value\.\n.*\nsmall,medium,large\n0\.75,0\.25,0\n0,0,1\.25\n$/,
  );
  await here.refuses(
    'cipherloom run new.enc --model c.model -o x',
    3,
    /^new.enc: This model input belongs to the model/,
  );
  await here.refuses(
    'cipherloom encrypt new.csv --model c.client -o x',
    3,
    /^client.key: This model runs on columns/,
  );
});

test('a network on CKKS, whose inputs name the columns', async () => {
  const nodes = [
    node('Concat', ['Height', 'Width'], 'x', { axis: 1 }),
    node('Gemm', ['x', 'w', 'b'], 'h'),
    node('Mul', ['h', 'h'], 'y'),
  ];
  const weights = { w: tensor([2, 2], [-0.25, 0.125, 0.5, 0]), b: tensor([2], [1, 0]) };
  here.save(
    'net.onnx',
    model({ inputs: { Height: ['N', 1], Width: ['N', 1] }, weights, nodes, outputs: ['y'] }),
  );
  await here.run(`
    cipherloom compile net.onnx --samples samples.csv --batch 2 --tolerance 1e-3 --insecure -o net.model
    cipherloom keygen --insecure --model net.model.client --client-key net.key --server-key net-server.key
    cipherloom encrypt new.csv --model net.model.client --key net.key -o net.enc
    cipherloom run net.enc --model net.model --key net-server.key --device cpu -o net-answer.enc`);
  const near = (root) => expect.closeTo(root ** 2, 2);
  expect(
    await here.json('cipherloom decrypt net-answer.enc --model net.model.client --key net.key --json'),
  ).toEqual([
    { score_0: near(1.25), score_1: near(0.25) },
    { score_0: near(0.755), score_1: near(0.5) },
    { score_0: near(0.75), score_1: near(1.125) },
  ]);
});

test('weights are read from beside the model, and from nowhere else', async () => {
  const withWeightsIn = (location) =>
    regressor(2, [split(0, 'LT', 0, leaf(1), leaf(2))], {
      before: [node('Sub', ['x', 'mean'], 'h')],
      weights: { mean: tensor([2], [], 'float', { 13: message({ 1: 'location', 2: location }), 14: 1 }) },
    });
  mkdirSync(here.path('apart/data'), { recursive: true });
  for (const name of ['apart/data/mean', 'outside']) here.save(name, rawBytes(tensor([2], [3, 0])));
  symlinkSync(here.path('outside'), here.path('apart/link'));
  const compile =
    'cipherloom compile apart/m.onnx --samples samples.csv --ignore class -q --json -o apart.model';
  here.save('apart/m.onnx', withWeightsIn('data/mean'));
  expect((await here.json(compile)).report.operations.comparisons).toBe(1);
  for (const [location, message] of [
    ['../outside', /outside its folder/],
    ['link', /outside its folder/],
    ['gone', /'gone', which is not beside it/],
  ]) {
    here.save('apart/m.onnx', withWeightsIn(location));
    await here.refuses(compile, 3, message);
  }
});

test.each([
  ['compile sizes.onnx -o x', 2, /needs --samples/],
  ['compile samples.csv --samples samples.csv -o x', 3, /^samples.csv: This is not an ONNX model/],
  [
    'compile sizes.onnx --samples samples.csv -q -o x',
    3,
    /takes 2 numbers. The table gives 3 columns: width, height, class/,
  ],
  ['compile circuit.mjs --label -o x', 2, /--label is for an ONNX model/],
  [
    'encrypt far.csv --model sizes.model.client -q -o x',
    3,
    /^Line 3, column 'width': the value is outside the model's range, -8 to 13\. \D*$/,
  ],
  ['encrypt gap.csv --model sizes.model.client -o x', 3, /^Line 2, column 'height': the value is missing/],
  ['run new.enc --model sizes.model.client -o x', 3, /holds a model client, where a model is needed/],
  ['decrypt answer.enc', 3, /pass --model/],
  ['decrypt cut.enc --model sizes.model.client', 3, /^cut.enc: .* cut short/],
])('%s is refused', async (command, status, message) => {
  here.save('far.csv', 'width,height\n1,2\n77,2\n');
  here.save('gap.csv', 'width,height\n1,NA\n2,2\n');
  here.save('cut.enc', here.read('answer.enc').subarray(0, -40));
  await here.refuses(`cipherloom ${command}`, status, message);
});
