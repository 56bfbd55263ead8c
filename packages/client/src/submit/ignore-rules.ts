import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";

/** In `.gitignore`'s syntax, and read after it. */
export const IGNORE_FILE = ".remudaignore";

const AS_GIT = { ignoreCase: false, allowRelativePaths: true };
const LITERAL_EXCEPTION = /^\uFEFF?![^*?[]+$/;

interface RuleFile {
  /** The folder that its patterns are relative to. */
  base: string;
  patterns: Ignore;
  /** The paths that a `!` line of `.remudaignore` spells out. A wildcard could match credentials that nobody thought of. */
  named: Ignore;
}

/** `sent` is for a path that a `!` line of `.remudaignore` names, with no wildcard. */
export type Verdict = "ignored" | "sent" | undefined;

/** The ignore files that apply within one folder. As in git, the last line of the deepest file that matches decides. */
export class IgnoreRules {
  private constructor(private readonly files: readonly RuleFile[]) {}

  /** Those of the folders between `folder` and the root of its repository, if it is in one. */
  static above(folder: string): IgnoreRules {
    const chain = [folder];
    for (let at = folder; !existsSync(join(at, ".git")); chain.unshift((at = dirname(at)))) {
      if (at === dirname(at)) return new IgnoreRules([]);
    }
    const [root = folder] = chain;
    const excluded = new IgnoreRules(ruleFile(root, join(".git", "info", "exclude")));
    const rules = chain.slice(0, -1).reduce((outer, each) => outer.within(each), excluded);
    // Whoever works in an ignored folder, such as a scratch folder of a repository, still means to send it.
    return chain.length > 1 && rules.verdict(folder, true) === "ignored" ? new IgnoreRules([]) : rules;
  }

  within(folder: string): IgnoreRules {
    const outer = this.files.map((file) => admitting(file, folder));
    return new IgnoreRules([...outer, ...ruleFile(folder, ".gitignore"), ...ruleFile(folder, IGNORE_FILE)]);
  }

  verdict(path: string, isFolder: boolean): Verdict {
    for (const { base, patterns, named } of this.files.toReversed()) {
      const within = pathFrom(base, path, isFolder);
      const { ignored, unignored } = patterns.test(within);
      if (ignored) return "ignored";
      if (unignored) return named.test(within).unignored ? "sent" : undefined;
    }
    return undefined;
  }
}

function pathFrom(base: string, path: string, isFolder: boolean): string {
  return relative(base, path).replaceAll(sep, "/") + (isFolder ? "/" : "");
}

/** A file that ignores a folder ignores all within it too, and must not once a deeper file has taken the folder back. */
function admitting(file: RuleFile, folder: string): RuleFile {
  const path = pathFrom(file.base, folder, true);
  if (folder === file.base || !file.patterns.ignores(path)) return file;
  return {
    ...file,
    patterns: ignore(AS_GIT)
      .add(file.patterns)
      .add(`!/${path.replace(/[\\*?[]/g, "\\$&")}`),
  };
}

function ruleFile(base: string, name: string): RuleFile[] {
  const file = join(base, name);
  if (!existsSync(file) || !statSync(file).isFile()) return [];
  const lines = readFileSync(file, "utf8").split(/\r?\n/);
  const literal = name === IGNORE_FILE ? lines.filter((line) => LITERAL_EXCEPTION.test(line)) : [];
  return [{ base, patterns: ignore(AS_GIT).add(lines), named: ignore(AS_GIT).add(literal) }];
}
