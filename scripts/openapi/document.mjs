// Joins the parts in src/control/openapi/ into one OpenAPI document. A part has `paths` and
// `components`. What every operation has is added here: its path's parameters, its error answer,
// and from `x-permission` (open, any, read, decide, write or system) the roles that may call it.
import { readdirSync, readFileSync } from 'node:fs';
import { URL } from 'node:url';
import { parse } from 'yaml';

const PARTS = new URL('../../src/control/openapi/', import.meta.url);
const ADMINS = ['system_admin', 'project_admin'];
const ROLES = {
  open: undefined,
  any: [...ADMINS, 'viewer', 'decide_only'],
  read: [...ADMINS, 'viewer'],
  decide: [...ADMINS, 'decide_only'],
  write: ADMINS,
  system: ['system_admin'],
};

function join(whole, part, where) {
  for (const [name, value] of Object.entries(part)) {
    if (!(name in whole)) whole[name] = value;
    else if (value?.constructor === Object) join(whole[name], value, `${where} ${name}`);
    else throw new Error(`${where} ${name} is defined twice`);
  }
}

/** Refuses two slips that YAML takes and OpenAPI 3.0 does not. */
function check(part, where) {
  for (const [name, value] of Object.entries(part)) {
    if (value === null) throw new Error(`${where} "${name}" has no value: quote text with a comma`);
    if (name === 'type' && Array.isArray(value))
      throw new Error(`${where} has a list of types: use nullable or oneOf`);
    if (typeof value === 'object') check(value, `${where} ${name}`);
  }
}

function complete(path, method, operation) {
  const permission = operation['x-permission'];
  if (!(permission in ROLES)) throw new Error(`${method} ${path} needs an x-permission`);
  const names = [...path.matchAll(/\{(.+?)\}/g)].map(([, name]) => name);
  const stated = operation.parameters ?? [];
  const inPath = names
    .filter((name) => !stated.some((other) => other.in === 'path' && other.name === name))
    .map((name) => ({ name, in: 'path', required: true, schema: { type: 'string' } }));
  return {
    ...operation,
    ...(permission === 'open' ? { security: [] } : { 'x-roles': ROLES[permission] }),
    parameters: [...inPath, ...stated],
    responses: { default: { $ref: '#/components/responses/Problem' }, ...operation.responses },
  };
}

export function readDocument() {
  const document = { openapi: '3.0.3' };
  for (const file of readdirSync(PARTS).sort()) {
    const text = readFileSync(new URL(file, PARTS), 'utf8');
    const part = parse(text, { merge: true, maxAliasCount: -1 });
    check(part, `${file}:`);
    join(document, part, `${file}:`);
  }
  for (const [path, item] of Object.entries(document.paths)) {
    for (const method of Object.keys(item)) item[method] = complete(path, method, item[method]);
  }
  return document;
}
