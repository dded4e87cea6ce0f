// What the C files include, and which folder of src/ may include which.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A folder may use the folders listed for it, and whatever those may. */
const MAY_USE: Record<string, string[]> = {
  base: [],
  engine: ['base'],
  llm: ['base'],
  net: ['base'],
  store: ['base'],
  policy: ['engine', 'llm'],
  registry: ['policy', 'store'],
  auth: ['registry', 'net'],
  ledger: ['policy', 'store'],
  cluster: ['ledger', 'net'],
  meter: ['ledger', 'cluster'],
  stash: ['store'],
  outbox: ['store'],
  billing: ['ledger', 'outbox'],
  proxy: ['meter', 'auth', 'stash', 'outbox'],
  decide: ['meter', 'auth'],
  control: ['proxy', 'billing'],
  cli: ['control', 'decide'],
};

function closure(start: string, next: (from: string) => string[]): Set<string> {
  const reached = new Set([start]);
  for (const from of reached) next(from).forEach((to) => reached.add(to));
  return reached;
}

/** The compiler finds the project's headers in angle brackets too, though not beside the file. */
function includedBy(path: string): string[] {
  const lines = readFileSync(path, 'utf8').matchAll(/^\s*#\s*include\s*(["<])(.+?)[">]/gm);
  return [...lines].flatMap(([, opening, name]) => {
    const roots = [...(opening === '"' ? [dirname(path)] : []), 'src', 'tests/unit'];
    return roots.map((root) => join(root, name)).find(existsSync) ?? [];
  });
}

/** The file, and each of the project's headers that it includes at any depth. */
export function withHeaders(path: string): string[] {
  return [...closure(path, includedBy)];
}

export function forbiddenIncludes(path: string): string[] {
  const folderOf = (file: string): string => file.split('/')[1];
  const folder = folderOf(path);
  if (!(folder in MAY_USE)) return [`${path}: scripts/includes.ts has no row for src/${folder}`];
  const allowed = closure(folder, (from) => MAY_USE[from]);
  return includedBy(path)
    .filter((header) => !allowed.has(folderOf(header)))
    .map((header) => `${path}: src/${folder} may not include ${header}`);
}
