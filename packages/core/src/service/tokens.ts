import "reflect-metadata";
import type { Registry } from "prom-client";
import { type InjectionToken, injectWithTransform } from "tsyringe";
import type { Factory } from "../controller/index.ts";
import type { Bus } from "../events/index.ts";
import type { Kube, Log, Recorder } from "../kube/index.ts";
import type { Kind } from "../resources/index.ts";
import type { Readiness } from "./health.ts";
import type { CommonSettings } from "./settings.ts";

// Re-exported so that a service cannot load tsyringe before the polyfill that it needs.
export { type DependencyContainer, type InjectionToken, inject, injectable } from "tsyringe";

class ControllerOfKind {
  transform(factory: Factory, kind: Kind): unknown {
    return factory.for(kind);
  }
}

/** Marks a constructor parameter as the shared controller of a kind: `@injectController(Pod) pods: Controller<Pod>`. */
export function injectController(kind: Kind): ParameterDecorator {
  return injectWithTransform(tokens.factory, ControllerOfKind, kind);
}

export function token<T>(name: string): InjectionToken<T> {
  return Symbol(name);
}

/** What `hostService` puts in each service's container. Name every constructor parameter with `@inject`. */
export const tokens = {
  settings: token<CommonSettings>("settings"),
  log: token<Log>("log"),
  metrics: token<Registry>("metrics"),
  readiness: token<Readiness>("readiness"),
  /** Refuses writes unless the service leads and its caches are in sync. */
  kube: token<Kube>("kube"),
  factory: token<Factory>("factory"),
  recorder: token<Recorder>("recorder"),
  stateBus: token<Bus>("stateBus"),
  eventsBus: token<Bus>("eventsBus"),
  /** Aborts when the service stops. */
  signal: token<AbortSignal>("signal"),
  /** Throws unless the service leads. */
  fence: token<() => void>("fence"),
};
