// Running programs, for the test runner, the linter and the benchmark.
import { spawn, spawnSync, type SpawnOptions } from 'node:child_process';
import { availableParallelism } from 'node:os';

export interface Finished {
  /** The exit status, or null if a signal ended the program. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export function capture(
  command: string,
  args: string[],
  options: SpawnOptions = {},
): Promise<Finished> {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    child.on('error', reject).on('close', (code) => resolve({ code, ...output }));
  });
}

/** Calls `job` for each item, with at most `width` under way. Results keep the items' order. */
export async function inParallel<Item, Result>(
  items: Item[],
  job: (item: Item) => Promise<Result>,
  width = availableParallelism(),
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  const work = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await job(item);
  };
  await Promise.all(Array.from({ length: width }, work));
  return results;
}

/** Builds CMake targets, or with none only configures. A failure ends this process. */
export function build(directory: string, targets: string[]): void {
  const { status } = spawnSync('scripts/build.sh', [directory, ...targets], { stdio: 'inherit' });
  if (status !== 0) process.exit(1);
}
