// The table of docs/bounds.md, from which the tests of the bounds take their figures.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TestOptions } from 'node:test';

import { ROOT, SANITIZED, test } from './test.ts';

const SCALES: Record<string, number> = {
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  min: 60_000,
  h: 3_600_000,
  day: 86_400_000,
  days: 86_400_000,
};

/** In bytes or milliseconds where it has a unit. NaN if the cell has none. */
function figureIn(cell: string) {
  const [, digits = '', power = 1, unit] = /(\d[\d,]*)(?:\^(\d+))? ?(\w*)/.exec(cell) ?? [];
  return parseInt(digits.replaceAll(',', '')) ** +power * (SCALES[unit] ?? 1);
}

export const ROWS = readFileSync(join(ROOT, 'docs/bounds.md'), 'utf8')
  .split('\n## ')[0]
  .split('\n')
  .filter((line) => /^\| (?!\*\*|What \|)/.test(line))
  .map((line) => line.split('|').map((cell) => cell.trim()))
  .map(([, what, bound, setting, past]) => ({
    name: what,
    figure: figureIn(bound),
    settings: [...setting.matchAll(/`(.+?)`/g)].map(([, name]) => name),
    status: /^\d{3}\b/.exec(past)?.[0],
  }));

function rowNamed(name: string) {
  const row = ROWS.find((row) => row.name === name);
  assert.ok(row, `docs/bounds.md has no row "${name}"`);
  return row;
}

/** A test of the row with this name. */
export function bound(
  name: string,
  body: (figure: number, row: (typeof ROWS)[0]) => unknown,
  options?: TestOptions,
) {
  test(`bound: ${name}`, () => body(rowNamed(name).figure, rowNamed(name)), options);
}

export const UNSANITIZED = {
  skip: SANITIZED && 'a sanitizer has its own allocator, and would take minutes',
};

export interface Edge {
  /** The outcome at the bound. By default any 2xx. */
  at?: RegExp;
  /** The outcome past it, which must also have the status that the row starts with. */
  past: RegExp;
  /** What the test has lowered the row's setting to. */
  set?: number;
  timeout?: number;
  skip?: string | false;
}

/** An answer as its status and text, and anything else as it prints. */
const told = (outcome: any) =>
  (outcome?.status ? `${outcome.status} ${outcome.text}` : String(outcome)).slice(0, 2000);

/** Makes each attempt with the row's figure, and then with one more. */
export function edge(name: string, expected: Edge, ...attempts: ((size: number) => unknown)[]) {
  bound(
    name,
    async (figure, { status }) => {
      const size = expected.set ?? figure;
      for (const attempt of attempts) {
        assert.match(told(await attempt(size)), expected.at ?? /^20\d /);
        const past = told(await attempt(size + 1));
        assert.match(past, expected.past);
        if (status) assert.equal(past.slice(0, 3), status, past);
      }
    },
    { timeout: expected.timeout, skip: expected.skip },
  );
}

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** {n0: value, n1: value, ...} */
export const named = (count: number, make: (index: number) => unknown, prefix = 'n') =>
  Object.fromEntries(times(count, (index) => [`${prefix}${index}`, make(index)]));

export const letters = (count: number) => 'x'.repeat(count);

/** What `make` gives with as many letters as bring it to `size`. */
export const padded = (size: number, make: (padding: string) => string) =>
  make(letters(size - make('').length));

/** 'a.b' and 1 give {a: {b: 1}}. */
export const setting = (path: string, value: unknown): any =>
  path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);
