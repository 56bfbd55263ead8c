import { InvalidSpec, isRecord, messageOf, orInvalid } from "@remuda/core/resources";
import { LRUCache } from "lru-cache";
import { CST, Lexer, LineCounter, parseDocument, type Tags } from "yaml";

const LONGEST = 256 * 1024;
const LONGEST_EXPANDED = 4 * 1024 * 1024;
const DEEPEST = 64;
const MOST_ALIASES = 1000;

/** Kubernetes leaves dates, `1:30`, `.` and `e5` as text, and has no sets or ordered maps. */
function asKubernetesReads(tags: Tags): Tags {
  return tags.flatMap((tag): Tags => {
    if (typeof tag === "string") return [tag];
    if (tag.format === "TIME" || /:(timestamp|set|omap|pairs|binary)$/.test(tag.tag)) return [];
    if (tag.collection || !tag.test || !tag.tag.endsWith(":float")) return [tag];
    return [{ ...tag, test: new RegExp(`^(?=[-+]?(\\.?\\d|\\.[iInN]))${tag.test.source}`) }];
  });
}

type Mapping = Readonly<Record<string, unknown>> | undefined;

/** A spec is read at every reconcile, and a long text holds up all other objects for as long as it is parsed. */
const cache = new LRUCache<string, { result: Mapping | InvalidSpec }>({ max: 32 });
const SHORTEST_CACHED = 4096;

/** Reads a mapping from YAML text inside a field, as YAML 1.1 like the manifest around it. Undefined if it is empty. */
export function readEmbeddedYaml(text: string | undefined, field: string): Mapping {
  if (!text) return undefined;
  if (text.length < SHORTEST_CACHED || text.length > LONGEST) return parse(text, field);
  const { result } = cache.get(text) ?? { result: orInvalid(() => parse(text, field)) };
  cache.set(text, { result });
  if (result instanceof InvalidSpec) throw new InvalidSpec(field, result.problem);
  return result;
}

function parse(text: string, field: string): Mapping {
  if (text.length > LONGEST) throw new InvalidSpec(field, `has ${text.length} characters; the limit is ${LONGEST}`);
  let value: unknown;
  try {
    refuseCostly(text);
    const lineCounter = new LineCounter();
    const document = parseDocument(text, {
      version: "1.1",
      customTags: asKubernetesReads,
      stringKeys: true,
      uniqueKeys: false,
      logLevel: "error",
      // Quoting the source for each of many errors takes minutes.
      prettyErrors: false,
      lineCounter,
    });
    const [error] = document.errors;
    if (error) {
      const { line, col } = lineCounter.linePos(error.pos[0]);
      throw new Error(`${error.message} at line ${line}, column ${col}`);
    }
    value = document.toJS({ maxAliasCount: MOST_ALIASES + 1 });
    measure(value, 0, { left: LONGEST_EXPANDED });
  } catch (error) {
    throw new InvalidSpec(field, `is not usable YAML: ${messageOf(error).split("\n")[0]?.replace(/:$/, "")}`);
  }
  if (value === null || value === undefined) return undefined;
  if (!isRecord(value)) throw new InvalidSpec(field, "must be a YAML mapping of names to values");
  return value;
}

/** Deep nesting and many aliases take the parser seconds, so the lexer, which is fast, looks for them first. */
function refuseCostly(text: string): void {
  let [depth, aliases, line] = [0, 0, 1];
  for (const lexeme of new Lexer().lex(text)) {
    const type = CST.tokenType(lexeme);
    if (type === "flow-map-start" || type === "flow-seq-start") depth++;
    if (type === "flow-map-end" || type === "flow-seq-end") depth--;
    if (depth < 0) throw new Error(`the ${lexeme} at line ${line} closes nothing`);
    if (depth > DEEPEST) throw new Error(`it is nested more than ${DEEPEST} deep`);
    if (type === "alias" && ++aliases > MOST_ALIASES) throw new Error(`it has more than ${MOST_ALIASES} aliases`);
    line += lexeme.split("\n").length - 1;
  }
}

/** Bounds what aliases expand to, a cycle included, and refuses what JSON cannot hold. */
function measure(value: unknown, depth: number, budget: { left: number }): void {
  budget.left -= typeof value === "string" ? value.length + 8 : 8;
  if (depth > DEEPEST) throw new Error(`it is nested more than ${DEEPEST} deep`);
  if (budget.left < 0) throw new Error(`its aliases expand to more than ${LONGEST_EXPANDED} characters`);
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`JSON has no ${value}`);
  if (typeof value !== "object" || value === null) return;
  for (const [key, item] of Object.entries(value)) {
    budget.left -= key.length;
    measure(item, depth + 1, budget);
  }
}
