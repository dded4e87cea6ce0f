// Writes ENCODING.ranks, the image of `struct rank_table` in src/llm/tokenizer_tables.h.
import { Buffer } from 'node:buffer';
import fs from 'node:fs';
import path from 'node:path';
import { packages, writeOutput } from './cached.mjs';

const SLOT_BITS = 19;
const RANK_BITS = 18;
const TAG_BITS = 32 - SLOT_BITS;
const MAX_RANKS = 200_000;
const NO_RANK = 0xffffffff;
const PADDING = 8;

/** @param {string} encoding @returns {Buffer[]} Tokens by rank. */
function readTokens(encoding) {
  const file = path.join(packages, `gpt-tokenizer/data/${encoding}.tiktoken`);
  const lines = fs.readFileSync(file, 'latin1').trimEnd().split('\n');
  if (lines.length > MAX_RANKS) throw new Error(`${file} has too many tokens`);
  return lines.map((line, index) => {
    const [token, rank] = line.split(' ');
    if (Number(rank) !== index) throw new Error(`${file}: rank ${index} is out of order`);
    return Buffer.from(token, 'base64');
  });
}

/** @param {Buffer} token @param {number} at Little-endian, with zeros beyond the end. */
function wordAt(token, at) {
  return token[at] | (token[at + 1] << 8) | (token[at + 2] << 16) | (token[at + 3] << 24);
}

/** @param {Buffer} token The same as `hash_of` in src/llm/tokenizer.c. */
function hashOf(token) {
  const tail = token.length > 8 ? wordAt(token, token.length - 4) : 0;
  const sum =
    Math.imul(wordAt(token, 0), 0x9e3779b1) +
    Math.imul(wordAt(token, 4), 0x85ebca77) +
    Math.imul(tail + token.length, 0xc2b2ae3d);
  return Math.imul(sum ^ (sum >>> 15), 0x27d4eb2f) >>> 0;
}

await writeOutput(async (name) => {
  const tokens = readTokens(path.basename(name, '.ranks'));
  const pairs = new Uint32Array(1 << 16).fill(NO_RANK);
  const slots = new Uint32Array(1 << SLOT_BITS).fill(NO_RANK);
  const starts = new Uint32Array(MAX_RANKS + 1);
  // In order of rank, so that the commonest tokens are found at the first probe.
  tokens.forEach((token, rank) => {
    const hash = hashOf(token);
    let slot = hash >>> TAG_BITS;
    while (slots[slot] !== NO_RANK) slot = (slot + 1) % slots.length;
    slots[slot] = (hash % (1 << TAG_BITS) << RANK_BITS) | rank;
    starts[rank + 1] = starts[rank] + token.length;
    if (token.length === 2) pairs[wordAt(token, 0)] = rank;
  });
  const arrays = [pairs, slots, starts].map((array) => Buffer.from(array.buffer));
  return Buffer.concat([...arrays, ...tokens, Buffer.alloc(PADDING)]);
});
