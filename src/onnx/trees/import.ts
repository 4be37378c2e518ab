/** From a graph with trees to the ensemble behind the output that is asked for. */
import { CipherloomError } from '../../support/errors.ts';
import { shown } from '../../support/names.ts';
import type { Output } from '../engine.ts';
import { Unsupported } from '../network/import/refusals.ts';
import type { Graph, Port } from '../read/graph.ts';
import type { Norm } from './encoding.ts';
import { type Ensemble, isLeaf, type Sum } from './ensemble.ts';
import { type Choice, type Element, isVariable, type Linked } from './import/elements.ts';
import { isSameLink, rankedAs } from './import/operators.ts';
import { walk } from './import/walk.ts';

const refusal = (message: string): CipherloomError => new CipherloomError('INVALID_CIRCUIT', message);

const isLabelPort = ({ type }: Port): boolean => type === 'string' || type.includes('int');

/** The client normalises the input or does not, so every test must agree. */
function normOf(sums: readonly Sum[]): Norm | undefined {
  const nodes = [...new Set(sums.flatMap(({ terms }) => [...terms.keys()].map(({ trees }) => trees)))].flat();
  const norms = new Set<Norm | undefined>();
  for (const node of nodes) {
    if (isLeaf(node)) continue;
    norms.add(node.feature.norm);
    nodes.push(...node.sides);
  }
  if (norms.size > 1)
    throw refusal("The model's trees take its input both with a Normalizer and without, or with two.");
  return [...norms][0];
}

function scoresOf(elements: readonly Element[]): Pick<Ensemble, 'sums' | 'link'> {
  if (elements.every((each) => each.kind === 'sum')) return { sums: elements, link: 'none' };
  if (!elements.every((each) => isSameLink(each, elements[0])))
    throw refusal(
      "The model's outputs are not all its trees' scores under one transform. Export it with those alone.",
    );
  const [{ link, among }] = elements as Linked[];
  const sums = (elements as Linked[]).map(({ sum }) => sum);
  // The client would learn the classes that are left out.
  if (among && (among.length !== sums.length || new Set(sums).size !== sums.length))
    throw refusal('The model gives only some of the values of a softmax. Export it with all of them.');
  return { sums, link };
}

function labelOf(choices: readonly Choice[], scores: readonly Element[]): Pick<Ensemble, 'sums' | 'link'> {
  if (choices.length === 1 && choices[0].sums.length > 0) return { sums: choices[0].sums, link: 'none' };
  if (choices.length > 0 || scores.length < 2)
    throw refusal(
      `The output 'label' needs a model with one label, or with several scores. This has ${choices.length} labels and ${scores.length} scores.`,
    );
  try {
    return { sums: rankedAs(scores), link: 'none' };
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    throw refusal(
      "The model's outputs are not all its trees' scores under one transform, so it has no label.",
    );
  }
}

export function importEnsemble(
  graph: Graph,
  shapes: readonly (readonly number[])[],
  output: Output,
): Ensemble {
  const odd = graph.inputs.find(({ type }) => !['float', 'double', 'int64', 'int32'].includes(type));
  if (odd)
    throw refusal(
      `The model's input '${shown(odd.name, 100)}' is of type ${odd.type}, and trees take float, double, int32 or int64.`,
    );
  // What only the scores need has no bearing on a label.
  const labelPorts = graph.outputs.filter(isLabelPort);
  const outputs = output === 'label' && labelPorts.length > 0 ? labelPorts : graph.outputs;
  const elements = walk({ ...graph, outputs }, shapes).flatMap((value) =>
    isVariable(value) ? value.elements : [],
  );
  const choices = elements.filter((each) => each.kind === 'choice');
  const scores = elements.filter((each) => each.kind !== 'choice');
  if (output === 'scores' && scores.length === 0)
    throw refusal(
      `The model gives no scores.${choices.length > 0 ? " Compile it with the output 'label'." : ''}`,
    );
  const { sums, link } = output === 'label' ? labelOf(choices, scores) : scoresOf(scores);
  const classes =
    choices.length === 1 && choices[0].classes.length === sums.length ? choices[0].classes : undefined;
  const isClassifier = output === 'label' || classes !== undefined || link === 'softmax';
  return { sums, link, classes, isClassifier, norm: normOf(sums) };
}
