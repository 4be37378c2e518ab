/** Nothing that is to be encrypted appears in a message. */
import { beforeAll, expect, test } from 'vitest';
import { survey } from './reader.ts';
import { Workspace } from './workspace.ts';

const here = new Workspace();
const SECRET = /987|hush/;

beforeAll(async () => {
  here.save(
    'add.mjs',
    `import { circuit, plain } from 'cipherloom/tfhe';
     export default circuit({ x: 'u8', y: plain('u8') }, ({ x, y }) => ({ z: x.add(y) }));`,
  );
  here.save('good.csv', 'x\n1\n');
  await here.run(`cipherloom keygen --insecure; cipherloom compile add.mjs -o add.circuit
    cipherloom encrypt good.csv -o columns.enc; cipherloom encrypt good.csv --circuit add.circuit -o values.enc`);
});

test.each([
  'x\n1\nhush\n',
  'x,y\n"1,987",1\n',
  'hush,987\nAl,3\n',
  'x\nhush,hush\nhush,hush\n',
  'x,y\n"hush" hush,1\n',
  'x,y\nhush,987\nhush total,987\n',
  '[{"x":1 987}]',
  '[{"x" "hush"}]',
  '[{"x":1},"hush"]',
])('the refusal of %j', async (contents) => {
  const error = await survey(contents).catch((error) => error);
  expect(error.code).toBe('BAD_INPUT');
  expect(error.message).not.toMatch(SECRET);
});

test.each([
  ['x,y,z,w\nhush,0987,$987,1.987\n"hush\n",0987,$987,2\n', 'encrypt table.csv', 0],
  ['x\n987\n', 'encrypt table.csv --circuit add.circuit', 3],
  ['x\n0.987\n', 'encrypt table.csv --circuit add.circuit', 3],
  ['x\n[hush\n', 'encrypt table.csv --circuit add.circuit', 3],
  ['', "filter columns.enc 'x > hush'", 2],
  ['', "filter columns.enc 'x is 987'", 2],
  ['', 'run values.enc --circuit add.circuit --plain y=hush', 3],
])('%j with %s', async (contents, command, status) => {
  here.save('table.csv', contents);
  const result = await here.attempt(`cipherloom ${command} -o out.enc`);
  expect(result.status).toBe(status);
  expect(result.stdout + result.stderr).not.toMatch(SECRET);
});
