import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { Daemon, type Launch } from "./daemon.ts";
import { removeCgroups } from "./node/cgroups.ts";

const PREFIX = "remuda-sandbox-";
/** A sandbox listens on this socket for as long as its process lives. */
const LIVENESS_SOCKET = "alive.sock";
/** A folder that lacks the socket and is younger than this may still be being set up. */
const SETUP_MS = 10_000;

/** One sandbox's private folder, and everything that must be undone when it ends. */
export class Workspace {
  readonly folder = mkdtempSync(join(tmpdir(), PREFIX));
  private readonly undo: (() => unknown)[] = [];
  private closing: Promise<void> | undefined;

  private constructor(
    /** Aborts set-up steps. */
    readonly signal: AbortSignal,
    readonly progress: (step: string) => void,
  ) {}

  static async open(
    signal = new AbortController().signal,
    progress: (step: string) => void = () => undefined,
  ): Promise<Workspace> {
    await sweep();
    const workspace = new Workspace(signal, progress);
    const liveness = createServer((socket) => socket.destroy())
      .listen(workspace.path(LIVENESS_SOCKET))
      .unref();
    await once(liveness, "listening");
    workspace.defer(async () => {
      await erase(workspace.folder);
      liveness.close();
    });
    return workspace;
  }

  path(...parts: string[]): string {
    return join(this.folder, ...parts);
  }

  write(name: string, content: string | object): string {
    return writeFile(this.path(name), content);
  }

  /** Starts a process that ends with the workspace. Its data is thrown away, so it gets no grace. */
  spawn(name: string, launch: Launch): Daemon {
    if (this.closing) throw new Error("the sandbox has been stopped");
    mkdirSync(this.path("logs"), { recursive: true });
    const daemon = new Daemon(name, this.path("logs", `${name}.log`), { cwd: this.folder, ...launch });
    this.defer(() => daemon.kill());
    return daemon.start();
  }

  /** Steps are undone last first. */
  defer(undo: () => unknown): void {
    this.undo.push(undo);
  }

  close(): Promise<void> {
    this.closing ??= (async () => {
      const errors: unknown[] = [];
      for (const undo of this.undo.reverse())
        await (async () => undo())().catch((error: unknown) => errors.push(error));
      if (errors.length > 0) throw errors[0];
    })();
    return this.closing;
  }
}

/** Writes text, or an object as JSON, making the folder if need be. Returns `file`. */
export function writeFile(file: string, content: string | object): string {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content, null, 2));
  return file;
}

/** Removes what killed sandboxes left. Their processes died with them, but folders and cgroups cannot. */
async function sweep(): Promise<void> {
  for (const name of readdirSync(tmpdir()).filter((entry) => entry.startsWith(PREFIX))) {
    const folder = join(tmpdir(), name);
    const stat = statSync(folder, { throwIfNoEntry: false });
    if (!stat || stat.uid !== process.getuid?.()) continue;
    const liveness = join(folder, LIVENESS_SOCKET);
    const dead = existsSync(liveness) ? await refuses(liveness) : Date.now() - stat.mtimeMs > SETUP_MS;
    // Another sandbox may be sweeping the same folder.
    if (dead) await erase(folder).catch(() => undefined);
  }
}

function refuses(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(!socket.destroy()));
    socket.on("error", (error: NodeJS.ErrnoException) => resolve(error.code === "ECONNREFUSED"));
  });
}

async function erase(folder: string): Promise<void> {
  await removeCgroups(join(folder, "cgroups"), basename(folder));
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
