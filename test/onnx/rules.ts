/** What the compiler relies on in every network. */
import assert from 'node:assert/strict';

const sizeOf = ({ shape }) => shape.reduce((size, each) => size * each, 1);

function checkMatrix({ starts, columns, values }, rows, width) {
  assert.deepEqual(
    [starts.length, starts[0], starts[rows], columns.length],
    [rows + 1, 0, values.length, values.length],
  );
  assert.ok(values.length > 0, 'A term is empty.');
  const lastRows = new Int32Array(width).fill(-1);
  for (let row = 0; row < rows; row++) {
    for (let entry = starts[row]; entry < starts[row + 1]; entry++) {
      if (!(lastRows[columns[entry]] < row))
        assert.fail('A column is out of range, or comes twice in a row.');
      if (values[entry] === 0 || !Number.isFinite(values[entry]))
        assert.fail('An entry is zero or not finite.');
      lastRows[columns[entry]] = row;
    }
  }
}

function checkGroups({ kind, groups: { size, elements } }, own, width) {
  assert.ok(size > 1 && elements.every((each) => each >= 0 && each < width));
  if (kind === 'softmax')
    assert.deepEqual([own, elements.length, new Set(elements).size], [width, width, width]);
  else assert.equal(elements.length, own * size);
}

export function checkRules({ layers, output }) {
  const read = new Set([0, output]);
  for (const [index, layer] of layers.entries()) {
    const sources =
      layer.terms?.map(({ from }) => from) ?? [layer.from, layer.left, layer.right].filter(Number.isInteger);
    assert.equal(layer.kind === 'input', index === 0);
    assert.ok(sizeOf(layer) > 0 && sources.every((from) => from >= 0 && from < index));
    assert.equal(new Set(sources).size, sources.length, 'A layer has one source twice.');
    for (const from of sources) read.add(from);
    if (layer.terms) {
      assert.equal(layer.bias.length, sizeOf(layer));
      for (const { from, matrix } of layer.terms) checkMatrix(matrix, sizeOf(layer), sizeOf(layers[from]));
    } else if (layer.groups) checkGroups(layer, sizeOf(layer), sizeOf(layers[layer.from]));
    else for (const from of sources) assert.equal(sizeOf(layers[from]), sizeOf(layer));
  }
  assert.equal(read.size, layers.length, 'A layer is dead.');
}
