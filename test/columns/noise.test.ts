/**
 * Each term of the bounds, held to the noise that real ciphertexts have in their worst row, on random and on hostile
 * columns. The values on the way are decrypted here, apart from the library.
 */
import { openDevice } from 'cipherloom';
import { Column, circuit, generateKeys } from 'cipherloom/columns';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hermiteSeries, interpolationError } from '#internal/bootstrap/hermite';
import { MAX_LANE_WEIGHT } from '#internal/columns/core/operations';
import { FINE_RATIO, STORED_ERROR } from '#internal/columns/core/parameters';
import { Bounds } from '#internal/columns/plan/bounds';
import { Lanes } from '#internal/columns/run/lanes';
import { Library, Routines } from '#internal/columns/run/routines';
import { Arena } from '#internal/device/memory';
import { readContainer } from '#internal/format/container';
import { toSlots } from '#internal/rlwe/algebra/embedding';
import { deviceSecret, phaseOf, timesSecret } from '#internal/rlwe/core/encryption';
import { select } from '#internal/rlwe/program/polynomial';
import { openRunner } from '#internal/rlwe/program/self-check';
import { reverseBits } from '#internal/support/arrays';
import { BEST_CPU, hasDevice } from '../support/environment.ts';
import { power, seededRandom } from '../support/integers.ts';
import { planFor } from './simulate.ts';
import { PART, rowsOf, useKeys } from './support.ts';

const SAWTOOTH = rowsOf(16, (entry) => entry);

const COLUMNS = {
  random: (length, random = seededRandom(5)) => rowsOf(length, () => random.below(16)),
  'all equal': (length) => rowsOf(length, () => 15),
  'one-hot': (length) => rowsOf(length, (row) => (row === 77 ? 15 : 0)),
  periodic: (length) => rowsOf(length, (row) => 15 * ((row >> 1) & 1)),
};

const worstOf = (length, errorAt) =>
  rowsOf(length, errorAt).reduce((most, error) => Math.max(most, Math.abs(error)));

/** Within the bound, which is not so far above it as to say nothing. */
function expectWithin(name, measured, bound, slackBits) {
  expect(measured, name).toBeLessThanOrEqual(bound);
  if (slackBits) expect(measured, name).toBeGreaterThan(bound / 2 ** slackBits);
  if (process.env.CIPHERLOOM_SHOW_NOISE)
    console.log(name, Math.log2(measured).toFixed(1), Math.log2(bound).toFixed(1));
}

/** The centred integers that limbs stand for. */
function integersOf(limbs, primes) {
  const modulus = primes.reduce((product, prime) => product * BigInt(prime), 1n);
  const units = primes
    .map(BigInt)
    .map((prime) => (modulus / prime) * power(modulus / prime, prime - 2n, prime));
  return Float64Array.from(limbs[0], (_, index) => {
    const value = units.reduce((sum, unit, limb) => sum + unit * BigInt(limbs[limb][index]), 0n) % modulus;
    return Number(2n * value > modulus ? value - modulus : value);
  });
}

describe.each([
  ['toy', { insecure: true }, Object.keys(COLUMNS)],
  ['real', {}, Object.keys(COLUMNS)],
  ...(hasDevice('cuda') ? [['real, small', { smallKey: true }, ['random']]] : []),
])('%s parameters', (_, options, names) => {
  let device;
  let run;
  let parameters;
  let bounds;

  beforeAll(async () => {
    device = await openDevice(hasDevice('cuda') ? 'cuda' : BEST_CPU);
    const { clientKey, serverKey } = await generateKeys({ ...options, device });
    ({ parameters } = serverKey.contents.identity);
    bounds = new Bounds([parameters]);
    const { degree, chain } = parameters;
    const runner = await openRunner(device.backend, new Arena(device.backend), degree, chain.allPrimes);
    const library = new Library(runner, parameters, serverKey.contents.keys);
    const primes = chain.primesOf({ limbs: 3 });
    const secret = deviceSecret(runner, { primes }, readContainer(clientKey.toBytes()).payload);
    const modulus = primes.reduce((product, prime) => product * BigInt(prime), 1n);

    /** Encrypts turns with no error at all, and gives the phase of each ciphertext that `write` makes of them. */
    run = async (turns, write, { hasMask = true } = {}) => {
      const program = runner.write();
      const whole = turns.map(
        (_, place) =>
          (BigInt(Math.round(turns[reverseBits(place, Math.log2(degree))] * 2 ** 40)) * modulus) >> 40n,
      );
      const message = program.load(primes, () =>
        primes.map((prime) =>
          Uint32Array.from(whole, (value) =>
            Number(((value % BigInt(prime)) + BigInt(prime)) % BigInt(prime)),
          ),
        ),
      );
      const [uniform] = program.masks(
        program.loadSeed(() => new Uint8Array(32).fill(3)),
        [0],
        primes,
      );
      const mask = program.sumOf([uniform, hasMask ? 1n : 0n]);
      const body = program.sumOf([message, 1n], [timesSecret(program, mask, secret), 1n]);
      const ciphertexts = write(new Routines(library, program), [body, mask]);
      for (const halves of ciphertexts)
        program.store([
          phaseOf(
            program,
            program.inForm(
              halves.map((half) => select(half, primes)),
              'coefficients',
            ),
            secret,
          ),
        ]);
      const limbs = await runner.runAlone(program);
      return ciphertexts.map((_, index) => integersOf(limbs.slice(3 * index, 3 * index + 3), primes));
    };
  });
  afterAll(() => device.close());

  /** Row 2j + b is slot j of ciphertext b. */
  function rowsInSlots(phases, scale) {
    const halves = phases.map((phase) => toSlots({ high: phase.map((value) => value / scale) }, 4096));
    return (row) => ({ re: halves[row % 2].re[row >> 1], im: halves[row % 2].im[row >> 1] });
  }

  function rowsInCoefficients(phase) {
    const step = parameters.chain.between(0, 3) / FINE_RATIO;
    return (row) => phase[reverseBits(row, Math.log2(parameters.degree))] / step;
  }

  async function checkStages(values, { hasMask, isTight }) {
    const { degree, front, planning, levels } = parameters;
    const table = { entries: SAWTOOTH, order: 1 };
    const phases = await run(
      values.map((value) => value / 16),
      (routines, input) => {
        const z = routines.front(input);
        const [result] = routines.tablesOn(z, [[table, 1]]);
        const side = routines.real(result, 1);
        const square = routines.product([side, side], 0);
        return [
          z.slice(0, 2),
          z.slice(2),
          ...result.ciphertexts,
          ...square.ciphertexts,
          routines.toCoefficients(square),
        ];
      },
      { hasMask },
    );
    const root = front.apply(planning);
    const [z, result, square] = [root, levels[1], levels[0]].map(({ scale }, index) =>
      rowsInSlots(phases.slice(2 * index, 2 * index + 2), scale),
    );
    const slack = isTight ? 7 : 0;
    expectWithin(
      'off the circle',
      worstOf(degree, (row) => Math.hypot(z(row).re, z(row).im) - 1),
      root.error,
      slack,
    );
    const turnsOff = (row) =>
      ((Math.atan2(z(row).im, z(row).re) / (2 * Math.PI) - values[row] / 16 + 1.5) % 1) - 0.5;
    expectWithin('along the circle', worstOf(degree, turnsOff), bounds.angle + root.error, slack);
    const looked = bounds.lookUp(table, 0);
    expectWithin(
      'look-up',
      worstOf(degree, (row) => result(row).re - values[row]),
      looked.error,
      slack,
    );
    const product = bounds.product(0, (level) => Array(2).fill(bounds.sum([[looked, 1]], 0, level)));
    expectWithin(
      'product',
      worstOf(degree, (row) => square(row).re - values[row] ** 2),
      product.error,
      slack,
    );
    const back = rowsInCoefficients(phases[6]);
    const added = bounds.inCoefficients([[{ ...product, error: 0 }, 1]]);
    expectWithin(
      'to coefficients',
      worstOf(degree, (row) => back(row) - square(row).re),
      added,
      slack && slack + 5,
    );
  }

  test.each(names)('every stage, on a column that is %s', (name) =>
    checkStages(COLUMNS[name](parameters.degree), { hasMask: true, isTight: name === 'random' }),
  );

  test('every stage, on a ciphertext with no mask', () =>
    checkStages(COLUMNS.periodic(parameters.degree), { hasMask: false }));

  test('a look-up cleans what is off by as much as its formula allows, in either order', async () => {
    const { degree, levels } = parameters;
    const [values, offset] = [COLUMNS.random(degree), 2 ** -4.25];
    const tables = [1, 3].map((order) => ({ entries: SAWTOOTH, order }));
    const phases = await run(
      values.map((value, row) => (value + (row % 3 === 0 ? offset : -offset)) / 16),
      (routines, input) =>
        routines
          .tablesOn(
            routines.front(input),
            tables.map((table) => [table, 0]),
          )
          .flatMap(({ ciphertexts }) => ciphertexts),
    );
    for (const [index, table] of tables.entries()) {
      const result = rowsInSlots(phases.slice(2 * index, 2 * index + 2), levels[0].scale);
      expectWithin(
        `order ${table.order}`,
        worstOf(degree, (row) => result(row).re - values[row]),
        bounds.lookUp(table, offset).error,
        1.5,
      );
    }
  });

  test.each(['zero', 'random'])('adding windows, and clearing rows, of a column that is %s', async (name) => {
    const { degree } = parameters;
    const values = COLUMNS.random(degree).map((value) => (name === 'zero' ? 0 : value));
    // The noise is the same for any rows, and lies below the precision of doubles unless they are zero.
    const ofDoubles = name === 'zero' ? 0 : 2 ** -40;
    // The second of four lanes. The rows kept have every bit set, and those after them are any fraction of the modulus.
    const [length, windows, kept] = [degree / 4, 32, degree / 4 - 1];
    const [summed] = await run(
      values.map((value) => value / FINE_RATIO),
      (routines, input) => [
        new Lanes(routines, routines.output.program.inForm(input, 'evaluations'), 4 * windows).sum(
          windows,
          windows,
        ),
      ],
    );
    const [cleared] = await run(
      values.map((value, row) => (row < length + kept ? value / FINE_RATIO : (row * Math.SQRT2) % 1)),
      (routines, input) => [
        new Lanes(routines, routines.output.program.inForm(input, 'evaluations'), degree).prefix(
          length,
          length,
          kept,
        ),
      ],
    );
    const [sums, prefix] = [summed, cleared].map(rowsInCoefficients);
    const rows = length / windows;
    const sumAt = (row) =>
      rowsOf(windows, (window) => values[length + window * rows + row]).reduce((a, b) => a + b);
    // One parted lane's share of the bound, in a row that takes noise from every lane at the greatest weight.
    const ofLane = bounds.operations.laneNoise / (degree * MAX_LANE_WEIGHT);
    expectWithin(
      'adding windows',
      worstOf(degree, (row) => sums(row) - (row < rows ? sumAt(row) : 0)),
      windows * ofLane + ofDoubles,
    );
    expectWithin(
      'clearing rows',
      worstOf(degree, (row) => prefix(row) - (row < kept ? values[length + row] : 0)),
      Math.log2(degree) * ofLane + ofDoubles,
    );
  });

  test('parting a row from all the others, and moving rows', async () => {
    const { degree, levels } = parameters;
    const [values, distance] = [COLUMNS.random(degree), degree - 3];
    const { operations } = bounds;
    const [parted] = await run(
      values.map((value) => value / FINE_RATIO),
      (routines, input) => [
        new Lanes(routines, routines.output.program.inForm(input, 'evaluations'), degree).get(5),
      ],
    );
    const alone = rowsInCoefficients(parted);
    expectWithin(
      'lanes',
      worstOf(degree, (row) => alone(row) - (row === 0 ? values[5] : 0)),
      operations.laneNoise,
    );
    const phases = await run(
      values.map((value) => value / 16),
      (routines, input) => {
        const [result] = routines.tablesOn(routines.front(input), [[{ entries: SAWTOOTH, order: 1 }, 0]]);
        return [...result.ciphertexts, ...routines.moveRows(result, distance).ciphertexts];
      },
    );
    const [before, after] = [0, 2].map((first) =>
      rowsInSlots(phases.slice(first, first + 2), levels[0].scale),
    );
    expectWithin(
      'moving',
      worstOf(degree, (row) => after(row).re - before((row + distance) % degree).re),
      operations.rotationNoise,
      10,
    );
  });
});

test('the bound on a series holds at every offset, for tables of every length', () => {
  const random = seededRandom(2);
  for (const [size, order] of [2, 4, 8, 16, 32].flatMap((length) => [
    [length, 1],
    [length, 3],
  ])) {
    for (const entries of [rowsOf(size, () => random.below(32) - 9), rowsOf(size, (m) => 31 * (m % 2))]) {
      const series = hermiteSeries(entries, order);
      const valueAt = (x) =>
        series.reduce(
          (sum, { re, im }, k) =>
            sum + re * Math.cos((2 * Math.PI * k * x) / size) - im * Math.sin((2 * Math.PI * k * x) / size),
          0,
        );
      for (const offset of [0, 2 ** -9, 0.03, 0.2, 0.49]) {
        const results = entries.flatMap((entry, m) =>
          [-1, -0.5, 1].map((share) => [valueAt(m + share * offset), entry]),
        );
        expect(Math.max(...results.map(([value, entry]) => Math.abs(value - entry)))).toBeLessThanOrEqual(
          interpolationError(entries, order, offset) + 1e-11,
        );
        // So rows that hold nothing cannot grow.
        expect(
          results.every(
            ([value]) => value > Math.min(...entries) - 1e-11 && value < Math.max(...entries) + 1e-11,
          ),
        ).toBe(true);
      }
    }
  }
});

describe('whole runs', () => {
  const keyed = useKeys();

  /** The same column with every row as far off as a stored one may be. */
  function offByTheMost(column, sign) {
    const contents = Column.open(column, 'It');
    const [prime] = contents.identity.parameters.base.primes;
    const shift = Math.floor((0.99 * STORED_ERROR * prime) / 32);
    const parts = contents.parts.map((part) => ({
      ...part,
      ciphertexts: part.ciphertexts.map(({ body, mask }) => ({
        mask,
        body: body.map((word) => (word + prime + sign * shift) % prime),
      })),
    }));
    return new Column({ ...contents, parts });
  }

  async function errorsOf(column) {
    const phases = await keyed.clientKey.phasesOf(Column.open(column, 'It').parts[0]);
    return phases.map((rows) => worstOf(rows.length, (row) => rows[row] - Math.round(rows[row])));
  }

  test.each([1, -1])(
    'outputs are within their planned bounds when the inputs are at theirs (%i)',
    async (sign) => {
      const subject = circuit({ a: 'u16', b: 'u16' }, ({ a, b }) => ({ y: a.mul(b), z: a.add(b) }));
      const random = seededRandom(7);
      const [a, b] = [0, 1].map(() => rowsOf(PART, (row) => (row < 8 ? 65_535n : random.bits(16))));
      const [x, y] = await Promise.all(
        [a, b].map(async (values) => offByTheMost(await keyed.encrypt('u16', values), sign)),
      );
      const outputs = await keyed.evaluator.run(subject, { a: x, b: y });
      expect(await keyed.decryptAll(outputs)).toEqual({
        y: a.map((value, row) => (value * b[row]) % 65_536n),
        z: a.map((value, row) => (value + b[row]) % 65_536n),
      });
      const measured = [...(await errorsOf(outputs.y)), ...(await errorsOf(outputs.z))];
      for (const [block, bound] of planFor(subject, 'whole').errors.entries())
        expectWithin(`block ${block}`, measured[block], bound);
    },
  );

  test.each([1, -1])(
    'totals are exact, and fit to be stored, when the inputs are at their bounds (%i)',
    async (sign) => {
      for (const length of [13, PART + 9]) {
        const values = rowsOf(length, (row) => (row % 5 === 0 ? -128n : 127n));
        const flags = values.map((_, row) => row % 7 > 0);
        const [column, where] = [await keyed.encrypt('i8', values), await keyed.encrypt('bool', flags)].map(
          (each) => offByTheMost(each, sign),
        );
        const results = await keyed.evaluator.reduceAll(
          ['sum', 'min'].map((reduction) => ({ reduction, column, where })),
        );
        const sum = values.filter((_, row) => flags[row]).reduce((a, b) => a + b);
        expect(await Promise.all(results.map(keyed.decrypt))).toEqual([[sum], [-128n]]);
        for (const result of results)
          expectWithin('a total', Math.max(...(await errorsOf(result))), STORED_ERROR);
      }
    },
  );

  test('outputs that are fed back a hundred times gain no noise', async () => {
    const step = circuit({ x: 'u4' }, ({ x }) => ({ x: x.mul(x).add(x).add(3).xor(x) }));
    let values = COLUMNS.random(PART);
    let x = await keyed.encrypt('u4', values);
    const errors = [];
    for (let round = 0; round < 100; round++) {
      ({ x } = await keyed.evaluator.run(step, { x }));
      values = values.map((value) => ((value * value + value + 3) % 16) ^ value);
      errors.push(...(await errorsOf(x)));
    }
    expect(await keyed.decrypt(x)).toEqual(values.map(BigInt));
    expect(Math.max(...errors.slice(50))).toBeLessThan(3 * Math.max(...errors.slice(0, 10)));
  });
});
