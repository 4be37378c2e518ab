/**
 * Prints an integer kernel as WGSL. Each memory space is one array of words, and an address is an index into it.
 * Binding 0 is the device's heap. Binding 1 holds the first block of the dispatch, the block past its last, and then
 * the kernel's parameters.
 */
import { invariant } from '../../support/errors.ts';
import type { Address, Instruction, Kernel, Operand, Operation, Register } from '../ir.ts';

/** The grid is folded into rows of this many blocks, since no side of it may pass 65,535. */
export const GRID_WIDTH = 32768;

/** Room for the range of blocks and 510 parameters. */
export const PARAMETER_BYTES = 2048;

const TEMPLATES: Partial<Record<Operation, string>> = {
  threadIndex: 'thread',
  blockIndex: 'block',
  sharedBase: '0u',
  localBase: '0u',
  copy: '$1',
  select: 'select($2, $1, $3)',
  'u32.add': '$1 + $2',
  'u32.sub': '$1 - $2',
  'u32.mul': '$1 * $2',
  'u32.mulHigh': 'mul_high($1, $2)',
  'u32.mulAdd': '$1 * $2 + $3',
  'u32.div': '$1 / $2',
  'u32.min': 'min($1, $2)',
  'u32.and': '$1 & $2',
  'u32.or': '$1 | $2',
  'u32.xor': '$1 ^ $2',
  'u32.shl': '$1 << $2',
  'u32.shr': '$1 >> $2',
  'u32.sar': 'u32(i32($1) >> $2)',
  'u32.lt': '$1 < $2',
  'u32.eq': '$1 == $2',
};

/** WGSL has no high product, so it is built from 16-bit halves. None of these sums can overflow. */
const MUL_HIGH = `fn mul_high(a: u32, b: u32) -> u32 {
  let first = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u);
}`;

const text = (operand: Operand): string =>
  operand.kind === 'register' ? `v${operand.id}` : `${operand.value >>> 0}u`;

function cell({ base, offset }: Address, word: number): string {
  return `${base.type}_words[${text(base)} + ${(offset / 4 + word) >>> 0}u]`;
}

function expression({ operation, operands }: Extract<Instruction, { kind: 'compute' }>): string {
  const texts = operands.map(text);
  if (operation === 'advance') {
    if (operands[2].kind === 'register') return `${texts[0]} + ${texts[1]} * (${texts[2]} >> 2u)`;
    const stride = operands[2].value;
    if (stride % 4 === 0) return `${texts[0]} + ${texts[1]} * ${(stride / 4) >>> 0}u`;
    return `${texts[0]} + ((${texts[1]} * ${texts[2]}) >> 2u)`;
  }
  const template = TEMPLATES[operation];
  invariant(template !== undefined, `WGSL has no ${operation}`);
  // Arithmetic on literals alone is done by the compiler, which takes an overflow for an error.
  if (operands[0]?.kind === 'constant' && operation.startsWith('u32.')) texts[0] = `(${texts[0]} | zero)`;
  return template.replace(/\$(\d)/g, (_, place) => texts[place - 1]);
}

class Printer {
  private readonly declared = new Set<Register>();
  private readonly assigned = new Set<Register>();
  private readonly reassigned = new Set<Register>();

  constructor(body: Instruction[]) {
    this.findVariables(body);
  }

  private findVariables(body: Instruction[]): void {
    for (const instruction of body) {
      if ('body' in instruction) this.findVariables(instruction.body);
      if (instruction.kind !== 'compute') continue;
      (this.assigned.has(instruction.result) ? this.reassigned : this.assigned).add(instruction.result);
    }
  }

  private define(register: Register, value: string): string {
    if (this.declared.has(register)) return `${text(register)} = ${value};`;
    this.declared.add(register);
    return `${this.reassigned.has(register) ? 'var' : 'let'} ${text(register)} = ${value};`;
  }

  block(body: Instruction[]): string[] {
    return body.flatMap((instruction) => this.statement(instruction));
  }

  private statement(instruction: Instruction): string | string[] {
    switch (instruction.kind) {
      case 'compute':
        return this.define(instruction.result, expression(instruction));
      case 'load':
        return instruction.results.map((result, word) => this.define(result, cell(instruction.from, word)));
      case 'store':
        return instruction.values.map((value, word) => `${cell(instruction.to, word)} = ${text(value)};`);
      case 'when':
        return [`if (${text(instruction.condition)}) {`, ...this.block(instruction.body), '}'];
      case 'loop': {
        const { from, to, step, body } = instruction;
        const counter = text(instruction.counter);
        return [
          `for (var ${counter} = ${text(from)}; ${counter} < ${text(to)}; ${counter} += ${step}u) {`,
          ...this.block(body),
          '}',
        ];
      }
      case 'barrier':
        return 'workgroupBarrier();';
      case 'prefetch':
        return [];
      default:
        invariant(false, `WGSL has no ${instruction.kind} instruction`);
    }
  }
}

/** The kernel must have been through `lowerToWords`. */
export function emitWgsl({ entry, threads, sharedBytes, localBytes }: Kernel): string {
  const parameter = (index: number): string => `parameters[${index >> 2}][${index & 3}]`;
  return [
    '@group(0) @binding(0) var<storage, read_write> global_words: array<u32>;',
    `@group(0) @binding(1) var<uniform> parameters: array<vec4u, ${PARAMETER_BYTES / 16}>;`,
    `var<workgroup> shared_words: array<u32, ${Math.max(1, sharedBytes / 4)}>;`,
    MUL_HIGH,
    `@compute @workgroup_size(${threads})`,
    'fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {',
    `let block = ${parameter(0)} + group.y * ${GRID_WIDTH}u + group.x;`,
    `if (block >= ${parameter(1)}) { return; }`,
    'let zero = 0u;',
    `var local_words: array<u32, ${Math.max(1, localBytes / 4)}>;`,
    ...entry.parameters.map(
      (register, index) =>
        `let ${text(register)} = ${parameter(2 + index)}${register.type === 'u32' ? '' : ' >> 2u'};`,
    ),
    ...new Printer(entry.body).block(entry.body),
    '}',
    '',
  ].join('\n');
}
