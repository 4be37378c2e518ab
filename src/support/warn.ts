const said = new Set<string>();

/** Tells the user once: as a process warning in Node, where `code` lets a program filter it, and else on the console. */
export function warn(code: string, message: string): void {
  if (said.has(message)) return;
  said.add(message);
  if (typeof globalThis.process?.emitWarning === 'function')
    process.emitWarning(message, { type: 'CipherloomWarning', code });
  else console.warn(`Cipherloom: ${message}`);
}
