import { test } from 'vitest';
import { followPage, Workspace } from '../workspace.ts';

const here = new Workspace();

test("the README's query, with secure keys for columns, prints what it says", { timeout: 600_000 }, () =>
  followPage(here, '../README.md'),
);
