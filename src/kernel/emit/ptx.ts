/** Prints a kernel as PTX, which the NVIDIA driver compiles for the card that is present. */
import { invariant } from '../../support/errors.ts';
import type {
  Address,
  ArrivalInstruction,
  GpuTarget,
  Instruction,
  Kernel,
  Link,
  Operand,
  Operation,
  Type,
  VectorOperation,
} from '../ir.ts';
import { PointerUses } from '../read-only.ts';

const TYPES: Record<Type, string> = {
  bool: 'pred',
  u32: 'u32',
  u64: 'u64',
  f64: 'f64',
  global: 'u64',
  shared: 'u32',
  local: 'u32',
  remote: 'u32',
};

/** `$0` is the result, `$1` and up are the operands, and `$T` is the result's type. */
const TEMPLATES: Record<Exclude<Operation, VectorOperation>, string> = {
  threadIndex: 'mov.u32 $0, %tid.x;',
  blockIndex: 'mov.u32 $0, %ctaid.x;',
  sharedBase: 'mov.u32 $0, arena;',
  localBase: 'mov.u32 $0, depot;',
  copy: 'mov.$T $0, $1;',
  select: 'selp.$T $0, $1, $2, $3;',
  advance: 'mad.lo.u32 $0, $2, $3, $1;',
  remote: 'mapa.shared::cluster.u32 $0, $1, $2;',
  'u32.add': 'add.u32 $0, $1, $2;',
  'u32.sub': 'sub.u32 $0, $1, $2;',
  'u32.mul': 'mul.lo.u32 $0, $1, $2;',
  'u32.mulHigh': 'mul.hi.u32 $0, $1, $2;',
  'u32.mulHighSigned': 'mul.hi.s32 $0, $1, $2;',
  'u32.mulAdd': 'mad.lo.u32 $0, $1, $2, $3;',
  'u32.div': 'div.u32 $0, $1, $2;',
  'u32.min': 'min.u32 $0, $1, $2;',
  'u32.and': 'and.b32 $0, $1, $2;',
  'u32.or': 'or.b32 $0, $1, $2;',
  'u32.xor': 'xor.b32 $0, $1, $2;',
  'u32.shl': 'shl.b32 $0, $1, $2;',
  'u32.shr': 'shr.u32 $0, $1, $2;',
  'u32.sar': 'shr.s32 $0, $1, $2;',
  'u32.lt': 'setp.lt.u32 $0, $1, $2;',
  'u32.eq': 'setp.eq.u32 $0, $1, $2;',
  'u32.signedToF64': 'cvt.rn.f64.s32 $0, $1;',
  'u64.add': 'add.u64 $0, $1, $2;',
  'u64.sub': 'sub.u64 $0, $1, $2;',
  'u64.mul': 'mul.lo.u64 $0, $1, $2;',
  'u64.mulNarrow': '{ .reg .u32 a, b; cvt.u32.u64 a, $1; cvt.u32.u64 b, $2; mul.wide.u32 $0, a, b; }',
  'u64.mulSigned': 'mul.wide.s32 $0, $1, $2;',
  'u64.mulHigh': 'mul.hi.u64 $0, $1, $2;',
  'u64.and': 'and.b64 $0, $1, $2;',
  'u64.shl': 'shl.b64 $0, $1, $2;',
  'u64.shr': 'shr.u64 $0, $1, $2;',
  'u64.sar': 'shr.s64 $0, $1, $2;',
  'u64.lt': 'setp.lt.u64 $0, $1, $2;',
  'u64.join': 'mov.b64 $0, {$1, $2};',
  'u64.low': 'cvt.u32.u64 $0, $1;',
  'f64.add': 'add.rn.f64 $0, $1, $2;',
  'f64.sub': 'sub.rn.f64 $0, $1, $2;',
  'f64.mul': 'mul.rn.f64 $0, $1, $2;',
  'f64.mulAdd': 'fma.rn.f64 $0, $1, $2, $3;',
  'f64.negMulAdd': '{ .reg .f64 t; neg.f64 t, $1; fma.rn.f64 $0, t, $2, $3; }',
  'f64.neg': 'neg.f64 $0, $1;',
  'f64.flipSign':
    '{ .reg .b32 l, h; mov.b64 {l, h}, $1; lop3.b32 h, h, $2, 0x80000000, 0x78; mov.b64 $0, {l, h}; }',
  'f64.roundToWord': '{ .reg .s64 t; cvt.rni.s64.f64 t, $1; cvt.u32.u64 $0, t; }',
};

/** The operations whose second operand is worth taking from the constant pool. */
const PRODUCTS: ReadonlySet<Operation> = new Set(['f64.mul', 'f64.mulAdd', 'f64.negMulAdd']);

type InstructionOf<Kind> = Extract<Instruction, { kind: Kind }>;

function doubleLiteral(value: number): string {
  const bits = new BigUint64Array(Float64Array.of(value).buffer)[0];
  return `0d${bits.toString(16).padStart(16, '0')}`;
}

function text(operand: Operand): string {
  if (operand.kind === 'register') return `%${operand.type}_${operand.id}`;
  return operand.type === 'f64' ? doubleLiteral(operand.value) : String(operand.value);
}

const list = (operands: Operand[]): string => `{${operands.map(text).join(', ')}}`;
const listType = (operands: Operand[]): string =>
  `${operands.length > 1 ? `v${operands.length}.` : ''}${TYPES[operands[0].type]}`;
const address = ({ base, offset }: Address): string => `[${text(base)}+${offset}]`;

function linkText({ kind, operands, result }: Link, takesCarry: boolean, givesCarry: boolean): string {
  const [verb, half] = { add: ['add', ''], sub: ['sub', ''], low: ['mad', '.lo'], high: ['mad', '.hi'] }[
    kind
  ];
  const opcode = `${verb}${takesCarry ? 'c' : ''}${half}${givesCarry ? '.cc' : ''}.u32`;
  return `${opcode} ${[result, ...operands].map(text).join(', ')};`;
}

function arrivalText(instruction: ArrivalInstruction): string {
  if (instruction.kind === 'fenceCopies') return 'fence.proxy.async.shared::cta;';
  if (instruction.kind === 'clusterBarrier') return 'barrier.cluster.arrive; barrier.cluster.wait;';
  const arrival = address(instruction.arrival);
  const counted = 'mbarrier::complete_tx::bytes';
  switch (instruction.kind) {
    case 'initArrival':
      return `mbarrier.init.shared.b64 ${arrival}, ${text(instruction.count)};`;
    case 'arrive':
      return `mbarrier.arrive.shared.b64 _, ${arrival};`;
    case 'expectBytes':
      return `@${text(instruction.leader)} mbarrier.arrive.expect_tx.shared.b64 _, ${arrival}, ${instruction.bytes};`;
    case 'awaitPhase': {
      const attempt = `mbarrier.try_wait.parity.shared.b64 done, ${arrival}, ${text(instruction.parity)};`;
      return `{ .reg .pred done; retry: ${attempt} @!done bra retry; }`;
    }
    case 'copyBulk': {
      const { leader, to, from, bytes } = instruction;
      return `@${text(leader)} cp.async.bulk.shared::cluster.global.${counted} ${address(to)}, ${address(from)}, ${bytes}, ${arrival};`;
    }
    case 'send': {
      const { to, values } = instruction;
      return `st.async.weak.shared::cluster.${counted}.${listType(values)} ${address(to)}, ${list(values)}, ${arrival};`;
    }
  }
}

class Printer {
  /** Magnitudes of constant factors. A 64-bit immediate costs two more instructions; these cost at most one. */
  readonly pool: number[] = [0];
  private labels = 0;
  private isInPlace = false;
  /** Others are printed for older cards, which older drivers can compile too. */
  needsHopper = false;

  constructor(
    private readonly target: GpuTarget,
    private readonly uses: PointerUses,
  ) {}

  /** A kernel that may run in place is printed twice, with different loads, and a launch runs one of the copies. */
  kernel(body: Instruction[]): string[] {
    const apart = [...this.block(body), 'ret;'];
    if (this.uses.aliases.length === 0) return apart;
    const inPlace = this.label();
    const tests = this.uses.aliases.flatMap(([aliased, written]) => [
      `setp.eq.u64 %again, ${text(aliased)}, ${text(written)};`,
      `@%again bra.uni ${inPlace};`,
    ]);
    this.isInPlace = true;
    return [...tests, ...apart, `${inPlace}:`, ...this.block(body), 'ret;'];
  }

  private block(body: Instruction[]): string[] {
    return body.flatMap((instruction) => this.instruction(instruction));
  }

  private instruction(instruction: Instruction): string | string[] {
    switch (instruction.kind) {
      case 'compute':
        return this.compute(instruction);
      case 'load': {
        const { from, results } = instruction;
        const space = this.uses.isReadOnly(from.base, this.isInPlace) ? 'global.nc' : from.base.type;
        return `ld.${space}.${listType(results)} ${list(results)}, ${address(from)};`;
      }
      case 'store': {
        const { to, values } = instruction;
        return `st.${to.base.type}.${listType(values)} ${address(to)}, ${list(values)};`;
      }
      case 'carryChain':
        return instruction.links.map((link, index, { length }) =>
          linkText(link, index > 0, index < length - 1),
        );
      case 'prefetch':
        return `prefetch.global.L2 ${address(instruction.at)};`;
      case 'when': {
        const end = this.label();
        return [`@!${text(instruction.condition)} bra ${end};`, ...this.block(instruction.body), `${end}:`];
      }
      case 'loop':
        return this.loop(instruction);
      case 'barrier':
        return `bar.sync ${text(instruction.id)}, ${instruction.threads};`;
      case 'warpBarrier':
        return 'bar.warp.sync -1;';
      case 'atomicAdd':
        return `red.global.add.u32 ${address(instruction.to)}, ${text(instruction.value)};`;
      case 'copyAsync':
        return `cp.async.cg.shared.global ${address(instruction.to)}, ${address(instruction.from)}, 16;`;
      case 'commitCopies':
        return 'cp.async.commit_group;';
      case 'awaitCopies':
        return `cp.async.wait_group ${instruction.pending};`;
      case 'byteMatrixProduct':
        return this.byteMatrixProduct(instruction);
      case 'initArrival':
      case 'arrive':
      case 'expectBytes':
      case 'awaitPhase':
      case 'copyBulk':
      case 'send':
      case 'fenceCopies':
      case 'clusterBarrier':
        invariant(this.target.architecture >= 90, `${instruction.kind} needs architecture 90`);
        this.needsHopper = true;
        return arrivalText(instruction);
      default:
        invariant(false, `PTX has no ${instruction.kind} instruction`);
    }
  }

  private label(): string {
    return `L${this.labels++}`;
  }

  private compute({ operation, result, operands }: InstructionOf<'compute'>): string {
    const texts = [result, ...operands].map(text);
    if (operation === 'advance' && result.type === 'global') {
      const [, index, stride] = operands;
      // Only a constant displacement can be negative, and it needs its sign extended.
      if (index.kind === 'constant' && stride.kind === 'constant') {
        return `add.s64 ${texts[0]}, ${texts[1]}, ${index.value * stride.value};`;
      }
      return `mad.wide.u32 ${texts[0]}, ${texts[2]}, ${texts[3]}, ${texts[1]};`;
    }
    const fill = (): string =>
      TEMPLATES[operation as keyof typeof TEMPLATES].replace(/\$(\w)/g, (_, key) =>
        key === 'T' ? TYPES[result.type] : texts[key],
      );
    const factor = operands[1];
    if (!PRODUCTS.has(operation) || factor.kind !== 'constant') return fill();

    const magnitude = Math.abs(factor.value);
    if (!this.pool.includes(magnitude)) this.pool.push(magnitude);
    texts[2] = 'c';
    const load = `ld.const.f64 c, [pool+${8 * this.pool.indexOf(magnitude)}];`;
    return `{ .reg .f64 c; ${load} ${factor.value < 0 ? 'neg.f64 c, c;' : ''} ${fill()} }`;
  }

  private loop({ counter, from, to, step, body }: InstructionOf<'loop'>): string[] {
    const top = this.label();
    const end = this.label();
    const test = `setp.lt.u32 %again, ${text(counter)}, ${text(to)};`;
    // Say when all threads loop alike: in a long kernel ptxas fails to infer it, and stops using uniform registers.
    const branch = from.kind === 'constant' && to.kind === 'constant' ? 'bra.uni' : 'bra';
    return [
      `mov.u32 ${text(counter)}, ${text(from)};`,
      test,
      `@!%again ${branch} ${end};`,
      `${top}:`,
      // Unrolling is the kernel's decision: hot loops have to fit the instruction cache.
      '.pragma "nounroll";',
      ...this.block(body),
      `add.u32 ${text(counter)}, ${text(counter)}, ${step};`,
      test,
      `@%again ${branch} ${top};`,
      `${end}:`,
    ];
  }

  private byteMatrixProduct({ sums, left, right }: InstructionOf<'byteMatrixProduct'>): string[] {
    const product = (shape: string, c: Operand[], a: Operand[], b: Operand[]): string =>
      `mma.sync.aligned.${shape}.row.col.s32.s8.u8.s32 ${list(c)}, ${list(a)}, ${list(b)}, ${list(c)};`;
    if (this.target.architecture >= 80) return [product('m16n8k32', sums, left, right)];
    // Turing's tile is half as high and half as deep.
    return left.map((word, index) => {
      const half = index & 1;
      return product('m8n8k16', sums.slice(2 * half, 2 * half + 2), [word], [right[index >> 1]]);
    });
  }
}

export function emitPtx(kernel: Kernel, target: GpuTarget): string {
  const { name, parameters, registers, body } = kernel.entry;
  const printer = new Printer(target, new PointerUses(kernel));
  const lines = printer.kernel(body);
  const declarations = parameters.map(({ type, id }) => `.param .${TYPES[type]} param${id}`);
  return [
    `.version ${printer.needsHopper ? '8.1' : '7.0'}`,
    `.target sm_${printer.needsHopper ? 90 : target.architecture >= 80 ? 80 : 75}`,
    '.address_size 64',
    `.const .align 8 .f64 pool[] = {${printer.pool.map(doubleLiteral).join(', ')}};`,
    '.extern .shared .align 128 .b8 arena[];',
    `.visible .entry ${name}(${declarations.join(', ')})`,
    `.reqntid ${kernel.threads}`,
    `.minnctapersm ${kernel.residentBlocks}`,
    ...(kernel.clusterBlocks > 1 ? [`.reqnctapercluster ${kernel.clusterBlocks}`, '.explicitcluster'] : []),
    '{',
    ...(kernel.localBytes > 0 ? [`.local .align 16 .b8 depot[${kernel.localBytes}];`] : []),
    '.reg .pred %again;',
    ...Object.entries(TYPES).map(([type, ptxType]) => `.reg .${ptxType} %${type}_<${registers.length}>;`),
    ...parameters.map(
      (register) => `ld.param.${TYPES[register.type]} ${text(register)}, [param${register.id}];`,
    ),
    ...lines,
    '}',
    '',
  ].join('\n');
}
