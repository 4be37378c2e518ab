/** What `cipherloom inspect` adds for a model's files. */
import { stat } from 'node:fs/promises';
import type { Kind } from '../../format/container.ts';
import { isBatchKind } from '../../format/model.ts';
import { loadClient, loadModel, verifyBatches } from './files.ts';

/** Past this many, the elements' ranges are shown as one. */
const MAX_LISTED = 64;

export async function factsOfModel(path: string, kind: Kind): Promise<Record<string, unknown>> {
  if (isBatchKind(kind))
    return { rows: await verifyBatches(path, kind), byteLength: (await stat(path)).size };
  const model = kind === 'model' ? await loadModel(path) : undefined;
  const { output, batch, inputLength, classes, features, inputRange } =
    model?.client ?? (await loadClient(path));
  const whole = inputRange.reduce(([low, high], [least, most]) => [
    Math.min(low, least),
    Math.max(high, most),
  ]);
  const ranges =
    inputLength > MAX_LISTED
      ? [['all', whole] as const]
      : inputRange.map((range, index) => [features?.[index] ?? String(index), range] as const);
  const facts = {
    ...{ output, batch, inputLength, ...(classes && { classes }) },
    inputRange: Object.fromEntries(ranges.map(([name, range]) => [name, range.join(' to ')])),
  };
  if (!model) return facts;
  const { method, sizes, operations, agreement, assumptions, errorBound } = model.report;
  return {
    ...facts,
    method,
    sizes,
    operations,
    ...(errorBound !== undefined && { errorBound }),
    agreement,
    assumptions,
  };
}
