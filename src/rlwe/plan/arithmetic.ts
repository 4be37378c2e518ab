/** The arithmetic on ciphertexts that BFV and CKKS have in common. */
import { times } from '../../support/arrays.ts';
import type { Encrypted } from '../core/encryption.ts';
import type { Polynomial, ProgramBuilder, Term } from '../program/builder.ts';

/** All must have one form and one level. Those without a third polynomial count it as zero. */
export function combineCiphertexts<Inputs>(
  program: ProgramBuilder<Inputs>,
  operands: readonly Encrypted[],
  weights: readonly bigint[],
): Encrypted {
  const size = operands.some((operand) => operand.length > 2) ? 3 : 2;
  return program.combine(
    times(size, (half) =>
      operands.flatMap((operand, index): Term[] => (operand[half] ? [[operand[half], weights[index]]] : [])),
    ),
  );
}

/** Pairs times plaintexts, all as evaluations, and summed. */
export function sumOfPlainProducts<Inputs>(
  program: ProgramBuilder<Inputs>,
  pairs: readonly Encrypted[],
  plaintexts: readonly Polynomial[],
): Encrypted {
  const products = program
    .inForm(plaintexts, 'evaluations')
    .map((plaintext, index) => [plaintext, ...pairs[index]]);
  return program.sums([{ primes: pairs[0][0].primes, form: 'evaluations', outputs: [{}, {}], products }]);
}

export function addPlaintext<Inputs>(
  program: ProgramBuilder<Inputs>,
  [body, ...rest]: Encrypted,
  plaintext: Polynomial,
): Encrypted {
  const [addend] = program.inForm([plaintext], body.form);
  return [program.sumOf([body, 1n], [addend, 1n]), ...rest];
}
