// Writes texts with the reference tokenizer's counts, for tests/unit/llm_tokenizer_test.c.
// The result is a JSON list of [encoding, text in base64, count].
import { Buffer } from 'node:buffer';
import fs from 'node:fs';
import path from 'node:path';
import { packages, writeOutput } from './cached.mjs';

const ENCODINGS = ['o200k_base', 'cl100k_base'];

const ALPHABETS = [
  "The |quick |brown|Fox| it's| WE'LL|'Re|'ſ|'vE|'|’s|naïve|.|, |\n\n| 2027|3.14159| HTTPServer".split(
    '|',
  ),
  'if (|x_1| => |{\n|}\r\n|\t|    |//|/*|;\n/|"a"|0xFF|camelCase|</div>|\\n|\0|\x7f'.split('|'),
  [...'中文字符测试日本語のテキスト한국어、。！　ＡＢ１２ー々'],
  [...'👩‍👩‍👧🇪🇸🌍✨❤️ 𝐀𝐚𐐀\u{10ffff}\u{e0100}'],
  [..."aAǅʰ\u0301\u0308\u20dd\u093eकि्ก้ עִبِЖж' !\n²Ⅷ٣"],
  [...' \t\n\r\v\f\x1c\x85\xa0\u2003\u2028\u200b\ufeff/a1.'],
  ['<|endoftext|>', '<|im_start|>', '<|fim_prefix|>', '<|endofprompt|>', ' ', 'user'],
];

let seed = 20270102;
/** @param {number} bound */
function below(bound) {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
  return Math.floor((seed / 2 ** 32) * bound);
}

/** @template T @param {T[]} choices @param {number} length */
function draw(choices, length) {
  return Array.from({ length }, () => choices[below(choices.length)]);
}

function* texts() {
  for (const alphabet of [...ALPHABETS, ALPHABETS.flat()]) {
    for (let round = 0; round < 400; round++) yield draw(alphabet, 1 + below(40)).join('');
  }
  for (let round = 0; round < 400; round++) {
    const points = Array.from({ length: 20 }, () => below(round % 2 ? 0x3000 : 0x20000));
    yield String.fromCodePoint(...points);
  }
  // Single pieces that are longer than the window in which the tokenizer merges.
  for (const letters of ['a', ' ', '=', '\n', 'ab', 'etaoinshr', '-=*#', ' \t', '中文字', '🌍✨']) {
    for (const length of [1023, 1025, 2600]) yield draw([...letters], length).join('');
  }
  const bytes = [
    0x61, 0x20, 0x80, 0x90, 0xa0, 0xbf, 0xc0, 0xc3, 0xe0, 0xe4, 0xed, 0xf0, 0xf4, 0xff,
  ];
  for (let round = 0; round < 400; round++) yield draw(bytes, 1 + below(12));
  yield fs.readFileSync(path.join(packages, 'gpt-tokenizer/README.md'), 'utf8');
}

function* publishedVectors() {
  const plans = fs.readFileSync(path.join(packages, 'gpt-tokenizer/data/TestPlans.txt'), 'utf8');
  const plan = /EncodingName: (\w+)\nSample: (.*?)\nEncoded: (\[.*?\])/gs;
  for (const [, encoding, text, tokens] of plans.matchAll(plan)) {
    if (!ENCODINGS.includes(encoding)) continue;
    yield [encoding, Buffer.from(text).toString('base64'), JSON.parse(tokens).length];
  }
}

await writeOutput(async () => {
  const vectors = [...publishedVectors()];
  const samples = [...texts()].map((text) => Buffer.from(text));
  for (const encoding of ENCODINGS) {
    const { encode } = await import(`gpt-tokenizer/encoding/${encoding}`);
    for (const sample of samples) {
      const tokens = encode(sample.toString(), { disallowedSpecial: new Set() });
      vectors.push([encoding, sample.toString('base64'), tokens.length]);
    }
  }
  return JSON.stringify(vectors);
});
