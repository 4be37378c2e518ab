/**
 * What is fuzzed. A target prepares itself and gives a function, which spoils one input, reads it, and uses what is
 * accepted. That function may throw a refusal; anything else that it throws is a fault.
 */
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CipherloomError, inspect } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import * as columns from 'cipherloom/columns';
import * as multiparty from 'cipherloom/multiparty';
import * as tfhe from 'cipherloom/tfhe';
import * as tfheRs from 'cipherloom/tfhe-rs';
import { loadAdapter } from '#internal/cli/statistics/adapters';
import { checkColumnsFile, decryptColumns } from '#internal/cli/statistics/columns';
import { decryptStatistics } from '#internal/cli/statistics/results';
import { TableFile } from '#internal/cli/stored/table-file';
import { readRows, writeRows } from '#internal/cluster/protocol';
import { schemeNamed } from '#internal/multiparty/committee';
import { readObject } from '#internal/rlwe/storage';
import { containersIn, pack, unpack, withHeader, withPayload } from '../support/container.ts';
import { distanceBetween, encryptAll, inputsOf, valuesOf } from '../support/vector-values.ts';
import { modelObjects, networkLayers, onnxTrees } from './models.ts';
import { mutateBytes, mutateContainer, mutateJson, mutateText } from './mutations.ts';
import { onnxNetworks } from './onnx-networks.ts';
import { sqlObjects, sqlText } from './sql.ts';

const GOLDEN = 'test/golden/v1';
const golden = (name) => readFileSync(`${GOLDEN}/${name}.bin`);
const bytesOfJson = (json) => Buffer.from(JSON.stringify(json));

/** The cap on time and memory is for small files that ask for little. These are what counts as small and little. */
const MOST_BYTES = 2 ** 20;
const MOST_ELEMENTS = 1024;
const MOST_BITS = 600;

/** A changed header calls for another payload. If the refusal gives its length, this supplies one. */
async function readResized(read, bytes) {
  try {
    return await read(bytes);
  } catch (error) {
    const length = Number(/calls for ([\d,]+) bytes/.exec(error.message)?.[1].replaceAll(',', ''));
    if (!(length <= MOST_BYTES)) throw error;
    return read(withPayload(bytes, () => Buffer.alloc(length, Buffer.of(1, 0, 0, 0))));
  }
}

/** What the library writes, it must read again, and then write just the same. */
function checkRewriting(Class, object) {
  const bytes = object.toBytes();
  assert.doesNotThrow(() => assert.deepEqual(Class.fromBytes(bytes).toBytes(), bytes));
}

async function open(Class, bytes, ...options) {
  const object = await readResized((each) => Class.fromBytes(each, ...options), bytes);
  checkRewriting(Class, object);
  return object;
}

async function closingAfter(object, use) {
  try {
    return await use(object);
  } finally {
    await object.close();
  }
}

/** A target for several kinds of file: `uses` has a function for each golden file. */
function forEachFile(uses) {
  return (random) => {
    const [name, use] = random.pick(Object.entries(uses));
    return use(mutateContainer(golden(name), random), random);
  };
}

function container() {
  const names = readdirSync(GOLDEN).filter(
    (name) => !/server-key|toy-(columns|filter|statistics)/.test(name),
  );
  return (random) =>
    JSON.stringify(inspect(mutateContainer(golden(random.pick(names).slice(0, -4)), random)));
}

async function tfheObjects({ on }) {
  const [plainKey, extrasKey] = ['client-key', 'extras-client-key'].map((name) =>
    tfhe.ClientKey.fromBytes(golden(name)),
  );
  const decrypting = (Class, key) => async (bytes) => key.decrypt(await open(Class, bytes));
  const encrypting = (Class) => async (bytes) => (await open(Class, bytes)).encrypt('u8', 7);
  const evaluating = async (bytes, random) => {
    const key = await open(tfhe.ServerKey, bytes);
    if (random.below(8) === 0) await (await tfhe.createEvaluator(key, on)).close();
  };
  return forEachFile({
    'client-key': encrypting(tfhe.ClientKey),
    'toy-extras-client-key': encrypting(tfhe.ClientKey),
    'public-key': encrypting(tfhe.PublicKey),
    'toy-server-key': evaluating,
    'toy-extras-server-key': evaluating,
    'gpu-client-key': encrypting(tfhe.ClientKey),
    'gpu-toy-server-key': evaluating,
    'fresh-ciphertext': decrypting(tfhe.Ciphertext, plainKey),
    'computed-ciphertext': decrypting(tfhe.Ciphertext, plainKey),
    'compressed-member': decrypting(tfhe.Ciphertext, extrasKey),
    'squashed-ciphertext': decrypting(tfhe.Ciphertext, extrasKey),
    'compact-list': decrypting(tfhe.CiphertextList, extrasKey),
    'compressed-list': decrypting(tfhe.CiphertextList, extrasKey),
  });
}

function columnObjects({ on }) {
  const clientKey = columns.ClientKey.fromBytes(golden('columns-toy-client-key'), on);
  const decrypting = async (bytes) => clientKey.decrypt(await open(columns.Column, bytes));
  const encrypting = (Class) => async (bytes) =>
    closingAfter(await open(Class, bytes, on), (key) => key.encrypt('u8', [7]));
  return forEachFile({
    'columns-toy-client-key': encrypting(columns.ClientKey),
    'columns-toy-public-key': encrypting(columns.PublicKey),
    'columns-toy-server-key': (bytes) => columns.ServerKey.fromBytes(bytes),
    'columns-toy-joined': decrypting,
    'columns-toy-arrays': decrypting,
  });
}

function bitsIn(type) {
  if (type.kind === 'plain') return bitsIn(type.type);
  if (type.kind === 'array') return type.length * bitsIn(type.element);
  return type === 'bool' ? 1 : Number(type.slice(1));
}

function tfheValueOf(type, random) {
  if (type.kind === 'plain') return tfheValueOf(type.type, random);
  if (type.kind === 'array')
    return Array.from({ length: type.length }, () => tfheValueOf(type.element, random));
  if (type === 'bool') return random.below(2) === 1;
  const bits = random.bits(bitsIn(type));
  return type[0] === 'i' ? BigInt.asIntN(bitsIn(type), bits) : bits;
}

/** The two goals lower a circuit differently, and must agree. */
function useTfheCircuit(circuit, random) {
  checkRewriting(tfhe.Circuit, circuit);
  const types = Object.entries(circuit.inputs);
  if (types.reduce((sum, [, type]) => sum + bitsIn(type), 0) > MOST_BITS) return;
  const values = Object.fromEntries(types.map(([name, type]) => [name, tfheValueOf(type, random)]));
  assert.deepEqual(circuit.simulate(values, { goal: 'latency' }), circuit.simulate(values));
}

function tfheCircuits() {
  const use = (bytes, random) => useTfheCircuit(tfhe.Circuit.fromBytes(bytes), random);
  return forEachFile({ circuit: use, 'random-circuit': use });
}

const EVERY_GATE = `7 12
2 2 2
1 3

2 1 0 2 4 XOR
4 2 0 1 2 3 5 6 MAND
1 1 1 7 EQ
1 1 4 8 INV
2 1 5 8 9 AND
1 1 6 10 EQW
2 1 7 9 11 XOR`;

function bristol() {
  return (random) => {
    const text = random.below(8) ? mutateText(EVERY_GATE, random) : String(mutateBytes(EVERY_GATE, random));
    useTfheCircuit(tfhe.fromBristol(text), random);
  };
}

async function tfheRsBytes() {
  const { default: theirs } = await import('node-tfhe');
  const serialized = (object) => object.safe_serialize(2n ** 32n);
  const key = theirs.TfheClientKey.generate(theirs.TfheConfigBuilder.default().build());
  const builder = theirs.CompactCiphertextList.builder(theirs.TfheCompactPublicKey.new(key));
  builder.push_u8(77);
  builder.push_boolean(true);
  builder.push_i16(-5);
  const use = (ciphertext) => {
    checkRewriting(tfhe.Ciphertext, ciphertext);
    tfheRs.writeCiphertext(ciphertext);
  };
  const readOne = (bytes) => use(tfheRs.readCiphertext(bytes));
  const readList = (bytes) => tfheRs.readCompactList(bytes).forEach(use);
  const cases = [
    [serialized(theirs.FheBool.encrypt_with_client_key(true, key)), readOne],
    [serialized(theirs.FheInt4.encrypt_with_client_key(-3, key)), readOne],
    [serialized(builder.build()), readList],
    [serialized(builder.build_packed()), readList],
  ];
  return (random) => {
    const [bytes, read] = random.pick(cases);
    read(mutateBytes(bytes, random));
  };
}

/** Apart from the rest, since a key takes seconds to make and tens of megabytes to copy. */
async function tfheRsKey() {
  const { default: theirs } = await import('node-tfhe');
  const key = theirs.TfheClientKey.generate(theirs.TfheConfigBuilder.default().build());
  const bytes = theirs.TfheCompressedServerKey.new(key).safe_serialize(2n ** 32n);
  return (random) => tfheRs.readServerKey(mutateBytes(bytes, random));
}

const elementsIn = ({ type, length, rows, columns }) =>
  type ? elementsIn(type) : (length ?? rows * columns);

async function checkDecryption(library, key, ciphertext, expected) {
  checkRewriting(library.Ciphertext, ciphertext);
  const values = await key.decrypt(ciphertext).catch(assert.fail);
  assert.ok(distanceBetween(values, expected) <= ciphertext.errorBound, 'A result is wrong.');
}

async function vectorObjects(library, name, { on }) {
  const read = (Class, file, ...options) => Class.fromBytes(golden(`${name}-${file}`), ...options);
  const clientKey = read(library.ClientKey, 'client-key', on);
  const x = read(library.Ciphertext, 'fresh-ciphertext');
  const circuit = read(library.Circuit, 'circuit');
  const switchKey = read(library.SwitchKey, 'switch-key');
  const evaluator = await library.createEvaluator(read(library.ServerKey, 'server-key'), on);
  const m = [[1, 0, 2, 3]];

  const useCiphertext = async (bytes, random) => {
    const ciphertext = await open(library.Ciphertext, bytes);
    await random.pick([
      () => clientKey.decrypt(ciphertext),
      () => evaluator.run(circuit, { x: ciphertext, m }),
      () => evaluator.switchKey(ciphertext, switchKey),
    ])();
  };
  // Whatever parameters a client key has, what it agrees to encrypt must come back.
  const useClientKey = async (bytes, random) =>
    closingAfter(await open(library.ClientKey, bytes, on), async (key) => {
      const type = library.vector(5, { range: [0, 2 ** random.below(50)] });
      const values = valuesOf(type);
      await checkDecryption(library, key, await key.encrypt(type, values), values);
      await closingAfter(await key.createPublicKey(), async (publicKey) =>
        checkDecryption(library, key, await publicKey.encrypt(type, values), values),
      );
    });
  // The input gets the server key's parameters, so that the run is not refused for a mismatch.
  const useServerKey = async (bytes) => {
    const key = await open(library.ServerKey, bytes);
    const { ring, keyId, insecure } = unpack(key.toBytes()).header;
    const changes = { ring, keyId, insecure, level: ring.levels.length - 1 };
    const input = await open(library.Ciphertext, withHeader(x.toBytes(), changes));
    await closingAfter(await library.createEvaluator(key, on), (own) => own.run(circuit, { x: input, m }));
  };
  return forEachFile({
    [`${name}-client-key`]: useClientKey,
    [`${name}-server-key`]: useServerKey,
    [`${name}-fresh-ciphertext`]: useCiphertext,
    [`${name}-computed-ciphertext`]: useCiphertext,
    [`${name}-switch-key`]: async (bytes) => evaluator.switchKey(x, await open(library.SwitchKey, bytes)),
    [`${name}-public-key`]: async (bytes) =>
      closingAfter(await open(library.PublicKey, bytes, on), (key) => key.encrypt(x.type, valuesOf(x.type))),
  });
}

/** A circuit that is accepted must give, under keys made for it, what it gives in the clear. */
function vectorCircuits(library, name, { on }) {
  const use = async (bytes, random) => {
    const circuit = await open(library.Circuit, bytes);
    if (Object.values(circuit.inputs).some((type) => elementsIn(type) > MOST_ELEMENTS)) return;
    circuit.cost();
    const values = inputsOf(circuit, random.below(1000));
    const expected = circuit.simulate(values);
    if (random.below(3) > 0) return;
    const { clientKey, serverKey } = await library.generateKeys({
      circuits: [circuit],
      insecure: true,
      ...on,
    });
    await closingAfter(clientKey, async () => {
      const inputs = await encryptAll([clientKey], circuit, values);
      const evaluator = await library.createEvaluator(serverKey, on);
      const outputs = await closingAfter(evaluator, () => evaluator.run(circuit, inputs));
      // A stored fit is taken at its word, so one that was changed may give anything.
      if (fitsIn(bytes) !== fitsIn(golden(`${name}-circuit`))) return;
      const wanted = Object.values(expected).flatMap((each, index) =>
        Array.isArray(Object.values(outputs)[index]) ? each : [each],
      );
      for (const [index, ciphertext] of Object.values(outputs).flat().entries())
        await checkDecryption(library, clientKey, ciphertext, wanted[index]);
    });
  };
  const fitsIn = (bytes) => {
    const fits = JSON.parse(unpack(bytes).payload).steps.filter(({ op }) => op === 'approximate');
    return JSON.stringify(fits.map(({ constants }) => constants));
  };
  // What a stored function claims is taken at its word too, so these need only be planned and simulated.
  const useFunctions = async (bytes) => {
    const circuit = await open(library.Circuit, bytes);
    if (Object.values(circuit.inputs).some((type) => elementsIn(type) > MOST_ELEMENTS)) return;
    library.plan({ circuits: [circuit], insecure: true });
    circuit.simulate({ x: [1, 2] });
  };
  return forEachFile({
    [`${name}-circuit`]: use,
    ...(name === 'ckks' && { 'functions-circuit': useFunctions }),
  });
}

/** With the id that its contents call for, as anyone could give it. */
function withOwnId(bytes) {
  try {
    const { header, payload } = unpack(bytes);
    const { scheme, parameters } = readObject(schemeNamed(header.scheme), bytes, 'committee').identity;
    const terms = { threshold: header.threshold, keyLevels: header.keys };
    const contents = { seed: payload.subarray(0, 32), circuits: [payload.subarray(32)] };
    const { id } = new multiparty.Committee({ scheme, parameters, ...terms, ...contents }, {});
    return withHeader(bytes, { keyId: id });
  } catch {
    return bytes;
  }
}

function committees({ on }) {
  const ciphertext = bfv.Ciphertext.fromBytes(golden('joint-ciphertext'));
  const useCommittee = async (bytes) =>
    closingAfter(await open(multiparty.Committee, withOwnId(bytes), on), async (committee) => {
      for (const circuit of committee.circuits) circuit.cost();
      await closingAfter(await multiparty.createParty(committee, 0), (party) => party.firstKeyShare());
    });
  const useParty = async (bytes, random) =>
    closingAfter(await open(multiparty.Party, bytes, on), (party) =>
      random.pick([
        () => party.secondKeyShare([0, 1, 2].map((index) => golden(`first-share-${index}`))),
        () => party.decryptionShare(ciphertext, { participants: [0, 2] }),
      ])(),
    );
  return forEachFile({ committee: useCommittee, party: useParty });
}

async function shares({ on }) {
  const { combineDecryption, combineKeys, combineRefresh, combineSwitch } = multiparty;
  const committee = multiparty.Committee.fromBytes(golden('committee'), on);
  const party = multiparty.Party.fromBytes(golden('party'), on);
  const y = bfv.Ciphertext.fromBytes(golden('joint-ciphertext'));
  const recipient = bfv.PublicKey.fromBytes(golden('recipient-public-key'));
  const [first, second] = ['first', 'second'].map((round) =>
    [0, 1, 2].map((at) => golden(`${round}-share-${at}`)),
  );
  const pair = { participants: [0, 2] };
  const own = {
    decryption: await party.decryptionShare(y, pair),
    refresh: await party.refreshShare(y, pair),
    switch: await party.switchShare(y, recipient, pair),
  };
  return forEachFile({
    'first-share-1': (bytes) => party.secondKeyShare(first.with(1, bytes)),
    'second-share-1': (bytes) => combineKeys(committee, first, second.with(1, bytes)),
    'second-share-2': (bytes) => party.acceptKeyShares(second.with(2, bytes)),
    'decryption-share': (bytes) => combineDecryption(committee, y, [bytes, own.decryption]),
    'refresh-share': (bytes) => combineRefresh(committee, y, [bytes, own.refresh]),
    'switch-share': (bytes) => combineSwitch(committee, y, recipient, [bytes, own.switch]),
  });
}

/** A table's file is containers end to end. */
async function tables({ folder }) {
  const key = tfhe.ClientKey.fromBytes(golden('toy-client-key'));
  const adapter = await loadAdapter('tfhe');
  const path = join(folder, 'table');
  const rowsOf = async (file) => {
    if (file.description.content === 'statistics') return (await decryptStatistics(adapter, key, file)).rows;
    checkColumnsFile(adapter, file.expectContent('columns'));
    return decryptColumns(adapter, key, file.description, file.records());
  };
  return async (random) => {
    const parts = containersIn(golden(random.pick(['toy-columns', 'toy-statistics'])));
    const at = random.pick([0, 0, random.below(parts.length)]);
    writeFileSync(path, Buffer.concat(parts.with(at, mutateContainer(parts[at], random))));
    try {
      for await (const _ of await rowsOf(await TableFile.open(path)));
    } catch (error) {
      // The command line has a class of its own for files that it refuses.
      throw error.constructor.name === 'InputError' ? new CipherloomError('CORRUPT', error.message) : error;
    }
  };
}

function jobs() {
  const x = golden('toy-ciphertext');
  const row = { ciphertexts: { x }, plain: { by: 3 } };
  const failed = { ciphertexts: {}, failure: { code: 'CORRUPT', message: 'A row is damaged.' } };
  const bytes = writeRows({ rows: [row, failed, row], milliseconds: 5 });
  const parts = unpack(bytes);
  const { textBytes } = parts.header;
  const withOtherRows = (random) => {
    const text = bytesOfJson(mutateJson(JSON.parse(parts.payload.subarray(0, textBytes)), random));
    const payload = Buffer.concat([text, parts.payload.subarray(textBytes)]);
    return pack({ ...parts, header: { ...parts.header, textBytes: text.length }, payload });
  };
  return (random) => {
    const { rows } = readRows(random.below(2) ? withOtherRows(random) : mutateContainer(bytes, random));
    for (const { ciphertexts, failure } of rows) {
      if (failure) assert.deepEqual([typeof failure.code, typeof failure.message], ['string', 'string']);
      for (const ciphertext of Object.values(ciphertexts)) tfhe.Ciphertext.fromBytes(ciphertext);
    }
  };
}

/** `cases` is the length of the quick run. A target with none is left to long runs. */
export const TARGETS = {
  container: { cases: 300, prepare: container },
  'tfhe objects': { cases: 80, prepare: tfheObjects },
  'column objects': { cases: 150, prepare: columnObjects },
  'tfhe circuits': { cases: 60, prepare: tfheCircuits },
  bristol: { cases: 300, prepare: bristol },
  'tfhe-rs ciphertexts': { cases: 300, prepare: tfheRsBytes },
  'tfhe-rs server key': { cases: 0, prepare: tfheRsKey },
  'bfv objects': { cases: 200, prepare: (context) => vectorObjects(bfv, 'bfv', context) },
  'ckks objects': { cases: 200, prepare: (context) => vectorObjects(ckks, 'ckks', context) },
  'bfv circuits': { cases: 150, prepare: (context) => vectorCircuits(bfv, 'bfv', context) },
  'ckks circuits': { cases: 100, prepare: (context) => vectorCircuits(ckks, 'ckks', context) },
  committees: { cases: 100, prepare: committees },
  shares: { cases: 150, prepare: shares },
  tables: { cases: 100, prepare: tables },
  'sql objects': { cases: 80, prepare: sqlObjects },
  'sql text': { cases: 200, prepare: sqlText },
  'onnx networks': { cases: 2000, prepare: onnxNetworks },
  'onnx trees': { cases: 150, prepare: onnxTrees },
  'model objects': { cases: 200, prepare: modelObjects },
  'network layers': { cases: 300, prepare: networkLayers },
  jobs: { cases: 300, prepare: jobs },
};
