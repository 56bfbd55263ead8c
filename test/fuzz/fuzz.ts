import { Random } from "../virtual/random.ts";

const CASES = Number(process.env.FUZZ_CASES ?? 2000);
const SEED = Number(process.env.FUZZ_SEED ?? 1);

const PUNCTUATION = ` ,:;="'\\/.-+_{}[]()%\n\r\t\0`.split("");
const NUMBERS = [
  "0",
  "1",
  "9",
  "00",
  "-1",
  "0x4f",
  "1e3",
  "1e999",
  "0.5",
  "2147483648",
  "9".repeat(25),
  "9".repeat(400),
];
const WORDS = `.. NaN Infinity null true {} [] "" __proto__ constructor é ٣ 😀 \\ud800 \\u0000`.split(" ");
const TOKENS = [...PUNCTUATION, ...NUMBERS, ...WORDS];

function mutate(text: string, samples: readonly string[], random: Random) {
  const at = random.between(0, text.length);
  const [before, rest] = [text.slice(0, at), text.slice(at)];
  const length = random.between(1, random.pick([1, 4, 30]));
  const other = random.pick(samples);
  return random.pick([
    () => before + random.pick(TOKENS) + rest,
    () => before + rest.slice(length),
    () => before + rest.replace(/[\w.-]+/, () => random.pick(["", random.pick(TOKENS), random.pick(TOKENS)])),
    () => before + rest.replace(/\d+/, () => `${random.between(0, 10 ** random.between(1, 4))}`),
    () => before + rest.slice(0, length).repeat(random.pick([2, 3, 300])) + rest.slice(length),
    () => before + other.slice(random.between(0, other.length)),
    () => before,
  ])();
}

/**
 * Gives `check` each sample, and then seeded mutations of them. It must say whether the text was accepted, since a run
 * in which nearly all were accepted, or nearly none, has tested little.
 */
export async function fuzz(samples: readonly string[], check: (text: string) => boolean | Promise<boolean>) {
  const random = new Random(SEED);
  let accepted = 0;
  for (let i = 0; i < CASES; i++) {
    let text = samples[i] ?? random.pick(samples);
    for (let left = i < samples.length ? 0 : random.pick([1, 1, 2, 4]); left > 0; left--)
      text = mutate(text, samples, random);
    try {
      if (await check(text.toWellFormed())) accepted++;
      else if (i < samples.length) throw new Error("a sample was refused");
    } catch (cause) {
      throw new Error(`case ${i} of seed ${SEED} fails: ${JSON.stringify(text).slice(0, 1000)}`, { cause });
    }
  }
  if (accepted < 0.02 * CASES || accepted > 0.98 * CASES)
    throw new Error(`${accepted} of ${CASES} cases were accepted`);
}

/** What `read` gives, or undefined if it refuses the text with a short message that matches. Any other error is thrown on. */
export async function unlessRefused<T>(refusal: RegExp, read: () => T | Promise<T>) {
  try {
    return await read();
  } catch (error) {
    if (error instanceof Error && refusal.test(error.message) && error.message.length < 2500) return undefined;
    throw error;
  }
}
