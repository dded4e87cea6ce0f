// Writes the tables of src/llm/catalog_tables.h. An entry keeps its prices as genai-prices has them,
// for the same C code that reads that project's files in `stint prices import`.
import { Buffer } from 'node:buffer';
import fs from 'node:fs';
import path from 'node:path';
import { packages, writeOutput } from './cached.mjs';
import { factsOf } from './model-facts.mjs';

/** @typedef {import('@pydantic/genai-prices').Provider} Provider */
/** @typedef {import('@pydantic/genai-prices').MatchLogic} MatchLogic */
/** @typedef {{kind: string, text: string, target: number}} Clause */

// Their models are found by name alone, even those whose names don't give the maker away.
const FIRST_PARTIES = ['openai', 'anthropic', 'google'];

// Other spellings of providers, from LiteLLM and OpenRouter.
/** @type {Record<string, string[]>} */
const PROVIDER_ALIASES = {
  azure: ['azure_ai', 'azure_text'],
  fireworks: ['fireworks_ai'],
  voyageai: ['voyage'],
  zai: ['z-ai'],
};

/** @param {string} text A C string literal. */
function literal(text) {
  return JSON.stringify(text).replaceAll('??', '?\\?');
}

/** @param {MatchLogic} match @returns {string} */
function asPattern(match) {
  if ('and' in match) return `^${match.and.map((part) => `(?=.*(?:${asPattern(part)}))`).join('')}`;
  if ('or' in match) return match.or.map(asPattern).join('|');
  if ('regex' in match) return match.regex;
  const [[kind, text]] = Object.entries(match);
  const start = kind === 'equals' || kind === 'starts_with' ? '^' : '';
  const end = kind === 'equals' || kind === 'ends_with' ? '$' : '';
  return start + text.toLowerCase().replace(/\W/g, '\\$&') + end;
}

/** @param {MatchLogic | undefined} match @param {number} target @returns {Clause[]} */
function clausesOf(match, target) {
  if (!match) return [];
  if ('or' in match) return match.or.flatMap((choice) => clausesOf(choice, target));
  if ('and' in match || 'regex' in match)
    return [{ kind: 'regex', text: asPattern(match), target }];
  const [[kind, text]] = Object.entries(match);
  return [{ kind, text: text.toLowerCase(), target }];
}

class ClauseTable {
  /** @type {string[]} */
  rows = [];
  /** @type {Map<string, number>} */
  regexes = new Map();

  /** @param {Clause[]} clauses @returns {string} The initializer of their `struct clause_run`. */
  addRun(clauses) {
    const first = this.rows.length;
    for (const { kind, text, target } of clauses) {
      if (kind === 'regex' && !this.regexes.has(text)) this.regexes.set(text, this.regexes.size);
      const length = Buffer.byteLength(text);
      const regex = this.regexes.get(text) ?? 0;
      this.rows.push(
        `{${literal(text)}, ${length}, MATCH_${kind.toUpperCase()}, ${target}, ${regex}}`,
      );
    }
    return `{${first}, ${clauses.length}}`;
  }
}

/** @param {Provider} provider @param {number} index */
function entriesOf(provider, index) {
  return provider.models.map(({ id, match, prices, price_variants, context_window }) => {
    const additions = factsOf(provider.id, id);
    const source = JSON.stringify({ id, prices, price_variants, context_window, additions });
    const row = `{&catalog_providers[${index}], ${literal(id)}, ${literal(source)}}`;
    return { provider: provider.id, match, row };
  });
}

/** @param {string} declaration @param {string[]} rows */
function array(declaration, rows) {
  return `${declaration}[] = {\n    ${rows.join(',\n    ')},\n};`;
}

/** @param {Provider[]} providers @param {string} version */
function render(providers, version) {
  const entries = providers.flatMap(entriesOf);
  const table = new ClauseTable();
  /** @param {string[]} ids */
  const modelRun = (ids) =>
    table.addRun(
      ids.flatMap((id) =>
        entries.flatMap((entry, at) => (entry.provider === id ? clausesOf(entry.match, at) : [])),
      ),
    );
  /** @param {...(provider: Provider) => MatchLogic | undefined} passes */
  const providerRun = (...passes) =>
    table.addRun(
      passes.flatMap((pass) => providers.flatMap((one, at) => clausesOf(pass(one), at))),
    );

  const providerRows = providers.map(
    ({ id, fallback_model_providers: resold = [] }) =>
      `{${literal(id)}, ${modelRun([id, ...resold])}}`,
  );
  const runs = {
    providers_by_name: providerRun(
      ({ id }) => ({ or: [id, ...(PROVIDER_ALIASES[id] ?? [])].map((equals) => ({ equals })) }),
      (provider) => provider.provider_match,
    ),
    providers_by_url: providerRun((provider) => ({ regex: `^(?:${provider.api_pattern})` })),
    providers_by_model: providerRun((provider) => provider.model_match),
    first_party_models: modelRun(FIRST_PARTIES),
  };
  return [
    '#include "llm/catalog_tables.h"',
    `const char catalog_version[] = ${literal(version)};`,
    array('const struct clause catalog_clauses', table.rows),
    array('const struct provider catalog_providers', providerRows),
    array(
      'const struct catalog_entry catalog_entries',
      entries.map((entry) => entry.row),
    ),
    `const size_t catalog_entry_count = ${entries.length};`,
    ...Object.entries(runs).map(([name, run]) => `const struct clause_run ${name} = ${run};`),
    `GRegex *_Atomic catalog_regexes[${table.regexes.size}];`,
    `struct model_spec *_Atomic catalog_specs[${entries.length}];\n`,
  ].join('\n');
}

await writeOutput(async () => {
  // With no updater set, this gives the data inside the package and fetches nothing.
  const { waitForUpdate } = await import('@pydantic/genai-prices');
  const manifest = path.join(packages, '@pydantic/genai-prices/package.json');
  const { version } = JSON.parse(fs.readFileSync(manifest, 'utf8'));
  return render((await waitForUpdate()) ?? [], version);
});
