// Writes the image of `struct class_table` in src/llm/tokenizer_tables.h. The classes are those of
// Unicode 16, which tiktoken uses, whichever version this Node has.
import { Buffer } from 'node:buffer';
import * as unicode from 'gpt-tokenizer/encodingParams/unicode16Data';
import { writeOutput } from './cached.mjs';

const [LETTER, NUMBER, UPPER, LOWER, SPACE, NEWLINE, SYMBOL] = [1, 2, 4, 8, 16, 32, 64];
const CODE_POINTS = 0x110000;
const BLOCK_SIZE = 256;

/** @param {Uint8Array} classes @param {number} bit @param {string} ranges Of \u escapes. */
function mark(classes, bit, ranges) {
  for (const [, first, last] of ranges.matchAll(/\\u\{?(\w+)\}?(?:-\\u\{?(\w+)\}?)?/g)) {
    const end = parseInt(last ?? first, 16);
    for (let point = parseInt(first, 16); point <= end; point++) classes[point] |= bit;
  }
}

function classify() {
  const classes = new Uint8Array(CODE_POINTS);
  mark(classes, LETTER, unicode.UNICODE_16_LETTER_RANGES);
  mark(classes, NUMBER, unicode.UNICODE_16_NUMBER_RANGES);
  mark(classes, UPPER, unicode.UNICODE_16_O200K_UPPER_RANGES);
  mark(classes, LOWER, unicode.UNICODE_16_O200K_LOWER_RANGES);
  mark(classes, NEWLINE, String.raw`\u000A\u000D`);
  for (let point = 0; point <= 0xffff; point++) {
    if (/\p{White_Space}/u.test(String.fromCharCode(point))) classes[point] |= SPACE;
  }
  return classes.map((bits) => (bits & (LETTER | NUMBER | SPACE) ? bits : bits | SYMBOL));
}

await writeOutput(async () => {
  const classes = Buffer.from(classify());
  const blockOf = new Uint16Array(CODE_POINTS / BLOCK_SIZE);
  /** @type {Map<string, number>} */
  const blocks = new Map();
  for (let index = 0; index < blockOf.length; index++) {
    const block = classes.toString('latin1', index * BLOCK_SIZE, (index + 1) * BLOCK_SIZE);
    blockOf[index] = blocks.get(block) ?? blocks.size;
    blocks.set(block, blockOf[index]);
  }
  const distinct = Buffer.from([...blocks.keys()].join(''), 'latin1');
  return Buffer.concat([Buffer.from(blockOf.buffer), distinct]);
});
