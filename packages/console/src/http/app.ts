import { existsSync } from "node:fs";
import { join } from "node:path";
import type { HttpBindings } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { compress } from "hono/compress";
import { secureHeaders } from "hono/secure-headers";
import type { SignIn } from "../access/sign-in.ts";
import type { Action } from "../actions/action.ts";
import { actions } from "../actions/index.ts";
import { failureOf, Refusal } from "../failure.ts";
import type { ConsoleOptions } from "../options.ts";
import type { RayDashboards } from "./ray-dashboards.ts";

const SELF = ["'self'"];
const NONE = ["'none'"];
/** The components set styles of their own. Nothing else may be inline, and nothing comes from elsewhere. */
const POLICY = {
  defaultSrc: SELF,
  styleSrc: [...SELF, "'unsafe-inline'"],
  baseUri: NONE,
  objectSrc: NONE,
  formAction: SELF,
  frameAncestors: NONE,
};
/** The API server takes no larger object. */
const MOST_BODY_BYTES = 3 * 2 ** 20;
const STATUS = {
  signIn: 401,
  credentials: 401,
  forbidden: 403,
  notFound: 404,
  invalid: 422,
  unreachable: 503,
  other: 400,
} as const;

const byName = new Map<string, Action>(Object.entries(actions));

/** The pages, which hold no data and need no sign-in, and the actions. */
export function createApp(
  options: ConsoleOptions,
  signIn: SignIn,
  dashboards: RayDashboards | undefined,
): Hono<{ Bindings: HttpBindings }> {
  const index = join(options.pages, "index.html");
  if (!existsSync(index)) throw new Error(`the console's pages are not in ${options.pages}; run npm run build`);
  const app = new Hono<{ Bindings: HttpBindings }>();
  app.use(secureHeaders({ contentSecurityPolicy: POLICY, strictTransportSecurity: false, xFrameOptions: "DENY" }));
  app.onError((error, c) => {
    const failure = failureOf(error);
    return c.json(failure, STATUS[failure.kind]);
  });

  const onError = (): never => {
    throw new Refusal("invalid", "The request is larger than 3 MiB.");
  };
  app.post("/api/:action", bodyLimit({ maxSize: MOST_BODY_BYTES, onError }), async (c) => {
    const viewer = await signIn.viewerOf(c.env.incoming.headers);
    // Another site's form cannot send this type, whatever cookie a proxy accepts from it.
    if (c.req.header("content-type") !== "application/json")
      throw new Refusal("invalid", "Content-Type: must be application/json");
    const action = byName.get(c.req.param("action"));
    if (!action) throw new Refusal("notFound", `there is no action ${c.req.param("action")}`);
    const params = action.params.parse(await c.req.json());
    return c.json(await action.run({ kube: viewer.kube, viewer, options, dashboards }, params));
  });

  if (options.signIn.mode !== "local") app.get("/assets/*", compress());
  app.get("*", async (c, next) => {
    await next();
    const isNamedByContent = c.req.path.startsWith("/assets/") && c.res.ok;
    c.header("cache-control", isNamedByContent ? "max-age=31536000, immutable" : "no-cache");
  });
  app.get("/assets/*", serveStatic({ root: options.pages }), (c) => c.notFound());
  app.get("*", serveStatic({ path: index }));
  return app;
}
