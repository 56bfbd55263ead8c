import { projectFile, readManifests } from "@remuda/sandbox";
import { expect, test } from "vitest";
import { forRealCards } from "./real-cards.ts";

test.for([
  [1, 1, 1],
  [2, 2, 2],
  [8, 5, 2],
] as const)("on %i cards each gang has %i, and the training example %i", ([cards, gang, training]) => {
  const examples = readManifests(projectFile("examples")).map((example) => forRealCards(example, cards));
  const sized = (numNodes: number) => ({
    trainer: { numNodes, resourcesPerNode: { limits: { "nvidia.com/gpu": 1 } } },
  });
  expect(Object.fromEntries(examples.map(({ metadata, spec }) => [metadata.name, spec]))).toMatchObject({
    research: { namespaces: ["default"], guaranteed: cards, limit: cards },
    "gang-a": sized(gang),
    "gang-b": sized(gang),
    "fit-curve": { ...sized(training), runtimeRef: { name: "torch-distributed" } },
  });
});
