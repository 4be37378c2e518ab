/** Expressions and formulas are both graphs, whose nodes are numbered so that operands come first. */

interface Operation<Node> {
  readonly id: number;
  readonly operands: readonly Node[];
}

/** These and all that they are made of, operands first. It does not look inside those that `isGiven` accepts. */
export function partsOf<Node extends Operation<Node>>(
  roots: readonly Node[],
  isGiven: (node: Node) => boolean = () => false,
): Node[] {
  const found = new Set(roots);
  for (const node of found) if (!isGiven(node)) for (const operand of node.operands) found.add(operand);
  return [...found].sort((a, b) => a.id - b.id);
}
