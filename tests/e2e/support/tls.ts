// Certificates made by openssl.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { temporaryDirectory } from './test.ts';

function makeCertificate(subject: string, options: string[]) {
  const directory = temporaryDirectory();
  const [keyFile, certFile] = [join(directory, 'key.pem'), join(directory, 'cert.pem')];
  const fixed = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2'.split(' ');
  const files = ['-keyout', keyFile, '-out', certFile];
  execFileSync('openssl', [...fixed, '-subj', `/CN=${subject}`, ...files, ...options], {
    stdio: 'pipe',
  });
  return { keyFile, certFile, key: readFileSync(keyFile), cert: readFileSync(certFile) };
}

/** A new authority. `issue` takes names as openssl writes them: "DNS:a.test,IP:127.0.0.1". */
export function makeAuthority() {
  const { certFile, keyFile } = makeCertificate('Test authority', []);
  const issue = (names: string) =>
    makeCertificate('Test server', [
      ...['-CA', certFile, '-CAkey', keyFile],
      ...['-addext', `subjectAltName=${names}`, '-addext', 'basicConstraints=CA:FALSE'],
    ]);
  return { caFile: certFile, issue };
}
