/**
 * Finds the global memory that a kernel only reads. PTX may load such data with `ld.global.nc`, which the assembler is
 * free to move past stores and barriers. That is sound only if nothing writes those bytes during the launch.
 *
 * Every global pointer derives from parameters. A parameter is read-only if the kernel stores through no pointer that
 * derives from it, unless it is declared `aliased` and the launch is in place: one in which an aliased parameter
 * equals a written one. The interpreter checks, byte by byte, that no launch writes what it loads as read-only.
 */
import type { Instruction, Kernel, Operand, Register } from './ir.ts';

export class PointerUses {
  /** The pairs of parameters, aliased and written, whose equality makes a launch one in place. */
  readonly aliases: [Register, Register][];
  /** The parameters that each global pointer may derive from. */
  private readonly origins = new Map<Operand, Register[]>();
  private readonly loaded = new Set<Register>();
  private readonly written = new Set<Register>();

  /** For GPU kernels, which have no routines. */
  constructor(private readonly kernel: Kernel) {
    for (const parameter of kernel.entry.parameters) this.origins.set(parameter, [parameter]);
    this.scan(kernel.entry.body);
    this.aliases = kernel.aliased
      .filter((parameter) => this.loaded.has(parameter) && !this.written.has(parameter))
      .flatMap((parameter) => [...this.written].map((other): [Register, Register] => [parameter, other]));
  }

  private originsOf(pointer: Operand): Register[] {
    return pointer.type === 'global' ? (this.origins.get(pointer) ?? []) : [];
  }

  /** Pointers are never reassigned, so one pass in program order is enough. */
  private scan(body: Instruction[]): void {
    for (const instruction of body) {
      if ('body' in instruction) {
        this.scan(instruction.body);
      } else if (instruction.kind === 'compute' && instruction.result.type === 'global') {
        const origins = instruction.operands.flatMap((operand) => this.originsOf(operand));
        this.origins.set(instruction.result, [...new Set(origins)]);
      } else if (instruction.kind === 'load') {
        for (const origin of this.originsOf(instruction.from.base)) this.loaded.add(origin);
      } else if ('to' in instruction) {
        for (const origin of this.originsOf(instruction.to.base)) this.written.add(origin);
      }
    }
  }

  /** `values` are a launch's, in the order of the parameters. */
  isInPlace(values: readonly number[]): boolean {
    return this.aliases.some(([aliased, written]) => values[aliased.id] === values[written.id]);
  }

  isReadOnly(pointer: Operand, isInPlace: boolean): boolean {
    const mayChange = (origin: Register): boolean =>
      this.written.has(origin) || (isInPlace && this.kernel.aliased.includes(origin));
    const origins = this.originsOf(pointer);
    return origins.length > 0 && !origins.some(mayChange);
  }
}
