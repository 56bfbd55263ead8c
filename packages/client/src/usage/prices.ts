import { clip } from "@remuda/core/resources";
import { z } from "zod";
import { readSettingsFile } from "../yaml-files.ts";

/** The price of one GPU hour, by model. `default` is for every model that has no other. */
export type Prices = ReadonlyMap<string, number>;

const price = z
  .string({ error: "must be a number such as 2.50" })
  .regex(/^\d{1,15}(\.\d+)?$/, "must be a number such as 2.50, with a point and no currency")
  .transform(Number);

const priceList = z
  .record(z.string(), price, { error: "must be a map of models to prices, such as `H100: 4.20`" })
  .refine((prices) => Object.keys(prices).length > 0, "holds no price");

/** Reads `H100=4.20`. */
export function readPrice(text: string): [model: string, price: number] {
  const cut = text.lastIndexOf("=");
  const amount = price.safeParse(text.slice(cut + 1)).data;
  if (cut < 1 || amount === undefined) throw new Error(`"${clip(text)}" must be MODEL=PRICE, such as H100=4.20`);
  return [text.slice(0, cut), amount];
}

export function readPricesFile(file: string, text: string): Prices {
  return new Map(Object.entries(readSettingsFile(file, text, priceList)));
}

const wordsOf = (text: string): string[] => text.toLowerCase().match(/[a-z0-9]+/g) ?? [];

/** A price is for the models that have all of its words, so `A10` is not for an A100. The one with most words wins. */
export function priceOf(prices: Prices, model: string | undefined): number | undefined {
  const words = new Set(wordsOf(model ?? ""));
  let best = { length: 0, price: prices.get("default") };
  for (const [name, each] of prices) {
    const wanted = wordsOf(name);
    const wins = wanted.length > 0 && wanted.length >= best.length && wanted.every((word) => words.has(word));
    if (wins) best = { length: wanted.length, price: each };
  }
  return best.price;
}
