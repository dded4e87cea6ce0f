// Runs a generator once for each version of its inputs, however many build directories ask.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import process from 'node:process';
import { fileURLToPath } from 'node:url';

const here = path.dirname(fileURLToPath(import.meta.url));
export const packages = path.join(here, '../../node_modules');

function inputsDigest() {
  const scripts = fs.readdirSync(here).filter((name) => name.endsWith('.mjs'));
  const inputs = [
    ...scripts.map((name) => path.join(here, name)),
    path.join(packages, 'gpt-tokenizer/package.json'),
    path.join(packages, '@pydantic/genai-prices/package.json'),
  ];
  const hash = createHash('sha256');
  for (const input of inputs) hash.update(fs.readFileSync(input));
  return hash.digest('hex').slice(0, 16);
}

/**
 * Writes the file that the command line names.
 * @param {(name: string) => Promise<string | Uint8Array>} generate Gets the file's base name.
 */
export async function writeOutput(generate) {
  const output = process.argv[2];
  const name = path.basename(output);
  const cached = path.join(packages, '.cache/stint', inputsDigest(), name);
  if (!fs.existsSync(cached)) {
    const partial = `${cached}.${process.pid}`;
    fs.mkdirSync(path.dirname(cached), { recursive: true });
    fs.writeFileSync(partial, await generate(name));
    fs.renameSync(partial, cached);
  }
  fs.mkdirSync(path.dirname(output), { recursive: true });
  fs.writeFileSync(output, fs.readFileSync(cached));
}
