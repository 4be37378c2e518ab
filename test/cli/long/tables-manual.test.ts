import { test } from 'vitest';
import { followPage, Workspace } from '../workspace.ts';

const here = new Workspace();

test('the commands on the page about tables print what it says', () => followPage(here, 'tables.md'));
