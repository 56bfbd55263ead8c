import { z } from "zod";

export type Quantity = string | number;

const FORM = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3})|([KMGTPE])i|([numkMGTPE]))?$/;
const BINARY_PREFIXES = "KMGTPE";
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const LONGEST = 64;

/** The amount in thousandths, exact and rounded away from zero as Kubernetes rounds. Undefined if it is no quantity. */
export function parseMilli(quantity: Quantity): bigint | undefined {
  const text = String(quantity).trim();
  const match = text.length <= LONGEST ? FORM.exec(text) : null;
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent, binary, decimal] = match;
  if (whole === "" && fraction === "") return undefined;

  const digits = BigInt(whole + fraction) * (binary ? 1024n ** BigInt(BINARY_PREFIXES.indexOf(binary) + 1) : 1n);
  const shift = 3 - fraction.length + Number(exponent ?? DECIMAL_EXPONENTS[decimal ?? ""] ?? 0);
  const magnitude = shift >= 0 ? digits * 10n ** BigInt(shift) : divideUp(digits, 10n ** BigInt(-shift));
  return sign === "-" ? -magnitude : magnitude;
}

function divideUp(dividend: bigint, divisor: bigint): bigint {
  return (dividend + (dividend < 0n ? 0n : divisor - 1n)) / divisor;
}

const NOT_A_QUANTITY = "is not a quantity; write it like 2, 0.5, 500m or 1.5Gi";

function exactMilli(quantity: Quantity): bigint {
  const milli = parseMilli(quantity);
  if (milli === undefined) throw new RangeError(`${JSON.stringify(quantity)} ${NOT_A_QUANTITY}`);
  return milli;
}

/** Thousandths: `500m` gives 500. */
export function toMilli(quantity: Quantity): number {
  return Number(exactMilli(quantity));
}

/** Whole units, rounded up: `500m` gives 1 and `1Ki` gives 1024. */
export function toUnits(quantity: Quantity): number {
  if (/^\d{1,9}$/.test(String(quantity))) return Number(quantity);
  return Number(divideUp(exactMilli(quantity), 1000n));
}

/** The sum, written as briefly as possible, with a binary suffix if any term has one. */
export function sumQuantities(terms: readonly { quantity: Quantity; times: number }[]): string {
  const milli = terms.reduce((sum, { quantity, times }) => sum + exactMilli(quantity) * BigInt(times), 0n);
  if (milli % 1000n !== 0n) return `${milli}m`;
  const binary = terms.some(({ quantity }) => String(quantity).endsWith("i"));
  const base = binary ? 1024n : 1000n;
  let amount = milli / 1000n;
  let suffix = "";
  for (const next of binary ? ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] : ["k", "M", "G", "T", "P", "E"]) {
    if (amount === 0n || amount % base !== 0n) break;
    amount /= base;
    suffix = next;
  }
  return `${amount}${suffix}`;
}

/** A quantity that a user wrote. */
export const quantity = z
  .union([z.string(), z.number()], { error: NOT_A_QUANTITY })
  .refine((value) => parseMilli(value) !== undefined, {
    error: ({ input }) => `${JSON.stringify(input)} ${NOT_A_QUANTITY}`,
  });
