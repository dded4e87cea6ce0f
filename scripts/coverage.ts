// ./dev coverage: runs the tests in a gcov build, and holds the share of lines run to its goals.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';

import { build, capture } from './process.ts';

const DIRECTORY = 'build-coverage';
const REPORT = `${DIRECTORY}/report`;
const OVERALL = 'overall';
const GOALS: Record<string, number | undefined> = {
  engine: 95,
  meter: 95,
  ledger: 95,
  [OVERALL]: 85,
};

interface FileSummary {
  filename: string;
  line_total: number;
  line_covered: number;
}

function succeeds(command: string, args: string[]): boolean {
  return spawnSync(command, args, { stdio: 'inherit' }).status === 0;
}

/** Counts hold only for the compilation that made them, which also wrote the .gcno file. */
function forgetCounts(which: 'all' | 'stale'): void {
  const stale = ['-exec', 'sh', '-c', 'test "${0%.gcda}.gcno" -nt "$0"', '{}', ';'];
  succeeds('find', [DIRECTORY, '-name', '*.gcda', ...(which === 'all' ? [] : stale), '-delete']);
}

async function measure(): Promise<FileSummary[]> {
  mkdirSync(REPORT, { recursive: true });
  const { code, stderr } = await capture('gcovr', [
    DIRECTORY,
    '--filter=src/',
    // Counters that threads race for can come out below zero.
    '--gcov-ignore-parse-errors',
    `--json-summary=${REPORT}/summary.json`,
    `--txt=${REPORT}/missed.txt`,
  ]);
  if (code !== 0) throw new Error(`gcovr failed:\n${stderr}`);
  const summary = readFileSync(`${REPORT}/summary.json`, 'utf8');
  return (JSON.parse(summary) as { files: FileSummary[] }).files;
}

/** Prints a row of the table. False if it falls short of its goal. */
function judge(name: string, files: FileSummary[]): boolean {
  const total = files.reduce((sum, file) => sum + file.line_total, 0);
  const covered = files.reduce((sum, file) => sum + file.line_covered, 0);
  const percent = Math.floor((1000 * covered) / total) / 10;
  const goal = GOALS[name];
  const met = percent >= (goal ?? 0);
  const verdict = goal ? `  ${met ? 'meets' : 'IS BELOW'} ${goal}%` : '';
  const lines = `${covered} of ${total}`.padStart(16);
  console.log(`${name.padEnd(10)}${lines}${percent.toFixed(1).padStart(7)}%${verdict}`);
  return met;
}

const filters = process.argv.slice(2);
build(DIRECTORY, ['stint']);
forgetCounts(filters.length ? 'stale' : 'all');
const runner = [...process.execArgv, 'scripts/test.ts', '--coverage', ...filters];
const passed = succeeds(process.execPath, runner);

const files = await measure();
const folderOf = ({ filename }: FileSummary): string => filename.split('/')[1] ?? '';
const inFolder = (folder: string): FileSummary[] => files.filter((f) => folderOf(f) === folder);
console.log();
const met = [...new Set(files.map(folderOf))].sort().map((name) => judge(name, inFolder(name)));
met.push(judge(OVERALL, files));
console.log(`\nThe lines that never ran are listed in ${REPORT}/missed.txt`);
process.exitCode = passed && met.every(Boolean) ? 0 : 1;
