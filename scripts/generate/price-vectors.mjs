// Writes calls with the prices that genai-prices' own calculator gives them, for
// tests/unit/llm_catalog_test.c. The result is a JSON list of
// [provider, model name, time, service tier, tokens by class, web searches, USD].
import { writeOutput } from './cached.mjs';

/** @typedef {import('@pydantic/genai-prices').MatchLogic} MatchLogic */

const TIMES = ['2025-01-15T20:00:00Z', '2026-08-20T02:00:00Z', '2027-01-02T12:00:00Z'];
// In the order of `enum token_class`.
const USAGES = [
  [1000, 2003, 307, 401, 53, 17, 701, 29, 11],
  [600_000, 70_001, 0, 0, 0, 0, 9000, 0, 0],
  [200_000, 0, 0, 0, 0, 0, 1, 0, 0],
];
/** @type {Record<string, string>[]} In the order of `enum service_tier`. */
const SERVICES = [
  {},
  { service_tier: 'flex' },
  { processing: 'batch' },
  { service_tier: 'priority' },
];

/** @param {MatchLogic} match @returns {string[]} Names that it matches. */
function namesOf(match) {
  if ('or' in match) return match.or.flatMap(namesOf);
  return 'and' in match || 'regex' in match ? [] : Object.values(match);
}

/** @param {number[]} tokens @param {number} searches The calculator's counts include each other. */
function nested(tokens, searches) {
  const [input, read, write, write1h, audio, audioRead, output, audioOutput, image] = tokens;
  return {
    input_tokens: input + read + write + write1h + audio + audioRead,
    cache_read_tokens: read + audioRead,
    cache_write_tokens: write + write1h,
    cache_write_1h_tokens: write1h,
    input_audio_tokens: audio + audioRead,
    cache_audio_read_tokens: audioRead,
    output_tokens: output + audioOutput + image,
    output_audio_tokens: audioOutput,
    output_image_tokens: image,
    web_searches: searches,
    // Not priced by Stint, but the calculator wants every overlap of priced classes stated.
    cache_audio_write_tokens: 0,
    cache_audio_write_1h_tokens: 0,
  };
}

await writeOutput(async () => {
  const { calcPrice, waitForUpdate } = await import('@pydantic/genai-prices');
  /** @type {unknown[]} */
  const vectors = [];

  /** @param {string} providerId @param {string} name @param {string} time @param {number} service @param {number[]} usage */
  function add(providerId, name, time, service, usage) {
    const options = { providerId, timestamp: new Date(time), priceContext: SERVICES[service] };
    const prices = calcPrice({ input_tokens: 0 }, name, options)?.model_price;
    // It prices at zero what it has no price for, and Stint doesn't.
    if (prices?.input_mtok === undefined) return;
    const tokens = prices.output_mtok === undefined ? [...usage.slice(0, 6), 0, 0, 0] : usage;
    const searches = prices.web_searches_kcount === undefined ? 0 : 3;
    const total = calcPrice(nested(tokens, searches), name, options)?.total_price;
    vectors.push([providerId, name, time, service, tokens, searches, total]);
  }

  for (const provider of (await waitForUpdate()) ?? []) {
    for (const model of provider.models) {
      const names = namesOf(model.match);
      for (const name of names) add(provider.id, name, TIMES[2], 0, USAGES[0]);
      const name = names[0] ?? model.id;
      for (const usage of USAGES) {
        for (const time of Array.isArray(model.prices) ? TIMES : TIMES.slice(2)) {
          add(provider.id, name, time, 0, usage);
        }
        const variants = (model.price_variants ?? []).map(({ when }) => JSON.stringify(when));
        SERVICES.forEach((when, service) => {
          if (!variants.includes(JSON.stringify(when))) return;
          for (const time of ['2026-11-01T00:00:00Z', TIMES[2]]) {
            add(provider.id, name, time, service, usage);
          }
        });
      }
    }
  }
  return JSON.stringify(vectors);
});
