/**
 * Prints CPU kernels as C with the vector extensions of GCC and Clang. A kernel becomes
 *
 *     void name(char *heap, uint32_t block, uint32_t shared, uint32_t parameter, ...)
 *
 * where `shared` and the address parameters are offsets into the heap.
 */
import { invariant } from '../../support/errors.ts';
import type {
  Address,
  CpuTarget,
  Instruction,
  Kernel,
  Operand,
  Operation,
  Register,
  Routine,
} from '../ir.ts';
import { sizeOf } from '../ir.ts';

/** Vector extensions have no fused multiply-add, and compilers do not reliably find one in a loop over lanes. */
function prelude({ vectorBytes }: CpuTarget): string {
  return `#include <stdint.h>
typedef double f64 __attribute__((may_alias));
typedef uint32_t u32 __attribute__((may_alias));
typedef double f64_vector __attribute__((vector_size(${vectorBytes}), aligned(4), may_alias));
typedef uint32_t u32_vector __attribute__((vector_size(${vectorBytes}), aligned(4), may_alias));
typedef int64_t picks_vector __attribute__((vector_size(${vectorBytes})));
#if defined(__FMA__)
#include <immintrin.h>
#define fma_vector _mm${vectorBytes === 16 ? '' : 8 * vectorBytes}_fmadd_pd
#elif defined(__aarch64__)
#include <arm_neon.h>
#define fma_vector(a, b, c) ((f64_vector)vfmaq_f64((float64x2_t)(c), (float64x2_t)(a), (float64x2_t)(b)))
#endif
#if defined(__clang__)
#define shuffle __builtin_shufflevector
#else
#define shuffle(a, b, ...) __builtin_shuffle(a, b, (picks_vector){__VA_ARGS__})
#endif
`;
}

/** `$1` and up are the operands; `$F` is the fused multiply-add for the result's width. */
const TEMPLATES: Record<Operation, string> = {
  threadIndex: '0',
  blockIndex: 'block',
  sharedBase: 'heap + shared',
  copy: '$1',
  select: '$3 ? $1 : $2',
  advance: '$1 + (intptr_t)$2 * (int32_t)$3',
  'u32.add': '$1 + $2',
  'u32.sub': '$1 - $2',
  'u32.mul': '$1 * $2',
  'u32.mulAdd': '$1 * $2 + $3',
  'u32.div': '$1 / $2',
  'u32.min': '$1 < $2 ? $1 : $2',
  'u32.and': '$1 & $2',
  'u32.or': '$1 | $2',
  'u32.xor': '$1 ^ $2',
  'u32.shl': '$1 << $2',
  'u32.shr': '$1 >> $2',
  'u32.sar': '(int32_t)$1 >> $2',
  'u32.lt': '$1 < $2',
  'u32.eq': '$1 == $2',
  'u32.signedToF64': '(int32_t)$1',
  'f64.add': '$1 + $2',
  'f64.sub': '$1 - $2',
  'f64.mul': '$1 * $2',
  'f64.mulAdd': '$F($1, $2, $3)',
  'f64.negMulAdd': '$F(-$1, $2, $3)',
  'f64.neg': '-$1',
  'f64.roundToWord': '(u32)__builtin_llrint($1)',
};

function typeName({ type, lanes }: Operand): string {
  if (type === 'global' || type === 'shared') return 'char *';
  if (type === 'bool') return 'int';
  return lanes > 1 ? `${type}_vector` : type;
}

/** Subtracting a zero vector spreads a scalar over the lanes, and keeps the sign of a zero. */
const splat = (scalar: string, like: Operand): string => `(${scalar} - (${typeName(like)}){0})`;

function text(operand: Operand): string {
  if (operand.kind === 'register') return `v${operand.id}`;
  const scalar = operand.type === 'f64' ? `(${operand.value.toExponential()})` : `${operand.value >>> 0}u`;
  return operand.lanes > 1 ? splat(scalar, operand) : scalar;
}

function memory({ base, offset }: Address, type: string, displacement = 0): string {
  return `*(${type} *)(${text(base)} + ${offset + displacement})`;
}

function statement(instruction: Instruction, prefix: string): string | string[] {
  const block = (body: Instruction[]): string[] => body.flatMap((inner) => statement(inner, prefix));
  switch (instruction.kind) {
    case 'compute': {
      const { operation, result, operands } = instruction;
      const fma = result.lanes > 1 ? 'fma_vector' : '__builtin_fma';
      const value = TEMPLATES[operation].replace(/\$(\w)/g, (_, key) =>
        key === 'F' ? fma : text(operands[key - 1]),
      );
      return `${text(result)} = ${value};`;
    }
    case 'load':
      return instruction.results.map(
        (result, index) =>
          `${text(result)} = ${memory(instruction.from, typeName(result), index * sizeOf(result))};`,
      );
    case 'store':
      return instruction.values.map(
        (value, index) =>
          `${memory(instruction.to, typeName(value), index * sizeOf(value))} = ${text(value)};`,
      );
    case 'broadcast': {
      const { from, result } = instruction;
      return `${text(result)} = ${splat(memory(from, result.type), result)};`;
    }
    case 'shuffle': {
      const { result, operands, picks } = instruction;
      return `${text(result)} = shuffle(${[...operands.map(text), ...picks].join(', ')});`;
    }
    case 'prefetch':
      return `__builtin_prefetch(${text(instruction.at.base)} + ${instruction.at.offset}, 0, 2);`;
    case 'when':
      return [`if (${text(instruction.condition)}) {`, ...block(instruction.body), '}'];
    case 'loop': {
      const { from, to, step, body } = instruction;
      const counter = text(instruction.counter);
      return [
        `for (${counter} = ${text(from)}; ${counter} < ${text(to)}; ${counter} += ${step}) {`,
        ...block(body),
        '}',
      ];
    }
    case 'call':
      return `${prefix}${instruction.routine.name}(${instruction.operands.map(text).join(', ')});`;
    case 'barrier':
      return [];
    default:
      invariant(false, `C has no ${instruction.kind} instruction`);
  }
}

const declaration = (register: Register): string => `${typeName(register)} ${text(register)}`;

function routineBody({ parameters, registers, body }: Routine, prefix: string): string[] {
  return [
    ...registers.slice(parameters.length).map((register) => `${declaration(register)};`),
    ...body.flatMap((instruction) => statement(instruction, prefix)),
  ];
}

function kernelSource({ entry, routines }: Kernel): string[] {
  const prefix = `${entry.name}_`;
  const helpers = routines.flatMap((routine) => [
    `static __attribute__((noinline)) void ${prefix}${routine.name}(${routine.parameters.map(declaration).join(', ')}) {`,
    ...routineBody(routine, prefix),
    '}',
  ]);
  const parameters = [
    'char *heap',
    'u32 block',
    'u32 shared',
    ...entry.parameters.map(({ id }) => `u32 p${id}`),
  ];
  return [
    ...helpers,
    `void ${entry.name}(${parameters.join(', ')}) {`,
    ...entry.parameters.map(
      (register) => `${declaration(register)} = ${register.type === 'u32' ? '' : 'heap + '}p${register.id};`,
    ),
    ...routineBody(entry, prefix),
    '}',
  ];
}

export function emitC(kernels: readonly Kernel[], target: CpuTarget): string {
  return `${prelude(target)}${kernels.flatMap(kernelSource).join('\n')}\n`;
}
