/** From the totals that a server returns to a model's scores. The scores tell the totals, so a client learns no more by doing it. */

export const LINKS = ['none', 'logistic', 'exp', 'probit', 'softmax', 'softmaxZero'] as const;
export type Link = (typeof LINKS)[number];

/** Winitzki's approximation, as onnxruntime has it. */
function probit(probability: number): number {
  const [x, a] = [2 * probability - 1, 0.147];
  const log = Math.log((1 - x) * (1 + x));
  const middle = 2 / (Math.PI * a) + log / 2;
  return Math.SQRT2 * Math.sign(x) * Math.sqrt(Math.sqrt(middle * middle - log / a) - middle);
}

const FUNCTIONS = {
  none: (value: number): number => value,
  logistic: (value: number): number => 1 / (1 + Math.exp(-value)),
  exp: Math.exp,
  probit,
};

/** For `softmaxZero`, a value that takes no part must be -Infinity. */
export function applyLink(link: Link, values: Float64Array): Float64Array {
  if (link !== 'softmax' && link !== 'softmaxZero') return values.map(FUNCTIONS[link]);
  const most = values.reduce((a, b) => Math.max(a, b));
  const powers = values.map((value) => (value === -Infinity ? 0 : Math.exp(value - most)));
  const total = powers.reduce((a, b) => a + b) || 1;
  return powers.map((power) => power / total);
}
