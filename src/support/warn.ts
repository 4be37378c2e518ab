const said = new Set<string>();

/** Tells the user: as a process warning in Node, where `code` lets a program filter it, and else on the console. */
export function warnEachTime(code: string, message: string): void {
  if (typeof globalThis.process?.emitWarning === 'function')
    process.emitWarning(message, { type: 'CipherloomWarning', code });
  else console.warn(`Cipherloom: ${message}`);
}

/** The same, but each message only once. */
export function warn(code: string, message: string): void {
  if (!said.has(message)) warnEachTime(code, message);
  said.add(message);
}
