/** Encrypts polynomials on a torus of any number of words. */
import { fillNoise } from '../../random/secret.ts';
import { DEGREE } from './parameters.ts';
import { SecretMultiplier } from './secret-product.ts';

/** Coefficient i is `values[i] * factor * 2^shift`. With the shift's whole words left out, it must be below 2^50. */
export interface Message {
  readonly values: ArrayLike<number>;
  readonly factor: number;
  readonly shift: number;
}

/** The polynomial 1. */
export function unitPolynomial(): Uint8Array {
  return new Uint8Array(DEGREE).fill(1, 0, 1);
}

/** Coefficients are runs of `words` words, lowest first. Each word is multiplied alone, which keeps the product exact. */
export class RingEncryptor {
  private readonly multiplier: SecretMultiplier;
  /** One word of every coefficient of the mask, and whether reading it as signed borrowed from the next word. */
  private readonly slices: Float64Array;
  private readonly borrows: Uint8Array;
  /** What the next word of each coefficient of the body starts from. For the lowest, that is the noise. */
  private readonly carries = new Int32Array(DEGREE);

  /** `secret` is one or more polynomials, and a mask has as many. */
  constructor(
    secret: Uint8Array,
    private readonly words: number,
    private readonly noiseLog: number,
  ) {
    this.multiplier = new SecretMultiplier(secret);
    this.slices = new Float64Array(secret.length);
    this.borrows = new Uint8Array(secret.length);
  }

  /** Writes mask * secret + noise + message to `body`. */
  encrypt(mask: Uint32Array, { values, factor, shift }: Message, body: Uint32Array): void {
    const { slices, borrows, carries, words } = this;
    fillNoise(carries, this.noiseLog);
    borrows.fill(0);
    for (let word = 0; word < words; word++) {
      for (let index = 0; index < slices.length; index++) {
        const unsigned = mask[words * index + word] + borrows[index];
        slices[index] = unsigned | 0;
        borrows[index] = Number(unsigned >= 2 ** 31);
      }
      this.multiplier.multiply(slices);
      const scale = word === shift >> 5 ? factor * 2 ** (shift & 31) : 0;
      for (let index = 0; index < DEGREE; index++) {
        const sum = slices[index] + carries[index] + scale * values[index];
        body[words * index + word] = sum;
        carries[index] = Math.floor(sum / 2 ** 32);
      }
    }
  }

  wipe(): void {
    this.multiplier.wipe();
    this.slices.fill(0);
    this.carries.fill(0);
  }
}
