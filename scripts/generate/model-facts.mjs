// What genai-prices doesn't say, or rounds, as fields of a `models:` entry. Patterns are tried on a
// model's id without its vendor. For each field the first row that matches and has it wins.
// A max_output that is too low would let a call pass its hold, so a model in doubt has none.

/** @type {[RegExp, Record<string, number | string>][]} */
const MODELS = [
  [/^gpt-5-pro/, { max_output: 272_000 }],
  [/^gpt-5(\.[1-6])?(-|$)/, { max_output: 128_000 }],
  [/^gpt-4\.1/, { max_output: 32_768, context_window: 1_047_576 }],
  [/^gpt-4o-2024-05-13/, { max_output: 4096 }],
  [/^(gpt-4o(-mini)?(-audio|-search|-20|$)|chatgpt-4o|gpt-audio)/, { max_output: 16_384 }],
  [/^gpt-4$/, { max_output: 8192 }],
  [/^(gpt-4-turbo|gpt-3\.5-turbo$)/, { max_output: 4096 }],
  [/^(o[134](-|$)|codex-mini)/, { max_output: 100_000 }],
  [/^gpt-oss/, { max_output: 131_072 }],
  [/^(ft:)?(gpt-4(-|$)|gpt-3\.?5)|^text-embedding-(3|ada)/, { tokenizer: 'cl100k' }],
  [
    /^(ft:)?(gpt-([4-9]|oss|audio|realtime|chat)|chatgpt|o[134](-|$)|codex)/,
    { tokenizer: 'o200k' },
  ],

  [/^claude-opus-4[-.][67](-v1|$)/, { fast_factor: 6 }],
  [/^claude-opus-(4[-.]8|5)(-v1|$)/, { fast_factor: 2 }],
  [
    /^claude-(opus-4[-.][678]|sonnet-4[-.]6|(opus|sonnet|haiku|fable)-5|3[-.]7)/,
    { max_output: 128_000 },
  ],
  [/^claude-((opus|haiku)-4[-.]5|sonnet-4|4-sonnet)/, { max_output: 64_000 }],
  [/^claude-(opus-4([-.][01]|-2025|$)|4-opus)/, { max_output: 32_000 }],
  [/^claude-3[-.]5/, { max_output: 8192 }],
  [/^claude-3-(haiku|opus|sonnet)/, { max_output: 4096 }],
  [/^claude/, { tokenizer: 'claude' }],

  [/^gemini-(2\.5|3)(?!.*(image|tts|live))/, { max_output: 65_536, context_window: 1_048_576 }],
  [/^gemini-2\.0/, { max_output: 8192, context_window: 1_048_576 }],
  [/^gemini/, { tokenizer: 'gemini' }],

  [/^deepseek-(chat|reasoner)$/, { context_window: 131_072 }],
];

// For the models of these providers that have no published price list for the service.
/** @type {Record<string, Record<string, number>>} */
const PROVIDERS = {
  openai: { flex_factor: 0.5, batch_factor: 0.5 },
  azure: { batch_factor: 0.5 },
  anthropic: { batch_factor: 0.5, priority_factor: 1, us_factor: 1.1 },
  google: { flex_factor: 0.5, batch_factor: 0.5, priority_factor: 1.8 },
};

/** @param {string} provider @param {string} id */
export function factsOf(provider, id) {
  const name = id.toLowerCase().replace(/^.*(\/|anthropic\.|openai\.)|^databricks-/, '');
  const rows = MODELS.filter(([pattern]) => pattern.test(name)).map(([, facts]) => facts);
  return Object.assign({}, PROVIDERS[provider], ...rows.reverse());
}
