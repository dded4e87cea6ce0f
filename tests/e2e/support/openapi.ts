// Holds the control port's answers to the OpenAPI document in src/control/openapi/.
import assert from 'node:assert/strict';
import Ajv from 'ajv';

import { readDocument } from '../../../scripts/openapi/document.mjs';
import type { CallOptions } from './client.ts';

let document: any;
let ajv: any;
const validators = new Map<object, any>();

export const openApi = () => (document ??= readDocument());

function resolve(item: any) {
  const steps: string[] | undefined = item?.$ref?.split('/').slice(1);
  return steps ? steps.reduce((within, step) => within[step], openApi()) : item;
}

function findOperation(method: string, path: string) {
  const segments = path.split('?')[0].replace(/\/$/, '').split('/');
  const matches = (template: string[]) =>
    template.length === segments.length &&
    template.every((part, index) => part === segments[index] || part.startsWith('{'));
  return Object.entries<any>(openApi().paths)
    .filter(([template, item]) => item[method] && matches(template.split('/')))
    .sort(([left], [right]) => left.split('{').length - right.split('{').length)[0]?.[1][method];
}

function assertFits(schema: object, value: unknown, what: string) {
  ajv ??= new Ajv({ nullable: true, unknownFormats: 'ignore', validateSchema: false });
  if (!validators.has(schema))
    validators.set(schema, ajv.compile({ allOf: [schema], components: openApi().components }));
  const validate = validators.get(schema);
  if (!validate(value))
    assert.fail(`${what}: ${ajv.errorsText(validate.errors)}\n${JSON.stringify(value)}`);
}

/** The path, status, type and body must be as documented. Only /v1 must be documented in full. */
export function assertDocumented(path: string, options: CallOptions, answer: any) {
  const sends = options.json !== undefined || options.body !== undefined;
  const method = (options.method ?? (sends ? 'POST' : 'GET')).toLowerCase();
  const what = `The OpenAPI document and ${answer.status} to ${method} ${path}`;
  const operation = findOperation(method === 'head' ? 'get' : method, path);
  if (!operation) {
    assert.ok(answer.status >= 400 || !path.startsWith('/v1/'), `${what}: no such operation`);
    return;
  }
  const { responses } = operation;
  const response = resolve(responses[answer.status] ?? (answer.status >= 400 && responses.default));
  assert.ok(response, `${what}: no such status`);
  if (answer.body.length === 0) return;
  const type = answer.headers['content-type']?.split(';')[0];
  const content = response.content?.[type];
  assert.ok(content, `${what}: no content of type ${type}`);
  if (/[/+]json$/.test(type) && content.schema) assertFits(content.schema, answer.json, what);
}
