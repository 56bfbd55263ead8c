import { expect, test } from "vitest";
import { rayCluster } from "../ray.fixture.ts";
import { mayBeSame, redisKeysOf } from "./redis-keys.ts";

const optioned = (redisAddress: string, externalStorageNamespace = "shared") =>
  rayCluster().with({ gcsFaultToleranceOptions: { redisAddress, externalStorageNamespace } });
const annotated = (...env: object[]) =>
  rayCluster().head({ container: { env } }).annotated({ "ray.io/ft-enabled": "true" });
const PREFIX = { name: "RAY_external_storage_namespace", value: "shared" };
const FROM_SECRET = { name: "RAY_REDIS_ADDRESS", valueFrom: { secretKeyRef: { name: "redis", key: "url" } } };

test.for([
  ["another spelling of the address", optioned("redis://user:word@Redis.test.svc.cluster.local"), "other", true],
  [
    "the annotation and the head's own variables",
    annotated(PREFIX, { name: "RAY_REDIS_ADDRESS", value: "redis:6379" }),
    "test",
    true,
  ],
  ["an address that cannot be seen", annotated(PREFIX, FROM_SECRET), "test", true],
  ["the same short name in another namespace", optioned("redis:6379"), "other", false],
  ["another port", optioned("redis:6380"), "test", false],
  ["another storage namespace", optioned("redis:6379", "mine"), "test", false],
] as const)("keys with %s", ([, builder, namespace, expected]) => {
  const other = builder.stored();
  const theirs = redisKeysOf({ ...other, metadata: { ...other.metadata, namespace } });
  expect(mayBeSame(redisKeysOf(optioned("redis:6379").stored())!, theirs!)).toBe(expected);
});
