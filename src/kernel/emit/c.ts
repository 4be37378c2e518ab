/**
 * Prints CPU kernels as C with the vector extensions of GCC and Clang. A kernel becomes
 *
 *     void name(char *heap, uint32_t block, uint64_t shared, parameter, ...)
 *
 * where `shared` and the address parameters are 64-bit offsets into the heap, and the others 32-bit words.
 */
import { invariant } from '../../support/errors.ts';
import type {
  Address,
  CpuTarget,
  CudaOperation,
  Instruction,
  Kernel,
  Operand,
  Operation,
  Register,
  Routine,
} from '../ir.ts';
import { sizeOf } from '../ir.ts';
import { expandCarryChains } from '../lowering/chains.ts';
import { prelude } from './c-prelude.ts';

/** `$1` and up are the operands; `$W` is `vector` or `scalar`, for the prelude's functions. */
const TEMPLATES: Record<Exclude<Operation, CudaOperation>, string> = {
  threadIndex: '0',
  blockIndex: 'block',
  sharedBase: 'heap + shared',
  localBase: 'heap + shared',
  copy: '$1',
  select: '$3 ? $1 : $2',
  advance: '$1 + (intptr_t)$2 * (int32_t)$3',
  'u32.add': '$1 + $2',
  'u32.sub': '$1 - $2',
  'u32.mul': '$1 * $2',
  'u32.mulHigh': 'mul_high_$W($1, $2)',
  'u32.mulAdd': '$1 * $2 + $3',
  'u32.div': '$1 / $2',
  'u32.min': 'min_$W($1, $2)',
  'u32.and': '$1 & $2',
  'u32.or': '$1 | $2',
  'u32.xor': '$1 ^ $2',
  'u32.shl': '$1 << $2',
  'u32.shr': '$1 >> $2',
  'u32.sar': '(int32_t)$1 >> $2',
  'u32.lt': '$1 < $2',
  'u32.eq': '$1 == $2',
  'u32.signedToF64': '(int32_t)$1',
  'u64.add': '$1 + $2',
  'u64.sub': '$1 - $2',
  'u64.mul': '$1 * $2',
  'u64.mulNarrow': 'mul_narrow_$W($1, $2)',
  'u64.mulHigh': '(unsigned __int128)$1 * $2 >> 64',
  'u64.and': '$1 & $2',
  'u64.shl': '$1 << $2',
  'u64.shr': '$1 >> $2',
  'u64.sar': '(int64_t)$1 >> $2',
  'u64.lt': '$1 < $2',
  'u64.join': '$1 | (u64)$2 << 32',
  'u64.low': '$1',
  'vector.permute': 'permute_u32($1, $2)',
  'vector.mulFirst': 'mul_first($1, $2)',
  'vector.mulSecond': 'mul_second($1, $2)',
  'vector.lows': 'lows($1, $2)',
  'vector.highs': 'highs($1, $2)',
  'f64.add': '$1 + $2',
  'f64.sub': '$1 - $2',
  'f64.mul': '$1 * $2',
  'f64.mulAdd': 'fma_$W($1, $2, $3)',
  'f64.negMulAdd': 'fma_$W(-$1, $2, $3)',
  'f64.neg': '-$1',
  'f64.roundToWord': '(u32)__builtin_llrint($1)',
};

/** These choose on random data, so a branch would be mispredicted half the time. */
const BRANCHLESS_SELECT = '$2 ^ (($1 ^ $2) & -(u64)$3)';

function typeName({ type, lanes }: Operand): string {
  if (type === 'global' || type === 'shared') return 'char *';
  if (type === 'bool') return 'int';
  return lanes > 1 ? `${type}_vector` : type;
}

/** Subtracting a zero vector spreads a scalar over the lanes, and keeps the sign of a zero. */
const splat = (scalar: string, like: Operand): string => `(${scalar} - (${typeName(like)}){0})`;

function text(operand: Operand): string {
  if (operand.kind === 'register') return `v${operand.id}`;
  const { type, value } = operand;
  const integer = type === 'u64' ? `(u64)${value}` : `${value >>> 0}u`;
  const scalar = type === 'f64' ? `(${value.toExponential()})` : integer;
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
      const width = result.lanes > 1 ? 'vector' : 'scalar';
      const template =
        operation === 'select' && result.type === 'u64'
          ? BRANCHLESS_SELECT
          : TEMPLATES[operation as keyof typeof TEMPLATES];
      const value = template.replace(/\$(\w)/g, (_, key) => (key === 'W' ? width : text(operands[key - 1])));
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
    case 'loadNarrow':
      return `${text(instruction.result)} = __builtin_convertvector(${memory(instruction.from, 'u32_half')}, u64_vector);`;
    case 'storeNarrow':
      return `${memory(instruction.to, 'u32_half')} = __builtin_convertvector(${text(instruction.value)}, u32_half);`;
    case 'shuffle': {
      const { result, operands, picks } = instruction;
      return `${text(result)} = shuffle_${result.type}(${[...operands.map(text), ...picks].join(', ')});`;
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
    'u64 shared',
    ...entry.parameters.map(({ id, type }) => `${type === 'u32' ? 'u32' : 'u64'} p${id}`),
  ];
  return [
    ...helpers,
    `EXPORT void ${entry.name}(${parameters.join(', ')}) {`,
    ...entry.parameters.map(
      (register) => `${declaration(register)} = ${register.type === 'u32' ? '' : 'heap + '}p${register.id};`,
    ),
    ...routineBody(entry, prefix),
    '}',
  ];
}

export function emitC(kernels: readonly Kernel[], target: CpuTarget): string {
  return `${prelude(target)}${kernels.map(expandCarryChains).flatMap(kernelSource).join('\n')}\n`;
}
