/**
 * Prints an integer kernel as WGSL. Each memory space is one array, and an address counts words from its start.
 * Binding 0 is the device's heap. Binding 1 holds the first block of the dispatch, the block past its last, and then
 * the kernel's parameters.
 */
import { chunks } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import type { Address, Instruction, Kernel, Operand, Operation, Register, Space } from '../ir.ts';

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

const ELEMENT_TYPES: Record<number, string> = { 1: 'u32', 2: 'vec2u', 4: 'vec4u' };

function accessesIn(body: Instruction[]): Extract<Instruction, { kind: 'load' | 'store' }>[] {
  return body.flatMap((instruction) => {
    if ('body' in instruction) return accessesIn(instruction.body);
    return instruction.kind === 'load' || instruction.kind === 'store' ? [instruction] : [];
  });
}

/**
 * The words in an element of a space's array. Compilers check each index, which keeps them from joining neighbouring
 * accesses, so elements are vectors if most loads are that wide. Every store must be: storing to part of a vector may
 * write all of it.
 */
function elementWords(body: Instruction[], space: Space): number {
  const widths = { load: [] as number[], store: [] as number[] };
  for (const access of accessesIn(body)) {
    const [at, words] = access.kind === 'load' ? [access.from, access.results] : [access.to, access.values];
    if (at.base.type === space) widths[access.kind].push(words.length);
  }
  const suits = (words: number): boolean =>
    widths.store.every((width) => width % words === 0) &&
    2 * widths.load.filter((width) => width >= words).length > widths.load.length;
  return [4, 2].find(suits) ?? 1;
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

  readonly elementWords: Record<Space, number>;

  constructor(body: Instruction[], hasVectorArrays: boolean) {
    this.findVariables(body);
    const wordsIn = (space: Space): number => (hasVectorArrays ? elementWords(body, space) : 1);
    this.elementWords = { global: wordsIn('global'), shared: wordsIn('shared'), local: 1 };
  }

  /** The element that holds a word of an access, and that word's index in the space. */
  private locate({ base, offset }: Address, word: number): { element: string; index: string } {
    const words = this.elementWords[base.type as Space];
    const [constant, shift] = [offset / 4 + word, Math.log2(words)];
    const index = `${text(base)} + ${constant >>> 0}u`;
    // Accesses through one pointer share its shift, if their displacements are whole elements.
    const shifted =
      constant % words === 0
        ? `(${text(base)} >> ${shift}u) + ${(constant / words) >>> 0}u`
        : `(${index}) >> ${shift}u`;
    return { element: `${base.type}_words[${words === 1 ? index : shifted}]`, index };
  }

  private load(from: Address, results: Register[]): string[] {
    const words = this.elementWords[from.base.type as Space];
    return chunks(results, words).flatMap((group, number) => {
      const { element, index } = this.locate(from, number * words);
      if (words === 1) return this.define(group[0], element);
      const component = (word: number): string => `[(${index} + ${word}u) & ${words - 1}u]`;
      if (group.length < words)
        return group.map((result, word) => this.define(result, element + component(word)));
      const vector = `loaded${group[0].id}`;
      return [
        `let ${vector} = ${element};`,
        ...group.map((result, word) => this.define(result, `${vector}[${word}]`)),
      ];
    });
  }

  private store(to: Address, values: Operand[]): string[] {
    const words = this.elementWords[to.base.type as Space];
    return chunks(values.map(text), words).map((group, number) => {
      const value = words === 1 ? group[0] : `${ELEMENT_TYPES[words]}(${group.join(', ')})`;
      return `${this.locate(to, number * words).element} = ${value};`;
    });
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
        return this.load(instruction.from, instruction.results);
      case 'store':
        return this.store(instruction.to, instruction.values);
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
        return `${instruction.ordersGlobal ? 'storageBarrier(); ' : ''}workgroupBarrier();`;
      // WGSL has no warps, so the whole block must reach this one too.
      case 'warpBarrier':
        return 'workgroupBarrier();';
      case 'prefetch':
        return [];
      default:
        invariant(false, `WGSL has no ${instruction.kind} instruction`);
    }
  }
}

/** The kernel must have been through `lowerToWords`. */
export function emitWgsl({ entry, threads, sharedBytes, localBytes, hasVectorArrays }: Kernel): string {
  const parameter = (index: number): string => `parameters[${index >> 2}][${index & 3}]`;
  const printer = new Printer(entry.body, hasVectorArrays);
  const { global, shared } = printer.elementWords;
  return [
    `@group(0) @binding(0) var<storage, read_write> global_words: array<${ELEMENT_TYPES[global]}>;`,
    `@group(0) @binding(1) var<uniform> parameters: array<vec4u, ${PARAMETER_BYTES / 16}>;`,
    `var<workgroup> shared_words: array<${ELEMENT_TYPES[shared]}, ${Math.max(1, sharedBytes / 4 / shared)}>;`,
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
    ...printer.block(entry.body),
    '}',
    '',
  ].join('\n');
}
