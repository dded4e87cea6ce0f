// embed.mjs OUTPUT VERSION: writes the OpenAPI document as a C file.
import { Buffer } from 'node:buffer';
import { writeFileSync } from 'node:fs';
import { argv } from 'node:process';

import { readDocument } from './document.mjs';

const [output, version] = argv.slice(2);
const document = readDocument();
document.info.version = version;
const bytes = [...Buffer.from(`${JSON.stringify(document)}\n`)];
writeFileSync(
  output,
  `#include "base/slice.h"
static const unsigned char bytes[] = {${bytes.join(',').replace(/(.{90,}?,)/g, '$1\n')}};
const struct slice openapi_document = {(const char *)bytes, sizeof bytes};
`,
);
