/** Tells an ONNX file from what people mistake for one, and a whole one from one that is cut short. */
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { CipherloomError } from '../../support/errors.ts';
import { damaged } from './message.ts';

/** Each pattern is for the file's first bytes, read as Latin-1. */
const OTHER_FILES: readonly (readonly [RegExp, string])[] = [
  [/^$/, 'It is empty.'],
  [/^version https:\/\/git-lfs/, "It is a Git LFS pointer: fetch the model itself with 'git lfs pull'."],
  [
    /^PK/,
    'It is a zip archive, as PyTorch and Keras save their models: unpack it, or export the model to ONNX.',
  ],
  [/^\x80/, 'It seems to be a Python pickle: export the model to ONNX.'],
  [/^\x89HDF/, "It is HDF5, as Keras's models are: export the model to ONNX."],
  [/^.\x8b/s, 'It is compressed with gzip: unpack it.'],
  [/^.{4}TFL3/s, 'It is a TensorFlow Lite model: convert it to ONNX.'],
  [/^.{4}ORTM/s, "It is in ONNX Runtime's own format: use the .onnx file that it was made from."],
  [
    /^.{4}\0{4}\{"/s,
    'It seems to be safetensors, which holds weights and no graph: export the model to ONNX.',
  ],
  [/^\s*<(!doctype|html)/i, 'It is a web page: download the raw file.'],
  [/^\s*\{/, "It seems to be JSON, as XGBoost's own models are: export the model to ONNX."],
];

export function notOnnx(bytes: Uint8Array): CipherloomError {
  const start = String.fromCharCode(...bytes.subarray(0, 64));
  const guess = OTHER_FILES.find(([pattern]) => pattern.test(start))?.[1] ?? 'It holds no graph.';
  return new CipherloomError('WRONG_KIND', `This is not an ONNX model. ${guess}`);
}

/** Writers put fields in order, so a model starts with field 1, its IR version, which is a small number. */
export const startsAsModel = (bytes: Uint8Array): boolean => bytes[0] === 0x08 && bytes[1] < 0x80;

export function cutShort(cause: string): CipherloomError {
  return new CipherloomError('TRUNCATED', `The ONNX file is cut short: ${cause}. Copy or download it again.`);
}

/** Walks the outermost fields. */
export function checkFraming(bytes: Uint8Array): void {
  const reader = new BinaryReader(bytes);
  try {
    while (reader.pos < reader.len) {
      const [field, wire] = reader.tag();
      if (wire === WireType.StartGroup) throw damaged('ONNX has no groups');
      reader.skip(wire, field);
    }
  } catch {
    if (!startsAsModel(bytes)) throw notOnnx(bytes);
    if (reader.pos <= reader.len) throw damaged(`a field near byte ${reader.pos} is malformed`);
    throw cutShort(`it ends within a field, after ${bytes.length.toLocaleString('en')} bytes`);
  }
}
