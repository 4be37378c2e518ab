/** The public models and images of the suites `models` and `resnet`, from a folder that the caller has filled. */
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { evaluate } from '#internal/onnx/network/evaluate';
import { importNetwork } from '#internal/onnx/network/import';
import { readModel } from '#internal/onnx/read/model';
import { times } from '#internal/support/arrays';

const CIFAR_MEANS = [0.485, 0.456, 0.406];
const CIFAR_DEVIATIONS = [0.229, 0.224, 0.225];

export class ModelFiles {
  private readonly paths: Map<string, string>;

  constructor(private readonly folder: string) {
    const found = readdirSync(folder, { recursive: true }) as string[];
    this.paths = new Map(found.map((path) => [basename(path), join(folder, path)]));
  }

  read(name: string): Buffer {
    const path = this.paths.get(name);
    if (path === undefined) throw new Error(`There is no ${name} in ${this.folder}.`);
    return readFileSync(path);
  }

  /** The 10,000 test digits, with pixels in [0, 1] or standardised. An IDX file of images has 16 bytes of header. */
  digits(isStandardised: boolean): Float64Array[] {
    const pixels = gunzipSync(this.read('mnist-t10k-images-idx3-ubyte.gz')).subarray(16);
    const [mean, deviation] = isStandardised ? [0.1307, 0.3081] : [0, 1];
    return times(pixels.length / 784, (image) =>
      Float64Array.from(
        pixels.subarray(784 * image, 784 * (image + 1)),
        (pixel) => (pixel / 255 - mean) / deviation,
      ),
    );
  }

  digitLabels(): Uint8Array {
    return gunzipSync(this.read('mnist-t10k-labels-idx1-ubyte.gz')).subarray(8);
  }

  /** Each record is a label, and then the red, green and blue planes. */
  photographs(): Float64Array[] {
    const records = this.read('cifar10-test-100.bin');
    return times(records.length / 3073, (image) =>
      Float64Array.from(
        records.subarray(3073 * image + 1, 3073 * (image + 1)),
        (pixel, index) => (pixel / 255 - CIFAR_MEANS[index >> 10]) / CIFAR_DEVIATIONS[index >> 10],
      ),
    );
  }

  /** Sepal length and width. */
  irises(): Float64Array[] {
    const [, ...lines] = this.read('iris.csv').toString().trim().split('\n');
    return lines.map((line) => Float64Array.from(line.split(',').slice(0, 2), Number));
  }
}

/** A network's scores in doubles, with no approximation. */
export function clearModel(onnx: Uint8Array): (input: Float64Array) => Float64Array {
  const network = importNetwork(readModel(onnx));
  return (input) => evaluate(network, input)[network.output];
}
