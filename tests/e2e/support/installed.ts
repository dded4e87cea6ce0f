// The files that the build makes for `cmake --install`. Instrumented builds make none.
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

import { BINARY } from './stint.ts';

export const BUILD = dirname(BINARY);
export const RELEASE_ONLY = {
  skip: basename(BUILD).startsWith('build-') && 'only the release build is installed',
};
export const installed = (name: string) => join(BUILD, 'installed', name);
export const readInstalled = (name: string) => readFileSync(installed(name), 'utf8');
